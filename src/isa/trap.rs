//! A trap that stands in for another instruction.

use super::{Control, Guard, Instr, RegFile, Target, Word};

/// `BPT.TRAP 0x1`, without control bits.
const TRAP: Word = Word(0x0030_0000_0000_0004_0000_795c);

impl Word {
    /// Traps in the threads that would have run this word. `None` if no trap can share its guard.
    pub fn trap_in_place(self, target: &Target) -> Option<Self> {
        if let Guard::If { predicate, .. } = Instr::decode(self, target)?.guard()
            && predicate.file() != RegFile::Predicate
        {
            return None;
        }
        let control =
            Control { wait: self.control().wait, ..Control::stalling(Control::MAX_STALL) };
        Some(TRAP.with(Self::GUARD, self.get(Self::GUARD)).with_control(control))
    }
}
