//! What a kernel was seen to do, beyond what it left in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bitvec::vec::BitVec;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub ran: Coverage,
    /// Of the variables that start as zeros, those that a load read, by mangled name. Constant
    /// operands are not loads. This is not kept under a whole program.
    pub loaded: BTreeSet<String>,
    /// For each allocation that was written, from the first address to the last. They ascend.
    pub written: Vec<Range<u64>>,
    /// Whether it may have done more than write those: used the heap, or launched kernels.
    pub has_other_effects: bool,
}

/// By code section and instruction: whether any thread ran it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<usize, BitVec>);

impl Coverage {
    pub fn insert(&mut self, code: usize, ran: BitVec) {
        self.0.insert(code, ran);
    }

    pub fn add(&mut self, other: &Self) {
        for (&code, theirs) in &other.0 {
            *self.0.entry(code).or_insert_with(|| theirs.clone()) |= theirs;
        }
    }

    pub fn holds(&self, code: usize, instruction: usize) -> bool {
        self.0.get(&code).and_then(|ran| ran.get(instruction)).is_some_and(|ran| *ran)
    }
}
