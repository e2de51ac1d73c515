//! Stale values in the operand reuse cache.
//!
//! A flag keeps a register's value for the next instruction that reads the same bank, odd or even,
//! in the same role. Nothing tells the cache that the register was overwritten in between.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Hazard, Side};
use crate::isa::{Decoded, Reg, Reuse, Role, Span, Word};

/// Instructions for which an entry that nothing evicts is followed.
const LIFETIME: u8 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CacheEntry {
    age: u8,
    is_stale: bool,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let mut paths = Paths::new();
    let (words, mut block) = (&side.listing.steps.words()[..side.starts.end()], 0);
    for (at, &bytes) in words.iter().enumerate() {
        let flags = Word::from_bytes(bytes).control().reuse;
        if flags == Reuse::NONE || side.distance_to_change(at).instructions > LIFETIME {
            continue;
        }
        let step = side.listing.steps.at(at);
        while side.starts.range(block).end <= at {
            block += 1;
        }
        if step.unit.has_reuse_flags() {
            for role in Role::ALL.into_iter().filter(|&role| flags.contains(role)) {
                let Some((reg, width)) = step.register_in(role) else {
                    hazards.push(Hazard::new(at, Cause::ReuseOfNothing(role)));
                    continue;
                };
                for reg in (Span { first: reg, count: width }).iter() {
                    follow(
                        side,
                        &mut paths,
                        (block, at),
                        reg,
                        |step| step.register_in(role),
                        hazards,
                    );
                }
            }
        }
    }
    for (at, reg, flag) in side.listing.sparse_products() {
        let step = side.listing.steps.at(at);
        if flag.is_set_in(step.word()) {
            if step.control().yields {
                hazards.push(Hazard::new(at, Cause::IllegalControl));
            }
            let indices = |step: Decoded| Some((step.instr().sparse_indices()?.0, 1));
            follow(side, &mut paths, (side.starts.holding(at), at), reg, indices, hazards);
        }
    }
}

/// Follows the entry that instruction `at` makes for `reg`. `operand` is what reads such entries.
#[inline]
fn follow(
    side: Side,
    paths: &mut Paths<CacheEntry>,
    (block, at): (usize, usize),
    reg: Reg,
    operand: impl Fn(Decoded) -> Option<(Reg, u8)>,
    hazards: &mut Vec<Hazard>,
) {
    if side.listing.steps.at(at).writes().contains(reg) {
        hazards.push(Hazard::new(at, Cause::ReuseOfResult(reg)));
    }
    paths.follow(
        side,
        (block, at),
        CacheEntry { age: 0, is_stale: false },
        |entry, next, later| {
            let hit = entry.pass(later, operand(later), reg);
            if hit == ControlFlow::Break(true) {
                let hazard = Hazard::new(next, Cause::StaleReuse(reg));
                hazards.push(Hazard { earlier: Some(at), ..hazard });
            }
            hit.map_break(drop)
        },
    );
}

impl CacheEntry {
    /// Breaks where the entry for `reg` ends, with whether the instruction gets a stale value.
    #[inline]
    fn pass(&mut self, step: Decoded, operand: Option<(Reg, u8)>, reg: Reg) -> ControlFlow<bool> {
        if let Some((first, count)) = operand {
            let mut read = Span { first, count }.iter();
            if let Some(read) = read.find(|read| read.index() % 2 == reg.index() % 2) {
                return ControlFlow::Break(self.is_stale && read == reg);
            }
        }
        self.age += 1;
        self.is_stale |= step.writes().contains(reg);
        if self.age < LIFETIME { ControlFlow::Continue(()) } else { ControlFlow::Break(false) }
    }
}
