//! One row of the opcode table.

use super::choice::{Bits, Choice};
use super::slot::Slot;
use crate::isa::{Flow, Generation, Op, Unit, Word};

/// Bits that must hold given values.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub mask: u128,
    pub value: u128,
}

impl Pattern {
    const ANY: Self = Self { mask: 0, value: 0 };

    pub const fn and(self, bits: Bits, value: u64) -> Self {
        Self { mask: self.mask | bits.mask(), value: bits.put(Word(self.value), value).0 }
    }

    #[inline]
    pub const fn matches(self, word: Word) -> bool {
        word.0 & self.mask == self.value
    }
}

/// Bits 9 to 11 of an arithmetic opcode: which source is not a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Registers = 1,
    ImmediateC,
    ConstantC,
    ImmediateB,
    ConstantB,
    UniformB,
    UniformC,
}

impl Form {
    pub const VARYING_B: &[Self] =
        &[Self::Registers, Self::ImmediateB, Self::ConstantB, Self::UniformB];
    pub const VARYING_C: &[Self] =
        &[Self::Registers, Self::ImmediateC, Self::ConstantC, Self::UniformC];
    pub const ALL: &[Self] = &[
        Self::Registers,
        Self::ImmediateC,
        Self::ConstantC,
        Self::ImmediateB,
        Self::ConstantB,
        Self::UniformB,
        Self::UniformC,
    ];
}

/// Which registers a row's guard and operands name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datapath {
    Threads,
    /// The guard is a uniform predicate, and the operands are as written.
    UniformGuard,
    /// Every register and predicate is the uniform one, so that operand lists can be shared.
    Uniform,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub op: Op,
    /// All 12 bits, or the low 9 if the row has forms.
    pub opcode: u16,
    pub forms: &'static [Form],
    pub first: Generation,
    pub last: Generation,
    pub unit: Unit,
    pub flow: Flow,
    pub datapath: Datapath,
    /// What tells the row from others with its opcode.
    pub pattern: Pattern,
    /// Bits that are known to mean nothing. Any other bit that the row does not explain must be 0.
    pub ignored: u128,
    /// What must hold, besides the guard, for it to write all its results or to leave its block.
    pub certain: Option<Pattern>,
    pub pure: bool,
    pub modifiers: &'static [Choice],
    pub operands: &'static [Slot],
}

pub const fn row(op: Op, opcode: u16, unit: Unit) -> Row {
    use Unit::*;
    Row {
        op,
        opcode,
        forms: &[],
        first: Generation::Sm70,
        last: Generation::Sm120,
        unit,
        flow: Flow::Next,
        datapath: Datapath::Threads,
        pattern: Pattern::ANY,
        ignored: 0,
        certain: Some(Pattern::ANY),
        pure: !matches!(unit, Tensor | ToUniform | Control | Shared | Global | Texture | Misc),
        modifiers: &[],
        operands: &[],
    }
}

impl Row {
    pub const fn forms(self, forms: &'static [Form]) -> Self {
        Self { forms, ..self }
    }

    pub const fn opcode(self, opcode: u16) -> Self {
        Self { opcode, ..self }
    }

    pub const fn named(self, op: Op) -> Self {
        Self { op, ..self }
    }

    pub const fn since(self, first: Generation) -> Self {
        Self { first, ..self }
    }

    pub const fn until(self, last: Generation) -> Self {
        Self { last, ..self }
    }

    pub const fn during(self, first: Generation, last: Generation) -> Self {
        self.since(first).until(last)
    }

    pub const fn flow(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    pub const fn when(self, bits: Bits, value: u64) -> Self {
        Self { pattern: self.pattern.and(bits, value), ..self }
    }

    /// Bit 91 marks the encodings that came with the uniform registers.
    pub const fn extended(self) -> Self {
        let first =
            if matches!(self.first, Generation::Sm70) { Generation::Sm75 } else { self.first };
        self.since(first).when(super::UNIFORM_BIT, 1)
    }

    pub const fn uniform_guard(self) -> Self {
        Self { datapath: Datapath::UniformGuard, ..self }
    }

    /// The row's twin on the uniform datapath.
    pub const fn uniform(self, op: Op, opcode: u16) -> Self {
        Self { op, opcode, unit: Unit::Uniform, datapath: Datapath::Uniform, ..self }.extended()
    }

    pub const fn ignoring(self, bits: Bits) -> Self {
        Self { ignored: self.ignored | bits.mask(), ..self }
    }

    pub const fn certain_if(self, bits: Bits, value: u64) -> Self {
        match self.certain {
            Some(pattern) => Self { certain: Some(pattern.and(bits, value)), ..self },
            None => self,
        }
    }

    pub const fn never_certain(self) -> Self {
        Self { certain: None, ..self }
    }

    /// Depends on, or changes, more than its operands.
    pub const fn impure(self) -> Self {
        Self { pure: false, ..self }
    }

    pub const fn modifiers(self, modifiers: &'static [Choice]) -> Self {
        Self { modifiers, ..self }
    }

    pub const fn operands(self, operands: &'static [Slot]) -> Self {
        Self { operands, ..self }
    }
}
