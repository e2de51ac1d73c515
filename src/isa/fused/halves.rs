//! Encodes the multiply and the add that a fused instruction becomes.

use super::encoding::*;
use super::{Fma, Precision, Slot32};
use crate::isa::table::Form;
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
    /// `d = C`, between the two, where the add has no room for a constant.
    pub load_addend: Option<Word>,
    pub add: Word,
}

const ZERO_REGISTER: u64 = 255;

impl Fma {
    /// `None` if the word has bits set whose meaning is unknown.
    #[inline]
    pub fn halves(self, product: Reg) -> Option<Halves> {
        // With the encoding known, the compiler folds all its fields into a few masks.
        if std::ptr::eq(self.encoding, &FLOAT) {
            Self { encoding: &FLOAT, ..self }.encode_halves(product)
        } else if std::ptr::eq(self.encoding, &DOUBLE) {
            Self { encoding: &DOUBLE, ..self }.encode_halves(product)
        } else {
            self.encode_halves(product)
        }
    }

    #[inline(always)]
    fn encode_halves(self, product: Reg) -> Option<Halves> {
        if self.word.0 & (!self.understood_bits() | self.absent_bits()) != 0 {
            return None;
        }
        let Self { word, encoding, .. } = self;
        let product = u64::from(product.number());
        let multiply = Word(
            word.0 & (GUARD.mask() | SOURCE_A.mask() | encoding.multiply_bits)
                | encoding.multiply_sets,
        )
        .with(DESTINATION, product);
        let add = Word(
            word.0 & (GUARD.mask() | DESTINATION.mask() | PROFILING_TAG.mask() | encoding.add_bits),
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
        if !self.only_fused_form_has(HALF_RELU) {
            let add = self.with_operand(add.with(OPERATION, encoding.add), Half::Add);
            return Some(Halves { multiply, load_addend: None, add });
        }
        let times_one = add
            .with(OPERATION, HFMA2)
            .with(FORM, Form::ImmediateB as u64)
            .with(SLOT_32, self.half_ones());
        if !self.loads_addend() {
            let add = Word(times_one.0 | word.0 & self.slot_64_bits());
            return Some(Halves { multiply, load_addend: None, add });
        }
        let minus_zero = Word(word.0 & (GUARD.mask() | DESTINATION.mask() | HALF_BFLOAT.mask()))
            .with(OPERATION, HFMA2)
            .with(SOURCE_A, ZERO_REGISTER)
            .with(NEGATE_A, 1)
            .with(REGISTER_64, ZERO_REGISTER);
        let add = times_one.with(REGISTER_64, word.get(DESTINATION));
        Some(Halves { multiply, load_addend: Some(self.with_operand(minus_zero, Half::Add)), add })
    }

    /// An add that is written `product * 1 + C` has its 1 where a constant C would go.
    #[inline]
    pub(super) fn loads_addend(self) -> bool {
        self.slot_32_for == Half::Add && self.only_fused_form_has(HALF_RELU)
    }

    /// Whether a half must be written as an HFMA2 that only multiplies or only adds, because HMUL2
    /// or HADD2 lacks `modifier`, or lacks bfloat16.
    #[inline]
    fn only_fused_form_has(self, modifier: Field) -> bool {
        let lacks_bfloat = self.word.is_set(HALF_BFLOAT) && self.generation < Generation::Sm90;
        self.precision() == Precision::F16 && (self.word.is_set(modifier) || lacks_bfloat)
    }

    /// Gives `word` the half's own operand, B or C, and the form that goes with it.
    #[inline]
    fn with_operand(self, word: Word, half: Half) -> Word {
        if half == self.slot_32_for {
            let slot = self.word.0 & (SLOT_32.mask() | UNIFORM.mask());
            return Word(word.0 | slot).with(FORM, self.word.get(FORM));
        }
        let word = word.with(FORM, Form::Registers as u64);
        if half == Half::Add && self.encoding.addend_in_slot_64 {
            return Word(word.0 | self.word.0 & self.slot_64_bits());
        }
        let word = word.with(REGISTER_32, self.word.get(REGISTER_64));
        self.encoding
            .modifiers
            .iter()
            .fold(word, |word, &(to, from)| word.with(to, self.word.get(from)))
    }

    #[inline]
    fn slot_64_bits(self) -> u128 {
        self.encoding
            .modifiers
            .iter()
            .fold(REGISTER_64.mask(), |bits, (_, field)| bits | field.mask())
    }

    /// The half-precision fields that this target, or the `.MMA` form, does not have.
    #[inline]
    fn absent_bits(self) -> u128 {
        if self.precision() != Precision::F16 {
            return 0;
        }
        let is_mma = self.word.get(OPERATION) != HFMA2;
        let lacking = [
            (HALF_RELU, self.generation < Generation::Sm80 || self.word.0 & SATURATE != 0),
            (
                HALF_BFLOAT,
                self.generation < if is_mma { Generation::Sm90 } else { Generation::Sm80 },
            ),
            (HALF_NEGATE_HIGH, is_mma || self.generation < Generation::Sm86),
            (HALF_RELU_CONDITION, !self.word.is_set(HALF_RELU)),
            (HALF_LANES_A, is_mma),
            (HALF_LANES_64, is_mma),
            (HALF_LANES_32, is_mma && self.slot_32 != Slot32::Immediate),
        ];
        lacking.iter().filter(|(_, lacks)| *lacks).fold(0, |bits, (field, _)| bits | field.mask())
    }

    #[inline]
    fn understood_bits(self) -> u128 {
        let modifiers =
            self.encoding.modifiers.iter().fold(0, |bits, (field, _)| bits | field.mask());
        let slot_32 = match self.slot_32 {
            Slot32::Register => REGISTER_32.mask() | modifiers,
            Slot32::Uniform => REGISTER_32.mask() | modifiers | UNIFORM.mask(),
            Slot32::Constant => REGISTER_32.mask() | CONSTANT_32 | modifiers | UNIFORM.mask(),
            Slot32::Immediate => SLOT_32.mask(),
        };
        OPERATION.mask()
            | FORM.mask()
            | GUARD.mask()
            | DESTINATION.mask()
            | SOURCE_A.mask()
            | slot_32
            | self.slot_64_bits()
            | self.encoding.multiply_bits
            | self.encoding.add_bits
            | PROFILING_TAG.mask()
            | Control::MASK
    }
}
