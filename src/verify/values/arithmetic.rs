//! When a multiply and an add are a fused instruction rounded twice.

use super::Number;
use crate::isa::{Bank, Constant, Guard, Instr, Modifier, Op, Operand, Reg, RegFile, Value};
use crate::verify::listing::{Listing, RelocationTag, Shape};

/// An instruction, and the numbers of the registers that it reads.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub listing: &'a Listing<'a>,
    pub index: usize,
    pub numbers: &'a [Number],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Float,
    UniformFloat,
    FloatPair,
    Double,
    HalfPair,
    BfloatPair,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Mode {
    format: Format,
    rounding: Modifier,
    flushes: bool,
    /// FMZ: zero times anything is zero.
    absorbs: bool,
    clamp: Option<Modifier>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Datum {
    Zero,
    Registers([Number; 2]),
    Immediate(u64, RelocationTag),
    /// With the numbers of the registers that name its bank.
    Constant(Constant, [Number; 2], RelocationTag),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Source {
    datum: Datum,
    negated: bool,
    absolute: bool,
    /// `None` for the whole, with its lanes in order.
    lanes: Option<Modifier>,
}

impl Source {
    const fn plain(datum: Datum) -> Self {
        Self { datum, negated: false, absolute: false, lanes: None }
    }

    const fn unsigned(self) -> Self {
        Self { negated: false, ..self }
    }
}

/// An operation apart from its encoding.
pub(super) struct Arithmetic {
    shape: Shape,
    mode: Mode,
    guard: Option<(Number, bool)>,
    sources: [Source; 3],
}

impl Arithmetic {
    /// Whether `add`, fed by `multiply` with the result `product`, is `site` rounded twice.
    pub fn splits(site: Inputs, multiply: Inputs, product: [Number; 2], add: Inputs) -> bool {
        let Some(site) = Self::of(site) else { return false };
        let (Some(multiply), Some(add)) = (Self::of(multiply), Self::of(add)) else { return false };
        let ([a, b, c], Some([x, y]), Some(terms)) =
            (site.sources, multiply.factors(), add.terms())
        else {
            return false;
        };
        let (factors, swapped) = ([x, y].map(Source::unsigned), [y, x].map(Source::unsigned));
        let wanted = [a, b].map(Source::unsigned);
        let flipped = a.negated ^ b.negated ^ x.negated ^ y.negated;
        // Only then is the rounding of a negated product the negated rounding.
        let is_symmetric =
            matches!(site.mode.rounding, Modifier::Rn | Modifier::Rz) && !site.mode.absorbs;
        let product = Source { negated: flipped, ..Source::plain(Datum::Registers(product)) };
        (factors == wanted || swapped == wanted)
            && (terms == [product, c] || terms == [c, product])
            && (!flipped || is_symmetric)
            && multiply.mode == Mode { clamp: None, ..site.mode }
            && add.mode == Mode { absorbs: false, ..site.mode }
            && add.guard == site.guard
            && (multiply.guard == site.guard || multiply.guard.is_none())
    }

    pub fn only_multiplies(listing: &Listing, index: usize) -> bool {
        let inputs = Inputs { listing, index, numbers: &[Number::NONE; 8] };
        Self::of(inputs).is_some_and(|arithmetic| arithmetic.factors().is_some())
    }

    /// Adding -0 changes no product, unless it rounds down.
    fn factors(&self) -> Option<[Source; 2]> {
        let [a, b, c] = self.sources;
        let adds_nothing =
            || (c.datum, c.negated) == (Datum::Zero, true) && self.mode.rounding != Modifier::Rm;
        (self.shape == Shape::Multiply || self.shape == Shape::Fused && adds_nothing())
            .then_some([a, b])
    }

    /// HADD2 lacks some of HFMA2's modifiers, so a half add may be written as `a * 1 + c`.
    fn terms(&self) -> Option<[Source; 2]> {
        let [a, b, c] = self.sources;
        let ones = match self.mode.format {
            _ if self.shape == Shape::Add => return Some([a, b]),
            Format::HalfPair => 0x3c00_3c00,
            Format::BfloatPair => 0x3f80_3f80,
            _ => return None,
        };
        let is_one = b == Source::plain(Datum::Immediate(ones, RelocationTag::default()));
        (self.shape == Shape::Fused && is_one).then_some([a, c])
    }

    /// `None` for what no half of a site can be, such as a scaled multiply.
    fn of(inputs: Inputs) -> Option<Self> {
        let Inputs { listing, index, numbers } = inputs;
        let (step, instr) = (&listing.steps[index], listing.instr(index));
        let reads = listing.reads(step);
        let number = |reg: Reg| {
            let position = reads.iter().position(|&read| read == reg);
            position.and_then(|position| numbers.get(position).copied()).unwrap_or(Number::NONE)
        };
        let numbers = |first: Reg, width: u8| {
            [
                number(first),
                if width > 1 { first.plus(1).map_or(Number::NONE, number) } else { Number::NONE },
            ]
        };
        let guard = match instr.guard() {
            Guard::Always => None,
            Guard::Never => Some((Number::NONE, true)),
            Guard::If { predicate, negated } => Some((number(predicate), negated)),
        };
        let mut operands = instr.operands();
        lanes(&operands.next()?).is_none().then_some(())?;
        let mut sources = [Source::plain(Datum::Zero); 3];
        let mut tag = step.tag;
        for source in &mut sources[..if step.shape == Shape::Fused { 3 } else { 2 }] {
            let operand = operands.next()?;
            let datum = match operand.value {
                Value::Register(_, None) => Datum::Zero,
                Value::Register(_, Some(first)) => Datum::Registers(numbers(first, operand.width)),
                Value::Immediate(bits) => Datum::Immediate(bits, std::mem::take(&mut tag)),
                Value::Constant(constant) => {
                    let bank = match constant.bank {
                        Bank::Bindless(Some(first)) => numbers(first, 2),
                        _ => [Number::NONE; 2],
                    };
                    Datum::Constant(constant, bank, std::mem::take(&mut tag))
                }
                _ => return None,
            };
            let Operand { negated, absolute, .. } = operand;
            *source = Source { datum, negated, absolute, lanes: lanes(&operand) };
        }
        // The predicate of `.RELU` is the only further operand.
        let is_idle = |operand: Operand| {
            operand.value == Value::Register(RegFile::Predicate, None) && !operand.inverted
        };
        let is_plain = operands.all(is_idle) && tag == RelocationTag::default();
        Some(Self { shape: step.shape, mode: mode(&instr).filter(|_| is_plain)?, guard, sources })
    }
}

/// The operand's selector, unless that takes all lanes in order.
fn lanes(operand: &Operand) -> Option<Modifier> {
    operand.selector.filter(|&selector| selector != Modifier::H1H0)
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
        Mode { format, rounding: Modifier::Rn, flushes: false, absorbs: false, clamp: None };
    for modifier in instr.modifiers() {
        match modifier {
            Modifier::Rn | Modifier::Rm | Modifier::Rp | Modifier::Rz => mode.rounding = modifier,
            Modifier::Ftz => mode.flushes = true,
            Modifier::Fmz => (mode.flushes, mode.absorbs) = (true, true),
            Modifier::Sat | Modifier::Relu if mode.clamp.is_none() => mode.clamp = Some(modifier),
            Modifier::Bf16V2 => mode.format = Format::BfloatPair,
            Modifier::Mma => {}
            _ => return None,
        }
    }
    Some(mode)
}
