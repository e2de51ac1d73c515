//! Arithmetic on pairs of halves or bfloats.

use super::compare::{joined, narrow, record};
use crate::emu::lanes::{LANES, Mask, Row, each, has, row};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding};
use crate::emu::op::{HalfFunction, HalfOf, Halves, Relation};
use crate::emu::registers::Registers;

pub fn part(bits: u32, part: HalfOf) -> u32 {
    match part {
        HalfOf::Low => bits & 0xffff,
        HalfOf::High => bits >> 16,
        HalfOf::Float => Format::F16.round(Format::F32.widen(bits), Rounding::Zero),
    }
}

/// The bits of the three operands in one lane and half.
fn operands(registers: &Registers, op: &Halves, lane: usize, half: usize) -> [u32; 3] {
    op.operands.map(|(id, parts)| part(registers.row(id)[lane], parts[half]))
}

/// `value` is also told whether the condition holds.
pub fn both_halves(
    registers: &Registers,
    lanes: Mask,
    op: &Halves,
    value: impl Fn([u32; 3], bool) -> u32,
) -> Row {
    let (holds, mut results) = (registers.test(op.condition), [0; LANES]);
    for lane in each(lanes) {
        let half = |half| value(operands(registers, op, lane, half), has(holds, lane));
        results[lane] = half(1) << 16 | half(0);
    }
    results
}

pub fn run(r: &mut Registers, lanes: Mask, op: &Halves) {
    let mode = op.mode;
    let compare = |relation: Relation| {
        [0, 1].map(|half| {
            let [a, b] = [0, 1].map(|n| row(|lane| mode.operand(operands(r, op, lane, half)[n])));
            narrow(relation, &a, &b)
        })
    };
    let results = match op.function {
        HalfFunction::Add => both_halves(r, lanes, op, |[a, b, _], _| mode.add(a, b)),
        HalfFunction::Multiply => {
            both_halves(r, lanes, op, |[a, b, _], _| mode.multiply(a, b, 1.0))
        }
        HalfFunction::Fused { relu } => both_halves(r, lanes, op, |[a, b, c], enabled| {
            let bits = mode.fused(a, b, c);
            if relu && enabled { mode.format.rectify(bits) } else { bits }
        }),
        HalfFunction::Extreme { nan_wins, is_signed } => {
            both_halves(r, lanes, op, |[a, b, _], least| {
                let extreme = if is_signed { Format::signed_extreme } else { Format::extreme };
                extreme(mode.format, mode.flushed(a), mode.flushed(b), least, nan_wins)
            })
        }
        HalfFunction::AddToFloat => row(|lane| {
            let [a, b, _] = operands(r, op, lane, 0);
            Mode { format: Format::F32, ..mode }.result(mode.operand(a) + mode.operand(b))
        }),
        HalfFunction::Mark { relation, join, truth } => {
            let [low, high] = compare(relation).map(|found| joined(r, join, found));
            row(|lane| truth * (u32::from(has(high, lane)) << 16 | u32::from(has(low, lane))))
        }
        HalfFunction::Compare { relation, join, both } => {
            let [low, high] = compare(relation);
            let found = if both { [low & high, !(low & high)] } else { [low, high] };
            return record(r, lanes, &join, found);
        }
    };
    r.write(op.to, lanes, results);
}
