//! A warp's registers, and the names by which micro-ops know them.
//!
//! Uniform registers, special registers and a kernel's constants are all rows of the one file, so
//! reading an operand never branches on its kind.

use std::mem::offset_of;

use super::lanes::{ALL, LANES, Mask, NUMBERS, Row, blend, row};
use super::vectors::Vectors;
use crate::isa::{Reg, RegFile};

pub const ROWS: usize = 512;
/// Where compiled code keeps what it may have to put back.
pub const KEPT_ROWS: usize = 32;
const ROW_BYTES: usize = size_of::<Row>();
const CONVERGENCE: u16 = Reg::new(RegFile::Convergence, 0).unwrap().index() as u16;
const FIRST_IDENTITY: u16 = Reg::COUNT as u16 + 2;
const FIRST_TEMPORARY: u16 = FIRST_IDENTITY + Identity::Reduction as u16 + 1;
const TEMPORARIES: u16 = 12;

/// A 32-bit operand or result, as the offset of its first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowId(u16);

impl RowId {
    pub const ZERO: Self = Self::at(Reg::COUNT as u16);
    pub const DISCARD: Self = Self::at(Reg::COUNT as u16 + 1);

    /// The halves of a thread's `Rpc` register. They take the place of predicates, which are no rows.
    pub const PARKING: [Self; 2] = [Self::at(CONVERGENCE - 2), Self::at(CONVERGENCE - 1)];

    const fn at(index: u16) -> Self {
        Self(index * ROW_BYTES as u16)
    }

    pub fn of(reg: Reg) -> Self {
        Self::at(reg.index() as u16)
    }

    /// Below [`ROWS`].
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0) / ROW_BYTES
    }

    pub fn general(number: u16) -> Self {
        Reg::new(RegFile::General, number).map_or(Self::ZERO, Self::of)
    }

    /// Each holds a value from one micro-op of an instruction to another.
    pub fn temporaries() -> impl Iterator<Item = Self> {
        (FIRST_TEMPORARY..FIRST_TEMPORARY + TEMPORARIES).map(Self::at)
    }

    /// The rows that are left for constants where a thread has so many general registers.
    pub fn spare(general: u8) -> impl Iterator<Item = Self> {
        let undeclared = (general..u8::MAX).map(u16::from);
        (FIRST_TEMPORARY + TEMPORARIES..ROWS as u16).chain(undeclared).map(Self::at)
    }

    /// The lanes that need a value: all of a uniform register or a temporary, whichever are active.
    #[inline]
    pub fn written(self, active: Mask) -> Mask {
        if self.is_by_lane() { active } else { ALL }
    }

    #[inline]
    pub fn is_by_lane(self) -> bool {
        self.0 < Self::at(u8::MAX.into()).0 || (Self::PARKING[0].0..Self::ZERO.0).contains(&self.0)
    }

    /// Whether no later instruction reads what is written to it.
    pub fn is_temporary(self) -> bool {
        self == Self::DISCARD || Self::temporaries().any(|own| own == self)
    }

    pub fn as_general(self) -> Option<Reg> {
        Reg::new(RegFile::General, self.index() as u16)
    }
}

/// The special registers that differ between threads or blocks.
#[derive(Clone, Copy, Debug)]
pub enum Identity {
    ThreadX,
    ThreadY,
    ThreadZ,
    BlockX,
    BlockY,
    BlockZ,
    Warp,
    /// Of the block in its cluster.
    Rank,
    Lane,
    /// The lane's own bit.
    LaneBit,
    /// How many there are, which is the shift that makes a sign of that bit.
    LanesAbove,
    /// What the last `BAR.RED` gave.
    Reduction,
}

impl From<Identity> for RowId {
    fn from(identity: Identity) -> Self {
        Self::at(FIRST_IDENTITY + identity as u16)
    }
}

/// Each is stored twice, the second time negated.
const FLAGS: usize = 32;
const FIRST_UNIFORM_FLAG: u8 = 8;

/// A predicate to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(u8);

impl Flag {
    const TRUE: Self = Self(7);
    pub const DISCARD: Self = Self(15);
    /// As [`RowId::temporaries`].
    pub const TEMPORARIES: [Self; 3] = [Self(16), Self(17), Self(18)];

    pub fn of(reg: Option<Reg>) -> Self {
        reg.map_or(Self::DISCARD, |reg| {
            let is_uniform = reg.file() == RegFile::UniformPredicate;
            Self(reg.number() as u8 + if is_uniform { FIRST_UNIFORM_FLAG } else { 0 })
        })
    }

    /// Else it is written for all lanes, whichever are active.
    #[inline]
    pub fn is_by_lane(self) -> bool {
        self.0 < FIRST_UNIFORM_FLAG
    }

    pub fn is_temporary(self) -> bool {
        Self::TEMPORARIES.contains(&self)
    }

    pub fn as_predicate(self) -> Option<Reg> {
        Reg::new(RegFile::Predicate, self.0.into())
    }
}

/// A predicate to read, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition(u8);

impl Condition {
    pub const TRUE: Self = Self(Flag::TRUE.0);
    pub const FALSE: Self = Self(Flag::TRUE.0 + FLAGS as u8);

    /// A number for its predicate, and whether that is negated.
    pub fn parts(self) -> (usize, bool) {
        (usize::from(self.0) % FLAGS, usize::from(self.0) >= FLAGS)
    }

    /// Its predicate, and whether that is negated.
    pub fn flag(self) -> (Flag, bool) {
        let (number, is_negated) = self.parts();
        (Flag(number as u8), is_negated)
    }

    /// No register is `PT`.
    pub fn new(reg: Option<Reg>, negated: bool) -> Self {
        let flag = reg.map_or(Flag::TRUE, |_| Flag::of(reg));
        Self(flag.0 + if negated { FLAGS as u8 } else { 0 })
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ FLAGS as u8)
    }
}

impl From<Flag> for Condition {
    fn from(flag: Flag) -> Self {
        Self(flag.0)
    }
}

/// Both arrays are so long that no index of its type needs a check.
#[repr(C, align(64))]
pub struct Registers {
    rows: [Row; ROWS + 1],
    flags: [Mask; 256 + FLAGS],
    /// Stands in for the clock: it ticks when it is read.
    pub clock: u64,
    kept: Kept,
}

#[repr(align(64))]
struct Kept(#[expect(dead_code, reason = "only compiled code reads it")] [Row; KEPT_ROWS]);

impl Registers {
    pub fn new() -> Self {
        let mut registers =
            Self { rows: [[0; LANES]; _], flags: [0; _], clock: 0, kept: Kept([[0; LANES]; _]) };
        registers.write(Identity::LanesAbove.into(), ALL, row(|lane| (LANES - 1 - lane) as u32));
        registers.write(Identity::Lane.into(), ALL, NUMBERS);
        registers.write(Identity::LaneBit.into(), ALL, row(|lane| 1 << lane));
        registers
    }

    /// These three are for compiled code: the bytes from its start to a row, or to a mask.
    pub fn offset_of_row(id: RowId) -> i32 {
        (offset_of!(Self, rows) + usize::from(id.0)) as i32
    }

    pub fn offset_of_kept(number: usize) -> i32 {
        assert!(number < KEPT_ROWS);
        (offset_of!(Self, kept) + number * ROW_BYTES) as i32
    }

    pub fn offset_of_test(condition: Condition) -> i32 {
        (offset_of!(Self, flags) + usize::from(condition.0) * size_of::<Mask>()) as i32
    }

    /// Leaves no trace of the last warp in these rows, or in any predicate.
    #[inline(always)]
    pub fn clear(&mut self, rows: &[RowId]) {
        for &id in rows {
            self.write(id, ALL, [0; LANES]);
        }
        self.flags[..FLAGS].fill(0);
        self.flags[FLAGS..2 * FLAGS].fill(ALL);
        self.set(Flag::TRUE, ALL, ALL);
        self.clock = 0;
    }

    #[inline]
    pub fn row(&self, id: RowId) -> &Row {
        &self.rows[id.index()]
    }

    #[inline]
    pub fn row_mut(&mut self, id: RowId) -> &mut Row {
        &mut self.rows[id.index()]
    }

    #[inline(always)]
    pub fn write(&mut self, id: RowId, active: Mask, values: Row) {
        let stored = &mut self.rows[id.index()];
        if active == ALL || id.written(active) == ALL {
            *stored = values;
        } else {
            *stored = blend(active, &values, stored);
        }
    }

    /// The 64-bit values of a pair of rows, the low word first.
    #[inline(always)]
    pub fn wide(&self, [low, high]: [RowId; 2]) -> Row<u64> {
        let (low, high) = (self.row(low), self.row(high));
        row(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    #[inline(always)]
    pub fn write_wide(&mut self, [low, high]: [RowId; 2], active: Mask, values: Row<u64>) {
        self.write(low, active, row(|lane| values[lane] as u32));
        self.write(high, active, row(|lane| (values[lane] >> 32) as u32));
    }

    /// As [`Self::row`], in one instruction less.
    #[inline(always)]
    pub fn get(&self, id: RowId) -> Row {
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice(&self.rows)[id.0.into()..][..ROW_BYTES])
    }

    #[inline(always)]
    pub fn word(&self, id: RowId, lane: usize) -> u32 {
        let bytes: &[u8] = bytemuck::cast_slice(&self.rows);
        bytemuck::pod_read_unaligned(&bytes[usize::from(id.0) + 4 * (lane % LANES)..][..4])
    }

    /// As [`Self::write`], for what [`Vectors`] computed.
    #[inline(always)]
    pub fn put(&mut self, v: impl Vectors, id: RowId, active: Mask, mut values: Row) {
        if active != ALL {
            values = v.select(id.written(active), values, self.get(id));
        }
        let place = &mut bytemuck::cast_slice_mut(&mut self.rows)[id.0.into()..][..ROW_BYTES];
        place.copy_from_slice(bytemuck::bytes_of(&values));
    }

    #[inline]
    pub fn test(&self, condition: Condition) -> Mask {
        self.flags[usize::from(condition.0)]
    }

    #[inline]
    pub fn set(&mut self, flag: Flag, active: Mask, mut values: Mask) {
        let at = usize::from(flag.0);
        if active != ALL && flag.is_by_lane() {
            values = self.flags[at] & !active | values & active;
        }
        (self.flags[at], self.flags[at + FLAGS]) = (values, !values);
    }
}
