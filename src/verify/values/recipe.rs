//! What a template says about a multiply, an add or a fused instruction, worked out once.

use crate::isa::{Bank, Decoded, Guard, Instr, Modifier, Op, Operand, Reg, Value};
use crate::verify::listing::Shape;

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub shape: Shape,
    pub mode: Mode,
    pub guard: Condition,
    /// What the clamp of `.RELU` is subject to.
    pub clamps_if: Option<Condition>,
    pub sources: [Source; 3],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Float,
    UniformFloat,
    FloatPair,
    Double,
    HalfPair,
    BfloatPair,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clamp {
    None,
    Saturate,
    Rectify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mode {
    pub format: Format,
    pub rounding: Modifier,
    pub flushes: bool,
    /// FMZ: zero times anything is zero.
    pub absorbs: bool,
    pub clamp: Clamp,
}

/// One of the registers that an instruction reads.
#[derive(Clone, Copy)]
pub(super) struct Read(u8);

impl Read {
    /// The last is that of no register.
    pub const POSITIONS: usize = 8;
    pub const NONE: Self = Self(Self::POSITIONS as u8 - 1);

    #[inline]
    pub fn position(self) -> usize {
        usize::from(self.0) % Self::POSITIONS
    }
}

/// A predicate, and whether it is negated.
type Condition = (Read, bool);

#[derive(Clone, Copy)]
pub(super) struct Source {
    pub look: Look,
    pub negated: bool,
    /// Its registers, or those that name its constant bank.
    pub reads: [Read; 2],
    /// Among the operands.
    pub position: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Look {
    pub datum: Datum,
    absolute: bool,
    lanes: Modifier,
}

/// The selector of the whole, with its lanes in order.
const IN_ORDER: Modifier = Modifier::H1H0;

impl Look {
    pub const fn plain(datum: Datum) -> Self {
        Self { datum, absolute: false, lanes: IN_ORDER }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Datum {
    Zero,
    Registers,
    Immediate,
    Constant,
}

impl Datum {
    /// Whether the word holds a number for it, which a relocation may fill in.
    #[inline]
    pub fn is_spelled(self) -> bool {
        matches!(self, Self::Immediate | Self::Constant)
    }
}

impl Recipe {
    #[inline]
    pub fn of(step: Decoded<'_>) -> Option<&Self> {
        step.note(recipe).as_ref()
    }
}

#[cold]
fn recipe(step: Decoded) -> Option<Recipe> {
    let (instr, shape) = (step.instr(), Shape::of(step));
    (step.reads().len() <= Read::NONE.position()).then_some(())?;
    // The reads come in the order of the operands, so two that name one register are told apart.
    let mut reads = step.reads().iter().zip(0..);
    let mut read = |reg: Option<Reg>| {
        let found = reg.and_then(|reg| reads.find(|&(read, _)| read == reg));
        found.map_or(Read::NONE, |(_, position)| Read(position))
    };
    let guard = match step.guard {
        Guard::If { predicate, negated } => (read(Some(predicate)), negated),
        guard => (Read::NONE, guard == Guard::Never),
    };
    let mut operands = instr.operands();
    (lanes(&operands.next()?) == IN_ORDER).then_some(())?;
    let zero = Source {
        look: Look::plain(Datum::Zero),
        negated: false,
        reads: [Read::NONE; 2],
        position: 0,
    };
    let mut sources = [zero; 3];
    for (position, source) in (1..).zip(&mut sources[..if shape == Shape::Fused { 3 } else { 2 }]) {
        let operand = operands.next()?;
        let (datum, first, width) = match operand.value {
            Value::Register(_, None) => (Datum::Zero, None, 0),
            Value::Register(_, first) => (Datum::Registers, first, operand.width),
            Value::Immediate(_) => (Datum::Immediate, None, 0),
            Value::Constant(constant) => match (constant.index, constant.bank) {
                (None, Bank::Bindless(first)) => (Datum::Constant, first, 2),
                (None, Bank::Numbered(_)) => (Datum::Constant, None, 0),
                _ => return None,
            },
            _ => return None,
        };
        let second = first.filter(|_| width > 1).and_then(|first| first.plus(1));
        let look = Look { datum, absolute: operand.absolute, lanes: lanes(&operand) };
        *source = Source {
            look,
            negated: operand.negated,
            reads: [first, second].map(&mut read),
            position,
        };
    }
    let mode = mode(&instr)?;
    let condition =
        operands.find(|operand| operand.width > 0).filter(|_| mode.clamp != Clamp::None);
    let clamps_if = condition.map(|operand| match operand.value {
        Value::Register(_, predicate) => (read(predicate), operand.inverted),
        _ => (Read::NONE, operand.inverted),
    });
    Some(Recipe { shape, mode, guard, clamps_if, sources })
}

fn lanes(operand: &Operand) -> Modifier {
    operand.selector.filter(|&selector| selector != Modifier::Pair).unwrap_or(IN_ORDER)
}

fn mode(instr: &Instr) -> Option<Mode> {
    let format = match instr.op() {
        Op::Ffma | Op::Fmul | Op::Fadd => Format::Float,
        Op::Uffma | Op::Ufmul | Op::Ufadd => Format::UniformFloat,
        Op::Ffma2 | Op::Fmul2 | Op::Fadd2 => Format::FloatPair,
        Op::Dfma | Op::Dmul | Op::Dadd => Format::Double,
        _ => Format::HalfPair,
    };
    let mut mode =
        Mode { format, rounding: Modifier::Rn, flushes: false, absorbs: false, clamp: Clamp::None };
    for modifier in instr.modifiers() {
        match modifier {
            Modifier::Rn | Modifier::Rm | Modifier::Rp | Modifier::Rz => mode.rounding = modifier,
            Modifier::Ftz => mode.flushes = true,
            Modifier::Fmz => (mode.flushes, mode.absorbs) = (true, true),
            Modifier::Sat if mode.clamp == Clamp::None => mode.clamp = Clamp::Saturate,
            Modifier::Relu if mode.clamp == Clamp::None => mode.clamp = Clamp::Rectify,
            Modifier::Bf16V2 => mode.format = Format::BfloatPair,
            Modifier::Mma => {}
            _ => return None,
        }
    }
    Some(mode)
}
