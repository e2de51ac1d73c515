//! Dependent instructions that issue fewer cycles apart than the latency table asks.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Hazard, Side};
use crate::isa::latency::{Dependence, Latencies, Part, Use};
use crate::isa::{Bank, Constant, Op, Reg, RegFile, Unit, Value};
use crate::verify::listing::{Listing, Step, is_general};

/// How far a path has come from the earlier instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Distance {
    cycles: u8,
    /// By position, the earlier instruction's writes that something since has replaced.
    replaced: u32,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let latencies = Latencies::of(side.listing.target);
    let mut reaches = [0; Unit::Misc as usize + 1];
    let reach = |step: &Step, writes: &[Reg]| {
        if step.unit.is_scoreboarded() || step.unit == Unit::Control {
            return Latencies::BARRIER;
        }
        let reach = &mut reaches[step.unit as usize];
        if *reach == 0 {
            *reach = latencies.reach(step.unit);
        }
        let is_plain = writes.iter().all(|reg| is_general(*reg));
        if is_plain { *reach } else { latencies.guard(step.unit).max(*reach) }
    };
    visit_pairs(side, reach, |hazard| {
        if hazard.cycles.0 < hazard.cycles.1 {
            hazards.push(hazard);
        }
    });
}

/// Reports every dependent pair that issues fewer than `reach` of the first cycles apart.
#[inline]
pub fn visit_pairs(
    side: Side,
    mut reach: impl FnMut(&Step, &[Reg]) -> u8,
    mut report_hazard: impl FnMut(Hazard),
) {
    let (listing, mut paths) = (side.listing, Paths::new());
    let latencies = Latencies::of(listing.target);
    for block in 0..side.starts.count() {
        for first in side.starts.range(block) {
            let clear = side.cycles_to_change(first);
            if clear >= Latencies::LONGEST {
                continue;
            }
            let earlier = &listing.steps[first];
            let (reach, cycles) = (reach(earlier, listing.writes(earlier)), stall(earlier));
            if cycles.max(clear) >= reach {
                continue;
            }
            let sets = earlier.word.control().barriers();
            paths.follow(side, (block, first), Distance { cycles, replaced: 0 }, |distance, at| {
                let (later, cycles) = (&listing.steps[at], distance.cycles);
                let mut report = |cause, needed| {
                    report_hazard(Hazard {
                        at,
                        cause,
                        earlier: Some(first),
                        cycles: (cycles, needed),
                    });
                };
                if cycles < Latencies::BARRIER && sets.intersects(later.word.control().wait) {
                    report(Cause::EarlyWait, Latencies::BARRIER);
                }
                let shared = earlier.write_bits & (later.read_bits | later.write_bits)
                    | earlier.read_bits & later.write_bits;
                if shared != 0 {
                    dependences(
                        listing,
                        earlier,
                        at,
                        &mut distance.replaced,
                        |dependence, reg, [from, to]| {
                            report(
                                Cause::TooClose(dependence, reg),
                                latencies.between(dependence, from, to, reg.file()),
                            );
                        },
                    );
                }
                distance.cycles += stall(later);
                if later.is_anchor && listing.leaves_section(later) {
                    // Code elsewhere may start with a store, which needs its operands soonest.
                    let needed =
                        latencies.read_after_write(earlier.unit, Unit::Global, RegFile::General);
                    let cycles = (distance.cycles, needed);
                    for &reg in listing.writes(earlier).iter().filter(|&&reg| is_general(reg)) {
                        report_hazard(Hazard {
                            at,
                            cause: Cause::LeavesTooSoon(reg),
                            earlier: Some(first),
                            cycles,
                        });
                    }
                }
                if distance.cycles < reach {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        }
    }
}

/// A stall of 0 drains the pipelines.
#[inline]
fn stall(step: &Step) -> u8 {
    match step.word.control().stall {
        0 => Latencies::LONGEST,
        cycles => cycles,
    }
}

#[inline]
fn dependences(
    listing: &Listing,
    earlier: &Step,
    at: usize,
    replaced: &mut u32,
    mut report: impl FnMut(Dependence, Reg, [Use; 2]),
) {
    let later = &listing.steps[at];
    let (reads, writes) = (listing.reads(later), listing.writes(later));
    let [from, to] =
        [earlier, later].map(|step| Use { op: step.op, unit: step.unit, part: Part::Whole });
    // Where R2UR sets a barrier, it takes no fixed time.
    let is_timed = earlier.op != Op::R2ur || earlier.word.control().write_barrier.is_none();
    let results = if is_timed { listing.writes(earlier) } else { &[] };
    for (position, &reg) in results.iter().enumerate().take(u32::BITS as usize) {
        if *replaced >> position & 1 != 0 {
            continue;
        }
        if let Some(read) = reads.iter().position(|&read| read == reg) {
            let from = Use { part: part(earlier, results, position), ..from };
            let to = Use { part: part(later, reads, read), ..to };
            let is_early = read == 0 && later.is_guarded()
                || reg.file() == RegFile::Uniform && names_bank(listing, at);
            report(
                if is_early { Dependence::Guard } else { Dependence::ReadAfterWrite },
                reg,
                [from, to],
            );
        }
        if writes.contains(&reg) {
            report(Dependence::WriteAfterWrite, reg, [from, to]);
            *replaced |= u32::from(later.overwrites) << position;
        }
    }
    if earlier.read_bits & later.write_bits != 0 {
        for &reg in writes.iter().filter(|reg| listing.reads(earlier).contains(reg)) {
            report(Dependence::WriteAfterRead, reg, [from, to]);
        }
    }
}

/// Where `regs[position]` lies in the pair of a wide multiply: its result or its addend, which
/// are the last general registers of their lists.
#[inline]
fn part(step: &Step, regs: &[Reg], position: usize) -> Part {
    if step.unit != Unit::WideMultiply {
        return Part::Whole;
    }
    let pair = regs.iter().rposition(|&reg| is_general(reg)).filter(|&high| {
        high > 0 && regs[high].index() % 2 == 1 && regs[high - 1].index() + 1 == regs[high].index()
    });
    match pair {
        Some(high) if position == high => Part::High,
        Some(high) if position + 1 == high => Part::Low,
        _ => Part::Whole,
    }
}

/// Whether the instruction reads a constant from a bank that uniform registers describe.
fn names_bank(listing: &Listing, index: usize) -> bool {
    let mut operands = listing.instr(index).operands();
    operands.any(|operand| {
        matches!(operand.value, Value::Constant(Constant { bank: Bank::Bindless(_), .. }))
    })
}
