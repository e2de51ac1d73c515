//! The 32 lanes of a warp: a value for each, and a bit for each.

use std::ops::Range;

pub const LANES: usize = 32;
pub const HALF: usize = LANES / 2;

/// A bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = Mask::MAX;

pub type Row<T = u32> = [T; LANES];

/// Each lane's own.
pub const NUMBERS: Row = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31,
];

/// Unlike `array::from_fn`, this is sure to be inlined.
#[inline(always)]
pub fn row<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Row<T> {
    let mut row = [T::default(); LANES];
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = value(lane);
    }
    row
}

#[inline(always)]
pub fn mask(mut holds: impl FnMut(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..LANES {
        mask |= Mask::from(holds(lane)) << lane;
    }
    mask
}

#[inline]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// All ones for a lane that is in the mask, else zero.
#[inline]
pub fn spread(mask: Mask, lane: usize) -> u32 {
    ((mask << (LANES - 1 - lane)) as i32 >> (LANES - 1)) as u32
}

/// `chosen` in the lanes of the mask. A choice between the two would compile to scalar loads.
#[inline(always)]
pub fn blend(mask: Mask, chosen: &Row, other: &Row) -> Row {
    row(|lane| other[lane] ^ (other[lane] ^ chosen[lane]) & spread(mask, lane))
}

#[inline]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// From the first of the lanes to the last.
#[inline]
pub fn span(lanes: Mask) -> Range<usize> {
    first(lanes)..LANES - lanes.leading_zeros() as usize
}

#[inline]
pub fn each(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}
