//! Where the lanes of a warp reach, and the patterns that make that cheap.

use std::ops::Range;

use crate::emu::lanes::{ALL, HALF, LANES, Mask, NUMBERS, Row, first, mask, row};
use crate::emu::op::{AddressMode, Space};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::Vectors;

/// Where shared and local memory appear among generic addresses. Code masks an address down to
/// [`WINDOW_SIZE`] to go back, and from sm_90 takes the low word of the shared window for zero.
pub const SHARED_WINDOW: u64 = 1 << 40;
pub const LOCAL_WINDOW: u64 = 2 << 40;
pub const WINDOW_SIZE: u64 = 1 << 24;

/// The space that an address is really in, and the address there.
#[inline]
pub fn resolve(space: Space, address: u64) -> (Space, u64) {
    if space == Space::Global {
        return (space, address);
    }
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

/// What each half of a warp keeps to. Blocks that are 16 threads wide give the halves a row each.
pub struct Pattern {
    /// Else each lane's element follows that of the lane before it.
    pub is_same: bool,
    /// Of the first lane of each half, even if that is idle. An idle half follows the other.
    pub starts: [u64; 2],
}

/// The stretch of memory in which all lanes' elements lie.
pub struct Stretch {
    pub start: u64,
    pub bytes: usize,
    /// Of each lane's element. For an idle lane, that of another.
    pub indices: Row,
}

/// `(high:low << scale) + common`. Patterns are looked for in the registers themselves.
pub struct Addresses<'a> {
    registers: &'a Registers,
    low: RowId,
    high: RowId,
    scale: u8,
    common: u64,
}

/// Where the form of an address is known, so is that it lacks a word.
#[inline(always)]
fn word_of(registers: &Registers, id: RowId, lane: usize) -> u32 {
    if id == RowId::ZERO { 0 } else { registers.word(id, lane) }
}

impl<'a> Addresses<'a> {
    #[inline(always)]
    pub fn of(mode: &AddressMode, registers: &'a Registers) -> Self {
        let word = |id| u64::from(word_of(registers, id, 0));
        let common = (word(mode.uniform[1]) << 32 | word(mode.uniform[0]))
            .wrapping_add_signed(mode.offset.into());
        Self { registers, low: mode.base[0], high: mode.base[1], scale: mode.scale % 32, common }
    }

    #[inline(always)]
    fn low(&self, lane: usize) -> u32 {
        self.registers.word(self.low, lane)
    }

    #[inline(always)]
    fn with_low(&self, lane: usize, low: u32) -> u64 {
        ((u64::from(word_of(self.registers, self.high, lane)) << 32 | u64::from(low)) << self.scale)
            .wrapping_add(self.common)
    }

    #[inline(always)]
    pub fn at(&self, lane: usize) -> u64 {
        self.with_low(lane, self.low(lane))
    }

    #[inline(always)]
    pub fn whole(&self) -> Row<u64> {
        row(|lane| self.at(lane))
    }

    /// The lanes whose address in `space` is really in `wanted`.
    pub fn lanes_in(&self, space: Space, wanted: Space) -> Mask {
        mask(|lane| resolve(space, self.at(lane)).0 == wanted)
    }

    /// False only if no lane reaches into the range. It looks at the high words alone.
    #[inline]
    pub fn may_reach(&self, range: &Range<u64>) -> bool {
        let [start, end, common] = [range.start, range.end, self.common].map(|n| (n >> 32) as u32);
        let least = start.wrapping_sub(common).wrapping_sub(2);
        let is_near = |high: &u32| high.wrapping_sub(least) <= end - start + 2;
        self.scale != 0
            || self.registers.row(self.high).iter().fold(false, |any, high| any | is_near(high))
    }

    /// Whether `strays` is zero in the lanes, and they have one high word.
    #[inline(always)]
    fn agree(&self, v: impl Vectors, lanes: Mask, leader: usize, mut strays: Row) -> bool {
        if self.high != RowId::ZERO {
            let leaders = v.splat(self.registers.word(self.high, leader));
            strays = v.or(strays, v.xor(self.registers.get(self.high), leaders));
        }
        v.is_zero(if lanes == ALL { strays } else { v.and(strays, v.spread(lanes)) })
    }

    #[inline(always)]
    pub fn have_one_high_word(&self, v: impl Vectors, lanes: Mask) -> bool {
        self.agree(v, lanes, first(lanes), v.splat(0))
    }

    /// The bytes from the first lane's address to the second's, in 32 bits.
    #[inline(always)]
    pub fn first_step(&self) -> u32 {
        self.low(1).wrapping_sub(self.low(0)) << self.scale
    }

    /// Whether each of all lanes is `step` bytes past the one before it, and aligned to `size`.
    #[inline(always)]
    pub fn are_in_line(&self, v: impl Vectors, step: u32, size: usize) -> bool {
        let (first, own_step) = (self.low(0), step >> self.scale);
        let offsets = v.right(v.multiply(NUMBERS, v.splat(step)), v.splat(self.scale.into()));
        let strays = v.xor(self.registers.get(self.low), v.add(v.splat(first), offsets));
        self.agree(v, ALL, 0, strays)
            && self.at(0).is_multiple_of(size as u64)
            && first.checked_add(step * LANES as u32).is_some()
            && own_step << self.scale == step
    }

    /// Of those lanes' accesses of `N` bytes, if they are aligned.
    #[inline(always)]
    pub fn pattern<const N: usize>(&self, v: impl Vectors, lanes: Mask) -> Option<Pattern> {
        // The first two lanes show which pattern to try.
        let (leader, second, upper) = match lanes {
            ALL => (0, 1, HALF),
            _ => {
                let or_all = |some: Mask| first(if some == 0 { lanes } else { some });
                (first(lanes), or_all(lanes & (lanes - 1)), or_all(lanes >> HALF << HALF))
            }
        };
        let (lows, size) = ([self.low(leader), self.low(upper)], N as u32);
        let (is_same, step) = (self.low(second) == lows[0], size >> self.scale);
        let mut expected = v.halves(v.splat(lows[0]), v.splat(lows[1]));
        let mut starts = [self.with_low(leader, lows[0]), self.with_low(leader, lows[1])];
        if !is_same {
            if self.low(second).wrapping_sub(lows[0]) != step * (second - leader) as u32
                && (second < HALF) == (leader < HALF)
            {
                return None;
            }
            let (before, steps) =
                ([leader as u32, upper as u32], v.multiply(NUMBERS, v.splat(size)));
            let origins = [0, 1].map(|n| lows[n].wrapping_sub(before[n] * step));
            let steps =
                if self.scale == 0 { steps } else { v.right(steps, v.splat(self.scale.into())) };
            expected = v.add(v.halves(v.splat(origins[0]), v.splat(origins[1])), steps);
            starts[0] = starts[0].wrapping_sub((N * leader) as u64);
            starts[1] = starts[1].wrapping_add((N * HALF) as u64).wrapping_sub((N * upper) as u64);
            lows[0].max(lows[1]).checked_add(size * LANES as u32).filter(|_| step != 0)?;
        }
        let holds = self.agree(v, lanes, leader, v.xor(self.registers.get(self.low), expected));
        (holds && (starts[0] | starts[1]).is_multiple_of(N as u64))
            .then_some(Pattern { is_same, starts })
    }

    /// `None` unless the lanes are near each other, and aligned.
    #[inline(always)]
    pub fn stretch(&self, v: impl Vectors, lanes: Mask, size: u32) -> Option<Stretch> {
        let lows = match lanes {
            ALL => self.registers.get(self.low),
            _ => v.select(lanes, self.registers.get(self.low), v.splat(self.low(first(lanes)))),
        };
        let [least, most] = v.bounds(lows);
        let offsets = v.left(v.subtract(lows, v.splat(least)), v.splat(self.scale.into()));
        let (start, last) =
            (self.with_low(first(lanes), least), u64::from(most - least) << self.scale);
        let holds = self.agree(v, lanes, first(lanes), v.and(offsets, v.splat(size - 1)))
            && start.is_multiple_of(size.into())
            && u32::try_from(last).is_ok();
        let indices = v.right(offsets, v.splat(size.trailing_zeros()));
        holds.then_some(Stretch { start, bytes: last as usize + size as usize, indices })
    }
}
