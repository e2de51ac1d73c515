//! What each register holds at the instruction that is being traced.

use super::values::{Condition, Forks, Traced};
use crate::isa::{Guard, Offset, Reg, RegFile, RegSet};

/// Bounds the memory that a section with very many open branches takes.
const MAX_OPEN_BRANCHES: usize = 256;
const UNWRITTEN: u16 = u16::MAX;

pub struct Registers {
    pub forks: Forks,
    /// Only of the registers written so far, which keeps the copy at each branch small.
    values: Vec<Traced>,
    /// Each register's place in `values`.
    slots: [u16; Reg::COUNT],
    last_writes: [Offset; Reg::COUNT],
    data_registers: RegSet,
    /// The values with which forward branches arrive at their targets, the nearest last.
    open_branches: Vec<(Offset, Vec<Traced>)>,
    /// Lists of values that are no longer needed.
    spare: Vec<Vec<Traced>>,
    at: Offset,
    condition: Option<Condition>,
}

impl Registers {
    pub fn new(instructions: usize) -> Self {
        Self {
            forks: Forks::with_capacity(instructions),
            values: Vec::with_capacity(128),
            slots: [UNWRITTEN; Reg::COUNT],
            last_writes: [Offset(0); Reg::COUNT],
            data_registers: RegSet::whole(RegFile::General) | RegSet::whole(RegFile::Uniform),
            open_branches: Vec::new(),
            spare: Vec::new(),
            at: Offset(0),
            condition: None,
        }
    }

    pub fn enter_routine(&mut self) {
        self.values.fill(Traced::OPAQUE);
        self.open_branches.clear();
    }

    /// Moves on to an instruction, which the one before may or may not fall into.
    #[inline]
    pub fn arrive(&mut self, at: Offset, falls_in: bool) {
        self.at = at;
        if let Some((_, arriving)) = self.open_branches.pop_if(|(target, _)| *target <= at) {
            self.meet(arriving, falls_in);
        }
    }

    #[inline(never)]
    fn meet(&mut self, mut arriving: Vec<Traced>, falls_in: bool) {
        arriving.resize(self.values.len(), Traced::OPAQUE);
        if falls_in {
            self.forks.join_all(&mut arriving, &self.values);
        }
        self.spare.push(std::mem::replace(&mut self.values, arriving));
    }

    #[inline]
    pub fn set_guard(&mut self, guard: Guard) {
        self.condition = match guard {
            Guard::Always | Guard::Never => None,
            Guard::If { predicate, negated } => {
                Some(Condition { predicate, written_at: self.last_write(predicate), negated })
            }
        };
    }

    pub fn branch_forwards(&mut self, target: Offset) {
        match self.open_branches.binary_search_by(|(own, _)| target.cmp(own)) {
            Ok(known) => {
                let (_, arriving) = &mut self.open_branches[known];
                arriving.resize(self.values.len(), Traced::OPAQUE);
                self.forks.join_all(arriving, &self.values);
            }
            Err(place) if self.open_branches.len() < MAX_OPEN_BRANCHES => {
                let mut copy =
                    self.spare.pop().unwrap_or_else(|| Vec::with_capacity(self.values.capacity()));
                copy.clone_from(&self.values);
                self.open_branches.insert(place, (target, copy));
            }
            Err(_) => {}
        }
    }

    #[inline]
    pub fn last_write(&self, reg: Reg) -> Offset {
        self.last_writes[reg.index()]
    }

    /// Whether it is a general or a uniform register.
    #[inline]
    pub fn holds_data(&self, reg: Reg) -> bool {
        self.data_registers.contains(reg)
    }

    #[inline]
    pub fn read(&self, reg: Reg) -> Traced {
        let value = self.values.get(usize::from(self.slots[reg.index()])).copied();
        let value = value.unwrap_or(Traced::OPAQUE);
        self.condition.map_or(value, |condition| self.forks.under(condition, value))
    }

    #[inline(always)]
    pub fn write(&mut self, reg: Reg, value: Traced) {
        self.last_writes[reg.index()] = self.at;
        match self.values.get_mut(usize::from(self.slots[reg.index()])) {
            Some(held) if self.condition.is_none() => *held = value,
            None if !self.data_registers.contains(reg) => {}
            _ => self.write_first_or_guarded(reg, value),
        }
    }

    fn write_first_or_guarded(&mut self, reg: Reg, value: Traced) {
        if self.slots[reg.index()] == UNWRITTEN {
            self.slots[reg.index()] = self.values.len() as u16;
            self.values.push(Traced::OPAQUE);
        }
        let held = &mut self.values[usize::from(self.slots[reg.index()])];
        *held =
            self.condition.map_or(value, |condition| self.forks.guarded(condition, value, *held));
    }
}
