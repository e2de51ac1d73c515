//! The number that each register holds while a block runs.

use super::ValueNumber;
use crate::isa::{Reg, RegSet, Regs};

pub(super) struct Registers {
    numbers: [ValueNumber; Reg::COUNT],
    pub written: RegSet,
}

impl Registers {
    pub fn new() -> Self {
        Self {
            numbers: std::array::from_fn(|index| ValueNumber(index as u32)),
            written: RegSet::EMPTY,
        }
    }

    #[inline]
    pub fn get(&self, reg: Reg) -> ValueNumber {
        self.numbers[reg.index()]
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, number: ValueNumber) {
        self.numbers[reg.index()] = number;
        self.written.insert(reg);
    }

    /// Of a destination, which is at most a pair.
    #[inline]
    pub fn pair(&self, regs: Regs) -> [ValueNumber; 2] {
        let part = |part| regs.get(part).map_or(ValueNumber::NONE, |reg| self.get(reg));
        [part(0), part(1)]
    }

    /// Gives the register its number on entry again, and returns the one that it had.
    #[inline]
    pub fn reset(&mut self, reg: Reg) -> ValueNumber {
        std::mem::replace(&mut self.numbers[reg.index()], ValueNumber(reg.index() as u32))
    }
}
