//! The rarer things that are computed in each lane alone.

use crate::emu::number::narrow::Mode;
use crate::emu::number::packing::Packing;
use crate::emu::number::{Format, Integer, Rounding};

/// Of the words `a`, `b` and `c`.
#[derive(Clone, Copy, Debug)]
pub enum WordFunction {
    Absolute,
    CountOnes,
    ReverseBits,
    LeadingOne {
        signed: bool,
        as_shift: bool,
    },
    /// `b` ones from bit `a` up.
    FieldMask(BitCount),
    /// The low `b` bits of `a`.
    Extend {
        count: BitCount,
        signed: bool,
    },
    /// One word of `c:a`, shifted by `b`.
    Shift(Shift),
    /// The bytes of `c:a` that the nibbles of `b` name or, with patterns, those of pattern `b`.
    Permute(Option<[u16; 4]>),
    /// The lesser of `a` and `c` where the condition holds, and else the greater.
    MinMax {
        signed: bool,
    },
    Extreme(Extreme),
    /// `a + b - c`, for each number of so many bits that the words hold.
    AddPacked {
        bits: u8,
    },
    /// `a + b - c`, clamped to a signed word.
    AddSaturating,
    /// `c` plus the products of `terms` elements of `a` and of `b`, past the `skipped` of `b`.
    DotProduct {
        terms: u8,
        skipped: u8,
        left: Integer,
        right: Integer,
    },
    /// `|a - b| + c`
    Difference {
        signed: bool,
    },
    ByteDifferences {
        kind: Integer,
        accumulates: bool,
    },
    Saturate {
        to: Integer,
        from: Integer,
    },
    /// `a` and `b`, clamped and shifted in below what `c` has from bit `shift` up.
    PackIntegers {
        to: Integer,
        from_floats: Option<Rounding>,
        shift: u8,
    },
    PackFloats(Packing),
    Flush,
    /// The lesser float where the condition holds.
    FloatExtreme {
        flush: bool,
        nan_wins: bool,
    },
    /// The same of the magnitudes, with the sign of the product.
    SignedExtreme {
        flush: bool,
        nan_wins: bool,
    },
    /// Arithmetic on floats in a mode that the host lacks.
    FloatAdd(Mode),
    /// Times two to the power of `scale`.
    FloatMultiply {
        mode: Mode,
        scale: i8,
    },
    FloatFused(Mode),
}

/// How a count of bits above 31 is taken.
#[derive(Clone, Copy, Debug)]
pub enum BitCount {
    Wrapped,
    Clamped,
}

#[derive(Clone, Copy, Debug)]
pub struct Shift {
    pub left: bool,
    pub wraps: bool,
    pub kind: Integer,
    /// The lowest bit of the word that is kept: 0 or 32.
    pub kept: u8,
}

impl Shift {
    #[inline]
    pub fn amount(self, by: u32) -> u32 {
        let bits = u32::from(self.kind.bits);
        if self.wraps { by & (bits - 1) } else { by.min(bits) }
    }
}

/// As [`WordFunction::MinMax`], of `c` and what `first` makes of `a` and `b`.
#[derive(Clone, Copy, Debug)]
pub struct Extreme {
    pub first: First,
    pub signed: bool,
    pub relu: bool,
    /// Of each number that a word holds.
    pub bits: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum First {
    Sum,
    Difference,
    Extreme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Real {
    Narrow(Format),
    Double,
}

impl Real {
    pub const FLOAT: Self = Self::Narrow(Format::F32);
}

/// Every source is widened exactly, and rounded once to the result's type.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub types: Converted,
    pub rounding: Rounding,
    pub flush: bool,
    /// The bit at which the source starts.
    pub shift: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Converted {
    Reals { to: Real, from: Real, integral: bool },
    ToInteger { to: Integer, from: Real, nan: u64 },
    FromInteger { to: Real, from: Integer },
}
