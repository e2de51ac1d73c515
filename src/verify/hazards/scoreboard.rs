//! Registers that are touched while a load, a store or the like still owns them.
//!
//! Such an instruction owns its registers until one of its barriers has been waited for. Each
//! queue works in order, so the barriers of later instructions in the same queue will do as well.

use super::{Cause, Hazard, Side};
use crate::isa::{Barrier, BarrierSet, Control, Modifier, Op, Reg, RegFile, RegSet, Unit, Value};
use crate::verify::graph::Worklist;
use crate::verify::listing::{Listing, Step, is_general};

/// Instructions that read, or that write, in the order of their issue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    Unit(Unit),
    /// Among the rest, only instructions of one kind are known to keep order.
    Op(Op),
}

impl Queue {
    #[inline]
    fn of(step: &Step, is_write: bool) -> Self {
        match step.unit {
            Unit::Misc => Self::Op(step.op),
            // Addresses and data for all memory leave by one way, but results return by several.
            Unit::Shared if !is_write => Self::Unit(Unit::Global),
            unit => Self::Unit(unit),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Claim {
    queue: Queue,
    is_write: bool,
    /// A wait for any of these ends it.
    until: BarrierSet,
    /// For each of those that a `DEPBAR` counts on: how many instructions have set it since.
    overtaken: [u8; Barrier::COUNT],
}

impl Claim {
    #[inline]
    fn precedes(&self, step: &Step) -> bool {
        self.queue == Queue::of(step, self.is_write)
    }

    /// Whether it lasts for as long as `other` does, at the least.
    fn outlasts(&self, other: &Self) -> bool {
        (self.queue, self.is_write) == (other.queue, other.is_write)
            && self.until.without(other.until).is_empty()
            && self.overtaken.iter().zip(&other.overtaken).all(|(own, others)| own <= others)
    }
}

/// What may be in flight at one point.
#[derive(Clone, Default)]
struct Flights(Vec<(Claim, RegSet)>);

impl Flights {
    fn add(&mut self, claim: Claim, regs: RegSet) {
        match self.0.iter_mut().find(|(known, _)| *known == claim) {
            Some((_, known)) => *known |= regs,
            None => self.0.push((claim, regs)),
        }
    }

    /// Returns whether that was news.
    fn join(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for &(claim, mut regs) in &other.0 {
            self.0
                .iter()
                .filter(|(known, _)| known.outlasts(&claim))
                .for_each(|(_, known)| regs -= *known);
            if !regs.is_empty() {
                self.add(claim, regs);
                grew = true;
            }
        }
        grew
    }
}

struct Scoreboard<'a> {
    listing: &'a Listing<'a>,
    /// The largest count that a `DEPBAR` allows on each barrier.
    counts: [u8; Barrier::COUNT],
    flights: Flights,
    /// All that `flights` is to write, and all that it owns.
    written: RegSet,
    owned: RegSet,
}

pub fn find(side: Side, hazards: &mut Vec<Hazard>) {
    let Side { listing, starts, graph } = side;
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

/// Such a `BAR` goes the way of memory instructions, and the warp waits until it has arrived.
fn blocks_at_once(listing: &Listing, index: usize) -> bool {
    let bar = listing.instr(index);
    bar.has(Modifier::Sync) && !bar.has(Modifier::DeferBlocking)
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
        Self { listing, counts, flights: Flights::default(), written, owned }
    }

    fn total(&mut self) {
        (self.written, self.owned) = (RegSet::EMPTY, RegSet::EMPTY);
        for (claim, regs) in &self.flights.0 {
            self.owned |= *regs;
            if claim.is_write {
                self.written |= *regs;
            }
        }
    }

    #[inline]
    fn end(&mut self, has_ended: impl Fn(&Claim) -> bool) {
        let count = self.flights.0.len();
        self.flights.0.retain(|(claim, _)| !has_ended(claim));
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
        if !self.flights.0.is_empty() {
            for &reg in listing.reads(step).iter().filter(|&&reg| self.written.contains(reg)) {
                hazards.push(Hazard::new(index, Cause::InFlightWrite(reg)));
            }
            for &reg in listing.writes(step) {
                if self.owned.contains(reg) {
                    hazards
                        .extend(self.overwrite(step, reg).map(|cause| Hazard::new(index, cause)));
                }
            }
        }
        if step.is_anchor && listing.leaves_section(step) {
            let cause = |reg| {
                if self.written.contains(reg) {
                    Cause::InFlightWrite(reg)
                } else {
                    Cause::InFlightRead(reg)
                }
            };
            hazards.extend(self.owned.iter().map(|reg| Hazard::new(index, cause(reg))));
            self.end(|_| step.overwrites);
        } else if step.op == Op::Depbar && step.overwrites {
            let (counted, others) = depbar(listing, index);
            self.end(|claim| {
                let is_early = |(barrier, count): (Barrier, u8)| {
                    claim.until.contains(barrier) && claim.overtaken[barrier.index()] >= count
                };
                claim.until.intersects(others) || counted.is_some_and(is_early)
            });
        } else if step.op == Op::Bar && step.overwrites && blocks_at_once(listing, index) {
            self.end(|claim| !claim.is_write && claim.queue == Queue::Unit(Unit::Global));
        } else if step.unit.is_scoreboarded()
            || step.unit == Unit::Fp64 && listing.target.fp64_barrier
            || !control.barriers().is_empty()
        {
            self.launch(step, control);
        }
    }

    /// A write cannot overtake the instructions of its own queue.
    fn overwrite(&mut self, step: &Step, reg: Reg) -> Option<Cause> {
        let owns = |(claim, regs): &&(Claim, RegSet)| regs.contains(reg) && !claim.precedes(step);
        let is_write = self.flights.0.iter().filter(owns).map(|(claim, _)| claim.is_write).max()?;
        // Either this is a fault, or ptxas knows the register to be free from here on.
        if step.overwrites {
            self.flights.0.iter_mut().for_each(|(_, regs)| regs.remove(reg));
            self.total();
        }
        Some(if is_write { Cause::InFlightWrite(reg) } else { Cause::InFlightRead(reg) })
    }

    fn launch(&mut self, step: &Step, control: Control) {
        let ends =
            |is_write| if is_write { control.write_barrier.into() } else { control.barriers() };
        if !control.barriers().is_empty() {
            let mut at = 0;
            while let Some((claim, _)) = self.flights.0.get_mut(at) {
                let known = *claim;
                if claim.precedes(step) {
                    let barriers: BarrierSet = ends(claim.is_write);
                    for barrier in barriers.iter().filter(|&barrier| claim.until.contains(barrier))
                    {
                        let count = &mut claim.overtaken[barrier.index()];
                        *count = self.counts[barrier.index()].min(*count + 1);
                    }
                    claim.until |= barriers;
                }
                // Claims that have become equal are kept as one.
                let claim = *claim;
                let twin = (claim != known)
                    .then(|| self.flights.0[..at].iter().position(|f| f.0 == claim));
                match twin.flatten() {
                    Some(twin) => {
                        let (_, regs) = self.flights.0.swap_remove(at);
                        self.flights.0[twin].1 |= regs;
                    }
                    None => at += 1,
                }
            }
        }
        // Predicates and uniform registers are read at issue.
        let reads = self.listing.reads(step).iter().filter(|&&reg| is_general(reg));
        let writes =
            self.listing.writes(step).iter().filter(|reg| reg.file() != RegFile::Convergence);
        let (reads, writes): (RegSet, RegSet) =
            (reads.copied().collect(), writes.copied().collect());
        for (is_write, regs) in [(false, reads), (true, writes)] {
            if !regs.is_empty() {
                let overtaken = [0; Barrier::COUNT];
                self.flights.add(
                    Claim {
                        queue: Queue::of(step, is_write),
                        is_write,
                        until: ends(is_write),
                        overtaken,
                    },
                    regs,
                );
            }
        }
        self.written |= writes;
        self.owned |= reads | writes;
    }
}
