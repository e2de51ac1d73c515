//! What splitting some sites does to a run, and how grave that is.

use super::Options;
use super::change::{Change, UNBOUNDED, ulps};
use super::scale::Scale;
use super::slip::{Bar, Slip};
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

/// Adds up the [`Effect`] of an array's elements.
pub(super) struct Excess<'a> {
    options: &'a Options,
    scale: Scale,
    sum: Option<Effect>,
    /// The gravity of that. Of the slips below it, only these two are kept.
    bar: Bar,
    slips: usize,
    max_ulp: u64,
}

impl<'a> Excess<'a> {
    pub fn new(options: &'a Options, scale: Scale) -> Self {
        Self { options, scale, sum: None, bar: Bar::at(0.0, scale), slips: 0, max_ulp: 0 }
    }

    /// Of two numbers with other bits, and their slip if they make one.
    #[inline(always)]
    pub fn add(&mut self, a: Number, b: Number, slip: Option<Slip>) {
        match slip {
            Some(slip) if self.options.tolerates(a, b, slip.ulp) => {}
            Some(slip) if self.bar.clears(slip) => {
                (self.slips, self.max_ulp) = (self.slips + 1, self.max_ulp.max(slip.ulp))
            }
            _ => self.add_any(a, b),
        }
    }

    #[inline(never)]
    fn add_any(&mut self, a: Number, b: Number) {
        let ulp = ulps(a, b);
        if !self.options.tolerates(a, b, ulp) {
            let (change, error) = (Change::between(a, b), self.scale.error(a, b));
            let own = Effect::of_element(change, ulp, a.distance_to(b), error);
            let sum = self.sum.insert(self.sum.map_or(own, |sum| sum.and(own)));
            self.bar = Bar::at(sum.gravity(), self.scale);
        }
    }

    pub fn total(self) -> Option<Effect> {
        let sum = self.sum?;
        let (elements, max_ulp) = (sum.elements + self.slips, sum.max_ulp.max(self.max_ulp));
        Some(Effect { elements, max_ulp, ..sum })
    }
}
