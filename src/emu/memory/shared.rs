//! Shared memory: the running block's, and that of the others in its cluster.

use std::ops::Range;

use super::OwnMemory;
use super::addresses::WINDOW_SIZE;
use crate::emu::stop::Whereabouts;

/// Where cooperative groups are told that their scratch memory is. A GPU has it among the reserved
/// bytes; here it lies apart, so that no stray access of the user's goes unnoticed in it.
pub const GROUP_SCRATCH: u64 = 0x8_0000;
const GROUP_SCRATCH_BYTES: usize = 288;

#[derive(Clone, Default)]
struct Segment {
    bytes: Vec<u8>,
    /// Empty until it is used.
    scratch: Vec<u8>,
}

pub struct Shared {
    start: usize,
    own: Segment,
    /// By block of the team. The running block's is taken out.
    parked: Vec<Segment>,
    /// These two count among those.
    running: usize,
    cluster: Range<usize>,
}

impl Shared {
    /// For so many blocks that run together.
    pub fn new(sizes: OwnMemory, blocks: usize) -> Self {
        let bytes = vec![0; sizes.shared_end - sizes.shared_start];
        let mut parked = vec![Segment { bytes, scratch: Vec::new() }; blocks];
        let own = std::mem::take(&mut parked[0]);
        Self { start: sizes.shared_start, own, parked, running: 0, cluster: 0..1 }
    }

    pub fn clear(&mut self) {
        for Segment { bytes, scratch } in self.parked.iter_mut().chain([&mut self.own]) {
            // Filling no bytes at no address takes as long as a short warp does.
            if !bytes.is_empty() {
                bytes.fill(0);
            }
            scratch.clear();
        }
    }

    #[inline]
    pub fn switch_to(&mut self, block: usize, cluster: Range<usize>) {
        if block != self.running {
            std::mem::swap(&mut self.own, &mut self.parked[self.running]);
            std::mem::swap(&mut self.own, &mut self.parked[block]);
        }
        (self.running, self.cluster) = (block, cluster);
    }

    /// The running block's bytes, from that offset on.
    #[inline]
    pub fn own(&mut self, offset: u64) -> Option<&mut [u8]> {
        if offset >= GROUP_SCRATCH {
            return self.scratch(offset - GROUP_SCRATCH);
        }
        self.own.bytes.get_mut((offset as usize).checked_sub(self.start)?..)
    }

    #[cold]
    fn scratch(&mut self, offset: u64) -> Option<&mut [u8]> {
        self.own.scratch.resize(GROUP_SCRATCH_BYTES, 0);
        self.own.scratch.get_mut(offset as usize..)
    }

    /// Of an address in the cluster, which has a block's rank above the offset.
    #[inline]
    pub fn is_own(&self, address: u64) -> bool {
        self.cluster.start + (address / WINDOW_SIZE) as usize == self.running
            || address % WINDOW_SIZE >= GROUP_SCRATCH
    }

    /// As [`Self::own`], for an address in the cluster.
    #[inline]
    pub fn anyones(&mut self, address: u64) -> Option<&mut [u8]> {
        let (rank, offset) = (address / WINDOW_SIZE, address % WINDOW_SIZE);
        if self.is_own(address) {
            return self.own(offset);
        }
        let other = self.parked[self.cluster.clone()].get_mut(rank as usize)?;
        other.bytes.get_mut((offset as usize).checked_sub(self.start)?..)
    }

    pub fn describe(&self, address: u64) -> Whereabouts {
        let (rank, blocks) = (address / WINDOW_SIZE, self.cluster.len());
        if rank >= blocks as u64 {
            return Whereabouts::BeyondCluster { rank, blocks };
        }
        let byte = (address % WINDOW_SIZE) as i64 - self.start as i64;
        Whereabouts::Shared { byte, size: self.own.bytes.len() }
    }
}
