//! The linear filter's arithmetic: weights in 256ths, and sums that are not quite exact.

use super::texel::{Channel, largest, share, widened};
use crate::emu::number::{Format, Integer, Rounding, exponent_of, power_of_two};

/// What all weights add up to.
pub const WHOLE: i64 = 256;

/// Two by two texels of one slice of one level, row after row, each with its weight.
pub type Footprint = [(i64, [u32; 4]); 4];

/// So many 256ths of `weight`, with halves rounded up.
pub fn part(weight: i64, fraction: i64) -> i64 {
    (weight * fraction + WHOLE / 2) / WHOLE
}

/// How a footprint shares out its weight, given the fractions of the way to its second column and row.
pub fn weights(weight: i64, across: i64, down: i64) -> [i64; 4] {
    let right = part(weight, across);
    let (upper_left, lower_right) = (part(weight - right, WHOLE - down), part(right, down));
    [upper_left, right - lower_right, weight - right - upper_left, lower_right]
}

/// The weights and codes of the texels that count.
fn weighted(footprint: &Footprint, component: usize) -> impl Iterator<Item = (i64, u32)> {
    let texels = footprint.iter().filter(|(weight, _)| *weight != 0);
    texels.map(move |&(weight, codes)| (weight, codes[component]))
}

pub fn blend(channel: Channel, footprints: &[Footprint], component: usize) -> u32 {
    match channel {
        Channel::Float => blend_floats(Format::F32, 27, footprints, component),
        Channel::Half => widened(blend_floats(Format::F16, 14, footprints, component)),
        Channel::Integer(kind) | Channel::Normalised(kind) => {
            let texels = footprints.iter().flat_map(|own| weighted(own, component));
            let sum: i64 =
                texels.map(|(weight, code)| weight * kind.value(code.into()) as i64).sum();
            let in_16_bits = match (kind.bits, kind.signed) {
                (8, true) => sum + ((257 * (sum >> 4) + 1024) >> 11),
                (8, false) => (257 * sum + WHOLE / 2) >> 8,
                _ => (sum + WHOLE / 2) >> 8,
            };
            share(in_16_bits, largest(Integer { bits: 16, ..kind }))
        }
    }
}

/// Each texel keeps `kept` bits below the largest exponent of its footprint.
fn blend_floats(format: Format, kept: i32, footprints: &[Footprint], component: usize) -> u32 {
    const KEPT_OF_SUMS: i32 = 28;
    let flushed = |bits| if format == Format::F32 { format.flush(bits) } else { bits };
    let value = |code| format.widen(flushed(code));
    let top = |own: &Footprint| {
        let exponents = weighted(own, component).map(|(_, code)| exponent_of(value(code)));
        exponents.fold(format.least_exponent(), i32::max).min(f32::MAX_EXP)
    };
    let sum_step = power_of_two(footprints.iter().map(top).max().unwrap_or(0) - KEPT_OF_SUMS);
    let sum_of = |own: &Footprint| {
        let step = power_of_two(top(own) - kept);
        let terms =
            weighted(own, component).map(|(by, code)| by as f64 * (value(code) / step).trunc());
        (terms.fold(-0.0, |sum, term| sum + term) * step / sum_step).floor()
    };
    let sum = footprints.iter().map(sum_of).fold(-0.0, |sum, own| sum + own) * sum_step;
    // The last bit is free, and setting it sends ties away from zero.
    let is_ordinary = sum != 0.0 && sum.is_finite();
    let nudged = f64::from_bits((sum / WHOLE as f64).to_bits() | u64::from(is_ordinary));
    flushed(format.round(nudged, Rounding::Nearest))
}
