//! Which registers a load, store or other scoreboarded instruction may still read or write.
//!
//! Such a register can be dead and yet not free: a late load would overwrite a product in it, and
//! a late store would save one.

use super::graph::Worklist;
use super::{Accesses, BlockId, Function};
use crate::isa::{Barrier, BarrierSet, Guard, Instr, Op, RegSet, Unit, Value};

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

/// Arithmetic whose latency varies by chip. It is scoreboarded wherever ptxas treats it so.
#[derive(Clone, Default)]
struct VaryingUnits(Vec<Unit>);

impl VaryingUnits {
    fn of(function: &Function) -> Self {
        let mut units = Vec::from_iter(function.target.fp64_barrier.then_some(Unit::Fp64));
        for instr in &function.instrs {
            if matches!(instr.unit(), Unit::Fp64 | Unit::Fp16 | Unit::Fp16Mma | Unit::Tensor)
                && !instr.word().control().barriers().is_empty()
                && !units.contains(&instr.unit())
            {
                units.push(instr.unit());
            }
        }
        Self(units)
    }
}

/// The state while walking forward through a block.
pub struct InFlight {
    owned: Owned,
    uncovered: Vec<Uncovered>,
    any: RegSet,
    varying: VaryingUnits,
}

impl InFlight {
    pub fn owned(&self) -> RegSet {
        self.any
    }

    /// The owned registers that no wait is known to release.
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
        unit.is_scoreboarded() || self.varying.0.contains(&unit)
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

    /// Steps over an instruction whose waits have been applied.
    #[inline]
    pub fn issue(&mut self, instr: &Instr, accesses: Accesses) {
        if instr.overwrites() && accesses.writes.iter().any(|reg| self.any.contains(reg)) {
            self.release(accesses.writes.set());
        }
        if instr.runs_on() {
            let regs = accesses.reads.set() | accesses.writes.set();
            self.owned.until_overwritten |= regs;
            self.any |= regs;
        } else if self.is_scoreboarded(instr.unit())
            || !instr.word().control().barriers().is_empty()
        {
            self.start(instr, accesses);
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

    fn start(&mut self, instr: &Instr, accesses: Accesses) {
        let queue = if instr.unit() == Unit::Fp64 { Queue::Fp64 } else { Queue::Op(instr.op()) };
        let control = instr.word().control();
        let (read_barrier, write_barrier) =
            (control.read_barrier.or(control.write_barrier), control.write_barrier);
        // The guard is read at issue, and comes first.
        let reads = accesses.reads.iter().skip(matches!(instr.guard(), Guard::If { .. }).into());
        self.any.extend(reads.clone());
        self.any.extend(accesses.writes.iter());

        let queued = self.uncovered.iter().position(|earlier| earlier.queue == queue);
        if queued.is_none()
            && let Some(read_barrier) = read_barrier
            && let Some(write_barrier) = write_barrier
        {
            self.owned.set_of(read_barrier).extend(reads);
            self.owned.set_of(write_barrier).extend(accesses.writes.iter());
            return;
        }
        let at = queued.unwrap_or_else(|| {
            self.uncovered.push(Uncovered { queue, reads: RegSet::EMPTY, writes: RegSet::EMPTY });
            self.uncovered.len() - 1
        });
        let waiting = &mut self.uncovered[at];
        waiting.reads.extend(reads);
        waiting.writes.extend(accesses.writes.iter());
        if let Some(barrier) = read_barrier {
            *self.owned.set_of(barrier) |= std::mem::take(&mut waiting.reads);
        }
        if let Some(barrier) = write_barrier {
            *self.owned.set_of(barrier) |= self.uncovered.swap_remove(at).writes;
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
    varying: VaryingUnits,
    /// Barriers that a `DEPBAR` counts on, so that setting one more often would change its meaning.
    pub counted: BarrierSet,
}

/// What a block does to the registers that are owned at its start.
#[derive(Clone, Copy)]
struct Summary {
    waited: BarrierSet,
    overwritten: RegSet,
}

impl Ownership {
    pub fn of(function: &Function) -> Self {
        let mut ownership = Self {
            at_start: vec![Owned::default(); function.nodes().len()],
            varying: VaryingUnits::of(function),
            counted: BarrierSet::EMPTY,
        };
        let mut state = ownership.walker();
        let mut summaries = Vec::with_capacity(function.nodes().len());
        for block in function.nodes() {
            summaries.push(ownership.summarize(function, block, &mut state));
            // What a block itself leaves owned is the same at every visit, so it is passed on once.
            let left = state.owned.held().map(|(barrier, regs)| (regs, Some(barrier)));
            for (regs, until) in
                left.chain([(state.stuck(), None)]).filter(|(regs, _)| !regs.is_empty())
            {
                for &(next, _) in function.successors(block) {
                    ownership.at_start[next.index()].hold(regs, until);
                }
            }
        }

        let mut worklist = Worklist::forward(function.nodes().len());
        while let Some(block) = worklist.pop() {
            let Summary { waited, overwritten } = summaries[block.index()];
            let passing = ownership.at_start[block.index()].busy.without(waited);
            for until in passing.iter().map(Some).chain([None]) {
                let owned = &ownership.at_start[block.index()];
                let regs = until.map_or(owned.until_overwritten, |barrier| {
                    owned.until_barrier[barrier.index()]
                }) - overwritten;
                if regs.is_empty() {
                    continue;
                }
                for &(next, _) in function.successors(block) {
                    if ownership.at_start[next.index()].hold(regs, until) {
                        worklist.push(next);
                    }
                }
            }
        }
        ownership
    }

    /// A state for [`Self::enter`] to fill.
    pub fn walker(&self) -> InFlight {
        InFlight {
            owned: Owned::default(),
            uncovered: Vec::new(),
            any: RegSet::EMPTY,
            varying: self.varying.clone(),
        }
    }

    pub fn enter(&self, block: BlockId, state: &mut InFlight) {
        state.clear();
        state.owned = self.at_start[block.index()];
        state.recount();
    }

    /// The barriers that have run out once the instruction has issued.
    #[inline]
    pub fn waits_of(instr: &Instr) -> BarrierSet {
        let wait = instr.word().control().wait;
        if instr.op() == Op::Depbar && instr.overwrites() {
            wait | depbar(instr).emptied
        } else {
            wait
        }
    }

    fn summarize(&mut self, function: &Function, block: BlockId, state: &mut InFlight) -> Summary {
        state.clear();
        let (mut waited, mut overwritten) = (BarrierSet::EMPTY, RegSet::EMPTY);
        for (instr, accesses) in function.walk(block) {
            let waits = Self::waits_of(instr);
            waited |= waits;
            state.wait(waits);
            state.issue(instr, accesses);
            if instr.overwrites() {
                overwritten.extend(accesses.writes.iter());
            }
            if instr.op() == Op::Depbar {
                self.counted |= depbar(instr).counted;
            }
        }
        Summary { waited, overwritten }
    }
}

#[derive(Default)]
struct Depbar {
    counted: BarrierSet,
    emptied: BarrierSet,
}

#[cold]
fn depbar(instr: &Instr) -> Depbar {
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
