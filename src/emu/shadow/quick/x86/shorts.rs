//! Sixteen bits for each lane: one vector of AVX-512, or two of AVX2.
//!
//! AVX2 holds each sixteen lanes in the order 0, 8, 1, 9 and so on, which needs no shuffle to reach.
//!
//! SAFETY, for all of this module: as for `lanes`.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use bytemuck::cast;

use super::lanes::{Line, Width, Words, by_vectors, halves, like, methods, table};
use crate::emu::lanes::{HALF, Mask, Row};

/// Unsigned. A test gives all ones where it holds.
#[derive(Clone, Copy)]
pub struct Shorts<V>(V, [[Line; 1]; 1]);

macro_rules! operators {
    ($($trait:ident $name:ident = $narrow:expr, $wide:expr;)*) => {$(
        impl<V: Width> $trait for Shorts<V> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $name(self, other: Self) -> Self {
                by_vectors!($narrow, $wide; self, other)
            }
        }
    )*};
}

// A sum stops at the greatest value, and a difference at zero.
operators! {
    Add add = _mm256_adds_epu16, _mm512_adds_epu16;
    Sub sub = _mm256_subs_epu16, _mm512_subs_epu16;
    BitAnd bitand = _mm256_and_si256, _mm512_and_si512;
    BitOr bitor = _mm256_or_si256, _mm512_or_si512;
    BitXor bitxor = _mm256_xor_si256, _mm512_xor_si512;
}

like!(fn equal(a: __m512i, b: __m512i) = _mm512_movm_epi16(_mm512_cmpeq_epi16_mask(a, b)));
like!(fn no_less(a: __m512i, b: __m512i) = _mm512_movm_epi16(_mm512_cmpge_epu16_mask(a, b)));
like!(fn blend(a: __m512i, b: __m512i, test: __m512i) = _mm512_mask_blend_epi16(_mm512_movepi16_mask(test), a, b));

impl<V: Width> Shorts<V> {
    methods! {
        min(other) = _mm256_min_epu16, _mm512_min_epu16;
        max(other) = _mm256_max_epu16, _mm512_max_epu16;
        equals(other) = _mm256_cmpeq_epi16, equal;
        at_least(other) = |a, b| _mm256_cmpeq_epi16(a, _mm256_max_epu16(a, b)), no_less;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new<T: bytemuck::Pod>(v: V, vectors: T) -> Self {
        Self(v, cast(vectors))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat(v: V, short: u16) -> Self {
        match V::IS_512 {
            true => Self::new(v, unsafe { _mm512_set1_epi16(short as i16) }),
            false => Self::new(v, [unsafe { _mm256_set1_epi16(short as i16) }; 2]),
        }
    }

    /// A test for the lanes of the mask.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn spread(v: V, mask: Mask) -> Self {
        if V::IS_512 {
            return Self::new(v, unsafe { _mm512_movm_epi16(mask) });
        }
        let bits: Row<u16> = table!(|n| 1 << (n % HALF / 2 + n % 2 * 8));
        let parts =
            unsafe { [_mm256_set1_epi16(mask as i16), _mm256_set1_epi16((mask >> HALF) as i16)] };
        (Self::new(v, parts) & Self::new(v, bits)).equals(Self::new(v, bits))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn up(self, by: i32) -> Self {
        let by = unsafe { _mm_cvtsi32_si128(by) };
        by_vectors!(|own| _mm256_sll_epi16(own, by), |own| _mm512_sll_epi16(own, by); self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn down(self, by: i32) -> Self {
        let by = unsafe { _mm_cvtsi32_si128(by) };
        by_vectors!(|own| _mm256_srl_epi16(own, by), |own| _mm512_srl_epi16(own, by); self)
    }

    /// A test for whether the bit of that number, which is below 32, is clear in `set`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_not_in(self, set: u32) -> Self {
        let v = self.0;
        if V::IS_512 {
            let table = unsafe { _mm512_movm_epi16(!set) };
            return Self::new(v, unsafe { _mm512_permutexvar_epi16(cast(self.1), table) });
        }
        let powers = Self::new(v, [u64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]); 8]);
        // The sign of an index makes the upper byte zero.
        let (set, upper) = (Self::new(v, [set; HALF]), Self::splat(v, 0x8000));
        let (byte, bit) = (self.down(3) | upper, self & Self::splat(v, 7));
        let byte = by_vectors!(_mm256_shuffle_epi8, _mm512_shuffle_epi8; set, byte);
        let bit = by_vectors!(_mm256_shuffle_epi8, _mm512_shuffle_epi8; powers, bit);
        (byte & bit).equals(Self::splat(v, 0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unless(self, other: Self) -> Self {
        by_vectors!(_mm256_andnot_si256, _mm512_andnot_si512; other, self)
    }

    /// `chosen` where this test holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        by_vectors!(_mm256_blendv_epi8, blend; other, chosen, self)
    }

    /// Whether this test holds in any lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn any(self) -> bool {
        let [a, b]: [__m256i; 2] = cast(self.1);
        if V::IS_512 {
            self.mask() != 0
        } else {
            unsafe { _mm256_movemask_epi8(_mm256_or_si256(a, b)) != 0 }
        }
    }

    /// The lanes in which this test holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mask(self) -> Mask {
        if V::IS_512 {
            return unsafe { _mm512_movepi16_mask(cast(self.1)) };
        }
        let ([a, b], mut mask): ([__m256i; 2], _) = (cast(self.1), 0);
        for own in [b, a] {
            let eights = unsafe {
                [
                    _mm256_movemask_ps(cast(own)),
                    _mm256_movemask_ps(cast(_mm256_slli_epi32::<16>(own))),
                ]
            };
            mask = mask << HALF | (eights[0] << 8 | eights[1]) as Mask;
        }
        mask
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn most(self) -> u16 {
        let [a, b, c, d]: [__m128i; 4] = cast(self.1);
        unsafe {
            // There is only an instruction for the least of eight.
            let most = _mm_max_epu16(_mm_max_epu16(a, b), _mm_max_epu16(c, d));
            !(_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(most, _mm_set1_epi8(-1)))) as u16)
        }
    }
}

/// For AVX2: the low halves of the first, and the high halves of the second.
macro_rules! blended {
    ($low:expr, $high:expr) => {
        unsafe { _mm256_blend_epi16::<0xaa>($low, $high) }
    };
}

/// The same for the low halves of both, and for the high halves of both.
macro_rules! transposed {
    ($a:expr, $b:expr) => {
        [blended!($a, _mm256_slli_epi32::<16>($b)), blended!(_mm256_srli_epi32::<16>($a), $b)]
    };
}

impl<V: Width> Words<V> {
    /// The low halves and the high ones. Either half of a test is that test.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn split(self) -> [Shorts<V>; 2] {
        let v = self.0;
        if V::IS_512 {
            let [early, late]: [__m512i; 2] = cast(self.1);
            let (even, odd): (Row<u16>, Row<u16>) =
                (table!(|n| 2 * n as u16), table!(|n| 2 * n as u16 + 1));
            return [
                Shorts::new(v, unsafe { _mm512_permutex2var_epi16(early, cast(even), late) }),
                Shorts::new(v, unsafe { _mm512_permutex2var_epi16(early, cast(odd), late) }),
            ];
        }
        let [a, b, c, d]: [__m256i; 4] = cast(self.1);
        let (early, late) = (transposed!(a, b), transposed!(c, d));
        [Shorts::new(v, [early[0], late[0]]), Shorts::new(v, [early[1], late[1]])]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn highs(self) -> Shorts<V> {
        self.split()[1]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn joined([Shorts(v, lows), Shorts(_, highs)]: [Shorts<V>; 2]) -> Self {
        if V::IS_512 {
            let order: [u16; 64] = table!(|n| (n / 2 + n % 2 * 32) as u16);
            let [early, late]: [__m512i; 2] = cast(order);
            return Self(
                v,
                cast(unsafe {
                    [
                        _mm512_permutex2var_epi16(cast(lows), early, cast(highs)),
                        _mm512_permutex2var_epi16(cast(lows), late, cast(highs)),
                    ]
                }),
            );
        }
        let ([a, c], [b, d]): ([__m256i; 2], [__m256i; 2]) = (cast(lows), cast(highs));
        Self(v, cast([transposed!(a, b), transposed!(c, d)]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emu::lanes::{has, mask, row};
    use crate::emu::vectors::{Avx2, Avx512};

    fn check<V: Width>(v: V) {
        let mut random = fastrand::Rng::with_seed(14);
        let joined = |halves: [Shorts<V>; 2]| cast::<_, Row>(Words::joined(halves).1);
        for _ in 0..100 {
            let (numbers, lanes) = (row(|_| random.u32(..)), random.u32(..));
            let [lows, highs] = Words::load(v, &numbers).split();
            assert_eq!(joined([highs, lows]), numbers.map(|n| n.rotate_left(16)));
            assert_eq!(u32::from(highs.most()), numbers.iter().max().unwrap() >> 16);
            assert_eq!(
                lows.at_least(highs).mask(),
                mask(|n| numbers[n] & 0xffff >= numbers[n] >> 16)
            );
            let absent = highs.down(11).is_not_in(lanes);
            assert_eq!(absent.mask(), mask(|n| !has(lanes, numbers[n] as usize >> 27)));
            let chosen = Shorts::spread(v, lanes).select(lows, highs);
            let expected =
                row(|n| if has(lanes, n) { numbers[n] } else { numbers[n] >> 16 } as u16);
            assert_eq!(joined([chosen; 2]).map(|n| n as u16), expected);
            assert!(Shorts::spread(v, 1 << (lanes % 32)).any() && !Shorts::spread(v, 0).any());
        }
    }

    #[test]
    #[cfg_attr(not(host_avx2), ignore = "this processor lacks AVX2")]
    fn shorts_stay_with_their_lanes() {
        check(Avx2::detect().unwrap());
        Avx512::detect().into_iter().for_each(check);
    }
}
