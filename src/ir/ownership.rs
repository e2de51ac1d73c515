//! Which registers a load, store or other scoreboarded instruction may still read or write.
//!
//! Such a register can be dead and yet not free: a late load would overwrite a product in it, and
//! a late store would save one.

use super::graph::Worklist;
use super::{BlockId, Function};
use crate::isa::{Barrier, BarrierSet, Effects, Guard, Instr, Op, RegSet, Unit, Value};

/// Owned registers, by what releases them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Owned {
    until_barrier: [RegSet; Barrier::COUNT],
    /// No barrier is known to cover these: only the original code's overwriting them shows them free.
    until_overwritten: RegSet,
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
        let holding =
            BarrierSet::ALL.iter().filter(|b| self.owned.until_barrier[b.index()].intersects(regs));
        holding.fold(BarrierSet::EMPTY, |all, barrier| all | barrier.into())
    }

    /// The barriers that nothing in flight is known to count on.
    pub fn idle_barriers(&self) -> BarrierSet {
        BarrierSet::ALL.without(self.barriers_holding(&self.any))
    }

    pub fn is_scoreboarded(&self, unit: Unit) -> bool {
        unit.is_scoreboarded() || self.varying.0.contains(&unit)
    }

    pub fn hold(&mut self, regs: RegSet, until: Barrier) {
        self.owned.until_barrier[until.index()] |= regs;
        self.any |= regs;
    }

    #[inline]
    pub fn wait(&mut self, barriers: BarrierSet) {
        if !barriers.is_empty() {
            barriers
                .iter()
                .for_each(|barrier| self.owned.until_barrier[barrier.index()] = RegSet::EMPTY);
            self.recount();
        }
    }

    /// Steps over an instruction whose waits have been applied.
    #[inline]
    pub fn issue(&mut self, instr: &Instr, effects: &Effects) {
        if instr.overwrites() && effects.writes.iter().any(|reg| self.any.contains(reg)) {
            self.release(effects.writes.set());
        }
        if instr.runs_on() {
            let regs = effects.reads.set() | effects.writes.set();
            self.owned.until_overwritten |= regs;
            self.any |= regs;
        } else if self.is_scoreboarded(instr.unit())
            || !instr.word().control().barriers().is_empty()
        {
            self.start(instr, effects);
        }
    }

    fn release(&mut self, regs: RegSet) {
        let uncovered = self.uncovered.iter_mut().flat_map(|one| [&mut one.reads, &mut one.writes]);
        for set in self.owned.sets_mut().chain(uncovered).chain([&mut self.any]) {
            *set -= regs;
        }
    }

    fn start(&mut self, instr: &Instr, effects: &Effects) {
        let queue = if instr.unit() == Unit::Fp64 { Queue::Fp64 } else { Queue::Op(instr.op()) };
        let (mut reads, mut writes) = (effects.reads.set(), effects.writes.set());
        if let Guard::If { predicate, .. } = instr.guard() {
            reads.remove(predicate);
        }
        self.any |= reads | writes;
        if let Some(at) = self.uncovered.iter().position(|earlier| earlier.queue == queue) {
            let earlier = self.uncovered.swap_remove(at);
            reads |= earlier.reads;
            writes |= earlier.writes;
        }
        let control = instr.word().control();
        for (regs, barrier) in [
            (&mut reads, control.read_barrier.or(control.write_barrier)),
            (&mut writes, control.write_barrier),
        ] {
            if let Some(barrier) = barrier {
                self.owned.until_barrier[barrier.index()] |= std::mem::take(regs);
            }
        }
        if !(reads | writes).is_empty() {
            self.uncovered.push(Uncovered { queue, reads, writes });
        }
    }

    fn recount(&mut self) {
        self.any = self.owned.until_barrier.iter().fold(self.stuck(), |all, set| all | *set);
    }

    fn reset(&mut self, owned: Owned) {
        self.owned = owned;
        self.uncovered.clear();
        self.recount();
    }
}

impl Owned {
    fn sets_mut(&mut self) -> impl Iterator<Item = &mut RegSet> {
        self.until_barrier.iter_mut().chain([&mut self.until_overwritten])
    }
}

/// The state at the start of every block.
pub struct Ownership {
    at_start: Vec<Owned>,
    varying: VaryingUnits,
    /// Barriers that a `DEPBAR` counts on, so that setting one more often would change its meaning.
    pub counted: BarrierSet,
}

/// What a block does to the owned sets, from its start to its end.
struct Summary {
    waited: BarrierSet,
    overwritten: RegSet,
    left: Owned,
}

impl Ownership {
    pub fn of(function: &Function) -> Self {
        let mut ownership = Self {
            at_start: vec![Owned::default(); function.nodes().len()],
            varying: VaryingUnits::of(function),
            counted: BarrierSet::EMPTY,
        };
        let mut state = ownership.walker();
        let summaries: Vec<_> = function
            .nodes()
            .map(|block| ownership.summarize(function.body(block), &mut state))
            .collect();

        let mut worklist = Worklist::new(function.nodes());
        while let Some(block) = worklist.pop() {
            let Summary { waited, overwritten, left } = &summaries[block.index()];
            let mut at_end = ownership.at_start[block.index()];
            waited.iter().for_each(|barrier| at_end.until_barrier[barrier.index()] = RegSet::EMPTY);
            at_end
                .sets_mut()
                .zip({ *left }.sets_mut())
                .for_each(|(set, left)| *set = (*set - *overwritten) | *left);
            for &(next, _) in function.successors(block) {
                let mut gained = RegSet::EMPTY;
                for (known, set) in
                    ownership.at_start[next.index()].sets_mut().zip(at_end.sets_mut())
                {
                    gained |= *set - *known;
                    *known |= *set;
                }
                if !gained.is_empty() {
                    worklist.push(next);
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
        state.reset(self.at_start[block.index()]);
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

    fn summarize(&mut self, body: &[Instr], state: &mut InFlight) -> Summary {
        state.reset(Owned::default());
        let (mut waited, mut overwritten) = (BarrierSet::EMPTY, RegSet::EMPTY);
        for instr in body {
            let (waits, effects) = (Self::waits_of(instr), instr.effects());
            waited |= waits;
            state.wait(waits);
            state.issue(instr, &effects);
            if instr.overwrites() {
                overwritten.extend(effects.writes.iter());
            }
            if instr.op() == Op::Depbar {
                self.counted |= depbar(instr).counted;
            }
        }
        Summary {
            waited,
            overwritten,
            left: Owned { until_overwritten: state.stuck(), ..state.owned },
        }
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
