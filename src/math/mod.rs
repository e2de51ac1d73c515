//! Recognises the sequences that are only accurate when fused: division, reciprocal, square root
//! and the CUDA maths library. `docs/math.md` explains the method.
//!
//! Slow paths are subroutines with a name. All else is inlined and interleaved with other code,
//! so a section's arithmetic is traced into a dataflow graph, and matched against signatures that
//! were learnt from compiled examples.

mod automaton;
mod graph;
#[cfg(test)]
mod learn;
mod matcher;
mod registers;
mod section;
mod signature;
mod store;
mod subroutines;
mod trace;
mod values;

use std::cell::RefCell;

use crate::cubin::{Code, Cubin, SectionId};
use crate::isa::{Offset, Op, OpFilter, Target};
use automaton::Automaton;
use graph::Graph;
use section::Section;
use signature::Signatures;

/// The label for what the compiler left of a call with a constant argument.
const OF_A_CONSTANT: &str = "function of a constant";

thread_local! {
    static AUTOMATON: RefCell<Automaton<'static>> = RefCell::new(Automaton::new(Signatures::built_in()));
}

pub struct Recogniser<'a> {
    cubin: &'a Cubin<'a>,
    target: &'static Target,
    telling: OpFilter,
    literal_banks: Vec<Option<SectionId>>,
}

impl<'a> Recogniser<'a> {
    pub fn new(cubin: &'a Cubin<'a>, target: &'static Target) -> Self {
        let telling = OpFilter::new(|word| {
            Op::peek(word, target).is_some_and(|op| section::TELLING.contains(&op))
        });
        Self { cubin, target, telling, literal_banks: section::literal_banks(cubin) }
    }

    /// The maths sequence that each of `sites` is part of, if any. `sites` must ascend.
    pub fn sequences(
        &self,
        code: &Code,
        sites: impl Iterator<Item = Offset>,
    ) -> Vec<Option<&'static str>> {
        let (section, signatures) = (self.section(code), Signatures::built_in());
        let graph = if section.may_hold(signatures, &self.telling) {
            trace::trace(&section)
        } else {
            Graph::default()
        };
        let labels = AUTOMATON.with_borrow_mut(|automaton| matcher::label(&graph, automaton));
        let names = labels.into_iter().zip(graph.constant_nodes()).map(|(label, is_constant)| {
            label.map(|label| signatures.name(label)).or(is_constant.then_some(OF_A_CONSTANT))
        });
        let mut inlined = graph.nodes.iter().map(|node| node.offset).zip(names).peekable();
        let sequence = |site| {
            while inlined.next_if(|&(offset, _)| offset < site).is_some() {}
            match inlined.peek() {
                Some(&(offset, name @ Some(_))) if offset == site => name,
                _ => section.routine_at(site)?.sequence,
            }
        };
        sites.map(sequence).collect()
    }

    fn section(&self, code: &'a Code) -> Section<'a> {
        Section::new(self.cubin, code, self.target, self.literal_banks[code.id.index()])
    }
}
