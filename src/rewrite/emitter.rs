//! Walks a section block by block, and writes the new code.
//!
//! Every original instruction keeps its turn, and no turn comes sooner after the one before than it
//! did. So all timing that ptxas arranged still holds, known to us or not, and only the halves
//! need timing of their own. `pair` and `schedule` place those, and `spill` makes room for them.

use super::draft::Draft;
use super::latencies::RegisterTimes;
use super::pair::UnreadProducts;
use super::schedule::Moving;
use super::scratch::{Beyond, Cost, Scratch, spans};
use super::spill::Spills;
use super::step::{Part, Step, Steps, fma_of};
use super::timeline::{Cycle, Timeline};
use super::{Schedule, pair};
use crate::cubin::Code;
use crate::ir::{BlockId, Function, InFlight, Liveness, Obstacle, Ownership, Reason};
use crate::isa::fused::{Fma, Half};
use crate::isa::{Barrier, BarrierSet, Flow, Offset, Reg, RegFile, RegSet, Span, Target, Unit};

pub struct Emitted {
    pub draft: Draft,
    pub registers: u8,
    pub spills: usize,
    pub extra_stack: u32,
    pub beyond: Beyond,
}

pub struct Emitter<'a> {
    pub(super) target: &'static Target,
    pub(super) function: &'a Function<'a>,
    ownership: &'a Ownership,
    pub(super) timeline: Timeline,
    pub(super) times: RegisterTimes,
    pub(super) in_flight: InFlight,
    pub(super) scratch: Scratch,
    pub(super) spills: Spills,
    pub(super) moving: Moving,
    pub(super) unread: UnreadProducts,
    /// The soonest that the next original instruction may have its turn.
    pub(super) turn: Cycle,
    /// The block may not end sooner, for the sake of whatever follows it.
    pub(super) settled: Cycle,
}

/// The section to rewrite, with all that is known about it.
pub struct Job<'a> {
    pub code: &'a Code<'a>,
    pub function: &'a Function<'a>,
    pub liveness: Liveness,
    pub ownership: Ownership,
    pub sites: &'a [Offset],
    pub schedule: Schedule,
}

impl Emitter<'_> {
    /// Spills rather than add registers that cost more than `affordable`.
    pub fn run(job: &Job, affordable: Cost) -> Result<Emitted, Obstacle> {
        let &Job { code, function, ref liveness, ref ownership, sites, schedule } = job;
        let times = RegisterTimes::new(function, pair::half_units(function, sites));
        let mut emitter = Emitter {
            target: function.target,
            function,
            ownership,
            timeline: Timeline::new(Draft::for_code(function.instrs.len(), sites.len())),
            moving: Moving::new(&times),
            times,
            in_flight: ownership.walker(),
            scratch: Scratch::new(code, function, affordable),
            spills: Spills::new(code),
            unread: UnreadProducts::default(),
            turn: Cycle::default(),
            settled: Cycle::default(),
        };

        let (mut steps, mut copied) = (Steps::new(), 0);
        for (block, sites) in function.blocks_with(sites) {
            let range = function.range(block);
            emitter.timeline.draft.copy(&function.instrs.words()[copied..range.start]);
            steps.survey(
                function,
                block,
                liveness.after(block),
                sites,
                schedule == Schedule::Interleaved,
            );
            emitter.rewrite(block, &steps)?;
            copied = range.end;
        }
        emitter.timeline.draft.copy(&function.instrs.words()[copied..]);
        Ok(Emitted {
            draft: emitter.timeline.draft,
            registers: emitter.scratch.count(),
            beyond: emitter.scratch.beyond,
            spills: emitter.spills.count,
            extra_stack: emitter.spills.extra_stack(),
        })
    }

    fn rewrite(&mut self, block: BlockId, steps: &Steps) -> Result<(), Obstacle> {
        self.timeline.open();
        self.turn = self.timeline.now();
        self.times.open(self.turn);
        self.moving.open();
        self.ownership.enter(block, &mut self.in_flight);
        self.scratch.enter(&steps.list);

        for (at, step) in steps.list.iter().enumerate() {
            self.timeline.draft.enter();
            if step.is_fence() {
                self.issue_all_adds(steps);
            }
            if self.spills.must_restore_before(step) {
                self.restore(steps, step.offset);
            }
            self.unread.protect_from(step, &mut self.timeline);
            match step.role {
                Part::Passable => {
                    let turn = self.make_way(steps, at)?;
                    self.keep(step, turn);
                }
                Part::Fence => self.keep(step, self.turn_of(step)),
                Part::Pair => self.split_in_place(steps, at, fma_of(step.instr, self.function))?,
                Part::Floating => self.split_apart(steps)?,
            }
        }
        let last = Offset::of(self.function.range(block).end - 1);
        self.issue_all_adds(steps);
        self.restore(steps, last);
        self.unread.wait_out(&mut self.timeline);
        self.timeline.close(last, self.turn.max(self.settled));
        Ok(())
    }

    /// The soonest that an original instruction can issue.
    #[inline(always)]
    pub(super) fn turn_of(&self, step: &Step) -> Cycle {
        let unit = step.instr.unit;
        let turn = self.times.after_halves(step.instr, self.turn);
        if unit == Unit::Fp32 { turn.max(self.moving.fp32_free) } else { turn }
    }

    #[inline(always)]
    fn keep(&mut self, step: &Step, mut turn: Cycle) {
        if step.instr.flow != Flow::Next {
            turn = turn.max(self.settled - step.stall);
        }
        // Only plain arithmetic is known to let anything follow at once.
        let gap = match step.role {
            Part::Passable if step.instr.unit.is_scoreboarded() => step.stall.min(2),
            Part::Passable => 1,
            _ => step.stall,
        };
        let at = self.timeline.issue(step.instr.word(), step.offset, turn, gap);
        self.timeline.draft.name_last(step.offset);
        self.times.record(step.instr, at);
        if step.instr.unit == Unit::Fp32 {
            self.moving.fp32_free = at + self.target.fp32_interval;
        }
        self.pass(step, at);
    }

    /// Ends the turn of `step`, which came at `at`.
    #[inline(always)]
    pub(super) fn pass(&mut self, step: &Step, at: Cycle) {
        self.in_flight.issue(step.instr);
        self.turn = at + step.stall;
    }

    pub(super) fn wait_for(&mut self, barriers: BarrierSet) {
        self.timeline.wait_for(barriers);
        self.in_flight.wait(barriers);
    }

    /// A barrier that may be set once more. Sharing one only makes a wait longer.
    pub(super) fn spare_barrier(&self, step: &Step) -> Result<Barrier, Obstacle> {
        let uncounted =
            |barriers: BarrierSet| barriers.without(self.ownership.counted).iter().last();
        let spare =
            uncounted(self.in_flight.idle_barriers()).or_else(|| uncounted(BarrierSet::ALL));
        spare.ok_or(Reason::NoBarrier.at(step.offset))
    }

    /// The registers that cannot hold the product of step `at` at its turn, whatever is waited for.
    #[inline(always)]
    pub(super) fn needed_past(&self, steps: &Steps, at: usize, addend: &[Reg]) -> RegSet {
        let mut needed =
            (steps.live_before(at + 1) - self.spills.emptied()) | steps.list[at].instr.write_set();
        for &reg in addend {
            needed |=
                if reg.is_general() { RegSet::if_general(reg) } else { RegSet::from_iter([reg]) };
        }
        needed
    }

    /// Room for the product of step `at`, at the least cost, while no other product is held.
    pub(super) fn claim(&mut self, steps: &Steps, at: usize, fma: Fma) -> Result<Span, Obstacle> {
        let (step, width) = (&steps.list[at], fma.width());
        if let Some(first) = fma.destination_for_product() {
            return Ok(Span { first, count: width });
        }
        let needed = self.needed_past(steps, at, &fma.sources(Half::Add));
        let dead = self.scratch.pool(fma.file()) - needed;
        let owned = self.in_flight.owned() - self.unread.free_for(step.instr.unit);
        if let Some(span) = self.least_disturbing(steps, at, dead - owned, width) {
            return Ok(span);
        }
        let general = fma.file() == RegFile::General;
        let grow = |emitter: &mut Self, cost| {
            general.then(|| emitter.scratch.grow(width, needed | owned, cost)).flatten()
        };
        if let Some(span) = grow(self, Cost::Nothing) {
            return Ok(span);
        }
        if let Some(span) = spans(dead - self.in_flight.stuck(), width).next() {
            self.wait_for(self.in_flight.barriers_holding(&span.iter().collect()));
            return Ok(span);
        }
        match grow(self, Cost::Occupancy) {
            Some(span) => Ok(span),
            None if general => self.spill(steps, at, width),
            None => Err(Reason::NoRegister.at(step.offset)),
        }
    }

    /// Prefers registers that can be written at once, and that the next few steps leave alone.
    #[inline(always)]
    pub(super) fn least_disturbing(
        &self,
        steps: &Steps,
        at: usize,
        free: RegSet,
        width: u8,
    ) -> Option<Span> {
        const TRIED: usize = 4;
        let soon = &steps.list[at + 1..steps.list.len().min(at + 1 + TRIED)];
        let written_soon =
            soon.iter().fold(RegSet::EMPTY, |all, step| all | step.instr.write_set());
        let now = self.turn.max(self.timeline.now());
        let is_undisturbed = |reg| self.times.writable(reg) <= now && !written_soon.contains(reg);
        let mut candidates = spans(free, width).take(TRIED).peekable();
        let highest = *candidates.peek()?;
        Some(candidates.find(|span| span.iter().all(is_undisturbed)).unwrap_or(highest))
    }
}
