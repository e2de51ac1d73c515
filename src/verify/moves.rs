//! Where the instructions of a section went, as far as the proof of its values has shown.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::listing::Shape;
use super::values::Origins;
use crate::cubin::Code;
use crate::isa::{Generation, Op, OpFilter, Target, Word};

pub enum Moves<'a> {
    /// The section has the same bytes.
    None,
    /// The code has a fault, so nothing can be asked of its records.
    Unknown,
    Known(Box<Map<'a>>),
}

pub struct Map<'a> {
    old: &'a Code<'a>,
    new: &'a Code<'a>,
    kinds: &'static ShapeFilters,
    blocks: Blocks,
    origins: Origins,
    /// For the blocks that were asked about, in the original and now: [`counts_before`].
    fixed: Mutex<FxHashMap<usize, [Vec<u32>; 2]>>,
}

/// Tells instructions apart once their listings are gone.
struct ShapeFilters {
    nops: OpFilter,
    others: OpFilter,
}

impl ShapeFilters {
    fn of(target: &Target) -> &'static Self {
        static ALL: [OnceLock<Box<ShapeFilters>>; Generation::COUNT] =
            [const { OnceLock::new() }; _];
        let with =
            |shape| OpFilter::new(|word| Op::peek(word, target).map(Shape::of_op) == Some(shape));
        ALL[target.generation as usize]
            .get_or_init(|| Box::new(Self { nops: with(Shape::Nop), others: with(Shape::Other) }))
    }
}

#[inline]
fn has_at(code: &Code, index: usize, kind: &OpFilter) -> bool {
    code.bytes.as_chunks().0.get(index).is_some_and(|&bytes| kind.passes(Word::from_bytes(bytes)))
}

impl Map<'_> {
    /// Whether as many instructions that no split touches or adds come before both places.
    fn is_as_far_into(&self, block: usize, old: usize, new: usize) -> bool {
        let (was, now) = (self.blocks.old.range(block), self.blocks.new.range(block));
        let is_other = |code, index| has_at(code, index, &self.kinds.others);
        let mut fixed = self.fixed.lock().unwrap_or_else(PoisonError::into_inner);
        let [before_old, before_new] = fixed.entry(block).or_insert_with(|| {
            [
                counts_before(was.clone(), |at| is_other(self.old, at)),
                counts_before(now.clone(), |at| {
                    is_other(self.new, at) && self.origins.of(at).is_some()
                }),
            ]
        });
        new.checked_sub(now.start).and_then(|new| before_new.get(new))
            == Some(&before_old[old - was.start])
    }
}

/// For each instruction of a block, and for its end: how many before it count.
fn counts_before(block: Range<usize>, counts: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut count = 0;
    let running = block.map(|index| {
        count += u32::from(counts(index));
        count
    });
    [0].into_iter().chain(running).collect()
}

const BYTES: u64 = Word::BYTES as u64;

impl<'a> Moves<'a> {
    pub fn of(
        [old, new]: [&'a Code; 2],
        target: &Target,
        blocks: Blocks,
        origins: Origins,
    ) -> Self {
        let kinds = ShapeFilters::of(target);
        Self::Known(Box::new(Map { old, new, kinds, blocks, origins, fixed: Mutex::default() }))
    }

    /// Whether a range that started or ended at `old` may now do so at `new`. Within a block the
    /// halves of a site may lie on either side, so only the other instructions are counted.
    pub fn is_boundary(&self, old: u64, new: u64) -> bool {
        self.judge(old, new, |map, old, new| {
            let Blocks { old: was, new: now, .. } = &map.blocks;
            let [old_count, new_count] = [map.old, map.new].map(|code| code.words().len() as u64);
            if old >= old_count {
                return new.checked_sub(new_count) == Some(old - old_count);
            }
            let (old, new) = (old as usize, new.min(new_count + 1) as usize);
            match map.blocks.moved(old) {
                _ if old >= was.end() => (now.end()..=new_count as usize).contains(&new),
                Some(moved) => moved == new,
                None => map.is_as_far_into(was.holding(old), old, new),
            }
        })
    }

    /// Whether the instruction at `new` is the one that was at `old`, or a half of it.
    pub fn is_instruction(&self, old: u64, new: u64) -> bool {
        self.judge(old, new, |map, was, now| {
            let is_nop = |code, at: u64| has_at(code, at as usize, &map.kinds.nops);
            map.origins.of(now as usize) == Some(was as usize)
                || is_nop(map.old, was) && is_nop(map.new, now) && self.is_boundary(old, new)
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
