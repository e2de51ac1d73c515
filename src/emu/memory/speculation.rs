//! Global memory as a run of blocks sees it while others run beside it.
//!
//! It copies the pages that it writes, and notes what it reads, in a [`Footprint`].

use std::ops::Range;

use super::addresses::Stretch;
use super::footprint::{Contested, Footprint, PAGE, Touched};
use super::global::Global;
use super::hull::Hull;
use crate::emu::lanes::{Mask, Row, each};

/// What these cost, in the time of a warp's ordinary instruction.
const ACCESS_TOIL: u64 = 1;
const PAGE_TOIL: u64 = 15;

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
        let own = self.footprint.region(address);
        self.base.is_lent(address) || own.is_some_and(|own| !own.reduced.is_empty())
    }

    #[inline(always)]
    fn touch(&mut self, address: u64) -> &mut Touched {
        self.accesses += 1;
        self.footprint.touch(address, self.contested)
    }

    /// So many bytes, of which only those in `used` matter. More than a page may be refused.
    #[inline]
    pub fn readable(&mut self, address: u64, size: usize, used: Range<usize>) -> Option<&[u8]> {
        let original = self.base.tail(address)?.get(..size)?;
        let own = Hull::of(address + used.start as u64, used.len());
        let touched = self.touch(address);
        let (is_contested, is_changed) = (touched.is_contested, touched.written.overlaps(own));
        if !touched.reduced.is_empty() || size > PAGE && (is_contested || is_changed) {
            return None;
        }
        touched.read.add(own);
        if is_contested || is_changed {
            return self.read_pages(original, address, used, [is_contested, is_changed]);
        }
        Some(original)
    }

    #[inline(never)]
    fn read_pages(
        &mut self,
        original: &'a [u8],
        address: u64,
        used: Range<usize>,
        [is_contested, is_changed]: [bool; 2],
    ) -> Option<&[u8]> {
        if is_contested {
            for (page, within, _) in pieces(address + used.start as u64, used.len()) {
                self.footprint.read.entry(page).or_default().insert(within);
            }
        }
        let (offset, size) = (address as usize % PAGE, original.len());
        if !is_changed {
            return Some(original);
        } else if offset + size <= PAGE {
            let copy = self.footprint.page(address - offset as u64, self.base);
            return Some(copy.map_or(original, |copy| &copy[offset..][..size]));
        }
        self.joined.clear();
        for (page, within, part) in pieces(address, size) {
            let copy = self.footprint.page(page, self.base);
            self.joined.extend(copy.map_or(&original[part], |copy| &copy[within]));
        }
        Some(&self.joined)
    }

    #[inline(always)]
    fn note_written(&mut self, address: u64, size: usize) -> Option<()> {
        self.base.tail(address)?.get(..size)?;
        let touched = self.touch(address);
        touched.reduced.is_empty().then(|| touched.written.add(Hull::of(address, size)))
    }

    /// Within one page. The caller writes them all.
    #[inline]
    pub fn writable(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let start = address as usize % PAGE;
        (start + size <= PAGE).then(|| self.note_written(address, size))??;
        let copy = self.footprint.copy_mut(address - start as u64);
        copy.written.insert(start..start + size);
        Some(&mut copy.bytes[start..][..size])
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.note_written(address, bytes.len())?;
        for (page, within, part) in pieces(address, bytes.len()) {
            let copy = self.footprint.copy_mut(page);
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
        self.accesses += u64::from(lanes.count_ones());
        for lane in each(lanes) {
            let address = start + u64::from(indices[lane]) * N as u64;
            let offset = address as usize % PAGE;
            let copy = self.footprint.copy_mut(address - offset as u64);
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
