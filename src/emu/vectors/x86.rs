//! AVX2 and AVX-512.
//!
//! SAFETY, for all of this file: each instruction is used in a method of a type whose values only
//! `detect` makes, and none reads or writes memory.
#![expect(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Longs, Vectors, settled};
use crate::emu::lanes::{Mask, Row};

macro_rules! token {
    ($name:ident: $($feature:tt)*) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            fn enabled<R>(job: impl FnOnce() -> R) -> R {
                job()
            }
        }
    };
}

token!(Avx2: "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt");
token!(Avx512: "avx2" "fma" "f16c" "avx512f" "avx512bw" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "popcnt");

/// Applies an intrinsic to each part of the rows.
macro_rules! by_parts {
    ($intrinsic:expr; $($operand:ident),*) => {{
        $(let $operand: Parts = cast($operand);)*
        let mut results: Parts = bytemuck::Zeroable::zeroed();
        for n in 0..results.len() {
            results[n] = cast(unsafe { $intrinsic($(cast($operand[n])),*) });
        }
        cast::<_, Row>(results)
    }};
}

macro_rules! operations {
    ($($name:ident($($operand:ident),*) = $intrinsic:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($operand: Row),*) -> Row {
            by_parts!($intrinsic; $($operand),*)
        }
    )*};
}

/// Each gives so many bits for a part.
macro_rules! tests {
    ($($name:ident = $bits:literal, |$a:ident, $b:ident| $test:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, a: Row, b: Row) -> Mask {
            let (a, b, mut mask): (Parts, Parts, Mask) = (cast(a), cast(b), 0);
            for n in 0..a.len() {
                let ($a, $b) = (cast(a[n]), cast(b[n]));
                mask |= (unsafe { $test } as Mask) << ($bits * n);
            }
            mask
        }
    )*};
}

mod avx2 {
    use super::*;

    type Parts = [__m256i; 4];

    /// The shift that makes a sign of each lane's bit.
    const TO_THE_TOP: Row = [
        31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9,
        8, 7, 6, 5, 4, 3, 2, 1, 0,
    ];

    /// Of lanes that are all ones or all zeros.
    #[inline(always)]
    fn bits(_: Avx2, truths: Row) -> Mask {
        let [a, b, c, d]: Parts = cast(truths);
        unsafe {
            let bytes =
                opaque(_mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)));
            let in_order = _mm256_permutevar8x32_epi32(bytes, cast([0, 4, 1, 5, 2, 6, 3, 7]));
            _mm256_movemask_epi8(in_order) as Mask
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
            let (other, signs) =
                (by_parts!(opaque; other), self.left(self.splat(mask), TO_THE_TOP));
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
                let any = _mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d));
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
                    _mm256_cvtsi256_si32(opaque($pick(all, _mm256_shuffle_epi32::<0xb1>(all))))
                        as u32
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
            let (early, late) = (
                by_parts!(_mm256_blendv_ps; a, b, is_odd),
                by_parts!(_mm256_blendv_ps; c, d, is_odd),
            );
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
                let (low, high) =
                    (_mm256_unpacklo_epi8(sum, zero), _mm256_unpackhi_epi8(sum, zero));
                cast([
                    _mm256_unpacklo_epi16(low, zero),
                    _mm256_unpackhi_epi16(low, zero),
                    _mm256_unpacklo_epi16(high, zero),
                    _mm256_unpackhi_epi16(high, zero),
                ])
            }
        }

        /// Whole records and shuffles are quicker than gathers.
        #[inline(always)]
        fn look_up<const N: usize>(self, records: &[[u32; 4]; N], indices: Row) -> [Row; 3] {
            let indices = settled(&indices);
            let mut columns: [Parts; 3] = bytemuck::Zeroable::zeroed();
            for n in 0..4 {
                let record = |lane: usize| cast(records[indices[8 * n + lane] as usize % N]);
                unsafe {
                    let (a, b) = (
                        _mm256_set_m128(record(4), record(0)),
                        _mm256_set_m128(record(5), record(1)),
                    );
                    let (c, d) = (
                        _mm256_set_m128(record(6), record(2)),
                        _mm256_set_m128(record(7), record(3)),
                    );
                    let (ab, cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                    let (more_ab, more_cd) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                    columns[0][n] = cast(_mm256_shuffle_ps::<0x44>(ab, cd));
                    columns[1][n] = cast(_mm256_shuffle_ps::<0xee>(ab, cd));
                    columns[2][n] = cast(_mm256_shuffle_ps::<0x44>(more_ab, more_cd));
                }
            }
            cast(columns)
        }
    }
}

mod avx512 {
    use super::*;

    type Parts = [__m512i; 2];

    /// Of the 32 words of two vectors.
    const IN_TURN: Row = [
        0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12,
        28, 13, 29, 14, 30, 15, 31,
    ];
    const EVEN_THEN_ODD: Row = [
        0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 1, 3, 5, 7, 9, 11, 13, 15, 17,
        19, 21, 23, 25, 27, 29, 31,
    ];

    /// The first halves of both, and then their second halves.
    #[inline(always)]
    fn transposed(rows: [Row; 2]) -> [Row; 2] {
        let [a, b, c, d]: [__m512i; 4] = cast(rows);
        cast([a, c, b, d])
    }

    impl Vectors for Avx512 {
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
        fn look_up<const N: usize>(self, records: &[[u32; 4]; N], indices: Row) -> [Row; 3] {
            Avx2(()).look_up(records, indices)
        }

        #[inline(always)]
        fn short_product(self, a: Row, b: Row) -> Row {
            Avx2(()).short_product(a, b)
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
}
