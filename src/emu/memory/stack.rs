//! The stacks of a warp's threads.

use crate::emu::lanes::{LANES, Row};

/// A thread's first stack pointer.
pub const STACK_TOP: u32 = 0xff_fc00;

/// A row for each word, from the top down, as deep as has been reached. Lanes mostly use the same
/// address, which is then one row.
#[derive(Default)]
pub struct Stack(Vec<Row>);

impl Stack {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The words that hold `N` aligned bytes, the last first, if those lie within `size` of the top.
    #[inline]
    pub fn words<const N: usize>(&mut self, address: u64, size: usize) -> Option<&mut [Row]> {
        let depth = u64::from(STACK_TOP).checked_sub(address)? as usize;
        if !(N..=size).contains(&depth) {
            return None;
        }
        let end = depth.div_ceil(4);
        if end > self.0.len() {
            self.0.resize(end, [0; LANES]);
        }
        Some(&mut self.0[end - N.div_ceil(4)..end])
    }
}

#[inline(always)]
pub fn read<const N: usize>(words: &[Row], address: u64, lane: usize) -> [u8; N] {
    let mut bytes = [0; N];
    for (part, word) in bytes.chunks_mut(4).zip(words.iter().rev()) {
        let skipped = if N < 4 { address % 4 } else { 0 };
        part.copy_from_slice(&(word[lane] >> (8 * skipped)).to_le_bytes()[..part.len()]);
    }
    bytes
}

#[inline(always)]
pub fn write<const N: usize>(words: &mut [Row], address: u64, lane: usize, bytes: &[u8; N]) {
    for (part, word) in bytes.chunks(4).zip(words.iter_mut().rev()) {
        let (mut stored, skipped) = (word[lane].to_le_bytes(), if N < 4 { address % 4 } else { 0 });
        stored[skipped as usize..][..part.len()].copy_from_slice(part);
        word[lane] = u32::from_le_bytes(stored);
    }
}
