//! A list scheduler for FP32 halves. Multiplies rise and adds sink among the original instructions,
//! into cycles where the warp would have stalled, so that an add seldom waits for its multiply.

use arrayvec::ArrayVec;

use super::emitter::Emitter;
use super::latencies::RegisterTimes;
use super::pair::halves;
use super::scratch::Cost;
use super::step::{Floating, Part, Step, Steps};
use super::timeline::Cycle;
use crate::ir::Obstacle;
use crate::isa::fused::{Fma, Half};
use crate::isa::{Control, Reg, RegFile, RegSet, Unit, Word};

/// Products held at once. Four hide the latency even where FP32 issues every cycle.
const MOST_HELD: usize = 6;
/// Steps that a multiply may rise by.
const WINDOW: usize = 16;

/// A product whose add has not issued.
#[derive(Clone)]
struct Held {
    step: usize,
    fma: Fma,
    deadline: usize,
    add: Word,
    product: Reg,
    /// By the add, with the guard and the product.
    reads: ArrayVec<Reg, 4>,
    /// The add may not come before its site's turn, when its sources are known to be ready.
    turn: Cycle,
}

impl Held {
    fn writes(&self, reg: Reg) -> bool {
        self.fma.destination() == Some(reg)
    }

    fn touches(&self, reg: Reg) -> bool {
        self.writes(reg) || self.reads.contains(&reg)
    }

    fn must_precede(&self, later: &Self) -> bool {
        later.reads.iter().any(|&reg| self.writes(reg))
            || later.fma.destination().is_some_and(|reg| self.touches(reg))
    }
}

pub struct Moving {
    /// In the order of their sites. The first `sinking` have had their turn, and the rest have risen.
    held: ArrayVec<Held, MOST_HELD>,
    sinking: usize,
    /// No site before this step still has its multiply to issue.
    next_site: usize,
    pub fp32_free: Cycle,
    latency: u8,
    settling_time: u8,
    overwriting_time: u8,
    reading_time: u8,
}

impl Moving {
    pub fn new(times: &RegisterTimes) -> Self {
        Self {
            held: ArrayVec::new(),
            sinking: 0,
            next_site: 0,
            fp32_free: Cycle::default(),
            latency: times.product_latency(Unit::Fp32, Unit::Fp32, RegFile::General),
            settling_time: times.settling_time(Unit::Fp32, RegFile::General),
            overwriting_time: times.overwriting_time(Unit::Fp32),
            reading_time: times.reading_time(Unit::Fp32),
        }
    }

    pub fn open(&mut self) {
        self.next_site = 0;
    }

    fn sinking(&self) -> &[Held] {
        &self.held[..self.sinking]
    }

    /// The registers that a new product must keep clear of.
    fn busy(&self) -> RegSet {
        let mut busy: RegSet = self.held.iter().map(|held| held.product).collect();
        for held in self.sinking() {
            busy.extend(held.reads.iter().copied().chain(held.fma.destination()));
        }
        busy
    }
}

/// A multiply that can issue ahead of its turn.
#[derive(Clone, Copy)]
struct Rise {
    step: usize,
    site: Floating,
    product: Reg,
    ready: Cycle,
}

impl Emitter<'_> {
    /// Issues the halves that must, or had best, come before original step `at`.
    #[inline]
    pub(super) fn make_way(&mut self, steps: &Steps, at: usize) -> Result<(), Obstacle> {
        let step = &steps.list[at];
        self.issue_adds_while(steps, |held| {
            held.fma.destination().is_some_and(|reg| step.accesses.reads.contains(reg))
                || step.accesses.writes.iter().any(|reg| held.touches(reg))
        });
        self.fill(steps, at, |emitter| emitter.turn_of(step), step.instr.unit() == Unit::Fp32)
    }

    /// Takes the turn of a floating site. Its multiply issues now, unless it has risen.
    pub(super) fn split_apart(
        &mut self,
        steps: &Steps,
        at: usize,
        site: Floating,
    ) -> Result<(), Obstacle> {
        let step = &steps.list[at];
        let wait = step.instr.word().control().wait;
        let has_risen = self.moving.next_site > at;
        let turn = if has_risen {
            self.timeline.wait_for(wait);
            self.turn
        } else {
            let factors = site.fma.sources(Half::Multiply);
            self.issue_adds_while(steps, |held| factors.iter().any(|&reg| held.writes(reg)));
            let ready = |emitter: &Self| {
                let ready =
                    factors.iter().map(|&reg| emitter.times.read_after_halves(reg, Unit::Fp32));
                ready.fold(emitter.turn.max(emitter.moving.fp32_free), Cycle::max)
            };
            self.fill(steps, at, ready, true)?;
            let (product, writable) = self.hold_product(steps, at, site.fma)?;
            let control = Control { wait, ..Control::stalling(1) };
            self.issue_multiply(
                steps,
                Rise { step: at, site, product, ready: ready(self).max(writable) },
                control,
            )?
        };
        let product = self.moving.held[self.moving.sinking].product;
        self.moving.held[self.moving.sinking].turn = turn.max(self.guarded_read(step, product));
        self.moving.sinking += 1;
        self.pass(step, turn);
        Ok(())
    }

    pub(super) fn issue_all_adds(&mut self, steps: &Steps) {
        while self.moving.sinking > 0 {
            let soonest = self.free_adds().min_by_key(|&which| self.add_ready(which));
            self.issue_add(steps, soonest.unwrap_or(0));
        }
    }

    /// Issues adds, oldest first, until none that is `in_the_way` is left.
    #[inline]
    fn issue_adds_while(&mut self, steps: &Steps, in_the_way: impl Fn(&Held) -> bool) {
        while let Some(mut which) = self.moving.sinking().iter().position(&in_the_way) {
            while let Some(earlier) = self.blocker_of(which) {
                which = earlier;
            }
            self.issue_add(steps, which);
        }
    }

    /// Issues halves in the idle cycles before step `at`, and those that would cost more later.
    fn fill(
        &mut self,
        steps: &Steps,
        at: usize,
        turn_of: impl Fn(&Self) -> Cycle,
        uses_fp32: bool,
    ) -> Result<(), Obstacle> {
        let gap = if uses_fp32 { self.target.fp32_interval } else { 1 };
        let (latency, after_step) = (self.moving.latency, steps.time(at + 1));
        loop {
            let rising = self.next_rising(steps, at);
            if self.moving.sinking == 0 && rising.is_none() {
                return Ok(());
            }
            let (turn, now) = (
                turn_of(self).max(self.timeline.now()),
                self.timeline.now().max(self.moving.fp32_free),
            );
            let worthwhile = |ready: Cycle, urgent: bool| {
                ready.max(now) + gap <= turn || urgent && ready <= turn.max(now)
            };
            let is_due = |deadline| steps.time(deadline) < after_step + latency;
            let add = self.free_adds().find(|&which| {
                worthwhile(self.add_ready(which), is_due(self.moving.held[which].deadline))
            });
            if let Some(which) = add {
                self.issue_add(steps, which);
                continue;
            }
            let Some((step, site)) = rising else { return Ok(()) };
            let is_tight = steps.time(site.deadline) < steps.time(step) + 2 * latency;
            let urgent = is_tight && is_due(step);
            let rise =
                worthwhile(now, urgent).then(|| self.plan_rise(steps, at, step, site)).flatten();
            match rise.filter(|rise| worthwhile(rise.ready, urgent)) {
                Some(rise) => self.issue_multiply(steps, rise, Control::stalling(1))?,
                None => return Ok(()),
            };
        }
    }

    /// The next site whose multiply could come before step `at`. They issue in their order, so a
    /// site never finds its room taken by a later one.
    #[inline]
    fn next_rising(&mut self, steps: &Steps, at: usize) -> Option<(usize, Floating)> {
        let moving = &mut self.moving;
        moving.next_site = moving.next_site.max(at);
        loop {
            let step = moving.next_site;
            match steps.list.get(step).filter(|_| step <= at + WINDOW)?.role {
                Part::Floating(site) => {
                    let may_rise = step > at
                        && site.earliest <= at
                        && !moving.held.is_full()
                        && !self.spills.is_active();
                    return may_rise.then_some((step, site));
                }
                _ => moving.next_site += 1,
            }
        }
    }

    fn plan_rise(&self, steps: &Steps, at: usize, step: usize, site: Floating) -> Option<Rise> {
        let mut ready = Cycle::default();
        let owned = self.in_flight.owned();
        for reg in site.fma.sources(Half::Multiply).into_iter().chain(steps.list[step].guard()) {
            if owned.contains(reg) || self.moving.sinking().iter().any(|held| held.writes(reg)) {
                return None;
            }
            ready = ready.max(self.times.readable(reg));
        }
        let mut free = self.scratch.pool(RegFile::General)
            - steps.live_before(at)
            - owned
            - self.moving.busy();
        steps.list[at..step]
            .iter()
            .flat_map(|between| between.accesses.writes.iter())
            .for_each(|reg| free.remove(reg));
        let product = match site.fma.destination_for_product() {
            Some(own) if free.contains(own) => own,
            _ => self.least_disturbing(steps, step, free, 1)?.first,
        };
        Some(Rise { step, site, product, ready: ready.max(self.times.writable(product)) })
    }

    /// Room for the product of the site whose turn it is, and when it can be written.
    fn hold_product(
        &mut self,
        steps: &Steps,
        at: usize,
        fma: Fma,
    ) -> Result<(Reg, Cycle), Obstacle> {
        let step = &steps.list[at];
        let own = fma.destination_for_product();
        let product = loop {
            if self.moving.held.is_empty() {
                self.in_flight.wait(step.instr.word().control().wait);
                break self.claim(steps, at, fma)?.first;
            }
            if !self.moving.held.is_full() {
                let busy = self.moving.busy();
                if let Some(own) = own.filter(|&own| !busy.contains(own)) {
                    break own;
                }
                let taken = self.needed_past(step, fma) | self.in_flight.owned() | busy;
                let oldest_would_stall = self.add_ready(0)
                    > self.turn.max(self.timeline.now()).max(self.moving.fp32_free);
                let dead = self.least_disturbing(
                    steps,
                    at,
                    self.scratch.pool(RegFile::General) - taken,
                    1,
                );
                if let Some(span) = dead.or_else(|| {
                    oldest_would_stall.then(|| self.scratch.grow(1, taken, Cost::Nothing))?
                }) {
                    break span.first;
                }
            }
            self.issue_add(steps, 0);
        };
        let in_own = Some(product) == own;
        Ok((
            product,
            if in_own {
                self.times.write_after_halves(product, Unit::Fp32)
            } else {
                self.times.writable(product)
            },
        ))
    }

    fn issue_multiply(
        &mut self,
        steps: &Steps,
        rise: Rise,
        control: Control,
    ) -> Result<Cycle, Obstacle> {
        let Rise { site: Floating { fma, deadline, .. }, product, .. } = rise;
        let step = &steps.list[rise.step];
        let halves = halves(step, fma, product)?;
        let at = self.issue_fp32(
            step,
            fma,
            Half::Multiply,
            halves.multiply.with_control(control),
            rise.ready,
        );
        let reads = fma.sources(Half::Multiply).into_iter().chain(step.guard());
        self.times.record_half(reads, [product].into_iter(), Unit::Fp32, at);
        if Some(product) != fma.destination() {
            self.settled = self.settled.max(at + self.moving.overwriting_time);
        }
        let reads =
            fma.sources(Half::Add).into_iter().chain(step.guard()).chain([product]).collect();
        self.moving.held.push(Held {
            step: rise.step,
            fma,
            deadline,
            add: halves.add,
            product,
            reads,
            turn: at,
        });
        self.moving.next_site = rise.step + 1;
        Ok(at)
    }

    /// The sinking adds that no other has to precede.
    #[inline]
    fn free_adds(&self) -> impl Iterator<Item = usize> {
        (0..self.moving.sinking).filter(|&which| self.blocker_of(which).is_none())
    }

    #[inline]
    fn blocker_of(&self, which: usize) -> Option<usize> {
        self.moving.held[..which]
            .iter()
            .position(|earlier| earlier.must_precede(&self.moving.held[which]))
    }

    #[inline]
    fn add_ready(&self, which: usize) -> Cycle {
        let held = &self.moving.held[which];
        let reads = held.reads.iter().map(|&reg| self.times.read_after_halves(reg, Unit::Fp32));
        let write =
            held.fma.destination().map(|reg| self.times.write_after_halves(reg, Unit::Fp32));
        reads.chain(write).fold(held.turn, Cycle::max)
    }

    fn issue_add(&mut self, steps: &Steps, which: usize) {
        let ready = self.add_ready(which);
        let held = self.moving.held.remove(which);
        self.moving.sinking -= 1;
        let step = &steps.list[held.step];
        let at = self.issue_fp32(
            step,
            held.fma,
            Half::Add,
            held.add.with_control(Control::stalling(1)),
            ready,
        );
        self.times.record_half(
            held.reads.into_iter(),
            held.fma.destination().into_iter(),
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

    #[inline]
    fn issue_fp32(&mut self, step: &Step, fma: Fma, half: Half, word: Word, ready: Cycle) -> Cycle {
        let at = self.issue_half(step, fma, half, word, ready.max(self.moving.fp32_free));
        self.moving.fp32_free = at + self.target.fp32_interval;
        at
    }
}
