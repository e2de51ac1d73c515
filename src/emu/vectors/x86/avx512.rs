//! A row is two vectors of 512 bits.

use super::*;

type Parts = [__m512i; 2];

/// Of the 32 words of two vectors.
const IN_TURN: Row = [
    0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
    13, 29, 14, 30, 15, 31,
];
const EVEN_THEN_ODD: Row = [
    0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19,
    21, 23, 25, 27, 29, 31,
];

/// The first halves of both, and then their second halves.
#[inline(always)]
fn transposed(rows: [Row; 2]) -> [Row; 2] {
    let [a, b, c, d]: [__m512i; 4] = cast(rows);
    cast([a, c, b, d])
}

impl Vectors for Avx512 {
    #[inline(always)]
    fn gather<const N: usize>(self, elements: &[[u8; N]], indices: Row) -> [Row; 4] {
        Avx2(()).gather(elements, indices)
    }

    #[inline(always)]
    fn apart<R>(self, job: impl FnOnce() -> R) -> R {
        unsafe { Self::enabled(job) }
    }

    operations! {
        add(a, b) = _mm512_add_epi32;
        subtract(a, b) = _mm512_sub_epi32;
        multiply(a, b) = _mm512_mullo_epi32;
        least(a, b) = _mm512_min_epu32;
        and(a, b) = _mm512_and_si512;
        or(a, b) = _mm512_or_si512;
        xor(a, b) = _mm512_xor_si512;
        left(a, by) = _mm512_sllv_epi32;
        right(a, by) = _mm512_srlv_epi32;
        right_signed(a, by) = _mm512_srav_epi32;
        float_add(a, b) = _mm512_add_ps;
        float_multiply(a, b) = _mm512_mul_ps;
        float_fused(a, b, c) = _mm512_fmadd_ps;
        to_floats(a) = _mm512_cvtepi32_ps;
        to_integers(a) = _mm512_cvttps_epi32;
        long_add(a, b) = _mm512_add_epi64;
        long_product(a, b) = _mm512_mul_epu32;
        long_product_signed(a, b) = _mm512_mul_epi32;
        double_add(a, b) = _mm512_add_pd;
        double_multiply(a, b) = _mm512_mul_pd;
        double_fused(a, b, c) = _mm512_fmadd_pd;
    }

    tests! {
        equal = 16, |a, b| _mm512_cmpeq_epi32_mask(a, b);
        less_signed = 16, |a, b| _mm512_cmplt_epi32_mask(a, b);
        less = 16, |a, b| _mm512_cmplt_epu32_mask(a, b);
        float_less = 16, |a, b| _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        float_equal = 16, |a, b| _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        double_less = 8, |a, b| _mm512_cmp_pd_mask::<_CMP_LT_OQ>(a, b);
        double_equal = 8, |a, b| _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(a, b);
    }

    #[inline(always)]
    fn splat(self, word: u32) -> Row {
        cast([unsafe { _mm512_set1_epi32(word as i32) }; 2])
    }

    #[inline(always)]
    fn select(self, mask: Mask, chosen: Row, other: Row) -> Row {
        let (chosen, other): (Parts, Parts) = (cast(chosen), cast(other));
        cast(unsafe {
            [
                _mm512_mask_blend_epi32(mask as u16, other[0], chosen[0]),
                _mm512_mask_blend_epi32((mask >> 16) as u16, other[1], chosen[1]),
            ]
        })
    }

    #[inline(always)]
    fn bounds(self, a: Row) -> [u32; 2] {
        let [a, b]: Parts = cast(a);
        unsafe {
            [
                _mm512_reduce_min_epu32(_mm512_min_epu32(a, b)),
                _mm512_reduce_max_epu32(_mm512_max_epu32(a, b)),
            ]
        }
    }

    #[inline(always)]
    fn has_nan(self, a: Row) -> bool {
        let [a, b]: [__m512; 2] = cast(a);
        unsafe { _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, b) != 0 }
    }

    #[inline(always)]
    fn zip(self, a: Row, b: Row) -> [Longs; 2] {
        let [first, second] = transposed([a, b]);
        [self.permute(first, IN_TURN), self.permute(second, IN_TURN)]
    }

    #[inline(always)]
    fn unzip(self, [first, second]: [Longs; 2]) -> [Row; 2] {
        transposed([self.permute(first, EVEN_THEN_ODD), self.permute(second, EVEN_THEN_ODD)])
    }

    #[inline(always)]
    fn mix(self, a: Row, b: Row) -> [Longs; 2] {
        [by_parts!(_mm512_unpacklo_epi32; a, b), by_parts!(_mm512_unpackhi_epi32; a, b)]
    }

    #[inline(always)]
    fn unmix(self, [a, b]: [Longs; 2]) -> [Row; 2] {
        [by_parts!(_mm512_shuffle_ps::<0x88>; a, b), by_parts!(_mm512_shuffle_ps::<0xdd>; a, b)]
    }

    #[inline(always)]
    fn permute(self, words: Row, indices: Row) -> Row {
        let ([low, high], [first, second]): (Parts, Parts) = (cast(words), cast(indices));
        cast(unsafe {
            [
                _mm512_permutex2var_epi32(low, first, high),
                _mm512_permutex2var_epi32(low, second, high),
            ]
        })
    }

    #[inline(always)]
    fn look_up<const N: usize>(self, table: &Triples<N>, indices: Row) -> [Row; 3] {
        macro_rules! by_bit {
            ($bit:literal, $set:expr, $clear:expr) => {
                self.select(
                    self.equal(self.and(indices, self.splat($bit)), self.splat(0)),
                    $clear,
                    $set,
                )
            };
        }
        let mut found = [[0; _]; 3];
        for (own, column) in found.iter_mut().zip(&table.columns) {
            let (parts, _) = column.as_chunks();
            *own = by_bit!(32, self.permute(parts[1], indices), self.permute(parts[0], indices));
            if let [_, _, third, fourth] = *parts {
                let upper =
                    by_bit!(32, self.permute(fourth, indices), self.permute(third, indices));
                *own = by_bit!(64, upper, *own);
            }
        }
        found
    }

    #[inline(always)]
    fn short_product(self, a: Row, b: Row) -> Row {
        macro_rules! term {
            ($bit:literal) => {{
                let lacking = self.equal(self.and(a, self.splat(1 << $bit)), self.splat(0));
                self.select(lacking, self.splat(0), self.right(b, self.splat(7 - $bit)))
            }};
        }
        let early = self.add(self.add(term!(1), term!(2)), self.add(term!(3), term!(4)));
        self.add(early, self.add(self.add(term!(5), term!(6)), term!(7)))
    }

    #[inline(always)]
    fn spread(self, mask: Mask) -> Row {
        self.select(mask, self.splat(u32::MAX), self.splat(0))
    }

    #[inline(always)]
    fn halves(self, lower: Row, upper: Row) -> Row {
        let ([lower, _], [_, upper]): (Parts, Parts) = (cast(lower), cast(upper));
        cast([lower, upper])
    }

    #[inline(always)]
    fn is_zero(self, a: Row) -> bool {
        let [a, b]: Parts = cast(a);
        unsafe {
            let any = _mm512_or_si512(a, b);
            _mm512_test_epi32_mask(any, any) == 0
        }
    }
}
