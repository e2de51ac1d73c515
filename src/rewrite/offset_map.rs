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
    /// the end keeps its distance from the boundary before it, as far as the order allows.
    pub fn boundary(&self, old: u64) -> u64 {
        let index = Offset(old.try_into().unwrap_or(u32::MAX)).index().min(self.instrs.len());
        let new = |index: usize| self.entries.get(index).map_or(u64::MAX, |at| at.bytes().into());
        let distance = old - u64::from(Offset::of(index).bytes());
        new(index).saturating_add(distance).min(new(index + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boundaries_keep_their_order_between_instructions_and_past_the_end() {
        let offsets = |indices: &[usize]| indices.iter().map(|&index| Offset::of(index)).collect();
        // The first two instructions share an entry, as when the first is sunk past the second.
        let map =
            OffsetMap::new(offsets(&[0, 0, 2, 4]), offsets(&[1, 0, 2]), offsets(&[1, 0, 2, 2]));
        let mapped = [0, 8, 16, 24, 32, 48, 50, u64::MAX].map(|old| map.boundary(old));
        assert_eq!(mapped, [0, 0, 0, 8, 32, 64, 66, u64::MAX]);
    }
}
