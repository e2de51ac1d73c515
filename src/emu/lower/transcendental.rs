//! MUFU, and the range check that goes with division.

use super::lowering::{Lowered, Lowering};
use crate::emu::number::Format;
use crate::emu::number::mufu::Function;
use crate::emu::op::{MicroOp, Special};
use crate::isa::Modifier::*;

pub fn check_division(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (flag, sources) = (parts.flag(), parts.floats()?);
    let [a, b] = parts.out.rows(sources);
    Ok(MicroOp::CheckDivision { flag, a, b })
}

pub fn special(parts: &mut Lowering) -> Lowered<MicroOp> {
    let to = parts.result()?;
    let high = [(Rcp64h, Special::HighReciprocal), (Rsq64h, Special::HighReciprocalRoot)];
    if let Some(special) = parts.choose(&high) {
        let source = parts.high_word()?;
        return Ok(MicroOp::Special { to, from: parts.out.row(source), special });
    }
    let function = parts.require(&[
        (Sin, Function::Sin),
        (Cos, Function::Cos),
        (Tanh, Function::Tanh),
        (Ex2, Function::Exp2),
        (Lg2, Function::Log2),
        (Rcp, Function::Reciprocal),
        (Rsq, Function::ReciprocalRoot),
        (Sqrt, Function::Root),
    ])?;
    let short = parts.choose(&[(F16, Format::F16), (Bf16, Format::BF16)]);
    let (source, shift) = parts.narrow_real(short.unwrap_or(Format::F32))?;
    let special =
        short.map_or(Special::Float(function), |format| Special::Short { function, format, shift });
    Ok(MicroOp::Special { to, from: parts.out.row(source), special })
}
