//! Conversions between types.

use crate::emu::lanes::{LANES, Mask, Row, each, row};
use crate::emu::number::{Format, Integer, Rounding, directed, double};
use crate::emu::op::{Conversion, Converted, Real};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::{Vectors, apart, settled};

const FLOAT: Real = Real::FLOAT;

#[inline]
pub fn run(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    [to, from]: [[RowId; 2]; 2],
    conversion: &Conversion,
) {
    apart!(v, {
        if let Some(words) = between_words(v, r.get(from[0]), conversion) {
            return r.put(v, to[0], lanes, words);
        }
        apart!(v, {
            let (operands, wanted) = ([r.row(from[0]), r.row(from[1])], to[0].written(lanes));
            let Some(words) = at_once(v, operands, wanted, conversion) else {
                return one_by_one(r, lanes, [to, from], conversion);
            };
            r.put(v, to[0], lanes, settled(&words)[0]);
            r.put(v, to[1], lanes, words[1]);
        })
    })
}

/// The commonest, where they take one instruction.
#[inline(always)]
fn between_words(v: impl Vectors, words: Row, conversion: &Conversion) -> Option<Row> {
    const TOO_LARGE: u32 = 2f32.to_bits() + (30 << 23);
    match *conversion {
        Conversion { shift: 1.., .. } => None,
        Conversion { types: Converted::FromInteger { to: FLOAT, from }, rounding, .. } => {
            let is_plain = from.signed && rounding == Rounding::Nearest
                || v.is_zero(v.right(words, v.splat(f32::MANTISSA_DIGITS)));
            if from.bits == 32 && is_plain { Some(v.to_floats(words)) } else { None }
        }
        Conversion {
            types: Converted::ToInteger { to, from: FLOAT, .. },
            rounding: Rounding::Zero,
            ..
        } => {
            let sizes = v.and(words, v.splat(u32::MAX >> u32::from(to.signed)));
            let fit = v.is_zero(v.xor(v.least(sizes, v.splat(TOO_LARGE - 1)), sizes));
            if to.bits == 32 && fit { Some(v.to_integers(words)) } else { None }
        }
        _ => None,
    }
}

/// With the host's own conversions, where those give the same.
#[inline(always)]
fn at_once(
    v: impl Vectors,
    [words, highs]: [&Row; 2],
    lanes: Mask,
    &Conversion { types, rounding, flush, shift }: &Conversion,
) -> Option<[Row; 2]> {
    use Converted::*;
    let mut values: Row<f64> = match types {
        FromInteger { from: Integer { bits: bits @ ..=32, signed }, .. } => {
            let spare = v.splat(32 - u32::from(bits));
            let top = v.left(v.right(*words, v.splat(shift)), spare);
            let whole = if signed { v.right_signed(top, spare) } else { v.right(top, spare) };
            let whole = settled(&whole);
            if signed { row(|n| f64::from(whole[n] as i32)) } else { row(|n| whole[n].into()) }
        }
        FromInteger { to, from: Integer { signed, .. } }
            if to == FLOAT || rounding == Rounding::Nearest =>
        {
            let high = |n: usize| if signed { f64::from(highs[n] as i32) } else { highs[n].into() };
            // A float must not be rounded twice, so what no double holds becomes one sticky bit.
            let is_long = |n: usize| (to == FLOAT) & (high(n).abs() >= f64::from(1 << 20));
            let low = |n: usize| {
                if is_long(n) {
                    (((words[n] & 0x7ff) + 0x7ff) | words[n]) & !0x7ff
                } else {
                    words[n]
                }
            };
            let (high, low): (Row<f64>, Row) = (row(high), row(low));
            row(|n| high[n] * 2f64.powi(32) + f64::from(low[n]))
        }
        Reals { from: Real::Double, .. } | ToInteger { from: Real::Double, .. } => {
            bytemuck::cast(v.zip(*words, *highs))
        }
        Reals { from: FLOAT, .. } | ToInteger { from: FLOAT, .. } if shift == 0 => match flush {
            true => row(|n| f32::from_bits(Format::F32.flush(words[n])).into()),
            false => row(|n| f32::from_bits(words[n]).into()),
        },
        _ => return None,
    };
    let values = std::hint::black_box(&mut values);
    let [lower, upper] = bytemuck::cast(*values);
    if lanes & !(v.double_equal(lower, lower) | v.double_equal(upper, upper) << 16) != 0 {
        return None;
    }
    let values = std::hint::black_box(values);
    macro_rules! in_all {
        (|$x:ident| $new:expr) => {
            for place in values.iter_mut() {
                let $x = *place;
                *place = $new;
            }
        };
    }
    match (types, rounding) {
        (Reals { integral: false, .. } | FromInteger { .. }, _) => {}
        (_, Rounding::Nearest) => in_all!(|x| x.round_ties_even()),
        (_, Rounding::Down) => in_all!(|x| x.floor()),
        (_, Rounding::Up) => in_all!(|x| x.ceil()),
        (_, Rounding::Zero) => in_all!(|x| x.trunc()),
    }
    let values = std::hint::black_box(values);
    match types {
        ToInteger { to: to @ Integer { bits: ..=32, .. }, .. } => {
            /// With this added, a small whole number is the low word.
            const WHOLE: f64 = (3u64 << 51) as f64;
            let [least, most] = [i128::MIN, i128::MAX].map(|end| to.saturate(end) as i64 as f64);
            for x in values.iter_mut() {
                let raised = if *x > least { *x } else { least };
                *x = WHOLE + if raised < most { raised } else { most };
            }
        }
        Reals { to: Real::Double, .. } | FromInteger { to: Real::Double, .. } => {}
        Reals { to: FLOAT, from, .. } if from != FLOAT && flush => return None,
        Reals { to: FLOAT, .. } | FromInteger { to: FLOAT, .. } => {
            let floats = match rounding {
                Rounding::Nearest => row(|n| (values[n] as f32).to_bits()),
                _ => row(|n| directed::narrowed(values[n], rounding)),
            };
            return Some([floats; 2]);
        }
        _ => return None,
    }
    Some(v.unzip(bytemuck::cast(*settled(values))))
}

#[inline(never)]
fn one_by_one(
    r: &mut Registers,
    lanes: Mask,
    [to, from]: [[RowId; 2]; 2],
    conversion: &Conversion,
) {
    let (operands, mut results) = (r.wide(from), [0; LANES]);
    each(to[0].written(lanes)).for_each(|lane| results[lane] = one(conversion, operands[lane]));
    r.write_wide(to, lanes, results);
}

#[inline]
fn one(&Conversion { types, rounding, flush, shift }: &Conversion, bits: u64) -> u64 {
    let value = |from| match from {
        Real::Double => f64::from_bits(bits),
        FLOAT if flush => Format::F32.widen(Format::F32.flush(bits as u32)),
        Real::Narrow(format) => format.widen(bits as u32 >> shift),
    };
    let rounded = |to, value: f64| match to {
        Real::Double => value.to_bits(),
        FLOAT if flush => Format::F32.round_flushing(value, rounding).into(),
        Real::Narrow(format) => format.round(value, rounding).into(),
    };
    match types {
        Converted::Reals { to, from, integral } => match (to, from, value(from)) {
            (Real::Double, Real::Double, nan) if nan.is_nan() => double::result(nan, [bits]),
            (Real::Double, FLOAT, nan) if nan.is_nan() && flush => {
                double::nan_from(Format::F32, Format::F32.nan())
            }
            (Real::Double, Real::Narrow(format), nan) if nan.is_nan() => {
                double::nan_from(format, bits as u32 >> shift)
            }
            (Real::Narrow(format), Real::Double, nan) if nan.is_nan() => {
                double::nan_to(format, bits).into()
            }
            (.., value) if integral => rounded(to, rounding.to_integral(value)),
            (.., value) => rounded(to, value),
        },
        Converted::ToInteger { to, from, nan } => match value(from) {
            value if value.is_nan() => nan,
            value => to.saturate(rounding.to_integral(value) as i128),
        },
        Converted::FromInteger { to, from } => {
            let precision = match to {
                Real::Narrow(format) => format.precision(),
                Real::Double => f64::MANTISSA_DIGITS,
            };
            let value = from.value(bits >> shift);
            rounded(to, rounding.integer(value.unsigned_abs() as u64, value < 0, precision))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emu::lanes::ALL;
    use crate::emu::number::tests::{ROUNDINGS, some_number};
    use crate::emu::vectors::widest;

    #[test]
    fn the_hosts_conversions_are_those_of_the_rule_for_one_lane() {
        let (mut random, mut served) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..8000 {
            let [to, from] = [(); 2].map(|()| if random.bool() { FLOAT } else { Real::Double });
            let whole = Integer { bits: 8 << random.u8(..4), signed: random.bool() };
            let (types, is_long) = match random.u8(..3) {
                0 => (Converted::Reals { to, from, integral: to == from }, to == Real::Double),
                1 => (Converted::ToInteger { to: whole, from, nan: 7 }, false),
                _ => (Converted::FromInteger { to, from: whole }, to == Real::Double),
            };
            let is_whole = matches!(types, Converted::FromInteger { .. });
            let shift = if is_whole { random.u32(..32u32.div_ceil(whole.bits.into())) } else { 0 };
            let (rounding, flush) = (ROUNDINGS[random.usize(..4)], random.bool());
            let conversion =
                Conversion { types, rounding, flush, shift: shift * u32::from(whole.bits) };
            let modest = random.bool().then(|| random.u32(..10));
            let operands = row(|_| {
                let large =
                    f64::from(random.i32(..) >> random.u32(..32)) * [0.5, 2.0][random.usize(..2)];
                let odd = Format::F32.widen(some_number(&mut random, Format::F32));
                let value = if odd.is_nan() || random.bool() { large } else { odd };
                let value = modest.map_or(value, |shift| large.abs() / f64::from(1 << shift));
                match from {
                    // Also just beside the middle of two floats.
                    _ if is_whole && whole.bits == 64 => {
                        let short = random.i64(..) >> 39 << random.u32(..40);
                        short.wrapping_add(random.i64(..) >> random.u32(40..64)) as u64
                    }
                    _ if is_whole => (value as i64) as u64,
                    Real::Double => {
                        value.to_bits() ^ random.u64(..) >> random.u32(30..64) & !0 >> 12
                    }
                    _ => (value as f32).to_bits().into(),
                }
            });
            let words = [row(|n| operands[n] as u32), row(|n| (operands[n] >> 32) as u32)];
            let own = &conversion;
            let found = widest!(|v| {
                let short = between_words(v, words[0], own).map(|words| [words; 2]);
                short.or(at_once(v, words.each_ref(), ALL, own))
            });
            let Some([low, high]) = found else { continue };
            served += 1;
            for n in 0..LANES {
                let expected = one(&conversion, operands[n]);
                assert_eq!(low[n], expected as u32, "{conversion:?} {:#x}", operands[n]);
                assert!(!is_long || high[n] == (expected >> 32) as u32, "{conversion:?}");
            }
        }
        assert!(served > 3000, "{served}");
    }
}
