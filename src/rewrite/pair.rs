//! Splits a site into a multiply directly followed by its add.

use super::allocator::Allocator;
use super::issuer::Issuer;
use super::step::{Step, Steps, fma_of};
use super::timeline::Cycle;
use crate::ir::{Function, Obstacle, Reason};
use crate::isa::fused::{Fma, Half, Halves};
use crate::isa::{Control, Instr, Offset, Reg, Reuse, Span, Target, Unit, UnitSet, Word};

/// The units that the halves of `sites` run on.
pub fn half_units(function: &Function, sites: &[Offset]) -> UnitSet {
    let unit_of_halves = |site: &Offset| match function.instrs.at(site.index()).unit {
        Unit::Fp16Mma => Unit::Fp16,
        unit => unit,
    };
    sites.iter().map(unit_of_halves).collect()
}

#[inline]
pub fn halves(step: &Step, fma: Fma, product: Reg) -> Result<Halves, Obstacle> {
    fma.halves(product).ok_or_else(|| Reason::UnknownBits.at(step.offset))
}

fn unit_of(half: Word, step: &Step, target: &Target) -> Result<Unit, Obstacle> {
    let decoded = Instr::decode(half, target).ok_or(Reason::UnknownInstruction.at(step.offset))?;
    Ok(decoded.unit())
}

pub fn split_in_place(
    issuer: &mut Issuer,
    allocator: &mut Allocator,
    steps: &Steps,
    at: usize,
) -> Result<(), Obstacle> {
    let step = &steps.list[at];
    let (fma, original) = (fma_of(step.instr, issuer.function), step.instr.control());
    issuer.in_flight.wait(original.wait);
    let product = allocator.claim(issuer, steps, at, fma)?;
    let borrowed = Some(product.first) != fma.destination();
    let Halves { multiply, load_addend, add } = halves(step, fma, product.first)?;
    let (own_unit, unit) = (step.instr.unit, unit_of(multiply, step, issuer.function.target)?);
    let latency = match unit {
        Unit::Fp64 => issuer.function.target.fp64_stall,
        _ => issuer.times.product_latency(unit, unit, fma.file()),
    };
    let scoreboarded =
        issuer.in_flight.is_scoreboarded(own_unit) || issuer.in_flight.is_scoreboarded(unit);
    let barrier = scoreboarded
        .then(|| original.write_barrier.map_or_else(|| issuer.spare_barrier(step), Ok))
        .transpose()?;

    let (mut turn, relocated) = (issuer.turn_of(step), fma.relocated_half());
    if unit != own_unit {
        // The sources may come from the site's own pipe, which feeds itself sooner than another.
        turn = turn + issuer.times.product_latency(own_unit, unit, fma.file());
    }
    if borrowed || unit != own_unit {
        turn = product.iter().map(|reg| issuer.times.writable(reg)).fold(turn, Cycle::max);
    }
    let control = Control { wait: original.wait, write_barrier: barrier, ..Control::stalling(1) };
    let multiplied =
        issuer.issue_half(step, relocated == Half::Multiply, multiply.with_control(control), turn);
    let reads = fma.sources(Half::Multiply).into_iter().chain(step.guard());
    issuer.times.record_half(reads, product.iter(), unit, multiplied);

    let ready = (multiplied + latency).max(issuer.guarded_read(step, product.first));
    let mut control = Control { wait: barrier.into(), reuse: Reuse::NONE, ..original };
    if borrowed && control.write_barrier.or(control.read_barrier).is_none() {
        control.read_barrier = barrier;
    }
    let added = match load_addend {
        Some(load) => {
            let loading =
                Control { wait: barrier.into(), write_barrier: barrier, ..Control::stalling(1) };
            let loaded =
                issuer.issue_half(step, relocated == Half::Add, load.with_control(loading), ready);
            issuer.timeline.insert(add.with_control(control), step.offset, loaded + latency)
        }
        None => issuer.issue_half(step, relocated == Half::Add, add.with_control(control), ready),
    };
    let reads = fma.sources(Half::Add).into_iter().chain(step.guard()).chain(product.iter());
    issuer.times.record_half(reads, step.instr.writes().iter(), unit, added);
    issuer.in_flight.wait(barrier.into());
    issuer.pass(step, added);

    if borrowed {
        give_back(issuer, product, unit, [multiplied, added], control);
    }
    if unit != own_unit {
        issuer.settle_at(added + issuer.times.settling_time(unit, fma.file()));
    }
    Ok(())
}

/// Keeps the original code from overwriting a borrowed register while the halves still use it.
fn give_back(
    issuer: &mut Issuer,
    product: Span,
    unit: Unit,
    [multiplied, added]: [Cycle; 2],
    add: Control,
) {
    let written = multiplied + issuer.times.overwriting_time(unit);
    issuer.settle_at(written.max(added + issuer.times.reading_time(unit)));
    if let Some(read) = add.read_barrier.or(add.write_barrier) {
        issuer.in_flight.hold(product.iter().collect(), read);
        issuer.unread.add(product.iter().collect(), read.into(), unit);
    }
}
