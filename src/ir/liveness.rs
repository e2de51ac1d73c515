//! Which registers hold a value that may still be read.

use super::graph::Worklist;
use super::{BlockId, Edge, Function};
use crate::isa::{Decoded, Flow, RegFile, RegSet};

pub struct Liveness {
    live_out: Vec<RegSet>,
}

impl Liveness {
    /// ptxas's own subroutines follow no convention, so a call needs whatever its callee reads, and
    /// lets all else pass. Only then do returns learn what their callers need: in one pass, one
    /// caller's registers would seem live in all others.
    pub fn of(function: &Function) -> Self {
        let mut liveness = Self { live_out: vec![RegSet::EMPTY; function.nodes().len()] };
        let mut worklist = Worklist::backward(function.nodes().len());
        function.nodes().for_each(|block| worklist.push(block));
        liveness.leave_section(function, Flow::AbsoluteCall, &mut worklist);
        liveness.propagate(function, worklist, Edge::Call);

        let mut worklist = Worklist::backward(function.nodes().len());
        if !function.is_kernel {
            liveness.leave_section(function, Flow::Return, &mut worklist);
            liveness.leave_section(function, Flow::AbsoluteReturn, &mut worklist);
        }
        for junction in function.nodes().skip(function.blocks().len()) {
            worklist.push(junction);
            function.successors(junction).iter().for_each(|&(next, _)| worklist.push(next));
        }
        liveness.propagate(function, worklist, Edge::Return);
        liveness
    }

    #[inline]
    pub fn after(&self, block: BlockId) -> RegSet {
        self.live_out[block.index()]
    }

    /// Turns the set that is live after an instruction into the one that is live before it.
    #[inline]
    pub fn step_back(live: &mut RegSet, instr: Decoded) {
        *live = (*live - instr.overwritten_set()) | instr.read_set();
    }

    fn leave_section(&mut self, function: &Function, by: Flow, worklist: &mut Worklist) {
        let mut live = None;
        for (block, _) in function.ending_in(by) {
            self.live_out[block.index()] |=
                *live.get_or_insert_with(|| across_convention(function));
            worklist.push(block);
        }
    }

    /// Grows the sets to a fixed point along local edges and those of the kind `also`.
    fn propagate(&mut self, function: &Function, mut worklist: Worklist, also: Edge) {
        while let Some(block) = worklist.pop() {
            let usage = function.usage(block);
            let live_in = usage.read_first | (self.after(block) - usage.overwritten);
            for &(before, edge) in function.predecessors(block) {
                let known = &mut self.live_out[before.index()];
                if (edge == Edge::Local || edge == also) && !(live_in - *known).is_empty() {
                    *known |= live_in;
                    worklist.push(before);
                }
            }
        }
    }
}

/// What may be read on the other side of a call or return that follows the calling convention.
/// Arguments pass through unmentioned, and a caller may keep values in any register that it knows
/// its callee to leave alone. Only R0 and R3 never carry anything.
fn across_convention(function: &Function) -> RegSet {
    let holding_values = if function.is_kernel { function.touched() } else { RegSet::everything() };
    holding_values - RegSet::range(RegFile::General, 0..1) - RegSet::range(RegFile::General, 3..4)
}
