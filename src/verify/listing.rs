//! One code section, decoded once into the compact form that every check reads.

use std::ops::Range;

use super::fault::{FaultKind, Finding};
use crate::cubin::Code;
use crate::isa::{
    self, Control, Field, Flow, Guard, Instr, Offset, Op, Reg, RegList, Target, Unit, Value, Word,
};

/// An instruction's place in `d = A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Multiply,
    Add,
    Fused,
    Nop,
    Other,
}

/// Equal in two instructions if the same relocations apply to both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RelocationTag(pub u32);

#[derive(Clone, Copy)]
pub struct Step {
    /// In the original, code addresses are replaced by those that the rewritten code must hold.
    pub word: Word,
    pub tag: RelocationTag,
    /// A bit for each register's index modulo 64, to rule out most dependences in one operation.
    pub read_bits: u64,
    pub write_bits: u64,
    /// Where in [`Listing::regs`] its reads start. Its writes follow them.
    regs: u32,
    reads: u8,
    writes: u8,
    pub op: Op,
    pub unit: Unit,
    pub flow: Flow,
    pub shape: Shape,
    pub is_pure: bool,
    pub overwrites: bool,
    /// See [`Instr::runs_on`].
    pub runs_on: bool,
    /// Whether it ends a block or names a place in the code.
    pub is_anchor: bool,
}

impl Step {
    /// Whether the two differ in their control bits at most.
    #[inline]
    pub fn same_word(&self, other: &Self) -> bool {
        (self.word.0 ^ other.word.0) & !Control::MASK == 0
    }

    #[inline]
    pub fn same_operation(&self, other: &Self) -> bool {
        self.same_word(other) && self.tag == other.tag
    }

    /// Whether its first read is a guard.
    #[inline]
    pub fn is_guarded(&self) -> bool {
        const PREDICATE: Field = Field { width: 3, ..Word::GUARD };
        self.word.get(PREDICATE) != 7
    }

    /// Besides control flow, whatever changes which registers a warp may touch ends a block.
    #[inline]
    pub fn ends_block(&self) -> bool {
        self.flow != Flow::Next || matches!(self.op, Op::Usetmaxreg | Op::Warpgroup)
    }
}

pub struct Listing<'a> {
    pub code: &'a Code<'a>,
    pub target: &'static Target,
    pub steps: Vec<Step>,
    regs: Vec<Reg>,
}

impl<'a> Listing<'a> {
    /// Fails with the first word that the table lacks.
    pub fn decode(code: &'a Code<'a>, target: &'static Target) -> Result<Self, Offset> {
        let count = code.words().len();
        let mut listing = Self {
            code,
            target,
            steps: Vec::with_capacity(count),
            regs: Vec::with_capacity(4 * count),
        };
        for (index, word) in code.words().enumerate() {
            listing.push(Instr::decode(word, target).ok_or(Offset::of(index))?);
        }
        Ok(listing)
    }

    /// As [`Self::decode`], but takes over the instructions that it shares with `model`, which is
    /// most of them, for as long as they come in the same order.
    pub fn decode_after(model: &Self, code: &'a Code<'a>) -> Result<Self, Offset> {
        let steps = Vec::with_capacity(code.words().len());
        let mut listing = Self { code, target: model.target, steps, regs: model.regs.clone() };
        let mut twins = model.steps.iter().filter(|step| step.shape != Shape::Fused).peekable();
        for (index, word) in code.words().enumerate() {
            if let Some(twin) = twins.next_if(|twin| (twin.word.0 ^ word.0) & !Control::MASK == 0) {
                listing.steps.push(*twin);
                listing.steps[index].word = word;
                continue;
            }
            let instr = Instr::decode(word, model.target).ok_or(Offset::of(index))?;
            listing.push(instr);
            // Only code addresses make a twin differ.
            twins.next_if(|twin| twin.op == instr.op() && (twin.is_anchor || twin.op == Op::Mov));
        }
        Ok(listing)
    }

    /// Returns how many there are, and their bits.
    #[inline(always)]
    fn push_regs(&mut self, list: &RegList) -> (u8, u64) {
        let (mut count, mut bits) = (0u8, 0);
        for span in list.spans() {
            for reg in span.iter() {
                self.regs.push(reg);
                bits |= bit(reg);
            }
            count = count.saturating_add(span.count);
        }
        (count, bits)
    }

    #[inline]
    fn push(&mut self, instr: Instr) {
        let (effects, regs) = (instr.effects(), self.regs.len() as u32);
        let (reads, read_bits) = self.push_regs(&effects.reads);
        let (writes, write_bits) = self.push_regs(&effects.writes);
        let shape = match instr.op() {
            Op::Fmul | Op::Dmul | Op::Hmul2 | Op::Ufmul | Op::Fmul2 => Shape::Multiply,
            Op::Fadd | Op::Dadd | Op::Hadd2 | Op::Ufadd | Op::Fadd2 => Shape::Add,
            Op::Ffma | Op::Dfma | Op::Hfma2 | Op::Uffma | Op::Ffma2 => Shape::Fused,
            Op::Nop => Shape::Nop,
            _ => Shape::Other,
        };
        let mut step = Step {
            word: instr.word(),
            tag: RelocationTag::default(),
            read_bits,
            write_bits,
            regs,
            reads,
            writes,
            op: instr.op(),
            unit: instr.unit(),
            flow: instr.flow(),
            shape,
            is_pure: instr.is_pure(),
            overwrites: instr.overwrites(),
            runs_on: instr.runs_on(),
            is_anchor: false,
        };
        step.is_anchor = step.ends_block() || step.op == Op::Lepc || instr.displacement().is_some();
        self.steps.push(step);
    }

    /// The guard comes first.
    #[inline]
    pub fn reads(&self, step: &Step) -> &[Reg] {
        &self.regs[step.regs as usize..][..step.reads.into()]
    }

    #[inline]
    pub fn writes(&self, step: &Step) -> &[Reg] {
        &self.regs[step.regs as usize + usize::from(step.reads)..][..step.writes.into()]
    }

    /// [`Guard::Always`] also for an instruction that never runs.
    #[inline]
    pub fn guard(&self, step: &Step) -> Guard {
        const NEGATED: Field = Field::bit(Word::GUARD.low + Word::GUARD.width - 1);
        match self.reads(step).first().filter(|_| step.is_guarded()) {
            Some(&predicate) => Guard::If { predicate, negated: step.word.is_set(NEGATED) },
            None => Guard::Always,
        }
    }

    /// Every register that any instruction, or any of its model, reads or writes, with repeats.
    pub fn all_regs(&self) -> &[Reg] {
        &self.regs
    }

    /// The instruction as the file has it.
    #[inline]
    pub fn instr(&self, index: usize) -> Instr {
        let word = Word(u128::from_le_bytes(self.code.bytes.as_chunks().0[index]));
        Instr::decode(word, self.target).expect("it was decoded before")
    }

    pub fn text(&self, index: usize) -> String {
        let text = isa::describe(self.instr(index).word(), self.target, Offset::of(index));
        format!("`{}`", text.trim_end_matches([' ', ';']))
    }

    /// A finding about an instruction, which the message starts with.
    #[cold]
    pub fn blame(&self, index: usize, kind: FaultKind, what: impl std::fmt::Display) -> Finding {
        kind.at(Offset::of(index), format_args!("{} {what}", self.text(index)))
    }

    /// The byte offset that an instruction's displacement leads to, whether or not it is one.
    pub fn destination(&self, index: usize) -> Option<i64> {
        Some(self.instr(index).displacement()? + i64::from(Offset::of(index + 1).bytes()))
    }

    /// The instruction at a byte offset.
    pub fn index_at(&self, bytes: i64) -> Option<usize> {
        let offset = Offset(bytes.try_into().ok()?);
        self.code.has_instruction_at(offset).then(|| offset.index())
    }

    /// The end of the code proper. Only padding follows, and the jumps that function pointers
    /// lead to if the section calls through any.
    pub fn body_end(&self) -> usize {
        let calls_pointers = self.steps.iter().any(|step| step.flow == Flow::IndirectCall);
        let is_tail = |index: usize| {
            self.steps[index].shape == Shape::Nop
                || calls_pointers && self.jump(index).is_some_and(|to| to != index)
        };
        (0..self.steps.len()).rfind(|&index| !is_tail(index)).map_or(0, |last| last + 1)
    }

    /// Whether code that we cannot see may run next.
    #[inline]
    pub fn leaves_section(&self, step: &Step) -> bool {
        step.flow == Flow::AbsoluteCall || step.flow == Flow::AbsoluteReturn && !self.code.is_kernel
    }

    /// Where an unconditional branch leads.
    pub fn jump(&self, index: usize) -> Option<usize> {
        let is_jump =
            self.steps[index].flow == Flow::Branch && !self.instr(index).may_fall_through();
        self.index_at(self.destination(index).filter(|_| is_jump)?)
    }

    /// The source of an instruction that only copies one register to another.
    pub fn copied(&self, index: usize) -> Option<Reg> {
        let (step, instr) = (&self.steps[index], self.instr(index));
        let guards = usize::from(step.is_guarded());
        let (&[source], [_]) = (&self.reads(step)[guards..], self.writes(step)) else {
            return None;
        };
        let is_plain = |at| {
            instr.operands().nth(at).is_some_and(|operand| {
                matches!(operand.value, Value::Register(_, Some(_)))
                    && !(operand.negated || operand.inverted)
            })
        };
        let is_zero = |operand: isa::Operand| matches!(operand.value, Value::Register(_, None));
        let copies = match step.op {
            Op::Mov => is_plain(1) && moves_all_lanes(&instr),
            Op::Imad => is_plain(3) && instr.operands().skip(1).take(2).any(is_zero),
            _ => false,
        };
        copies.then_some(source)
    }

    /// The number that a `MOV` loads.
    pub fn loaded_number(&self, index: usize) -> Option<u32> {
        let step = &self.steps[index];
        if step.op != Op::Mov || step.tag != RelocationTag::default() {
            return None;
        }
        match self.instr(index).operands().nth(1)?.value {
            Value::Immediate(number) => Some(number as u32),
            _ => None,
        }
    }

    /// The bytes, counted from the stack pointer, that a local load or store moves.
    pub fn stack_access(&self, index: usize) -> Option<StackAccess> {
        if !matches!(self.steps[index].op, Op::Ldl | Op::Stl) {
            return None;
        }
        let instr = self.instr(index);
        let offset = instr.operands().find_map(|operand| match operand.value {
            Value::Address(at) if at.base == Some(Reg::STACK_POINTER) && at.uniform.is_none() => {
                Some(at.offset)
            }
            _ => None,
        })?;
        let (first, width) = instr.operands().find_map(|operand| match operand.value {
            Value::Register(isa::RegFile::General, first) => Some((first, operand.width)),
            _ => None,
        })?;
        use isa::Modifier::{S8, S16, U8, U16};
        let is_whole = !instr.modifiers().any(|size| matches!(size, U8 | S8 | U16 | S16));
        let bytes = offset..offset + 4 * i32::from(width);
        Some(StackAccess { bytes, first: first.filter(|_| is_whole) })
    }
}

/// The register in [`Step::read_bits`] and [`Step::write_bits`].
#[inline]
pub fn bit(reg: Reg) -> u64 {
    1 << (reg.index() % 64)
}

/// Quicker than asking for its file: the general registers come first.
#[inline]
pub fn is_general(reg: Reg) -> bool {
    reg.index() < 255
}

/// A `MOV` ends in a mask of the lanes of a quad that take part.
fn moves_all_lanes(instr: &Instr) -> bool {
    instr.operands().nth(2).is_none_or(|mask| mask.value == Value::Immediate(0xf))
}

pub struct StackAccess {
    pub bytes: Range<i32>,
    /// The first register moved, unless it is `RZ` or only a part of it moves.
    pub first: Option<Reg>,
}

impl StackAccess {
    /// Each word's offset, with its register.
    pub fn words(&self) -> impl Iterator<Item = (i32, Option<Reg>)> + use<> {
        let first = self.first;
        self.bytes.clone().step_by(4).zip((0..).map(move |by| first?.plus(by)))
    }
}
