//! The original's results, and the measures by which a variant's are held against them.

use super::Options;
use super::array::Array;
use super::change::{Change, ulps};
use super::effect::Effect;
use super::noise::Noise;
use super::scale::Scale;
use crate::launch::Outcome;

pub(super) struct Baseline {
    pub arrays: Vec<Measured>,
}

pub(super) struct Measured {
    pub array: Array,
    pub noise: Noise,
    pub scale: Scale,
}

impl Baseline {
    /// `noise` has an item for each array. `split` is the run with all sites split.
    pub fn new(arrays: Vec<Array>, noise: Vec<Noise>, fused: &Outcome, split: &Outcome) -> Self {
        let scales = Scale::of_all(&arrays, fused, split);
        let measured = arrays.into_iter().zip(noise).zip(scales);
        Self {
            arrays: measured
                .map(|((array, noise), scale)| Measured { array, noise, scale })
                .collect(),
        }
    }

    /// The elements of `other` that are further away than the tolerance, and than noise explains.
    pub fn effect(&self, fused: &Outcome, other: &Outcome, options: &Options) -> Option<Effect> {
        let effects = self.arrays.iter().flat_map(|Measured { array, noise, scale }| {
            array.differences(fused, other).filter_map(|(index, a, b)| {
                let ulp = ulps(a, b);
                let counts = !options.tolerates(a, b, ulp) && !noise.explains(index, ulp);
                counts.then(|| {
                    Effect::of_element(
                        Change::between(a, b),
                        ulp,
                        a.distance_to(b),
                        scale.error(a, b),
                    )
                })
            })
        });
        effects.reduce(Effect::and)
    }
}
