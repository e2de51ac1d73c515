//! What passes over every instruction read from a word without decoding it.

use super::Word;
use super::table::float::{ROUNDING, SAT};
use super::table::layout::IMMEDIATE;

impl Word {
    /// The immediate of a `MOV` or of arithmetic that has one. Of any other word it means nothing.
    #[inline]
    pub fn immediate(self) -> u32 {
        self.get(const { IMMEDIATE.field() }) as u32
    }

    /// For a word that has an [`Self::immediate`].
    #[inline]
    #[must_use]
    pub fn with_immediate(self, bits: u32) -> Self {
        self.with(const { IMMEDIATE.field() }, bits.into())
    }

    /// For an addition, multiplication or FMA of floats or doubles: whether it is `.RM`, `.RP` or `.RZ`.
    #[inline]
    pub fn has_directed_rounding(self) -> bool {
        self.is_set(const { ROUNDING.field() })
    }

    /// For the same instructions: whether it is `.SAT`.
    #[inline]
    pub fn saturates(self) -> bool {
        self.is_set(const { SAT.field() })
    }
}
