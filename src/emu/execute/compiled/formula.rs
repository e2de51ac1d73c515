//! What a strand computes for eight lanes, as a graph of the host's vector operations.
//!
//! Equal formulas are one term, and identities are applied as they are made. A predicate is a term
//! whose signs count.

use rustc_hash::FxHashMap;

use crate::emu::lanes::ALL;
use crate::emu::number::Rounding;
use crate::emu::op::{Relation, Table};
use crate::emu::registers::{Condition, RowId};

pub const SIGN: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term(pub usize);

/// A mask of lanes, of which each lane gets a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneSet {
    Where(Condition),
    Active,
    Live,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Left(u8),
    Right(u8),
    RightSigned(u8),
    Absolute,
    Integral(Precision, Rounding),
    IntegersToFloats,
    /// Towards zero. What no signed word holds gives [`SIGN`].
    FloatsToIntegers,
    /// These two read the lower four words, and the next two write them.
    FloatsToDoubles,
    IntegersToDoubles,
    DoublesToFloats,
    DoublesToIntegers,
    /// Picks each quarter by two bits.
    Quarters(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    And,
    /// `!a & b`
    NotAnd,
    Or,
    Xor,
    Equal,
    GreaterSigned,
    Least,
    Most,
    LeastSigned,
    MostSigned,
    /// These two shift all bits out from 32 on.
    LeftBy,
    RightBy,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    /// These two give `b` for two zeros.
    FloatLeast,
    FloatMost,
    DoubleAdd,
    DoubleMultiply,
    Compare(Precision, Relation),
    LongAdd,
    /// These two are of the low words.
    LongProduct,
    LongProductSigned,
    /// The words of both in turn, for lanes 0, 1, 4 and 5, and for the others.
    MixEarly,
    MixLate,
    /// These two undo that.
    LowWords,
    HighWords,
    /// The lower four words of each.
    Join,
}

impl Binary {
    /// But for which NaN it gives.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Multiply | And | Or | Xor | Equal | LongAdd)
            || matches!(self, Least | Most | LeastSigned | MostSigned)
            || matches!(self, FloatAdd | FloatMultiply | DoubleAdd | DoubleMultiply)
            || matches!(self, LongProduct | LongProductSigned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// As it is when the strand starts.
    Row(RowId),
    Constant(u32),
    Lanes(LaneSet),
    Unary(Unary, [Term; 1]),
    Binary(Binary, [Term; 2]),
    /// `a * b + c`
    Fused(Precision, [Term; 3]),
    /// By the signs of the first: the second where they are set, and else the third.
    Blend([Term; 3]),
}

impl Formula {
    pub fn operands(&self) -> &[Term] {
        match self {
            Self::Row(_) | Self::Constant(_) | Self::Lanes(_) => &[],
            Self::Unary(_, terms) => terms,
            Self::Binary(_, terms) => terms,
            Self::Fused(_, terms) | Self::Blend(terms) => terms,
        }
    }
}

#[derive(Default)]
pub struct Formulas {
    all: Vec<Formula>,
    terms: FxHashMap<Formula, Term>,
}

impl std::ops::Index<Term> for Formulas {
    type Output = Formula;

    fn index(&self, term: Term) -> &Formula {
        &self.all[term.0]
    }
}

impl Formulas {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn find(&self, formula: Formula) -> Option<Term> {
        self.terms.get(&formula).copied()
    }

    pub fn term(&mut self, formula: Formula) -> Term {
        *self.terms.entry(formula).or_insert_with(|| {
            self.all.push(formula);
            Term(self.all.len() - 1)
        })
    }

    pub fn constant(&mut self, word: u32) -> Term {
        self.term(Formula::Constant(word))
    }

    fn value(&self, term: Term) -> Option<u32> {
        if let Formula::Constant(word) = self[term] { Some(word) } else { None }
    }

    /// What it is the complement of.
    fn complemented(&self, term: Term) -> Option<Term> {
        let Formula::Binary(Binary::Xor, [inner, by]) = self[term] else { return None };
        (self.value(by) == Some(ALL)).then_some(inner)
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.with(Binary::Xor, term, ALL)
    }

    pub fn unary(&mut self, op: Unary, term: Term) -> Term {
        use Unary::*;
        match (op, self.value(term)) {
            (Left(0) | Right(0) | RightSigned(0), _) => term,
            (Left(32..) | Right(32..), _) => self.constant(0),
            (Left(by), Some(word)) => self.constant(word << by),
            (Right(by), Some(word)) => self.constant(word >> by),
            _ => self.term(Formula::Unary(op, [term])),
        }
    }

    pub fn with(&mut self, op: Binary, term: Term, word: u32) -> Term {
        let constant = self.constant(word);
        self.binary(op, term, constant)
    }

    pub fn binary(&mut self, op: Binary, mut a: Term, mut b: Term) -> Term {
        use Binary::*;
        if op.commutes() && self.value(a).is_some() {
            (a, b) = (b, a);
        }
        match (op, self.value(a), self.value(b)) {
            (Add, Some(a), Some(b)) => self.constant(a.wrapping_add(b)),
            (Xor, Some(a), Some(b)) => self.constant(a ^ b),
            (Add | LongAdd | Subtract | Or | Xor, _, Some(0)) | (And, _, Some(ALL)) => a,
            (Multiply | And, _, Some(0)) | (Or, _, Some(ALL)) => b,
            (Multiply, _, Some(by)) if by.is_power_of_two() => {
                self.unary(Unary::Left(by.ilog2() as u8), a)
            }
            (GreaterSigned, ..) if a == b => self.constant(0),
            (Xor, _, Some(ALL)) if let Some(inner) = self.complemented(a) => inner,
            (And, ..) if let Some(inner) = self.complemented(a) => self.binary(NotAnd, inner, b),
            (And, ..) if let Some(inner) = self.complemented(b) => self.binary(NotAnd, inner, a),
            _ => self.term(Formula::Binary(op, [a, b])),
        }
    }

    pub fn blend(&mut self, signs: Term, set: Term, clear: Term) -> Term {
        match (self.value(signs), self.complemented(signs)) {
            (Some(word), _) if word & SIGN == 0 => clear,
            (Some(_), _) => set,
            (_, Some(inner)) => self.blend(inner, clear, set),
            _ => self.term(Formula::Blend([signs, set, clear])),
        }
    }

    /// What the term is in the lanes where the signs are set, or else where they are clear.
    pub fn given(&self, signs: Term, are_set: bool, term: Term) -> Term {
        match (self.complemented(signs), self[term]) {
            (Some(inner), _) => self.given(inner, !are_set, term),
            (_, Formula::Blend([own, set, _])) if own == signs && are_set => set,
            (_, Formula::Blend([own, _, clear])) if own == signs => clear,
            _ => term,
        }
    }

    pub fn less(&mut self, a: Term, b: Term, signed: bool) -> Term {
        let [a, b] = [a, b].map(|own| self.with(Binary::Xor, own, if signed { 0 } else { SIGN }));
        self.binary(Binary::GreaterSigned, b, a)
    }

    pub fn logic(&mut self, Table(entries): Table, [a, b, c]: [Term; 3]) -> Term {
        let by_bit = [0, 1, 2, 3, 4, 5, 6, 7].map(|at| ALL * u32::from(entries >> at & 1));
        let by_bit = by_bit.map(|word| self.constant(word));
        let by_c = [0, 2, 4, 6].map(|at| self.pick(c, by_bit[at], by_bit[at + 1]));
        let [clear, set] = [0, 2].map(|at| self.pick(b, by_c[at], by_c[at + 1]));
        self.pick(a, clear, set)
    }

    /// For each bit.
    fn pick(&mut self, by: Term, clear: Term, set: Term) -> Term {
        if clear == set {
            return set;
        } else if self.not(clear) == set {
            return self.binary(Binary::Xor, by, clear);
        }
        let not_by = self.not(by);
        let [when_set, when_clear] =
            [(by, set, clear), (not_by, clear, set)].map(|(by, own, other)| {
                if self.value(other) == Some(ALL) { own } else { self.binary(Binary::And, by, own) }
            });
        self.binary(Binary::Or, when_set, when_clear)
    }

    /// From the low and the high words to two terms of 64-bit values.
    pub fn mix(&mut self, [low, high]: [Term; 2]) -> [Term; 2] {
        match [self[low], self[high]] {
            [Formula::Binary(Binary::LowWords, own), Formula::Binary(Binary::HighWords, same)]
                if own == same =>
            {
                own
            }
            [Formula::Constant(0), Formula::Constant(0)] => [low, high],
            _ => [Binary::MixEarly, Binary::MixLate].map(|op| self.binary(op, low, high)),
        }
    }

    pub fn unmix(&mut self, [early, late]: [Term; 2]) -> [Term; 2] {
        [Binary::LowWords, Binary::HighWords].map(|op| self.binary(op, early, late))
    }
}
