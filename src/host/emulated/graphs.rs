//! Graphs: built node by node or by a capture, and then launched as a whole.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Node};
use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use super::{Interface, Process};
use crate::host::call::Parameters;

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

    pub(super) fn instance(&mut self, handle: u64) -> Served<&mut Graph> {
        Ok(self.graphs.instances.get_mut(&handle).ok_or(Status::InvalidValue)?)
    }

    pub(super) fn node(&mut self, handle: u64) -> Served<&mut Node> {
        self.owner(handle)?.node(handle)
    }

    fn owner(&mut self, node: u64) -> Served<&mut Graph> {
        self.graph(*self.graphs.owners.get(&node).ok_or(Status::InvalidValue)?)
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
        Rc::make_mut(&mut self.graph(graph)?.0).push(Node {
            handle,
            after,
            work,
            is_enabled: true,
        });
        self.graphs.owners.insert(handle, graph);
        Ok(handle)
    }

    pub(super) fn handles(&mut self, array: u64, count: u64) -> Served<Vec<u64>> {
        ensure(array != 0 || count == 0, Status::InvalidValue)?;
        Ok(self.guest.read(array, count.saturating_mul(8))?.all_words())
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
        let has_edges = plain.ends_with("v2") || self.interface == Interface::Runtime13;
        let after_edge_data = |p: &mut Parameters| match has_edges && p.word() != 0 {
            true => Err(Refused::Unserved("for the data of edges")),
            false => Ok(p.word()),
        };
        match plain {
            "Create" => {
                let graph = self.new_graph(Graph::default());
                self.give(p.word(), graph)
            }
            "Clone" => {
                let (result, original) = (p.word(), self.graph(p.word())?.clone());
                let renamed: FxHashMap<_, _> =
                    original.0.iter().map(|node| (node.handle, self.new_handle())).collect();
                let copy = |node: &Node| Node {
                    handle: renamed[&node.handle],
                    after: node.after.iter().map(|own| renamed[own]).collect(),
                    ..node.clone()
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
                    Work::Allocate => 10,
                    Work::Free => 11,
                };
                self.give(p.word(), kind)
            }
            "GetEdges" | "GetEdges_v2" => {
                let (from, to): (Vec<_>, Vec<_>) = self.graph(p.word())?.edges().unzip();
                let ([to_from, to_to], count) = (p.words(), after_edge_data(p)?);
                let room = self.guest.read(count, 8)?.word(0);
                self.give_list(&from, to_from, count)?;
                self.give(count, room).and_then(|()| self.give_list(&to, to_to, count))
            }
            "NodeGetDependencies"
            | "NodeGetDependencies_v2"
            | "NodeGetDependentNodes"
            | "NodeGetDependentNodes_v2" => {
                let ([node, array], is_forward) = (p.words(), plain.contains("Dependent"));
                let edges = self
                    .owner(node)?
                    .edges()
                    .map(|(from, to)| if is_forward { (from, to) } else { (to, from) });
                let others =
                    Vec::from_iter(edges.filter(|&(own, _)| own == node).map(|(_, other)| other));
                self.give_list(&others, array, after_edge_data(p)?)
            }
            "DestroyNode" => {
                let handle = p.word();
                let nodes = Rc::make_mut(&mut self.owner(handle)?.0);
                nodes.retain(|node| node.handle != handle);
                nodes.iter_mut().for_each(|node| node.after.retain(|&own| own != handle));
                self.graphs.owners.remove(&handle);
                Ok(())
            }
            "NodeSetEnabled" | "NodeGetEnabled" => {
                let node = self.instance(p.word())?.node(p.word())?;
                ensure(
                    matches!(node.work, Work::Kernel(_) | Work::Copy(_) | Work::Set(_)),
                    Status::InvalidValue,
                )?;
                let was_enabled = u32::from(node.is_enabled);
                if plain == "NodeGetEnabled" {
                    return self.give(p.word(), was_enabled);
                }
                node.is_enabled = p.int() != 0;
                Ok(())
            }
            "AddDependencies"
            | "AddDependencies_v2"
            | "RemoveDependencies"
            | "RemoveDependencies_v2" => {
                let ([graph, from, to], [plain_count, count]) = (p.words(), p.words());
                let count = if has_edges { count } else { plain_count };
                let (from, to) = (self.handles(from, count)?, self.handles(to, count)?);
                self.require_nodes_of(graph, &from).and(self.require_nodes_of(graph, &to))?;
                from.into_iter().zip(to).try_for_each(|(from, to)| {
                    let after = &mut self.node(to)?.after;
                    match (after.iter().position(|&own| own == from), plain.starts_with("Add")) {
                        (None, true) => after.push(from),
                        (Some(place), false) => _ = after.remove(place),
                        _ => return Err(Status::InvalidValue.into()),
                    }
                    Ok(())
                })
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
            "KernelNodeGetParams" => match self.node(p.word())?.work.clone() {
                Work::Kernel(run) => self.give_node(p.word(), &run),
                _ => Err(Status::InvalidValue.into()),
            },
            _ => self.node_call(plain, p),
        }
    }
}
