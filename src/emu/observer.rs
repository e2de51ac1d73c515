//! What watches a run.

use std::ops::Range;

use super::escort::{Duty, Escort};
use super::kernel::Pc;
use super::lanes::Mask;
use super::memory::Memory;
use super::op::Guarded;
use super::registers::Registers;
use super::stop::Verb;

/// A micro-op that at least one lane runs.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub pc: Pc,
    pub guarded: &'a Guarded,
    pub lanes: Mask,
}

/// The executor is compiled for each kind, so a hook that does nothing costs nothing.
pub trait Observer: Send + Sync + Sized {
    /// Whether compiled code does its [`Self::duties`]. A section keeps that code for all launches,
    /// so only one kind of observer may have any. No atomic is then put off, out of its sight.
    const HAS_DUTIES: bool = false;

    /// Compiled code calls no hook for a single micro-op, but for its duties.
    #[inline]
    fn allows_compiled_code(&self) -> bool {
        false
    }

    /// For each micro-op of the section last entered.
    fn duties(&self) -> Option<Vec<Duty>> {
        None
    }

    /// What those are done on.
    #[inline]
    fn escort(&mut self) -> Option<Escort<'_>> {
        None
    }

    /// One that has seen nothing, for a run of blocks on a thread of its own. The run may be thrown
    /// away, and its observer with it.
    fn fork(&self) -> Self;

    /// Takes in what a fork saw. Runs are joined in the order of their blocks.
    fn join(&mut self, fork: Self);

    /// Every fork has been joined or dropped.
    #[inline]
    fn reunite(&mut self) {}

    /// A team of blocks starts, with fresh shared memory.
    #[inline]
    fn start_team(&mut self) {}

    /// The warps that have a turn from now on are of that block, whose cluster starts at that one.
    /// Both count among the blocks of the team.
    #[inline]
    fn switch_to(&mut self, _block: usize, _cluster: usize) {}

    /// That warp of that block has a turn.
    #[inline]
    fn turn(&mut self, _block: [u32; 3], _warp: usize) {}

    /// The warp whose turn it was has exited.
    #[inline]
    fn exit(&mut self) {}

    /// These lanes have come to one of `ops`, whether or not its guard lets any run it.
    #[inline]
    fn reach(&mut self, _ops: &[Guarded], _: Pc, _active: Mask, _: &Registers) {}

    /// A path goes on in that code section.
    #[inline]
    fn enter(&mut self, _code: usize) {}

    #[inline]
    fn before(&mut self, _: Event, _: &Registers) {}

    /// As [`Self::before`], for an observer that reads the memory that the micro-op is about to.
    /// Says whether it has done the micro-op itself, which then gets no [`Self::after`].
    #[inline]
    fn inspect(&mut self, _: Event, _: &mut Registers, _: &mut Memory) -> bool {
        false
    }

    /// As [`Self::before`], but only for loads and atomics.
    #[inline]
    fn reads(&mut self, _: Event, _: &Registers) {}

    /// For each micro-op of the section last entered, a mark that the executor sets when it runs.
    /// That costs less than a hook would.
    #[inline]
    fn marks(&mut self) -> Option<&mut Vec<bool>> {
        None
    }

    /// A bulk copy reads or writes these bytes of global memory, which its operands may not show.
    #[inline]
    fn reaches_memory(&mut self, _: Verb, _: Range<u64>) {}

    /// Not called for what changes where lanes go.
    #[inline]
    fn after(&mut self, _: Event, _: &mut Registers) {}
}

pub struct Unobserved;

impl Observer for Unobserved {
    #[inline]
    fn allows_compiled_code(&self) -> bool {
        true
    }

    fn fork(&self) -> Self {
        Self
    }

    fn join(&mut self, Self: Self) {}
}
