//! How a row describes one operand.

use super::bits::{Bits, Era, bit, bits, dated};
use super::choice::Choice;
use crate::isa::{Access, Field, Modifier, RegFile, Role, Word};

/// How the bits of an immediate are read and printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unsigned,
    Signed,
    F32,
    /// The high word of a double.
    F64,
    /// A half, or a bfloat16 if a modifier says so.
    Half,
    Halves,
    /// A code address, in steps of 4 bytes.
    Location,
    /// The signs that FSWZADD gives its two sources in each lane of a quad.
    Signs,
}

/// How many registers an operand takes. With 0 the instruction does not use it.
#[derive(Clone, Copy, Debug)]
pub enum Width {
    Fixed(u8),
    /// By a field's value. A modifier of the row reserves the values past the list.
    By(Bits, &'static [u8]),
    /// One if the field has this value, else none.
    If(Bits, u8),
    Computed(fn(Word) -> u8),
}

impl Width {
    #[inline]
    pub fn of(self, word: Word) -> u8 {
        match self {
            Self::Fixed(width) => width,
            Self::By(bits, widths) => widths.get(bits.get(word) as usize).map_or(0, |&width| width),
            Self::If(bits, value) => (bits.get(word) == u64::from(value)).into(),
            Self::Computed(rule) => rule(word),
        }
    }
}

/// Where an arithmetic source lies. The form, in bits 9 to 11, says what bits 32 to 63 hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourcePlace {
    /// At bit 32, unless C needs that place: then it is the register at bit 64.
    B,
    /// The register at bit 64, or at bit 32 when it is no general register.
    C,
    /// At bit 32 in every form.
    Only,
}

#[derive(Clone, Copy, Debug)]
pub struct ConstantLayout {
    /// The uniform pair of a bindless bank. Otherwise bits 54 to 58 number the bank.
    pub handle: Option<u8>,
    pub index: Option<(RegFile, u8)>,
    pub offset: Bits,
    /// Bytes to a step of the offset.
    pub step: u8,
}

impl ConstantLayout {
    /// Whether the offset has a sign.
    pub fn is_signed(self) -> bool {
        self.handle.is_none() || self.index.is_some()
    }
}

/// What a uniform register does in an address.
#[derive(Clone, Copy, Debug)]
pub enum UniformPart {
    None,
    /// Added to the base.
    Term(u8, Width),
    /// `desc[URn]`
    Descriptor(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct AddressLayout {
    /// The word before the bracket, such as `tmem`.
    pub space: Option<Modifier>,
    pub base: Option<(u8, Width)>,
    /// `.X4` and the like, or the `.U32` and `.64` of a base that meets a uniform register.
    pub suffix: Option<Choice>,
    pub uniform: UniformPart,
    pub offset: Option<Bits>,
    /// Bytes to a step of the offset.
    pub step: u8,
}

impl AddressLayout {
    pub fn has_suffix(&self, word: Word, suffix: Modifier) -> bool {
        self.suffix.is_some_and(|choice| choice.meaning(word).modifiers() == [suffix])
    }

    /// Whether the base is printed for the sake of its suffix, even if it is `RZ`.
    pub fn is_marked(&self, word: Word) -> bool {
        self.has_suffix(word, Modifier::U32)
            || !matches!(self.uniform, UniformPart::Term(..))
                && self.has_suffix(word, Modifier::B64)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// By its lowest bit.
    Register(RegFile, u8),
    /// A predicate whose bits are stored inverted, so that zeros are `PT`.
    Complemented(RegFile, u8),
    /// Stands for the operands of the row's [`Mode`](super::Mode).
    Mode,
    /// Becomes a register, an immediate or a constant once the form is known.
    Source(SourcePlace, Number),
    Immediate(Bits, Number),
    Constant(ConstantLayout),
    Address(AddressLayout),
    Special(Bits),
    /// With the bytes to a step.
    Displacement(Bits, u8),
    /// `PR`. The last operand masks it.
    Predicates(RegFile),
    Barrier(Bits),
    Barriers(Bits),
    Keyword(Choice),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    Always,
    /// Unless it is this number; `RZ` and `PT` count as 0.
    Unless(u64),
    /// Unless its width is 0.
    IfUsed,
}

/// What ptxas leaves in the field of a register that is neither used nor printed.
#[derive(Clone, Copy, Debug)]
pub enum Idle {
    /// `RZ` or `PT`
    Nothing,
    /// `!PT`
    False,
    Zeros,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub kind: Kind,
    pub access: Access,
    pub width: Width,
    pub negate: Option<u8>,
    pub absolute: Option<u8>,
    pub invert: Option<u8>,
    pub selector: Option<Choice>,
    /// Which reuse flag belongs to it.
    pub role: Option<Role>,
    /// A reuse flag of its own, outside the control bits.
    pub reuse: Option<u8>,
    pub shown: Shown,
    pub idle: Idle,
    /// Printed after a space, and not a comma.
    pub joined: bool,
    /// A bit, `.X`, with which `-` becomes `~`.
    pub carry: Option<u8>,
    /// Names the uniform register this far past the field's, within an operand that reads both.
    pub after: u8,
    pub era: Era,
}

dated!(Slot);

pub const fn slot(kind: Kind) -> Slot {
    Slot {
        kind,
        access: Access::Read,
        width: Width::Fixed(1),
        negate: None,
        absolute: None,
        invert: None,
        selector: None,
        role: None,
        reuse: None,
        shown: Shown::Always,
        idle: Idle::Nothing,
        joined: false,
        carry: None,
        after: 0,
        era: Era::ALWAYS,
    }
}

pub const fn register(at: u8) -> Slot {
    slot(Kind::Register(RegFile::General, at))
}

pub const fn uniform(at: u8) -> Slot {
    slot(Kind::Register(RegFile::Uniform, at))
}

/// A predicate that is read, with its `!` in the bit above it.
pub const fn condition(at: u8) -> Slot {
    slot(Kind::Register(RegFile::Predicate, at)).inverted_by(at + 3)
}

/// A predicate that is written.
pub const fn outcome(at: u8) -> Slot {
    slot(Kind::Register(RegFile::Predicate, at)).written()
}

pub const fn unsigned(bits: Bits) -> Slot {
    slot(Kind::Immediate(bits, Number::Unsigned))
}

pub const fn signed(bits: Bits) -> Slot {
    slot(Kind::Immediate(bits, Number::Signed))
}

pub const fn address(layout: AddressLayout) -> Slot {
    slot(Kind::Address(layout))
}

pub const fn keyword(choice: Choice) -> Slot {
    slot(Kind::Keyword(choice))
}

/// `c[bank][index + offset]`, with the offset in bytes from bit `low` up.
pub const fn constant(index: Option<(RegFile, u8)>, low: u8) -> Slot {
    slot(Kind::Constant(ConstantLayout { handle: None, index, offset: bits(low, 53), step: 1 }))
}

/// `cx[URn][index + offset]`, with the uniform register at bit 24.
pub const fn bindless(index: Option<(RegFile, u8)>, low: u8) -> Slot {
    let offset = bits(low, 53);
    slot(Kind::Constant(ConstantLayout { handle: Some(24), index, offset, step: 1 }))
}

pub const MODE: Slot = slot(Kind::Mode);
/// The predicates that most instructions write first and second, and the one that they read.
pub const PU: Slot = outcome(81);
pub const PV: Slot = outcome(84);
pub const PP: Slot = condition(87);
/// The destination.
pub const D: Slot = register(16).written();
pub const A: Slot = register(24).in_role(Role::A);

pub const fn b(number: Number) -> Slot {
    slot(Kind::Source(SourcePlace::B, number)).in_role(Role::B)
}

pub const fn c(number: Number) -> Slot {
    slot(Kind::Source(SourcePlace::C, number)).in_role(Role::C)
}

/// The second of two sources, for operations that reuse it as their C.
pub const fn addend(number: Number) -> Slot {
    slot(Kind::Source(SourcePlace::Only, number)).in_role(Role::C)
}

/// The fields of the destination, A, B and C, when all are general registers.
pub const fn usual_registers() -> [Field; 4] {
    [D.number(), A.number(), b(Number::F32).number(), c(Number::F32).number()]
}

/// The bits of `-` and `|x|` for a source at bit 24, 32 or 64.
pub const fn sign_bits(at: u8) -> (u8, u8) {
    match at {
        24 => (72, 73),
        32 => (63, 62),
        64 => (75, 74),
        _ => panic!("no source lies there"),
    }
}

/// The bits that number a register of `file`. Uniform ones grew from 6 to 8 with sm_100.
pub const fn register_bits(file: RegFile, at: u8, long_uniform: bool) -> Bits {
    let width = match file {
        RegFile::General => 8,
        RegFile::Uniform if long_uniform => 8,
        RegFile::Uniform => 6,
        RegFile::Predicate | RegFile::UniformPredicate => 3,
        RegFile::Convergence => 4,
    };
    bits(at, at + width - 1)
}

impl Slot {
    pub const fn written(self) -> Self {
        Self { access: Access::Write, ..self }
    }

    pub const fn updated(self) -> Self {
        Self { access: Access::ReadWrite, ..self }
    }

    pub const fn wide(self, registers: u8) -> Self {
        self.sized(Width::Fixed(registers))
    }

    pub const fn sized(self, width: Width) -> Self {
        Self { width, ..self }
    }

    pub const fn negated_by(self, at: u8) -> Self {
        Self { negate: Some(at), ..self }
    }

    pub const fn absolute_by(self, at: u8) -> Self {
        Self { absolute: Some(at), ..self }
    }

    pub const fn inverted_by(self, at: u8) -> Self {
        Self { invert: Some(at), ..self }
    }

    pub const fn reused_by(self, at: u8) -> Self {
        Self { reuse: Some(at), ..self }
    }

    /// Takes `-`, in the usual bit for its place.
    pub const fn neg(self) -> Self {
        self.negated_by(sign_bits(self.home()).0)
    }

    /// Takes `-` and `|x|`.
    pub const fn neg_abs(self) -> Self {
        self.neg().absolute_by(sign_bits(self.home()).1)
    }

    /// Takes `~`, in the bit that `-` would have.
    pub const fn not(self) -> Self {
        self.inverted_by(sign_bits(self.home()).0)
    }

    pub const fn selecting(self, choice: Choice) -> Self {
        Self { selector: Some(choice), ..self }
    }

    pub const fn in_role(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    pub const fn shown(self, shown: Shown) -> Self {
        Self { shown, ..self }
    }

    /// Not printed when it is `PT` or 0.
    pub const fn optional(self) -> Self {
        self.shown(Shown::Unless(0))
    }

    pub const fn idle(self, idle: Idle) -> Self {
        Self { idle, ..self }
    }

    pub const fn after(self, after: u8) -> Self {
        Self { after, ..self }
    }

    pub const fn joined(self) -> Self {
        Self { joined: true, ..self }
    }

    /// Used, and printed, only when the field has this value.
    pub const fn only_if(self, bits: Bits, value: u8) -> Self {
        self.sized(Width::If(bits, value)).shown(Shown::IfUsed)
    }

    /// Takes `-`, which in the upper word of a longer sum (`.X`, bit 74) is `~`.
    pub const fn neg_or_not(self) -> Self {
        Self { carry: Some(74), ..self.neg() }
    }

    /// The same register number in the uniform file.
    pub const fn to_uniform(self) -> Self {
        let kind = match self.kind {
            Kind::Register(RegFile::General, at) => Kind::Register(RegFile::Uniform, at),
            Kind::Register(RegFile::Predicate, at) => Kind::Register(RegFile::UniformPredicate, at),
            Kind::Predicates(_) => Kind::Predicates(RegFile::UniformPredicate),
            other => other,
        };
        Self { kind, role: None, ..self }
    }

    /// The slot's lowest bit when every source is a register.
    pub const fn home(self) -> u8 {
        match self.kind {
            Kind::Register(_, at) => at,
            Kind::Source(SourcePlace::C, _) => 64,
            _ => 32,
        }
    }

    /// The number of a general register at its [`Self::home`].
    pub const fn number(self) -> Field {
        register_bits(RegFile::General, self.home(), false).field()
    }

    /// The number of a predicate with its `!`.
    pub const fn condition(self) -> Field {
        Field::bits(self.home(), self.invert.expect("it takes `!`"))
    }

    pub const fn negation(self) -> Field {
        Field::bit(self.negate.expect("it takes `-`"))
    }

    /// `-` and `|x|`, which lie side by side.
    pub const fn signs(self) -> Field {
        let (negate, absolute) = (self.negation().low, self.absolute.expect("it takes `|x|`"));
        assert!(negate.abs_diff(absolute) == 1);
        if negate < absolute {
            Field::bits(negate, absolute)
        } else {
            Field::bits(absolute, negate)
        }
    }

    pub const fn lanes(self) -> Choice {
        self.selector.expect("it has a selector")
    }

    /// The bits of `-`, `|x|`, `~` and the selector, and those that turn the operand on.
    pub fn marks(&self) -> u128 {
        let switch = if let Width::If(bits, _) = self.width { bits.mask() } else { 0 };
        let signs = [self.negate, self.absolute, self.invert, self.reuse].into_iter().flatten();
        signs.fold(switch | self.selector.map_or(0, |choice| choice.mask()), |all, at| {
            all | bit(at).mask()
        })
    }
}
