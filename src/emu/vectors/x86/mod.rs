//! AVX2 and AVX-512.
//!
//! SAFETY, for all of this module: each instruction is used in a method of a type whose values only
//! `detect` makes, or code that has those instructions itself, and only `gather` reaches memory unchecked.
#![expect(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Longs, Triples, Vectors, settled};
use crate::emu::lanes::{Mask, Row};

macro_rules! token {
    ($name:ident: $($feature:tt)*) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            #[inline]
            #[allow(dead_code, reason = "only compiled code asks, and only for AVX2")]
            $(#[target_feature(enable = $feature)])*
            pub fn enabled_here() -> Self {
                Self(())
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

/// Any address will do.
#[inline(always)]
pub fn prefetch(address: *const i8) {
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address) }
}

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

mod avx2;
mod avx512;
