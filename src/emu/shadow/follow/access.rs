//! Loads, stores and copies.

use super::Follower;
use super::moves::modify;
use super::spaces::{Spot, next_group};
use crate::emu::lanes::{ALL, LANES, Mask, Row, each, first, row};
use crate::emu::memory::{Addresses, Memory};
use crate::emu::observer::Event;
use crate::emu::op::{BankId, Diversion, Fixed, Load, MicroOp, SharedCopy, Space, Store};
use crate::emu::placement::{Callee, callee};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::code::Step;
use crate::emu::shadow::file::{Cell, Cells, PLANES, Plane};
use crate::emu::shadow::pages::{Page, WORDS};
use crate::emu::shadow::tag::{Kind, Tag};
use crate::emu::vectors::{Vectors, widest};

/// `printf` takes up to 32 arguments of eight bytes.
const PRINTED_WORDS: u64 = 32;

/// The word of the first lane, if each of the others has the one so far after that of the last.
#[inline(always)]
fn run_of(words: &Row, step: usize) -> Option<usize> {
    let wanted = |n: usize| words[0] + (n * step) as u32;
    let strays = (0..LANES).fold(0, |strays, n| strays | words[n] ^ wanted(n));
    (strays == 0).then_some(words[0] as usize).filter(|&start| start + step * LANES <= WORDS)
}

impl Follower<'_> {
    #[inline(never)]
    pub(super) fn access(&mut self, step: &Step, event: Event, r: &Registers, memory: &mut Memory) {
        let lanes = event.lanes;
        match &event.guarded.op {
            MicroOp::Load(op) => self.load_apart(op, lanes, r),
            MicroOp::Store(op) => widest!(self.store(op, lanes, r)),
            &MicroOp::Fetch { to, constant } => self.fetch(to, lanes, constant),
            MicroOp::LoadConstant(op) => {
                self.clear_results(step, event);
                if let Some(start) = self.bank_with_shadows(op.bank) {
                    let (indices, lanes) = (r.row(op.index), op.to[0].written(lanes));
                    let spots = row(|n| {
                        Spot::global(start + u64::from(indices[n].wrapping_add_signed(op.offset)))
                    });
                    self.gather_apart(&op.to, op.width.bytes, lanes, &spots);
                }
            }
            MicroOp::CopyToShared(op) => self.copy_to_shared(op, lanes, r),
            MicroOp::Atomic(op) => self.atomic(step.place, op, lanes, r, memory),
            MicroOp::LongSwap(op) => self.swap_long(op, lanes, r, memory),
            MicroOp::BulkCopy(op) => self.copy_bulk(step.place, op, first(lanes), r, memory),
            MicroOp::TensorCopy(op) => self.copy_box(step.place, op, first(lanes), r, memory),
            MicroOp::Matrix(op) if lanes == ALL => self.matrix(step, op, r, memory),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn page(&self, spot: Spot) -> Option<&Page> {
        self.spaces.page(spot, &self.warp.stack)
    }

    #[inline(always)]
    pub(super) fn page_mut(&mut self, spot: Spot) -> &mut Page {
        self.spaces.page_mut(spot, &mut self.warp.stack)
    }

    pub(super) fn word_at(&self, spot: Spot) -> [Cell; 2] {
        PLANES.map(|plane| {
            self.page(spot).map_or(Cell::default(), |page| page.cell(plane, spot.byte() / 4))
        })
    }

    pub(super) fn set_word(&mut self, spot: Spot, cells: [Cell; 2]) {
        if cells.iter().any(|own| !own.tag.is(Kind::Nothing)) || self.page(spot).is_some() {
            let page = self.page_mut(spot);
            PLANES
                .into_iter()
                .for_each(|plane| page.set(plane, spot.byte() / 4, cells[plane as usize]));
        }
    }

    pub(super) fn half_at(&self, spot: Spot) -> Cell {
        self.page(spot).map_or(Cell::default(), |page| page.half(spot.byte()))
    }

    pub(super) fn set_half(&mut self, spot: Spot, cell: Cell) {
        if cell.tag.kind().is_short() || self.page(spot).is_some() {
            self.page_mut(spot).set_half(spot.byte(), cell);
        }
    }

    /// Of one element or a few, which are aligned. Without a source, they are zeros.
    pub(super) fn copy_bytes(&mut self, to: Spot, from: Option<Spot>, bytes: u64) {
        let from = from.filter(|&own| bytes > 1 && self.page(own).is_some());
        if from.is_none() && self.page(to).is_none() {
        } else if bytes < 4 {
            self.set_half(to, from.map_or(Cell::default(), |own| self.half_at(own)));
        } else {
            for at in (0..bytes).step_by(4) {
                let cells = from.map_or(Default::default(), |own| self.word_at(Spot(own.0 + at)));
                self.set_word(Spot(to.0 + at), cells);
            }
        }
    }

    #[inline(always)]
    pub(super) fn load(&mut self, v: impl Vectors, op: &Load, lanes: Mask, r: &Registers) {
        let (lanes, file) = (op.to[0].written(lanes), &mut self.warp.file);
        file.clear(op.to[0], lanes);
        if op.width.bytes > 4 {
            op.to[1..].iter().for_each(|&to| file.clear(to, lanes));
        }
        let is_bare = match op.space {
            Space::Global => self.spaces.reach_no_shadow(v, &Addresses::of(&op.address, r), lanes),
            other => self.spaces.is_bare(other, &self.warp.stack),
        };
        if !is_bare {
            self.load_shadows(op, lanes & r.test(op.wanted), r);
        }
    }

    #[inline(always)]
    pub(super) fn load_apart(&mut self, op: &Load, lanes: Mask, r: &Registers) {
        widest!(|v| self.load(v, op, lanes, r))
    }

    #[inline(never)]
    fn load_shadows(&mut self, op: &Load, lanes: Mask, r: &Registers) {
        widest!({
            let spots = self.spaces.spots(op.space, &op.address, r);
            self.gather(&op.to, op.width.bytes, lanes, &spots);
        })
    }

    #[inline(never)]
    fn gather_apart(&mut self, to: &[RowId; 4], bytes: u8, lanes: Mask, spots: &Row<Spot>) {
        self.gather(to, bytes, lanes, spots);
    }

    /// Into rows that have been cleared.
    #[inline(always)]
    fn gather(&mut self, to: &[RowId; 4], bytes: u8, mut lanes: Mask, spots: &Row<Spot>) {
        let super::Warp { file, stack, .. } = &mut *self.warp;
        while let Some((leader, group)) = next_group(spots, &mut lanes) {
            let Some(page) = self.spaces.page(leader, stack) else { continue };
            if bytes == 2 {
                each(group).for_each(|n| {
                    file.set_cell(to[0], Plane::Lower, n, page.half(spots[n].byte()))
                });
            }
            let (words, step) = (row(|n| spots[n].byte() as u32 / 4), usize::from(bytes / 4));
            let (run, is_same) = (run_of(&words, step), run_of(&words, 0).is_some());
            for plane in PLANES {
                let Some(sheet) = page.sheet(plane) else { continue };
                for (word, &to) in to.iter().enumerate().take(step) {
                    if group.count_ones() <= 4 {
                        each(group).for_each(|n| {
                            file.set_cell(to, plane, n, sheet.at(words[n] as usize + word))
                        });
                        continue;
                    }
                    let cells = match run {
                        Some(start) if step == 1 => sheet.run::<1>(start, word),
                        Some(start) if step == 2 => sheet.run::<2>(start, word),
                        _ if is_same => {
                            let Cell { value, tag } = sheet.at(words[0] as usize + word);
                            Cells { values: [value; _], tags: [tag; _] }
                        }
                        _ => Cells {
                            values: row(|n| sheet.values[(words[n] as usize + word) % WORDS]),
                            tags: row(|n| sheet.tags[(words[n] as usize + word) % WORDS]),
                        },
                    };
                    file.put_any(to, plane, group, &cells);
                }
            }
        }
    }

    #[inline(always)]
    fn store(&mut self, op: &Store, mut lanes: Mask, r: &Registers) {
        let super::Warp { file, stack, .. } = &mut *self.warp;
        let from = &op.from[..usize::from(op.width.bytes).div_ceil(4)];
        let shadowed = from.iter().fold(0, |all, &own| all | file.any(own));
        if shadowed & lanes == 0 && self.spaces.is_bare(op.space, stack) {
            return;
        }
        let spots = self.spaces.spots(op.space, &op.address, r);
        let words = row(|n| spots[n].byte() as u32 / 4);
        while let Some((leader, group)) = next_group(&spots, &mut lanes) {
            if shadowed & group == 0 && self.spaces.page(leader, stack).is_none() {
                continue;
            }
            let page = self.spaces.page_mut(leader, stack);
            if op.width.bytes < 4 {
                let cell = |n| {
                    if op.width.bytes == 2 {
                        file.cell(from[0], Plane::Lower, n)
                    } else {
                        Cell::default()
                    }
                };
                each(group).for_each(|n| page.set_half(spots[n].byte(), cell(n)));
                continue;
            }
            let run = run_of(&words, from.len());
            for plane in PLANES {
                let (some, all) = from.iter().fold((0, group), |(some, all), &own| {
                    (some | file.lanes(own, plane), all & file.lanes(own, plane))
                });
                if some & group == 0 && page.sheet(plane).is_none() {
                    continue;
                }
                let (sheet, cells) = (page.sheet_mut(plane), |id| file.cells(id, plane));
                match (run.filter(|_| all == ALL), from) {
                    (Some(start), &[a]) => sheet.set_run(start, [cells(a)]),
                    (Some(start), &[a, b]) => sheet.set_run(start, [cells(a), cells(b)]),
                    (Some(start), &[a, b, c, d]) => {
                        sheet.set_run(start, [cells(a), cells(b), cells(c), cells(d)])
                    }
                    _ => {
                        for (word, &from) in from.iter().enumerate() {
                            for n in each(group) {
                                sheet.set(words[n] as usize + word, file.cell(from, plane, n));
                            }
                        }
                    }
                }
            }
        }
    }

    fn copy_to_shared(&mut self, op: &SharedCopy, lanes: Mask, r: &Registers) {
        if self.spaces.is_bare(Space::Generic, &self.warp.stack) {
            return;
        }
        let (to, from) =
            (self.spaces.spots(Space::Shared, &op.to, r), Addresses::of(&op.from, r).whole());
        let (bytes, wanted) = (u64::from(op.width.bytes), r.test(op.wanted));
        for n in each(lanes) {
            let zeroed = if op.partial { from[n] % bytes } else { 0 };
            let source = (wanted >> n & 1 != 0).then(|| Spot::global(from[n] - zeroed));
            self.copy_bytes(to[n], source, bytes);
            (bytes - zeroed..bytes)
                .for_each(|at| self.set_half(Spot(to[n].0 + at), Cell::default()));
        }
    }

    /// Its address, if a copy on the device may have put shadows there.
    fn bank_with_shadows(&self, bank: BankId) -> Option<u64> {
        let kernel = self.common.image.kernel;
        kernel.bank_address(bank).filter(|_| !self.spaces.global.is_empty())
    }

    pub(super) fn fetch_constants(&mut self) {
        let image = self.common.image;
        for &(to, constant) in &image.routine(image.kernel.code).constants {
            self.fetch(to, ALL, constant);
        }
    }

    fn fetch(&mut self, to: RowId, lanes: Mask, constant: Fixed) {
        self.warp.file.clear(to, to.written(lanes));
        if let Fixed::InBank { bank, offset, keep, flip } = constant
            && let Some(spot) =
                self.bank_with_shadows(bank).map(|start| Spot::global(start + u64::from(offset)))
            && self.page(spot).is_some()
        {
            self.gather_apart(&[to; 4], 4, ALL, &[spot; LANES]);
            modify(&mut self.warp.file, to, ALL, keep, flip);
        }
    }

    /// What a kernel prints counts as written.
    #[inline(never)]
    pub(super) fn look_at_printing(&mut self, event: Event, r: &Registers, memory: &mut Memory) {
        let MicroOp::Divert(diversion) = &event.guarded.op else { return };
        let Diversion::Jump { base, offset } = **diversion else { return };
        let word = |id| u64::from(r.row(id)[first(event.lanes)]);
        let target = base.wrapping_add(word(offset[1]) << 32 | word(offset[0]));
        if !matches!(callee(self.common.image.cubin, target), Callee::Undefined("vprintf")) {
            return;
        }
        let arguments = r.wide([6, 7].map(RowId::general));
        for n in each(event.lanes) {
            for address in (0..PRINTED_WORDS).map(|word| arguments[n].wrapping_add(8 * word)) {
                let Ok(bytes) = memory.load::<8>(Space::Generic, n, address) else { break };
                let spot = self.spaces.spot(Space::Generic, n, address);
                let Some(page) = self.page(spot) else { break };
                let (sample, high) = (
                    page.sample(Kind::Double, spot.byte(), u64::from_le_bytes(bytes)),
                    Spot(spot.0 + 4),
                );
                if sample.tag != Tag(0) && self.page_mut(high).take_write(high.byte() / 4) {
                    // A float is passed as a double.
                    let was_float = f64::from(sample.real as f32) == sample.real
                        && sample.truth.low == 0.0
                        && 8 * sample.tag.mark() as i32 >= Kind::Float.floor();
                    self.ledger
                        .findings
                        .judge(if was_float { Kind::Float } else { Kind::Double }, sample);
                }
            }
        }
    }
}
