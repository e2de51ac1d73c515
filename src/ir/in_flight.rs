//! What scoreboarded instructions own, while walking forward through a block.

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

    fn release(&mut self, regs: RegSet) {
        self.busy.iter().for_each(|barrier| self.until_barrier[barrier.index()] -= regs);
        self.until_overwritten -= regs;
    }
}

/// Instructions that finish in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Queue(u16);

impl Queue {
    const FP64: Self = Self(1 << u8::BITS);
    pub const COUNT: usize = Self::FP64.index() + 1;

    #[inline]
    pub fn of(instr: Decoded) -> Self {
        if instr.unit == Unit::Fp64 { Self::FP64 } else { Self(instr.op as u16) }
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Registers of instructions that set no barrier, which a later one of their queue may yet cover.
struct Uncovered {
    queue: Queue,
    reads: RegSet,
    writes: RegSet,
}

pub struct InFlight {
    owned: Owned,
    uncovered: Vec<Uncovered>,
    any: RegSet,
    scoreboarded: UnitSet,
}

impl InFlight {
    pub(super) fn new(scoreboarded: UnitSet) -> Self {
        Self { owned: Owned::default(), uncovered: Vec::new(), any: RegSet::EMPTY, scoreboarded }
    }

    /// Forgets all but `stuck`, which no wait releases.
    pub(super) fn restart(&mut self, stuck: RegSet) {
        (self.owned.busy, self.owned.until_overwritten, self.any) =
            (BarrierSet::EMPTY, stuck, stuck);
        self.uncovered.clear();
    }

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
        *self.owned.set_of(until) |= regs;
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

        let queue = Queue::of(instr);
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
}

/// The barriers that have run out once the instruction has issued.
#[inline]
pub(super) fn waits_of(instr: Decoded) -> BarrierSet {
    let wait = instr.control().wait;
    if instr.op == Op::Depbar && instr.overwrites {
        wait | depbar(instr.instr()).emptied
    } else {
        wait
    }
}

#[derive(Default)]
pub(super) struct Depbar {
    pub counted: BarrierSet,
    emptied: BarrierSet,
}

#[cold]
pub(super) fn depbar(instr: Instr) -> Depbar {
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
