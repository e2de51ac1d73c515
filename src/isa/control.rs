//! The scheduling bits that every instruction carries.

use std::fmt::{self, Write};

use super::table::layout::{CONTROL, READ_BARRIER, REUSE, STALL, STAY, WAIT, WRITE_BARRIER};
use super::{Field, Word};

pub(super) const NO_BARRIER: u64 = 7;

/// One of a warp's six scoreboard counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Barrier(u8);

impl Barrier {
    pub const COUNT: usize = 6;

    #[inline]
    pub fn new(number: u64) -> Option<Self> {
        (number < Self::COUNT as u64).then_some(Self(number as u8))
    }

    pub const fn index(self) -> usize {
        self.0 as usize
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

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn contains(self, barrier: Barrier) -> bool {
        self.0 >> barrier.0 & 1 != 0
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
            let lowest = Barrier::new(rest.trailing_zeros().into())?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

impl From<Barrier> for BarrierSet {
    fn from(barrier: Barrier) -> Self {
        Self(1 << barrier.0)
    }
}

impl From<Option<Barrier>> for BarrierSet {
    fn from(barrier: Option<Barrier>) -> Self {
        barrier.map_or(Self::EMPTY, Self::from)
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
        let digit = |barrier: Option<Barrier>| barrier.map_or('-', |b| char::from(b'0' + b.0));
        f.write_char('B')?;
        for barrier in BarrierSet::ALL.iter() {
            f.write_char(digit(self.wait.contains(barrier).then_some(barrier)))?;
        }
        let (read, write) = (digit(self.read_barrier), digit(self.write_barrier));
        write!(f, ":R{read}:W{write}:{}:S{:02}", if self.yields { 'Y' } else { '-' }, self.stall)
    }
}

impl Word {
    #[inline]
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
    pub fn with_control_of(self, other: Self) -> Self {
        Self(self.0 & !Control::MASK | other.0 & Control::MASK)
    }

    /// Whether the two differ in their control bits at most.
    #[inline]
    pub fn is_like(self, other: Self) -> bool {
        (self.0 ^ other.0) & !Control::MASK == 0
    }

    #[inline]
    #[must_use]
    pub fn with_control(self, control: Control) -> Self {
        let number = |barrier: Option<Barrier>| barrier.map_or(NO_BARRIER, |b| b.0.into());
        self.with(STALL, control.stall.into())
            .with(STAY, (!control.yields).into())
            .with(WRITE_BARRIER, number(control.write_barrier))
            .with(READ_BARRIER, number(control.read_barrier))
            .with(WAIT, control.wait.0.into())
            .with(REUSE, control.reuse.0.into())
    }
}
