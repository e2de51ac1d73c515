//! Atomic operations.

use super::compare;
use super::lowering::{Lowered, Lowering, all, unmodelled, unusual};
use super::memory::{HINTS, address, held};
use super::output::Source;
use crate::emu::number::{Format, Integer};
use crate::emu::op::{Atomic, Join, LongSwap, MicroOp, Space, Update};
use crate::emu::registers::{Flag, RowId};
use crate::isa::Modifier::*;

pub const LONG: Integer = Integer { bits: 64, signed: false };

pub fn operation(parts: &mut Lowering) -> Lowered<Update> {
    parts.require(&[
        (Add, Update::Add),
        (Min, Update::Min),
        (Max, Update::Max),
        (Inc, Update::Increment),
        (Dec, Update::Decrement),
        (And, Update::And),
        (Or, Update::Or),
        (Xor, Update::Xor),
        (Exch, Update::Exchange),
        (Cas, Update::CompareAndSwap),
        (Cast, Update::CompareAndStore),
        (Arrive, Update::Arrive),
    ])
}

pub fn update(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    parts.allow(HINTS);
    parts.allow(&[Rn, Spin]);
    let (counts, named) = (parts.take(Popc), operation(parts)?);
    if parts.take(B128) {
        return swap_long(parts, space, named);
    } else if let Some(vector) = vector(parts, named) {
        return update_each(parts, space, vector);
    }
    let (update, kind) =
        if counts { (Update::Count, Integer::UNSIGNED) } else { typed(parts, named)? };
    parts.allow(&[B32]);
    let (done, to, address) = (parts.flag(), parts.results()?, address(parts)?);
    let operands = all(|_| {
        let words = if parts.values_left() > 0 { parts.words()? } else { [Source::ZERO; 2] };
        Ok(parts.out.rows(words))
    })?;
    let atomic = Atomic { update, to, done, address, space, operands, kind };
    if space != Space::Shared || done == Flag::DISCARD {
        return Ok(MicroOp::Atomic(Box::new(atomic)));
    }
    // From sm_100, a predicate says whether `ATOMS.CAST` stored.
    let stored = parts.out.temporary();
    let atomic = Atomic { to: [stored, RowId::DISCARD], done: Flag::DISCARD, ..atomic };
    parts.out.push(MicroOp::Atomic(Box::new(atomic)));
    Ok(compare::non_zero(stored, Join::into_flag(done)))
}

pub fn typed(parts: &mut Lowering, update: Update) -> Lowered<(Update, Integer)> {
    if update == Update::Add {
        let halves = [
            (F16x2, Format::F16),
            (F16, Format::F16),
            (Bf16x2, Format::BF16),
            (Bf16, Format::BF16),
        ];
        if parts.take(F64) {
            return Ok((Update::AddDouble, LONG));
        } else if parts.take(F32) {
            return Ok((Update::AddFloat { flush: parts.take(Ftz) }, Integer::UNSIGNED));
        } else if let Some(format) = parts.choose(&halves) {
            return Ok((Update::AddHalves(format), Integer::UNSIGNED));
        }
    }
    let plain = if parts.take(B64) { LONG } else { Integer::UNSIGNED };
    match parts.integer().unwrap_or(plain) {
        Integer { bits: ..32, .. } => unmodelled("atomics on less than a word"),
        kind => Ok((update, kind)),
    }
}

/// What is done to each word of a vector, and how many there are.
fn vector(parts: &mut Lowering, named: Update) -> Option<(Update, usize)> {
    if named != Update::Add {
        return None;
    } else if let Some(words) = parts.choose(&[(F32x2, 2), (F32x4, 4)]) {
        return Some((Update::AddFloat { flush: parts.take(Ftz) }, words));
    }
    let [half, bfloat] = [Format::F16, Format::BF16].map(Update::AddHalves);
    parts.choose(&[
        (F16x4, (half, 2)),
        (F16x8, (half, 4)),
        (Bf16x4, (bfloat, 2)),
        (Bf16x8, (bfloat, 4)),
    ])
}

/// Only each element of a vector is atomic.
fn update_each(
    parts: &mut Lowering,
    space: Space,
    (update, words): (Update, usize),
) -> Lowered<MicroOp> {
    let (done, to, address) = (parts.flag(), parts.results::<4>()?, address(parts)?);
    let (address, values) = (held(parts, address), parts.words::<4>()?);
    let values = parts.out.rows(values);
    let word = |n: usize| {
        let (to, address) = ([to[n], RowId::DISCARD], address.plus(4 * n));
        let (operands, kind) = ([[values[n], RowId::ZERO], [RowId::ZERO; 2]], Integer::UNSIGNED);
        MicroOp::Atomic(Box::new(Atomic { update, to, done, address, space, operands, kind }))
    };
    (0..words - 1).for_each(|n| parts.out.push(word(n)));
    Ok(word(words - 1))
}

fn swap_long(parts: &mut Lowering, space: Space, named: Update) -> Lowered<MicroOp> {
    let (to, address) = (parts.results()?, address(parts)?);
    let mut next = || parts.words().map(|words| parts.out.rows(words));
    let (expected, new) = match named {
        Update::Exchange => (None, next()?),
        Update::CompareAndSwap => (Some(next()?), next()?),
        _ => return unusual(),
    };
    Ok(MicroOp::LongSwap(Box::new(LongSwap { to, address, space, expected, new })))
}
