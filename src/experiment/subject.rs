//! What an experiment is made on.

use super::error::Result;
use super::{Effect, Verdict};
use crate::device::Abort;
use crate::select::Site;

/// Something that can be run with any of its sites split, and gives results to compare: one kernel,
/// a whole program, or the user's own test. A search knows no more of it than this.
pub(super) trait Subject {
    fn sites(&self) -> &[Site];

    /// Whether the same code always gives the same results.
    fn is_deterministic(&self) -> bool;

    /// How many runs it has made.
    fn runs(&self) -> usize;

    /// Runs the original, and the variant with all sites split.
    fn survey(&mut self) -> Result<Survey>;

    /// Runs the variant with just these of its sites split, against the last survey's original.
    fn vary(&mut self, sites: &[usize]) -> Result<Option<Finding>>;

    /// The first of these variants is about to be asked for, and the others are likely to be. It may
    /// run them side by side. Only those that are asked for count as runs.
    fn foresee(&mut self, _variants: Vec<Vec<usize>>) {}
}

pub(super) struct Survey {
    pub verdict: Verdict,
    /// What splitting all sites did, if the verdict is that it differs.
    pub finding: Finding,
    /// For each site, whether it can matter alone, if that is known.
    pub ran: Option<Vec<bool>>,
}

/// How a run differed from the original's.
#[derive(Clone, Debug, Default)]
pub(super) struct Finding {
    /// `None` for a test that only passes or fails.
    pub effect: Option<Effect>,
    pub abort: Option<Abort>,
}

impl Finding {
    pub fn gravity(&self) -> f64 {
        self.effect.map_or(1.0, Effect::gravity)
    }
}
