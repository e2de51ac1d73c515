//! Goes through the values that a launch has left in a page.

use super::file::{PLANES, Plane, with_sign_of};
use super::findings::Findings;
use super::pages::{Page, Sheet};
use super::tag::{Kind, Tag};
use crate::emu::lanes::{LANES, Mask, Row, each, mask, row};
use crate::emu::vectors::{settled, widest};

/// `bytes` are those of memory from the start of the page on.
#[inline(never)]
pub fn judge_page(page: &Page, bytes: &[u8], findings: &mut Findings) {
    for plane in PLANES {
        let Some(sheet) = page.sheet(plane) else { continue };
        let mut left = sheet.written;
        if plane == Plane::Lower {
            let (left, findings) = (&mut left, &mut *findings);
            widest!(judge_rows(sheet, bytes, left, findings));
        }
        for (group, &words) in left.iter().enumerate() {
            each(words).for_each(|n| judge_word(page, plane, LANES * group + n, bytes, findings));
        }
    }
}

/// Judges the ordinary floats and doubles, and takes their words out of those that are `left`.
#[inline(always)]
fn judge_rows(sheet: &Sheet, bytes: &[u8], left: &mut [Mask], findings: &mut Findings) {
    let (values, tags) = (sheet.values.as_chunks::<LANES>().0, sheet.tags.as_chunks::<LANES>().0);
    let (words, _) = bytes.as_chunks::<4>().0.as_chunks::<LANES>();
    for ((left, words), (values, tags)) in left.iter_mut().zip(words).zip(values.iter().zip(tags)) {
        let floats = if *left == 0 { 0 } else { *left & mask(|n| tags[n].is(Kind::Float)) };
        if floats != 0 {
            let errors = row(|n| f64::from(f32::from_le_bytes(words[n])) - values[n]);
            let others = findings.judge_near(Kind::Float, floats, [&errors, values], tags);
            *left = *left & !floats | others;
        }
    }

    let (values, tags) = (sheet.values.as_chunks::<2>().0, sheet.tags.as_chunks::<2>().0);
    let cells = values.as_chunks::<LANES>().0.iter().zip(tags.as_chunks::<LANES>().0);
    let (longs, _) = bytes.as_chunks::<8>().0.as_chunks::<LANES>();
    for ((left, longs), (values, tags)) in
        left.as_chunks_mut::<2>().0.iter_mut().zip(longs).zip(cells)
    {
        // Other cases are too rare to be worth more.
        if *left != [Mask::MAX; 2] {
            continue;
        }
        let (reals, highs): (Row<u64>, _) =
            (row(|n| u64::from_le_bytes(longs[n])), row(|n| tags[n][1]));
        let beside = row(|n| tags[n][0].0 ^ Tag::beside((reals[n] >> 32) as u32).0);
        let (highs, beside) = (settled(&highs), settled(&beside));
        let doubles = mask(|n| highs[n].is(Kind::Double) & (beside[n] == 0));
        if doubles != 0 {
            let truths = row(|n| values[n][1]);
            let errors = row(|n| {
                f64::from_bits(reals[n]) - truths[n] - with_sign_of(values[n][0], truths[n])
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
