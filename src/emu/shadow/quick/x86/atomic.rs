//! Atomic sums of floats, in lanes that do not wait for each other.

use super::blame::{self, Tagging};
use super::lanes::{Doubles, Floats, Width, Words};
use crate::emu::lanes::{Mask, Row};
use crate::emu::shadow::file::{Cells, Samples};
use crate::emu::shadow::tag::{Kind, STEPS, Seal, Tag, WORST};

#[cfg_attr(not(debug_assertions), inline(always))]
fn is_normal<V: Width>(v: V, values: Floats<V>) -> Words<V> {
    let least = Words::splat(v, f32::MIN_POSITIVE.to_bits() as i32 - 1);
    values
        .magnitude()
        .above(least)
        .unless(values.magnitude().above(Words::splat(v, f32::MAX.to_bits() as i32)))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn is_ordinary<V: Width>(v: V, values: Floats<V>) -> Words<V> {
    is_normal(v, values) | Words::splat(v, 1).above(values.magnitude())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn add<V: Width>(
    v: V,
    given: &Samples,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    words: &mut Row,
    cells: &mut Cells,
) -> Mask {
    let (terms, olds) = (Doubles::load(v, &given.reals).narrowed(), Floats::load(v, words));
    let sums = olds + terms;
    let is_plain = is_ordinary(v, terms) & is_ordinary(v, olds) & is_ordinary(v, sums);

    let tags = Words::load(v, &cells.tags);
    let kinds = tags & Words::splat(v, Tag::KIND as i32);
    let is_fresh = (kinds ^ Words::splat(v, Kind::Float as i32)).above(Words::splat(v, 0));
    let (fresh, reals) = (is_fresh.highs().mask(), olds.widened());
    let truths = Doubles::in_lanes(fresh, reals, Doubles::load(v, &cells.values));
    let (old_errors, values) =
        (blame::sizes(reals - truths), Doubles::load(v, &given.cells.values) + truths);
    values.store(&mut cells.values);
    sums.bits().store(words);

    let errors = blame::sizes(sums.widened() - values);
    let inaccuracies = blame::inaccuracies(v, errors, blame::sizes(values));
    let terms = [Words::load(v, &given.cells.tags).split(), tags.unless(is_fresh).split()];
    let parents = blame::culprits(v, terms, [errors, old_errors], STEPS);
    let tagging = Tagging::new(v, seal, Kind::Float.floor(), known, lanes);
    let (tags, is_rare) = tagging.tags_and_rare(inaccuracies, parents);
    tags.store(&mut cells.tags);
    let is_lost = inaccuracies.equals(blame::steps(v, WORST));
    lanes & is_plain.highs().unless(is_rare | is_lost).mask()
}
