//! Splits a site into a multiply directly followed by its add.

use super::emitter::Emitter;
use super::step::{Step, Steps};
use super::timeline::{Cycle, Timeline};
use crate::ir::{Function, Obstacle, Reason};
use crate::isa::fused::{Fma, Half, Halves};
use crate::isa::{
    BarrierSet, Control, Flow, Instr, Offset, Reg, RegSet, Reuse, Span, Target, Unit, UnitSet, Word,
};

/// Products in borrowed registers that a scoreboarded add may not have read yet. The original code
/// knows nothing of those reads, so it has no wait for them.
#[derive(Default)]
pub struct UnreadProducts {
    regs: RegSet,
    barriers: BarrierSet,
    only_fp64: bool,
}

impl UnreadProducts {
    /// FP64 instructions run in order, so a DMUL may overwrite what the DADD before it reads.
    pub fn free_for(&self, unit: Unit) -> RegSet {
        if unit == Unit::Fp64 && self.only_fp64 { self.regs } else { RegSet::EMPTY }
    }

    #[inline]
    pub fn protect_from(&mut self, step: &Step, timeline: &mut Timeline) {
        let overwrites_one = || step.instr.write_set().intersects(&self.regs);
        if !self.barriers.is_empty() && (step.instr.flow != Flow::Next || overwrites_one()) {
            self.wait_out(timeline);
        }
    }

    pub fn wait_out(&mut self, timeline: &mut Timeline) {
        timeline.wait_for(std::mem::take(self).barriers);
    }

    fn add(&mut self, regs: RegSet, barriers: BarrierSet, unit: Unit) {
        self.only_fp64 = unit == Unit::Fp64 && (self.only_fp64 || self.barriers.is_empty());
        self.regs |= regs;
        self.barriers |= barriers;
    }
}

/// The units that the halves of `sites` run on.
pub fn half_units(function: &Function, sites: &[Offset]) -> UnitSet {
    let unit_of_halves = |site: &Offset| match function.instrs.at(site.index()).unit {
        Unit::Fp16Mma => Unit::Fp16,
        unit => unit,
    };
    sites.iter().map(unit_of_halves).collect()
}

#[inline(always)]
pub fn halves(step: &Step, fma: Fma, product: Reg) -> Result<Halves, Obstacle> {
    fma.halves(product).ok_or_else(|| Reason::UnknownBits.at(step.offset))
}

fn unit_of(half: Word, step: &Step, target: &Target) -> Result<Unit, Obstacle> {
    let decoded = Instr::decode(half, target).ok_or(Reason::UnknownInstruction.at(step.offset))?;
    Ok(decoded.unit())
}

impl Emitter<'_> {
    pub(super) fn split_in_place(
        &mut self,
        steps: &Steps,
        at: usize,
        fma: Fma,
    ) -> Result<(), Obstacle> {
        let step = &steps.list[at];
        let original = step.instr.control();
        self.in_flight.wait(original.wait);
        let product = self.claim(steps, at, fma)?;
        let borrowed = Some(product.first) != fma.destination();
        let Halves { multiply, load_addend, add } = halves(step, fma, product.first)?;
        let (own_unit, unit) = (step.instr.unit, unit_of(multiply, step, self.target)?);
        let latency = match unit {
            Unit::Fp64 => self.target.fp64_stall,
            _ => self.times.product_latency(unit, unit, fma.file()),
        };
        let scoreboarded =
            self.in_flight.is_scoreboarded(own_unit) || self.in_flight.is_scoreboarded(unit);
        let barrier = scoreboarded
            .then(|| original.write_barrier.map_or_else(|| self.spare_barrier(step), Ok))
            .transpose()?;

        let (mut turn, relocated) = (self.turn_of(step), fma.relocated_half());
        if unit != own_unit {
            // The sources may come from the site's own pipe, which feeds itself sooner than another.
            turn = turn + self.times.product_latency(own_unit, unit, fma.file());
        }
        if borrowed || unit != own_unit {
            turn = product.iter().map(|reg| self.times.writable(reg)).fold(turn, Cycle::max);
        }
        let control =
            Control { wait: original.wait, write_barrier: barrier, ..Control::stalling(1) };
        let multiplied = self.issue_half(
            step,
            relocated == Half::Multiply,
            multiply.with_control(control),
            turn,
        );
        let reads = fma.sources(Half::Multiply).into_iter().chain(step.guard());
        self.times.record_half(reads, product.iter(), unit, multiplied);

        let ready = (multiplied + latency).max(self.guarded_read(step, product.first));
        let mut control = Control { wait: barrier.into(), reuse: Reuse::NONE, ..original };
        if borrowed && control.barriers().is_empty() {
            control.read_barrier = barrier;
        }
        let added = match load_addend {
            Some(load) => {
                let loading = Control {
                    wait: barrier.into(),
                    write_barrier: barrier,
                    ..Control::stalling(1)
                };
                let loaded = self.issue_half(
                    step,
                    relocated == Half::Add,
                    load.with_control(loading),
                    ready,
                );
                self.timeline.insert(add.with_control(control), step.offset, loaded + latency)
            }
            None => self.issue_half(step, relocated == Half::Add, add.with_control(control), ready),
        };
        let reads = fma.sources(Half::Add).into_iter().chain(step.guard()).chain(product.iter());
        self.times.record_half(reads, step.instr.writes().iter(), unit, added);
        self.in_flight.wait(barrier.into());
        self.pass(step, added);

        if borrowed {
            self.give_back(product, unit, [multiplied, added], control);
        }
        if unit != own_unit {
            self.settled = self.settled.max(added + self.times.settling_time(unit, fma.file()));
        }
        Ok(())
    }

    /// A guarded add reads its product's register, so whatever was written there before must have arrived.
    #[inline]
    pub(super) fn guarded_read(&self, step: &Step, product: Reg) -> Cycle {
        step.guard().map(|_| self.times.readable(product)).unwrap_or_default()
    }

    /// Keeps the original code from overwriting a borrowed register while the halves still use it.
    fn give_back(
        &mut self,
        product: Span,
        unit: Unit,
        [multiplied, added]: [Cycle; 2],
        add: Control,
    ) {
        let written = multiplied + self.times.overwriting_time(unit);
        self.settled = self.settled.max(written).max(added + self.times.reading_time(unit));
        if let Some(read) = add.read_barrier.or(add.write_barrier) {
            self.in_flight.hold(product.iter().collect(), read);
            self.unread.add(product.iter().collect(), read.into(), unit);
        }
    }

    /// The relocated half is the one that the site's offset names from then on.
    #[inline(always)]
    pub(super) fn issue_half(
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
}
