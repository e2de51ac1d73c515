//! The scheduling bits that every instruction carries.

use std::fmt::{self, Write};
use std::num::NonZeroU8;

use super::table::layout::{CONTROL, READ_BARRIER, REUSE, STALL, STAY, WAIT, WRITE_BARRIER};
use super::{Field, Word};

pub(super) const NO_BARRIER: u64 = 7;

/// One of a warp's six scoreboard counters. As an enum, it fits a byte even where it is optional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    B0,
    B1,
    B2,
    B3,
    B4,
    B5,
}

impl Barrier {
    pub const COUNT: usize = 6;

    #[inline]
    pub fn new(number: u64) -> Option<Self> {
        Some(match number {
            0 => Self::B0,
            1 => Self::B1,
            2 => Self::B2,
            3 => Self::B3,
            4 => Self::B4,
            5 => Self::B5,
            _ => return None,
        })
    }

    pub const fn index(self) -> usize {
        self as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BarrierSet(u8);

impl BarrierSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << Barrier::COUNT) - 1);

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits as u8 & Self::ALL.0)
    }

    pub const fn bits(self) -> u64 {
        self.0 as u64
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn contains(self, barrier: Barrier) -> bool {
        self.0 >> (barrier as u8) & 1 != 0
    }

    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Barrier> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = NonZeroU8::new(rest)?.trailing_zeros();
            rest &= rest - 1;
            Barrier::new(lowest.into())
        })
    }
}

impl From<Barrier> for BarrierSet {
    fn from(barrier: Barrier) -> Self {
        Self(1 << barrier as u8)
    }
}

impl From<Option<Barrier>> for BarrierSet {
    fn from(barrier: Option<Barrier>) -> Self {
        Self::from_bits(1 << barrier.map_or(Barrier::COUNT, Barrier::index))
    }
}

impl std::ops::BitOr for BarrierSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for BarrierSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The part that a source plays in `A * B + C`. The reuse cache is kept by role, not by bit position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    C,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::A, Self::B, Self::C];
}

/// The roles whose register the instruction leaves in the reuse cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reuse(u8);

impl Reuse {
    pub const NONE: Self = Self(0);

    pub const fn contains(self, role: Role) -> bool {
        self.0 >> role as u8 & 1 != 0
    }

    #[must_use]
    pub const fn with(self, role: Role, flagged: bool) -> Self {
        Self(self.0 & !(1 << role as u8) | (flagged as u8) << role as u8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    /// Cycles from this instruction's issue to the next one's. 0 drains the pipeline instead.
    pub stall: u8,
    pub yields: bool,
    pub write_barrier: Option<Barrier>,
    pub read_barrier: Option<Barrier>,
    pub wait: BarrierSet,
    pub reuse: Reuse,
}

impl Control {
    /// Every bit of a word that is control and not operation.
    pub const MASK: u128 = CONTROL.mask();
    pub const MAX_STALL: u8 = 15;
    /// A longer stall is only legal on an instruction that yields.
    pub const MAX_STALL_WITHOUT_YIELD: u8 = 11;

    /// No barriers, waits or reuse.
    pub const fn stalling(stall: u8) -> Self {
        Self {
            stall,
            yields: true,
            write_barrier: None,
            read_barrier: None,
            wait: BarrierSet::EMPTY,
            reuse: Reuse::NONE,
        }
    }
}

/// `B0-2---:R-:W1:Y:S04`: the barriers that it waits for, those that it sets for its reads and
/// writes, whether it yields, and its stall. Reuse flags are printed with their operands.
impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |barrier: Option<Barrier>| barrier.map_or('-', |b| char::from(b'0' + b as u8));
        f.write_char('B')?;
        for barrier in BarrierSet::ALL.iter() {
            f.write_char(digit(self.wait.contains(barrier).then_some(barrier)))?;
        }
        let (read, write) = (digit(self.read_barrier), digit(self.write_barrier));
        write!(f, ":R{read}:W{write}:{}:S{:02}", if self.yields { 'Y' } else { '-' }, self.stall)
    }
}

impl Word {
    /// Inlined early: as a return value it is packed into one word, which the compiler does not undo.
    #[inline(always)]
    pub fn control(self) -> Control {
        Control {
            stall: self.get(STALL) as u8,
            yields: !self.is_set(STAY),
            write_barrier: Barrier::new(self.get(WRITE_BARRIER)),
            read_barrier: Barrier::new(self.get(READ_BARRIER)),
            wait: BarrierSet(self.get(WAIT) as u8),
            reuse: Reuse(self.get(REUSE) as u8),
        }
    }

    /// The barriers that the instruction sets.
    #[inline]
    pub fn barriers(self) -> BarrierSet {
        const BOTH: Field = Field { width: 2 * WRITE_BARRIER.width, ..WRITE_BARRIER };
        const SETS: [BarrierSet; 1 << BOTH.width] = {
            let (mut sets, mut both) = ([BarrierSet::EMPTY; _], 0);
            while both < sets.len() {
                sets[both] = BarrierSet::from_bits(1 << (both % 8) | 1 << (both / 8));
                both += 1;
            }
            sets
        };
        SETS[self.get(BOTH) as usize]
    }

    /// Whether the two set the same barriers, each for the same purpose.
    #[inline]
    pub fn has_barriers_of(self, other: Self) -> bool {
        (self.0 ^ other.0) & (WRITE_BARRIER.mask() | READ_BARRIER.mask()) == 0
    }

    /// A barrier numbered 6 is neither one of the six nor none.
    #[inline]
    pub fn has_known_barriers(self) -> bool {
        [WRITE_BARRIER, READ_BARRIER].iter().all(|&field| self.get(field) != Barrier::COUNT as u64)
    }

    #[inline]
    #[must_use]
    pub fn with_stall(self, stall: u8) -> Self {
        self.with(STALL, stall.into())
    }

    #[inline]
    #[must_use]
    pub fn with_reuse(self, reuse: Reuse) -> Self {
        self.with(REUSE, reuse.0.into())
    }

    #[inline]
    #[must_use]
    pub fn with_control_of(self, other: Self) -> Self {
        Self(self.0 & !Control::MASK | other.0 & Control::MASK)
    }

    /// Whether the two differ in their control bits at most.
    #[inline]
    pub fn is_like(self, other: Self) -> bool {
        (self.0 ^ other.0) & !Control::MASK == 0
    }

    #[inline(always)]
    #[must_use]
    pub fn with_control(self, control: Control) -> Self {
        let number = |barrier: Option<Barrier>| barrier.map_or(NO_BARRIER, |b| b as u64);
        self.with(STALL, control.stall.into())
            .with(STAY, (!control.yields).into())
            .with(WRITE_BARRIER, number(control.write_barrier))
            .with(READ_BARRIER, number(control.read_barrier))
            .with(WAIT, control.wait.0.into())
            .with(REUSE, control.reuse.0.into())
    }
}
