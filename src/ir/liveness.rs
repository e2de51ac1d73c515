//! Which registers hold a value that may still be read.

use super::graph::Worklist;
use super::{Accesses, BlockId, Edge, Function};
use crate::isa::{Flow, Instr, RegFile, RegSet};

pub struct Liveness {
    live_out: Vec<RegSet>,
    /// Every register that the section reads or writes.
    pub touched: RegSet,
}

/// What a block does to the live set, from its end to its start.
#[derive(Clone, Copy, Default)]
struct Summary {
    read_first: RegSet,
    overwritten: RegSet,
}

impl Liveness {
    /// ptxas's own subroutines follow no convention, so a call needs whatever its callee reads, and
    /// lets all else pass. Only then do returns learn what their callers need: in one pass, one
    /// caller's registers would seem live in all others.
    pub fn of(function: &Function) -> Self {
        let mut touched = RegSet::EMPTY;
        let summarize = |block| {
            let mut summary = Summary::default();
            for (instr, accesses) in function.walk(block).rev() {
                let written =
                    if instr.overwrites() { &mut summary.overwritten } else { &mut touched };
                written.extend(accesses.writes.iter());
                Self::step_back(&mut summary.read_first, instr, accesses);
            }
            touched |= summary.read_first | summary.overwritten;
            summary
        };
        let summaries: Vec<_> = function.nodes().map(summarize).collect();

        let across_convention = across_convention(function, touched);
        let leaves_section = |block| match function.flow(block) {
            Flow::AbsoluteCall => true,
            Flow::Return | Flow::AbsoluteReturn => !function.is_kernel,
            _ => false,
        };
        let seeded = |leaves: bool| if leaves { across_convention } else { RegSet::EMPTY };
        let mut live_out: Vec<_> = function
            .nodes()
            .map(|block| seeded(function.flow(block) == Flow::AbsoluteCall))
            .collect();
        propagate(function, &summaries, &mut live_out, Edge::Call);
        for block in function.blocks() {
            live_out[block.index()] |= seeded(leaves_section(block));
        }
        propagate(function, &summaries, &mut live_out, Edge::Return);
        Self { live_out, touched }
    }

    pub fn after(&self, block: BlockId) -> RegSet {
        self.live_out[block.index()]
    }

    /// Turns the set that is live after an instruction into the one that is live before it.
    #[inline]
    pub fn step_back(live: &mut RegSet, instr: &Instr, accesses: Accesses) {
        if instr.overwrites() {
            accesses.writes.iter().for_each(|reg| live.remove(reg));
        }
        live.extend(accesses.reads.iter());
    }
}

/// What may be read on the other side of a call or return that follows the calling convention.
/// Arguments pass through unmentioned, and a caller may keep values in any register that it knows
/// its callee to leave alone. Only R0 and R3 never carry anything.
fn across_convention(function: &Function, touched: RegSet) -> RegSet {
    let holding_values = if function.is_kernel { touched } else { RegSet::everything() };
    holding_values - RegSet::range(RegFile::General, 0..1) - RegSet::range(RegFile::General, 3..4)
}

/// Grows `live_out` to a fixed point along local edges and those of the kind `also`.
fn propagate(function: &Function, summaries: &[Summary], live_out: &mut [RegSet], also: Edge) {
    let mut worklist = Worklist::backward(function.nodes().len());
    while let Some(block) = worklist.pop() {
        let Summary { read_first, overwritten } = summaries[block.index()];
        let live_in = read_first | (live_out[block.index()] - overwritten);
        for &(before, edge) in function.predecessors(block) {
            let known = &mut live_out[before.index()];
            if (edge == Edge::Local || edge == also) && !(live_in - *known).is_empty() {
                *known |= live_in;
                worklist.push(before);
            }
        }
    }
}
