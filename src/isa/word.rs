//! The 128-bit instruction word, its bit fields, and its place in a code section.

use std::fmt;

use super::table::layout::OPCODE;

/// `width` bits from bit `low`, counted in the little-endian word. At most 64 wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub low: u8,
    pub width: u8,
}

impl Field {
    /// Bits `low` to `high`, both included.
    pub const fn bits(low: u8, high: u8) -> Self {
        Self { low, width: high - low + 1 }
    }

    pub const fn bit(at: u8) -> Self {
        Self::bits(at, at)
    }

    pub const fn mask(self) -> u128 {
        ((1 << self.width) - 1) << self.low
    }
}

/// A word as a file holds it.
pub type WordBytes = [u8; Word::BYTES];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Word(pub u128);

impl Word {
    pub const BYTES: usize = 16;
    pub const OPCODES: usize = 1 << OPCODE.width;

    /// The whole words of a code section.
    pub fn all_in(
        code: &[u8],
    ) -> impl ExactSizeIterator<Item = Word> + DoubleEndedIterator + Clone {
        code.as_chunks().0.iter().map(|bytes| Word::from_bytes(*bytes))
    }

    #[inline]
    pub const fn from_bytes(bytes: WordBytes) -> Self {
        Self(u128::from_le_bytes(bytes))
    }

    #[inline]
    pub const fn to_bytes(self) -> WordBytes {
        self.0.to_le_bytes()
    }

    #[inline]
    pub(super) const fn get(self, field: Field) -> u64 {
        (self.0 >> field.low) as u64 & (u64::MAX >> (64 - field.width))
    }

    #[inline]
    pub(super) const fn get_signed(self, field: Field) -> i64 {
        let spare = 64 - field.width;
        (self.get(field) << spare) as i64 >> spare
    }

    #[inline]
    pub(super) const fn is_set(self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// The caller checks that the value fits.
    #[inline]
    #[must_use]
    pub(super) const fn with(self, field: Field, value: u64) -> Self {
        debug_assert!((value as u128) >> field.width == 0);
        Self(self.0 & !field.mask() | (value as u128) << field.low & field.mask())
    }
}

/// Bytes from the start of a code section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Offset(pub(crate) u32);

impl Offset {
    pub const fn bytes(self) -> u32 {
        self.0
    }

    /// The offset of a section's instruction number `index`.
    pub(crate) const fn of(index: usize) -> Self {
        Self((index * Word::BYTES) as u32)
    }

    pub(crate) const fn index(self) -> usize {
        self.0 as usize / Word::BYTES
    }

    pub(crate) const fn is_aligned(self) -> bool {
        (self.0 as usize).is_multiple_of(Word::BYTES)
    }

    pub(crate) const fn next(self) -> Self {
        Self(self.0 + Word::BYTES as u32)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
