//! How right each variant is, and the rule that picks the nearer.

use serde::Serialize;

use crate::emu::shadow::{Findings, Flaw};
use crate::experiment::Nearer;

/// A value that has lost so many bits is grossly wrong.
const GROSS_BITS: f64 = 8.0;

/// What one variant wrote, against its true values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Correctness {
    /// The floating-point values that kernels computed and left in global memory, or printed.
    pub values: u64,
    /// The median of `-log2` of their relative error, which is at most their precision. `None`
    /// without any values, as are the next two.
    pub correct_bits: Option<f64>,
    pub worst_correct_bits: Option<f64>,
    pub mean_bits_lost: Option<f64>,
    /// Those that have lost 8 bits or more.
    pub grossly_wrong: u64,
    pub wrong_in_kind: WrongInKind,
    /// For each whole number of correct bits, from 0 to the greatest precision: how many have it.
    pub histogram: Vec<u64>,
    /// Further values, which compensated arithmetic wrote as the errors of others.
    pub error_terms: u64,
    /// How often a thread decided otherwise than the true values would have.
    pub divergences: u64,
}

/// The values that are something else than their true value is.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct WrongInKind {
    pub nan: u64,
    pub infinity: u64,
    pub sign: u64,
    /// Zero against non-zero.
    pub zero: u64,
}

impl WrongInKind {
    pub fn total(self) -> u64 {
        self.nan + self.infinity + self.sign + self.zero
    }
}

/// What makes a variant the nearer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ground {
    FewerWrongInKind,
    SmallerError,
}

pub(super) fn rounded(bits: f64) -> f64 {
    (bits * 100.0).round() / 100.0
}

impl Correctness {
    pub(super) fn new(findings: &Findings) -> Self {
        let mut grades = Vec::from_iter(findings.grades());
        grades.sort_by_key(|&(_, grade, _)| grade);
        let values: u64 = grades.iter().map(|own| own.2).sum();
        let mut histogram = vec![0; grades.iter().map(|own| own.0 as usize + 1).max().unwrap_or(0)];
        let (mut median, mut below, mut lost, mut grossly_wrong) = (None, 0, 0.0, 0);
        for &(precision, grade, count) in &grades {
            let own = f64::from(precision) - grade.bits();
            histogram[grade.bits() as usize] += count;
            (below, lost) = (below + count, lost + own * count as f64);
            grossly_wrong += if own >= GROSS_BITS { count } else { 0 };
            median = median.or((2 * below >= values).then(|| rounded(grade.bits())));
        }
        let [nan, infinity, sign, zero] = [Flaw::Nan, Flaw::Infinity, Flaw::Sign, Flaw::Zero]
            .map(|own| findings.flaws[own as usize]);
        Self {
            values,
            correct_bits: median,
            worst_correct_bits: grades.first().map(|own| rounded(own.1.bits())),
            mean_bits_lost: (values > 0).then(|| rounded(lost / values as f64)),
            grossly_wrong,
            wrong_in_kind: WrongInKind { nan, infinity, sign, zero },
            histogram,
            error_terms: findings.error_terms,
            divergences: findings.decisions.values().map(|own| own.0).sum(),
        }
    }

    fn has_clearly_fewer_flaws(&self, other: &Self) -> bool {
        let (own, theirs) = (self.wrong_in_kind.total(), other.wrong_in_kind.total());
        let non_finite = |all: &Self| all.wrong_in_kind.nan + all.wrong_in_kind.infinity;
        // Too few for chance to be ruled out, but too grave or too large a share to be noise.
        let stand_out =
            32 * theirs >= other.values || non_finite(self) == 0 && non_finite(other) > 0;
        is_clearly_fewer(own, theirs) || own == 0 && theirs > 0 && stand_out
    }

    fn has_smaller_error(&self, other: &Self) -> bool {
        let Some((own, theirs)) = self.mean_bits_lost.zip(other.mean_bits_lost) else {
            return false;
        };
        theirs - own >= 1.0 + 6.0 / (self.values.min(other.values) as f64).sqrt()
            || is_clearly_fewer(2 * self.grossly_wrong, other.grossly_wrong)
                && 32 * other.grossly_wrong >= other.values
    }
}

/// At most half as many, and by three times what chance would make of equal odds.
fn is_clearly_fewer(few: u64, many: u64) -> bool {
    2 * few <= many && (many - few) as f64 > 3.0 * ((few + many) as f64).sqrt()
}

pub(super) fn nearer(fused: &Correctness, split: &Correctness) -> (Nearer, Option<Ground>) {
    let by = |ground, is_better: fn(&Correctness, &Correctness) -> bool| match (
        is_better(fused, split),
        is_better(split, fused),
    ) {
        (true, false) => Some((Nearer::Fused, Some(ground))),
        (false, true) => Some((Nearer::Split, Some(ground))),
        _ => None,
    };
    by(Ground::FewerWrongInKind, Correctness::has_clearly_fewer_flaws)
        .or_else(|| by(Ground::SmallerError, Correctness::has_smaller_error))
        .unwrap_or((Nearer::Neither, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(
        values: u64,
        [zero, nan]: [u64; 2],
        mean_bits_lost: f64,
        grossly_wrong: u64,
    ) -> Correctness {
        Correctness {
            values,
            mean_bits_lost: Some(mean_bits_lost),
            grossly_wrong,
            wrong_in_kind: WrongInKind { nan, infinity: 0, sign: 0, zero },
            ..Correctness::new(&Findings::default())
        }
    }

    #[test]
    fn only_a_clear_lead_makes_a_winner() {
        let (kind, error) = (Some(Ground::FewerWrongInKind), Some(Ground::SmallerError));
        // The values; then the zeros and NaNs, mean loss and gross errors of the better and the worse.
        for (values, better, worse, ground) in [
            (1000, ([0, 0], 0.1, 0), ([10, 0], 0.1, 0), kind),
            (1000, ([0, 0], 0.1, 0), ([3, 0], 0.1, 0), None),
            (32, ([0, 0], 0.1, 0), ([1, 0], 0.1, 0), kind),
            (1000, ([0, 0], 0.1, 0), ([0, 1], 0.1, 0), kind),
            (100_000, ([600, 0], 0.1, 0), ([1000, 0], 0.1, 0), None),
            (1000, ([0, 0], 9.0, 0), ([100, 0], 2.0, 0), kind),
            (1_000_000, ([0, 0], 0.0, 0), ([0, 0], 0.9, 2000), None),
            (1000, ([0, 0], 10.0, 0), ([0, 0], 11.5, 0), error),
            (1, ([0, 0], 0.0, 0), ([0, 0], 3.0, 0), None),
            (1, ([0, 0], 0.0, 0), ([0, 0], 12.0, 1), error),
            (1000, ([0, 0], 0.1, 1), ([0, 0], 0.7, 50), error),
        ] {
            let [better, worse] = [better, worse].map(|own| written(values, own.0, own.1, own.2));
            let winner = |own| if ground.is_some() { own } else { Nearer::Neither };
            assert_eq!(nearer(&better, &worse), (winner(Nearer::Fused), ground), "{worse:?}");
            assert_eq!(nearer(&worse, &better), (winner(Nearer::Split), ground), "{worse:?}");
        }
    }
}
