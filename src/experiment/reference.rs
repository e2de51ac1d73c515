//! Which variant is nearer to the user's known answer.

use std::cmp::Ordering;

use serde::Serialize;

use crate::launch::{Buffer, Element, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Nearer {
    Fused,
    Split,
    Neither,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The one with fewer `non_finite` errors, or else with the smaller `rms_error`.
    pub nearer: Nearer,
    pub fused: Errors,
    pub split: Errors,
}

/// One variant against the reference.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Errors {
    /// Elements in which it is nearer than the other variant.
    pub nearer_elements: usize,
    /// Elements in which a NaN or an infinity stands against another value. The errors below leave
    /// them out.
    pub non_finite: usize,
    pub max_abs_error: f64,
    pub rms_error: f64,
}

impl Accuracy {
    /// The reference has as many elements as the two runs, but may be of a wider type.
    pub(super) fn new(reference: &Buffer, element: Element, fused: &[u8], split: &[u8]) -> Self {
        let count = reference.count();
        let error = |run: &[u8], index| {
            error(element.read(run, index), reference.element().read(reference.bytes(), index))
        };
        let measure = |run, other| {
            let errors =
                || (0..count).map(|index| error(run, index)).filter(|error| error.is_finite());
            let finite = errors().count();
            let max_abs_error = errors().fold(0.0, f64::max);
            // Scaled, so that the squares neither overflow nor vanish.
            let scale = max_abs_error.max(f64::MIN_POSITIVE);
            let squares = errors().fold(0.0, |sum, error| sum + (error / scale).powi(2));
            Errors {
                nearer_elements: (0..count).filter(|&n| error(run, n) < error(other, n)).count(),
                non_finite: count - finite,
                max_abs_error,
                rms_error: scale * (squares / finite.max(1) as f64).sqrt(),
            }
        };
        let (fused, split) = (measure(fused, split), measure(split, fused));
        let order = (fused.non_finite.cmp(&split.non_finite))
            .then(fused.rms_error.total_cmp(&split.rms_error))
            .then(split.nearer_elements.cmp(&fused.nearer_elements));
        let nearer = match order {
            Ordering::Less => Nearer::Fused,
            Ordering::Greater => Nearer::Split,
            Ordering::Equal => Nearer::Neither,
        };
        Self { nearer, fused, split }
    }
}

/// Infinite where a NaN or an infinity stands against another value.
fn error(value: Number, expected: Number) -> f64 {
    let (x, y) = (value.to_f64(), expected.to_f64());
    if x.is_finite() && y.is_finite() {
        value.distance_to(expected)
    } else if x == y || x.is_nan() && y.is_nan() {
        0.0
    } else {
        f64::INFINITY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accuracy(reference: [f64; 2], fused: [f32; 2], split: [f32; 2]) -> Accuracy {
        let reference =
            Buffer::new(Element::F64, reference.map(f64::to_le_bytes).concat()).unwrap();
        let [fused, split] = [fused, split].map(|run| run.map(f32::to_le_bytes).concat());
        Accuracy::new(&reference, Element::F32, &fused, &split)
    }

    #[test]
    fn a_wider_reference_decides_between_neighbours() {
        let near = 1.0 + 0.75 * f64::from(f32::EPSILON);
        assert_eq!(accuracy([near, 0.0], [1.0, 0.0], [1f32.next_up(), 0.0]).nearer, Nearer::Split);
        let exact = accuracy([0.0, 0.0], [1.0, 7.0], [1.0, 7.0]);
        assert_eq!(exact.nearer, Nearer::Neither);
        assert!((exact.fused.rms_error - 5.0).abs() < 1e-12);
    }

    #[test]
    fn a_stray_nan_outweighs_any_error_and_an_expected_one_is_none() {
        assert_eq!(accuracy([1.0, 1.0], [1e9, 1e9], [1.0, f32::NAN]).nearer, Nearer::Fused);
        assert_eq!(accuracy([1.0, f64::NAN], [1.0, 1.0], [1.0, f32::NAN]).nearer, Nearer::Split);
    }
}
