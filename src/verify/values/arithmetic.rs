//! When a multiply and an add are a fused instruction rounded twice.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Number;
use crate::isa::{Bank, Constant, Control, Field, Guard, Instr, Modifier, Op, Operand, Reg, Value};
use crate::verify::listing::{Listing, RelocationTag, Shape, is_general};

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
    /// With the predicate that `.RELU` is subject to.
    clamp: Option<(Modifier, Option<Condition>)>,
}

/// A predicate's number, and whether it is negated.
type Condition = (Number, bool);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Datum {
    Zero,
    Registers([Number; 2]),
    Immediate(u64, RelocationTag),
    /// With the numbers of the registers that name its bank.
    Constant(Constant, [Number; 2], RelocationTag),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Source {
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
#[derive(Clone, Copy)]
pub(super) struct Arithmetic {
    shape: Shape,
    mode: Mode,
    guard: Option<Condition>,
    sources: [Source; 3],
}

impl Arithmetic {
    /// If `add`, fed by `multiply` with the result `product`, is this site rounded twice but for
    /// its addend: the addend of each.
    #[inline]
    pub fn after(
        &self,
        multiply: &Self,
        product: [Number; 2],
        add: &Self,
    ) -> Option<(Source, Source)> {
        let ([a, b, c], [x, y], terms) = (self.sources, multiply.factors()?, add.terms()?);
        let wanted = [a, b].map(Source::unsigned);
        let flipped = a.negated ^ b.negated ^ x.negated ^ y.negated;
        // Only then is the rounding of a negated product the negated rounding.
        let is_symmetric =
            matches!(self.mode.rounding, Modifier::Rn | Modifier::Rz) && !self.mode.absorbs;
        let is_split = (wanted == [x, y].map(Source::unsigned)
            || wanted == [y, x].map(Source::unsigned))
            && (!flipped || is_symmetric)
            && multiply.mode == Mode { clamp: None, ..self.mode }
            && add.mode == Mode { absorbs: false, ..self.mode }
            && add.guard == self.guard
            && self.runs_with(multiply);
        let product = Source { negated: flipped, ..Source::plain(Datum::Registers(product)) };
        let at = terms.iter().position(|&term| term == product).filter(|_| is_split)?;
        Some((c, terms[1 - at]))
    }

    /// Whether `term` is this site's `addend`, by way of `mover` with the result `moved`.
    pub fn moves(&self, mover: &Self, moved: [Number; 2], addend: Source, term: Source) -> bool {
        let flushes = mover.mode.flushes && self.mode.flushes;
        mover.moved() == Some(addend)
            && term == Source::plain(Datum::Registers(moved))
            && mover.mode == Mode { flushes, absorbs: false, clamp: None, ..self.mode }
            && self.runs_with(mover)
    }

    fn runs_with(&self, part: &Self) -> bool {
        part.guard == self.guard || part.guard.is_none()
    }

    /// Whether a fused instruction only multiplies, or only moves.
    pub fn rounds_once(listing: &Listing, index: usize) -> bool {
        let fused = Self::of(listing, index, &[]);
        fused.is_some_and(|fused| fused.factors().is_some() || fused.moved().is_some())
    }

    /// A half add with `a * 1` has no room for a constant, which `-0 * 0 + c` puts into a register.
    fn moved(&self) -> Option<Source> {
        let [a, b, c] = self.sources;
        let is_negative_zero = [a.datum, b.datum] == [Datum::Zero; 2] && a.negated != b.negated;
        (self.shape == Shape::Fused && is_negative_zero && self.mode.rounding != Modifier::Rm)
            .then_some(c)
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

    /// `numbers` are those of the registers that it reads. `None` for what no half of a site can
    /// be, such as a scaled multiply.
    pub fn of(listing: &Listing, index: usize, numbers: &[Number]) -> Option<Self> {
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
        let condition =
            operands.find(|operand| operand.width > 0).map(|operand| match operand.value {
                Value::Register(_, Some(predicate)) => (number(predicate), operand.inverted),
                _ => (Number::NONE, operand.inverted),
            });
        let mode = mode(&instr, condition).filter(|_| tag == RelocationTag::default())?;
        Some(Self { shape: step.shape, mode, guard, sources })
    }
}

/// Remembers operations on nothing but general registers, which differ in little else and are
/// most of all, so that the table need not be asked about each.
pub(super) struct Memo(Box<[Option<Known>; Self::SIZE]>);

#[derive(Clone, Copy)]
struct Known {
    /// The word without its register numbers and control bits.
    key: u128,
    /// Fewer would mean that some operand is `RZ`.
    reads: usize,
    arithmetic: Arithmetic,
}

impl Memo {
    const SIZE: usize = 32;
    const VARYING: u128 = Field::bits(16, 39).mask() | Field::bits(64, 71).mask() | Control::MASK;

    pub fn new() -> Self {
        Self(Box::new([None; Self::SIZE]))
    }

    /// As [`Arithmetic::of`].
    #[inline]
    pub fn get(
        &mut self,
        listing: &Listing,
        index: usize,
        numbers: &[Number],
    ) -> Option<Arithmetic> {
        let step = &listing.steps[index];
        let (key, reads) = (step.word.0 & !Self::VARYING, listing.reads(step));
        let slot = &mut self.0[FxBuildHasher.hash_one(key) as usize % Self::SIZE];
        let is_plain = step.tag == RelocationTag::default();
        if let Some(known) =
            slot.as_ref().filter(|known| (known.key, known.reads) == (key, reads.len()) && is_plain)
        {
            return Some(known.arithmetic.reading(numbers));
        }
        let arithmetic = Arithmetic::of(listing, index, numbers)?;
        let used = &arithmetic.sources[..arithmetic.arity()];
        if used.iter().all(|source| matches!(source.datum, Datum::Registers(_)))
            && arithmetic.mode.clamp.is_none()
            && reads[usize::from(step.is_guarded())..].iter().all(|&reg| is_general(reg))
            && step.is_guarded() == arithmetic.guard.is_some()
        {
            *slot = Some(Known { key, reads: reads.len(), arithmetic });
        }
        Some(arithmetic)
    }
}

impl Arithmetic {
    fn arity(&self) -> usize {
        if self.shape == Shape::Fused { 3 } else { 2 }
    }

    /// The same operation on other numbers, which come in the order of its operands.
    #[inline]
    fn reading(mut self, numbers: &[Number]) -> Self {
        let mut numbers = numbers.iter().copied();
        let guard = self.guard.iter_mut().map(|(number, _)| number);
        guard.for_each(|number| *number = numbers.next().unwrap_or(Number::NONE));
        for source in &mut self.sources {
            if let Datum::Registers(words) = &mut source.datum {
                let words = words.iter_mut().filter(|word| **word != Number::NONE);
                words.for_each(|word| *word = numbers.next().unwrap_or(Number::NONE));
            }
        }
        self
    }
}

/// The operand's selector, unless that takes all lanes in order.
fn lanes(operand: &Operand) -> Option<Modifier> {
    operand.selector.filter(|&selector| !matches!(selector, Modifier::H1H0 | Modifier::Pair))
}

fn mode(instr: &Instr, condition: Option<Condition>) -> Option<Mode> {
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
            Modifier::Sat | Modifier::Relu if mode.clamp.is_none() => {
                mode.clamp = Some((modifier, condition))
            }
            Modifier::Bf16V2 => mode.format = Format::BfloatPair,
            Modifier::Mma => {}
            _ => return None,
        }
    }
    Some(mode)
}
