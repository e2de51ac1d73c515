//! Numbers in AVX2's vectors, with the operators of plain numbers. `N` counts eights of lanes.
//!
//! SAFETY, for all of this module: each value comes of a function that is given an [`Avx2`], which
//! proves that the processor has these instructions, and none of them reads or writes memory.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable, cast};

use crate::emu::lanes::{LANES, Mask, Row};
use crate::emu::vectors::Avx2;

pub const PARTS: usize = LANES / 8;

/// Signed. A test gives all ones where it holds.
#[derive(Clone, Copy)]
pub struct Words<const N: usize = PARTS>([[__m256i; 1]; N]);

#[derive(Clone, Copy)]
pub struct Floats<const N: usize = PARTS>([[__m256; 1]; N]);

#[derive(Clone, Copy)]
pub struct Doubles<const N: usize = PARTS>([[__m256d; 2]; N]);

/// Unsigned, for all lanes at once, in the order in which packing leaves them.
#[derive(Clone, Copy)]
pub struct Bytes([[__m256i; 1]; 1]);

/// Applies an intrinsic to each vector of the operands.
macro_rules! by_vectors {
    ($intrinsic:expr; $first:expr $(, $other:expr)*) => {{
        let mut all = $first;
        for n in 0..all.0.len() {
            for k in 0..all.0[n].len() {
                all.0[n][k] = cast(unsafe { $intrinsic(cast(all.0[n][k]) $(, cast($other.0[n][k]))*) });
            }
        }
        all
    }};
}

/// An array with that value for each part.
macro_rules! by_parts {
    (|$n:pat_param| $value:expr) => {{
        let mut all = [Zeroable::zeroed(); _];
        for n in 0..all.len() {
            let $n = n;
            #[allow(unused_unsafe)]
            let value = unsafe { $value };
            all[n] = value;
        }
        all
    }};
}

/// The shift that makes a sign of each lane's bit.
macro_rules! to_the_top {
    ($word:ty) => {{
        let (mut all, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            all[lane] = <$word>::BITS as $word - 1 - lane as $word;
            lane += 1;
        }
        all
    }};
}

macro_rules! methods {
    ($($name:ident($($other:ident),*) = $intrinsic:expr;)*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $other: Self)*) -> Self {
            by_vectors!($intrinsic; self $(, $other)*)
        }
    )*};
}

macro_rules! operators {
    ($generics:tt $type:ty: $($trait:ident $name:ident = $intrinsic:expr),*) => {
        $(operators!(@one $generics $type, $trait $name $intrinsic);)*
    };
    (@one [$($generics:tt)*] $type:ty, $trait:ident $name:ident $intrinsic:expr) => {
        impl<$($generics)*> $trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                by_vectors!($intrinsic; self, other)
            }
        }
    };
}

operators!([const N: usize] Words<N>: Add add = _mm256_add_epi32, Sub sub = _mm256_sub_epi32,
    BitAnd bitand = _mm256_and_si256, BitOr bitor = _mm256_or_si256, BitXor bitxor = _mm256_xor_si256);
operators!([const N: usize] Floats<N>: Add add = _mm256_add_ps, Sub sub = _mm256_sub_ps,
    Mul mul = _mm256_mul_ps, Div div = _mm256_div_ps);
operators!([const N: usize] Doubles<N>: Add add = _mm256_add_pd, Sub sub = _mm256_sub_pd,
    Mul mul = _mm256_mul_pd, Div div = _mm256_div_pd);
// A difference stops at zero, and a sum at 255.
operators!([] Bytes: Add add = _mm256_adds_epu8, Sub sub = _mm256_subs_epu8,
    BitAnd bitand = _mm256_and_si256, BitOr bitor = _mm256_or_si256);

/// Loading and storing, at the start of a slice.
macro_rules! memory {
    ($($type:ident)*) => {$(
        impl<const N: usize> $type<N> {
            #[inline(always)]
            pub fn load(_: Avx2, from: &[impl Pod]) -> Self {
                let (from, size) = (bytemuck::cast_slice::<_, u8>(from), size_of::<$type<1>>());
                Self(by_parts!(|n| bytemuck::pod_read_unaligned(&from[n * size..][..size])))
            }

            #[inline(always)]
            #[allow(dead_code, reason = "floats are only read")]
            pub fn store(self, into: &mut [impl Pod]) {
                // All at once would be a call of `memcpy`.
                let (places, _) = bytemuck::cast_slice_mut::<_, u8>(into).as_chunks_mut::<32>();
                for (n, &vector) in self.0.as_flattened().iter().enumerate() {
                    places[n] = cast(vector);
                }
            }
        }
    )*};
}

memory!(Words Floats Doubles);

impl<const N: usize> Shl<u32> for Words<N> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, by: u32) -> Self {
        let by = self.like(by as i32);
        by_vectors!(_mm256_sllv_epi32; self, by)
    }
}

impl<const N: usize> Shr<u32> for Words<N> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, by: u32) -> Self {
        let by = self.like(by as i32);
        by_vectors!(_mm256_srav_epi32; self, by)
    }
}

impl<const N: usize> Words<N> {
    methods! {
        min(other) = _mm256_min_epi32;
        max(other) = _mm256_max_epi32;
        max_unsigned(other) = _mm256_max_epu32;
        above(other) = _mm256_cmpgt_epi32;
        times_sign_of(other) = _mm256_sign_epi32;
    }

    #[inline(always)]
    pub fn splat(_: Avx2, word: i32) -> Self {
        Self(by_parts!(|_| [_mm256_set1_epi32(word)]))
    }

    #[inline(always)]
    fn like(self, word: i32) -> Self {
        Self(by_parts!(|_| [_mm256_set1_epi32(word)]))
    }

    #[inline(always)]
    pub fn shifted_unsigned(self, by: u32) -> Self {
        let by = self.like(by as i32);
        by_vectors!(_mm256_srlv_epi32; self, by)
    }

    #[inline(always)]
    pub fn unless(self, other: Self) -> Self {
        by_vectors!(_mm256_andnot_si256; other, self)
    }

    /// `chosen` where this is negative.
    #[inline(always)]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        by_vectors!(_mm256_blendv_ps; other, chosen, self)
    }

    #[inline(always)]
    pub fn as_floats(self) -> Floats<N> {
        Floats(by_parts!(|n| [_mm256_castsi256_ps(self.0[n][0])]))
    }
}

impl Words {
    /// Negative in the lanes of the mask.
    #[inline(always)]
    pub fn signs(v: Avx2, mask: Mask) -> Self {
        let to_the_top = Self::load(v, &const { to_the_top!(u32) });
        by_vectors!(_mm256_sllv_epi32; Self::splat(v, mask as i32), to_the_top)
    }

    #[inline(always)]
    pub fn is_any_below(self, limit: i32) -> bool {
        let [[a], [b], [c], [d]] = self.0;
        unsafe {
            let least = _mm256_min_epi32(_mm256_min_epi32(a, b), _mm256_min_epi32(c, d));
            _mm256_movemask_ps(cast(_mm256_cmpgt_epi32(_mm256_set1_epi32(limit), least))) != 0
        }
    }

    /// Each held to the range of a signed byte. Tests stay tests.
    #[inline(always)]
    pub fn signed_bytes(self) -> Bytes {
        let [[a], [b], [c], [d]] = self.0;
        Bytes([[unsafe { _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)) }]])
    }

    /// Each held to the range of a byte.
    #[inline(always)]
    pub fn bytes(self) -> Bytes {
        let [[a], [b], [c], [d]] = self.0;
        Bytes([[unsafe {
            _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d))
        }]])
    }

    /// The lowest byte first.
    #[inline(always)]
    pub fn split(self) -> [Bytes; 4] {
        const BY_RANK: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        let by_rank = Self(cast([BY_RANK; 8]));
        let [[a], [b], [c], [d]] = by_vectors!(_mm256_shuffle_epi8; self, by_rank).0;
        unsafe {
            let (ab, cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
            let (more_ab, more_cd) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
            [
                Bytes([[_mm256_unpacklo_epi64(ab, cd)]]),
                Bytes([[_mm256_unpackhi_epi64(ab, cd)]]),
                Bytes([[_mm256_unpacklo_epi64(more_ab, more_cd)]]),
                Bytes([[_mm256_unpackhi_epi64(more_ab, more_cd)]]),
            ]
        }
    }

    #[inline(always)]
    pub fn joined([Bytes([[a]]), Bytes([[b]]), Bytes([[c]]), Bytes([[d]])]: [Bytes; 4]) -> Self {
        unsafe {
            let (ab, cd) = (_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d));
            let (more_ab, more_cd) = (_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d));
            Self([
                [_mm256_unpacklo_epi16(ab, cd)],
                [_mm256_unpackhi_epi16(ab, cd)],
                [_mm256_unpacklo_epi16(more_ab, more_cd)],
                [_mm256_unpackhi_epi16(more_ab, more_cd)],
            ])
        }
    }
}

impl<const N: usize> Neg for Floats<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        (self.bits() ^ self.bits().like(i32::MIN)).as_floats()
    }
}

impl<const N: usize> Floats<N> {
    methods! {
        mul_add(factor, addend) = _mm256_fmadd_ps;
        sqrt() = _mm256_sqrt_ps;
    }

    #[inline(always)]
    pub fn bits(self) -> Words<N> {
        Words(by_parts!(|n| [_mm256_castps_si256(self.0[n][0])]))
    }

    /// Its bits without the sign.
    #[inline(always)]
    pub fn magnitude(self) -> Words<N> {
        self.bits() & self.bits().like(i32::MAX)
    }

    #[inline(always)]
    pub fn above(self, other: Self) -> Words<N> {
        by_vectors!(_mm256_cmp_ps::<_CMP_GT_OQ>; self, other).bits()
    }

    #[inline(always)]
    pub fn widened(self) -> Doubles<N> {
        Doubles(by_parts!(|n| {
            let [low, high]: [__m128; 2] = cast(self.0[n]);
            [_mm256_cvtps_pd(low), _mm256_cvtps_pd(high)]
        }))
    }
}

impl<const N: usize> Neg for Doubles<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        let sign = self.like(-0.0);
        by_vectors!(_mm256_xor_pd; self, sign)
    }
}

impl<const N: usize> Doubles<N> {
    methods! {
        mul_add(factor, addend) = _mm256_fmadd_pd;
        sqrt() = _mm256_sqrt_pd;
    }

    #[inline(always)]
    pub fn splat(_: Avx2, value: f64) -> Self {
        Self(by_parts!(|_| [_mm256_set1_pd(value); 2]))
    }

    #[inline(always)]
    fn like(self, value: f64) -> Self {
        Self(by_parts!(|_| [_mm256_set1_pd(value); 2]))
    }

    /// Quicker than widening what has been loaded.
    #[inline(always)]
    pub fn load_floats(_: Avx2, from: &Row) -> Self {
        let (fours, _) = from.as_chunks::<4>();
        Self(by_parts!(|n| {
            [_mm256_cvtps_pd(cast(fours[2 * n])), _mm256_cvtps_pd(cast(fours[2 * n + 1]))]
        }))
    }

    #[inline(always)]
    pub fn from_words(lows: Words<N>, highs: Words<N>) -> Self {
        Self(by_parts!(|n| {
            let low = _mm256_permute4x64_epi64::<0xd8>(lows.0[n][0]);
            let high = _mm256_permute4x64_epi64::<0xd8>(highs.0[n][0]);
            cast([_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)])
        }))
    }

    #[inline(always)]
    pub fn high_words(self) -> Words<N> {
        Words(by_parts!(|n| {
            let mixed = _mm256_shuffle_ps::<0xdd>(cast(self.0[n][0]), cast(self.0[n][1]));
            [_mm256_permute4x64_epi64::<0xd8>(cast(mixed))]
        }))
    }

    #[inline(always)]
    pub fn narrowed(self) -> Floats<N> {
        Floats(by_parts!(|n| {
            [_mm256_set_m128(_mm256_cvtpd_ps(self.0[n][1]), _mm256_cvtpd_ps(self.0[n][0]))]
        }))
    }

    #[inline(always)]
    pub fn differs_from(self, other: Self) -> Words<N> {
        by_vectors!(_mm256_cmp_pd::<_CMP_NEQ_UQ>; self, other).high_words()
    }

    /// Negated where `other` is negative.
    #[inline(always)]
    pub fn with_sign_of(self, other: Self) -> Self {
        let signs = by_vectors!(_mm256_and_pd; self.like(-0.0), other);
        by_vectors!(_mm256_xor_pd; self, signs)
    }
}

impl Doubles {
    #[inline(always)]
    pub fn row(self) -> Row<f64> {
        cast(self.0)
    }

    /// `chosen` in the lanes of the mask.
    #[inline(always)]
    pub fn select(v: Avx2, mask: Mask, chosen: Self, other: Self) -> Self {
        let to_the_top = Self::load(v, &const { to_the_top!(u64) });
        let all = Self::splat(v, f64::from_bits(mask.into()));
        let signs = by_vectors!(_mm256_sllv_epi64; all, to_the_top);
        by_vectors!(_mm256_blendv_pd; other, chosen, signs)
    }
}

impl Bytes {
    methods! {
        min(other) = _mm256_min_epu8;
        max(other) = _mm256_max_epu8;
        min_signed(other) = _mm256_min_epi8;
        equals(other) = _mm256_cmpeq_epi8;
    }

    #[inline(always)]
    pub fn splat(_: Avx2, byte: u8) -> Self {
        Self([[unsafe { _mm256_set1_epi8(byte as i8) }]])
    }

    /// All ones in the lanes of the mask.
    #[inline(always)]
    pub fn spread(_: Avx2, mask: Mask) -> Self {
        let bits = Self(cast([[[1u8, 2, 4, 8]; 4], [[16, 32, 64, 128]; 4]]));
        let parts = Self(cast([[[0u8; 4], [1; 4], [2; 4], [3; 4]]; 2]));
        let all = Self([[unsafe { _mm256_set1_epi32(mask as i32) }]]);
        (by_vectors!(_mm256_shuffle_epi8; all, parts) & bits).equals(bits)
    }

    /// Takes the top five bits for the number of a bit of `set`. Zero where that is not set.
    #[inline(always)]
    pub fn look_up(self, v: Avx2, set: u32) -> Self {
        unsafe {
            let byte = Self([[_mm256_srli_epi16::<6>(self.0[0][0])]]) & Self::splat(v, 3);
            let bit = Self([[_mm256_srli_epi16::<3>(self.0[0][0])]]) & Self::splat(v, 7);
            let powers = _mm256_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
            Self([[_mm256_shuffle_epi8(_mm256_set1_epi32(set as i32), byte.0[0][0])]])
                & Self([[_mm256_shuffle_epi8(powers, bit.0[0][0])]])
        }
    }

    #[inline(always)]
    pub fn unless(self, other: Self) -> Self {
        by_vectors!(_mm256_andnot_si256; other, self)
    }

    /// `chosen` where this test holds.
    #[inline(always)]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        by_vectors!(_mm256_blendv_epi8; other, chosen, self)
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        unsafe { _mm256_testz_si256(self.0[0][0], self.0[0][0]) != 0 }
    }

    #[inline(always)]
    pub fn most(self) -> u8 {
        let [low, high]: [__m128i; 2] = cast(self.0);
        unsafe {
            // There is only an instruction for the least of eight pairs of bytes.
            let all = _mm_xor_si128(_mm_max_epu8(low, high), _mm_set1_epi8(-1));
            let pairs = _mm_min_epu8(all, _mm_srli_epi16::<8>(all));
            !(_mm_cvtsi128_si32(_mm_minpos_epu16(pairs)) as u8)
        }
    }

    /// The lanes in which this test holds.
    #[inline(always)]
    pub fn mask(self) -> Mask {
        unsafe {
            let in_order =
                _mm256_permutevar8x32_epi32(self.0[0][0], cast([0, 4, 1, 5, 2, 6, 3, 7]));
            _mm256_movemask_epi8(in_order) as Mask
        }
    }
}
