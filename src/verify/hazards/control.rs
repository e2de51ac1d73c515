//! Control bits that are wrong whatever the registers.

use super::{Cause, ChangeMap, Hazard, Side};
use crate::isa::{BarrierSet, Control, Decoded, Offset, Op, Reuse, Role, Unit};
use crate::verify::Pair;
use crate::verify::fault::{FaultKind, Finding};
use crate::verify::listing::Shape;
use crate::verify::values::Origins;

pub fn find_illegal(side: Side, hazards: &mut Vec<Hazard>) {
    let touched = (0..side.starts.count()).filter(|&block| !side.is_untouched(block));
    let padding = side.starts.end()..side.listing.steps.len();
    for range in touched.map(|block| side.starts.range(block)).chain([padding]) {
        for (at, step) in side.listing.steps.indexed(range) {
            if side.distance_to_change(at).instructions == 0 && !is_legal(step) {
                hazards.push(Hazard::new(at, Cause::IllegalControl));
            }
        }
    }
}

#[inline]
fn is_legal(step: Decoded) -> bool {
    let (control, is_fp32) = (step.control(), step.unit == Unit::Fp32);
    let has_known_flags =
        Role::ALL.into_iter().fold(control.reuse, |rest, role| rest.with(role, false))
            == Reuse::NONE;
    let fits = match control.yields {
        true => {
            ((control.reuse == Reuse::NONE) | !step.unit.has_reuse_flags())
                & ((control.stall > 0) | !is_fp32)
        }
        false => (1..=Control::MAX_STALL_WITHOUT_YIELD).contains(&control.stall),
    };
    fits & has_known_flags
        & step.word().has_known_barriers()
        & (!is_fp32 | step.barriers().is_empty())
}

/// Waits and stalls also order memory and the warp's own state, which no register shows. So an
/// instruction keeps its barriers, and one that synchronises keeps its stall and finds every
/// barrier waited for that it did in the original. So does the end of each block.
#[inline(never)]
pub fn compare(pair: &Pair, origins: &Origins, changes: &ChangeMap, findings: &mut Vec<Finding>) {
    let Pair { old, new, blocks, .. } = pair;
    for block in (0..blocks.count()).filter(|&block| !changes.spare(block)) {
        let (was, now) = (blocks.old.range(block), blocks.new.range(block));
        let (mut old_open, mut new_open) = (Open::new(), Open::new());
        let mut passed = was.start;
        for (index, step) in new.steps.indexed(now.clone()) {
            new_open.wait(step);
            let Some(origin) = origins.of(index) else { continue };
            let original = old.steps.at(origin);
            if step.is_pure && original.barriers().is_empty()
                || Shape::of(original) != Shape::of(step)
            {
                continue;
            }
            if !step.is_pure {
                old.steps.slice(passed..origin).for_each(|step| old_open.pass(step));
                old_open.wait(original);
                passed = origin;
                let synchronises =
                    matches!(step.unit, Unit::Control | Unit::FromControl | Unit::Misc);
                let needed = if synchronises { old_open.closed() } else { original.control().wait };
                if let Some(barrier) = needed.without(new_open.closed()).iter().next() {
                    let what = format!("no longer waits for barrier {}", barrier.index());
                    findings.push(new.blame(index, FaultKind::Scoreboard, what));
                    new_open.0 = new_open.0.without(needed);
                }
                let (before, stall) = (original.control().stall, step.control().stall);
                if synchronises && stall.wrapping_sub(1) < before.wrapping_sub(1) {
                    let what = format!("stalls for {stall} cycles, not {before}");
                    findings.push(new.blame(index, FaultKind::Latency, what));
                }
            }
            if !keeps_barriers(original, step) {
                findings.push(new.blame(
                    index,
                    FaultKind::Scoreboard,
                    "no longer sets its barriers",
                ));
            }
            if !step.is_pure {
                new_open.0 |= original.barriers();
            }
        }
        old.steps.slice(passed..was.end).for_each(|step| old_open.pass(step));
        if let Some(barrier) = old_open.closed().without(new_open.closed()).iter().next() {
            let message =
                format!("the block that ends here no longer waits for barrier {}", barrier.index());
            findings.push(FaultKind::Scoreboard.at(Offset::of(now.end - 1), message));
        }
    }
}

#[inline]
fn keeps_barriers(original: Decoded, step: Decoded) -> bool {
    let keeps = |was: Option<_>, now| was.is_none() || was == now;
    original.word().has_barriers_of(step.word()) || {
        let (was, now) = (original.control(), step.control());
        keeps(was.write_barrier, now.write_barrier) && keeps(was.read_barrier, now.read_barrier)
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

    #[inline]
    fn wait(&mut self, step: Decoded) {
        self.0 = self.0.without(step.control().wait);
    }

    #[inline]
    fn pass(&mut self, step: Decoded) {
        self.wait(step);
        self.0 |=
            if step.is_pure | (step.op == Op::Nop) { BarrierSet::EMPTY } else { step.barriers() };
    }
}
