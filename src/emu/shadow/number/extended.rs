//! A number as the sum of two doubles, which has about 106 bits.
//!
//! Nothing here branches, so loops over lanes vectorise. Sums and products commute exactly, so what
//! cancels by symmetry gives zero.

use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extended {
    pub high: f64,
    /// At most half a unit in the last place of `high`, and zero if that is not finite.
    pub low: f64,
}

#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// For an `a` that is no smaller than `b`.
#[inline(always)]
fn ordered_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    (sum, b - (sum - a))
}

impl Extended {
    pub const ONE: Self = Self::new(1.0, 0.0);
    pub const PI: Self = Self::new(std::f64::consts::PI, 1.2246467991473532e-16);
    pub const LN_2: Self = Self::new(std::f64::consts::LN_2, 2.3190468138462996e-17);
    pub const LN_10: Self = Self::new(std::f64::consts::LN_10, -2.1707562233822494e-16);

    #[inline(always)]
    pub const fn new(high: f64, low: f64) -> Self {
        Self { high, low }
    }

    /// `rough` is what plain doubles give, which stands where the error terms are of no use.
    #[inline(always)]
    fn finite_or((high, low): (f64, f64), rough: f64) -> Self {
        let is_finite = high.abs() < f64::INFINITY;
        Self::new(if is_finite { high } else { rough }, if is_finite { low } else { 0.0 })
    }

    #[inline(always)]
    pub fn select(condition: bool, a: Self, b: Self) -> Self {
        Self::new(if condition { a.high } else { b.high }, if condition { a.low } else { b.low })
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.scaled(1f64.copysign(self.high))
    }

    /// By a power of two.
    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self::new(self.high * factor, self.low * factor)
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let root = self.high.sqrt();
        let rest = (-root).mul_add(root, self.high) + self.low;
        Self::finite_or(ordered_sum(root, rest / (2.0 * root)), root)
    }

    /// A double that compares with shorter numbers, and rounds to whole ones, as this does.
    pub fn sticky(self) -> f64 {
        match self.low {
            low if low == 0.0 || self.high.to_bits() & 1 == 1 => self.high,
            low if low > 0.0 => self.high.next_up(),
            _ => self.high.next_down(),
        }
    }
}

impl From<f64> for Extended {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self::new(high, 0.0)
    }
}

impl Neg for Extended {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.high, -self.low)
    }
}

impl<T: Into<Self>> Add<T> for Extended {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: T) -> Self {
        let other: Self = other.into();
        let ((rough, error), (lows, last)) =
            (two_sum(self.high, other.high), two_sum(self.low, other.low));
        let (high, low) = ordered_sum(rough, error + lows);
        Self::finite_or(ordered_sum(high, low + last), rough)
    }
}

impl<T: Into<Self>> Sub<T> for Extended {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Self>> Mul<T> for Extended {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: T) -> Self {
        let other: Self = other.into();
        let rough = self.high * other.high;
        let across = self.high * other.low + self.low * other.high;
        Self::finite_or(ordered_sum(rough, self.high.mul_add(other.high, -rough) + across), rough)
    }
}

impl<T: Into<Self>> Div<T> for Extended {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: T) -> Self {
        let other: Self = other.into();
        let rough = self.high / other.high;
        let rest = (-rough).mul_add(other.high, self.high) + (self.low - rough * other.low);
        Self::finite_or(ordered_sum(rough, rest / other.high), rough)
    }
}
