//! Arithmetic on pairs of halves.

use super::float::{COMPARISON, FLUSH, FTZ, NAN, SAT, XORSIGN};
use super::notation::*;

/// `F32` takes the whole register as one float, for both lanes.
const fn lanes(at: Bits) -> Choice {
    choice!(at => (H1H0) F32 H0H0 H1H1)
}

pub const FACTOR_LANES: Choice = choice!(bits(60, 61).then(86, 86) => (H1H0) F32 H0H0 H1H1 H0Nh1);

pub const HA: Slot = A.neg_abs().selecting(lanes(bits(74, 75)));
pub const HB: Slot = b(Halves).neg_abs().selecting(lanes(bits(60, 61)));
pub const HC: Slot = c(Halves).negated_by(84).absolute_by(83).selecting(lanes(bits(81, 82)));
const ADDEND: Slot = addend(Halves).neg_abs().selecting(lanes(bits(60, 61)));

pub const F32_RESULT: Choice = flag!(78 => F32);
pub const FORMAT: Choice = choice!(bit(78).then(85, 85) => _ F32 Bf16V2);
const COMPARED_FORMAT: Choice = choice!(bits(64, 65) => _ ! Bf16V2).since(Sm90);
const JOIN: Choice = choice!(bits(69, 70) => And Or Xor);
const FMA: &[Choice] = &[
    F32_RESULT.until(Sm75),
    FORMAT.since(Sm80),
    FLUSH.until(Sm89),
    choice!(bit(76).then(80, 80) => _ Fmz Ftz Oob).since(Sm90),
    RELU,
    SAT,
];
pub const RELU: Choice = flag!(79 => Relu).since(Sm80);
pub const RELU_CONDITION: Slot =
    PP.sized(Width::If(bit(79), 1)).optional().idle(Idle::Zeros).since(Sm80);
const IS_A: Bits = bit(65);
pub const HADD2: Row = row(Op::Hadd2, 0x030, Unit::Fp16)
    .forms(Form::VARYING_C)
    .modifiers(&[F32_RESULT.until(Sm89), FORMAT.since(Sm90), FTZ, SAT])
    .operands(&[D, HA, ADDEND]);
pub const HMUL2: Row = row(Op::Hmul2, 0x032, Unit::Fp16)
    .forms(Form::VARYING_B)
    .modifiers(&[F32_RESULT.until(Sm89), FORMAT.since(Sm90), FLUSH, SAT])
    .operands(&[D, HA, HB]);
pub const HFMA2: Row = row(Op::Hfma2, 0x031, Unit::Fp16)
    .forms(Form::ALL)
    .modifiers(FMA)
    .operands(&[D, HA, HB.until(Sm80), HB.selecting(FACTOR_LANES).since(Sm86), HC, RELU_CONDITION]);
pub const HFMA2_MMA: Row = row(Op::Hfma2, 0x035, Unit::Fp16Mma)
    .since(Sm80)
    .until(Sm90)
    .forms(Form::ALL)
    .modifiers(&[always!(Mma), flag!(85 => Bf16V2).since(Sm90), FLUSH, RELU, SAT])
    .operands(&[
        D,
        A.neg_abs(),
        b(Halves).neg_abs(),
        c(Halves).negated_by(84).absolute_by(83),
        RELU_CONDITION,
    ]);

pub const ROWS: &[Row] = &[
    HADD2.until(Sm80),
    // With a float result, A has lost its `|x|`.
    HADD2.since(Sm86).requiring(|word| bit(73).then(78, 78).get(word) != 3),
    HMUL2,
    HFMA2,
    HFMA2_MMA,
    row(Op::Hset2, 0x033, Unit::Fp16)
        .forms(Form::VARYING_C)
        .modifiers(&[COMPARED_FORMAT, choice!(bit(71) => (Bm) Bf), COMPARISON, FTZ, JOIN])
        .operands(&[D, HA, ADDEND, PP]),
    row(Op::Hsetp2, 0x034, Unit::Fp16)
        .forms(Form::VARYING_C)
        .modifiers(&[COMPARED_FORMAT, COMPARISON, flag!(71 => HAnd), FTZ, JOIN])
        .operands(&[PU, PV, HA, ADDEND, PP]),
    row(Op::Hmnmx2, 0x040, Unit::Alu)
        .since(Sm80)
        .forms(Form::VARYING_B)
        .modifiers(&[FORMAT, FTZ, NAN, XORSIGN, choice!(IS_A => _ IsA).since(Sm90)])
        .operands(&[
            D,
            outcome(66).only_if(IS_A, 1).idle(Idle::Zeros).since(Sm90),
            outcome(69).only_if(IS_A, 1).idle(Idle::Zeros).since(Sm90),
            HA,
            HB,
            PP,
        ]),
    row(Op::Vhmnmx, 0x047, Unit::Alu)
        .since(Sm90)
        .until(Sm100)
        .forms(Form::VARYING_B)
        .modifiers(&[flag!(85 => Bf16V2), FTZ, NAN, XORSIGN])
        .operands(&[D, HA, HB, HC.selecting(lanes(bits(76, 77))), PP]),
];
