//! What the original gives, and how much that varies from run to run.

use super::change::{Change, UNBOUNDED, ulps};
use crate::error::{Error, Result};
use crate::launch::{Element, Launch, Number, Outcome};

pub(super) struct Baseline {
    pub outcome: Outcome,
    /// For each buffer.
    pub noise: Vec<Noise>,
}

/// The differences that two runs of the same code show, as atomics cause.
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

    fn between(element: Element, first: &[u8], second: &[u8]) -> Self {
        let mut noise = Self::default();
        for (index, a, b) in differences(element, first, second) {
            match ulps(a, b) {
                UNBOUNDED => noise.erratic.push(index),
                distance => noise.ulps = noise.ulps.max(distance),
            }
        }
        noise
    }

    pub fn explains(&self, index: usize, distance: u64) -> bool {
        distance != UNBOUNDED && distance <= self.ulps.saturating_mul(Self::MARGIN)
            || self.erratic.binary_search(&index).is_ok()
    }
}

impl Baseline {
    pub fn new(launch: &Launch, outcome: Outcome, again: Option<&Outcome>) -> Self {
        let runs = outcome.buffers.iter().zip(&again.unwrap_or(&outcome).buffers);
        let noise = launch.buffers().zip(runs).map(|((_, buffer), (first, second))| {
            Noise::between(buffer.element(), &first.bytes, &second.bytes)
        });
        Self { noise: noise.collect(), outcome }
    }

    /// The elements of `other` that are further away than `max_ulp`, and than noise explains.
    pub fn effect(&self, launch: &Launch, other: &Outcome, max_ulp: u64) -> Option<Effect> {
        let effects = launch.buffers().enumerate().flat_map(|(n, (_, buffer))| {
            let (fused, split) = (&self.outcome.buffers[n].bytes, &other.buffers[n].bytes);
            differences(buffer.element(), fused, split).filter_map(move |(index, a, b)| {
                let ulp = ulps(a, b);
                let exceeds = ulp > max_ulp || ulp == UNBOUNDED;
                let effect = Effect { elements: 1, max_ulp: ulp, gravest: Change::between(a, b) };
                (exceeds && !self.noise[n].explains(index, ulp)).then_some(effect)
            })
        });
        effects.reduce(|a, b| Effect {
            elements: a.elements + b.elements,
            max_ulp: a.max_ulp.max(b.max_ulp),
            gravest: a.gravest.min(b.gravest),
        })
    }
}

/// What splitting some sites does to all buffers, beyond the tolerance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Effect {
    pub elements: usize,
    pub max_ulp: u64,
    pub gravest: Change,
}

/// The elements whose bits differ, with their index.
pub(super) fn differences<'a>(
    element: Element,
    a: &'a [u8],
    b: &'a [u8],
) -> impl Iterator<Item = (usize, Number, Number)> + 'a {
    let count = if a == b { 0 } else { a.len() / element.size() };
    (0..count)
        .map(move |index| (index, element.read(a, index), element.read(b, index)))
        .filter(|(_, a, b)| a != b)
}

/// A back end may be a library user's, and a recording may be damaged.
pub(super) fn check_sizes(launch: &Launch, outcome: Outcome) -> Result<Outcome> {
    let expected = launch.buffers().map(|(_, buffer)| buffer.bytes().len());
    if expected.eq(outcome.buffers.iter().map(|output| output.bytes.len())) {
        Ok(outcome)
    } else {
        Err(Error::input("the buffers after the run have other sizes than before it"))
    }
}
