//! Where numbers lie in a word, and which generations a piece of the table applies to.

use crate::isa::{Field, Generation, Word};

/// A number kept in one field, or in two with the low part first.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    low: Field,
    high: Option<Field>,
}

/// Bits `low` to `high`, both included.
pub const fn bits(low: u8, high: u8) -> Bits {
    Bits { low: Field::bits(low, high), high: None }
}

pub const fn bit(at: u8) -> Bits {
    bits(at, at)
}

impl Bits {
    /// Continues the number in bits `low` to `high`.
    pub const fn then(self, low: u8, high: u8) -> Self {
        assert!(self.high.is_none());
        Self { high: Some(Field::bits(low, high)), ..self }
    }

    pub const fn of(field: Field) -> Self {
        Self { low: field, high: None }
    }

    /// For a number in one piece.
    pub const fn field(self) -> Field {
        assert!(self.high.is_none());
        self.low
    }

    pub fn fields(self) -> impl Iterator<Item = Field> {
        std::iter::once(self.low).chain(self.high)
    }

    pub const fn mask(self) -> u128 {
        match self.high {
            Some(high) => self.low.mask() | high.mask(),
            None => self.low.mask(),
        }
    }

    #[inline]
    pub fn get(self, word: Word) -> u64 {
        word.get(self.low) | self.high.map_or(0, |high| word.get(high) << self.low.width)
    }

    #[inline]
    pub fn get_signed(self, word: Word) -> i64 {
        match self.high {
            Some(high) => word.get_signed(high) << self.low.width | word.get(self.low) as i64,
            None => word.get_signed(self.low),
        }
    }

    /// `None` if `value` does not fit.
    pub fn holding(self, value: u64) -> Option<Pattern> {
        Some(Pattern::ANY.and(self, value)).filter(|bits| self.get(bits.word()) == value)
    }

    pub fn holding_signed(self, value: i64) -> Option<Pattern> {
        Some(Pattern::ANY.and(self, value as u64))
            .filter(|bits| self.get_signed(bits.word()) == value)
    }

    /// Bits of `value` that do not fit are dropped.
    pub const fn put(self, word: Word, value: u64) -> Word {
        let value = value as u128;
        let mut placed = value << self.low.low & self.low.mask();
        if let Some(high) = self.high {
            placed |= value >> self.low.width << high.low & high.mask();
        }
        Word(word.0 & !self.mask() | placed)
    }
}

/// Bits that must hold given values.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub mask: u128,
    pub value: u128,
}

impl Pattern {
    pub const ANY: Self = Self { mask: 0, value: 0 };

    pub const fn of(word: Word, mask: u128) -> Self {
        Self { mask, value: word.0 & mask }
    }

    /// With zeros in the bits that it leaves free.
    pub const fn word(self) -> Word {
        Word(self.value)
    }

    pub const fn applied_to(self, word: Word) -> Word {
        Word(word.0 & !self.mask | self.value)
    }

    pub const fn within(self, mask: u128) -> Self {
        Self::of(self.word(), self.mask & mask)
    }

    pub const fn and_bit(self, at: u8) -> Self {
        self.and(bit(at), 1)
    }

    /// `None` if the two disagree about a bit.
    pub fn joined(self, other: Self) -> Option<Self> {
        ((self.value ^ other.value) & self.mask & other.mask == 0).then(|| self.with(other))
    }

    pub const fn and(self, bits: Bits, value: u64) -> Self {
        self.with(Self { mask: bits.mask(), value: bits.put(Word(0), value).0 })
    }

    /// Where both fix a bit, `other` counts.
    pub const fn with(self, other: Self) -> Self {
        Self { mask: self.mask | other.mask, value: self.value & !other.mask | other.value }
    }

    #[inline]
    pub const fn matches(self, word: Word) -> bool {
        word.0 & self.mask == self.value
    }
}

/// A range of generations, both ends included.
#[derive(Clone, Copy, Debug)]
pub struct Era {
    pub first: Generation,
    pub last: Generation,
}

impl Era {
    pub const ALWAYS: Self = Self { first: Generation::Sm70, last: Generation::Sm120 };

    pub fn contains(self, generation: Generation) -> bool {
        (self.first..=self.last).contains(&generation)
    }
}

/// Gives a type with an `era` field the means to narrow it.
macro_rules! dated {
    ($type:ty) => {
        impl $type {
            pub const fn since(mut self, first: crate::isa::Generation) -> Self {
                self.era.first = first;
                self
            }

            pub const fn until(mut self, last: crate::isa::Generation) -> Self {
                self.era.last = last;
                self
            }
        }
    };
}

pub(super) use dated;
