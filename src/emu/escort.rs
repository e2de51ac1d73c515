//! How compiled code serves an observer that must see what single micro-ops do.
//!
//! It calls that observer only where it has to. For all other micro-ops it clears bits in a table
//! that the observer keeps, with a word for each row and two bits of that for each lane.

use std::marker::PhantomData;

use arrayvec::ArrayVec;

use super::lanes::Mask;
use super::memory::Memory;
use super::op::Guarded;
use super::registers::{ROWS, Registers, RowId};

/// It is given a micro-op that those lanes run, and its index, and says whether it has done all of it.
///
/// SAFETY: whoever makes one must have seen that the processor has its instructions.
pub type Hook<O> =
    unsafe extern "C" fn(&mut Registers, &mut Memory, Mask, &Guarded, &mut O, usize) -> bool;

/// What is done for the observer at one micro-op. `H` is a [`Hook`], or its address.
#[derive(Clone)]
pub enum Duty<H = usize> {
    Clears(Clearing),
    /// What this leaves undone goes to the interpreter.
    Instead(H),
    /// These two are `Observer::inspect` and, if it may have work, `Observer::after`.
    Around(H, Option<H>),
}

/// Where its conditions do not hold, the micro-op goes to the interpreter.
#[derive(Clone, Default)]
pub struct Clearing {
    /// The active lanes must have no bits in these.
    pub bare: ArrayVec<RowId, 3>,
    /// The number of a permit that must be set.
    pub permit: Option<usize>,
    /// The lanes that write these lose their bits.
    pub rows: ArrayVec<RowId, 2>,
}

impl<O> Duty<Hook<O>> {
    pub fn with_addresses(self) -> Duty {
        match self {
            Self::Clears(own) => Duty::Clears(own),
            Self::Instead(hook) => Duty::Instead(hook as usize),
            Self::Around(before, after) => {
                Duty::Around(before as usize, after.map(|own| own as usize))
            }
        }
    }
}

/// What compiled code is given of the observer. No hook may move the table or the permits.
#[repr(C)]
pub struct Escort<'a> {
    pub observer: *mut (),
    pub table: *mut [u64; ROWS],
    pub permits: *const bool,
    pub permit_count: usize,
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> Escort<'a> {
    #[inline(always)]
    pub fn new<O>(
        observer: &'a mut O,
        parts: impl FnOnce(&mut O) -> (&mut [u64; ROWS], &[bool]),
    ) -> Self {
        let (table, permits) = parts(observer);
        let (table, permits, permit_count) = (&raw mut *table, permits.as_ptr(), permits.len());
        Self {
            observer: (&raw mut *observer).cast(),
            table,
            permits,
            permit_count,
            borrow: PhantomData,
        }
    }
}
