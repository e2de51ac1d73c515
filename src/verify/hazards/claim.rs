//! Why a scoreboarded instruction owns some registers, and what would end that.

use crate::isa::{Barrier, BarrierSet, Decoded, Guard, Reg, Unit};

/// Instructions that read, or that write, in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue(u64);

impl Queue {
    /// Matrix products that only a `WARPGROUP.DEPBAR` waits for.
    pub const WARPGROUP: Self = Self(Unit::COUNT as u64);

    pub const fn of_unit(unit: Unit) -> Self {
        Self(unit as u64)
    }

    #[inline]
    fn of(step: Decoded, is_write: bool) -> Self {
        match step.unit {
            _ if step.runs_on => Self::WARPGROUP,
            // Among the rest, only instructions of one kind are known to keep order.
            Unit::Misc | Unit::FromControl => Self(Self::WARPGROUP.0 + 1 + step.op as u64),
            // Addresses and data for all memory leave by one way, but results return by several.
            Unit::Shared if !is_write => Self::of_unit(Unit::Global),
            unit => Self::of_unit(unit),
        }
    }
}

/// The threads that run an instruction, for as long as the predicate keeps its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Threads(u64);

impl Threads {
    const ALL: Self = Self(0);

    /// One that never runs counts as unguarded.
    #[inline]
    pub fn of(step: Decoded) -> Self {
        match step.guard {
            Guard::If { predicate, negated } => Self::chosen_by(predicate, negated),
            Guard::Always | Guard::Never => Self::ALL,
        }
    }

    #[inline]
    fn chosen_by(predicate: Reg, negated: bool) -> Self {
        Self((predicate.index() as u64) << 1 | u64::from(negated))
    }

    #[inline]
    pub fn excludes(self, other: Self) -> bool {
        self.0 ^ other.0 == 1
    }
}

/// Its parts share one word, since claims are made and compared for every third instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim(u64);

#[derive(Clone, Copy)]
struct Part {
    low: u32,
    width: u32,
}

impl Part {
    const fn then(self, width: u32) -> Self {
        Self { low: self.low + self.width, width }
    }

    const fn mask(self) -> u64 {
        ((1 << self.width) - 1) << self.low
    }
}

const UNTIL: Part = Part { low: 0, width: Barrier::COUNT as u32 };
const IS_WRITE: Part = UNTIL.then(1);
const QUEUE: Part = IS_WRITE.then((Unit::COUNT as u32 + (1 << u8::BITS)).ilog2() + 1);
const THREADS: Part = QUEUE.then((2 * Reg::COUNT).ilog2() + 1);
/// As wide as the count of a `DEPBAR`.
const COUNT_BITS: u32 = 6;
/// For each barrier that a `DEPBAR` counts on: how many instructions have set it since.
const OVERTAKEN: Part = THREADS.then(COUNT_BITS * Barrier::COUNT as u32);
const _: () = assert!(OVERTAKEN.low + OVERTAKEN.width <= u64::BITS);

#[inline]
fn overtaken(barrier: Barrier) -> Part {
    Part { low: OVERTAKEN.low + COUNT_BITS * barrier.index() as u32, width: COUNT_BITS }
}

impl Claim {
    /// On what the instruction reads, and on what it writes.
    #[inline]
    pub fn both_of(step: Decoded) -> [Self; 2] {
        let guarded = Self(0).with(THREADS, Threads::of(step).0);
        let claim = |is_write: bool, until: BarrierSet| {
            guarded
                .with(UNTIL, until.bits())
                .with(IS_WRITE, is_write.into())
                .with(QUEUE, Queue::of(step, is_write).0)
        };
        [claim(false, step.barriers()), claim(true, step.control().write_barrier.into())]
    }

    /// A wait for any of these ends it.
    #[inline]
    pub fn until(self) -> BarrierSet {
        BarrierSet::from_bits(self.get(UNTIL))
    }

    #[inline]
    pub fn is_write(self) -> bool {
        self.get(IS_WRITE) != 0
    }

    #[inline]
    pub fn queue(self) -> Queue {
        Queue(self.get(QUEUE))
    }

    #[inline]
    pub fn threads(self) -> Threads {
        Threads(self.get(THREADS))
    }

    #[inline]
    pub fn is_guarded(self) -> bool {
        self.threads() != Threads::ALL
    }

    #[inline]
    pub fn is_guarded_by(self, predicate: Reg) -> bool {
        self.threads().0 | 1 == Threads::chosen_by(predicate, true).0
    }

    pub fn unguarded(self) -> Self {
        self.with(THREADS, Threads::ALL.0)
    }

    pub fn lasting_until(self, barriers: BarrierSet) -> Self {
        self.with(UNTIL, barriers.bits())
    }

    /// Whether it ends where no more than `count` of those that set `barrier` are outstanding.
    pub fn is_counted_out(self, barrier: Barrier, count: u8) -> bool {
        self.until().contains(barrier) && self.get(overtaken(barrier)) >= count.into()
    }

    #[inline]
    pub fn precedes(self, step: Decoded) -> bool {
        self.queue() == Queue::of(step, self.is_write())
    }

    #[inline]
    pub fn shares_queue(self, other: Self) -> bool {
        (self.0 ^ other.0) & (IS_WRITE.mask() | QUEUE.mask()) == 0
    }

    /// What it comes to once a later instruction of its queue has set `barriers`.
    #[inline]
    pub fn covered(mut self, barriers: BarrierSet, counts: &Counts) -> Self {
        for barrier in barriers.intersection(self.until()).intersection(counts.counted).iter() {
            let count = self.get(overtaken(barrier)) + 1;
            self = self.with(overtaken(barrier), count.min(counts.largest[barrier.index()].into()));
        }
        self.lasting_until(self.until() | barriers)
    }

    /// Whether it lasts for as long as `other` does, at the least.
    #[inline]
    pub fn outlasts(self, other: Self) -> bool {
        let is_no_further = |barrier| self.get(overtaken(barrier)) <= other.get(overtaken(barrier));
        self.shares_queue(other)
            && (!self.is_guarded() || self.threads() == other.threads())
            && self.until().without(other.until()).is_empty()
            && (self.get(OVERTAKEN) == 0 || self.until().iter().all(is_no_further))
    }

    #[inline]
    fn get(self, part: Part) -> u64 {
        (self.0 & part.mask()) >> part.low
    }

    #[inline]
    fn with(self, part: Part, value: u64) -> Self {
        debug_assert!(value >> part.width == 0);
        Self(self.0 & !part.mask() | value << part.low)
    }
}

/// What the `DEPBAR`s of a section allow to be outstanding.
#[derive(Default)]
pub struct Counts {
    counted: BarrierSet,
    largest: [u8; Barrier::COUNT],
}

impl Counts {
    pub fn allow(&mut self, barrier: Barrier, count: u8) {
        self.counted |= barrier.into();
        self.largest[barrier.index()] = count.max(self.largest[barrier.index()]);
    }
}
