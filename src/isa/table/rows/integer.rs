//! Integer arithmetic and comparison.

use super::float::JOIN;
use super::notation::*;

pub const SIGNED: Choice = choice!(bit(73) => U32 (S32));
/// Marks the upper word of a longer sum, which takes carries in.
const X: Bits = bit(74);
const EXTENDED: Choice = choice!(X => _ X);
const CARRY_IN: Slot = PP.only_if(X, 1).idle(Idle::False);
const CARRY_OUT: Slot = PU.optional();

const SB: Slot = b(Signed);
const UB: Slot = b(Unsigned);
const SC: Slot = c(Signed);

const fn alu(op: Op, opcode: u16, forms: &'static [Form]) -> Row {
    row(op, opcode, Unit::Alu).forms(forms)
}

macro_rules! three_input_add {
    ($width:literal) => {
        &[
            D.wide($width),
            PU.optional().until(Sm90),
            PV.optional().until(Sm90),
            PU.since(Sm100),
            PV.since(Sm100),
            A.neg_or_not().wide($width),
            SB.neg_or_not().wide($width),
            SC.neg_or_not().wide($width),
            CARRY_IN,
            condition(77).only_if(X, 1).idle(Idle::False),
        ]
    };
}

const WIDE_FORMS: &[Form] = &[
    Form::Registers,
    Form::ConstantC,
    Form::ImmediateB,
    Form::ConstantB,
    Form::UniformB,
    Form::UniformC,
];
const WIDE_C: Slot = SC.neg_or_not().wide(2);

const LEA: Row = alu(Op::Lea, 0x011, Form::VARYING_B)
    .twin(Op::Ulea, 0x091, Sm75)
    .modifiers(&[flag!(80 => Hi), EXTENDED, flag!(73 => Sx32)])
    .operands(&[
        D,
        CARRY_OUT,
        A.neg_or_not(),
        UB.neg_or_not(),
        c(Unsigned).only_if(bit(73).then(80, 80), 2),
        unsigned(bits(75, 79)),
        CARRY_IN,
    ]);

const ORDER: Choice = choice!(bits(76, 78) => F Lt Eq Le Gt Ne Ge T);
/// `.EX` compares upper words, and takes the result for the lower ones.
const LOWER_RESULT: Slot = condition(68).only_if(bit(72), 1);
const ISETP: Row =
    alu(Op::Isetp, 0x00c, Form::VARYING_B).modifiers(&[ORDER, SIGNED, JOIN, flag!(72 => Ex)]);
/// sm_120 has 64-bit forms of the commonest operations.
const LONG_TYPE: Choice = choice!(bits(73, 74) => U32 (S32) U64 S64);
const fn long_if(at: u8) -> Width {
    Width::By(bit(at), &[1, 2])
}

const SIMD_TYPE: Choice = choice!(bits(72, 73) => U32 (S32) U16x2 S16x2);
const RELU: Choice = flag!(76 => Relu);

pub const ROWS: &[Row] = &[
    alu(Op::Iadd3, 0x010, Form::VARYING_B)
        .twin(Op::Uiadd3, 0x090, Sm75)
        .modifiers(&[EXTENDED])
        .operands(three_input_add!(1)),
    row(Op::Uiadd3, 0x097, Unit::Uniform)
        .forms(Form::VARYING_B)
        .on(Datapath::Uniform)
        .extended()
        .modifiers(&[always!(B64), EXTENDED])
        .operands(three_input_add!(2)),
    alu(Op::Iadd, 0x035, Form::VARYING_B)
        .since(Sm120)
        .modifiers(&[flag!(73 => B64), EXTENDED])
        .operands(&[
            D.sized(long_if(73)),
            CARRY_OUT,
            A.neg_or_not().sized(long_if(73)),
            SB.neg_or_not().sized(long_if(73)),
            CARRY_IN,
        ]),
    row(Op::Imad, 0x024, Unit::IntMultiply)
        .twin(Op::Uimad, 0x0a4, Sm75)
        .forms(Form::ALL)
        .lacking(bits(81, 83))
        .modifiers(&[SIGNED, EXTENDED])
        .operands(&[D, A, SB, SC.neg_or_not(), CARRY_IN]),
    row(Op::Imad, 0x025, Unit::WideMultiply)
        .twin(Op::Uimad, 0x0a5, Sm75)
        .forms(WIDE_FORMS)
        .modifiers(&[always!(Wide), SIGNED, EXTENDED])
        .operands(&[D.wide(2), CARRY_OUT, A, SB, WIDE_C, CARRY_IN]),
    row(Op::Imad, 0x027, Unit::WideMultiply)
        .twin(Op::Uimad, 0x0a6, Sm120)
        .since(Sm72)
        .forms(WIDE_FORMS)
        .modifiers(&[always!(Hi), SIGNED, EXTENDED])
        .operands(&[D, CARRY_OUT, A, SB, WIDE_C, CARRY_IN]),
    row(Op::Idp, 0x026, Unit::IntMultiply)
        .forms(&[Form::Registers, Form::ConstantB, Form::UniformB])
        .modifiers(&[
            choice!(bit(73).then(76, 77) =>
                [Dot4a U8] [Dot4a S8] [Dot2a Lo U16] [Dot2a Lo S16]
                ! ! [Dot2a Hi U16] [Dot2a Hi S16]),
            choice!(bit(74) => U8 S8),
        ])
        .operands(&[D, A, SB, SC.until(Sm72), SC.neg().since(Sm75)]),
    LEA,
    LEA.forms(&[Form::ImmediateC]).when(bit(73).then(80, 80), 2).operands(&[
        D,
        CARRY_OUT,
        A.neg_or_not(),
        UB,
        c(Unsigned),
        unsigned(bits(75, 79)),
        CARRY_IN,
    ]),
    alu(Op::Iabs, 0x013, Form::VARYING_B).twin(Op::Uiabs, 0x04d, Sm120).operands(&[D, SB]),
    ISETP.until(Sm75).operands(&[PU, PV, A, SB, PP, condition(68).optional()]),
    ISETP.twin(Op::Uisetp, 0x08c, Sm75).since(Sm80).until(Sm100).operands(&[
        PU,
        PV,
        A,
        SB,
        PP,
        LOWER_RESULT,
    ]),
    alu(Op::Isetp, 0x00c, Form::VARYING_B)
        .twin(Op::Uisetp, 0x08c, Sm120)
        .since(Sm120)
        .modifiers(&[
            ORDER,
            choice!(bit(73).then(80, 80) => U32 (S32) U64 S64),
            JOIN,
            flag!(72 => Ex),
        ])
        .operands(&[PU, PV, A.sized(long_if(80)), SB.sized(long_if(80)), PP, LOWER_RESULT]),
    alu(Op::Imnmx, 0x017, Form::VARYING_B)
        .ignoring(bits(77, 86))
        .since(Sm72)
        .until(Sm100)
        .modifiers(&[SIGNED])
        .operands(&[D, A, SB, PP]),
    alu(Op::Imnmx, 0x017, Form::VARYING_B)
        .twin(Op::Uimnmx, 0x085, Sm120)
        .since(Sm120)
        .modifiers(&[LONG_TYPE])
        .operands(&[
            PU,
            PV,
            D.sized(long_if(74)),
            A.sized(long_if(74)),
            SB.sized(long_if(74)),
            PP,
            condition(77),
        ]),
    alu(Op::Vabsdiff, 0x014, Form::ALL).until(Sm100).modifiers(&[SIGNED]).operands(&[
        D,
        CARRY_OUT,
        A,
        UB,
        c(Unsigned),
    ]),
    alu(Op::Vabsdiff4, 0x015, Form::ALL)
        .until(Sm100)
        .modifiers(&[choice!(bit(73) => U8 (S8)), flag!(75 => Acc)])
        .operands(&[D, CARRY_OUT, A, UB, c(Unsigned)]),
    row(Op::Viadd, 0x036, Unit::IntMultiply)
        .since(Sm90)
        .until(Sm100)
        .forms(Form::VARYING_B)
        .modifiers(&[flag!(73 => B16x2)])
        .operands(&[D, A, UB.neg()]),
    alu(Op::Viadd, 0x036, Form::VARYING_B)
        .twin(Op::Uviadd, 0x049, Sm120)
        .since(Sm120)
        .modifiers(&[choice!(bits(73, 75) => B32 B16x2 S32 S16x2 U8x4 S8x4), flag!(80 => Isat)])
        .operands(&[D, A.neg(), UB.neg()]),
    alu(Op::Viaddmnmx, 0x046, Form::ALL)
        .since(Sm90)
        .until(Sm100)
        .modifiers(&[SIMD_TYPE, RELU])
        .operands(&[D, A, UB.neg(), c(Unsigned), PP]),
    alu(Op::Vimnmx, 0x048, Form::VARYING_B)
        .since(Sm90)
        .until(Sm100)
        .modifiers(&[SIMD_TYPE, RELU])
        .requiring(|word| bits(81, 83).get(word) != 7 || bits(84, 86).get(word) == 7)
        .operands(&[
            D,
            PU.optional().until(Sm90),
            PV.optional().until(Sm90),
            PU.since(Sm100),
            PV.since(Sm100),
            A,
            SB,
            PP,
        ]),
    alu(Op::Vimnmx, 0x048, Form::VARYING_B)
        .twin(Op::Uvimnmx, 0x04a, Sm120)
        .since(Sm120)
        .lacking(bits(81, 86))
        .modifiers(&[choice!(bits(72, 74) => U32 S32 U16x2 S16x2 U8x4 S8x4), RELU])
        .operands(&[D, A, SB, PP]),
    alu(Op::Vimnmx3, 0x00f, Form::VARYING_B)
        .since(Sm90)
        .until(Sm100)
        .modifiers(&[SIMD_TYPE, RELU])
        .operands(&[D, A, UB, SC, PP]),
];
