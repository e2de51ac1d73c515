//! mbarriers, and the copies and stores that report to them. Each is complete at once.

use super::atomic::{self, LONG};
use super::compare;
use super::lowering::{Lowered, Lowering, unusual};
use super::memory::{self, HINTS, address};
use super::output::Source;
use crate::emu::op::{
    AddressMode, Atomic, BitCount, BulkCopy, Diversion, Join, Load, MicroOp, Relation, Space,
    Store, Table, TensorCopy, TensorDirection, Update, Width, WordFunction,
};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::isa::Modifier::*;
use crate::isa::{Address, Bank, Generation, Op, Value};

const ONE: Source = Source::immediate(1);

/// So many threads arrive, and so many more bytes are expected.
fn transaction(parts: &mut Lowering, address: AddressMode, counts: [Source; 2]) -> Atomic {
    Atomic {
        update: Update::Transact { leave: false },
        to: [RowId::DISCARD; 2],
        done: Flag::DISCARD,
        address,
        space: Space::Cluster,
        operands: parts.out.rows(counts).map(|count| [count, RowId::ZERO]),
        kind: LONG,
    }
}

fn fewer(bytes: u32) -> Source {
    Source::immediate(bytes.wrapping_neg())
}

/// `SYNCS`
pub fn barrier(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Trans64]);
    match parts.require(&[Arrive, Phasechk, Exch, Cctl].map(|name| (name, name)))? {
        Arrive => arrive(parts),
        Phasechk => test_phase(parts),
        Exch => memory::store(parts, Space::Shared),
        _ => {
            parts.discard();
            Ok(MicroOp::Nothing)
        }
    }
}

fn arrive(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (to @ [low, _], address, given) = (parts.results()?, address(parts)?, parts.source()?);
    let counts = match parts.choose(&[A1t0, A0t1, A0tr, A0tx, Art0].map(|name| (name, name))) {
        None => [ONE, given],
        Some(A1t0) => [ONE, Source::ZERO],
        Some(Art0) => [given, Source::ZERO],
        Some(A0t1) => [Source::ZERO, ONE],
        Some(A0tr) => [Source::ZERO, given],
        Some(_) => {
            let terms = parts.out.rows([given.flipping(u32::MAX), Source::ZERO, Source::ZERO]);
            [Source::ZERO, parts.out.computed(|to| MicroOp::Add { to, terms, plus: 1 }).into()]
        }
    };
    let update = Update::Transact { leave: parts.take(Optout) };
    let space = if parts.take(Red) { Space::Cluster } else { Space::Shared };
    let arrival = Atomic { update, to, space, ..transaction(parts, address, counts) };
    let arrival = MicroOp::Atomic(Box::new(arrival));
    if !parts.take(Tmask) {
        return Ok(arrival);
    }
    // The low word then lists the lanes whose arrivals the high one lacks. Here it lacks none.
    parts.out.push(arrival);
    Ok(MicroOp::Copy { to: low, from: RowId::ZERO })
}

/// Whether the phase differs from the operand's sign. Lanes that must wait let others run.
fn test_phase(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Trywait]);
    let (flag, address, [given]) = (parts.flag(), address(parts)?, parts.rows()?);
    let state = parts.out.computed(|high| {
        MicroOp::Load(Load {
            to: [RowId::DISCARD, high, RowId::DISCARD, RowId::DISCARD],
            address,
            space: Space::Shared,
            width: Width { bytes: 8, signed: false },
            wanted: Condition::TRUE,
            volatile: true,
        })
    });
    let (operands, table) = ([state, given, RowId::ZERO], Table::A_XOR_B);
    let change = parts.out.computed(|to| MicroOp::Logic { to, operands, table });
    let [.., waits] = Flag::TEMPORARIES;
    let join = Join { flags: [flag, waits], ..Join::into_flag(flag) };
    parts.out.push(compare::with_zero(change, Relation::LESS, join));
    parts.out.narrow_guard(waits.into());
    Ok(Diversion::Yield.into())
}

/// `ARRIVES`: the thread's `cp.async` copies are done.
pub fn after_copies(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[Ldgstsbar, B64]);
    let is_early = parts.image.kernel.target.generation < Generation::Sm90;
    let (update, counts) = match parts.choose(&[(Arvcnt, true), (Transcnt, false)]) {
        None if is_early => (Update::Arrive, [Source::ZERO; 2]),
        None => return unusual(),
        Some(true) => (Update::Transact { leave: false }, [ONE, Source::ZERO]),
        Some(false) => (Update::Transact { leave: false }, [Source::ZERO, fewer(1)]),
    };
    let address = address(parts)?;
    let arrival = Atomic { update, space: Space::Shared, ..transaction(parts, address, counts) };
    Ok(MicroOp::Atomic(Box::new(arrival)))
}

/// The pair of registers in the address of `STAS` and `REDAS`: where the data goes, and its mbarrier.
fn destination(parts: &mut Lowering) -> Lowered<[AddressMode; 2]> {
    match address(parts)? {
        AddressMode { base, uniform: [RowId::ZERO, RowId::ZERO], offset: 0, .. } => {
            Ok(base.map(AddressMode::at))
        }
        _ => unusual(),
    }
}

fn complete(parts: &mut Lowering, barrier: AddressMode, bytes: u8) -> MicroOp {
    MicroOp::Atomic(Box::new(transaction(parts, barrier, [Source::ZERO, fewer(bytes.into())])))
}

/// `STAS`
pub fn store(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (width, [address, barrier], words) =
        (memory::width(parts), destination(parts)?, parts.words()?);
    let from = parts.out.rows(words);
    parts.out.push(MicroOp::Store(Store { from, address, space: Space::Cluster, width }));
    Ok(complete(parts, barrier, width.bytes))
}

/// `REDAS`
pub fn reduce(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (update, kind) = atomic::operation(parts).and_then(|named| atomic::typed(parts, named))?;
    let ([address, barrier], words) = (destination(parts)?, parts.words()?);
    let operands = [parts.out.rows(words), [RowId::ZERO; 2]];
    let reduction =
        Atomic { update, kind, operands, ..transaction(parts, address, [Source::ZERO; 2]) };
    parts.out.push(MicroOp::Atomic(Box::new(reduction)));
    Ok(complete(parts, barrier, kind.bits / 8))
}

fn next_address(parts: &mut Lowering) -> Option<Address> {
    parts.find(|value| if let Value::Address(address) = value { Some(address) } else { None })
}

fn skip_cache_policy(parts: &mut Lowering) {
    next_address(parts);
}

/// The upper half of the operand lists the blocks of a multicast.
fn receivers(parts: &mut Lowering, operand: Source) -> Option<RowId> {
    let low = parts.take(Multicast).then(|| parts.out.row(operand))?;
    Some(parts.out.computed(|to| MicroOp::Funnel { to, low, high: RowId::ZERO, by: 16 }))
}

/// `UBLKCP` and `UBLKRED`. After a shared destination comes its mbarrier.
pub fn bulk_copy(parts: &mut Lowering, reduces: bool) -> Lowered<MicroOp> {
    let mut is_shared = || parts.require(&[(G, false), (S, true)]);
    let (to_shared, from_shared) = (is_shared()?, is_shared()?);
    parts.allow(HINTS);
    parts.allow(&[Rn]);
    let named = reduces.then(|| atomic::operation(parts)).transpose()?;
    let update = named.map(|named| atomic::typed(parts, named)).transpose()?;
    let (to, from, size) = (address(parts)?, address(parts)?, parts.source()?);
    skip_cache_policy(parts);
    let count = parts.out.row(size.clearing(0xffff << 16));
    Ok(MicroOp::BulkCopy(Box::new(BulkCopy {
        to: match to_shared {
            true => (Space::Cluster, AddressMode::at(to.uniform[0])),
            false => (Space::Global, to),
        },
        from: Some((if from_shared { Space::Shared } else { Space::Global }, from)),
        count,
        unit: 16,
        barrier: to_shared.then_some(to.uniform[1]),
        receivers: receivers(parts, size),
        update,
    })))
}

/// `UMEMSETS`
pub fn bulk_zeros(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.require(&[(B64, ())])?;
    let (to, [RowId::ZERO, count]) = ((Space::Shared, address(parts)?), parts.rows()?) else {
        return unusual();
    };
    let (from, barrier, receivers, update) = (None, None, None, None);
    Ok(MicroOp::BulkCopy(Box::new(BulkCopy {
        to,
        from,
        count,
        unit: 8,
        barrier,
        receivers,
        update,
    })))
}

/// `UTMALDG`, `UTMASTG` and `UTMAREDG`. One run of registers holds the address in shared memory, the
/// mbarrier of a load, and the corner.
pub fn tensor_copy(parts: &mut Lowering, op: Op) -> Lowered<MicroOp> {
    let axes = parts.require(&[(Dim1, 1), (Dim2, 2), (Dim3, 3), (Dim4, 4), (Dim5, 5)])?;
    let (first, map) = (next_address(parts).and_then(|run| run.uniform), address(parts)?);
    skip_cache_policy(parts);
    let row = |n| parts.register(first, n).map(|row| row.unwrap_or(RowId::ZERO));
    let (tile, barrier, skipped) = (row(0)?, row(1)?, 1 + usize::from(op == Op::Utmaldg));
    let corner = (skipped..skipped + axes).map(row).collect::<Lowered<_>>()?;
    let direction = match op {
        Op::Utmaldg => {
            let listed = parts.source_or(Source::ZERO)?;
            TensorDirection::Load { barrier, receivers: receivers(parts, listed) }
        }
        Op::Utmaredg => TensorDirection::Store(Some(atomic::operation(parts)?)),
        _ => TensorDirection::Store(None),
    };
    Ok(MicroOp::TensorCopy(Box::new(TensorCopy { map, tile, corner, direction })))
}

/// `UGETNEXTWORKID` asks to take over the work of a cluster that has not started. That may always
/// fail, and here it does, with an answer of 16 zeros.
pub fn refuse_more_work(parts: &mut Lowering) -> Lowered<MicroOp> {
    let ([to, barrier], _) = (address(parts)?.uniform, address(parts)?);
    let receivers = if parts.require(&[(Broadcast, true), (Selfcast, false)])? {
        let Some(offset) = parts.image.kernel.driver.blocks_in_cluster() else { return unusual() };
        let (blocks, all) =
            (parts.constant(Bank::Numbered(0), offset as i32)?, parts.out.temporary());
        let listed = parts.out.lanewise(
            all,
            WordFunction::FieldMask(BitCount::Clamped),
            &[Source::ZERO, blocks],
        );
        parts.out.push(listed);
        Some(all)
    } else {
        None
    };
    let (to, count, barrier) =
        ((Space::Cluster, AddressMode::at(to)), parts.out.row(ONE), Some(barrier));
    Ok(MicroOp::BulkCopy(Box::new(BulkCopy {
        to,
        from: None,
        count,
        unit: 16,
        barrier,
        receivers,
        update: None,
    })))
}
