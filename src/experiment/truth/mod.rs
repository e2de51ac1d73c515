//! Which variant is nearer to exact arithmetic, and where bits are lost.
//!
//! Each variant runs once more in the emulator, which then shadows every value in higher precision.

mod cause;
mod correctness;
mod lines;
mod runs;

use serde::Serialize;

pub use cause::{LossCause, Shadowed};
pub use correctness::{Correctness, Ground, WrongInKind};
pub use lines::{Divergence, Location, Loss};
pub(crate) use runs::shadowing;
pub(super) use runs::{devices_for, of_kernel};

use super::{Nearer, Remark};
use crate::emu::shadow::Record;

pub(super) const UNFINISHED: &str = "which variant is right is not known, since one did not finish";

/// Both variants against the same computation in at least twice the precision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Truth {
    pub nearer: Nearer,
    /// Why, unless it is neither.
    pub ground: Option<Ground>,
    pub fused: Correctness,
    pub split: Correctness,
    /// Where correct bits are lost that reach something written or tip a decision, the worst first.
    /// A line that only decides otherwise than it should has lost one.
    pub lines: Vec<Loss>,
    /// Where the true values would have taken another branch, or come to another whole number.
    pub divergences: Vec<Divergence>,
    /// The true content of each of [`Launch::buffers`](crate::launch::Launch::buffers), if
    /// [`Options::true_values`](super::Options::true_values) asks for it.
    #[serde(skip)]
    pub values: Vec<Vec<f64>>,
}

impl Truth {
    /// `records` are those of the fused and the split run. Also gives what the user should know.
    pub(super) fn new(records: [&Record; 2]) -> (Self, Vec<Remark>) {
        let [fused, split] = records.map(|own| Correctness::new(&own.findings));
        let (nearer, ground) = correctness::nearer(&fused, &split);
        let divergences = lines::divergences(records);
        let lines = lines::losses(records, &divergences);
        let mut remarks = Vec::from_iter(records[1].findings.lost_terms.keys().map(|&own| {
            let place = Location::new(records[1].place(own));
            format!(
                "{place} computes the rounding error of a product, which splitting turns into zero"
            )
        }));
        remarks.sort();
        if lines.iter().any(|own| own.location.file.is_none()) {
            remarks.push(
                "without line tables, losses are named by instruction; build with `-lineinfo`"
                    .into(),
            );
        }
        let truth = Self { nearer, ground, fused, split, lines, divergences, values: Vec::new() };
        (truth, remarks.into_iter().map(Remark::from).collect())
    }
}

#[cfg(test)]
mod tests;
