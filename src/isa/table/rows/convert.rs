//! Conversions. Those that read or write 64 bits have opcodes of their own.

use super::float::{FTZ, ROUNDING};
use super::notation::*;

const TO: Bits = bits(75, 77);
const FROM: Bits = bits(84, 86);
const HALF: Choice = choice!(bit(60) => (H0) H1);
pub const FROM_HALF: Slot = b(Half).neg_abs().selecting(HALF);
const FROM_FLOAT: Slot = b(F32).neg_abs();
const FROM_DOUBLE: Slot = b(F64).neg_abs().wide(2);
const FLOAT_RESULT: Slot = D.sized(Width::By(TO, &[1, 1, 1, 2, 1]));

const TO_INTEGRAL: Choice = choice!(bits(78, 79) => (Round) Floor Ceil Trunc);
const HALF_SOURCE: Choice = choice!(FROM => ! F16 ! ! Bf16);
const DOUBLE_SOURCE: Choice = choice!(FROM => ! ! ! F64);
/// F2F prints even the types that the other conversions imply.
const NAMED_FLOAT: Choice = choice!(FROM => ! ! F32);
const NAMED_SHORT: Choice = choice!(TO => ! F16 F32 ! Bf16);

const fn convert(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Transcendental).forms(Form::VARYING_B)
}

/// F2F: the result's type, then the source's.
macro_rules! float_to_float {
    ($opcode:literal, $to:expr, $from:expr, $source:expr) => {
        convert(Op::F2f, $opcode)
            .modifiers(&[FTZ, $to, $from, ROUNDING])
            .operands(&[FLOAT_RESULT, $source])
    };
}

const SHORT_RESULT: Choice = choice!(bit(72).then(75, 76) => U8 S8 U16 S16 U32 (S32));
const LONG_RESULT: Choice = choice!(bit(72).then(75, 76) => ! ! ! ! ! ! U64 S64);
const ANY_RESULT: Choice = choice!(bit(72).then(75, 76) => U8 S8 U16 S16 U32 (S32) U64 S64);
const FLOAT_SOURCE: Choice = choice!(FROM => ! ! (F32));

macro_rules! float_to_integer {
    ($opcode:literal, $to:expr, $from:expr, $source:expr) => {
        convert(Op::F2i, $opcode)
            .modifiers(&[FTZ, $to, $from, TO_INTEGRAL, flag!(77 => Ntz)])
            .operands(&[D.sized(Width::By(bits(75, 76), &[1, 1, 1, 2])), $source])
    };
}

const SHORT_FLOAT: Choice = choice!(TO => ! F16 (F32) ! Bf16);
const DOUBLE: Choice = choice!(TO => ! ! ! F64);

/// Sizes count from 0 for a byte. One below a word cannot be an immediate.
const fn from_integer(opcode: u16, size: u64) -> Row {
    let row = convert(Op::I2f, opcode).when(bits(84, 85), size);
    if size < 2 { row.forms(&[Form::Registers, Form::ConstantB, Form::UniformB]) } else { row }
}

/// I2F from the source size `$size`, whose two types bit 74 tells apart.
macro_rules! integer_to_float {
    ($opcode:literal, $to:expr, $size:literal, $from:expr, $source:expr) => {
        from_integer($opcode, $size)
            .modifiers(&[$to, $from, ROUNDING])
            .operands(&[FLOAT_RESULT, $source])
    };
}

const BYTE: Choice = choice!(bit(74) => U8 S8);
const SHORT: Choice = choice!(bit(74) => U16 S16);
const WORD: Choice = choice!(bit(74) => U32 (S32));
const FROM_BYTE: Slot = b(Signed).selecting(choice!(bits(60, 61) => (B0) B1 B2 B3));
const FROM_SHORT: Slot = b(Signed).selecting(HALF);

const NEAREST_OR_ZERO: Choice = choice!(bits(78, 79) => (Rn) ! ! Rz);
const RELU: Choice = flag!(75 => Relu);
const MERGED: Slot = c(F32).selecting(choice!(bit(72) => (H0) H1));

/// Bits 78, 89 and 90 say how F2FP packs.
const PACKING: Bits = bit(78).then(89, 90);
const PACK_ROUNDING: Choice = choice!(bits(79, 80) => (Rn) ! Rp Rz);
const PACK_TYPES: &[Choice] = &[
    flag!(77 => Satfinite),
    RELU,
    choice!(bit(76) => (F16) Bf16).until(Sm86),
    choice!(bit(76).then(86, 87) => F16 Bf16 ! Tf32 E5m2 E4m3).since(Sm89).until(Sm90),
    choice!(bit(76).then(85, 87) => F16 Bf16 ! E2m1 ! Tf32 E2m3 E3m2 E5m2 E4m3 ! ! E8).since(Sm100),
    choice!(bits(73, 74) => F32 F16 E5m2 E4m3).since(Sm89).until(Sm90),
    choice!(bits(73, 74).then(82, 83) => F32 F16 E5m2 E4m3 ! E2m1 E2m3 E3m2 ! Bf16 ! E8)
        .since(Sm100),
    choice!(PACKING => PackAb MergeC UnpackB PackB UnpackBMergeC PackAbMergeC),
    PACK_ROUNDING.until(Sm90),
    choice!(bits(79, 81) => (Rn) ! Rp Rz Rs).since(Sm100),
];
const PACK: Row =
    row(Op::F2fp, 0x03e, Unit::Alu).since(Sm80).forms(Form::ALL).modifiers(PACK_TYPES);

/// The uniform F2FP orders its fields differently.
const UNIFORM_PACK: Row = row(Op::Uf2fp, 0x0ba, Unit::Uniform)
    .since(Sm120)
    .forms(Form::ALL)
    .on(Datapath::Uniform)
    .extended()
    .modifiers(&[
        flag!(82 => Satfinite),
        flag!(74 => Relu),
        choice!(TO => Bf16 F16 ! Tf32 E5m2 E4m3),
        choice!(bits(84, 85) => E5m2 E4m3 F32 F16),
        choice!(PACKING => PackAb MergeC UnpackB PackB UnpackBMergeC PackAbMergeC),
        PACK_ROUNDING,
    ]);

const STOCHASTIC: Bits = bit(81);
const RANDOM_BITS: Slot = c(F32).only_if(STOCHASTIC, 1).since(Sm100);
const UNUSED_A: Bits = bits(24, 31);
const UNUSED_C: Bits = bits(64, 71);
const PACKED_HALF: Slot = b(F32).selecting(choice!(bit(88) => (H0) H1));
const PACK_ONE: Row = PACK
    .when(PACKING, 3)
    .when(STOCHASTIC, 0)
    .forms(Form::VARYING_B)
    .lacking(UNUSED_A)
    .lacking(UNUSED_C)
    .operands(&[D, b(F32)]);
const NARROW: Choice = choice!(bits(76, 77) => U8 S8 U16 S16);

pub const ROWS: &[Row] = &[
    float_to_float!(0x104, choice!(TO => ! F16 ! ! Bf16), NAMED_FLOAT, FROM_FLOAT).twin(
        Op::Uf2f,
        0x05b,
        Sm120,
    ),
    float_to_float!(0x104, NAMED_SHORT, HALF_SOURCE, FROM_HALF).twin(Op::Uf2f, 0x05b, Sm120),
    float_to_float!(0x110, DOUBLE, NAMED_FLOAT, FROM_FLOAT),
    float_to_float!(0x110, DOUBLE, HALF_SOURCE, FROM_HALF),
    float_to_float!(0x110, NAMED_SHORT, DOUBLE_SOURCE, FROM_DOUBLE),
    float_to_integer!(0x105, SHORT_RESULT, FLOAT_SOURCE, FROM_FLOAT).twin(Op::Uf2i, 0x05c, Sm120),
    float_to_integer!(0x105, SHORT_RESULT, HALF_SOURCE, FROM_HALF).twin(Op::Uf2i, 0x05c, Sm120),
    float_to_integer!(0x111, LONG_RESULT, FLOAT_SOURCE, FROM_FLOAT),
    float_to_integer!(0x111, LONG_RESULT, HALF_SOURCE, FROM_HALF),
    float_to_integer!(0x111, ANY_RESULT, DOUBLE_SOURCE, FROM_DOUBLE),
    integer_to_float!(0x106, SHORT_FLOAT, 0, BYTE, FROM_BYTE).twin(Op::Ui2f, 0x05a, Sm120),
    integer_to_float!(0x106, SHORT_FLOAT, 1, SHORT, FROM_SHORT).twin(Op::Ui2f, 0x05a, Sm120),
    integer_to_float!(0x106, SHORT_FLOAT, 2, WORD, b(Signed)).twin(Op::Ui2f, 0x05a, Sm120),
    integer_to_float!(0x112, DOUBLE, 0, BYTE, FROM_BYTE),
    integer_to_float!(0x112, DOUBLE, 1, SHORT, FROM_SHORT),
    integer_to_float!(0x112, DOUBLE, 2, WORD, b(Signed)),
    integer_to_float!(
        0x112,
        choice!(TO => ! F16 (F32) F64 Bf16),
        3,
        choice!(bit(74) => U64 S64),
        b(Signed).wide(2)
    ),
    convert(Op::Frnd, 0x107)
        .twin(Op::Ufrnd, 0x05d, Sm120)
        .when(TO, 2)
        .modifiers(&[FLOAT_SOURCE, FTZ, TO_INTEGRAL])
        .operands(&[D, FROM_FLOAT]),
    convert(Op::Frnd, 0x107)
        .twin(Op::Ufrnd, 0x05d, Sm120)
        .when(TO, 1)
        .when(FROM, 1)
        .modifiers(&[FTZ, always!(F16), TO_INTEGRAL])
        .operands(&[D, FROM_HALF]),
    convert(Op::Frnd, 0x107)
        .since(Sm90)
        .when(TO, 4)
        .when(FROM, 4)
        .modifiers(&[FTZ, always!(Bf16), TO_INTEGRAL])
        .operands(&[D, FROM_HALF]),
    convert(Op::Frnd, 0x113)
        .when(FROM, 3)
        .modifiers(&[FTZ, DOUBLE, TO_INTEGRAL])
        .operands(&[D.wide(2), FROM_DOUBLE]),
    convert(Op::I2fp, 0x045)
        .twin(Op::Ui2fp, 0x05e, Sm120)
        .unit(Unit::Alu)
        .since(Sm86)
        .when(TO, 2)
        .when(FROM, 2)
        .modifiers(&[always!(F32), choice!(bit(74) => U32 S32), NEAREST_OR_ZERO])
        .operands(&[D, b(Signed)]),
    row(Op::F2ip, 0x043, Unit::Alu)
        .twin(Op::Uf2ip, 0x059, Sm120)
        .since(Sm86)
        .forms(Form::ALL)
        .modifiers(&[
            choice!(bits(76, 77) => U8 S8),
            always!(F32),
            choice!(bits(78, 79) => (Round) ! ! Trunc),
            flag!(74 => Ntz),
            RELU,
        ])
        .operands(&[D, A, b(F32), MERGED]),
    convert(Op::I2i, 0x038)
        .twin(Op::Ui2i, 0x04e, Sm120)
        .unit(Unit::Alu)
        .since(Sm72)
        .modifiers(&[NARROW, always!(S32 Sat)])
        .operands(&[D, b(Signed)]),
    convert(Op::I2ip, 0x039)
        .twin(Op::Ui2ip, 0x04f, Sm120)
        .unit(Unit::Alu)
        .since(Sm72)
        .modifiers(&[
            NARROW.until(Sm72),
            choice!(bits(76, 78) => U8 S8 U16 S16 U2 S2 U4 S4).since(Sm75),
            always!(S32),
            always!(Sat).until(Sm80),
            choice!(bits(74, 75) => Sat _ Satrelu).since(Sm86).until(Sm89),
            choice!(bits(74, 75) => _ Sat).since(Sm90),
        ])
        .operands(&[
            D,
            A,
            b(Signed),
            c(Unsigned).selecting(choice!(bits(72, 73) => (H0) H1 Bit24 Bit28)),
        ]),
    PACK.when(PACKING, 0).forms(Form::VARYING_B).lacking(UNUSED_C).operands(&[
        D,
        A,
        b(F32),
        RANDOM_BITS,
    ]),
    // nvdisasm prints nothing for this one; Turing's assembled GEMM kernels use it as sm_80's do.
    row(Op::F2fp, 0x23e, Unit::Alu)
        .only(Sm75)
        .when(UNUSED_C, 0xff)
        .never_certain()
        .modifiers(&[always!(PackAb)])
        .operands(&[D, A, register(32).in_role(Role::B)]),
    PACK.when(PACKING, 1).when(STOCHASTIC, 0).lacking(UNUSED_A).operands(&[D, b(F32), MERGED]),
    PACK.when(PACKING, 2)
        .when(STOCHASTIC, 0)
        .when(bit(77), 0)
        .since(Sm89)
        .forms(Form::VARYING_B)
        .lacking(UNUSED_A)
        .lacking(UNUSED_C)
        .operands(&[D, PACKED_HALF]),
    PACK_ONE.since(Sm89).until(Sm90).when(bit(77), 0),
    PACK_ONE.since(Sm100),
    PACK.when(PACKING, 4).when(STOCHASTIC, 0).since(Sm89).lacking(UNUSED_A).operands(&[
        D,
        b(F32),
        MERGED,
    ]),
    PACK.when(PACKING, 5)
        .requiring(|word| STOCHASTIC.get(word) & bit(72).get(word) == 0)
        .since(Sm89)
        .operands(&[D, A, b(F32), MERGED]),
    UNIFORM_PACK.when(PACKING, 0).forms(Form::VARYING_B).lacking(UNUSED_C).operands(&[
        D,
        A,
        b(F32),
    ]),
    UNIFORM_PACK.when(PACKING, 1).lacking(UNUSED_A).operands(&[D, b(F32), MERGED]),
    UNIFORM_PACK
        .when(PACKING, 2)
        .when(bit(82), 0)
        .forms(Form::VARYING_B)
        .lacking(UNUSED_A)
        .lacking(UNUSED_C)
        .operands(&[D, b(F32).selecting(choice!(bit(72) => (H0) H1))]),
    UNIFORM_PACK
        .when(PACKING, 3)
        .forms(Form::VARYING_B)
        .lacking(UNUSED_A)
        .lacking(UNUSED_C)
        .operands(&[D, b(F32)]),
    UNIFORM_PACK.when(PACKING, 4).lacking(UNUSED_A).operands(&[D, b(F32), MERGED]),
    UNIFORM_PACK.when(PACKING, 5).operands(&[D, A, b(F32), MERGED]),
];
