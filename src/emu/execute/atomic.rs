//! Atomic operations.

use super::reduction::Reduction;
use super::{Surroundings, mbarrier};
use crate::emu::lanes::{LANES, Mask, mask, row};
use crate::emu::memory::{Addresses, Memory, View, resolve};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Integer, double, float_bits};
use crate::emu::op::{Atomic, LongSwap, Space, Update};
use crate::emu::registers::{Flag, Registers, RowId};
use crate::emu::stop::Stop;
use crate::emu::vectors::{Portable, Vectors, apart, settled};

#[inline]
pub fn run(
    v: impl Vectors,
    r: &mut Registers,
    around: &mut Surroundings,
    lanes: Mask,
    op: &Atomic,
    may_wait: bool,
) -> Result<(), Stop> {
    apart!(v, {
        let is_sole = matches!(around.memory.global, View::Sole(_));
        if (may_wait || is_sole) && reduce(v, r, around, lanes, op).is_some() {
            return Ok(());
        }
        apart!(v, fetch_and_update(v, r, &mut around.memory, lanes, op))
    })
}

/// Does it, or puts it off, if its result is not used and its lanes lie together.
#[inline(always)]
pub fn reduce(
    v: impl Vectors,
    r: &mut Registers,
    Surroundings { memory, put_off, .. }: &mut Surroundings,
    lanes: Mask,
    op: &Atomic,
) -> Option<()> {
    use Update::*;
    let Atomic { update, kind, operands: [[low, high], _], .. } = *op;
    let has_two_operands = matches!(update, CompareAndSwap | CompareAndStore | Transact { .. });
    if op.to != [RowId::DISCARD; 2] || has_two_operands {
        return None;
    }
    let stretch = Addresses::of(&op.address, r).stretch(v, lanes, (kind.bits / 8).into())?;
    let (reduction, values) = (Reduction { update, kind, lanes }, [r.row(low), r.row(high)]);
    match (resolve(op.space, stretch.start), &mut memory.global) {
        ((Space::Global, start), View::Speculative(view)) => {
            let can_wait = !put_off.is_full() && view.put_off(start, stretch.bytes);
            can_wait.then(|| put_off.push(reduction, &stretch, values))
        }
        ((space, _), _) if space != Space::Global && op.done != Flag::DISCARD => None,
        ((space, start), _) => {
            reduction.apply(
                v,
                memory.in_place(space, start, stretch.bytes)?,
                settled(&stretch.indices),
                values,
            );
            Some(())
        }
    }?;
    r.set(op.done, lanes, lanes);
    Some(())
}

#[inline(always)]
fn fetch_and_update(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Atomic,
) -> Result<(), Stop> {
    let addresses = Addresses::of(&op.address, r);
    let (b, c, mut olds) = (r.wide(op.operands[0]), r.wide(op.operands[1]), [0; LANES]);
    // Code that asks whether a generic atomic was done has a loop of its own for the other spaces,
    // in which floats are not flushed.
    let may_decline = op.done != Flag::DISCARD && matches!(op.update, Update::AddFloat { .. });
    let done =
        lanes & if may_decline { addresses.lanes_in(op.space, Space::Global) } else { lanes };
    if done != 0 {
        memory.claim_turn(op.space, done, &addresses)?;
        macro_rules! each_lane {
            ($word:ty, $update:expr) => {
                memory.update(v, op.space, done, &addresses, |lane, old| {
                    olds[lane] = <$word>::from_le_bytes(old).into();
                    (updated($update, op.kind, olds[lane], b[lane], c[lane]) as $word).to_le_bytes()
                })?
            };
        }
        // The commonest get loops of their own.
        match (op.kind.bits, op.update) {
            (64, update) => each_lane!(u64, update),
            (_, Update::Add) => each_lane!(u32, Update::Add),
            (_, Update::CompareAndStore) => each_lane!(u32, Update::CompareAndStore),
            (_, update) => each_lane!(u32, update),
        }
    }
    if op.update == Update::CompareAndStore {
        let stored = mask(|lane| olds[lane] == b[lane]);
        olds = row(|lane| u64::from(stored >> lane & 1));
    }
    r.write_wide(op.to, lanes, olds);
    r.set(op.done, lanes, done);
    Ok(())
}

pub fn swap_long(
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &LongSwap,
) -> Result<(), Stop> {
    let (addresses, mut olds) = (Addresses::of(&op.address, r), [[0; 4]; LANES]);
    memory.claim_turn(op.space, lanes, &addresses)?;
    memory.update::<16>(Portable, op.space, lanes, &addresses, |lane, old| {
        let words = |rows: [RowId; 4]| rows.map(|id| r.row(id)[lane]);
        olds[lane] = bytemuck::cast::<_, [[u8; 4]; 4]>(old).map(u32::from_le_bytes);
        let is_wanted = op.expected.is_none_or(|expected| words(expected) == olds[lane]);
        if is_wanted { bytemuck::cast(words(op.new).map(u32::to_le_bytes)) } else { old }
    })?;
    for (word, &to) in op.to.iter().enumerate() {
        r.write(to, lanes, olds.map(|old| old[word]));
    }
    Ok(())
}

#[inline(always)]
pub fn updated(update: Update, kind: Integer, old: u64, b: u64, c: u64) -> u64 {
    match update {
        Update::Add => old.wrapping_add(b),
        Update::AddFloat { flush } => {
            let mode = Mode { flush, ..Mode::plain(Format::F32) };
            let value = |bits: u64| f32::from_bits(mode.flushed(bits as u32));
            mode.flushed(float_bits(value(old) + value(b))).into()
        }
        Update::AddDouble => double::fused_nearest(old, double::ONE, b),
        Update::AddHalves(format) => {
            let half =
                |a: u64, b: u64| Mode::plain(format).add(a as u32 & 0xffff, b as u32 & 0xffff);
            (half(old >> 16, b >> 16) << 16 | half(old, b)).into()
        }
        Update::Count => old + 1,
        Update::Min => kind.value(old).min(kind.value(b)) as u64,
        Update::Max => kind.value(old).max(kind.value(b)) as u64,
        Update::Increment if old >= b => 0,
        Update::Increment => old + 1,
        Update::Decrement if old == 0 || old > b => b,
        Update::Decrement => old - 1,
        Update::And => old & b,
        Update::Or => old | b,
        Update::Xor => old ^ b,
        Update::Exchange => b,
        Update::CompareAndSwap | Update::CompareAndStore if old == b => c,
        Update::CompareAndSwap | Update::CompareAndStore => old,
        Update::Arrive => mbarrier::arrive(old),
        Update::Transact { leave } => mbarrier::transact(old, b as u32, c as u32, leave),
    }
}
