//! Shows that the rewritten code has no hazard that the original lacks.
//!
//! Each finder judges one section by itself, against a model of the hardware. ptxas knows rules
//! beyond that model, so a hazard is only a fault if the same instructions do not have it in the
//! original. The original is searched only once the rewritten code has shown one.

mod changes;
mod claim;
mod control;
mod flights;
mod latency;
mod paths;
mod reuse;
mod scoreboard;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use self::changes::{ChangeMap, ToChange};
use super::Pair;
use super::blocks::Starts;
use super::fault::{FaultKind, Finding};
use super::graph::Graph;
use super::listing::Listing;
use super::values::Origins;
use crate::isa::latency::Dependence;
use crate::isa::{Offset, Op, Reg, Role, Word};

/// One of the two sections.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub listing: &'a Listing<'a>,
    pub starts: &'a Starts,
    pub graph: &'a Graph,
    /// Where it is not the original, if it is the rewritten one.
    pub changes: Option<&'a ChangeMap>,
}

impl Side<'_> {
    /// No distance throughout the original, all of which is searched.
    #[inline]
    fn distance_to_change(&self, index: usize) -> ToChange {
        self.changes.map_or(ToChange::HERE, |changes| changes.from(index))
    }

    /// The block from its first instruction that `is_near` a change.
    #[inline]
    fn near_changes(&self, block: usize, is_near: impl Fn(ToChange) -> bool) -> Range<usize> {
        let mut range = self.starts.range(block);
        if self.is_untouched(block) {
            range.start = range.end
                - range
                    .clone()
                    .rev()
                    .take_while(|&at| is_near(self.distance_to_change(at)))
                    .count();
        }
        range
    }

    #[inline]
    fn is_untouched(&self, block: usize) -> bool {
        self.changes.is_some_and(|changes| changes.spare(block))
    }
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

/// An instruction, such that it is the same in both sections.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Original(Option<usize>),
    /// Those are not matched, so their control bits have to tell them apart.
    Nop(Word),
}

impl Hazard {
    fn new(at: usize, cause: Cause) -> Self {
        Self { at, cause, earlier: None, cycles: (0, 0) }
    }

    fn key(
        &self,
        listing: &Listing,
        origin: impl Fn(usize) -> Option<usize>,
    ) -> (Identity, Cause, Option<Identity>) {
        let identity = |index: usize| match listing.steps.at(index) {
            nop if nop.op == Op::Nop => Identity::Nop(nop.word()),
            _ => Identity::Original(origin(index)),
        };
        (identity(self.at), self.cause, self.earlier.map(identity))
    }

    pub fn describe(&self, listing: &Listing) -> Finding {
        let earlier = self.earlier.map(|at| format!("{} at {}", listing.text(at), Offset::of(at)));
        let earlier = earlier.unwrap_or_default();
        let (cycles, needed) = self.cycles;
        let too_soon = format!("after only {cycles} of the {needed} cycles that {earlier} needs");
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
    let changes = ChangeMap::of(pair, origins);
    for find in FINDERS {
        let (mut found, mut known) = (Vec::new(), Vec::new());
        find(
            Side { listing: new, starts: &blocks.new, graph, changes: Some(&changes) },
            &mut found,
        );
        if found.is_empty() {
            continue;
        }
        find(Side { listing: old, starts: &blocks.old, graph, changes: None }, &mut known);
        let mut closest = FxHashMap::default();
        for hazard in known {
            let least = closest.entry(hazard.key(old, Some)).or_insert(u8::MAX);
            *least = hazard.cycles.0.min(*least);
        }
        found.retain(|hazard| {
            let known = closest.get(&hazard.key(new, |index| origins.of(index)));
            known.is_none_or(|&cycles| hazard.cycles.0 < cycles)
        });
        // One lost wait leaves every later use of the register unguarded: the first says it all.
        found.sort_by_key(|hazard| hazard.at);
        let mut told = FxHashSet::default();
        found.retain(|hazard| told.insert((hazard.cause, hazard.earlier)));
        findings.extend(found.iter().map(|hazard| hazard.describe(new)));
    }
    control::compare(pair, origins, &changes, findings);
}
