//! Graphs: built node by node or by a capture, and then launched as a whole.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use super::{Interface, Process};
use crate::host::call::Parameters;
use crate::host::launches::LaunchCall;

#[derive(Clone)]
struct Node {
    handle: u64,
    after: Vec<u64>,
    work: Work,
}

/// One that has been sorted has each node after those that it waits for.
#[derive(Clone, Default)]
pub struct Graph(Rc<Vec<Node>>);

impl Graph {
    pub fn work(&self) -> impl Iterator<Item = &Work> {
        self.0.iter().map(|node| &node.work)
    }

    fn places(&self) -> FxHashMap<u64, usize> {
        self.0.iter().enumerate().map(|(place, node)| (node.handle, place)).collect()
    }

    fn node(&mut self, handle: u64) -> Served<&mut Node> {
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
    fn sorted(&self) -> Served<Self> {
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
    fn difference_from(&self, other: &Self) -> u32 {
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
        match () {
            () if edges(self) != edges(other) => TOPOLOGY_CHANGED,
            () if self.work().map(discriminant).ne(other.work().map(discriminant)) => {
                NODE_TYPE_CHANGED
            }
            () => 0,
        }
    }
}

#[derive(Default)]
pub struct Graphs {
    graphs: FxHashMap<u64, Graph>,
    /// Those that were made ready to launch.
    instances: FxHashMap<u64, Graph>,
    /// By node, its graph.
    owners: FxHashMap<u64, u64>,
}

impl Process<'_, '_> {
    pub(super) fn new_graph(&mut self, graph: Graph) -> u64 {
        let handle = self.new_handle();
        self.graphs.owners.extend(graph.0.iter().map(|node| (node.handle, handle)));
        self.graphs.graphs.insert(handle, graph);
        handle
    }

    pub(super) fn graph(&mut self, handle: u64) -> Served<&mut Graph> {
        Ok(self.graphs.graphs.get_mut(&handle).ok_or(Status::InvalidValue)?)
    }

    fn instance(&mut self, handle: u64) -> Served<&mut Graph> {
        Ok(self.graphs.instances.get_mut(&handle).ok_or(Status::InvalidValue)?)
    }

    fn node(&mut self, handle: u64) -> Served<&mut Node> {
        let owner = *self.graphs.owners.get(&handle).ok_or(Status::InvalidValue)?;
        self.graph(owner)?.node(handle)
    }

    fn require_nodes_of(&self, graph: u64, nodes: &[u64]) -> Served {
        ensure(
            nodes.iter().all(|node| self.graphs.owners.get(node) == Some(&graph)),
            Status::InvalidValue,
        )
    }

    pub(super) fn add_node(&mut self, graph: u64, after: Vec<u64>, work: Work) -> Served<u64> {
        self.require_nodes_of(graph, &after)?;
        let handle = self.new_handle();
        Rc::make_mut(&mut self.graph(graph)?.0).push(Node { handle, after, work });
        self.graphs.owners.insert(handle, graph);
        Ok(handle)
    }

    fn handles(&mut self, array: u64, count: u64) -> Served<Vec<u64>> {
        ensure(array != 0 || count == 0, Status::InvalidValue)?;
        Ok(self.guest.read(array, count.saturating_mul(8))?.all_words())
    }

    /// What the rest of a call's parameters describe, for a node of that kind.
    fn node_work(&mut self, kind: &str, p: &mut Parameters) -> Served<Work> {
        match kind {
            "Kernel" => {
                let call = LaunchCall::of_node(p.word(), self.guest)?;
                self.kernel_run(call)
            }
            "Memcpy" => self.copying_of(p.word()),
            "Memcpy1D" => self.linear_copying(p.words(), p.int()),
            "Memset" => self.setting_of(p.word()),
            "Host" => Ok(self
                .guest
                .read(p.word(), 16)
                .map(|own| Work::Host(own.word(0), vec![own.word(8)]))?),
            "ChildGraph" => self.graph(p.word())?.sorted().map(Work::Graph),
            "Empty" => Ok(Work::Nothing),
            "EventRecord" => Ok(Work::Record(p.word())),
            "EventWait" => Ok(Work::Wait),
            _ => Err(Refused::Elsewhere),
        }
    }

    /// The runtime's calls that add a node, or give one other work. Their names say what kind it is.
    fn node_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let (front, back) = name.split_once("Node").ok_or(Refused::Elsewhere)?;
        if let Some(kind) = front.strip_prefix("Add") {
            let [result, graph, after, count] = p.words();
            let (work, after) =
                (self.node_work(&format!("{kind}{back}"), p)?, self.handles(after, count)?);
            return self.add_node(graph, after, work).and_then(|node| self.give(result, node));
        }
        let form = back.strip_prefix("SetParams").ok_or(Refused::Elsewhere)?;
        let kind = front.strip_prefix("Exec");
        let (instance, handle) = (kind.map(|_| p.word()), p.word());
        let work = self.node_work(&format!("{}{form}", kind.unwrap_or(front)), p)?;
        let node = match instance {
            Some(instance) => self.instance(instance)?.node(handle)?,
            None => self.node(handle)?,
        };
        ensure(discriminant(&node.work) == discriminant(&work), Status::InvalidValue)
            .map(|()| node.work = work)
    }

    /// As CUDA gives lists: their length alone, or as much as there is room for.
    fn give_list(&mut self, list: &[u64], array: u64, count: u64) -> Served {
        if array == 0 {
            return self.give(count, list.len() as u64);
        }
        let room = self.guest.read(count, 8)?.word(0) as usize;
        let padded = Vec::from_iter(list.iter().copied().chain(std::iter::repeat(0)).take(room));
        self.guest.write(array, bytemuck::cast_slice(&padded))?;
        self.give(count, room.min(list.len()) as u64)
    }

    pub(super) fn graphs_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let plain = name
            .strip_prefix("cudaGraph")
            .or(name.strip_prefix("cuGraph"))
            .ok_or(Refused::Elsewhere)?;
        let is_driver = self.interface == Interface::Driver;
        match plain {
            "Create" => {
                let graph = self.new_graph(Graph::default());
                self.give(p.word(), graph)
            }
            "Clone" => {
                let (result, original) = (p.word(), self.graph(p.word())?.clone());
                let renamed: FxHashMap<_, _> =
                    original.0.iter().map(|node| (node.handle, self.new_handle())).collect();
                let copy = |Node { handle, after, work }: &Node| Node {
                    handle: renamed[handle],
                    after: after.iter().map(|own| renamed[own]).collect(),
                    work: work.clone(),
                };
                let clone = self.new_graph(Graph(Rc::new(original.0.iter().map(copy).collect())));
                self.give(result, clone)
            }
            "Destroy" => {
                let graph = self.graphs.graphs.remove(&p.word()).ok_or(Status::InvalidValue)?;
                for node in graph.0.iter() {
                    self.graphs.owners.remove(&node.handle);
                }
                Ok(())
            }
            "GetNodes" | "GetRootNodes" => {
                let nodes = self
                    .graph(p.word())?
                    .0
                    .iter()
                    .filter(|node| plain == "GetNodes" || node.after.is_empty());
                let handles = Vec::from_iter(nodes.map(|node| node.handle));
                self.give_list(&handles, p.word(), p.word())
            }
            "NodeGetType" => {
                let kind: u32 = match self.node(p.word())?.work {
                    Work::Kernel(_) => 0,
                    Work::Copy(_) => 1,
                    Work::Set(_) => 2,
                    Work::Host(..) => 3,
                    Work::Graph(_) => 4,
                    Work::Nothing => 5,
                    Work::Wait => 6,
                    Work::Record(_) => 7,
                };
                self.give(p.word(), kind)
            }
            "AddDependencies" | "AddDependencies_v2" => {
                let ([graph, from, to], [plain_count, count]) = (p.words(), p.words());
                let has_edges = plain.ends_with("v2") || self.interface == Interface::Runtime13;
                let count = if has_edges { count } else { plain_count };
                let (from, to) = (self.handles(from, count)?, self.handles(to, count)?);
                self.require_nodes_of(graph, &from).and(self.require_nodes_of(graph, &to))?;
                from.into_iter()
                    .zip(to)
                    .try_for_each(|(from, to)| self.node(to).map(|node| node.after.push(from)))
            }
            "Instantiate" | "Instantiate_v2" | "InstantiateWithFlags" => {
                let (result, sorted, handle) =
                    (p.word(), self.graph(p.word())?.sorted()?, self.new_handle());
                self.graphs.instances.insert(handle, sorted);
                self.give(result, handle)
            }
            "ExecUpdate" | "ExecUpdate_v2" if is_driver == plain.ends_with("v2") => {
                let (handle, mut new) = (p.word(), self.graph(p.word())?.sorted()?);
                let old = self.instance(handle)?;
                let difference = old.difference_from(&new);
                if difference == 0 {
                    // Its nodes are still known by the handles of the graph that it was made from.
                    for (node, new) in
                        Rc::make_mut(&mut old.0).iter_mut().zip(Rc::make_mut(&mut new.0))
                    {
                        std::mem::swap(&mut node.work, &mut new.work);
                    }
                }
                self.give(p.word(), [difference.into(), 0, 0u64])?;
                ensure(difference == 0, Status::UpdateFailure)
            }
            "ExecDestroy" => {
                ensure(self.graphs.instances.remove(&p.word()).is_some(), Status::InvalidValue)
            }
            "Upload" => self.instance(p.word()).map(drop),
            "Launch" => {
                let graph = self.instance(p.word())?.clone();
                self.submit(p.word(), Work::Graph(graph))
            }
            _ if is_driver => Err(Refused::Elsewhere),
            _ => self.node_call(plain, p),
        }
    }
}
