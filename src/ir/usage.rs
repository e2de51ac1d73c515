//! What each block does to the registers, worked out once for all passes.

use crate::isa::{Program, RegSet};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Read before the block has overwritten them.
    pub read_first: RegSet,
    pub overwritten: RegSet,
}

impl Usage {
    /// For the blocks between `starts`, and then for junctions, `nodes` in all.
    #[inline(never)]
    pub fn of_blocks(instrs: &Program, starts: &[u32], nodes: usize) -> Vec<Self> {
        let of_block = |&[start, end]: &[u32; 2]| {
            let mut usage = Self::default();
            for instr in instrs.slice(start as usize..end as usize) {
                usage.read_first |= instr.read_set() - usage.overwritten;
                usage.overwritten |= instr.overwritten_set();
            }
            usage
        };
        let mut usages = Vec::with_capacity(nodes);
        usages.extend(starts.array_windows().map(of_block));
        usages.resize(nodes, Self::default());
        usages
    }
}
