//! Integer arithmetic. A negated operand is its complement plus one, which shows in the carries.

use super::lowering::{Lowered, Lowering, all};
use super::output::Source;
use crate::emu::lanes::ALL;
use crate::emu::number::Integer;
use crate::emu::op::{Carries, Extreme, First, MicroOp, WordFunction};
use crate::emu::registers::{Condition, RowId};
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
    let (mut carries, to) = (carries(parts), parts.result()?);
    let terms = all(|n| if n < count { term(parts, &mut carries) } else { Ok([Source::ZERO]) })?;
    Ok(sum(parts, to, terms.map(|[word]| word), carries))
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

/// Without a `first`, it has two operands.
pub fn extreme(parts: &mut Lowering, first: Option<First>) -> Lowered<MicroOp> {
    let packed = parts.choose(&[(S16x2, true), (U16x2, false)]);
    let (signed, relu) = (packed.unwrap_or_else(|| parts.signed()), parts.take(Relu));
    let (to, least, a) = (parts.result()?, parts.condition(Condition::TRUE), parts.source()?);
    let ([b], negated) = if first.is_none() { ([a], false) } else { parts.negatable()? };
    let form =
        |first| WordFunction::Extreme(Extreme { first, signed, relu, in_halves: packed.is_some() });
    let function = match first {
        None if !relu && packed.is_none() => WordFunction::MinMax { signed },
        Some(First::Sum) if negated => form(First::Difference),
        first => form(first.unwrap_or(First::Extreme)),
    };
    let c = parts.source()?;
    Ok(parts.out.lanewise_if(least, to, function, &[a, b, c]))
}

pub fn add_two(parts: &mut Lowering) -> Lowered<MicroOp> {
    if parts.take(B16x2) { lanewise::<2>(parts, WordFunction::AddHalves) } else { add(parts, 2) }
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
