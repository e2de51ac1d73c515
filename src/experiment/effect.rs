//! What splitting some sites does to a run, and how grave that is.

use super::Options;
use super::change::{Change, UNBOUNDED, ulps};
use super::noise::Noise;
use super::scale::Scale;
use super::slip::{Bar, Dull, Slip, Tally};
use crate::launch::{AbortKind, Number};

/// The differences beyond the tolerance, in all buffers and variables.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// None where a run did not finish.
    pub elements: usize,
    pub max_ulp: u64,
    /// What happened to the element that matters most.
    pub gravest: Change,
    /// How far that element moved: in ULP, absolutely (0 unless it is finite), and
    /// [scaled](super::Pair::scaled_error).
    pub gravest_ulp: u64,
    pub gravest_abs_error: f64,
    pub gravest_scaled_error: f64,
}

/// No error is a NaN.
impl Eq for Effect {}

impl Effect {
    pub(super) fn of_element(change: Change, ulp: u64, abs_error: f64, scaled_error: f64) -> Self {
        Self {
            elements: 1,
            max_ulp: ulp,
            gravest: change,
            gravest_ulp: ulp,
            gravest_abs_error: if ulp != UNBOUNDED { abs_error } else { 0.0 },
            gravest_scaled_error: scaled_error,
        }
    }

    pub(super) fn of_abort(kind: AbortKind, when_split: bool) -> Self {
        let gravest = match (kind, when_split) {
            (AbortKind::Fault, true) => Change::FaultWhenSplit,
            (AbortKind::Fault, false) => Change::FaultWhenFused,
            (AbortKind::Hang, true) => Change::HangWhenSplit,
            (AbortKind::Hang, false) => Change::HangWhenFused,
        };
        Self { elements: 0, ..Self::of_element(gravest, UNBOUNDED, 0.0, 0.0) }
    }

    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        let is_graver = (other.gravity(), self.gravest) > (self.gravity(), other.gravest);
        Self {
            elements: self.elements + other.elements,
            max_ulp: self.max_ulp.max(other.max_ulp),
            ..if is_graver { other } else { self }
        }
    }

    /// The larger, the more it matters.
    pub fn gravity(self) -> f64 {
        self.gravest.gravity(self.gravest_scaled_error)
    }
}

/// Adds up the [`Effect`] of an array's elements. What noise does not explain also goes to `rest`.
pub(super) struct Excess<'a, T> {
    options: &'a Options,
    noise: &'a Noise,
    scale: Scale,
    /// Without the dull slips.
    sum: Option<Effect>,
    /// The gravity and the most ULP of that.
    bar: Bar,
    max_ulp: u64,
    slips: usize,
    pub within_noise: usize,
    pub rest: T,
}

impl<'a, T> Excess<'a, T> {
    pub fn new(options: &'a Options, noise: &'a Noise, scale: Scale, rest: T) -> Self {
        let bar = Bar::at(0.0, scale);
        Self { options, noise, scale, sum: None, bar, max_ulp: 0, slips: 0, within_noise: 0, rest }
    }

    pub fn total(&self) -> Option<Effect> {
        self.sum.map(|sum| Effect { elements: sum.elements + self.slips, ..sum })
    }
}

impl<T: Tally> Tally for Excess<'_, T> {
    #[inline(always)]
    fn dullness(&self) -> impl Fn(Slip) -> bool {
        let (bar, max_ulp, noise) = (self.bar, self.max_ulp, self.noise.most_explained());
        let (exceeds, is_dull) = (self.excess(), self.rest.dullness());
        #[inline(always)]
        move |slip| {
            let is_no_record = (slip.ulp <= max_ulp) & bar.clears(slip);
            (is_no_record | !exceeds(slip)) & (slip.ulp > noise) & is_dull(slip)
        }
    }

    #[inline(always)]
    fn excess(&self) -> impl Fn(Slip) -> bool {
        let (max_ulp, bound) = (self.options.max_ulp, self.options.bound());
        // No slip is at a distance of zero.
        let [atol, rtol] = bound.unwrap_or_default();
        #[inline(always)]
        move |slip| (slip.ulp > max_ulp) & (slip.distance > atol + rtol * slip.first)
    }

    fn count(&mut self, dull: Dull) {
        self.slips += dull.exceeding;
        self.rest.count(dull);
    }

    #[inline(never)]
    fn add(&mut self, index: usize, a: Number, b: Number) {
        let ulp = ulps(a, b);
        if self.noise.explains(index, ulp) {
            return self.within_noise += 1;
        }
        self.rest.add(index, a, b);
        if !self.options.tolerates(a, b, ulp) {
            let (change, error) = (Change::between(a, b), self.scale.error(a, b));
            let own = Effect::of_element(change, ulp, a.distance_to(b), error);
            let sum = self.sum.insert(self.sum.map_or(own, |sum| sum.and(own)));
            (self.bar, self.max_ulp) = (Bar::at(sum.gravity(), self.scale), sum.max_ulp);
        }
    }
}

/// It keeps nothing.
impl Tally for () {
    #[inline(always)]
    fn dullness(&self) -> impl Fn(Slip) -> bool {
        |_| true
    }

    fn add(&mut self, _: usize, _: Number, _: Number) {}
}
