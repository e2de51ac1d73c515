//! Arithmetic on floats and doubles. Rounding to nearest is the host's own, and vectorises.

use super::parts::{Lowered, Parts};
use super::{map, map_slowly, map_with, map_words_slowly};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding, double};
use crate::emu::registers::{Condition, Sink, Source, row};
use crate::emu::step::{Action, Shareable, vector};
use crate::isa::Modifier::*;

pub fn mode(parts: &mut Parts, format: Format) -> Mode {
    let zero_wins = parts.take(Fmz);
    let flush = parts.take(Ftz) || zero_wins;
    Mode { format, rounding: parts.rounding(), flush, zero_wins, saturate: parts.take(Sat) }
}

/// Takes `native` where the mode allows it, and else `exact`.
fn arithmetic<const N: usize>(
    parts: &mut Parts,
    may_be_native: bool,
    native: impl Fn([f32; N]) -> f32 + Shareable,
    exact: impl Fn(Mode, [u32; N]) -> u32 + Shareable,
) -> Lowered<Action> {
    const F32: Format = Format::F32;
    let (mode, result, sources) = (mode(parts, F32), parts.result()?, parts.floats()?);
    let bits = |value: f32| if value.is_nan() { F32.nan() } else { value.to_bits() };
    Ok(if may_be_native && mode == Mode::plain(F32) {
        map(result, sources, move |operands| bits(native(operands.map(f32::from_bits))))
    } else if may_be_native && mode == (Mode { flush: true, ..Mode::plain(F32) }) {
        let operand = |bits| f32::from_bits(F32.flush(bits));
        map(result, sources, move |operands| F32.flush(bits(native(operands.map(operand)))))
    } else {
        map_words_slowly(result, sources, move |operands| {
            exact(Mode { format: F32, ..mode }, operands)
        })
    })
}

pub fn add(parts: &mut Parts) -> Lowered<Action> {
    arithmetic(parts, true, |[a, b]| a + b, |mode, [a, b]| mode.add(a, b))
}

pub fn multiply(parts: &mut Parts) -> Lowered<Action> {
    let scale =
        parts.choose(&[(D8, 0.125), (D4, 0.25), (D2, 0.5), (M2, 2.0), (M4, 4.0), (M8, 8.0)]);
    let exact = move |mode: Mode, [a, b]: [u32; 2]| mode.multiply(a, b, scale.unwrap_or(1.0));
    arithmetic(parts, scale.is_none(), |[a, b]| a * b, exact)
}

pub fn fused(parts: &mut Parts, twice: bool) -> Lowered<Action> {
    let exact = move |mode: Mode, [a, b, c]: [u32; 3]| {
        if twice { mode.rounded_twice(a, b, c) } else { mode.fused(a, b, c) }
    };
    arithmetic(parts, !twice, |[a, b, c]| a.mul_add(b, c), exact)
}

fn immediate(bits: u64) -> [Source; 2] {
    [bits as u32, (bits >> 32) as u32].map(Source::immediate)
}

/// A sum and a product are multiply-adds too, with an operand that changes nothing.
fn doubles(result: [Sink; 2], sources: [[Source; 2]; 3], rounding: Rounding) -> Action {
    if rounding != Rounding::Nearest {
        return map_slowly(result, sources, move |[a, b, c]| double::fused(a, b, c, rounding));
    }
    let [a, b, c] = sources;
    vector(
        #[inline(always)]
        move |registers, active| {
            let (a, b, c) =
                (registers.read_wide(a), registers.read_wide(b), registers.read_wide(c));
            let values = row(
                #[inline(always)]
                |lane| double::fused_nearest(a[lane], b[lane], c[lane]),
            );
            registers.write_wide(result, active, values);
        },
    )
}

pub fn add_doubles(parts: &mut Parts) -> Lowered<Action> {
    let [a, c] = parts.doubles()?;
    Ok(doubles(parts.results()?, [a, immediate(double::ONE), c], parts.rounding()))
}

pub fn multiply_doubles(parts: &mut Parts) -> Lowered<Action> {
    let ([a, b], rounding) = (parts.doubles()?, parts.rounding());
    Ok(doubles(parts.results()?, [a, b, immediate(double::neutral_addend(rounding))], rounding))
}

pub fn fused_doubles(parts: &mut Parts, twice: bool) -> Lowered<Action> {
    let (result, sources, rounding) = (parts.results()?, parts.doubles()?, parts.rounding());
    if !twice {
        return Ok(doubles(result, sources, rounding));
    }
    Ok(map_slowly(result, sources, move |[a, b, c]| {
        let product = double::fused(a, b, double::neutral_addend(rounding), rounding);
        double::fused(product, double::ONE, c, rounding)
    }))
}

pub fn select(parts: &mut Parts) -> Lowered<Action> {
    let flush = parts.take(Ftz);
    Ok(map_with(
        parts.condition(Condition::TRUE),
        parts.result()?,
        parts.floats()?,
        move |first, [a, b]| {
            Mode { flush, ..Mode::plain(Format::F32) }.flushed(if first { a } else { b })
        },
    ))
}

pub fn extreme(parts: &mut Parts) -> Lowered<Action> {
    let (flush, nan_wins) = (parts.take(Ftz), parts.take(Nan));
    Ok(map_with(
        parts.condition(Condition::TRUE),
        parts.result()?,
        parts.floats()?,
        move |least, [a, b]| {
            let mode = Mode { flush, ..Mode::plain(Format::F32) };
            mode.format.extreme(mode.flushed(a), mode.flushed(b), least, nan_wins)
        },
    ))
}
