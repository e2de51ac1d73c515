//! The commonest atomic: floats are added to global memory, and nothing is read back.

use arrayvec::ArrayVec;

use super::Follower;
use super::blame::Deed;
use super::spaces::Spot;
use crate::emu::execute::updated;
use crate::emu::lanes::{LANES, Mask, Row, each, first, has, mask, row};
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

/// Room for the first lane that has an index, by the low bits of that.
pub struct Firsts([u8; 4096]);

impl Default for Firsts {
    fn default() -> Self {
        Self([0; _])
    }
}

/// Those of the lanes that may have the index of an earlier one.
#[inline(always)]
fn repeating(indices: &Row, Firsts(firsts): &mut Firsts) -> Mask {
    for n in (0..LANES).rev() {
        firsts[indices[n] as usize % firsts.len()] = n as u8;
    }
    let found = row(|n| firsts[indices[n] as usize % firsts.len()]);
    let found = settled(&found);
    mask(|n| found[n] != n as u8)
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
        if done == lanes {
            return;
        }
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
        let mut left = lanes & (!repeating(settled(&indices), &mut self.firsts) | 1 << first(lanes));
        if left.count_ones() <= FEW {
            return None;
        }
        let (start, indices) = (Spot::global(start), settled(&indices));
        *sums = row(|n| u32::from_le_bytes(olds[indices[n] as usize]));
        let words = v.add(*indices, v.splat(start.byte() as u32 / 4));
        let numbers = v.right(words, v.splat(WORDS.ilog2()));
        let (words, numbers) = (settled(&words), settled(&numbers));
        let (cells, mut pages) = (&mut self.result.cells, self.spaces.global.writer());
        // With all their sheets at hand, the lanes need no loop for each, whose end is hard to foresee.
        let (mut sheets, mut owners, mut lanes) = (ArrayVec::<_, LANES>::new(), [0; LANES], 0);
        while left != 0 {
            let group = left & v.equal(*numbers, v.splat(numbers[first(left)]));
            let number = start.page() + u64::from(numbers[first(left)]);
            if let Some(sheet) = pages.page(number).lend_only_sheet() {
                owners = v.select(group, v.splat(sheets.len() as u32), owners);
                sheets.push((number, sheet));
                lanes |= group;
            }
            left &= !group;
        }
        let owners = (lanes != 0).then_some(settled(&owners))?;
        for n in 0..LANES {
            cells.set(n, sheets[owners[n] as usize].1.at(words[n] as usize));
        }
        let (seal, known) = (Seal::new(deed.stamp, false), self.ledger.known_at(deed.stamp.place));
        let done = quick.add(&self.operands[0][0], &seal, known, lanes, sums, cells);
        for n in each(done) {
            sheets[owners[n] as usize].1.set(words[n] as usize, cells.at(n));
        }
        sheets.drain(..).for_each(|(number, sheet)| pages.page(number).take_back(sheet));
        Some(done)
    }
}
