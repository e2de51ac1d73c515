//! What a warp has asked of the units that answer when they like, and what it knows to be done.
//!
//! Each queue works in order, so to know that one request is done is to know it of all before.

use rustc_hash::FxHashMap;

use super::{Issue, Lacking, Place, Step};
use crate::emu::lanes::Mask;
use crate::isa::latency::{Dependence, Latencies};
use crate::isa::{Barrier, BarrierSet, Modifier, Op, Reg, RegFile, Target, Unit, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Sources,
    Results,
}

/// Units of no known order have one for each operation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Queue(Direction, Unit, Option<Op>);

impl Queue {
    /// Addresses and data for all memory leave by one way.
    const TO_MEMORY: Self = Self(Direction::Sources, Unit::Global, None);

    fn of(step: &Step, direction: Direction) -> Self {
        match (direction, step.instr.unit()) {
            (Direction::Sources, Unit::Shared) => Self::TO_MEMORY,
            (_, unit @ (Unit::Misc | Unit::FromControl)) => {
                Self(direction, unit, Some(step.instr.op()))
            }
            (_, unit) => Self(direction, unit, None),
        }
    }
}

/// A request's hold on a register. The cycle of its issue is its place in the queue.
struct Hold {
    is_write: bool,
    queue: Queue,
    cycle: u64,
    lanes: Mask,
    by: Place,
}

/// One count of a barrier, which goes when its request has passed through these queues.
struct Count {
    cycle: u64,
    queues: [Queue; 2],
}

#[derive(Default)]
pub struct Scoreboard {
    holds: FxHashMap<Reg, Vec<Hold>>,
    counts: [Vec<Count>; Barrier::COUNT],
    /// The latest request that is known to be done.
    done: FxHashMap<Queue, u64>,
}

impl Scoreboard {
    pub(super) fn issue(
        &mut self,
        now: Issue,
        target: &Target,
        report: &mut impl FnMut(Place, Reg, Dependence, Lacking),
    ) {
        let step = now.step;
        step.control.wait.iter().for_each(|barrier| self.wait(barrier, 0, now.cycle));
        for reg in step.effects.reads.iter() {
            for hold in self.holds_on(reg, now.lanes_reading(reg)) {
                if hold.is_write {
                    report(hold.by, reg, Dependence::ReadAfterWrite, Lacking::Wait);
                }
            }
        }
        for reg in step.effects.writes.iter() {
            // It cannot overtake the requests of its own queue.
            let holds = self.holds_on(reg, now.lanes);
            for hold in holds.filter(|hold| hold.queue != Queue::of(step, hold.queue.0)) {
                let dependence = if hold.is_write {
                    Dependence::WriteAfterWrite
                } else {
                    Dependence::WriteAfterRead
                };
                report(hold.by, reg, dependence, Lacking::Wait);
            }
        }
        self.request(now, target);
        if now.lanes != 0 {
            self.synchronise(now);
        }
    }

    fn holds_on(&self, reg: Reg, lanes: Mask) -> impl Iterator<Item = &Hold> {
        let is_open =
            |hold: &Hold| self.done.get(&hold.queue).is_none_or(|&done| done < hold.cycle);
        let holds = self.holds.get(&reg).into_iter().flatten();
        holds.filter(move |hold| hold.lanes & lanes != 0 && is_open(hold))
    }

    /// Until at most `left` counts are. One that was only just made is not seen yet.
    fn wait(&mut self, barrier: Barrier, left: usize, cycle: u64) {
        let counts = &mut self.counts[barrier.index()];
        let seen = counts.partition_point(|count| cycle - count.cycle >= Latencies::BARRIER.into());
        for Count { cycle, queues } in counts.drain(..seen.saturating_sub(left)) {
            for queue in queues {
                self.done.entry(queue).and_modify(|done| *done = cycle.max(*done)).or_insert(cycle);
            }
        }
    }

    fn request(&mut self, Issue { step, cycle, lanes, .. }: Issue, target: &Target) {
        let [sources, results] =
            [Direction::Sources, Direction::Results].map(|own| Queue::of(step, own));
        let (control, unit) = (step.control, step.instr.unit());
        let is_late = unit.is_scoreboarded()
            || unit == Unit::Fp64 && target.fp64_barrier
            || control.write_barrier.is_some();
        // A generic atomic says whether it can serve an address as soon as it has read that.
        let is_early = |reg: Reg| step.instr.op() == Op::Atom && !reg.is_general();
        // Predicates and uniform registers are read at issue.
        let read = step.effects.reads.iter().filter(|reg| reg.is_general());
        let read = read.filter(|_| is_late || control.read_barrier.is_some());
        let written =
            step.effects.writes.iter().filter(|reg| is_late && reg.file() != RegFile::Convergence);
        let written = written.map(|reg| (reg, true, if is_early(reg) { sources } else { results }));
        for (reg, is_write, queue) in read.map(|reg| (reg, false, sources)).chain(written) {
            let holds = self.holds.entry(reg).or_default();
            holds.push(Hold { is_write, queue, cycle, lanes, by: step.place });
            holds.retain_mut(|hold| {
                if hold.queue == queue && hold.cycle < cycle {
                    hold.lanes &= !lanes;
                }
                hold.lanes != 0
            });
        }
        for (barrier, last) in [(control.read_barrier, sources), (control.write_barrier, results)] {
            if let Some(barrier) = barrier {
                self.counts[barrier.index()].push(Count { cycle, queues: [sources, last] });
            }
        }
    }

    /// The instructions that wait by other means than a mask.
    fn synchronise(&mut self, Issue { step: Step { instr, .. }, cycle, .. }: Issue) {
        if instr.op() == Op::Depbar {
            let (mut counted, mut left, mut drained) = (None, 0, BarrierSet::EMPTY);
            for operand in instr.operands() {
                match operand.value {
                    Value::Barrier(barrier) => counted = Some(barrier),
                    Value::Immediate(count) => left = count as usize,
                    Value::Barriers(all) => drained = all,
                    _ => {}
                }
            }
            counted.into_iter().for_each(|barrier| self.wait(barrier, left, cycle));
            drained.iter().for_each(|barrier| self.wait(barrier, 0, cycle));
        } else if instr.op() == Op::Bar
            && !instr.has(Modifier::Arv)
            && !instr.has(Modifier::DeferBlocking)
        {
            self.done.insert(Queue::TO_MEMORY, cycle);
        }
    }
}
