//! What a run of blocks read and wrote while others ran beside it, and whether that still holds.
//!
//! Mostly, what one run writes of an allocation lies apart from what later ones read, and a range for
//! each shows it. Only where ranges have overlapped is each byte noted.

use std::ops::Range;

use bitvec::prelude::{BitArr, Lsb0};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::global::{Global, RegionId};
use super::hull::Hull;

pub const PAGE: usize = 1024;
const RECENT: usize = 32;
const LINE: usize = u64::BITS as usize;
/// Pages are put in place by several threads if there are so many, in so few allocations.
const MANY_PAGES: usize = 128;
const FEW_REGIONS: usize = 16;

/// The allocations of which each byte that is read is noted.
pub type Contested = FxHashSet<RegionId>;

/// A bit for each byte of a page.
#[derive(Clone, Copy, Default)]
pub struct ByteSet(BitArr!(for PAGE, in u64, Lsb0));

impl ByteSet {
    /// On whole words, which is ten times as fast as filling a slice of bits.
    #[inline]
    pub fn insert(&mut self, Range { mut start, end }: Range<usize>) {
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

#[repr(C, align(64))]
pub struct PageCopy {
    /// Those that are not written are stale, until it is read.
    pub bytes: [u8; PAGE],
    pub written: ByteSet,
}

/// Copies those of a page's bytes that are in the set. Either may end within the page.
fn copy_some(from: &[u8], to: &mut [u8], lines: [u64; PAGE / LINE]) {
    if let (Some(from), Some(to)) = (from.first_chunk::<PAGE>(), to.first_chunk_mut())
        && lines == [u64::MAX; _]
    {
        *to = *from;
        return;
    }
    for ((from, to), mut rest) in from.chunks(LINE).zip(to.chunks_mut(LINE)).zip(lines) {
        rest &= u64::MAX >> (LINE - from.len().min(to.len()));
        while rest != 0 {
            let start = rest.trailing_zeros();
            let end = start + (rest >> start).trailing_ones();
            let own = start as usize..end as usize;
            to[own.clone()].copy_from_slice(&from[own]);
            rest &= u64::MAX.unbounded_shl(end);
        }
    }
}

impl PageCopy {
    /// Over the page at the start of `place`.
    fn apply(&self, place: &mut [u8]) {
        copy_some(&self.bytes, place, self.written.0.data);
    }
}

#[derive(Default)]
pub struct Touched {
    pub read: Hull,
    pub written: Hull,
    /// By atomics whose work is put off. Then it is neither read nor written.
    pub reduced: Hull,
    pub is_contested: bool,
}

impl Touched {
    pub fn is_plain(&self) -> bool {
        !(self.read.is_empty() && self.written.is_empty())
    }
}

/// A map that remembers its last few answers, as it is asked at every access.
#[derive(Default)]
struct Indices {
    all: FxHashMap<u64, usize>,
    /// No key is 0.
    recent: [(u64, usize); RECENT],
}

impl Indices {
    /// The rows of a tile lie a power of two apart, so the low bits alone would not do.
    #[inline(always)]
    fn slot(key: u64) -> usize {
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT.ilog2())) as usize
    }

    /// The number of keys before it.
    #[inline(always)]
    fn of(&mut self, key: u64) -> usize {
        match self.recent[Self::slot(key)] {
            (own, index) if own == key => index,
            _ => self.find(key),
        }
    }

    #[inline(never)]
    fn find(&mut self, key: u64) -> usize {
        let count = self.all.len();
        let index = *self.all.entry(key).or_insert(count);
        self.recent[Self::slot(key)] = (key, index);
        index
    }

    fn clear(&mut self) {
        self.all.clear();
        self.recent = Default::default();
    }
}

#[derive(Default)]
pub struct Footprint {
    regions: Vec<(RegionId, Touched)>,
    region_indices: Indices,
    /// Of contested allocations, by the address of the page.
    pub read: FxHashMap<u64, ByteSet>,
    /// Of each page that was written: its address, and whether all of its copy is right.
    pages: Vec<(u64, bool)>,
    page_indices: Indices,
    /// One for each of those, and then spare ones.
    copies: Vec<PageCopy>,
}

impl Footprint {
    /// Keeps its memory.
    pub fn clear(&mut self) {
        self.regions.clear();
        self.region_indices.clear();
        self.read.clear();
        self.pages.clear();
        self.page_indices.clear();
    }

    pub fn pages(&self) -> usize {
        self.pages.len()
    }

    pub fn region(&self, address: u64) -> Option<&Touched> {
        Some(&self.regions[*self.region_indices.all.get(&RegionId::key_of(address))?].1)
    }

    /// The address is allocated.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, contested: &Contested) -> &mut Touched {
        let index = self.region_indices.of(RegionId::key_of(address));
        if index == self.regions.len() {
            std::hint::cold_path();
            let (id, _) = RegionId::of(address);
            self.regions.push((
                id,
                Touched { is_contested: contested.contains(&id), ..Touched::default() },
            ));
        }
        &mut self.regions[index].1
    }

    /// `None` if nothing of it was written.
    pub fn page(&mut self, page: u64, base: &Global) -> Option<&[u8; PAGE]> {
        let index = *self.page_indices.all.get(&(page / PAGE as u64))?;
        let PageCopy { bytes, written } = &mut self.copies[index];
        if !std::mem::replace(&mut self.pages[index].1, true) {
            copy_some(base.tail(page).unwrap_or_default(), bytes, written.0.data.map(|line| !line));
        }
        Some(bytes)
    }

    #[inline(always)]
    pub fn copy_mut(&mut self, page: u64) -> &mut PageCopy {
        let index = self.page_indices.of(page / PAGE as u64);
        if index == self.pages.len() {
            self.add_page(page);
        }
        &mut self.copies[index]
    }

    #[inline(never)]
    fn add_page(&mut self, page: u64) {
        match self.copies.get_mut(self.pages.len()) {
            Some(spare) => spare.written = ByteSet::default(),
            None => self.copies.push(PageCopy { bytes: [0; PAGE], written: ByteSet::default() }),
        }
        self.pages.push((page, false));
    }

    fn written_pages(&self) -> impl Iterator<Item = (u64, &PageCopy)> {
        self.pages.iter().map(|&(address, _)| address).zip(&self.copies)
    }
}

/// How a run that was made too early saw stale bytes.
pub enum Conflict {
    /// It may not have, which noting each byte of these allocations will tell.
    Possible(Vec<RegionId>),
    Certain,
}

/// Runs that were started on the same memory, and of which none read what an earlier one wrote.
#[derive(Default)]
pub struct Merger<'a> {
    footprints: Vec<&'a Footprint>,
    regions: FxHashMap<RegionId, Touched>,
    /// What was written of contested allocations.
    written: FxHashMap<u64, ByteSet>,
}

impl<'a> Merger<'a> {
    pub fn add(&mut self, footprint: &'a Footprint) -> Result<(), Conflict> {
        let mut doubtful = Vec::new();
        for (id, own) in &footprint.regions {
            match self.regions.get(id) {
                Some(all) if own.is_plain() && !all.reduced.is_empty() => {
                    return Err(Conflict::Certain);
                }
                Some(all) if !own.is_contested && all.written.overlaps(own.read) => {
                    doubtful.push(*id)
                }
                _ => {}
            }
        }
        let is_stale =
            |(page, read)| self.written.get(page).is_some_and(|new| new.intersects(read));
        if footprint.read.iter().any(is_stale) {
            return Err(Conflict::Certain);
        } else if !doubtful.is_empty() {
            return Err(Conflict::Possible(doubtful));
        }
        for (id, own) in &footprint.regions {
            let all = self.regions.entry(*id).or_default();
            all.written.add(own.written);
            all.reduced.add(own.reduced);
        }
        if footprint.regions.iter().any(|(_, own)| own.is_contested) {
            for (page, copy) in footprint.written_pages() {
                if footprint.region(page).is_some_and(|own| own.is_contested) {
                    self.written.entry(page).or_default().add(&copy.written);
                }
            }
        }
        self.footprints.push(footprint);
        Ok(())
    }

    /// The allocations to which atomics are still to be applied, and where.
    pub fn reduced(&self) -> impl Iterator<Item = Hull> {
        self.regions.values().map(|all| all.reduced).filter(|hull| !hull.is_empty())
    }

    pub fn apply(&self, global: &mut Global) {
        let pages = || self.footprints.iter().flat_map(|footprint| footprint.written_pages());
        let hulls = self.regions.values().map(|all| all.written).filter(|hull| !hull.is_empty());
        hulls.clone().for_each(|hull| global.note_written(hull));
        let count: usize = self.footprints.iter().map(|footprint| footprint.pages()).sum();
        if count < MANY_PAGES || hulls.clone().count() > FEW_REGIONS {
            return pages()
                .for_each(|(at, copy)| copy.apply(global.tail_mut(at).unwrap_or_default()));
        }
        for Hull { start, end } in hulls {
            let start = start - start % PAGE as u64;
            let all =
                &mut global.tail_mut(start).expect("it was written")[..(end - start) as usize];
            let share = all.len().div_ceil(rayon::current_num_threads()).next_multiple_of(PAGE);
            all.par_chunks_mut(share).enumerate().for_each(|(number, own)| {
                let first = start + (number * share) as u64;
                for (address, copy) in pages() {
                    let offset = address.wrapping_sub(first) as usize;
                    if offset < own.len() {
                        copy.apply(&mut own[offset..]);
                    }
                }
            });
        }
    }
}
