//! Atomic operations, done lane by lane from the lowest.

use super::convert::Integer;
use super::memory::{Address, HINTS};
use super::parts::{Lowered, Parts, unsupported};
use crate::emu::memory::Space;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, double};
use crate::emu::registers::{LANES, Sink, Source, lanes, mask};
use crate::emu::step::{Action, access};
use crate::isa::Modifier::{self, *};

/// From the value in memory and the two operands to the new value.
type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + std::marker::Sync>;

const OPERATIONS: [Modifier; 11] = [Add, Min, Max, Inc, Dec, And, Or, Xor, Exch, Cas, Cast];

pub fn update(parts: &mut Parts, space: Space) -> Lowered<Action> {
    parts.allow(HINTS);
    parts.allow(&[Rn, Spin]);
    let is_float = parts.has(F32);
    let counts = parts.take(Popc);
    let operation = parts.require(&OPERATIONS.map(|operation| (operation, operation)))?;
    let (update, wide) = if counts {
        (Box::new(|old: u64, _, _| old + 1) as Update, false)
    } else {
        meaning(parts, operation)?
    };
    parts.allow(&[B32]);
    let (done, result, address) = (parts.flag(), parts.results()?, Address::of(parts)?);
    let mut operand =
        || if parts.values_left() > 0 { parts.words() } else { Ok([Source::ZERO; 2]) };
    let operands = [operand()?, operand()?];
    Ok(access(move |registers, memory, active| {
        let (addresses, [b, c]) =
            (address.read(registers), operands.map(|operand| registers.read_wide(operand)));
        let mut results = [0; LANES];
        // Code that asks whether a generic atomic was done has a loop of its own for the other
        // spaces, in which floats are not flushed.
        let elsewhere = |lane: usize| space.resolve(addresses[lane]).0 != Space::Global;
        let declined = if done == Sink::DISCARD || !is_float { 0 } else { mask(elsewhere) };
        for lane in lanes(active & !declined) {
            let address = addresses[lane];
            memory.claim_turn(space, address)?;
            let old = if wide {
                let old = u64::from_le_bytes(memory.load(space, lane, address)?);
                memory.store(space, lane, address, update(old, b[lane], c[lane]).to_le_bytes())?;
                old
            } else {
                let old = u32::from_le_bytes(memory.load(space, lane, address)?).into();
                memory.store(
                    space,
                    lane,
                    address,
                    (update(old, b[lane], c[lane]) as u32).to_le_bytes(),
                )?;
                old
            };
            results[lane] = if operation == Cast { u64::from(old == b[lane]) } else { old };
        }
        registers.write_wide(result, active, results);
        registers.set(done, active, !declined);
        Ok(())
    }))
}

/// Also says whether it works on 64 bits.
fn meaning(parts: &mut Parts, operation: Modifier) -> Lowered<(Update, bool)> {
    if operation == Add && parts.take(F64) {
        return Ok((Box::new(|old, b, _| double::fused_nearest(old, double::ONE, b)), true));
    } else if operation == Add && parts.take(F32) {
        let mode = Mode { flush: parts.take(Ftz), ..Mode::plain(Format::F32) };
        return Ok((Box::new(move |old, b, _| mode.add(old as u32, b as u32).into()), false));
    } else if operation == Add
        && let Some(format) = parts.choose(&[(F16x2, Format::F16), (Bf16x2, Format::BF16)])
    {
        let half = move |a: u64, b: u64| {
            u64::from(Mode::plain(format).add(a as u32 & 0xffff, b as u32 & 0xffff))
        };
        return Ok((
            Box::new(move |old, b, _| half(old >> 16, b >> 16) << 16 | half(old, b)),
            false,
        ));
    }
    let bits = if parts.take(B64) { 64 } else { 32 };
    let kind = Integer::of(parts).unwrap_or(Integer { bits, signed: false });
    let update: Update = match operation {
        _ if kind.bits < 32 => return unsupported("atomics on less than a word"),
        Add => Box::new(|old, b, _| old.wrapping_add(b)),
        Min => Box::new(move |old, b, _| kind.value(old).min(kind.value(b)) as u64),
        Max => Box::new(move |old, b, _| kind.value(old).max(kind.value(b)) as u64),
        Inc => Box::new(|old, limit, _| if old >= limit { 0 } else { old + 1 }),
        Dec => Box::new(|old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
        And => Box::new(|old, b, _| old & b),
        Or => Box::new(|old, b, _| old | b),
        Xor => Box::new(|old, b, _| old ^ b),
        Exch => Box::new(|_, b, _| b),
        _ => Box::new(|old, expected, new| if old == expected { new } else { old }),
    };
    Ok((update, kind.bits == 64))
}
