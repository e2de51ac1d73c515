//! Arithmetic on doubles, which unlike the narrower formats keep a NaN's payload.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::{Format, Rounding};

pub const SIGN: u64 = 1 << 63;
pub const ONE: u64 = 1f64.to_bits();
const QUIET_NAN: u64 = 0x7ff8 << 48;
/// What an invalid operation gives.
const DEFAULT_NAN: u64 = SIGN | QUIET_NAN;
const EXTRA_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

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

/// The bits of a result, with the host's choice of NaN replaced by the GPU's.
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
    result(f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)), [a, b, c])
}

pub fn fused(a: u64, b: u64, c: u64, rounding: Rounding) -> u64 {
    let soft = |bits: u64| Double::from_bits(bits.into());
    let value = soft(a).mul_add_r(soft(b), soft(c), rounding.into()).value;
    result(f64::from_bits(value.to_bits() as u64), [a, b, c])
}

/// The zero that leaves every number, and either zero, as it is when added.
pub fn neutral_addend(rounding: Rounding) -> u64 {
    if rounding == Rounding::Down { 0 } else { SIGN }
}

pub fn nan_from_float(bits: u32) -> u64 {
    let sign = u64::from(bits & Format::F32.sign()) << 32;
    sign | QUIET_NAN | u64::from(bits & Format::F32.nan()) << EXTRA_FRACTION_BITS
}

pub fn nan_to_float(bits: u64) -> u32 {
    let sign = (bits >> 32) as u32 & Format::F32.sign();
    sign | ((bits | QUIET_NAN) >> EXTRA_FRACTION_BITS) as u32 & Format::F32.nan()
}
