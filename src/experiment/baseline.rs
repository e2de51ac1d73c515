//! The original's results, and the measures by which a variant's are held against them.

use super::Options;
use super::array::Array;
use super::effect::{Effect, Excess};
use super::noise::Noise;
use super::scale::Scale;
use super::slip::sift;
use crate::bulk;
use crate::launch::Outcome;

pub(super) struct Baseline {
    pub arrays: Vec<Measured>,
}

pub(super) struct Measured {
    pub array: Array,
    pub noise: Noise,
    pub scale: Scale,
    /// Between the original and the run with all sites split.
    pub differs: bool,
}

impl Baseline {
    /// `noise` has an item for each array. `split` is the run with all sites split.
    pub fn new(arrays: Vec<Array>, noise: Vec<Noise>, fused: &Outcome, split: &Outcome) -> Self {
        let differs = Vec::from_iter(
            arrays.iter().map(|own| !bulk::are_same(own.after(fused), own.after(split))),
        );
        let differing =
            arrays.iter().zip(&differs).filter_map(|(own, &differs)| differs.then_some(own));
        let scales = Scale::of_all(&arrays, differing, fused, split);
        let measured = arrays.into_iter().zip(noise).zip(scales).zip(differs);
        let measured = measured.map(|(((array, noise), scale), differs)| Measured {
            array,
            noise,
            scale,
            differs,
        });
        Self { arrays: measured.collect() }
    }

    /// The elements of `other` that are further away than the tolerance, and than noise explains.
    pub fn effect(&self, fused: &Outcome, other: &Outcome, options: &Options) -> Option<Effect> {
        self.arrays.iter().filter_map(|own| own.effect(fused, other, options)).reduce(Effect::and)
    }
}

impl Measured {
    fn effect(&self, fused: &Outcome, other: &Outcome, options: &Options) -> Option<Effect> {
        let (array, mut excess) = (&self.array, Excess::new(options, &self.noise, self.scale, ()));
        sift(array.element(), array.after(fused), array.after(other), &mut excess);
        excess.total()
    }
}
