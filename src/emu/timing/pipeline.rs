//! The instructions of a warp whose fixed latency may not have passed.

use std::collections::VecDeque;

use super::{Issue, Lacking, Place, Step};
use crate::isa::latency::{Dependence, Latencies, Portion, Use};
use crate::isa::{Op, Reg, Span, Unit};

/// The latest first.
#[derive(Default)]
pub struct Pipeline<'a>(VecDeque<Issue<'a>>);

impl<'a> Pipeline<'a> {
    pub(super) fn issue(
        &mut self,
        now: Issue<'a>,
        latencies: &Latencies,
        report: &mut impl FnMut(Place, Reg, Dependence, Lacking),
    ) {
        while self.0.back().is_some_and(|old| now.cycle - old.cycle >= Latencies::LONGEST.into()) {
            self.0.pop_back();
        }
        let mut hold = |then: &Issue, reg: Reg, dependence, [from, to]: [Use; 2]| {
            let needed = latencies.between(dependence, from, to, reg.file());
            let lacking = needed.saturating_sub((now.cycle - then.cycle) as u8);
            if lacking != 0 {
                report(then.step.place, reg, dependence, Lacking::Cycles(lacking));
            }
        };
        let step = now.step;
        for (position, span) in step.effects.reads.spans().iter().enumerate() {
            let is_guard = position == 0 && step.guard().is_some();
            for reg in span.iter() {
                // Each lane takes its value from the last instruction that wrote it there.
                let mut lanes = if is_guard { now.active } else { now.lanes };
                for then in self.0.iter().filter(|then| then.step.writes.contains(reg)) {
                    if lanes & then.lanes != 0 && has_fixed_time(then.step) {
                        let mut results = then.step.effects.writes.spans().iter();
                        let result = results.find(|own| own.iter().any(|part| part == reg));
                        let from = use_in(then.step, *result.expect("it writes the register"), reg);
                        let kind =
                            if is_guard { Dependence::Guard } else { Dependence::ReadAfterWrite };
                        hold(then, reg, kind, [from, use_in(step, *span, reg)]);
                    }
                    lanes &= !then.lanes;
                }
            }
        }
        for reg in step.effects.writes.iter() {
            let mut lanes = now.lanes;
            for then in &self.0 {
                let uses = [whole(then.step), whole(step)];
                if then.step.reads.contains(reg) && lanes & then.lanes_reading(reg) != 0 {
                    hold(then, reg, Dependence::WriteAfterRead, uses);
                }
                if then.step.writes.contains(reg) {
                    if lanes & then.lanes != 0 && has_fixed_time(then.step) {
                        hold(then, reg, Dependence::WriteAfterWrite, uses);
                    }
                    lanes &= !then.lanes;
                }
            }
        }
        self.0.push_front(now);
    }
}

/// An R2UR that sets a barrier is waited for instead.
fn has_fixed_time(step: &Step) -> bool {
    step.instr.op() != Op::R2ur || step.control.write_barrier.is_none()
}

fn whole(step: &Step) -> Use {
    Use { op: step.instr.op(), unit: step.instr.unit(), portion: Portion::Whole }
}

/// A wide multiply takes the words of a pair one after the other.
fn use_in(step: &Step, operand: Span, reg: Reg) -> Use {
    if step.instr.unit() != Unit::WideMultiply || operand.count != 2 || !reg.is_general() {
        return whole(step);
    }
    Use { portion: if reg == operand.first { Portion::Low } else { Portion::High }, ..whole(step) }
}
