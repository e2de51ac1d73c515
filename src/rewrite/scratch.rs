//! The registers that may hold a product, and how many more the kernel can be given.

use super::Occupancy;
use super::step::Step;
use crate::cubin::Code;
use crate::ir::Function;
use crate::isa::{Op, Reg, RegFile, RegSet, Span, Unit, UnitSet};

/// A register count includes two that no instruction may name.
const RESERVED: u8 = 2;
/// `setmaxnreg` cannot go lower.
const FEWEST_RECONFIGURED: u8 = 24;
/// Every target with uniform arithmetic has this many uniform registers.
const UNIFORM_REGISTERS: u16 = 63;

/// What a higher register count may cost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Nothing,
    Occupancy,
}

/// What a count above the free limit would come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    Impossible,
    /// The limit is only the one that the compiler was given.
    Harmless,
    LowersOccupancy,
}

pub struct Scratch {
    pub beyond: Beyond,
    /// The section's own count, without that of its callees.
    count: u8,
    free_limit: u8,
    ceiling: u8,
    reconfigures: bool,
    general: RegSet,
    uniform: RegSet,
}

impl Scratch {
    pub fn new(code: &Code, function: &Function, half_units: UnitSet, affordable: Cost) -> Self {
        let count = code.header_registers.unwrap_or(code.registers).min(code.registers);
        let reconfigures = code.reconfigures_registers
            || function.instrs.landmarks().any(|(_, instr)| instr.op == Op::Usetmaxreg);
        let occupancy = |count| Occupancy::of(count, function.target);
        // Whatever is allowed at one count is at all below it, down to `from`.
        let highest = |from: u8, allowed: &dyn Fn(u8) -> bool| {
            let steps = (0..u8::BITS).rev().map(|bit| 1 << bit);
            steps.fold(from, |known, step| {
                known.checked_add(step).filter(|&n| allowed(n)).unwrap_or(known)
            })
        };
        // Callers keep values above a device function's count, and `setmaxnreg` shares out a fixed pool.
        let ceiling = if code.is_kernel && !reconfigures {
            highest(code.registers, &|n| {
                occupancy(n).largest_block >= code.thread_limit().unwrap_or(1)
            })
        } else {
            count
        };
        let asked = code.max_registers.unwrap_or(u8::MAX);
        let free_limit =
            highest(code.registers, &|n| n <= asked && occupancy(n) == occupancy(code.registers))
                .min(ceiling);
        let beyond = match free_limit < ceiling {
            false => Beyond::Impossible,
            true if occupancy(free_limit + 1) == occupancy(code.registers) => Beyond::Harmless,
            true => Beyond::LowersOccupancy,
        };
        let ceiling = if affordable == Cost::Nothing { free_limit } else { ceiling };

        let has_uniform_sites = half_units.contains(Unit::Uniform);
        let uniform = if has_uniform_sites { uniform_pool(function) } else { RegSet::EMPTY };
        Self { beyond, count, free_limit, ceiling, reconfigures, general: below(count), uniform }
    }

    pub fn count(&self) -> u8 {
        self.count
    }

    /// Under `setmaxnreg` a register is only known to exist where the code names it or a higher one.
    #[inline]
    pub fn enter(&mut self, block: &[Step]) {
        if self.reconfigures {
            let named: RegSet = block
                .iter()
                .flat_map(|step| step.instr.reads().iter().chain(step.instr.writes().iter()))
                .collect();
            let highest =
                (named & below(self.count)).descending().next().map_or(0, |reg| reg.number() as u8);
            self.general = below((highest + 1 + RESERVED).max(FEWEST_RECONFIGURED).min(self.count));
        }
    }

    #[inline]
    pub fn pool(&self, file: RegFile) -> RegSet {
        if file == RegFile::Uniform { self.uniform } else { self.general }
    }

    /// Raises the count as little as gives `width` free registers.
    #[inline]
    pub fn grow(&mut self, width: u8, busy: RegSet, cost: Cost) -> Option<Span> {
        let limit = if cost == Cost::Nothing { self.free_limit } else { self.ceiling };
        let (count, found) = (self.count..limit)
            .find_map(|n| Some((n + 1, spans(below(n + 1) - busy, width).next()?)))?;
        (self.count, self.general) = (count, below(count));
        Some(found)
    }
}

/// A uniform register belongs to the whole warp, and its other threads may be elsewhere in the code.
fn uniform_pool(function: &Function) -> RegSet {
    let uniform = RegSet::range(RegFile::Uniform, 0..UNIFORM_REGISTERS);
    let unused = if function.is_kernel { uniform - function.touched() } else { RegSet::EMPTY };
    if unused.is_empty() { uniform & function.touched() } else { unused }
}

/// The registers that a count allows, but for the stack pointer.
fn below(count: u8) -> RegSet {
    let mut regs = RegSet::range(RegFile::General, 0..count.saturating_sub(RESERVED).into());
    regs.remove(Reg::STACK_POINTER);
    regs
}

/// Single registers or aligned pairs, highest first: ptxas hands out low ones soonest again.
#[inline]
pub fn spans(free: RegSet, width: u8) -> impl Iterator<Item = Span> {
    let starts = if width == 1 { free } else { free.starts_of_pairs() };
    starts.descending().map(move |first| Span { first, count: width })
}
