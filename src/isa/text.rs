//! Instructions as nvdisasm prints them.

use std::fmt;

use super::{Instr, Offset, Target, Word};

impl Instr {
    /// Without the final semicolon. `at` turns displacements into targets.
    pub fn text(&self, at: Offset) -> impl fmt::Display + use<> {
        let instr = *self;
        fmt::from_fn(move |f| write!(f, "{} {at}", instr.op()))
    }
}

/// The text of any word, for messages.
pub fn describe(word: Word, target: &Target, at: Offset) -> String {
    match Instr::decode(word, target) {
        Some(instr) => instr.text(at).to_string(),
        None => format!("unknown instruction {:#034x}", word.0),
    }
}
