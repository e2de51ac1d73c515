//! What is known of a kernel, and launching it.

use std::cell::Cell;
use std::rc::Rc;

use super::code::Loaded;
use super::memory::Blocks;
use super::properties::{Capacity, DEFAULT_SHARED_BYTES};
use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use super::{Interface, Process};
use crate::cubin::Cubin;
use crate::device::{
    self, AbortKind, Address, Allocation, Call, Context, Dimensions, Geometry, Misfit, Module,
    ThreadLimit,
};
use crate::emu::{FaultCode, MULTIPROCESSORS, Machine};
use crate::host::call::Parameters;
use crate::host::launches::{LaunchCall, Signature};
use crate::host::link::Stream as Output;
use crate::host::{BufferName, DeviceMemory, Halt, HostError, Launching, Seen};

const USER_BANK: u8 = 3;
/// These are numbered as `CUfunction_attribute` is. From the first on, the program can set them.
const MOST_DYNAMIC_SHARED: usize = 8;
const CLUSTER_WIDTH: usize = 11;
const ALLOWS_LARGE_CLUSTER: usize = 14;
const ATTRIBUTES: usize = 16;
const LARGEST_PORTABLE_CLUSTER: u64 = 8;

pub struct Function {
    loaded: Loaded,
    name: String,
    /// Of its section in the code that is loaded.
    index: usize,
    signature: Signature,
    /// By `CUfunction_attribute`.
    attributes: [Cell<u32>; ATTRIBUTES],
    warps_by_registers: u32,
}

impl Function {
    /// What the program learns is of its own code, so that it sizes its launches alike in every run.
    pub fn new(running: &Cubin, loaded: Loaded, name: &str) -> Result<Option<Self>, HostError> {
        let Ok(index) = device::kernel_named(running, name).map(|kernel| kernel.id.index()) else {
            return Ok(None);
        };
        let original = Cubin::parse(&loaded.code.bytes)?;
        let kernel = device::kernel_named(&original, name)?;
        let (shared, arch) = (device::static_shared(&original, kernel), original.arch().number());
        let constants = original.constant_banks(kernel).find(|(bank, _)| *bank == USER_BANK);
        let [x, y, z] = device::cluster_of(kernel).map_or([0; 3], Into::into);
        #[rustfmt::skip]
        let attributes = [
            device::most_threads(kernel).0, shared as u32, constants.map_or(0, |(_, section)| section.size as u32),
            kernel.stack_size.filter(|&size| size != u32::MAX).unwrap_or(0), kernel.registers.into(),
            original.virtual_arch().unwrap_or(arch).into(), arch.into(), 0,
            DEFAULT_SHARED_BYTES.saturating_sub(shared) as u32, u32::MAX, 0, x, y, z, 0, 0,
        ];
        let (signature, warps_by_registers) =
            (Signature::of(kernel), device::warps_by_registers(kernel));
        let (attributes, name) = (attributes.map(Cell::new), name.into());
        drop(original);
        Ok(Some(Self { loaded, name, index, signature, attributes, warps_by_registers }))
    }

    fn attribute(&self, number: usize) -> u64 {
        self.attributes[number].get().into()
    }

    fn required_cluster(&self) -> Option<Dimensions> {
        let required = [0, 1, 2].map(|axis| self.attribute(CLUSTER_WIDTH + axis) as u32);
        (required[0] != 0).then(|| required.into())
    }

    /// The blocks that one multiprocessor holds at a time.
    fn occupancy(&self, room: &Capacity, threads: u64, dynamic_shared: u64) -> u64 {
        const SHARED_STEP: u64 = 128;
        if threads > self.attribute(0) || dynamic_shared > self.attribute(MOST_DYNAMIC_SHARED) {
            return 0;
        }
        let shared = (self.attribute(1) + dynamic_shared + room.reserved_shared)
            .next_multiple_of(SHARED_STEP);
        let by_warps = room.warps.min(self.warps_by_registers.into()) / threads.div_ceil(32).max(1);
        room.blocks.min(by_warps).min(room.shared.checked_div(shared).unwrap_or(u64::MAX))
    }
}

#[derive(Clone)]
pub struct KernelRun {
    /// By which the program named the function.
    handle: u64,
    /// Whether it gave the arguments as one buffer.
    is_packed: bool,
    function: Rc<Function>,
    geometry: Geometry,
    arguments: Vec<Vec<u8>>,
    is_cooperative: bool,
}

impl Process<'_, '_> {
    /// Checks all that CUDA checks when it is given a launch.
    pub(super) fn kernel_run(&mut self, call: LaunchCall) -> Served<Work> {
        if call.has_effects {
            return Err(Refused::Unserved(
                "with an attribute that records an event or hands a node to the device",
            ));
        }
        let (function, gpu, mut geometry) =
            (self.function(call.function)?, self.presented()?, call.geometry);
        geometry.cluster = geometry.cluster.or(function.required_cluster());
        let cubin = self.machine.cubin(function.loaded.module)?;
        let fit = geometry.check(cubin, &cubin.code()[function.index], gpu);
        let blocks_in_cluster = geometry.cluster.map_or(1, |cluster| cluster.count());
        let most_in_cluster = match function.attribute(ALLOWS_LARGE_CLUSTER) {
            _ if gpu.number() < 90 => 1,
            0 => LARGEST_PORTABLE_CLUSTER,
            _ => u64::MAX,
        };
        let together = || {
            MULTIPROCESSORS
                * function.occupancy(
                    &Capacity::of(gpu),
                    geometry.block.count(),
                    geometry.shared.into(),
                )
        };
        let (status, why) = match &fit {
            Err(Misfit::Threads { threads, .. }) if *threads <= function.attribute(0) => {
                return Err(HostError::Outgrown { kernel: function.name.clone() }.into());
            }
            Err(misfit) => (self.status_of(misfit), misfit.to_string()),
            _ if u64::from(geometry.shared) > function.attribute(MOST_DYNAMIC_SHARED) => (
                Status::InvalidValue,
                "it has not been allowed so much dynamic shared memory".into(),
            ),
            _ if blocks_in_cluster > most_in_cluster => {
                (Status::InvalidCluster, format!("its cluster is too large for {gpu}"))
            }
            _ if call.is_cooperative && geometry.grid.count() > together() => (
                Status::CooperativeTooLarge,
                format!("only {} of its blocks fit at a time", together()),
            ),
            _ => {
                let arguments =
                    call.arguments(&function.signature, self.guest)?.ok_or(Status::InvalidValue)?;
                return Ok(Work::Kernel(KernelRun {
                    handle: call.function,
                    is_packed: call.pointers == 0 && call.extra != 0,
                    function,
                    geometry,
                    arguments,
                    is_cooperative: call.is_cooperative,
                }));
            }
        };
        self.session
            .watcher
            .remark(format!("a launch of {} was refused, as on a GPU: {why}", function.name));
        Err(status.into())
    }

    fn status_of(&self, misfit: &Misfit) -> Status {
        match misfit {
            Misfit::Threads { cause: ThreadLimit::Registers(_), .. } => Status::OutOfResources,
            Misfit::Grid(_)
            | Misfit::Block(_)
            | Misfit::Threads { cause: ThreadLimit::Hardware, .. }
                if self.interface != Interface::Driver =>
            {
                Status::InvalidConfiguration
            }
            Misfit::OpenCluster | Misfit::Cluster(_) | Misfit::PartialCluster { .. } => {
                Status::InvalidCluster
            }
            _ => Status::InvalidValue,
        }
    }

    pub(super) fn run_kernel(&mut self, run: &KernelRun) -> Served {
        self.flush_printed()?;
        let (KernelRun { function, geometry, arguments, is_cooperative, .. }, watcher) =
            (run, self.session.watcher);
        let (Loaded { module, code }, kernel) = (&function.loaded, &*function.name);
        let launch = Launching { code, kernel, geometry: *geometry, arguments: Some(arguments) };
        let mut memory =
            Reachable { machine: &mut self.machine, blocks: &self.memory, module: *module };
        watcher.before(&launch, &mut memory)?;

        let arguments = Vec::from_iter(arguments.iter().map(Vec::as_slice));
        let mut call = Call::new(*module, kernel, *geometry, &arguments);
        (call.is_traced, call.is_cooperative) = (watcher.wants_details(), *is_cooperative);
        call.is_replayed =
            watcher.replay(&launch, &mut |at, bytes| Ok(memory.machine.write(at, bytes)?))?;
        let (ending, left) = (memory.machine.launch(&call), memory.machine.take_aftermath());
        self.printed.extend(&left.printed);
        left.strays.into_iter().for_each(|(line, what)| watcher.strayed(line, what));
        let abort = match ending? {
            Ok(_) if call.is_replayed => return Ok(()),
            Ok(completion) => {
                let name = |start| {
                    let Some(block) = self.memory.at(start) else { return BufferName::Variables };
                    // Of several that point into it, the nearest below what was written.
                    let words = arguments.iter().enumerate().filter_map(|(position, bytes)| {
                        Some((position, u64::from_le_bytes((*bytes).try_into().ok()?)))
                    });
                    let own = words.filter(|&(_, word)| {
                        self.memory.at(word).is_some_and(|own| own.serial == block.serial)
                    });
                    let nearest = own.min_by_key(|&(_, word)| start.wrapping_sub(word));
                    nearest.map_or(BufferName::Allocation(block.serial), |(position, _)| {
                        BufferName::Argument(position)
                    })
                };
                let written = completion.trace.iter().flat_map(|trace| &trace.written);
                let written = written.map(|range| (name(range.start), range.clone())).collect();
                let seen =
                    Seen { trace: completion.trace.as_ref(), written, printed: &left.printed };
                let flow = watcher.after(&launch, seen, &mut memory)?;
                return flow.continue_value().ok_or(Refused::Halt(Halt::Ended));
            }
            Err(abort) => abort,
        };
        let is_hang = abort.kind == AbortKind::Hang;
        watcher.aborted(abort);
        self.sticky = Some(match left.fault {
            _ if is_hang => return Err(Refused::Halt(Halt::Ended)),
            Some(FaultCode::IllegalAddress) => Status::IllegalAddress,
            Some(FaultCode::Misaligned) => Status::Misaligned,
            Some(FaultCode::Assert(text)) => {
                self.guest.print(Output::Stderr, text.as_bytes()).map(|()| Status::Assert)?
            }
            _ => Status::LaunchFailed,
        });
        Ok(())
    }

    fn set_attribute(&mut self, function: u64, number: u32, value: u32) -> Served {
        let (function, number, most) =
            (self.function(function)?, number as usize, device::most_shared(self.presented()?));
        let fits =
            number != MOST_DYNAMIC_SHARED || function.attribute(1) + u64::from(value) <= most;
        ensure(fits && (MOST_DYNAMIC_SHARED..ATTRIBUTES).contains(&number), Status::InvalidValue)?;
        function.attributes[number].set(value);
        Ok(())
    }

    /// For each size of block, how many blocks fit.
    fn occupancy_of(&mut self, function: u64) -> Served<impl Fn(u64, u64) -> u64 + use<>> {
        let (function, room) = (self.function(function)?, Capacity::of(self.presented()?));
        Ok(move |threads, shared| function.occupancy(&room, threads, shared))
    }

    /// Fills a `cudaKernelNodeParams`. The copy of the arguments that it leads to is never freed.
    pub(super) fn give_node(&mut self, result: u64, run: &KernelRun) -> Served {
        if run.is_packed {
            return Err(Refused::Unserved("for arguments that were given as one buffer"));
        }
        let copies = run.arguments.iter().map(|bytes| self.guest.place(bytes));
        let copies = copies.collect::<Result<Vec<_>, _>>()?;
        let pointers = self.guest.place(bytemuck::cast_slice(&copies))?;
        let Geometry { grid, block, shared, .. } = run.geometry;
        self.give(result, run.handle)?;
        self.give(result + 8, [grid, block].map(<[u32; 3]>::from))?;
        self.give(result + 32, [shared.into(), pointers, 0])
    }

    /// Of a launch's configuration: how many clusters fit at a time, or else how large one can be.
    fn cluster_occupancy(&mut self, p: &mut Parameters, wants_size: bool) -> Served {
        let ([result, handle, config], gpu) = (p.words(), self.presented()?);
        if gpu.number() < 90 {
            return Err(Refused::Unserved("on a GPU that has no clusters"));
        }
        ensure(config != 0, Status::InvalidValue)?;
        let is_driver = self.interface == Interface::Driver;
        let Geometry { block, shared, cluster, .. } =
            LaunchCall::of_config(handle, config, is_driver, self.guest)?.geometry;
        let function = self.function(handle)?;
        let blocks =
            MULTIPROCESSORS * function.occupancy(&Capacity::of(gpu), block.count(), shared.into());
        let required = function.required_cluster();
        if wants_size {
            let size = required.map_or(blocks.min(LARGEST_PORTABLE_CLUSTER), |own| own.count());
            return self.give(result, size as u32);
        }
        let size = cluster.or(required).filter(|&own| required.is_none_or(|size| size == own));
        let size = size.map_or(0, |own| own.count());
        let is_allowed =
            size <= LARGEST_PORTABLE_CLUSTER || function.attribute(ALLOWS_LARGE_CLUSTER) != 0;
        ensure(size > 0 && is_allowed, Status::InvalidCluster)?;
        self.give(result, (blocks / size) as u32)
    }

    pub(super) fn kernels_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        if let Some(call) = LaunchCall::of_call(name, p, self.guest)? {
            return self.kernel_run(call).and_then(|work| self.submit(call.stream, work));
        }
        match name.strip_suffix("WithFlags").unwrap_or(name) {
            "cudaFuncGetAttributes" => {
                let (result, function) = (p.word(), self.function(p.word())?);
                self.give(result, [1, 2, 3].map(|number| function.attribute(number)))?;
                self.give(
                    result + 24,
                    [0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14]
                        .map(|n| function.attributes[n].get()),
                )
            }
            "cuFuncGetAttribute" | "cuKernelGetAttribute" => {
                let (result, number, function) =
                    (p.word(), p.int() as usize, self.function(p.word())?);
                self.give(
                    result,
                    function.attributes.get(number).ok_or(Status::InvalidValue)?.get(),
                )
            }
            "cudaFuncSetAttribute" | "cuFuncSetAttribute" | "cudaKernelSetAttributeForDevice" => {
                self.set_attribute(p.word(), p.int(), p.int())
            }
            "cuKernelSetAttribute" => {
                let (number, value) = (p.int(), p.int());
                self.set_attribute(p.word(), number, value)
            }
            "cudaFuncSetCacheConfig"
            | "cuFuncSetCacheConfig"
            | "cuKernelSetCacheConfig"
            | "cudaFuncSetSharedMemConfig"
            | "cuFuncSetSharedMemConfig" => self.function(p.word()).map(drop),
            "cudaFuncGetName" | "cuFuncGetName" | "cuKernelGetName" => {
                let (result, function) = (p.word(), self.function(p.word())?);
                let name = self.guest.lasting(&function.name)?;
                self.give(result, name)
            }
            "cudaFuncGetParamInfo" | "cuFuncGetParamInfo" | "cuKernelGetParamInfo" => {
                let function = self.function(p.word())?;
                let (offset, size) =
                    function.signature.parameter(p.word() as usize).ok_or(Status::InvalidValue)?;
                self.give(p.word(), offset).and_then(|()| self.offer(p.word(), size))
            }
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cuOccupancyMaxActiveBlocksPerMultiprocessor" => {
                let (result, blocks, threads) =
                    (p.word(), self.occupancy_of(p.word())?, p.int() as i32);
                ensure(threads > 0, Status::InvalidValue)?;
                self.give(result, blocks(threads as u64, p.word()) as u32)
            }
            "cudaOccupancyAvailableDynamicSMemPerBlock"
            | "cuOccupancyAvailableDynamicSMemPerBlock" => {
                let (result, blocks, wanted, threads) =
                    (p.word(), self.occupancy_of(p.word())?, p.int(), p.int());
                let most = (0..256 << 10)
                    .step_by(128)
                    .take_while(|&shared| blocks(threads.into(), shared) >= wanted.into());
                self.give(result, most.last().ok_or(Status::InvalidValue)?)
            }
            "cudaOccupancyMaxActiveClusters" | "cuOccupancyMaxActiveClusters" => {
                self.cluster_occupancy(p, false)
            }
            "cudaOccupancyMaxPotentialClusterSize" | "cuOccupancyMaxPotentialClusterSize" => {
                self.cluster_occupancy(p, true)
            }
            "cuOccupancyMaxPotentialBlockSize" => {
                let ([grid, block], blocks, [shared_for, shared]) =
                    (p.words(), self.occupancy_of(p.word())?, p.words());
                let (limit, mut best) =
                    (Some(p.int()).filter(|&limit| limit > 0).unwrap_or(1024), (0, 0));
                for threads in (32..u64::from(limit.min(1024)) + 32)
                    .step_by(32)
                    .map(|own| own.min(limit.into()))
                {
                    let shared = if shared_for == 0 {
                        shared
                    } else {
                        self.guest.invoke(shared_for, &[threads])?
                    };
                    best = best.max((blocks(threads, shared) * threads, threads));
                }
                self.give(grid, (MULTIPROCESSORS * best.0 / best.1.max(1)) as u32)?;
                self.give(block, best.1 as u32)
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}

struct Reachable<'m, 'a> {
    machine: &'m mut Machine<'a>,
    blocks: &'m Blocks,
    module: Module,
}

impl DeviceMemory for Reachable<'_, '_> {
    fn allocation_at(&mut self, address: Address) -> Result<Option<Allocation>, HostError> {
        Ok(self.blocks.at(address.0).map(|block| block.allocation))
    }

    fn variable(&mut self, name: &str) -> Result<Option<Allocation>, HostError> {
        Ok(self.machine.variable(self.module, name)?)
    }

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<(), HostError> {
        Ok(self.machine.read(address, into)?)
    }
}
