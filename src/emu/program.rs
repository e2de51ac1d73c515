//! The code of a launch, lowered a section at a time when first reached.

use std::sync::OnceLock;

use super::image::Image;
use super::lower;
use super::number::mufu::Skew;
use super::step::Step;
use crate::isa::Offset;

/// How a run departs from the plain meaning of the code.
#[derive(Clone, Copy, Default)]
pub struct Variation<'a> {
    pub skew: Skew,
    /// By code section, in ascending order: the multiply-adds that round their product too.
    pub rounded_twice: &'a [Vec<Offset>],
}

pub struct Program<'a> {
    pub image: &'a Image<'a>,
    variation: Variation<'a>,
    sections: Vec<OnceLock<Vec<Step>>>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>, variation: Variation<'a>) -> Self {
        Self {
            image,
            variation,
            sections: image.cubin.code().iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn steps(&self, code: usize) -> &[Step] {
        let Self { image, variation, .. } = *self;
        self.sections[code]
            .get_or_init(|| lower::section(image, &image.cubin.code()[code], variation))
    }
}
