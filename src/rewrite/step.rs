//! Notes on each instruction of one block, taken before the block is rewritten.

use super::timeline::Cycle;
use crate::ir::{Accesses, BlockId, Function, Liveness};
use crate::isa::fused::{Fma, Half};
use crate::isa::{Flow, Guard, Instr, Offset, Reg, RegSet, Unit};

pub struct Step<'a> {
    pub offset: Offset,
    pub instr: &'a Instr,
    pub accesses: Accesses<'a>,
    pub live_after: RegSet,
    /// When it issued in the original, from the block's start.
    pub issued: Cycle,
    /// The original cycles to the next instruction.
    pub stall: u8,
    pub role: Part,
}

/// How the rewrite treats an instruction.
#[derive(Clone, Copy)]
pub enum Part {
    /// Halves may move past it, as far as their registers allow.
    Passable,
    /// No half moves past it.
    Fence,
    /// A site whose halves stay side by side. It is a fence too.
    Pair(Fma),
    /// A site whose halves may move.
    Floating(Floating),
}

#[derive(Clone, Copy)]
pub struct Floating {
    pub fma: Fma,
    /// The first step that the multiply may precede.
    pub earliest: usize,
    /// The first step that the add must precede.
    pub deadline: usize,
}

impl Step<'_> {
    pub fn guard(&self) -> Option<Reg> {
        match self.instr.guard() {
            Guard::If { predicate, .. } => Some(predicate),
            Guard::Always | Guard::Never => None,
        }
    }

    pub fn is_fence(&self) -> bool {
        matches!(self.role, Part::Fence | Part::Pair(_))
    }
}

/// One block's steps. It is filled again for each block, so that nothing is allocated.
pub struct Steps<'a> {
    pub list: Vec<Step<'a>>,
    pub live_before: RegSet,
    /// When the block ended in the original.
    pub end: Cycle,
    /// By register, an index into the section. One from an earlier block lies outside this one.
    reader: Box<[usize; Reg::COUNT]>,
    writer: Box<[usize; Reg::COUNT]>,
}

impl<'a> Steps<'a> {
    pub fn new() -> Self {
        Self {
            list: Vec::new(),
            live_before: RegSet::EMPTY,
            end: Cycle::default(),
            reader: Box::new([0; Reg::COUNT]),
            writer: Box::new([0; Reg::COUNT]),
        }
    }

    pub fn survey(
        &mut self,
        function: &'a Function,
        block: BlockId,
        live_after: RegSet,
        sites: &[Offset],
        may_float: bool,
    ) {
        self.list.clear();
        self.end = Cycle::default();
        let start = function.range(block).start;
        let (mut sites, mut after_fence) = (sites.iter().peekable(), start);
        for (index, (instr, accesses)) in function.range(block).zip(function.walk(block)) {
            let (offset, stall) = (Offset::of(index), instr.word().control().stall);
            let site =
                sites.next_if_eq(&&offset).and_then(|_| Fma::parse(instr.word(), function.target));
            let mut step = Step {
                offset,
                instr,
                accesses,
                live_after,
                issued: self.end,
                stall: stall.max(1),
                role: if is_passable(instr) { Part::Passable } else { Part::Fence },
            };
            match site {
                Some(fma) if may_float && !step.is_fence() && can_float(instr, fma) => {
                    let inputs = fma.sources(Half::Multiply).into_iter().chain(step.guard());
                    let earliest = inputs
                        .map(|reg| self.writer[reg.index()] + 1)
                        .fold(after_fence, usize::max);
                    step.role =
                        Part::Floating(Floating { fma, earliest: earliest - start, deadline: 0 });
                }
                Some(fma) => step.role = Part::Pair(fma),
                None => {}
            }
            if step.is_fence() {
                after_fence = index + 1;
            }
            accesses.writes.iter().for_each(|reg| self.writer[reg.index()] = index);
            self.end = self.end + step.stall;
            self.list.push(step);
        }
        self.look_back(start, live_after);
    }

    /// Fills in the live sets and the deadlines.
    fn look_back(&mut self, start: usize, mut live: RegSet) {
        let mut next_fence = self.list.len();
        // The writers so far were the last; from here on they are the next.
        self.list
            .iter()
            .flat_map(|step| step.accesses.writes.iter())
            .for_each(|reg| self.writer[reg.index()] = 0);
        for (at, step) in self.list.iter_mut().enumerate().rev() {
            step.live_after = live;
            let guard = step.guard();
            if let Part::Floating(Floating { fma, deadline, .. }) = &mut step.role {
                let written = step
                    .accesses
                    .writes
                    .iter()
                    .flat_map(|reg| [self.reader[reg.index()], self.writer[reg.index()]]);
                let read = fma
                    .sources(Half::Add)
                    .into_iter()
                    .chain(guard)
                    .map(|reg| self.writer[reg.index()]);
                let later = written.chain(read).filter(|&index| index > start + at);
                *deadline = later.map(|index| index - start).fold(next_fence, usize::min);
            } else if step.is_fence() {
                next_fence = at;
            }
            step.accesses.reads.iter().for_each(|reg| self.reader[reg.index()] = start + at);
            step.accesses.writes.iter().for_each(|reg| self.writer[reg.index()] = start + at);
            Liveness::step_back(&mut live, step.instr, step.accesses);
        }
        self.live_before = live;
    }

    pub fn live_before(&self, at: usize) -> RegSet {
        self.list[..at].last().map_or(self.live_before, |previous| previous.live_after)
    }

    /// When step `at`, or the block's end, came in the original.
    pub fn time(&self, at: usize) -> Cycle {
        self.list.get(at).map_or(self.end, |step| step.issued)
    }
}

fn is_passable(instr: &Instr) -> bool {
    let memory =
        matches!(instr.unit(), Unit::Shared | Unit::Global | Unit::Constant | Unit::Texture);
    (instr.is_pure() || memory) && instr.flow() == Flow::Next && instr.word().control().stall != 0
}

/// Only plain FP32 moves: its latency is fixed on every chip, and the best known.
fn can_float(instr: &Instr, fma: Fma) -> bool {
    instr.unit() == Unit::Fp32 && fma.width() == 1 && instr.word().control().barriers().is_empty()
}
