//! The rules of `tag` for a whole warp. An inaccuracy is a byte, so one vector holds them all.

use super::bytes::Bytes;
use super::lanes::{Doubles, Width, Words};
use crate::emu::lanes::{ALL, Mask, Row};
use crate::emu::shadow::file::Samples;
use crate::emu::shadow::tag::{NOISE, STEPS, Seal, Tag, WORST};

/// These two are in the third byte of a tag, and the inaccuracy is the fourth.
const MARK: u8 = u8::MAX << (Tag::MARK_SHIFT - 16);
const ERROR_TERM: u8 = (Tag::ERROR_TERM >> 16) as u8;

/// As `size_of_high`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn sizes<V: Width, const N: usize>(values: Doubles<V, N>) -> Words<V, N> {
    (values.high_words() << 1).shifted_unsigned(19)
}

/// Zero but in those lanes.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn only<V: Width>(v: V, lanes: Mask, bytes: Bytes<V>) -> Bytes<V> {
    if lanes == ALL { bytes } else { bytes & Bytes::spread(v, lanes) }
}

/// As `inaccuracy`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn inaccuracies<V: Width>(v: V, lanes: Mask, errors: Words<V>, truths: Words<V>) -> Bytes<V> {
    let relative = errors - truths + Words::splat(v, WORST + 1);
    only(v, lanes, (relative & errors.above(Words::splat(v, 0))).bytes())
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

/// The tags of the operands that the errors came from, in bytes. An untagged one has none.
pub type Parents<V> = Option<[Bytes<V>; 4]>;

/// As `culprit`. `excess` is by how much the error of the second is larger than that of the sum, plus
/// [`STEPS`], and no less than zero.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn culprits<V: Width>(
    v: V,
    first: Parents<V>,
    second: [Bytes<V>; 4],
    excess: Bytes<V>,
) -> [Bytes<V>; 4] {
    let none = Bytes::splat(v, 0);
    let mended =
        (excess - Bytes::splat(v, 2 * STEPS as u8)).min(second[2] & Bytes::splat(v, ERROR_TERM));
    let is_second = mended.equals(none).unless(excess.equals(none));
    let [a, b, c, d] = second;
    match first {
        Some([e, f, g, h]) => [
            is_second.select(a, e),
            is_second.select(b, f),
            is_second.select(c, g),
            is_second.select(d, h),
        ],
        // Only the inaccuracy counts where it is that small.
        None => [a, b, c, d & is_second],
    }
}

/// For [`culprits`], from the sizes of the errors.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn excess<V: Width>(v: V, second: Words<V>, sum: Words<V>) -> Bytes<V> {
    (second - sum + Words::splat(v, STEPS)).bytes()
}

/// Whether they all count as rounded once.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn are_clean<V: Width>(v: V, floor: Bytes<V>, inaccuracies: Bytes<V>) -> bool {
    (inaccuracies - (floor + Bytes::splat(v, NOISE as u8))).is_zero()
}

/// The one tag of all lanes, if they count as rounded once and that has its case.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn if_rounded<V: Width>(
    v: V,
    seal: &Seal,
    known: u32,
    inaccuracies: Bytes<V>,
) -> Option<Words<V>> {
    let [a, b, c, floor] = seal.rounded;
    if !are_clean(v, Bytes::splat(v, floor), inaccuracies) {
        return None;
    }
    let worst = inaccuracies.most();
    match worst == 0 || known >> seal.tag().mark() & 1 != 0 {
        true => Some(Words::splat(v, i32::from_le_bytes([a, b, c, worst.min(floor)]))),
        false => None,
    }
}

/// As `Tagging::one`. Also gives a test for the lanes whose tag has no case yet.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn tags<V: Width>(
    v: V,
    seal: &Seal,
    known: u32,
    inaccuracy: Bytes<V>,
    parents: [Bytes<V>; 4],
) -> ([Bytes<V>; 4], Bytes<V>) {
    macro_rules! all {
        ($byte:expr) => {
            Bytes::splat(v, $byte as u8)
        };
    }
    let ([low, middle, marked, before], floor) = (parents, all!(seal.rounded[3]));
    let clean = floor + all!(NOISE);
    // Differences stop at zero, so these three are zero where they hold.
    let gain = inaccuracy - before;
    let sudden = (before - floor).max(all!(3 * STEPS)).min(all!(6 * STEPS)) - gain;
    let steady = (all!(3) - gain) | (all!(6 * STEPS) - (inaccuracy - (marked & all!(MARK))));
    let rounded = inaccuracy.min(before) - clean;
    let mut is_own = rounded.min(sudden.min(steady) | marked & all!(ERROR_TERM)).equals(all!(0));

    let mut own_marked = inaccuracy.max(floor) & all!(MARK) | all!(seal.rounded[2]) & all!(!MARK);
    if seal.is_error_term {
        std::hint::cold_path();
        is_own = all!(u8::MAX);
        own_marked = own_marked | all!(ERROR_TERM).unless((inaccuracy - clean).equals(all!(0)));
    }
    let (own_low, inherits) = (all!(seal.rounded[0]), all!(Tag::BLAME).unless(is_own));
    let low = low & inherits | own_low.unless(inherits);
    let (middle, marked) =
        (is_own.select(all!(seal.rounded[1]), middle), is_own.select(own_marked, marked));
    ([low, middle, marked, inaccuracy], is_own & own_marked.look_up(known).equals(all!(0)))
}

/// A test for the lanes that need a closer look, from what [`tags`] gave.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn rare<V: Width>(
    v: V,
    [_, _, marked, inaccuracy]: [Bytes<V>; 4],
    is_new: Bytes<V>,
) -> Bytes<V> {
    let (none, is_lost) = (Bytes::splat(v, 0), inaccuracy.equals(Bytes::splat(v, WORST as u8)));
    is_new.unless(inaccuracy.equals(none))
        | is_lost & (marked & Bytes::splat(v, ERROR_TERM)).equals(none)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn error_sizes<V: Width>(v: V, own: &Samples) -> Words<V> {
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
    let (errors, truths) = (error_sizes(v, result), sizes(Doubles::load(v, &result.cells.values)));
    let inaccuracies = inaccuracies(v, lanes, errors, truths);
    if let Some(tags) = if_rounded(v, seal, known, inaccuracies) {
        tags.store(&mut result.cells.tags);
        return 0;
    }
    let mut parents = Words::load(v, parents).split();
    if let Some(addend) = addend {
        let excess = excess(v, error_sizes(v, addend), errors);
        parents = culprits(v, Some(parents), Words::load(v, &addend.cells.tags).split(), excess);
    }
    let (tags, is_new) = tags(v, seal, known, inaccuracies, parents);
    Words::joined(tags).store(&mut result.cells.tags);
    rare(v, tags, is_new).mask()
}
