//! Where each word of a kernel's registers comes from, and where it goes.

use std::ops::BitOr;

use super::kinds::Kinds;
use crate::isa::Offset;

/// One 32-bit value: a result, a parameter's word, or the place where several meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Node(usize);

/// The strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    /// The same bits.
    Copy,
    /// Perhaps the same bits: through memory, a call, or a write that may not happen.
    Maybe,
    /// Worked out from it, as an address is from a pointer.
    Derived,
}

/// What an instruction itself tells of a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub taken: Kinds,
    pub made: Kinds,
    /// A constant's value, or all ones for any other result.
    pub bits: u32,
}

/// A load, a store or an atomic operation that may reach global memory.
pub(super) struct Access {
    pub at: Offset,
    pub address: Vec<Node>,
    pub displacement: i32,
    pub bytes: usize,
    pub direction: Direction,
    pub words: Vec<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
    Atomic,
}

/// An address is moved by an index times a factor.
pub(super) struct Indexing {
    pub result: Node,
    pub factor: Node,
}

#[derive(Default)]
pub(super) struct Graph {
    pub facts: Vec<Facts>,
    pub accesses: Vec<Access>,
    pub steps: Vec<Indexing>,
    /// Values that go where they cannot be followed.
    pub lost: Vec<Node>,
    /// The words of constant bank 0 that are read, each with its offset.
    pub parameters: Vec<(i32, Node)>,
    links: Vec<(Node, Node, Link)>,
}

impl Node {
    pub fn index(self) -> usize {
        self.0
    }
}

impl Graph {
    pub fn add(&mut self, facts: Facts) -> Node {
        self.facts.push(facts);
        Node(self.facts.len() - 1)
    }

    pub fn link(&mut self, from: Node, to: Node, link: Link) {
        self.links.push((from, to, link));
    }

    /// Joins to each node's set those of the nodes that it comes from, however far back.
    pub fn forward<T: Set>(&self, sets: Vec<T>, is_followed: impl Fn(Link) -> bool) -> Vec<T> {
        let links = self.links.iter().filter(|(.., link)| is_followed(*link));
        spread(sets, links.map(|(from, to, _)| (from.0, to.0)).collect())
    }

    /// As [`Self::forward`], against the links.
    pub fn backward<T: Set>(&self, sets: Vec<T>, is_followed: impl Fn(Link) -> bool) -> Vec<T> {
        let links = self.links.iter().filter(|(.., link)| is_followed(*link));
        spread(sets, links.map(|(from, to, _)| (to.0, from.0)).collect())
    }
}

pub(super) trait Set: Copy + Default + Eq + BitOr<Output = Self> {}

impl<T: Copy + Default + Eq + BitOr<Output = T>> Set for T {}

fn spread<T: Set>(mut sets: Vec<T>, mut links: Vec<(usize, usize)>) -> Vec<T> {
    links.sort_unstable();
    let mut pending: Vec<_> = (0..sets.len()).filter(|&node| sets[node] != T::default()).collect();
    while let Some(node) = pending.pop() {
        let first = links.partition_point(|&(from, _)| from < node);
        for &(_, to) in links[first..].iter().take_while(|&&(from, _)| from == node) {
            let joined = sets[to] | sets[node];
            if std::mem::replace(&mut sets[to], joined) != joined {
                pending.push(to);
            }
        }
    }
    sets
}
