//! Finds the signatures' steps in a graph.
//!
//! Going forwards, each node is paired with the steps that it could be, given what its inputs could
//! be. A pair with a conclusive step then confirms the nodes that lead to it, as far back as the
//! signature goes. The user's code before the argument and after the result is in no signature.

use rustc_hash::FxHashSet;

use super::graph::{Graph, Input, Kind, Node, NodeId};
use super::signature::{Key, Label, Pattern, Role, Signatures, Step, StepId};

/// How many steps back an untracked step is compared with the code.
const LOOK_BACK: u8 = 4;

/// For each node, the sequence that it is part of.
pub fn label(graph: &Graph, signatures: &Signatures) -> Vec<Option<Label>> {
    let mut matcher = Matcher { graph, signatures, pairs: Vec::new(), starts: vec![0] };
    let mut conclusive = Vec::new();
    let mut candidates = Vec::new();
    for (id, node) in (0..).map(NodeId).zip(&graph.nodes) {
        matcher.candidates(node, &mut candidates);
        for &candidate in &candidates {
            if let Some(fit) = matcher.fit(node, signatures.step(candidate), LOOK_BACK) {
                matcher.pairs.push(candidate);
                conclusive.extend(fit.is_conclusive.then_some((id, candidate)));
            }
        }
        matcher.starts.push(matcher.pairs.len() as u32);
    }
    matcher.confirm(conclusive)
}

struct Matcher<'a> {
    graph: &'a Graph,
    signatures: &'a Signatures,
    /// The tracked steps that each node could be, node after node.
    pairs: Vec<StepId>,
    starts: Vec<u32>,
}

struct Fit {
    is_conclusive: bool,
}

impl Matcher<'_> {
    fn pairs_of(&self, node: NodeId) -> &[StepId] {
        &self.pairs[self.starts[node.index()] as usize..self.starts[node.index() + 1] as usize]
    }

    fn candidates(&self, node: &Node, candidates: &mut Vec<StepId>) {
        let signatures = self.signatures;
        candidates.clear();
        let is_constant = |input: &Input| matches!(input, Input::Constant(_));
        if node.operation.is_uncommon() || node.inputs[..2].iter().all(is_constant) {
            candidates.extend(signatures.seeds(Key::Operation(node.operation)));
        }
        for input in node.inputs {
            match input {
                Input::Constant(constant) if constant.is_round() => {}
                Input::Constant(constant) => {
                    candidates.extend(signatures.seeds(Key::Constant(node.operation, constant)));
                }
                Input::Variable(value) => {
                    for &source in &self.graph.forks.sources(value).nodes {
                        let followers =
                            self.pairs_of(source).iter().flat_map(|&s| signatures.followers(s));
                        candidates.extend(
                            followers.filter(|&&f| signatures.step(f).operation == node.operation),
                        );
                    }
                }
            }
        }
        candidates.sort_unstable();
        candidates.dedup();
    }

    fn fit(&self, node: &Node, step: &Step, depth: u8) -> Option<Fit> {
        if step.role == Role::Anchor {
            let (_, agreeing) = self.align(node, step)?;
            let telling = step.constants().filter(|constant| !constant.is_round()).count();
            return Some(Fit { is_conclusive: agreeing + telling >= 2 });
        }
        let matches = |inputs: [Input; 3]| {
            inputs
                .into_iter()
                .zip(&step.inputs)
                .all(|(input, pattern)| self.matches(input, pattern, depth))
        };
        orders(node, step)
            .any(matches)
            .then_some(Fit { is_conclusive: step.role == Role::Conclusive })
    }

    /// The node's inputs in the order that suits the step best, and how many come from where the
    /// step's do. Only the operation and the constants have to agree.
    fn align(&self, node: &Node, step: &Step) -> Option<([Input; 3], usize)> {
        let agreeing = |inputs: [Input; 3]| {
            let pairs = inputs.into_iter().zip(&step.inputs).filter(|(_, p)| !p.steps().is_empty());
            pairs.filter(|&(input, pattern)| self.matches(input, pattern, 1)).count()
        };
        orders(node, step).map(|inputs| (inputs, agreeing(inputs))).max_by_key(|&(_, count)| count)
    }

    /// Constants are left to [`orders`].
    fn matches(&self, input: Input, pattern: &Pattern, depth: u8) -> bool {
        match (pattern, input) {
            (Pattern::Any | Pattern::Constant(_) | Pattern::Folded, _) => true,
            (_, Input::Constant(_)) => false,
            (Pattern::Bits, Input::Variable(value)) => self.graph.forks.sources(value).has_bits,
            (Pattern::From { steps, .. }, Input::Variable(value)) => {
                let sources = self.graph.forks.sources(value).nodes;
                sources
                    .iter()
                    .any(|&source| steps.iter().any(|&step| self.could_be(source, step, depth)))
            }
        }
    }

    fn could_be(&self, id: NodeId, step_id: StepId, depth: u8) -> bool {
        let (node, step) = (&self.graph.nodes[id.index()], self.signatures.step(step_id));
        match depth {
            _ if step.is_tracked => self.pairs_of(id).contains(&step_id),
            _ if is_contracted(node, step) => true,
            0 => orders(node, step).next().is_some(),
            _ => self.fit(node, step, depth - 1).is_some(),
        }
    }

    fn resembles(&self, id: NodeId, step: StepId) -> bool {
        let step = self.signatures.step(step);
        let aligned = self.align(&self.graph.nodes[id.index()], step);
        aligned.is_some_and(|(_, agreeing)| {
            agreeing > 0 || step.constants().next().is_some() || !step.operation.is(Kind::Fma)
        })
    }

    /// `conclusive` is in the order of the nodes, so that the outermost function comes off first.
    fn confirm(&self, conclusive: Vec<(NodeId, StepId)>) -> Vec<Option<Label>> {
        let mut labels = vec![None; self.graph.nodes.len()];
        let mut seen = FxHashSet::default();
        let mut work: Vec<_> = conclusive
            .into_iter()
            .map(|(n, step)| (n, step, self.signatures.step(step).label))
            .collect();
        while let Some((id, step_id, label)) = work.pop() {
            if !seen.insert((id, step_id)) {
                continue;
            }
            let step = self.signatures.step(step_id);
            let Some((inputs, _)) = self.align(&self.graph.nodes[id.index()], step) else {
                continue;
            };
            labels[id.index()] = labels[id.index()].max(Some(label));
            for (input, pattern) in inputs.into_iter().zip(&step.inputs) {
                let (Input::Variable(value), Pattern::From { steps, is_open }) = (input, pattern)
                else {
                    continue;
                };
                let sources = self.graph.forks.sources(value);
                // Where the argument should flow in too, and only results do, it is the first of them.
                let argument = sources.nodes.iter().min().filter(|_| *is_open && !sources.is_open);
                let pairs = sources
                    .nodes
                    .iter()
                    .flat_map(|&source| steps.iter().map(move |&s| (source, s, label)));
                let pairs = pairs.filter(|(source, s, _)| {
                    Some(source) != argument || self.signatures.step(*s).is_tracked
                });
                let before = work.len();
                work.extend(
                    pairs.clone().filter(|&(source, s, _)| self.could_be(source, s, LOOK_BACK)),
                );
                // The sequence differs further up from what was learnt, but only it can flow in here.
                if work.len() == before && !is_open {
                    work.extend(pairs.filter(|&(source, s, _)| self.resembles(source, s)));
                }
            }
        }
        labels
    }
}

/// The orders of the node's inputs in which its operation and its constants are the step's.
#[inline]
fn orders(node: &Node, step: &Step) -> impl Iterator<Item = [Input; 3]> {
    let [a, b, c] = node.inputs;
    let count = if node.operation != step.operation {
        0
    } else {
        1 + usize::from(node.operation.commutes())
    };
    [[a, b, c], [b, a, c]].into_iter().take(count).filter(|inputs| {
        inputs.iter().zip(&step.inputs).all(|(input, pattern)| match pattern {
            Pattern::Constant(constant) => *input == Input::Constant(*constant),
            Pattern::Folded => matches!(input, Input::Constant(_)),
            _ => true,
        })
    })
}

/// Whether the node is the step's `x + constant`, fused with the user's product for `x`. It leads
/// into the sequence as the step would, but stays the user's.
fn is_contracted(node: &Node, step: &Step) -> bool {
    node.operation.is(Kind::Fma)
        && step.operation.is(Kind::Add)
        && matches!(&step.inputs, [Pattern::Constant(c), Pattern::Any, _] if node.inputs[2] == Input::Constant(*c))
}
