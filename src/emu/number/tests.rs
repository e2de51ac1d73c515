//! Holds the arithmetic against rustc_apfloat, and against the host.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::narrow::Mode;
use super::{Format, Quarter, Rounding, directed, double};

pub const ROUNDINGS: [Rounding; 4] =
    [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::Zero];
const TRIALS: usize = 5000;

/// Sparse and dense fractions make ties, and exponents near the ends make overflows and subnormals.
pub fn some_number(random: &mut fastrand::Rng, format: Format) -> u32 {
    let fraction_bits = format.precision() - 1;
    let [x, y, z] = [(); 3].map(|()| random.u32(..1 << fraction_bits));
    let fraction = [0, x, x & y & z, x | y | z][random.usize(..4)];
    let top = format.infinity() >> fraction_bits;
    let exponents =
        [random.u32(..=top), random.u32(..3), top - random.u32(..3), top / 2 - 4 + random.u32(..9)];
    let sign = if random.bool() { format.sign() } else { 0 };
    sign | exponents[random.usize(..6).min(3)] << fraction_bits | fraction
}

fn bits<F: Float>(value: F, format: Format) -> u32 {
    if value.is_nan() { format.nan() } else { value.to_bits() as u32 }
}

fn agrees_with_apfloat<F: Float + FloatConvert<Double>>(format: Format)
where
    Double: FloatConvert<F>,
{
    let mut random = fastrand::Rng::with_seed(1);
    for rounding in ROUNDINGS {
        let (mode, round) = (Mode { rounding, ..Mode::plain(format) }, rounding.into());
        for _ in 0..TRIALS {
            let [a, b, mut c] = [(); 3].map(|()| some_number(&mut random, format));
            if random.u8(..4) == 0 {
                c = mode.multiply(a, b, 1.0) ^ format.sign();
            }
            let [x, y, z] = [a, b, c].map(|bits| F::from_bits(bits.into()));
            let case = format!("{a:#x} {b:#x} {c:#x} {rounding:?}");
            assert_eq!(mode.add(a, c), bits(x.add_r(z, round).value, format), "{case}");
            assert_eq!(mode.multiply(a, b, 1.0), bits(x.mul_r(y, round).value, format), "{case}");
            assert_eq!(mode.fused(a, b, c), bits(x.mul_add_r(y, z, round).value, format), "{case}");
            if format == Format::F32 {
                let own = Mode { saturate: random.u8(..4) == 0, ..mode };
                assert_eq!(directed::fused(own, a, b, c), own.fused(a, b, c), "{case}");
            }

            let wide = format.widen(a).to_bits() ^ random.u64(..) >> random.u32(..64);
            let narrowed: F = Double::from_bits(wide.into()).convert_r(round, &mut false).value;
            assert_eq!(
                format.round(f64::from_bits(wide), rounding),
                bits(narrowed, format),
                "{wide:#x} {rounding:?}"
            );

            let whole = random.i64(..) >> random.u32(..64);
            let ours = format.round(
                rounding.integer(whole.unsigned_abs(), whole < 0, format.precision()),
                rounding,
            );
            assert_eq!(
                ours,
                bits(F::from_i128_r(whole.into(), round).value, format),
                "{whole} {rounding:?}"
            );
        }
    }
}

#[test]
fn narrow_formats_round_as_apfloat_does_in_every_mode() {
    agrees_with_apfloat::<Single>(Format::F32);
    agrees_with_apfloat::<Half>(Format::F16);
    agrees_with_apfloat::<BFloat>(Format::BF16);
}

fn quarters_agree_with_apfloat<F: Float + FloatConvert<Double>>(quarter: Quarter)
where
    Half: FloatConvert<F>,
{
    for bits in 0..=u8::MAX {
        let wide: Double = F::from_bits(bits.into()).convert(&mut false).value;
        let ours = quarter.widen(bits);
        assert!(u128::from(ours.to_bits()) == wide.to_bits() || ours.is_nan() && wide.is_nan());
    }
    for bits in (0..=0xffff).filter(|&bits| !Format::F16.is_nan(bits)) {
        let half = Half::from_bits(bits.into());
        let nearest: F = half.convert(&mut false).value;
        let largest = if half.is_negative() { -F::largest() } else { F::largest() };
        let expected = if nearest.is_finite() { nearest } else { largest };
        assert_eq!(quarter.round(Format::F16.widen(bits)), expected.to_bits() as u8, "{bits:#x}");
    }
}

#[test]
fn eight_bit_floats_convert_as_apfloat_does() {
    quarters_agree_with_apfloat::<Float8E4M3FN>(Quarter::E4m3);
    quarters_agree_with_apfloat::<Float8E5M2>(Quarter::E5m2);
}

#[test]
fn sums_and_products_of_doubles_are_multiply_adds() {
    let mut random = fastrand::Rng::with_seed(2);
    for rounding in ROUNDINGS {
        for _ in 0..TRIALS {
            let mut number = || {
                let high = some_number(&mut random, Format::F32);
                u64::from(high) << 32 | u64::from(high << 9 & random.u32(..))
            };
            let (a, b) = (number(), number());
            let [x, y] = [a, b].map(|bits| Double::from_bits(bits.into()));
            let expected = [x.add_r(y, rounding.into()).value, x.mul_r(y, rounding.into()).value];
            let ours = [(double::ONE, b), (b, double::neutral_addend(rounding))]
                .map(|(b, c)| double::fused(a, b, c, rounding));
            for (ours, expected) in ours.into_iter().zip(expected) {
                let both_nan = expected.is_nan() && f64::from_bits(ours).is_nan();
                assert!(
                    both_nan || u128::from(ours) == expected.to_bits(),
                    "{a:#x} {b:#x} {rounding:?}"
                );
            }
        }
    }
}

#[test]
fn modifiers_flush_absorb_and_clamp() {
    let plain = Mode::plain(Format::F32);
    let [tiny, least, half, two, infinity] =
        [1e-40, f32::MIN_POSITIVE, 0.5, 2.0, f32::INFINITY].map(f32::to_bits);
    let flushing = Mode { flush: true, ..plain };
    assert_eq!(flushing.add(tiny, least), least);
    assert_eq!(flushing.multiply(least | 1 << 31, half, 1.0), 1 << 31);
    assert_eq!(plain.fused(0, infinity, two), 0x7fff_ffff);
    assert_eq!(Mode { zero_wins: true, ..flushing }.fused(0, infinity, two), two);
    let clamping = Mode { saturate: true, ..plain };
    let clamped =
        [two, half, two | 1 << 31, 0x7fc0_0000, 1 << 31].map(|bits| clamping.add(bits, 1 << 31));
    assert_eq!(clamped, [1f32.to_bits(), half, 0, 0, 0]);
}

#[test]
fn doubles_keep_the_payload_of_a_nan() {
    let signalling = 0x7ff0_0000_0000_0123;
    assert_eq!(double::fused_nearest(double::ONE, signalling, 0), 0x7ff8_0000_0000_0123);
    assert_eq!(double::fused_nearest(0, f64::INFINITY.to_bits(), 0), 0xfff8_0000_0000_0000);
}
