//! One element of a buffer: its bits, value and text.

use std::fmt;

use half::f16;
use rustc_apfloat::ieee::{Double, Half};
use rustc_apfloat::{Float, FloatConvert};

use super::element::{Element, Kind};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub element: Element,
    /// Zero above the element's size.
    pub bits: u64,
}

impl Element {
    pub(crate) fn read(self, bytes: &[u8], index: usize) -> Number {
        let mut bits = [0; 8];
        bits[..self.size()].copy_from_slice(&bytes[index * self.size()..][..self.size()]);
        Number { element: self, bits: u64::from_le_bytes(bits) }
    }

    /// The nearest value of a floating-point type.
    pub(crate) fn round(self, value: f64) -> Number {
        let bits = match self {
            // `half` rounds twice on some processors, which would make seeded data differ.
            Self::F16 => {
                let narrow: Half =
                    Double::from_bits(value.to_bits().into()).convert(&mut false).value;
                narrow.to_bits() as u64
            }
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

    pub(crate) fn parse(self, text: &str) -> Result<Number> {
        let text = text.trim();
        let invalid = || Error::input(format!("`{text}` is no {self}"));
        let out_of_range = || Error::input(format!("{text} is out of the range of {self}"));
        if self.kind() != Kind::Float {
            let value = parse_integer(text).ok_or_else(invalid)?;
            return self
                .range()
                .contains(&value)
                .then(|| self.wrap(value))
                .ok_or_else(out_of_range);
        }
        // C's suffix, as in `2.5f`.
        let digits = text.strip_suffix('f').filter(|rest| !rest.ends_with('n')).unwrap_or(text);
        let value = match self {
            Self::F32 => digits.parse::<f32>().map(f64::from),
            _ => digits.parse(),
        };
        let number = self.round(value.map_err(|_| invalid())?);
        let overflowed =
            number.to_f64().is_infinite() && text.contains(|c: char| c.is_ascii_digit());
        if overflowed { Err(out_of_range()) } else { Ok(number) }
    }

    fn bits(self) -> usize {
        8 * self.size()
    }
}

/// Decimal, or hexadecimal after `0x`.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

impl Number {
    /// Exact, but for 64-bit integers beyond 2^53.
    pub fn to_f64(self) -> f64 {
        match self.element {
            Element::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Element::F32 => f32::from_bits(self.bits as u32).into(),
            Element::F64 => f64::from_bits(self.bits),
            _ => self.rank() as f64,
        }
    }

    /// Its place among the values of its type: neighbours differ by one, and both zeros are 0.
    pub fn rank(self) -> i128 {
        let (bits, sign) = (i128::from(self.bits), 1 << (self.element.bits() - 1));
        match self.element.kind() {
            Kind::Float if bits >= sign => sign - bits,
            Kind::Signed if bits >= sign => bits - 2 * sign,
            _ => bits,
        }
    }

    /// The absolute difference of two finite numbers, itself finite.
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

    pub fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.bits.to_le_bytes()[..self.element.size()]);
    }
}

/// Reads back as the same number.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            Element::F16 | Element::F32 => write!(f, "{:?}", self.to_f64() as f32),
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
    }

    #[test]
    fn spellings_are_read() {
        for (element, text, bits) in [
            (F32, "2.5f", 0x4020_0000),
            (F32, "-inf", 0xff80_0000),
            (F64, "-0", 1 << 63),
            (F16, "65504", 0x7bff),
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
