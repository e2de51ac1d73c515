//! Comparisons that set predicates.

use super::lowering::{Lowered, Lowering, all};
use super::output::Source;
use crate::emu::number::Format;
use crate::emu::op::{Comparing, Connective, Join, MicroOp, Relation};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::isa::Modifier::{self, *};

pub fn relation(parts: &mut Lowering) -> Lowered<Relation> {
    // In this order, the bits of a comparison's position are the orders for which it holds.
    const ALL: [Modifier; 16] =
        [F, Lt, Eq, Le, Gt, Ne, Ge, Num, Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T];
    parts.require(&std::array::from_fn::<_, 16, _>(|at| (ALL[at], Relation(at as u8))))
}

pub fn join(parts: &mut Lowering) -> Join {
    let named =
        parts.choose(&[(And, Connective::And), (Or, Connective::Or), (Xor, Connective::Xor)]);
    let (connective, other) = (named.unwrap_or(Connective::And), parts.condition(Condition::TRUE));
    Join { connective, other, flags: [parts.flag(), parts.flag()] }
}

/// Of a signed word.
pub fn with_zero(a: RowId, orders: u8, join: Join) -> MicroOp {
    let test = Comparing { a, b: RowId::ZERO, relation: Relation(orders), join };
    MicroOp::CompareIntegers { test, signed: true, tie: None }
}

pub fn non_zero(a: RowId, join: Join) -> MicroOp {
    with_zero(a, Relation::LESS | Relation::GREATER, join)
}

/// Writes `truth` where what `test` finds holds, and else zero.
pub fn to_register(
    parts: &mut Lowering,
    to: RowId,
    truth: u32,
    test: impl FnOnce(Flag) -> MicroOp,
) -> MicroOp {
    let [found, ..] = Flag::TEMPORARIES;
    parts.out.push(test(found));
    let a = parts.out.row(Source::immediate(truth));
    MicroOp::Select { to, a, b: RowId::ZERO, first: found.into() }
}

pub fn integers(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (relation, join, extended) = (relation(parts)?, join(parts), parts.take(Ex));
    let tie = extended.then_some(parts.condition(Condition::TRUE));
    if let Some(signed) = parts.choose(&[(S64, true), (U64, false)]) {
        let [a, b] = all(|_| parts.words().map(|words| parts.out.rows(words)))?;
        return Ok(long(parts, Comparing { a, b, relation, join }, signed, tie));
    }
    let (signed, [a, b]) = (parts.signed(), parts.rows()?);
    Ok(MicroOp::CompareIntegers { test: Comparing { a, b, relation, join }, signed, tie })
}

/// Of 64-bit integers, a word at a time.
pub fn long(
    parts: &mut Lowering,
    Comparing { a, b, relation, join }: Comparing<[RowId; 2]>,
    signed: bool,
    tie: Option<Condition>,
) -> MicroOp {
    let [low, ..] = Flag::TEMPORARIES;
    let word = |n: usize, join| Comparing { a: a[n], b: b[n], relation, join };
    let test = word(0, Join::into_flag(low));
    parts.out.push(MicroOp::CompareIntegers { test, signed: false, tie });
    MicroOp::CompareIntegers { test: word(1, join), signed, tie: Some(low.into()) }
}

/// FSET writes 1 or 0 to a register where FSETP writes predicates.
pub fn floats(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (relation, join, flush) = (relation(parts)?, join(parts), parts.take(Ftz));
    let (to, sources) = (parts.result()?, parts.floats()?);
    let truth = if parts.take(Bf) { Format::F32.one() } else { u32::MAX };
    parts.allow(&[Bm]);
    let [a, b] = parts.out.rows(sources);
    let test = |join| MicroOp::CompareFloats { test: Comparing { a, b, relation, join }, flush };
    if to == RowId::DISCARD {
        return Ok(test(join));
    }
    Ok(to_register(parts, to, truth, |found| test(Join { flags: [found, Flag::DISCARD], ..join })))
}

pub fn doubles(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (join, [a, b]) = (join(parts), parts.doubles()?.map(|source| parts.out.rows(source)));
    Ok(match parts.choose(&[(Min, true), (Max, false)]) {
        Some(least) => MicroOp::PickDouble { a, b, least, join },
        None => MicroOp::CompareDoubles(Comparing { a, b, relation: relation(parts)?, join }),
    })
}
