//! Floats of eight bits.

use super::{exponent_of, power_of_two};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quarter {
    /// It has no infinity.
    E4m3,
    E5m2,
}

const SIGN: u8 = 0x80;
const NAN: u8 = !SIGN;

impl Quarter {
    const fn fraction_bits(self) -> i32 {
        match self {
            Self::E4m3 => 3,
            Self::E5m2 => 2,
        }
    }

    /// That of the least normal number.
    pub const fn least_exponent(self) -> i32 {
        match self {
            Self::E4m3 => -6,
            Self::E5m2 => -14,
        }
    }

    const fn largest(self) -> u8 {
        match self {
            Self::E4m3 => 0x7e,
            Self::E5m2 => 0x7b,
        }
    }

    pub fn widen(self, bits: u8) -> f64 {
        let (own, fraction_bits) = (bits & !SIGN, self.fraction_bits());
        let binade = (i32::from(own) >> fraction_bits).max(1) - 1;
        let magnitude = if own <= self.largest() {
            let steps = i32::from(own) - (binade << fraction_bits);
            f64::from(steps) * power_of_two(self.least_exponent() + binade - fraction_bits)
        } else if self == Self::E5m2 && own == self.largest() + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The nearest finite number, with ties to even.
    pub fn round(self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let magnitude = value.abs().min(self.widen(self.largest()));
        let exponent = exponent_of(magnitude).max(self.least_exponent());
        let steps = (magnitude * power_of_two(self.fraction_bits() - exponent)).round_ties_even();
        let own = ((exponent - self.least_exponent()) << self.fraction_bits()) as u8 + steps as u8;
        if value.is_sign_negative() { SIGN | own } else { own }
    }
}
