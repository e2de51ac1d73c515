//! Encodes the multiply and the add that a fused instruction becomes.

use super::encoding::*;
use super::{Fma, Kind, Precision};
use crate::isa::{Control, Field, Generation, Reg, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    Multiply,
    Add,
}

/// `product = A * B` and `d = product + C`, with their control bits still to be set.
#[derive(Clone, Copy, Debug)]
pub struct Halves {
    pub multiply: Word,
    pub add: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Inexpressible {
    #[error("it has bits set whose meaning is unknown")]
    UnknownBits,
    #[error("this target has no add with its modifiers and a constant addend")]
    ConstantAddend,
}

const ZERO_REGISTER: u64 = 255;

impl Fma {
    pub fn halves(self, product: Reg) -> Result<Halves, Inexpressible> {
        if self.word.0 & !self.understood_bits() != 0 {
            return Err(Inexpressible::UnknownBits);
        }
        let Self { word, encoding, .. } = self;
        let product = u64::from(product.number());
        let multiply = Word(
            word.0 & (Word::GUARD.mask() | SOURCE_A.mask() | encoding.multiply_bits)
                | encoding.multiply_sets,
        )
        .with(DESTINATION, product);
        let add = Word(
            word.0
                & (Word::GUARD.mask()
                    | DESTINATION.mask()
                    | PROFILING_TAG.mask()
                    | encoding.add_bits),
        )
        .with(SOURCE_A, product);
        // FMZ implies FTZ, and only a multiply has it.
        let add = if word.is_set(FMZ) { add.with(FTZ, 1) } else { add };

        let mut multiply =
            self.with_operand(multiply.with(OPERATION, encoding.multiply), Half::Multiply);
        if self.only_fused_form_has(HALF_NEGATE_HIGH) {
            multiply = multiply
                .with(OPERATION, HFMA2)
                .with(REGISTER_64, ZERO_REGISTER)
                .with(HALF_NEGATE_64, 1);
        }
        let add = if self.only_fused_form_has(HALF_RELU) {
            if self.slot_32_for == Half::Add {
                return Err(Inexpressible::ConstantAddend);
            }
            let times_one =
                add.with(OPERATION, HFMA2).with(FORM, 4).with(SLOT_32, self.half_ones());
            Word(times_one.0 | word.0 & self.slot_64_bits())
        } else {
            self.with_operand(add.with(OPERATION, encoding.add), Half::Add)
        };
        Ok(Halves { multiply, add })
    }

    /// Whether a half must be written as an HFMA2 that only multiplies or only adds, because HMUL2
    /// or HADD2 lacks `modifier`, or lacks bfloat16.
    fn only_fused_form_has(self, modifier: Field) -> bool {
        let lacks_bfloat = self.word.is_set(HALF_BFLOAT) && self.generation < Generation::Sm90;
        self.precision() == Precision::F16 && (self.word.is_set(modifier) || lacks_bfloat)
    }

    /// Gives `word` the half's own operand, B or C, and the form that goes with it.
    fn with_operand(self, word: Word, half: Half) -> Word {
        if half == self.slot_32_for {
            let slot = self.word.0 & (SLOT_32.mask() | UNIFORM.mask());
            return Word(word.0 | slot).with(FORM, self.word.get(FORM));
        }
        let word = word.with(FORM, 1);
        if half == Half::Add && self.encoding.addend_in_slot_64 {
            return Word(word.0 | self.word.0 & self.slot_64_bits());
        }
        let moves = self.encoding.modifiers.iter().chain(&[(REGISTER_32, REGISTER_64)]);
        moves.fold(word, |word, &(to, from)| word.with(to, self.word.get(from)))
    }

    fn slot_64_bits(self) -> u128 {
        self.encoding
            .modifiers
            .iter()
            .fold(REGISTER_64.mask(), |bits, (_, field)| bits | field.mask())
    }

    fn understood_bits(self) -> u128 {
        let modifiers =
            self.encoding.modifiers.iter().fold(0, |bits, (field, _)| bits | field.mask());
        let slot_32 = match self.slot_32 {
            Kind::Register => REGISTER_32.mask() | modifiers,
            Kind::Uniform => REGISTER_32.mask() | modifiers | UNIFORM.mask(),
            Kind::Constant => Field::bits(32, 58).mask() | modifiers | UNIFORM.mask(),
            Kind::Immediate => SLOT_32.mask(),
        };
        Field::bits(0, 31).mask()
            | slot_32
            | self.slot_64_bits()
            | self.encoding.multiply_bits
            | self.encoding.add_bits
            | PROFILING_TAG.mask()
            | Control::MASK
    }
}
