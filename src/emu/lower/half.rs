//! Arithmetic on pairs of halves or bfloats.

use std::sync::OnceLock;

use super::compare::{Relation, Verdict};
use super::float;
use super::parts::{Lowered, Parts, all, unsupported};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding};
use crate::emu::registers::{Condition, Mask, Registers, Row, Source, has, row};
use crate::emu::step::{Action, Shareable, compute};
use crate::isa::Modifier::*;

const SIGNS: u32 = 0x8000_8000;

#[derive(Clone, Copy)]
enum Part {
    Low,
    High,
    /// The whole register is a float, which is cut down to a half.
    Float,
}

/// An operand, and for each half of the operation the part of it that is used.
#[derive(Clone, Copy)]
struct Pair([(Source, Part); 2]);

impl Pair {
    fn of(parts: &mut Parts) -> Lowered<Self> {
        let signs = if parts.next_selector() == Some(F32) { Format::F32.sign() } else { SIGNS };
        let ([source], selector) = parts.real(signs)?;
        let (low, high) = ((source, Part::Low), (source, Part::High));
        Ok(Self(match selector {
            None | Some(H1H0) => [low, high],
            Some(H0H0) => [low, low],
            Some(H1H1) => [high, high],
            Some(H0Nh1) => [low, (source.flipping(SIGNS), Part::High)],
            Some(F32) => [(source, Part::Float); 2],
            Some(other) => return unsupported(format!("the selector .{other}")),
        }))
    }

    fn read(self, registers: &Registers, half: usize) -> Row {
        let (source, part) = self.0[half];
        let values = registers.read(source);
        match part {
            Part::Low => values.map(|bits| bits & 0xffff),
            Part::High => values.map(|bits| bits >> 16),
            Part::Float => {
                values.map(|bits| Format::F16.round(Format::F32.widen(bits), Rounding::Zero))
            }
        }
    }
}

fn mode(parts: &mut Parts) -> Mode {
    parts.allow(&[Mma]);
    let format = if parts.take(Bf16V2) { Format::BF16 } else { Format::F16 };
    float::mode(parts, format)
}

/// `each` is also given the instruction's predicate.
fn both_halves<const N: usize>(
    parts: &mut Parts,
    each: impl Fn([u32; N], bool) -> u32 + Shareable,
) -> Lowered<Action> {
    let (result, condition) = (parts.result()?, parts.condition(Condition::TRUE));
    let pairs: [Pair; N] = all(|_| Pair::of(parts))?;
    let values = move |registers: &Registers| {
        let [low, high] = [0, 1].map(|half| {
            let (rows, holds) =
                (pairs.map(|pair| pair.read(registers, half)), registers.test(condition));
            row(|lane| each(std::array::from_fn(|n| rows[n][lane]), has(holds, lane)))
        });
        row(|lane| high[lane] << 16 | low[lane])
    };
    // From sm_80, `HFMA2 d, -RZ, RZ, x` is a common way to load a constant.
    if condition == Condition::TRUE && pairs.iter().all(|pair| pair.0[0].0.as_immediate().is_some())
    {
        let known = OnceLock::new();
        return Ok(compute(move |registers, active| {
            registers.write(result, active, *known.get_or_init(|| values(registers)));
        }));
    }
    Ok(compute(move |registers, active| registers.write(result, active, values(registers))))
}

pub fn add(parts: &mut Parts) -> Lowered<Action> {
    let mode = mode(parts);
    if !parts.take(F32) {
        return both_halves(parts, move |[a, b], _| mode.add(a, b));
    }
    let (result, pairs) = (parts.result()?, [Pair::of(parts)?, Pair::of(parts)?]);
    if pairs.iter().any(|pair| matches!(pair.0[0].1, Part::Float)) {
        return unsupported("a sum of floats in HADD2");
    }
    let wide = Mode { format: Format::F32, ..mode };
    Ok(compute(move |registers, active| {
        let [a, b] = pairs.map(|pair| pair.read(registers, 0));
        let sum = |lane: usize| wide.result(mode.operand(a[lane]) + mode.operand(b[lane]));
        registers.write(result, active, row(sum));
    }))
}

pub fn multiply(parts: &mut Parts) -> Lowered<Action> {
    let mode = mode(parts);
    both_halves(parts, move |[a, b], _| mode.multiply(a, b, 1.0))
}

pub fn fused(parts: &mut Parts, twice: bool) -> Lowered<Action> {
    let (mode, relu) = (mode(parts), parts.take(Relu));
    both_halves(parts, move |[a, b, c], enabled| {
        let bits = if twice { mode.rounded_twice(a, b, c) } else { mode.fused(a, b, c) };
        if relu && enabled { mode.format.rectify(bits) } else { bits }
    })
}

pub fn extreme(parts: &mut Parts) -> Lowered<Action> {
    let (mode, nan_wins) = (mode(parts), parts.take(Nan));
    both_halves(parts, move |[a, b], least| {
        mode.format.extreme(mode.flushed(a), mode.flushed(b), least, nan_wins)
    })
}

/// What a comparison finds in the low halves, and in the high ones.
fn comparison(parts: &mut Parts, mode: Mode) -> Lowered<impl Fn(&Registers) -> [Mask; 2] + use<>> {
    let (relation, pairs) = (Relation::of(parts)?, [Pair::of(parts)?, Pair::of(parts)?]);
    Ok(move |registers: &Registers| {
        [0, 1].map(|half| {
            let [a, b] =
                pairs.map(|pair| pair.read(registers, half).map(|bits| mode.operand(bits)));
            relation.test(&a, &b)
        })
    })
}

pub fn compare_to_register(parts: &mut Parts) -> Lowered<Action> {
    let mode = mode(parts);
    let (compare, verdict, result) =
        (comparison(parts, mode)?, Verdict::of(parts), parts.result()?);
    let truth = if parts.take(Bf) { mode.format.one() } else { 0xffff };
    parts.allow(&[Bm]);
    Ok(compute(move |registers, active| {
        let [low, high] = compare(registers).map(|holds| verdict.joined(registers, holds));
        let both = |lane| truth * (u32::from(has(high, lane)) << 16 | u32::from(has(low, lane)));
        registers.write(result, active, row(both));
    }))
}

pub fn compare_to_flags(parts: &mut Parts) -> Lowered<Action> {
    let mode = mode(parts);
    let (compare, verdict, both) = (comparison(parts, mode)?, Verdict::of(parts), parts.take(HAnd));
    Ok(compute(move |registers, active| {
        let [low, high] = compare(registers);
        verdict.record(
            registers,
            active,
            if both { [low & high, !(low & high)] } else { [low, high] },
        );
    }))
}
