//! The commonest operations on shadows, each in one pass with AVX2.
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
#[cfg(target_arch = "x86_64")]
use crate::emu::vectors::{Avx2, Kind};

/// Proves that the processor has the instructions.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy)]
pub struct Quick(Avx2);

#[cfg(not(target_arch = "x86_64"))]
#[derive(Clone, Copy)]
pub enum Quick {}

/// Methods that each call a function of its own, compiled for AVX2. Unlike a closure in `apart!`,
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
            fn $name(v: Avx2, $($argument: $type),*) -> $result {
                $function(v, $($argument),*)
            }
            // SAFETY: an `Avx2` proves that the processor has these instructions.
            #[expect(unsafe_code)]
            unsafe {
                $name(self.0, $($argument),*)
            }
        }
    )*};
}

/// `known` has a bit for each mark that has its case at the place of the seal.
impl Quick {
    pub fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if !matches!(Kind::widest(), Kind::Portable(_)) {
            return Avx2::detect().map(Self);
        }
        None
    }

    enabled! {
        pub fn sum(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<false, true>;
        pub fn product(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<true, false>;
        pub fn fused(op: &op::Floats, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute::<true, true>;
        fn mixed(op: &op::Floats, arithmetic: Arithmetic, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::floats::compute_mixed;
        pub fn doubles(op: &op::Doubles, seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
            = x86::doubles::compute;
        /// Whether it is plain that the shadows of two floats compare as the floats do.
        pub fn agree(rows: [RowId; 2], lanes: Mask, file: &File, r: &Registers) -> bool = x86::floats::agree;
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
