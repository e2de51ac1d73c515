//! The functions of `__float128`, which compute with triples of doubles.
//!
//! They are hundreds of plain sums and products, just as in a user's own extended precision. But
//! each takes its argument apart, and rounds its result, by adding the same powers of two.

use super::graph::{Graph, Input, Magnitude, Node, NodeId};
use super::operation::Kind;
use super::values::Traced;

/// 2^-52 and 2^-104.
const UNPACKING: [Magnitude; 2] = [Magnitude(0x3cb0 << 48), Magnitude(0x3970 << 48)];
/// 2^-60.
const PACKING: Magnitude = Magnitude(0x3c30 << 48);
/// Its high word, as it lies in code.
pub const TELLING_WORD: u32 = (PACKING.0 >> 32) as u32;

/// Names all that lies between the two.
pub fn complete(graph: &Graph, names: &mut [Option<&str>]) {
    let mut is_wanted: Vec<_> = graph.nodes.iter().map(|node| adds(node, PACKING)).collect();
    if !is_wanted.contains(&true) {
        return;
    }
    let sources = |node: &Node| {
        node.inputs.map(|input| graph.sources(input)).into_iter().flatten().map(NodeId::index)
    };
    let unpacks = |node: &Node| {
        let has_bits =
            |input| matches!(input, Input::Variable(value) if graph.forks.sources(value).has_bits);
        UNPACKING.iter().any(|&constant| adds(node, constant))
            && node.inputs.into_iter().any(has_bits)
    };
    let mut is_inside = graph.constant_nodes();
    for (index, node) in graph.nodes.iter().enumerate() {
        is_inside[index] |= unpacks(node) || sources(node).any(|source| is_inside[source]);
    }
    let mut found = Vec::new();
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if is_wanted[index] && is_inside[index] && !unpacks(node) {
            found.push(index);
            sources(node).for_each(|source| is_wanted[source] = true);
        }
    }

    // The user's doubles only come and go through integer operations.
    let mut neighbours = direct_neighbours(graph);
    while let Some(index) = found.pop() {
        names[index].get_or_insert("fp128");
        found.append(&mut neighbours[index]);
    }
}

/// For each node, those that it takes a result from or hands its own to, with nothing between.
fn direct_neighbours(graph: &Graph) -> Vec<Vec<usize>> {
    let mut neighbours = vec![Vec::new(); graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        for input in node.inputs {
            if let Input::Variable(Traced::Result(source)) = input {
                neighbours[index].push(source.index());
                neighbours[source.index()].push(index);
            }
        }
    }
    neighbours
}

fn adds(node: &Node, constant: Magnitude) -> bool {
    node.operation.is(Kind::Add)
        && node.operation.is_double()
        && node.inputs.contains(&Input::Constant(constant))
}
