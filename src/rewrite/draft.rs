//! New code whose branches still have their old displacements.

use std::ops::Range;

use crate::isa::{Control, Offset, Word, WordBytes};

/// See `OffsetMap` for the three lists of offsets.
pub struct Draft {
    pub words: Vec<WordBytes>,
    pub origins: Vec<Offset>,
    pub entries: Vec<Offset>,
    pub instrs: Vec<Offset>,
    /// The instructions that the original lacks, in order.
    pub added: Vec<Added>,
}

#[derive(Clone, Copy)]
pub struct Added {
    pub at: u32,
    pub ends_block: bool,
}

impl Draft {
    pub fn for_code(instructions: usize, sites: usize) -> Self {
        let room = instructions + sites + instructions / 64 + 16;
        Self {
            words: Vec::with_capacity(room),
            origins: Vec::with_capacity(room),
            entries: Vec::with_capacity(instructions + 1),
            instrs: vec![Offset(0); instructions],
            added: Vec::with_capacity(2 * sites),
        }
    }

    #[inline]
    pub fn end(&self) -> Offset {
        Offset::of(self.words.len())
    }

    #[inline]
    pub fn word(&self, at: usize) -> Word {
        Word::from_bytes(self.words[at])
    }

    #[inline]
    pub fn set(&mut self, at: usize, word: Word) {
        self.words[at] = word.to_bytes();
    }

    #[inline]
    pub fn set_control(&mut self, at: usize, control: Control) {
        self.set(at, self.word(at).with_control(control));
    }

    #[inline]
    pub fn push(&mut self, word: Word, origin: Offset) {
        self.words.push(word.to_bytes());
        self.origins.push(origin);
    }

    /// Notes that the original lacks the last instruction.
    #[inline]
    pub fn mark_added(&mut self) {
        self.added.push(Added { at: self.words.len() as u32 - 1, ends_block: false });
    }

    pub fn end_block(&mut self) {
        if let Some(last) = self.added.last_mut() {
            last.ends_block |= last.at as usize + 1 == self.words.len();
        }
    }

    /// A jump to the next original instruction lands here.
    #[inline]
    pub fn enter(&mut self) {
        self.entries.push(self.end());
    }

    /// Makes the last instruction the one that `old` now names.
    #[inline]
    pub fn name_last(&mut self, old: Offset) {
        self.instrs[old.index()] = Offset::of(self.words.len() - 1);
    }

    /// Takes over the next original instructions as they are.
    pub fn copy(&mut self, words: &[WordBytes]) {
        let from = |start: usize| start..start + words.len();
        let (old, new) = (from(self.entries.len()), from(self.words.len()));
        let offsets = |range: Range<usize>| {
            (range.start as u32..range.end as u32).map(|index| Offset::of(index as usize))
        };
        self.words.extend_from_slice(words);
        self.origins.extend(offsets(old.clone()));
        self.entries.extend(offsets(new));
        self.instrs[old.clone()].copy_from_slice(&self.entries[old]);
    }
}
