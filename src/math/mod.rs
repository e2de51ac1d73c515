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
#[allow(dead_code)]
mod ptx;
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
#[allow(unused_imports)]
pub use ptx::{PtxSequences, ptx_sequences};
use section::Section;
use signature::{Language, Signatures};

/// The label for what the compiler left of a call with a constant argument.
const OF_A_CONSTANT: &str = "function of a constant";

thread_local! {
    static AUTOMATON: RefCell<Automaton<'static>> = RefCell::new(Automaton::new(Signatures::built_in()));
}

/// The sites that are part of a maths sequence, in order, each with its name.
#[derive(Default)]
pub struct Sequences(Vec<(Offset, &'static str)>);

impl Sequences {
    pub fn sites(&self) -> usize {
        self.0.len()
    }

    pub fn at(&self, site: Offset) -> Option<&'static str> {
        self.0.binary_search_by_key(&site, |&(offset, _)| offset).ok().map(|index| self.0[index].1)
    }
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

    /// `sites` must ascend.
    pub fn sequences(&self, code: &Code, sites: impl Iterator<Item = Offset>) -> Sequences {
        let (section, signatures) = (self.section(code), Signatures::built_in());
        let graph = if section.may_hold(signatures, &self.telling) {
            trace::trace(&section)
        } else {
            Graph::default()
        };
        let mut inlined = recognise(&graph, Language::Sass).peekable();
        let sequence = |site: Offset| {
            while inlined.next_if(|&(at, _)| at < site.bytes() as usize).is_some() {}
            match inlined.peek() {
                Some(&(at, name)) if at == site.bytes() as usize => Some((site, name)),
                _ => Some((site, section.routine_at(site)?.sequence?)),
            }
        };
        Sequences(sites.filter_map(sequence).collect())
    }

    fn section(&self, code: &'a Code) -> Section<'a> {
        Section::new(self.cubin, code, self.target, self.literal_banks[code.id.index()])
    }
}

/// Where the nodes are that belong to a sequence, with its name.
fn recognise(graph: &Graph, _: Language) -> impl Iterator<Item = (usize, &'static str)> {
    let labels = AUTOMATON.with_borrow_mut(|automaton| matcher::label(graph, automaton));
    let names = labels.into_iter().zip(graph.constant_nodes()).map(|(label, is_constant)| {
        label
            .map(|label| Signatures::built_in().name(label))
            .or(is_constant.then_some(OF_A_CONSTANT))
    });
    graph.nodes.iter().zip(names).filter_map(|(node, name)| Some((node.at, name?)))
}
