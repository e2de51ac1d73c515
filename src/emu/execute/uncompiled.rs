//! Stands in for `compiled` on the processors that it has no code for.

use super::{Flavour, Surroundings, Watch};
use crate::emu::Compiling;
use crate::emu::escort::Duty;
use crate::emu::kernel::Image;
use crate::emu::lanes::Mask;
use crate::emu::op::Guarded;
use crate::emu::registers::Registers;

pub enum HostCode {}

impl HostCode {
    pub(super) fn run(
        &self,
        _: (&[Guarded], usize),
        _: [Mask; 2],
        _: &mut Registers,
        _: &mut Surroundings,
        _: Watch,
    ) -> usize {
        match *self {}
    }
}

#[derive(Default)]
pub struct Compilations;

impl Compilations {
    pub fn code(&self, _: Flavour) -> Option<&HostCode> {
        None
    }

    pub fn warm(&self, _: Flavour, _: u64) {}

    pub fn once_due(
        &self,
        _: Image,
        _: usize,
        _: Flavour,
        _: Compiling,
        _: &dyn Fn() -> Option<Vec<Duty>>,
    ) -> Option<&HostCode> {
        None
    }
}
