//! Follows the order of issue from one instruction, over the ends of blocks too.

use std::hash::Hash;
use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::Side;
use crate::isa::Decoded;

/// Scratch space for walks that carry a state `S` along each path.
pub struct Paths<S> {
    todo: Vec<(usize, S)>,
    seen: FxHashSet<(usize, S)>,
}

impl<S: Copy + Eq + Hash> Paths<S> {
    pub fn new() -> Self {
        Self { todo: Vec::new(), seen: FxHashSet::default() }
    }

    /// Visits what can issue after instruction `from` of `block`, until `visit` ends each path.
    #[inline]
    pub fn follow(
        &mut self,
        side: Side,
        (block, from): (usize, usize),
        mut state: S,
        mut visit: impl FnMut(&mut S, usize, Decoded) -> ControlFlow<()>,
    ) {
        let (mut block, mut rest) = (block, from + 1..side.starts.range(block).end);
        let mut is_first = true;
        loop {
            let mut steps = side.listing.steps.indexed(rest);
            if steps.try_for_each(|(index, step)| visit(&mut state, index, step)).is_continue()
                && (is_first || self.seen.insert((block, state)))
            {
                self.todo.extend(side.graph.issue.from(block).map(|next| (next, state)));
            }
            let Some(next) = self.todo.pop() else { break };
            (block, state) = next;
            (rest, is_first) = (side.starts.range(block), false);
        }
        if !self.seen.is_empty() {
            self.seen.clear();
        }
    }
}
