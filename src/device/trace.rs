//! What a kernel was seen to do, beyond what it left in memory.

use std::collections::{BTreeMap, BTreeSet};

use bitvec::vec::BitVec;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub ran: Coverage,
    /// The variables that a load read, by mangled name. Constant operands are not loads.
    pub loaded: BTreeSet<String>,
}

/// By code section and instruction: whether any thread ran it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<usize, BitVec>);

impl Coverage {
    pub fn insert(&mut self, code: usize, ran: BitVec) {
        self.0.insert(code, ran);
    }

    pub fn holds(&self, code: usize, instruction: usize) -> bool {
        self.0.get(&code).and_then(|ran| ran.get(instruction)).is_some_and(|ran| *ran)
    }
}
