//! Branches, calls, convergence and barriers.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::parts::{Lowered, Obstacle, Parts, unsupported};
use crate::emu::image::Pc;
use crate::emu::registers::{ALL, Condition, Identity, LANES, Sink, Source, mask};
use crate::emu::step::{Action, AfterSync, BarrierKind, Control, Gathering, Reduction, compute};
use crate::isa::Modifier::*;
use crate::isa::{self, Instr, Offset, Reg, RegFile, Value};

const EVERY_LANE: Source = Source::immediate(ALL);

fn next(parts: &Parts) -> Pc {
    Pc { index: parts.pc.index + 1, ..parts.pc }
}

fn displacement(parts: &mut Parts) -> Option<i64> {
    parts.find(|value| if let Value::Displacement(bytes) = value { Some(bytes) } else { None })
}

fn target(parts: &mut Parts) -> Lowered<usize> {
    let offset = i64::from(next(parts).offset().bytes()) + displacement(parts).unwrap_or(0);
    let offset =
        u32::try_from(offset).map(Offset).ok().filter(|&at| parts.code.has_instruction_at(at));
    offset
        .map(Offset::index)
        .ok_or_else(|| Obstacle::Fault("its target is outside the code".into()))
}

pub fn branch(parts: &mut Parts, guard: Condition) -> Lowered<Action> {
    let (target, members) = (target(parts)?, parts.source_or(EVERY_LANE)?);
    let when = parts.choose(&[
        (U, Gathering::Unanimous),
        (Conv, Gathering::Converged(members)),
        (Div, Gathering::Diverged(members, guard)),
    ]);
    Ok(Control::Branch { target, when: when.unwrap_or(Gathering::Any) }.into())
}

/// Calls, returns and indirect branches all go to a sum of their operands.
pub fn jump(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[Rel, Abs, Noinc, Nodec]);
    let relative =
        displacement(parts).map(|bytes| next(parts).address().wrapping_add_signed(bytes));
    let absolute = parts
        .find(|value| if let Value::Immediate(address) = value { Some(address) } else { None });
    let offset = if parts.values_left() > 0 { parts.words()? } else { [Source::ZERO; 2] };
    Ok(Control::Jump { base: relative.or(absolute).unwrap_or(0), offset }.into())
}

pub fn program_counter(parts: &mut Parts) -> Lowered<Action> {
    let label = displacement(parts).map(|bytes| next(parts).address().wrapping_add_signed(bytes));
    let (result, address) = (parts.results()?, label.unwrap_or(parts.pc.address()));
    Ok(compute(move |registers, active| registers.write_wide(result, active, [address; LANES])))
}

/// A convergence register holds, for each lane, the lanes that it means to join.
fn convergence_register(parts: &mut Parts) -> Lowered<(Source, Sink)> {
    let reg: Option<Reg> =
        parts.find(
            |value| if let Value::Register(RegFile::Convergence, reg) = value { reg } else { None },
        );
    match reg {
        Some(_) => Ok((reg.into(), reg.into())),
        None => unsupported("this state of the branch unit"),
    }
}

pub fn note_lanes(parts: &mut Parts) -> Lowered<Action> {
    let (_, sink) = convergence_register(parts)?;
    displacement(parts);
    Ok(compute(move |registers, active| registers.write(sink, active, [active; LANES])))
}

pub fn converge(parts: &mut Parts) -> Lowered<Action> {
    convergence_register(parts).map(|(members, sink)| Control::Converge(members, sink).into())
}

pub fn leave_convergence(parts: &mut Parts) -> Lowered<Action> {
    let (members, sink) = convergence_register(parts)?;
    Ok(compute(move |registers, active| {
        registers.write(sink, ALL, registers.read(members.clearing(active)))
    }))
}

pub fn move_convergence(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[B32]);
    let (result, operand) = (parts.result()?, parts.operand()?);
    let source = parts.word(operand, 0)?;
    let cleared = match operand.value {
        Value::Register(RegFile::Convergence, reg) if parts.take(Clear) => reg.into(),
        _ => Sink::DISCARD,
    };
    Ok(compute(move |registers, active| {
        registers.write(result, active, registers.read(source));
        registers.write(cleared, active, [0; LANES]);
    }))
}

pub fn sync_warp(parts: &mut Parts, later: &[Option<Instr>]) -> Lowered<Action> {
    parts.allow(&[All]);
    let then = if parts.take(Collective) {
        let resume = target(parts)?;
        let region = later.iter().take(resume.saturating_sub(next(parts).index)).flatten();
        let words: Vec<_> = region.map(|instr| instr.word().0 & !isa::Control::MASK).collect();
        AfterSync::Collective { digest: FxBuildHasher.hash_one(words), resume }
    } else if parts.take(Exclusive) {
        AfterSync::Exclusive
    } else {
        AfterSync::Together
    };
    Ok(Control::WarpSync { members: parts.source_or(EVERY_LANE)?, then }.into())
}

pub fn barrier(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[DeferBlocking]);
    let vote = parts.condition(Condition::TRUE);
    let kind = match parts.choose(&[(Sync, BarrierKind::Sync), (Arv, BarrierKind::Arrive)]) {
        Some(kind) => kind,
        None => {
            parts.require(&[(Red, ())])?;
            let reduction = parts.require(&[
                (Popc, Reduction::Count),
                (And, Reduction::All),
                (Or, Reduction::Any),
            ])?;
            BarrierKind::Reduce(reduction, vote)
        }
    };
    Ok(Control::Barrier { id: parts.source()?, threads: parts.source_or(Source::ZERO)?, kind }
        .into())
}

pub fn barrier_result(parts: &mut Parts) -> Lowered<Action> {
    parts.require(&[(Result, ())])?;
    let (result, flag) = (parts.result()?, parts.flag());
    Ok(compute(move |registers, active| {
        let values = registers.read(Identity::Reduction.into());
        registers.write(result, active, values);
        registers.set(flag, active, mask(|lane| values[lane] != 0));
    }))
}

pub fn yield_turn(parts: &mut Parts) -> Lowered<Action> {
    parts.discard();
    Ok(Control::Yield.into())
}
