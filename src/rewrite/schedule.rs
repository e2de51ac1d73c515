//! A list scheduler for FP32 halves. Multiplies rise and adds sink among the original instructions,
//! into cycles where the warp would have stalled, so that an add seldom waits for its multiply.

use super::allocator::{Allocator, least_disturbing};
use super::held::{Held, HeldProducts};
use super::issuer::Issuer;
use super::latencies::RegisterTimes;
use super::pair::halves;
use super::scratch::Cost;
use super::step::{Floating, Steps};
use super::timeline::Cycle;
use crate::ir::Obstacle;
use crate::isa::fused::Half;
use crate::isa::{BarrierSet, Control, Reg, RegFile, Unit};

/// Steps that a multiply may rise by.
const WINDOW: usize = 16;

/// Where a multiply can put its product, and when.
#[derive(Clone, Copy)]
struct Room {
    product: Reg,
    ready: Cycle,
}

pub struct Scheduler {
    held: HeldProducts,
    /// How many of the block's floating sites have issued their multiply, and have had their turn.
    multiplied: usize,
    passed: usize,
    latency: u8,
    settling_time: u8,
    overwriting_time: u8,
    reading_time: u8,
}

impl Scheduler {
    pub fn new(times: &RegisterTimes) -> Self {
        Self {
            held: HeldProducts::new(),
            multiplied: 0,
            passed: 0,
            latency: times.product_latency(Unit::Fp32, Unit::Fp32, RegFile::General),
            settling_time: times.settling_time(Unit::Fp32, RegFile::General),
            overwriting_time: times.overwriting_time(Unit::Fp32),
            reading_time: times.reading_time(Unit::Fp32),
        }
    }

    pub fn open(&mut self) {
        (self.multiplied, self.passed) = (0, 0);
    }

    /// Issues the halves that must, or had best, come before original step `at`. Returns its turn.
    #[inline]
    pub fn make_way(
        &mut self,
        issuer: &mut Issuer,
        allocator: &Allocator,
        steps: &Steps,
        at: usize,
    ) -> Result<Cycle, Obstacle> {
        let step = &steps.list[at];
        if self.held.any_sinking() {
            let (reads, writes) = (step.instr.read_set(), step.instr.write_set());
            if self.held.may_meet(reads.sketch(), writes.sketch()) {
                self.issue_adds_while(issuer, steps, |held| held.must_precede_use(&reads, &writes));
            }
        }
        self.fill(
            issuer,
            allocator,
            steps,
            at,
            |issuer| issuer.turn_of(step),
            step.instr.unit == Unit::Fp32,
        )
    }

    /// Takes the turn of the next floating site. Its multiply issues now, unless it has risen.
    pub fn split_apart(
        &mut self,
        issuer: &mut Issuer,
        allocator: &mut Allocator,
        steps: &Steps,
    ) -> Result<(), Obstacle> {
        let site = &steps.floating[self.passed];
        let step = &steps.list[site.step];
        let wait = step.instr.control().wait;
        let turn = if self.multiplied > self.passed {
            issuer.timeline.wait_for(wait);
            issuer.turn
        } else {
            self.issue_adds_while(issuer, steps, |held| held.writes_any(&site.factors));
            let ready = |issuer: &Issuer| {
                let factors = site.factors.iter();
                let ready = factors.map(|&reg| issuer.times.read_after_halves(reg, Unit::Fp32));
                ready.fold(issuer.turn.max(issuer.fp32_free), Cycle::max)
            };
            self.fill(issuer, allocator, steps, site.step, ready, true)?;
            let room = self.hold_product(issuer, allocator, steps, site)?;
            let room = Room { ready: ready(issuer).max(room.ready), ..room };
            self.issue_multiply(issuer, steps, site, room, wait)?
        };
        let product = self.held.next_to_sink().product;
        self.held.sink(turn.max(issuer.guarded_read(step, product)), step.instr);
        self.passed += 1;
        issuer.pass(step, turn);
        Ok(())
    }

    #[inline]
    pub fn issue_all_adds(&mut self, issuer: &mut Issuer, steps: &Steps) {
        while self.held.any_sinking() {
            let free = self.held.free_adds();
            let ready = free.map(|(which, held)| (which, add_ready(&issuer.times, held)));
            let (which, ready) = ready.min_by_key(|&(_, ready)| ready).expect("the oldest is free");
            self.issue_add(issuer, steps, which, ready);
        }
    }

    /// Issues adds, oldest first, until none that is `in_the_way` is left.
    #[inline]
    fn issue_adds_while(
        &mut self,
        issuer: &mut Issuer,
        steps: &Steps,
        in_the_way: impl Fn(&Held) -> bool,
    ) {
        while let Some(which) = self.held.sinking().iter().position(&in_the_way) {
            let which = self.held.first_to_issue_for(which);
            let ready = add_ready(&issuer.times, &self.held.sinking()[which]);
            self.issue_add(issuer, steps, which, ready);
        }
    }

    /// Issues halves in the idle cycles before step `at`, and those that would cost more later.
    /// Returns the turn that the step then has.
    #[inline]
    fn fill(
        &mut self,
        issuer: &mut Issuer,
        allocator: &Allocator,
        steps: &Steps,
        at: usize,
        turn_of: impl Fn(&Issuer) -> Cycle,
        uses_fp32: bool,
    ) -> Result<Cycle, Obstacle> {
        let gap = if uses_fp32 { issuer.function.target.fp32_interval } else { 1 };
        let (latency, step) = (self.latency, &steps.list[at]);
        let is_due = |deadline| deadline < step.issued + step.stall + latency;
        loop {
            let (own_turn, rising) = (turn_of(issuer), self.next_rising(allocator, steps, at));
            if !self.held.any_sinking() && rising.is_none() {
                return Ok(own_turn);
            }
            let turn = own_turn.max(issuer.timeline.now());
            let now = issuer.timeline.now().max(issuer.fp32_free);
            let worthwhile = |ready: Cycle, urgent: bool| {
                ready.max(now) + gap <= turn || urgent && ready <= turn.max(now)
            };
            let add = self.held.free_adds().find_map(|(which, held)| {
                let urgent = is_due(held.deadline);
                let ready = worthwhile(now, urgent).then(|| add_ready(&issuer.times, held))?;
                worthwhile(ready, urgent).then_some((which, ready))
            });
            if let Some((which, ready)) = add {
                self.issue_add(issuer, steps, which, ready);
                continue;
            }
            let Some(site) = rising else { return Ok(own_turn) };
            let issued = steps.list[site.step].issued;
            let urgent = site.deadline < issued + 2 * latency && is_due(issued);
            let room = worthwhile(now, urgent).then(|| {
                self.plan_rise(issuer, allocator, steps, at, site, |ready| {
                    worthwhile(ready, urgent)
                })
            });
            match room.flatten() {
                Some(room) => self.issue_multiply(issuer, steps, site, room, BarrierSet::EMPTY)?,
                None => return Ok(own_turn),
            };
        }
    }

    /// The next site whose multiply could come before step `at`. They issue in their order, so a
    /// site never finds its room taken by a later one.
    #[inline]
    fn next_rising<'s>(
        &self,
        allocator: &Allocator,
        steps: &'s Steps,
        at: usize,
    ) -> Option<&'s Floating> {
        steps.floating.get(self.multiplied).filter(|site| {
            site.earliest <= at
                && (at + 1..=at + WINDOW).contains(&site.step)
                && !self.held.is_full()
                && !allocator.spills.is_active()
        })
    }

    #[inline]
    fn plan_rise(
        &self,
        issuer: &Issuer,
        allocator: &Allocator,
        steps: &Steps,
        at: usize,
        site: &Floating,
        is_soon_enough: impl Fn(Cycle) -> bool,
    ) -> Option<Room> {
        let (mut ready, owned) = (Cycle::default(), issuer.in_flight.owned());
        for &reg in site.factors.iter().chain(&site.guard) {
            ready = ready.max(issuer.times.readable(reg));
            if owned.contains(reg) {
                return None;
            }
        }
        if !is_soon_enough(ready)
            || self.held.sinking().iter().any(|held| held.writes_any(&site.factors))
        {
            return None;
        }
        let mut free = allocator.scratch.pool(RegFile::General)
            - steps.live_before(at)
            - owned
            - self.held.busy();
        steps.list[at..site.step].iter().for_each(|between| free -= between.instr.write_set());
        let product = match site.own {
            Some(own) if free.contains(own) => own,
            _ => least_disturbing(issuer, steps, site.step, free, 1)?.first,
        };
        let ready = ready.max(issuer.times.writable(product));
        is_soon_enough(ready).then_some(Room { product, ready })
    }

    /// Room for the product of the site whose turn it is.
    #[inline]
    fn hold_product(
        &mut self,
        issuer: &mut Issuer,
        allocator: &mut Allocator,
        steps: &Steps,
        site: &Floating,
    ) -> Result<Room, Obstacle> {
        let at = site.step;
        let product = loop {
            if self.held.is_empty() {
                issuer.in_flight.wait(steps.list[at].instr.control().wait);
                break match site.own {
                    Some(own) => own,
                    None => allocator.claim(issuer, steps, at, site.fma)?.first,
                };
            }
            if let Some(product) = self.further_room(issuer, allocator, steps, site) {
                break product;
            }
            let ready = add_ready(&issuer.times, &self.held.sinking()[0]);
            self.issue_add(issuer, steps, 0, ready);
        };
        let ready = match Some(product) == site.own {
            true => issuer.times.write_after_halves(product, Unit::Fp32),
            false => issuer.times.writable(product),
        };
        Ok(Room { product, ready })
    }

    /// A register for a product beside those that are held.
    #[inline]
    fn further_room(
        &self,
        issuer: &Issuer,
        allocator: &mut Allocator,
        steps: &Steps,
        site: &Floating,
    ) -> Option<Reg> {
        if self.held.is_full() {
            return None;
        }
        if let Some(own) = site.own.filter(|&own| !self.held.is_busy(own)) {
            return Some(own);
        }
        let taken = allocator.needed_past(steps, site.step, &site.addend)
            | issuer.in_flight.owned()
            | self.held.busy();
        let free = allocator.scratch.pool(RegFile::General) - taken;
        let span = least_disturbing(issuer, steps, site.step, free, 1).or_else(|| {
            let now = issuer.next_turn().max(issuer.fp32_free);
            let oldest_would_stall = add_ready(&issuer.times, &self.held.sinking()[0]) > now;
            oldest_would_stall.then(|| allocator.scratch.grow(1, taken, Cost::Nothing))?
        })?;
        Some(span.first)
    }

    #[inline(always)]
    fn issue_multiply(
        &mut self,
        issuer: &mut Issuer,
        steps: &Steps,
        site: &Floating,
        Room { product, ready }: Room,
        wait: BarrierSet,
    ) -> Result<Cycle, Obstacle> {
        let step = &steps.list[site.step];
        let halves = halves(step, site.fma, product)?;
        let multiply = halves.multiply.with_control(Control { wait, ..Control::stalling(1) });
        let at =
            issuer.issue_fp32(step, site.fma.relocated_half() == Half::Multiply, multiply, ready);
        let reads = site.factors.iter().copied().chain(site.guard);
        issuer.times.record_half(reads, [product].into_iter(), Unit::Fp32, at);
        if product != site.destination {
            issuer.settle_at(at + self.overwriting_time);
        }
        self.held.push(site, halves.add.with_control(Control::stalling(1)), product);
        self.multiplied += 1;
        Ok(at)
    }

    #[inline(always)]
    fn issue_add(&mut self, issuer: &mut Issuer, steps: &Steps, which: usize, ready: Cycle) {
        let held = self.held.remove(which);
        let step = &steps.list[held.step];
        let at = issuer.issue_fp32(step, held.is_relocated, held.add, ready);
        issuer.times.record_half(
            held.reads().into_iter(),
            [held.destination].into_iter(),
            Unit::Fp32,
            at,
        );
        // What follows the block gets the time that it had after the site, or else all that it can need.
        let to_settle = steps.end.since(step.issued).min(self.settling_time).max(self.reading_time);
        issuer.settle_at(at + to_settle);
    }
}

#[inline]
fn add_ready(times: &RegisterTimes, held: &Held) -> Cycle {
    let read = |reg| times.read_after_halves(reg, Unit::Fp32);
    // No half writes a guard.
    let [product, addend, second, _] = held.reads();
    let ready = read(product).max(read(addend)).max(read(second));
    ready.max(held.turn).max(times.write_after_halves(held.destination, Unit::Fp32))
}
