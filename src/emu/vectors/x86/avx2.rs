//! A row is four vectors of 256 bits.

use super::*;

type Parts = [__m256i; 4];

/// The shift that makes a sign of each lane's bit.
const TO_THE_TOP: Row = [
    31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8,
    7, 6, 5, 4, 3, 2, 1, 0,
];

/// Of lanes that are all ones or all zeros.
#[inline(always)]
fn bits(_: Avx2, truths: Row) -> Mask {
    let [a, b, c, d]: Parts = cast(truths);
    unsafe {
        let bytes = opaque(_mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)));
        let in_order = _mm256_permutevar8x32_epi32(bytes, cast([0, 4, 1, 5, 2, 6, 3, 7]));
        _mm256_movemask_epi8(in_order) as Mask
    }
}

/// Within each half.
#[inline(always)]
fn transposed(_: Avx2, [a, b, c, d]: [__m256; 4]) -> Parts {
    unsafe {
        let (ab, cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
        let (more_ab, more_cd) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
        cast([
            _mm256_shuffle_ps::<0x44>(ab, cd),
            _mm256_shuffle_ps::<0xee>(ab, cd),
            _mm256_shuffle_ps::<0x44>(more_ab, more_cd),
            _mm256_shuffle_ps::<0xee>(more_ab, more_cd),
        ])
    }
}

macro_rules! word_tests {
    ($($name:ident($a:ident, $b:ident) = $intrinsic:expr, $left:ident, $right:ident;)*) => {$(
        #[inline(always)]
        fn $name(self, $a: Row, $b: Row) -> Mask {
            bits(self, by_parts!($intrinsic; $left, $right))
        }
    )*};
}

/// Hides where a value came from. The compiler would else make a masked store of a blend with
/// what is stored, and that is ten times as slow on AMD's processors.
#[inline]
#[target_feature(enable = "avx")]
fn opaque(mut part: __m256i) -> __m256i {
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) part, options(pure, nomem, nostack, preserves_flags))
    };
    part
}

impl Vectors for Avx2 {
    #[inline(always)]
    fn apart<R>(self, job: impl FnOnce() -> R) -> R {
        unsafe { Self::enabled(job) }
    }

    operations! {
        add(a, b) = _mm256_add_epi32;
        subtract(a, b) = _mm256_sub_epi32;
        multiply(a, b) = _mm256_mullo_epi32;
        least(a, b) = _mm256_min_epu32;
        and(a, b) = _mm256_and_si256;
        or(a, b) = _mm256_or_si256;
        xor(a, b) = _mm256_xor_si256;
        left(a, by) = _mm256_sllv_epi32;
        right(a, by) = _mm256_srlv_epi32;
        right_signed(a, by) = _mm256_srav_epi32;
        float_add(a, b) = _mm256_add_ps;
        float_multiply(a, b) = _mm256_mul_ps;
        float_fused(a, b, c) = _mm256_fmadd_ps;
        to_floats(a) = _mm256_cvtepi32_ps;
        to_integers(a) = _mm256_cvttps_epi32;
        long_add(a, b) = _mm256_add_epi64;
        long_product(a, b) = _mm256_mul_epu32;
        long_product_signed(a, b) = _mm256_mul_epi32;
        double_add(a, b) = _mm256_add_pd;
        double_multiply(a, b) = _mm256_mul_pd;
        double_fused(a, b, c) = _mm256_fmadd_pd;
    }

    word_tests! {
        equal(a, b) = _mm256_cmpeq_epi32, a, b;
        less_signed(a, b) = _mm256_cmpgt_epi32, b, a;
        float_less(a, b) = _mm256_cmp_ps::<_CMP_LT_OQ>, a, b;
        float_equal(a, b) = _mm256_cmp_ps::<_CMP_EQ_OQ>, a, b;
    }

    tests! {
        double_less = 4, |a, b| _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_LT_OQ>(a, b));
        double_equal = 4, |a, b| _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_EQ_OQ>(a, b));
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Row {
        cast([unsafe { _mm256_set1_epi32(word as i32) }; 4])
    }

    #[inline(always)]
    fn select(self, mask: Mask, chosen: Row, other: Row) -> Row {
        let (other, signs) = (by_parts!(opaque; other), self.left(self.splat(mask), TO_THE_TOP));
        by_parts!(_mm256_blendv_ps; other, chosen, signs)
    }

    #[inline(always)]
    fn spread(self, mask: Mask) -> Row {
        self.right_signed(self.left(self.splat(mask), TO_THE_TOP), self.splat(31))
    }

    #[inline(always)]
    fn halves(self, lower: Row, upper: Row) -> Row {
        let ([a, b, ..], [.., c, d]): (Parts, Parts) = (cast(lower), cast(upper));
        cast([a, b, c, d])
    }

    #[inline(always)]
    fn is_zero(self, a: Row) -> bool {
        let [a, b, c, d]: Parts = cast(a);
        unsafe {
            let any = opaque(_mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d)));
            _mm256_testz_si256(any, any) != 0
        }
    }

    #[inline(always)]
    fn bounds(self, a: Row) -> [u32; 2] {
        let [a, b, c, d]: Parts = cast(a);
        macro_rules! fold {
            ($pick:ident) => {{
                let all = $pick($pick(a, b), $pick(c, d));
                let all = $pick(all, _mm256_permute2x128_si256::<1>(all, all));
                let all = $pick(all, _mm256_shuffle_epi32::<0x4e>(all));
                _mm256_cvtsi256_si32(opaque($pick(all, _mm256_shuffle_epi32::<0xb1>(all)))) as u32
            }};
        }
        unsafe { [fold!(_mm256_min_epu32), fold!(_mm256_max_epu32)] }
    }

    #[inline(always)]
    fn has_nan(self, a: Row) -> bool {
        let [a, b, c, d]: [__m256; 4] = cast(a);
        unsafe {
            let (first, second) =
                (_mm256_cmp_ps::<_CMP_UNORD_Q>(a, b), _mm256_cmp_ps::<_CMP_UNORD_Q>(c, d));
            _mm256_movemask_ps(_mm256_or_ps(first, second)) != 0
        }
    }

    #[inline(always)]
    fn zip(self, a: Row, b: Row) -> [Longs; 2] {
        let [lower, upper]: [Parts; 2] = cast(self.mix(a, b));
        let mut pairs: [[__m256i; 2]; 4] = bytemuck::Zeroable::zeroed();
        for n in 0..4 {
            pairs[n][0] = unsafe { _mm256_permute2x128_si256::<0x20>(lower[n], upper[n]) };
            pairs[n][1] = unsafe { _mm256_permute2x128_si256::<0x31>(lower[n], upper[n]) };
        }
        cast(pairs)
    }

    #[inline(always)]
    fn unzip(self, longs: [Longs; 2]) -> [Row; 2] {
        let pairs: [[__m256i; 2]; 4] = cast(longs);
        let mut mixed: [Parts; 2] = bytemuck::Zeroable::zeroed();
        for (n, [first, second]) in pairs.into_iter().enumerate() {
            mixed[0][n] = unsafe { _mm256_permute2x128_si256::<0x20>(first, second) };
            mixed[1][n] = unsafe { _mm256_permute2x128_si256::<0x31>(first, second) };
        }
        self.unmix(cast(mixed))
    }

    #[inline(always)]
    fn mix(self, a: Row, b: Row) -> [Longs; 2] {
        [by_parts!(_mm256_unpacklo_epi32; a, b), by_parts!(_mm256_unpackhi_epi32; a, b)]
    }

    #[inline(always)]
    fn unmix(self, [a, b]: [Longs; 2]) -> [Row; 2] {
        [by_parts!(_mm256_shuffle_ps::<0x88>; a, b), by_parts!(_mm256_shuffle_ps::<0xdd>; a, b)]
    }

    #[inline(always)]
    fn permute(self, words: Row, indices: Row) -> Row {
        let [a, b, c, d]: Parts = cast(words);
        let [a, b, c, d] = [cast::<_, Row>([a; 4]), cast([b; 4]), cast([c; 4]), cast([d; 4])];
        let (a, b) = (
            by_parts!(_mm256_permutevar8x32_epi32; a, indices),
            by_parts!(_mm256_permutevar8x32_epi32; b, indices),
        );
        let (c, d) = (
            by_parts!(_mm256_permutevar8x32_epi32; c, indices),
            by_parts!(_mm256_permutevar8x32_epi32; d, indices),
        );
        let (is_odd, is_late) =
            (self.left(indices, self.splat(28)), self.left(indices, self.splat(27)));
        let (early, late) =
            (by_parts!(_mm256_blendv_ps; a, b, is_odd), by_parts!(_mm256_blendv_ps; c, d, is_odd));
        by_parts!(_mm256_blendv_ps; early, late, is_late)
    }

    /// In bytes, which one vector holds.
    #[inline(always)]
    fn short_product(self, a: Row, b: Row) -> Row {
        let (a, b): (Parts, Parts) = (cast(a), cast(b));
        unsafe {
            let mut bits = _mm256_packus_epi16(
                _mm256_packus_epi32(a[0], a[1]),
                _mm256_packus_epi32(a[2], a[3]),
            );
            let mut term = _mm256_packus_epi16(
                _mm256_packus_epi32(b[0], b[1]),
                _mm256_packus_epi32(b[2], b[3]),
            );
            let (zero, mut sum) = (_mm256_setzero_si256(), _mm256_setzero_si256());
            for _ in 1..8 {
                sum = _mm256_add_epi8(sum, _mm256_blendv_epi8(zero, term, bits));
                term = _mm256_and_si256(_mm256_srli_epi16::<1>(term), _mm256_set1_epi8(127));
                bits = _mm256_add_epi8(bits, bits);
            }
            let (low, high) = (_mm256_unpacklo_epi8(sum, zero), _mm256_unpackhi_epi8(sum, zero));
            cast([
                _mm256_unpacklo_epi16(low, zero),
                _mm256_unpackhi_epi16(low, zero),
                _mm256_unpacklo_epi16(high, zero),
                _mm256_unpackhi_epi16(high, zero),
            ])
        }
    }

    /// Single loads are quicker than the processor's gathers.
    #[inline(always)]
    fn gather<const N: usize>(self, elements: &[[u8; N]], indices: Row) -> [Row; 4] {
        let last = u32::try_from(elements.len().checked_sub(1).expect("there is an element"));
        let indices = self.least(indices, self.splat(last.unwrap_or(u32::MAX)));
        let (indices, mut words): (_, [Parts; 4]) =
            (settled(&indices), bytemuck::Zeroable::zeroed());
        for n in 0..4 {
            macro_rules! at {
                ($lane:literal) => {
                    // SAFETY: no index is past the last.
                    bytemuck::pod_read_unaligned(
                        elements.get_unchecked(indices[8 * n + $lane] as usize),
                    )
                };
            }
            unsafe {
                if N == 4 {
                    words[0][n] = _mm256_setr_epi32(
                        at!(0),
                        at!(1),
                        at!(2),
                        at!(3),
                        at!(4),
                        at!(5),
                        at!(6),
                        at!(7),
                    );
                } else if N == 8 {
                    let early = cast(opaque(cast(_mm256_setr_pd(at!(0), at!(1), at!(4), at!(5)))));
                    let late = cast(opaque(cast(_mm256_setr_pd(at!(2), at!(3), at!(6), at!(7)))));
                    words[0][n] = cast(_mm256_shuffle_ps::<0x88>(early, late));
                    words[1][n] = cast(_mm256_shuffle_ps::<0xdd>(early, late));
                } else if N == 16 {
                    let (a, b) =
                        (_mm256_setr_m128(at!(0), at!(4)), _mm256_setr_m128(at!(1), at!(5)));
                    let (c, d) =
                        (_mm256_setr_m128(at!(2), at!(6)), _mm256_setr_m128(at!(3), at!(7)));
                    [words[0][n], words[1][n], words[2][n], words[3][n]] =
                        transposed(self, [a, b, c, d]);
                }
            }
        }
        cast(words)
    }

    /// Whole records and shuffles are quicker than gathers.
    #[inline(always)]
    fn look_up<const N: usize>(self, table: &Triples<N>, indices: Row) -> [Row; 3] {
        let indices = settled(&indices);
        let mut columns: [Parts; 3] = bytemuck::Zeroable::zeroed();
        for n in 0..4 {
            let record = |lane: usize| cast(table.records[indices[8 * n + lane] as usize % N]);
            unsafe {
                let (a, b) =
                    (_mm256_set_m128(record(4), record(0)), _mm256_set_m128(record(5), record(1)));
                let (c, d) =
                    (_mm256_set_m128(record(6), record(2)), _mm256_set_m128(record(7), record(3)));
                [columns[0][n], columns[1][n], columns[2][n], _] = transposed(self, [a, b, c, d]);
            }
        }
        cast(columns)
    }
}
