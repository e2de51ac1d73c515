//! Dependent instructions that issue fewer cycles apart than the latency table asks.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Hazard, Side};
use crate::isa::latency::{Dependence, Latencies, Part, Use};
use crate::isa::{Bank, Constant, Decoded, Op, Reg, RegFile, Regs, Sketch, Unit, Value};
use crate::verify::listing::is_guarded;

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
    let (listing, mut paths) = (side.listing, Paths::new());
    let latencies = Latencies::of(listing.target);
    let bounds = Latencies::bounds(listing.target);
    for block in 0..side.starts.count() {
        let range = side.starts.range(block);
        let near_end =
            range.clone().rev().take_while(|&at| side.cycles_to_change(at) < Latencies::LONGEST);
        let start =
            if side.is_untouched(block) { range.end - near_end.count() } else { range.start };
        for (first, earlier) in (start..).zip(listing.steps.slice(start..range.end)) {
            let clear = side.cycles_to_change(first);
            let (bounds, writes) = (&bounds[earlier.unit as usize], earlier.write_sketch());
            let reach = match earlier.unit {
                unit if unit.is_scoreboarded() || unit == Unit::Control => Latencies::BARRIER,
                _ if writes.is_general() => bounds.reach,
                unit => latencies.guard(unit).max(bounds.reach),
            };
            let (reach, cycles) = ((reach + spare).min(Latencies::LONGEST), stall(earlier));
            if cycles.max(clear) >= reach {
                continue;
            }
            let (sets, reads) = (earlier.barriers(), earlier.read_sketch());
            let has_others = !(reads | writes).is_general();
            paths.follow(
                side,
                (block, first),
                Distance { cycles, replaced: 0 },
                |distance, at, later| {
                    let mut report =
                        |cause, cycles| report(Hazard { at, cause, earlier: Some(first), cycles });
                    let cycles = distance.cycles;
                    if cycles < Latencies::BARRIER && sets.intersects(later.control().wait) {
                        report(Cause::EarlyWait, (cycles, Latencies::BARRIER));
                    }
                    let [raw, waw, war] =
                        bounds.general[later.unit as usize].map(|bound| cycles < bound + spare);
                    let written = later.write_sketch();
                    let is_near = |shared: Sketch, is_within: bool| {
                        !shared.is_general() | !shared.is_empty() & is_within
                    };
                    if (raw | waw | war | has_others)
                        && is_near(writes & later.read_sketch(), raw)
                            | is_near(writes & written, waw)
                            | is_near(reads & written, war)
                    {
                        dependences(
                            earlier,
                            later,
                            distance.replaced,
                            |dependence, reg, [from, to]| {
                                let needed = latencies.between(dependence, from, to, reg.file());
                                report(Cause::TooClose(dependence, reg), (cycles, needed));
                            },
                        );
                    }
                    if !(writes & written).is_empty() && later.overwrites {
                        distance.replaced |= replaced_by(earlier, later);
                    }
                    distance.cycles += stall(later);
                    if later.is_landmark && listing.leaves_section(later) {
                        // Code elsewhere may start with a store, which needs its operands soonest.
                        let needed = latencies.read_after_write(
                            earlier.unit,
                            Unit::Global,
                            RegFile::General,
                        );
                        for reg in earlier.writes().iter().filter(|reg| reg.is_general()) {
                            report(Cause::LeavesTooSoon(reg), (distance.cycles, needed));
                        }
                    }
                    if distance.cycles < reach {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                },
            );
        }
    }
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
#[inline(always)]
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
        [earlier, later].map(|step| Use { op: step.op, unit: step.unit, part: Part::Whole });
    for (position, reg) in
        timed_writes(earlier).filter(|(position, _)| replaced >> position & 1 == 0)
    {
        if let Some(read) = reads.iter().position(|read| read == reg) {
            let from = Use { part: part(earlier, earlier.writes(), position), ..from };
            let to = Use { part: part(later, reads, read), ..to };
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
fn part(step: Decoded, regs: Regs, position: usize) -> Part {
    if step.unit != Unit::WideMultiply {
        return Part::Whole;
    }
    let index = |at| regs.get(at).map_or(0, Reg::index);
    let pair = regs.iter().rposition(Reg::is_general);
    match pair
        .filter(|&high| high > 0 && index(high) % 2 == 1 && index(high - 1) + 1 == index(high))
    {
        Some(high) if position == high => Part::High,
        Some(high) if position + 1 == high => Part::Low,
        _ => Part::Whole,
    }
}

/// Whether the instruction reads a constant from a bank that uniform registers describe.
fn names_bank(step: Decoded) -> bool {
    step.instr().operands().any(|operand| {
        matches!(operand.value, Value::Constant(Constant { bank: Bank::Bindless(_), .. }))
    })
}
