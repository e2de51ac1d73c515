//! Which code sections call which, under `-rdc` and `-G`.

use rustc_hash::FxHashSet;

use super::{Code, CodeId, Cubin, SectionKind, words};

/// `.nv.callgraph` is pairs of words, in lists that each open with one of these second words.
const DIRECT_CALLS: u32 = -1i32 as u32;
const ADDRESS_TAKEN: u32 = -2i32 as u32;
const INDIRECT_CALLERS: u32 = -3i32 as u32;

/// A call through a pointer counts as one to every function whose address is taken.
#[derive(Debug)]
pub struct CallGraph {
    /// Caller and callee, as indices of code, sorted. One past the last stands for "any pointer".
    calls: Vec<(usize, usize)>,
    nodes: usize,
}

impl Cubin<'_> {
    /// From `.nv.callgraph` and from the relocations in code, so that neither need be complete.
    pub fn call_graph(&self) -> CallGraph {
        let pointer = self.code().len();
        let code_at = |index: u32| self.code_in(self.symbols().get(index as usize)?.section?);
        let caller = |index| code_at(index).map(|code| code.id.index());
        let callable = |code: &Code| (!code.is_kernel).then_some(code.id.index());
        let mut calls = Vec::new();
        for section in self.sections().iter().filter(|s| s.kind == SectionKind::CallGraph) {
            let (mut list, mut words) = (0, words(section.bytes));
            while let (Some(first), Some(second)) = (words.next(), words.next()) {
                match list {
                    _ if first == 0 => list = second,
                    DIRECT_CALLS => {
                        calls.extend(caller(first).zip(code_at(second).and_then(callable)))
                    }
                    ADDRESS_TAKEN => {
                        calls.extend(Some(pointer).zip(code_at(first).and_then(callable)))
                    }
                    INDIRECT_CALLERS => calls.extend(caller(first).zip(Some(pointer))),
                    _ => {}
                }
            }
        }
        for code in self.code() {
            let relocations = self.section(code.section).relocations.iter();
            let callees = relocations.filter_map(|r| self.code_at(r.symbol).and_then(callable));
            calls.extend(callees.map(|callee| (code.id.index(), callee)));
        }
        calls.sort_unstable();
        calls.dedup();
        CallGraph { calls, nodes: pointer + 1 }
    }
}

impl CallGraph {
    /// `start` and all that it can reach.
    pub fn reached_from(&self, start: CodeId) -> Vec<CodeId> {
        let (mut reached, mut seen) = (vec![start.index()], FxHashSet::from_iter([start.index()]));
        let mut next = 0;
        while let Some(&node) = reached.get(next) {
            reached.extend(successors(&self.calls, node).filter(|&callee| seen.insert(callee)));
            next += 1;
        }
        let is_code = |&node: &usize| node + 1 < self.nodes;
        reached.into_iter().filter(is_code).map(|node| CodeId(node as u32)).collect()
    }

    /// For each code section, the largest of `values` over it and all that it can reach.
    pub fn most_among_callees<T: Ord + Copy>(&self, values: &[T]) -> Vec<T> {
        self.spread(self.calls.iter().map(|&(caller, callee)| (callee, caller)).collect(), values)
    }

    /// For each code section, the largest of `values` over it and all that can reach it.
    /// [`std::cmp::Reverse`] gives the smallest.
    pub fn most_among_callers<T: Ord + Copy>(&self, values: &[T]) -> Vec<T> {
        self.spread(self.calls.clone(), values)
    }

    /// Floods from the largest value down, so that each node is visited once.
    fn spread<T: Ord + Copy>(&self, mut edges: Vec<(usize, usize)>, values: &[T]) -> Vec<T> {
        edges.sort_unstable();
        let mut sources: Vec<_> = (0..values.len()).collect();
        sources.sort_by_key(|&node| values[node]);
        let (mut reached, mut pending) = (vec![None; self.nodes], Vec::new());
        for source in sources.into_iter().rev() {
            pending.push(source);
            while let Some(node) = pending.pop() {
                if reached[node].is_none() {
                    reached[node] = Some(values[source]);
                    pending.extend(successors(&edges, node));
                }
            }
        }
        reached.into_iter().take(values.len()).flatten().collect()
    }
}

fn successors(sorted_edges: &[(usize, usize)], node: usize) -> impl Iterator<Item = usize> {
    let leaving = &sorted_edges[sorted_edges.partition_point(|edge| edge.0 < node)..];
    leaving.iter().take_while(move |edge| edge.0 == node).map(|edge| edge.1)
}
