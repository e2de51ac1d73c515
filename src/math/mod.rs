//! Recognises the sequences that are only accurate when fused: division, reciprocal, square root
//! and the CUDA maths library. `docs/math.md` explains the method.
//!
//! Slow paths are subroutines with a name. All else is inlined and interleaved with other code,
//! so a section's arithmetic is traced into a dataflow graph, and matched against signatures that
//! were learnt from compiled examples.

mod anatomy;
mod automaton;
mod graph;
mod idioms;
#[cfg(test)]
mod learn;
mod matcher;
mod operation;
mod ptx;
mod quad;
mod registers;
mod section;
mod signature;
mod store;
mod subroutines;
mod trace;
mod values;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::cubin::{Code, Cubin, SectionId};
use crate::isa::{Offset, Target};
use automaton::Automaton;
use graph::Graph;
use operation::Kind;
pub use ptx::{PtxSequences, ptx_sequences};
use section::Section;
use signature::{Language, Signatures};

thread_local! {
    static SASS: RefCell<Automaton<'static>> = Automaton::new(Signatures::built_in(Language::Sass)).into();
    static PTX: RefCell<Automaton<'static>> = Automaton::new(Signatures::built_in(Language::Ptx)).into();
}

static IS_PREPARING: AtomicBool = AtomicBool::new(false);

/// The sites that are part of a maths sequence, in order, each with its name.
#[derive(Default)]
pub struct Sequences(Vec<(Offset, &'static str)>);

impl Sequences {
    pub fn sites(&self) -> usize {
        self.0.len()
    }

    pub fn offsets(&self) -> impl Iterator<Item = Offset> {
        self.0.iter().map(|&(offset, _)| offset)
    }

    pub fn at(&self, site: Offset) -> Option<&'static str> {
        self.0.binary_search_by_key(&site, |&(offset, _)| offset).ok().map(|index| self.0[index].1)
    }
}

pub struct Recogniser<'a> {
    cubin: &'a Cubin<'a>,
    target: &'static Target,
    literal_banks: Vec<Option<SectionId>>,
}

impl<'a> Recogniser<'a> {
    pub fn new(cubin: &'a Cubin<'a>, target: &'static Target) -> Self {
        Self { cubin, target, literal_banks: section::literal_banks(cubin) }
    }

    /// `sites` must ascend.
    pub fn sequences(&self, code: &Code, sites: impl Iterator<Item = Offset>) -> Sequences {
        let (section, signatures) = (self.section(code), Signatures::built_in(Language::Sass));
        let graph =
            if section.may_hold(signatures) { trace::trace(&section) } else { Graph::default() };
        let mut inlined = recognise(&graph, Language::Sass).into_iter().peekable();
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

/// Has another thread read the signatures, which takes as long as reading a large cubin.
pub fn prepare() {
    IS_PREPARING.store(true, Relaxed);
    rayon::spawn(|| {
        Signatures::built_in(Language::Sass);
        IS_PREPARING.store(false, Relaxed);
    });
}

/// Whether recognising would have to wait for that thread.
pub fn is_preparing() -> bool {
    IS_PREPARING.load(Relaxed)
}

/// Where the operations are that belong to a sequence, in order, each with its name.
fn recognise(graph: &Graph, language: Language) -> Vec<(usize, &'static str)> {
    let automaton = match language {
        Language::Sass => &SASS,
        Language::Ptx => &PTX,
    };
    let names = automaton.with_borrow_mut(|automaton| names(graph, automaton));
    let named = graph.nodes.iter().zip(names).filter_map(|(node, name)| Some((node.at, name?)));
    let mut found: Vec<_> = named.chain(graph.named.iter().copied()).collect();
    found.sort_unstable_by_key(|&(at, _)| at);
    found
}

/// For each node, the name of its sequence.
fn names<'a>(graph: &Graph, automaton: &mut Automaton<'a>) -> Vec<Option<&'a str>> {
    let labels = matcher::label(graph, automaton).labels.into_iter();
    let mut names: Vec<_> = labels.map(|label| Some(automaton.signatures.name(label?))).collect();
    idioms::complete(graph, &mut names);
    quad::complete(graph, &mut names);
    // Left free in PTX, a function's first addition would fuse with the user's last product.
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let mut sources = node.operands().iter().flat_map(|&input| graph.sources(input));
        if node.may_fuse
            && node.operation.is(Kind::Add)
            && sources.all(|source| names[source.index()].is_none())
        {
            names[index] = None;
        }
    }
    names
}
