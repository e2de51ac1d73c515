//! Recognition in PTX, where libdevice is inlined just as in machine code.

mod body;
mod order;
#[cfg(test)]
mod tests;
mod trace;

pub(super) use body::functions;
pub(super) use trace::trace;

use super::signature::Language;
use super::subroutines::sequence_named;

/// The floating-point instructions of a module that are part of a maths sequence, in order.
#[derive(Default)]
pub struct PtxSequences(Vec<(usize, &'static str)>);

impl PtxSequences {
    /// The label of the `fma`, `mad`, `mul`, `add` or `sub` whose opcode starts at this byte.
    pub fn at(&self, opcode_start: usize) -> Option<&'static str> {
        let found = self.0.binary_search_by_key(&opcode_start, |&(start, _)| start);
        found.ok().map(|index| self.0[index].1)
    }
}

/// Text that is not PTX holds no sequences.
pub fn ptx_sequences(text: &[u8]) -> PtxSequences {
    let mut found = Vec::new();
    for function in functions(text) {
        let arithmetic = function.instructions.iter().filter(|instr| instr.is_arithmetic());
        let mut starts = arithmetic.map(|instr| instr.start).peekable();
        match sequence_named(function.name, function.is_kernel) {
            Some(name) => found.extend(starts.map(|start| (start, name))),
            None if starts.peek().is_none() => {}
            None => found.extend(super::recognise(&trace(&function), Language::Ptx)),
        }
    }
    found.sort_unstable();
    PtxSequences(found)
}
