//! How much a difference matters.
//!
//! By relative error, a change of 1e-30 near zero would outrank everything. By absolute error, a
//! cancellation that loses all digits would rank below a last bit. So a value that is smaller than
//! those around it is measured against the geometric mean of its size and theirs.

use super::array::Array;
use super::slip::{Slip, Tally, larger, sift};
use crate::launch::{Element, Kind, Number, Outcome};

/// How many elements of an array are looked at to find its typical size.
const SAMPLES: usize = 1 << 12;
/// Beside values that differ too, those smaller by this factor are never typical.
const DWARFED: f64 = 1e-6;
/// Below this share of a typical value's last place, a value counts as near zero.
const NEAR_ZERO: f64 = 1e-4;

/// The size of an array's typical value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scale(pub f64);

impl Scale {
    /// One for each array. Only those of `differing` are not the same in both runs.
    pub fn of_all<'a>(
        arrays: &[Array],
        differing: impl Iterator<Item = &'a Array>,
        fused: &Outcome,
        split: &Outcome,
    ) -> Vec<Self> {
        let mut largest = Largest(0.0);
        for array in differing.filter(|array| array.element().kind() == Kind::Float) {
            sift(array.element(), array.after(fused), array.after(split), &mut largest);
        }
        let scale = |array: &Array| {
            let own = Self::upper_quartile(array.element(), array.after(fused), array.after(split));
            Self(own.0.max(largest.0 * DWARFED))
        };
        arrays.iter().map(scale).collect()
    }

    pub fn upper_quartile(element: Element, fused: &[u8], split: &[u8]) -> Self {
        let count = fused.len() / element.size();
        // An odd step does not keep to one field of interleaved vectors.
        let indices = (0..count).step_by((count / SAMPLES) | 1);
        Self::among(indices.map(|n| (element.read(fused, n), element.read(split, n))))
    }

    pub fn among(pairs: impl Iterator<Item = (Number, Number)>) -> Self {
        let floats = pairs.filter(|(a, _)| a.element.kind() == Kind::Float);
        let mut sizes: Vec<_> = floats.filter_map(|(a, b)| size(a, b)).collect();
        Self(match sizes.len() {
            0 => 0.0,
            count => *sizes.select_nth_unstable_by(count * 3 / 4, f64::total_cmp).1,
        })
    }

    /// From 0, for the two zeros or a NaN, to 2. Another integer counts as 1.
    #[inline(always)]
    pub fn error(self, a: Number, b: Number) -> f64 {
        match size(a, b) {
            _ if a.element.kind() != Kind::Float => 1.0,
            Some(size) => (a.distance_to(b) / size).min(2.0) * (size / self.0).min(1.0).sqrt(),
            None if a.to_f64().is_infinite() && a.to_f64() == -b.to_f64() => 2.0,
            None => 0.0,
        }
    }

    #[inline(always)]
    pub fn is_near_zero(self, a: Number, b: Number) -> bool {
        size(a, b).is_some_and(|size| size < self.near_zero(a.element))
    }

    /// The size below which a value counts as near zero.
    pub fn near_zero(self, element: Element) -> f64 {
        if element.kind() != Kind::Float {
            return 0.0;
        }
        let one = element.round(1.0);
        let last_place = Number { bits: one.bits + 1, ..one }.to_f64() - 1.0;
        self.0 * last_place * NEAR_ZERO
    }
}

/// The size of the largest value that differs.
struct Largest(f64);

impl Tally for Largest {
    #[inline(always)]
    fn dullness(&self) -> impl Fn(Slip) -> bool {
        let largest = self.0;
        move |slip| slip.size <= largest
    }

    fn add(&mut self, _: usize, a: Number, b: Number) {
        self.0 = larger(self.0, size(a, b).unwrap_or(0.0));
    }
}

/// The larger magnitude, if both are finite and one is not zero.
#[inline(always)]
fn size(a: Number, b: Number) -> Option<f64> {
    let (a, b) = (a.to_f64().abs(), b.to_f64().abs());
    (a < f64::INFINITY && b < f64::INFINITY && larger(a, b) > 0.0).then(|| larger(a, b))
}
