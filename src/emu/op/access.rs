//! The operands of loads, stores and atomics.

use crate::emu::number::{Format, Integer};
use crate::emu::registers::{Condition, Flag, RowId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Generic,
}

/// An index among the constant banks that a kernel sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BankId(pub u16);

impl BankId {
    /// Bank 0: the driver's words, and the parameters.
    pub const PARAMETERS: Self = Self(0);
}

/// `(base << scale) + uniform + offset`
#[derive(Clone, Copy, Debug)]
pub struct AddressMode {
    pub base: [RowId; 2],
    pub uniform: [RowId; 2],
    pub offset: i32,
    pub scale: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    /// 1, 2, 4, 8 or 16.
    pub bytes: u8,
    /// How less than a word is extended.
    pub signed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub to: [RowId; 4],
    pub address: AddressMode,
    pub space: Space,
    pub width: Width,
    /// The other lanes get zeros.
    pub wanted: Condition,
    /// Whether it may be waiting for what another block writes.
    pub volatile: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub from: [RowId; 4],
    pub address: AddressMode,
    pub space: Space,
    pub width: Width,
}

/// From a place in a constant bank that is only known when it runs.
#[derive(Clone, Copy, Debug)]
pub struct ConstantLoad {
    pub to: [RowId; 4],
    pub bank: BankId,
    pub index: RowId,
    pub offset: i32,
    pub width: Width,
}

/// `cp.async`, done at once.
#[derive(Clone, Copy, Debug)]
pub struct SharedCopy {
    pub to: AddressMode,
    pub from: AddressMode,
    pub width: Width,
    pub wanted: Condition,
    /// `.ZFILL`: the low bits of the source address count the bytes at the end that are zeroed.
    pub partial: bool,
}

/// Done lane by lane, from the lowest.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub update: Update,
    pub to: [RowId; 2],
    /// Whether it was done.
    pub done: Flag,
    pub address: AddressMode,
    pub space: Space,
    pub operands: [[RowId; 2]; 2],
    /// The type in memory or, for floating point, an integer of its size.
    pub kind: Integer,
}

/// What becomes of the value in memory, given the operands `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Add,
    AddFloat {
        flush: bool,
    },
    AddDouble,
    AddHalves(Format),
    /// Adds one.
    Count,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
    /// The same, but the result says whether it stored.
    CompareAndStore,
}
