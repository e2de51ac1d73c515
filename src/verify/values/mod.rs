//! Shows that each block of the rewritten code computes what the original's does.
//!
//! Both blocks run on symbols. The original gives each result a new number. A rewritten instruction
//! gets the same number only if it is the same operation on the same numbers; a multiply and an add
//! together may stand for a fused instruction. Since writes to one register keep their order, the
//! only instruction that it can be is the original's next writer of its destination, and no search
//! is needed. Registers that the blocks leave different must be dead.

mod arithmetic;
mod explain;
mod matcher;
mod recipe;
mod registers;
mod spills;

use std::cell::LazyCell;
use std::ops::Range;

use super::Pair;
use super::convention::{Convention, stack_pointer_load};
use super::fault::{FaultKind, Finding};
use super::liveness::{Liveness, Usage};
use crate::isa::{Offset, Reg, RegSet};
use matcher::Matcher;
pub use spills::StackUse;

/// Equal numbers stand for equal values. A register's index is its value on entry to the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ValueNumber(u32);

impl ValueNumber {
    const NONE: Self = Self(u32::MAX);
}

/// For each rewritten instruction, the original that it is, or is half of.
pub struct Origins(Vec<u32>);

impl Origins {
    const INSERTED: u32 = u32::MAX;

    /// `None` for `NOP`s, spills and the padding.
    #[inline]
    pub fn of(&self, new: usize) -> Option<usize> {
        self.0.get(new).filter(|&&old| old != Self::INSERTED).map(|&old| old as usize)
    }

    #[inline]
    fn set(&mut self, new: usize, old: usize) {
        self.0[new] = old as u32;
    }
}

pub struct Matched {
    pub origins: Origins,
    pub spills: StackUse,
    /// At least the general registers of the original's instructions, and of those that it lacks.
    pub named_before: RegSet,
    pub named_anew: RegSet,
}

/// `addresses` are the original's `MOV`s of code addresses.
pub fn check(pair: &Pair, addresses: &[usize], largest_count: u8) -> Result<Matched, Vec<Finding>> {
    let usage = Usage::of(pair);
    let convention = Convention::of(&pair.old, usage.written, largest_count);
    let liveness = LazyCell::new(|| Liveness::of(pair, &usage, &convention));
    let has_stack =
        LazyCell::new(|| !pair.old.code.is_kernel || stack_pointer_load(&pair.old).is_some());
    let (mut matcher, mut findings) = (Matcher::new(pair), Vec::new());
    let mut explained = 0;
    for block in 0..pair.blocks.count() {
        let (was, now) = (pair.blocks.old.range(block), pair.blocks.new.range(block));
        match matcher.run(was, now.clone()) {
            Ok(different) if different.is_empty() => {}
            Ok(different) => {
                // A debugger or a trap handler may need the stack pointer at any time.
                let mut live = liveness.after(block);
                if different.contains(Reg::STACK_POINTER) && *has_stack {
                    live.insert(Reg::STACK_POINTER);
                }
                if different.intersects(&live) {
                    let lost = (different & live).iter();
                    findings.extend(lost.map(|reg| clobbered(pair, now.clone(), reg)));
                }
            }
            Err(_) if block < explained => {}
            Err(mismatch) => {
                let is_early = findings.len() < explain::TRIES;
                let label = is_early.then(|| explain::stale_label(pair, block)).flatten();
                explained = label.map_or(0, |label| label + 1);
                findings.push(match label {
                    Some(label) => pair.blocks.blame_label(label, &pair.new),
                    None => explain::mismatch(pair, &mismatch, addresses),
                });
            }
        }
    }
    if findings.is_empty() { Ok(matcher.finish(usage.named)) } else { Err(findings) }
}

fn clobbered(pair: &Pair, block: Range<usize>, reg: Reg) -> Finding {
    let new = &pair.new;
    match block.clone().rfind(|&index| new.steps.at(index).writes().contains(reg)) {
        Some(index) => {
            let what = format!("leaves another value than the original in {reg}, which is live");
            new.blame(index, FaultKind::Value, what)
        }
        None => FaultKind::Value.at(Offset::of(block.start), format!("{reg} is no longer written")),
    }
}
