//! The shadows of what is computed.
//!
//! A multiply-add rounds its product in the shadow too, which is then the same fused and split.

use std::f64::consts::TAU;

use super::Follower;
use super::blame::Deed;
use crate::emu::lanes::{LANES, Mask, Row, each, first, has, mask, row};
use crate::emu::number::mufu::Function as Special;
use crate::emu::number::{Integer, Rounding, power_of_two};
use crate::emu::observer::Event;
use crate::emu::op::{Arithmetic, MicroOp};
use crate::emu::registers::Registers;
use crate::emu::shadow::code::{Clamp, Computation, Rule, Step};
use crate::emu::shadow::file::{Sample, Samples};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::number::{Extended, Function};
use crate::emu::shadow::tag::{Kind, Tag, floor_of};
use crate::emu::vectors::widest;

impl Follower<'_> {
    /// Whether it turns integers into numbers that hold them exactly, and so need no shadow.
    pub(super) fn is_exact(own: &Computation, registers: &Registers) -> bool {
        let Rule::FromInteger { rows: [id, _], integer: Integer { bits: 32, signed }, shift: 0 } =
            own.rule
        else {
            return false;
        };
        let sign = |word: u32| if signed { (word as i32 >> 31) as u32 } else { 0 };
        let used =
            widest!(registers.row(id).iter().fold(0, |used, &word| used | word ^ sign(word)));
        u32::BITS - used.leading_zeros() <= own.to.kind().precision()
    }

    #[inline(never)]
    pub(super) fn read_operands(
        &mut self,
        all: &[Computation],
        lanes: Mask,
        registers: &Registers,
    ) {
        self.is_pending = true;
        for (own, rooms) in all.iter().zip(&mut *self.operands) {
            let lanes = own.to.row().written(lanes);
            for (operand, room) in own.operands.iter().zip(&mut *rooms) {
                self.warp.file.read(operand.seat, lanes, registers, room);
                if operand.is_negated {
                    widest!(room.negate());
                }
            }
            if let Some((operand, exact)) = own.constant {
                let exact = exact.scaled(rooms[operand].reals[first(lanes)].signum());
                let low = if own.to.kind() == Kind::Double { exact.low } else { 0.0 };
                (rooms[operand].cells.values, rooms[operand].lows) =
                    ([exact.high; LANES], [low; LANES]);
            }
            if let Rule::FromInteger { rows, integer, shift } = own.rule {
                let (words, room) = (registers.wide(rows), &mut rooms[0]);
                for (n, word) in words.into_iter().enumerate() {
                    let value = integer.value(word >> shift);
                    let truth = match integer.bits {
                        64 => {
                            Extended::from((value >> 32) as i64 as f64 * power_of_two(32))
                                + f64::from(value as u32)
                        }
                        _ => (value as i64 as f64).into(),
                    };
                    room.set(n, Sample { real: truth.high, truth, tag: Tag(0) });
                }
            }
        }
    }

    #[inline(never)]
    pub(super) fn compute(
        &mut self,
        step: &Step,
        all: &[Computation],
        event: Event,
        registers: &Registers,
    ) {
        self.clear_results(step, event);
        for (number, own) in all.iter().enumerate() {
            let (kind, lanes) = (own.to.kind(), own.to.row().written(event.lanes));
            let operands = &self.operands[number][..own.operands.len().max(1)];
            let result = &mut *self.result;
            let into = &mut *result;
            let (operation, parents) = widest!(|v| {
                own.to.read(v, registers, &mut into.reals);
                evaluate(own, lanes, operands, registers, into)
            });
            if kind != Kind::Double {
                result.lows = [0.0; LANES];
            }
            clamp(own.clamp, registers, result);
            let mut deed = Deed { intent: step.intent, ..Deed::new(step.place, kind, operation) };
            if let Rule::Rounding { precision } = own.rule {
                deed.stamp.floor = floor_of(precision);
            }
            let mut rounded = 0;
            if let Some(addend) = step.intent.rounder() {
                let magic = &operands[addend].reals;
                rounded = lanes & mask(|n| (result.reals[n] - magic[n]).abs() < magic[n].abs());
                let leader = magic[first(lanes)].abs();
                rounded &= if step.intent.rounds_with(kind, leader) {
                    mask(|n| magic[n].abs() == leader)
                } else {
                    0
                };
            }
            if rounded != lanes {
                self.ledger.conclude(deed, event.lanes & !rounded, operands, &parents, result);
                self.warp.file.write(own.to, lanes & !rounded, result);
            }
            if let Some(addend) = step.intent.rounder()
                && !step.is_quiet
            {
                for n in each(rounded & event.lanes) {
                    let magic = self.operands[number][addend].reals[n];
                    self.decide_on_sum(
                        step.place,
                        kind,
                        magic,
                        self.result.at(n),
                        rounding_of(&event.guarded.op),
                    );
                }
            }
        }
    }
}

fn rounding_of(op: &MicroOp) -> Rounding {
    use crate::emu::op::WordFunction::{FloatAdd, FloatFused};
    match op {
        MicroOp::Double(op) => op.rounding,
        MicroOp::Lanewise { function: FloatAdd(mode) | FloatFused(mode), .. } => mode.rounding,
        _ => Rounding::Nearest,
    }
}

/// Fills in the shadows. Gives the tags of the operands that matter most, an addend aside.
#[inline(always)]
fn evaluate(
    own: &Computation,
    lanes: Mask,
    operands: &[Samples],
    registers: &Registers,
    into: &mut Samples,
) -> (Operation, Row<Tag>) {
    let (a, b, c) =
        (&operands[0], &operands[1.min(operands.len() - 1)], &operands[operands.len() - 1]);
    let (x, y, z) = (&a.cells.values, &b.cells.values, &c.cells.values);
    macro_rules! extended {
        (|$n:ident| $value:expr) => {
            for $n in 0..LANES {
                Extended { high: into.cells.values[$n], low: into.lows[$n] } = $value;
            }
        };
    }
    let factors = || row(|n| a.cells.tags[n].worse(b.cells.tags[n]));
    match own.rule {
        Rule::Arithmetic { arithmetic, scale } => {
            let scale = power_of_two(scale.into());
            match (arithmetic, own.to.kind()) {
                (Arithmetic::Add, Kind::Double) => extended!(|n| a.at(n).truth + c.at(n).truth),
                (Arithmetic::Multiply, Kind::Double) => {
                    extended!(|n| a.at(n).truth * b.at(n).truth)
                }
                (Arithmetic::Fused, Kind::Double) => {
                    extended!(|n| a.at(n).truth * b.at(n).truth + c.at(n).truth)
                }
                (Arithmetic::Add, _) => into.cells.values = row(|n| x[n] + z[n]),
                (Arithmetic::Multiply, _) => into.cells.values = row(|n| x[n] * y[n] * scale),
                (Arithmetic::Fused, _) => into.cells.values = row(|n| x[n] * y[n] + z[n]),
            }
            match arithmetic {
                // This is how a half becomes a float.
                Arithmetic::Add
                    if own.operands[0].seat.kind().is_short() && !own.to.kind().is_short() =>
                {
                    (Operation::Conversion, factors())
                }
                Arithmetic::Add => (Operation::Sum, a.cells.tags),
                Arithmetic::Multiply => (Operation::Product, factors()),
                Arithmetic::Fused => (Operation::Fused, factors()),
            }
        }
        Rule::Rounding { .. } | Rule::FromInteger { .. } => {
            (into.cells.values, into.lows) = (*x, a.lows);
            (Operation::Conversion, a.cells.tags)
        }
        Rule::Special(special) => {
            let (name, values) = special_function(special, lanes, x);
            into.cells.values = values;
            (Operation::Function(name), row(|n| a.cells.tags[n].as_plain()))
        }
        Rule::Extreme { least, nan_wins, is_signed } => {
            let (least, mut parents) = (registers.test(least), a.cells.tags);
            for n in 0..LANES {
                let first_wins = |x: f64, y: f64| {
                    let (x, y) = if is_signed { (x.abs(), y.abs()) } else { (x, y) };
                    if x.is_nan() | y.is_nan() {
                        x.is_nan() == nan_wins
                    } else {
                        (x < y) == has(least, n)
                    }
                };
                let (wins, really_wins) =
                    (first_wins(x[n], y[n]), first_wins(a.reals[n], b.reals[n]));
                let value = if wins { x[n] } else { y[n] };
                into.cells.values[n] = if is_signed { value.copysign(x[n] * y[n]) } else { value };
                let (first, second) = (a.cells.tags[n], b.cells.tags[n]);
                parents[n] = if wins != really_wins {
                    first.worse(second)
                } else if wins {
                    first
                } else {
                    second
                };
            }
            (Operation::Extreme, parents)
        }
    }
}

fn special_function(special: Special, lanes: Mask, x: &Row<f64>) -> (&'static str, Row<f64>) {
    let (name, function) = match special {
        Special::Sin => ("sin", Function::Sin),
        Special::Cos => ("cos", Function::Cos),
        Special::Exp2 => ("exp2", Function::Exp2),
        Special::Log2 => ("log2", Function::Log2),
        Special::Reciprocal => ("reciprocal", Function::Reciprocal),
        Special::ReciprocalRoot => ("rsqrt", Function::Rsqrt),
        Special::Root => ("sqrt", Function::Sqrt),
        Special::Tanh => ("tanh", Function::Tanh),
    };
    let in_turns = matches!(special, Special::Sin | Special::Cos);
    let x = if in_turns { &x.map(|turns| turns * TAU) } else { x };
    (name, function.of_rows(lanes, x, x))
}

fn clamp(clamp: Clamp, registers: &Registers, result: &mut Samples) {
    let values = &mut result.cells.values;
    match clamp {
        Clamp::None => {}
        Clamp::Unit => *values = values.map(|own| if own > 0.0 { own.min(1.0) } else { 0.0 }),
        Clamp::Rectified(condition) => {
            each(registers.test(condition) & mask(|n| values[n] < 0.0))
                .for_each(|n| values[n] = 0.0);
        }
    }
}
