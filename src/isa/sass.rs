//! Instructions as text, for this crate's own integration tests. It is no part of the stable API.
//!
//! Each instruction stands at offset 0, so a branch names its target from its own place.

pub use super::{AssemblyError, Barrier, BarrierSet, Control, Reuse, Role, Target, Word};
use super::{Instr, Offset};

/// `None` if the word is no instruction.
pub fn text(word: Word, target: &Target) -> Option<String> {
    Some(Instr::decode(word, target)?.text(Offset(0)).to_string())
}

/// What `text` leaves open, such as control fields, is as in `former` if that is an instruction.
pub fn assemble(text: &str, target: &Target, former: Option<Word>) -> Result<Word, AssemblyError> {
    let instr = match former.and_then(|word| Instr::decode(word, target)) {
        Some(former) => former.reassembled(text, target, Offset(0)),
        None => Instr::assemble(text, target, Offset(0)),
    };
    instr.map(|instr| instr.word())
}
