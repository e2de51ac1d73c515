//! A second witness for timing: an observer that follows each warp's stalls and barriers as it runs.
//!
//! The executor finishes every instruction at once. This keeps the books that a GPU would: a result is
//! there only once its latency has passed or its barrier was waited for, and a source is free only once
//! it has been read. It sees real paths and real lanes, where `verify` reasons about all paths, and the
//! two share nothing but the opcode and latency tables.

mod pipeline;
mod scoreboard;
mod tests;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::kernel::Pc;
use super::lanes::Mask;
use super::observer::Observer;
use super::op::Guarded;
use super::registers::{Condition, Registers};
use crate::cubin::Cubin;
use crate::isa::latency::{Dependence, Latencies};
use crate::isa::{Control, Effects, Guard, Instr, Reg, RegSet, Target};
use pipeline::Pipeline;
use scoreboard::Scoreboard;

/// An instruction, by its code section and its index there.
type Place = (usize, usize);

/// `later` touched a register before `earlier` was done with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    pub later: Place,
    pub earlier: Place,
    pub reg: Reg,
    pub dependence: Dependence,
    pub lacking: Lacking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lacking {
    Wait,
    Cycles(u8),
}

/// What is the same each time that an instruction runs.
pub struct Step {
    place: Place,
    instr: Instr,
    control: Control,
    effects: Effects,
    reads: RegSet,
    writes: RegSet,
}

impl Step {
    /// By code section and instruction.
    pub fn all_of(cubin: &Cubin, target: &Target) -> Vec<Vec<Option<Self>>> {
        let of_word = |place, word| {
            let (instr, control) = (Instr::decode(word, target)?, word.control());
            let effects = instr.effects();
            let (reads, writes) = (effects.reads.set(), effects.writes.set());
            Some(Self { place, instr, control, effects, reads, writes })
        };
        let sections = cubin.code().iter().map(|code| (code.id.index(), code.words().enumerate()));
        sections
            .map(|(code, words)| words.map(|(n, word)| of_word((code, n), word)).collect())
            .collect()
    }

    fn guard(&self) -> Option<Reg> {
        if let Guard::If { predicate, .. } = self.instr.guard() { Some(predicate) } else { None }
    }
}

/// One run of an instruction.
#[derive(Clone, Copy)]
struct Issue<'a> {
    step: &'a Step,
    cycle: u64,
    /// The lanes that came to it, and those of them that its guard lets run it.
    active: Mask,
    lanes: Mask,
}

impl Issue<'_> {
    fn lanes_reading(&self, reg: Reg) -> Mask {
        if self.step.guard() == Some(reg) { self.active } else { self.lanes }
    }
}

#[derive(Default)]
struct Warp<'a> {
    /// The soonest at which it can issue, were no wait ever to take time.
    cycle: u64,
    pipeline: Pipeline<'a>,
    scoreboard: Scoreboard,
}

pub struct Timing<'a> {
    steps: &'a [Vec<Option<Step>>],
    target: &'static Target,
    warps: FxHashMap<([u32; 3], usize), Warp<'a>>,
    running: ([u32; 3], usize),
    pub clashes: BTreeSet<Clash>,
}

impl<'a> Timing<'a> {
    pub fn new(steps: &'a [Vec<Option<Step>>], target: &'static Target) -> Self {
        let (warps, running, clashes) = Default::default();
        Self { steps, target, warps, running, clashes }
    }
}

impl Observer for Timing<'_> {
    fn fork(&self) -> Self {
        Self::new(self.steps, self.target)
    }

    fn join(&mut self, mut fork: Self) {
        self.clashes.append(&mut fork.clashes);
    }

    fn turn(&mut self, block: [u32; 3], warp: usize) {
        self.running = (block, warp);
    }

    fn exit(&mut self) {
        self.warps.remove(&self.running);
    }

    fn reach(&mut self, ops: &[Guarded], pc: Pc, active: Mask, registers: &Registers) {
        let index = ops[pc.op].instruction;
        let is_start = pc.op == 0 || ops[pc.op - 1].instruction != index;
        let Some(Some(step)) = self.steps[pc.code].get(index as usize).filter(|_| is_start) else {
            return;
        };
        let guard = match step.instr.guard() {
            Guard::Always => Condition::TRUE,
            Guard::Never => Condition::FALSE,
            Guard::If { predicate, negated } => Condition::new(Some(predicate), negated),
        };
        let warp = self.warps.entry(self.running).or_default();
        let issue =
            Issue { step, cycle: warp.cycle, active, lanes: active & registers.test(guard) };
        let mut report = |earlier, reg, dependence, lacking| {
            self.clashes.insert(Clash { later: step.place, earlier, reg, dependence, lacking });
        };
        warp.scoreboard.issue(issue, self.target, &mut report);
        warp.pipeline.issue(issue, Latencies::of(self.target), &mut report);
        // A stall of 0 drains the pipelines.
        warp.cycle += u64::from(match step.control.stall {
            0 => Latencies::LONGEST,
            cycles => cycles,
        });
    }
}
