//! The memory that a block sees, with every access checked.
//!
//! A warp's access is checked once where its addresses have a pattern. Else, and to name a fault,
//! it goes lane by lane.

mod addresses;
mod global;
mod heap;
mod shared;
mod speculation;
mod stack;

pub use addresses::{Addresses, LOCAL_WINDOW, SHARED_WINDOW, WINDOW_SIZE, resolve};
pub use global::{Global, Mapping, Reach, RegionId};
pub use shared::{GROUP_SCRATCH, Shared};
pub use speculation::{Conflict, Contested, Footprint, Speculation, Written};
pub use stack::{STACK_TOP, Stack};

use addresses::{Spread, Stretch};

use super::lanes::{ALL, LANES, Mask, Row, each, first};
use super::op::Space;
use super::stop::{Cause, Stop, Verb, Whereabouts};

/// How much memory a block and a thread have of their own.
#[derive(Clone, Copy, Debug)]
pub struct OwnMemory {
    /// The bytes before this are the system's.
    pub shared_start: usize,
    pub shared_end: usize,
    pub stack: usize,
}

/// Global memory, for blocks that run alone or beside others.
pub enum View<'a> {
    Sole(&'a mut Global),
    Speculative(Speculation<'a>),
}

pub struct Memory<'a> {
    pub global: View<'a>,
    /// Of the warp whose turn it is.
    pub stack: Stack,
    /// While this is set, a read that strays a little gives zeros.
    pub is_lenient: bool,
    pub shared: Shared,
    sizes: OwnMemory,
}

impl<'a> Memory<'a> {
    /// For so many blocks that run together.
    pub fn new(global: View<'a>, sizes: OwnMemory, blocks: usize) -> Self {
        let shared = Shared::new(sizes, blocks);
        Self { global, stack: Stack::default(), is_lenient: false, sizes, shared }
    }

    /// The bytes of shared or global memory from an address on, if they can be written in place.
    #[inline]
    fn in_place(&mut self, space: Space, address: u64) -> Option<&mut [u8]> {
        match (space, &mut self.global) {
            (Space::Shared, _) => self.shared.own(address),
            (Space::Cluster, _) => self.shared.anyones(address),
            (Space::Global, View::Sole(global)) => global.tail_mut(address),
            _ => None,
        }
    }

    #[inline(always)]
    fn read(&mut self, space: Space, address: u64, into: &mut [u8]) -> Option<()> {
        if let (Space::Global, View::Speculative(view)) = (space, &mut self.global) {
            return view.read(address, into);
        }
        into.copy_from_slice(self.in_place(space, address)?.get(..into.len())?);
        Some(())
    }

    #[inline(always)]
    fn write(&mut self, space: Space, address: u64, bytes: &[u8]) -> Option<()> {
        if let (Space::Global, View::Speculative(view)) = (space, &mut self.global) {
            return view.write(address, bytes);
        }
        self.in_place(space, address)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    #[inline]
    pub fn load<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
    ) -> Result<[u8; N], Stop> {
        let ((space, address), mut bytes) = (resolve(space, address), [0; N]);
        let found = match space {
            _ if !address.is_multiple_of(N as u64) => None,
            Space::Local => (self.stack.words::<N>(address, self.sizes.stack))
                .map(|words| stack::read(words, address, lane)),
            _ => self.read(space, address, &mut bytes).map(|()| bytes),
        };
        found.map_or_else(
            || match self.refuse(Verb::Reads, N, space, lane, address) {
                stop if self.is_lenient && stop.is_slight_stray() => Ok([0; N]),
                stop => Err(stop),
            },
            Ok,
        )
    }

    #[inline]
    pub fn store<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
        bytes: &[u8; N],
    ) -> Result<(), Stop> {
        let (space, address) = resolve(space, address);
        let done = match space {
            _ if !address.is_multiple_of(N as u64) => None,
            Space::Local => (self.stack.words::<N>(address, self.sizes.stack))
                .map(|words| stack::write(words, address, lane, bytes)),
            _ => self.write(space, address, bytes),
        };
        done.ok_or_else(|| self.refuse(Verb::Writes, N, space, lane, address))
    }

    /// `lanes` is not empty. What the other lanes get is not defined.
    #[inline(always)]
    pub fn gather<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        into: &mut Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if self.gather_at_once(space, lanes, addresses, into).is_some() {
            return Ok(());
        }
        self.gather_by_lane(space, lanes, addresses, into)
    }

    #[inline(never)]
    fn gather_by_lane<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        into: &mut Row<[u8; N]>,
    ) -> Result<(), Stop> {
        for lane in each(lanes) {
            into[lane] = self.load(space, lane, addresses.at(lane))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn gather_at_once<const N: usize>(
        &mut self,
        named: Space,
        lanes: Mask,
        addresses: &Addresses,
        into: &mut Row<[u8; N]>,
    ) -> Option<()> {
        let (space, address) = resolve(named, addresses.at(first(lanes)));
        match (addresses.spread(lanes, N as u32), space) {
            _ if !address.is_multiple_of(N as u64) => return None,
            (Spread::Same, Space::Local) => {
                let words = self.stack.words::<N>(address, self.sizes.stack)?;
                for (lane, loaded) in into.iter_mut().enumerate() {
                    *loaded = stack::read(words, address, lane);
                }
            }
            (_, Space::Local) => return None,
            (Spread::Consecutive, _) if lanes == ALL => {
                self.read(space, address, into.as_flattened_mut())?
            }
            (Spread::Consecutive, _) => {
                self.read(space, address, into[span(lanes)].as_flattened_mut())?
            }
            (Spread::Same, _) => {
                let mut bytes = [0; N];
                self.read(space, address, &mut bytes)?;
                *into = [bytes; LANES];
            }
            (Spread::Scattered, _) => {
                let Stretch { start, bytes: size, offsets } = addresses.stretch(lanes, N as u32)?;
                let bytes = match (resolve(named, start), &mut self.global) {
                    ((Space::Global, start), View::Speculative(view)) => {
                        view.skim(start, size as u64)?
                    }
                    ((space, start), _) => self.in_place(space, start)?,
                };
                let (elements, _) = bytes.get(..size)?.as_chunks::<N>();
                let last = elements.len().checked_sub(1)?;
                for (loaded, offset) in into.iter_mut().zip(offsets) {
                    *loaded = elements[last.min(offset as usize / N)];
                }
            }
        }
        Some(())
    }

    /// Where lanes store to the same place, the highest wins.
    #[inline(always)]
    pub fn scatter<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        values: &Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if self.scatter_at_once(space, lanes, addresses, values).is_some() {
            return Ok(());
        }
        self.scatter_by_lane(space, lanes, addresses, values)
    }

    #[inline(never)]
    fn scatter_by_lane<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        values: &Row<[u8; N]>,
    ) -> Result<(), Stop> {
        each(lanes).try_for_each(|lane| self.store(space, lane, addresses.at(lane), &values[lane]))
    }

    #[inline(always)]
    fn scatter_at_once<const N: usize>(
        &mut self,
        named: Space,
        lanes: Mask,
        addresses: &Addresses,
        values: &Row<[u8; N]>,
    ) -> Option<()> {
        let (space, address) = resolve(named, addresses.at(first(lanes)));
        match (addresses.spread(lanes, N as u32), space) {
            _ if !address.is_multiple_of(N as u64) => return None,
            (Spread::Same, Space::Local) => {
                let words = self.stack.words::<N>(address, self.sizes.stack)?;
                each(lanes).for_each(|lane| stack::write(words, address, lane, &values[lane]));
            }
            (_, Space::Local) => return None,
            (Spread::Consecutive, _) if lanes == ALL => {
                self.write(space, address, values.as_flattened())?
            }
            (Spread::Consecutive, _) if span(lanes).len() == lanes.count_ones() as usize => {
                self.write(space, address, values[span(lanes)].as_flattened())?;
            }
            _ => {
                let (offsets, elements) = self.elements::<N>(named, lanes, addresses)?;
                each(lanes).for_each(|lane| elements[offsets[lane] as usize / N] = values[lane]);
            }
        }
        Some(())
    }

    /// What the lanes can change in place, with their offsets in it.
    #[inline]
    fn elements<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
    ) -> Option<(Row, &mut [[u8; N]])> {
        let Stretch { start, bytes, offsets } = addresses.stretch(lanes, N as u32)?;
        let (space, start) = resolve(space, start);
        let place = self.in_place(space, start).filter(|_| start.is_multiple_of(N as u64))?;
        Some((offsets, place.get_mut(..bytes)?.as_chunks_mut().0))
    }

    /// Replaces each lane's value by what `change` makes of it, from the lowest lane up.
    #[inline(always)]
    pub fn update<const N: usize>(
        &mut self,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        mut change: impl FnMut(usize, [u8; N]) -> [u8; N],
    ) -> Result<(), Stop> {
        if let Some((offsets, elements)) = self.elements::<N>(space, lanes, addresses) {
            for lane in each(lanes) {
                let element = &mut elements[offsets[lane] as usize / N];
                *element = change(lane, *element);
            }
            return Ok(());
        }
        for lane in each(lanes) {
            let old = self.load(space, lane, addresses.at(lane))?;
            self.store(space, lane, addresses.at(lane), &change(lane, old))?;
        }
        Ok(())
    }

    /// All of global memory, to allocate in, which blocks can only do one after another.
    pub fn sole(&mut self) -> Result<&mut Global, Stop> {
        match &mut self.global {
            View::Sole(global) => Ok(global),
            View::Speculative(_) => Err(Stop::OutOfTurn),
        }
    }

    /// Blocks talk to each other through atomic and volatile accesses, which must wait their turn.
    #[inline]
    pub fn claim_turn(&self, space: Space, lanes: Mask, addresses: &Addresses) -> Result<(), Stop> {
        let is_ahead = matches!(&self.global, View::Speculative(view) if view.is_ahead);
        let is_early = is_ahead && lanes & addresses.lanes_in(space, Space::Global) != 0;
        if is_early { Err(Stop::OutOfTurn) } else { Ok(()) }
    }

    #[cold]
    fn refuse(&self, verb: Verb, size: usize, space: Space, lane: usize, address: u64) -> Stop {
        let place = match (space, &self.global) {
            (Space::Shared | Space::Cluster, _) => self.shared.describe(address),
            (Space::Local, _) => Whereabouts::Stack {
                depth: i64::from(STACK_TOP) - address as i64,
                size: self.sizes.stack,
            },
            (_, View::Sole(global)) => global.describe(address),
            (_, View::Speculative(view)) => view.base.describe(address),
        };
        let is_aligned = address.is_multiple_of(size as u64);
        Stop::new(lane, Cause::Access { verb, size, is_aligned, place })
    }
}

/// From the first of the lanes to the last.
#[inline]
fn span(lanes: Mask) -> std::ops::Range<usize> {
    first(lanes)..LANES - lanes.leading_zeros() as usize
}
