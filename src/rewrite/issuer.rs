//! Issues instructions into the new code, and keeps track of what the warp then waits for.
//!
//! Every original instruction keeps its turn, and no turn comes sooner after the one before than it
//! did. So all timing that ptxas arranged still holds, known to us or not, and only the halves
//! need timing of their own.

use super::draft::Draft;
use super::latencies::RegisterTimes;
use super::step::{Step, Treatment};
use super::timeline::{Cycle, Timeline};
use super::unread::UnreadProducts;
use super::words::Words;
use crate::ir::{BlockId, Function, InFlight, Obstacle, Ownership, Reason};
use crate::isa::{Barrier, BarrierSet, Flow, Offset, Reg, Unit, Word};

pub struct Issuer<'a> {
    pub function: &'a Function<'a>,
    ownership: &'a Ownership,
    pub timeline: Timeline,
    pub times: RegisterTimes,
    pub in_flight: InFlight,
    pub unread: UnreadProducts,
    /// The soonest that the next original instruction may have its turn.
    pub turn: Cycle,
    /// The soonest that the FP32 pipe takes another instruction.
    pub fp32_free: Cycle,
    /// The block may not end sooner, for the sake of whatever follows it.
    settled: Cycle,
}

impl<'a> Issuer<'a> {
    pub fn new(
        function: &'a Function,
        ownership: &'a Ownership,
        times: RegisterTimes,
        draft: Draft,
    ) -> Self {
        Self {
            function,
            ownership,
            timeline: Timeline::new(draft, Words::of(function.target)),
            times,
            in_flight: ownership.walker(),
            unread: UnreadProducts::default(),
            turn: Cycle::default(),
            fp32_free: Cycle::default(),
            settled: Cycle::default(),
        }
    }

    pub fn open(&mut self, block: BlockId) {
        self.timeline.open();
        self.turn = self.timeline.now();
        self.times.open(self.turn);
        self.ownership.enter(block, &mut self.in_flight);
    }

    /// Ends the block whose last original instruction is at `last`.
    pub fn close(&mut self, last: Offset) {
        self.wait_for_unread();
        self.timeline.close(last, self.turn.max(self.settled));
    }

    /// Keeps the block from ending before `moment`.
    #[inline]
    pub fn settle_at(&mut self, moment: Cycle) {
        self.settled = self.settled.max(moment);
    }

    /// When the next original instruction would issue, if no half held it up.
    #[inline]
    pub fn next_turn(&self) -> Cycle {
        self.turn.max(self.timeline.now())
    }

    /// The soonest that an original instruction can issue.
    #[inline]
    pub fn turn_of(&self, step: &Step) -> Cycle {
        let unit = step.instr.unit;
        let turn = self.times.after_halves(step.instr, self.turn);
        if unit == Unit::Fp32 { turn.max(self.fp32_free) } else { turn }
    }

    /// Issues an original instruction as it is.
    #[inline(always)]
    pub fn keep(&mut self, step: &Step, mut turn: Cycle) {
        if step.instr.flow != Flow::Next {
            turn = turn.max(self.settled - step.stall);
        }
        // Only plain arithmetic is known to let anything follow at once.
        let gap = match step.treatment {
            Treatment::Passable if step.instr.unit.is_scoreboarded() => step.stall.min(2),
            Treatment::Passable => 1,
            _ => step.stall,
        };
        let at = self.timeline.issue(step.instr.word(), step.offset, turn, gap);
        self.timeline.draft.name_last(step.offset);
        self.times.record(step.instr, at);
        if step.instr.unit == Unit::Fp32 {
            self.fp32_free = at + self.function.target.fp32_interval;
        }
        self.pass(step, at);
    }

    /// Ends the turn of `step`, which came at `at`.
    #[inline]
    pub fn pass(&mut self, step: &Step, at: Cycle) {
        self.in_flight.issue(step.instr);
        self.turn = at + step.stall;
    }

    /// The relocated half is the one that the site's offset names from then on.
    #[inline]
    pub fn issue_half(
        &mut self,
        step: &Step,
        is_relocated: bool,
        word: Word,
        earliest: Cycle,
    ) -> Cycle {
        let at = self.timeline.insert(word, step.offset, earliest);
        if is_relocated {
            self.timeline.draft.name_last(step.offset);
        }
        at
    }

    /// As [`Self::issue_half`], once the FP32 pipe is free.
    #[inline]
    pub fn issue_fp32(
        &mut self,
        step: &Step,
        is_relocated: bool,
        word: Word,
        ready: Cycle,
    ) -> Cycle {
        let at = self.issue_half(step, is_relocated, word, ready.max(self.fp32_free));
        self.fp32_free = at + self.function.target.fp32_interval;
        at
    }

    /// A guarded add reads its product's register, so whatever was written there before must have arrived.
    #[inline]
    pub fn guarded_read(&self, step: &Step, product: Reg) -> Cycle {
        step.guard().map(|_| self.times.readable(product)).unwrap_or_default()
    }

    pub fn wait_for(&mut self, barriers: BarrierSet) {
        self.timeline.wait_for(barriers);
        self.in_flight.wait(barriers);
    }

    pub fn wait_for_unread(&mut self) {
        self.unread.wait_out(&mut self.timeline);
    }

    /// A barrier that may be set once more. Sharing one only makes a wait longer.
    pub fn spare_barrier(&self, step: &Step) -> Result<Barrier, Obstacle> {
        let uncounted =
            |barriers: BarrierSet| barriers.without(self.ownership.counted).iter().last();
        let spare =
            uncounted(self.in_flight.idle_barriers()).or_else(|| uncounted(BarrierSet::ALL));
        spare.ok_or(Reason::NoBarrier.at(step.offset))
    }
}
