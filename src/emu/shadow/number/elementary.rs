//! The elementary functions of [`Extended`] numbers, to about 100 bits.
//!
//! Each is only meant for arguments at which its value is an ordinary number.

use super::Extended;
use crate::emu::number::power_of_two;

const HALF_PI: [f64; 3] =
    [std::f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
const LN_2: [f64; 3] = [std::f64::consts::LN_2, 2.3190468138462996e-17, 5.707708438416212e-34];
const TWO_OVER_ROOT_PI: Extended =
    Extended::new(std::f64::consts::FRAC_2_SQRT_PI, 1.533545961316588e-17);
/// Added to a number, it leaves the nearest whole one in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

const fn inverse_factorial(n: usize) -> Extended {
    let (mut factorial, mut next) = (1.0f64, 2);
    while next <= n {
        (factorial, next) = (factorial * next as f64, next + 1);
    }
    let high = 1.0 / factorial;
    Extended::new(high, (-high).mul_add(factorial, 1.0) / factorial)
}

const INVERSE_FACTORIALS: [Extended; 22] = {
    let (mut all, mut n) = ([Extended::ONE; 22], 0);
    while n < all.len() {
        (all[n], n) = (inverse_factorial(n), n + 1);
    }
    all
};

/// The sum of `x^k / n!` over the `n` that are listed. Those after the semicolon need few bits.
macro_rules! series {
    ($x:expr; $($leading:literal)*; $($trailing:literal)*) => {{
        let (x, mut rest): (Extended, f64) = ($x, 0.0);
        for n in [$($trailing),*].into_iter().rev() {
            rest = rest.mul_add(x.high, INVERSE_FACTORIALS[n].high);
        }
        series!(@ x, Extended::from(rest), $($leading)*)
    }};
    (@ $x:ident, $rest:expr, $first:literal $($others:literal)*) => {
        INVERSE_FACTORIALS[$first] + $x * series!(@ $x, $rest, $($others)*)
    };
    (@ $x:ident, $rest:expr,) => { $rest };
}

impl Extended {
    /// The nearest count of `unit`, and what is left.
    #[inline(always)]
    fn reduced(self, unit: [f64; 3]) -> (i32, Self) {
        let shifted = self.high.mul_add(1.0 / unit[0], ROUNDER);
        let count = shifted - ROUNDER;
        let rest = self - Self::from(count) * unit[0] - Self::from(count) * unit[1];
        (shifted.to_bits() as i32, rest - count * unit[2])
    }

    /// In two steps, each of which is within the range of doubles.
    #[inline(always)]
    fn times_two_to(self, power: i32) -> Self {
        let power = power.clamp(-2000, 2000);
        self.scaled(power_of_two(power >> 1)).scaled(power_of_two(power - (power >> 1)))
    }

    /// `k` and `m` with `exp(self) = 2^k (1 + m)`.
    #[inline(always)]
    fn exponential(self) -> (i32, Self) {
        let (power, rest) = self.reduced(LN_2);
        let x = rest.scaled(0.125);
        let small = x * series!(x; 1 2 3 4 5 6 7 8; 9 10 11 12 13 14 15);
        (power, small.squared_less_one().squared_less_one().squared_less_one())
    }

    /// `(1 + self)^2 - 1`
    #[inline(always)]
    fn squared_less_one(self) -> Self {
        self * (self + 2.0)
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let (power, rest) = self.exponential();
        (rest + 1.0).times_two_to(power)
    }

    #[inline(always)]
    pub fn exp_m1(self) -> Self {
        let (power, rest) = self.exponential();
        Self::select(power == 0, rest, (rest + 1.0).times_two_to(power) - 1.0)
    }

    /// `rough` is the answer to the precision of a double, which one step of Newton's doubles.
    #[inline(always)]
    pub fn ln(self, rough: f64) -> Self {
        let (power, rest) = Self::from(-rough).exponential();
        let near_one = self.times_two_to(power);
        let step = (near_one - 1.0) + near_one * rest;
        step - 0.5 * step.high * step.high + rough
    }

    #[inline(always)]
    pub fn ln_1p(self, rough: f64) -> Self {
        let back = Self::from(rough).exp_m1();
        let step = (self - back) / (back + 1.0);
        step - 0.5 * step.high * step.high + rough
    }

    #[inline(always)]
    fn in_quadrant(self, quadrant: i32) -> (Self, Self) {
        let x = self.scaled(0.5);
        let sine = x * series!(-(x * x); 1 3 5 7 9 11 13; 15 17 19 21);
        let square = sine * sine;
        let (sine, cosine) =
            ((sine * (Self::ONE - square).sqrt()).scaled(2.0), Self::ONE - square.scaled(2.0));
        let (is_odd, sign) = (quadrant & 1 != 0, if quadrant & 2 == 0 { 1.0 } else { -1.0 });
        (
            Self::select(is_odd, cosine, sine).scaled(sign),
            Self::select(is_odd, -sine, cosine).scaled(sign),
        )
    }

    #[inline(always)]
    pub fn sin_cos(self) -> (Self, Self) {
        let (quadrant, rest) = self.reduced(HALF_PI);
        rest.in_quadrant(quadrant)
    }

    /// Of π times the number.
    #[inline(always)]
    pub fn sin_cos_pi(self) -> (Self, Self) {
        let (quadrant, rest) = self.reduced([0.5, 0.0, 0.0]);
        (rest * Self::PI).in_quadrant(quadrant)
    }

    /// The angle of the point `(x, self)`.
    #[inline(always)]
    pub fn atan2(self, x: Self, rough: f64) -> Self {
        let (sine, cosine) = Self::from(rough).sin_cos();
        (self * cosine - x * sine) / (x * cosine + self * sine) + rough
    }

    #[inline(always)]
    pub fn hypot(self, other: Self, rough: f64) -> Self {
        let power = crate::emu::number::exponent_of(rough);
        let (a, b) = (self.times_two_to(-power), other.times_two_to(-power));
        (a * a + b * b).sqrt().times_two_to(power)
    }

    #[inline(always)]
    pub fn cbrt(self, rough: f64) -> Self {
        let square = Self::from(rough) * rough;
        (self / square - rough) / 3.0 + rough
    }

    pub fn erf(self) -> Self {
        const SATURATED: f64 = 9.0;
        if self.high.abs() > SATURATED || self.high.is_nan() {
            return self.high.signum().into();
        }
        // A series whose terms all have one sign.
        let (square, mut term, mut sum, mut odd) = (self * self, self, self, 1.0);
        while term.high.abs() > sum.high.abs() * 1e-33 {
            odd += 2.0;
            term = term * square.scaled(2.0) / odd;
            sum = sum + term;
        }
        sum * (-square).exp() * TWO_OVER_ROOT_PI
    }

    pub fn erfc(self) -> Self {
        if self.high < 2.0 {
            return Self::ONE - self.erf();
        }
        let depth = (20.0 + 900.0 / (self.high * self.high)) as u32;
        let fraction =
            (1..=depth).rev().fold(self, |all, n| self + Self::from(0.5 * f64::from(n)) / all);
        (-(self * self)).exp() * TWO_OVER_ROOT_PI.scaled(0.5) / fraction
    }
}
