//! The operands of loads, stores and atomics.

use crate::emu::number::{Format, Integer};
use crate::emu::registers::{Condition, Flag, RowId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    /// The block's own.
    Shared,
    /// The shared memory of any block of the cluster, whose rank stands above the offset.
    Cluster,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressMode {
    pub base: [RowId; 2],
    pub uniform: [RowId; 2],
    pub offset: i32,
    pub scale: u8,
}

impl AddressMode {
    /// The 32-bit address in a row.
    pub fn at(row: RowId) -> Self {
        Self { base: [row, RowId::ZERO], uniform: [RowId::ZERO; 2], offset: 0, scale: 0 }
    }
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

impl Load {
    /// Whether all its lanes read, and none waits for another block.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        let is_own = matches!(self.space, Space::Shared | Space::Local);
        (!self.volatile || is_own) && self.wanted == Condition::TRUE
    }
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

/// `cp.async.bulk` and its kin, done at once, and once for the warp.
#[derive(Clone, Copy, Debug)]
pub struct BulkCopy {
    pub to: (Space, AddressMode),
    /// Without one, it writes zeros.
    pub from: Option<(Space, AddressMode)>,
    /// How many pieces of `unit` bytes.
    pub count: RowId,
    pub unit: u8,
    /// The mbarrier that is told of the bytes.
    pub barrier: Option<RowId>,
    /// A bit for each block of the cluster that gets them, if that is not the one addressed.
    pub receivers: Option<RowId>,
    /// How an element is combined with what was there.
    pub update: Option<(Update, Integer)>,
}

/// `cp.async.bulk.tensor`, likewise.
#[derive(Clone, Debug)]
pub struct TensorCopy {
    pub map: AddressMode,
    /// Where the box lies in shared memory.
    pub tile: RowId,
    /// Where it starts on each axis of the tensor.
    pub corner: Vec<RowId>,
    pub direction: TensorDirection,
}

#[derive(Clone, Copy, Debug)]
pub enum TensorDirection {
    /// As for a [`BulkCopy`].
    Load { barrier: RowId, receivers: Option<RowId> },
    /// The map says what the elements of a reduction are.
    Store(Option<Update>),
}

/// An exchange of 128 bits, if they are the `expected` ones.
#[derive(Clone, Copy, Debug)]
pub struct LongSwap {
    pub to: [RowId; 4],
    pub address: AddressMode,
    pub space: Space,
    pub expected: Option<[RowId; 4]>,
    pub new: [RowId; 4],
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
    /// One thread arrives at an mbarrier of sm_80.
    Arrive,
    /// `b` threads arrive at an mbarrier of sm_90, which then expects `c` more bytes. With `leave`,
    /// later phases do not wait for those threads.
    Transact {
        leave: bool,
    },
}
