//! Branches, calls, convergence and barriers.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::compare;
use super::lowering::{Lowered, Lowering, unmodelled};
use super::output::Source;
use crate::emu::lanes::ALL;
use crate::emu::op::{AfterSync, BarrierKind, Diversion, Gathering, Join, MicroOp, Reduction};
use crate::emu::placement::code_address;
use crate::emu::registers::{Condition, Identity, RowId};
use crate::emu::stop::Cause;
use crate::isa::Modifier::{self, *};
use crate::isa::{Control, Instr, Offset, RegFile, Value};

/// What the compiler knows of how lanes will meet, which changes no result.
const PROMISES: &[Modifier] = &[Reliable, Reconvergent];

fn address_of(parts: &Lowering, index: usize) -> u64 {
    code_address(parts.code.id.index(), index)
}

fn displacement(parts: &mut Lowering) -> Option<i64> {
    parts.find(|value| if let Value::Displacement(bytes) = value { Some(bytes) } else { None })
}

fn label(parts: &mut Lowering) -> Option<u64> {
    displacement(parts).map(|bytes| address_of(parts, parts.index + 1).wrapping_add_signed(bytes))
}

/// The index of an instruction.
fn target(parts: &mut Lowering) -> Lowered<usize> {
    let offset = i64::from(Offset::of(parts.index + 1).bytes()) + displacement(parts).unwrap_or(0);
    let offset =
        u32::try_from(offset).map(Offset).ok().filter(|&at| parts.code.has_instruction_at(at));
    offset.map(Offset::index).ok_or(Cause::TargetOutside)
}

/// The lanes that the instruction lists, or else all.
fn members(parts: &mut Lowering) -> Lowered<RowId> {
    parts.source_or(Source::immediate(ALL)).map(|source| parts.out.row(source))
}

pub fn branch(parts: &mut Lowering, guard: Condition) -> Lowered<MicroOp> {
    let (target, uniform) = (target(parts)? as u32, parts.condition(Condition::TRUE));
    parts.out.narrow_guard(uniform);
    if parts.take(Any) {
        parts.require(&[(U, ())])?;
        parts.out.widen_guard();
        return Ok(MicroOp::Branch { target, when: Gathering::Any });
    }
    let when = match parts.choose(&[U, Conv, Div].map(|name| (name, name))) {
        Some(Conv) => Gathering::Converged(members(parts)?),
        Some(Div) => Gathering::Diverged(members(parts)?, guard),
        Some(_) => Gathering::Unanimous,
        None => Gathering::Any,
    };
    parts.source_or(Source::ZERO)?;
    Ok(MicroOp::Branch { target, when })
}

/// Calls, returns and indirect branches all go to a sum of their operands.
pub fn jump(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Rel, Abs, Noinc, Nodec]);
    let relative = label(parts);
    let absolute = parts
        .find(|value| if let Value::Immediate(address) = value { Some(address) } else { None });
    let offset = if parts.values_left() > 0 { parts.words()? } else { [Source::ZERO; 2] };
    Ok(Diversion::Jump { base: relative.or(absolute).unwrap_or(0), offset: parts.out.rows(offset) }
        .into())
}

pub fn program_counter(parts: &mut Lowering) -> Lowered<MicroOp> {
    let address = label(parts).unwrap_or(address_of(parts, parts.index));
    let (to, words) = (parts.results::<2>()?, [address as u32, (address >> 32) as u32]);
    Ok(parts.out.copy_all(to.into_iter().zip(words.map(Source::immediate))))
}

fn convergence_register(parts: &mut Lowering) -> Lowered<RowId> {
    let reg =
        parts.find(
            |value| if let Value::Register(RegFile::Convergence, reg) = value { reg } else { None },
        );
    reg.map_or_else(|| unmodelled("this state of the branch unit"), |reg| Ok(RowId::of(reg)))
}

pub fn note_lanes(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(PROMISES);
    displacement(parts);
    Ok(MicroOp::NoteLanes { to: convergence_register(parts)? })
}

pub fn converge(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(PROMISES);
    Ok(MicroOp::Converge { members: convergence_register(parts)? })
}

pub fn leave_convergence(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(PROMISES);
    Ok(MicroOp::Leave { members: convergence_register(parts)? })
}

pub fn move_convergence(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[B32]);
    let (to, operand) = (parts.result()?, parts.operand()?);
    let source = parts.word(operand, 0)?;
    let copy = parts.out.copy(to, source);
    Ok(match operand.value {
        Value::Register(RegFile::Convergence, Some(reg)) if parts.take(Clear) => {
            parts.out.push(copy);
            MicroOp::Copy { to: RowId::of(reg), from: RowId::ZERO }
        }
        _ => copy,
    })
}

pub fn sync_warp(parts: &mut Lowering, later: &[Option<Instr>]) -> Lowered<MicroOp> {
    parts.allow(&[All]);
    let then = if parts.take(Collective) {
        let resume = target(parts)?;
        let region = later.iter().take(resume.saturating_sub(parts.index + 1)).flatten();
        let words: Vec<_> =
            region.map(|instr| instr.word().with_control(Control::stalling(0)).0).collect();
        AfterSync::Collective {
            digest: FxBuildHasher.hash_one(words),
            resume: address_of(parts, resume),
        }
    } else if parts.take(Exclusive) {
        AfterSync::Exclusive
    } else {
        AfterSync::Together
    };
    Ok(Diversion::WarpSync { members: members(parts)?, then }.into())
}

pub fn barrier(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[DeferBlocking]);
    let vote = parts.condition(Condition::TRUE);
    let kind = match parts.choose(&[(Sync, BarrierKind::Sync), (Arv, BarrierKind::Arrive)]) {
        Some(kind) => kind,
        None => {
            parts.require(&[(Red, ())])?;
            let reductions =
                [(Popc, Reduction::Count), (And, Reduction::All), (Or, Reduction::Any)];
            BarrierKind::Reduce(parts.require(&reductions)?, vote)
        }
    };
    let (id, threads) = (parts.source()?, parts.source_or(Source::ZERO)?);
    // One register as both operands has the count in its high half.
    let shift = if id == threads && id.as_immediate().is_none() { 16 } else { 0 };
    let [id, threads] = parts.out.rows([id, threads]);
    Ok(Diversion::Barrier { id, threads, shift, kind }.into())
}

pub fn barrier_result(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.require(&[(Result, ())])?;
    let (to, from) = (parts.result()?, Identity::Reduction.into());
    parts.out.push(MicroOp::Copy { to, from });
    Ok(compare::non_zero(from, Join::into_flag(parts.flag())))
}

pub fn yield_turn(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.discard();
    Ok(Diversion::Yield.into())
}
