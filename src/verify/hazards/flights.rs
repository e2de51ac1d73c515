//! What scoreboarded instructions may still own at one point, and what would end that.

use crate::isa::{Barrier, BarrierSet, Decoded, Guard, Reg, RegSet, Sketch, Unit};

/// Instructions that read, or that write, in the order of their issue. It is a plain number, as are
/// the other parts of a claim, so that two claims compare in one go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue(u16);

impl Queue {
    /// Matrix products that only a `WARPGROUP.DEPBAR` waits for.
    pub const WARPGROUP: Self = Self(Unit::COUNT as u16);

    pub const fn of_unit(unit: Unit) -> Self {
        Self(unit as u16)
    }

    #[inline]
    pub fn of(step: Decoded, is_write: bool) -> Self {
        match step.unit {
            _ if step.runs_on => Self::WARPGROUP,
            // Among the rest, only instructions of one kind are known to keep order.
            Unit::Misc | Unit::FromControl => Self(Self::WARPGROUP.0 + 1 + step.op as u16),
            // Addresses and data for all memory leave by one way, but results return by several.
            Unit::Shared if !is_write => Self::of_unit(Unit::Global),
            unit => Self::of_unit(unit),
        }
    }
}

/// The threads that run an instruction, for as long as the predicate keeps its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Threads {
    /// R1, which guards nothing, for all threads.
    predicate: Reg,
    negated: u16,
}

impl Threads {
    const ALL: Self = Self { predicate: Reg::STACK_POINTER, negated: 0 };

    /// One that never runs counts as unguarded.
    #[inline]
    pub fn of(step: Decoded) -> Self {
        match step.guard {
            Guard::If { predicate, negated } => Self { predicate, negated: negated.into() },
            Guard::Always | Guard::Never => Self::ALL,
        }
    }

    /// Of the predicate.
    #[inline]
    pub fn sketch(self) -> Sketch {
        Sketch::of(self.predicate).without_general()
    }

    #[inline]
    pub fn excludes(self, other: Self) -> bool {
        self.predicate == other.predicate && self.negated != other.negated
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Claim {
    pub queue: Queue,
    pub threads: Threads,
    /// A wait for any of these ends it.
    pub until: BarrierSet,
    pub is_write: bool,
    /// For each of those that a `DEPBAR` counts on: how many instructions have set it since.
    pub overtaken: [u8; Barrier::COUNT],
}

impl Claim {
    #[inline]
    pub fn precedes(&self, step: Decoded) -> bool {
        self.queue == Queue::of(step, self.is_write)
    }

    /// Whether it lasts for as long as `other` does, at the least.
    #[inline]
    fn outlasts(&self, other: &Self) -> bool {
        (self.queue, self.is_write) == (other.queue, other.is_write)
            && (self.threads == Threads::ALL || self.threads == other.threads)
            && self.until.without(other.until).is_empty()
            && self.overtaken.iter().zip(&other.overtaken).all(|(own, others)| own <= others)
    }
}

/// The barriers of an instruction that show it to have written, or to have read.
#[inline]
pub fn ending(step: Decoded, is_write: bool) -> BarrierSet {
    if is_write { step.control().write_barrier.into() } else { step.barriers() }
}

#[derive(Clone, Copy)]
pub struct Flight {
    pub claim: Claim,
    pub regs: RegSet,
}

#[derive(Clone, Default)]
pub struct Flights(pub Vec<Flight>);

impl Flights {
    #[inline]
    pub fn add(&mut self, flight: Flight) {
        match self.0.iter_mut().find(|known| known.claim == flight.claim) {
            Some(known) => known.regs |= flight.regs,
            None => self.0.push(flight),
        }
    }

    /// Returns whether that was news.
    pub fn join(&mut self, other: &Self) -> bool {
        if self.0.is_empty() {
            self.0.extend(other.0.iter().filter(|flight| !flight.regs.is_empty()));
            return !self.0.is_empty();
        }
        let mut grew = false;
        for flight in &other.0 {
            let longer = self.0.iter().filter(|known| known.claim.outlasts(&flight.claim));
            let regs = longer.fold(flight.regs, |regs, known| regs - known.regs);
            if !regs.is_empty() {
                self.add(Flight { regs, ..*flight });
                grew = true;
            }
        }
        grew
    }

    pub fn forget_guards(&mut self, written: RegSet) {
        let is_stale = |Flight { claim, .. }: &Flight| {
            claim.threads != Threads::ALL && written.contains(claim.threads.predicate)
        };
        while let Some(at) = self.0.iter().position(is_stale) {
            let mut flight = self.0.swap_remove(at);
            flight.claim.threads = Threads::ALL;
            self.add(flight);
        }
    }

    /// Lets the barriers of `step` end the claims before it in its queue.
    #[inline]
    pub fn cover(&mut self, step: Decoded, counts: &Counts) {
        let own = |is_write| (Queue::of(step, is_write), ending(step, is_write));
        let (own, mut at) = ([own(false), own(true)], 0);
        while let Some(Flight { claim, .. }) = self.0.get_mut(at) {
            at += 1;
            let (queue, barriers) = own[usize::from(claim.is_write)];
            let counted = barriers.intersection(claim.until).intersection(counts.counted);
            if (claim.queue != queue) | (barriers.without(claim.until) | counted).is_empty() {
                continue;
            }
            for barrier in counted.iter() {
                let count = &mut claim.overtaken[barrier.index()];
                *count = counts.largest[barrier.index()].min(count.saturating_add(1));
            }
            let claim = Claim { until: claim.until | barriers, ..*claim };
            // Claims that have become equal are kept as one.
            match self.0[..at - 1].iter().position(|earlier| earlier.claim == claim) {
                Some(twin) => {
                    at -= 1;
                    let regs = self.0.swap_remove(at).regs;
                    self.0[twin].regs |= regs;
                }
                None => self.0[at - 1].claim.until = claim.until,
            }
        }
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
