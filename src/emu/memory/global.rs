//! Global memory, and the private view of it on which a run of blocks works.
//!
//! A [`View`] copies the pages that it writes and notes what it reads. Runs of blocks can then go
//! on several threads, and be merged in order as long as none read what an earlier one wrote.

use rustc_hash::FxHashMap;

const PAGE: usize = 2048;
/// Allocations lie this far apart, so that no stray index reaches from one into another.
const SPACING_BITS: u32 = 40;
/// The slots below this are left to null pointers, the windows and code.
const FIRST_SLOT: u64 = 16;

struct Allocation {
    name: String,
    first_page: usize,
    size: usize,
}

#[derive(Default)]
pub struct Global {
    allocations: Vec<Allocation>,
    pages: Vec<[u8; PAGE]>,
}

impl Global {
    /// Adds `size` zeros, and gives their address.
    pub fn allocate(&mut self, name: String, size: usize) -> u64 {
        let first_page = self.pages.len();
        self.pages.resize(first_page + size.div_ceil(PAGE), [0; PAGE]);
        self.allocations.push(Allocation { name, first_page, size });
        (FIRST_SLOT + self.allocations.len() as u64 - 1) << SPACING_BITS
    }

    #[inline(always)]
    fn allocation(&self, address: u64) -> Option<&Allocation> {
        self.allocations.get((address >> SPACING_BITS).wrapping_sub(FIRST_SLOT) as usize)
    }

    /// Sets the start of what was allocated at `address`.
    pub fn fill(&mut self, address: u64, content: &[u8]) {
        if let Some(&Allocation { first_page, .. }) = self.allocation(address) {
            self.pages[first_page..].as_flattened_mut()[..content.len()].copy_from_slice(content);
        }
    }

    /// The whole of what was allocated at `address`.
    pub fn content(&self, address: u64) -> &[u8] {
        self.allocation(address)
            .map_or(&[], |found| &self.pages[found.first_page..].as_flattened()[..found.size])
    }

    /// The page and the place in it.
    #[inline(always)]
    fn locate(&self, address: u64, size: usize) -> Option<(usize, usize)> {
        let allocation = self.allocation(address)?;
        let offset = (address & ((1 << SPACING_BITS) - 1)) as usize;
        (offset + size <= allocation.size && offset % PAGE + size <= PAGE)
            .then_some((allocation.first_page + offset / PAGE, offset % PAGE))
    }

    /// Where an address is, in the user's terms.
    pub fn describe(&self, address: u64) -> String {
        let base = address.wrapping_add(1 << (SPACING_BITS - 1)) >> SPACING_BITS << SPACING_BITS;
        match self.allocation(base) {
            Some(Allocation { name, size, .. }) => {
                format!(
                    "byte {} of {name}, which has {size} bytes",
                    address.wrapping_sub(base) as i64
                )
            }
            None => format!("address {address:#x}, which is in no buffer"),
        }
    }

    pub fn apply(&mut self, changes: &Changes) {
        for (number, copy) in changes.copies() {
            let page = self.pages[number].as_chunks_mut::<64>().0;
            let lines = page.iter_mut().zip(copy.bytes.as_chunks::<64>().0).zip(copy.written.data);
            for ((line, new), written) in lines {
                match written {
                    0 => {}
                    u64::MAX => *line = *new,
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

    fn intersects(&self, other: &Self) -> bool {
        self.data.iter().zip(other.data).any(|(mine, theirs)| mine & theirs != 0)
    }
}

struct PageCopy {
    bytes: [u8; PAGE],
    written: ByteSet,
}

struct Touched {
    number: usize,
    read: ByteSet,
    copy: Option<Box<PageCopy>>,
}

/// What a run of blocks read and wrote.
#[derive(Default)]
pub struct Changes(Vec<Touched>);

impl Changes {
    fn copies(&self) -> impl Iterator<Item = (usize, &PageCopy)> {
        self.0.iter().filter_map(|page| Some((page.number, page.copy.as_deref()?)))
    }
}

/// The bytes written since the views now being merged were taken.
#[derive(Default)]
pub struct Written(FxHashMap<usize, ByteSet>);

impl Written {
    pub fn add(&mut self, changes: &Changes) {
        for (number, copy) in changes.copies() {
            let known = &mut self.0.entry(number).or_default().data;
            known.iter_mut().zip(copy.written.data).for_each(|(known, new)| *known |= new);
        }
    }

    pub fn was_read_by(&self, changes: &Changes) -> bool {
        let stale =
            |page: &Touched| self.0.get(&page.number).is_some_and(|set| set.intersects(&page.read));
        changes.0.iter().any(stale)
    }
}

pub struct View<'a> {
    pub base: &'a Global,
    /// For each page, one more than its place in `touched`, or zero.
    places: Vec<u32>,
    touched: Vec<Touched>,
}

impl<'a> View<'a> {
    pub fn new(base: &'a Global) -> Self {
        Self { base, places: vec![0; base.pages.len()], touched: Vec::new() }
    }

    pub fn into_changes(self) -> Changes {
        Changes(self.touched)
    }

    #[inline(always)]
    fn touch(&mut self, number: usize) -> &mut Touched {
        let place = &mut self.places[number];
        if *place == 0 {
            self.touched.push(Touched { number, read: ByteSet::default(), copy: None });
            *place = self.touched.len() as u32;
        }
        &mut self.touched[*place as usize - 1]
    }

    /// `None` unless the bytes lie in one allocation and one page, as any aligned access does.
    #[inline(always)]
    pub fn read(&mut self, address: u64, size: usize) -> Option<&[u8]> {
        let (number, at) = self.base.locate(address, size)?;
        let original = &self.base.pages[number];
        let page = self.touch(number);
        page.read.insert(at, size);
        page.copy.as_ref().map_or(original, |copy| &copy.bytes).get(at..at + size)
    }

    #[inline(always)]
    pub fn write(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (number, at) = self.base.locate(address, size)?;
        let original = &self.base.pages[number];
        let copied = || Box::new(PageCopy { bytes: *original, written: ByteSet::default() });
        let copy = self.touch(number).copy.get_or_insert_with(copied);
        copy.written.insert(at, size);
        copy.bytes.get_mut(at..at + size)
    }
}
