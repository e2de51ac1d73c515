//! How likely a constant is to appear in a user's own code.

use std::f64::consts::{E, LN_2, LN_10, PI, SQRT_2};

use crate::math::graph::Magnitude;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rarity {
    /// Such as 0.5 and 3.
    Round,
    /// Such as pi, 1/6 and 0.35.
    Familiar,
    /// A fitted coefficient, or the low part of a constant that was cut in two.
    Rare,
}

pub fn rarity(constant: Magnitude) -> Rarity {
    const EULER: f64 = 0.577_215_664_901_532_9;
    let value = constant.value();
    let is_float = f64::from(value as f32) == value;
    let tolerance = if is_float { f32::EPSILON.into() } else { 4.0 * f64::EPSILON };
    let is_near = |a: f64, b: f64| (a / b - 1.0).abs() <= tolerance;

    let root_pi = PI.sqrt();
    let named = [1.0, PI, PI / 180.0, 3.0 * PI, E, LN_2, LN_10, LN_10 / LN_2, SQRT_2, 3_f64.sqrt()];
    let named = named.into_iter().chain([root_pi, root_pi * SQRT_2, (2.0 * PI).ln(), EULER]);
    let is_named = named
        .flat_map(|number| [value / number, value * number])
        .any(|ratio| is_near(ratio, ratio.log2().round().exp2()));
    let is_short = |number: f64| number < 1e4 && is_near(number, number.round());
    let is_fraction = (1..=9).any(|numerator| is_short(f64::from(numerator) / value));
    let is_decimal = (-12..=12).any(|power| is_short(value * 10_f64.powi(power)));
    let is_taylor = (1..=20).any(|n| is_near(1.0 / value, (1..=n).map(f64::from).product()));

    match () {
        () if constant.is_round() => Rarity::Round,
        () if is_named || is_fraction || is_decimal || is_taylor => Rarity::Familiar,
        () => Rarity::Rare,
    }
}

#[test]
fn constants_that_users_write_are_not_rare() {
    let float = |value: f64| rarity(Magnitude::of((value as f32).into()));
    for value in [2.0 / PI, 1.0 / LN_2, 1.0 / 6.0, 1.0 / 362_880.0, 2.0 / 15.0, 0.35, 1e-7] {
        assert_eq!(float(value), Rarity::Familiar, "{value}");
        assert_eq!(rarity(Magnitude::of(value)), Rarity::Familiar, "{value}");
    }
    assert_eq!(float(-0.375), Rarity::Round);
    assert_eq!(float(7.549_789_4e-8), Rarity::Rare);
}
