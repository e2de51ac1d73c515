//! Blending and tagging whole rows.
//!
//! Loops over doubles and over words are kept apart, or the compiler fills only half of each vector.

use super::file::Samples;
use super::tag::{NOISE, Stamp, Tag, WORST, culprit, inaccuracy, size_of_high};
use crate::emu::lanes::{ALL, LANES, Mask, Row};
use crate::emu::vectors::{Portable, Vectors, settled};

/// For each four lanes: all ones in those that are in a mask.
const SPREAD: [[u64; 4]; 16] = {
    let (mut all, mut n) = ([[0; 4]; 16], 0);
    while n < 64 {
        all[n / 4][n % 4] = ((n as u64 / 4) >> (n % 4) & 1).wrapping_neg();
        n += 1;
    }
    all
};

/// A choice by lane would compile to masked stores, which are slow.
#[inline(always)]
pub fn blend(into: &mut Row<f64>, chosen: &Row<f64>, lanes: Mask) {
    let (into, chosen) = (into.as_chunks_mut::<4>().0, chosen.as_chunks::<4>().0);
    for (n, (own, new)) in into.iter_mut().zip(chosen).enumerate() {
        let (wanted, [old, new]) = (SPREAD[(lanes >> (4 * n)) as usize % 16], [*own, *new]);
        for k in 0..4 {
            own[k] = f64::from_bits(old[k].to_bits() & !wanted[k] | new[k].to_bits() & wanted[k]);
        }
    }
}

#[inline(always)]
pub fn blend_tags(into: &mut Row<Tag>, chosen: &Row<Tag>, lanes: Mask) {
    let wanted: [u32; LANES] = bytemuck::cast(row_of_fours(lanes));
    for n in 0..LANES {
        into[n].0 = into[n].0 & !wanted[n] | chosen[n].0 & wanted[n];
    }
}

#[inline(always)]
fn row_of_fours(lanes: Mask) -> [[u32; 4]; LANES / 4] {
    const WORDS: [[u32; 4]; 16] = {
        let (mut all, mut n) = ([[0; 4]; 16], 0);
        while n < 64 {
            all[n / 4][n % 4] = SPREAD[n / 4][n % 4] as u32;
            n += 1;
        }
        all
    };
    let mut all = [[0; 4]; LANES / 4];
    for (n, own) in all.iter_mut().enumerate() {
        *own = WORDS[(lanes >> (4 * n)) as usize % 16];
    }
    all
}

#[inline(always)]
pub fn highs(v: impl Vectors, values: &Row<f64>) -> Row {
    v.unzip(bytemuck::cast(*values))[1]
}

/// An operation, as it tags one row of results.
#[derive(Clone, Copy)]
pub struct Tagging {
    pub stamp: Stamp,
    pub is_error_term: bool,
    /// A bit for each mark that has its case.
    pub known: u32,
    pub lanes: Mask,
}

impl Tagging {
    /// The tag of a result, and a bit that is set if it has no case yet.
    #[inline(always)]
    pub fn one(self, inaccuracy: i32, parent: Tag) -> (Tag, u32) {
        let Self { stamp, is_error_term, known, .. } = self;
        let own = stamp.own(inaccuracy);
        let is_own = is_error_term | stamp.takes_over(inaccuracy, parent);
        let own = if is_error_term & (inaccuracy > stamp.floor + NOISE) {
            own.as_error_term()
        } else {
            own
        };
        let tag = if is_own { own } else { stamp.inherited(inaccuracy, parent) };
        (tag, u32::from(is_own & (inaccuracy != 0)) & !known >> own.mark())
    }

    /// Fills in `tags`, and gives the lanes that need a closer look. `parents` are the tags of all
    /// operands but an addend.
    #[inline(always)]
    pub fn all(
        self,
        [truths, errors]: [&Row<f64>; 2],
        parents: &Row<Tag>,
        addend: Option<&Samples>,
        tags: &mut Row<Tag>,
    ) -> Mask {
        let v = Portable;
        let mut highs = [highs(v, settled(truths)), highs(v, settled(errors))];
        if self.lanes != ALL {
            highs[1] = v.and(highs[1], v.spread(self.lanes));
        }
        let [truths, errors] = settled(&highs);
        let (mut inaccuracies, mut worst) = ([0; LANES], 0);
        for n in 0..LANES {
            inaccuracies[n] = inaccuracy(size_of_high(errors[n]), size_of_high(truths[n]));
            worst = worst.max(inaccuracies[n]);
        }
        // With this much room, they all count as rounded once.
        let rounded = self.stamp.own(worst.min(self.stamp.floor));
        if worst <= self.stamp.floor + NOISE
            && (worst == 0 || self.known >> rounded.mark() & 1 != 0)
        {
            *tags = [rounded; LANES];
            return 0;
        }
        let mut parents = *parents;
        if let Some(addend) = addend {
            let own = self::highs(v, settled(&addend.errors()));
            let (own, tags) = (settled(&own), &addend.cells.tags);
            for n in 0..LANES {
                parents[n] =
                    culprit(size_of_high(errors[n]), parents[n], tags[n], size_of_high(own[n]));
            }
        }
        let mut rare = [0; LANES];
        for n in 0..LANES {
            let (tag, is_new) = self.one(inaccuracies[n], parents[n]);
            (tags[n], rare[n]) =
                (tag, is_new | u32::from((inaccuracies[n] == WORST) & !tag.is_error_term()));
        }
        !v.equal(*settled(&rare), v.splat(0))
    }
}
