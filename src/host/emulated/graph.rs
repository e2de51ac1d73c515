//! A graph of work, as data.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::status::{Served, Status, ensure};
use super::streams::Work;

#[derive(Clone)]
pub struct Node {
    pub handle: u64,
    pub after: Vec<u64>,
    pub work: Work,
    /// Only in an instance can it be switched off.
    pub is_enabled: bool,
}

/// One that has been sorted has each node after those that it waits for.
#[derive(Clone, Default)]
pub struct Graph(pub Rc<Vec<Node>>);

impl Graph {
    pub fn work(&self) -> impl Iterator<Item = &Work> {
        self.0.iter().filter(|node| node.is_enabled).map(|node| &node.work)
    }

    /// Each from the node that comes first.
    pub fn edges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().flat_map(|node| node.after.iter().map(|&before| (before, node.handle)))
    }

    fn places(&self) -> FxHashMap<u64, usize> {
        self.0.iter().enumerate().map(|(place, node)| (node.handle, place)).collect()
    }

    pub fn node(&mut self, handle: u64) -> Served<&mut Node> {
        Ok(Rc::make_mut(&mut self.0)
            .iter_mut()
            .rfind(|node| node.handle == handle)
            .ok_or(Status::InvalidValue)?)
    }

    /// For a graph that was captured, and so is sorted.
    pub fn all_lead_to(&self, last: &[u64]) -> bool {
        let mut needed = BTreeSet::from_iter(last);
        self.0
            .iter()
            .rev()
            .all(|node| needed.contains(&node.handle).then(|| needed.extend(&node.after)).is_some())
    }

    /// Of the nodes that are ready, the oldest goes first. It fails if there is a cycle.
    pub fn sorted(&self) -> Served<Self> {
        let (places, mut followers) = (self.places(), vec![Vec::new(); self.0.len()]);
        let mut waits: Vec<_> = self.0.iter().map(|node| node.after.len()).collect();
        for (place, node) in self.0.iter().enumerate() {
            node.after.iter().for_each(|before| followers[places[before]].push(place));
        }
        let (mut ready, mut sorted): (BTreeSet<_>, _) =
            ((0..waits.len()).filter(|&n| waits[n] == 0).collect(), Vec::new());
        while let Some(place) = ready.pop_first() {
            sorted.push(self.0[place].clone());
            for &follower in &followers[place] {
                waits[follower] -= 1;
                ready.extend((waits[follower] == 0).then_some(follower));
            }
        }
        ensure(sorted.len() == self.0.len(), Status::InvalidValue).map(|()| Self(sorted.into()))
    }

    /// The `cudaGraphExecUpdateResult` of making this one do the other's work.
    pub fn difference_from(&self, other: &Self) -> u32 {
        const TOPOLOGY_CHANGED: u32 = 2;
        const NODE_TYPE_CHANGED: u32 = 3;
        let edges = |graph: &Self| {
            let places = graph.places();
            Vec::from_iter(
                graph
                    .0
                    .iter()
                    .map(|node| BTreeSet::from_iter(node.after.iter().map(|own| places[own]))),
            )
        };
        let kinds =
            |graph: &Self| Vec::from_iter(graph.0.iter().map(|own| discriminant(&own.work)));
        match () {
            () if edges(self) != edges(other) => TOPOLOGY_CHANGED,
            () if kinds(self) != kinds(other) => NODE_TYPE_CHANGED,
            () => 0,
        }
    }
}
