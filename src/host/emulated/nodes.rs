//! The work that the nodes of a graph are given.

use std::mem::discriminant;

use super::Process;
use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use crate::host::call::Parameters;
use crate::host::launches::LaunchCall;

impl Process<'_, '_> {
    /// What the rest of a call's parameters describe, for a node of that kind.
    fn node_work(&mut self, kind: &str, p: &mut Parameters) -> Served<Work> {
        match kind {
            "Kernel" => {
                let call = LaunchCall::of_node(p.word(), self.guest)?;
                self.kernel_run(call)
            }
            "Memcpy" => self.copying_of(p.word()),
            "Memcpy1D" => self.linear_copying(p.words(), p.int()),
            "MemcpyToSymbol" | "MemcpyFromSymbol" => self.transfer(&format!("cuda{kind}"), p),
            "MemAlloc" => {
                let description = p.word();
                let size = self.guest.read(description + 104, 8)?.word(0);
                let address = self.allocate_for_graph(size)?;
                self.give(description + 112, address).map(|()| Work::Allocate)
            }
            "MemFree" => self.free_in_graph(p.word()),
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
    pub(super) fn node_call(&mut self, name: &str, p: &mut Parameters) -> Served {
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
}
