//! The emulator's context: memory and modules that outlive a launch.

use std::time::Instant;

use super::banks::Banks;
use super::block::{Breakdown, Grid, SpareWarps, coordinates, threads_of};
use super::children::{Child, Pending};
use super::driver_words::{Occasion, parameter_bank};
use super::error::EmulatorError;
use super::grid::Byproducts;
use super::kernel::Image;
use super::lanes::LANES;
use super::memory::{Global, Mapping, Reach};
use super::module::LoadedModule;
use super::observer::{Observer, Unobserved};
use super::shadow::Shadows;
use super::stop::{Assertion, Cause, Stop};
use super::texture::Textures;
use super::tracer::{self, Tracer};
use super::warp::Halt;
use super::waves::Experience;
use super::{Emulator, MOST_THREADS};
use crate::bulk::SharedBytes;
use crate::cubin::Cubin;
use crate::device::{
    Abort, AbortKind, Address, Allocation, Call, Completion, Context, DeviceError, Geometry, Limit,
    Module,
};
use crate::isa::{self, Offset};

/// What each kernel that a kernel launches takes of a budget that they share.
const CHILD_COST: u64 = 200;
/// Of the driver's memory in which `grid.sync()` counts.
const WORKSPACE_BYTES: usize = 8;

/// All that a launch needs but its module.
struct Chip<'a> {
    emulator: &'a Emulator,
    global: Global,
    spare: SpareWarps,
    textures: Textures,
    launches: u64,
    /// Set where it stands in for a GPU under a whole program.
    for_program: Option<&'a (dyn Fn(u64, u64) + Sync)>,
    aftermath: Aftermath,
    /// By the last kernel.
    launched: Vec<Child>,
}

/// What the last launch left beside memory.
#[derive(Default)]
pub struct Aftermath {
    pub printed: Vec<u8>,
    /// Reads that strayed a little: where each stands in the source or else in the code, and what it did.
    pub strays: Vec<(String, String)>,
    pub fault: Option<FaultCode>,
}

/// What CUDA makes of a fault.
pub enum FaultCode {
    IllegalAddress,
    Misaligned,
    /// With what the driver prints.
    Assert(String),
    Other,
}

pub struct Machine<'a> {
    chip: Chip<'a>,
    modules: Vec<Option<LoadedModule>>,
    shadows: Option<Shadows>,
}

impl<'a> Machine<'a> {
    pub fn new(emulator: &'a Emulator) -> Self {
        let (global, spare, textures) = Default::default();
        let chip = Chip {
            emulator,
            global,
            spare,
            textures,
            launches: 0,
            for_program: None,
            aftermath: Aftermath::default(),
            launched: Vec::new(),
        };
        Self { chip, modules: Vec::new(), shadows: emulator.shadowing.clone().map(Shadows::new) }
    }

    /// It lets reads stray as a GPU does, and `progress` takes the place of the emulator's.
    pub fn for_program(emulator: &'a Emulator, progress: &'a (dyn Fn(u64, u64) + Sync)) -> Self {
        let mut machine = Self::new(emulator);
        machine.chip.for_program = Some(progress);
        machine
    }

    pub fn load_with(&mut self, cubin: &[u8], variables: Reach) -> Result<Module, DeviceError> {
        self.modules.push(Some(LoadedModule::new(cubin, variables, &mut self.chip.global)?));
        Ok(Module(self.modules.len() - 1))
    }

    pub fn cubin(&mut self, module: Module) -> Result<&Cubin<'_>, DeviceError> {
        Ok(loaded(&mut self.modules, module)?.cubin())
    }

    pub fn allocate_with(
        &mut self,
        size: usize,
        name: &str,
        reach: Reach,
    ) -> Result<Allocation, DeviceError> {
        let address = self
            .chip
            .global
            .allocate(name, size, reach)
            .ok_or(DeviceError::OutOfMemory { size })?;
        Ok(Allocation { address: Address(address), size })
    }

    /// The address and the size of each part of a module that another process has mapped.
    pub fn shared_sections(&mut self, module: Module) -> Result<Vec<(u64, u64)>, DeviceError> {
        Ok(loaded(&mut self.modules, module)?.shared_sections())
    }

    /// The bytes from an address to the end of what holds it.
    pub fn bytes_from(&mut self, address: u64) -> Option<&mut [u8]> {
        self.chip.global.tail_mut(address)
    }

    /// Must be told of what is written through [`Self::bytes_from`], and where on the device it was
    /// copied from.
    pub fn note_written(&mut self, to: u64, size: u64, from: Option<u64>) {
        match (&mut self.shadows, from) {
            (Some(shadows), Some(from)) => shadows.copy(to, from..from + size, &self.chip.global),
            (Some(shadows), None) => shadows.forget(to..to + size),
            (None, _) => {}
        }
    }

    /// The shared allocations since this was last asked.
    pub fn take_mappings(&mut self) -> Vec<Mapping> {
        std::mem::take(&mut self.chip.global.unmapped)
    }

    pub fn textures(&mut self) -> &mut Textures {
        &mut self.chip.textures
    }

    pub fn take_aftermath(&mut self) -> Aftermath {
        std::mem::take(&mut self.chip.aftermath)
    }

    /// The most that kernels can allocate.
    pub fn limit_heap(&mut self, bytes: u64) {
        self.chip.global.heap.limit = bytes;
    }

    pub fn reset_heap(&mut self) {
        self.chip.global.reset_heap();
    }

    /// Without the kernels that it launches.
    fn launch_alone(&mut self, call: &Call) -> Result<Result<Completion, Abort>, DeviceError> {
        let module = loaded(&mut self.modules, call.module)?;
        let (image, experience) = module.kernel(call.kernel, &mut self.chip.global)?;
        if let Some(shadows) = &mut self.shadows {
            return shadows.launch(
                (call.module, image),
                &mut self.chip,
                |chip| &chip.global,
                |chip, observer| chip.launch(image, experience, call, observer),
            );
        }
        if !call.is_traced {
            return self.chip.launch(image, experience, call, &mut Unobserved);
        }
        let mut tracer = Tracer::new(image, self.chip.for_program.is_none());
        let ending = self.chip.launch(image, experience, call, &mut tracer)?;
        let mut written = self.chip.global.take_written();
        written.retain(|own| !self.chip.global.heap.holds(own.start));
        let trace = tracer
            .finish(written, self.chip.global.heap.is_in_use || !self.chip.launched.is_empty());
        Ok(ending.map(|completion| Completion { trace: Some(trace), ..completion }))
    }

    fn launch_children(
        &mut self,
        parent: &Call,
        mut all: Completion,
    ) -> Result<Result<Completion, Abort>, DeviceError> {
        let (mut pending, most) = (Pending::default(), self.chip.emulator.budget / CHILD_COST);
        let mut count = 0;
        while let Some(child) = pending.next_after(std::mem::take(&mut self.chip.launched)) {
            count += 1;
            if count > most {
                let message = format!(
                    "kernel {} has led to more than {most} launches; either they go on for ever, \
                     or it needs a larger budget",
                    parent.kernel
                );
                return Ok(Err(Abort {
                    kind: AbortKind::Hang,
                    message,
                    limit: Some(Limit::Budget),
                }));
            }
            let name = self.cubin(parent.module)?.code()[child.code].name.to_owned();
            let arguments = Vec::from_iter(child.arguments.iter().map(Vec::as_slice));
            let call = Call::new(parent.module, &name, child.geometry, &arguments);
            let own = match self.launch_alone(&Call { is_traced: parent.is_traced, ..call })? {
                Ok(completion) => completion,
                aborted => return Ok(aborted),
            };
            all.time += own.time;
            all.is_near_limit |= own.is_near_limit;
            if let Some((all, own)) = all.trace.as_mut().zip(own.trace) {
                tracer::merge(all, own);
            }
        }
        Ok(Ok(all))
    }

    /// As [`Context::launch`], with an observer of the caller's.
    #[cfg(test)]
    pub fn launch_observed(
        &mut self,
        call: &Call,
        observer: &mut impl Observer,
    ) -> Result<Result<Completion, Abort>, DeviceError> {
        let module = loaded(&mut self.modules, call.module)?;
        let (image, experience) = module.kernel(call.kernel, &mut self.chip.global)?;
        self.chip.launch(image, experience, call, observer)
    }
}

fn loaded(
    modules: &mut [Option<LoadedModule>],
    module: Module,
) -> Result<&mut LoadedModule, DeviceError> {
    modules.get_mut(module.0).and_then(Option::as_mut).ok_or(DeviceError::NoModule)
}

impl Context for Machine<'_> {
    fn load(&mut self, cubin: &[u8]) -> Result<Module, DeviceError> {
        self.load_with(cubin, Reach::Device)
    }

    fn unload(&mut self, module: Module) -> Result<(), DeviceError> {
        if let Some(shadows) = &mut self.shadows {
            shadows.unload(module, loaded(&mut self.modules, module)?.sections());
        }
        let module = self.modules.get_mut(module.0).and_then(Option::take);
        module.map(|module| module.unload(&mut self.chip.global)).ok_or(DeviceError::NoModule)
    }

    fn variable(&mut self, module: Module, name: &str) -> Result<Option<Allocation>, DeviceError> {
        Ok(loaded(&mut self.modules, module)?.variable(name))
    }

    fn allocate(&mut self, size: usize, name: &str) -> Result<Allocation, DeviceError> {
        self.allocate_with(size, name, Reach::Device)
    }

    fn allocate_copy(
        &mut self,
        content: &SharedBytes,
        name: &str,
    ) -> Result<Allocation, DeviceError> {
        let size = content.len();
        let address =
            self.chip.global.borrow(name, content).ok_or(DeviceError::OutOfMemory { size })?;
        Ok(Allocation { address: Address(address), size })
    }

    fn free(&mut self, allocation: Allocation) -> Result<(), DeviceError> {
        self.take(allocation).map(drop)
    }

    fn take(
        &mut self,
        Allocation { address, size }: Allocation,
    ) -> Result<SharedBytes, DeviceError> {
        self.shadows.iter_mut().for_each(|shadows| shadows.free(address.0, size));
        self.chip.global.free(address.0).ok_or(DeviceError::NotAllocated { address, size })
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<(), DeviceError> {
        let written = self.chip.global.write(address.0, bytes);
        written.ok_or(DeviceError::NotAllocated { address, size: bytes.len() })?;
        self.note_written(address.0, bytes.len() as u64, None);
        Ok(())
    }

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<(), DeviceError> {
        let read = self.chip.global.read(address.0, into);
        read.ok_or(DeviceError::NotAllocated { address, size: into.len() })
    }

    fn launch(&mut self, call: &Call) -> Result<Result<Completion, Abort>, DeviceError> {
        self.chip.aftermath = Aftermath::default();
        let ending = match self.launch_alone(call)? {
            Ok(completion) => self.launch_children(call, completion)?,
            aborted => aborted,
        };
        let printed = Some(xxhash_rust::xxh3::xxh3_64(&self.chip.aftermath.printed));
        Ok(ending.map(|completion| Completion { printed, ..completion }))
    }
}

impl Chip<'_> {
    fn launch(
        &mut self,
        image: Image,
        experience: &mut Experience,
        call: &Call,
        observer: &mut impl Observer,
    ) -> Result<Result<Completion, Abort>, DeviceError> {
        let Image { cubin, kernel, .. } = image;
        call.check(cubin, &cubin.code()[kernel.code], cubin.arch())?;
        let geometry = call.geometry.as_run(&cubin.code()[kernel.code]);
        check_threads(geometry)?;
        let (sizes, size) = (kernel.own_memory(geometry.shared)?, kernel.parameters_end);
        let mut allocate = |name, size| {
            self.global.allocate(name, size, Reach::Device).ok_or(DeviceError::OutOfMemory { size })
        };
        let bank = allocate("the kernel's parameters", size)?;
        let workspace =
            call.is_cooperative.then(|| allocate("the grid's barrier", WORKSPACE_BYTES));
        self.launches += 1;
        self.global.take_written();
        let occasion =
            Occasion { geometry, serial: self.launches, bank, workspace: workspace.transpose()? };
        let parameters = parameter_bank(kernel, occasion, call.arguments);
        self.global.write(bank, &parameters).expect("it has that size");
        let others =
            kernel.banks.iter().map(|&(_, address)| self.global.tail(address).unwrap_or_default());
        let bytes = [parameters].into_iter().chain(others.map(<[u8]>::to_vec)).collect();

        let grid = Grid {
            image,
            geometry,
            banks: Banks { kernel, bytes },
            sizes,
            textures: &self.textures,
            tolerates_strays: self.for_program.is_some(),
            is_cooperative: call.is_cooperative,
            budget: self.emulator.budget,
            compiling: self.emulator.compiling,
            serial: self.launches,
            spare: &self.spare,
            threads: threads_of(geometry.block),
        };
        let start = Instant::now();
        let (report, mut left) =
            (self.for_program.unwrap_or(&*self.emulator.progress), Byproducts::default());
        let progress = |done| report(done, geometry.grid.count());
        let ending = match call.is_replayed {
            true => Ok(0),
            false => grid.run(&mut self.global, experience, observer, &mut left, &progress),
        };
        let time = start.elapsed();
        [bank].into_iter().chain(occasion.workspace).for_each(|own| drop(self.global.free(own)));
        let strays = left.strays.into_iter().map(|stray| {
            let Located { line, place, cause, .. } = locate(image, geometry, stray);
            (line, format!("{place}: {cause}"))
        });
        self.aftermath.strays.extend(strays);
        self.aftermath.printed.extend(left.printed);
        self.launched = left.launched;
        let longest = match ending {
            Ok(longest) => longest,
            Err(breakdown) => return Ok(Err(self.explain(image, call, breakdown)?)),
        };
        let is_near_limit = longest > self.emulator.budget / Completion::HEADROOM;
        Ok(Ok(Completion { time, is_near_limit, ..Completion::default() }))
    }
}

fn check_threads(Geometry { grid, block, .. }: Geometry) -> Result<(), EmulatorError> {
    let threads = grid.count().saturating_mul(block.count().next_multiple_of(LANES as u64));
    let limit = MOST_THREADS;
    if threads > limit { Err(EmulatorError::TooManyThreads { grid, block, limit }) } else { Ok(()) }
}

/// A breakdown, in the user's terms.
struct Located {
    /// The source line or, without one, the instruction.
    line: String,
    /// The kernel, the thread, the instruction and its lines.
    place: String,
    cause: Cause,
    block: String,
    /// The number of the warp's first thread.
    first_thread: usize,
}

fn triple(place: [u32; 3]) -> String {
    place.map(|at| at.to_string()).join(",")
}

fn locate(image: Image, geometry: Geometry, breakdown: Breakdown) -> Located {
    let Breakdown { block, warp, halt: Halt(pc, Stop::At { lane, cause }) } = breakdown else {
        unreachable!("a block that is out of turn is run again")
    };
    let Image { cubin, kernel, .. } = image;
    let (code, index) =
        (&cubin.code()[pc.code], image.routine(pc.code).ops[pc.op].instruction as usize);
    let thread = triple(coordinates((warp * LANES + lane) as u64, geometry.block));
    let (block, offset) = (triple(block), Offset::of(index));
    let instruction =
        isa::describe(code.words().nth(index).unwrap_or_default(), kernel.target, offset);
    let table = cubin.line_table().ok();
    let lines = table.iter().flat_map(|table| table.locate(code.id, offset));
    let lines =
        Vec::from_iter(lines.map(|at| format!("{}:{}", at.file, at.line))).join(", inlined at ");
    let (at, source) = (format!("{}+{offset}", code.name), format!(" ({lines})"));
    let (line, source) = if lines.is_empty() { (at.clone(), "") } else { (lines, &*source) };
    let name = cubin.code()[kernel.code].name;
    let place =
        format!("kernel {name}, thread {thread} of block {block}, at {at} `{instruction}`{source}");
    Located { line, place, cause: *cause, block, first_thread: warp * LANES }
}

impl Chip<'_> {
    fn explain(
        &mut self,
        image: Image,
        call: &Call,
        breakdown: Breakdown,
    ) -> Result<Abort, EmulatorError> {
        let Located { place, cause, block, first_thread, .. } =
            locate(image, call.geometry, breakdown);
        let complaint = |Assertion { lane, condition, file, line, function }: &Assertion| {
            let thread = triple(coordinates((first_thread + lane) as u64, call.geometry.block));
            format!(
                "{file}:{line}: {function}: block: [{block}], thread: [{thread}] Assertion `{condition}` failed.\n"
            )
        };
        self.aftermath.fault = Some(match &cause {
            Cause::Unmodelled(gap) => {
                return Err(EmulatorError::Unmodelled { place, gap: gap.clone() });
            }
            Cause::Access { is_aligned: true, .. } => FaultCode::IllegalAddress,
            Cause::Access { .. } => FaultCode::Misaligned,
            Cause::Assert(assertions) => {
                FaultCode::Assert(assertions.iter().map(complaint).collect())
            }
            _ => FaultCode::Other,
        });
        Ok(Abort { kind: cause.kind(), message: format!("{place}: {cause}"), limit: cause.limit() })
    }
}
