//! What kernels allocate. Each piece is an allocation of its own, with bounds of its own.

use rustc_hash::FxHashMap;

use super::global::{Global, Reach, RegionId};
use crate::emu::stop::{Cause, Gap};

const ALIGNMENT: u64 = 16;

pub struct Heap {
    /// `cudaLimitMallocHeapSize`
    pub limit: u64,
    used: u64,
    /// Whether any kernel has asked for a piece.
    pub is_in_use: bool,
    /// What each piece takes of the limit.
    pieces: FxHashMap<RegionId, u64>,
}

impl Default for Heap {
    fn default() -> Self {
        Self { limit: 8 << 20, used: 0, is_in_use: false, pieces: FxHashMap::default() }
    }
}

impl Heap {
    pub fn holds(&self, address: u64) -> bool {
        self.pieces.contains_key(&RegionId::of(address).0)
    }
}

impl Global {
    /// Zero if the heap is full.
    pub fn malloc(&mut self, size: u64) -> Result<u64, Gap> {
        self.heap.is_in_use = true;
        let room = self.heap.limit.saturating_sub(self.heap.used);
        let taken = size.max(1).checked_next_multiple_of(ALIGNMENT).filter(|&taken| taken <= room);
        let Some(taken) = taken else { return Ok(0) };
        let address =
            self.allocate("a block from the kernel's malloc", size as usize, Reach::Device);
        let address = address.ok_or(Gap::Named("so many or so large blocks from malloc"))?;
        self.heap.used += taken;
        self.heap.pieces.insert(RegionId::of(address).0, taken);
        Ok(address)
    }

    pub fn reset_heap(&mut self) {
        let mut pieces =
            Vec::from_iter(std::mem::take(&mut self.heap).pieces.into_keys().map(RegionId::start));
        pieces.sort_unstable();
        pieces.into_iter().for_each(|address| drop(self.free(address)));
    }

    pub fn free_from_heap(&mut self, address: u64) -> Result<(), Cause> {
        let (id, offset) = RegionId::of(address);
        if address != 0 {
            let taken = (offset == 0).then(|| self.heap.pieces.remove(&id)).flatten();
            self.heap.used -= taken.ok_or(Cause::NotFromMalloc(address))?;
            self.free(address);
        }
        Ok(())
    }
}
