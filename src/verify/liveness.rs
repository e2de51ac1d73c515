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

/// What the original's instructions do to the registers, without regard to their order of running.
pub struct Usage {
    /// For each node, from its start to its end.
    own: Vec<Summary>,
    /// These two hold general registers only.
    pub written: RegSet,
    pub named: RegSet,
}

impl Usage {
    #[inline(never)]
    pub fn of(pair: &Pair) -> Self {
        let (mut written, everything) = (RegSet::EMPTY, RegSet::everything());
        let mut own = Vec::with_capacity(pair.graph.nodes());
        for node in 0..pair.graph.nodes() {
            let (mut needs, mut overwritten) = (RegSet::EMPTY, RegSet::EMPTY);
            for step in pair.old.steps.slice(pair.blocks.old.range(node)) {
                needs |= step.read_set() - overwritten;
                overwritten |= step.overwritten_set();
                written = (written | step.write_set()).general();
            }
            own.push(Summary { needs, spares: everything - overwritten });
        }
        let named = own.iter().fold(written, |all, summary| all | summary.needs.general());
        Self { own, written, named }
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
    pub fn of(pair: &'a Pair<'a>, usage: &Usage, convention: &Convention) -> Self {
        let nothing = Summary { needs: RegSet::EMPTY, spares: RegSet::everything() };
        let mut liveness = Self {
            pair,
            foreign_call: Summary { needs: convention.passed(), spares: convention.surviving() },
            nothing,
            summaries: vec![Summary::default(); pair.graph.nodes()],
            after_return: vec![RegSet::EMPTY; pair.graph.nodes()],
        };
        liveness.summarise(&usage.own);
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

    fn summarise(&mut self, own: &[Summary]) {
        let graph = &self.pair.graph;
        let mut worklist = Worklist::of(graph, (0..graph.nodes()).rev());
        while let Some(node) = worklist.pop() {
            let summary = own[node].then(self.at_exit(node));
            if std::mem::replace(&mut self.summaries[node], summary) != summary {
                graph.sources.from(node).for_each(|source| worklist.push(source));
            }
        }
    }

    #[inline]
    fn onward(&self, node: usize) -> Summary {
        let successors = self.pair.graph.successors.from(node);
        successors.fold(Summary::default(), |all, next| all.or(self.summaries[next]))
    }

    #[inline(always)]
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
        let is_source = |&node: &usize| node == 0 || matches!(graph.exits[node], Exit::Call { .. });
        let mut worklist = Worklist::of(graph, (0..graph.nodes()).filter(is_source));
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
