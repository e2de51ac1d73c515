//! Conversions. Every source is widened exactly, and rounded once to the result's type.

use super::parts::{Lowered, Parts};
use super::{float, map_slowly, map_words_slowly};
use crate::emu::number::{Format, Rounding, double};
use crate::emu::registers::Source;
use crate::emu::step::Action;
use crate::isa::Modifier::*;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Real {
    Narrow(Format),
    Double,
}

const FLOAT: Real = Real::Narrow(Format::F32);

impl Real {
    fn of(parts: &mut Parts) -> Option<Self> {
        let narrow = Self::Narrow;
        parts.choose(&[
            (F32, FLOAT),
            (F64, Self::Double),
            (F16, narrow(Format::F16)),
            (Bf16, narrow(Format::BF16)),
        ])
    }

    /// The next operand, and how to get its value from its bits.
    fn operand(
        self,
        parts: &mut Parts,
        flush: bool,
    ) -> Lowered<([Source; 2], impl Fn(u64) -> f64 + use<>)> {
        let (source, shift) = match self {
            Self::Double => parts.doubles().map(|[source]| (source, 0))?,
            Self::Narrow(format) => {
                parts.narrow_real(format).map(|(low, shift)| ([low, Source::ZERO], shift))?
            }
        };
        Ok((source, move |bits: u64| match self {
            Self::Double => f64::from_bits(bits),
            FLOAT if flush => Format::F32.widen(Format::F32.flush(bits as u32)),
            Self::Narrow(format) => format.widen(bits as u32 >> shift),
        }))
    }

    fn round(self, value: f64, rounding: Rounding, flush: bool) -> u64 {
        match self {
            Self::Double => value.to_bits(),
            FLOAT if flush => Format::F32.flush(Format::F32.round(value, rounding)).into(),
            Self::Narrow(format) => format.round(value, rounding).into(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

impl Integer {
    pub fn of(parts: &mut Parts) -> Option<Self> {
        let sizes = [(U8, S8, 8), (U16, S16, 16), (U32, S32, 32), (U64, S64, 64)];
        let kinds = sizes.map(|(unsigned, signed, bits)| {
            [(unsigned, Self { bits, signed: false }), (signed, Self { bits, signed: true })]
        });
        parts.choose(kinds.as_flattened())
    }

    pub fn or_int(parts: &mut Parts) -> Self {
        Self::of(parts).unwrap_or(Self { bits: 32, signed: true })
    }

    /// The value of the low bits.
    #[inline(always)]
    pub fn value(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.signed {
            ((bits << spare) as i64 >> spare).into()
        } else {
            (bits << spare >> spare).into()
        }
    }

    fn saturate(self, value: i128) -> u64 {
        let least = if self.signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }
}

/// FRND rounds to a whole number in the same type, F2F to another type.
pub fn between_reals(parts: &mut Parts, to_integral: bool) -> Lowered<Action> {
    let to = Real::of(parts).unwrap_or(FLOAT);
    let from = Real::of(parts).unwrap_or(if to_integral { to } else { FLOAT });
    let (rounding, flush) = (parts.rounding(), parts.take(Ftz));
    let (source, value) = from.operand(parts, flush)?;
    Ok(map_slowly(parts.results()?, [source], move |[bits]| match (to, from, value(bits)) {
        (Real::Double, Real::Double, nan) if nan.is_nan() => double::result(nan, [bits]),
        (Real::Double, FLOAT, nan) if nan.is_nan() => double::nan_from_float(bits as u32),
        (FLOAT, Real::Double, nan) if nan.is_nan() => double::nan_to_float(bits).into(),
        (Real::Double, _, nan) if nan.is_nan() => double::nan_from_float(Format::F32.nan()),
        (.., value) if to_integral => to.round(rounding.to_integral(value), rounding, flush),
        (.., value) => to.round(value, rounding, flush),
    }))
}

pub fn pack_floats(parts: &mut Parts) -> Lowered<Action> {
    let format = parts.choose(&[(F16, Format::F16), (Bf16, Format::BF16)]).unwrap_or(Format::F16);
    parts.require(&[(PackAb, ())])?;
    parts.allow(&[F32]);
    let (mode, relu) = (float::mode(parts, format), parts.take(Relu));
    let half = move |bits| {
        let half = mode.result(Format::F32.widen(bits));
        if relu { format.rectify(half) } else { half }
    };
    Ok(map_words_slowly(parts.result()?, parts.floats()?, move |[high, low]| {
        half(high) << 16 | half(low)
    }))
}

pub fn real_to_integer(parts: &mut Parts) -> Lowered<Action> {
    let (to, from) = (Integer::or_int(parts), Real::of(parts).unwrap_or(FLOAT));
    let (rounding, flush) = (parts.rounding(), parts.take(Ftz));
    let nan = if parts.take(Ntz) { 0 } else { 1 << (to.bits - 1) };
    let (source, value) = from.operand(parts, flush)?;
    Ok(map_slowly(parts.results()?, [source], move |[bits]| match value(bits) {
        value if value.is_nan() => nan,
        value => to.saturate(rounding.to_integral(value) as i128),
    }))
}

pub fn integer_to_real(parts: &mut Parts) -> Lowered<Action> {
    let (to, from, rounding) =
        (Real::of(parts).unwrap_or(FLOAT), Integer::or_int(parts), parts.rounding());
    let precision = match to {
        Real::Narrow(format) => format.precision(),
        Real::Double => f64::MANTISSA_DIGITS,
    };
    let (source, shift) = parts.selected()?;
    Ok(map_slowly(parts.results()?, [source], move |[bits]| {
        let value = from.value(bits >> shift);
        to.round(
            rounding.integer(value.unsigned_abs() as u64, value < 0, precision),
            rounding,
            false,
        )
    }))
}

pub fn narrow_integer(parts: &mut Parts) -> Lowered<Action> {
    let (to, from) = (Integer::or_int(parts), Integer::or_int(parts));
    parts.require(&[(Sat, ())])?;
    Ok(map_words_slowly(parts.result()?, parts.sources()?, move |[bits]| {
        to.saturate(from.value(bits.into())) as u32
    }))
}

/// Two integers or floats, clamped and shifted in below a third operand.
pub fn pack_integers(parts: &mut Parts) -> Lowered<Action> {
    let (to, from_floats, rounding) = (Integer::or_int(parts), parts.take(F32), parts.rounding());
    parts.require(&[(if from_floats { Ntz } else { Sat }, ())])?;
    parts.allow(&[S32]);
    let (result, [a, b]) = (parts.result()?, parts.sources()?);
    let ([rest, _], shift) = parts.selected()?;
    let narrow = move |bits: u32| {
        let whole = if from_floats {
            rounding.to_integral(Format::F32.widen(bits)) as i32
        } else {
            bits as i32
        };
        to.saturate(whole.into()) & !(u64::MAX << to.bits)
    };
    Ok(map_words_slowly(result, [a, b, rest], move |[a, b, rest]| {
        ((u64::from(rest >> shift) << to.bits | narrow(a)) << to.bits | narrow(b)) as u32
    }))
}
