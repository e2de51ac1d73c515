//! What a shadowed run has found.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::file::Sample;
use super::tag::{Kind, Origin, PlaceId, Tag};
use crate::emu::lanes::{Mask, Row, each, mask, row};
use crate::emu::vectors::settled;
use crate::isa::Offset;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Line(Arc<str>, u32),
    /// In a function of that mangled name, which has no lines.
    Instruction(String, Offset),
    /// Any of those that there was no number left for.
    Elsewhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Sum,
    Product,
    Fused,
    /// Its operands are the sum of the products, and what that is added to.
    Matrix,
    Conversion,
    Extreme,
    Function(&'static str),
    /// With the operator.
    Comparison(&'static str),
    ToWhole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Both {
    pub real: f64,
    pub truth: f64,
}

impl From<Sample> for Both {
    fn from(sample: Sample) -> Self {
        Self { real: sample.real, truth: sample.truth.high }
    }
}

/// One operation of one thread.
#[derive(Clone, Debug)]
pub struct Case {
    pub operation: Operation,
    pub kind: Kind,
    pub operands: Vec<Both>,
    /// That of a comparison is 0 or 1.
    pub result: Both,
    /// By the result, or for a decision by nothing.
    pub bits_lost: f64,
    /// Where its error came from, unless that was well rounded, and how many bits were lost there.
    pub parent: Option<(Origin, f64)>,
}

/// A number of correct bits, in sixteenths of an octave of the relative error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Grade(u16);

impl Grade {
    const SHIFT: u32 = 48;
    const COUNT: usize = 1024;

    /// For an error of at most 1.
    #[inline(always)]
    fn of(error: f64) -> Self {
        Self(((1f64.to_bits() - error.to_bits()) >> Self::SHIFT) as u16)
    }

    #[inline(always)]
    fn whole(bits: u32) -> Self {
        Self((bits << (52 - Self::SHIFT)) as u16)
    }

    pub fn bits(self) -> f64 {
        0.0 - f64::from_bits(1f64.to_bits() - (u64::from(self.0) << Self::SHIFT)).log2()
    }
}

/// How a value can be wrong in kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Nan,
    Infinity,
    Sign,
    Zero,
}

/// A value that has lost fewer is not traced to a line.
const TRACED_BITS: u32 = 3;
const KINDS: [Kind; 4] = [Kind::Float, Kind::Double, Kind::Half, Kind::Bfloat];

#[derive(Default)]
pub struct Findings {
    /// By kind and grade: how many values were written. Empty until one is.
    grades: Vec<u64>,
    /// By [`Flaw`].
    pub flaws: [u64; 4],
    /// Those that were written, which have no grade.
    pub error_terms: u64,
    pub lost_terms: BTreeMap<PlaceId, u64>,
    /// How many values that were written, or that tipped a decision, have their error from there.
    pub losses: FxHashMap<(Origin, Kind, Grade), u64>,
    /// The first of each.
    pub cases: BTreeMap<Origin, Case>,
    /// By place, and whether it is a comparison: how often the shadow differed, and the first time.
    pub decisions: BTreeMap<(PlaceId, bool), (u64, Case)>,
}

#[inline(always)]
fn grade(kind: Kind, sample: Sample) -> Result<Grade, Flaw> {
    let (real, truth, best) = (sample.real, sample.truth.high, Grade::whole(kind.precision()));
    let error = sample.error().abs() / truth.abs().max(kind.least_normal());
    match () {
        () if error < 0.5 && truth != 0.0 => Ok(Grade::of(error).min(best)),
        () if real == truth || real.is_nan() && truth.is_nan() => Ok(best),
        () if real.is_nan() || truth.is_nan() => Err(Flaw::Nan),
        () if real.is_infinite() || truth.is_infinite() => Err(Flaw::Infinity),
        () if real == 0.0 || truth == 0.0 => Err(Flaw::Zero),
        () if (real < 0.0) != (truth < 0.0) => Err(Flaw::Sign),
        () => Ok(Grade::of(error.min(1.0))),
    }
}

impl Findings {
    /// Takes in a value that was written.
    #[inline(always)]
    pub(super) fn judge(&mut self, kind: Kind, sample: Sample) {
        let graded = match sample.tag {
            tag if tag.is_lost_term() => {
                *self.lost_terms.entry(tag.origin().place).or_default() += 1;
                Err(Flaw::Zero)
            }
            tag if tag.is_error_term() && sample.real.is_finite() => return self.error_terms += 1,
            _ => grade(kind, sample),
        };
        let grade = graded.unwrap_or_else(|flaw| {
            self.flaws[flaw as usize] += 1;
            Grade(0)
        });
        self.counts(kind)[usize::from(grade.0)] += 1;
        self.trace(kind, grade, sample.tag);
    }

    /// Takes in those of the lanes that are near to their shadows, and gives the others. `errors`
    /// and `truths` are what [`Sample`] would give.
    #[inline(always)]
    pub(super) fn judge_near(
        &mut self,
        kind: Kind,
        lanes: Mask,
        [errors, truths]: [&Row<f64>; 2],
        tags: &Row<Tag>,
    ) -> Mask {
        let (least, best) = (kind.least_normal(), Grade::whole(kind.precision()));
        // What is not near gets the grade of an error of 1.
        let errors = row(|n| {
            let size = truths[n].abs();
            let error = errors[n].abs() / if size > least { size } else { least };
            if (error < 0.5) & (size > 0.0) | (errors[n] == 0.0) { error } else { 1.0 }
        });
        let errors = settled(&errors);
        let grades = row(|n| u32::from(Grade::of(errors[n]).0).min(best.0.into()));
        let grades = settled(&grades);
        let near = lanes & mask(|n| (grades[n] != 0) & !tags[n].is_error_term());
        let counts = self.counts(kind);
        // Most have all their bits, and each would wait for the count of the last.
        let whole = near & mask(|n| grades[n] == u32::from(best.0));
        counts[usize::from(best.0)] += u64::from(whole.count_ones());
        for n in each(near & !whole) {
            counts[grades[n] as usize % Grade::COUNT] += 1;
        }
        let traced = Grade::whole(kind.precision() - TRACED_BITS).0.into();
        for n in each(near & mask(|n| grades[n] <= traced)) {
            self.trace(kind, Grade(grades[n] as u16), tags[n]);
        }
        lanes & !near
    }

    /// By grade.
    #[inline(always)]
    fn counts(&mut self, kind: Kind) -> &mut [u64] {
        if self.grades.is_empty() {
            self.grades.resize((Kind::Bfloat as usize + 1) * Grade::COUNT, 0);
        }
        &mut self.grades[kind as usize * Grade::COUNT..][..Grade::COUNT]
    }

    #[inline(always)]
    fn trace(&mut self, kind: Kind, grade: Grade, tag: Tag) {
        if grade <= Grade::whole(kind.precision() - TRACED_BITS) && !tag.is_lost_term() {
            *self.losses.entry((tag.origin(), kind, grade)).or_default() += 1;
        }
    }

    /// Takes in a value that made the run decide otherwise than its shadow would.
    pub(super) fn tipped(&mut self, kind: Kind, sample: Sample) {
        self.trace(kind, grade(kind, sample).unwrap_or(Grade(0)), sample.tag);
    }

    /// Each precision and grade that values were written with, and how many were.
    pub fn grades(&self) -> impl Iterator<Item = (u32, Grade, u64)> {
        KINDS.into_iter().flat_map(move |kind| {
            let counts = self.grades.iter().skip(kind as usize * Grade::COUNT).take(Grade::COUNT);
            let counts = (0..).zip(counts).filter(|&(_, &count)| count != 0);
            counts.map(move |(grade, &count)| (kind.precision(), Grade(grade), count))
        })
    }

    /// Takes in what was found later.
    pub(super) fn add(&mut self, later: Self) {
        self.grades.resize(self.grades.len().max(later.grades.len()), 0);
        self.grades.iter_mut().zip(later.grades).for_each(|(own, more)| *own += more);
        self.flaws.iter_mut().zip(later.flaws).for_each(|(own, more)| *own += more);
        self.error_terms += later.error_terms;
        for (place, count) in later.lost_terms {
            *self.lost_terms.entry(place).or_default() += count;
        }
        for (loss, count) in later.losses {
            *self.losses.entry(loss).or_default() += count;
        }
        for (origin, case) in later.cases {
            self.cases.entry(origin).or_insert(case);
        }
        for (place, (count, case)) in later.decisions {
            self.decisions.entry(place).or_insert((0, case)).0 += count;
        }
    }
}
