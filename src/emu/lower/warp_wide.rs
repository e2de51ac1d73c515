//! Instructions that look across the lanes of a warp, or at where the thread is.

use super::lowering::{Lowered, Lowering};
use super::output::Source;
use crate::emu::lanes::ALL;
use crate::emu::memory::{LOCAL_WINDOW, SHARED_WINDOW, STACK_TOP};
use crate::emu::op::{Ballot, Collective, Fold, MicroOp, Partner, Table};
use crate::emu::registers::{Condition, Flag, Identity, RowId};
use crate::emu::stop::Gap;
use crate::isa::Modifier::{
    All, And, Any, B32, B64, Bfly, Broadcast, Down, Eq, Fill, Idx, Max, Min, Or, Sum, U32, U64, Up,
    Xor,
};
use crate::isa::{SpecialRegister, Value};

pub fn shuffle(parts: &mut Lowering) -> Lowered<MicroOp> {
    let partner = parts.require(&[
        (Idx, Partner::Indexed),
        (Up, Partner::Up),
        (Down, Partner::Down),
        (Bfly, Partner::Butterfly),
    ])?;
    let (flag, to, [values, by, shape]) = (parts.flag(), parts.result()?, parts.rows()?);
    Ok(MicroOp::AcrossLanes(Collective::Shuffle { to, flag, values, by, shape, partner }))
}

pub fn vote(parts: &mut Lowering) -> Lowered<MicroOp> {
    let rule = parts.require(&[(All, Ballot::All), (Any, Ballot::Any), (Eq, Ballot::Unanimous)])?;
    let (to, flag, condition) = (parts.result()?, parts.flag(), parts.condition(Condition::TRUE));
    Ok(MicroOp::AcrossLanes(Collective::Vote { to, flag, condition, rule }))
}

pub fn match_values(parts: &mut Lowering) -> Lowered<MicroOp> {
    let only_if_all = parts.require(&[(All, true), (Any, false)])?;
    parts.allow(&[U32, U64]);
    let (flag, to, words) = (parts.flag(), parts.result()?, parts.words()?);
    Ok(MicroOp::AcrossLanes(Collective::Match {
        to,
        flag,
        values: parts.out.rows(words),
        only_if_all,
    }))
}

pub fn reduce(parts: &mut Lowering) -> Lowered<MicroOp> {
    let folds = [
        (And, Fold::And),
        (Or, Fold::Or),
        (Xor, Fold::Xor),
        (Sum, Fold::Sum),
        (Min, Fold::Min),
        (Max, Fold::Max),
    ];
    let fold = parts.choose(&folds).unwrap_or(Fold::And);
    let signed = parts.integer().is_some_and(|kind| kind.signed);
    let (to, [values]) = (parts.result()?, parts.rows()?);
    Ok(MicroOp::AcrossLanes(Collective::Reduce { to, values, fold, signed }))
}

pub fn elect(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (flag, to, candidates) = (parts.flag(), parts.result()?, parts.condition(Condition::TRUE));
    Ok(MicroOp::AcrossLanes(Collective::Elect { to, flag, candidates }))
}

pub fn make_uniform(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Fill, Broadcast]);
    let (flag, to, [values]) = (parts.flag(), parts.result()?, parts.rows()?);
    let uniform = |flag| MicroOp::AcrossLanes(Collective::MakeUniform { to, flag, values });
    if !parts.take(Or) {
        return Ok(uniform(flag));
    }
    let [differs, ..] = Flag::TEMPORARIES;
    parts.out.push(uniform(differs));
    let outputs = [flag, Flag::DISCARD].map(|flag| (flag, Table::A_OR_B));
    Ok(MicroOp::PredicateLogic { inputs: [flag.into(), differs.into(), Condition::TRUE], outputs })
}

pub fn special_register(parts: &mut Lowering) -> Lowered<MicroOp> {
    use SpecialRegister as Sr;
    const SHARED_WINDOW_LOW: u8 = 0x30;
    const LOCAL_WINDOW_LOW: u8 = 0x34;
    /// `-G` code traps if its stack pointer falls below this.
    const STACK_LIMIT: u8 = 0x37;
    /// Picks one of two sets of the driver's words, for a launch that allows two sizes of cluster.
    const CLUSTER_CHOICE: u8 = 0x8a;
    parts.allow(&[B32, B64]);
    let to = parts.results()?;
    let found = parts
        .find(|value| if let Value::Special(register) = value { Some(register) } else { None });
    let stack = parts.image.kernel.stack as u32;
    // The lanes below one's own or, shifted by one, up to it.
    let mut lower_lanes = |by| {
        let (a, b) = (Identity::LaneBit.into(), parts.out.row(Source::immediate(ALL)));
        Source::from(parts.out.computed(|to| MicroOp::ShiftAdd { to, a, b, by }))
    };
    let source = match found.unwrap_or(Sr::ZERO) {
        Sr::TID_X => Identity::ThreadX.into(),
        Sr::TID_Y => Identity::ThreadY.into(),
        Sr::TID_Z => Identity::ThreadZ.into(),
        Sr::CTAID_X => Identity::BlockX.into(),
        Sr::CTAID_Y => Identity::BlockY.into(),
        Sr::CTAID_Z => Identity::BlockZ.into(),
        Sr::LANE_ID => Identity::Lane.into(),
        Sr::EQ_MASK => Identity::LaneBit.into(),
        Sr::LT_MASK => lower_lanes(0),
        Sr::LE_MASK => lower_lanes(1),
        Sr::GT_MASK => lower_lanes(1).flipping(ALL),
        Sr::GE_MASK => lower_lanes(0).flipping(ALL),
        Sr::SHARED_WINDOW_HI => Source::immediate((SHARED_WINDOW >> 32) as u32),
        Sr::LOCAL_WINDOW_HI => Source::immediate((LOCAL_WINDOW >> 32) as u32),
        Sr::CGA_CTA_ID => Identity::Rank.into(),
        Sr::ZERO | Sr::VIRTUAL_SM_ID => Source::ZERO,
        Sr::VIRTUAL_ID => {
            let (a, b) = (Identity::Warp.into(), RowId::ZERO);
            parts.out.computed(|to| MicroOp::ShiftAdd { to, a, b, by: 8 }).into()
        }
        Sr::CLOCK_LO | Sr::GLOBAL_TIMER_LO => return Ok(MicroOp::Clock { to, shift: 0 }),
        Sr::CLOCK_HI | Sr::GLOBAL_TIMER_HI => return Ok(MicroOp::Clock { to, shift: 32 }),
        other => match other.number() {
            SHARED_WINDOW_LOW | LOCAL_WINDOW_LOW | CLUSTER_CHOICE => Source::ZERO,
            STACK_LIMIT => Source::immediate(STACK_TOP - stack),
            _ => return Err(Gap::SpecialRegister(other).into()),
        },
    };
    Ok(parts.out.copy_all(to.into_iter().zip([source, Source::ZERO])))
}
