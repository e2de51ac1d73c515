//! The registers of the original whose value after a block may still be read.
//!
//! Subroutines within a section follow no convention, so each node gets a summary of the paths
//! from it to its function's return. A call applies its callee's, which keeps one call's live
//! registers from leaking to another call of the same subroutine.

use super::Pair;
use super::convention::Convention;
use super::graph::{Exit, Worklist};
use crate::isa::RegSet;

/// About the paths from one point to the end of its function.
#[derive(Clone, Copy, Default, PartialEq)]
struct Summary {
    /// Read on some path before they are overwritten.
    needs: RegSet,
    /// Not overwritten on some path that returns.
    spares: RegSet,
}

impl Summary {
    /// This, and then `next`.
    fn then(self, next: Self) -> Self {
        Self { needs: self.live(next.needs), spares: self.spares & next.spares }
    }

    fn or(self, other: Self) -> Self {
        Self { needs: self.needs | other.needs, spares: self.spares | other.spares }
    }

    fn live(self, afterwards: RegSet) -> RegSet {
        self.needs | self.spares & afterwards
    }
}

pub struct Liveness<'a> {
    pair: &'a Pair<'a>,
    /// A call to another section.
    foreign_call: Summary,
    /// A stretch without instructions.
    nothing: Summary,
    /// From the start of each node.
    summaries: Vec<Summary>,
    /// What the callers of each node's function go on to read.
    after_return: Vec<RegSet>,
}

impl<'a> Liveness<'a> {
    pub fn of(pair: &'a Pair<'a>, convention: &Convention) -> Self {
        let nothing = Summary { needs: RegSet::EMPTY, spares: RegSet::everything() };
        let mut liveness = Self {
            pair,
            foreign_call: Summary { needs: convention.passed(), spares: convention.surviving() },
            nothing,
            summaries: vec![Summary::default(); pair.graph.nodes()],
            after_return: vec![RegSet::EMPTY; pair.graph.nodes()],
        };
        liveness.summarise();
        if !pair.old.code.is_kernel {
            liveness.after_return[0] = convention.returned();
        }
        liveness.follow_calls();
        liveness
    }

    /// Live after the last instruction of `block` and before any callee runs.
    pub fn after(&self, block: usize) -> RegSet {
        self.at_exit(block).live(self.after_return[block])
    }

    fn summarise(&mut self) {
        let graph = &self.pair.graph;
        let own: Vec<_> = (0..graph.nodes()).map(|node| self.own_summary(node)).collect();
        let mut worklist = Worklist::of((0..graph.nodes()).rev());
        while let Some(node) = worklist.pop() {
            let summary = own[node].then(self.at_exit(node));
            if std::mem::replace(&mut self.summaries[node], summary) != summary {
                graph.sources.from(node).for_each(|source| worklist.push(source));
            }
        }
    }

    fn own_summary(&self, node: usize) -> Summary {
        let (listing, mut summary) = (&self.pair.old, self.nothing);
        for step in listing.steps[self.pair.blocks.old.range(node)].iter().rev() {
            if step.overwrites {
                for &reg in listing.writes(step) {
                    summary.needs.remove(reg);
                    summary.spares.remove(reg);
                }
            }
            summary.needs.extend(listing.reads(step).iter().copied());
        }
        summary
    }

    fn onward(&self, node: usize) -> Summary {
        let successors = self.pair.graph.successors.from(node);
        successors.fold(Summary::default(), |all, next| all.or(self.summaries[next]))
    }

    fn at_exit(&self, node: usize) -> Summary {
        let onward = self.onward(node);
        match self.pair.graph.exits[node] {
            Exit::Plain => onward,
            Exit::Return => onward.or(self.nothing),
            Exit::ForeignCall => self.foreign_call.then(onward),
            Exit::Call { callee, is_certain: true } => self.summaries[callee].then(onward),
            Exit::Call { callee, .. } => self.summaries[callee].then(onward).or(onward),
        }
    }

    fn follow_calls(&mut self) {
        let graph = &self.pair.graph;
        let mut worklist = Worklist::of(0..graph.nodes());
        while let Some(node) = worklist.pop() {
            let own = self.after_return[node];
            let call = match graph.exits[node] {
                Exit::Call { callee, .. } => Some((callee, self.onward(node).live(own))),
                _ => None,
            };
            for (next, live) in graph.successors.from(node).map(|next| (next, own)).chain(call) {
                if !(live - self.after_return[next]).is_empty() {
                    self.after_return[next] |= live;
                    worklist.push(next);
                }
            }
        }
    }
}
