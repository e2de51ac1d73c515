//! What a kernel was seen to do, beyond what it left in memory.

use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub ran: Coverage,
    /// The variables that a load read, by mangled name. Constant operands are not loads.
    pub loaded: BTreeSet<String>,
}

/// By code section and instruction: whether any thread ran it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(Vec<Vec<bool>>);

impl Coverage {
    pub fn section(&mut self, code: usize, instructions: usize) -> &mut [bool] {
        if self.0.len() <= code {
            self.0.resize(code + 1, Vec::new());
        }
        self.0[code].resize(instructions, false);
        &mut self.0[code]
    }

    pub fn add(&mut self, other: &Self) {
        for (code, theirs) in other.0.iter().enumerate().filter(|(_, ran)| !ran.is_empty()) {
            let mine = self.section(code, theirs.len());
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine |= theirs);
        }
    }

    pub fn holds(&self, code: usize, instruction: usize) -> bool {
        self.0.get(code).and_then(|ran| ran.get(instruction)) == Some(&true)
    }
}
