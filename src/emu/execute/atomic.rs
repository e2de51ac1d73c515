//! Atomic operations.

use multiversion::multiversion;

use super::mbarrier;
use crate::emu::lanes::{LANES, Mask, mask};
use crate::emu::memory::{Addresses, Memory};
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Integer, double, float_bits};
use crate::emu::op::{Atomic, LongSwap, Space, Update};
use crate::emu::registers::{Flag, Registers, RowId};
use crate::emu::stop::Stop;

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn run(r: &mut Registers, memory: &mut Memory, lanes: Mask, op: &Atomic) -> Result<(), Stop> {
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
                memory.update(op.space, done, &addresses, |lane, old| {
                    olds[lane] = <$word>::from_le_bytes(old).into();
                    (updated($update, op.kind, olds[lane], b[lane], c[lane]) as $word).to_le_bytes()
                })?
            };
        }
        // The commonest get loops of their own.
        match (op.kind.bits, op.update) {
            (64, update) => each_lane!(u64, update),
            (_, Update::Add) => each_lane!(u32, Update::Add),
            (_, Update::AddFloat { flush: true }) => {
                each_lane!(u32, Update::AddFloat { flush: true })
            }
            (_, update) => each_lane!(u32, update),
        }
    }
    if op.update == Update::CompareAndStore {
        let stored = mask(|lane| olds[lane] == b[lane]);
        olds = std::array::from_fn(|lane| u64::from(stored >> lane & 1));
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
    memory.update::<16>(op.space, lanes, &addresses, |lane, old| {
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
