//! Which registers a load, store or other scoreboarded instruction may still read or write.
//!
//! Such a register can be dead and yet not free: a late load would overwrite a product in it, and
//! a late store would save one.

use super::graph::Worklist;
use super::in_flight::{InFlight, Queue, depbar, waits_of};
use super::{BlockId, Edge, Function};
use crate::isa::{Barrier, BarrierSet, Decoded, Op, RegSet, Unit, UnitSet};

/// What may release a register: a wait for one of the barriers, or only the original code's
/// overwriting it. It is a set, with a bit for each of those.
#[derive(Clone, Copy, Default)]
struct Until(u8);

impl Until {
    const KINDS: usize = Barrier::COUNT + 1;
    /// Of a register that is free already.
    const NOTHING: Self = Self(0);
    const OVERWRITTEN: Self = Self(1 << Barrier::COUNT);

    #[inline]
    fn waited_for(barriers: impl Into<BarrierSet>) -> Self {
        Self(barriers.into().bits() as u8)
    }

    #[inline]
    fn barriers(self) -> BarrierSet {
        BarrierSet::from_bits(self.0.into())
    }

    #[inline]
    fn is_nothing(self) -> bool {
        self.0 == 0
    }

    #[inline]
    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// What is left after a wait for `barriers`.
    #[inline]
    fn after(self, barriers: BarrierSet) -> Self {
        Self(self.0 & !Self::waited_for(barriers).0)
    }

    /// Of one with a single member, a number below [`Self::KINDS`].
    #[inline]
    fn kind(self) -> usize {
        (self.0 | Self::OVERWRITTEN.0).trailing_zeros() as usize
    }

    #[inline]
    fn members(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let lowest = Self(self.0 & self.0.wrapping_neg());
            self.0 ^= lowest.0;
            (!lowest.is_nothing()).then_some(lowest)
        })
    }
}

/// Arithmetic whose latency varies by chip is scoreboarded wherever ptxas treats it so.
fn scoreboarded_units(function: &Function) -> UnitSet {
    let sets_barrier = |unit| {
        function.instrs.units.contains(unit)
            && function
                .instrs
                .iter()
                .any(|instr| instr.unit == unit && !instr.barriers().is_empty())
    };
    let is_scoreboarded = |&unit: &Unit| match unit {
        Unit::Fp64 if function.target.fp64_barrier => true,
        Unit::Fp64 | Unit::Fp16 | Unit::Fp16Mma | Unit::Tensor => sets_barrier(unit),
        _ => unit.is_scoreboarded(),
    };
    Unit::ALL.into_iter().filter(is_scoreboarded).collect()
}

/// The state at the start of every block.
pub struct Ownership {
    at_start: Vec<Start>,
    /// The first is empty, and stands for all that are.
    sets: Vec<RegSet>,
    scoreboarded: UnitSet,
    /// Barriers that a `DEPBAR` counts on, so that setting one more often would change its meaning.
    pub counted: BarrierSet,
}

#[derive(Clone, Copy, Default)]
struct Start {
    /// What holds any register. Most of the time few do.
    busy: Until,
    /// By [`Until::kind`], a place in [`Ownership::sets`].
    sets: [u32; Until::KINDS],
}

impl Ownership {
    #[inline(never)]
    pub fn of(function: &Function) -> Self {
        let depbars = function.instrs.landmarks().filter(|(_, instr)| instr.op == Op::Depbar);
        let nodes = function.nodes().len();
        let mut ownership = Self {
            at_start: vec![Start::default(); nodes],
            sets: Vec::with_capacity(3 * nodes),
            scoreboarded: scoreboarded_units(function),
            counted: depbars
                .fold(BarrierSet::EMPTY, |all, (_, one)| all | depbar(one.instr()).counted),
        };
        ownership.sets.push(RegSet::EMPTY);
        let (mut worklist, mut waited) = (Worklist::forward(nodes), vec![BarrierSet::EMPTY; nodes]);
        let mut left = Leftovers::new(ownership.scoreboarded);
        // What a block itself leaves owned is the same at every visit, so it is passed on once.
        for block in function.nodes() {
            let (at, successors) = (block.index(), function.successors(block));
            waited[at] = left.find(function, block);
            let overwritten = function.usage(block).overwritten;
            let lasting = ownership.at_start[at].busy.after(waited[at]);
            for until in lasting.members() {
                left.hold(ownership.held(block, until) - overwritten, until);
            }
            for until in std::mem::take(&mut left.busy).members() {
                let regs = std::mem::take(&mut left.sets[until.kind()]);
                ownership.pass_on(successors, regs, until, |next| {
                    if next <= block {
                        worklist.push(next);
                    }
                });
            }
        }
        while let Some(block) = worklist.pop() {
            let (at, successors) = (block.index(), function.successors(block));
            for until in ownership.at_start[at].busy.after(waited[at]).members() {
                let regs = ownership.held(block, until) - function.usage(block).overwritten;
                ownership.pass_on(successors, regs, until, |next| worklist.push(next));
            }
        }
        ownership
    }

    #[inline]
    fn held(&self, block: BlockId, until: Until) -> RegSet {
        self.sets[self.at_start[block.index()].sets[until.kind()] as usize]
    }

    #[inline(always)]
    fn pass_on(
        &mut self,
        successors: &[(BlockId, Edge)],
        regs: RegSet,
        until: Until,
        mut has_grown: impl FnMut(BlockId),
    ) {
        if regs.is_empty() {
            return;
        }
        for &(next, _) in successors {
            let start = &mut self.at_start[next.index()];
            let place = &mut start.sets[until.kind()];
            if *place == 0 {
                *place = self.sets.len() as u32;
                start.busy = start.busy.or(until);
                self.sets.push(regs);
            } else if (regs - self.sets[*place as usize]).is_empty() {
                continue;
            } else {
                self.sets[*place as usize] |= regs;
            }
            has_grown(next);
        }
    }

    /// A state for [`Self::enter`] to fill.
    pub fn walker(&self) -> InFlight {
        InFlight::new(self.scoreboarded)
    }

    pub fn enter(&self, block: BlockId, state: &mut InFlight) {
        state.restart(self.held(block, Until::OVERWRITTEN));
        for barrier in self.at_start[block.index()].busy.barriers().iter() {
            state.hold(self.held(block, Until::waited_for(barrier)), barrier);
        }
    }
}

/// What the instructions of one block still own at its end: what [`InFlight`] would come to, but
/// found backwards, which passes over all that the block waits for.
struct Leftovers {
    scoreboarded: UnitSet,
    busy: Until,
    /// By [`Until::kind`].
    sets: [RegSet; Until::KINDS],
    covers: [Cover; Queue::COUNT],
}

/// What the later instructions of a queue, within one block, do for an earlier one without a barrier.
#[derive(Clone, Copy)]
struct Cover {
    block: BlockId,
    reads: Until,
    writes: Until,
}

impl Cover {
    fn none(block: BlockId) -> Self {
        Self { block, reads: Until::OVERWRITTEN, writes: Until::OVERWRITTEN }
    }
}

impl Leftovers {
    fn new(scoreboarded: UnitSet) -> Self {
        let covers = [Cover::none(BlockId::ENTRY); _];
        Self { scoreboarded, busy: Until::NOTHING, sets: [RegSet::EMPTY; _], covers }
    }

    /// Returns the barriers that the block waits for.
    #[inline(never)]
    fn find(&mut self, function: &Function, block: BlockId) -> BarrierSet {
        let (instrs, range) = (&function.instrs, function.range(block));
        // What the instructions from `summed` on overwrite.
        let (mut overwritten, mut summed) = (RegSet::EMPTY, range.end);
        let mut waited = BarrierSet::EMPTY;
        for (index, instr) in instrs.backwards(range) {
            if (!instr.barriers().is_empty()
                || self.scoreboarded.contains(instr.unit)
                || instr.runs_on)
                && let Cover { reads, writes, .. } = self.cover(instr, block, waited)
                && !reads.or(writes).is_nothing()
            {
                let later = instrs.slice(index + 1..std::mem::replace(&mut summed, index + 1));
                later.for_each(|later| overwritten |= later.overwritten_set());
                if !reads.is_nothing() {
                    let read = if instr.runs_on { instr.read_set() } else { instr.source_set() };
                    self.hold(read - overwritten, reads);
                }
                if !writes.is_nothing() && instr.writes().len() > 0 {
                    self.hold(instr.write_set() - overwritten, writes);
                }
            }
            waited |= waits_of(instr);
        }
        waited
    }

    /// What releases the registers of `instr`, after which its block waits for `waited`.
    #[inline]
    fn cover(&mut self, instr: Decoded, block: BlockId, waited: BarrierSet) -> Cover {
        if instr.runs_on {
            return Cover::none(block);
        }
        let (control, cover) = (instr.control(), &mut self.covers[Queue::of(instr).index()]);
        if cover.block != block {
            *cover = Cover::none(block);
        }
        if let Some(barrier) = control.write_barrier {
            cover.writes = Until::waited_for(barrier).after(waited);
            cover.reads = cover.writes;
        }
        if let Some(barrier) = control.read_barrier {
            cover.reads = Until::waited_for(barrier).after(waited);
        }
        *cover
    }

    #[inline]
    fn hold(&mut self, regs: RegSet, until: Until) {
        self.busy = self.busy.or(until);
        self.sets[until.kind()] |= regs;
    }
}
