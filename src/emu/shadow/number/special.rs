//! The functions of doubles that CUDA has and `libm` lacks.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// The sine of π times `x`, and with `quarters` 1 its cosine.
pub fn sin_pi(x: f64, quarters: i64) -> f64 {
    let x = x % 2.0;
    let nearest = (2.0 * x).round();
    let angle = (x - 0.5 * nearest) * PI;
    match (nearest as i64 + quarters) & 3 {
        0 => libm::sin(angle),
        1 => libm::cos(angle),
        2 => -libm::sin(angle),
        _ => -libm::cos(angle),
    }
}

/// `exp(x²) erfc(x)`
pub fn erfcx(x: f64) -> f64 {
    if x < 4.0 {
        return libm::exp(x * x) * libm::erfc(x);
    }
    0.5 * FRAC_2_SQRT_PI / (1..=40).rev().fold(x, |all, n| x + 0.5 * f64::from(n) / all)
}

pub fn erfinv(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return erfcinv(1.0 - y.abs()) * y.signum();
    }
    let step = |x: f64, _| x - (libm::erf(x) - y) * libm::exp(x * x) / FRAC_2_SQRT_PI;
    (0..5).fold(y / FRAC_2_SQRT_PI, step)
}

pub fn erfcinv(y: f64) -> f64 {
    match y {
        0.0 => f64::INFINITY,
        0.5..=1.5 => erfinv(1.0 - y),
        1.5.. => -erfcinv(2.0 - y),
        // Newton's method on the logarithm, which is nearly a parabola.
        _ => {
            let wanted = libm::log(y);
            (0..7).fold((-wanted).sqrt(), |x, _| {
                let scaled = erfcx(x);
                x + (libm::log(scaled) - x * x - wanted) * scaled / FRAC_2_SQRT_PI
            })
        }
    }
}

/// The modified Bessel function of the first kind, of order 0 or 1.
pub fn bessel_i(order: f64, x: f64) -> f64 {
    let mut term = if order == 0.0 { 1.0 } else { 0.5 * x };
    let (mut sum, mut n) = (term, 0.0);
    while term.abs() > sum.abs() * 1e-18 {
        n += 1.0;
        term *= 0.25 * x * x / (n * (n + order));
        sum += term;
    }
    sum
}
