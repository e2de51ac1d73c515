//! The special function unit. Its tables are not public, so each function is the true one, rounded.
//!
//! To learn which results depend on the difference, a kernel is run again with every value
//! [`Skew`]ed one way, and again the other way. A sequence that rounds correctly absorbs that.

use std::f64::consts::TAU;

use super::{Format, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// Of an angle in turns, like `Cos`.
    Sin,
    Cos,
    Exp2,
    Log2,
    Reciprocal,
    ReciprocalRoot,
    Root,
    Tanh,
}

/// What the code does with the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It starts an integer division, which is exact whatever the error.
    IntegerDivision,
    /// It is refined, by steps that count on an error of one unit in the last place.
    Seed,
    Final,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Skew {
    #[default]
    None,
    OneWay,
    OtherWay,
}

/// Far above the unit's true error, so that it still shows at the end of a long sum.
const FINAL_SKEW: f64 = 1.0 / 1024.0;

impl Function {
    fn exact(self, x: f64) -> f64 {
        match self {
            Self::Sin => libm::sin(x % 1.0 * TAU),
            Self::Cos => libm::cos(x % 1.0 * TAU),
            Self::Exp2 => libm::exp2(x),
            Self::Log2 => libm::log2(x),
            Self::Reciprocal => 1.0 / x,
            Self::ReciprocalRoot => 1.0 / x.sqrt(),
            Self::Root => x.sqrt(),
            Self::Tanh => libm::tanh(x),
        }
    }

    pub fn narrow(self, bits: u32, format: Format, usage: Usage, skew: Skew) -> u32 {
        let flushes = self != Self::Tanh && format != Format::F16;
        let flush = |bits| if flushes { format.flush(bits) } else { bits };
        let value = self.exact(format.widen(flush(bits)));
        let rounded = flush(format.round(value, Rounding::Nearest));
        // ldexp counts on whole powers of two.
        let is_exact = self == Self::Exp2 && format.widen(bits).fract() == 0.0;
        match usage {
            _ if skew == Skew::None || is_exact => rounded,
            Usage::IntegerDivision => rounded,
            Usage::Seed => skew.seed(rounded, format.precision() - 1, bits),
            Usage::Final => {
                // Uneven, or it would cancel in a ratio of two results.
                let size = 1.0 + f64::from(scramble(bits) & 0xff) / 256.0;
                let factor = 1.0 + f64::from(skew.direction(bits)) * size * FINAL_SKEW;
                flush(format.round(value * factor, Rounding::Nearest))
            }
        }
    }

    /// `RCP64H` and `RSQ64H`, from the high word of a double to the high word of a double.
    pub fn high_word(self, high: u32, skew: Skew) -> u32 {
        let flush = |x: f64| if x.is_subnormal() { 0f64.copysign(x) } else { x };
        let value = flush(self.exact(flush(f64::from_bits(u64::from(high) << 32))));
        if value.is_nan() {
            return Format::F32.nan();
        }
        skew.seed((value.to_bits() >> 32) as u32, f64::MANTISSA_DIGITS - 1 - 32, high)
    }
}

impl Skew {
    #[inline]
    fn direction(self, operand: u32) -> i32 {
        let either = if scramble(operand) & 0x100 == 0 { 1 } else { -1 };
        match self {
            Self::None => 0,
            Self::OneWay => either,
            Self::OtherWay => -either,
        }
    }

    /// Moves by one unit in the last place. Next to a power of two, as at zero, infinity and NaN,
    /// the sequences hold for only one value, so the GPU must give that too.
    #[inline]
    pub fn seed(self, result: u32, fraction_bits: u32, operand: u32) -> u32 {
        let is_pinned = result.wrapping_add(1) % (1 << fraction_bits) <= 2;
        result.wrapping_add_signed(if is_pinned { 0 } else { self.direction(operand) })
    }
}

#[inline]
fn scramble(bits: u32) -> u32 {
    (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1) >> 16
}

/// `FCHK`: whether the inline sequence for `a / b` might overflow or lose bits to underflow.
/// The slow path gives the same quotient wherever both work, so the exact limits do not show.
#[inline]
pub fn needs_slow_division(a: u32, b: u32) -> bool {
    let exponent = |bits: u32| (bits >> 23 & 0xff) as i32 - 127;
    let (a, b) = (exponent(a), exponent(b));
    !((-102..=127).contains(&a) & (-125..=124).contains(&b) & (-124..=126).contains(&(a - b)))
}
