//! Dependent instructions that issue fewer cycles apart than the latency table asks.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Dependence, Hazard, Side};
use crate::isa::latency::Latencies;
use crate::isa::{Field, Reg, Word};
use crate::verify::listing::{Listing, Step};

/// How far a path has come from the earlier instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Distance {
    cycles: u8,
    /// By position, the earlier instruction's writes that something since has replaced.
    replaced: u32,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let latencies = Latencies::of(side.listing.target);
    let reach = |step: &Step, writes: &[Reg]| latencies.reach(step.unit, writes);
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
    reach: impl Fn(&Step, &[Reg]) -> u8,
    mut report: impl FnMut(Hazard),
) {
    let (listing, mut paths) = (side.listing, Paths::new());
    let latencies = Latencies::of(listing.target);
    for block in 0..side.starts.count() {
        for first in side.starts.range(block) {
            let earlier = &listing.steps[first];
            let (reach, cycles) = (reach(earlier, listing.writes(earlier)), stall(earlier));
            if cycles >= reach {
                continue;
            }
            let sets = earlier.word.control().barriers();
            paths.follow(side, (block, first), Distance { cycles, replaced: 0 }, |distance, at| {
                let (later, cycles) = (&listing.steps[at], distance.cycles);
                let mut report = |cause, needed| {
                    report(Hazard { at, cause, earlier: Some(first), cycles: (cycles, needed) });
                };
                if cycles < Latencies::BARRIER && sets.intersects(later.word.control().wait) {
                    report(Cause::EarlyWait, Latencies::BARRIER);
                }
                let shared = earlier.write_bits & (later.read_bits | later.write_bits)
                    | earlier.read_bits & later.write_bits;
                if shared != 0 {
                    let pair = Dependent { listing, latencies, earlier, later };
                    pair.visit(&mut distance.replaced, |dependence, reg, needed| {
                        report(Cause::TooClose(dependence, reg), needed);
                    });
                }
                distance.cycles += stall(later);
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

struct Dependent<'a> {
    listing: &'a Listing<'a>,
    latencies: &'a Latencies,
    earlier: &'a Step,
    later: &'a Step,
}

impl Dependent<'_> {
    #[inline]
    fn visit(&self, replaced: &mut u32, mut report: impl FnMut(Dependence, Reg, u8)) {
        let Self { listing, latencies, earlier, later } = *self;
        let (reads, writes) = (listing.reads(later), listing.writes(later));
        for (position, &reg) in listing.writes(earlier).iter().enumerate().take(32) {
            if *replaced >> position & 1 != 0 {
                continue;
            }
            match reads.iter().position(|&read| read == reg) {
                Some(0) if is_guarded(later) => {
                    report(Dependence::Guard, reg, latencies.guard(earlier.unit));
                }
                Some(_) => {
                    let needed = latencies.read_after_write(earlier.unit, later.unit, reg.file());
                    report(Dependence::ReadAfterWrite, reg, needed);
                }
                None => {}
            }
            if writes.contains(&reg) {
                report(
                    Dependence::WriteAfterWrite,
                    reg,
                    latencies.write_after_write(earlier.unit, later.unit),
                );
                *replaced |= u32::from(later.overwrites) << position;
            }
        }
        if earlier.read_bits & later.write_bits != 0 {
            for &reg in writes.iter().filter(|reg| listing.reads(earlier).contains(reg)) {
                report(
                    Dependence::WriteAfterRead,
                    reg,
                    latencies.write_after_read(earlier.unit, later.unit),
                );
            }
        }
    }
}

#[inline]
fn is_guarded(step: &Step) -> bool {
    const PREDICATE: Field = Field { width: 3, ..Word::GUARD };
    step.word.get(PREDICATE) != 7
}
