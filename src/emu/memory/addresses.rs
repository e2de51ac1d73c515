//! Where the lanes of a warp reach, and the patterns that make that cheap.

use crate::emu::lanes::{LANES, Mask, Row, first, mask, row};
use crate::emu::op::{AddressMode, Space};
use crate::emu::registers::Registers;

/// Where shared and local memory appear among generic addresses. Code masks an address down to
/// [`WINDOW_SIZE`] to go back, and from sm_90 takes the low word of the shared window for zero.
pub const SHARED_WINDOW: u64 = 1 << 40;
pub const LOCAL_WINDOW: u64 = 2 << 40;
const WINDOW_SIZE: u32 = 1 << 24;

/// The space that an address is really in, and the address there.
#[inline]
pub fn resolve(space: Space, address: u64) -> (Space, u64) {
    let offset = address % u64::from(WINDOW_SIZE);
    match (space, address - offset) {
        (Space::Generic, SHARED_WINDOW) => (Space::Shared, offset),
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
    /// The high words are the same.
    Near,
    Far,
}

pub struct Addresses {
    pub low: Row,
    high: Row,
}

impl Addresses {
    #[inline(always)]
    pub fn of(mode: &AddressMode, space: Space, registers: &Registers) -> Self {
        let [common_low, common_high] = mode.uniform.map(|id| u64::from(registers.row(id)[0]));
        let common = (common_high << 32 | common_low).wrapping_add_signed(mode.offset.into());
        let (base, high, scale) =
            (registers.row(mode.base[0]), registers.row(mode.base[1]), mode.scale % 32);
        let low = row(|lane| (base[lane] << scale).wrapping_add(common as u32));
        if matches!(space, Space::Shared | Space::Local) {
            return Self { low: row(|lane| low[lane] % WINDOW_SIZE), high: [0; LANES] };
        }
        let mut high = row(|lane| {
            let carry = u32::from(low[lane] < common as u32);
            (high[lane] << scale).wrapping_add((common >> 32) as u32).wrapping_add(carry)
        });
        if scale != 0 {
            high = row(|lane| high[lane].wrapping_add(base[lane] >> (32 - scale)));
        }
        Self { low, high }
    }

    #[inline]
    pub fn at(&self, lane: usize) -> u64 {
        u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])
    }

    pub fn whole(&self) -> Row<u64> {
        row(|lane| self.at(lane))
    }

    /// The lanes whose address in `space` is really in `wanted`.
    pub fn lanes_in(&self, space: Space, wanted: Space) -> Mask {
        mask(|lane| resolve(space, self.at(lane)).0 == wanted)
    }

    /// Of those lanes' accesses of `N` bytes.
    #[inline(always)]
    pub fn spread<const N: usize>(&self, lanes: Mask) -> Spread {
        let leader = first(lanes);
        let (low, high) = (self.low[leader], self.high[leader]);
        let start = low.wrapping_sub((leader * N) as u32);
        let strays = |lane: usize| self.high[lane] ^ high;
        let in_step = |n: usize| self.low[n] ^ start.wrapping_add((n * N) as u32) | strays(n) == 0;
        if lanes & !mask(in_step) == 0 && low.checked_add((LANES * N) as u32).is_some() {
            Spread::Consecutive
        } else if lanes & !mask(|lane| self.low[lane] ^ low | strays(lane) == 0) == 0 {
            Spread::Same
        } else if lanes & !mask(|lane| strays(lane) == 0) == 0 {
            Spread::Near
        } else {
            Spread::Far
        }
    }
}
