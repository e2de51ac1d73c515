//! Which registers a load, store or other scoreboarded instruction may still read or write.
//!
//! Such a register can be dead and yet not free: a late load would overwrite a product in it, and
//! a late store would save one.

use super::graph::Worklist;
use super::{BlockId, Function};
use crate::isa::{Barrier, BarrierSet, Decoded, Instr, Op, RegSet, Unit, UnitSet, Value};

/// Owned registers, by what releases them.
#[derive(Clone, Copy, Default)]
struct Owned {
    /// The barriers whose set below counts. Most of the time few do.
    busy: BarrierSet,
    until_barrier: [RegSet; Barrier::COUNT],
    /// No barrier is known to cover these: only the original code's overwriting them shows them free.
    until_overwritten: RegSet,
}

impl Owned {
    #[inline]
    fn held(&self) -> impl Iterator<Item = (Barrier, RegSet)> {
        self.busy.iter().map(|barrier| (barrier, self.until_barrier[barrier.index()]))
    }

    #[inline]
    fn set_of(&mut self, barrier: Barrier) -> &mut RegSet {
        if !self.busy.contains(barrier) {
            self.busy |= barrier.into();
            self.until_barrier[barrier.index()] = RegSet::EMPTY;
        }
        &mut self.until_barrier[barrier.index()]
    }

    /// Says whether any of `regs` is new.
    #[inline]
    fn hold(&mut self, regs: RegSet, until: Option<Barrier>) -> bool {
        let known = match until {
            Some(barrier) => self.set_of(barrier),
            None => &mut self.until_overwritten,
        };
        let is_new = !(regs - *known).is_empty();
        *known |= regs;
        is_new
    }

    fn release(&mut self, regs: RegSet) {
        self.busy.iter().for_each(|barrier| self.until_barrier[barrier.index()] -= regs);
        self.until_overwritten -= regs;
    }
}

/// Instructions that finish in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Op(Op),
    Fp64,
}

/// Registers of instructions that set no barrier, which a later one of their queue may yet cover.
struct Uncovered {
    queue: Queue,
    reads: RegSet,
    writes: RegSet,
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

/// The state while walking forward through a block.
pub struct InFlight {
    owned: Owned,
    uncovered: Vec<Uncovered>,
    any: RegSet,
    scoreboarded: UnitSet,
}

impl InFlight {
    #[inline]
    pub fn owned(&self) -> RegSet {
        self.any
    }

    /// The owned registers that no wait is known to release.
    #[inline]
    pub fn stuck(&self) -> RegSet {
        self.uncovered
            .iter()
            .fold(self.owned.until_overwritten, |all, one| all | one.reads | one.writes)
    }

    /// The barriers to wait for before `regs` are free, unless they are stuck.
    pub fn barriers_holding(&self, regs: &RegSet) -> BarrierSet {
        let holding = self.owned.held().filter(|(_, held)| held.intersects(regs));
        holding.fold(BarrierSet::EMPTY, |all, (barrier, _)| all | barrier.into())
    }

    /// The barriers that nothing in flight is known to count on.
    pub fn idle_barriers(&self) -> BarrierSet {
        BarrierSet::ALL.without(self.owned.busy)
    }

    pub fn is_scoreboarded(&self, unit: Unit) -> bool {
        self.scoreboarded.contains(unit)
    }

    pub fn hold(&mut self, regs: RegSet, until: Barrier) {
        self.owned.hold(regs, Some(until));
        self.any |= regs;
    }

    #[inline]
    pub fn wait(&mut self, barriers: BarrierSet) {
        if barriers.intersects(self.owned.busy) {
            self.owned.busy = self.owned.busy.without(barriers);
            self.recount();
        }
    }

    /// Steps over an instruction and its waits.
    #[inline(always)]
    pub fn issue(&mut self, instr: Decoded) {
        self.wait(waits_of(instr));
        let writes = instr.write_set();
        if writes.intersects(&self.any) && instr.overwrites {
            self.release(writes);
        }
        if self.is_scoreboarded(instr.unit) | instr.runs_on | !instr.barriers().is_empty() {
            self.start(instr);
        }
    }

    fn release(&mut self, regs: RegSet) {
        self.owned.release(regs);
        self.any -= regs;
        for Uncovered { reads, writes, .. } in &mut self.uncovered {
            *reads -= regs;
            *writes -= regs;
        }
    }

    fn start(&mut self, instr: Decoded) {
        // The guard is read at issue.
        let (mut reads, mut writes) = (instr.source_set(), instr.write_set());
        if instr.runs_on {
            reads = instr.read_set();
            self.owned.until_overwritten |= reads | writes;
            self.any |= reads | writes;
            return;
        }
        self.any |= reads | writes;

        let queue = if instr.unit == Unit::Fp64 { Queue::Fp64 } else { Queue::Op(instr.op) };
        if let Some(at) = self.uncovered.iter().position(|earlier| earlier.queue == queue) {
            let earlier = self.uncovered.swap_remove(at);
            (reads, writes) = (reads | earlier.reads, writes | earlier.writes);
        }
        let control = instr.control();
        if let Some(barrier) = control.read_barrier.or(control.write_barrier) {
            *self.owned.set_of(barrier) |= std::mem::take(&mut reads);
        }
        match control.write_barrier {
            Some(barrier) => *self.owned.set_of(barrier) |= writes,
            None => self.uncovered.push(Uncovered { queue, reads, writes }),
        }
    }

    fn recount(&mut self) {
        self.any = self.owned.held().fold(self.stuck(), |all, (_, held)| all | held);
    }

    fn clear(&mut self) {
        (self.owned.busy, self.owned.until_overwritten, self.any) = Default::default();
        self.uncovered.clear();
    }
}

/// The state at the start of every block.
pub struct Ownership {
    at_start: Vec<Owned>,
    scoreboarded: UnitSet,
    /// Barriers that a `DEPBAR` counts on, so that setting one more often would change its meaning.
    pub counted: BarrierSet,
}

impl Ownership {
    #[inline(never)]
    pub fn of(function: &Function) -> Self {
        let depbars = function.instrs.landmarks().filter(|(_, instr)| instr.op == Op::Depbar);
        let mut ownership = Self {
            at_start: vec![Owned::default(); function.nodes().len()],
            scoreboarded: scoreboarded_units(function),
            counted: depbars
                .fold(BarrierSet::EMPTY, |all, (_, one)| all | depbar(one.instr()).counted),
        };
        let mut state = ownership.walker();
        let mut worklist = Worklist::forward(function.nodes().len());
        let mut waited = vec![BarrierSet::EMPTY; function.nodes().len()];
        for block in function.blocks() {
            let lasting;
            (waited[block.index()], lasting) = ownership.look_back(function, block);
            // What a block itself leaves owned is the same at every visit, so it is passed on once.
            if lasting > 0 {
                state.clear();
                let end = function.range(block).end;
                function.instrs.slice(end - lasting..end).for_each(|instr| state.issue(instr));
                for (barrier, regs) in state.owned.held() {
                    ownership.pass_on(function, block, regs, Some(barrier), &mut worklist);
                }
                ownership.pass_on(function, block, state.stuck(), None, &mut worklist);
            }
        }

        while let Some(block) = worklist.pop() {
            let (at, overwritten) = (block.index(), function.usage(block).overwritten);
            for barrier in ownership.at_start[at].busy.without(waited[at]).iter() {
                let regs = ownership.at_start[at].until_barrier[barrier.index()] - overwritten;
                ownership.pass_on(function, block, regs, Some(barrier), &mut worklist);
            }
            let regs = ownership.at_start[at].until_overwritten - overwritten;
            ownership.pass_on(function, block, regs, None, &mut worklist);
        }
        ownership
    }

    /// The barriers that the block waits for, and how many of its last instructions it takes to
    /// hold all that may still own a register at its end.
    #[inline]
    fn look_back(&self, function: &Function, block: BlockId) -> (BarrierSet, usize) {
        let (mut waited, mut lasting) = (BarrierSet::EMPTY, 0);
        for (count, instr) in (1..).zip(function.body(block).rev()) {
            let barriers = instr.barriers();
            let is_uncovered = (self.scoreboarded.contains(instr.unit) | !barriers.is_empty())
                & (barriers.is_empty()
                    | instr.control().write_barrier.is_none() & (instr.writes().len() > 0));
            if is_uncovered | instr.runs_on | !barriers.without(waited).is_empty() {
                lasting = count;
            }
            waited |= waits_of(instr);
        }
        (waited, lasting)
    }

    #[inline(always)]
    fn pass_on(
        &mut self,
        function: &Function,
        from: BlockId,
        regs: RegSet,
        until: Option<Barrier>,
        worklist: &mut Worklist,
    ) {
        if regs.is_empty() {
            return;
        }
        for &(next, _) in function.successors(from) {
            if self.at_start[next.index()].hold(regs, until) {
                worklist.push(next);
            }
        }
    }

    /// A state for [`Self::enter`] to fill.
    pub fn walker(&self) -> InFlight {
        InFlight {
            owned: Owned::default(),
            uncovered: Vec::new(),
            any: RegSet::EMPTY,
            scoreboarded: self.scoreboarded,
        }
    }

    pub fn enter(&self, block: BlockId, state: &mut InFlight) {
        state.clear();
        state.owned = self.at_start[block.index()];
        state.recount();
    }
}

/// The barriers that have run out once the instruction has issued.
#[inline]
fn waits_of(instr: Decoded) -> BarrierSet {
    let wait = instr.control().wait;
    if instr.op == Op::Depbar && instr.overwrites {
        wait | depbar(instr.instr()).emptied
    } else {
        wait
    }
}

#[derive(Default)]
struct Depbar {
    counted: BarrierSet,
    emptied: BarrierSet,
}

#[cold]
fn depbar(instr: Instr) -> Depbar {
    let mut depbar = Depbar::default();
    for operand in instr.operands() {
        match operand.value {
            Value::Barrier(barrier) => depbar.counted = barrier.into(),
            Value::Immediate(0) => depbar.emptied |= depbar.counted,
            Value::Barriers(listed) => depbar.emptied |= listed,
            _ => {}
        }
    }
    depbar
}
