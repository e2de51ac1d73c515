//! Conversions between types.

use multiversion::multiversion;

use crate::emu::lanes::{LANES, Mask, each, mask, row};
use crate::emu::number::{Format, Integer, Rounding, double};
use crate::emu::op::{Conversion, Converted, Real};
use crate::emu::registers::{Registers, RowId};

/// Takes the host's own conversion where that is the same.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn run(
    r: &mut Registers,
    lanes: Mask,
    to: [RowId; 2],
    from: [RowId; 2],
    conversion: &Conversion,
) {
    use Converted::*;
    const FLOAT: Real = Real::FLOAT;
    let Conversion { types, rounding, flush, shift } = *conversion;
    let words = r.row(from[0]);
    let float = |lane: usize| f32::from_bits(words[lane]);
    let is_plain = !flush && shift == 0 && rounding == Rounding::Nearest;
    match types {
        FromInteger { to: FLOAT, from: Integer::INT } if is_plain => {
            return r.write(to[0], lanes, row(|lane| (words[lane] as i32 as f32).to_bits()));
        }
        FromInteger { to: FLOAT, from: Integer::UNSIGNED } if is_plain => {
            return r.write(to[0], lanes, row(|lane| (words[lane] as f32).to_bits()));
        }
        FromInteger { to: Real::Double, from: Integer::INT } if shift == 0 => {
            return r.write_wide(to, lanes, row(|lane| f64::from(words[lane] as i32).to_bits()));
        }
        ToInteger { to: Integer::INT, from: FLOAT, nan: 0 } if rounding == Rounding::Zero => {
            return r.write(to[0], lanes, row(|lane| float(lane) as i32 as u32));
        }
        Reals { to: Real::Double, from: FLOAT, integral: false }
            if !flush && mask(|lane| float(lane).is_nan()) == 0 =>
        {
            return r.write_wide(to, lanes, row(|lane| f64::from(float(lane)).to_bits()));
        }
        Reals { to: FLOAT, from: Real::Double, integral: false } if is_plain => {
            let doubles = r.wide(from);
            let floats = row(|lane| f64::from_bits(doubles[lane]) as f32);
            if mask(|lane| floats[lane].is_nan()) == 0 {
                return r.write(to[0], lanes, bytemuck::cast(floats));
            }
        }
        _ => {}
    }
    let (operands, mut results) = (r.wide(from), [0; LANES]);
    each(to[0].written(lanes)).for_each(|lane| results[lane] = one(conversion, operands[lane]));
    r.write_wide(to, lanes, results);
}

#[inline]
fn one(&Conversion { types, rounding, flush, shift }: &Conversion, bits: u64) -> u64 {
    const FLOAT: Real = Real::FLOAT;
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
