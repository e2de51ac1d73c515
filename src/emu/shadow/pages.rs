//! The shadows of memory. A page exists only where a shadow has been stored.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::file::{Cell, Cells, PLANES, Plane, Sample};
use super::slabs::Lease;
use super::tag::{Kind, Tag};
use crate::emu::lanes::{LANES, each, row};
use crate::emu::vectors::prefetch_next;

pub const WORDS: usize = 1024;
pub const PAGE_BYTES: u64 = 4 * WORDS as u64;

/// One plane of a page.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Sheet {
    pub values: [f64; WORDS],
    pub tags: [Tag; WORDS],
    /// A bit for each word that has been written since the sheet was last judged, or copied.
    pub written: [u32; WORDS / 32],
}

impl Sheet {
    #[inline(always)]
    pub fn at(&self, word: usize) -> Cell {
        Cell { value: self.values[word % WORDS], tag: self.tags[word % WORDS] }
    }

    #[inline(always)]
    pub fn set(&mut self, word: usize, cell: Cell) {
        let word = word % WORDS;
        (self.values[word], self.tags[word]) = (cell.value, cell.tag);
        self.written[word / 32] |= 1 << (word % 32);
    }

    /// That word of each lane, where the lanes have `N` words each, one after the other.
    #[inline(always)]
    pub fn run<const N: usize>(&self, start: usize, word: usize) -> Cells {
        let (values, tags) = (&self.values[start..][..N * LANES], &self.tags[start..][..N * LANES]);
        Cells { values: row(|n| values[N * n + word % N]), tags: row(|n| tags[N * n + word % N]) }
    }

    /// Likewise, for all their words.
    #[inline(always)]
    pub fn set_run<const N: usize>(&mut self, start: usize, cells: [&Cells; N]) {
        let (values, tags) =
            (&mut self.values[start..][..N * LANES], &mut self.tags[start..][..N * LANES]);
        prefetch_next(values);
        prefetch_next(tags);
        for (n, own) in values.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            for word in 0..N {
                own[word] = cells[word].values[n];
            }
        }
        for (n, own) in tags.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            for word in 0..N {
                own[word] = cells[word].tags[n];
            }
        }
        for start in (0..N).map(|part| start + 32 * part) {
            self.written[start / 32] |= u32::MAX << (start % 32);
            self.written[start.div_ceil(32)] |= u32::MAX >> (31 - (start + 31) % 32);
        }
    }

    pub fn written_words(&self) -> impl Iterator<Item = usize> + use<> {
        let groups = self.written.into_iter().enumerate();
        groups.flat_map(|(n, bits)| each(bits).map(move |bit| 32 * n + bit))
    }
}

#[derive(Clone, Default)]
pub struct Page {
    sheets: [Option<Lease>; 2],
    /// Whether its owner has noted that.
    pub is_written: bool,
}

impl Page {
    #[inline(always)]
    pub fn sheet(&self, plane: Plane) -> Option<&Sheet> {
        self.sheets[plane as usize].as_deref()
    }

    #[inline(always)]
    pub fn sheet_mut(&mut self, plane: Plane) -> &mut Sheet {
        self.sheets[plane as usize].get_or_insert_default()
    }

    #[inline(always)]
    pub fn cell(&self, plane: Plane, word: usize) -> Cell {
        self.sheet(plane).map_or(Cell::default(), |sheet| sheet.at(word))
    }

    #[inline(always)]
    pub fn set(&mut self, plane: Plane, word: usize, cell: Cell) {
        if !cell.tag.is(Kind::Nothing) || self.sheet(plane).is_some() {
            self.sheet_mut(plane).set(word, cell);
        }
    }

    /// Of the half of a word that starts at that byte. What it does not fit is lost.
    pub fn half(&self, byte: usize) -> Cell {
        let cell = self.cell(PLANES[byte / 2 % 2], byte / 4);
        if cell.tag.kind().is_short() { cell } else { Cell::default() }
    }

    pub fn set_half(&mut self, byte: usize, cell: Cell) {
        let whole = self.cell(Plane::Lower, byte / 4).tag.kind();
        if whole != Kind::Nothing && !whole.is_short() {
            self.set(Plane::Lower, byte / 4, Cell::default());
        }
        let cell = if cell.tag.kind().is_short() { cell } else { Cell::default() };
        self.set(PLANES[byte / 2 % 2], byte / 4, cell);
    }

    /// The number of that kind at that byte, which has these bits.
    #[inline(always)]
    pub fn sample(&self, kind: Kind, byte: usize, bits: u64) -> Sample {
        let (word, lower) = (byte / 4, self.cell(Plane::Lower, byte / 4));
        match kind {
            Kind::Double => Sample::of_double(bits, [lower, self.cell(Plane::Lower, word + 1)]),
            Kind::Float if !lower.tag.is(kind) && bits as u16 == 0 => {
                Sample::of(Kind::Bfloat, bits as u32 >> 16, self.cell(Plane::Upper, word))
            }
            Kind::Float => Sample::of(kind, bits as u32, lower),
            _ => Sample::of(kind, bits as u32, self.half(byte)),
        }
    }

    pub fn set_sample(&mut self, byte: usize, sample: Sample) {
        let cells: &[Cell] = match sample.tag.kind() {
            Kind::Half | Kind::Bfloat => return self.set_half(byte, sample.cell()),
            Kind::Double => &[sample.low_cell(), sample.cell()],
            _ => &[sample.cell()],
        };
        for (word, &cell) in (byte / 4..).zip(cells) {
            self.set(Plane::Lower, word, cell);
            self.set(Plane::Upper, word, Cell::default());
        }
    }

    pub fn forget(&mut self, bytes: Range<usize>) {
        let words = bytes.start.div_ceil(4)..bytes.end / 4;
        for sheet in self.sheets.iter_mut().flatten() {
            words.clone().for_each(|word| sheet.set(word, Cell::default()));
        }
        let edges = bytes.clone().take(3).chain(bytes.rev().take(3));
        edges.for_each(|byte| self.set_half(byte, Cell::default()));
    }

    /// The two places are equally far from the start of a half.
    pub fn copy_from(&mut self, to: usize, source: &Self, from: Range<usize>) {
        let mut at = from.start.next_multiple_of(2);
        while at + 2 <= from.end {
            let into = to + (at - from.start);
            if (at | into).is_multiple_of(4) && at + 4 <= from.end {
                PLANES
                    .into_iter()
                    .for_each(|plane| self.set(plane, into / 4, source.cell(plane, at / 4)));
                at += 4;
            } else {
                self.set_half(into, source.half(at));
                at += 2;
            }
        }
    }

    /// Says whether that word has been written since this was last asked.
    pub fn take_write(&mut self, word: usize) -> bool {
        let (bits, bit) = (&mut self.sheet_mut(Plane::Lower).written[word / 32], 1 << (word % 32));
        std::mem::replace(bits, *bits & !bit) & bit != 0
    }

    pub fn forget_writes(&mut self) {
        self.is_written = false;
        self.sheets.iter_mut().flatten().for_each(|sheet| sheet.written.fill(0));
    }

    pub fn clear(&mut self) {
        for sheet in self.sheets.iter_mut().flatten() {
            sheet.tags.fill(Tag(0));
        }
    }

    /// Takes in what was written to a copy of it.
    pub fn merge(&mut self, copy: Self) {
        for (own, new) in self.sheets.iter_mut().zip(copy.sheets) {
            match (own, new) {
                (Some(own), Some(new)) if new.written != [u32::MAX; _] => {
                    new.written_words().for_each(|word| own.set(word, new.at(word)));
                }
                (own, new @ Some(_)) => *own = new,
                (_, None) => {}
            }
        }
    }
}

/// By address, in pages.
pub type Pages = FxHashMap<u64, Page>;

/// The same for a small space that starts at zero.
#[derive(Default)]
pub struct Scratch(Vec<Page>);

impl Scratch {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn page(&self, number: u64) -> Option<&Page> {
        self.0.get(number as usize)
    }

    #[inline(always)]
    pub fn page_mut(&mut self, number: u64) -> &mut Page {
        if number as usize >= self.0.len() {
            self.0.resize_with(number as usize + 1, Page::default);
        }
        &mut self.0[number as usize]
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(Page::clear);
    }
}

/// Each page that the bytes touch, with those that are in it.
pub fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    (bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)).map(move |number| {
        let within = |at: u64| at.saturating_sub(number * PAGE_BYTES).min(PAGE_BYTES) as usize;
        (number, within(bytes.start)..within(bytes.end))
    })
}
