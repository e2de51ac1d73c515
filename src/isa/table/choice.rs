//! Fields whose values stand for modifiers.

use super::bits::{Bits, Era, Pattern, dated};
use crate::isa::{Field, Modifier, Word};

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
    pub era: Era,
}

dated!(Choice);

impl Choice {
    #[inline]
    pub fn meaning(&self, word: Word) -> Meaning {
        let value = self.bits.map_or(0, |bits| bits.get(word));
        self.meanings.get(value as usize).copied().unwrap_or(Meaning::Reserved)
    }

    /// The bits of each value that is not reserved, with its meaning.
    pub fn values(self) -> impl Iterator<Item = (Pattern, Meaning)> {
        let bits =
            move |value| self.bits.map_or(Pattern::ANY, |bits| Pattern::ANY.and(bits, value));
        let all = (0..).zip(self.meanings).map(move |(value, &meaning)| (bits(value), meaning));
        all.filter(|(_, meaning)| !matches!(meaning, Meaning::Reserved))
    }

    /// For a choice in one piece.
    pub const fn field(self) -> Field {
        self.bits.expect("the choice has a field").field()
    }

    /// The first value that prints as `modifier` alone, or with `None` as nothing.
    pub const fn value_of(self, modifier: Option<Modifier>) -> u64 {
        let mut value = 0;
        loop {
            match (self.meanings[value], modifier) {
                (Meaning::Shown(&[own]), Some(wanted)) if own as u16 == wanted as u16 => break,
                (Meaning::Implied(_), None) => break,
                _ => value += 1,
            }
        }
        value as u64
    }

    /// For a modifier that one bit of the choice turns on.
    pub const fn flag_of(self, modifier: Modifier) -> Field {
        let bits = self.bits.expect("the choice has a field");
        let flag = bits.put(Word(0), self.value_of(Some(modifier))).0;
        assert!(flag.is_power_of_two());
        Field::bit(flag.trailing_zeros() as u8)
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
        Choice { bits: Some($bits), meanings: &[$(choice!(@ $value)),+], era: Era::ALWAYS }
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
        Choice { bits: None, meanings: &[choice!(@ [$($name)+])], era: Era::ALWAYS }
    };
}

pub(in crate::isa::table) use {always, choice, flag};
