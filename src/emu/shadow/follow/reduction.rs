//! The commonest atomic: floats are added to global memory, and nothing is read back.

use arrayvec::ArrayVec;

use super::Follower;
use super::blame::Deed;
use super::spaces::Spot;
use crate::emu::execute::updated;
use crate::emu::lanes::{LANES, Mask, Row, each, first, has, row};
use crate::emu::memory::{Addresses, Memory, Stretch};
use crate::emu::op::{Atomic, Space};
use crate::emu::registers::Registers;
use crate::emu::shadow::file::{Cell, Plane, Sample, Seat};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::pages::WORDS;
use crate::emu::shadow::tag::{Kind, PlaceId, Seal};
use crate::emu::vectors::{Vectors, settled, widest};

/// So many lanes are quicker one by one.
const FEW: u32 = 3;

/// Those of the lanes that may have the index of an earlier one.
#[inline(always)]
fn repeating(indices: &Row) -> Mask {
    let (mut seen, mut repeating) = ([0u32; 64], 0);
    for (n, index) in indices.iter().enumerate() {
        let own = &mut seen[*index as usize / 32 % 64];
        repeating |= (*own >> (index % 32) & 1) << n;
        *own |= 1 << (index % 32);
    }
    repeating
}

impl Follower<'_> {
    #[inline(never)]
    pub(super) fn add_floats(
        &mut self,
        place: PlaceId,
        op: &Atomic,
        lanes: Mask,
        r: &Registers,
        memory: &mut Memory,
    ) {
        let ([[id, _], _], deed) = (op.operands, Deed::new(place, Kind::Float, Operation::Sum));
        self.warp.file.read(Seat::Float(id), lanes, r, &mut self.operands[0][0]);
        let (addresses, mut sums) = (Addresses::of(&op.address, r), [0; LANES]);
        let (own, from, into, at) = (&mut *self, &mut *memory, &mut sums, &addresses);
        let done = widest!(|v| own.add_at_once(v, deed, at, lanes, from, into)).unwrap_or(0);
        let (given, mut pages) = (&self.operands[0][0], self.spaces.global.writer());
        for n in each(lanes & !done) {
            let address = addresses.at(n);
            let earlier = (0..n).rev().find(|&own| has(lanes, own) && addresses.at(own) == address);
            let old = match earlier {
                Some(earlier) => sums[earlier],
                None if let Ok(bytes) = memory.load(Space::Global, n, address) => {
                    u32::from_le_bytes(bytes)
                }
                None => return,
            };
            sums[n] = updated(op.update, op.kind, old.into(), r.row(id)[n].into(), 0) as u32;
            let spot = Spot::global(address);
            let (page, byte) = (pages.page(spot.page()), spot.byte());
            let (a, b) = (given.at(n), page.sample(Kind::Float, byte, old.into()));
            let (real, truth) = (Kind::Float.widen(sums[n]), (a.truth.high + b.truth.high).into());
            let sum = self.ledger.conclude_sum(deed, [a, b], Sample { real, truth, ..a });
            page.set(Plane::Lower, byte / 4, sum.cell());
            page.set(Plane::Upper, byte / 4, Cell::default());
        }
    }

    /// For lanes that are the first at their address. Gives those for which it has filled in `sums`.
    #[inline(always)]
    fn add_at_once(
        &mut self,
        v: impl Vectors,
        deed: Deed,
        addresses: &Addresses,
        lanes: Mask,
        memory: &mut Memory,
        sums: &mut Row,
    ) -> Option<Mask> {
        let quick = self.ledger.quick.filter(|_| lanes.count_ones() > FEW)?;
        let Stretch { start, bytes, indices } = addresses.stretch(v, lanes, 4)?;
        let (olds, _) = memory.readable((Space::Global, start), bytes, 0..bytes)?.as_chunks();
        // Idle lanes have the index of the first, which must not count as repeating theirs.
        let mut left = lanes & (!repeating(settled(&indices)) | 1 << first(lanes));
        if left.count_ones() <= FEW {
            return None;
        }
        let (start, indices) = (Spot::global(start), settled(&indices));
        *sums = row(|n| u32::from_le_bytes(olds[indices[n] as usize]));
        let words = v.add(*indices, v.splat(start.byte() as u32 / 4));
        let numbers = v.right(words, v.splat(WORDS.ilog2()));
        let (words, numbers) = (settled(&words), settled(&numbers));
        let (cells, mut pages) = (&mut self.result.cells, self.spaces.global.writer());
        let (mut groups, mut lanes) = (ArrayVec::<_, LANES>::new(), 0);
        while left != 0 {
            let group = left & v.equal(*numbers, v.splat(numbers[first(left)]));
            let number = start.page() + u64::from(numbers[first(left)]);
            let page = pages.page(number);
            if page.sheet(Plane::Upper).is_none() {
                let sheet = page.sheet_mut(Plane::Lower);
                for n in each(group) {
                    cells.set(n, sheet.at(words[n] as usize));
                }
                groups.push((number, group));
                lanes |= group;
            }
            left &= !group;
        }
        let (seal, known) = (Seal::new(deed.stamp, false), self.ledger.known_at(deed.stamp.place));
        let done = quick.add(&self.operands[0][0], &seal, known, lanes, sums, cells);
        for (number, group) in groups {
            let sheet = pages.page(number).sheet_mut(Plane::Lower);
            for n in each(group & done) {
                sheet.set(words[n] as usize, cells.at(n));
            }
        }
        Some(done)
    }
}
