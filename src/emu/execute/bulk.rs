//! Bulk copies: of a run of bytes, or of a box of a tensor.

use std::ops::Range;

use super::{atomic, mbarrier};
use crate::emu::lanes::{Mask, each, first};
use crate::emu::memory::{Addresses, Memory, WINDOW_SIZE};
use crate::emu::number::Integer;
use crate::emu::op::{BulkCopy, Space, TensorCopy, TensorDirection, Update};
use crate::emu::registers::{Registers, RowId};
use crate::emu::stop::{Gap, Stop, Verb};
use crate::emu::tensor_map::TensorMap;

/// Is told of each access to global memory.
type Note<'a> = &'a mut dyn FnMut(Verb, Range<u64>);
type Place = (Space, u64);

/// Moves pieces of up to 16 bytes, for the lane that is blamed for a fault.
struct Mover<'a, 'm> {
    memory: &'a mut Memory<'m>,
    note: Note<'a>,
    lane: usize,
    size: u64,
}

impl Mover<'_, '_> {
    fn get(&mut self, (space, address): Place) -> Result<u128, Stop> {
        let Self { memory, lane, size, .. } = self;
        let value = match size {
            1 => u8::from_le_bytes(memory.load(space, *lane, address)?).into(),
            2 => u16::from_le_bytes(memory.load(space, *lane, address)?).into(),
            4 => u32::from_le_bytes(memory.load(space, *lane, address)?).into(),
            8 => u64::from_le_bytes(memory.load(space, *lane, address)?).into(),
            _ => u128::from_le_bytes(memory.load(space, *lane, address)?),
        };
        self.tell(Verb::Reads, (space, address));
        Ok(value)
    }

    fn put(
        &mut self,
        place: Place,
        given: u128,
        update: Option<(Update, Integer)>,
    ) -> Result<(), Stop> {
        let value = match update {
            Some((update, kind)) => combined(update, kind, self.get(place)?, given),
            None => given,
        };
        let (Self { memory, lane, size, .. }, (space, address)) = (&mut *self, place);
        match size {
            1 => memory.store(space, *lane, address, &(value as u8).to_le_bytes())?,
            2 => memory.store(space, *lane, address, &(value as u16).to_le_bytes())?,
            4 => memory.store(space, *lane, address, &(value as u32).to_le_bytes())?,
            8 => memory.store(space, *lane, address, &(value as u64).to_le_bytes())?,
            _ => memory.store(space, *lane, address, &value.to_le_bytes())?,
        }
        self.tell(Verb::Writes, place);
        Ok(())
    }

    fn tell(&mut self, verb: Verb, (space, address): Place) {
        if space == Space::Global {
            (self.note)(verb, address..address + self.size);
        }
    }

    /// Tells an mbarrier that so many bytes have come.
    fn complete(&mut self, barrier: u64, bytes: u64) -> Result<(), Stop> {
        let state = u64::from_le_bytes(self.memory.load(Space::Cluster, self.lane, barrier)?);
        let state = mbarrier::transact(state, 0, (bytes as u32).wrapping_neg(), false);
        self.memory.store(Space::Cluster, self.lane, barrier, &state.to_le_bytes())
    }
}

fn combined(update: Update, kind: Integer, old: u128, given: u128) -> u128 {
    let element = |at: u32| {
        let [old, given] =
            [old, given].map(|all| (all >> at) as u64 & u64::MAX >> (64 - kind.bits));
        u128::from(atomic::updated(update, kind, old, given, 0) & u64::MAX >> (64 - kind.bits))
            << at
    };
    (0..u128::BITS).step_by(kind.bits.into()).map(element).sum()
}

/// For each block that gets the bytes, what becomes of an address.
fn receivers(r: &Registers, listed: Option<RowId>) -> impl Iterator<Item = impl Fn(u64) -> u64> {
    each(listed.map_or(1, |ranks| r.row(ranks)[0])).map(move |rank| {
        move |address| listed.map_or(address, |_| rank as u64 * WINDOW_SIZE + address % WINDOW_SIZE)
    })
}

pub fn copy(
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &BulkCopy,
    note: Note,
) -> Result<(), Stop> {
    let (lane, size) = (first(lanes), u64::from(op.unit));
    let place = |(space, mode)| (space, Addresses::of(&mode, r).at(lane));
    let ((space, to), from) = (place(op.to), op.from.map(place));
    let (mut mover, bytes) =
        (Mover { memory, note, lane, size }, u64::from(r.row(op.count)[lane]) * size);
    for moved in receivers(r, op.receivers) {
        for at in (0..bytes).step_by(op.unit.into()) {
            let piece =
                from.map_or(Ok(0), |(space, from)| mover.get((space, from.wrapping_add(at))))?;
            mover.put((space, moved(to).wrapping_add(at)), piece, op.update)?;
        }
        op.barrier
            .map_or(Ok(()), |barrier| mover.complete(moved(r.row(barrier)[lane].into()), bytes))?;
    }
    Ok(())
}

/// What lies outside the tensor is loaded as zeros, and is not stored.
pub fn copy_box(
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &TensorCopy,
    note: Note,
) -> Result<(), Stop> {
    let (lane, mut words) = (first(lanes), [0; 16]);
    let (word, stop) = (|id: RowId| r.row(id)[lane], |gap| Stop::new(lane, gap));
    let start = Addresses::of(&op.map, r).at(lane);
    for (word, n) in words.iter_mut().zip(0..) {
        *word = u32::from_le_bytes(memory.load(Space::Global, lane, start.wrapping_add(4 * n))?);
    }
    let map = TensorMap::from_words(words).map_err(stop)?;
    if map.axes.len() != op.corner.len() {
        return Err(stop(Gap::Named("a copy with another number of axes than its map")));
    } else if map.box_bytes() > WINDOW_SIZE {
        return Err(stop(Gap::Named("a box that is larger than shared memory")));
    }
    let corner = Vec::from_iter(op.corner.iter().map(|&id| word(id) as i32));
    let (mut mover, tile) =
        (Mover { memory, note, lane, size: map.element.bytes() }, word(op.tile).into());
    match op.direction {
        TensorDirection::Load { barrier, receivers: listed } => {
            receivers(r, listed).try_for_each(|moved| {
                for (shared, global) in map.places(moved(tile), &corner) {
                    let element =
                        global.map_or(Ok(0), |global| mover.get((Space::Global, global)))?;
                    mover.put((Space::Cluster, shared), element, None)?;
                }
                mover.complete(moved(word(barrier).into()), map.box_bytes())
            })
        }
        TensorDirection::Store(named) => {
            let update = named.map(|named| map.element.update(named)).transpose().map_err(stop)?;
            map.places(tile, &corner).try_for_each(|(shared, global)| {
                let element = mover.get((Space::Shared, shared))?;
                global.map_or(Ok(()), |global| mover.put((Space::Global, global), element, update))
            })
        }
    }
}
