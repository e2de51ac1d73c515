//! The memory that a block sees, with every access checked.

mod global;

pub use global::{Changes, Global, View, Written};

use super::registers::{ALL, LANES, Mask, Row, lanes, row, spread};
use super::stop::Stop;

/// Where shared and local memory appear among generic addresses. Code masks an address down to
/// [`WINDOW_SIZE`] to go back, and from sm_90 takes the low word of the shared window for zero.
pub const SHARED_WINDOW: u64 = 1 << 40;
pub const LOCAL_WINDOW: u64 = 2 << 40;
const WINDOW_SIZE: u64 = 1 << 24;
/// A thread's first stack pointer.
pub const STACK_TOP: u32 = 0xff_fc00;
/// The widest access, and so the unit in which the stacks of a warp are interleaved.
const CELL: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Generic,
}

impl Space {
    /// The space that an address is really in, and the address there.
    #[inline(always)]
    pub fn resolve(self, address: u64) -> (Self, u64) {
        let offset = address % WINDOW_SIZE;
        match (self, address - offset) {
            (Self::Generic, SHARED_WINDOW) => (Self::Shared, offset),
            (Self::Generic, LOCAL_WINDOW) => (Self::Local, offset),
            (Self::Generic | Self::Global, _) => (Self::Global, address),
            (Self::Shared | Self::Local, _) => (self, offset),
        }
    }
}

/// How much memory a block and a thread have of their own.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The bytes before this are the system's.
    pub shared_start: usize,
    pub shared_end: usize,
    pub stack: usize,
}

pub struct Memory<'a> {
    pub global: View<'a>,
    /// Whether earlier blocks may be running at the same time, unseen.
    pub ahead_of_turn: bool,
    /// The warp whose stacks local addresses name.
    pub warp: usize,
    sizes: Sizes,
    shared: Vec<u8>,
    /// For each warp, from the top down, as deep as has been reached.
    stacks: Vec<Vec<[[u8; CELL]; LANES]>>,
}

impl<'a> Memory<'a> {
    pub fn new(global: &'a Global, sizes: Sizes, warps: usize, ahead_of_turn: bool) -> Self {
        let (shared, stacks) =
            (vec![0; sizes.shared_end - sizes.shared_start], vec![Vec::new(); warps]);
        Self { global: View::new(global), ahead_of_turn, warp: 0, sizes, shared, stacks }
    }

    pub fn start_block(&mut self) {
        self.shared.fill(0);
        self.stacks.iter_mut().for_each(Vec::clear);
    }

    #[inline(always)]
    fn local<const N: usize>(&mut self, lane: usize, address: u64) -> Option<&mut [u8; N]> {
        let depth = u64::from(STACK_TOP).checked_sub(address)? as usize;
        if !(N..=self.sizes.stack).contains(&depth) {
            return None;
        }
        let (stack, cell) = (&mut self.stacks[self.warp], (depth - 1) / CELL);
        if cell >= stack.len() {
            stack.resize(cell + 1, [[0; CELL]; LANES]);
        }
        stack[cell][lane][address as usize % CELL..].first_chunk_mut()
    }

    #[inline(always)]
    fn own<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
    ) -> Option<&mut [u8; N]> {
        match space {
            Space::Local => self.local(lane, address),
            _ => self
                .shared
                .get_mut((address as usize).checked_sub(self.sizes.shared_start)?..)?
                .first_chunk_mut(),
        }
    }

    #[inline(always)]
    pub fn load<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
    ) -> Result<[u8; N], Stop> {
        let (space, address) = space.resolve(address);
        let found = match space {
            _ if !address.is_multiple_of(N as u64) => None,
            Space::Global => {
                self.global.read(address, N).and_then(|bytes| bytes.first_chunk().copied())
            }
            _ => self.own(space, lane, address).copied(),
        };
        found.ok_or_else(|| self.refuse("reads", N, space, lane, address))
    }

    #[inline(always)]
    pub fn store<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
        bytes: [u8; N],
    ) -> Result<(), Stop> {
        let (space, address) = space.resolve(address);
        let found = match space {
            _ if !address.is_multiple_of(N as u64) => None,
            Space::Global => self.global.write(address, N).and_then(<[u8]>::first_chunk_mut),
            _ => self.own(space, lane, address),
        };
        found
            .map(|place| *place = bytes)
            .ok_or_else(|| self.refuse("writes", N, space, lane, address))
    }

    #[inline(always)]
    pub fn gather<const N: usize>(
        &mut self,
        space: Space,
        active: Mask,
        addresses: &Row<u64>,
        into: &mut Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if let Some(offsets) = self.shared_offsets::<N>(space, active, addresses) {
            for (loaded, offset) in into.iter_mut().zip(offsets) {
                loaded.copy_from_slice(&self.shared[offset as usize..][..N]);
            }
        } else if is_coalesced::<N>(space, active, addresses)
            && let Some(bytes) = self.global.read(addresses[0], N * LANES)
        {
            into.as_flattened_mut().copy_from_slice(bytes);
        } else {
            for lane in lanes(active) {
                into[lane] = self.load(space, lane, addresses[lane])?;
            }
        }
        Ok(())
    }

    /// Where lanes store to the same place, the highest wins.
    #[inline(always)]
    pub fn scatter<const N: usize>(
        &mut self,
        space: Space,
        active: Mask,
        addresses: &Row<u64>,
        values: &Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if is_coalesced::<N>(space, active, addresses)
            && let Some(bytes) = self.global.write(addresses[0], N * LANES)
        {
            bytes.copy_from_slice(values.as_flattened());
        } else {
            for lane in lanes(active) {
                self.store(space, lane, addresses[lane], values[lane])?;
            }
        }
        Ok(())
    }

    /// Checks a whole warp's access to shared memory at once. Idle lanes get offset 0.
    #[inline(always)]
    fn shared_offsets<const N: usize>(
        &self,
        space: Space,
        active: Mask,
        addresses: &Row<u64>,
    ) -> Option<Row> {
        if space != Space::Shared {
            return None;
        }
        let start = self.sizes.shared_start as u64;
        let offsets = row(|lane| {
            (addresses[lane].wrapping_sub(start) % WINDOW_SIZE) as u32 & spread(active, lane)
        });
        let (bits, highest) =
            offsets.iter().fold((0, 0), |(bits, highest), &at| (bits | at, at.max(highest)));
        ((bits as usize).is_multiple_of(N) && highest as usize + N <= self.shared.len())
            .then_some(offsets)
    }

    /// Blocks talk to each other through atomic and volatile accesses, which must wait their turn.
    pub fn claim_turn(&self, space: Space, address: u64) -> Result<(), Stop> {
        let too_early = self.ahead_of_turn && space.resolve(address).0 == Space::Global;
        if too_early { Err(Stop::OutOfTurn) } else { Ok(()) }
    }

    #[cold]
    fn refuse(&self, verb: &str, size: usize, space: Space, lane: usize, address: u64) -> Stop {
        let Sizes { shared_start, shared_end, stack } = self.sizes;
        let place = match space {
            Space::Shared => format!(
                "byte {} of shared memory, which has {} bytes (--shared adds dynamic ones)",
                address as i64 - shared_start as i64,
                shared_end - shared_start
            ),
            Space::Local => format!(
                "{} bytes below the top of the stack, which has {stack} bytes",
                i64::from(STACK_TOP) - address as i64
            ),
            _ => self.global.base.describe(address),
        };
        let kind = if address.is_multiple_of(size as u64) { "out of bounds" } else { "misaligned" };
        Stop::fault(lane, format!("{kind}: it {verb} {size} bytes at {place}"))
    }
}

/// Whether the whole warp reaches for consecutive elements of what may be global memory.
#[inline(always)]
fn is_coalesced<const N: usize>(space: Space, active: Mask, addresses: &Row<u64>) -> bool {
    let stray = |lane: usize| addresses[lane] ^ addresses[0].wrapping_add((lane * N) as u64);
    matches!(space, Space::Global | Space::Generic)
        && active == ALL
        && addresses[0].is_multiple_of(N as u64)
        && (0..LANES).fold(0, |strays, lane| strays | stray(lane)) == 0
}
