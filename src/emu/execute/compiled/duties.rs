//! The code that does an escort's duties.

use std::mem::offset_of;
use std::ops::Range;

use iced_x86::Register::{AL, ECX, R8, R9D, RAX, RCX, RDI, RDX, RSI};

use super::assemble::{ACTIVE, AROUND, LANES, WATCH};
use super::encode::{REGISTERS, saved_lanes, test_of};
use super::listing::{Jump, Label, Listing, past, x64};
use crate::emu::escort::{Clearing, Duty, Escort};
use crate::emu::execute::Surroundings;
use crate::emu::op::Guarded;
use crate::emu::registers::{Condition, RowId};

fn word_of(id: RowId) -> iced_x86::MemoryOperand {
    past(RDX, (id.index() * size_of::<u64>()) as i32)
}

/// Gives `RAX` both bits of each active lane in which that holds.
fn both_bits(out: &mut Listing, guard: Condition) {
    x64!(out; Mov_r32_rm32 ECX, ACTIVE);
    if guard != Condition::TRUE {
        x64!(out; And_r32_rm32 ECX, test_of(guard));
    }
    x64!(out; VEX_Rorx_r64_rm64_imm8 RAX, RCX, 32; Or_r64_rm64 RAX, RCX);
}

/// For micro-ops that are about to run together, and in which no guard is written before it is read.
///
/// If they then go to the interpreter after all, it clears the same bits, and needs none of them.
pub fn clear(
    out: &mut Listing,
    ops: &[Guarded],
    duties: &[Duty],
    range: Range<usize>,
    is_partial: bool,
    exit: Label,
) {
    let (mut bare, mut permits, mut cleared) = (Vec::new(), Vec::new(), Vec::new());
    for (Guarded { guard, .. }, duty) in ops[range.clone()].iter().zip(&duties[range]) {
        let Duty::Clears(Clearing { bare: operands, permit, rows }) = duty else { continue };
        let is_clear =
            |id| cleared.contains(&(Condition::TRUE, id)) || cleared.contains(&(*guard, id));
        add_new(&mut bare, operands.iter().copied().filter(|&id| !is_clear(id)));
        add_new(&mut permits, *permit);
        let rows = Vec::from_iter(rows.iter().filter(|&&id| !is_clear(id)).map(|&id| (*guard, id)));
        cleared.extend(rows);
    }
    if !permits.is_empty() {
        x64!(out; Mov_r64_rm64 RDX, past(WATCH, offset_of!(Escort, permits) as i32));
    }
    for permit in permits {
        x64!(out; Cmp_rm8_imm8 past(RDX, permit as i32), 0);
        out.jump(Jump::IfZero, exit);
    }
    if bare.is_empty() && cleared.is_empty() {
        return;
    }
    x64!(out; Mov_r64_rm64 RDX, past(WATCH, offset_of!(Escort, table) as i32));
    if let Some((&first, others)) = bare.split_first() {
        x64!(out; Mov_r64_rm64 RSI, word_of(first));
        others.iter().for_each(|&id| x64!(out; Or_r64_rm64 RSI, word_of(id)));
        both_bits(out, Condition::TRUE);
        x64!(out; Test_rm64_r64 RSI, RAX);
        out.jump(Jump::UnlessZero, exit);
    }
    let mut kept_for = None;
    for (guard, id) in cleared {
        if guard == Condition::TRUE && !(is_partial && id.is_by_lane()) {
            x64!(out; Mov_rm64_imm32 word_of(id), 0);
            continue;
        }
        if kept_for.replace(guard) != Some(guard) {
            both_bits(out, guard);
            x64!(out; Not_rm64 RAX);
        }
        if id.is_by_lane() {
            x64!(out; And_rm64_r64 word_of(id), RAX);
        } else {
            // It is written for all lanes if any runs the micro-op.
            x64!(out; Cmp_rm32_imm8 ECX, 1; Sbb_r64_rm64 RSI, RSI; And_rm64_r64 word_of(id), RSI);
        }
    }
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for own in more {
        if !all.contains(&own) {
            all.push(own);
        }
    }
}

/// Calls a [`Hook`](crate::emu::escort::Hook) for the [`LANES`], and tests what it gives.
pub fn call(out: &mut Listing, hook: usize, guarded: &Guarded, at: usize) {
    x64!(out;
        Mov_r64_rm64 RDI, REGISTERS;
        Lea_r64_m RSI, past(AROUND, offset_of!(Surroundings, memory) as i32);
        Mov_r64_imm64 RCX, std::ptr::from_ref(guarded).expose_provenance() as u64;
        Mov_r64_rm64 R8, past(WATCH, offset_of!(Escort, observer) as i32);
        Mov_r32_imm32 R9D, at as u32;
        Mov_r64_imm64 RAX, hook as u64;
        Call_rm64 RAX;
        Test_rm8_r8 AL, AL;
    );
}

/// A call and a strand change the [`LANES`], and the micro-op may change its own guard.
pub fn save_lanes(out: &mut Listing) {
    x64!(out; Mov_rm32_r32 saved_lanes(), LANES);
}

pub fn restore_lanes(out: &mut Listing) {
    x64!(out; Mov_r32_rm32 LANES, saved_lanes());
}

/// Keeps the interpreter from showing the observer its first micro-op again.
pub fn note_inspection(out: &mut Listing) {
    x64!(out; Mov_rm8_imm8 past(AROUND, offset_of!(Surroundings, is_inspected) as i32), 1);
}
