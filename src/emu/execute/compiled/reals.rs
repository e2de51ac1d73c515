//! The formulas of micro-ops on floats and doubles.
//!
//! Where the host's bits may not be the GPU's, as with a double's NaN or a flushed subnormal, the
//! lane is put in doubt, and the interpreter does the strand again.

use super::formula::Binary::*;
use super::formula::{Formula, Formulas, Precision, SIGN, Term, Unary};
use super::strand::Operands;
use crate::emu::number::{Format, Integer, Rounding};
use crate::emu::op::{
    Arithmetic, Comparing, Conversion, Converted, Doubles, Floats, Real, Relation,
};
use crate::emu::registers::RowId;

const F32: Format = Format::F32;
const FLOAT: Real = Real::FLOAT;

/// The lanes in which either is a NaN.
fn nans(f: &mut Formulas, a: Term, b: Term) -> Term {
    f.binary(Compare(Precision::Single, Relation(Relation::UNORDERED)), a, b)
}

/// The high word of a double's NaN is a NaN as a float too. No other doubt has this formula.
fn double_nans(f: &mut Formulas, high: Term) -> Term {
    let differs = Relation(Relation::UNORDERED | Relation::LESS | Relation::GREATER);
    f.binary(Compare(Precision::Single, differs), high, high)
}

/// With the GPU's NaN for any other.
fn canonical(f: &mut Formulas, term: Term) -> Term {
    let (are_nans, nan) = (nans(f, term, term), f.constant(F32.nan()));
    f.blend(are_nans, nan, term)
}

/// For what takes all NaNs alike, so that only the last result of a chain is made canonical.
fn raw(r: &mut Operands, id: RowId) -> Term {
    let term = r.row(id);
    let Formula::Blend([.., inner]) = r.formulas[term] else { return term };
    if canonical(&mut r.formulas, inner) == term { inner } else { term }
}

pub fn floats(r: &mut Operands, op: &Floats, kind: Arithmetic) -> Term {
    let ([a, b, c], f) = ([op.a, op.b, op.c].map(|id| raw(r, id)), &mut r.formulas);
    let (signed_a, signed_c) = (f.with(Xor, a, op.flips[0]), f.with(Xor, c, op.flips[1]));
    let result = match (kind, op.flips) {
        (Arithmetic::Add, [_, SIGN]) => f.binary(FloatSubtract, signed_a, c),
        (Arithmetic::Add, [SIGN, _]) => f.binary(FloatSubtract, signed_c, a),
        (Arithmetic::Add, _) => f.binary(FloatAdd, signed_a, signed_c),
        (Arithmetic::Multiply, _) => f.binary(FloatMultiply, signed_a, b),
        (Arithmetic::Fused, _) => {
            f.term(Formula::Fused(Precision::Single, [signed_a, b, signed_c]))
        }
    };
    if op.flush {
        let tiny = any_tiny(f, [a, b, c, result]);
        r.doubt(tiny);
    }
    canonical(&mut r.formulas, result)
}

/// The lanes in which one is subnormal, or the least normal number.
fn any_tiny<const N: usize>(f: &mut Formulas, floats: [Term; N]) -> Term {
    let is_tiny = |word: u32| (word << 1).wrapping_sub(1) < 2 * F32.least_normal();
    let mut least = None;
    for term in floats {
        if !matches!(f[term], Formula::Constant(word) if !is_tiny(word)) {
            // A zero becomes the greatest.
            let twice = f.binary(Add, term, term);
            let size = f.with(Add, twice, i32::MAX as u32);
            least = Some(least.map_or(size, |least| f.binary(LeastSigned, least, size)));
        }
    }
    let (limit, none) = (f.constant(SIGN + 2 * F32.least_normal()), f.constant(0));
    least.map_or(none, |least| f.binary(GreaterSigned, limit, least))
}

pub fn extreme(r: &mut Operands, [a, b]: [Term; 2], wants_least: Term) -> Term {
    let f = &mut r.formulas;
    // Taken both ways, they put -0 below +0.
    let [least, most] = [(FloatLeast, Or), (FloatMost, And)].map(|(pick, join)| {
        let (one, other) = (f.binary(pick, a, b), f.binary(pick, b, a));
        f.binary(join, one, other)
    });
    let (result, are_nans) = (f.blend(wants_least, least, most), nans(f, a, b));
    r.doubt(are_nans);
    result
}

/// The 64-bit values of a pair of rows.
pub fn longs(r: &mut Operands, ids: [RowId; 2]) -> [Term; 2] {
    let words = r.rows(ids);
    let mixed = r.formulas.mix(words);
    if words.iter().all(|&own| r.is_fixed(own)) { [mixed[0]; 2] } else { mixed }
}

/// As [`longs`], for a micro-op that is in doubt wherever they are NaN.
fn double_operand(r: &mut Operands, ids: [RowId; 2]) -> [Term; 2] {
    let high = r.row(ids[1]);
    let are_nans = double_nans(&mut r.formulas, high);
    r.cover(are_nans);
    longs(r, ids)
}

fn put_doubles(r: &mut Operands, to: [RowId; 2], values: [Term; 2]) {
    let [low, high] = r.formulas.unmix(values);
    let are_nans = double_nans(&mut r.formulas, high);
    r.doubt(are_nans);
    r.put(to[0], low);
    r.put(to[1], high);
}

pub fn doubles(r: &mut Operands, op: &Doubles) -> Option<()> {
    (op.rounding == Rounding::Nearest).then_some(())?;
    let ([a, b, c], f) = (op.operands.map(|ids| double_operand(r, ids)), &mut r.formulas);
    let results = [0, 1].map(|n| match op.arithmetic {
        Arithmetic::Add => f.binary(DoubleAdd, a[n], c[n]),
        Arithmetic::Multiply => f.binary(DoubleMultiply, a[n], b[n]),
        Arithmetic::Fused => f.term(Formula::Fused(Precision::Double, [a[n], b[n], c[n]])),
    });
    put_doubles(r, op.to, results);
    Some(())
}

pub fn compare_floats(r: &mut Operands, test: &Comparing<RowId>, flush: bool) -> Term {
    let [a, b] = [test.a, test.b].map(|id| {
        let (bits, f) = (raw(r, id), &mut r.formulas);
        let exponent = f.with(And, bits, F32.infinity());
        let is_small = f.with(Equal, exponent, 0);
        if flush { f.binary(NotAnd, is_small, bits) } else { bits }
    });
    r.formulas.binary(Compare(Precision::Single, test.relation), a, b)
}

pub fn compare_doubles(r: &mut Operands, test: &Comparing<[RowId; 2]>) -> Term {
    let ([a, b], f) = ([test.a, test.b].map(|ids| longs(r, ids)), &mut r.formulas);
    let found = [0, 1].map(|n| f.binary(Compare(Precision::Double, test.relation), a[n], b[n]));
    f.unmix(found)[1]
}

/// As [`float::slow_divisions`](crate::emu::execute::float::slow_divisions).
pub fn slow_divisions(r: &mut Operands, operands: [RowId; 2]) -> Term {
    use crate::emu::execute::float::QUICK_EXPONENTS;
    let (operands, f) = (operands.map(|id| raw(r, id)), &mut r.formulas);
    let [a, b] = operands.map(|bits| {
        let twice = f.binary(Add, bits, bits);
        f.unary(Unary::Right(24), twice)
    });
    let biased = [(a, 127), (b, 127), (f.binary(Subtract, a, b), 0)];
    let mut any = f.constant(0);
    for ((exponent, bias), [least, most]) in biased.into_iter().zip(QUICK_EXPONENTS) {
        // With the least in the range as the least signed word.
        let moved = f.with(Add, exponent, SIGN.wrapping_sub((bias + least) as u32));
        let is_outside = f.with(GreaterSigned, moved, SIGN + most.abs_diff(least));
        any = f.binary(Or, any, is_outside);
    }
    any
}

/// Takes the lanes of [`MixEarly`] to the lower half and the others to the upper, or back.
const AS_MIXED: Unary = Unary::Quarters(0b11_01_10_00);
const LATE_FIRST: Unary = Unary::Quarters(0b10_00_11_01);

fn widened(f: &mut Formulas, op: Unary, words: Term) -> [Term; 2] {
    [AS_MIXED, LATE_FIRST].map(|order| {
        let four = f.unary(order, words);
        f.unary(op, four)
    })
}

fn narrowed(f: &mut Formulas, op: Unary, longs: [Term; 2]) -> Term {
    let [early, late] = longs.map(|own| f.unary(op, own));
    let joined = f.binary(Join, early, late);
    f.unary(AS_MIXED, joined)
}

pub fn convert(
    r: &mut Operands,
    to: [RowId; 2],
    from: [RowId; 2],
    &Conversion { types, rounding, flush, shift }: &Conversion,
) -> Option<()> {
    use Converted::*;
    (shift == 0).then_some(())?;
    let (words, doubles) = (r.row(from[0]), longs(r, from));
    let f = &mut r.formulas;
    let integral = |f: &mut Formulas, precision, term| match rounding {
        Rounding::Zero if matches!(types, ToInteger { .. }) => term,
        _ => f.unary(Unary::Integral(precision, rounding), term),
    };
    // Flushing changes nothing where a subnormal becomes zero anyway.
    let ignores_flush = !flush || matches!(rounding, Rounding::Zero | Rounding::Nearest);
    let (result, doubt) = match types {
        FromInteger { to: FLOAT, from: Integer { bits: 32, signed: true } }
            if rounding == Rounding::Nearest =>
        {
            (f.unary(Unary::IntegersToFloats, words), f.constant(0))
        }
        FromInteger { to: Real::Double, from: Integer { bits: 32, signed: true } } => {
            let values = widened(f, Unary::IntegersToDoubles, words);
            to.into_iter().zip(f.unmix(values)).for_each(|(to, term)| r.put(to, term));
            return Some(());
        }
        Reals { to: Real::Double, from: FLOAT, integral: false } if !flush => {
            let values = widened(f, Unary::FloatsToDoubles, words);
            put_doubles(r, to, values);
            return Some(());
        }
        Reals { to: FLOAT, from: Real::Double, integral: false }
            if !flush && rounding == Rounding::Nearest =>
        {
            let floats = narrowed(f, Unary::DoublesToFloats, doubles);
            (floats, nans(f, floats, floats))
        }
        Reals { to: FLOAT, from: FLOAT, integral: true } if ignores_flush => {
            (integral(f, Precision::Single, words), nans(f, words, words))
        }
        ToInteger { to: Integer { bits: 32, signed: true }, from, .. } if ignores_flush => {
            let whole = match from {
                FLOAT => {
                    let rounded = integral(f, Precision::Single, words);
                    f.unary(Unary::FloatsToIntegers, rounded)
                }
                Real::Double => {
                    let rounded = doubles.map(|own| integral(f, Precision::Double, own));
                    narrowed(f, Unary::DoublesToIntegers, rounded)
                }
                Real::Narrow(_) => return None,
            };
            (whole, f.with(Equal, whole, SIGN))
        }
        _ => return None,
    };
    r.doubt(doubt);
    r.put(to[0], result);
    (to[1] == RowId::DISCARD).then_some(())
}
