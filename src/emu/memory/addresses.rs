//! Where the lanes of a warp reach, and the patterns that make that cheap.

use multiversion::multiversion;

use crate::emu::lanes::{LANES, Mask, Row, first, mask, row, spread};
use crate::emu::op::{AddressMode, Space};
use crate::emu::registers::Registers;

/// Where shared and local memory appear among generic addresses. Code masks an address down to
/// [`WINDOW_SIZE`] to go back, and from sm_90 takes the low word of the shared window for zero.
pub const SHARED_WINDOW: u64 = 1 << 40;
pub const LOCAL_WINDOW: u64 = 2 << 40;
pub const WINDOW_SIZE: u64 = 1 << 24;

/// The space that an address is really in, and the address there.
#[inline]
pub fn resolve(space: Space, address: u64) -> (Space, u64) {
    let offset = address % WINDOW_SIZE;
    match (space, address - offset) {
        (Space::Generic, window) if window >> 32 == SHARED_WINDOW >> 32 => {
            (Space::Cluster, address - SHARED_WINDOW)
        }
        (Space::Cluster, _) => (Space::Cluster, (address as u32).into()),
        (Space::Generic, LOCAL_WINDOW) => (Space::Local, offset),
        (Space::Generic | Space::Global, _) => (Space::Global, address),
        (Space::Shared | Space::Local, _) => (space, offset),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    /// Each lane reaches for the element after that of the lane before it.
    Consecutive,
    Same,
    Scattered,
}

/// The stretch of memory in which all lanes' elements lie.
pub struct Stretch {
    pub start: u64,
    pub bytes: usize,
    /// For an idle lane, that of another.
    pub offsets: Row,
}

/// `(high:low << scale) + common`. Patterns are looked for in the registers themselves.
pub struct Addresses<'a> {
    low: &'a Row,
    high: &'a Row,
    scale: u8,
    common: u64,
}

impl<'a> Addresses<'a> {
    #[inline]
    pub fn of(mode: &AddressMode, registers: &'a Registers) -> Self {
        let word = |id| u64::from(registers.row(id)[0]);
        let common = (word(mode.uniform[1]) << 32 | word(mode.uniform[0]))
            .wrapping_add_signed(mode.offset.into());
        Self {
            low: registers.row(mode.base[0]),
            high: registers.row(mode.base[1]),
            scale: mode.scale % 32,
            common,
        }
    }

    #[inline]
    fn with_low(&self, lane: usize, low: u32) -> u64 {
        ((u64::from(self.high[lane]) << 32 | u64::from(low)) << self.scale)
            .wrapping_add(self.common)
    }

    #[inline]
    pub fn at(&self, lane: usize) -> u64 {
        self.with_low(lane, self.low[lane])
    }

    pub fn whole(&self) -> Row<u64> {
        row(|lane| self.at(lane))
    }

    /// The lanes whose address in `space` is really in `wanted`.
    pub fn lanes_in(&self, space: Space, wanted: Space) -> Mask {
        mask(|lane| resolve(space, self.at(lane)).0 == wanted)
    }

    /// Of those lanes' accesses of `size` bytes.
    #[inline]
    pub fn spread(&self, lanes: Mask, size: u32) -> Spread {
        let (leader, step) = (first(lanes), size >> self.scale);
        let low = self.low[leader];
        // The last lane shows which pattern to try.
        let is_same = self.low[(lanes | 1).ilog2() as usize] == low;
        let (step, pattern) = if is_same { (0, Spread::Same) } else { (step, Spread::Consecutive) };
        let holds = (is_same || step != 0 && low.checked_add(step * LANES as u32).is_some())
            && are_in_step(self.low, self.high, lanes, step);
        if holds { pattern } else { Spread::Scattered }
    }

    /// `None` unless the lanes are near each other, and aligned alike.
    #[inline]
    pub fn stretch(&self, lanes: Mask, size: u32) -> Option<Stretch> {
        let mut offsets = [0; LANES];
        let (least, most) = bounds(self.low, self.high, lanes, &mut offsets)?;
        let bytes = ((most - least) as usize) << self.scale;
        let bits = rebase(&mut offsets, least, self.scale);
        (bits.is_multiple_of(size) && u32::try_from(bytes).is_ok()).then(|| Stretch {
            start: self.with_low(first(lanes), least),
            bytes: bytes + size as usize,
            offsets,
        })
    }
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
#[inline(never)]
fn are_in_step(low: &Row, high: &Row, lanes: Mask, step: u32) -> bool {
    let (leader, mut strays) = (first(lanes), 0);
    let (start, common) = (low[leader].wrapping_sub(leader as u32 * step), high[leader]);
    for n in 0..LANES {
        strays |=
            (low[n] ^ start.wrapping_add(n as u32 * step) | high[n] ^ common) & spread(lanes, n);
    }
    strays == 0
}

/// The least and the most of the low words, if the high ones are the same. It leaves the low words
/// in `into`.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
#[inline(never)]
fn bounds(low: &Row, high: &Row, lanes: Mask, into: &mut Row) -> Option<(u32, u32)> {
    let (own, common) = (low[first(lanes)], high[first(lanes)]);
    let (mut least, mut most, mut strays) = (u32::MAX, 0, 0);
    for n in 0..LANES {
        into[n] = own ^ (own ^ low[n]) & spread(lanes, n);
        (least, most) = (least.min(into[n]), most.max(into[n]));
        strays |= (high[n] ^ common) & spread(lanes, n);
    }
    (strays == 0).then_some((least, most))
}

/// Makes them offsets in bytes, and gives the bits that any of those has.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
#[inline(never)]
fn rebase(words: &mut Row, least: u32, scale: u8) -> u32 {
    let mut bits = 0;
    for word in words {
        *word = (*word - least) << (scale % 32);
        bits |= *word;
    }
    bits
}
