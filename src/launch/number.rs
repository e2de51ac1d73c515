//! One element of a buffer: its bits, value and text.

use std::fmt;

use half::f16;
use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use super::count::{parse_integer, refuse_comma};
use super::element::{Element, Kind};
use super::error::{ArrayError, NotationError, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub element: Element,
    /// Zero above the element's size.
    pub bits: u64,
}

impl Element {
    #[inline(always)]
    pub(crate) fn read(self, bytes: &[u8], index: usize) -> Number {
        let mut bits = [0; 8];
        bits[..self.size()].copy_from_slice(&bytes[index * self.size()..][..self.size()]);
        Number { element: self, bits: u64::from_le_bytes(bits) }
    }

    /// The nearest value of a floating-point type.
    #[inline]
    pub(crate) fn round(self, value: f64) -> Number {
        let bits = match self {
            // `half` rounds twice on some processors, which would make seeded data differ.
            Self::F16 => narrow::<Half>(value),
            Self::Bf16 => narrow::<BFloat>(value),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Number { element: self, bits }
    }

    /// The low bits of `value`, for an integer type.
    pub(crate) fn wrap(self, value: i128) -> Number {
        Number { element: self, bits: value as u64 & u64::MAX >> (64 - self.bits()) }
    }

    /// The values of an integer type.
    pub(crate) fn range(self) -> std::ops::Range<i128> {
        let count = 1 << self.bits();
        if self.kind() == Kind::Signed { -count / 2..count / 2 } else { 0..count }
    }

    pub(crate) fn parse(self, text: &str) -> Result<Number, NotationError> {
        let text = text.trim();
        refuse_comma(text)?;
        let invalid = || NotationError::NoNumber { text: text.into(), element: self };
        let out_of_range = || NotationError::NumberOutOfRange { text: text.into(), element: self };
        if self.kind() != Kind::Float {
            let truth = text.to_ascii_lowercase().parse::<bool>().ok().map(i128::from);
            let value = parse_integer(text).or(truth).ok_or_else(invalid)?;
            return self
                .range()
                .contains(&value)
                .then(|| self.wrap(value))
                .ok_or_else(out_of_range);
        }
        // C's suffix, as in `2.5f`.
        let digits = text.strip_suffix(['f', 'F']).filter(|rest| !rest.ends_with(['n', 'N']));
        let digits = digits.unwrap_or(text);
        let wide: f64 = digits.parse().map_err(|_| invalid())?;
        // Straight from the digits, since a double on the way would round twice.
        let bits = match self {
            _ if !wide.is_normal() => Some(self.round(wide).bits),
            Self::F16 => parse_narrow::<Half>(digits),
            Self::Bf16 => parse_narrow::<BFloat>(digits),
            Self::F32 => digits.parse::<f32>().ok().map(|value| value.to_bits().into()),
            _ => Some(wide.to_bits()),
        };
        let number = Number { element: self, bits: bits.ok_or_else(invalid)? };
        let overflowed =
            number.to_f64().is_infinite() && text.contains(|c: char| c.is_ascii_digit());
        if overflowed { Err(out_of_range()) } else { Ok(number) }
    }

    fn bits(self) -> usize {
        8 * self.size()
    }
}

fn narrow<T: Float>(value: f64) -> u64
where
    Double: FloatConvert<T>,
{
    Double::from_bits(value.to_bits().into()).convert(&mut false).value.to_bits() as u64
}

fn parse_narrow<T: Float>(digits: &str) -> Option<u64> {
    digits.parse::<T>().ok().map(|value| value.to_bits() as u64)
}

impl Number {
    /// Exact, but for 64-bit integers beyond 2^53.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self.element {
            Element::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Element::Bf16 => f32::from_bits((self.bits as u32) << 16).into(),
            Element::F32 => f32::from_bits(self.bits as u32).into(),
            Element::F64 => f64::from_bits(self.bits),
            _ => self.rank() as f64,
        }
    }

    /// The nearest value of a floating-point type, or the same value of an integer type.
    pub(super) fn convert(self, to: Element) -> Result<Self, ArrayError> {
        let value = self.to_f64();
        let converted = if to.kind() == Kind::Float {
            Some(to.round(value)).filter(|near| near.to_f64().is_finite() == value.is_finite())
        } else {
            let whole = match self.element.kind() {
                Kind::Float => (value.fract() == 0.0).then_some(value as i128),
                _ => Some(self.rank()),
            };
            whole.filter(|whole| to.range().contains(whole)).map(|whole| to.wrap(whole))
        };
        converted.ok_or(ArrayError::Inconvertible { bits: self.bits, from: self.element, to })
    }

    /// Its place among the values of its type: neighbours differ by one, and both zeros are 0.
    #[inline(always)]
    pub fn rank(self) -> i128 {
        let (bits, sign) = (i128::from(self.bits), 1 << (self.element.bits() - 1));
        match self.element.kind() {
            Kind::Float if bits >= sign => sign - bits,
            Kind::Signed if bits >= sign => bits - 2 * sign,
            _ => bits,
        }
    }

    /// The absolute difference of two finite numbers, itself finite.
    #[inline(always)]
    pub fn distance_to(self, other: Self) -> f64 {
        if self.element.kind() == Kind::Float || other.element.kind() == Kind::Float {
            (self.to_f64() - other.to_f64()).abs().min(f64::MAX)
        } else {
            self.rank().abs_diff(other.rank()) as f64
        }
    }

    pub fn hex(self) -> String {
        format!("0x{:0digits$x}", self.bits, digits = 2 * self.element.size())
    }

    /// `place` is one element long.
    #[inline]
    pub(super) fn write_to(self, place: &mut [u8]) {
        place.copy_from_slice(&self.bits.to_le_bytes()[..self.element.size()]);
    }
}

/// Reads back as the same number.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            Element::F16 | Element::Bf16 | Element::F32 => write!(f, "{:?}", self.to_f64() as f32),
            Element::F64 => write!(f, "{:?}", self.to_f64()),
            _ => write!(f, "{}", self.rank()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Element::*;

    #[test]
    fn text_is_rounded_once() {
        // Just above the middle of two floats, and exactly on it once rounded to a double.
        assert_eq!(F32.parse("1.00000005960464477539062500001").unwrap().bits, 0x3f80_0001);
        assert_eq!(F16.round(1.0 + 2f64.powi(-11) + 2f64.powi(-40)).bits, 0x3c01);
        assert_eq!(F16.parse("1.00048828125000000000000000001").unwrap().bits, 0x3c01);
        assert_eq!(Bf16.parse("1.00390625000000000000000000001").unwrap().bits, 0x3f81);
        assert_eq!(Bf16.round(1.0 + 2f64.powi(-8) + 2f64.powi(-40)).bits, 0x3f81);
    }

    #[test]
    fn a_tie_between_two_bf16_goes_to_the_even_one() {
        for low in 0..0x7f7f_u32 {
            let middle = f64::from(f32::from_bits(low << 16 | 0x8000));
            let found = [middle.next_down(), middle, middle.next_up()].map(|x| Bf16.round(x).bits);
            assert_eq!(found, [low, low + low % 2, low + 1].map(u64::from));
        }
    }

    #[test]
    fn spellings_are_read() {
        for (element, text, bits) in [
            (F32, "2.5f", 0x4020_0000),
            (F32, "-inf", 0xff80_0000),
            (F64, "-0", 1 << 63),
            (F16, "65504", 0x7bff),
            (F16, "+.5E1", 0x4500),
            (Bf16, "-1.5", 0xbfc0),
            (Bf16, "1e-40", 1),
            (Bf16, "INF", 0x7f80),
            (I8, "-128", 0x80),
            (U64, "0xffffffffffffffff", u64::MAX),
        ] {
            assert_eq!(element.parse(text).unwrap().bits, bits, "{text}");
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        for (element, text) in [(I8, "128"), (U32, "-1"), (I32, "1.5"), (F32, "1e39"), (F16, "7e4")]
        {
            assert!(element.parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn text_reads_back_as_the_same_bits() {
        let mut random = fastrand::Rng::with_seed(1);
        for element in super::Element::ALL {
            for _ in 0..500 {
                let number = element.read(&random.u64(..).to_le_bytes(), 0);
                if !number.to_f64().is_nan() {
                    assert_eq!(element.parse(&number.to_string()).unwrap(), number);
                }
            }
        }
    }
}
