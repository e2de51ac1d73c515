//! Registers that are touched while a load, a store or the like still owns them.
//!
//! Such an instruction owns its registers until one of its barriers has been waited for. Each
//! queue works in order, so the barriers of later instructions in the same queue will do as well.

use std::ops::Range;

use super::claim::{Claim, Counts, Queue, Threads};
use super::flights::{Entries, Flight, Flights};
use super::{Cause, Hazard, Side};
use crate::isa::{
    Barrier, BarrierSet, Decoded, Modifier, Op, Reg, RegFile, RegSet, Unit, UnitSet, Value,
};
use crate::verify::graph::{Graph, Worklist};
use crate::verify::listing::Listing;

struct Scoreboard<'a> {
    listing: &'a Listing<'a>,
    /// Those whose instructions own their registers even without a barrier.
    units: UnitSet,
    counts: Counts,
    convergence: RegSet,
    flights: Flights,
    totals: Totals,
}

/// Of all flights, so that most instructions need look at none.
#[derive(Clone, Copy, Default)]
struct Totals {
    written: RegSet,
    owned: RegSet,
    /// At least the barriers that end any.
    ending: BarrierSet,
    may_be_guarded: bool,
}

impl Totals {
    #[inline]
    fn add(&mut self, &Flight { claim, regs }: &Flight) {
        self.owned |= regs;
        self.written |= regs & RegSet::all_if(claim.is_write());
        self.ending |= claim.until();
        self.may_be_guarded |= claim.is_guarded();
    }
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let (graph, mut board) = (side.graph, Scoreboard::new(side.listing));
    let carries_on = carrying_on(graph);
    let mut entries = Entries::new(graph.nodes());
    let mut worklist = Worklist::of(graph, (0..graph.nodes()).filter(|&node| !carries_on[node]));
    while let Some(first) = worklist.pop() {
        board.flights.0.clear();
        board.flights.0.extend_from_slice(entries.of(first));
        board.total();
        for node in first.. {
            board.run(side.starts.range(node), hazards);
            for next in graph.issue.from(node).filter(|&next| !carries_on[next]) {
                if entries.join(next, &board.flights) {
                    worklist.push(next);
                }
            }
            if carries_on.get(node + 1) != Some(&true) {
                break;
            }
        }
    }
}

/// For each node, whether only the one before leads to it, so that it needs no state of its own.
fn carrying_on(graph: &Graph) -> Vec<bool> {
    let (mut follows, mut is_target) = (vec![false; graph.nodes()], vec![false; graph.nodes()]);
    for node in 0..graph.nodes() {
        for next in graph.issue.from(node) {
            (if next == node + 1 { &mut follows } else { &mut is_target })[next] = true;
        }
    }
    follows.iter_mut().zip(is_target).for_each(|(follows, is_target)| *follows &= !is_target);
    follows
}

/// The barrier that a `DEPBAR` counts on with its count, and those that it waits out.
fn depbar(listing: &Listing, index: usize) -> (Option<(Barrier, u8)>, BarrierSet) {
    let (mut barrier, mut count, mut others) = (None, 0, BarrierSet::EMPTY);
    for operand in listing.instr(index).operands() {
        match operand.value {
            Value::Barrier(counted) => barrier = Some(counted),
            Value::Immediate(allowed) => count = allowed as u8,
            Value::Barriers(all) => others = all,
            _ => {}
        }
    }
    (barrier.map(|barrier| (barrier, count)), others)
}

/// Such a `BAR` goes the way of memory instructions, and the warp waits until it has arrived.
fn blocks_at_once(listing: &Listing, index: usize) -> bool {
    let bar = listing.instr(index);
    (bar.has(Modifier::Sync) || bar.has(Modifier::Red)) && !bar.has(Modifier::DeferBlocking)
}

impl<'a> Scoreboard<'a> {
    fn new(listing: &'a Listing<'a>) -> Self {
        let mut counts = Counts::default();
        let depbars = listing.steps.landmarks().filter(|(_, step)| step.op == Op::Depbar);
        for (barrier, count) in depbars.filter_map(|(index, _)| depbar(listing, index).0) {
            counts.allow(barrier, count);
        }
        let is_late = |&unit: &Unit| {
            unit.is_scoreboarded() || unit == Unit::Fp64 && listing.target.fp64_barrier
        };
        Self {
            listing,
            units: Unit::ALL.into_iter().filter(is_late).collect(),
            counts,
            convergence: RegSet::whole(RegFile::Convergence),
            flights: Flights::default(),
            totals: Totals::default(),
        }
    }

    #[inline]
    fn total(&mut self) {
        let mut totals = Totals::default();
        self.flights.0.iter().for_each(|flight| totals.add(flight));
        self.totals = totals;
    }

    #[inline(never)]
    fn end(&mut self, has_ended: impl Fn(Claim) -> bool) {
        let (flights, mut totals, mut lasting) = (&mut self.flights.0[..], Totals::default(), 0);
        for at in 0..flights.len() {
            if !has_ended(flights[at].claim) {
                totals.add(&flights[at]);
                flights[lasting] = flights[at];
                lasting += 1;
            }
        }
        self.flights.0.truncate(lasting);
        self.totals = totals;
    }

    #[inline(never)]
    fn run(&mut self, block: Range<usize>, hazards: &mut Vec<Hazard>) {
        for (index, step) in self.listing.steps.indexed(block) {
            let wait = step.control().wait;
            if wait.intersects(self.totals.ending) {
                self.end(move |claim| claim.until().intersects(wait));
            }
            let (reads, writes) = (step.read_set(), step.write_set());
            if !(reads & self.totals.written | writes & self.totals.owned).is_empty() {
                self.touch(index, step, hazards);
            }
            if !step.barriers().is_empty() || self.units.contains(step.unit) || step.runs_on {
                self.launch(step, reads, writes);
            }
            if self.totals.may_be_guarded & !step.write_sketch().is_general() {
                self.forget_guards(step);
            }
            if step.is_landmark | (step.op == Op::Bar) {
                self.synchronise(index, step, hazards);
            }
        }
    }

    #[inline(never)]
    fn forget_guards(&mut self, step: Decoded) {
        for predicate in step.writes().iter().filter(|reg| !reg.is_general()) {
            self.flights.forget_guard(predicate);
        }
    }

    #[inline(never)]
    fn touch(&mut self, index: usize, step: Decoded, hazards: &mut Vec<Hazard>) {
        let (owned, threads) = (self.totals.owned, Threads::of(step));
        if step.read_set().intersects(&self.totals.written) {
            // One matrix product may go on from the sums of another.
            let reads =
                step.reads().iter().filter(|&reg| !(step.runs_on && step.writes().contains(reg)));
            let is_pending = |&reg: &Reg| {
                let mut owners = self.flights.0.iter().filter(|flight| flight.regs.contains(reg));
                owners.any(|flight| {
                    flight.claim.is_write() && !flight.claim.threads().excludes(threads)
                })
            };
            hazards.extend(
                reads.filter(is_pending).map(|reg| Hazard::new(index, Cause::InFlightWrite(reg))),
            );
        }
        for reg in step.writes().iter().filter(|&reg| owned.contains(reg)) {
            hazards.extend(self.overwrite(step, reg).map(|cause| Hazard::new(index, cause)));
        }
    }

    /// The ways other than a wait mask in which claims end.
    #[inline(never)]
    fn synchronise(&mut self, index: usize, step: Decoded, hazards: &mut Vec<Hazard>) {
        let listing = self.listing;
        match step.op {
            _ if listing.leaves_section(step) => {
                let cause = |reg| match self.totals.written.contains(reg) {
                    true => Cause::InFlightWrite(reg),
                    false => Cause::InFlightRead(reg),
                };
                hazards.extend(self.totals.owned.iter().map(|reg| Hazard::new(index, cause(reg))));
                self.end(|_| step.overwrites);
            }
            Op::Depbar if step.overwrites => {
                let (counted, others) = depbar(listing, index);
                self.end(|claim| {
                    claim.until().intersects(others)
                        || counted
                            .is_some_and(|(barrier, count)| claim.is_counted_out(barrier, count))
                });
            }
            Op::Bar if step.overwrites && blocks_at_once(listing, index) => {
                self.end(|claim| {
                    !claim.is_write() && claim.queue() == Queue::of_unit(Unit::Global)
                });
            }
            Op::Warpgroup if step.overwrites => {
                let left = listing.instr(index).operands().next_back().map(|count| count.value);
                self.end(|claim| {
                    claim.queue() == Queue::WARPGROUP && left == Some(Value::Immediate(0))
                });
            }
            _ => {}
        }
    }

    /// A write cannot overtake the instructions of its own queue.
    fn overwrite(&mut self, step: Decoded, reg: Reg) -> Option<Cause> {
        let threads = Threads::of(step);
        let owners = self.flights.0.iter().filter(|f| {
            f.regs.contains(reg) && !f.claim.precedes(step) && !f.claim.threads().excludes(threads)
        });
        let is_write = owners.map(|flight| flight.claim.is_write()).max()?;
        // Either this is a fault, or ptxas knows the register to be free from here on.
        if step.overwrites {
            self.flights.0.iter_mut().for_each(|flight| flight.regs.remove(reg));
            self.total();
        }
        Some(if is_write { Cause::InFlightWrite(reg) } else { Cause::InFlightRead(reg) })
    }

    #[inline(never)]
    fn launch(&mut self, step: Decoded, reads: RegSet, writes: RegSet) {
        let [reading, writing] = Claim::both_of(step);
        if !reading.until().is_empty() {
            self.flights.cover([reading, writing], &self.counts);
        }
        // Predicates and uniform registers are read at issue.
        let (reads, mut writes) = (reads.general(), writes - self.convergence);
        self.totals.written |= writes;
        self.totals.owned |= reads | writes;
        self.totals.ending |= reading.until();
        self.totals.may_be_guarded |= reading.is_guarded();
        // A generic atomic tells at once whether its address is one that it can serve.
        if step.op == Op::Atom && writes != writes.general() {
            self.flights.add(writing.lasting_until(reading.until()), writes - writes.general());
            writes = writes.general();
        }
        if !reads.is_empty() {
            self.flights.add(reading, reads);
        }
        if !writes.is_empty() {
            self.flights.add(writing, writes);
        }
    }
}
