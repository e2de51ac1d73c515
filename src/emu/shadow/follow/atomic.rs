//! What changes memory in place: atomics, and the bulk copies, which can add as they go.
//!
//! The shadows are worked out before the micro-op runs, from the bits that it is about to find.

use arrayvec::ArrayVec;

use super::Follower;
use super::blame::Deed;
use super::spaces::Spot;
use crate::emu::execute::updated;
use crate::emu::lanes::{LANES, Mask, each};
use crate::emu::memory::{Addresses, Memory, WINDOW_SIZE, resolve};
use crate::emu::number::{Format, Integer};
use crate::emu::op::{
    Atomic, BulkCopy, LongSwap, Real, Space, TensorCopy, TensorDirection, Update,
};
use crate::emu::registers::{Flag, Registers, RowId};
use crate::emu::shadow::file::{Cell, PLANES, Sample};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::tag::{Kind, PlaceId};
use crate::emu::tensor_map::TensorMap;

/// The shadows of up to two words, each by plane.
type Words = [[Cell; 2]; 2];
type Place = (Space, u64);

fn bits_at(memory: &mut Memory, (space, address): Place, lane: usize, bytes: u64) -> Option<u64> {
    match bytes {
        2 => memory.load(space, lane, address).ok().map(|own| u16::from_le_bytes(own).into()),
        4 => memory.load(space, lane, address).ok().map(|own| u32::from_le_bytes(own).into()),
        _ => memory.load(space, lane, address).ok().map(u64::from_le_bytes),
    }
}

fn added(update: Update) -> Option<Kind> {
    match update {
        Update::AddFloat { .. } => Some(Kind::of(Real::Narrow(Format::F32))),
        Update::AddDouble => Some(Kind::Double),
        Update::AddHalves(format) => Some(Kind::of(Real::Narrow(format))),
        _ => None,
    }
}

impl Follower<'_> {
    fn held<const N: usize>(&self, rows: [RowId; N], lane: usize) -> [[Cell; 2]; N] {
        rows.map(|id| PLANES.map(|plane| self.warp.file.cell(id, plane, lane)))
    }

    fn hold(&mut self, rows: &[RowId], lane: usize, words: &[[Cell; 2]]) {
        for (&id, cells) in rows.iter().zip(words) {
            PLANES
                .into_iter()
                .for_each(|plane| self.warp.file.set_cell(id, plane, lane, cells[plane as usize]));
        }
    }

    fn words_at(&self, spot: Spot, bytes: u64) -> Words {
        match bytes {
            2 => [[self.half_at(spot), Cell::default()], Default::default()],
            4 => [self.word_at(spot), Default::default()],
            _ => [self.word_at(spot), self.word_at(Spot(spot.0 + 4))],
        }
    }

    fn set_words(&mut self, spot: Spot, words: &[[Cell; 2]]) {
        words.iter().zip(0..).for_each(|(&own, n)| self.set_word(Spot(spot.0 + 4 * n), own));
    }

    /// `bits` are those in memory, those that are added, and their sum.
    fn add_at(
        &mut self,
        place: PlaceId,
        kind: Kind,
        (spot, bytes): (Spot, u64),
        bits: [u64; 3],
        given: Words,
    ) {
        let (old, deed) = (self.words_at(spot, bytes), Deed::new(place, kind, Operation::Sum));
        for half in 0..if kind.is_short() { bytes as usize / 2 } else { 1 } {
            let sample = |bits: u64, [low, high]: Words| match kind {
                Kind::Double => Sample::of_double(bits, [low[0], high[0]]),
                _ => Sample::of(kind, (bits >> (16 * half)) as u32, low[half]),
            };
            let (a, b, real) = (
                sample(bits[1], given),
                sample(bits[0], old),
                sample(bits[2], Words::default()).real,
            );
            let truth = if kind == Kind::Double {
                a.truth + b.truth
            } else {
                (a.truth.high + b.truth.high).into()
            };
            let sum = self.ledger.conclude_sum(deed, [a, b], Sample { real, truth, ..a });
            self.page_mut(spot).set_sample(spot.byte() + 2 * half, sum);
        }
    }

    pub(super) fn atomic(
        &mut self,
        place: PlaceId,
        op: &Atomic,
        lanes: Mask,
        r: &Registers,
        memory: &mut Memory,
    ) {
        let (kind, bytes) = (added(op.update), u64::from(op.kind.bits / 8));
        if matches!(op.update, Update::AddFloat { .. })
            && op.space == Space::Global
            && op.to == [RowId::DISCARD; 2]
        {
            return self.add_floats(place, op, lanes, r, memory);
        }
        let has_shadows =
            op.operands.as_flattened().iter().any(|&own| self.warp.file.any(own) != 0);
        if kind.is_none() && !has_shadows && self.spaces.is_bare(op.space, &self.warp.stack) {
            return op.to.iter().for_each(|&own| self.warp.file.clear(own, lanes));
        }
        let (addresses, [b, c]) =
            (Addresses::of(&op.address, r).whole(), op.operands.map(|own| r.wide(own)));
        let may_decline = op.done != Flag::DISCARD && matches!(op.update, Update::AddFloat { .. });
        // What earlier lanes have left.
        let mut latest = ArrayVec::<(u64, u64), LANES>::new();
        for n in each(lanes) {
            let (spot, given) = (
                self.spaces.spot(op.space, n, addresses[n]),
                op.operands.map(|own| self.held(own, n)),
            );
            let mut olds = Words::default();
            let is_done = !may_decline || resolve(op.space, addresses[n]).0 == Space::Global;
            if is_done && (kind.is_some() || has_shadows || self.page(spot).is_some()) {
                let earlier = latest.iter().rfind(|own| own.0 == addresses[n]).map(|own| own.1);
                let Some(old) =
                    earlier.or_else(|| bits_at(memory, (op.space, addresses[n]), n, bytes))
                else {
                    return;
                };
                let new =
                    updated(op.update, op.kind, old, b[n], c[n]) & u64::MAX >> (64 - op.kind.bits);
                latest.push((addresses[n], new));
                olds = self.words_at(spot, bytes);
                let stored = match op.update {
                    Update::Exchange => given[0],
                    Update::CompareAndSwap | Update::CompareAndStore if old == b[n] => given[1],
                    _ if new == old => olds,
                    Update::Min | Update::Max => given[0],
                    _ => Words::default(),
                };
                match kind {
                    Some(kind) => {
                        self.add_at(place, kind, (spot, bytes), [old, b[n], new], given[0])
                    }
                    None => self.set_words(spot, &stored[..bytes as usize / 4]),
                }
            }
            self.hold(
                &op.to,
                n,
                &if op.update == Update::CompareAndStore { Words::default() } else { olds },
            );
        }
    }

    pub(super) fn swap_long(
        &mut self,
        op: &LongSwap,
        lanes: Mask,
        r: &Registers,
        memory: &mut Memory,
    ) {
        let (addresses, mut latest) =
            (Addresses::of(&op.address, r).whole(), ArrayVec::<(u64, [u32; 4]), LANES>::new());
        for n in each(lanes) {
            let (spot, words) =
                (self.spaces.spot(op.space, n, addresses[n]), |rows: [RowId; 4]| {
                    rows.map(|id| r.row(id)[n])
                });
            let earlier = latest.iter().rfind(|own| own.0 == addresses[n]).map(|own| own.1);
            let Some(old) = earlier
                .or_else(|| memory.load::<16>(op.space, n, addresses[n]).ok().map(bytemuck::cast))
            else {
                return;
            };
            let olds = [0, 4, 8, 12].map(|at| self.word_at(Spot(spot.0 + at)));
            if op.expected.is_none_or(|expected| words(expected) == old) {
                self.set_words(spot, &self.held(op.new, n));
                latest.push((addresses[n], words(op.new)));
            }
            self.hold(&op.to, n, &olds);
        }
    }

    /// Of a piece of up to 16 bytes.
    fn transfer(
        &mut self,
        place: PlaceId,
        to: Place,
        from: Option<Place>,
        bytes: u64,
        update: Option<(Update, Integer)>,
        memory: &mut Memory,
    ) {
        let spot = |this: &Self, (space, address): Place| this.spaces.spot(space, 0, address);
        let Some(((update, integer), from)) = update.zip(from) else {
            return self.copy_bytes(spot(self, to), from.map(|own| spot(self, own)), bytes);
        };
        let Some(kind) = added(update) else { return self.copy_bytes(spot(self, to), None, bytes) };
        let size = u64::from(integer.bits / 8).min(bytes);
        for at in (0..bytes).step_by(size as usize) {
            let [to, from] = [to, from].map(|(space, address)| (space, address.wrapping_add(at)));
            let [Some(old), Some(given)] = [to, from].map(|own| bits_at(memory, own, 0, size))
            else {
                return;
            };
            let bits = [old, given, updated(update, integer, old, given, 0)];
            self.add_at(
                place,
                kind,
                (spot(self, to), size),
                bits,
                self.words_at(spot(self, from), size),
            );
        }
    }

    pub(super) fn copy_bulk(
        &mut self,
        place: PlaceId,
        op: &BulkCopy,
        lane: usize,
        r: &Registers,
        memory: &mut Memory,
    ) {
        let start = |(space, mode)| (space, Addresses::of(&mode, r).at(lane));
        let ((space, to), from, unit) = (start(op.to), op.from.map(start), u64::from(op.unit));
        // Any more would fault.
        let bytes = (u64::from(r.row(op.count)[lane]) * unit).min(WINDOW_SIZE);
        for to in receivers(r, op.receivers, to) {
            for at in (0..bytes).step_by(op.unit.into()) {
                let from = from.map(|(space, from)| (space, from.wrapping_add(at)));
                self.transfer(place, (space, to.wrapping_add(at)), from, unit, op.update, memory);
            }
        }
    }

    pub(super) fn copy_box(
        &mut self,
        place: PlaceId,
        op: &TensorCopy,
        lane: usize,
        r: &Registers,
        memory: &mut Memory,
    ) {
        let start = Addresses::of(&op.map, r).at(lane);
        let words = std::array::from_fn(|n| {
            bits_at(memory, (Space::Global, start.wrapping_add(4 * n as u64)), lane, 4).unwrap_or(0)
                as u32
        });
        let map = TensorMap::from_words(words).ok();
        let Some(map) =
            map.filter(|own| own.axes.len() == op.corner.len() && own.box_bytes() <= WINDOW_SIZE)
        else {
            return;
        };
        let corner = Vec::from_iter(op.corner.iter().map(|&id| r.row(id)[lane] as i32));
        let (tile, bytes) = (r.row(op.tile)[lane].into(), map.element.bytes());
        match op.direction {
            TensorDirection::Load { receivers: listed, .. } => {
                for (shared, global) in
                    receivers(r, listed, tile).flat_map(|tile| map.places(tile, &corner))
                {
                    self.transfer(
                        place,
                        (Space::Cluster, shared),
                        global.map(|own| (Space::Global, own)),
                        bytes,
                        None,
                        memory,
                    );
                }
            }
            TensorDirection::Store(named) => {
                let update = named.and_then(|named| map.element.update(named).ok());
                for (shared, global) in map.places(tile, &corner) {
                    if let Some(global) = global {
                        self.transfer(
                            place,
                            (Space::Global, global),
                            Some((Space::Shared, shared)),
                            bytes,
                            update,
                            memory,
                        );
                    }
                }
            }
        }
    }
}

/// The address in each block that gets the bytes.
fn receivers(r: &Registers, listed: Option<RowId>, address: u64) -> impl Iterator<Item = u64> {
    each(listed.map_or(1, |ranks| r.row(ranks)[0])).map(move |rank| {
        listed.map_or(address, |_| rank as u64 * WINDOW_SIZE + address % WINDOW_SIZE)
    })
}
