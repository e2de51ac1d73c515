//! The floating-point formats narrower than a double, each of which a double holds exactly.

use super::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

const DOUBLE_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const DOUBLE_BIAS: i32 = f64::MAX_EXP - 1;

impl Format {
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    /// Only to round to. In a register it stands [`Self::TF32_SHIFT`] bits up.
    pub const TF32: Self = Self { exponent_bits: 8, fraction_bits: 10 };
    pub const TF32_SHIFT: u32 = 13;

    pub const fn precision(self) -> u32 {
        self.fraction_bits + 1
    }

    pub const fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The only NaN that arithmetic gives.
    pub const fn nan(self) -> u32 {
        self.sign() - 1
    }

    pub const fn infinity(self) -> u32 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub const fn one(self) -> u32 {
        (self.bias() as u32) << self.fraction_bits
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn least_normal(self) -> u32 {
        1 << self.fraction_bits
    }

    /// That of the least normal number.
    pub const fn least_exponent(self) -> i32 {
        1 - self.bias()
    }

    /// A subnormal becomes a zero of its sign.
    #[inline]
    pub const fn flush(self, bits: u32) -> u32 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// Clamps to +0..=1, which is also where a NaN goes.
    #[inline]
    pub fn saturate(self, bits: u32) -> u32 {
        if bits > self.infinity() { 0 } else { bits.min(self.one()) }
    }

    #[inline]
    pub const fn is_nan(self, bits: u32) -> bool {
        bits & self.nan() > self.infinity()
    }

    /// `.RELU`: a negative number becomes +0.
    pub const fn rectify(self, bits: u32) -> u32 {
        if bits & self.sign() == 0 { bits } else { 0 }
    }

    /// The lesser or the greater, with -0 below +0. A number beats a NaN, unless `nan_wins`.
    #[inline]
    pub fn extreme(self, a: u32, b: u32, least: bool, nan_wins: bool) -> u32 {
        let rank = |bits: u32| {
            bits ^ if bits & self.sign() == 0 { self.sign() } else { self.sign() | self.nan() }
        };
        match (self.is_nan(a), self.is_nan(b)) {
            (false, false) if (rank(a) < rank(b)) == least => a,
            (false, false) => b,
            (false, true) if !nan_wins => a,
            (true, false) if !nan_wins => b,
            _ => self.nan(),
        }
    }

    /// `.XORSIGN`: the lesser or greater magnitude, with the sign of the product.
    pub fn signed_extreme(self, a: u32, b: u32, least: bool, nan_wins: bool) -> u32 {
        let magnitude = self.extreme(a & self.nan(), b & self.nan(), least, nan_wins);
        if self.is_nan(magnitude) { magnitude } else { magnitude | (a ^ b) & self.sign() }
    }

    /// `.FTZ`: zero if the value would round to below the least normal number, were there no
    /// least exponent.
    #[inline]
    pub fn round_flushing(self, value: f64, rounding: Rounding) -> u32 {
        let bits = self.round(value, rounding);
        let is_tiny = bits & self.nan() == self.least_normal()
            && self.round(2.0 * value, rounding) & self.nan() < 2 * self.least_normal();
        if is_tiny { bits & self.sign() } else { self.flush(bits) }
    }

    /// Truncates, and yet overflows to infinity.
    #[inline]
    pub fn cut(self, value: f64) -> u32 {
        let overflows = super::exponent_of(value) > self.bias();
        self.round(value, if overflows { Rounding::Nearest } else { Rounding::Zero })
    }

    #[inline]
    pub fn widen(self, bits: u32) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).to_f64_const(),
            Self::BF16 => f32::from_bits(bits << 16).into(),
            _ => f32::from_bits(bits).into(),
        }
    }

    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u32 {
        if self == Self::F32 && rounding == Rounding::Nearest && !value.is_nan() {
            return (value as f32).to_bits();
        }
        let negative = value.is_sign_negative();
        let sign = if negative { self.sign() } else { 0 };
        if value.is_nan() {
            return self.nan();
        } else if value.is_infinite() {
            return sign | self.infinity();
        }
        let bits = value.abs().to_bits();
        let stored_exponent = (bits >> DOUBLE_FRACTION_BITS).max(1);
        let significand = bits - ((stored_exponent - 1) << DOUBLE_FRACTION_BITS);
        let exponent = stored_exponent as i32 - DOUBLE_BIAS + self.bias();
        let below_normal = (1 - exponent).max(0) as u32;
        let dropped = (DOUBLE_FRACTION_BITS - self.fraction_bits + below_normal).min(63);
        // The leading one, and a carry out of the fraction, both add to the exponent.
        let magnitude = ((exponent.max(1) as u64 - 1) << self.fraction_bits)
            + rounding.shift_right(significand, dropped, negative);
        let may_overflow = rounding == Rounding::Nearest || rounding.leaves_zero(negative);
        sign | magnitude.min((self.infinity() - u32::from(!may_overflow)).into()) as u32
    }
}
