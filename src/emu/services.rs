//! The functions that the driver supplies to a kernel. Arguments start in R4, and so does the result.

use super::execute::Surroundings;
use super::kernel::Image;
use super::lanes::{LANES, Mask, Row, each};
use super::op::Space;
use super::printf::Reader;
use super::registers::{Registers, RowId};
use super::stop::{Assertion, Cause, Gap, Stop, Undefined};
use crate::device::Geometry;

const MOST_PRINTED: usize = 256 << 20;
const INVALID_CONFIGURATION: u32 = 9;
/// What NVIDIA's device runtime translates to that.
const DRIVERS_INVALID_CONFIGURATION: u32 = 7;
/// For every stream and event, as the order in which children run suits any use of them.
const HANDLE: u64 = 0x100;

#[derive(Clone, Copy)]
pub enum Service {
    Print,
    AssertFail,
    Malloc,
    Free,
    PrepareLaunch,
    /// With the status of a launch that is refused.
    Launch(u32),
    PeekError,
    TakeError,
    SetError,
    MakeHandle,
    UseHandle,
}

impl Service {
    /// Linked code calls the driver through NVIDIA's device runtime. For an object, this stands in
    /// for both.
    pub fn named(name: &str) -> Result<Self, Cause> {
        let launching = ["__cuda_syscall_cnpv2", "__cudaCDP2"].map(|own| name.strip_prefix(own));
        let is_linked = launching[0].is_some();
        Ok(match (name, launching[0].or(launching[1])) {
            ("vprintf", _) => Self::Print,
            ("__assertfail", _) => Self::AssertFail,
            ("malloc", _) => Self::Malloc,
            ("free", _) => Self::Free,
            (_, Some("GetParameterBufferV2")) => Self::PrepareLaunch,
            (_, Some("LaunchDeviceV2")) if is_linked => Self::Launch(DRIVERS_INVALID_CONFIGURATION),
            (_, Some("LaunchDeviceV2")) => Self::Launch(INVALID_CONFIGURATION),
            (_, Some("GetLastError")) if !is_linked => Self::TakeError,
            (_, Some("GetLastError" | "PeekAtLastError")) => Self::PeekError,
            (_, Some("SetLastError")) => Self::SetError,
            (_, Some("StreamCreate" | "StreamCreateWithFlags")) => Self::MakeHandle,
            (_, Some("EventCreate" | "EventCreateWithFlags")) => Self::MakeHandle,
            (_, Some("StreamDestroy" | "StreamWaitEvent")) => Self::UseHandle,
            (_, Some("EventDestroy" | "EventRecord")) => Self::UseHandle,
            _ if name.starts_with("__cuda_syscall") || name.starts_with("cudaGraph") => {
                return Err(Gap::Function(name.into()).into());
            }
            _ => return Err(Undefined(name.into()).into()),
        })
    }
}

/// The lanes of a warp that make a call together.
pub struct Caller<'a> {
    pub lanes: Mask,
    pub registers: &'a mut Registers,
    /// Each thread's `cudaGetLastError`.
    pub errors: &'a mut Row,
}

impl Caller<'_> {
    pub fn call(
        mut self,
        service: Service,
        image: Image,
        around: &mut Surroundings,
    ) -> Result<(), Stop> {
        let (mut results, mut assertions) = ([0; LANES], Vec::new());
        for lane in each(self.lanes) {
            match service {
                Service::AssertFail => assertions.push(self.assertion(lane, around)?),
                _ => results[lane] = self.serve(service, lane, image, around)?,
            }
        }
        if let Some(first) = assertions.first() {
            return Err(Stop::new(first.lane, Cause::Assert(assertions)));
        }
        self.registers.write_wide([4, 5].map(RowId::general), self.lanes, results);
        Ok(())
    }

    fn word(&self, lane: usize, register: u16) -> u32 {
        self.registers.row(RowId::general(register))[lane]
    }

    fn pair(&self, lane: usize, register: u16) -> u64 {
        u64::from(self.word(lane, register + 1)) << 32 | u64::from(self.word(lane, register))
    }

    fn serve(
        &mut self,
        service: Service,
        lane: usize,
        image: Image,
        Surroundings { memory, printed, children, .. }: &mut Surroundings,
    ) -> Result<u64, Stop> {
        let (first, second) = (self.pair(lane, 4), self.pair(lane, 6));
        let result: Result<u64, Cause> = match service {
            Service::Print => match (Reader { memory, lane }).printf(first, second, printed)? {
                count if printed.len() <= MOST_PRINTED => Ok(count.into()),
                _ => Err(Gap::Named("more than 256 MiB of output from one launch").into()),
            },
            Service::Malloc => memory.sole()?.malloc(first).map_err(Cause::from),
            Service::Free => memory.sole()?.free_from_heap(first).map(|()| 0),
            Service::PrepareLaunch => {
                let [grid, block] = [6, 9].map(|at| [0, 1, 2].map(|n| self.word(lane, at + n)));
                let geometry = Geometry::new(grid.into(), block.into(), self.word(lane, 12));
                children.prepare(image, memory.sole()?, first, geometry)
            }
            Service::Launch(refusal) => {
                children.launch(image, memory.sole()?, first, second).map(|fits| {
                    if !fits {
                        self.errors[lane] = INVALID_CONFIGURATION;
                    }
                    if fits { 0 } else { refusal.into() }
                })
            }
            Service::PeekError => Ok(self.errors[lane].into()),
            Service::TakeError => Ok(std::mem::take(&mut self.errors[lane]).into()),
            Service::SetError => {
                self.errors[lane] = first as u32;
                Ok(self.errors[lane].into())
            }
            Service::MakeHandle => {
                memory.store(Space::Generic, lane, first, &HANDLE.to_le_bytes()).map(|()| Ok(0))?
            }
            Service::UseHandle | Service::AssertFail => Ok(0),
        };
        result.map_err(|cause| Stop::new(lane, cause))
    }

    fn assertion(&self, lane: usize, around: &mut Surroundings) -> Result<Assertion, Stop> {
        let mut reader = Reader { memory: &mut around.memory, lane };
        let mut text = |register| {
            reader.string(self.pair(lane, register)).map(|own| String::from_utf8_lossy(&own).into())
        };
        let (condition, file, function) = (text(4)?, text(6)?, text(10)?);
        Ok(Assertion { lane, condition, file, line: self.word(lane, 8), function })
    }
}
