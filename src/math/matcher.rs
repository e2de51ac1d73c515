//! Finds the signatures' steps in a graph.
//!
//! Going forwards, each node learns which steps it could be. A conclusive step then confirms the
//! nodes that lead to it, as far back as its signature goes. The user's code before the argument
//! and after the result is in no signature.

use arrayvec::ArrayVec;

use super::automaton::{Automaton, Fit, NodeShape, Seen, SetId, StateId, swapped_if};
use super::graph::{Graph, Input, NodeId};
use super::operation::Kind;
use super::signature::{Evidence, InputPattern, Label, StepId};
use super::values::Traced;

pub struct Labels {
    /// For each node, the sequence that it is part of.
    pub labels: Vec<Option<Label>>,
    /// The nodes that confirm a sequence, and that no later step confirms.
    pub lasts: Vec<NodeId>,
}

pub fn label(graph: &Graph, automaton: &mut Automaton) -> Labels {
    automaton.trim();
    let mut states = Vec::with_capacity(graph.nodes.len());
    let mut forks = vec![None; graph.forks.len()];
    for (node, is_constant) in graph.nodes.iter().zip(graph.constant_nodes()) {
        let [a, b, c] = node.inputs;
        let inputs = [
            see(a, graph, &states, &mut forks, automaton),
            see(b, graph, &states, &mut forks, automaton),
            see(c, graph, &states, &mut forks, automaton),
        ];
        states.push(automaton.state_of(NodeShape {
            operation: node.operation,
            inputs,
            is_constant,
        }));
    }

    let mut confirmation = Confirmation {
        graph,
        automaton,
        states: &states,
        labels: vec![None; states.len()],
        confirmed: vec![ArrayVec::new(); states.len()],
        work: Vec::new(),
    };
    let (bypassed, mut lasts) = (graph.bypassed_nodes(), Vec::new());
    // Backwards, so that a function comes before those that it calls.
    for (index, &state) in states.iter().enumerate().rev() {
        let known = confirmation.labels[index];
        let conclusive = automaton.state(state).conclusive.iter();
        for &(label, fit) in
            conclusive.filter(|&&(label, _)| Some(label) >= known || label == Label::OF_A_CONSTANT)
        {
            if bypassed[index] || automaton.signatures.step(fit.step).evidence != Evidence::Bypassed
            {
                confirmation.confirm(NodeId(index as u32), fit, label);
            }
        }
        if known.is_none() && confirmation.labels[index].is_some() {
            lasts.push(NodeId(index as u32));
        }
    }
    Labels { labels: confirmation.labels, lasts }
}

/// `forks` remembers what each has been seen as.
#[inline(always)]
fn see(
    input: Input,
    graph: &Graph,
    states: &[StateId],
    forks: &mut [Option<(SetId, bool)>],
    automaton: &mut Automaton,
) -> Seen {
    let plain = |steps, has_bits| Seen::Variable { steps, has_bits };
    match input {
        Input::Constant(constant) => Seen::Constant(constant),
        Input::Variable(Traced::Result(node)) => {
            plain(automaton.state(states[node.index()]).steps, false)
        }
        Input::Variable(value @ Traced::Either(fork)) => {
            let known = &mut forks[fork.index()];
            let (steps, has_bits) =
                *known.get_or_insert_with(|| see_fork(value, graph, states, automaton));
            plain(steps, has_bits)
        }
        Input::Variable(value) => plain(SetId::EMPTY, value == Traced::BITS),
    }
}

#[inline(never)]
fn see_fork(
    value: Traced,
    graph: &Graph,
    states: &[StateId],
    automaton: &mut Automaton,
) -> (SetId, bool) {
    let sources = graph.forks.sources(value);
    let steps = sources.nodes.iter().fold(SetId::EMPTY, |all, node| {
        automaton.union(all, automaton.state(states[node.index()]).steps)
    });
    (steps, sources.has_bits)
}

struct Confirmation<'a> {
    graph: &'a Graph,
    automaton: &'a Automaton<'a>,
    states: &'a [StateId],
    labels: Vec<Option<Label>>,
    /// The steps as which each node was confirmed. A few are enough, and keep the work linear.
    confirmed: Vec<ArrayVec<StepId, 14>>,
    work: Vec<(NodeId, Fit)>,
}

impl Confirmation<'_> {
    fn confirm(&mut self, node: NodeId, fit: Fit, label: Label) {
        self.add(node, fit);
        while let Some((node, fit)) = self.work.pop() {
            // No function of constants starts with a product of two variables.
            let factors = &self.graph.nodes[node.index()].inputs[..2];
            if label == Label::OF_A_CONSTANT && factors == [Input::Variable(Traced::OPAQUE); 2] {
                continue;
            }
            let known = &mut self.labels[node.index()];
            *known = known.filter(|&known| known != Label::OF_A_CONSTANT).or(Some(label));
            let inputs = swapped_if(fit.is_swapped, self.graph.nodes[node.index()].inputs);
            for (input, pattern) in
                inputs.into_iter().zip(&self.automaton.signatures.step(fit.step).inputs)
            {
                match (input, pattern) {
                    (
                        Input::Variable(Traced::Result(source)),
                        &InputPattern::From { ref steps, is_open },
                    ) => {
                        self.follow(&[source], is_open.then_some(source), steps, is_open);
                    }
                    (
                        Input::Variable(value @ Traced::Either(_)),
                        &InputPattern::From { ref steps, is_open },
                    ) => {
                        let sources = self.graph.forks.sources(value);
                        // Where the argument should flow in too, and only results do, it is the first.
                        let argument =
                            sources.nodes.iter().min().filter(|_| is_open && !sources.is_open());
                        self.follow(&sources.nodes, argument.copied(), steps, is_open);
                    }
                    _ => {}
                }
            }
        }
    }

    #[inline]
    fn add(&mut self, node: NodeId, fit: Fit) {
        let confirmed = &mut self.confirmed[node.index()];
        if !confirmed.contains(&fit.step) && confirmed.try_push(fit.step).is_ok() {
            self.work.push((node, fit));
        }
    }

    #[inline]
    fn follow(
        &mut self,
        sources: &[NodeId],
        argument: Option<NodeId>,
        steps: &[StepId],
        is_open: bool,
    ) {
        let automaton = self.automaton;
        let mut has_found = false;
        for &source in sources {
            let state = automaton.state(self.states[source.index()]);
            for fit in steps.iter().filter_map(|&step| state.fit(step)) {
                if Some(source) != argument || automaton.signatures.step(fit.step).is_distinctive {
                    has_found = true;
                    self.add(source, fit);
                }
            }
        }
        if !has_found && !is_open {
            self.follow_loosely(sources, steps);
        }
    }

    /// The sequence differs further up from what was learnt, but nothing else can flow in here.
    #[cold]
    fn follow_loosely(&mut self, sources: &[NodeId], steps: &[StepId]) {
        let automaton = self.automaton;
        for &source in sources {
            let shape = automaton.state(self.states[source.index()]).shape;
            for &id in steps {
                let step = automaton.signatures.step(id);
                let is_bare_fma = step.operation.is(Kind::Fma) && step.constants().next().is_none();
                let best = automaton
                    .alignments(shape, id)
                    .map(|(fit, _)| fit)
                    .max_by_key(|fit| fit.agreeing);
                if let Some(fit) = best.filter(|fit| fit.agreeing > 0 || !is_bare_fma) {
                    self.add(source, fit);
                }
            }
        }
    }
}
