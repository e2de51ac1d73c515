//! What scoreboarded instructions may still own at one point.

use std::ops::Range;

use super::claim::{Claim, Counts};
use crate::isa::{Reg, RegSet};

#[derive(Clone, Copy)]
pub struct Flight {
    pub claim: Claim,
    pub regs: RegSet,
}

#[derive(Default)]
pub struct Flights(pub Vec<Flight>);

impl Flights {
    #[inline]
    pub fn add(&mut self, claim: Claim, regs: RegSet) {
        match self.0.iter_mut().find(|known| known.claim == claim) {
            Some(known) => known.regs |= regs,
            None => self.0.push(Flight { claim, regs }),
        }
    }

    pub fn forget_guard(&mut self, predicate: Reg) {
        while let Some(at) = self.0.iter().position(|flight| flight.claim.is_guarded_by(predicate))
        {
            let Flight { claim, regs } = self.0.swap_remove(at);
            self.add(claim.unguarded(), regs);
        }
    }

    /// Lets the barriers of an instruction's two claims end those before them in their queues.
    #[inline]
    pub fn cover(&mut self, [reading, writing]: [Claim; 2], counts: &Counts) {
        let mut at = 0;
        while let Some(&Flight { claim, .. }) = self.0.get(at) {
            at += 1;
            let later = if claim.is_write() { writing } else { reading };
            if !claim.shares_queue(later) {
                continue;
            }
            let covered = claim.covered(later.until(), counts);
            if covered == claim {
                continue;
            }
            // Claims that have become equal are kept as one.
            match self.0[..at - 1].iter().position(|earlier| earlier.claim == covered) {
                Some(twin) => {
                    at -= 1;
                    let regs = self.0.swap_remove(at).regs;
                    self.0[twin].regs |= regs;
                }
                None => self.0[at - 1].claim = covered,
            }
        }
    }
}

/// The flights at the start of each node, in one list.
pub struct Entries {
    flights: Vec<Flight>,
    places: Vec<Range<usize>>,
}

impl Entries {
    pub fn new(nodes: usize) -> Self {
        Self { flights: Vec::with_capacity(2 * nodes), places: vec![0..0; nodes] }
    }

    #[inline]
    pub fn of(&self, node: usize) -> &[Flight] {
        &self.flights[self.places[node].clone()]
    }

    /// Returns whether that was news.
    #[inline]
    pub fn join(&mut self, node: usize, arriving: &Flights) -> bool {
        if self.places[node].is_empty() {
            let start = self.flights.len();
            self.flights.extend(arriving.0.iter().filter(|flight| !flight.regs.is_empty()));
            self.places[node] = start..self.flights.len();
            return start < self.flights.len();
        }
        let mut grew = false;
        for &Flight { claim, regs } in &arriving.0 {
            let longer = self.of(node).iter().filter(|known| known.claim.outlasts(claim));
            let regs = longer.fold(regs, |regs, known| regs - known.regs);
            if !regs.is_empty() {
                self.add(node, Flight { claim, regs });
                grew = true;
            }
        }
        grew
    }

    fn add(&mut self, node: usize, flight: Flight) {
        let (place, end) = (&mut self.places[node], self.flights.len());
        let mut own = self.flights[place.clone()].iter_mut();
        if let Some(known) = own.find(|known| known.claim == flight.claim) {
            known.regs |= flight.regs;
            return;
        }
        // Only the last place has room to grow.
        if place.end != end {
            self.flights.extend_from_within(place.clone());
            place.start = end;
        }
        self.flights.push(flight);
        place.end = self.flights.len();
    }
}
