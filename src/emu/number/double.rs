//! Arithmetic on doubles, which unlike the narrower formats keep a NaN's payload.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::{Format, Rounding};

pub const SIGN: u64 = 1 << 63;
pub const ONE: u64 = 1f64.to_bits();
const QUIET_NAN: u64 = 0x7ff8 << 48;
/// What an invalid operation gives.
const DEFAULT_NAN: u64 = SIGN | QUIET_NAN;

impl From<Rounding> for Round {
    fn from(rounding: Rounding) -> Self {
        match rounding {
            Rounding::Nearest => Self::NearestTiesToEven,
            Rounding::Down => Self::TowardNegative,
            Rounding::Up => Self::TowardPositive,
            Rounding::Zero => Self::TowardZero,
        }
    }
}

/// The bits of a result, with the host's choice of NaN replaced by the GPU's: the first of `operands`
/// that is one, quieted.
#[inline]
pub fn result<const N: usize>(value: f64, operands: [u64; N]) -> u64 {
    let mut nan = DEFAULT_NAN;
    for operand in operands.into_iter().rev() {
        if f64::from_bits(operand).is_nan() {
            nan = operand | QUIET_NAN;
        }
    }
    if value.is_nan() { nan } else { value.to_bits() }
}

#[inline]
pub fn fused_nearest(a: u64, b: u64, c: u64) -> u64 {
    result(f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)), [b, c, a])
}

pub fn fused(a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
    let soft = |bits: u64| Double::from_bits(bits.into());
    let value = soft(a).mul_add_r(soft(b), soft(c), rounding.into()).value;
    result(f64::from_bits(value.to_bits() as u64), [b, c, a])
}

/// The zero that leaves every number, and either zero, as it is when added.
pub fn neutral_addend(rounding: Rounding) -> u64 {
    if rounding == Rounding::Down { 0 } else { SIGN }
}

/// `-x` and `|x|` leave a NaN as it is stored.
#[inline]
pub fn operand(modified: u64, stored_high: u32) -> u64 {
    let stored = u64::from(stored_high) << 32 | modified & u64::from(u32::MAX);
    if f64::from_bits(modified).is_nan() { stored } else { modified }
}

/// A conversion to or from a double keeps a NaN's sign and its leading payload, and quiets it.
pub fn nan_from(format: Format, bits: u32) -> u64 {
    let sign = if bits & format.sign() == 0 { 0 } else { SIGN };
    sign | QUIET_NAN | u64::from(bits & format.nan()) << (f64::MANTISSA_DIGITS - format.precision())
}

pub fn nan_to(format: Format, bits: u64) -> u32 {
    let sign = if bits & SIGN == 0 { 0 } else { format.sign() };
    sign | ((bits | QUIET_NAN) >> (f64::MANTISSA_DIGITS - format.precision())) as u32 & format.nan()
}
