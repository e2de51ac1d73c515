//! Where the instructions of a code section went.
//!
//! After scheduling the map is neither monotonic nor one to one, so each use asks its own question.

use crate::isa::Offset;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetMap {
    entries: Vec<Offset>,
    instrs: Vec<Offset>,
    origins: Vec<Offset>,
}

impl OffsetMap {
    /// - `entries`: for each old instruction, where a jump to it lands, and last the new end of the
    ///   section. They never decrease.
    /// - `instrs`: for each old instruction, that very one; of a site, the half with the constant.
    /// - `origins`: for each new instruction, the old one that it comes from.
    pub fn new(entries: Vec<Offset>, instrs: Vec<Offset>, origins: Vec<Offset>) -> Self {
        assert_eq!(entries.len(), instrs.len() + 1);
        assert_eq!(entries[instrs.len()], Offset::of(origins.len()));
        debug_assert!(entries.is_sorted());
        Self { entries, instrs, origins }
    }

    /// Where a jump to `old` lands, and where a range that started or ended there now does.
    pub fn entry(&self, old: Offset) -> Offset {
        self.entries[old.index()]
    }

    /// The very instruction that stood at `old`.
    pub fn instr(&self, old: Offset) -> Offset {
        self.instrs[old.index()]
    }

    /// For each new instruction, the old one that it comes from.
    pub fn origins(&self) -> &[Offset] {
        &self.origins
    }

    /// Like [`Self::entry`], for any number from a file. One that is within an instruction or past
    /// the end keeps its distance from the boundary before it.
    pub fn boundary(&self, old: u64) -> u64 {
        let index = Offset(old.try_into().unwrap_or(u32::MAX)).index().min(self.instrs.len());
        (old - u64::from(Offset::of(index).bytes()))
            .saturating_add(self.entries[index].bytes().into())
    }
}
