//! Products that the original code could overwrite before their add has read them.

use super::step::Step;
use super::timeline::Timeline;
use crate::isa::{BarrierSet, Flow, RegSet, Unit};

/// Products in borrowed registers that a scoreboarded add may not have read yet. The original code
/// knows nothing of those reads, so it has no wait for them.
#[derive(Default)]
pub struct UnreadProducts {
    regs: RegSet,
    barriers: BarrierSet,
    only_fp64: bool,
}

impl UnreadProducts {
    /// FP64 instructions run in order, so a DMUL may overwrite what the DADD before it reads.
    pub fn free_for(&self, unit: Unit) -> RegSet {
        if unit == Unit::Fp64 && self.only_fp64 { self.regs } else { RegSet::EMPTY }
    }

    #[inline]
    pub fn protect_from(&mut self, step: &Step, timeline: &mut Timeline) {
        let overwrites_one = || step.instr.write_set().intersects(&self.regs);
        if !self.barriers.is_empty() && (step.instr.flow != Flow::Next || overwrites_one()) {
            self.wait_out(timeline);
        }
    }

    pub fn wait_out(&mut self, timeline: &mut Timeline) {
        timeline.wait_for(std::mem::take(self).barriers);
    }

    pub fn add(&mut self, regs: RegSet, barriers: BarrierSet, unit: Unit) {
        self.only_fp64 = unit == Unit::Fp64 && (self.only_fp64 || self.barriers.is_empty());
        self.regs |= regs;
        self.barriers |= barriers;
    }
}
