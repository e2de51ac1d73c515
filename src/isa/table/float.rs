//! Single- and double-precision arithmetic.

use super::notation::*;

pub const ROUNDING: Choice = choice!(bits(78, 79) => (Rn) Rm Rp Rz);
pub const FTZ: Choice = flag!(80 => Ftz);
pub const SAT: Choice = flag!(77 => Sat);
pub const FLUSH: Choice = choice!(bit(76).then(80, 80) => _ Fmz Ftz);

pub const ROWS: &[Row] = &[
    row(Op::Fmul, 0x020, Unit::Fp32)
        .forms(Form::VARYING_B)
        .modifiers(&[FLUSH, choice!(bits(84, 86) => ! D8 D4 D2 _ M2 M4 M8), ROUNDING, SAT])
        .operands(&[D, A.neg_abs(), b(F32).neg_abs()]),
    row(Op::Fadd, 0x021, Unit::Fp32)
        .forms(Form::VARYING_C)
        .modifiers(&[FTZ, ROUNDING, SAT])
        .operands(&[D, A.neg_abs(), addend(F32).neg_abs()]),
    row(Op::Ffma, 0x023, Unit::Fp32)
        .forms(Form::ALL)
        .modifiers(&[FLUSH, ROUNDING, SAT])
        .operands(&[D, A.neg_abs(), b(F32).neg_abs(), c(F32).neg_abs()]),
];
