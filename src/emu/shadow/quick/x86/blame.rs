//! The rules of `tag` for a whole warp.
//!
//! They work on the high half of a tag, so an inaccuracy is the upper of two bytes.

use super::lanes::{Doubles, Width, Words};
use super::shorts::Shorts;
use crate::emu::lanes::{Mask, Row};
use crate::emu::shadow::file::Samples;
use crate::emu::shadow::tag::{NOISE, STEPS, Seal, Tag, WORST};

pub const INACCURACY_SHIFT: i32 = Tag::INACCURACY_SHIFT as i32 - 16;
const MARK_SHIFT: i32 = Tag::MARK_SHIFT as i32 - 16;
const MARK: u16 = 31 << MARK_SHIFT;
const ERROR_TERM: u16 = (Tag::ERROR_TERM >> 16) as u16;

/// The low halves of tags, and their high halves.
pub type Tags<V> = [Shorts<V>; 2];

/// An inaccuracy, or a difference of two.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn steps<V: Width>(v: V, count: i32) -> Shorts<V> {
    Shorts::splat(v, (count << INACCURACY_SHIFT) as u16)
}

/// As `size_of_high`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sizes_of_highs<V: Width>(words: Words<V>) -> Shorts<V> {
    words.highs().up(1).down(3)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sizes<V: Width>(values: Doubles<V>) -> Shorts<V> {
    sizes_of_highs(values.high_words())
}

/// As `inaccuracy`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn inaccuracies<V: Width>(v: V, errors: Shorts<V>, truths: Shorts<V>) -> Shorts<V> {
    let (none, worst) = (Shorts::splat(v, 0), Shorts::splat(v, WORST as u16));
    let relative = (errors + Shorts::splat(v, WORST as u16 + 1) - truths).min(worst);
    errors.equals(none).select(none, relative.up(INACCURACY_SHIFT))
}

/// As [`Tag::worse`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn worse<V: Width>(first: Words<V>, second: Words<V>) -> Words<V> {
    let (old, new) = (
        first.shifted_unsigned(Tag::INACCURACY_SHIFT),
        second.shifted_unsigned(Tag::INACCURACY_SHIFT),
    );
    new.above(old).select(second, first)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn is_plain<V: Width>(v: V, high: Shorts<V>) -> Shorts<V> {
    (high & Shorts::splat(v, ERROR_TERM)).equals(Shorts::splat(v, 0))
}

/// As `culprit`, from the sizes of the errors of a sum and of its second term. These have `bit`
/// steps to a bit.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn culprits<V: Width>(
    v: V,
    [first, second]: [Tags<V>; 2],
    [sum, own]: [Shorts<V>; 2],
    bit: i32,
) -> Tags<V> {
    let bit = Shorts::splat(v, bit as u16);
    let is_second =
        (is_plain(v, second[1]) | (sum + bit).at_least(own)).unless(sum.at_least(own + bit));
    [is_second.select(second[0], first[0]), is_second.select(second[1], first[1])]
}

/// An operation, as it tags the results of some lanes.
#[derive(Clone, Copy)]
pub struct Tagging<'a, V> {
    pub v: V,
    pub seal: &'a Seal,
    /// These two are as in the seal, but quicker where they are constants.
    pub floor: i32,
    pub is_error_term: bool,
    /// A bit for each mark that has its case.
    pub known: u32,
    /// A test for the lanes.
    pub among: Shorts<V>,
}

impl<'a, V: Width> Tagging<'a, V> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(v: V, seal: &'a Seal, floor: i32, known: u32, lanes: Mask) -> Self {
        Self {
            v,
            seal,
            floor,
            is_error_term: seal.is_error_term,
            known,
            among: Shorts::spread(v, lanes),
        }
    }

    /// Whether the test holds in any of the lanes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn any(self, test: Shorts<V>) -> bool {
        (test & self.among).any()
    }

    /// Whether a result that is rounded once has its case.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn knows_rounding(self) -> bool {
        self.known >> (self.floor / 8) & 1 != 0
    }

    /// A test for what no longer counts as rounded once.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_unclean(self, inaccuracies: Shorts<V>) -> Shorts<V> {
        inaccuracies.at_least(steps(self.v, self.floor + NOISE + 1))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn rounded(self) -> Words<V> {
        Words::splat(self.v, self.seal.rounded.0 as i32)
    }

    /// The one tag of all lanes, if they count as rounded once and that has its case.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn if_rounded(self, inaccuracies: Shorts<V>) -> Option<Words<V>> {
        if self.any(self.is_unclean(inaccuracies)) {
            return None;
        }
        let worst = i32::from((inaccuracies & self.among).most()) >> INACCURACY_SHIFT;
        let tag = self.seal.rounded.with_inaccuracy(worst.min(self.floor));
        if worst == 0 || self.knows_rounding() {
            Some(Words::splat(self.v, tag.0 as i32))
        } else {
            None
        }
    }

    /// As the general `Tagging::one`. Also gives a test for the lanes whose tag has no case yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tags(self, inaccuracy: Shorts<V>, parents: Tags<V>) -> (Tags<V>, Shorts<V>) {
        self.tags_where(inaccuracy, parents, is_plain(self.v, parents[1]))
    }

    /// The same, given a test for the parents that are no error terms.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tags_where(
        self,
        inaccuracy: Shorts<V>,
        [low, high]: Tags<V>,
        is_plain: Shorts<V>,
    ) -> (Tags<V>, Shorts<V>) {
        let Self { v, seal, floor, known, .. } = self;
        let (floor, before) = (steps(v, floor), high & steps(v, WORST));
        // These two are the least inaccuracies at which it takes over.
        let sudden = before + (before - floor).max(steps(v, 3 * STEPS)).min(steps(v, 6 * STEPS));
        let marked = (high & Shorts::splat(v, MARK)).up(INACCURACY_SHIFT);
        let steady = (before + steps(v, 3)).max(marked + steps(v, 6 * STEPS));
        let clean = floor + steps(v, NOISE);
        let mut is_own = clean.at_least(inaccuracy.min(before))
            | is_plain & inaccuracy.at_least(sudden.min(steady));

        let [own_low, own_high] =
            [Shorts::splat(v, seal.unmarked[0]), Shorts::splat(v, seal.unmarked[1])];
        let (marks, mark) = (inaccuracy.max(floor).down(INACCURACY_SHIFT), Shorts::splat(v, MARK));
        let mut own_high = marks & mark | own_high;
        if self.is_error_term {
            std::hint::cold_path();
            is_own = Shorts::splat(v, u16::MAX);
            own_high = own_high | Shorts::splat(v, ERROR_TERM) & self.is_unclean(inaccuracy);
        }
        let kind = Shorts::splat(v, Tag::KIND as u16);
        let low = is_own.select(own_low, low ^ (low ^ own_low) & kind);
        let high = is_own.select(own_high, high).unless(steps(v, WORST)) | inaccuracy;
        ([low, high], is_own & marks.down(MARK_SHIFT).is_not_in(known))
    }

    /// The tags, and a test for the lanes that need a closer look.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tags_and_rare(self, inaccuracy: Shorts<V>, parents: Tags<V>) -> (Words<V>, Shorts<V>) {
        let (v, (tags, is_new)) = (self.v, self.tags(inaccuracy, parents));
        let is_lost = inaccuracy.equals(steps(v, WORST)) & is_plain(v, tags[1]);
        (
            Words::joined(tags),
            (is_new.unless(inaccuracy.equals(steps(v, 0))) | is_lost) & self.among,
        )
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn error_sizes<V: Width>(v: V, own: &Samples) -> Shorts<V> {
    let (reals, highs) = (Doubles::load(v, &own.reals), Doubles::load(v, &own.cells.values));
    sizes(reals - highs - Doubles::load(v, &own.lows))
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn samples<V: Width>(
    v: V,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    parents: &Row<Tag>,
    addend: Option<&Samples>,
    result: &mut Samples,
) -> Mask {
    let tagging = Tagging::new(v, seal, seal.rounded.inaccuracy(), known, lanes);
    let (errors, truths) = (error_sizes(v, result), sizes(Doubles::load(v, &result.cells.values)));
    let inaccuracies = inaccuracies(v, errors, truths);
    if let Some(tags) = tagging.if_rounded(inaccuracies) {
        tags.store(&mut result.cells.tags);
        return 0;
    }
    let mut parents = Words::load(v, parents).split();
    if let Some(addend) = addend {
        let terms = [parents, Words::load(v, &addend.cells.tags).split()];
        parents = culprits(v, terms, [errors, error_sizes(v, addend)], STEPS);
    }
    let (tags, is_rare) = tagging.tags_and_rare(inaccuracies, parents);
    tags.store(&mut result.cells.tags);
    is_rare.mask()
}
