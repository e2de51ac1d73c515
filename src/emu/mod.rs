//! Runs the machine code of sm_70 to sm_90 on the CPU. `docs/emulator.md` says what it assumes.

mod block;
pub mod generate;
mod grid;
mod image;
mod lower;
mod memory;
mod number;
mod program;
mod registers;
mod step;
mod stop;
mod warp;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Instant;

use block::{Failure, coordinates};
use image::Image;
use memory::Global;
use number::mufu::Skew;
use program::{Program, Variation};
use registers::LANES;
use stop::Stop;
use warp::Halt;

use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::isa::{self, Arch, Generation, Offset, Target};
use crate::launch::{Abort, Backend, Launch, Outcome, Output, Trace};

/// How much longer than the plain run a skewed one may take.
const SKEWED_SLOWDOWN: u64 = 8;

/// The back end that needs no GPU.
pub struct Emulator {
    budget: u64,
    progress: Box<dyn Fn(u64, u64) + Send + Sync>,
}

impl Default for Emulator {
    fn default() -> Self {
        Self { budget: Self::DEFAULT_BUDGET, progress: Box::new(|_, _| {}) }
    }
}

impl Emulator {
    pub const DEFAULT_BUDGET: u64 = 200_000_000;

    /// How many instructions the warps of one block may run in all, before the block is taken to
    /// loop for ever.
    #[must_use]
    pub fn with_budget(self, budget: u64) -> Self {
        Self { budget, ..self }
    }

    /// `progress` is given the number of blocks done and the number in all. The count starts
    /// again when a kernel is repeated to find its approximate results.
    #[must_use]
    pub fn with_progress(self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// `rounded_twice` lists, by code section, multiply-adds to run as if they had been split.
    fn run_with(
        &self,
        cubin: &[u8],
        launch: &Launch,
        rounded_twice: &[Vec<Offset>],
    ) -> Result<Result<Outcome, Abort>> {
        let cubin = Cubin::parse(cubin)?;
        if !self.supports(cubin.arch()) {
            let arch = cubin.arch();
            return Err(Error::unsupported(format!(
                "the emulator runs code for sm_70 to sm_90, and this is for {arch}"
            )));
        }
        let kernel = cubin.code().iter().find(|code| code.is_kernel && code.name == launch.kernel);
        let kernel =
            kernel.ok_or_else(|| Error::input(format!("there is no kernel {}", launch.kernel)))?;
        launch.check_fit(&cubin, kernel, cubin.arch())?;
        launch.check_emulable()?;
        let (image, mut global) = Image::load(&cubin, kernel, launch)?;
        let pass = |global: &mut Global, skew, budget| {
            let program = Program::new(&image, Variation { skew, rounded_twice });
            grid::run(&program, global, budget, &|done| (self.progress)(done, launch.grid.count()))
        };

        let start = Instant::now();
        let summary = match pass(&mut global, Skew::None, self.budget) {
            Ok(summary) => summary,
            Err(failure) => return explain(&image, failure).map(Err),
        };
        let time = start.elapsed();
        let mut unsure = Vec::new();
        if summary.approximated {
            unsure = launch
                .buffers()
                .map(|(_, buffer)| Unsure::new(buffer.bytes().len(), buffer.element().size()))
                .collect();
            for skew in [Skew::OneWay, Skew::OtherWay] {
                let (_, mut skewed) = Image::load(&cubin, kernel, launch)?;
                // If it faults or fails to converge, all that the kernel changed is flagged.
                if pass(&mut skewed, skew, summary.longest.saturating_mul(SKEWED_SLOWDOWN)).is_err()
                {
                    (_, skewed) = Image::load(&cubin, kernel, launch)?;
                }
                for (unsure, &at) in unsure.iter_mut().zip(&image.buffers) {
                    unsure.note_differences(global.content(at), skewed.content(at));
                }
            }
        }
        let output = |(n, &at)| Output {
            bytes: global.take(at),
            approximate: unsure.get(n).map(Unsure::ranges).unwrap_or_default(),
        };
        let buffers = image.buffers.iter().enumerate().map(output).collect();
        let (mut variables, mut loaded) = (BTreeMap::new(), BTreeSet::new());
        for (variable, at) in image.variables() {
            let name = || variable.symbol.name.to_owned();
            if !variable.is_constant() {
                variables.insert(name(), global.content(at)[..variable.size()].to_vec());
            }
            loaded.extend(global.was_read(at, variable.size()).then(name));
        }
        let is_near_limit = summary.longest > self.budget / Outcome::HEADROOM;
        let trace = Some(Trace { ran: summary.ran, loaded });
        Ok(Ok(Outcome { buffers, variables, time, is_near_limit, trace }))
    }
}

impl Backend for Emulator {
    fn name(&self) -> &str {
        "cpu"
    }

    fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Outcome> {
        Ok(self.attempt(cubin, launch)??)
    }

    fn attempt(&self, cubin: &[u8], launch: &Launch) -> Result<Result<Outcome, Abort>> {
        self.run_with(cubin, launch, &[])
    }

    fn supports(&self, arch: Arch) -> bool {
        Target::of(arch).is_ok_and(|target| target.generation <= Generation::Sm90)
    }
}

/// The elements of a buffer that change with the error of MUFU.
struct Unsure {
    elements: Vec<bool>,
    element_size: usize,
}

impl Unsure {
    fn new(bytes: usize, element_size: usize) -> Self {
        Self { elements: vec![false; bytes / element_size], element_size }
    }

    fn note_differences(&mut self, plain: &[u8], skewed: &[u8]) {
        let pairs = plain.chunks(self.element_size).zip(skewed.chunks(self.element_size));
        self.elements
            .iter_mut()
            .zip(pairs)
            .for_each(|(unsure, (plain, skewed))| *unsure |= plain != skewed);
    }

    fn ranges(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let runs = self.elements.chunk_by(|a, b| a == b).filter_map(|run| {
            let start = end;
            end += run.len() * self.element_size;
            run[0].then_some(start..end)
        });
        runs.collect()
    }
}

fn explain(image: &Image, Failure { block, warp, halt: Halt(pc, stop) }: Failure) -> Result<Abort> {
    let Stop::Fault(fault) = stop else { unreachable!("a block that is out of turn is run again") };
    let (code, offset) = (&image.cubin.code()[pc.code], pc.offset());
    let triple = |number, shape| coordinates(number, shape).map(|at| at.to_string()).join(",");
    let thread = triple((warp * LANES + fault.lane) as u64, image.launch.block);
    let block = triple(block, image.launch.grid);
    let word = code.words().nth(pc.index).unwrap_or_default();
    let instruction = isa::describe(word, image.target, offset);
    let table = image.cubin.line_table().ok();
    let lines = table.iter().flat_map(|table| table.locate(code.id, offset));
    let lines: Vec<_> = lines.map(|at| format!("{}:{}", at.file, at.line)).collect();
    let source = if lines.is_empty() {
        String::new()
    } else {
        format!(" ({})", lines.join(", inlined at "))
    };
    let message = format!(
        "kernel {}, thread {thread} of block {block}, stopped at {}+{offset} `{instruction}`{source}: {}",
        image.kernel.name, code.name, fault.reason
    );
    match fault.kind {
        Some(kind) => Ok(Abort::new(kind, message)),
        None => Err(Error::unsupported(message)),
    }
}

#[cfg(test)]
mod tests;
