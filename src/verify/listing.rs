//! One code section, and the questions that several checks ask about its instructions.

use std::ops::Range;

use super::fault::{FaultKind, Finding};
use crate::cubin::Code;
use crate::isa::{
    self, Decoded, Flow, Guard, Instr, Offset, Op, Program, Reg, ReuseFlag, Target, Unit, Value,
    Word,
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

impl Shape {
    #[inline]
    pub fn of(step: Decoded) -> Self {
        Self::of_op(step.op)
    }

    #[inline]
    pub fn of_op(op: Op) -> Self {
        // A `match` would be a jump that the processor cannot foresee.
        const SHAPES: [Shape; 1 << u8::BITS] = {
            use Op::*;
            let families = [
                [Fmul, Fadd, Ffma],
                [Dmul, Dadd, Dfma],
                [Hmul2, Hadd2, Hfma2],
                [Ufmul, Ufadd, Uffma],
                [Fmul2, Fadd2, Ffma2],
            ];
            let (mut shapes, mut rest) = ([Shape::Other; _], families.as_slice());
            while let &[[multiply, add, fused], ref others @ ..] = rest {
                shapes[multiply as usize] = Shape::Multiply;
                shapes[add as usize] = Shape::Add;
                shapes[fused as usize] = Shape::Fused;
                rest = others;
            }
            shapes[Nop as usize] = Shape::Nop;
            shapes
        };
        SHAPES[op as usize]
    }
}

/// Equal in two instructions if the same relocations apply to both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RelocationTag(pub u32);

/// Besides control flow, whatever changes which registers a warp may touch ends a block.
#[inline]
pub fn ends_block(step: Decoded) -> bool {
    step.flow != Flow::Next || matches!(step.op, Op::Usetmaxreg | Op::Warpgroup)
}

/// Whether its first read is a guard.
#[inline]
pub fn is_guarded(step: Decoded) -> bool {
    matches!(step.guard, Guard::If { .. })
}

pub struct Listing<'a> {
    pub code: &'a Code<'a>,
    pub target: &'static Target,
    /// In the original, code addresses are replaced by those that the rewritten code must hold.
    pub steps: Program<'a>,
    /// For each instruction, unless the section has no relocations.
    pub tags: Vec<RelocationTag>,
}

impl<'a> Listing<'a> {
    pub fn new(code: &'a Code<'a>, target: &'static Target, steps: Program<'a>) -> Self {
        Self { code, target, steps, tags: Vec::new() }
    }

    #[inline]
    pub fn tag(&self, index: usize) -> RelocationTag {
        self.tags.get(index).copied().unwrap_or_default()
    }

    pub fn is_relocated(&self, index: usize) -> bool {
        self.tag(index) != RelocationTag::default()
    }

    /// Whether the two differ in their control bits at most, and have the same relocations.
    #[inline]
    pub fn same_operation(&self, index: usize, other: &Self, other_index: usize) -> bool {
        let [own, others] = [self.steps.words()[index], other.steps.words()[other_index]];
        Word::from_bytes(own).is_like(Word::from_bytes(others))
            && self.tag(index) == other.tag(other_index)
    }

    /// As [`Self::same_operation`], for two runs of instructions.
    #[inline]
    pub fn same_operations(&self, own: Range<usize>, other: &Self, others: Range<usize>) -> bool {
        let (words, other_words) =
            (&self.steps.words()[own.clone()], &other.steps.words()[others.clone()]);
        let is_like = |(&a, &b)| Word::from_bytes(a).is_like(Word::from_bytes(b));
        own.len() == others.len()
            && (words == other_words || words.iter().zip(other_words).all(is_like))
            && self.tags.get(own) == other.tags.get(others)
    }

    /// The instructions that end a block or name a place in the code.
    pub fn anchors(&self) -> impl Iterator<Item = usize> + Clone {
        let is_anchor =
            |step: Decoded| ends_block(step) || step.op == Op::Lepc || step.has_displacement;
        self.steps.landmarks().filter(move |&(_, step)| is_anchor(step)).map(|(index, _)| index)
    }

    /// Each sparse product, with the register of its indices and the bit that keeps that for reuse.
    pub fn sparse_products(&self) -> impl Iterator<Item = (usize, Reg, ReuseFlag)> {
        let end = if self.steps.units.contains(Unit::Tensor) { self.steps.len() } else { 0 };
        let tensors = (0..end).filter(|&index| self.steps.at(index).unit == Unit::Tensor);
        tensors.filter_map(|index| {
            let (reg, flag) = self.instr(index).sparse_indices()?;
            Some((index, reg, flag))
        })
    }

    /// That bit is none of the control bits, but may be cleared like their reuse flags.
    pub fn drop_index_flags_as_in(&mut self, new: &Self) {
        let pairs: Vec<_> = self.sparse_products().zip(new.sparse_products()).collect();
        for ((from, _, flag), (to, ..)) in pairs {
            if !flag.is_set_in(new.steps.at(to).word()) {
                self.steps.renumber(from, flag.cleared_in(self.steps.at(from).word()));
            }
        }
    }

    pub fn calls_pointers(&self) -> bool {
        self.steps.landmarks().any(|(_, step)| step.flow == Flow::IndirectCall)
    }

    /// The instruction as the file has it.
    #[inline]
    pub fn instr(&self, index: usize) -> Instr {
        self.steps.at(index).renumbered(Word::from_bytes(self.code.bytes.as_chunks().0[index]))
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
    #[inline]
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
        let calls_pointers = self.calls_pointers();
        let is_tail = |index: usize| {
            self.steps.at(index).op == Op::Nop
                || calls_pointers && self.jump(index).is_some_and(|to| to != index)
        };
        (0..self.steps.len()).rfind(|&index| !is_tail(index)).map_or(0, |last| last + 1)
    }

    /// Whether code that we cannot see may run next.
    #[inline]
    pub fn leaves_section(&self, step: Decoded) -> bool {
        step.flow == Flow::AbsoluteCall || step.flow == Flow::AbsoluteReturn && !self.code.is_kernel
    }

    /// Where an unconditional branch leads.
    pub fn jump(&self, index: usize) -> Option<usize> {
        let step = self.steps.at(index);
        let is_jump = step.flow == Flow::Branch && !step.may_fall_through;
        self.index_at(self.destination(index).filter(|_| is_jump)?)
    }

    /// The source of an instruction that only copies one register to another.
    pub fn copied(&self, index: usize) -> Option<Reg> {
        let (step, instr) = (self.steps.at(index), self.instr(index));
        let guards = usize::from(is_guarded(step));
        let is_single = step.reads().len() == guards + 1 && step.writes().len() == 1;
        let source = step.reads().get(guards).filter(|_| is_single)?;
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

    /// The number that a `MOV` or an `IMAD.MOV` loads.
    pub fn loaded_number(&self, index: usize) -> Option<u32> {
        let (step, instr) = (self.steps.at(index), self.instr(index));
        let only_adds = || {
            let reads_nothing = step.reads().len() == usize::from(is_guarded(step));
            let is_zero = |operand: isa::Operand| matches!(operand.value, Value::Register(_, None));
            step.unit == Unit::IntMultiply
                && reads_nothing
                && !instr.has(isa::Modifier::X)
                && instr.operands().skip(1).take(2).all(is_zero)
        };
        let position = match step.op {
            _ if self.is_relocated(index) => return None,
            Op::Mov => 1,
            Op::Imad if only_adds() => 3,
            _ => return None,
        };
        match instr.operands().nth(position)?.value {
            Value::Immediate(number) => Some(number as u32),
            _ => None,
        }
    }

    /// The bytes, counted from the stack pointer, that a local load or store moves.
    #[inline]
    pub fn stack_access(&self, index: usize) -> Option<StackAccess> {
        if !matches!(self.steps.at(index).op, Op::Ldl | Op::Stl) {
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
