//! Global memory: allocations, each in a slot of the address space of its own.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::{Deref, DerefMut, Range};

use memmap2::MmapMut;
use rustix::fs::{MemfdFlags, memfd_create};

use super::heap::Heap;
use super::hull::Hull;
use crate::bulk::{self, SharedBytes};
use crate::emu::stop::Whereabouts;

/// So many freed slots lie idle, in which a stale pointer still faults.
const QUARANTINE: usize = 1024;

/// Who can reach an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// Its slots lie past the addresses of any host process and short of those of code. They are
    /// so large that no 32-bit index reaches from one allocation into another.
    Device,
    /// Another process can map it too, at the same address. Linux leaves these addresses free.
    Shared,
}

impl Reach {
    #[inline]
    pub fn of(address: u64) -> Self {
        if address < Self::Device.start() { Self::Shared } else { Self::Device }
    }

    const fn start(self) -> u64 {
        match self {
            Self::Device => 1 << 48,
            Self::Shared => 0x2000 << 32,
        }
    }

    const fn slot_bits(self) -> u32 {
        match self {
            Self::Device => 36,
            Self::Shared => 32,
        }
    }

    const fn slots(self) -> usize {
        match self {
            Self::Device => 1 << 19,
            Self::Shared => 0x3000,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(Reach, usize);

impl RegionId {
    #[inline]
    pub fn slot(self) -> usize {
        self.1
    }

    /// The slot that an address is in, and the offset there.
    #[inline]
    pub fn of(address: u64) -> (Self, usize) {
        let reach = Reach::of(address);
        let slot = address.wrapping_sub(reach.start()) >> reach.slot_bits();
        (Self(reach, slot as usize), (address % (1 << reach.slot_bits())) as usize)
    }

    /// Tells the slot that an address is in from all others, if it is in one.
    #[inline]
    pub(super) fn key_of(address: u64) -> u64 {
        match Reach::of(address) {
            Reach::Device => address >> Reach::Device.slot_bits() | 1 << 32,
            Reach::Shared => address >> Reach::Shared.slot_bits(),
        }
    }

    pub(super) fn start(self) -> u64 {
        self.0.start() + ((self.1 as u64) << self.0.slot_bits())
    }
}

enum Bytes {
    Own(Vec<u8>),
    /// Until it is first written.
    Borrowed(SharedBytes),
    Mapped(MmapMut),
    /// So many, in a [`Loan`].
    Lent(usize),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Borrowed(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
            Self::Lent(_) => &[],
        }
    }
}

impl DerefMut for Bytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
            Self::Lent(_) => &mut [],
            Self::Borrowed(_) => self.make_own(),
        }
    }
}

impl Bytes {
    #[cold]
    fn make_own(&mut self) -> &mut [u8] {
        if let Self::Borrowed(content) = self {
            *self = Self::Own(std::mem::take(content).into());
        }
        self
    }
}

/// The bytes of an allocation, which can change while the others are being read.
pub struct Loan(Bytes);

impl Loan {
    #[inline]
    pub fn tail_mut(&mut self, address: u64) -> &mut [u8] {
        &mut self.0[RegionId::of(address).1..]
    }
}

struct Region {
    /// What messages call it.
    name: String,
    bytes: Bytes,
    /// By kernels, since this was last asked.
    written: Hull,
}

/// A new allocation of [`Reach::Shared`], for the other process to map.
pub struct Mapping {
    pub address: u64,
    pub size: usize,
    pub file: File,
}

#[derive(Default)]
struct Slots {
    regions: Vec<Option<Region>>,
    freed: VecDeque<usize>,
}

impl Slots {
    #[inline]
    fn region_mut(all: &mut [Self; 2], RegionId(reach, slot): RegionId) -> Option<&mut Region> {
        all[reach as usize].regions.get_mut(slot)?.as_mut()
    }
}

#[derive(Default)]
pub struct Global {
    /// By [`Reach`].
    slots: [Slots; 2],
    pub unmapped: Vec<Mapping>,
    pub heap: Heap,
    written: Vec<RegionId>,
}

fn shared_zeros(size: usize) -> Option<(MmapMut, File)> {
    let file = File::from(memfd_create("unfuse", MemfdFlags::CLOEXEC).ok()?);
    file.set_len(size as u64).ok()?;
    // SAFETY: the file keeps its length. The other process may change its bytes, all of which are valid.
    #[expect(unsafe_code)]
    let bytes = unsafe { MmapMut::map_mut(&file) };
    Some((bytes.ok()?, file))
}

impl Global {
    /// Gives the address of so many zeros, which take no memory until they are written.
    pub fn allocate(&mut self, name: &str, size: usize, reach: Reach) -> Option<u64> {
        let (bytes, file) = match reach {
            _ if size >= 1 << reach.slot_bits() => return None,
            Reach::Device => (Bytes::Own(bulk::zeros(size)?), None),
            Reach::Shared => {
                shared_zeros(size).map(|(bytes, file)| (Bytes::Mapped(bytes), Some(file)))?
            }
        };
        let address = self.place(name, bytes, reach)?;
        self.unmapped.extend(file.map(|file| Mapping { address, size, file }));
        Some(address)
    }

    /// Gives the address of that content, which is copied only if it is written.
    pub fn borrow(&mut self, name: &str, content: &SharedBytes) -> Option<u64> {
        (content.len() < 1 << Reach::Device.slot_bits()).then_some(())?;
        self.place(name, Bytes::Borrowed(content.clone()), Reach::Device)
    }

    fn place(&mut self, name: &str, bytes: Bytes, reach: Reach) -> Option<u64> {
        let Slots { regions, freed } = &mut self.slots[reach as usize];
        let slot = if freed.len() > QUARANTINE || regions.len() == reach.slots() {
            freed.pop_front()?
        } else {
            regions.push(None);
            regions.len() - 1
        };
        regions[slot] = Some(Region { name: name.into(), bytes, written: Hull::default() });
        Some(RegionId(reach, slot).start())
    }

    /// Gives the content of what was allocated at exactly that address, unless it is shared.
    pub fn free(&mut self, address: u64) -> Option<SharedBytes> {
        let (RegionId(reach, slot), 0) = RegionId::of(address) else { return None };
        let Slots { regions, freed } = &mut self.slots[reach as usize];
        let region = regions.get_mut(slot)?.take()?;
        freed.push_back(slot);
        Some(match region.bytes {
            Bytes::Own(bytes) => bytes.into(),
            Bytes::Borrowed(content) => content,
            Bytes::Mapped(_) | Bytes::Lent(_) => SharedBytes::default(),
        })
    }

    #[inline]
    fn region(&self, RegionId(reach, slot): RegionId) -> Option<&Region> {
        self.slots[reach as usize].regions.get(slot)?.as_ref()
    }

    /// The bytes from `address` to the end of its allocation.
    #[inline(always)]
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        const REACH: Reach = Reach::Device;
        let slot = (address >> REACH.slot_bits()).wrapping_sub(REACH.start() >> REACH.slot_bits());
        let offset = (address % (1 << REACH.slot_bits())) as usize;
        match self.region(RegionId(REACH, slot as usize)) {
            Some(Region { bytes: Bytes::Own(bytes), .. }) => bytes.get(offset..),
            Some(Region { bytes: Bytes::Borrowed(bytes), .. }) => bytes.get(offset..),
            _ => self.any_tail(address),
        }
    }

    #[inline(never)]
    fn any_tail(&self, address: u64) -> Option<&[u8]> {
        let (id, offset) = RegionId::of(address);
        self.region(id)?.bytes.get(offset..)
    }

    #[inline]
    pub fn tail_mut(&mut self, address: u64) -> Option<&mut [u8]> {
        let (id, offset) = RegionId::of(address);
        Slots::region_mut(&mut self.slots, id)?.bytes.get_mut(offset..)
    }

    /// For a kernel, which writes at least the first and the last of them.
    #[inline]
    pub fn writable(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (id, offset) = RegionId::of(address);
        let region = Slots::region_mut(&mut self.slots, id)?;
        let bytes = region.bytes.get_mut(offset..)?.get_mut(..size)?;
        if region.written.is_empty() {
            self.written.push(id);
        }
        region.written.add(Hull::of(address, size));
        Some(bytes)
    }

    pub fn note_written(&mut self, hull: Hull) {
        let (id, _) = RegionId::of(hull.start);
        let region = Slots::region_mut(&mut self.slots, id).expect("it was written");
        self.written.extend(region.written.is_empty().then_some(id));
        region.written.add(hull);
    }

    /// For each allocation that kernels wrote since this was last asked, and that is still there,
    /// from the first address to the last. They ascend.
    pub fn take_written(&mut self) -> Vec<Range<u64>> {
        let hulls = self.written.drain(..).filter_map(|id| {
            let hull = std::mem::take(&mut Slots::region_mut(&mut self.slots, id)?.written);
            (!hull.is_empty()).then_some(hull.start..hull.end)
        });
        let mut ranges = Vec::from_iter(hulls);
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// Until it is given back, the allocation cannot be read or written.
    pub fn lend(&mut self, id: RegionId) -> Loan {
        let bytes = &mut Slots::region_mut(&mut self.slots, id).expect("it is allocated").bytes;
        let size = bytes.len();
        Loan(std::mem::replace(bytes, Bytes::Lent(size)))
    }

    pub fn give_back(&mut self, id: RegionId, Loan(bytes): Loan) {
        Slots::region_mut(&mut self.slots, id).expect("it was lent").bytes = bytes;
    }

    pub fn is_lent(&self, address: u64) -> bool {
        self.region(RegionId::of(address).0).is_some_and(|own| matches!(own.bytes, Bytes::Lent(_)))
    }

    /// Whether they lie in one allocation, lent or not.
    #[inline]
    pub fn holds(&self, address: u64, size: usize) -> bool {
        let (id, offset) = RegionId::of(address);
        self.region(id).is_some_and(|region| match &region.bytes {
            Bytes::Lent(all) => offset + size <= *all,
            bytes => offset + size <= bytes.len(),
        })
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        bulk::copy(self.tail(address)?.get(..into.len())?, into);
        Some(())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        bulk::copy(bytes, self.tail_mut(address)?.get_mut(..bytes.len())?);
        Some(())
    }

    /// By the nearest allocation.
    pub fn describe(&self, address: u64) -> Whereabouts {
        let half = 1 << (Reach::of(address.wrapping_add(1 << 40)).slot_bits() - 1);
        let (id, _) = RegionId::of(address.wrapping_add(half));
        match self.region(id) {
            Some(Region { name, bytes, .. }) => Whereabouts::Allocated {
                byte: address.wrapping_sub(id.start()) as i64,
                name: name.clone(),
                size: bytes.len(),
            },
            _ => Whereabouts::Nowhere(address),
        }
    }
}
