//! The edges between blocks, which both sections share once their branches are known to agree.

use std::collections::VecDeque;

use super::blocks::{Starts, jump_table};
use super::listing::Listing;
use crate::cubin::Subroutine;
use crate::isa::{Flow, Offset, Op};

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Plain,
    /// To code of this section, which follows no convention.
    Call {
        callee: usize,
        is_certain: bool,
    },
    /// To another section or to the driver.
    ForeignCall,
    Return,
}

/// Nodes are the blocks and, after them, empty junctions. Those keep the number of edges linear:
/// one stands for all that a function pointer can lead to, and one for the return of each function.
pub struct Graph {
    pub exits: Vec<Exit>,
    /// Within a function: a call leads to the block after it.
    pub successors: Edges,
    /// For each node, those that have it as a successor or call it.
    pub sources: Edges,
    /// As instructions issue: a call leads into its callee, and a return to all its callers.
    pub issue: Edges,
}

impl Graph {
    pub fn of(listing: &Listing, starts: &Starts) -> Self {
        let count = starts.count();
        let pointers = count;
        let mut edges = Vec::with_capacity(2 * count);
        let mut exits: Vec<_> =
            (0..count).map(|block| connect(listing, starts, block, &mut edges)).collect();
        if listing.calls_pointers() {
            let entries = pointed_at(listing).filter_map(|f| starts.starting_at(f.start.index()));
            edges.extend(entries.filter(|&entry| entry < count).map(|entry| (pointers, entry)));
        }
        exits.push(Exit::Plain);
        let has_calls = exits.iter().any(|exit| matches!(exit, Exit::Call { .. }));
        let issue = has_calls.then(|| issue_edges(&mut exits, &edges));
        let calls = exits.iter().enumerate().filter_map(|(block, exit)| match *exit {
            Exit::Call { callee, .. } => Some((callee, block)),
            _ => None,
        });
        let reversed = edges.iter().map(|&(from, to)| (to, from));
        let sources = Edges::new(exits.len(), reversed.chain(calls));
        let successors = Edges::new(exits.len(), edges.iter().copied());
        let issue = match issue {
            Some(issue) => Edges::new(exits.len(), issue.iter().copied()),
            None => successors.clone(),
        };
        Self { exits, successors, sources, issue }
    }

    pub fn nodes(&self) -> usize {
        self.exits.len()
    }
}

/// The functions that a pointer may lead to: not the kernel, nor the compiler's own subroutines.
pub fn pointed_at<'a>(listing: &Listing<'a>) -> impl Iterator<Item = &'a Subroutine<'a>> {
    let is_kernel = listing.code.is_kernel;
    listing.code.functions.iter().filter(move |function| {
        !(is_kernel && function.start.index() == 0 || function.name.contains("$__cuda_"))
    })
}

#[inline]
fn connect(
    listing: &Listing,
    starts: &Starts,
    block: usize,
    edges: &mut Vec<(usize, usize)>,
) -> Exit {
    let last = starts.range(block).end - 1;
    let step = listing.steps.at(last);
    let block_at = |index| starts.starting_at(index).filter(|&block| block < starts.count());
    let destination = || block_at(listing.index_at(listing.destination(last)?)?);
    let mut falls_through = step.may_fall_through;
    let call = |callee| Exit::Call { callee, is_certain: step.overwrites };
    let exit = match step.flow {
        Flow::Call if is_true_call(listing, last) => destination().map_or(Exit::Plain, call),
        Flow::Branch | Flow::Call => {
            falls_through &= !step.overwrites;
            edges.extend(destination().map(|to| (block, to)));
            Exit::Plain
        }
        Flow::IndirectBranch => {
            let table = jump_table(listing, last).unwrap_or_default();
            edges.extend(table.iter().filter_map(|to| Some((block, block_at(to.index())?))));
            Exit::Plain
        }
        Flow::IndirectCall => call(starts.count()),
        Flow::AbsoluteCall => Exit::ForeignCall,
        Flow::Return | Flow::AbsoluteReturn => Exit::Return,
        Flow::Next | Flow::Exit | Flow::Unsupported => Exit::Plain,
    };
    if falls_through && block + 1 < starts.count() {
        edges.push((block, block + 1));
    }
    exit
}

/// ptxas also leaves long loops through a `CALL.REL` to a plain label, which never returns.
fn is_true_call(listing: &Listing, call: usize) -> bool {
    is_declared_call(listing, call) || is_unnamed_call(listing, call)
}

/// To a place within another function's symbol, where ptxas has put a second copy of the function.
pub fn is_unnamed_call(listing: &Listing, call: usize) -> bool {
    let functions = &listing.code.functions;
    let owner = |at: i64| functions.partition_point(|f| i64::from(f.start.bytes()) <= at);
    listing.steps.at(call).flow == Flow::Call
        && !is_declared_call(listing, call)
        && listing.destination(call).map(owner) != Some(owner(Offset::of(call).bytes().into()))
}

fn is_declared_call(listing: &Listing, call: usize) -> bool {
    let starts_function = |to: i64| {
        let functions = &listing.code.functions;
        functions.binary_search_by_key(&to, |function| function.start.bytes().into()).is_ok()
    };
    call > 0 && listing.steps.at(call - 1).op == Op::Lepc
        || listing.destination(call).is_some_and(starts_function)
}

/// Adds a junction to `exits` for each function that is called.
fn issue_edges(exits: &mut Vec<Exit>, within: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let nodes = exits.len();
    let mut functions = Groups((0..nodes).collect());
    within.iter().for_each(|&(from, to)| functions.join(from, to));
    let mut junctions = vec![None; nodes];
    let mut edges = Vec::with_capacity(2 * within.len());
    for &(from, to) in within {
        if let Exit::Call { callee, is_certain } = exits[from] {
            let junction = *junctions[functions.find(callee)].get_or_insert_with(|| {
                exits.push(Exit::Plain);
                exits.len() - 1
            });
            edges.extend([(from, callee), (junction, to)]);
            if is_certain {
                continue;
            }
        }
        edges.push((from, to));
    }
    let returns = (0..nodes).filter(|&block| exits[block] == Exit::Return);
    edges.extend(returns.filter_map(|block| Some((block, junctions[functions.find(block)]?))));
    edges
}

/// Disjoint sets: each node's parent.
struct Groups(Vec<usize>);

impl Groups {
    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

#[derive(Clone)]
pub struct Edges {
    /// Where in `targets` each node's edges start.
    first: Vec<u32>,
    targets: Vec<u32>,
}

impl Edges {
    fn new(nodes: usize, edges: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut first = vec![0; nodes + 1];
        edges.clone().for_each(|(from, _)| first[from] += 1);
        (1..=nodes).for_each(|node| first[node] += first[node - 1]);
        let mut targets = vec![0; first[nodes] as usize];
        edges.for_each(|(from, to)| {
            first[from] -= 1;
            targets[first[from] as usize] = to as u32;
        });
        Self { first, targets }
    }

    #[inline]
    pub fn from(&self, node: usize) -> impl Iterator<Item = usize> {
        let targets = &self.targets[self.first[node] as usize..self.first[node + 1] as usize];
        targets.iter().map(|&target| target as usize)
    }
}

/// Nodes whose facts may have changed, each at most once.
pub struct Worklist {
    queue: VecDeque<usize>,
    is_queued: Vec<bool>,
}

impl Worklist {
    /// Starts with `first`, in the order given.
    pub fn of(graph: &Graph, first: impl Iterator<Item = usize>) -> Self {
        let (mut queue, mut is_queued) =
            (VecDeque::with_capacity(graph.nodes()), vec![false; graph.nodes()]);
        queue.extend(first.inspect(|&node| is_queued[node] = true));
        Self { queue, is_queued }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        self.queue.pop_front().inspect(|&node| self.is_queued[node] = false)
    }

    #[inline]
    pub fn push(&mut self, node: usize) {
        if !std::mem::replace(&mut self.is_queued[node], true) {
            self.queue.push_back(node);
        }
    }
}
