//! Finds the roundings that code counts on.
//!
//! An error term is a sum that would be zero for all inputs if nothing were rounded. So the section's
//! formulas are worked out exactly, modulo a prime, for random inputs. What comes to zero there does
//! so by algebra.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use super::Section;
use super::flow::{NodeId, Shape, Value};
use super::meaning::{Clamp, Computation, Meaning, Rule};
use crate::emu::number::{mufu, power_of_two};
use crate::emu::op::{Arithmetic, MicroOp, Special};
use crate::emu::shadow::file::{Plane, Seat};
use crate::emu::shadow::tag::Kind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Intent {
    #[default]
    Plain,
    /// What a rounding left out, or the part of a number that Veltkamp's split keeps.
    ErrorTerm,
    /// The error of a product, once its fused operation has been split: always zero.
    LostTerm,
    /// It adds that operand, which may be so large as to round the rest to a whole number.
    Rounds(usize),
    /// The same where only the caller knows what the sum is for, as in `__fmaf_rn` under `-G`.
    MayRound(usize),
}

impl Intent {
    /// The operand that may round the rest.
    pub fn rounder(self) -> Option<usize> {
        let (Self::Rounds(operand) | Self::MayRound(operand)) = self else { return None };
        Some(operand)
    }

    /// Whether that operand does so with that magnitude.
    pub fn rounds_with(self, kind: Kind, magnitude: f64) -> bool {
        match self {
            Self::MayRound(_) => magnitude == 1.5 * least_whole(kind),
            _ => is_rounder(kind, magnitude),
        }
    }
}

const PRIME: u64 = u64::MAX - 58;

/// A number modulo [`PRIME`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Residue(u64);

impl Residue {
    const ZERO: Self = Self(0);
    const ONE: Self = Self(1);

    fn random(seed: impl Hash) -> Self {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        seed.hash(&mut hasher);
        Self(hasher.finish() % PRIME)
    }

    fn of(value: f64) -> Self {
        if !value.is_finite() {
            return Self::random(value.to_bits());
        }
        let (fraction, exponent) = libm::frexp(value.abs());
        let (whole, exponent) = (Self(libm::ldexp(fraction, 53) as u64), exponent - 53);
        let base = Self(if exponent < 0 { PRIME / 2 + 1 } else { 2 });
        whole.times(base.power(exponent.unsigned_abs().into())).negated_if(value < 0.0)
    }

    fn plus(self, other: Self) -> Self {
        Self(((u128::from(self.0) + u128::from(other.0)) % u128::from(PRIME)) as u64)
    }

    fn times(self, other: Self) -> Self {
        Self((u128::from(self.0) * u128::from(other.0) % u128::from(PRIME)) as u64)
    }

    fn negated_if(self, condition: bool) -> Self {
        if condition { Self((PRIME - self.0) % PRIME) } else { self }
    }

    /// The same for a number and its negation.
    fn unsigned(self) -> Self {
        Self(self.0.min(self.negated_if(true).0))
    }

    fn power(self, exponent: u64) -> Self {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(Self::ONE, |all, bit| {
            all.times(all).times(if exponent >> bit & 1 == 1 { self } else { Self::ONE })
        })
    }

    fn inverse(self) -> Self {
        self.power(PRIME - 2)
    }
}

/// From it upwards, all the numbers of that kind are whole.
fn least_whole(kind: Kind) -> f64 {
    power_of_two(kind.precision() as i32 - 1)
}

/// Whether adding it rounds a small number to a whole one, or to a multiple of a power of two.
fn is_rounder(kind: Kind, value: f64) -> bool {
    let (unit, (fraction, exponent)) = (least_whole(kind), libm::frexp(value.abs()));
    let offset = if kind.is_short() { 0.0 } else { 1024.0 };
    value.abs() == unit
        || (value.abs() - 1.5 * unit).abs() <= offset
        || fraction == 0.75
            && !kind.is_short()
            && (kind.precision() / 2..=kind.precision() + 16).contains(&(exponent as u32))
}

struct Algebra<'a> {
    section: &'a Section<'a>,
    /// By node.
    residues: Vec<Residue>,
}

/// By micro-op.
pub fn intents(section: &Section) -> Vec<Intent> {
    let mut algebra = Algebra { section, residues: Vec::new() };
    let (mut intents, mut firsts) = (vec![Intent::Plain; section.ops.len()], FxHashMap::default());
    let computes_once = section.meanings.iter().filter_map(Meaning::computation).count() == 1;
    for node in 0..section.flow.nodes.len() {
        let residue = algebra.residue(node);
        algebra.residues.push(residue);
        let is_repeat = *firsts.entry(residue.unsigned()).or_insert(node) != node;
        if let Some((op, own)) = section.computation_of(node)
            && matches!(own.as_arithmetic(), Some(Arithmetic::Add | Arithmetic::Fused))
        {
            intents[op] = match algebra.rounder(node, op, own) {
                Some(operand) => Intent::Rounds(operand),
                None if section.is_library(op) => Intent::Plain,
                None if computes_once && is_passed(section, op, own) => {
                    Intent::MayRound(own.operands.len() - 1)
                }
                None if residue == Residue::ZERO => algebra.purpose(op, own),
                None if is_repeat && algebra.splits(node, 2) || algebra.masks(op) => {
                    Intent::ErrorTerm
                }
                None => Intent::Plain,
            };
        }
    }
    intents
}

/// Whether the addend of floats or doubles is an argument of the function.
fn is_passed(section: &Section, op: usize, own: &Computation) -> bool {
    let addend = section.flow.reads[op][own.operands.len() - 1].value.node;
    !own.to.kind().is_short() && matches!(section.flow.nodes[addend].shape, Shape::Passed(..))
}

impl Algebra<'_> {
    fn value(&self, value: Value) -> Residue {
        self.residues[value.node].negated_if(value.is_negated)
    }

    fn operands(&self, op: usize, own: &Computation) -> Vec<Residue> {
        let flow = &self.section.flow;
        let operands = own.operands.iter().zip(&flow.reads[op]).map(|(operand, read)| {
            match (flow.constant(read, operand.seat), operand.seat) {
                (Some(constant), _) => Residue::of(constant),
                (_, Seat::Short(_, _, Plane::Upper)) => {
                    Residue::random((self.residues[read.value.node], "upper"))
                        .negated_if(read.value.is_negated)
                }
                _ => self.value(read.value),
            }
            .negated_if(operand.is_negated)
        });
        operands.collect()
    }

    fn residue(&self, node: NodeId) -> Residue {
        let Section { flow, ops, .. } = self.section;
        let is_returned =
            |value: Value| matches!(flow.nodes[value.node].shape, Shape::Returned(..));
        match flow.nodes[node].shape {
            Shape::Constant(0) => Residue::ZERO,
            // A slow path computes the same as the quick one.
            Shape::Either([quick, slow] | [slow, quick], _) if is_returned(slow) => {
                self.value(quick)
            }
            Shape::Either([first, second], predicate) => {
                let [first, second] = [first, second].map(|own| self.value(own));
                let share = predicate.map_or(Residue::random(node), |own| {
                    let share = Residue::random((own.number, "predicate"));
                    if own.is_negated { Residue::ONE.plus(share.negated_if(true)) } else { share }
                });
                second.plus(share.times(first.plus(second.negated_if(true))))
            }
            Shape::Computed(op)
                if let MicroOp::Special { special: Special::HighReciprocal, .. } = ops[op].op =>
            {
                self.value(flow.reads[op][0].value).inverse()
            }
            Shape::Computed(op)
                if let MicroOp::Modify { keep: 0x7fff_ffff | 0x7fff_7fff, flip, .. } =
                    ops[op].op =>
            {
                Residue::random((self.value(flow.reads[op][0].value).unsigned(), "magnitude"))
                    .negated_if(flip != 0)
            }
            _ if let Some((op, own)) = self.section.computation_of(node)
                && own.clamp == Clamp::None =>
            {
                match (own.rule, &self.operands(op, own)[..]) {
                    (Rule::Arithmetic { arithmetic: Arithmetic::Add, .. }, &[a, c]) => a.plus(c),
                    (Rule::Arithmetic { scale, .. }, &[a, b]) => {
                        a.times(b).times(Residue::of(2f64.powi(scale.into())))
                    }
                    (Rule::Arithmetic { .. }, &[a, b, c]) => a.times(b).plus(c),
                    (Rule::Rounding { .. }, &[a]) => a,
                    (Rule::Special(mufu::Function::Reciprocal), &[a]) => a.inverse(),
                    // The lesser and the greater add up to the two.
                    (Rule::Extreme { least, is_signed: false, .. }, &[a, b]) => {
                        let gap = Residue::random(a.plus(b.negated_if(true)).unsigned());
                        a.plus(b).plus(gap.negated_if(least.parts().1)).times(Residue::of(0.5))
                    }
                    _ => Residue::random(node),
                }
            }
            _ => Residue::random(node),
        }
    }

    /// Whether anything but that micro-op makes use of it.
    fn has_other_use(&self, node: NodeId, op: usize) -> bool {
        let (section, node) = (self.section, &self.section.flow.nodes[node]);
        let is_use = |own: usize| own != op && !matches!(section.meanings[own], Meaning::Move);
        !node.joins.is_empty() || node.reads.iter().any(|read| is_use(read.op))
    }

    /// Of a sum that is zero by algebra. An error term goes with a rounded value that is used, whereas
    /// a formula that merely cancels, such as `x * y - y * x`, leaves none.
    fn purpose(&self, op: usize, own: &Computation) -> Intent {
        let (section, flow) = (self.section, &self.section.flow);
        if self.operands(op, own).contains(&Residue::ZERO) {
            return Intent::Plain;
        }
        let is_fused = own.as_arithmetic() == Some(Arithmetic::Fused);
        let terms = flow.reads[op][if is_fused { 2..3 } else { 0..2 }].iter();
        let terms = Vec::from_iter(terms.map(|read| read.value.node));
        let is_product = |&node: &NodeId| section.arithmetic_of(node) == Some(Arithmetic::Multiply);
        let is_used = |&term: &NodeId| {
            let undoes_a_sum = || {
                let mut sums = flow
                    .inputs(term)
                    .into_iter()
                    .filter(|&own| section.arithmetic_of(own).is_some());
                !is_product(&term)
                    && flow
                        .op_of(term)
                        .is_some_and(|op| sums.any(|own| self.has_other_use(own, op)))
            };
            self.has_other_use(term, op) || undoes_a_sum()
        };
        let factors = |node| {
            let mut all = flow.inputs(node);
            all.sort_unstable();
            all
        };
        match terms[..] {
            _ if !terms.iter().any(is_used) => Intent::Plain,
            [a, b] if a != b && terms.iter().all(is_product) && factors(a) == factors(b) => {
                Intent::LostTerm
            }
            _ => Intent::ErrorTerm,
        }
    }

    /// Whether a product with `2^k + 1` leads to it in so many steps.
    fn splits(&self, node: NodeId, steps: usize) -> bool {
        let Some((op, own)) = self.section.computation_of(node) else { return false };
        let is_splitter = |operand: usize| {
            self.section
                .constant(op, operand)
                .is_some_and(|own| own.abs() > 16.0 && libm::frexp(own.abs() - 1.0).0 == 0.5)
        };
        matches!(own.as_arithmetic(), Some(Arithmetic::Multiply | Arithmetic::Fused))
            && (0..2).any(is_splitter)
            || steps > 0
                && self.section.flow.inputs(node).into_iter().any(|own| self.splits(own, steps - 1))
    }

    /// Whether it is the difference of a number and its leading bits.
    fn masks(&self, op: usize) -> bool {
        let Section { flow, ops, .. } = self.section;
        let cuts = |whole: usize, part: NodeId| {
            let whole = flow.reads[op][whole].value.node;
            flow.op_of(part).is_some_and(|own| {
                let mut masks = flow.reads[own].iter().filter_map(|read| flow.word(read.value));
                matches!(ops[own].op, MicroOp::Logic { .. })
                    && flow.inputs(part).contains(&whole)
                    && masks.any(|mask| {
                        mask.leading_ones() > 9 && mask.count_ones() == mask.leading_ones()
                    })
            })
        };
        let [a, b] = [0, 1].map(|n| flow.reads[op][n].value.node);
        // A double is cut in its low word.
        let shares_high =
            a == b && flow.reads[op][0].is_double && flow.reads[op][0].low != flow.reads[op][1].low;
        flow.reads[op].len() == 2 && (cuts(0, b) || cuts(1, a) || shares_high)
    }

    /// The operand that may round the rest: a constant, perhaps with a copied sign, that is taken off
    /// again or whose sum is read as an integer.
    fn rounder(&self, node: NodeId, op: usize, own: &Computation) -> Option<usize> {
        let (section, flow) = (self.section, &self.section.flow);
        let is_bits = |op: usize| matches!(section.meanings[op], Meaning::Bits);
        let addends = if own.operands.len() == 3 { 2..3 } else { 0..2 };
        addends.into_iter().find(|&operand| {
            let (addend, constant) =
                (flow.reads[op][operand].value.node, section.constant(op, operand));
            let is_undone = flow.nodes[node].reads.iter().any(|read| {
                let is_same = |n: usize| match constant {
                    Some(own) => section
                        .constant(read.op, n)
                        .is_some_and(|other| (other.abs() - own.abs()).abs() <= 1024.0),
                    None => flow.reads[read.op][n].value.node == addend,
                };
                section.meanings[read.op].computation().is_some_and(|own| {
                    own.as_arithmetic() == Some(Arithmetic::Add) && (0..2).any(is_same)
                })
            });
            // The low word of a double is the node before.
            let words = if own.to.kind() == Kind::Double { node - 1..=node } else { node..=node };
            let is_integer =
                words.flat_map(|word| &flow.nodes[word].reads).any(|read| is_bits(read.op));
            match constant {
                Some(constant) => is_rounder(own.to.kind(), constant) && (is_undone || is_integer),
                None => is_undone && section.arithmetic_of(addend).is_none(),
            }
        })
    }
}
