//! Global memory as a run of blocks sees it while others run beside it.
//!
//! It copies the pages that it writes, and notes what it reads, in a [`Footprint`].

use std::ops::Range;

use super::addresses::Stretch;
use super::footprint::{Contested, Footprint, PAGE, Touched};
use super::global::{Global, RegionId};
use super::hull::Hull;
use crate::emu::lanes::{Mask, Row, each};

/// What these cost, in the time of a warp's ordinary instruction.
const ACCESS_TOIL: u64 = 3;
const PAGE_TOIL: u64 = 30;

pub struct Speculation<'a> {
    pub base: &'a Global,
    /// Whether earlier blocks may be running at the same time, unseen.
    pub is_ahead: bool,
    contested: &'a Contested,
    pub footprint: Footprint,
    /// What was last read from more than one page.
    joined: Vec<u8>,
    accesses: u64,
}

impl<'a> Speculation<'a> {
    /// `footprint` is only there for its memory.
    pub fn new(
        base: &'a Global,
        contested: &'a Contested,
        is_ahead: bool,
        mut footprint: Footprint,
    ) -> Self {
        footprint.clear();
        Self { base, is_ahead, contested, footprint, joined: Vec::new(), accesses: 0 }
    }

    /// About how many instructions could have run in the time that speculating has added.
    pub fn toil(&self) -> u64 {
        self.accesses * ACCESS_TOIL + self.footprint.pages() as u64 * PAGE_TOIL
    }

    /// Whether atomics that were put off are still to change that allocation.
    pub fn is_withheld(&self, address: u64) -> bool {
        let own = self.footprint.regions.get(&RegionId::of(address).0);
        self.base.is_lent(address) || own.is_some_and(|own| !own.reduced.is_empty())
    }

    #[inline]
    fn touch(&mut self, address: u64) -> &mut Touched {
        let (id, _) = RegionId::of(address);
        let untouched =
            || Touched { is_contested: self.contested.contains(&id), ..Touched::default() };
        self.accesses += 1;
        self.footprint.regions.entry(id).or_insert_with(untouched)
    }

    /// So many bytes, of which only those in `used` matter. More than a page may be refused.
    pub fn readable(&mut self, address: u64, size: usize, used: Range<usize>) -> Option<&[u8]> {
        let original = self.base.tail(address)?.get(..size)?;
        let own = Hull::of(address + used.start as u64, used.len());
        let touched = self.touch(address);
        let (is_contested, is_changed) = (touched.is_contested, touched.written.overlaps(own));
        if !touched.reduced.is_empty() || size > PAGE && (is_contested || is_changed) {
            return None;
        }
        touched.read.add(own);
        if is_contested {
            for (page, within, _) in pieces(address + used.start as u64, used.len()) {
                self.footprint.read.entry(page).or_default().insert(within);
            }
        }
        let offset = address as usize % PAGE;
        if !is_changed {
            return Some(original);
        } else if offset + size <= PAGE {
            let copy = self.footprint.copy(address - offset as u64);
            return Some(copy.map_or(original, |copy| &copy.bytes[offset..][..size]));
        }
        self.joined.clear();
        for (page, within, part) in pieces(address, size) {
            let copy = self.footprint.copy(page);
            self.joined.extend(copy.map_or(&original[part], |copy| &copy.bytes[within]));
        }
        Some(&self.joined)
    }

    #[inline]
    fn note_written(&mut self, address: u64, size: usize) -> Option<()> {
        self.base.tail(address)?.get(..size)?;
        let touched = self.touch(address);
        touched.reduced.is_empty().then(|| touched.written.add(Hull::of(address, size)))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.note_written(address, bytes.len())?;
        for (page, within, part) in pieces(address, bytes.len()) {
            let copy = self.footprint.copy_mut(page, self.base);
            copy.written.insert(within.clone());
            copy.bytes[within].copy_from_slice(&bytes[part]);
        }
        Some(())
    }

    pub fn scatter<const N: usize>(
        &mut self,
        lanes: Mask,
        Stretch { start, bytes, indices }: &Stretch,
        values: &Row<[u8; N]>,
    ) -> Option<()> {
        self.note_written(*start, *bytes)?;
        self.accesses += u64::from(lanes.count_ones() / 2);
        for lane in each(lanes) {
            let address = start + u64::from(indices[lane]) * N as u64;
            let offset = address as usize % PAGE;
            let copy = self.footprint.copy_mut(address - offset as u64, self.base);
            copy.written.insert(offset..offset + N);
            copy.bytes[offset..][..N].copy_from_slice(&values[lane]);
        }
        Some(())
    }

    /// Whether atomics on these bytes can be put off.
    #[inline]
    pub fn put_off(&mut self, address: u64, size: usize) -> bool {
        if !self.base.holds(address, size) {
            return false;
        }
        let touched = self.touch(address);
        let is_free = !touched.is_plain();
        if is_free {
            touched.reduced.add(Hull::of(address, size));
        }
        is_free
    }
}

/// For each page that an access reaches: its address, the bytes of it, and the bytes of the access.
#[inline]
fn pieces(address: u64, size: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (at, from) = (address + done as u64, done);
        let start = at as usize % PAGE;
        let count = (size - done).min(PAGE - start);
        done += count;
        (count > 0).then_some((at - start as u64, start..start + count, from..done))
    })
}
