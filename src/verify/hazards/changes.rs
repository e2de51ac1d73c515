//! How near each rewritten instruction is to a change. A stretch of the original's instructions,
//! in their order and with their control bits, has the original's timing and needs no search.

use crate::verify::Pair;
use crate::verify::values::Origins;

pub struct Changes {
    /// For each instruction, the fewest cycles until a changed one can issue.
    cycles: Vec<u8>,
    /// For each block.
    is_untouched: Vec<bool>,
}

impl Changes {
    pub(super) fn of(pair: &Pair, origins: &Origins) -> Self {
        let Pair { old, new, blocks, graph } = pair;
        let mut changes =
            Self { cycles: vec![0; new.steps.len()], is_untouched: vec![false; blocks.count()] };
        // Backwards, so that most successors are known. The others still count as changed.
        for block in (0..blocks.count()).rev() {
            let (was, now) = (blocks.old.range(block), blocks.new.range(block));
            let first_of =
                |next| blocks.new.range(next).next().map_or(0, |first| changes.cycles[first]);
            let mut cycles = graph.issue.from(block).map(first_of).min().unwrap_or(u8::MAX);
            let (mut follower, mut is_untouched) = (Some(was.end), was.len() == now.len());
            for index in now.rev() {
                let (step, origin) = (&new.steps[index], origins.of(index));
                let is_kept = origin.is_some_and(|origin| {
                    follower == Some(origin + 1) && old.steps[origin].word == step.word
                });
                cycles = if is_kept { cycles.saturating_add(step.word.control().stall) } else { 0 };
                (changes.cycles[index], follower) = (cycles, origin);
                is_untouched &= is_kept;
            }
            if follower != Some(was.start) {
                changes.cycles[blocks.new.range(block).start] = 0;
            }
            changes.is_untouched[block] = is_untouched;
        }
        changes
    }

    #[inline]
    pub fn cycles_from(&self, index: usize) -> u8 {
        self.cycles[index]
    }

    pub fn spare(&self, block: usize) -> bool {
        self.is_untouched[block]
    }
}
