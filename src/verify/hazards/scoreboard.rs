//! Registers that are touched while a load, a store or the like still owns them.
//!
//! Such an instruction owns its registers until one of its barriers has been waited for. Each
//! queue works in order, so the barriers of later instructions in the same queue will do as well.

use super::flights::{Claim, Counts, Flight, Flights, Queue, Threads, ending};
use super::{Cause, Hazard, Side};
use crate::isa::{
    Barrier, BarrierSet, Decoded, Modifier, Op, Reg, RegFile, RegSet, Sketch, Unit, UnitSet, Value,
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
    /// All that `flights` is to write, and all that it owns.
    written: RegSet,
    owned: RegSet,
    /// At least the predicates that guard any of it.
    guards: Sketch,
    /// At least the barriers that end any of it.
    ending: BarrierSet,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let (graph, mut board) = (side.graph, Scoreboard::new(side.listing));
    let carries_on = carrying_on(graph);
    let mut entries = vec![Flights::default(); graph.nodes()];
    let mut worklist = Worklist::of(graph, (0..graph.nodes()).filter(|&node| !carries_on[node]));
    while let Some(first) = worklist.pop() {
        board.flights.0.clone_from(&entries[first].0);
        board.total();
        for node in first.. {
            side.walk(node).for_each(|(index, step)| board.issue(index, step, hazards));
            for next in graph.issue.from(node).filter(|&next| !carries_on[next]) {
                if entries[next].join(&board.flights) {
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
            written: RegSet::EMPTY,
            owned: RegSet::EMPTY,
            guards: Sketch::default(),
            ending: BarrierSet::EMPTY,
        }
    }

    #[inline]
    fn total(&mut self) {
        let (mut written, mut owned) = (RegSet::EMPTY, RegSet::EMPTY);
        (self.guards, self.ending) = Default::default();
        for Flight { claim, regs } in &self.flights.0 {
            owned |= *regs;
            written |= *regs & RegSet::all_if(claim.is_write);
            self.guards = self.guards | claim.threads.sketch();
            self.ending |= claim.until;
        }
        (self.written, self.owned) = (written, owned);
    }

    #[inline(never)]
    fn end(&mut self, has_ended: impl Fn(&Claim) -> bool) {
        self.flights.0.retain(|flight| !has_ended(&flight.claim));
        self.total();
    }

    #[inline]
    fn issue(&mut self, index: usize, step: Decoded, hazards: &mut Vec<Hazard>) {
        let wait = step.control().wait;
        if wait.intersects(self.ending) {
            self.end(|claim| claim.until.intersects(wait));
        }
        if !(step.read_set() & self.written | step.write_set() & self.owned).is_empty() {
            self.touch(index, step, hazards);
        }
        if self.units.contains(step.unit) | step.runs_on | !step.barriers().is_empty() {
            self.launch(step);
        }
        if !(step.write_sketch() & self.guards).is_empty() {
            self.flights.forget_guards(step.write_set());
        }
        if step.is_landmark | (step.op == Op::Bar) {
            self.synchronise(index, step, hazards);
        }
    }

    #[inline(never)]
    fn touch(&mut self, index: usize, step: Decoded, hazards: &mut Vec<Hazard>) {
        let (owned, threads) = (self.owned, Threads::of(step));
        if step.read_set().intersects(&self.written) {
            // One matrix product may go on from the sums of another.
            let reads =
                step.reads().iter().filter(|&reg| !(step.runs_on && step.writes().contains(reg)));
            let is_pending = |&reg: &Reg| {
                let mut owners = self.flights.0.iter().filter(|flight| flight.regs.contains(reg));
                owners
                    .any(|flight| flight.claim.is_write && !flight.claim.threads.excludes(threads))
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
    #[inline]
    fn synchronise(&mut self, index: usize, step: Decoded, hazards: &mut Vec<Hazard>) {
        let listing = self.listing;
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
                self.end(|claim| !claim.is_write && claim.queue == Queue::of_unit(Unit::Global));
            }
            Op::Warpgroup if step.overwrites => {
                let left = listing.instr(index).operands().next_back().map(|count| count.value);
                self.end(|claim| {
                    claim.queue == Queue::WARPGROUP && left == Some(Value::Immediate(0))
                });
            }
            _ => {}
        }
    }

    /// A write cannot overtake the instructions of its own queue.
    fn overwrite(&mut self, step: Decoded, reg: Reg) -> Option<Cause> {
        let threads = Threads::of(step);
        let owners = self.flights.0.iter().filter(|f| {
            f.regs.contains(reg) && !f.claim.precedes(step) && !f.claim.threads.excludes(threads)
        });
        let is_write = owners.map(|flight| flight.claim.is_write).max()?;
        // Either this is a fault, or ptxas knows the register to be free from here on.
        if step.overwrites {
            self.flights.0.iter_mut().for_each(|flight| flight.regs.remove(reg));
            self.total();
        }
        Some(if is_write { Cause::InFlightWrite(reg) } else { Cause::InFlightRead(reg) })
    }

    #[inline(never)]
    fn launch(&mut self, step: Decoded) {
        if !step.barriers().is_empty() {
            self.flights.cover(step, &self.counts);
        }
        // Predicates and uniform registers are read at issue.
        let (reads, writes) = (step.read_set().general(), step.write_set() - self.convergence);
        // A generic atomic tells at once whether its address is one that it can serve.
        let answer = (writes - writes.general()) & RegSet::all_if(step.op == Op::Atom);
        let threads = Threads::of(step);
        let claim = |is_write| Claim {
            queue: Queue::of(step, is_write),
            threads,
            until: ending(step, is_write),
            is_write,
            overtaken: [0; Barrier::COUNT],
        };
        if !reads.is_empty() {
            self.flights.add(Flight { claim: claim(false), regs: reads });
        }
        if !(writes - answer).is_empty() {
            self.flights.add(Flight { claim: claim(true), regs: writes - answer });
        }
        if !answer.is_empty() {
            let claim = Claim { until: ending(step, false), ..claim(true) };
            self.flights.add(Flight { claim, regs: answer });
        }
        self.written |= writes;
        self.owned |= reads | writes;
        self.guards = self.guards | threads.sketch();
        self.ending |= step.barriers();
    }
}
