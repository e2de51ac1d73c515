//! Each kind of fused multiply-add, the two operations that it becomes, and the fields that go to
//! each. All is worked out from the table's rows when this is compiled.

use std::ops::RangeInclusive;

use super::Precision;
use crate::isa::Generation::Sm120;
use crate::isa::table::float::{self, FA, FB, FC, PACKED_A, PACKED_B, PACKED_C};
use crate::isa::table::half::{self, HA, HB, HC};
pub use crate::isa::table::layout::{FORM, GUARD, OPERATION, PROFILING_TAG};
use crate::isa::table::{Row, layout, register_bits, usual_registers};
use crate::isa::{Field, Generation, Modifier, RegFile, Word};

pub const DESTINATION: Field = usual_registers()[0];
pub const SOURCE_A: Field = FA.number();
pub const SLOT_32: Field = layout::IMMEDIATE.field();
pub const REGISTER_32: Field = FB.number();
/// Before sm_100.
pub const SHORT_UNIFORM_32: Field = register_bits(RegFile::Uniform, FB.home(), false).field();
pub const CONSTANT_32: u128 = layout::CONSTANT_OFFSET.mask() | layout::CONSTANT_BANK.mask();
pub const REGISTER_64: Field = FC.number();
/// Slot 32 names a uniform register. Always set on the uniform datapath.
pub const UNIFORM: Field = layout::UNIFORM_BIT.field();
pub const NEGATE_A: Field = FA.negation();
pub const FMZ: Field = float::FLUSH.flag_of(Modifier::Fmz);
pub const FTZ: Field = float::FTZ.field();
/// On the FFMA and UFFMA opcodes: half factors and a float sum.
pub const MIXED_PRECISION: Field = float::MIXED_PRECISION.field();

pub const HALF_RELU: Field = half::RELU.field();
pub const HALF_RELU_CONDITION: Field = half::RELU_CONDITION.condition();
pub const HALF_BFLOAT: Field = half::FORMAT.flag_of(Modifier::Bf16V2);
/// The `H0_NH1` selector of B, which HMUL2 lacks.
pub const HALF_NEGATE_HIGH: Field = half::FACTOR_LANES.flag_of(Modifier::H0Nh1);
pub const HALF_FLOAT_RESULT: Field = half::F32_RESULT.field();
pub const HALF_LANES_A: Field = HA.lanes().field();
pub const HALF_LANES_32: Field = HB.lanes().field();
pub const HALF_LANES_64: Field = HC.lanes().field();
pub const HALF_NEGATE_64: Field = HC.negation();
/// The lane selector that reads a whole float.
pub const HALF_LANE_FLOAT: u64 = HA.lanes().value_of(Some(Modifier::F32));

const SIGN_A: u128 = FA.signs().mask();
const SIGN_32: Field = FB.signs();
const SIGN_64: Field = FC.signs();
pub const SATURATE: u128 = float::SAT.field().mask();
const ROUNDING: u128 = float::ROUNDING.field().mask();
/// FMUL's scale field at "none"; zero is invalid.
const UNSCALED: u128 = Word(0).with(float::SCALE.field(), float::SCALE.value_of(None)).0;

const fn operation(row: Row) -> u64 {
    row.opcode as u64
}

const fn generations(row: Row) -> RangeInclusive<Generation> {
    row.era.first..=row.era.last
}

pub struct FmaEncoding {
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

pub static FLOAT: FmaEncoding = FLOAT_FIELDS;
const FLOAT_FIELDS: FmaEncoding = FmaEncoding {
    generations: generations(float::FFMA),
    precision: Precision::F32,
    file: RegFile::General,
    width: 1,
    multiply: operation(float::FMUL),
    add: operation(float::FADD),
    multiply_bits: SIGN_A | FMZ.mask() | ROUNDING | FTZ.mask(),
    add_bits: SATURATE | ROUNDING | FTZ.mask(),
    multiply_sets: UNSCALED,
    modifiers: &[(SIGN_32, SIGN_64)],
    addend_in_slot_64: false,
};

static UNIFORM_FLOAT: FmaEncoding = FmaEncoding {
    generations: Sm120..=Sm120,
    file: RegFile::Uniform,
    multiply: float::FMUL.twin_opcode() as u64,
    add: operation(float::UFADD),
    multiply_bits: FLOAT_FIELDS.multiply_bits | UNIFORM.mask(),
    add_bits: FLOAT_FIELDS.add_bits | UNIFORM.mask(),
    addend_in_slot_64: true,
    ..FLOAT_FIELDS
};

/// Its lane selectors go by role, not by slot.
static FLOAT_PAIR: FmaEncoding = FmaEncoding {
    generations: generations(float::FFMA2),
    width: 2,
    multiply: operation(float::FMUL2),
    add: operation(float::FADD2),
    multiply_bits: FLOAT_FIELDS.multiply_bits
        | PACKED_A.lanes().field().mask()
        | PACKED_B.lanes().field().mask(),
    add_bits: ROUNDING | FTZ.mask() | PACKED_C.lanes().field().mask(),
    multiply_sets: 0,
    ..FLOAT_FIELDS
};

pub static DOUBLE: FmaEncoding = FmaEncoding {
    precision: Precision::F64,
    width: 2,
    multiply: operation(float::DMUL),
    add: operation(float::DADD),
    multiply_bits: SIGN_A | ROUNDING,
    add_bits: ROUNDING,
    multiply_sets: 0,
    addend_in_slot_64: true,
    ..FLOAT_FIELDS
};

const HALF_FIELDS: FmaEncoding = FmaEncoding {
    precision: Precision::F16,
    multiply: operation(half::HMUL2),
    add: operation(half::HADD2),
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
    modifiers: &[(SIGN_32, HC.signs()), (HALF_LANES_32, HALF_LANES_64)],
    ..FLOAT_FIELDS
};
static HALF: FmaEncoding = HALF_FIELDS;
static HALF_MMA: FmaEncoding =
    FmaEncoding { generations: generations(half::HFMA2_MMA), ..HALF_FIELDS };

const FFMA: u64 = operation(float::FFMA);
const UFFMA: u64 = float::FFMA.twin_opcode() as u64;
const FFMA2: u64 = operation(float::FFMA2);
const DFMA: u64 = operation(float::DFMA);
pub const HFMA2: u64 = operation(half::HFMA2);
const HFMA2_MMA: u64 = operation(half::HFMA2_MMA);

impl FmaEncoding {
    #[inline]
    pub fn of(word: Word, generation: Generation) -> Option<&'static Self> {
        let encoding = match word.get(OPERATION) {
            FFMA => &FLOAT,
            DFMA => &DOUBLE,
            HFMA2 => &HALF,
            HFMA2_MMA => &HALF_MMA,
            FFMA2 => &FLOAT_PAIR,
            UFFMA => &UNIFORM_FLOAT,
            _ => return None,
        };
        encoding.generations.contains(&generation).then_some(encoding)
    }
}
