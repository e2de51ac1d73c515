//! Global memory: allocations, each in a slot of the address space of its own.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;
use rustix::fs::{MemfdFlags, memfd_create};

use super::heap::Heap;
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
    /// The slot that an address is in, and the offset there.
    #[inline]
    pub fn of(address: u64) -> (Self, usize) {
        let reach = Reach::of(address);
        let slot = address.wrapping_sub(reach.start()) >> reach.slot_bits();
        (Self(reach, slot as usize), (address % (1 << reach.slot_bits())) as usize)
    }

    pub(super) fn start(self) -> u64 {
        self.0.start() + ((self.1 as u64) << self.0.slot_bits())
    }
}

enum Bytes {
    Own(Vec<u8>),
    Mapped(MmapMut),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

impl DerefMut for Bytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

struct Region {
    /// What messages call it.
    name: String,
    bytes: Bytes,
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

#[derive(Default)]
pub struct Global {
    /// By [`Reach`].
    slots: [Slots; 2],
    pub unmapped: Vec<Mapping>,
    pub heap: Heap,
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
            Reach::Device => (Bytes::Own(bytemuck::try_zeroed_vec(size).ok()?), None),
            Reach::Shared => {
                shared_zeros(size).map(|(bytes, file)| (Bytes::Mapped(bytes), Some(file)))?
            }
        };
        let Slots { regions, freed } = &mut self.slots[reach as usize];
        let slot = if freed.len() > QUARANTINE || regions.len() == reach.slots() {
            freed.pop_front()?
        } else {
            regions.push(None);
            regions.len() - 1
        };
        regions[slot] = Some(Region { name: name.into(), bytes });
        let address = RegionId(reach, slot).start();
        self.unmapped.extend(file.map(|file| Mapping { address, size, file }));
        Some(address)
    }

    /// Gives the content of what was allocated at exactly that address, unless it is shared.
    pub fn free(&mut self, address: u64) -> Option<Vec<u8>> {
        let (RegionId(reach, slot), 0) = RegionId::of(address) else { return None };
        let Slots { regions, freed } = &mut self.slots[reach as usize];
        let region = regions.get_mut(slot)?.take()?;
        freed.push_back(slot);
        Some(if let Bytes::Own(bytes) = region.bytes { bytes } else { Vec::new() })
    }

    #[inline]
    fn region(&self, RegionId(reach, slot): RegionId) -> Option<&Region> {
        self.slots[reach as usize].regions.get(slot)?.as_ref()
    }

    /// The bytes from `address` to the end of its allocation.
    #[inline]
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        let (id, offset) = RegionId::of(address);
        self.region(id)?.bytes.get(offset..)
    }

    #[inline]
    pub fn tail_mut(&mut self, address: u64) -> Option<&mut [u8]> {
        let (RegionId(reach, slot), offset) = RegionId::of(address);
        self.slots[reach as usize].regions.get_mut(slot)?.as_mut()?.bytes.get_mut(offset..)
    }

    #[inline]
    pub fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        into.copy_from_slice(self.tail(address)?.get(..into.len())?);
        Some(())
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.tail_mut(address)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// By the nearest allocation.
    pub fn describe(&self, address: u64) -> Whereabouts {
        let half = 1 << (Reach::of(address.wrapping_add(1 << 40)).slot_bits() - 1);
        let (id, _) = RegionId::of(address.wrapping_add(half));
        match self.region(id) {
            Some(Region { name, bytes }) => Whereabouts::Allocated {
                byte: address.wrapping_sub(id.start()) as i64,
                name: name.clone(),
                size: bytes.len(),
            },
            _ => Whereabouts::Nowhere(address),
        }
    }
}
