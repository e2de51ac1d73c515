//! Notes on each instruction of one block, taken before the block is rewritten.

use arrayvec::ArrayVec;

use super::timeline::Cycle;
use crate::ir::{BlockId, Function, Liveness};
use crate::isa::fused::{Fma, Half};
use crate::isa::{Decoded, Flow, Guard, Offset, Reg, RegSet, Unit};

pub struct Step<'a> {
    pub offset: Offset,
    pub instr: Decoded<'a>,
    /// When it issued in the original, from the block's start.
    pub issued: Cycle,
    /// The original cycles to the next instruction.
    pub stall: u8,
    pub treatment: Treatment,
}

/// How the rewrite treats an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Halves may move past it, as far as their registers allow.
    Passable,
    /// No half moves past it.
    Fence,
    /// A site whose halves stay side by side. It is a fence too.
    Pair,
    /// A site whose halves may move: the next of [`Steps::floating`].
    Floating,
}

pub struct Floating {
    pub fma: Fma,
    pub step: usize,
    /// The first step that the multiply may precede.
    pub earliest: usize,
    /// When the first step that the add must precede came in the original.
    pub deadline: Cycle,
    /// What each half reads, apart from the guard and the product.
    pub factors: ArrayVec<Reg, 4>,
    pub addend: ArrayVec<Reg, 4>,
    pub guard: Option<Reg>,
    pub destination: Reg,
    /// The destination, if the product may go there.
    pub own: Option<Reg>,
}

impl Step<'_> {
    #[inline]
    pub fn guard(&self) -> Option<Reg> {
        match self.instr.guard {
            Guard::If { predicate, .. } => Some(predicate),
            Guard::Always | Guard::Never => None,
        }
    }

    #[inline]
    pub fn is_fence(&self) -> bool {
        matches!(self.treatment, Treatment::Fence | Treatment::Pair)
    }
}

/// One block's steps. It is filled again for each block, so that nothing is allocated.
pub struct Steps<'a> {
    pub list: Vec<Step<'a>>,
    pub floating: Vec<Floating>,
    /// Before each step that a product may precede, then after the last.
    live: Vec<RegSet>,
    /// When the block ended in the original.
    pub end: Cycle,
    uses: Box<[Uses; Reg::COUNT]>,
}

/// Instructions that use a register, by index in the section. Those of earlier blocks lie outside
/// this one, and so need no clearing.
#[derive(Clone, Copy, Default)]
struct Uses {
    after_last_write: u32,
    next_write: u32,
    next_read_or_write: u32,
}

impl<'a> Steps<'a> {
    pub fn new() -> Self {
        Self {
            list: Vec::with_capacity(256),
            floating: Vec::with_capacity(64),
            live: Vec::with_capacity(256),
            end: Cycle::default(),
            uses: Box::new([Uses::default(); Reg::COUNT]),
        }
    }

    pub fn survey(
        &mut self,
        function: &'a Function,
        block: BlockId,
        live_after: RegSet,
        mut sites: &[Offset],
        may_float: bool,
    ) {
        self.list.clear();
        self.floating.clear();
        let start = function.range(block).start;
        let first_site = sites[0].index() - start;
        let (mut issued, mut after_fence) = (Cycle::default(), start);
        let (uses, floating) = (&mut *self.uses, &mut self.floating);
        self.list.extend(function.range(block).zip(function.body(block)).map(|(index, instr)| {
            let (offset, stall) = (Offset::of(index), instr.control().stall);
            let treatment = if is_passable(instr) { Treatment::Passable } else { Treatment::Fence };
            let mut step = Step { offset, instr, issued, stall: stall.max(1), treatment };
            if sites.first() == Some(&offset) {
                sites = &sites[1..];
                let fma = fma_of(instr, function);
                step.treatment = Treatment::Pair;
                // An add without a result could not be told from others, once out of their order.
                if may_float
                    && treatment == Treatment::Passable
                    && can_float(instr, fma)
                    && let Some(destination) = fma.destination()
                {
                    step.treatment = Treatment::Floating;
                    let (factors, guard) = (fma.sources(Half::Multiply), step.guard());
                    let written = |&reg: &Reg| uses[reg.index()].after_last_write as usize;
                    let earliest =
                        factors.iter().chain(&guard).map(written).fold(after_fence, Ord::max);
                    floating.push(Floating {
                        fma,
                        step: index - start,
                        earliest: earliest - start,
                        deadline: issued,
                        factors,
                        addend: fma.sources(Half::Add),
                        guard,
                        destination,
                        own: fma.destination_for_product(),
                    });
                }
            }
            if step.is_fence() {
                after_fence = index + 1;
            }
            for reg in instr.writes().iter() {
                uses[reg.index()].after_last_write = index as u32 + 1;
            }
            issued = issued + step.stall;
            step
        }));
        self.end = issued;
        self.find_deadlines(start);
        // No product is placed before this.
        let first = self.floating.first().map_or(first_site, |site| site.earliest.min(first_site));
        self.find_live_sets(first, live_after);
    }

    fn find_deadlines(&mut self, start: usize) {
        let (uses, mut next_fence) = (&mut *self.uses, start + self.list.len());
        let mut after = self.list.len();
        for site in self.floating.iter_mut().rev() {
            for step in self.list[site.step + 1..after].iter().rev() {
                let index = step.offset.index() as u32;
                for reg in step.instr.reads().iter() {
                    uses[reg.index()].next_read_or_write = index;
                }
                for reg in step.instr.writes().iter() {
                    let uses = &mut uses[reg.index()];
                    (uses.next_read_or_write, uses.next_write) = (index, index);
                }
                next_fence = if step.is_fence() { index as usize } else { next_fence };
            }
            let sooner = |deadline: usize, index: u32| match index as usize {
                index if index > start + site.step => deadline.min(index),
                _ => deadline,
            };
            let result = uses[site.destination.index()].next_read_or_write;
            let sources =
                site.addend.iter().chain(&site.guard).map(|&reg| uses[reg.index()].next_write);
            let deadline = sources.chain([result]).fold(next_fence, sooner) - start;
            site.deadline = self.list.get(deadline).map_or(self.end, |step| step.issued);
            after = site.step + 1;
        }
    }

    fn find_live_sets(&mut self, first: usize, mut live: RegSet) {
        let count = self.list.len();
        self.live.resize(self.live.len().max(count + 1), RegSet::EMPTY);
        self.live[count] = live;
        for (before, step) in self.live[first..count].iter_mut().zip(&self.list[first..]).rev() {
            Liveness::step_back(&mut live, step.instr);
            *before = live;
        }
    }

    #[inline]
    pub fn live_before(&self, at: usize) -> RegSet {
        self.live[at]
    }
}

#[inline]
pub fn fma_of(site: Decoded, function: &Function) -> Fma {
    Fma::parse(site.word(), function.target).expect("a site is a fused instruction")
}

#[inline]
fn is_passable(instr: Decoded) -> bool {
    let memory = matches!(instr.unit, Unit::Shared | Unit::Global | Unit::Constant | Unit::Texture);
    (instr.is_pure | memory) & (instr.flow == Flow::Next) & (instr.control().stall != 0)
}

/// Only plain FP32 moves: its latency is fixed on every chip, and the best known.
#[inline]
fn can_float(instr: Decoded, fma: Fma) -> bool {
    instr.unit == Unit::Fp32 && fma.width() == 1 && instr.barriers().is_empty()
}
