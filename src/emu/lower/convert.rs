//! Conversions.

use super::integer::lanewise;
use super::lowering::{Lowered, Lowering};
use super::output::Source;
use crate::emu::number::Format;
use crate::emu::op::{Conversion, Converted, MicroOp, Real, WordFunction};
use crate::isa::Modifier::*;

fn real(parts: &mut Lowering) -> Option<Real> {
    let narrow = Real::Narrow;
    parts.choose(&[
        (F32, Real::FLOAT),
        (F64, Real::Double),
        (F16, narrow(Format::F16)),
        (Bf16, narrow(Format::BF16)),
    ])
}

fn convert(parts: &mut Lowering, types: Converted) -> Lowered<MicroOp> {
    let (source, shift, flush) = match types {
        Converted::FromInteger { .. } => {
            parts.selected().map(|(words, shift)| (words, shift, false))?
        }
        Converted::Reals { from, .. } | Converted::ToInteger { from, .. } => match from {
            Real::Double => (parts.doubles::<1>()?[0], 0, parts.take(Ftz)),
            Real::Narrow(format) => {
                let (low, shift) = parts.narrow_real(format)?;
                ([low, Source::ZERO], shift, parts.take(Ftz))
            }
        },
    };
    let conversion =
        Box::new(Conversion { types, rounding: parts.rounding(), flush, shift: shift.into() });
    Ok(MicroOp::Convert { to: parts.results()?, from: parts.out.rows(source), conversion })
}

/// FRND rounds to a whole number in the same type, F2F to another type.
pub fn between_reals(parts: &mut Lowering, integral: bool) -> Lowered<MicroOp> {
    let to = real(parts).unwrap_or(Real::FLOAT);
    let from = real(parts).unwrap_or(if integral { to } else { Real::FLOAT });
    convert(parts, Converted::Reals { to, from, integral })
}

pub fn real_to_integer(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (to, from) = (parts.integer_or_int(), real(parts).unwrap_or(Real::FLOAT));
    let nan = if parts.take(Ntz) { 0 } else { 1 << (to.bits - 1) };
    convert(parts, Converted::ToInteger { to, from, nan })
}

pub fn integer_to_real(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (to, from) = (real(parts).unwrap_or(Real::FLOAT), parts.integer_or_int());
    convert(parts, Converted::FromInteger { to, from })
}

pub fn pack_floats(parts: &mut Lowering) -> Lowered<MicroOp> {
    let format = parts.choose(&[(F16, Format::F16), (Bf16, Format::BF16)]).unwrap_or(Format::F16);
    parts.require(&[(PackAb, ())])?;
    parts.allow(&[F32]);
    let function = WordFunction::PackFloats { mode: parts.mode(format), relu: parts.take(Relu) };
    let (to, sources) = (parts.result()?, parts.floats::<2>()?);
    Ok(parts.out.lanewise(to, function, &sources))
}

pub fn narrow_integer(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (to, from) = (parts.integer_or_int(), parts.integer_or_int());
    parts.require(&[(Sat, ())])?;
    lanewise::<1>(parts, WordFunction::Saturate { to, from })
}

pub fn pack_integers(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (kind, from_floats, rounding) = (parts.integer_or_int(), parts.take(F32), parts.rounding());
    parts.require(&[(if from_floats { Ntz } else { Sat }, ())])?;
    parts.allow(&[S32]);
    let (to, [a, b], ([rest, _], shift)) = (parts.result()?, parts.sources()?, parts.selected()?);
    let function = WordFunction::PackIntegers {
        to: kind,
        from_floats: from_floats.then_some(rounding),
        shift,
    };
    Ok(parts.out.lanewise(to, function, &[a, b, rest]))
}
