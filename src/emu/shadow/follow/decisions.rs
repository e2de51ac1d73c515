//! Notes where the shadow would have branched otherwise, or come to another whole number.

use super::Follower;
use crate::emu::lanes::{Mask, each, mask};
use crate::emu::number::Rounding;
use crate::emu::op::Relation;
use crate::emu::registers::Registers;
use crate::emu::shadow::code::Decision;
use crate::emu::shadow::file::Sample;
use crate::emu::shadow::findings::{Both, Case, Operation};
use crate::emu::shadow::tag::{Kind, PlaceId};
use crate::emu::vectors::widest;

#[inline(always)]
fn holds(Relation(orders): Relation, a: (f64, f64), b: (f64, f64)) -> bool {
    let is_tied = a.0 == b.0;
    let (less, greater) =
        ((a.0 < b.0) | is_tied & (a.1 < b.1), (a.0 > b.0) | is_tied & (a.1 > b.1));
    let (equal, unordered) = (is_tied & (a.1 == b.1), a.0.is_nan() | b.0.is_nan());
    less & (orders & Relation::LESS != 0)
        | equal & (orders & Relation::EQUAL != 0)
        | greater & (orders & Relation::GREATER != 0)
        | unordered & (orders & Relation::UNORDERED != 0)
}

impl Follower<'_> {
    #[inline(never)]
    pub(super) fn decide(
        &mut self,
        place: PlaceId,
        decision: Decision,
        lanes: Mask,
        registers: &Registers,
    ) {
        let (file, [[a, b, _], _]) = (&self.warp.file, &mut *self.operands);
        match decision {
            Decision::Comparison(relation, [left, right]) => {
                if file.shadowed(left, lanes) | file.shadowed(right, lanes) == 0 {
                    return;
                }
                file.read(left, lanes, registers, a);
                file.read(right, lanes, registers, b);
                let (a, b) = (&*a, &*b);
                let differing = widest!(mask(|n| {
                    let truly = holds(
                        relation,
                        (a.cells.values[n], a.lows[n]),
                        (b.cells.values[n], b.lows[n]),
                    );
                    let is_meant =
                        a.cells.tags[n].is_error_term() | b.cells.tags[n].is_error_term();
                    (truly != holds(relation, (a.reals[n], 0.0), (b.reals[n], 0.0))) & !is_meant
                }));
                // Whether the compiler tests for a relation or for its opposite says nothing.
                let orders =
                    if relation.0 & Relation::UNORDERED == 0 { relation.0 } else { !relation.0 }
                        & 7;
                let operator =
                    ["is no number beside", "<", "==", "<=", ">", "!=", ">=", "is a number like"]
                        [usize::from(orders)];
                for n in each(lanes & differing) {
                    let [[a, b, _], _] = &*self.operands;
                    let real =
                        f64::from(holds(Relation(orders), (a.reals[n], 0.0), (b.reals[n], 0.0)));
                    let result = Both { real, truth: 1.0 - real };
                    self.note_decision(
                        place,
                        left.kind(),
                        Operation::Comparison(operator),
                        &[a.at(n), b.at(n)],
                        result,
                    );
                }
            }
            Decision::ToWhole(rounding, seat) => {
                let lanes = file.shadowed(seat, lanes);
                if lanes == 0 {
                    return;
                }
                file.read(seat, lanes, registers, a);
                let (a, rounded) = (&*a, |own: f64| rounding.to_integral(own));
                // Doubles can be whole, and their shadows just beside that.
                let suspects = widest!(mask(|n| {
                    (2.0 * a.reals[n]).floor() != (2.0 * a.cells.values[n]).floor()
                        || (2.0 * a.reals[n]).fract() == 0.0
                }));
                for n in each(lanes & suspects) {
                    let sample = self.operands[0][0].at(n);
                    let truth = if sample.real.abs() < 2f64.powi(51) {
                        sample.truth.sticky()
                    } else {
                        sample.truth.high
                    };
                    let result = Both { real: rounded(sample.real), truth: rounded(truth) };
                    self.note_conversion(place, seat.kind(), sample, result);
                }
            }
        }
    }

    /// For a sum with a constant so large that the rest is rounded to its last place.
    pub(super) fn decide_on_sum(
        &mut self,
        place: PlaceId,
        kind: Kind,
        constant: f64,
        sum: Sample,
        rounding: Rounding,
    ) {
        let unit = libm::ldexp(1.0, libm::frexp(sum.real).1 - kind.precision() as i32);
        let rounding = match rounding {
            Rounding::Zero if sum.real < 0.0 => Rounding::Up,
            Rounding::Zero => Rounding::Down,
            other => other,
        };
        let rest = sum.truth - constant;
        let result = Both {
            real: sum.real - constant,
            truth: rounding.to_integral(rest.sticky() / unit) * unit,
        };
        let rest = Sample { real: result.real, truth: rest, tag: Default::default() };
        self.note_conversion(place, kind, rest, result);
    }

    fn note_conversion(&mut self, place: PlaceId, kind: Kind, sample: Sample, result: Both) {
        let are_nan = result.real.is_nan() && result.truth.is_nan();
        if result.real != result.truth && !are_nan && !sample.tag.is_error_term() {
            self.note_decision(place, kind, Operation::ToWhole, &[sample], result);
        }
    }

    fn note_decision(
        &mut self,
        place: PlaceId,
        kind: Kind,
        operation: Operation,
        operands: &[Sample],
        result: Both,
    ) {
        let findings = &mut self.ledger.findings;
        let case = || {
            let operands = operands.iter().map(|&own| own.into()).collect();
            (0, Case { operation, kind, operands, result, bits_lost: 0.0, parent: None })
        };
        findings
            .decisions
            .entry((place, operation != Operation::ToWhole))
            .or_insert_with(case)
            .0 += 1;
        let errors = operands.iter().filter(|own| !own.tag.is(Kind::Nothing));
        if let Some(&culprit) = errors.max_by(|a, b| a.error().abs().total_cmp(&b.error().abs())) {
            findings.tipped(kind, culprit);
        }
    }
}
