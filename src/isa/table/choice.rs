//! Fields whose values stand for modifiers.

use crate::isa::{Field, Modifier, Word};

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

    pub const fn mask(self) -> u128 {
        match self.high {
            Some(high) => self.low.mask() | high.mask(),
            None => self.low.mask(),
        }
    }

    pub const fn width(self) -> u32 {
        self.mask().count_ones()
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

/// What one value of a [`Choice`] means.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    Shown(&'static [Modifier]),
    /// A default, which nvdisasm does not print.
    Implied(&'static [Modifier]),
    Reserved,
}

impl Meaning {
    pub const fn modifiers(self) -> &'static [Modifier] {
        match self {
            Self::Shown(modifiers) | Self::Implied(modifiers) => modifiers,
            Self::Reserved => &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// `None` if the opcode alone says it.
    pub bits: Option<Bits>,
    /// By the field's value; values past the end are reserved.
    pub meanings: &'static [Meaning],
}

impl Choice {
    #[inline]
    pub fn meaning(&self, word: Word) -> Meaning {
        let value = self.bits.map_or(0, |bits| bits.get(word));
        self.meanings.get(value as usize).copied().unwrap_or(Meaning::Reserved)
    }

    pub fn mask(&self) -> u128 {
        self.bits.map_or(0, Bits::mask)
    }

    pub fn has_reserved_values(&self) -> bool {
        self.meanings.len() < 1 << self.mask().count_ones()
            || self.meanings.iter().any(|meaning| matches!(meaning, Meaning::Reserved))
    }
}

/// `choice!(bits(78, 79) => (Rn) Rm Rp Rz)` lists a field's values from 0 up. `(A)` is a default
/// that is not printed, `[A B]` prints as `.A.B`, `_` means nothing and `!` is reserved.
macro_rules! choice {
    ($bits:expr => $($value:tt)+) => {
        Choice { bits: Some($bits), meanings: &[$(choice!(@ $value)),+] }
    };
    (@ !) => { Meaning::Reserved };
    (@ _) => { Meaning::Implied(&[]) };
    (@ ($($name:ident)+)) => { Meaning::Implied(&[$(Modifier::$name),+]) };
    (@ [$($name:ident)+]) => { Meaning::Shown(&[$(Modifier::$name),+]) };
    (@ $name:ident) => { Meaning::Shown(&[Modifier::$name]) };
}

/// A modifier that one bit turns on.
macro_rules! flag {
    ($at:literal => $name:tt) => {
        choice!(bit($at) => _ $name)
    };
}

/// Modifiers that every word of the row has.
macro_rules! always {
    ($($name:ident)+) => {
        Choice { bits: None, meanings: &[choice!(@ [$($name)+])] }
    };
}

pub(super) use {always, choice, flag};
