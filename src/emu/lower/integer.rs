//! Integer arithmetic. A negated operand is its complement plus one, which shows in the carries.

use super::compare;
use super::lowering::{Lowered, Lowering, all, unusual};
use super::output::Source;
use crate::emu::lanes::ALL;
use crate::emu::number::Integer;
use crate::emu::op::{
    Carries, Comparing, Connective, Extreme, First, Join, MicroOp, Relation, WordFunction,
};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::isa::Modifier::*;
use crate::isa::Operand;

fn carries(parts: &mut Lowering) -> Carries {
    parts.allow(&[X]);
    let incoming = [(); 2].map(|()| parts.condition(Condition::FALSE));
    Carries { fixed: 0, incoming, outgoing: [parts.flag(), parts.flag()] }
}

/// The next operand, as a term of the sum.
fn term<const N: usize>(parts: &mut Lowering, carries: &mut Carries) -> Lowered<[Source; N]> {
    let (words, negated) = parts.negatable()?;
    carries.fixed += u8::from(negated);
    Ok(words.map(|word| word.flipping(if negated { ALL } else { 0 })))
}

fn sum(parts: &mut Lowering, to: RowId, terms: [Source; 3], carries: Carries) -> MicroOp {
    let terms = parts.out.rows(terms);
    match carries {
        Carries { fixed: plus, .. } if Carries { fixed: 0, ..carries } == Carries::NONE => {
            MicroOp::Add { to, terms, plus }
        }
        _ => MicroOp::AddCarrying { to, terms, carries },
    }
}

pub fn add(parts: &mut Lowering, count: usize) -> Lowered<MicroOp> {
    if parts.take(B64) {
        return add_long(parts, count);
    }
    let (mut carries, to) = (carries(parts), parts.result()?);
    let terms = all(|n| if n < count { term(parts, &mut carries) } else { Ok([Source::ZERO]) })?;
    Ok(sum(parts, to, terms.map(|[word]| word), carries))
}

fn add_long(parts: &mut Lowering, count: usize) -> Lowered<MicroOp> {
    let (mut carries, to) = (carries(parts), parts.results::<2>()?);
    let terms: [[Source; 2]; 3] =
        all(|n| if n < count { term(parts, &mut carries) } else { Ok([Source::ZERO; 2]) })?;
    if let ([a, b, [Source::ZERO, Source::ZERO]], Carries::NONE) = (terms, carries) {
        return Ok(MicroOp::AddWide { to, terms: [a, b].map(|words| parts.out.rows(words)) });
    }
    let [one, two, _] = Flag::TEMPORARIES;
    let lower = Carries { outgoing: [one, two], ..carries };
    let upper = Carries { fixed: 0, incoming: [one.into(), two.into()], ..carries };
    let low = sum(parts, to[0], terms.map(|[low, _]| low), lower);
    parts.out.push(low);
    Ok(sum(parts, to[1], terms.map(|[_, high]| high), upper))
}

pub fn multiply_add(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mut carries, signed, [a, b]) = (carries(parts), parts.signed(), parts.rows()?);
    if let Some(is_whole) = parts.choose(&[(Wide, true), (Hi, false)]) {
        let to = if is_whole { parts.results()? } else { [RowId::DISCARD, parts.result()?] };
        let c = term(parts, &mut carries).map(|words| parts.out.rows(words))?;
        return Ok(MicroOp::MultiplyWide { to, a, b, c, signed, carries });
    }
    let (to, [c]) = (parts.result()?, term(parts, &mut carries)?);
    let is_move = a == RowId::ZERO || b == RowId::ZERO;
    Ok(match carries {
        Carries::NONE if is_move => parts.out.copy(to, c),
        Carries::NONE => MicroOp::MultiplyAdd { to, a, b, c: parts.out.row(c) },
        _ if is_move => sum(parts, to, [Source::ZERO, c, Source::ZERO], carries),
        _ => {
            let product =
                parts.out.computed(|to| MicroOp::MultiplyAdd { to, a, b, c: RowId::ZERO });
            sum(parts, to, [product.into(), c, Source::ZERO], carries)
        }
    })
}

/// LEA: a word of `c:a << shift`, plus `b`. The sign of `a` applies after the shift.
pub fn shift_add(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mut carries, to) = (carries(parts), parts.result()?);
    let (is_high, sign_extends) = (parts.take(Hi), parts.take(Sx32));

    let operand = parts.operand()?;
    carries.fixed += u8::from(operand.negated);
    let flip = if operand.negated || operand.inverted { ALL } else { 0 };
    let (a, [b]) =
        (parts.word(Operand { inverted: false, ..operand }, 0)?, term(parts, &mut carries)?);
    let c = if parts.values_left() > 1 { parts.source()? } else { Source::ZERO };
    let (by, a, out) = ((parts.immediate()? % 32) as u8, parts.out.row(a), &mut *parts.out);
    let shifted = match (is_high, sign_extends) {
        (false, _) if carries == Carries::NONE && flip == 0 => {
            return Ok(MicroOp::ShiftAdd { to, a, b: out.row(b), by });
        }
        (false, _) => out.computed(|to| MicroOp::ShiftAdd { to, a, b: RowId::ZERO, by }),
        (true, true) => {
            out.computed(|to| MicroOp::ShiftSigned { to, from: a, by: 31.min(32 - by) })
        }
        (true, false) if by == 0 => out.row(c),
        (true, false) => {
            let high = out.row(c);
            out.computed(|to| MicroOp::Funnel { to, low: a, high, by: 32 - by })
        }
    };
    Ok(sum(parts, to, [Source::from(shifted).flipping(flip), b, Source::ZERO], carries))
}

/// From sm_120, IMNMX also takes 64 bits, and a second predicate that ptxas leaves false.
pub fn least_or_most(parts: &mut Lowering) -> Lowered<MicroOp> {
    let last = match parts.choose(&[(S64, true), (U64, false)]) {
        None => extreme(parts, None)?,
        Some(signed) => {
            let (to, least) = (parts.results::<2>()?, parts.condition(Condition::TRUE));
            let [a, b] = all(|_| parts.words().map(|words| parts.out.rows(words)))?;
            let [.., takes_a] = Flag::TEMPORARIES;
            let join =
                Join { connective: Connective::Xor, other: least, ..Join::into_flag(takes_a) };
            let test = Comparing { a, b, relation: Relation(Relation::GREATER), join };
            let compared = compare::long(parts, test, signed, None);
            parts.out.push(compared);
            let select =
                |n: usize| MicroOp::Select { to: to[n], a: a[n], b: b[n], first: takes_a.into() };
            parts.out.push(select(0));
            select(1)
        }
    };
    if parts.condition(Condition::FALSE) == Condition::FALSE { Ok(last) } else { unusual() }
}

/// Without a `first`, it has two operands.
pub fn extreme(parts: &mut Lowering, first: Option<First>) -> Lowered<MicroOp> {
    let packed = parts.choose(&[
        (S16x2, (16, true)),
        (U16x2, (16, false)),
        (S8x4, (8, true)),
        (U8x4, (8, false)),
    ]);
    let ((bits, signed), relu) = (packed.unwrap_or_else(|| (32, parts.signed())), parts.take(Relu));
    let (to, least, a) = (parts.result()?, parts.condition(Condition::TRUE), parts.source()?);
    let ([b], negated) = if first.is_none() { ([a], false) } else { parts.negatable()? };
    let form = |first| WordFunction::Extreme(Extreme { first, signed, relu, bits });
    let function = match first {
        None if !relu && packed.is_none() => WordFunction::MinMax { signed },
        Some(First::Sum) if negated => form(First::Difference),
        first => form(first.unwrap_or(First::Extreme)),
    };
    let c = parts.source()?;
    Ok(parts.out.lanewise_if(least, to, function, &[a, b, c]))
}

/// `VIADD`
pub fn add_two(parts: &mut Lowering) -> Lowered<MicroOp> {
    let function = if parts.take(B16x2) {
        return lanewise::<2>(parts, WordFunction::AddPacked { bits: 16 });
    } else if parts.take(U8x4) {
        WordFunction::AddPacked { bits: 8 }
    } else if parts.take(S32) && parts.take(Isat) {
        WordFunction::AddSaturating
    } else {
        parts.allow(&[B32]);
        return add(parts, 2);
    };
    let (to, [([a], minus_a), ([b], minus_b)]) = (parts.result()?, all(|_| parts.negatable())?);
    let terms = match (minus_a, minus_b) {
        (false, false) => [a, b, Source::ZERO],
        (false, true) => [a, Source::ZERO, b],
        (true, false) => [b, Source::ZERO, a],
        (true, true) => return unusual(),
    };
    Ok(parts.out.lanewise(to, function, &terms))
}

/// Of the next `N` operands.
pub fn lanewise<const N: usize>(parts: &mut Lowering, function: WordFunction) -> Lowered<MicroOp> {
    let (to, sources) = (parts.result()?, parts.sources::<N>()?);
    Ok(parts.out.lanewise(to, function, &sources))
}

pub fn dot_product(parts: &mut Lowering) -> Lowered<MicroOp> {
    let terms = parts.require(&[(Dot4a, 4), (Dot2a, 2)])?;
    let skipped = parts.choose(&[(Lo, 0), (Hi, 2)]).unwrap_or(0);
    let (left, right) = (parts.integer_or_int(), parts.integer_or_int());
    lanewise::<3>(parts, WordFunction::DotProduct { terms, skipped, left, right })
}

pub fn difference(parts: &mut Lowering) -> Lowered<MicroOp> {
    let signed = parts.signed();
    lanewise::<3>(parts, WordFunction::Difference { signed })
}

pub fn byte_differences(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (kind, accumulates) =
        (parts.integer().unwrap_or(Integer { bits: 8, signed: true }), parts.take(Acc));
    lanewise::<3>(parts, WordFunction::ByteDifferences { kind, accumulates })
}
