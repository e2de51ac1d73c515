//! The formulas of micro-ops on integers and predicates.

use super::formula::Binary::*;
use super::formula::{Formula, LaneSet, Term, Unary};
use super::reals;
use super::strand::Operands;
use crate::emu::op::{
    Arithmetic, Carries, Comparing, Connective, Fixed, Join, MicroOp, Relation, Shift, WordFunction,
};
use crate::emu::registers::{Condition, RowId};

/// Gives its results to `r`. `None` if it has no formula.
pub fn of(op: &MicroOp, r: &mut Operands) -> Option<()> {
    match *op {
        MicroOp::Nothing => {}
        MicroOp::AddWide { to, terms } => {
            let [[a, high_a], [b, high_b]] = terms.map(|words| r.rows(words));
            let f = &mut r.formulas;
            let (low, high) = (f.binary(Add, a, b), f.binary(Add, high_a, high_b));
            let carry = f.less(low, a, false);
            let high = f.binary(Subtract, high, carry);
            r.put(to[0], low);
            r.put(to[1], high);
        }
        MicroOp::MultiplyWide { to, a, b, c, signed, carries: Carries::NONE } => {
            let ([a, b], c) = ([a, b].map(|own| factor(r, own)), reals::longs(r, c));
            let sums = [0, 1].map(|n| {
                let kind = if signed { LongProductSigned } else { LongProduct };
                let product = r.formulas.binary(kind, a[n], b[n]);
                r.formulas.binary(LongAdd, product, c[n])
            });
            to.into_iter().zip(r.formulas.unmix(sums)).for_each(|(to, term)| r.put(to, term));
        }
        MicroOp::Double(ref op) => reals::doubles(r, op)?,
        MicroOp::Convert { to, from, ref conversion } => reals::convert(r, to, from, conversion)?,
        MicroOp::CheckDivision { flag, a, b } => {
            let slow = reals::slow_divisions(r, [a, b]);
            r.set(flag, slow);
        }
        MicroOp::CompareIntegers { ref test, signed, tie } => {
            let found = compare(r, test, signed, tie);
            record(r, test.join, found);
        }
        MicroOp::CompareFloats { ref test, flush } => {
            let found = reals::compare_floats(r, test, flush);
            record(r, test.join, found);
        }
        MicroOp::CompareDoubles(ref test) => {
            let found = reals::compare_doubles(r, test);
            record(r, test.join, found);
        }
        MicroOp::PredicateLogic { inputs, outputs } => {
            let inputs = inputs.map(|own| r.test(own));
            for (flag, table) in outputs {
                let found = r.formulas.logic(table, inputs);
                r.set(flag, found);
            }
        }
        // There is nothing to do if each lane lists just those that are here.
        MicroOp::Converge { members } if r.is_unguarded() => {
            let (members, f) = (r.row(members), &mut r.formulas);
            let [live, active] =
                [LaneSet::Live, LaneSet::Active].map(|own| f.term(Formula::Lanes(own)));
            let awaited = f.binary(And, members, live);
            let are_here = f.binary(Equal, awaited, active);
            let waits = f.not(are_here);
            r.doubt(waits);
        }
        _ => {
            let (to, term) = word(op, r)?;
            r.put(to, term);
        }
    }
    Some(())
}

/// Of a micro-op that writes one row.
fn word(op: &MicroOp, r: &mut Operands) -> Option<(RowId, Term)> {
    Some(match *op {
        MicroOp::Copy { to, from } => (to, r.row(from)),
        MicroOp::Modify { to, from, keep, flip } => {
            let from = r.row(from);
            let kept = r.formulas.with(And, from, keep);
            (to, r.formulas.with(Xor, kept, flip))
        }
        MicroOp::Fetch { to, constant: Fixed::Immediate(word) } => (to, r.formulas.constant(word)),
        MicroOp::Select { to, a, b, first } => {
            let ([a, b], first) = (r.rows([a, b]), r.test(first));
            (to, r.formulas.blend(first, a, b))
        }
        MicroOp::Add { to, terms, plus } => {
            (to, sum(r, terms, Carries { fixed: plus, ..Carries::NONE }))
        }
        MicroOp::AddCarrying { to, terms, carries } => (to, sum(r, terms, carries)),
        MicroOp::MultiplyAdd { to, a, b, c } => {
            let [a, b, c] = r.rows([a, b, c]);
            let product = r.formulas.binary(Multiply, a, b);
            (to, r.formulas.binary(Add, product, c))
        }
        MicroOp::ShiftAdd { to, a, b, by } => {
            let [a, b] = r.rows([a, b]);
            let shifted = r.formulas.unary(Unary::Left(by), a);
            (to, r.formulas.binary(Add, shifted, b))
        }
        MicroOp::Funnel { to, low, high, by } => {
            let ([low, high], f) = (r.rows([low, high]), &mut r.formulas);
            let (low, high) = (f.unary(Unary::Right(by), low), f.unary(Unary::Left(32 - by), high));
            (to, f.binary(Or, low, high))
        }
        MicroOp::ShiftSigned { to, from, by } => {
            let from = r.row(from);
            (to, r.formulas.unary(Unary::RightSigned(by), from))
        }
        MicroOp::Logic { to, operands, table } => {
            let operands = r.rows(operands);
            (to, r.formulas.logic(table, operands))
        }
        MicroOp::Lanewise { to, operands, condition, function } => {
            (to, lanewise(r, function, operands, condition)?)
        }
        MicroOp::FloatAdd(ref op) => (op.to, reals::floats(r, op, Arithmetic::Add)),
        MicroOp::FloatMultiply(ref op) => (op.to, reals::floats(r, op, Arithmetic::Multiply)),
        MicroOp::FloatFused(ref op) => (op.to, reals::floats(r, op, Arithmetic::Fused)),
        MicroOp::NoteLanes { to } if r.is_unguarded() => {
            (to, r.formulas.term(Formula::Lanes(LaneSet::Active)))
        }
        _ => return None,
    })
}

/// As the low words of 64-bit values.
fn factor(r: &mut Operands, id: RowId) -> [Term; 2] {
    let term = r.row(id);
    if r.is_fixed(term) { [term; 2] } else { r.formulas.mix([term; 2]) }
}

/// It sets the outgoing carries.
fn sum(r: &mut Operands, terms: [RowId; 3], carries: Carries) -> Term {
    let ([a, b, c], incoming) = (r.rows(terms), carries.incoming.map(|own| r.test(own)));
    let f = &mut r.formulas;
    let two = f.binary(Add, a, b);
    let three = f.binary(Add, two, c);
    let mut all = f.with(Add, three, carries.fixed.into());
    for carry in incoming {
        let bit = f.unary(Unary::Right(31), carry);
        all = f.binary(Add, all, bit);
    }
    let [x, y, z] =
        [(two, a), (three, two), (all, three)].map(|(new, old)| f.less(new, old, false));
    let (either, both) = (f.binary(Or, x, y), f.binary(And, x, y));
    let (one, with_last) = (f.binary(Or, either, z), f.binary(And, either, z));
    let two = f.binary(Or, both, with_last);
    r.set(carries.outgoing[0], one);
    r.set(carries.outgoing[1], two);
    all
}

fn lanewise(
    r: &mut Operands,
    function: WordFunction,
    operands: [RowId; 3],
    condition: Condition,
) -> Option<Term> {
    let ([a, b, c], holds) = (r.rows(operands), r.test(condition));
    Some(match function {
        WordFunction::Absolute => r.formulas.unary(Unary::Absolute, a),
        WordFunction::MinMax { signed } => {
            let ops = if signed { [LeastSigned, MostSigned] } else { [Least, Most] };
            let [least, most] = ops.map(|op| r.formulas.binary(op, a, c));
            r.formulas.blend(holds, least, most)
        }
        WordFunction::FloatExtreme { flush: false, .. } => reals::extreme(r, [a, b], holds),
        WordFunction::Shift(shift) => shifted(r, shift, [a, c], b),
        _ => return None,
    })
}

fn shifted(r: &mut Operands, shift: Shift, [low, high]: [Term; 2], by: Term) -> Term {
    let (f, bits) = (&mut r.formulas, u32::from(shift.kind.bits));
    let by = if shift.wraps { f.with(And, by, bits - 1) } else { f.with(Least, by, bits) };
    // Shifting the complement of a negative number brings in its sign.
    let sign = match shift.kind.signed && !shift.left {
        true => f.unary(Unary::RightSigned(31), high),
        false => f.constant(0),
    };
    let [low, high] = [low, high].map(|own| f.binary(Xor, own, sign));
    // Bits move from the source word into the other.
    let (forth, back, source, other) =
        if shift.left { (LeftBy, RightBy, low, high) } else { (RightBy, LeftBy, high, low) };
    let moved = if shift.left == (shift.kept == 0) {
        f.binary(forth, source, by)
    } else {
        let width = f.constant(32);
        let (short, beyond) = (f.binary(Subtract, width, by), f.binary(Subtract, by, width));
        let (near, far) = (f.binary(back, source, short), f.binary(forth, source, beyond));
        let (own, entering) = (f.binary(forth, other, by), f.binary(Or, near, far));
        f.binary(Or, own, entering)
    };
    f.binary(Xor, moved, sign)
}

fn compare(
    r: &mut Operands,
    test: &Comparing<RowId>,
    signed: bool,
    tie: Option<Condition>,
) -> Term {
    let ([a, b], tie) = (r.rows([test.a, test.b]), tie.map(|own| r.test(own)));
    let (f, orders) = (&mut r.formulas, test.relation.0 % Relation::UNORDERED);
    // Two orders are the opposite of the third.
    let is_opposite = orders.count_ones() > 1;
    let equal = f.binary(Equal, a, b);
    let found = match if is_opposite { !orders % Relation::UNORDERED } else { orders } {
        Relation::LESS => f.less(a, b, signed),
        Relation::EQUAL => equal,
        Relation::GREATER => f.less(b, a, signed),
        _ => f.constant(0),
    };
    let found = if is_opposite { f.not(found) } else { found };
    tie.map_or(found, |tie| f.blend(equal, tie, found))
}

fn record(r: &mut Operands, join: Join, found: Term) {
    let op = match join.connective {
        Connective::And => And,
        Connective::Or => Or,
        Connective::Xor => Xor,
    };
    let (other, opposite) = (r.test(join.other), r.formulas.not(found));
    for (flag, own) in join.flags.into_iter().zip([found, opposite]) {
        let joined = r.formulas.binary(op, own, other);
        r.set(flag, joined);
    }
}
