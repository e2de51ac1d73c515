//! Plain loops, which the compiler vectorises with what all processors of the target have, such as NEON.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul};

use bytemuck::{Pod, cast};

use super::{Longs, Triples, Vectors};
use crate::emu::lanes::{LANES, Mask, Row, blend, mask, row, spread};

#[derive(Clone, Copy)]
pub struct Portable;

#[inline(always)]
fn each<T: Pod, const N: usize>(operands: [Row; N], value: impl Fn([T; N]) -> T) -> Row {
    let mut results = [0; LANES];
    let place = |n: usize| n * size_of::<T>()..(n + 1) * size_of::<T>();
    for n in 0..size_of::<Row>() / size_of::<T>() {
        let read = |row: &Row| bytemuck::pod_read_unaligned(&bytemuck::bytes_of(row)[place(n)]);
        let result = value(operands.each_ref().map(read));
        bytemuck::bytes_of_mut(&mut results)[place(n)].copy_from_slice(bytemuck::bytes_of(&result));
    }
    results
}

macro_rules! binary {
    ($($name:ident = $function:expr;)*) => {$(
        #[inline]
        fn $name(self, a: Row, b: Row) -> Row {
            each([a, b], |[a, b]| $function(a, b))
        }
    )*};
}

macro_rules! tests {
    ($($name:ident = $kind:ty, $test:tt;)*) => {$(
        #[inline]
        fn $name(self, a: Row, b: Row) -> Mask {
            const COUNT: usize = size_of::<Row>() / size_of::<$kind>();
            let (a, b): ([$kind; COUNT], [$kind; COUNT]) = (cast(a), cast(b));
            mask(|n| n < COUNT && a[n] $test b[n])
        }
    )*};
}

impl Vectors for Portable {
    #[inline(never)]
    fn apart<R>(self, job: impl FnOnce() -> R) -> R {
        job()
    }

    binary! {
        add = u32::wrapping_add;
        subtract = u32::wrapping_sub;
        multiply = u32::wrapping_mul;
        short_product = |a: u32, b: u32| (1..8).map(|bit| (a >> bit & 1) * (b >> (7 - bit))).sum();
        least = u32::min;
        and = <u32 as BitAnd>::bitand;
        or = <u32 as BitOr>::bitor;
        xor = <u32 as BitXor>::bitxor;
        left = u32::unbounded_shl;
        right = u32::unbounded_shr;
        right_signed = |a: u32, by| (a as i32).unbounded_shr(by) as u32;
        float_add = <f32 as Add>::add;
        float_multiply = <f32 as Mul>::mul;
        long_add = u64::wrapping_add;
        long_product = |a: u64, b: u64| u64::from(a as u32) * u64::from(b as u32);
        long_product_signed = |a: i64, b: i64| i64::from(a as i32) * i64::from(b as i32);
        double_add = <f64 as Add>::add;
        double_multiply = <f64 as Mul>::mul;
    }

    tests! {
        equal = u32, ==;
        less_signed = i32, <;
        float_less = f32, <;
        float_equal = f32, ==;
        double_less = f64, <;
        double_equal = f64, ==;
    }

    #[inline]
    fn splat(self, word: u32) -> Row {
        [word; LANES]
    }

    #[inline]
    fn select(self, mask: Mask, chosen: Row, other: Row) -> Row {
        blend(mask, &chosen, &other)
    }

    #[inline]
    fn bounds(self, a: Row) -> [u32; 2] {
        [a.into_iter().fold(u32::MAX, u32::min), a.into_iter().fold(0, u32::max)]
    }

    #[inline]
    fn float_fused(self, a: Row, b: Row, c: Row) -> Row {
        each([a, b, c], |[a, b, c]| f32::mul_add(a, b, c))
    }

    #[inline]
    fn double_fused(self, a: Longs, b: Longs, c: Longs) -> Longs {
        each([a, b, c], |[a, b, c]| f64::mul_add(a, b, c))
    }

    #[inline]
    fn has_nan(self, a: Row) -> bool {
        a.into_iter().fold(false, |any, bits| any | f32::from_bits(bits).is_nan())
    }

    #[inline]
    fn zip(self, a: Row, b: Row) -> [Longs; 2] {
        cast(row(|lane| [a[lane], b[lane]]))
    }

    #[inline]
    fn unzip(self, longs: [Longs; 2]) -> [Row; 2] {
        let pairs: Row<[u32; 2]> = cast(longs);
        [row(|lane| pairs[lane][0]), row(|lane| pairs[lane][1])]
    }

    #[inline]
    fn mix(self, a: Row, b: Row) -> [Longs; 2] {
        self.zip(a, b)
    }

    #[inline]
    fn unmix(self, longs: [Longs; 2]) -> [Row; 2] {
        self.unzip(longs)
    }

    #[inline]
    fn permute(self, words: Row, indices: Row) -> Row {
        row(|lane| words[indices[lane] as usize % LANES])
    }

    #[inline]
    fn look_up<const N: usize>(self, table: &Triples<N>, indices: Row) -> [Row; 3] {
        [0, 1, 2].map(|word| row(|lane| table.records[indices[lane] as usize % N][word]))
    }

    #[inline]
    fn to_floats(self, a: Row) -> Row {
        each([a], |[a]: [i32; 1]| (a as f32).to_bits() as i32)
    }

    #[inline]
    fn to_integers(self, a: Row) -> Row {
        each([a], |[a]| f32::from_bits(a) as i32 as u32)
    }

    #[inline]
    fn is_zero(self, a: Row) -> bool {
        a.into_iter().fold(0, u32::bitor) == 0
    }

    #[inline]
    fn spread(self, mask: Mask) -> Row {
        row(|lane| spread(mask, lane))
    }

    #[inline]
    fn halves(self, lower: Row, upper: Row) -> Row {
        row(|lane| if lane < LANES / 2 { lower[lane] } else { upper[lane] })
    }
}
