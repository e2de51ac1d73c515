//! The commonest operations on shadows, each in one pass with AVX2 or AVX-512.
//!
//! Each says whether it has done its job. It leaves all that is rare to the general way, and has
//! then changed nothing.

#[cfg(target_arch = "x86_64")]
mod x86;

use super::file::{Cells, File, Samples};
use super::number::Function;
use super::tag::{Seal, Tag};
use crate::emu::lanes::{Mask, Row};
use crate::emu::op::{self, Arithmetic};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::Kind;
#[cfg(target_arch = "x86_64")]
use crate::emu::vectors::{Avx2, Avx512};

/// Proves that the processor has the instructions.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub enum Quick {
    Avx2(Avx2),
    Avx512(Avx512),
}

#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy)]
pub enum Quick {}

/// Methods that each call a function of its own, compiled for the vectors. Unlike a closure in `apart!`,
/// that gets its arguments in registers.
macro_rules! enabled {
    ($($(#[$doc:meta])* $visible:vis fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:expr;)*) => {$(
        #[cfg(not(target_arch = "x86_64"))]
        #[allow(dead_code)]
        $visible fn $name(self, $(_: $type),*) -> $result {
            match self {}
        }

        $(#[$doc])*
        #[cfg(target_arch = "x86_64")]
        #[inline(always)]
        $visible fn $name(self, $($argument: $type),*) -> $result {
            #[inline(never)]
            #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
            fn narrow(v: Avx2, $($argument: $type),*) -> $result {
                $function(v, $($argument),*)
            }
            #[inline(never)]
            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2")]
            fn wide(v: Avx512, $($argument: $type),*) -> $result {
                $function(v, $($argument),*)
            }
            // SAFETY: each token proves that the processor has those instructions.
            #[expect(unsafe_code)]
            unsafe {
                match self {
                    Self::Avx2(v) => narrow(v, $($argument),*),
                    Self::Avx512(v) => wide(v, $($argument),*),
                }
            }
        }
    )*};
}

/// `known` has a bit for each mark that has its case at the place of the seal.
impl Quick {
    pub fn detect() -> Option<Self> {
        match Kind::widest() {
            Kind::Portable(_) => None,
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(v) => Some(Self::Avx2(v)),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(v) => Some(Self::Avx512(v)),
        }
    }

    enabled! {
        pub fn sum(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<_, false, true>;
        pub fn product(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<_, true, false>;
        pub fn fused(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<_, true, true>;
        fn mixed(op: (&op::Floats, Arithmetic), seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute_mixed;
        pub fn doubles(op: &op::Doubles, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::doubles::compute;
        /// Whether it is plain that the shadows of two floats compare as the floats do.
        pub fn agree(rows: [RowId; 2], lanes: Mask, file: &File, r: &Registers) -> bool = x86::floats::agree;
        pub fn doubles_agree(rows: [[RowId; 2]; 2], lanes: Mask, file: &File, r: &Registers) -> bool = x86::doubles::agree;
        /// Gives the float in a row the shadow of a quotient or a root, if that is what it holds.
        pub fn call(ending: (Function, [&Samples; 2], RowId), seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::algebraic::compute;
        /// Adds `given` to the floats in `words`, and to their shadows if they have any. Gives the lanes
        /// in which the sums are right.
        pub fn add(given: &Samples, seal: &Seal, known: u32, lanes: Mask, words: &mut Row, cells: &mut Cells) -> Mask
            = x86::atomic::add;
        /// As `Tagging::all`. It leaves nothing to the general way.
        pub fn tag(seal: &Seal, known: u32, lanes: Mask, parents: &Row<Tag>, addend: Option<&Samples>, result: &mut Samples) -> Mask
            = x86::blame::samples;
    }
}
