//! Derives the files in `signatures/` from compiled examples; `cubins/math/build` runs it.
//!
//! An example adds its steps only if those so far miss one of its fused operations. A step is
//! conclusive once enough evidence leads to it that no simpler function explains: so the square
//! root in `asinh` proves nothing about the `x * x + 1` before it, but the rest of `asinh` does.

mod constants;
mod examples;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::automaton::Automaton;
use super::graph::{Input, Magnitude, Node, NodeId};
use super::operation::{Kind, Operation};
use super::signature::{
    Evidence, InputPattern, Label, Language, OF_A_CONSTANT, SignatureStep, Signatures, StepId,
    StepList,
};
use super::values::Traced;
use super::{matcher, store};
use constants::{Rarity, rarity};
use examples::{Arguments, Example, Literals};

/// The evidence that makes a step conclusive. An operation counts one, and a round constant too.
const CONCLUSIVE: u32 = 8;
/// The same for the last step of a sequence, where the whole of it has matched.
const CONCLUSIVE_AT_END: u32 = 4;
/// The same for a last step that takes anything as one input, as `x - y * trunc(x / y)` does.
const CONCLUSIVE_IF_IMITABLE: u32 = 7;

type NodeShape = (Operation, [InputPattern; 3]);

#[derive(Default)]
struct Learner {
    names: Vec<String>,
    steps: Vec<SignatureStep>,
    by_shape: FxHashMap<NodeShape, StepId>,
    /// By their operation and constants alone.
    anchors: FxHashMap<NodeShape, StepId>,
    /// The first step of the current function. Earlier ones are those of simpler functions.
    first_own: usize,
    /// The constants that the current function has when its arguments are variables.
    own_constants: FxHashSet<Magnitude>,
    /// The rare constants in the last steps of the functions so far.
    last_constants: FxHashSet<Magnitude>,
}

impl Learner {
    fn signatures(&self) -> Signatures {
        Signatures::new(self.names.clone(), self.steps.clone())
    }

    /// A function may hold a copy of a simpler one, without its slow path.
    fn without_slow_paths(&self) -> Signatures {
        let mut steps = self.steps.clone();
        for step in steps.iter_mut().filter(|step| step.evidence == Evidence::Bypassed) {
            step.evidence = Evidence::Conclusive;
        }
        Signatures::new(self.names.clone(), steps)
    }

    fn learn(&mut self, examples: &[Example], literals: &Literals) {
        let mut simpler = self.signatures();
        for builds in examples.chunk_by(|a, b| a.function == b.function) {
            if builds[0].arguments == Arguments::Variables {
                simpler = self.without_slow_paths();
                self.first_own = self.steps.len();
                let general = builds.iter().filter(|build| build.arguments == Arguments::Variables);
                let nodes = general.flat_map(|build| &build.graph.nodes);
                self.own_constants = nodes.flat_map(Node::constants).collect();
                self.own_constants.extend(&literals[&builds[0].function]);
            }
            let mut builds = builds.iter();
            loop {
                let known = self.signatures();
                let mut known = Automaton::new(&known);
                let Some(example) = builds.find(|build| !missed(build, &mut known).is_empty())
                else {
                    break;
                };
                let steps = self.add(
                    example,
                    &matcher::label(&example.graph, &mut Automaton::new(&simpler)).labels,
                );
                self.insist(example, &steps);
            }
        }
    }

    /// What follows a coefficient in the middle of a simpler function is the library's, although
    /// that function explains all the evidence for it.
    fn insist(&mut self, example: &Example, steps: &[Option<StepId>]) {
        let nodes = &example.graph.nodes;
        for node in missed(example, &mut Automaton::new(&self.signatures())) {
            let mut sources =
                nodes[node].inputs.into_iter().flat_map(|input| example.sources(input));
            let is_inner = |source: NodeId| {
                let mut rare = rare_constants(&nodes[source.index()]).peekable();
                rare.peek().is_some()
                    && rare.all(|constant| !self.last_constants.contains(&constant))
            };
            if let Some(id) = steps[node].filter(|_| sources.any(is_inner)) {
                self.steps[usize::from(id.0)].evidence = Evidence::Conclusive;
            }
        }
    }

    /// Gives each node's step.
    fn add(&mut self, example: &Example, explained: &[Option<Label>]) -> Vec<Option<StepId>> {
        let is_of_constants = example.arguments == Arguments::Constants;
        let label = if is_of_constants {
            Label::OF_A_CONSTANT
        } else {
            Label::of(&example.label, &mut self.names)
        };
        let (ends, bypassed) = (example.ends(), example.graph.bypassed_nodes());
        // That is the Newton step of a simpler function, told by its argument being a half.
        let divides_halves = example.function.0 && example.label == "division";
        let is_newton_step = |operation: Operation| {
            let alike: &[_] =
                if operation.is_double() { &["division"] } else { &["reciprocal", "sqrt"] };
            example.arguments == Arguments::Variables && alike.contains(&&*example.label)
        };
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
                let own = match () {
                    () if explained[index].is_some() && !divides_halves => 0,
                    // Among constants, anything fits a step that has none of its own.
                    () if is_of_constants && is_generic(&step) => {
                        step.constants().map(constant_weight).filter(|&weight| weight > 1).sum()
                    }
                    () => weight(&step),
                };
                (step, inherited + own)
            };
            // The user's `y * a + b` would fit such a step, if `y` were some function's result.
            let is_imitable = |step: &SignatureStep| {
                node.operation.is(Kind::Fma) && step.inputs.contains(&InputPattern::Any)
            };
            let is_end = ends[index];
            let (mut step, mut total) = step_from(0);
            let at_end =
                if is_imitable(&step) { CONCLUSIVE_IF_IMITABLE } else { CONCLUSIVE_AT_END };
            for least in (at_end..=CONCLUSIVE).rev() {
                if is_end && total < at_end {
                    (step, total) = step_from(least);
                }
            }
            let is_proved = is_end && total >= at_end || !is_imitable(&step) && total >= CONCLUSIVE;
            if is_proved && step.is_distinctive {
                step.evidence = match (is_newton_step(node.operation), bypassed[index]) {
                    (false, _) => Evidence::Conclusive,
                    (true, true) => Evidence::Bypassed,
                    (true, false) => Evidence::Tentative,
                };
            }
            if ends[index] {
                self.last_constants.extend(rare_constants(node));
            }
            evidence.push(total);
            steps.push((!example.is_mark(index)).then(|| self.insert(step, is_end)));
        }
        steps
    }

    /// `step_of` gives the step of an input's source, unless that source is to be left out.
    fn step_for(
        &self,
        example: &Example,
        node: &Node,
        label: Label,
        step_of: impl Fn(Input, NodeId) -> Option<StepId>,
    ) -> SignatureStep {
        let mut inputs = node.inputs.map(|input| match input {
            Input::Constant(c) if self.own_constants.contains(&c) => InputPattern::Constant(c),
            Input::Constant(_) => InputPattern::Folded,
            Input::Variable(value) => {
                let sources = example.graph.forks.sources(value);
                let steps = sources.nodes.iter().filter_map(|&source| step_of(input, source));
                match sorted(steps) {
                    steps if !steps.is_empty() => {
                        // A constant argument leaves no trace where it joins another value.
                        let may_hide_argument = example.arguments == Arguments::Constants
                            && matches!(value, Traced::Either(_));
                        InputPattern::From {
                            steps,
                            is_open: sources.is_open() || may_hide_argument,
                        }
                    }
                    _ if sources.has_bits => InputPattern::Bits,
                    _ => InputPattern::Any,
                }
            }
        });
        if node.operation.commutes() {
            inputs[..2].sort();
        }
        SignatureStep::new(node.operation, inputs, label, &self.steps)
    }

    fn insert(&mut self, mut step: SignatureStep, is_end: bool) -> StepId {
        let next = StepId(self.steps.len().try_into().unwrap());
        if step.constants().any(|constant| rarity(constant) == Rarity::Rare) {
            let constants = step.inputs.clone().map(|input| match input {
                InputPattern::Constant(_) | InputPattern::Folded => input,
                _ => InputPattern::Any,
            });
            let id = *self.anchors.entry((step.operation, constants)).or_insert(next);
            if id == next {
                step.evidence = Evidence::Anchor;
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
        let id = self.by_shape.entry((step.operation, step.inputs.clone())).or_insert(next);
        match self.steps.get_mut(usize::from(id.0)) {
            Some(known)
                if step.evidence == Evidence::Tentative
                    || known.evidence != Evidence::Tentative => {}
            Some(known) if usize::from(id.0) >= self.first_own => known.evidence = step.evidence,
            // An inner step of another function may be the last of this one.
            Some(_) if !is_end => {}
            _ => {
                *id = next;
                self.steps.push(step);
            }
        }
        *id
    }
}

fn rare_constants(node: &Node) -> impl Iterator<Item = Magnitude> {
    node.constants().filter(|&constant| rarity(constant) == Rarity::Rare)
}

fn widen(pattern: &mut InputPattern, other: InputPattern) {
    let is_sealed =
        |pattern: &InputPattern| matches!(pattern, InputPattern::From { is_open: false, .. });
    let steps = sorted(pattern.steps().iter().chain(other.steps()).copied());
    if !steps.is_empty() {
        *pattern =
            InputPattern::From { steps, is_open: !(is_sealed(pattern) && is_sealed(&other)) };
    }
}

/// The earliest that there is room for.
fn sorted(steps: impl Iterator<Item = StepId>) -> StepList {
    BTreeSet::from_iter(steps).into_iter().take(StepList::new().capacity()).collect()
}

fn is_generic(step: &SignatureStep) -> bool {
    (step.inputs.contains(&InputPattern::Folded) || step.has_constant_factors())
        && !step.operation.is_uncommon()
}

fn constant_weight(constant: Magnitude) -> u32 {
    match rarity(constant) {
        Rarity::Round => 1,
        Rarity::Familiar => 2,
        Rarity::Rare => CONCLUSIVE - 2,
    }
}

/// How unlikely the step is to be the user's.
fn weight(step: &SignatureStep) -> u32 {
    // In machine code these are functions of their own, and so count for nothing in another.
    if step.operation.is(Kind::Divide) || step.operation.is(Kind::Root) {
        return 0;
    }
    let inputs = step.inputs.iter().map(|input| match input {
        InputPattern::Constant(constant) => constant_weight(*constant),
        InputPattern::From { .. } => 1,
        // Integers and halves reach the user's floats as bits too.
        InputPattern::Bits | InputPattern::Folded | InputPattern::Any => 0,
    });
    let stands_alone = step.inputs.iter().all(|input| input.steps().is_empty());
    // The compiler would have made an addition of these, had they been the user's.
    let is_trivial =
        matches!(step.inputs[0], InputPattern::Constant(c) if [0.0, 1.0].contains(&c.value()));
    let is_absurd = step.operation.is(Kind::Fma) && (is_trivial || step.has_constant_factors());
    inputs.sum::<u32>()
        + u32::from(stands_alone)
        + u32::from(step.operation.is_uncommon() && !step.operation.is(Kind::Round))
        + u32::from(step.operation.is(Kind::ApproximateDivide))
        + 4 * u32::from(is_absurd || step.operation.is(Kind::Exponent))
}

/// The example's fused operations that are not recognised.
fn missed(example: &Example, automaton: &mut Automaton) -> Vec<usize> {
    let (names, fused) = (super::names(&example.graph, automaton), example.fused());
    (0..names.len()).filter(|&node| fused[node] && names[node].is_none()).collect()
}

#[test]
#[ignore = "needs the compiled examples; cubins/math/build runs it"]
fn slow_derive_signatures() {
    let (mut misses, literals) = (Vec::new(), examples::literals());
    for (language, file) in [(Language::Sass, "sass.txt"), (Language::Ptx, "ptx.txt")] {
        let examples = Example::all(language);
        assert!(!examples.is_empty(), "the corpus is not the one that cubins/math/build makes");
        let mut learner = Learner { names: vec![OF_A_CONSTANT.into()], ..Learner::default() };
        learner.learn(&examples, &literals);

        let text = store::print(&learner.names, &learner.steps);
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/math/signatures");
        std::fs::write(format!("{folder}/{file}"), &text).unwrap();

        let signatures = store::parse(&text);
        let mut automaton = Automaton::new(&signatures);
        // What is left of a call with constants may hold nothing that tells it from the user's code.
        for example in examples.iter().filter(|example| example.arguments != Arguments::Constants) {
            let places = missed(example, &mut automaton);
            if !places.is_empty() {
                misses.push(format!("{} at {places:?}", example.origin));
            }
        }
    }
    assert!(misses.is_empty(), "not recognised:\n{}", misses.join("\n"));
}
