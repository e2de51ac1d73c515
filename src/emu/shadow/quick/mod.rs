//! The commonest operations on shadows, each in one pass with AVX2 or AVX-512.
//!
//! Each says whether it has done its job. It leaves all that is rare to the general way, and has
//! then changed nothing.

#[cfg(target_arch = "x86_64")]
mod x86;

use super::file::{Cells, File, Samples};
use super::follow::Hook;
use super::number::Function;
use super::tag::{Seal, Tag};
use crate::emu::lanes::{Mask, Row};
use crate::emu::op::MicroOp;
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::Kind;
#[cfg(target_arch = "x86_64")]
use crate::emu::vectors::{Avx2, Avx512, apart};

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

/// What an operation on floats needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    /// Its error need not be measured. It is a product, or a sum of one operand with itself.
    Light,
    Usual,
    ErrorTerm,
}

/// Where an argument of a call is to be had at its end.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub enum Source<'a> {
    Captured(&'a Samples),
    Resident(RowId),
}

/// Methods that each call a function of its own, compiled for the vectors.
macro_rules! enabled {
    ($($(#[$doc:meta])* pub fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
        pub fn $name(self, $($argument: $type),*) -> $result {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Avx2(v) => apart!(v, $function(v, $($argument),*)),
                #[cfg(target_arch = "x86_64")]
                Self::Avx512(v) => apart!(v, $function(v, $($argument),*)),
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
        /// A hook that does the whole of such a micro-op, shadows and all.
        pub fn shortcut(op: &MicroOp, care: Care) -> Option<Hook> = x86::shortcuts::of;
        /// Gives the float in a row the shadow of a quotient or a root, if that is what it holds.
        pub fn call(ending: (Function, [Source; 2], RowId), seal: &Seal, known: u32, lanes: Mask, file: &mut File, r: &Registers) -> bool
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
