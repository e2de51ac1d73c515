//! How near each rewritten instruction is to a change. A stretch of the original's instructions,
//! in their order and with their control bits, has the original's timing and needs no search.

use crate::isa::Word;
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
            let (old_words, new_words) = (old.steps.words(), &new.steps.words()[now.clone()]);
            let stall = |&bytes| Word::from_bytes(bytes).control().stall;
            let own = &mut changes.cycles[now.clone()];
            if old_words[was.clone()] == *new_words {
                for (own, bytes) in own.iter_mut().zip(new_words).rev() {
                    cycles = cycles.saturating_add(stall(bytes));
                    *own = cycles;
                }
                changes.is_untouched[block] = true;
                continue;
            }
            let mut follower = Some(was.end);
            for ((own, bytes), index) in own.iter_mut().zip(new_words).zip(now).rev() {
                let origin = origins.of(index);
                let is_kept = origin.is_some_and(|origin| {
                    follower == Some(origin + 1) && old_words[origin] == *bytes
                });
                cycles = if is_kept { cycles.saturating_add(stall(bytes)) } else { 0 };
                (*own, follower) = (cycles, origin);
            }
            if follower != Some(was.start) {
                own[0] = 0;
            }
        }
        changes
    }

    #[inline]
    pub fn cycles_from(&self, index: usize) -> u8 {
        self.cycles[index]
    }

    #[inline]
    pub fn spare(&self, block: usize) -> bool {
        self.is_untouched[block]
    }
}
