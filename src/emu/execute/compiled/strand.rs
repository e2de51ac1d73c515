//! A strand: micro-ops in a row that work in each lane alone, so that eight lanes can go through
//! all of them with their values in the host's registers.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::formula::{Binary, Formula, Formulas, LaneSet, Term};
use super::liveness::Needed;
use super::meaning;
use crate::emu::escort::Duty;
use crate::emu::lanes::ALL;
use crate::emu::op::{Fixed, Guarded, MicroOp};
use crate::emu::registers::{Condition, Flag, Identity, KEPT_ROWS, RowId};

/// The processor overlaps one eight lanes with the next only if the strand is short. No micro-op
/// writes more than two rows.
const MOST_OPS: usize = KEPT_ROWS / 2;
/// Each takes one of the host's general registers.
pub const MOST_FLAGS: usize = 6;

/// What the rows of a kernel's constants hold.
pub type Constants = FxHashMap<RowId, Fixed>;

/// Where a term goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sink {
    Row(RowId),
    /// A copy of that row, from which a strand in doubt is undone.
    Kept(RowId),
    Flag(Flag),
    /// The lanes in which the host may not have given the GPU's bits.
    Doubt,
    /// It is only computed here, so that its operands need not be held.
    Nowhere,
}

/// The operands of a micro-op, in the lanes of its guard.
pub struct Operands<'a> {
    pub formulas: Formulas,
    constants: &'a Constants,
    /// In the order of their last writes, with the doubts between them.
    written: Vec<(Sink, Term)>,
    guard: Condition,
    /// These two are of the present micro-op: what it does, and what passes a NaN on to its result.
    results: Vec<(Sink, Term)>,
    consumed: Vec<Term>,
}

impl Operands<'_> {
    fn latest(&self, sink: Sink) -> Option<Term> {
        self.written.iter().find(|(own, _)| *own == sink).map(|&(_, term)| term)
    }

    fn whole_row(&mut self, id: RowId) -> Term {
        let formula = match self.constants.get(&id) {
            Some(&Fixed::Immediate(word)) => Formula::Constant(word),
            _ if id == RowId::ZERO => Formula::Constant(0),
            _ => Formula::Row(id),
        };
        self.latest(Sink::Row(id)).unwrap_or_else(|| self.formulas.term(formula))
    }

    pub fn row(&mut self, id: RowId) -> Term {
        let (term, guard) = (self.whole_row(id), self.test(self.guard));
        self.formulas.given(guard, true, term)
    }

    pub fn rows<const N: usize>(&mut self, ids: [RowId; N]) -> [Term; N] {
        ids.map(|id| self.row(id))
    }

    pub fn is_unguarded(&self) -> bool {
        self.guard == Condition::TRUE
    }

    /// Whether it is sure to be the same in all lanes.
    pub fn is_fixed(&self, term: Term) -> bool {
        match self.formulas[term] {
            Formula::Row(id) => self.constants.contains_key(&id),
            formula => matches!(formula, Formula::Constant(_)),
        }
    }

    fn signs(&mut self, lanes: LaneSet) -> Term {
        let [all, by] = [Formula::Lanes(lanes), Formula::Row(Identity::LanesAbove.into())];
        let [all, by] = [all, by].map(|own| self.formulas.term(own));
        self.formulas.binary(Binary::LeftBy, all, by)
    }

    pub fn test(&mut self, condition: Condition) -> Term {
        let (flag, is_negated) = condition.flag();
        let term = match self.latest(Sink::Flag(flag)) {
            _ if Condition::from(flag) == Condition::TRUE => self.formulas.constant(ALL),
            Some(term) => term,
            None => self.signs(LaneSet::Where(flag.into())),
        };
        if is_negated { self.formulas.not(term) } else { term }
    }

    pub fn put(&mut self, to: RowId, term: Term) {
        self.results.push((Sink::Row(to), term));
    }

    pub fn set(&mut self, flag: Flag, term: Term) {
        self.results.extend((flag != Flag::DISCARD).then_some((Sink::Flag(flag), term)));
    }

    pub fn doubt(&mut self, lanes: Term) {
        let is_possible = self.formulas[lanes] != Formula::Constant(0);
        self.results.extend(is_possible.then_some((Sink::Doubt, lanes)));
    }

    /// The present micro-op's own doubt holds wherever that one matters.
    pub fn cover(&mut self, doubt: Term) {
        self.consumed.push(doubt);
    }

    /// Makes the present micro-op's results the operands of the next.
    fn commit(&mut self) {
        let guard = self.test(self.guard);
        for doubt in std::mem::take(&mut self.consumed) {
            let doubt = self.formulas.binary(Binary::And, doubt, guard);
            self.written.retain(|&own| own != (Sink::Doubt, doubt));
        }
        for (sink, new) in std::mem::take(&mut self.results) {
            let old = match sink {
                Sink::Row(id) if id.is_by_lane() => Some(self.whole_row(id)),
                Sink::Flag(flag) if flag.is_by_lane() => Some(self.test(flag.into())),
                _ => None,
            };
            let term = match old {
                Some(old) => {
                    self.formulas.blend(guard, new, self.formulas.given(guard, false, old))
                }
                None if sink == Sink::Doubt => self.formulas.binary(Binary::And, new, guard),
                None => new,
            };
            self.written.retain(|&(own, _)| own != sink || sink == Sink::Doubt);
            self.written.push((sink, term));
        }
    }

    /// Says whether it could be added. If not, nothing has changed.
    fn add(&mut self, &Guarded { guard, ref op, .. }: &Guarded) -> bool {
        if guard == Condition::FALSE {
            return true;
        }
        (self.guard, self.results, self.consumed) = (guard, Vec::new(), Vec::new());
        // Whether a guard holds in any lane must be known before the strand starts.
        if self.latest(Sink::Flag(guard.flag().0)).is_some() || meaning::of(op, self).is_none() {
            return false;
        }
        let is_uniform = |(sink, _): &(Sink, Term)| match sink {
            Sink::Row(id) => !id.is_by_lane() && !id.is_temporary(),
            Sink::Flag(flag) => !flag.is_by_lane() && !flag.is_temporary(),
            _ => false,
        };
        let all = self.written.iter().chain(&self.results);
        let fits = all.filter(|(sink, _)| matches!(sink, Sink::Flag(_))).count() <= MOST_FLAGS
            && (guard == Condition::TRUE || !self.results.iter().any(is_uniform));
        if fits {
            self.commit();
        }
        fits
    }
}

pub struct Strand {
    pub ops: Range<usize>,
    pub formulas: Formulas,
    /// In the order in which they are best computed.
    pub outputs: Vec<(Sink, Term)>,
}

/// What strands are made from.
pub struct Weaver<'a> {
    pub ops: &'a [Guarded],
    pub constants: Constants,
    pub needed: Needed,
    /// By micro-op: whether a branch leads to it.
    pub is_target: Vec<bool>,
    /// Whether some lanes of the warp are not on the path.
    pub is_partial: bool,
    /// By micro-op.
    pub duties: Option<&'a [Duty]>,
}

impl Weaver<'_> {
    fn has_hook(&self, at: usize) -> bool {
        self.duties.is_some_and(|all| !matches!(all[at], Duty::Clears(_)))
    }

    /// The longest from that micro-op, if it can start one.
    pub fn strand(&self, start: usize) -> Option<Strand> {
        let (formulas, written, results, consumed) = Default::default();
        let (constants, guard) = (&self.constants, Condition::TRUE);
        let mut operands = Operands { formulas, constants, written, guard, results, consumed };
        // Converging is often in doubt, so it takes no others with it.
        let is_alone =
            |at: usize| matches!(self.ops[at].op, MicroOp::Converge { .. }) || self.has_hook(at);
        let may_go_on = |at: usize| !self.is_target[at] && !is_alone(at) && !is_alone(start);
        let count = (start..start + MOST_OPS)
            .take_while(|&at| (at == start || may_go_on(at)) && operands.add(&self.ops[at]))
            .count();
        (count > 0).then(|| self.finish(start..start + count, operands))
    }

    fn finish(&self, ops: Range<usize>, mut operands: Operands) -> Strand {
        let mut written = std::mem::take(&mut operands.written);
        let (last, next) = (&self.ops[ops.end - 1], &self.ops[ops.end]);
        written.retain(|&(sink, term)| match sink {
            Sink::Row(id) if operands.formulas[term] == Formula::Row(id) => false,
            _ if last.instruction == next.instruction || self.has_hook(ops.start) => true,
            Sink::Row(id) => self.needed.row(id, next.instruction),
            Sink::Flag(flag) => self.needed.flag(flag, next.instruction),
            _ => true,
        });
        let active = match self.is_partial {
            true => operands.signs(LaneSet::Active),
            false => operands.formulas.constant(ALL),
        };
        let mut formulas = operands.formulas;
        let is_doubtful = written.iter().any(|&(sink, _)| sink == Sink::Doubt);
        let is_read = reached(&formulas, written.iter().map(|&(_, term)| term));
        // Only the interpreter reads a double's high word as it was before any change of sign.
        let tells_nans = |id| {
            let mut all = self.ops[ops.clone()].iter();
            all.any(|own| matches!(&own.op, MicroOp::Double(op) if op.stored_highs.contains(&id)))
        };
        let (mut outputs, mut doubts) = (Vec::new(), formulas.constant(0));
        for (sink, term) in written {
            match sink {
                Sink::Row(id) => {
                    let old = formulas.term(Formula::Row(id));
                    let is_kept =
                        is_doubtful && (is_read.get(old.0) == Some(&true) || tells_nans(id));
                    outputs.extend(is_kept.then_some((Sink::Kept(id), old)));
                    let new =
                        if id.is_by_lane() { formulas.blend(active, term, old) } else { term };
                    outputs.push((sink, new));
                }
                Sink::Doubt => {
                    doubts = formulas.binary(Binary::Or, doubts, term);
                    outputs.push((Sink::Nowhere, doubts));
                }
                _ => outputs.push((sink, term)),
            }
        }
        outputs.extend(is_doubtful.then_some((Sink::Doubt, doubts)));
        Strand { ops, formulas, outputs }
    }
}

/// By term: whether any of `roots` is computed from it.
fn reached(formulas: &Formulas, roots: impl Iterator<Item = Term>) -> Vec<bool> {
    let mut is_reached = vec![false; formulas.count()];
    roots.for_each(|term| is_reached[term.0] = true);
    for term in (0..formulas.count()).rev() {
        if is_reached[term] {
            formulas[Term(term)].operands().iter().for_each(|own| is_reached[own.0] = true);
        }
    }
    is_reached
}
