//! What watches a run.

use super::kernel::Pc;
use super::lanes::Mask;
use super::op::Guarded;
use super::registers::Registers;

/// A micro-op that at least one lane runs.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub pc: Pc,
    pub guarded: &'a Guarded,
    pub lanes: Mask,
}

/// The executor is compiled for each kind, so a hook that does nothing costs nothing.
pub trait Observer: Send + Sync + Sized {
    /// One that has seen nothing, for a run of blocks on a thread of its own. The run may be thrown
    /// away, and its observer with it.
    fn fork(&self) -> Self;

    /// Takes in what a fork saw. Runs are joined in the order of their blocks.
    fn join(&mut self, fork: Self);

    /// A path goes on in that code section.
    #[inline]
    fn enter(&mut self, _code: usize) {}

    #[inline]
    fn before(&mut self, _: Event, _: &Registers) {}

    /// Not called for what changes where lanes go.
    #[inline]
    fn after(&mut self, _: Event, _: &mut Registers) {}
}

pub struct Unobserved;

impl Observer for Unobserved {
    fn fork(&self) -> Self {
        Self
    }

    fn join(&mut self, Self: Self) {}
}
