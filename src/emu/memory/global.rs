//! Global memory: allocations, each in a slot of the address space of its own.

use std::collections::VecDeque;

use crate::emu::stop::Whereabouts;

/// Slots are this large, so that no 32-bit index reaches from one allocation into another.
const SLOT_BITS: u32 = 36;
const MOST_BYTES: u64 = 1 << (SLOT_BITS - 1);
/// Past the addresses of any host process, and short of those of code.
const FIRST_SLOT: u64 = 1 << (48 - SLOT_BITS);
const MOST_SLOTS: usize = (1 << (56 - SLOT_BITS)) - FIRST_SLOT as usize;
/// So many freed slots lie idle, in which a stale pointer still faults.
const QUARANTINE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegionId(usize);

impl RegionId {
    /// The slot that an address is in, and the offset there.
    #[inline]
    pub fn of(address: u64) -> (Self, usize) {
        let slot = (address >> SLOT_BITS).wrapping_sub(FIRST_SLOT);
        (Self(slot as usize), (address % (1 << SLOT_BITS)) as usize)
    }

    fn start(self) -> u64 {
        (FIRST_SLOT + self.0 as u64) << SLOT_BITS
    }
}

struct Region {
    /// What messages call it.
    name: String,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Global {
    regions: Vec<Option<Region>>,
    freed: VecDeque<RegionId>,
}

impl Global {
    /// Gives the address of so many zeros, which take no memory until they are written.
    pub fn allocate(&mut self, name: &str, size: usize) -> Option<u64> {
        let bytes = (size as u64 <= MOST_BYTES).then(|| bytemuck::try_zeroed_vec(size))?.ok()?;
        let id = if self.freed.len() > QUARANTINE || self.regions.len() == MOST_SLOTS {
            self.freed.pop_front()?
        } else {
            self.regions.push(None);
            RegionId(self.regions.len() - 1)
        };
        self.regions[id.0] = Some(Region { name: name.into(), bytes });
        Some(id.start())
    }

    /// Gives the content of what was allocated at exactly that address.
    pub fn free(&mut self, address: u64) -> Option<Vec<u8>> {
        let (id, 0) = RegionId::of(address) else { return None };
        let region = self.regions.get_mut(id.0)?.take()?;
        self.freed.push_back(id);
        Some(region.bytes)
    }

    /// The bytes from `address` to the end of its allocation.
    #[inline]
    pub fn from(&self, address: u64) -> Option<&[u8]> {
        let (id, offset) = RegionId::of(address);
        self.regions.get(id.0)?.as_ref()?.bytes.get(offset..)
    }

    #[inline]
    pub fn from_mut(&mut self, address: u64) -> Option<&mut [u8]> {
        let (id, offset) = RegionId::of(address);
        self.regions.get_mut(id.0)?.as_mut()?.bytes.get_mut(offset..)
    }

    #[inline]
    pub fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        into.copy_from_slice(self.from(address)?.get(..into.len())?);
        Some(())
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.from_mut(address)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// By the nearest allocation.
    pub fn describe(&self, address: u64) -> Whereabouts {
        let (id, _) = RegionId::of(address.wrapping_add(MOST_BYTES));
        match self.regions.get(id.0) {
            Some(Some(Region { name, bytes })) => Whereabouts::Allocated {
                byte: address.wrapping_sub(id.start()) as i64,
                name: name.clone(),
                size: bytes.len(),
            },
            _ => Whereabouts::Nowhere(address),
        }
    }
}
