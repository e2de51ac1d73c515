//! All that is known of a section's sequences, for following their values.

use std::ops::Range;

use super::graph::{Graph, NodeId};
use super::signature::Language;
use super::{Recogniser, SASS, Signatures, idioms, matcher, quad, trace};
use crate::cubin::Code;
use crate::isa::Offset;

pub struct Anatomy {
    /// Each operation of an inlined sequence, with the name of that, and whether it is its last step.
    pub steps: Vec<(Offset, &'static str, bool)>,
    /// They cover the section, each with the sequence that all of it belongs to.
    pub routines: Vec<(Range<Offset>, Option<&'static str>)>,
}

impl Recogniser<'_> {
    pub fn anatomy(&self, code: &Code) -> Anatomy {
        let section = self.section(code);
        let may_hold = section.may_hold(Signatures::built_in(Language::Sass));
        let graph = if may_hold { trace::trace(&section) } else { Graph::default() };
        let (mut names, mut lasts) = SASS.with_borrow_mut(|automaton| {
            let matcher::Labels { labels, lasts } = matcher::label(&graph, automaton);
            let names = labels.into_iter().map(|label| Some(automaton.signatures.name(label?)));
            (Vec::from_iter(names), lasts)
        });
        let matched = names.clone();
        idioms::complete(&graph, &mut names);
        quad::complete(&graph, &mut names);
        // A quotient of doubles is followed by a test of its high word as a float.
        for last in std::mem::take(&mut lasts) {
            let node = &graph.nodes[last.index()];
            let is_double = |own: &NodeId| graph.nodes[own.index()].operation.is_double();
            let is_test = matched[last.index()] == Some("division") && !is_double(&last);
            lasts.push(
                graph.sources(node.inputs[2]).find(|own| is_test && is_double(own)).unwrap_or(last),
            );
        }
        lasts.sort_unstable();
        let steps = (0..).zip(graph.nodes.iter().zip(names)).filter_map(|(id, (node, name))| {
            Some((Offset(node.at as u32), name?, lasts.binary_search(&NodeId(id)).is_ok()))
        });
        let routines = section.routines.iter().map(|own| (own.range.clone(), own.sequence));
        Anatomy { steps: steps.collect(), routines: routines.collect() }
    }
}
