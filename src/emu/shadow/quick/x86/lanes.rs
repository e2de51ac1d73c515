//! Numbers in the vectors of AVX2 or AVX-512, with the operators of plain numbers. `N` counts
//! sixteens of lanes.
//!
//! SAFETY, for all of this module: each value holds a [`Width`], which proves that the processor
//! has these instructions, and only `store_in` reaches memory, within the row that it is given.
#![expect(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use bytemuck::{Pod, Zeroable, cast};

use crate::emu::lanes::{HALF, LANES, Mask, Row};
use crate::emu::vectors::{Avx2, Avx512, Vectors, settled};

pub trait Width: Vectors {
    const IS_512: bool;
}

impl Width for Avx2 {
    const IS_512: bool = false;
}

impl Width for Avx512 {
    const IS_512: bool = true;
}

/// One vector of AVX-512, or two of AVX2.
pub(super) type Line = [u32; HALF];

/// Signed. A test gives all ones where it holds.
#[derive(Clone, Copy)]
pub struct Words<V, const N: usize = 2>(pub(super) V, pub(super) [[Line; 1]; N]);

#[derive(Clone, Copy)]
pub struct Floats<V, const N: usize = 2>(V, [[Line; 1]; N]);

#[derive(Clone, Copy)]
pub struct Doubles<V, const N: usize = 2>(V, [[Line; 2]; N]);

/// Applies one of two intrinsics to each vector of the operands.
macro_rules! by_vectors {
    ($narrow:expr, $wide:expr; $first:expr $(, $other:expr)*) => {{
        let mut all = $first;
        for n in 0..all.1.len() {
            for k in 0..all.1[n].len() {
                macro_rules! half {
                    ($h:literal) => {
                        $narrow(cast(halves(all.1[n][k])[$h]) $(, cast(halves($other.1[n][k])[$h]))*)
                    };
                }
                all.1[n][k] = match V::IS_512 {
                    true => cast(unsafe { $wide(cast(all.1[n][k]) $(, cast($other.1[n][k]))*) }),
                    false => cast(unsafe { [half!(0), half!(1)] }),
                };
            }
        }
        all
    }};
}

/// An array with one of two values for each sixteen lanes.
macro_rules! by_parts {
    (|$n:pat_param| $narrow:expr, $wide:expr) => {{
        let mut all = [Zeroable::zeroed(); _];
        for n in 0..all.len() {
            let $n = n;
            all[n] = unsafe { if V::IS_512 { cast($wide) } else { cast($narrow) } };
        }
        all
    }};
}

/// An array of constants, by their index.
macro_rules! table {
    (|$n:ident| $value:expr) => {
        const {
            let (mut all, mut $n) = ([0; _], 0);
            while $n < all.len() {
                all[$n] = $value;
                $n += 1;
            }
            all
        }
    };
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn halves(line: Line) -> [__m256i; 2] {
    cast(line)
}

macro_rules! methods {
    ($($name:ident($($other:ident),*) = $narrow:expr, $wide:expr;)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name(self $(, $other: Self)*) -> Self {
            by_vectors!($narrow, $wide; self $(, $other)*)
        }
    )*};
}

macro_rules! operators {
    ($type:ident: $($trait:ident $name:ident = $narrow:expr, $wide:expr;)*) => {$(
        impl<V: Width, const N: usize> $trait for $type<V, N> {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $name(self, other: Self) -> Self {
                by_vectors!($narrow, $wide; self, other)
            }
        }
    )*};
}

operators! { Words:
    Add add = _mm256_add_epi32, _mm512_add_epi32;
    Sub sub = _mm256_sub_epi32, _mm512_sub_epi32;
    BitAnd bitand = _mm256_and_si256, _mm512_and_si512;
    BitOr bitor = _mm256_or_si256, _mm512_or_si512;
    BitXor bitxor = _mm256_xor_si256, _mm512_xor_si512;
}
operators! { Floats:
    Add add = _mm256_add_ps, _mm512_add_ps;
    Sub sub = _mm256_sub_ps, _mm512_sub_ps;
    Mul mul = _mm256_mul_ps, _mm512_mul_ps;
    Div div = _mm256_div_ps, _mm512_div_ps;
}
operators! { Doubles:
    Add add = _mm256_add_pd, _mm512_add_pd;
    Sub sub = _mm256_sub_pd, _mm512_sub_pd;
    Mul mul = _mm256_mul_pd, _mm512_mul_pd;
    Div div = _mm256_div_pd, _mm512_div_pd;
}

/// Loading and storing, at the start of a slice.
macro_rules! memory {
    ($($type:ident)*) => {$(
        impl<V: Width, const N: usize> $type<V, N> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn load(v: V, from: &[impl Pod]) -> Self {
                let (mut all, bytes) = (Self(v, [Zeroable::zeroed(); N]), bytemuck::cast_slice(from));
                for (n, line) in all.1.as_flattened_mut().iter_mut().enumerate() {
                    *line = cast(bytes.as_chunks::<64>().0[n] as [u8; 64]);
                }
                all
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(dead_code, reason = "floats are stored as their bits")]
            pub fn store(self, into: &mut [impl Pod]) {
                // All at once would be a call of `memcpy`.
                let (places, _) = bytemuck::cast_slice_mut::<_, u8>(into).as_chunks_mut::<64>();
                for (n, &line) in self.1.as_flattened().iter().enumerate() {
                    places[n] = cast(line);
                }
            }
        }

        impl<V: Width> $type<V, 1> {
            /// With the next sixteen lanes.
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(dead_code, reason = "floats are never put together")]
            pub fn and(self, later: Self) -> $type<V> {
                $type(self.0, [self.1[0], later.1[0]])
            }
        }
    )*};
}

memory!(Words Floats Doubles);

impl<V: Width, const N: usize> Shl<u32> for Words<V, N> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shl(self, by: u32) -> Self {
        by_vectors!(_mm256_sllv_epi32, _mm512_sllv_epi32; self, Self::splat(self.0, by as i32))
    }
}

impl<V: Width, const N: usize> Shr<u32> for Words<V, N> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shr(self, by: u32) -> Self {
        by_vectors!(_mm256_srav_epi32, _mm512_srav_epi32; self, Self::splat(self.0, by as i32))
    }
}

/// Stands for an intrinsic that AVX-512 lacks.
macro_rules! like {
    (fn $name:ident($($operand:ident: $type:ty),*) = $value:expr) => {
        #[cfg_attr(not(debug_assertions), inline(always))]
        unsafe fn $name($($operand: $type),*) -> __m512i {
            unsafe { $value }
        }
    };
}

pub(super) use {by_vectors, like, methods, table};

like!(fn greater(a: __m512i, b: __m512i) = _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(a, b)));
like!(fn greater_float(a: __m512, b: __m512) = _mm512_movm_epi32(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, b)));
like!(fn unequal(a: __m512d, b: __m512d) = _mm512_movm_epi64(_mm512_cmp_pd_mask::<_CMP_NEQ_UQ>(a, b)));
like!(fn blend(a: __m512i, b: __m512i, signs: __m512i) = _mm512_mask_blend_epi32(_mm512_movepi32_mask(signs), a, b));
like!(fn blend_long(a: __m512i, b: __m512i, signs: __m512i) = _mm512_mask_blend_epi64(_mm512_movepi64_mask(signs), a, b));

impl<V: Width, const N: usize> Words<V, N> {
    methods! {
        min(other) = _mm256_min_epi32, _mm512_min_epi32;
        max(other) = _mm256_max_epi32, _mm512_max_epi32;
        max_unsigned(other) = _mm256_max_epu32, _mm512_max_epu32;
        above(other) = _mm256_cmpgt_epi32, greater;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat(v: V, word: i32) -> Self {
        Self(v, by_parts!(|_| [_mm256_set1_epi32(word); 2], _mm512_set1_epi32(word)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn shifted_unsigned(self, by: u32) -> Self {
        by_vectors!(_mm256_srlv_epi32, _mm512_srlv_epi32; self, Self::splat(self.0, by as i32))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unless(self, other: Self) -> Self {
        by_vectors!(_mm256_andnot_si256, _mm512_andnot_si512; other, self)
    }

    /// `chosen` where this is negative.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn select(self, chosen: Self, other: Self) -> Self {
        by_vectors!(_mm256_blendv_ps, blend; other, chosen, self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn as_floats(self) -> Floats<V, N> {
        Floats(self.0, self.1)
    }
}

impl<V: Width> Words<V> {
    /// Leaves the other lanes as they are.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store_in(self, lanes: Mask, into: &mut Row<impl Pod>) {
        let (v, into): (_, &mut Row) = (self.0, bytemuck::cast_mut(into));
        if V::IS_512 {
            for (n, part) in into.as_chunks_mut::<HALF>().0.iter_mut().enumerate() {
                let wanted = (lanes >> (HALF * n)) as u16;
                unsafe {
                    _mm512_mask_storeu_epi32(part.as_mut_ptr().cast(), wanted, cast(self.1[n]))
                }
            }
        } else {
            // Else the compiler makes masked stores of this, which are slow in AVX2.
            Self(v, cast(v.select(lanes, cast(self.1), *settled(into)))).store(into);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_any_below(self, limit: i32) -> bool {
        let Self(v, [a, b]) = self;
        let Words(_, [[least]]) = Words(v, [a]).min(Words(v, [b]));
        let [c, d] = halves(least);
        unsafe {
            if V::IS_512 {
                return _mm512_cmplt_epi32_mask(cast(least), _mm512_set1_epi32(limit)) != 0;
            }
            let below = _mm256_cmpgt_epi32(_mm256_set1_epi32(limit), _mm256_min_epi32(c, d));
            _mm256_movemask_ps(cast(below)) != 0
        }
    }
}

impl<V: Width, const N: usize> Floats<V, N> {
    methods! {
        mul_add(factor, addend) = _mm256_fmadd_ps, _mm512_fmadd_ps;
        sqrt() = _mm256_sqrt_ps, _mm512_sqrt_ps;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn bits(self) -> Words<V, N> {
        Words(self.0, self.1)
    }

    /// Its bits without the sign.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn magnitude(self) -> Words<V, N> {
        self.bits() & Words::splat(self.0, i32::MAX)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn above(self, other: Self) -> Words<V, N> {
        by_vectors!(_mm256_cmp_ps::<_CMP_GT_OQ>, greater_float; self, other).bits()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn widened(self) -> Doubles<V, N> {
        let lines = by_parts!(
            |n| {
                let [a, b, c, d]: [__m128; 4] = cast(self.1[n]);
                [_mm256_cvtps_pd(a), _mm256_cvtps_pd(b), _mm256_cvtps_pd(c), _mm256_cvtps_pd(d)]
            },
            {
                let [a, b]: [__m256; 2] = cast(self.1[n]);
                [_mm512_cvtps_pd(a), _mm512_cvtps_pd(b)]
            }
        );
        Doubles(self.0, lines)
    }
}

impl<V: Width, const N: usize> Neg for Doubles<V, N> {
    type Output = Self;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn neg(self) -> Self {
        self.with_sign_of(Self::splat(self.0, -0.0))
    }
}

impl<V: Width, const N: usize> Doubles<V, N> {
    methods! {
        mul_add(factor, addend) = _mm256_fmadd_pd, _mm512_fmadd_pd;
        sqrt() = _mm256_sqrt_pd, _mm512_sqrt_pd;
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn splat(v: V, value: f64) -> Self {
        Self(v, by_parts!(|_| [_mm256_set1_pd(value); 4], [_mm512_set1_pd(value); 2]))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn from_words(Words(v, lows): Words<V, N>, Words(_, highs): Words<V, N>) -> Self {
        macro_rules! in_turn {
            ($n:ident, $half:literal) => {{
                let low = _mm256_permute4x64_epi64::<0xd8>(halves(lows[$n][0])[$half]);
                let high = _mm256_permute4x64_epi64::<0xd8>(halves(highs[$n][0])[$half]);
                [_mm256_unpacklo_epi32(low, high), _mm256_unpackhi_epi32(low, high)]
            }};
        }
        let order: Row = table!(|n| (n / 2 + n % 2 * HALF) as u32);
        let [early, late]: [__m512i; 2] = cast(order);
        let lines = by_parts!(|n| [in_turn!(n, 0), in_turn!(n, 1)], {
            let (low, high) = (cast(lows[n]), cast(highs[n]));
            [
                _mm512_permutex2var_epi32(low, early, high),
                _mm512_permutex2var_epi32(low, late, high),
            ]
        });
        Self(v, lines)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn high_words(self) -> Words<V, N> {
        self.words::<0xdd>()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn low_words(self) -> Words<V, N> {
        self.words::<0x88>()
    }

    /// `PICKS` names the same word of each double, as `vshufps` takes it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn words<const PICKS: i32>(self) -> Words<V, N> {
        macro_rules! picked {
            ($line:expr) => {{
                let [a, b]: [__m256; 2] = cast($line);
                _mm256_permute4x64_epi64::<0xd8>(cast(_mm256_shuffle_ps::<PICKS>(a, b)))
            }};
        }
        let order: Line = table!(|n| 2 * n as u32 + PICKS as u32 % 2);
        let lines = by_parts!(
            |n| [picked!(self.1[n][0]), picked!(self.1[n][1])],
            _mm512_permutex2var_epi32(cast(self.1[n][0]), cast(order), cast(self.1[n][1]))
        );
        Words(self.0, lines)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn narrowed(self) -> Floats<V, N> {
        macro_rules! eight {
            ($line:expr) => {{
                let [a, b]: [__m256d; 2] = cast($line);
                _mm256_set_m128(_mm256_cvtpd_ps(b), _mm256_cvtpd_ps(a))
            }};
        }
        let lines = by_parts!(|n| [eight!(self.1[n][0]), eight!(self.1[n][1])], {
            let [a, b]: [__m512d; 2] = cast(self.1[n]);
            _mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(a)), _mm512_cvtpd_ps(b))
        });
        Floats(self.0, lines)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn differs_from(self, other: Self) -> Words<V, N> {
        by_vectors!(_mm256_cmp_pd::<_CMP_NEQ_UQ>, unequal; self, other).high_words()
    }

    /// Negated where `other` is negative.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with_sign_of(self, other: Self) -> Self {
        let signs = by_vectors!(_mm256_and_pd, _mm512_and_pd; other, Self::splat(self.0, -0.0));
        by_vectors!(_mm256_xor_pd, _mm512_xor_pd; self, signs)
    }
}

impl<V: Width> Doubles<V> {
    /// `chosen` in the lanes of the mask.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn in_lanes(mask: Mask, chosen: Self, other: Self) -> Self {
        let to_the_top: Row<u64> = table!(|n| 2 * LANES as u64 - 1 - n as u64);
        let (by, all) =
            (Self::load(other.0, &to_the_top), Self::splat(other.0, f64::from_bits(mask.into())));
        let signs = by_vectors!(_mm256_sllv_epi64, _mm512_sllv_epi64; all, by);
        by_vectors!(_mm256_blendv_pd, blend_long; other, chosen, signs)
    }

    /// As [`Words::store_in`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn store_in(self, lanes: Mask, into: &mut Row<f64>) {
        if V::IS_512 {
            let all: [__m512d; 4] = cast(self.1);
            for (n, part) in into.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                unsafe {
                    _mm512_mask_storeu_pd(part.as_mut_ptr(), (lanes >> (8 * n)) as u8, all[n])
                }
            }
        } else {
            Self::in_lanes(lanes, self, Self::load(self.0, settled::<Row<f64>>(into))).store(into);
        }
    }
}
