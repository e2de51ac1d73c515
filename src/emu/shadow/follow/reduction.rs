//! The commonest atomic: floats are added to global memory, and nothing is read back.

use super::Follower;
use super::blame::Deed;
use super::spaces::Spot;
use crate::emu::execute::updated;
use crate::emu::lanes::{LANES, Mask, NUMBERS, Row, each, first, has, row};
use crate::emu::memory::{Addresses, Memory, Stretch};
use crate::emu::op::{Atomic, Space};
use crate::emu::registers::Registers;
use crate::emu::shadow::file::{Cell, Plane, Sample, Seat};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::pages::{PAGE_BYTES, WORDS};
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
fn repeating(v: impl Vectors, indices: &Row, Firsts(firsts): &mut Firsts) -> Mask {
    for n in (0..LANES).rev() {
        firsts[indices[n] as usize % firsts.len()] = n as u8;
    }
    let found = row(|n| firsts[indices[n] as usize % firsts.len()].into());
    !v.equal(*settled(&found), NUMBERS)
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
        let left = lanes & (!repeating(v, settled(&indices), &mut self.firsts) | 1 << first(lanes));
        if left.count_ones() <= FEW {
            return None;
        }
        let start = Spot::global(start);
        let words = v.add(indices, v.splat(start.byte() as u32 / 4));
        let pages = v.right(words, v.splat(WORDS.ilog2()));
        (start.byte() + bytes <= 32 * PAGE_BYTES as usize).then_some(())?;
        let wanted = settled(&v.left(v.splat(1), pages)).iter().fold(0, |all, own| all | own);
        let mut sheets = self.spaces.global.writer().only_sheets(start.page(), wanted)?;
        let (words, cells) = (settled(&words), &mut self.result.cells);
        for (n, &word) in words.iter().enumerate() {
            cells.set(n, sheets[word as usize / WORDS % 32].as_ref()?.at(word as usize));
        }
        [*sums, ..] = v.gather::<4>(olds, indices);
        let (seal, known) = (Seal::new(deed.stamp, false), self.ledger.known_at(deed.stamp.place));
        let done = quick.add(&self.operands[0][0], &seal, known, left, sums, cells);
        for n in each(done) {
            sheets[words[n] as usize / WORDS % 32].as_mut()?.set(words[n] as usize, cells.at(n));
        }
        Some(done)
    }
}
