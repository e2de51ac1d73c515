//! Where each kind of fused multiply-add keeps its fields, and which two operations it becomes.

use std::ops::RangeInclusive;

use super::Precision;
use crate::isa::Generation::{Sm70, Sm80, Sm90, Sm100, Sm120};
use crate::isa::{Field, Generation, RegFile, Word};

pub const OPERATION: Field = Field::bits(0, 8);
pub const FORM: Field = Field::bits(9, 11);
pub const DESTINATION: Field = Field::bits(16, 23);
pub const SOURCE_A: Field = Field::bits(24, 31);
pub const SLOT_32: Field = Field::bits(32, 63);
pub const REGISTER_32: Field = Field::bits(32, 39);
pub const REGISTER_64: Field = Field::bits(64, 71);
/// Slot 32 names a uniform register. Always set on the uniform datapath.
pub const UNIFORM: Field = Field::bit(91);
pub const PROFILING_TAG: Field = Field::bits(102, 103);
pub const NEGATE_A: Field = Field::bit(72);
pub const FMZ: Field = Field::bit(76);
pub const FTZ: Field = Field::bit(80);
/// On the FFMA and UFFMA opcodes: half factors and a float sum.
pub const MIXED_PRECISION: Field = Field::bit(81);

pub const HALF_RELU: Field = Field::bit(79);
pub const HALF_RELU_CONDITION: Field = Field::bits(87, 90);
pub const HALF_BFLOAT: Field = Field::bit(85);
/// The `H0_NH1` selector of B, which HMUL2 lacks.
pub const HALF_NEGATE_HIGH: Field = Field::bit(86);
pub const HALF_FLOAT_RESULT: Field = Field::bit(78);
pub const HALF_LANES_A: Field = Field::bits(74, 75);
pub const HALF_LANES_32: Field = Field::bits(60, 61);
pub const HALF_LANES_64: Field = Field::bits(81, 82);
pub const HALF_NEGATE_64: Field = Field::bit(84);
/// The lane selector that reads a whole float.
pub const HALF_LANE_FLOAT: u64 = 1;

const SIGN_A: u128 = Field::bits(72, 73).mask();
const SIGN_32: Field = Field::bits(62, 63);
const SIGN_64: Field = Field::bits(74, 75);
pub const SATURATE: u128 = Field::bit(77).mask();
const ROUNDING: u128 = Field::bits(78, 79).mask();
/// FMUL's scale field at "none"; zero is invalid.
const UNSCALED: u128 = Word(0).with(Field::bits(84, 86), 4).0;

pub struct Encoding {
    pub generations: RangeInclusive<Generation>,
    pub precision: Precision,
    pub file: RegFile,
    /// Registers to an operand.
    pub width: u8,
    pub multiply: u64,
    pub add: u64,
    /// The operation's own bits that the multiply takes over, and those that the add does.
    pub multiply_bits: u128,
    pub add_bits: u128,
    pub multiply_sets: u128,
    /// A register's modifiers: each one's place in slot 32, and in slot 64.
    pub modifiers: &'static [(Field, Field)],
    /// Whether the add keeps a register addend in slot 64 and not in slot 32.
    pub addend_in_slot_64: bool,
}

pub static FLOAT: Encoding = FLOAT_FIELDS;
const FLOAT_FIELDS: Encoding = Encoding {
    generations: Sm70..=Sm120,
    precision: Precision::F32,
    file: RegFile::General,
    width: 1,
    multiply: 0x20,
    add: 0x21,
    multiply_bits: SIGN_A | FMZ.mask() | ROUNDING | FTZ.mask(),
    add_bits: SATURATE | ROUNDING | FTZ.mask(),
    multiply_sets: UNSCALED,
    modifiers: &[(SIGN_32, SIGN_64)],
    addend_in_slot_64: false,
};

static UNIFORM_FLOAT: Encoding = Encoding {
    generations: Sm120..=Sm120,
    file: RegFile::Uniform,
    multiply: 0x56,
    add: 0x54,
    multiply_bits: FLOAT_FIELDS.multiply_bits | UNIFORM.mask(),
    add_bits: FLOAT_FIELDS.add_bits | UNIFORM.mask(),
    addend_in_slot_64: true,
    ..FLOAT_FIELDS
};

/// Its lane selectors go by role, not by slot: A at 81-83, C at 84-86, B at 87-88.
static FLOAT_PAIR: Encoding = Encoding {
    generations: Sm100..=Sm100,
    width: 2,
    multiply: 0x4a,
    add: 0x4b,
    multiply_bits: FLOAT_FIELDS.multiply_bits
        | Field::bits(81, 83).mask()
        | Field::bits(87, 88).mask(),
    add_bits: ROUNDING | FTZ.mask() | Field::bits(84, 86).mask(),
    multiply_sets: 0,
    ..FLOAT_FIELDS
};

static DOUBLE: Encoding = Encoding {
    precision: Precision::F64,
    width: 2,
    multiply: 0x28,
    add: 0x29,
    multiply_bits: SIGN_A | ROUNDING,
    add_bits: ROUNDING,
    multiply_sets: 0,
    addend_in_slot_64: true,
    ..FLOAT_FIELDS
};

const HALF_FIELDS: Encoding = Encoding {
    precision: Precision::F16,
    multiply: 0x32,
    add: 0x30,
    multiply_bits: SIGN_A
        | HALF_LANES_A.mask()
        | FMZ.mask()
        | FTZ.mask()
        | HALF_BFLOAT.mask()
        | HALF_NEGATE_HIGH.mask(),
    add_bits: SATURATE
        | FTZ.mask()
        | HALF_BFLOAT.mask()
        | HALF_RELU.mask()
        | HALF_RELU_CONDITION.mask(),
    multiply_sets: 0,
    modifiers: &[(SIGN_32, Field::bits(83, 84)), (HALF_LANES_32, HALF_LANES_64)],
    ..FLOAT_FIELDS
};
static HALF: Encoding = HALF_FIELDS;
static HALF_MMA: Encoding = Encoding { generations: Sm80..=Sm90, ..HALF_FIELDS };

pub const HFMA2: u64 = 0x31;

impl Encoding {
    #[inline]
    pub fn of(word: Word, generation: Generation) -> Option<&'static Self> {
        let encoding = match word.get(OPERATION) {
            0x23 => &FLOAT,
            0x2b => &DOUBLE,
            HFMA2 => &HALF,
            0x35 => &HALF_MMA,
            0x49 => &FLOAT_PAIR,
            0x55 => &UNIFORM_FLOAT,
            _ => return None,
        };
        encoding.generations.contains(&generation).then_some(encoding)
    }
}
