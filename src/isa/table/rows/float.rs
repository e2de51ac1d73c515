//! Single- and double-precision arithmetic.

use super::notation::*;

pub const ROUNDING: Choice = choice!(bits(78, 79) => (Rn) Rm Rp Rz);
pub const FTZ: Choice = flag!(80 => Ftz);
pub const SAT: Choice = flag!(77 => Sat);
pub const FLUSH: Choice = choice!(bit(76).then(80, 80) => _ Fmz Ftz);
pub const SCALE: Choice = choice!(bits(84, 86) => ! D8 D4 D2 _ M2 M4 M8);
pub const COMPARISON: Choice =
    choice!(bits(76, 79) => F Lt Eq Le Gt Ne Ge Num Nan Ltu Equ Leu Gtu Neu Geu T);
/// How a comparison's result meets the predicate that is read.
pub const JOIN: Choice = choice!(bits(74, 75) => And Or Xor);
pub const NAN: Choice = flag!(81 => Nan).since(Sm80);
pub const XORSIGN: Choice = flag!(82 => Xorsign).since(Sm86);

pub const FA: Slot = A.neg_abs();
pub const FB: Slot = b(F32).neg_abs();
pub const FC: Slot = c(F32).neg_abs();
const DD: Slot = D.wide(2);
const DA: Slot = FA.wide(2);
const DB: Slot = b(F64).neg_abs().wide(2);
const DC: Slot = c(F64).neg_abs().wide(2);

pub const FADD: Row =
    row(Op::Fadd, 0x021, Unit::Fp32).forms(Form::VARYING_C).modifiers(&[FTZ, ROUNDING, SAT]);

/// With registers for sources, this makes FADD and FFMA take halves and give a float.
pub const MIXED_PRECISION: Bits = bit(81);
const fn mixed(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Fp32)
        .since(Sm100)
        .forms(&[Form::Registers])
        .when(MIXED_PRECISION, 1)
        .modifiers(MIXED)
}
const MIXED: &[Choice] = &[choice!(bit(82) => (F16) Bf16), ROUNDING, SAT];
const HALF_A: Slot = FA.selecting(choice!(bit(83) => (H0) H1));
const HALF_B: Slot = b(Half).neg_abs().selecting(choice!(bit(84) => (H0) H1));

/// A source of FFMA2 and its kin: a pair of floats, or one float for both lanes.
macro_rules! packed {
    ($slot:expr, $low:literal..=$high:literal) => {
        $slot
            .sized(Width::By(bit($low + 1), &[2, 1]))
            .selecting(choice!(bits($low, $high) =>
                Pair PairSwapped F32 ! PairNp PairSwappedNp F32Np))
    };
}
/// An immediate is one float for both lanes, whatever these say.
const B_ARRANGEMENT: Bits = bits(87, 88);
const C_ARRANGEMENT: Bits = bits(84, 85);
pub const PACKED_A: Slot = packed!(FA, 81..=83);
pub const PACKED_B: Slot = packed!(FB, 87..=88);
pub const PACKED_C: Slot = packed!(FC, 84..=86);

pub const FMUL: Row = row(Op::Fmul, 0x020, Unit::Fp32)
    .twin(Op::Ufmul, 0x056, Sm120)
    .forms(Form::VARYING_B)
    .modifiers(&[FLUSH, SCALE, ROUNDING, SAT])
    .operands(&[D, FA, FB]);
pub const UFADD: Row = FADD
    .named(Op::Ufadd)
    .opcode(0x054)
    .since(Sm120)
    .unit(Unit::Uniform)
    .on(Datapath::Uniform)
    .extended()
    .operands(&[D, FA, FC]);
pub const FFMA: Row = row(Op::Ffma, 0x023, Unit::Fp32)
    .twin(Op::Uffma, 0x055, Sm120)
    .forms(Form::ALL)
    .modifiers(&[FLUSH, ROUNDING, SAT])
    .operands(&[D, FA, FB, FC]);
pub const FFMA2: Row = row(Op::Ffma2, 0x049, Unit::Fp32)
    .only(Sm100)
    .ignoring(B_ARRANGEMENT)
    .ignoring(C_ARRANGEMENT)
    .forms(Form::ALL)
    .modifiers(&[FLUSH, ROUNDING])
    .operands(&[DD, PACKED_A, PACKED_B, PACKED_C]);
pub const FMUL2: Row = row(Op::Fmul2, 0x04a, Unit::Fp32)
    .ignoring(B_ARRANGEMENT)
    .only(Sm100)
    .forms(Form::VARYING_B)
    .modifiers(&[FLUSH, ROUNDING])
    .operands(&[DD, PACKED_A, PACKED_B]);
pub const FADD2: Row = row(Op::Fadd2, 0x04b, Unit::Fp32)
    .ignoring(C_ARRANGEMENT)
    .only(Sm100)
    .forms(Form::VARYING_C)
    .modifiers(&[FTZ, ROUNDING])
    .operands(&[DD, PACKED_A, packed!(addend(F32).neg_abs(), 84..=86)]);
pub const DMUL: Row = row(Op::Dmul, 0x028, Unit::Fp64)
    .forms(Form::VARYING_B)
    .modifiers(&[ROUNDING])
    .operands(&[DD, DA, DB]);
pub const DADD: Row = row(Op::Dadd, 0x029, Unit::Fp64)
    .forms(Form::VARYING_C)
    .modifiers(&[ROUNDING])
    .operands(&[DD, DA, DC]);
pub const DFMA: Row = row(Op::Dfma, 0x02b, Unit::Fp64)
    .forms(Form::ALL)
    .modifiers(&[ROUNDING])
    .operands(&[DD, DA, DB, DC]);

pub const ROWS: &[Row] = &[
    FMUL,
    FADD.operands(&[D, FA, addend(F32).neg_abs()]),
    UFADD,
    FFMA,
    mixed(Op::Fhadd, 0x021).operands(&[D, HALF_A, addend(F32).neg_abs()]),
    mixed(Op::Ufhadd, 0x054)
        .since(Sm120)
        .unit(Unit::Uniform)
        .on(Datapath::Uniform)
        .extended()
        .operands(&[D, HALF_A, FC]),
    mixed(Op::Fhfma, 0x023).twin(Op::Ufhfma, 0x055, Sm120).operands(&[D, HALF_A, HALF_B, FC]),
    FFMA2,
    FMUL2,
    FADD2,
    row(Op::Fsel, 0x008, Unit::Alu)
        .twin(Op::Ufsel, 0x051, Sm120)
        .forms(Form::VARYING_B)
        .modifiers(&[FTZ])
        .operands(&[D, FA, FB, PP]),
    row(Op::Fmnmx, 0x009, Unit::Alu)
        .twin(Op::Ufmnmx, 0x050, Sm120)
        .forms(Form::VARYING_B)
        .modifiers(&[FTZ, NAN, XORSIGN, flag!(65 => IsA).since(Sm90)])
        .operands(&[D, outcome(66).only_if(bit(65), 1).idle(Idle::Zeros).since(Sm90), FA, FB, PP]),
    row(Op::Fmnmx3, 0x076, Unit::Alu)
        .only(Sm100)
        .forms(Form::VARYING_B)
        .modifiers(&[FTZ, NAN])
        .operands(&[D, FA, FB, FC, PP]),
    row(Op::Fset, 0x00a, Unit::Alu)
        .twin(Op::Ufset, 0x052, Sm120)
        .forms(Form::VARYING_B)
        .modifiers(&[always!(Bf), COMPARISON, FTZ, JOIN])
        .operands(&[D, FA, FB, PP]),
    row(Op::Fsetp, 0x00b, Unit::Alu)
        .twin(Op::Ufsetp, 0x053, Sm120)
        .forms(Form::VARYING_B)
        .modifiers(&[COMPARISON, FTZ, JOIN])
        .operands(&[PU, PV, FA, FB, PP]),
    row(Op::Fchk, 0x102, Unit::Transcendental).forms(Form::VARYING_B).operands(&[PU, FA, FB]),
    row(Op::Mufu, 0x108, Unit::Transcendental)
        .forms(Form::VARYING_B)
        .when(bits(75, 77), 3)
        .modifiers(&[choice!(bit(74) => Rcp64h Rsq64h)])
        .operands(&[D, b(F64).neg_abs()]),
    row(Op::Mufu, 0x108, Unit::Transcendental)
        .forms(Form::VARYING_B)
        .modifiers(&[FUNCTION])
        .operands(&[D, FB]),
    row(Op::Mufu, 0x108, Unit::Transcendental)
        .since(Sm75)
        .forms(Form::VARYING_B)
        .modifiers(&[
            FUNCTION,
            choice!(bit(73) => ! F16).until(Sm89),
            choice!(bits(72, 73) => ! F16 Bf16).since(Sm90),
        ])
        .operands(&[D, super::convert::FROM_HALF]),
    DMUL,
    DADD,
    DFMA,
    row(Op::Dsetp, 0x02a, Unit::Fp64)
        .forms(Form::VARYING_C)
        .modifiers(&[
            choice!(bits(76, 79) => Min Lt Eq Le Gt Ne Ge Num Nan Ltu Equ Leu Gtu Neu Geu Max),
            JOIN,
        ])
        .operands(&[PU, PV, DA, addend(F64).neg_abs().wide(2), PP]),
];

const FUNCTION: Choice = choice!(bits(74, 77) => Cos Sin Ex2 Lg2 Rcp Rsq ! ! Sqrt Tanh);
