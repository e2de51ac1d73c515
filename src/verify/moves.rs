//! Where the instructions of a section went, as far as the proof of its values has shown.

use super::Pair;
use super::blocks::Blocks;
use super::listing::{Listing, Shape};
use super::values::Origins;
use crate::isa::Word;

pub enum Moves {
    /// The section has the same bytes.
    None,
    /// The code has a fault, so nothing can be asked of its records.
    Unknown,
    Known(Box<Map>),
}

pub struct Map {
    blocks: Blocks,
    origins: Origins,
    old: Landmarks,
    new: Landmarks,
}

struct Landmarks {
    instructions: u64,
    /// The instructions of both sections that no split touches or adds.
    fixed: Vec<u32>,
    nops: Vec<u32>,
}

impl Landmarks {
    fn of(listing: &Listing, is_original: impl Fn(usize) -> bool) -> Self {
        let with = |shape| (0..).zip(&listing.steps).filter(move |(_, step)| step.shape == shape);
        let fixed = with(Shape::Other).map(|(at, _)| at).filter(|&at| is_original(at as usize));
        let nops = with(Shape::Nop).map(|(at, _)| at).collect();
        Self { instructions: listing.steps.len() as u64, fixed: fixed.collect(), nops }
    }

    fn fixed_before(&self, index: usize) -> usize {
        self.fixed.partition_point(|&at| (at as usize) < index)
    }
}

const BYTES: u64 = Word::BYTES as u64;

impl Moves {
    pub(super) fn of(pair: Pair, origins: Origins) -> Self {
        let old = Landmarks::of(&pair.old, |_| true);
        let new = Landmarks::of(&pair.new, |index| origins.of(index).is_some());
        Self::Known(Box::new(Map { blocks: pair.blocks, origins, old, new }))
    }

    /// Whether a range that started or ended at `old` may now do so at `new`. Within a block the
    /// halves of a site may lie on either side, so only the other instructions are counted.
    pub fn is_boundary(&self, old: u64, new: u64) -> bool {
        self.judge(old, new, |map, old, new| {
            let Blocks { old: was, new: now, .. } = &map.blocks;
            if old >= map.old.instructions {
                return new.checked_sub(map.new.instructions) == Some(old - map.old.instructions);
            }
            let (old, new) = (old as usize, new.min(map.new.instructions + 1) as usize);
            match map.blocks.moved(old) {
                _ if old >= was.end() => (now.end()..=map.new.instructions as usize).contains(&new),
                Some(moved) => moved == new,
                None => {
                    let block = now.range(was.holding(old));
                    (block.start..=block.end).contains(&new)
                        && map.old.fixed_before(old) == map.new.fixed_before(new)
                }
            }
        })
    }

    /// Whether the instruction at `new` is the one that was at `old`, or a half of it.
    pub fn is_instruction(&self, old: u64, new: u64) -> bool {
        self.judge(old, new, |map, was, now| {
            let is_nop = |side: &Landmarks, at: u64| {
                u32::try_from(at).is_ok_and(|at| side.nops.binary_search(&at).is_ok())
            };
            map.origins.of(now as usize) == Some(was as usize)
                || is_nop(&map.old, was) && is_nop(&map.new, now) && self.is_boundary(old, new)
        })
    }

    /// The offset of the original that the instruction at `new` comes from, if that is known.
    pub fn origin(&self, new: u64) -> Option<u64> {
        match self {
            Self::None => Some(new),
            Self::Unknown => None,
            Self::Known(map) => Some(map.origins.of((new / BYTES) as usize)? as u64 * BYTES),
        }
    }

    /// Gives `ask` the two as numbers of instructions.
    fn judge(&self, old: u64, new: u64, ask: impl FnOnce(&Map, u64, u64) -> bool) -> bool {
        match self {
            Self::None => old == new,
            Self::Unknown => true,
            Self::Known(map) => old % BYTES == new % BYTES && ask(map, old / BYTES, new / BYTES),
        }
    }
}
