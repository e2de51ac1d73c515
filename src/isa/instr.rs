//! A decoded instruction.

use std::fmt;

use super::encoding::{Displacement, Encoding, RegisterField};
use super::table::layout::{CONSTANT_BANK, GUARD, GUARD_NEGATED};
use super::table::{
    AddressLayout, ConstantLayout, Kind, Meaning, Number, Slot, UniformPart, Width,
};
use super::{
    Access, Address, Bank, Barrier, BarrierSet, Constant, Effects, Field, Flow, Generation, Guard,
    Modifier, Offset, Op, Operand, Reg, RegFile, Span, SpecialRegister, Target, Unit, Value, Word,
};

const UNGUARDED: u64 = 7;

/// A word together with its row of the opcode table.
#[derive(Clone, Copy)]
pub struct Instr {
    word: Word,
    pub(super) encoding: &'static Encoding,
}

/// A reuse flag that lies outside the control bits.
#[derive(Clone, Copy)]
pub struct ReuseFlag(Field);

impl ReuseFlag {
    pub fn is_set_in(self, word: Word) -> bool {
        word.is_set(self.0)
    }

    pub fn cleared_in(self, word: Word) -> Word {
        word.with(self.0, 0)
    }
}

impl Instr {
    /// `None` unless the table explains every bit of the word.
    #[inline]
    pub fn decode(word: Word, target: &Target) -> Option<Self> {
        Self::decode_for(word, target.generation)
    }

    #[inline]
    pub(super) fn decode_for(word: Word, generation: Generation) -> Option<Self> {
        Encoding::of(word, generation).map(|encoding| Self { word, encoding })
    }

    pub(super) fn is_encoded_by(&self, encoding: &Encoding) -> bool {
        std::ptr::eq(self.encoding, encoding)
    }

    #[inline]
    pub(super) fn known(word: Word, encoding: &'static Encoding) -> Self {
        Self { word, encoding }
    }

    #[inline]
    pub fn word(&self) -> Word {
        self.word
    }

    #[inline]
    pub fn op(&self) -> Op {
        self.encoding.row.op
    }

    #[inline]
    pub fn unit(&self) -> Unit {
        self.encoding.row.unit
    }

    #[inline]
    pub fn flow(&self) -> Flow {
        self.encoding.row.flow
    }

    /// Whether it does nothing but compute its writes from its reads and the constant banks.
    #[inline]
    pub fn is_pure(&self) -> bool {
        self.encoding.row.pure
    }

    /// Whether it goes on using its registers, unseen by any barrier, until a `WARPGROUP.DEPBAR`.
    #[inline]
    pub fn runs_on(&self) -> bool {
        matches!(self.op(), Op::Hgmma | Op::Igmma | Op::Qgmma | Op::Bgmma)
    }

    #[inline]
    pub fn guard(&self) -> Guard {
        let negated = self.word.is_set(GUARD_NEGATED);
        match self.encoding.guard.reg(self.word) {
            Some(predicate) => Guard::If { predicate, negated },
            None if negated => Guard::Never,
            None => Guard::Always,
        }
    }

    /// `None` if the predicate is not of the file that guards this instruction.
    pub fn with_guard(&self, guard: Guard) -> Option<Self> {
        let (predicate, negated) = match guard {
            Guard::Always => (None, false),
            Guard::Never => (None, true),
            Guard::If { predicate, negated } => (Some(predicate), negated),
        };
        let word = self.encoding.guard.holding(predicate)?.applied_to(self.word);
        Some(Self { word: word.with(GUARD_NEGATED, negated.into()), ..*self })
    }

    /// Whether it always replaces the whole of everything that it writes.
    #[inline]
    pub fn overwrites(&self) -> bool {
        self.word.get(GUARD) == UNGUARDED
            && self.encoding.row.certain.is_some_and(|pattern| pattern.matches(self.word))
    }

    /// Whether the next instruction can run next, or after a call returns.
    #[inline]
    pub fn may_fall_through(&self) -> bool {
        use Flow::*;
        matches!(self.flow(), Next | Call | IndirectCall | AbsoluteCall | Unsupported)
            || !self.overwrites()
    }

    /// Whether it ends the launch, so that no thread goes on to the next instruction.
    pub fn always_traps(&self) -> bool {
        self.op() == Op::Bpt && self.has(Modifier::Trap) && self.overwrites()
    }

    /// What an `RPCMOV` does, and to which half of the thread's `Rpc` register.
    pub fn rpc_access(&self) -> Option<(Access, Modifier)> {
        let operands = (self.op() == Op::Rpcmov).then(|| self.operands())?;
        operands.zip([Access::Write, Access::Read]).find_map(|(operand, access)| {
            match operand.value {
                Value::Keyword(half) => Some((access, half)),
                _ => None,
            }
        })
    }

    /// The register of a sparse product's indices, with the flag that keeps it in the reuse cache.
    pub fn sparse_indices(&self) -> Option<(Reg, ReuseFlag)> {
        self.encoding.slots.iter().find_map(|slot| {
            let flag = Field::bit(slot.reuse.filter(|_| slot.width.of(self.word) > 0)?);
            match self.value(slot) {
                Value::Register(_, Some(reg)) => Some((reg, ReuseFlag(flag))),
                _ => None,
            }
        })
    }

    /// Calls and returns give their operands only, not what a calling convention adds.
    pub fn effects(&self) -> Effects {
        let (word, encoding) = (self.word, self.encoding);
        let mut effects = Effects::NONE;
        let one = |first| Span { first, count: 1 };
        encoding.guard.reg(word).into_iter().for_each(|first| effects.reads.push(one(first)));
        for (list, fields, access) in [
            (&mut effects.reads, &encoding.reads, Access::Read),
            (&mut effects.writes, &encoding.writes, Access::Write),
        ] {
            let spans = fields.iter().filter_map(|field| field.span(word));
            spans.chain(self.masked_predicates(access).map(one)).for_each(|span| list.push(span));
        }
        effects
    }

    /// The value and the width of one of the [`Self::operands`].
    #[inline]
    pub fn operand_value(&self, position: usize) -> Option<(Value, u8)> {
        let slot = self.encoding.slots.get(position)?;
        Some((self.value(slot), slot.width.of(self.word)))
    }

    /// With the value that `change` gives for each operand. `None` if the encoding cannot hold one.
    pub fn with_values(&self, change: impl Fn(Value) -> Value) -> Option<Self> {
        self.encoding.slots.iter().try_fold(*self, |instr, slot| {
            let (old, new) = (self.value(slot), change(self.value(slot)));
            if new == old {
                return Some(instr);
            }
            let word = self.encoding.place(slot, new)?.applied_to(instr.word);
            Self::decode_for(word, self.encoding.generation).filter(|changed| {
                changed.is_encoded_by(self.encoding) && changed.value(slot) == new
            })
        })
    }

    /// The predicates that P2R or R2P moves: all of them, unless the mask is an immediate.
    pub(super) fn masked_predicates(&self, access: Access) -> impl Iterator<Item = Reg> + use<> {
        let moved = self.encoding.predicates.filter(|&(_, own)| own == access);
        let masked = moved.map(|(file, _)| match self.operands().last().map(|last| last.value) {
            Some(Value::Immediate(mask)) => (file, mask),
            _ => (file, u64::MAX),
        });
        masked.into_iter().flat_map(|(file, mask)| {
            (0..8).filter(move |n| mask >> n & 1 != 0).filter_map(move |n| Reg::new(file, n))
        })
    }

    /// Bytes from the next instruction to the place that this one names.
    #[inline]
    pub fn displacement(&self) -> Option<i64> {
        let Displacement { bits, step, .. } = self.encoding.displacement?;
        Some(bits.get_signed(self.word) * i64::from(step))
    }

    /// `None` if the instruction has no displacement, or cannot hold this one.
    #[inline]
    pub fn with_displacement(&self, bytes: i64) -> Option<Word> {
        if self.displacement()? == bytes {
            return Some(self.word);
        }
        let Displacement { bits, step, .. } = self.encoding.displacement?;
        let word = bits.put(self.word, (bytes / i64::from(step)) as u64);
        (Self { word, ..*self }.displacement() == Some(bytes)).then_some(word)
    }

    /// The word with the displacement bits of `other`, if it has a displacement.
    #[inline]
    pub fn with_displacement_of(&self, other: Word) -> Option<Word> {
        let mask = self.encoding.displacement?.mask;
        Some(Word(self.word.0 & !mask | other.0 & mask))
    }

    pub(super) fn meanings(&self) -> impl Iterator<Item = Meaning> + use<> {
        let word = self.word;
        self.encoding.choices().map(move |choice| choice.meaning(word))
    }

    /// In printed order, with the defaults that are not printed, such as `Rn` and `S32`.
    pub fn modifiers(&self) -> impl Iterator<Item = Modifier> + use<> {
        self.meanings().flat_map(Meaning::modifiers).copied()
    }

    /// Every word after every operand. [`Operand::selector`] is only the first of an operand's.
    pub fn selectors(&self) -> impl Iterator<Item = Modifier> + use<> {
        let (word, choices) =
            (self.word, self.encoding.slots.iter().filter_map(|slot| slot.selector));
        choices.flat_map(move |choice| choice.meaning(word).modifiers()).copied()
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// In printed order, with those that are not printed at their default.
    pub fn operands(&self) -> impl ExactSizeIterator<Item = Operand> + DoubleEndedIterator + use<> {
        let instr = *self;
        self.encoding.slots.iter().map(move |slot| instr.operand(slot))
    }

    pub(super) fn operand(&self, slot: &Slot) -> Operand {
        let is_set = |at: Option<u8>| at.is_some_and(|at| self.word.is_set(Field::bit(at)));
        let (minus, carries) = (is_set(slot.negate), is_set(slot.carry));
        Operand {
            value: self.value(slot),
            access: slot.access,
            width: slot.width.of(self.word),
            negated: minus && !carries,
            absolute: is_set(slot.absolute),
            inverted: minus && carries || is_set(slot.invert),
            selector: slot.selector.and_then(|c| c.meaning(self.word).modifiers().last().copied()),
        }
    }

    #[inline]
    fn value(&self, slot: &Slot) -> Value {
        let word = self.word;
        match slot.kind {
            Kind::Register(file, at) => Value::Register(file, self.reg_after(file, at, slot.after)),
            Kind::Immediate(bits, Number::Signed) => Value::Immediate(bits.get_signed(word) as u64),
            Kind::Complemented(file, at) => {
                Value::Register(file, self.encoding.field(file, at).complemented().reg(word))
            }
            Kind::Immediate(bits, Number::Location) => {
                Value::Immediate((bits.get_signed(word) * 4) as u64)
            }
            Kind::Immediate(bits, Number::F64) => Value::Immediate(bits.get(word) << 32),
            Kind::Immediate(bits, _) => Value::Immediate(bits.get(word)),
            Kind::Constant(layout) => Value::Constant(self.constant(layout)),
            Kind::Address(layout) => Value::Address(self.address(&layout, slot.after)),
            Kind::Special(bits) => Value::Special(SpecialRegister(bits.get(word) as u8)),
            Kind::Displacement(bits, step) => {
                Value::Displacement(bits.get_signed(word) * i64::from(step))
            }
            Kind::Predicates(file) => Value::Predicates(file),
            Kind::Barrier(bits) => {
                Value::Barrier(Barrier::new(bits.get(word)).expect("the row reserves the others"))
            }
            Kind::Barriers(bits) => Value::Barriers(BarrierSet::from_bits(bits.get(word))),
            Kind::Keyword(choice) => Value::Keyword(choice.meaning(word).modifiers()[0]),
            Kind::Source(..) | Kind::Mode => unreachable!("an encoding has filled these in"),
        }
    }

    fn reg(&self, file: RegFile, at: u8) -> Option<Reg> {
        self.encoding.field(file, at).reg(self.word)
    }

    fn reg_after(&self, file: RegFile, at: u8, after: u8) -> Option<Reg> {
        let field = RegisterField::new(file, at, Width::Fixed(after + 1), self.encoding.generation);
        field.span(self.word)?.iter().nth(after.into())
    }

    fn constant(&self, layout: ConstantLayout) -> Constant {
        let bank = match layout.handle {
            Some(at) => Bank::Bindless(self.reg(RegFile::Uniform, at)),
            None => Bank::Numbered(CONSTANT_BANK.get(self.word) as u8),
        };
        let steps = match layout.is_signed() {
            false => layout.offset.get(self.word) as i32,
            true => layout.offset.get_signed(self.word) as i32,
        };
        let index = layout.index.and_then(|(file, at)| self.reg(file, at));
        Constant { bank, index, offset: steps * i32::from(layout.step) }
    }

    fn address(&self, layout: &AddressLayout, after: u8) -> Address {
        let word = self.word;
        let (term, descriptor) = match layout.uniform {
            UniformPart::None => (None, None),
            UniformPart::Term(at, width) => (Some((at, width)), None),
            UniformPart::Descriptor(at) => (None, Some(at)),
        };
        let scale = match layout.suffix.map(|choice| choice.meaning(word).modifiers()) {
            Some([Modifier::X4]) => 4,
            Some([Modifier::X8]) => 8,
            Some([Modifier::X16]) => 16,
            _ => 1,
        };
        Address {
            base: layout.base.and_then(|(at, _)| self.reg(RegFile::General, at)),
            base_width: layout.base.map_or(1, |(_, width)| width.of(word)),
            scale,
            uniform: term.and_then(|(at, _)| self.reg_after(RegFile::Uniform, at, after)),
            uniform_width: term.map_or(1, |(_, width)| width.of(word)),
            descriptor: descriptor.and_then(|at| self.reg_after(RegFile::Uniform, at, after)),
            offset: layout
                .offset
                .map_or(0, |bits| bits.get_signed(word) as i32 * i32::from(layout.step)),
        }
    }
}

impl fmt::Debug for Instr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.text(Offset(0)))
    }
}
