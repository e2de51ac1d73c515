//! Derives `signatures.bin` from compiled examples; `cubins/math/build` runs it.
//!
//! An example adds its steps only if those so far miss one of its fused operations. A step is
//! conclusive once enough evidence leads to it that no simpler function explains: so the square
//! root in `asinh` proves nothing about the `x * x + 1` before it, but the rest of `asinh` does.

mod constants;
mod examples;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::automaton::Automaton;
use super::graph::{Input, Kind, Magnitude, Node, NodeId, Operation};
use super::matcher;
use super::signature::{Label, Pattern, Role, Signatures, Step, StepId, StepList};
use constants::{Rarity, rarity};
use examples::Example;

/// The evidence that makes a step conclusive. An operation counts one, and a round constant too.
const CONCLUSIVE: u32 = 8;
/// The same for the last step of a sequence, where the whole of it has matched.
const CONCLUSIVE_AT_END: u32 = 4;

type Shape = (Operation, [Pattern; 3]);

#[derive(Default)]
struct Learner {
    names: Vec<String>,
    steps: Vec<Step>,
    by_shape: FxHashMap<Shape, StepId>,
    /// By their operation and constants alone.
    anchors: FxHashMap<Shape, StepId>,
    /// The first step of the current function. Earlier ones are those of simpler functions.
    first_own: usize,
    /// The constants that the current function has when its arguments are variables.
    own_constants: FxHashSet<Magnitude>,
}

impl Learner {
    fn signatures(&self) -> Signatures {
        Signatures::new(self.names.clone(), self.steps.clone())
    }

    fn learn(&mut self, examples: &[Example]) {
        let (mut simpler, mut known) = (self.signatures(), self.signatures());
        for builds in examples.chunk_by(|a, b| a.function == b.function) {
            if !builds[0].has_constant_argument {
                simpler = self.signatures();
                self.first_own = self.steps.len();
                let inputs =
                    builds.iter().flat_map(|e| &e.graph.nodes).flat_map(|node| node.inputs);
                self.own_constants = inputs
                    .filter_map(|input| match input {
                        Input::Constant(constant) => Some(constant),
                        Input::Variable(_) => None,
                    })
                    .collect();
            }
            for example in builds {
                if missed(example, &known).next().is_some() {
                    self.add(
                        example,
                        &matcher::label(&example.graph, &mut Automaton::new(&simpler)),
                    );
                    known = self.signatures();
                }
            }
        }
    }

    fn add(&mut self, example: &Example, explained: &[Option<Label>]) {
        let label = self.label(&example.label);
        let ends = example.ends();
        let (mut steps, mut evidence) = (Vec::<Option<StepId>>::new(), Vec::<u32>::new());
        for (index, node) in example.graph.nodes.iter().enumerate() {
            let step_from = |least: u32| {
                let strong = |input| example.sources(input).any(|s| evidence[s.index()] >= least);
                let counts = |input, s: NodeId| evidence[s.index()] >= least || !strong(input);
                let step = self.step_for(example, node, label, |input, s| {
                    steps[s.index()].filter(|_| counts(input, s))
                });
                // Any one source satisfies an input, so only the weakest can be counted on.
                let weakest = |input| {
                    let sources = example.sources(input).filter(|&s| counts(input, s));
                    sources.map(|source| evidence[source.index()]).min()
                };
                let inherited = node.inputs.into_iter().filter_map(weakest).max().unwrap_or(0);
                let own = if explained[index].is_some() { 0 } else { weight(&step) };
                (step, inherited + own)
            };
            let (mut step, mut total) = step_from(0);
            if ends[index] && total < CONCLUSIVE_AT_END {
                (step, total) = step_from(CONCLUSIVE);
            }
            // The user's `y * a + b` would fit such a step, if `y` were some function's result.
            let is_imitable = node.operation.is(Kind::Fma) && step.inputs.contains(&Pattern::Any);
            let is_proved =
                ends[index] && total >= CONCLUSIVE_AT_END || !is_imitable && total >= CONCLUSIVE;
            if is_proved && step.is_distinctive {
                step.role = Role::Conclusive;
            }
            evidence.push(total);
            steps.push((!example.is_mark(index)).then(|| self.insert(step)));
        }
    }

    fn label(&mut self, name: &str) -> Label {
        if !self.names.iter().any(|known| known == name) {
            self.names.push(name.into());
        }
        Label(self.names.iter().position(|known| known == name).unwrap() as u8)
    }

    /// `step_of` gives the step of an input's source, unless that source is to be left out.
    fn step_for(
        &self,
        example: &Example,
        node: &Node,
        label: Label,
        step_of: impl Fn(Input, NodeId) -> Option<StepId>,
    ) -> Step {
        let mut inputs = node.inputs.map(|input| match input {
            Input::Constant(c) if self.own_constants.contains(&c) => Pattern::Constant(c),
            Input::Constant(_) => Pattern::Folded,
            Input::Variable(value) => {
                let sources = example.graph.forks.sources(value);
                let steps = sources.nodes.iter().filter_map(|&source| step_of(input, source));
                match sorted(steps) {
                    steps if !steps.is_empty() => {
                        Pattern::From { steps, is_open: sources.is_open() }
                    }
                    _ if sources.has_bits => Pattern::Bits,
                    _ => Pattern::Any,
                }
            }
        });
        if node.operation.commutes() {
            inputs[..2].sort();
        }
        let operation = node.operation;
        let mut step =
            Step { operation, inputs, label, role: Role::Tentative, is_distinctive: false };
        let mut sources = step.inputs.iter().flat_map(Pattern::steps);
        let follows_distinctive = sources.any(|id| self.steps[usize::from(id.0)].is_distinctive);
        let is_telling = step.constants().any(|constant| !constant.is_round());
        step.is_distinctive = follows_distinctive
            || is_telling
            || operation.is_uncommon()
            || has_constant_factors(&step);
        step
    }

    fn insert(&mut self, mut step: Step) -> StepId {
        let next = StepId(self.steps.len().try_into().unwrap());
        if step.constants().any(|constant| rarity(constant) == Rarity::Rare) {
            let constants = step.inputs.clone().map(|input| match input {
                Pattern::Constant(_) | Pattern::Folded => input,
                _ => Pattern::Any,
            });
            let id = *self.anchors.entry((step.operation, constants)).or_insert(next);
            if id == next {
                step.role = Role::Anchor;
                self.steps.push(step);
                return id;
            }
            // A function that only borrows the constant must match step by step, or the way
            // back from the anchor would lead into the user's argument to the simpler function.
            if usize::from(id.0) >= self.first_own {
                let anchor = &mut self.steps[usize::from(id.0)];
                anchor.inputs.iter_mut().zip(step.inputs).for_each(|(own, new)| widen(own, new));
                return id;
            }
        }
        let id = *self.by_shape.entry((step.operation, step.inputs.clone())).or_insert(next);
        if id == next {
            self.steps.push(step);
        } else if usize::from(id.0) >= self.first_own && step.role == Role::Conclusive {
            self.steps[usize::from(id.0)].role = Role::Conclusive;
        }
        id
    }
}

fn widen(pattern: &mut Pattern, other: Pattern) {
    let is_sealed = |pattern: &Pattern| matches!(pattern, Pattern::From { is_open: false, .. });
    let steps = sorted(pattern.steps().iter().chain(other.steps()).copied());
    if !steps.is_empty() {
        *pattern = Pattern::From { steps, is_open: !(is_sealed(pattern) && is_sealed(&other)) };
    }
}

/// The earliest that there is room for.
fn sorted(steps: impl Iterator<Item = StepId>) -> StepList {
    BTreeSet::from_iter(steps).into_iter().take(StepList::new().capacity()).collect()
}

fn has_constant_factors(step: &Step) -> bool {
    step.inputs[..2].iter().all(|input| matches!(input, Pattern::Constant(_) | Pattern::Folded))
}

/// How unlikely the step is to be the user's.
fn weight(step: &Step) -> u32 {
    let inputs = step.inputs.iter().map(|input| match input {
        Pattern::Constant(constant) => match rarity(*constant) {
            Rarity::Round => 1,
            Rarity::Familiar => 2,
            Rarity::Rare => CONCLUSIVE - 2,
        },
        Pattern::Bits | Pattern::From { .. } => 1,
        Pattern::Folded | Pattern::Any => 0,
    });
    let stands_alone = step.inputs.iter().all(|input| input.steps().is_empty());
    // The compiler would have made an addition of these, had they been the user's.
    let is_trivial =
        matches!(step.inputs[0], Pattern::Constant(c) if [0.0, 1.0].contains(&c.value()));
    let is_absurd = step.operation.is(Kind::Fma) && (is_trivial || has_constant_factors(step));
    inputs.sum::<u32>()
        + u32::from(stands_alone)
        + u32::from(step.operation.is_uncommon() && !step.operation.is(Kind::Round))
        + 4 * u32::from(is_absurd)
}

/// The example's fused operations that are not recognised.
fn missed<'a>(
    example: &'a Example,
    signatures: &Signatures,
) -> impl Iterator<Item = &'a Node> + use<'a> {
    let labelled = example
        .graph
        .nodes
        .iter()
        .zip(matcher::label(&example.graph, &mut Automaton::new(signatures)));
    labelled
        .filter(|(node, label)| node.operation.is(Kind::Fma) && label.is_none())
        .map(|(node, _)| node)
}

#[test]
#[ignore = "needs the compiled examples; cubins/math/build runs it"]
fn slow_derive_signatures() {
    let examples = Example::all();
    assert!(!examples.is_empty(), "the corpus is not the one that cubins/math/build makes");
    let mut learner = Learner::default();
    learner.learn(&examples);

    let bytes = super::store::encode(&learner.names, &learner.steps);
    assert_eq!(super::store::decode(&bytes), (learner.names.clone(), learner.steps.clone()));
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/math/signatures.bin"), bytes).unwrap();

    let signatures = learner.signatures();
    let misses = examples.iter().flat_map(|example| {
        missed(example, &signatures).map(|node| format!("{} at {}", example.origin, node.at))
    });
    let misses: Vec<_> = misses.collect();
    assert!(misses.is_empty(), "not recognised:\n{}", misses.join("\n"));
}
