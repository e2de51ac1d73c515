//! What a selection comes to in one code section.

use std::ops::AddAssign;

use serde::Serialize;

use crate::isa::Offset;
use crate::isa::fused::Precision;
use crate::math::Sequences;

#[derive(Default)]
pub struct Choice {
    /// By offset.
    pub sites: Vec<Chosen>,
    /// Of those sites. Not known before [`Selector::label`](super::Selector::label).
    pub math: Sequences,
    pub fused: StillFused,
}

#[derive(Clone, Copy)]
pub struct Chosen {
    pub offset: Offset,
    pub precision: Precision,
}

impl Choice {
    pub fn offsets(&self) -> Vec<Offset> {
        self.sites.iter().map(|site| site.offset).collect()
    }

    /// Leaves those of the chosen sites fused.
    pub(super) fn keep_math(&mut self, math: Sequences) {
        let mut kept = math.offsets().peekable();
        self.sites.retain(|site| kept.next_if_eq(&site.offset).is_none());
        self.fused.math = math.sites();
    }

    /// Leaves the chosen sites fused after all.
    pub fn skip(&mut self) {
        self.fused.skipped += std::mem::take(&mut self.sites).len();
        self.math = Sequences::default();
    }
}

/// Counts of the fused instructions that remain, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StillFused {
    /// Sites that the selection leaves out, for a reason not counted below.
    pub unselected: usize,
    /// Sites of a precision that was not selected.
    pub f32: usize,
    pub f64: usize,
    pub f16: usize,
    /// Sites that were kept as part of a maths sequence.
    pub math: usize,
    /// Selected sites in kernels that were skipped, by this split or an earlier one.
    pub skipped: usize,
    /// Fused forms that no pair of instructions can replace. They are no sites.
    pub unsplittable: usize,
    /// Floating-point matrix instructions of the tensor cores. They are no sites.
    pub tensor: usize,
}

impl StillFused {
    pub(crate) fn of_precision(&mut self, precision: Precision) -> &mut usize {
        match precision {
            Precision::F32 => &mut self.f32,
            Precision::F64 => &mut self.f64,
            Precision::F16 => &mut self.f16,
        }
    }

    pub(crate) fn sites(&self) -> usize {
        self.unselected + self.f32 + self.f64 + self.f16 + self.math + self.skipped
    }
}

impl AddAssign for StillFused {
    fn add_assign(&mut self, other: Self) {
        self.unselected += other.unselected;
        self.f32 += other.f32;
        self.f64 += other.f64;
        self.f16 += other.f16;
        self.math += other.math;
        self.skipped += other.skipped;
        self.unsplittable += other.unsplittable;
        self.tensor += other.tensor;
    }
}
