//! Moves, logic, shifts and bit fields.

use super::compare;
use super::integer::lanewise;
use super::lowering::{Lowered, Lowering, all, unmodelled, unusual};
use super::output::Source;
use crate::emu::op::{BitCount, Connective, Join, MicroOp, Relation, Shift, Table, WordFunction};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::isa::Modifier::*;
use crate::isa::{Reg, RegFile, Value};

pub fn copy(parts: &mut Lowering) -> Lowered<MicroOp> {
    const WHOLE_QUAD: Source = Source::immediate(0xf);
    parts.allow(&[B64, Spill]);
    let (to, words) = (parts.results::<2>()?, parts.words::<2>()?);
    if parts.source_or(WHOLE_QUAD)? != WHOLE_QUAD {
        return unmodelled("a move to part of a quad");
    }
    Ok(parts.out.copy_all(to.into_iter().zip(words)))
}

pub fn select(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (is_long, first) = (parts.take(B64), parts.condition(Condition::TRUE));
    let (to, a, b) = (parts.results::<2>()?, parts.words::<2>()?, parts.words::<2>()?);
    let word = |parts: &mut Lowering, n: usize| {
        let [a, b] = parts.out.rows([a[n], b[n]]);
        MicroOp::Select { to: to[n], a, b, first }
    };
    if is_long {
        let high = word(parts, 1);
        parts.out.push(high);
    }
    Ok(word(parts, 0))
}

/// `RPCMOV`, with which ptxas parks a register for a moment.
pub fn park(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[B32]);
    let half = parts.find(|value| match value {
        Value::Keyword(RpcLo) => Some(RowId::PARKING[0]),
        Value::Keyword(RpcHi) => Some(RowId::PARKING[1]),
        _ => None,
    });
    let half = half.map_or_else(unusual, Ok)?;
    let (to, from) = if parts.values_left() > 0 {
        (half, parts.source()?)
    } else {
        (parts.result()?, half.into())
    };
    Ok(parts.out.copy(to, from))
}

/// The predicate is whether the result is not zero, joined with another.
pub fn logic(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Lut]);
    let (flag, to, operands) = (parts.flag(), parts.result()?, parts.rows()?);
    let (table, other) = (Table(parts.immediate()? as u8), parts.condition(Condition::FALSE));
    let connective = if parts.take(Pand) { Connective::And } else { Connective::Or };
    let logic = MicroOp::Logic { to, operands, table };
    if flag == Flag::DISCARD {
        return Ok(logic);
    }
    // Even the row that takes discarded results holds one for this long.
    parts.out.push(logic);
    Ok(compare::non_zero(to, Join { connective, other, ..Join::into_flag(flag) }))
}

pub fn predicate_logic(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Lut]);
    let inputs = all(|n| {
        let Some(value) = parts.sign()? else { return Ok(parts.condition(Condition::FALSE)) };
        let (value, is_negative) = (parts.out.row(value), Flag::TEMPORARIES[n]);
        parts.out.push(compare::with_zero(value, Relation::LESS, Join::into_flag(is_negative)));
        Ok(is_negative.into())
    })?;
    let outputs = all(|_| Ok((parts.flag(), Table(parts.immediate()? as u8))))?;
    Ok(MicroOp::PredicateLogic { inputs, outputs })
}

/// One word of `high:low`, shifted.
pub fn funnel_shift(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (left, wraps) = (parts.require(&[(L, true), (R, false)])?, parts.take(W));
    let shift = Shift {
        left,
        wraps,
        kind: parts.integer_or_int(),
        kept: if parts.take(Hi) { 32 } else { 0 },
    };
    parts.allow(&[C, Lo]);
    let (to, sources @ [low, by, high]) = (parts.result()?, parts.sources()?);
    let Some(by) = by.as_immediate().map(|by| shift.amount(by) as i32) else {
        return Ok(parts.out.lanewise(to, WordFunction::Shift(shift), &sources));
    };
    // The bit of the operands at which the result starts.
    let start = i32::from(shift.kept) + if left { -by } else { by };
    let [low, high] = parts.out.rows([low, high]);
    let funnel = |low, high| MicroOp::Funnel { to, low, high, by: start.rem_euclid(32) as u8 };
    Ok(match start {
        -32..0 => funnel(RowId::ZERO, low),
        0..32 => funnel(low, high),
        32.. if shift.kind.signed => {
            MicroOp::ShiftSigned { to, from: high, by: 31.min(start - 32) as u8 }
        }
        32..64 => funnel(high, RowId::ZERO),
        _ => MicroOp::Copy { to, from: RowId::ZERO },
    })
}

pub fn permute(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Idx]);
    let patterns = parts.choose(&[
        (F4e, [0x3210, 0x4321, 0x5432, 0x6543]),
        (B4e, [0x5670, 0x6701, 0x7012, 0x0123]),
        (Rc8, [0x0000, 0x1111, 0x2222, 0x3333]),
        (Ecl, [0x3210, 0x3211, 0x3222, 0x3333]),
        (Ecr, [0x0000, 0x1110, 0x2210, 0x3210]),
        (Rc16, [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    lanewise::<3>(parts, WordFunction::Permute(patterns))
}

pub fn leading_one(parts: &mut Lowering) -> Lowered<MicroOp> {
    let function = WordFunction::LeadingOne { signed: parts.signed(), as_shift: parts.take(Sh) };
    lanewise::<1>(parts, function)
}

fn bit_count(parts: &mut Lowering) -> BitCount {
    parts.choose(&[(W, BitCount::Wrapped), (C, BitCount::Clamped)]).unwrap_or(BitCount::Clamped)
}

pub fn field_mask(parts: &mut Lowering) -> Lowered<MicroOp> {
    let function = WordFunction::FieldMask(bit_count(parts));
    lanewise::<2>(parts, function)
}

pub fn extend(parts: &mut Lowering) -> Lowered<MicroOp> {
    let function = WordFunction::Extend { count: bit_count(parts), signed: parts.signed() };
    lanewise::<2>(parts, function)
}

fn predicate_file(parts: &mut Lowering) -> [Flag; 7] {
    let file =
        parts.find(|value| if let Value::Predicates(file) = value { Some(file) } else { None });
    std::array::from_fn(|number| {
        Flag::of(Reg::new(file.unwrap_or(RegFile::Predicate), number as u16))
    })
}

pub fn pack_predicates(parts: &mut Lowering) -> Lowered<MicroOp> {
    let predicates = predicate_file(parts).map(Condition::from);
    let shift = parts.choose(&[(B0, 0), (B1, 8), (B2, 16), (B3, 24)]).unwrap_or(0);
    let (to, [rest, wanted]) = (parts.result()?, parts.rows()?);
    Ok(MicroOp::PackPredicates { to, rest, wanted, shift, predicates })
}

pub fn unpack_predicates(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (predicates, ([packed, _], shift), [wanted]) =
        (predicate_file(parts), parts.selected()?, parts.rows()?);
    Ok(MicroOp::UnpackPredicates { from: parts.out.row(packed), wanted, shift, predicates })
}
