//! Experiments on a [`subject::Subject`]: how its results differ when split, and a search for the
//! sites that are responsible. `compare` is their public face.

mod array;
mod baseline;
mod bisect;
mod change;
mod comparison;
mod diff;
mod effect;
mod error;
mod evidence;
mod kernel;
mod locate;
mod noise;
mod oracle;
mod own_test;
mod reference;
mod remark;
mod scale;
mod search;
mod slip;
mod subject;
mod truth;
mod variables;
mod verdict;
pub mod whole;

use std::sync::mpsc::Sender;

pub use bisect::{Bisection, CulpritSet, Granularity};
pub use change::{Change, UNBOUNDED};
pub use comparison::Comparison;
pub use diff::{Bin, BufferDiff, NearZero, Pair};
pub use effect::Effect;
pub use error::CompareError;
pub use kernel::{bisect, compare};
pub use own_test::{TestResult, bisect_with};
pub use reference::{Accuracy, Errors, Nearer};
pub use remark::Remark;
#[cfg(test)]
pub(crate) use truth::shadowing;
pub use truth::{
    Correctness, Divergence, Ground, Location, Loss, LossCause, Shadowed, Truth, WrongInKind,
};
pub use verdict::{Doubt, UnsetVariable, Verdict};

use crate::launch::{Buffer, Number};
pub use crate::pipeline::Tripwire;
use crate::pipeline::{Split, SplitOptions, split};
use crate::select::{Selection, Site};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Which sites to split, and how. Where there is a launch, it names the kernel.
    pub split: SplitOptions,
    /// Two values agree if they are at most this many units in the last place apart.
    pub max_ulp: u64,
    /// They also agree if `|split - fused| <= atol + rtol * |fused|`, where either is given.
    pub atol: Option<f64>,
    pub rtol: Option<f64>,
    /// Known answers, each with its parameter's position.
    pub references: Vec<(usize, Buffer)>,
    /// Whether a comparison also finds the [`Truth`], for which it needs the emulator.
    pub truth: bool,
    /// Whether that keeps the true content of one kernel's buffers.
    pub true_values: bool,
    pub by: Granularity,
    /// Stops a bisection after this many sets of culprits.
    pub max_sets: Option<usize>,
    /// Is sent each set of culprits as soon as it is confirmed.
    pub announce: Option<Sender<Vec<Site>>>,
}

impl Options {
    fn has_tolerance(&self) -> bool {
        self.max_ulp > 0 || self.bound().is_some()
    }

    /// For two numbers that are `ulps` apart.
    fn tolerates(&self, fused: Number, split: Number, ulps: u64) -> bool {
        let (size, distance) = (fused.to_f64().abs(), fused.distance_to(split));
        let is_close = |[atol, rtol]: [f64; 2]| size.is_nan() || distance <= atol + rtol * size;
        ulps != UNBOUNDED && (ulps <= self.max_ulp || self.bound().is_some_and(is_close))
    }

    /// `atol` and `rtol`, if either is given.
    #[inline]
    fn bound(&self) -> Option<[f64; 2]> {
        self.atol.or(self.rtol).map(|_| [self.atol, self.rtol].map(Option::unwrap_or_default))
    }
}

/// A run that is about to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// From 1.
    pub number: usize,
    /// How many sites are split in it; 0 for the original.
    pub split: usize,
    /// Set where the code is made to fail, to see whether that is noticed.
    pub tripwire: Option<Tripwire>,
}

fn split_only<'s>(
    input: &[u8],
    sites: impl IntoIterator<Item = &'s Site>,
    options: &SplitOptions,
) -> error::Result<Split> {
    Ok(split(input, &SplitOptions { selection: Selection::exactly(sites), ..options.clone() })?)
}
