//! Collects a section's micro-ops, and finds rows for their operands.

use rustc_hash::FxHashMap;

use super::Routine;
use crate::emu::lanes::ALL;
use crate::emu::op::{
    Ballot, BankId, Collective, Diversion, Fixed, Guarded, MicroOp, Table, WordFunction,
};
use crate::emu::registers::{Condition, Flag, Identity, RowId};
use crate::emu::stop::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Home {
    Row(RowId),
    Bank(BankId, u16),
}

/// A 32-bit operand: `word & keep ^ flip`. An immediate is a flipped zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    home: Home,
    keep: u32,
    flip: u32,
}

impl Source {
    pub const ZERO: Self = Self::immediate(0);

    pub const fn immediate(bits: u32) -> Self {
        Self { home: Home::Row(RowId::ZERO), keep: ALL, flip: bits }
    }

    pub fn in_bank(bank: BankId, offset: u16) -> Self {
        Self { home: Home::Bank(bank, offset), ..Self::ZERO }
    }

    pub fn as_immediate(self) -> Option<u32> {
        (self.home == Home::Row(RowId::ZERO)).then_some(self.flip)
    }

    #[must_use]
    pub fn clearing(self, bits: u32) -> Self {
        Self { keep: self.keep & !bits, flip: self.flip & !bits, ..self }
    }

    #[must_use]
    pub fn flipping(self, bits: u32) -> Self {
        Self { flip: self.flip ^ bits, ..self }
    }

    /// The operand without the flip of those bits, and that flip, for a micro-op that does it itself.
    pub fn without_flip(self, bits: u32) -> (Self, u32) {
        (self.flipping(self.flip & bits), self.flip & bits)
    }
}

impl From<RowId> for Source {
    fn from(row: RowId) -> Self {
        Self { home: Home::Row(row), ..Self::ZERO }
    }
}

impl From<Identity> for Source {
    fn from(identity: Identity) -> Self {
        RowId::from(identity).into()
    }
}

impl From<Diversion> for MicroOp {
    fn from(diversion: Diversion) -> Self {
        Self::Divert(Box::new(diversion))
    }
}

pub struct Output {
    ops: Vec<Guarded>,
    starts: Vec<u32>,
    constants: FxHashMap<Fixed, RowId>,
    /// For more constants.
    spare: Vec<RowId>,
    /// These two are of the present instruction.
    guard: Condition,
    temporaries: usize,
}

impl Output {
    pub fn new(mut spare: Vec<RowId>) -> Self {
        spare.reverse();
        let (ops, starts, constants) = Default::default();
        Self { ops, starts, constants, spare, guard: Condition::TRUE, temporaries: 0 }
    }

    /// Starts the next instruction.
    pub fn begin(&mut self, guard: Condition) {
        self.starts.push(self.ops.len() as u32);
        (self.guard, self.temporaries) = (guard, 0);
    }

    pub fn push(&mut self, op: MicroOp) {
        self.ops.push(Guarded { guard: self.guard, instruction: self.starts.len() as u32 - 1, op });
    }

    /// From here on, the instruction also needs this to hold.
    pub fn narrow_guard(&mut self, also: Condition) {
        if also == Condition::TRUE {
            return;
        }
        let ([both, ..], first) =
            (Flag::TEMPORARIES, std::mem::replace(&mut self.guard, Condition::TRUE));
        let outputs = [both, Flag::DISCARD].map(|flag| (flag, Table::A_AND_B));
        self.push(MicroOp::PredicateLogic { inputs: [first, also, also], outputs });
        self.guard = both.into();
    }

    /// From here on, all the lanes that came here take part if any would.
    pub fn widen_guard(&mut self) {
        let ([flag, ..], condition) =
            (Flag::TEMPORARIES, std::mem::replace(&mut self.guard, Condition::TRUE));
        let (to, rule) = (RowId::DISCARD, Ballot::Any);
        self.push(MicroOp::AcrossLanes(Collective::Vote { to, flag, condition, rule }));
        self.guard = flag.into();
    }

    pub fn temporary(&mut self) -> RowId {
        self.temporaries += 1;
        RowId::temporaries().nth(self.temporaries - 1).expect("no instruction has so many operands")
    }

    /// A row that holds what `op` computes.
    pub fn computed(&mut self, op: impl FnOnce(RowId) -> MicroOp) -> RowId {
        let to = self.temporary();
        self.push(op(to));
        to
    }

    pub fn row(&mut self, Source { home, keep, flip }: Source) -> RowId {
        let constant = match home {
            Home::Row(RowId::ZERO) if flip == 0 => return RowId::ZERO,
            Home::Row(RowId::ZERO) => Fixed::Immediate(flip),
            Home::Row(row) if (keep, flip) == (ALL, 0) => return row,
            Home::Row(from) => return self.computed(|to| MicroOp::Modify { to, from, keep, flip }),
            Home::Bank(bank, offset) => Fixed::InBank { bank, offset, keep, flip },
        };
        if let Some(&row) = self.constants.get(&constant) {
            return row;
        }
        match self.spare.pop() {
            Some(row) => *self.constants.entry(constant).or_insert(row),
            None => self.computed(|to| MicroOp::Fetch { to, constant }),
        }
    }

    pub fn rows<const N: usize>(&mut self, sources: [Source; N]) -> [RowId; N] {
        sources.map(|source| self.row(source))
    }

    pub fn copy(&mut self, to: RowId, source: Source) -> MicroOp {
        MicroOp::Copy { to, from: self.row(source) }
    }

    /// None of the sources is among the results.
    pub fn copy_all(&mut self, pairs: impl IntoIterator<Item = (RowId, Source)>) -> MicroOp {
        let mut last = None;
        for (to, source) in pairs.into_iter().filter(|&(to, _)| to != RowId::DISCARD) {
            let copy = self.copy(to, source);
            last.replace(copy).into_iter().for_each(|earlier| self.push(earlier));
        }
        last.unwrap_or(MicroOp::Nothing)
    }

    /// Of up to three operands.
    pub fn lanewise(&mut self, to: RowId, function: WordFunction, sources: &[Source]) -> MicroOp {
        self.lanewise_if(Condition::TRUE, to, function, sources)
    }

    pub fn lanewise_if(
        &mut self,
        condition: Condition,
        to: RowId,
        function: WordFunction,
        sources: &[Source],
    ) -> MicroOp {
        let operands =
            [0, 1, 2].map(|n| sources.get(n).map_or(RowId::ZERO, |&source| self.row(source)));
        MicroOp::Lanewise { to, operands, condition, function }
    }

    /// Branches name instructions until here.
    pub fn finish(mut self, unset: Vec<RowId>) -> Routine {
        let instruction = (self.starts.len() as u32).saturating_sub(1);
        self.starts.push(self.ops.len() as u32);
        let op = MicroOp::Stop(Box::new(Cause::PastTheEnd));
        self.ops.push(Guarded { guard: Condition::TRUE, instruction, op });
        for guarded in &mut self.ops {
            if let MicroOp::Branch { target, .. } = &mut guarded.op {
                *target = self.starts[*target as usize];
            }
        }
        let constants = self.constants.into_iter().map(|(constant, row)| (row, constant)).collect();
        Routine {
            ops: self.ops,
            starts: self.starts,
            constants,
            unset,
            compiled: Default::default(),
        }
    }
}
