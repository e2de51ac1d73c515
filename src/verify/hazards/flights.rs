//! What scoreboarded instructions may still own at one point, and what would end that.

use crate::isa::{Barrier, BarrierSet, Control, Guard, Op, Reg, RegSet, Unit};
use crate::verify::listing::Step;

/// Instructions that read, or that write, in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    Unit(Unit),
    /// Among the rest, only instructions of one kind are known to keep order.
    Op(Op),
    /// Matrix products that only a `WARPGROUP.DEPBAR` waits for.
    Warpgroup,
}

impl Queue {
    #[inline]
    pub fn of(step: &Step, is_write: bool) -> Self {
        match step.unit {
            _ if step.runs_on => Self::Warpgroup,
            Unit::Misc => Self::Op(step.op),
            // Addresses and data for all memory leave by one way, but results return by several.
            Unit::Shared if !is_write => Self::Unit(Unit::Global),
            unit => Self::Unit(unit),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    pub queue: Queue,
    pub is_write: bool,
    /// That of its instruction, for as long as the predicate keeps its value.
    pub guard: Guard,
    /// A wait for any of these ends it.
    pub until: BarrierSet,
    /// For each of those that a `DEPBAR` counts on: how many instructions have set it since.
    pub overtaken: [u8; Barrier::COUNT],
}

impl Claim {
    #[inline]
    pub fn precedes(&self, step: &Step) -> bool {
        self.queue == Queue::of(step, self.is_write)
    }

    /// Whether no thread can both have made it and pass `guard`.
    #[inline]
    pub fn excludes(&self, guard: Guard) -> bool {
        matches!(guard, Guard::If { predicate, negated } if self.guard == Guard::If { predicate, negated: !negated })
    }

    /// Whether it lasts for as long as `other` does, at the least.
    fn outlasts(&self, other: &Self) -> bool {
        (self.queue, self.is_write) == (other.queue, other.is_write)
            && (self.guard == Guard::Always || self.guard == other.guard)
            && self.until.without(other.until).is_empty()
            && self.overtaken.iter().zip(&other.overtaken).all(|(own, others)| own <= others)
    }
}

/// The barriers of an instruction that show it to have written, or to have read.
#[inline]
pub fn ending(control: Control, is_write: bool) -> BarrierSet {
    if is_write { control.write_barrier.into() } else { control.barriers() }
}

#[derive(Clone, Copy)]
pub struct Flight {
    pub claim: Claim,
    pub regs: RegSet,
    /// At least those of `regs`, as in a [`Step`].
    pub bits: u64,
}

#[derive(Clone, Default)]
pub struct Flights(pub Vec<Flight>);

impl Flights {
    #[inline]
    pub fn add(&mut self, flight: Flight) {
        match self.0.iter_mut().find(|known| known.claim == flight.claim) {
            Some(known) => {
                (known.regs, known.bits) = (known.regs | flight.regs, known.bits | flight.bits)
            }
            None => self.0.push(flight),
        }
    }

    /// Returns whether that was news.
    pub fn join(&mut self, other: &Self) -> bool {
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

    pub fn forget_guards(&mut self, written: &[Reg]) {
        let is_stale = |flight: &Flight| matches!(flight.claim.guard, Guard::If { predicate, .. } if written.contains(&predicate));
        while let Some(at) = self.0.iter().position(is_stale) {
            let mut flight = self.0.swap_remove(at);
            flight.claim.guard = Guard::Always;
            self.add(flight);
        }
    }

    /// Lets the barriers of `step` end the claims before it in its queue. `counts` are the largest
    /// that a `DEPBAR` allows on each barrier.
    pub fn cover(&mut self, step: &Step, control: Control, counts: &[u8; Barrier::COUNT]) {
        let mut at = 0;
        while let Some(Flight { claim, .. }) = self.0.get_mut(at) {
            let known = *claim;
            if claim.precedes(step) {
                let barriers = ending(control, claim.is_write);
                for barrier in barriers.iter().filter(|&barrier| known.until.contains(barrier)) {
                    let count = &mut claim.overtaken[barrier.index()];
                    *count = counts[barrier.index()].min(count.saturating_add(1));
                }
                claim.until |= barriers;
            }
            // Claims that have become equal are kept as one.
            let claim = *claim;
            if claim != known && self.0[..at].iter().any(|earlier| earlier.claim == claim) {
                let twin = self.0.swap_remove(at);
                self.add(twin);
            } else {
                at += 1;
            }
        }
    }
}
