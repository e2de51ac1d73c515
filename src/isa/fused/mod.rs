//! Fused multiply-adds, `d = A * B + C`: telling them from other words, and cutting one in two.

mod encoding;
mod halves;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use arrayvec::ArrayVec;
use encoding::*;
pub use halves::{Half, Halves};

use super::table::Form;
use super::{Field, Generation, Reg, RegFile, Target, Word};
use crate::isa::IsaError;

/// The number format of a fused multiply-add.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// FFMA, and its uniform and packed kin.
    F32,
    /// DFMA.
    F64,
    /// HFMA2, on halves or bfloat16.
    F16,
}

impl Precision {
    pub(crate) const ALL: [Self; 3] = [Self::F32, Self::F64, Self::F16];

    const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F16 => "f16",
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Precision {
    type Err = IsaError;

    fn from_str(name: &str) -> Result<Self, IsaError> {
        let named = Self::ALL.into_iter().find(|precision| precision.name() == name);
        named.ok_or_else(|| IsaError::NoSuchPrecision { name: name.into() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fused {
    Site(Precision),
    /// No multiply and add match it: FHFMA, which mixes halves and floats, and `HFMA2.OOB`.
    Unsplittable,
    /// An HFMA2 that is only a move, a multiply or an add.
    Idiom,
}

#[inline]
pub fn classify(word: Word, target: &Target) -> Option<Fused> {
    Fma::parse(word, target).map(Fma::classify)
}

/// What slot 32 holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Slot32 {
    Register,
    Immediate,
    Constant,
    Uniform,
}

#[derive(Clone, Copy)]
pub struct Fma {
    word: Word,
    encoding: &'static FmaEncoding,
    generation: Generation,
    slot_32: Slot32,
    /// The half whose operand slot 32 holds. The other's is the register in slot 64.
    slot_32_for: Half,
}

impl Fma {
    #[inline]
    pub fn parse(word: Word, target: &Target) -> Option<Self> {
        let encoding = FmaEncoding::of(word, target.generation)?;
        let (slot_32, slot_32_for) = match Form::numbered(word.get(FORM))? {
            Form::Registers => (Slot32::Register, Half::Multiply),
            Form::ImmediateC => (Slot32::Immediate, Half::Add),
            Form::ConstantC => (Slot32::Constant, Half::Add),
            Form::ImmediateB => (Slot32::Immediate, Half::Multiply),
            Form::ConstantB => (Slot32::Constant, Half::Multiply),
            Form::UniformB => (Slot32::Uniform, Half::Multiply),
            Form::UniformC => (Slot32::Uniform, Half::Add),
        };
        Some(Self { word, encoding, generation: target.generation, slot_32, slot_32_for })
    }

    fn classify(self) -> Fused {
        let FmaEncoding { precision, width, .. } = *self.encoding;
        match precision {
            Precision::F16 if self.is_half_idiom() => Fused::Idiom,
            Precision::F16 if self.mixes_in_floats() || self.tests_bounds() => Fused::Unsplittable,
            Precision::F32
                if width == 1
                    && self.generation >= Generation::Sm100
                    && self.word.is_set(MIXED_PRECISION) =>
            {
                Fused::Unsplittable
            }
            _ => Fused::Site(precision),
        }
    }

    fn is_half_idiom(self) -> bool {
        let zero = |field| self.register(field).is_none();
        let factor_is_zero = self.register_slot(Half::Multiply).is_some_and(zero);
        let adds_negative_zero = self.slot_32_for == Half::Multiply
            && zero(REGISTER_64)
            && self.word.is_set(HALF_NEGATE_64);
        const SIGNS: u64 = 0x8000_8000;
        let factor_is_one = (self.slot_32, self.slot_32_for) == (Slot32::Immediate, Half::Multiply)
            && self.word.get(SLOT_32) & !SIGNS == self.half_ones();
        zero(SOURCE_A) && factor_is_zero || adds_negative_zero || factor_is_one
    }

    /// 1.0 in both lanes.
    fn half_ones(self) -> u64 {
        if self.word.is_set(HALF_BFLOAT) { 0x3f80_3f80 } else { 0x3c00_3c00 }
    }

    /// `HFMA2.OOB` gives zero for the NaN that marks a tensor element as out of bounds.
    fn tests_bounds(self) -> bool {
        self.word.is_set(FMZ) && self.word.is_set(FTZ)
    }

    fn mixes_in_floats(self) -> bool {
        let float = |lanes| self.word.get(lanes) == HALF_LANE_FLOAT;
        self.word.is_set(HALF_FLOAT_RESULT)
            || float(HALF_LANES_A)
            || float(HALF_LANES_64)
            || self.slot_32 != Slot32::Immediate && float(HALF_LANES_32)
    }

    pub fn precision(self) -> Precision {
        self.encoding.precision
    }

    /// The file of the destination, and so of the product.
    pub fn file(self) -> RegFile {
        self.encoding.file
    }

    /// Registers that the product takes, aligned to their number.
    pub fn width(self) -> u8 {
        self.encoding.width
    }

    pub fn destination(self) -> Option<Reg> {
        self.register(DESTINATION)
    }

    /// The half that takes the constant or immediate, and with it any relocation.
    pub fn relocated_half(self) -> Half {
        self.slot_32_for
    }

    /// The destination, if the product may go there: it must exist, and not be or receive the addend.
    pub fn destination_for_product(self) -> Option<Reg> {
        let addend = self.register_slot(Half::Add).and_then(|slot| self.register(slot));
        let overlaps = |d: Reg, c: Reg| d.index().abs_diff(c.index()) < self.width().into();
        self.destination()
            .filter(|&d| !addend.is_some_and(|c| overlaps(d, c)) && !self.loads_addend())
    }

    /// What one half reads, apart from the guard and the product. A scalar that is broadcast to
    /// a pair counts as the pair.
    #[inline(always)]
    pub fn sources(self, half: Half) -> ArrayVec<Reg, 4> {
        let mut sources = ArrayVec::new();
        let mut add = |first: Option<Reg>, width: u8| {
            let Some(first) = first else { return };
            sources.push(first);
            if width == 2 {
                sources.extend(first.plus(1));
            }
        };
        if half == Half::Multiply {
            add(self.register(SOURCE_A), self.width());
        }
        match self.register_slot(half) {
            Some(slot) => add(self.register(slot), self.width()),
            None if self.slot_32 == Slot32::Uniform => add(self.uniform_in_slot_32(), self.width()),
            None if self.is_bindless() => add(self.uniform_in_slot_32(), 2),
            None => {}
        }
        sources
    }

    /// `cx[URn][offset]`: the bank is named by a pair of uniform registers.
    fn is_bindless(self) -> bool {
        self.slot_32 == Slot32::Constant && self.word.is_set(UNIFORM)
    }

    fn uniform_in_slot_32(self) -> Option<Reg> {
        let field =
            if self.generation >= Generation::Sm100 { REGISTER_32 } else { SHORT_UNIFORM_32 };
        let number = self.word.get(field);
        Reg::new(RegFile::Uniform, number as u16).filter(|_| number != Word(!0).get(field))
    }

    /// Where the half's own operand, B or C, lies if it is an ordinary register.
    #[inline]
    fn register_slot(self, half: Half) -> Option<Field> {
        if half != self.slot_32_for {
            Some(REGISTER_64)
        } else {
            (self.slot_32 == Slot32::Register).then_some(REGISTER_32)
        }
    }

    #[inline]
    fn register(self, field: Field) -> Option<Reg> {
        Reg::new(self.encoding.file, self.word.get(field) as u16)
    }
}
