//! What splitting some sites does to a run, and how grave that is.

use super::change::{Change, UNBOUNDED};
use crate::launch::AbortKind;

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
