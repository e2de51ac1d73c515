//! Conversions.

use super::integer::lanewise;
use super::lowering::{Lowered, Lowering, unusual};
use super::output::Source;
use crate::emu::number::packing::{Packed, Packing};
use crate::emu::number::{Format, Quarter, Rounding};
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
    let types = [F16, Bf16, Tf32, F32, E4m3, E5m2].map(|name| (name, name));
    let (to, from) = (parts.choose(&types).unwrap_or(F16), parts.choose(&types).unwrap_or(F32));
    let forms = [PackAb, PackB, UnpackB, PackAbMergeC, UnpackBMergeC].map(|name| (name, name));
    let (form, rounding) = (parts.require(&forms)?, parts.rounding());
    let (relu, stays_finite) = (parts.take(Relu), parts.take(Satfinite));
    let quarter = |name| if name == E4m3 { Quarter::E4m3 } else { Quarter::E5m2 };
    let is_usual = stays_finite && rounding == Rounding::Nearest;
    let (packed, sources) = match (to, from, form) {
        (F16 | Bf16, F32, PackAb) => {
            let format = if to == F16 { Format::F16 } else { Format::BF16 };
            (Packed::Shorts(format), parts.floats::<2>()?.to_vec())
        }
        (Tf32, F32, PackB) => (Packed::Tf32, vec![Source::ZERO, parts.source()?]),
        (F16, E4m3 | E5m2, UnpackB) => {
            let ([b, _], shift) = parts.selected()?;
            (Packed::Widened { from: quarter(from), shift }, vec![Source::ZERO, b])
        }
        (E4m3 | E5m2, F32, PackAbMergeC) | (E4m3 | E5m2, F16, UnpackBMergeC) if is_usual => {
            let a = if from == F32 { parts.source()? } else { Source::ZERO };
            let (b, ([c, _], shift)) = (parts.source()?, parts.selected()?);
            (Packed::Quarters { to: quarter(to), from_halves: from == F16, shift }, vec![a, b, c])
        }
        _ => return unusual(),
    };
    let function = WordFunction::PackFloats(Packing { packed, rounding, relu, stays_finite });
    let result = parts.result()?;
    Ok(parts.out.lanewise(result, function, &sources))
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
