//! Lays out the host code of a section: its strands, its calls and its branches.
//!
//! That code ends by giving the micro-op that the interpreter must do next, as if it had done none
//! of that.

use std::mem::offset_of;
use std::ops::Range;

use iced_x86::Register::{self, AL, EAX, ECX, EDX, R8D, R9, R12, R13, R14, R14D, R15};
use iced_x86::Register::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};

use super::calls::{self, Callee};
use super::duties;
use super::encode::{EightLanes, FRAME_BYTES, MASKS, REGISTERS, encode, mask_of, test_of};
use super::formula::LaneSet;
use super::listing::{Jump, Label, Listing, VECTOR_BYTES, past, x64};
use super::plan::{Cell, Place, Plan, Planned, Ymm};
use super::strand::Weaver;
use crate::emu::escort::Duty;
use crate::emu::execute::Surroundings;
use crate::emu::lanes::Row;
use crate::emu::op::{Gathering, Guarded, MicroOp};
use crate::emu::registers::{Condition, Flag, RowId};

/// What the host's registers hold, of those that outlast a call.
pub const AROUND: Register = R12;
/// The marks, or the escort.
pub const WATCH: Register = R13;
pub const ACTIVE: Register = R14D;
const SAVED: [Register; 6] = [RBP, RBX, R12, R13, R14, R15];
/// The lanes of a micro-op that is no part of a strand. It is a callee's third argument.
pub const LANES: Register = EDX;

const ROW_BYTES: i32 = size_of::<Row>() as i32;
/// A strand of no more instructions is written out four times, and a longer one is a loop.
const MOST_UNROLLED: usize = 12;

pub struct Assembled {
    /// It starts with the function that goes to an entry.
    pub bytes: Vec<u8>,
    /// By micro-op: where its code starts, or 0 if it cannot be entered there.
    pub entries: Vec<u32>,
}

/// A way out to the interpreter.
struct Exit {
    label: Label,
    op: usize,
    /// The rows to put back first.
    kept: Vec<RowId>,
    /// Whether a hook has seen the micro-op.
    is_inspected: bool,
}

/// How a micro-op is done, with those that go with it.
enum Piece {
    Strand(Range<usize>, Plan),
    Branch { target: usize },
    Call(Callee),
}

struct Assembler<'a> {
    weaver: &'a Weaver<'a>,
    is_marking: bool,
    out: Listing,
    /// By micro-op.
    labels: Vec<Label>,
    exits: Vec<Exit>,
    end: Label,
}

pub fn section(weaver: &Weaver, is_marking: bool) -> Assembled {
    let mut out = Listing::new();
    let (labels, end) = (weaver.ops.iter().map(|_| out.label()).collect(), out.label());
    let mut assembler = Assembler { weaver, is_marking, out, labels, exits: Vec::new(), end };
    assembler.enter();
    let (mut entries, mut at) = (vec![0; weaver.ops.len()], 0);
    while at < weaver.ops.len() {
        let start = assembler.out.size() as u32;
        assembler.out.place(assembler.labels[at]);
        let end = assembler.piece(at);
        entries[at] = end.map_or(0, |_| start);
        at = end.unwrap_or(at + 1);
    }
    Assembled { bytes: assembler.finish(), entries }
}

impl<'a> Assembler<'a> {
    /// The start of an [`Entrance`](super::Entrance).
    fn enter(&mut self) {
        SAVED.into_iter().for_each(|own| x64!(self.out; Push_r64 own));
        self.out.find_constants();
        x64!(self.out;
            Mov_r64_rm64 RBP, RSP;
            And_rm64_imm8 RSP, -VECTOR_BYTES;
            Sub_rm64_imm32 RSP, FRAME_BYTES;
            Mov_r64_rm64 REGISTERS, RDI;
            Mov_r64_rm64 AROUND, RSI;
            Mov_r64_rm64 WATCH, RDX;
            Mov_r32_rm32 ACTIVE, ECX;
            Mov_rm32_r32 mask_of(LaneSet::Active), ECX;
            Mov_rm32_r32 mask_of(LaneSet::Live), R8D;
            Jmp_rm64 R9;
        );
    }

    fn finish(mut self) -> Vec<u8> {
        for Exit { label, op, kept, is_inspected } in std::mem::take(&mut self.exits) {
            self.out.place(label);
            for (number, id) in kept.into_iter().enumerate() {
                let from = Place::Memory(Cell::Kept(number));
                self.unroll(&[Planned::Load(Ymm(0), from), Planned::Store(Cell::Row(id), Ymm(0))]);
            }
            if is_inspected {
                duties::note_inspection(&mut self.out);
            }
            self.leave(op);
        }
        self.out.place(self.end);
        x64!(self.out; VEX_Vzeroupper; Mov_r64_rm64 RSP, RBP);
        SAVED.into_iter().rev().for_each(|own| x64!(self.out; Pop_r64 own));
        x64!(self.out; Retnq);
        self.out.finish()
    }

    fn leave(&mut self, op: usize) {
        x64!(self.out; Mov_r32_imm32 EAX, op as u32);
        self.out.jump(Jump::Always, self.end);
    }

    fn exit(&mut self, op: usize, kept: Vec<RowId>) -> Label {
        let (label, is_inspected) =
            (self.out.label(), matches!(self.duty(op), Some(Duty::Around(..))));
        self.exits.push(Exit { label, op, kept, is_inspected });
        label
    }

    fn duty(&self, at: usize) -> Option<&'a Duty> {
        self.weaver.duties.map(|all| &all[at])
    }

    fn choose(&self, at: usize) -> Option<Piece> {
        let Guarded { guard, op, .. } = &self.weaver.ops[at];
        if let Some(strand) = self.weaver.strand(at)
            && let Some(plan) = Plan::of(&strand)
        {
            return Some(Piece::Strand(strand.ops, plan));
        }
        match *op {
            MicroOp::Branch { target, when: Gathering::Any | Gathering::Unanimous } => {
                Some(Piece::Branch { target: target as usize })
            }
            _ => {
                let is_whole = *guard == Condition::TRUE && !self.weaver.is_partial;
                calls::callee(op, is_whole, self.weaver.duties.is_none()).map(Piece::Call)
            }
        }
    }

    /// Finds the [`LANES`], and goes to the next micro-op if there are none.
    fn guard(&mut self, at: usize) {
        let guard = self.weaver.ops[at].guard;
        x64!(self.out; Mov_r32_rm32 LANES, ACTIVE);
        if guard != Condition::TRUE {
            x64!(self.out; And_r32_rm32 LANES, test_of(guard));
            self.out.jump(Jump::IfZero, self.labels[at + 1]);
        }
    }

    /// Gives the micro-op after those that it took, or `None` if it left one to the interpreter.
    fn piece(&mut self, at: usize) -> Option<usize> {
        let (guarded, duty) = (&self.weaver.ops[at], self.duty(at));
        if let Some(&Duty::Instead(hook)) = duty {
            let exit = self.exit(at, Vec::new());
            self.guard(at);
            duties::call(&mut self.out, hook, guarded, at);
            self.out.jump(Jump::IfZero, exit);
            return Some(at + 1);
        }
        let Some(piece) = self.choose(at) else {
            self.guard(at);
            self.leave(at);
            return None;
        };
        let end = if let Piece::Strand(ops, _) = &piece { ops.end } else { at + 1 };
        if let Some(&Duty::Around(before, _)) = duty {
            self.guard(at);
            duties::save_lanes(&mut self.out);
            duties::call(&mut self.out, before, guarded, at);
            self.out.jump(Jump::UnlessZero, self.labels[end]);
        } else if let Some(all) = self.weaver.duties {
            let (exit, Weaver { ops, is_partial, .. }) = (self.exit(at, Vec::new()), self.weaver);
            duties::clear(&mut self.out, ops, all, at..end, *is_partial, exit);
        }
        match piece {
            Piece::Strand(ops, plan) => self.strand(ops, plan),
            Piece::Branch { target } => self.branch(at, target),
            Piece::Call(callee) => self.call(at, callee),
        }
        if let Some(&Duty::Around(_, Some(after))) = duty {
            duties::restore_lanes(&mut self.out);
            duties::call(&mut self.out, after, guarded, at);
        }
        Some(end)
    }

    fn mark(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end && self.is_marking {
            let place = past(WATCH, start as i32);
            if start + 4 <= end {
                x64!(self.out; Mov_rm32_imm32 place, 0x0101_0101);
                start += 4;
            } else {
                x64!(self.out; Mov_rm8_imm8 place, 1);
                start += 1;
            }
        }
    }

    fn mark_guarded(&mut self, ops: Range<usize>) {
        let mut at = ops.start;
        for alike in self.weaver.ops[ops].chunk_by(|a, b| a.guard == b.guard) {
            let (own, guard) = (at..at + alike.len(), alike[0].guard);
            at = own.end;
            if guard == Condition::TRUE {
                self.mark(own);
            } else {
                x64!(self.out; Test_rm32_r32 test_of(guard), ACTIVE; Setne_rm8 AL);
                own.for_each(|at| x64!(self.out; Or_rm8_r8 past(WATCH, at as i32), AL));
            }
        }
    }

    fn write_out(&mut self, instructions: &[Planned], lanes: EightLanes) {
        instructions.iter().for_each(|&planned| encode(&mut self.out, planned, lanes));
    }

    fn unroll(&mut self, instructions: &[Planned]) {
        for skipped in (0..ROW_BYTES).step_by(VECTOR_BYTES as usize) {
            self.write_out(instructions, (REGISTERS, skipped));
        }
    }

    fn strand(&mut self, ops: Range<usize>, Plan { instructions, masks, kept }: Plan) {
        if self.is_marking {
            self.mark_guarded(ops.clone());
        }
        if instructions.len() <= MOST_UNROLLED {
            self.unroll(&instructions);
        } else {
            let again = self.out.label();
            x64!(self.out; Mov_r64_rm64 RSI, REGISTERS);
            self.out.place(again);
            self.write_out(&instructions, (RSI, 0));
            x64!(self.out;
                Add_rm64_imm8 RSI, VECTOR_BYTES;
                Lea_r64_m RAX, past(REGISTERS, ROW_BYTES);
                Cmp_r64_rm64 RSI, RAX;
            );
            self.out.jump(Jump::UnlessZero, again);
        }
        if let Some(doubt) = masks.iter().position(Option::is_none) {
            let exit = self.exit(ops.start, kept);
            x64!(self.out; Test_rm32_r32 MASKS[doubt][0], ACTIVE);
            self.out.jump(Jump::UnlessZero, exit);
        }
        for (flag, [mask, _]) in masks.into_iter().zip(MASKS) {
            flag.into_iter().for_each(|flag| self.set(flag, mask));
        }
    }

    /// As [`Registers::set`](crate::emu::registers::Registers::set).
    fn set(&mut self, flag: Flag, mask: Register) {
        let [own, opposite] = [flag.into(), !Condition::from(flag)].map(test_of);
        if self.weaver.is_partial && flag.is_by_lane() {
            x64!(self.out;
                VEX_Andn_r32_r32_rm32 EAX, ACTIVE, own;
                And_r32_rm32 mask, ACTIVE;
                Or_r32_rm32 mask, EAX;
            );
        }
        x64!(self.out; Mov_rm32_r32 own, mask; Not_rm32 mask; Mov_rm32_r32 opposite, mask);
    }

    /// Where not all lanes take it, or the turn is over, it is left to the interpreter.
    fn branch(&mut self, at: usize, target: usize) {
        let exit = self.exit(at, Vec::new());
        let [from, to] = [at, target].map(|own| self.weaver.ops[own].instruction as i32);
        let [fuel, laps] = [offset_of!(Surroundings, fuel), offset_of!(Surroundings, laps)]
            .map(|own| past(AROUND, own as i32));
        self.guard(at);
        x64!(self.out; Cmp_r32_rm32 LANES, ACTIVE);
        self.out.jump(Jump::UnlessZero, exit);
        x64!(self.out; Mov_r64_rm64 RAX, fuel; Sub_rm64_imm32 RAX, from + 1);
        self.out.jump(Jump::UnlessPositive, exit);
        x64!(self.out; Mov_r32_rm32 ECX, laps; Sub_rm32_imm8 ECX, i32::from(target <= at));
        self.out.jump(Jump::UnlessPositive, exit);
        x64!(self.out; Add_rm64_imm32 RAX, to; Mov_rm64_r64 fuel, RAX; Mov_rm32_r32 laps, ECX);
        self.mark(at..at + 1);
        self.out.jump(Jump::Always, self.labels[target]);
    }

    fn call(&mut self, at: usize, callee: Callee) {
        let (exit, op) = (self.exit(at, Vec::new()), std::ptr::from_ref(&self.weaver.ops[at].op));
        self.guard(at);
        self.mark(at..at + 1);
        x64!(self.out;
            Mov_r64_rm64 RDI, REGISTERS;
            Mov_r64_rm64 RSI, AROUND;
            Mov_r64_imm64 RCX, op.expose_provenance() as u64;
            Mov_r64_imm64 RAX, callee as usize as u64;
            Call_rm64 RAX;
            Test_rm8_r8 AL, AL;
        );
        self.out.jump(Jump::IfZero, exit);
    }
}
