//! Shows that the rewritten code has no hazard that the original lacks.
//!
//! Each finder judges one section by itself, against a model of the hardware. ptxas knows rules
//! beyond that model, so a hazard is only a fault if the same instructions do not have it in the
//! original. The original is searched only once the rewritten code has shown one.

mod control;
mod latency;
mod paths;
mod reuse;
mod scoreboard;
#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Pair;
use super::blocks::Starts;
use super::fault::{FaultKind, Finding};
use super::graph::Graph;
use super::listing::Listing;
use super::values::Origins;
use crate::isa::latency::Dependence;
use crate::isa::{Offset, Reg, Role};

/// One of the two sections.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub listing: &'a Listing<'a>,
    pub starts: &'a Starts,
    pub graph: &'a Graph,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// A scoreboarded instruction may still write the register.
    InFlightWrite(Reg),
    /// A scoreboarded instruction may not have read the register yet.
    InFlightRead(Reg),
    TooClose(Dependence, Reg),
    /// A result is not ready for whatever another section starts with.
    LeavesTooSoon(Reg),
    /// A wait comes before the barrier counts the instruction that sets it.
    EarlyWait,
    StaleReuse(Reg),
    /// A reuse flag on a register that the instruction overwrites.
    ReuseOfResult(Reg),
    ReuseOfNothing(Role),
    IllegalControl,
}

#[derive(Clone, Copy, Debug)]
pub struct Hazard {
    pub at: usize,
    pub cause: Cause,
    /// The instruction that it depends on, where the finder knows.
    pub earlier: Option<usize>,
    /// Cycles from that one, and how many are needed.
    pub cycles: (u8, u8),
}

impl Hazard {
    fn new(at: usize, cause: Cause) -> Self {
        Self { at, cause, earlier: None, cycles: (0, 0) }
    }

    pub fn describe(&self, listing: &Listing) -> Finding {
        let earlier = self.earlier.map(|at| format!("{} at {}", listing.text(at), Offset::of(at)));
        let earlier = earlier.unwrap_or_default();
        let too_soon = format!("{} cycles after {earlier}, not {}", self.cycles.0, self.cycles.1);
        let (kind, what) = match self.cause {
            Cause::InFlightWrite(reg) => (
                FaultKind::Scoreboard,
                format!("does not wait for an earlier instruction to write {reg}"),
            ),
            Cause::InFlightRead(reg) => (
                FaultKind::Scoreboard,
                format!("does not wait for an earlier instruction to read {reg}"),
            ),
            Cause::TooClose(Dependence::ReadAfterWrite | Dependence::Guard, reg) => {
                (FaultKind::Latency, format!("reads {reg} {too_soon}"))
            }
            Cause::TooClose(_, reg) => (FaultKind::Latency, format!("overwrites {reg} {too_soon}")),
            Cause::LeavesTooSoon(reg) => (FaultKind::Latency, format!("hands on {reg} {too_soon}")),
            Cause::EarlyWait => (FaultKind::Latency, format!("waits for a barrier {too_soon}")),
            Cause::StaleReuse(reg) => (
                FaultKind::Reuse,
                format!("gets the overwritten {reg} that {earlier} left in the reuse cache"),
            ),
            Cause::ReuseOfResult(reg) => {
                (FaultKind::Reuse, format!("keeps {reg} for reuse, but overwrites it"))
            }
            Cause::ReuseOfNothing(role) => (
                FaultKind::Reuse,
                format!("has the reuse flag of operand {role:?}, which is no register"),
            ),
            Cause::IllegalControl => (
                FaultKind::Encoding,
                "has a stall, yield, barrier or reuse bits that do not go together".into(),
            ),
        };
        listing.blame(self.at, kind, what)
    }
}

type Finder = fn(Side, &mut Vec<Hazard>);

pub const FINDERS: [Finder; 4] =
    [control::find_illegal, scoreboard::find, latency::find, reuse::find];

pub fn check(pair: &Pair, origins: &Origins, findings: &mut Vec<Finding>) {
    let Pair { old, new, blocks, graph } = pair;
    for find in FINDERS {
        let (mut found, mut known) = (Vec::new(), Vec::new());
        find(Side { listing: new, starts: &blocks.new, graph }, &mut found);
        if found.is_empty() {
            continue;
        }
        find(Side { listing: old, starts: &blocks.old, graph }, &mut known);
        let mut closest = FxHashMap::default();
        for Hazard { at, cause, earlier, cycles: (cycles, _) } in known {
            let least = closest.entry((Some(at), cause, earlier.map(Some))).or_insert(cycles);
            *least = cycles.min(*least);
        }
        found.retain(|hazard| {
            let key =
                (origins.of(hazard.at), hazard.cause, hazard.earlier.map(|at| origins.of(at)));
            closest.get(&key).is_none_or(|&cycles| hazard.cycles.0 < cycles)
        });
        // One lost wait leaves every later use of the register unguarded: the first says it all.
        found.sort_by_key(|hazard| hazard.at);
        let mut told = FxHashSet::default();
        found.retain(|hazard| told.insert((hazard.cause, hazard.earlier)));
        findings.extend(found.iter().map(|hazard| hazard.describe(new)));
    }
    control::compare(pair, origins, findings);
}
