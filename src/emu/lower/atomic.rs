//! Atomic operations.

use super::lowering::{Lowered, Lowering, all, unmodelled};
use super::memory::{HINTS, address};
use super::output::Source;
use crate::emu::number::{Format, Integer};
use crate::emu::op::{Atomic, MicroOp, Space, Update};
use crate::isa::Modifier::*;

pub fn update(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    parts.allow(HINTS);
    parts.allow(&[Rn, Spin]);
    let counts = parts.take(Popc);
    let named = parts.require(&[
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
    ])?;
    let (update, kind) =
        if counts { (Update::Count, Integer::UNSIGNED) } else { typed(parts, named)? };
    parts.allow(&[B32]);
    let (done, to, address) = (parts.flag(), parts.results()?, address(parts)?);
    let operands = all(|_| {
        let words = if parts.values_left() > 0 { parts.words()? } else { [Source::ZERO; 2] };
        Ok(parts.out.rows(words))
    })?;
    Ok(MicroOp::Atomic(Box::new(Atomic { update, to, done, address, space, operands, kind })))
}

fn typed(parts: &mut Lowering, update: Update) -> Lowered<(Update, Integer)> {
    let unsigned = |bits| Integer { bits, signed: false };
    if update == Update::Add {
        if parts.take(F64) {
            return Ok((Update::AddDouble, unsigned(64)));
        } else if parts.take(F32) {
            return Ok((Update::AddFloat { flush: parts.take(Ftz) }, unsigned(32)));
        } else if let Some(format) = parts.choose(&[(F16x2, Format::F16), (Bf16x2, Format::BF16)]) {
            return Ok((Update::AddHalves(format), unsigned(32)));
        }
    }
    let bits = if parts.take(B64) { 64 } else { 32 };
    match parts.integer().unwrap_or(unsigned(bits)) {
        Integer { bits: ..32, .. } => unmodelled("atomics on less than a word"),
        kind => Ok((update, kind)),
    }
}
