//! One row of the opcode table.

use super::bits::{Bits, Era, Pattern, dated};
use super::choice::Choice;
use super::form::Form;
use super::layout::UNIFORM_BIT;
use super::slot::Slot;
use crate::isa::{Flow, Generation, Op, RegFile, Unit, Word};

/// Which registers a row's guard and operands name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datapath {
    Threads,
    /// The guard is a uniform predicate, and the operands are as written.
    UniformGuard,
    /// Every register and predicate is the uniform one, so that operand lists can be shared.
    Uniform,
}

impl Datapath {
    /// The file that the guard is in.
    pub const fn predicates(self) -> RegFile {
        match self {
            Self::Threads => RegFile::Predicate,
            Self::UniformGuard | Self::Uniform => RegFile::UniformPredicate,
        }
    }
}

/// One way to give an instruction its address, handle or the like. Rows share lists of them.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Added to the row's opcode.
    pub opcode: u16,
    pub era: Era,
    pub pattern: Pattern,
    pub ignored: Pattern,
    pub operands: &'static [Slot],
}

dated!(Mode);

pub const fn mode(opcode: u16, operands: &'static [Slot]) -> Mode {
    Mode { opcode, era: Era::ALWAYS, pattern: Pattern::ANY, ignored: Pattern::ANY, operands }
}

impl Mode {
    pub const fn when(self, bits: Bits, value: u64) -> Self {
        Self { pattern: self.pattern.and(bits, value), ..self }
    }

    /// Ignores the field of an operand that it lacks, which ptxas fills with `RZ` or `PT`.
    pub const fn lacking(self, bits: Bits) -> Self {
        Self { ignored: self.ignored.and(bits, u64::MAX), ..self }
    }

    /// As [`Row::extended`].
    pub const fn extended(self) -> Self {
        self.since(Generation::Sm75).when(UNIFORM_BIT, 1)
    }
}

/// The same instruction on the uniform datapath.
#[derive(Clone, Copy, Debug)]
pub struct Twin {
    op: Op,
    opcode: u16,
    first: Generation,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub op: Op,
    /// All 12 bits, or the low 9 if the row has forms.
    pub opcode: u16,
    pub forms: &'static [Form],
    pub modes: &'static [Mode],
    pub era: Era,
    twin: Option<Twin>,
    pub unit: Unit,
    pub flow: Flow,
    pub datapath: Datapath,
    /// What tells the row from others with its opcode.
    pub pattern: Pattern,
    /// What must hold as well, where no pattern can say it. Like a computed width, it may ask
    /// of a register only whether it is `RZ`, as a [`Template`](crate::isa::Template) knows no more.
    pub rule: Option<fn(Word) -> bool>,
    /// Bits that are known to mean nothing, as ptxas has them. Any other bit that the row does not
    /// explain must be 0.
    pub ignored: Pattern,
    /// What must hold, besides the guard, for it to write all its results or to leave its block.
    pub certain: Option<Pattern>,
    pub pure: bool,
    pub modifiers: &'static [Choice],
    pub operands: &'static [Slot],
}

dated!(Row);

pub const fn row(op: Op, opcode: u16, unit: Unit) -> Row {
    use Unit::*;
    Row {
        op,
        opcode,
        forms: &[],
        modes: &[],
        era: Era::ALWAYS,
        twin: None,
        unit,
        flow: Flow::Next,
        datapath: Datapath::Threads,
        pattern: Pattern::ANY,
        rule: None,
        ignored: Pattern::ANY,
        certain: Some(Pattern::ANY),
        pure: !matches!(
            unit,
            Tensor | ToUniform | Control | Shared | Global | Texture | FromControl | Misc
        ),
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

    pub const fn modes(self, modes: &'static [Mode]) -> Self {
        Self { modes, ..self }
    }

    pub const fn unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    pub const fn only(self, generation: Generation) -> Self {
        self.since(generation).until(generation)
    }

    pub const fn flow(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    pub const fn when(self, bits: Bits, value: u64) -> Self {
        Self { pattern: self.pattern.and(bits, value), ..self }
    }

    /// Bit 91 marks the encodings that came with the uniform registers.
    pub const fn extended(self) -> Self {
        let row = self.when(UNIFORM_BIT, 1);
        if matches!(self.era.first, Generation::Sm70 | Generation::Sm72) {
            row.since(Generation::Sm75)
        } else {
            row
        }
    }

    pub const fn on(self, datapath: Datapath) -> Self {
        Self { datapath, ..self }
    }

    /// From `first` on, the uniform datapath has the same instruction as `op`.
    pub const fn twin(self, op: Op, opcode: u16, first: Generation) -> Self {
        Self { twin: Some(Twin { op, opcode, first }), ..self }
    }

    pub const fn twin_opcode(self) -> u16 {
        self.twin.expect("the row has a twin").opcode
    }

    /// The row itself, and its uniform twin if it has one.
    pub fn with_twin(self) -> impl Iterator<Item = Self> {
        let twin = self.twin.map(|Twin { op, opcode, first }| {
            let row = self.named(op).opcode(opcode).since(first);
            row.unit(Unit::Uniform).on(Datapath::Uniform).extended()
        });
        std::iter::once(self).chain(twin)
    }

    pub const fn requiring(self, rule: fn(Word) -> bool) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub const fn ignoring(self, bits: Bits) -> Self {
        Self { ignored: self.ignored.and(bits, 0), ..self }
    }

    /// Ignores the field of an operand that it lacks, which ptxas fills with `RZ` or `PT`.
    pub const fn lacking(self, bits: Bits) -> Self {
        Self { ignored: self.ignored.and(bits, u64::MAX), ..self }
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
