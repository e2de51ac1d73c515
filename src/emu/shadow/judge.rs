//! Goes through the values that a launch has left in a page.

use std::ops::Range;

use super::file::{PLANES, Plane, with_sign_of};
use super::findings::Findings;
use super::pages::{Page, Sheet};
use super::tag::{Kind, Tag};
use crate::emu::lanes::{LANES, Mask, each, row};
use crate::emu::vectors::{Vectors, prefetch, widest};

/// A page, with the bytes of memory from its start on.
type Subject<'a> = (&'a Page, &'a [u8]);

/// A launch's pages have mostly left the cache, so the `next` is fetched meanwhile.
#[inline(never)]
pub fn judge_page((page, bytes): Subject, next: Option<Subject>, findings: &mut Findings) {
    for plane in PLANES {
        let Some(sheet) = page.sheet(plane) else { continue };
        let mut left = sheet.written;
        if plane == Plane::Lower {
            let (left, findings) = (&mut left, &mut *findings);
            widest!(|v| judge_rows(v, sheet, bytes, next, left, findings));
        }
        for (group, &words) in left.iter().enumerate() {
            each(words).for_each(|n| judge_word(page, plane, LANES * group + n, bytes, findings));
        }
    }
}

/// Judges the ordinary floats and doubles, and takes their words out of those that are `left`.
#[inline(always)]
fn judge_rows(
    v: impl Vectors,
    sheet: &Sheet,
    bytes: &[u8],
    next: Option<Subject>,
    left: &mut [Mask],
    findings: &mut Findings,
) {
    let next = next.and_then(|(page, bytes)| Some((page.sheet(Plane::Lower)?, bytes)));
    let fetch = |words: Range<usize>| {
        let Some((sheet, bytes)) = next else { return };
        prefetch(&sheet.values[words.clone()]);
        prefetch(&sheet.tags[words.clone()]);
        prefetch(bytes.get(4 * words.start..4 * words.end).unwrap_or_default());
    };
    let (values, tags) = (sheet.values.as_chunks::<LANES>().0, sheet.tags.as_chunks::<LANES>().0);
    let (words, _) = bytes.as_chunks::<4>().0.as_chunks::<LANES>();
    for (at, ((left, words), (values, tags))) in
        left.iter_mut().zip(words).zip(values.iter().zip(tags)).enumerate()
    {
        let kinds = v.and(bytemuck::cast(*tags), v.splat(Tag::KIND));
        let floats = *left & v.equal(kinds, v.splat(Kind::Float as u32));
        if floats != 0 {
            fetch(LANES * at..LANES * (at + 1));
            let errors = row(|n| f64::from(f32::from_le_bytes(words[n])) - values[n]);
            let others = findings.judge_near(Kind::Float, floats, [&errors, values], tags);
            *left = *left & !floats | others;
        }
    }

    let (values, tags) = (sheet.values.as_chunks::<2>().0, sheet.tags.as_chunks::<2>().0);
    let cells = values.as_chunks::<LANES>().0.iter().zip(tags.as_chunks::<LANES>().0);
    let (longs, _) = bytes.as_chunks::<8>().0.as_chunks::<LANES>();
    for (at, ((left, longs), (values, tags))) in
        left.as_chunks_mut::<2>().0.iter_mut().zip(longs).zip(cells).enumerate()
    {
        // Other cases are too rare to be worth more.
        if *left != [Mask::MAX; 2] {
            continue;
        }
        fetch(2 * LANES * at..2 * LANES * (at + 1));
        let ([_, words], [besides, highs]) =
            (v.unzip(bytemuck::cast(*longs)), v.unzip(bytemuck::cast(*tags)));
        // As `Tag::beside`.
        let wanted =
            v.or(v.and(v.add(words, words), v.splat(!Tag::KIND)), v.splat(Kind::Low as u32));
        let kinds = v.and(highs, v.splat(Tag::KIND));
        let doubles = v.equal(kinds, v.splat(Kind::Double as u32)) & v.equal(besides, wanted);
        if doubles != 0 {
            let (truths, highs) = (row(|n| values[n][1]), &bytemuck::cast(highs));
            let errors = row(|n| {
                f64::from_le_bytes(longs[n]) - truths[n] - with_sign_of(values[n][0], truths[n])
            });
            let others = findings.judge_near(Kind::Double, doubles, [&errors, &truths], highs);
            *left = [0; 2];
            each(!doubles | others).for_each(|n| left[2 * n / LANES] |= 3 << (2 * n % LANES));
        }
    }
}

fn judge_word(page: &Page, plane: Plane, word: usize, bytes: &[u8], findings: &mut Findings) {
    fn bits<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
        let mut all = [0; 8];
        all[..N].copy_from_slice(bytes.get(at..at + N)?);
        Some(u64::from_le_bytes(all))
    }
    macro_rules! judge {
        ($kind:expr, $at:expr, $bytes:literal) => {
            if let Some(bits) = bits::<$bytes>(bytes, $at)
                && let sample = page.sample($kind, $at, bits)
                && sample.tag.is($kind)
            {
                findings.judge($kind, sample);
            }
        };
    }
    match page.cell(plane, word).tag.kind() {
        Kind::Float => judge!(Kind::Float, 4 * word, 4),
        Kind::Double if word > 0 => judge!(Kind::Double, 4 * word - 4, 8),
        kind @ (Kind::Half | Kind::Bfloat) => judge!(kind, 4 * word + 2 * plane as usize, 2),
        _ => {}
    }
}
