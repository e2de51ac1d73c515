//! What a kernel's register count allows at launch.

use crate::isa::Target;

/// Each of a multiprocessor's four partitions has this many registers for every lane.
const PARTITION_REGISTERS: u32 = 512;
const PARTITIONS: u32 = 4;
const GRANULE: u32 = 8;
const WARP: u32 = 32;
const LARGEST_BLOCK: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// On one multiprocessor, as far as registers limit them.
    pub warps: u32,
    /// In threads.
    pub largest_block: u32,
}

impl Occupancy {
    pub fn of(registers: u8, target: &Target) -> Self {
        let granted = u32::from(registers.max(1)).next_multiple_of(GRANULE);
        let warps = PARTITION_REGISTERS / granted * PARTITIONS;
        Self {
            warps: warps.min(target.resident_warps.into()),
            largest_block: (warps * WARP).min(LARGEST_BLOCK),
        }
    }
}
