//! Lets a scan pass over most words at a glance.

use super::Word;
use super::table::layout::OPCODE;

pub struct OpFilter([bool; Word::OPCODES]);

impl OpFilter {
    /// `wanted` is asked about a word that is nothing but an opcode.
    pub fn new(wanted: impl Fn(Word) -> bool) -> Self {
        Self(std::array::from_fn(|opcode| wanted(Word(0).with(OPCODE, opcode as u64))))
    }

    #[inline]
    pub fn passes(&self, word: Word) -> bool {
        self.0[word.get(OPCODE) as usize]
    }
}
