//! The differences that two runs of the same code show, as atomics cause.

use super::array::Array;
use super::change::{UNBOUNDED, ulps};
use crate::launch::Outcome;

#[derive(Default)]
pub(super) struct Noise {
    /// The largest bounded difference seen.
    pub ulps: u64,
    /// Elements that were a NaN or infinite in just one run, ascending.
    erratic: Vec<usize>,
}

impl Noise {
    /// Two runs seldom show the worst that a third can do.
    const MARGIN: u64 = 2;

    pub fn between(array: &Array, first: &Outcome, second: &Outcome) -> Self {
        let mut noise = Self::default();
        for (index, a, b) in array.differences(first, second) {
            match ulps(a, b) {
                UNBOUNDED => noise.erratic.push(index),
                distance => noise.ulps = noise.ulps.max(distance),
            }
        }
        noise
    }

    /// In ULP, of any element.
    #[inline(always)]
    pub fn most_explained(&self) -> u64 {
        if self.erratic.is_empty() { self.ulps.saturating_mul(Self::MARGIN) } else { UNBOUNDED }
    }

    pub fn explains(&self, index: usize, distance: u64) -> bool {
        distance != UNBOUNDED && distance <= self.ulps.saturating_mul(Self::MARGIN)
            || self.erratic.binary_search(&index).is_ok()
    }
}
