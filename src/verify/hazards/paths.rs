//! Follows the order of issue from one instruction, over the ends of blocks too.

use std::hash::Hash;
use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::Side;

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
        mut visit: impl FnMut(&mut S, usize) -> ControlFlow<()>,
    ) {
        let mut rest = from + 1..side.starts.range(block).end;
        if rest.try_for_each(|index| visit(&mut state, index)).is_continue() {
            self.follow_edges(side, block, state, &mut visit);
        }
    }

    fn follow_edges(
        &mut self,
        side: Side,
        block: usize,
        state: S,
        visit: &mut impl FnMut(&mut S, usize) -> ControlFlow<()>,
    ) {
        self.todo.push((block, state));
        while let Some((block, state)) = self.todo.pop() {
            for next in side.graph.issue.from(block) {
                let mut state = state;
                let path = side.starts.range(next).try_for_each(|index| visit(&mut state, index));
                if path.is_continue() && self.seen.insert((next, state)) {
                    self.todo.push((next, state));
                }
            }
        }
        self.seen.clear();
    }
}
