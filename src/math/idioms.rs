//! The few parts of the library that no signature can describe.

use rustc_hash::FxHashSet;

use super::graph::{Graph, Input, Magnitude, Node, NodeId};
use super::operation::Kind;
use super::signature::OF_A_CONSTANT;
use super::values::Traced;

/// The label for the last steps of the half-precision functions.
pub const CORRECTION: &str = "half-precision correction";

/// The functions of halves end by adding `(x == c) * error` for the few `c` that they round wrongly.
/// ptxas pairs these up in any order. Such a product is exact, so the user's own would give the
/// same bits fused or split.
pub fn is_correction(factors: [Traced; 2]) -> bool {
    matches!(factors, [Traced::TRUTH, Traced::Constant(_)] | [Traced::Constant(_), Traced::TRUTH])
}

/// Adds to the names that the signatures gave the nodes.
pub fn complete(graph: &Graph, names: &mut [Option<&str>]) {
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        match names[index] {
            Some(name) if adds_scaled_square(graph, node) => {
                // `norm` adds up as many as its array is long.
                let earlier = graph.sources(node.inputs[2]).map(NodeId::index);
                for sum in earlier.filter(|&sum| adds_scaled_square(graph, &graph.nodes[sum])) {
                    names[sum] = Some(name);
                }
            }
            None if let Some(residual) = corrects_quotient(graph, node) => {
                (names[index], names[residual.index()]) = (Some("division"), Some("division"));
            }
            _ => {}
        }
    }
    name_constant_lengths(graph, names);
    name_constant_remainders(graph, names);
}

/// All that is left of `hypot(3.1, 4.2)` is a sum of squares of literals under a root. The user's
/// own would have been worked out.
fn name_constant_lengths(graph: &Graph, names: &mut [Option<&str>]) {
    let is_square = |&Node { operation, inputs: [a, b, _], .. }: &Node| {
        matches!(a, Input::Constant(_)) && a == b && operation.commutes()
    };
    if !graph.nodes.iter().any(is_square) {
        return;
    }
    let mut is_sum = Vec::with_capacity(names.len());
    for node in &graph.nodes {
        let (addend, is_square) = (node.inputs[2], is_square(node));
        let adds_squares = matches!(addend, Input::Constant(_) | Input::Variable(Traced::NOTHING))
            || is_square && graph.sources(addend).any(|source| is_sum[source.index()]);
        is_sum.push(is_square && adds_squares);
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let is_root = node.operation.is(Kind::Root) || node.operation.is(Kind::ReciprocalRoot);
        if is_root || is_sum[index] && names[index].is_some() {
            let sources = node.operands().iter().flat_map(|&input| graph.sources(input));
            for source in sources.filter(|source| is_sum[source.index()]) {
                names[source.index()].get_or_insert(OF_A_CONSTANT);
            }
        }
    }
}

/// All that is left of `fmodf(10, 0.7f)` is `10 - 14 * 0.7`, and the same with the next quotients.
fn name_constant_remainders(graph: &Graph, names: &mut [Option<&str>]) {
    let mut operands = FxHashSet::default();
    for (node, name) in graph.nodes.iter().zip(names) {
        let [a, b, Input::Constant(x)] = node.inputs else { continue };
        for (quotient, divisor) in [(a, b), (b, a)] {
            let Input::Constant(y) = divisor else { continue };
            let whole = (x.value() / y.value()).floor();
            if whole >= 2.0 && quotient == Input::Constant(Magnitude::of(whole)) {
                operands.insert((x, y));
            }
            let mut sources = graph.sources(quotient).map(|source| &graph.nodes[source.index()]);
            let is_count = |node: &Node| {
                node.operation.is(Kind::Add)
                    && node.inputs.contains(&Input::Constant(Magnitude::of(1.0)))
            };
            if !node.operation.is_double() && operands.contains(&(x, y)) && sources.all(is_count) {
                name.get_or_insert(OF_A_CONSTANT);
            }
        }
    }
}

fn adds_scaled_square(graph: &Graph, node: &Node) -> bool {
    let [a @ Input::Variable(Traced::Result(scaled)), b, _] = node.inputs else { return false };
    let scaled = &graph.nodes[scaled.index()];
    let mut factors = scaled.operands().iter().flat_map(|&factor| graph.sources(factor));
    a == b
        && node.operation.is(Kind::Fma)
        && scaled.operation.is(Kind::Multiply)
        && factors.any(|factor| graph.nodes[factor.index()].operation.is(Kind::Exponent))
}

/// A half divided by a constant `c` is `q = x * r`, then `q + r * (x - q * c)`. Only that `r` is
/// the reciprocal of `c` tells it from a filter of the user's. Gives the node in brackets.
fn corrects_quotient(graph: &Graph, node: &Node) -> Option<NodeId> {
    let scaling = |node: &Node, kind| match node.inputs {
        _ if !node.operation.is(kind) || node.operation.is_double() => None,
        [Input::Variable(value), Input::Constant(factor), _]
        | [Input::Constant(factor), Input::Variable(value), _] => Some((value, factor)),
        _ => None,
    };
    let (Traced::Result(id), r) = scaling(node, Kind::Fma)? else { return None };
    let residual = &graph.nodes[id.index()];
    let (q @ Traced::Result(quotient), c) = scaling(residual, Kind::Fma)? else { return None };
    let (x, factor) = scaling(&graph.nodes[quotient.index()], Kind::Multiply)?;
    let is_reciprocal = (r.value() * c.value() - 1.0).abs() < 2.0 * f64::from(f32::EPSILON);
    let is_wired = [node.inputs[2], residual.inputs[2]] == [q, x].map(Input::Variable);
    let mut dividends = graph.sources(Input::Variable(x));
    let is_half = dividends.any(|source| graph.nodes[source.index()].operation.is(Kind::Widen));
    (is_wired && factor == r && is_reciprocal && is_half).then_some(id)
}
