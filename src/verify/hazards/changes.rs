//! How near each rewritten instruction is to a change. A stretch of the original's instructions,
//! in their order and with their control bits, has the original's hazards and needs no search.

use crate::isa::{Word, WordBytes};
use crate::verify::Pair;
use crate::verify::values::Origins;

/// The least until a changed instruction can issue, up to 255.
#[derive(Clone, Copy)]
pub struct ToChange {
    pub cycles: u8,
    pub instructions: u8,
}

impl ToChange {
    pub const HERE: Self = Self { cycles: 0, instructions: 0 };
    const FAR: Self = Self { cycles: u8::MAX, instructions: u8::MAX };

    fn nearer(self, other: Self) -> Self {
        Self {
            cycles: self.cycles.min(other.cycles),
            instructions: self.instructions.min(other.instructions),
        }
    }

    #[inline]
    fn before(self, kept: &WordBytes) -> Self {
        let cycles = self.cycles.saturating_add(Word::from_bytes(*kept).control().stall);
        Self { cycles, instructions: self.instructions.saturating_add(1) }
    }
}

pub struct ChangeMap {
    /// For each instruction.
    distances: Vec<ToChange>,
    /// For each block.
    is_untouched: Vec<bool>,
}

impl ChangeMap {
    #[inline(never)]
    pub(super) fn of(pair: &Pair, origins: &Origins) -> Self {
        let Pair { old, new, blocks, graph } = pair;
        let mut distances = vec![ToChange::HERE; new.steps.len()];
        let mut firsts = vec![ToChange::HERE; graph.nodes()];
        let mut is_untouched = vec![false; blocks.count()];
        // Backwards, so that most successors are known. The others still count as changed.
        for block in (0..blocks.count()).rev() {
            let (was, now) = (blocks.old.range(block), blocks.new.range(block));
            let first_of = |next: usize| firsts[next];
            let mut distance =
                graph.issue.from(block).map(first_of).fold(ToChange::FAR, ToChange::nearer);
            let (old_words, new_words) = (old.steps.words(), &new.steps.words()[now.clone()]);
            let own = &mut distances[now.clone()];
            if old_words[was.clone()] == *new_words {
                is_untouched[block] = true;
                for at in (0..own.len()).rev() {
                    distance = distance.before(&new_words[at]);
                    own[at] = distance;
                }
            } else {
                let mut follower = Some(was.end);
                for at in (0..own.len()).rev() {
                    let (bytes, origin) = (&new_words[at], origins.of(now.start + at));
                    let is_kept = origin.is_some_and(|origin| {
                        follower == Some(origin + 1) && old_words[origin] == *bytes
                    });
                    distance = if is_kept { distance.before(bytes) } else { ToChange::HERE };
                    (own[at], follower) = (distance, origin);
                }
                if follower != Some(was.start) {
                    own[0] = ToChange::HERE;
                }
            }
            firsts[block] = own.first().copied().unwrap_or(ToChange::HERE);
        }
        Self { distances, is_untouched }
    }

    #[inline]
    pub fn from(&self, index: usize) -> ToChange {
        self.distances[index]
    }

    #[inline]
    pub fn spare(&self, block: usize) -> bool {
        self.is_untouched[block]
    }
}
