//! When a multiply and an add are a fused instruction rounded twice.

use super::ValueNumber;
use super::recipe::{Clamp, Datum, Format, Look, Mode, Read, Recipe, Source};
use crate::isa::{Decoded, Guard, Modifier, Value};
use crate::verify::listing::{Listing, RelocationTag, Shape};

/// The numbers of the registers that a multiply, an add or a fused instruction reads.
#[derive(Clone, Copy)]
pub(super) struct Inputs([ValueNumber; Read::POSITIONS]);

impl Inputs {
    pub const NONE: Self = Self([ValueNumber::NONE; _]);

    /// What follows the instruction's own is never looked at.
    #[inline]
    pub fn starting_with(numbers: impl Iterator<Item = ValueNumber>) -> Self {
        let mut inputs = Self::NONE;
        let places = inputs.0[..Read::NONE.position()].iter_mut();
        places.zip(numbers).for_each(|(place, number)| *place = number);
        inputs
    }
}

/// An operation apart from its encoding.
pub(super) struct Arithmetic<'a> {
    recipe: &'a Recipe,
    step: Decoded<'a>,
    tag: RelocationTag,
    inputs: &'a Inputs,
}

/// One of the sources of an operation.
#[derive(Clone, Copy)]
pub(super) struct Term<'a>(&'a Arithmetic<'a>, &'a Source);

impl Term<'_> {
    #[inline]
    fn is_negated(self) -> bool {
        self.1.negated
    }

    #[inline]
    fn numbers(self) -> [ValueNumber; 2] {
        let [low, high] = self.1.reads;
        [self.0.number(low), self.0.number(high)]
    }

    /// The bits of an immediate, or the bank and offset of a constant, and their relocations.
    #[inline(never)]
    fn spelling(self) -> (Option<Value>, RelocationTag) {
        (
            self.0.step.instr().operand_value(self.1.position.into()).map(|(value, _)| value),
            self.0.tag,
        )
    }

    /// Whether the two are the same but for their signs.
    #[inline(always)]
    fn is_like(self, other: Term) -> bool {
        self.1.look == other.1.look
            && self.numbers() == other.numbers()
            && (!self.1.look.datum.is_spelled() || self.spelling() == other.spelling())
    }

    #[inline]
    pub fn is(self, other: Term) -> bool {
        self.is_like(other) && self.is_negated() == other.is_negated()
    }

    #[inline]
    fn is_result(self, result: [ValueNumber; 2], negated: bool) -> bool {
        (self.1.look, self.numbers(), self.is_negated())
            == (Look::plain(Datum::Registers), result, negated)
    }

    fn is_zero(self) -> bool {
        self.1.look.datum == Datum::Zero
    }
}

impl<'a> Arithmetic<'a> {
    /// `None` for what no half of a site can be, such as a scaled multiply.
    #[inline(always)]
    pub fn of(listing: &'a Listing, index: usize, inputs: &'a Inputs) -> Option<Self> {
        let (step, tag) = (listing.steps.at(index), listing.tag(index));
        let recipe = Recipe::of(step)?;
        let can_be_relocated =
            || recipe.sources.iter().any(|source| source.look.datum.is_spelled());
        (tag == RelocationTag::default() || can_be_relocated()).then_some(Self {
            recipe,
            step,
            tag,
            inputs,
        })
    }

    /// If `add`, fed by `multiply` with the result `product`, is this site rounded twice but for
    /// its addend: the addend of each.
    #[inline]
    pub fn after(
        &'a self,
        multiply: &Arithmetic,
        product: [ValueNumber; 2],
        add: &'a Self,
    ) -> Option<(Term<'a>, Term<'a>)> {
        let ([a, b, c], [x, y], [p, q]) = (self.sources(), multiply.factors()?, add.terms()?);
        let mode = self.recipe.mode;
        let flipped = a.is_negated() ^ b.is_negated() ^ x.is_negated() ^ y.is_negated();
        // Only then is the rounding of a negated product the negated rounding.
        let is_symmetric = || matches!(mode.rounding, Modifier::Rn | Modifier::Rz) && !mode.absorbs;
        let is_split = (a.is_like(x) && b.is_like(y) || a.is_like(y) && b.is_like(x))
            && (!flipped || is_symmetric())
            && multiply.recipe.mode == Mode { clamp: Clamp::None, ..mode }
            && add.recipe.mode == Mode { absorbs: false, ..mode }
            && add.guard() == self.guard()
            && add.clamps_if() == self.clamps_if()
            && self.runs_with(multiply);
        let other = if p.is_result(product, flipped) {
            Some(q)
        } else {
            q.is_result(product, flipped).then_some(p)
        };
        Some((c, other.filter(|_| is_split)?))
    }

    /// Whether `term` is this site's `addend`, by way of `mover` with the result `moved`.
    pub fn moves(
        &self,
        mover: &Arithmetic,
        moved: [ValueNumber; 2],
        addend: Term,
        term: Term,
    ) -> bool {
        let (mode, movers) = (self.recipe.mode, mover.recipe.mode);
        mover.moved().is_some_and(|moved| moved.is(addend))
            && term.is_result(moved, false)
            && movers
                == Mode {
                    flushes: movers.flushes && mode.flushes,
                    absorbs: false,
                    clamp: Clamp::None,
                    ..mode
                }
            && self.runs_with(mover)
    }

    /// Whether a fused instruction only multiplies, or only moves.
    pub fn rounds_once(&self) -> bool {
        self.factors().is_some() || self.moved().is_some()
    }

    #[inline]
    fn number(&self, read: Read) -> ValueNumber {
        self.inputs.0[read.position()]
    }

    #[inline]
    fn sources(&self) -> [Term<'_>; 3] {
        let [a, b, c] = &self.recipe.sources;
        [Term(self, a), Term(self, b), Term(self, c)]
    }

    /// The number of its predicate, and whether that is negated.
    #[inline]
    fn guard(&self) -> (ValueNumber, bool) {
        (self.number(self.recipe.guard.0), self.recipe.guard.1)
    }

    #[inline]
    fn clamps_if(&self) -> Option<(ValueNumber, bool)> {
        self.recipe.clamps_if.map(|(read, negated)| (self.number(read), negated))
    }

    #[inline]
    fn runs_with(&self, part: &Arithmetic) -> bool {
        part.step.guard == Guard::Always || part.guard() == self.guard()
    }

    /// A half add with `a * 1` has no room for a constant, which `-0 * 0 + c` puts into a register.
    fn moved(&self) -> Option<Term<'_>> {
        let ([a, b, c], Recipe { shape, mode, .. }) = (self.sources(), *self.recipe);
        let is_negative_zero = a.is_zero() && b.is_zero() && a.is_negated() != b.is_negated();
        (shape == Shape::Fused && is_negative_zero && mode.rounding != Modifier::Rm).then_some(c)
    }

    /// Adding -0 changes no product, unless it rounds down.
    #[inline]
    fn factors(&self) -> Option<[Term<'_>; 2]> {
        let ([a, b, c], Recipe { shape, mode, .. }) = (self.sources(), *self.recipe);
        let adds_nothing = || c.is_zero() && c.is_negated() && mode.rounding != Modifier::Rm;
        (shape == Shape::Multiply || shape == Shape::Fused && adds_nothing()).then_some([a, b])
    }

    /// HADD2 lacks some of HFMA2's modifiers, so a half add may be written as `a * 1 + c`.
    #[inline]
    fn terms(&self) -> Option<[Term<'_>; 2]> {
        let ([a, b, c], Recipe { shape, mode, .. }) = (self.sources(), *self.recipe);
        let ones = match mode.format {
            _ if shape == Shape::Add => return Some([a, b]),
            Format::HalfPair => 0x3c00_3c00,
            Format::BfloatPair => 0x3f80_3f80,
            _ => return None,
        };
        let is_one = (b.1.look, b.is_negated()) == (Look::plain(Datum::Immediate), false)
            && b.spelling() == (Some(Value::Immediate(ones)), RelocationTag::default());
        (shape == Shape::Fused && is_one).then_some([a, c])
    }
}
