//! Floats in any direction of rounding, from the host's nearest ones and the sign of their error.
//!
//! There are no branches, so loops around these vectorise.

use std::hint::select_unpredictable as select;

use super::narrow::Mode;
use super::{Format, Rounding, float_bits};

/// `error` has the sign of the exact value less `nearest`.
#[inline(always)]
fn step(nearest: f32, error: f64, rounding: Rounding) -> u32 {
    let (bits, is_negative) = (float_bits(nearest), nearest.is_sign_negative());
    let outward = select(is_negative, -error, error);
    let leaves_zero = select(is_negative, rounding == Rounding::Down, rounding == Rounding::Up);
    let nears_zero = !leaves_zero & (rounding != Rounding::Nearest);
    bits + u32::from(leaves_zero & (outward > 0.0)) - u32::from(nears_zero & (outward < 0.0))
}

#[inline(always)]
pub fn narrowed(value: f64, rounding: Rounding) -> u32 {
    step(value as f32, value - f64::from(value as f32), rounding)
}

/// As [`Mode::fused`], for floats that are not flushed.
#[inline(always)]
pub fn fused(mode: Mode, a: u32, b: u32, c: u32) -> u32 {
    let (a, b, c) = (f32::from_bits(a), f32::from_bits(b), f32::from_bits(c));
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let share = sum - product;
    let lost = (product - (sum - share)) + (addend - share);
    // Only the sign of an exact zero differs between the two.
    let nearest = select(mode.rounding == Rounding::Down, -(-a).mul_add(b, -c), a.mul_add(b, c));
    let nearest = select(sum == 0.0, nearest, a.mul_add(b, c));
    let bits = step(nearest, (sum - f64::from(nearest)) + lost, mode.rounding);
    select(mode.saturate, Format::F32.saturate(bits), bits)
}
