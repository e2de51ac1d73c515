//! A trap that stands in for another instruction.

use super::{Control, Instr, Offset, Target, Word};

/// The instruction that ends a launch, assembled once for all the places that it goes to.
pub struct Trap {
    instr: Instr,
    target: &'static Target,
}

impl Trap {
    pub fn new(target: &'static Target) -> Self {
        let instr = Instr::assemble("BPT.TRAP 0x1", target, Offset(0));
        Self { instr: instr.expect("every target has it"), target }
    }

    /// Traps in the threads that would have run `word`. `None` if no trap can share its guard.
    pub fn in_place_of(&self, word: Word) -> Option<Word> {
        let trap = self.instr.with_guard(Instr::decode(word, self.target)?.guard())?;
        let control =
            Control { wait: word.control().wait, ..Control::stalling(Control::MAX_STALL) };
        Some(trap.word().with_control(control))
    }
}
