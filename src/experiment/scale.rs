//! How much a difference matters.
//!
//! By relative error, a change of 1e-30 near zero would outrank everything. By absolute error, a
//! cancellation that loses all digits would rank below a last bit. So a value that is smaller than
//! those around it is measured against the geometric mean of its size and theirs.

use super::array::Array;
use crate::launch::{Kind, Number, Outcome};

/// How many elements of an array are looked at to find its typical size.
const SAMPLES: usize = 1 << 16;
/// Beside values that differ too, those smaller by this factor are never typical.
const DWARFED: f64 = 1e-6;
/// Below this share of a typical value's last place, a value counts as near zero.
const NEAR_ZERO: f64 = 1e-4;

/// The size of an array's typical value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scale(pub f64);

impl Scale {
    /// One for each array.
    pub fn of_all(arrays: &[Array], fused: &Outcome, split: &Outcome) -> Vec<Self> {
        let floats = arrays.iter().filter(|array| array.element().kind() == Kind::Float);
        let differing = floats.flat_map(|array| array.differences(fused, split));
        let largest = differing.filter_map(|(_, a, b)| size(a, b)).fold(0.0, f64::max);
        let scale = |array| Self(upper_quartile(array, fused, split).max(largest * DWARFED));
        arrays.iter().map(scale).collect()
    }

    /// From 0, for the two zeros or a NaN, to 2. Another integer counts as 1.
    pub fn error(self, a: Number, b: Number) -> f64 {
        match size(a, b) {
            _ if a.element.kind() != Kind::Float => 1.0,
            Some(size) => (a.distance_to(b) / size).min(2.0) * (size / self.0).min(1.0).sqrt(),
            None if a.to_f64().is_infinite() && a.to_f64() == -b.to_f64() => 2.0,
            None => 0.0,
        }
    }

    pub fn is_near_zero(self, a: Number, b: Number) -> bool {
        if a.element.kind() != Kind::Float {
            return false;
        }
        let one = a.element.round(1.0);
        let last_place = Number { bits: one.bits + 1, ..one }.to_f64() - 1.0;
        size(a, b).is_some_and(|size| size < self.0 * last_place * NEAR_ZERO)
    }
}

/// The larger magnitude, if both are finite and one is not zero.
fn size(a: Number, b: Number) -> Option<f64> {
    let (a, b) = (a.to_f64().abs(), b.to_f64().abs());
    (a.is_finite() && b.is_finite() && a.max(b) > 0.0).then(|| a.max(b))
}

fn upper_quartile(array: &Array, fused: &Outcome, split: &Outcome) -> f64 {
    let (element, count) = (array.element(), array.before.count());
    let (fused, split) = (array.after(fused), array.after(split));
    // An odd step does not keep to one field of interleaved vectors.
    let indices = (0..count).step_by((count / SAMPLES) | 1);
    let mut sizes: Vec<_> =
        indices.filter_map(|n| size(element.read(fused, n), element.read(split, n))).collect();
    match sizes.len() {
        0 => 0.0,
        count => *sizes.select_nth_unstable_by(count * 3 / 4, f64::total_cmp).1,
    }
}
