//! The shadows of global memory, from launch to launch.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::file::Plane;
use super::findings::Findings;
use super::judge::judge_page;
use super::pages::{PAGE_BYTES, Page, Pages, Sheet, pieces};
use crate::emu::lanes::each;
use crate::emu::memory::{Global, Reach, RegionId};

/// Pages that are worth another thread.
const BATCH: usize = 64;

#[derive(Default)]
pub struct GlobalShadows {
    own: Arc<Pages>,
    /// What a fork sees where it has written nothing.
    base: Option<Arc<Pages>>,
    /// What forks wrote, until no other shares `own`.
    joined: Vec<Pages>,
    /// A bit, as [`region_bit`] gives it, for each allocation that has had a page.
    regions: u64,
    /// The pages that this launch has written.
    written: Vec<u64>,
    /// For the pages that the host can change unseen: the bytes that the shadows belong to.
    mapped: FxHashMap<u64, Vec<u8>>,
}

#[inline(always)]
fn region_bit(address: u64) -> u64 {
    let (region, _) = RegionId::of(address);
    1 << (region.slot() % 64)
}

/// Writes many pages for the price of making sure once that no fork shares them.
pub struct Writer<'a> {
    own: &'a mut Pages,
    base: Option<&'a Pages>,
    regions: &'a mut u64,
    written: &'a mut Vec<u64>,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn page(&mut self, number: u64) -> &mut Page {
        let Self { own, base, regions, written } = self;
        Writer { own, base: *base, regions, written }.into_page(number)
    }

    /// The lower sheets of those of the 32 pages from `start` on that are `wanted`, unless one holds halves.
    #[inline(always)]
    pub fn only_sheets(mut self, start: u64, wanted: u32) -> Option<[Option<&'a mut Sheet>; 32]> {
        let mut sheets = [const { None }; _];
        for n in each(wanted) {
            let page = self.page(start + n as u64);
            page.sheet(Plane::Upper).is_none().then_some(())?;
            // SAFETY: each is of another page, and stays where it is when that moves. The writer is used up.
            #[expect(unsafe_code)]
            let sheet = unsafe { &mut *std::ptr::from_mut(page.sheet_mut(Plane::Lower)) };
            sheets[n] = Some(sheet);
        }
        Some(sheets)
    }

    #[inline(always)]
    fn into_page(self, number: u64) -> &'a mut Page {
        let page = self.own.entry(number).or_insert_with(|| {
            let mut copy =
                self.base.and_then(|base| base.get(&number).cloned()).unwrap_or_default();
            copy.forget_writes();
            copy
        });
        if !std::mem::replace(&mut page.is_written, true) {
            *self.regions |= region_bit(number * PAGE_BYTES);
            self.written.push(number);
        }
        page
    }
}

impl GlobalShadows {
    pub fn fork(&self) -> Self {
        Self {
            base: Some(self.own.clone()).filter(|own| !own.is_empty()),
            regions: self.regions,
            ..Self::default()
        }
    }

    pub fn join(&mut self, fork: Self) {
        self.joined.push(Arc::unwrap_or_clone(fork.own));
    }

    pub fn reunite(&mut self) {
        for (number, page) in std::mem::take(&mut self.joined).into_iter().flatten() {
            self.page_mut(number).merge(page);
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.regions == 0
    }

    #[inline(always)]
    pub fn page(&self, number: u64) -> Option<&Page> {
        self.own.get(&number).or_else(|| self.base.as_ref()?.get(&number))
    }

    /// Whether the allocation that holds that address may have a page.
    #[inline(always)]
    pub fn may_hold(&self, address: u64) -> bool {
        self.regions & region_bit(address) != 0
    }

    pub fn writer(&mut self) -> Writer<'_> {
        let Self { own, base, regions, written, .. } = self;
        Writer { own: Arc::make_mut(own), base: base.as_deref(), regions, written }
    }

    pub fn page_mut(&mut self, number: u64) -> &mut Page {
        self.writer().into_page(number)
    }

    /// Of what a launch has left in memory.
    pub fn judge(&mut self, global: &Global) -> Findings {
        let find = |number: &u64| {
            Some((self.own.get(number)?, global.tail(number * PAGE_BYTES).unwrap_or_default()))
        };
        let judge = |mut findings: Findings, numbers: &[u64]| {
            let mut pages = numbers.iter().filter_map(find).peekable();
            while let Some(page) = pages.next() {
                judge_page(page, pages.peek().copied(), &mut findings);
            }
            findings
        };
        let batches = self.written.par_chunks(BATCH).fold(Findings::default, judge);
        let findings = batches.reduce_with(|mut all, more| {
            all.add(more);
            all
        });
        self.settle(global);
        findings.unwrap_or_default()
    }

    fn settle(&mut self, global: &Global) {
        let pages = Arc::make_mut(&mut self.own);
        for number in self.written.drain(..) {
            let Some(bytes) = global.tail(number * PAGE_BYTES) else {
                pages.remove(&number);
                continue;
            };
            pages.entry(number).and_modify(Page::forget_writes);
            if Reach::of(number * PAGE_BYTES) == Reach::Shared {
                self.mapped.insert(number, bytes[..bytes.len().min(PAGE_BYTES as usize)].to_vec());
            }
        }
    }

    /// Drops the shadows of what the host has changed in the memory that it shares.
    pub fn catch_up(&mut self, global: &Global) {
        let pages = Arc::make_mut(&mut self.own);
        self.mapped.retain(|number, old| {
            let new = global.tail(number * PAGE_BYTES).and_then(|own| own.get(..old.len()));
            let Some((page, new)) = pages.get_mut(number).zip(new) else { return false };
            if new != old {
                let halves = old.chunks(2).zip(new.chunks(2)).zip((0..).step_by(2));
                halves
                    .filter(|((old, new), _)| old != new)
                    .for_each(|(_, at)| page.set_half(at, Default::default()));
                page.forget_writes();
                old.copy_from_slice(new);
            }
            true
        });
    }

    pub fn forget(&mut self, bytes: Range<u64>) {
        let pages = Arc::make_mut(&mut self.own);
        for (number, bytes) in pieces(bytes).take(if pages.is_empty() { 0 } else { usize::MAX }) {
            if bytes.len() as u64 == PAGE_BYTES {
                pages.remove(&number);
            } else if let Some(page) = pages.get_mut(&number) {
                page.forget(bytes);
                page.forget_writes();
            }
        }
    }

    /// Those of an allocation, by their number in it.
    pub fn take(&mut self, start: u64, size: u64) -> Vec<Option<Page>> {
        let pages = Arc::make_mut(&mut self.own);
        pieces(start..start + size).map(|(number, _)| pages.remove(&number)).collect()
    }

    /// Once the bytes themselves have been copied.
    pub fn copy(&mut self, to: u64, from: Range<u64>, global: &Global) {
        let distance = to.wrapping_sub(from.start);
        if distance == 0 {
            return;
        }
        self.catch_up(global);
        self.forget(to..from.end.wrapping_add(distance));
        for (number, bytes) in pieces(from).filter(|_| distance.is_multiple_of(2)) {
            let Some(source) = self.page(number).cloned() else { continue };
            let start = (number * PAGE_BYTES + bytes.start as u64).wrapping_add(distance);
            let mut at = bytes.start;
            for (number, into) in pieces(start..start + bytes.len() as u64) {
                self.page_mut(number).copy_from(into.start, &source, at..at + into.len());
                at += into.len();
            }
        }
        self.settle(global);
    }
}
