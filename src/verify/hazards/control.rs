//! Control bits that are wrong whatever the registers.

use super::{Cause, Changes, Hazard, Side};
use crate::isa::{BarrierSet, Control, Offset, Reuse, Role, Unit};
use crate::verify::Pair;
use crate::verify::fault::{FaultKind, Finding};
use crate::verify::listing::{Shape, Step};
use crate::verify::values::Origins;

pub fn find_illegal(side: Side, hazards: &mut Vec<Hazard>) {
    let steps = &side.listing.steps;
    let changed = (0..steps.len()).filter(|&at| side.cycles_to_change(at) == 0);
    let illegal = changed.filter(|&at| !is_legal(&steps[at]));
    hazards.extend(illegal.map(|at| Hazard::new(at, Cause::IllegalControl)));
}

#[inline]
fn is_legal(step: &Step) -> bool {
    let control = step.word.control();
    let has_known_flags =
        Role::ALL.into_iter().fold(control.reuse, |rest, role| rest.with(role, false))
            == Reuse::NONE;
    let fits = match control.yields {
        true => control.reuse == Reuse::NONE && (control.stall > 0 || step.unit != Unit::Fp32),
        false => (1..=Control::MAX_STALL_WITHOUT_YIELD).contains(&control.stall),
    };
    // A barrier numbered 6 reads as none, and so does not survive being written back.
    let has_known_barriers = step.word.with_control(control) == step.word;
    fits && has_known_flags
        && has_known_barriers
        && (step.unit != Unit::Fp32 || control.barriers().is_empty())
}

/// Waits and stalls also order memory and the warp's own state, which no register shows. So an
/// instruction keeps its barriers, and one that synchronises keeps its stall and finds every
/// barrier waited for that it did in the original. So does the end of each block.
pub fn compare(pair: &Pair, origins: &Origins, changes: &Changes, findings: &mut Vec<Finding>) {
    let Pair { old, new, blocks, .. } = pair;
    for block in (0..blocks.count()).filter(|&block| !changes.spare(block)) {
        let (was, now) = (blocks.old.range(block), blocks.new.range(block));
        let (mut old_open, mut new_open) = (Open::new(), Open::new());
        let mut passed = was.start;
        for index in now.clone() {
            let (step, control) = (&new.steps[index], new.steps[index].word.control());
            new_open.wait(control);
            let origin = origins.of(index).filter(|&origin| old.steps[origin].shape == step.shape);
            let Some(origin) = origin else { continue };
            let before = old.steps[origin].word.control();
            if !step.is_pure {
                old.steps[passed..origin].iter().for_each(|step| old_open.pass(step));
                old_open.wait(before);
                passed = origin;
                let synchronises = matches!(step.unit, Unit::Control | Unit::Misc);
                let needed = if synchronises { old_open.closed() } else { before.wait };
                if let Some(barrier) = needed.without(new_open.closed()).iter().next() {
                    let what = format!("no longer waits for barrier {}", barrier.index());
                    findings.push(new.blame(index, FaultKind::Scoreboard, what));
                    new_open.0 = new_open.0.without(needed);
                }
                if synchronises && control.stall.wrapping_sub(1) < before.stall.wrapping_sub(1) {
                    let what = format!("stalls for {} cycles, not {}", control.stall, before.stall);
                    findings.push(new.blame(index, FaultKind::Latency, what));
                }
            }
            let keeps = |was: Option<_>, now| was.is_none() || was == now;
            if !keeps(before.write_barrier, control.write_barrier)
                || !keeps(before.read_barrier, control.read_barrier)
            {
                findings.push(new.blame(
                    index,
                    FaultKind::Scoreboard,
                    "no longer sets its barriers",
                ));
            }
            if !step.is_pure {
                new_open.0 |= before.barriers();
            }
        }
        old.steps[passed..was.end].iter().for_each(|step| old_open.pass(step));
        if let Some(barrier) = old_open.closed().without(new_open.closed()).iter().next() {
            let message =
                format!("the block that ends here no longer waits for barrier {}", barrier.index());
            findings.push(FaultKind::Scoreboard.at(Offset::of(now.end - 1), message));
        }
    }
}

/// The barriers that may count an instruction with an effect, as far as one block shows.
struct Open(BarrierSet);

impl Open {
    fn new() -> Self {
        Self(BarrierSet::ALL)
    }

    fn closed(&self) -> BarrierSet {
        BarrierSet::ALL.without(self.0)
    }

    fn wait(&mut self, control: Control) {
        self.0 = self.0.without(control.wait);
    }

    fn pass(&mut self, step: &Step) {
        let control = step.word.control();
        self.wait(control);
        if !step.is_pure && step.shape != Shape::Nop {
            self.0 |= control.barriers();
        }
    }
}
