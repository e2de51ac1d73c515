//! Recognises the sequences that are only accurate when fused: division, reciprocal, square root
//! and the CUDA maths library. `docs/math.md` explains the method.
//!
//! Slow paths are subroutines with a name. All else is inlined and interleaved with other code,
//! so a section's arithmetic is traced into a dataflow graph, and matched against signatures that
//! were learnt from compiled examples.

mod graph;
#[cfg(test)]
mod learn;
mod matcher;
mod signature;
mod store;
mod subroutines;
mod trace;
mod values;

use crate::cubin::{Code, Cubin};
use crate::isa::{Offset, Target};
use signature::Signatures;
use trace::Section;

/// The maths sequence that each of `sites` is part of, if any. `sites` must ascend.
pub fn sequences(
    cubin: &Cubin,
    code: &Code,
    target: &Target,
    sites: impl Iterator<Item = Offset>,
) -> Vec<Option<&'static str>> {
    let section = Section::new(cubin, code, target);
    let signatures = Signatures::built_in();
    let graph = if section.may_hold(signatures) { section.trace() } else { Default::default() };
    let labels = matcher::label(&graph, signatures);
    let mut inlined = graph.nodes.iter().zip(labels).peekable();
    let sequence = |site| {
        while inlined.next_if(|(node, _)| node.offset < site).is_some() {}
        let label =
            inlined.peek().filter(|(node, _)| node.offset == site).and_then(|&(_, label)| label);
        label.map(|label| signatures.name(label)).or_else(|| section.routine_at(site)?.sequence)
    };
    sites.map(sequence).collect()
}
