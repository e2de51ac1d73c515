//! The emulator's context: memory and modules that outlive a launch.

use std::time::Instant;

use super::banks::{Banks, parameter_bank};
use super::block::{Breakdown, Grid, SpareWarps, coordinates, threads_of};
use super::error::EmulatorError;
use super::grid::Effort;
use super::kernel::Image;
use super::lanes::LANES;
use super::memory::Global;
use super::module::LoadedModule;
use super::number::mufu::Skew;
use super::observer::{Observer, Unobserved};
use super::stop::{Cause, Stop};
use super::tracer::Tracer;
use super::warp::Halt;
use super::{Emulator, MOST_THREADS};
use crate::device::{
    Abort, Address, Allocation, Call, Completion, Context, DeviceError, Geometry, Module,
};
use crate::isa::{self, Offset};

/// How much longer than the plain run a skewed one may take.
const SKEWED_SLOWDOWN: u64 = 8;

/// All that a launch needs but its module.
struct Chip<'a> {
    emulator: &'a Emulator,
    global: Global,
    spare: SpareWarps,
    skew: Skew,
    budget: u64,
    launches: u64,
    effort: Effort,
}

pub struct Machine<'a> {
    chip: Chip<'a>,
    modules: Vec<Option<LoadedModule>>,
}

impl<'a> Machine<'a> {
    pub fn new(emulator: &'a Emulator) -> Self {
        let (global, spare, skew, effort) = Default::default();
        let chip =
            Chip { emulator, global, spare, skew, budget: emulator.budget, launches: 0, effort };
        Self { chip, modules: Vec::new() }
    }

    /// As [`Context::launch`], with an observer of the caller's.
    #[cfg(test)]
    pub fn launch_observed(
        &mut self,
        call: &Call,
        observer: &mut impl Observer,
    ) -> Result<Result<Completion, Abort>, DeviceError> {
        let module = loaded(&mut self.modules, call.module)?;
        let (image, expected) = module.kernel(call.kernel, &mut self.chip.global)?;
        self.chip.launch(image, expected, call, observer)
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
        self.modules.push(Some(LoadedModule::new(cubin, &mut self.chip.global)?));
        Ok(Module(self.modules.len() - 1))
    }

    fn unload(&mut self, module: Module) -> Result<(), DeviceError> {
        let module = self.modules.get_mut(module.0).and_then(Option::take);
        module.map(|module| module.unload(&mut self.chip.global)).ok_or(DeviceError::NoModule)
    }

    fn variable(&mut self, module: Module, name: &str) -> Result<Option<Allocation>, DeviceError> {
        Ok(loaded(&mut self.modules, module)?.variable(name))
    }

    fn allocate(&mut self, size: usize, name: &str) -> Result<Allocation, DeviceError> {
        let address =
            self.chip.global.allocate(name, size).ok_or(DeviceError::OutOfMemory { size })?;
        Ok(Allocation { address: Address(address), size })
    }

    fn free(&mut self, allocation: Allocation) -> Result<(), DeviceError> {
        self.take(allocation).map(drop)
    }

    fn take(&mut self, Allocation { address, size }: Allocation) -> Result<Vec<u8>, DeviceError> {
        self.chip.global.free(address.0).ok_or(DeviceError::NotAllocated { address, size })
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<(), DeviceError> {
        let written = self.chip.global.write(address.0, bytes);
        written.ok_or(DeviceError::NotAllocated { address, size: bytes.len() })
    }

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<(), DeviceError> {
        let read = self.chip.global.read(address.0, into);
        read.ok_or(DeviceError::NotAllocated { address, size: into.len() })
    }

    fn launch(&mut self, call: &Call) -> Result<Result<Completion, Abort>, DeviceError> {
        let module = loaded(&mut self.modules, call.module)?;
        let (image, expected) = module.kernel(call.kernel, &mut self.chip.global)?;
        if !call.is_traced {
            return self.chip.launch(image, expected, call, &mut Unobserved);
        }
        let mut tracer = Tracer::new(image);
        let ending = self.chip.launch(image, expected, call, &mut tracer)?;
        Ok(ending.map(|completion| Completion { trace: Some(tracer.finish()), ..completion }))
    }

    fn skewed(&self) -> Vec<Box<dyn Context + '_>> {
        let Chip { emulator, effort: Effort { approximated, longest }, .. } = self.chip;
        let skewed = |skew| {
            let mut machine = Machine::new(emulator);
            (machine.chip.skew, machine.chip.budget) =
                (skew, longest.saturating_mul(SKEWED_SLOWDOWN));
            Box::new(machine) as Box<dyn Context>
        };
        [Skew::OneWay, Skew::OtherWay].into_iter().filter(|_| approximated).map(skewed).collect()
    }
}

impl Chip<'_> {
    fn launch(
        &mut self,
        image: Image,
        expected: &mut Option<u64>,
        call: &Call,
        observer: &mut impl Observer,
    ) -> Result<Result<Completion, Abort>, DeviceError> {
        let (Image { cubin, kernel, .. }, geometry) = (image, call.geometry);
        call.check(cubin, &cubin.code()[kernel.code], cubin.arch())?;
        check_threads(geometry)?;
        let (sizes, size) = (kernel.own_memory(geometry.shared)?, kernel.parameters_end);
        let copy = self.global.allocate("the kernel's parameters", size);
        let copy = copy.ok_or(DeviceError::OutOfMemory { size })?;
        let parameters = parameter_bank(kernel, geometry, call.arguments, copy);
        self.global.write(copy, &parameters).expect("it has that size");
        let others =
            kernel.banks.iter().map(|&(_, address)| self.global.from(address).unwrap_or_default());
        let bytes = [parameters].into_iter().chain(others.map(<[u8]>::to_vec)).collect();

        self.launches += 1;
        let grid = Grid {
            image,
            geometry,
            banks: Banks { kernel, bytes },
            sizes,
            skew: self.skew,
            budget: self.budget,
            serial: self.launches,
            spare: &self.spare,
            threads: threads_of(geometry.block),
        };
        let start = Instant::now();
        let progress = |done| (self.emulator.progress)(done, geometry.grid.count());
        let ending = grid.run(&mut self.global, *expected, observer, &progress);
        self.global.free(copy);
        let effort = match ending {
            Ok(effort) => effort,
            Err(breakdown) => return Ok(Err(explain(image, geometry, breakdown)?)),
        };
        self.effort.add(effort);
        *expected = Some(effort.longest);
        let is_near_limit = effort.longest > self.budget / Completion::HEADROOM;
        Ok(Ok(Completion { time: start.elapsed(), is_near_limit, trace: None }))
    }
}

fn check_threads(Geometry { grid, block, .. }: Geometry) -> Result<(), EmulatorError> {
    let threads = grid.count().saturating_mul(block.count().next_multiple_of(LANES as u64));
    let limit = MOST_THREADS;
    if threads > limit { Err(EmulatorError::TooManyThreads { grid, block, limit }) } else { Ok(()) }
}

fn explain(image: Image, geometry: Geometry, breakdown: Breakdown) -> Result<Abort, EmulatorError> {
    let Breakdown { block, warp, halt: Halt(pc, Stop::At { lane, cause }) } = breakdown else {
        unreachable!("a block that is out of turn is run again")
    };
    let Image { cubin, kernel, .. } = image;
    let (code, index) =
        (&cubin.code()[pc.code], image.routine(pc.code).ops[pc.op].instruction as usize);
    let triple = |number, shape| coordinates(number, shape).map(|at| at.to_string()).join(",");
    let thread = triple((warp * LANES + lane) as u64, geometry.block);
    let (block, offset) = (triple(block, geometry.grid), Offset::of(index));
    let instruction =
        isa::describe(code.words().nth(index).unwrap_or_default(), kernel.target, offset);
    let table = cubin.line_table().ok();
    let lines = table.iter().flat_map(|table| table.locate(code.id, offset));
    let lines: Vec<_> = lines.map(|at| format!("{}:{}", at.file, at.line)).collect();
    let source = if lines.is_empty() {
        String::new()
    } else {
        format!(" ({})", lines.join(", inlined at "))
    };
    let place = format!(
        "kernel {}, thread {thread} of block {block}, stopped at {}+{offset} `{instruction}`{source}",
        cubin.code()[kernel.code].name,
        code.name
    );
    match *cause {
        Cause::Unmodelled(gap) => Err(EmulatorError::Unmodelled { place, gap }),
        cause => Ok(Abort {
            kind: cause.kind(),
            message: format!("{place}: {cause}"),
            limit: cause.limit(),
        }),
    }
}
