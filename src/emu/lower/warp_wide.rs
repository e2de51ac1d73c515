//! Instructions that look across the lanes of a warp, or at where the thread is.

use super::convert::Integer;
use super::map;
use super::parts::{Lowered, Parts, unsupported};
use crate::emu::memory::{LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};
use crate::emu::registers::{
    ALL, Condition, Identity, LANES, Row, Source, first, lanes, mask, row,
};
use crate::emu::step::{Action, compute};
use crate::isa::Modifier::*;
use crate::isa::{SpecialRegister, Value};

pub fn shuffle(parts: &mut Parts) -> Lowered<Action> {
    let mode = parts.require(&[Idx, Up, Down, Bfly].map(|mode| (mode, mode)))?;
    let (flag, result, sources) = (parts.flag(), parts.result()?, parts.sources()?);
    Ok(compute(move |registers, active| {
        let [values, by, shape] = sources.map(|source| registers.read(source));
        let partners = row(|lane| {
            let (own, by) = (lane as i32, by[lane] as i32 & 31);
            let (clamp, segment) = (shape[lane] as i32 & 31, shape[lane] as i32 >> 8 & 31);
            let limit = own & segment | clamp & !segment;
            let partner = match mode {
                Up => own - by,
                Down => own + by,
                Bfly => own ^ by,
                _ => own & segment | by & !segment,
            };
            (if mode == Up { partner >= limit } else { partner <= limit }).then_some(partner as u8)
        });
        registers.write(
            result,
            active,
            row(|lane| values[partners[lane].map_or(lane, usize::from)]),
        );
        registers.set(flag, active, mask(|lane| partners[lane].is_some()));
    }))
}

pub fn vote(parts: &mut Parts) -> Lowered<Action> {
    let mode = parts.require(&[All, Any, Eq].map(|mode| (mode, mode)))?;
    let (result, flag, condition) =
        (parts.result()?, parts.flag(), parts.condition(Condition::TRUE));
    Ok(compute(move |registers, active| {
        let ayes = active & registers.test(condition);
        let carried = match mode {
            All => ayes == active,
            Any => ayes != 0,
            _ => ayes == active || ayes == 0,
        };
        registers.write(result, active, [ayes; LANES]);
        registers.set(flag, active, if carried { ALL } else { 0 });
    }))
}

pub fn match_values(parts: &mut Parts) -> Lowered<Action> {
    let only_if_all = parts.require(&[(All, true), (Any, false)])?;
    parts.allow(&[U32, U64]);
    let (flag, result, source) = (parts.flag(), parts.result()?, parts.words()?);
    Ok(compute(move |registers, active| {
        let values = registers.read_wide(source);
        let peers = row(|lane| active & mask(|other| values[other] == values[lane]));
        let all = peers[first(active)] == active;
        registers.write(result, active, if only_if_all && !all { [0; LANES] } else { peers });
        registers.set(flag, active, if all { ALL } else { 0 });
    }))
}

pub fn reduce(parts: &mut Parts) -> Lowered<Action> {
    let operation =
        parts.choose(&[And, Or, Xor, Sum, Min, Max].map(|name| (name, name))).unwrap_or(And);
    let bias = if Integer::of(parts).is_some_and(|kind| kind.signed) { 1 << 31 } else { 0 };
    let (result, source) = (parts.result()?, parts.source()?);
    let join = move |a: u32, b: u32| match operation {
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Sum => a.wrapping_add(b),
        Min => (a ^ bias).min(b ^ bias) ^ bias,
        _ => (a ^ bias).max(b ^ bias) ^ bias,
    };
    Ok(compute(move |registers, active| {
        let values = registers.read(source);
        let total = lanes(active).map(|lane| values[lane]).reduce(join);
        registers.write(result, active, [total.unwrap_or(0); LANES]);
    }))
}

/// The predicate says that the lanes did not all hold the same value.
pub fn make_uniform(parts: &mut Parts) -> Lowered<Action> {
    let (flag, result, source) = (parts.flag(), parts.result()?, parts.source()?);
    Ok(compute(move |registers, active| {
        let values = registers.read(source);
        let chosen = values[first(active)];
        registers.write(result, active, [chosen; LANES]);
        registers.set(flag, active, mask(|lane| values[lane] != chosen));
    }))
}

pub fn special_register(parts: &mut Parts) -> Lowered<Action> {
    use SpecialRegister as Sr;
    const SHARED_WINDOW_LOW: u8 = 0x30;
    const LOCAL_WINDOW_LOW: u8 = 0x34;
    /// `-G` code traps if its stack pointer falls below this.
    const STACK_LIMIT: u8 = 0x37;
    parts.allow(&[B32, B64]);
    let results = parts.results()?;
    let found = parts
        .find(|value| if let Value::Special(register) = value { Some(register) } else { None });
    let identity =
        |identity: Identity| Ok(map(results[0], [Source::from(identity)], |[value]| value));
    let fixed = |values: Row| {
        Ok(compute(move |registers, active| {
            registers.write_wide(results, active, values.map(u64::from))
        }))
    };
    let clock = |shift: u32| {
        Ok(compute(move |registers, active| {
            const TICK: u64 = 1000;
            registers.clock += TICK;
            registers.write_wide(results, active, [registers.clock >> shift; LANES]);
        }))
    };
    match found.unwrap_or(Sr::ZERO) {
        Sr::TID_X => identity(Identity::ThreadX),
        Sr::TID_Y => identity(Identity::ThreadY),
        Sr::TID_Z => identity(Identity::ThreadZ),
        Sr::CTAID_X => identity(Identity::BlockX),
        Sr::CTAID_Y => identity(Identity::BlockY),
        Sr::CTAID_Z => identity(Identity::BlockZ),
        Sr::LANE_ID => fixed(row(|lane| lane as u32)),
        Sr::EQ_MASK => fixed(row(|lane| 1 << lane)),
        Sr::LT_MASK => fixed(row(|lane| !(ALL << lane))),
        Sr::LE_MASK => fixed(row(|lane| !(ALL << lane << 1))),
        Sr::GT_MASK => fixed(row(|lane| ALL << lane << 1)),
        Sr::GE_MASK => fixed(row(|lane| ALL << lane)),
        Sr::SHARED_WINDOW_HI => fixed([(SHARED_WINDOW >> 32) as u32; LANES]),
        Sr::LOCAL_WINDOW_HI => fixed([(LOCAL_WINDOW >> 32) as u32; LANES]),
        Sr::ZERO | Sr::CGA_CTA_ID | Sr::VIRTUAL_SM_ID => fixed([0; LANES]),
        Sr::VIRTUAL_ID => Ok(map(results[0], [Identity::Warp.into()], |[warp]| warp << 8)),
        Sr::CLOCK_LO | Sr::GLOBAL_TIMER_LO => clock(0),
        Sr::CLOCK_HI | Sr::GLOBAL_TIMER_HI => clock(32),
        other => match other.number() {
            SHARED_WINDOW_LOW | LOCAL_WINDOW_LOW => fixed([0; LANES]),
            STACK_LIMIT => fixed([STACK_TOP - parts.image.sizes.stack as u32; LANES]),
            _ => unsupported(other.to_string()),
        },
    }
}
