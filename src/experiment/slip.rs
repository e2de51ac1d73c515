//! The commonest difference, of which a buffer may have millions, measured without a branch.

use super::scale::Scale;
use crate::launch::{Kind, Number};

/// Two finite floats with the same sign, neither of them zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Slip {
    pub ulp: u64,
    pub distance: f64,
    /// The larger magnitude, and the distance as a share of that.
    pub size: f64,
    pub relative: f64,
}

/// Unlike `f64::max`, it is one instruction. Neither is a NaN.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

impl Slip {
    #[inline(always)]
    pub fn between(a: Number, b: Number) -> Option<Self> {
        let (x, y) = (a.to_f64(), b.to_f64());
        let (size, distance) = (larger(x.abs(), y.abs()), (x - y).abs());
        let ulp = (a.bits.wrapping_sub(b.bits) as i64).unsigned_abs();
        (a.element.kind() == Kind::Float && x * y > 0.0 && x * y < f64::INFINITY).then_some(Self {
            ulp,
            distance,
            size,
            relative: distance / size,
        })
    }
}

/// A [scaled error](Scale::error) that most slips stay under.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    per_scale: f64,
    square: f64,
}

impl Bar {
    pub fn at(error: f64, scale: Scale) -> Self {
        /// Far more than the two ways to compute it differ by.
        const MARGIN: f64 = 1e-9;
        Self {
            per_scale: 1.0 / scale.0,
            square: error * error * (1.0 - MARGIN) - f64::MIN_POSITIVE,
        }
    }

    /// Whether it is sure to.
    #[inline(always)]
    pub fn clears(self, Slip { size, relative, .. }: Slip) -> bool {
        let share = size * self.per_scale;
        relative * relative * (if share < 1.0 { share } else { 1.0 }) < self.square
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::change::{Change, ulps};
    use crate::launch::Element::{Bf16, F16, F32, F64};

    #[test]
    fn a_slip_is_measured_as_any_difference_is() {
        let (mut random, mut cleared) = (fastrand::Rng::with_seed(4), 0);
        for element in [F16, Bf16, F32, F64].into_iter().cycle().take(40_000) {
            let mut number = || element.read(&random.u64(..).to_le_bytes(), 0);
            let (a, other, scale) = (number(), number(), Scale(number().to_f64().abs().min(1e300)));
            let b = Number { bits: a.bits ^ (other.bits >> random.u32(..64) | 1), ..a };
            let Some(slip) = Slip::between(a, b) else { continue };
            assert_eq!((Change::between(a, b), ulps(a, b)), (Change::Value, slip.ulp));
            assert_eq!(a.distance_to(b), slip.distance);
            let error = scale.error(a, b);
            assert!(!Bar::at(error, scale).clears(slip), "{a} {b} {scale:?}");
            cleared += usize::from(Bar::at(1.01 * error, scale).clears(slip));
        }
        assert!(cleared > 20_000, "{cleared}");
    }
}
