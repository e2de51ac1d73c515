//! Stale values in the operand reuse cache.
//!
//! A flag keeps a register's value for the next instruction that reads the same bank, odd or even,
//! in the same role. Nothing tells the cache that the register was overwritten in between.

use std::ops::ControlFlow;

use super::paths::Paths;
use super::{Cause, Hazard, Side};
use crate::isa::{Reg, Reuse, Role};

/// Instructions for which an entry that nothing evicts is followed.
const LIFETIME: u8 = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Entry {
    age: u8,
    is_stale: bool,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let (listing, mut paths) = (side.listing, Paths::new());
    for block in 0..side.starts.count() {
        for at in side.starts.range(block) {
            let step = &listing.steps[at];
            let flags = step.word.control().reuse;
            if flags == Reuse::NONE {
                continue;
            }
            let instr = listing.instr(at);
            for role in Role::ALL.into_iter().filter(|&role| flags.contains(role)) {
                let Some((reg, width)) = instr.register_in(role) else {
                    hazards.push(Hazard::new(at, Cause::ReuseOfNothing(role)));
                    continue;
                };
                let is_kept = |other: &Reg| other.index().wrapping_sub(reg.index()) < width.into();
                if listing.writes(step).iter().any(is_kept) {
                    hazards.push(Hazard::new(at, Cause::ReuseOfResult(reg)));
                }
                paths.follow(
                    side,
                    (block, at),
                    Entry { age: 0, is_stale: false },
                    |entry, next| {
                        let read = listing.instr(next).register_in(role);
                        if read.is_some_and(|(read, _)| is_kept(&read)) && entry.is_stale {
                            hazards.push(Hazard {
                                earlier: Some(at),
                                ..Hazard::new(next, Cause::StaleReuse(reg))
                            });
                        }
                        let evicts = |(read, width): (Reg, u8)| {
                            width > 1 || read.index() % 2 == reg.index() % 2
                        };
                        if read.is_some_and(evicts) || entry.age == LIFETIME {
                            return ControlFlow::Break(());
                        }
                        entry.age += 1;
                        entry.is_stale |= listing.writes(&listing.steps[next]).iter().any(is_kept);
                        ControlFlow::Continue(())
                    },
                );
            }
        }
    }
}
