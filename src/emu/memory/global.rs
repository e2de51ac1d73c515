//! Global memory, and the private view of it on which a run of blocks works.
//!
//! A [`View`] copies the pages that it writes and notes what it reads. Runs of blocks can then go
//! on several threads, and be merged in order as long as none read what an earlier one wrote.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

const PAGE: usize = 2048;
/// Allocations lie this far apart, so that no stray index reaches from one into another.
const SPACING_BITS: u32 = 40;
/// The slots below this are left to null pointers, the windows and code.
const FIRST_SLOT: u64 = 16;

struct Allocation<'a> {
    name: String,
    first_page: usize,
    /// Borrowed from the launch until the kernel writes to it.
    bytes: Cow<'a, [u8]>,
    /// By page, the bytes that were read, if that is of interest.
    read: Option<FxHashMap<usize, ByteSet>>,
}

#[derive(Default)]
pub struct Global<'a> {
    allocations: Vec<Allocation<'a>>,
    pages: usize,
}

fn slot(address: u64) -> usize {
    (address >> SPACING_BITS).wrapping_sub(FIRST_SLOT) as usize
}

fn offset(address: u64) -> usize {
    (address & ((1 << SPACING_BITS) - 1)) as usize
}

impl<'a> Global<'a> {
    /// Gives the address.
    pub fn allocate(&mut self, name: String, bytes: impl Into<Cow<'a, [u8]>>) -> u64 {
        let (bytes, first_page) = (bytes.into(), self.pages);
        self.pages += bytes.len().div_ceil(PAGE);
        self.allocations.push(Allocation { name, first_page, bytes, read: None });
        (FIRST_SLOT + self.allocations.len() as u64 - 1) << SPACING_BITS
    }

    #[inline(always)]
    fn allocation(&self, address: u64) -> Option<&Allocation<'a>> {
        self.allocations.get(slot(address))
    }

    /// The bytes from an allocated `address` on.
    pub fn content(&self, address: u64) -> &[u8] {
        &self.allocations[slot(address)].bytes[offset(address)..]
    }

    pub fn fill(&mut self, address: u64, content: &[u8]) {
        let bytes = self.allocations[slot(address)].bytes.to_mut();
        bytes[offset(address)..][..content.len()].copy_from_slice(content);
    }

    /// Empties what was allocated at `address`.
    pub fn take(&mut self, address: u64) -> Vec<u8> {
        std::mem::take(&mut self.allocations[slot(address)].bytes).into_owned()
    }

    /// Makes [`Self::was_read`] work for what was allocated at `address`.
    pub fn watch_reads(&mut self, address: u64) {
        self.allocations[slot(address)].read = Some(FxHashMap::default());
    }

    pub fn was_read(&self, address: u64, size: usize) -> bool {
        let (start, end) = (offset(address), offset(address) + size);
        let Some(read) = &self.allocations[slot(address)].read else { return false };
        (start / PAGE..end.div_ceil(PAGE)).any(|page| {
            let Some(read) = read.get(&page) else { return false };
            let (from, to) = (start.max(page * PAGE), end.min((page + 1) * PAGE));
            let mut own = ByteSet::default();
            own.insert(from % PAGE, to - from);
            read.intersects(&own)
        })
    }

    /// The allocation and the bytes in it, if they lie within one page of it.
    #[inline(always)]
    fn locate(&self, address: u64, size: usize) -> Option<(&Allocation<'a>, Range<usize>)> {
        let (allocation, start) = (self.allocation(address)?, offset(address));
        (start + size <= allocation.bytes.len() && start % PAGE + size <= PAGE)
            .then_some((allocation, start..start + size))
    }

    /// Where an address is, in the user's terms.
    pub fn describe(&self, address: u64) -> String {
        let base = address.wrapping_add(1 << (SPACING_BITS - 1)) >> SPACING_BITS << SPACING_BITS;
        match self.allocation(base) {
            Some(Allocation { name, bytes, .. }) => {
                let size = bytes.len();
                format!(
                    "byte {} of {name}, which has {size} bytes",
                    address.wrapping_sub(base) as i64
                )
            }
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }

    pub fn apply(&mut self, changes: &Changes) {
        for Touched { address, read, copy } in &changes.0 {
            let (allocation, start) = (&mut self.allocations[slot(*address)], offset(*address));
            if let Some(pages) = &mut allocation.read {
                pages.entry(start / PAGE).or_default().add(read);
            }
            let Some(copy) = copy else { continue };
            let page = allocation.bytes.to_mut()[start..].chunks_mut(64);
            for ((line, new), written) in page.zip(copy.bytes.chunks(64)).zip(copy.written.data) {
                match written {
                    0 => {}
                    u64::MAX => line.copy_from_slice(new),
                    _ => (0..64)
                        .filter(|at| written >> at & 1 != 0)
                        .for_each(|at| line[at] = new[at]),
                }
            }
        }
    }
}

/// A bit for each byte of a page.
#[derive(Clone, Copy, Default)]
struct ByteSet {
    data: [u64; PAGE / 64],
}

impl ByteSet {
    #[inline(always)]
    fn insert(&mut self, mut at: usize, size: usize) {
        let end = at + size;
        while at < end {
            let count = (end - at).min(64 - at % 64);
            self.data[at / 64] |= u64::MAX >> (64 - count) << (at % 64);
            at += count;
        }
    }

    fn add(&mut self, other: &Self) {
        self.data.iter_mut().zip(other.data).for_each(|(mine, theirs)| *mine |= theirs);
    }

    fn intersects(&self, other: &Self) -> bool {
        self.data.iter().zip(other.data).any(|(mine, theirs)| mine & theirs != 0)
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

struct Touched {
    /// Of the page's first byte.
    address: u64,
    read: ByteSet,
    copy: Option<Box<PageCopy>>,
}

/// What a run of blocks read and wrote.
#[derive(Default)]
pub struct Changes(Vec<Touched>);

/// The bytes written since the views now being merged were taken.
#[derive(Default)]
pub struct Written(FxHashMap<u64, ByteSet>);

impl Written {
    pub fn add(&mut self, changes: &Changes) {
        for Touched { address, copy, .. } in &changes.0 {
            if let Some(copy) = copy {
                self.0.entry(*address).or_default().add(&copy.written);
            }
        }
    }

    pub fn was_read_by(&self, changes: &Changes) -> bool {
        let stale = |page: &Touched| {
            self.0.get(&page.address).is_some_and(|set| set.intersects(&page.read))
        };
        changes.0.iter().any(stale)
    }
}

pub struct View<'a> {
    pub base: &'a Global<'a>,
    /// For each page, one more than its place in `touched`, or zero.
    places: Vec<u32>,
    touched: Vec<Touched>,
}

impl<'a> View<'a> {
    pub fn new(base: &'a Global) -> Self {
        Self { base, places: vec![0; base.pages], touched: Vec::new() }
    }

    pub fn into_changes(self) -> Changes {
        Changes(self.touched)
    }

    #[inline(always)]
    fn touch(&mut self, allocation: &Allocation, address: u64) -> &mut Touched {
        let place = &mut self.places[allocation.first_page + offset(address) / PAGE];
        if *place == 0 {
            let address = address - address % PAGE as u64;
            self.touched.push(Touched { address, read: ByteSet::default(), copy: None });
            *place = self.touched.len() as u32;
        }
        &mut self.touched[*place as usize - 1]
    }

    /// `None` unless the bytes lie in one allocation and one page, as any aligned access does.
    #[inline(always)]
    pub fn read(&mut self, address: u64, size: usize) -> Option<&[u8]> {
        let (allocation, range) = self.base.locate(address, size)?;
        let (page, at) = (self.touch(allocation, address), range.start % PAGE);
        page.read.insert(at, size);
        match &page.copy {
            Some(copy) => copy.bytes.get(at..at + size),
            None => allocation.bytes.get(range),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (allocation, range) = self.base.locate(address, size)?;
        let at = range.start % PAGE;
        let copied = || PageCopy::of(&allocation.bytes[range.start - at..]);
        let copy = self.touch(allocation, address).copy.get_or_insert_with(copied);
        copy.written.insert(at, size);
        copy.bytes.get_mut(at..at + size)
    }
}
