//! The 64 bits of an mbarrier.
//!
//! ptxas sets them, and reads some, with ordinary arithmetic, which shows where they lie. The phase
//! is the highest bit, and a count of threads is kept as its negative.

use std::ops::Range;

const PHASE: u64 = 1 << 63;

/// Before sm_90, the low word is 2^30 less the threads of a phase, and the last of them to arrive
/// carries into the phase.
pub fn arrive(old: u64) -> u64 {
    let new = old.wrapping_add(1 << 32);
    let afresh = u64::from((old as u32).wrapping_add(1 << 30)) << 32 & !PHASE;
    if (new ^ old) & PHASE == 0 { new } else { new | afresh }
}

/// From sm_90.
const EXPECTED: Range<u32> = 1..21;
const BYTES: Range<u32> = 21..42;
const PENDING: Range<u32> = 43..63;

fn field(state: u64, bits: Range<u32>) -> u32 {
    (state >> bits.start) as u32 & ((1 << bits.len()) - 1)
}

fn plus(state: u64, bits: Range<u32>, more: u32) -> u64 {
    let mask = ((1 << bits.len()) - 1) << bits.start;
    state & !mask | state.wrapping_add(u64::from(more) << bits.start) & mask
}

/// A phase ends when it waits for neither threads nor bytes.
pub fn transact(old: u64, arrivals: u32, more_bytes: u32, leave: bool) -> u64 {
    let state = plus(old, EXPECTED, if leave { arrivals } else { 0 });
    let state = plus(plus(state, BYTES, more_bytes), PENDING, arrivals);
    if field(state, PENDING) != 0 || field(state, BYTES) != 0 {
        return state;
    }
    plus(state ^ PHASE, PENDING, field(state, EXPECTED))
}
