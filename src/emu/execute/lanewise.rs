//! What each [`WordFunction`] computes.

use crate::emu::lanes::{LANES, Mask, Row, each, has};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, directed, double};
use crate::emu::op::{BitCount, Extreme, First, Shift, WordFunction};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::{Vectors, apart};

const F32: Format = Format::F32;

/// `holds` is the micro-op's condition.
#[inline]
pub fn run(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: RowId,
    [a, b, c]: [RowId; 3],
    holds: Mask,
    function: &WordFunction,
) {
    apart!(v, {
        let values = values([r.row(a), r.row(b), r.row(c)], to.written(lanes), holds, function);
        r.put(v, to, lanes, values);
    })
}

#[inline(always)]
fn values([a, b, c]: [&Row; 3], lanes: Mask, holds: Mask, function: &WordFunction) -> Row {
    use WordFunction::*;
    let mut values: Row = [0; LANES];
    // For what vectorises.
    macro_rules! in_all {
        (|$lane:ident| $value:expr) => {
            for $lane in 0..LANES {
                values[$lane] = $value;
            }
        };
    }
    match *function {
        Absolute => in_all!(|n| (a[n] as i32).unsigned_abs()),
        Flush => in_all!(|n| F32.flush(a[n])),
        MinMax { signed } => in_all!(|n| {
            let bias = u32::from(signed) << 31;
            pick(has(holds, n), a[n] ^ bias, c[n] ^ bias) ^ bias
        }),
        FloatExtreme { flush, nan_wins } => in_all!(|n| {
            let mode = Mode { flush, ..Mode::plain(F32) };
            F32.extreme(mode.flushed(a[n]), mode.flushed(b[n]), has(holds, n), nan_wins)
        }),
        Shift(shift) => in_all!(|n| shifted(shift, a[n], b[n], c[n])),
        Permute(None) => in_all!(|n| permuted(a[n], b[n], c[n])),
        Extend { count, signed } => in_all!(|n| {
            let spare = 32 - counted(count, b[n]);
            let top = a[n].unbounded_shl(spare);
            if signed { (top as i32).unbounded_shr(spare) as u32 } else { top.unbounded_shr(spare) }
        }),
        CountOnes => in_all!(|n| a[n].count_ones()),
        FloatAdd(mode) if !mode.flush => {
            in_all!(|n| directed::fused(mode, a[n], F32.one(), c[n]))
        }
        FloatMultiply { mode, scale: 0 } if !mode.flush => {
            let neutral = (double::neutral_addend(mode.rounding) >> 32) as u32;
            in_all!(|n| directed::fused(mode, a[n], b[n], neutral))
        }
        FloatFused(mode) if !mode.flush => in_all!(|n| directed::fused(mode, a[n], b[n], c[n])),
        _ => one_by_one([a, b, c], lanes, holds, function, &mut values),
    }
    values
}

#[inline(never)]
fn one_by_one(
    [a, b, c]: [&Row; 3],
    lanes: Mask,
    holds: Mask,
    function: &WordFunction,
    into: &mut Row,
) {
    each(lanes).for_each(|n| into[n] = rare(function, [a[n], b[n], c[n]], has(holds, n)));
}

#[inline]
fn rare(function: &WordFunction, [a, b, c]: [u32; 3], holds: bool) -> u32 {
    use WordFunction::*;
    let floats = |mode: Mode| Mode { format: F32, ..mode };
    match *function {
        FloatAdd(mode) => floats(mode).add(a, c),
        FloatMultiply { mode, scale } => floats(mode).multiply(a, b, 2f64.powi(scale.into())),
        FloatFused(mode) => floats(mode).fused(a, b, c),
        ReverseBits => a.reverse_bits(),
        LeadingOne { signed, as_shift } => match if signed && (a as i32) < 0 { !a } else { a } {
            0 => u32::MAX,
            bits if as_shift => bits.leading_zeros(),
            bits => bits.ilog2(),
        },
        FieldMask(count) => {
            (!u32::MAX.unbounded_shl(counted(count, b))).unbounded_shl(counted(count, a))
        }
        Permute(Some(patterns)) => permuted(a, patterns[b as usize % 4].into(), c),
        Extreme(form) => (0..32).step_by(form.bits.into()).fold(0, |all, above| {
            let at_top = |word: u32| word << above & u32::MAX << (32 - form.bits);
            all | extreme(form, holds, [a, b, c].map(at_top)) >> above
        }),
        AddPacked { bits } => (0..32).step_by(bits.into()).fold(0, |all, at| {
            let sum = (a >> at).wrapping_add(b >> at).wrapping_sub(c >> at);
            all | (sum & u32::MAX >> (32 - bits)) << at
        }),
        AddSaturating => {
            let [a, b, c] = [a, b, c].map(|word| i64::from(word as i32));
            (a + b - c).clamp(i32::MIN.into(), i32::MAX.into()) as u32
        }
        DotProduct { terms, skipped, left, right } => (0..terms)
            .map(|n| left.element(a, n) * right.element(b, skipped + n))
            .fold(c, u32::wrapping_add_signed),
        Difference { signed } => {
            let bias = u32::from(signed) << 31;
            (a ^ bias).abs_diff(b ^ bias).wrapping_add(c)
        }
        ByteDifferences { kind, accumulates } => {
            let bytes = [0, 1, 2, 3].map(|n| kind.element(a, n).abs_diff(kind.element(b, n)) as u8);
            if accumulates {
                bytes.into_iter().map(u32::from).fold(c, u32::wrapping_add)
            } else {
                u32::from_le_bytes(bytes)
            }
        }
        Saturate { to, from } => to.saturate(from.value(a.into())) as u32,
        PackIntegers { to, from_floats, shift } => {
            let narrow = |bits: u32| {
                let whole = from_floats
                    .map_or(bits as i32, |rounding| rounding.to_integral(F32.widen(bits)) as i32);
                to.saturate(whole.into()) & !(u64::MAX << to.bits)
            };
            ((u64::from(c >> shift) << to.bits | narrow(a)) << to.bits | narrow(b)) as u32
        }
        PackFloats(packing) => packing.apply([a, b, c]),
        SignedExtreme { flush, nan_wins } => {
            let mode = Mode { flush, ..Mode::plain(F32) };
            F32.signed_extreme(mode.flushed(a), mode.flushed(b), holds, nan_wins)
        }
        Absolute
        | CountOnes
        | Flush
        | MinMax { .. }
        | FloatExtreme { .. }
        | Shift(_)
        | Permute(None)
        | Extend { .. } => {
            unreachable!("`values` does these for all lanes at once")
        }
    }
}

#[inline]
fn pick(least: bool, a: u32, b: u32) -> u32 {
    if least { a.min(b) } else { a.max(b) }
}

#[inline]
fn counted(count: BitCount, bits: u32) -> u32 {
    match count {
        BitCount::Wrapped => bits % 32,
        BitCount::Clamped => bits.min(32),
    }
}

#[inline(always)]
fn shifted(shift: Shift, low: u32, by: u32, high: u32) -> u32 {
    let (value, by) = (u64::from(high) << 32 | u64::from(low), shift.amount(by));
    // Shifting the complement of a negative number brings in its sign.
    let sign = if shift.kind.signed { (value as i64 >> 63) as u64 } else { 0 };
    let moved =
        if shift.left { value.unbounded_shl(by) } else { (value ^ sign).unbounded_shr(by) ^ sign };
    (moved >> (shift.kept & 32)) as u32
}

#[inline(always)]
fn permuted(low: u32, nibbles: u32, high: u32) -> u32 {
    let at = |n: u32| {
        let nibble = nibbles >> (4 * n);
        let byte = (if nibble & 4 == 0 { low } else { high } >> (8 * (nibble & 3))) as i8;
        u32::from(if nibble & 8 == 0 { byte } else { byte >> 7 } as u8) << (8 * n)
    };
    at(0) | at(1) | at(2) | at(3)
}

fn extreme(Extreme { first, signed, relu, .. }: Extreme, least: bool, [a, b, c]: [u32; 3]) -> u32 {
    // With the bias, signed numbers compare as unsigned ones.
    let bias = u32::from(signed) << 31;
    let first = match first {
        First::Sum => a.wrapping_add(b) ^ bias,
        First::Difference => a.wrapping_sub(b) ^ bias,
        First::Extreme => pick(least, a ^ bias, b ^ bias),
    };
    pick(least, first, c ^ bias).max(if relu { bias } else { 0 }) ^ bias
}
