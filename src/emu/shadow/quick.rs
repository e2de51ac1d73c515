//! Sums and products of floats with AVX2, which are most of what shadows cost.
//!
//! This is [`Tagging::one`] for eight lanes at a time, but for two short cuts: an error is measured
//! from the shadow rounded to a float, and that of an addend is taken from its tag.

use super::file::Cells;
use super::rows::Tagging;
use super::tag::Tag;
use crate::emu::lanes::Row;

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub reals: &'a Row,
    pub truths: &'a Row<f64>,
    pub tags: &'a Row<Tag>,
}

/// `a * b + c`, or a part of it.
pub struct Formula<'a> {
    pub operands: [Operand<'a>; 3],
    /// What is flipped in `a` and in `c`.
    pub flips: [u32; 2],
    pub flushes: bool,
}

/// Says whether it has filled in `into`. It leaves all that is rare, and other processors, to the
/// general way.
#[inline(always)]
pub fn compute<const MULTIPLIES: bool, const ADDS: bool>(
    formula: &Formula,
    tagging: &Tagging,
    into: &mut Cells,
) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has these instructions.
        #[expect(unsafe_code)]
        return unsafe { x86::compute::<MULTIPLIES, ADDS>(formula, tagging, into) };
    }
    let _ = (formula, tagging, into);
    false
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::super::tag::{Kind, NOISE, STEPS, Stamp, WORST};
    use super::{Cells, Formula, Operand, Row, Tag, Tagging};
    use crate::emu::lanes::mask;

    const FLOOR: i32 = Kind::Float.floor();
    /// From the bits of a float to its size.
    const SIZE_SHIFT: i32 = 21;

    #[inline]
    #[target_feature(enable = "avx2")]
    fn words(row: &Row, part: usize) -> __m256i {
        cast(row.as_chunks::<8>().0[part])
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn tags(row: &Row<Tag>, part: usize) -> __m256i {
        words(bytemuck::cast_ref(row), part)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn doubles(row: &Row<f64>, quarter: usize) -> __m256d {
        cast(row.as_chunks::<4>().0[quarter])
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn narrowed(low: __m256d, high: __m256d) -> __m256 {
        _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low))
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn select(mask: __m256i, chosen: __m256i, other: __m256i) -> __m256i {
        cast(_mm256_blendv_ps(cast(other), cast(chosen), cast(mask)))
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn compute<const MULTIPLIES: bool, const ADDS: bool>(
        formula: &Formula,
        tagging: &Tagging,
        into: &mut Cells,
    ) -> bool {
        use {_mm256_add_epi32 as add, _mm256_and_si256 as and, _mm256_andnot_si256 as unless};
        use {_mm256_cmpgt_epi32 as above, _mm256_max_epi32 as max, _mm256_min_epi32 as min};
        use {_mm256_or_si256 as or, _mm256_set1_epi32 as all, _mm256_sub_epi32 as sub};
        let Formula { operands: [a, b, c], flips, flushes } = *formula;
        let (stamp, zero) = (Stamp::new(tagging.stamp.place, Kind::Float), _mm256_setzero_si256());
        let is_none = |mask| _mm256_testz_si256(mask, mask) != 0;
        let magnitude = |bits: __m256| and(cast(bits), all(i32::MAX));
        let real = |own: Operand, flip: u32, part| -> __m256 {
            cast(_mm256_xor_si256(words(own.reals, part), all(flip as i32)))
        };
        let truth = |own: Operand, flip: u32, quarter| {
            _mm256_xor_pd(
                doubles(own.truths, quarter),
                _mm256_set1_pd(f64::from_bits(u64::from(flip) << 32)),
            )
        };

        let (mut errors, mut inaccuracies, mut worst, mut least) =
            ([zero; 4], [zero; 4], zero, all(i32::MAX));
        let mut results = [_mm256_setzero_ps(); 4];
        for part in 0..4 {
            let (x, y, z) = (real(a, flips[0], part), real(b, 0, part), real(c, flips[1], part));
            let mut result = match (MULTIPLIES, ADDS) {
                (true, true) => _mm256_fmadd_ps(x, y, z),
                (true, false) => _mm256_mul_ps(x, y),
                (false, _) => _mm256_add_ps(x, z),
            };
            if flushes {
                result = cast(and(cast(result), above(magnitude(result), all(0x7f_ffff))));
            }
            let mut values = [_mm256_setzero_pd(); 2];
            for (quarter, value) in (2 * part..).zip(&mut values) {
                *value = truth(a, flips[0], quarter);
                if MULTIPLIES {
                    *value = _mm256_mul_pd(*value, doubles(b.truths, quarter));
                }
                if ADDS {
                    *value = _mm256_add_pd(*value, truth(c, flips[1], quarter));
                }
                into.values.as_chunks_mut::<4>().0[quarter] = cast(*value);
            }
            let rounded = narrowed(values[0], values[1]);
            let to_the_top = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
            let active = _mm256_srai_epi32::<31>(_mm256_sllv_epi32(
                all((tagging.lanes >> (8 * part)) as i32),
                to_the_top,
            ));
            let (error, size) =
                (and(magnitude(_mm256_sub_ps(result, rounded)), active), magnitude(rounded));
            let relative = add(_mm256_srai_epi32::<SIZE_SHIFT>(sub(error, size)), all(WORST + 1));
            // One that is not zero is at least a unit in the last place, so this is not negative.
            inaccuracies[part] = _mm256_sign_epi32(relative, error);
            (errors[part], results[part]) = (error, result);
            (worst, least) = (max(worst, inaccuracies[part]), min(least, size));
        }

        if !is_none(above(all(f32::MIN_POSITIVE.to_bits() as i32), least)) {
            let is_tiny = |own: f64| (own != 0.0) & (own.abs() < f32::MIN_POSITIVE.into());
            if into.values.iter().fold(false, |any, &own| any | is_tiny(own)) {
                return false;
            }
        }
        let rounded = stamp.own(FLOOR);
        if tagging.known >> rounded.mark() & 1 == 0 {
            // The first that is rounded, and no worse, is to be kept as a case.
            let (results, inaccuracies): (Row<f32>, Row<i32>) = (cast(results), cast(inaccuracies));
            let is_rounded = |n: usize| {
                (f64::from(results[n]) != into.values[n]) & (inaccuracies[n] <= FLOOR + NOISE)
            };
            if mask(is_rounded) & tagging.lanes != 0 {
                return false;
            }
        }
        if is_none(above(worst, all(FLOOR + NOISE))) {
            into.tags = [rounded; _];
            return true;
        } else if !tagging.is_error_term && !is_none(above(worst, all(WORST - 1))) {
            return false;
        }

        let (mut news, unknown) = (zero, all(!(tagging.known | 1 << rounded.mark()) as i32));
        let inaccuracy_of = |tag| _mm256_srli_epi32::<{ Tag::INACCURACY_SHIFT as i32 }>(tag);
        let is_error_term = |tag| {
            _mm256_srai_epi32::<31>(
                _mm256_slli_epi32::<{ Tag::ERROR_TERM.leading_zeros() as i32 }>(tag),
            )
        };
        for part in 0..4 {
            let inaccuracy = min(inaccuracies[part], all(WORST));
            let mut parent = tags(a.tags, part);
            if MULTIPLIES {
                parent = _mm256_max_epu32(parent, tags(b.tags, part));
            }
            if ADDS {
                let (tag, truth) = (
                    tags(c.tags, part),
                    narrowed(doubles(c.truths, 2 * part), doubles(c.truths, 2 * part + 1)),
                );
                let size = max(magnitude(real(c, 0, part)), magnitude(truth));
                // How much larger its error is than the sum's, plus `WORST`.
                let excess = add(
                    _mm256_srai_epi32::<SIZE_SHIFT>(sub(size, errors[part])),
                    inaccuracy_of(tag),
                );
                let has_mended = and(is_error_term(tag), above(excess, all(WORST + STEPS)));
                parent = select(unless(has_mended, above(excess, all(WORST - STEPS))), tag, parent);
            }
            let (before, marked) =
                (inaccuracy_of(parent), and(_mm256_srli_epi32::<16>(parent), all(0xf8)));
            let (gain, lost) = (sub(inaccuracy, before), sub(before, all(FLOOR + 1)));
            let is_sudden = above(gain, min(max(lost, all(3 * STEPS - 1)), all(6 * STEPS - 1)));
            let is_steady = above(
                min(sub(gain, all(2)), sub(sub(inaccuracy, marked), all(6 * STEPS - 1))),
                zero,
            );
            let is_clean = above(all(FLOOR + NOISE + 1), min(inaccuracy, before));
            let mut takes_over =
                or(is_clean, unless(is_error_term(parent), or(is_sudden, is_steady)));
            let mark = _mm256_srli_epi32::<3>(max(inaccuracy, all(FLOOR)));
            let mut own = or(
                _mm256_slli_epi32::<{ Tag::MARK_SHIFT as i32 }>(mark),
                all((rounded.0 % Tag::ERROR_TERM) as i32),
            );
            if tagging.is_error_term {
                takes_over = all(-1);
                own = or(
                    own,
                    and(above(inaccuracy, all(FLOOR + NOISE)), all(Tag::ERROR_TERM as i32)),
                );
            }
            let inherited = or(and(parent, all(Tag::BLAME as i32)), all(Kind::Float as i32));
            let top =
                _mm256_slli_epi32::<{ Tag::INACCURACY_SHIFT as i32 }>(max(inaccuracy, all(FLOOR)));
            bytemuck::cast_mut::<_, Row>(&mut into.tags).as_chunks_mut::<8>().0[part] =
                cast(or(top, select(takes_over, own, inherited)));
            news = or(news, and(takes_over, _mm256_srlv_epi32(unknown, mark)));
        }
        is_none(and(news, all(1)))
    }
}
