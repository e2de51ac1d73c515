//! Chooses the register for each product: a dead one, a new one, or one that is spilled.

use super::issuer::Issuer;
use super::scratch::{Cost, Scratch, spans};
use super::spill::Spills;
use super::step::Steps;
use crate::ir::{Obstacle, Reason};
use crate::isa::fused::{Fma, Half};
use crate::isa::{Reg, RegFile, RegSet, Span};

pub struct Allocator {
    pub scratch: Scratch,
    pub spills: Spills,
}

impl Allocator {
    /// The registers that cannot hold the product of step `at` at its turn, whatever is waited for.
    #[inline]
    pub fn needed_past(&self, steps: &Steps, at: usize, addend: &[Reg]) -> RegSet {
        let mut needed =
            (steps.live_before(at + 1) - self.spills.emptied()) | steps.list[at].instr.write_set();
        for &reg in addend {
            needed |= RegSet::only(reg);
        }
        needed
    }

    /// Room for the product of step `at`, at the least cost, while no other product is held.
    #[inline(always)]
    pub fn claim(
        &mut self,
        issuer: &mut Issuer,
        steps: &Steps,
        at: usize,
        fma: Fma,
    ) -> Result<Span, Obstacle> {
        let (step, width) = (&steps.list[at], fma.width());
        if let Some(first) = fma.destination_for_product() {
            return Ok(Span { first, count: width });
        }
        let needed = self.needed_past(steps, at, &fma.sources(Half::Add));
        let dead = self.scratch.pool(fma.file()) - needed;
        let owned = issuer.in_flight.owned() - issuer.unread.free_for(step.instr.unit);
        if let Some(span) = least_disturbing(issuer, steps, at, dead - owned, width) {
            return Ok(span);
        }
        let general = fma.file() == RegFile::General;
        let mut grow = |cost| general.then(|| self.scratch.grow(width, needed | owned, cost))?;
        if let Some(span) = grow(Cost::Nothing) {
            return Ok(span);
        }
        if let Some(span) = spans(dead - issuer.in_flight.stuck(), width).next() {
            issuer.wait_for(issuer.in_flight.barriers_holding(&span.iter().collect()));
            return Ok(span);
        }
        match grow(Cost::Occupancy) {
            Some(span) => Ok(span),
            None if general => {
                let pool = self.scratch.pool(RegFile::General);
                self.spills.spill(issuer, pool, &steps.list[at..], width)
            }
            None => Err(Reason::NoRegister.at(step.offset)),
        }
    }
}

/// Prefers registers that can be written at once, and that the next few steps leave alone.
#[inline(always)]
pub fn least_disturbing(
    issuer: &Issuer,
    steps: &Steps,
    at: usize,
    free: RegSet,
    width: u8,
) -> Option<Span> {
    const TRIED: usize = 4;
    let soon = &steps.list[at + 1..steps.list.len().min(at + 1 + TRIED)];
    let written_soon = soon.iter().fold(RegSet::EMPTY, |all, step| all | step.instr.write_set());
    let now = issuer.next_turn();
    let is_undisturbed = |reg| issuer.times.writable(reg) <= now && !written_soon.contains(reg);
    let mut highest = None;
    for span in spans(free, width).take(TRIED) {
        if span.iter().all(is_undisturbed) {
            return Some(span);
        }
        highest.get_or_insert(span);
    }
    highest
}
