//! Dependent instructions that issue fewer cycles apart than the latency table asks.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Hazard, Side};
use crate::isa::latency::{Bounds, Dependence, Latencies, Portion, Use};
use crate::isa::{
    Bank, BarrierSet, Constant, Decoded, Op, Reg, RegFile, Regs, Sketch, Unit, Value,
};
use crate::verify::listing::{Listing, is_guarded};

/// How far a path has come from the earlier instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Distance {
    cycles: u8,
    /// By position, the earlier instruction's writes that something since has replaced.
    replaced: u32,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    visit_pairs(side, 0, |hazard| {
        if hazard.cycles.0 < hazard.cycles.1 {
            hazards.push(hazard);
        }
    });
}

/// Reports at least the dependent pairs that have fewer than `spare` cycles to spare.
#[inline]
pub fn visit_pairs(side: Side, spare: u8, mut report: impl FnMut(Hazard)) {
    /// Instructions that are outlined at once.
    const RUN: usize = 512;
    let (listing, mut paths, mut outlines) = (side.listing, Paths::new(), Vec::with_capacity(RUN));
    let rules = Rules {
        listing,
        latencies: Latencies::of(listing.target),
        bounds: Latencies::bounds(listing.target),
        spare,
    };
    for block in 0..side.starts.count() {
        let mut range = side.near_changes(block, |distance| distance.cycles < Latencies::LONGEST);
        let is_far = |&(at, step): &_| side.distance_to_change(at).cycles >= rules.reach(step);
        range.start += listing.steps.indexed(range.clone()).take_while(is_far).count();
        for start in range.clone().step_by(RUN) {
            let steps = listing.steps.slice(start..range.end.min(start + RUN));
            outlines.clear();
            outlines.extend(steps.map(|step| rules.outline(step)));
            for (first, outline) in (start..).zip(&outlines) {
                if side.distance_to_change(first).cycles >= outline.reach
                    || rules.is_clear(outline, &outlines[first - start + 1..])
                {
                    continue;
                }
                let from = Distance { cycles: outline.stall, replaced: 0 };
                paths.follow(side, (block, first), from, |distance, at, later| {
                    rules.pass(
                        (listing.steps.at(first), outline),
                        later,
                        distance,
                        |cause, cycles| {
                            report(Hazard { at, cause, earlier: Some(first), cycles });
                        },
                    )
                });
            }
        }
    }
}

/// Enough of an instruction to show that most pairs are far enough apart.
struct Outline {
    reads: Sketch,
    writes: Sketch,
    unit: Unit,
    stall: u8,
    /// Nothing that issues this much later can be too soon after it.
    reach: u8,
    sets: BarrierSet,
    waits: BarrierSet,
}

struct Rules<'a> {
    listing: &'a Listing<'a>,
    latencies: &'static Latencies,
    bounds: &'static [Bounds; Unit::COUNT],
    spare: u8,
}

impl Rules<'_> {
    #[inline]
    fn reach(&self, step: Decoded) -> u8 {
        let reach = self.bounds[step.unit as usize].reach;
        (reach[usize::from(!step.write_sketch().is_general())] + self.spare).min(Latencies::LONGEST)
    }

    #[inline]
    fn outline(&self, step: Decoded) -> Outline {
        Outline {
            reads: step.read_sketch(),
            writes: step.write_sketch(),
            unit: step.unit,
            stall: stall(step),
            reach: self.reach(step),
            sets: step.barriers(),
            waits: step.control().wait,
        }
    }

    /// Whether `earlier` is out of reach within `rest` of its block, with nothing to look into on
    /// the way. Its results are then ready for another section too, as only a block's end leads to one.
    #[inline]
    fn is_clear(&self, earlier: &Outline, rest: &[Outline]) -> bool {
        let mut cycles = earlier.stall;
        for later in rest {
            if cycles >= earlier.reach {
                return true;
            }
            if self.may_depend(earlier, later, cycles) | waits_early(earlier, later, cycles) {
                return false;
            }
            cycles += later.stall;
        }
        cycles >= earlier.reach
    }

    #[inline]
    fn may_depend(&self, earlier: &Outline, later: &Outline, cycles: u8) -> bool {
        let shared = [
            earlier.writes & later.reads,
            earlier.writes & later.writes,
            earlier.reads & later.writes,
        ];
        let bounds = self.bounds[earlier.unit as usize].general[later.unit as usize];
        let near = |kind: usize| match cycles < bounds[kind] + self.spare {
            true => shared[kind],
            false => shared[kind].without_general(),
        };
        !(near(0) | near(1) | near(2)).is_empty()
    }

    /// Takes a path on past `later`, and reports the cycles that each dependence has and needs.
    #[inline]
    fn pass(
        &self,
        (earlier, outline): (Decoded, &Outline),
        later: Decoded,
        distance: &mut Distance,
        mut report: impl FnMut(Cause, (u8, u8)),
    ) -> ControlFlow<()> {
        let (next, cycles) = (self.outline(later), distance.cycles);
        if waits_early(outline, &next, cycles) {
            report(Cause::EarlyWait, (cycles, Latencies::BARRIER));
        }
        if self.may_depend(outline, &next, cycles) {
            dependences(earlier, later, distance.replaced, |dependence, reg, [from, to]| {
                let needed = self.latencies.between(dependence, from, to, reg.file());
                report(Cause::TooClose(dependence, reg), (cycles, needed));
            });
        }
        if !(outline.writes & next.writes).is_empty() && later.overwrites {
            distance.replaced |= replaced_by(earlier, later);
        }
        distance.cycles += next.stall;
        if self.listing.leaves_section(later) {
            // Code elsewhere may start with a store, which needs its operands soonest.
            let needed =
                self.latencies.read_after_write(earlier.unit, Unit::Global, RegFile::General);
            for reg in earlier.writes().iter().filter(|reg| reg.is_general()) {
                report(Cause::LeavesTooSoon(reg), (distance.cycles, needed));
            }
        }
        if distance.cycles < outline.reach {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}

#[inline]
fn waits_early(earlier: &Outline, later: &Outline, cycles: u8) -> bool {
    (cycles < Latencies::BARRIER) & earlier.sets.intersects(later.waits)
}

/// A stall of 0 drains the pipelines.
#[inline]
fn stall(step: Decoded) -> u8 {
    match step.control().stall {
        0 => Latencies::LONGEST,
        cycles => cycles,
    }
}

/// The writes that take a fixed time, each with its position. Where R2UR sets a barrier, it has none.
#[inline]
fn timed_writes(step: Decoded) -> impl Iterator<Item = (usize, Reg)> {
    let is_timed = step.op != Op::R2ur || step.control().write_barrier.is_none();
    (0..if is_timed { u32::BITS as usize } else { 0 }).zip(step.writes().iter())
}

/// As [`Distance::replaced`].
#[inline]
fn replaced_by(earlier: Decoded, later: Decoded) -> u32 {
    let bit = |(position, reg)| u32::from(later.writes().contains(reg)) << position;
    timed_writes(earlier).map(bit).fold(0, |all, one: u32| all | one)
}

#[inline(never)]
fn dependences(
    earlier: Decoded,
    later: Decoded,
    replaced: u32,
    mut report: impl FnMut(Dependence, Reg, [Use; 2]),
) {
    let (reads, writes) = (later.reads(), later.writes());
    let [from, to] =
        [earlier, later].map(|step| Use { op: step.op, unit: step.unit, portion: Portion::Whole });
    for (position, reg) in
        timed_writes(earlier).filter(|(position, _)| replaced >> position & 1 == 0)
    {
        if let Some(read) = reads.iter().position(|read| read == reg) {
            let from = Use { portion: portion(earlier, earlier.writes(), position), ..from };
            let to = Use { portion: portion(later, reads, read), ..to };
            let is_early = read == 0 && is_guarded(later)
                || reg.file() == RegFile::Uniform && names_bank(later);
            report(
                if is_early { Dependence::Guard } else { Dependence::ReadAfterWrite },
                reg,
                [from, to],
            );
        }
        if writes.contains(reg) {
            report(Dependence::WriteAfterWrite, reg, [from, to]);
        }
    }
    for reg in writes.iter().filter(|&reg| earlier.reads().contains(reg)) {
        report(Dependence::WriteAfterRead, reg, [from, to]);
    }
}

/// Where the register at `position` lies in the pair of a wide multiply: its result or its addend,
/// which are the last general registers of their lists.
#[inline]
fn portion(step: Decoded, regs: Regs, position: usize) -> Portion {
    if step.unit != Unit::WideMultiply {
        return Portion::Whole;
    }
    let index = |at| regs.get(at).map_or(0, Reg::index);
    let pair = regs.iter().rposition(Reg::is_general);
    match pair
        .filter(|&high| high > 0 && index(high) % 2 == 1 && index(high - 1) + 1 == index(high))
    {
        Some(high) if position == high => Portion::High,
        Some(high) if position + 1 == high => Portion::Low,
        _ => Portion::Whole,
    }
}

/// Whether the instruction reads a constant from a bank that uniform registers describe.
fn names_bank(step: Decoded) -> bool {
    step.instr().operands().any(|operand| {
        matches!(operand.value, Value::Constant(Constant { bank: Bank::Bindless(_), .. }))
    })
}
