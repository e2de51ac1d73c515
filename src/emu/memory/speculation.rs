//! Global memory as a run of blocks sees it while others run beside it.
//!
//! A [`Speculation`] copies the pages that it writes and notes what it reads. Runs can then be merged
//! in order, as long as none read what an earlier one wrote. Most allocations are only ever read, so
//! until one is known to be written, its reads are noted as a mere range.

use std::ops::Range;

use bitvec::prelude::{BitArr, Lsb0};
use rustc_hash::{FxHashMap, FxHashSet};

use super::global::{Global, RegionId};

const PAGE: usize = 2048;
const LINE: usize = u64::BITS as usize;

/// The allocations of which each byte that is read is noted.
pub type Contested = FxHashSet<RegionId>;

/// A bit for each byte of a page.
#[derive(Clone, Copy, Default)]
struct ByteSet(BitArr!(for PAGE, in u64, Lsb0));

impl ByteSet {
    /// On whole words, which is ten times as fast as filling a slice of bits.
    #[inline]
    fn insert(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let count = (end - start).min(LINE - start % LINE);
            self.0.data[start / LINE] |= u64::MAX >> (LINE - count) << (start % LINE);
            start += count;
        }
    }

    fn add(&mut self, other: &Self) {
        self.0.data.iter_mut().zip(other.0.data).for_each(|(mine, theirs)| *mine |= theirs);
    }

    fn intersects(&self, other: &Self) -> bool {
        self.0.data.iter().zip(other.0.data).any(|(mine, theirs)| mine & theirs != 0)
    }
}

struct PageCopy {
    bytes: [u8; PAGE],
    written: ByteSet,
}

impl PageCopy {
    /// Of the page at the start of `bytes`, which may end within it.
    #[cold]
    fn of(bytes: &[u8]) -> Box<Self> {
        let mut copy = Box::new(Self { bytes: [0; PAGE], written: ByteSet::default() });
        let length = bytes.len().min(PAGE);
        copy.bytes[..length].copy_from_slice(&bytes[..length]);
        copy
    }
}

#[derive(Default)]
struct Page {
    read: ByteSet,
    copy: Option<Box<PageCopy>>,
}

struct Touched {
    /// Whether it is reached through pages by now.
    is_paged: bool,
    /// The addresses that were read before that, and all between them.
    skimmed: Option<Range<u64>>,
}

/// What a run of blocks read and wrote.
#[derive(Default)]
pub struct Footprint {
    regions: FxHashMap<RegionId, Touched>,
    /// By the address of the first byte.
    pages: FxHashMap<u64, Page>,
}

impl Footprint {
    pub fn apply(&self, global: &mut Global) {
        for (&address, page) in &self.pages {
            let (Some(copy), Some(bytes)) = (&page.copy, global.tail_mut(address)) else {
                continue;
            };
            let lines = bytes.chunks_mut(LINE).zip(copy.bytes.chunks(LINE));
            for ((line, new), written) in lines.zip(copy.written.0.chunks(LINE)) {
                if written.all() {
                    line.copy_from_slice(new);
                } else {
                    written.iter_ones().for_each(|at| line[at] = new[at]);
                }
            }
        }
    }
}

/// How a run that was made too early saw stale bytes.
pub enum Conflict {
    /// It may not have, which noting each byte will tell.
    Possible,
    Certain,
}

/// What was written since the runs now being merged were started.
#[derive(Default)]
pub struct Written {
    pages: FxHashMap<u64, ByteSet>,
    regions: FxHashMap<RegionId, Range<u64>>,
}

impl Written {
    pub fn add(&mut self, footprint: &Footprint, contested: &mut Contested) {
        for (&address, page) in &footprint.pages {
            let Some(copy) = &page.copy else { continue };
            self.pages.entry(address).or_default().add(&copy.written);
            let own = address..address + PAGE as u64;
            let all = self.regions.entry(RegionId::of(address).0).or_insert(own.clone());
            *all = spanning(all, &own);
        }
        contested.extend(self.regions.keys());
    }

    pub fn conflict_with(&self, footprint: &Footprint) -> Option<Conflict> {
        let is_stale = |(address, page): (&u64, &Page)| {
            self.pages.get(address).is_some_and(|written| written.intersects(&page.read))
        };
        let may_be_stale = |(id, touched): (&RegionId, &Touched)| {
            let both = self.regions.get(id).zip(touched.skimmed.as_ref());
            both.is_some_and(|(written, read)| written.start < read.end && read.start < written.end)
        };
        if footprint.regions.iter().any(may_be_stale) {
            return Some(Conflict::Possible);
        }
        footprint.pages.iter().any(is_stale).then_some(Conflict::Certain)
    }
}

#[inline]
fn spanning(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.min(b.start)..a.end.max(b.end)
}

pub struct Speculation<'a> {
    pub base: &'a Global,
    /// Whether earlier blocks may be running at the same time, unseen.
    pub is_ahead: bool,
    contested: &'a Contested,
    pub footprint: Footprint,
}

impl<'a> Speculation<'a> {
    pub fn new(base: &'a Global, contested: &'a Contested, is_ahead: bool) -> Self {
        Self { base, is_ahead, contested, footprint: Footprint::default() }
    }

    #[inline]
    fn touch(&mut self, address: u64) -> &mut Touched {
        let (id, _) = RegionId::of(address);
        let untouched = || Touched { is_paged: self.contested.contains(&id), skimmed: None };
        self.footprint.regions.entry(id).or_insert_with(untouched)
    }

    /// The bytes from `address` on, of which at most `size` will be read, unless it takes pages.
    #[inline]
    pub fn skim(&mut self, address: u64, size: u64) -> Option<&'a [u8]> {
        let bytes = self.base.tail(address)?;
        let Touched { is_paged: false, skimmed } = self.touch(address) else { return None };
        let own = address..address + size;
        *skimmed = Some(spanning(skimmed.as_ref().unwrap_or(&own), &own));
        Some(bytes)
    }

    #[inline]
    pub fn read(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        match self.skim(address, into.len() as u64) {
            Some(bytes) => into.copy_from_slice(bytes.get(..into.len())?),
            None => return self.read_pages(address, into),
        }
        Some(())
    }

    fn read_pages(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        let original = self.base.tail(address)?.get(..into.len())?;
        for (page, within, part) in pieces(address, into.len()) {
            let page = self.footprint.pages.entry(page).or_default();
            page.read.insert(within.clone());
            let bytes = page.copy.as_ref().map_or(&original[part.clone()], |c| &c.bytes[within]);
            into[part].copy_from_slice(bytes);
        }
        Some(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let base = self.base;
        base.tail(address)?.get(..bytes.len())?;
        self.touch(address).is_paged = true;
        for (page, within, part) in pieces(address, bytes.len()) {
            let copied = || PageCopy::of(base.tail(page).unwrap_or_default());
            let copy =
                self.footprint.pages.entry(page).or_default().copy.get_or_insert_with(copied);
            copy.written.insert(within.clone());
            copy.bytes[within].copy_from_slice(&bytes[part]);
        }
        Some(())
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
