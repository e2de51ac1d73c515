//! Chooses the vectors anew in each operation.
//!
//! Builds with debug assertions use this. They then hold the executor once, with nothing of the
//! vectors inlined into it, and take half as long to compile.

use super::{Kind, Longs, Triples, Vectors, apart};
use crate::emu::lanes::{Mask, Row};

macro_rules! by_kind {
    ($kind:expr, $v:ident.$name:ident $operands:tt) => {
        match $kind {
            Kind::Portable($v) => $v.$name $operands,
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2($v) => apart!($v, $v.$name $operands),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512($v) => apart!($v, $v.$name $operands),
        }
    };
}

macro_rules! operations {
    ($([$($name:ident)*] $operands:tt -> $result:ty;)*) => {
        $($(operations!(@one $name $operands $result);)*)*
    };
    (@one $name:ident ($($operand:ident: $kind:ty),*) $result:ty) => {
        #[inline(never)]
        fn $name(self, $($operand: $kind),*) -> $result {
            by_kind!(self, v.$name($($operand),*))
        }
    };
}

impl Vectors for Kind {
    fn apart<R>(self, job: impl FnOnce() -> R) -> R {
        job()
    }

    fn look_up<const N: usize>(self, table: &Triples<N>, indices: Row) -> [Row; 3] {
        by_kind!(self, v.look_up(table, indices))
    }

    fn gather<const N: usize>(self, elements: &[[u8; N]], indices: Row) -> [Row; 4] {
        by_kind!(self, v.gather(elements, indices))
    }

    operations! {
        [splat spread] (word: u32) -> Row;
        [select] (mask: Mask, chosen: Row, other: Row) -> Row;
        [to_floats to_integers] (a: Row) -> Row;
        [halves add subtract multiply short_product least and or xor left right right_signed permute
            float_add float_multiply long_add long_product long_product_signed double_add
            double_multiply] (a: Row, b: Row) -> Row;
        [float_fused double_fused] (a: Row, b: Row, c: Row) -> Row;
        [equal less less_signed float_less float_equal double_less double_equal] (a: Row, b: Row) -> Mask;
        [is_zero has_nan] (a: Row) -> bool;
        [bounds] (a: Row) -> [u32; 2];
        [zip mix] (a: Row, b: Row) -> [Longs; 2];
        [unzip unmix] (longs: [Longs; 2]) -> [Row; 2];
    }
}
