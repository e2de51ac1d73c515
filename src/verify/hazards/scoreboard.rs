//! Registers that are touched while a load, a store or the like still owns them.
//!
//! Such an instruction owns its registers until one of its barriers has been waited for. Each
//! queue works in order, so the barriers of later instructions in the same queue will do as well.

use super::flights::{Claim, Flight, Flights, Queue, ending};
use super::{Cause, Hazard, Side};
use crate::isa::{
    Barrier, BarrierSet, Control, Guard, Modifier, Op, Reg, RegFile, RegSet, Unit, Value,
};
use crate::verify::graph::Worklist;
use crate::verify::listing::{Listing, Step, bit, is_general};

struct Scoreboard<'a> {
    listing: &'a Listing<'a>,
    /// The largest count that a `DEPBAR` allows on each barrier.
    counts: [u8; Barrier::COUNT],
    flights: Flights,
    /// All that `flights` is to write, and all that it owns.
    written: RegSet,
    owned: RegSet,
    /// The same as bits like those of a [`Step`].
    written_bits: u64,
    owned_bits: u64,
    /// At least the predicates that guard any of it.
    guard_bits: u64,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let Side { listing, starts, graph, .. } = side;
    let mut board = Scoreboard::new(listing);
    let mut entries = vec![Flights::default(); graph.nodes()];
    let mut worklist = Worklist::of(0..graph.nodes());
    while let Some(node) = worklist.pop() {
        board.flights.0.clone_from(&entries[node].0);
        board.total();
        starts.range(node).for_each(|index| board.issue(index, hazards));
        for next in graph.issue.from(node) {
            if entries[next].join(&board.flights) {
                worklist.push(next);
            }
        }
    }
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

#[inline]
fn bit_of(guard: Guard) -> u64 {
    match guard {
        Guard::If { predicate, .. } => bit(predicate),
        _ => 0,
    }
}

/// Such a `BAR` goes the way of memory instructions, and the warp waits until it has arrived.
fn blocks_at_once(listing: &Listing, index: usize) -> bool {
    let bar = listing.instr(index);
    (bar.has(Modifier::Sync) || bar.has(Modifier::Red)) && !bar.has(Modifier::DeferBlocking)
}

impl<'a> Scoreboard<'a> {
    fn new(listing: &'a Listing<'a>) -> Self {
        let mut counts = [0; Barrier::COUNT];
        let depbars =
            (0..listing.steps.len()).filter(|&index| listing.steps[index].op == Op::Depbar);
        for (barrier, count) in depbars.filter_map(|index| depbar(listing, index).0) {
            counts[barrier.index()] = count.max(counts[barrier.index()]);
        }
        let (written, owned) = (RegSet::EMPTY, RegSet::EMPTY);
        Self {
            listing,
            counts,
            flights: Flights::default(),
            written,
            owned,
            written_bits: 0,
            owned_bits: 0,
            guard_bits: 0,
        }
    }

    fn total(&mut self) {
        (self.written, self.owned) = (RegSet::EMPTY, RegSet::EMPTY);
        (self.written_bits, self.owned_bits, self.guard_bits) = (0, 0, 0);
        for Flight { claim, regs, bits } in &self.flights.0 {
            self.owned |= *regs;
            self.owned_bits |= bits;
            self.guard_bits |= bit_of(claim.guard);
            if claim.is_write {
                self.written |= *regs;
                self.written_bits |= bits;
            }
        }
    }

    #[inline]
    fn end(&mut self, has_ended: impl Fn(&Claim) -> bool) {
        let count = self.flights.0.len();
        self.flights.0.retain(|flight| !has_ended(&flight.claim));
        if self.flights.0.len() != count {
            self.total();
        }
    }

    #[inline]
    fn issue(&mut self, index: usize, hazards: &mut Vec<Hazard>) {
        let listing = self.listing;
        let step = &listing.steps[index];
        let control = step.word.control();
        if !control.wait.is_empty() {
            self.end(|claim| claim.until.intersects(control.wait));
        }
        if step.read_bits & self.written_bits | step.write_bits & self.owned_bits != 0 {
            self.touch(index, hazards);
        }
        if step.unit.is_scoreboarded()
            || step.unit == Unit::Fp64 && listing.target.fp64_barrier
            || step.runs_on
            || !control.barriers().is_empty()
        {
            self.launch(step, control);
        }
        if step.write_bits & self.guard_bits != 0 {
            self.flights.forget_guards(listing.writes(step));
        }
        if !step.is_pure {
            self.synchronise(index, hazards);
        }
    }

    fn touch(&mut self, index: usize, hazards: &mut Vec<Hazard>) {
        let (listing, step) = (self.listing, &self.listing.steps[index]);
        // One matrix product may go on from the sums of another.
        let reads = listing
            .reads(step)
            .iter()
            .filter(|reg| !(step.runs_on && listing.writes(step).contains(reg)));
        let guard = listing.guard(step);
        for &reg in reads.filter(|&&reg| self.written.contains(reg)) {
            if self
                .flights
                .0
                .iter()
                .any(|f| f.claim.is_write && f.regs.contains(reg) && !f.claim.excludes(guard))
            {
                hazards.push(Hazard::new(index, Cause::InFlightWrite(reg)));
            }
        }
        for &reg in listing.writes(step) {
            if self.owned.contains(reg) {
                hazards.extend(self.overwrite(step, reg).map(|cause| Hazard::new(index, cause)));
            }
        }
    }

    /// The ways other than a wait mask in which claims end.
    #[inline]
    fn synchronise(&mut self, index: usize, hazards: &mut Vec<Hazard>) {
        let (listing, step) = (self.listing, &self.listing.steps[index]);
        match step.op {
            _ if listing.leaves_section(step) => {
                let cause = |reg| match self.written.contains(reg) {
                    true => Cause::InFlightWrite(reg),
                    false => Cause::InFlightRead(reg),
                };
                hazards.extend(self.owned.iter().map(|reg| Hazard::new(index, cause(reg))));
                self.end(|_| step.overwrites);
            }
            Op::Depbar if step.overwrites => {
                let (counted, others) = depbar(listing, index);
                self.end(|claim| {
                    let is_early = |(barrier, count): (Barrier, u8)| {
                        claim.until.contains(barrier) && claim.overtaken[barrier.index()] >= count
                    };
                    claim.until.intersects(others) || counted.is_some_and(is_early)
                });
            }
            Op::Bar if step.overwrites && blocks_at_once(listing, index) => {
                self.end(|claim| !claim.is_write && claim.queue == Queue::Unit(Unit::Global));
            }
            Op::Warpgroup if step.overwrites => {
                let left = listing.instr(index).operands().next_back().map(|count| count.value);
                self.end(|claim| {
                    claim.queue == Queue::Warpgroup && left == Some(Value::Immediate(0))
                });
            }
            _ => {}
        }
    }

    /// A write cannot overtake the instructions of its own queue.
    fn overwrite(&mut self, step: &Step, reg: Reg) -> Option<Cause> {
        let guard = self.listing.guard(step);
        let owners = self.flights.0.iter().filter(|f| {
            f.regs.contains(reg) && !f.claim.precedes(step) && !f.claim.excludes(guard)
        });
        let is_write = owners.map(|flight| flight.claim.is_write).max()?;
        // Either this is a fault, or ptxas knows the register to be free from here on.
        if step.overwrites {
            self.flights.0.iter_mut().for_each(|flight| flight.regs.remove(reg));
            self.total();
        }
        Some(if is_write { Cause::InFlightWrite(reg) } else { Cause::InFlightRead(reg) })
    }

    fn launch(&mut self, step: &Step, control: Control) {
        if !control.barriers().is_empty() {
            self.flights.cover(step, control, &self.counts);
        }
        // Predicates and uniform registers are read at issue.
        let reads: RegSet =
            self.listing.reads(step).iter().copied().filter(|&reg| is_general(reg)).collect();
        // A generic atomic tells at once whether its address is one that it can serve.
        let answers_early = step.op == Op::Atom
            && control.write_barrier.is_none()
            && !self.listing.writes(step).iter().any(|&reg| is_general(reg));
        let guard = self.listing.guard(step);
        self.guard_bits |= bit_of(guard);
        let writes = self
            .listing
            .writes(step)
            .iter()
            .filter(|&&reg| is_general(reg) || reg.file() != RegFile::Convergence);
        let writes: RegSet = writes.copied().collect();
        for (is_write, regs, bits) in
            [(false, reads, step.read_bits), (true, writes, step.write_bits)]
        {
            if bits != 0 {
                let (queue, until) =
                    (Queue::of(step, is_write), ending(control, is_write && !answers_early));
                let claim = Claim { queue, is_write, guard, until, overtaken: [0; Barrier::COUNT] };
                self.flights.add(Flight { claim, regs, bits });
            }
        }
        self.written |= writes;
        self.owned |= reads | writes;
        self.written_bits |= step.write_bits;
        self.owned_bits |= step.read_bits | step.write_bits;
    }
}
