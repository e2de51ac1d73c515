//! A list scheduler for FP32 halves. Multiplies rise and adds sink among the original instructions,
//! into cycles where the warp would have stalled, so that an add seldom waits for its multiply.

use super::emitter::Emitter;
use super::held::{Held, HeldProducts};
use super::latencies::RegisterTimes;
use super::pair::halves;
use super::scratch::Cost;
use super::step::{Floating, Step, Steps};
use super::timeline::Cycle;
use crate::ir::Obstacle;
use crate::isa::fused::Half;
use crate::isa::{BarrierSet, Control, Reg, RegFile, Unit, Word};

/// Steps that a multiply may rise by.
const WINDOW: usize = 16;

pub struct Moving {
    held: HeldProducts,
    /// How many of the block's floating sites have issued their multiply, and have had their turn.
    multiplied: usize,
    passed: usize,
    pub fp32_free: Cycle,
    latency: u8,
    settling_time: u8,
    overwriting_time: u8,
    reading_time: u8,
}

impl Moving {
    pub fn new(times: &RegisterTimes) -> Self {
        Self {
            held: HeldProducts::new(),
            multiplied: 0,
            passed: 0,
            fp32_free: Cycle::default(),
            latency: times.product_latency(Unit::Fp32, Unit::Fp32, RegFile::General),
            settling_time: times.settling_time(Unit::Fp32, RegFile::General),
            overwriting_time: times.overwriting_time(Unit::Fp32),
            reading_time: times.reading_time(Unit::Fp32),
        }
    }

    pub fn open(&mut self) {
        (self.multiplied, self.passed) = (0, 0);
    }
}

/// Where a multiply can put its product, and when.
#[derive(Clone, Copy)]
struct Room {
    product: Reg,
    ready: Cycle,
}

impl Emitter<'_> {
    /// Issues the halves that must, or had best, come before original step `at`. Returns its turn.
    #[inline]
    pub(super) fn make_way(&mut self, steps: &Steps, at: usize) -> Result<Cycle, Obstacle> {
        let step = &steps.list[at];
        if self.moving.held.any_sinking() {
            let (reads, writes) = (step.instr.read_set(), step.instr.write_set());
            if self.moving.held.may_meet(reads.sketch(), writes.sketch()) {
                self.issue_adds_while(steps, |held| held.must_precede_use(&reads, &writes));
            }
        }
        self.fill(steps, at, |emitter| emitter.turn_of(step), step.instr.unit == Unit::Fp32)
    }

    /// Takes the turn of the next floating site. Its multiply issues now, unless it has risen.
    pub(super) fn split_apart(&mut self, steps: &Steps) -> Result<(), Obstacle> {
        let site = &steps.floating[self.moving.passed];
        let step = &steps.list[site.step];
        let wait = step.instr.control().wait;
        let turn = if self.moving.multiplied > self.moving.passed {
            self.timeline.wait_for(wait);
            self.turn
        } else {
            self.issue_adds_while(steps, |held| held.writes_any(&site.factors));
            let ready = |emitter: &Self| {
                let factors = site.factors.iter();
                let ready = factors.map(|&reg| emitter.times.read_after_halves(reg, Unit::Fp32));
                ready.fold(emitter.turn.max(emitter.moving.fp32_free), Cycle::max)
            };
            self.fill(steps, site.step, ready, true)?;
            let room = self.hold_product(steps, site)?;
            self.issue_multiply(
                steps,
                site,
                Room { ready: ready(self).max(room.ready), ..room },
                wait,
            )?
        };
        let product = self.moving.held.next_to_sink().product;
        self.moving.held.sink(turn.max(self.guarded_read(step, product)), step.instr);
        self.moving.passed += 1;
        self.pass(step, turn);
        Ok(())
    }

    #[inline]
    pub(super) fn issue_all_adds(&mut self, steps: &Steps) {
        while self.moving.held.any_sinking() {
            let free = self.moving.held.free_adds();
            let ready = free.map(|(which, held)| (which, self.add_ready(held)));
            let (which, ready) = ready.min_by_key(|&(_, ready)| ready).expect("the oldest is free");
            self.issue_add(steps, which, ready);
        }
    }

    /// Issues adds, oldest first, until none that is `in_the_way` is left.
    #[inline]
    fn issue_adds_while(&mut self, steps: &Steps, in_the_way: impl Fn(&Held) -> bool) {
        while let Some(which) = self.moving.held.sinking().iter().position(&in_the_way) {
            let which = self.moving.held.first_to_issue_for(which);
            self.issue_add(steps, which, self.add_ready(&self.moving.held.sinking()[which]));
        }
    }

    /// Issues halves in the idle cycles before step `at`, and those that would cost more later.
    /// Returns the turn that the step then has.
    #[inline(always)]
    fn fill(
        &mut self,
        steps: &Steps,
        at: usize,
        turn_of: impl Fn(&Self) -> Cycle,
        uses_fp32: bool,
    ) -> Result<Cycle, Obstacle> {
        let gap = if uses_fp32 { self.target.fp32_interval } else { 1 };
        let (latency, step) = (self.moving.latency, &steps.list[at]);
        let is_due = |deadline| deadline < step.issued + step.stall + latency;
        loop {
            let (own_turn, rising) = (turn_of(self), self.next_rising(steps, at));
            if !self.moving.held.any_sinking() && rising.is_none() {
                return Ok(own_turn);
            }
            let turn = own_turn.max(self.timeline.now());
            let now = self.timeline.now().max(self.moving.fp32_free);
            let worthwhile = |ready: Cycle, urgent: bool| {
                ready.max(now) + gap <= turn || urgent && ready <= turn.max(now)
            };
            let add = self.moving.held.free_adds().find_map(|(which, held)| {
                let urgent = is_due(held.deadline);
                let ready = worthwhile(now, urgent).then(|| self.add_ready(held))?;
                worthwhile(ready, urgent).then_some((which, ready))
            });
            if let Some((which, ready)) = add {
                self.issue_add(steps, which, ready);
                continue;
            }
            let Some(site) = rising else { return Ok(own_turn) };
            let issued = steps.list[site.step].issued;
            let urgent = site.deadline < issued + 2 * latency && is_due(issued);
            let room = worthwhile(now, urgent)
                .then(|| self.plan_rise(steps, at, site, |ready| worthwhile(ready, urgent)));
            match room.flatten() {
                Some(room) => self.issue_multiply(steps, site, room, BarrierSet::EMPTY)?,
                None => return Ok(own_turn),
            };
        }
    }

    /// The next site whose multiply could come before step `at`. They issue in their order, so a
    /// site never finds its room taken by a later one.
    #[inline(always)]
    fn next_rising<'s>(&self, steps: &'s Steps, at: usize) -> Option<&'s Floating> {
        steps.floating.get(self.moving.multiplied).filter(|site| {
            site.earliest <= at
                && (at + 1..=at + WINDOW).contains(&site.step)
                && !self.moving.held.is_full()
                && !self.spills.is_active()
        })
    }

    #[inline]
    fn plan_rise(
        &self,
        steps: &Steps,
        at: usize,
        site: &Floating,
        is_soon_enough: impl Fn(Cycle) -> bool,
    ) -> Option<Room> {
        let (mut ready, owned) = (Cycle::default(), self.in_flight.owned());
        for &reg in site.factors.iter().chain(&site.guard) {
            ready = ready.max(self.times.readable(reg));
            if owned.contains(reg) {
                return None;
            }
        }
        if !is_soon_enough(ready)
            || self.moving.held.sinking().iter().any(|held| held.writes_any(&site.factors))
        {
            return None;
        }
        let mut free = self.scratch.pool(RegFile::General)
            - steps.live_before(at)
            - owned
            - self.moving.held.busy();
        steps.list[at..site.step].iter().for_each(|between| free -= between.instr.write_set());
        let product = match site.own {
            Some(own) if free.contains(own) => own,
            _ => self.least_disturbing(steps, site.step, free, 1)?.first,
        };
        let ready = ready.max(self.times.writable(product));
        is_soon_enough(ready).then_some(Room { product, ready })
    }

    /// Room for the product of the site whose turn it is.
    #[inline]
    fn hold_product(&mut self, steps: &Steps, site: &Floating) -> Result<Room, Obstacle> {
        let at = site.step;
        let product = loop {
            if self.moving.held.is_empty() {
                self.in_flight.wait(steps.list[at].instr.control().wait);
                break match site.own {
                    Some(own) => own,
                    None => self.claim(steps, at, site.fma)?.first,
                };
            }
            if let Some(product) = self.further_room(steps, site) {
                break product;
            }
            self.issue_add(steps, 0, self.add_ready(&self.moving.held.sinking()[0]));
        };
        let ready = match Some(product) == site.own {
            true => self.times.write_after_halves(product, Unit::Fp32),
            false => self.times.writable(product),
        };
        Ok(Room { product, ready })
    }

    /// A register for a product beside those that are held.
    #[inline]
    fn further_room(&mut self, steps: &Steps, site: &Floating) -> Option<Reg> {
        if self.moving.held.is_full() {
            return None;
        }
        if let Some(own) = site.own.filter(|&own| !self.moving.held.is_busy(own)) {
            return Some(own);
        }
        let taken = self.needed_past(steps, site.step, &site.addend)
            | self.in_flight.owned()
            | self.moving.held.busy();
        let free = self.scratch.pool(RegFile::General) - taken;
        let span = self.least_disturbing(steps, site.step, free, 1).or_else(|| {
            let now = self.turn.max(self.timeline.now()).max(self.moving.fp32_free);
            let oldest_would_stall = self.add_ready(&self.moving.held.sinking()[0]) > now;
            oldest_would_stall.then(|| self.scratch.grow(1, taken, Cost::Nothing))?
        })?;
        Some(span.first)
    }

    fn issue_multiply(
        &mut self,
        steps: &Steps,
        site: &Floating,
        Room { product, ready }: Room,
        wait: BarrierSet,
    ) -> Result<Cycle, Obstacle> {
        let step = &steps.list[site.step];
        let halves = halves(step, site.fma, product)?;
        let multiply = halves.multiply.with_control(Control { wait, ..Control::stalling(1) });
        let at =
            self.issue_fp32(step, site.fma.relocated_half() == Half::Multiply, multiply, ready);
        let reads = site.factors.iter().copied().chain(site.guard);
        self.times.record_half(reads, [product].into_iter(), Unit::Fp32, at);
        if product != site.destination {
            self.settled = self.settled.max(at + self.moving.overwriting_time);
        }
        self.moving.held.push(site, halves.add.with_control(Control::stalling(1)), product);
        self.moving.multiplied += 1;
        Ok(at)
    }

    #[inline(always)]
    fn add_ready(&self, held: &Held) -> Cycle {
        let read = |reg| self.times.read_after_halves(reg, Unit::Fp32);
        // No half writes a guard.
        let [product, addend, second, _] = held.reads();
        let ready = read(product).max(read(addend)).max(read(second));
        ready.max(held.turn).max(self.times.write_after_halves(held.destination, Unit::Fp32))
    }

    fn issue_add(&mut self, steps: &Steps, which: usize, ready: Cycle) {
        let held = self.moving.held.remove(which);
        let step = &steps.list[held.step];
        let at = self.issue_fp32(step, held.is_relocated, held.add, ready);
        self.times.record_half(
            held.reads().into_iter(),
            [held.destination].into_iter(),
            Unit::Fp32,
            at,
        );
        // What follows the block gets the time that it had after the site, or else all that it can need.
        let to_settle = steps
            .end
            .since(step.issued)
            .min(self.moving.settling_time)
            .max(self.moving.reading_time);
        self.settled = self.settled.max(at + to_settle);
    }

    #[inline(always)]
    fn issue_fp32(&mut self, step: &Step, is_relocated: bool, word: Word, ready: Cycle) -> Cycle {
        let at = self.issue_half(step, is_relocated, word, ready.max(self.moving.fp32_free));
        self.moving.fp32_free = at + self.target.fp32_interval;
        at
    }
}
