//! A byte for each lane, all in one vector of AVX2.
//!
//! SAFETY, for all of this module: as for `lanes`.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, Sub};

use bytemuck::cast;

use super::lanes::{Width, Words, table};
use crate::emu::lanes::{Mask, Row};

/// Unsigned, in the order in which packing leaves them. A test gives all ones where it holds.
#[derive(Clone, Copy)]
pub struct Bytes<V>(V, __m256i);

/// Which four lanes are at that one of the eight places in [`Bytes`].
const fn four_at<V: Width>(place: usize) -> usize {
    if V::IS_512 { place / 2 + place % 2 * 4 } else { place / 4 + place % 4 * 2 }
}

/// The inverse.
const fn place_of<V: Width>(four: usize) -> usize {
    four_at::<V>(four_at::<V>(four))
}

/// Swaps the rows and columns of four words by four bytes.
const BY_RANK: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];

macro_rules! methods {
    ($($visible:vis $name:ident = $intrinsic:ident;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        $visible fn $name(self, other: Self) -> Self {
            Self(self.0, unsafe { $intrinsic(self.1, other.1) })
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $name:ident = $intrinsic:ident;)*) => {$(
        impl<V: Width> $trait for Bytes<V> {
            type Output = Self;

            methods!($name = $intrinsic;);
        }
    )*};
}

// A sum stops at 255, and a difference at zero.
operators! {
    Add add = _mm256_adds_epu8;
    Sub sub = _mm256_subs_epu8;
    BitAnd bitand = _mm256_and_si256;
    BitOr bitor = _mm256_or_si256;
}

impl<V: Width> Bytes<V> {
    methods! {
        pub min = _mm256_min_epu8;
        pub max = _mm256_max_epu8;
        pub min_signed = _mm256_min_epi8;
        pub equals = _mm256_cmpeq_epi8;
        shuffled = _mm256_shuffle_epi8;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat(v: V, byte: u8) -> Self {
        Self(v, unsafe { _mm256_set1_epi8(byte as i8) })
    }

    /// All ones in the lanes of the mask.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spread(v: V, mask: Mask) -> Self {
        let bits: Row<u8> = table!(|n| 1 << (four_at::<V>(n / 4) % 2 * 4 + n % 4));
        let parts: Row<u8> = table!(|n| four_at::<V>(n / 4) as u8 / 2);
        let (bits, all) = (Self(v, cast(bits)), Self(v, unsafe { _mm256_set1_epi32(mask as i32) }));
        (all.shuffled(Self(v, cast(parts))) & bits).equals(bits)
    }

    /// Takes the top five bits for the number of a bit of `set`. Zero where that is not set.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn look_up(self, set: u32) -> Self {
        let v = self.0;
        unsafe {
            let byte = Self(v, _mm256_srli_epi16::<6>(self.1)) & Self::splat(v, 3);
            let bit = Self(v, _mm256_srli_epi16::<3>(self.1)) & Self::splat(v, 7);
            let powers = _mm256_set1_epi64x(i64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]));
            Self(v, _mm256_set1_epi32(set as i32)).shuffled(byte) & Self(v, powers).shuffled(bit)
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unless(self, other: Self) -> Self {
        Self(self.0, unsafe { _mm256_andnot_si256(other.1, self.1) })
    }

    /// `chosen` where this test holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        Self(self.0, unsafe { _mm256_blendv_epi8(other.1, chosen.1, self.1) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_zero(self) -> bool {
        unsafe { _mm256_testz_si256(self.1, self.1) != 0 }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn most(self) -> u8 {
        let [low, high]: [__m128i; 2] = cast(self.1);
        unsafe {
            // There is only an instruction for the least of eight pairs of bytes.
            let all = _mm_xor_si128(_mm_max_epu8(low, high), _mm_set1_epi8(-1));
            let pairs = _mm_min_epu8(all, _mm_srli_epi16::<8>(all));
            !(_mm_cvtsi128_si32(_mm_minpos_epu16(pairs)) as u8)
        }
    }

    /// The lanes in which this test holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mask(self) -> Mask {
        let places: [u32; 8] = table!(|four| place_of::<V>(four) as u32);
        unsafe { _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(self.1, cast(places))) as Mask }
    }
}

impl<V: Width> Words<V> {
    /// Each held to the range of a signed byte. Tests stay tests.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn signed_bytes(self) -> Bytes<V> {
        let ([a, b, c, d], [early, late]): ([__m256i; 4], [__m512i; 2]) =
            (cast(self.1), cast(self.1));
        Bytes(self.0, unsafe {
            match V::IS_512 {
                true => _mm512_cvtsepi16_epi8(_mm512_packs_epi32(early, late)),
                false => _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
            }
        })
    }

    /// Each held to the range of a byte.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bytes(self) -> Bytes<V> {
        let ([a, b, c, d], [early, late]): ([__m256i; 4], [__m512i; 2]) =
            (cast(self.1), cast(self.1));
        Bytes(self.0, unsafe {
            match V::IS_512 {
                true => _mm512_cvtusepi16_epi8(_mm512_packus_epi32(early, late)),
                false => _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d)),
            }
        })
    }

    /// The lowest byte first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn split(self) -> [Bytes<V>; 4] {
        let Self(v, by_rank) = self.shuffle_bytes(BY_RANK);
        let [a, b, c, d]: [__m256i; 4] = if V::IS_512 {
            cast(v.permute(cast(by_rank), table!(|n| (4 * four_at::<V>(n % 8) + n / 8) as u32)))
        } else {
            let [a, b, c, d]: [__m256i; 4] = cast(by_rank);
            unsafe {
                let (ab, cd) = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                let (more_ab, more_cd) = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                [
                    _mm256_unpacklo_epi64(ab, cd),
                    _mm256_unpackhi_epi64(ab, cd),
                    _mm256_unpacklo_epi64(more_ab, more_cd),
                    _mm256_unpackhi_epi64(more_ab, more_cd),
                ]
            }
        };
        [Bytes(v, a), Bytes(v, b), Bytes(v, c), Bytes(v, d)]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn joined([Bytes(v, a), Bytes(_, b), Bytes(_, c), Bytes(_, d)]: [Bytes<V>; 4]) -> Self {
        unsafe {
            if V::IS_512 {
                let early = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(a), b);
                let late = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(c), d);
                let order = table!(|n| (n % 4 * 8 + place_of::<V>(n / 4)) as u32);
                return Self(v, cast(v.permute(cast([early, late]), order))).shuffle_bytes(BY_RANK);
            }
            let (ab, cd) = (_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d));
            let (more_ab, more_cd) = (_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d));
            let words = [
                _mm256_unpacklo_epi16(ab, cd),
                _mm256_unpackhi_epi16(ab, cd),
                _mm256_unpacklo_epi16(more_ab, more_cd),
                _mm256_unpackhi_epi16(more_ab, more_cd),
            ];
            Self(v, cast(words))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emu::lanes::{mask, row};
    use crate::emu::vectors::{Avx2, Avx512};

    fn check<V: Width>(v: V) {
        let mut random = fastrand::Rng::with_seed(14);
        let unpacked = |bytes: [Bytes<V>; 4]| cast::<_, Row<i32>>(Words::joined(bytes).1);
        for _ in 0..100 {
            let (numbers, lanes) = (row(|_| random.i32(..) >> random.u32(..32)), random.u32(..));
            let (words, none) = (Words::load(v, &numbers), Bytes::splat(v, 0));
            assert_eq!(unpacked(words.split()), numbers);
            assert_eq!(
                unpacked([words.split()[2], none, none, none]),
                numbers.map(|n| n >> 16 & 255)
            );
            assert_eq!(
                unpacked([words.bytes(), none, none, none]),
                numbers.map(|n| n.clamp(0, 255))
            );
            assert_eq!(words.signed_bytes().mask(), mask(|n| numbers[n] < 0));
            assert_eq!(Bytes::spread(v, lanes).mask(), lanes);
        }
    }

    #[test]
    fn bytes_stay_with_their_lanes() {
        Avx2::detect().into_iter().for_each(check);
        Avx512::detect().into_iter().for_each(check);
    }
}
