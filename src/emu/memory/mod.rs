//! The memory that a block sees, with every access checked.
//!
//! A warp's access is checked once where its addresses lie together. Else, and to name a fault, it
//! goes lane by lane.

mod addresses;
mod footprint;
mod global;
mod heap;
mod hull;
mod shared;
mod speculation;
mod stack;

use std::ops::Range;

pub use addresses::{
    Addresses, LOCAL_WINDOW, Pattern, SHARED_WINDOW, Stretch, WINDOW_SIZE, resolve,
};
pub use footprint::{Conflict, Contested, Footprint, Merger, PAGE};
pub use global::{Global, Loan, Mapping, Reach, RegionId};
pub use shared::{GROUP_SCRATCH, Shared};
pub use speculation::Speculation;
pub use stack::{STACK_TOP, Stack};

use super::lanes::{Mask, Row, each};
use super::op::Space;
use super::stop::{Cause, Stop, Verb, Whereabouts};
use super::vectors::{Vectors, settled};

/// How much memory a block and a thread have of their own.
#[derive(Clone, Copy, Debug)]
pub struct OwnMemory {
    /// The bytes before this are the system's.
    pub shared_start: usize,
    pub shared_end: usize,
    pub stack: usize,
}

/// Global memory, for blocks that run alone or beside others.
#[expect(clippy::large_enum_variant, reason = "there is one for each thread")]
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

    /// Bytes of shared or global memory, if they can be written in place.
    #[inline(always)]
    pub fn in_place(&mut self, space: Space, address: u64, size: usize) -> Option<&mut [u8]> {
        match (space, &mut self.global) {
            (Space::Global, View::Sole(global)) => global.writable(address, size),
            (Space::Shared, _) => self.shared.own(address)?.get_mut(..size),
            (Space::Cluster, _) => self.shared.anyones(address)?.get_mut(..size),
            _ => None,
        }
    }

    /// Bytes of shared or global memory, of which only those in `used` need be right.
    #[inline(always)]
    pub fn readable(
        &mut self,
        (space, address): (Space, u64),
        size: usize,
        used: Range<usize>,
    ) -> Option<&[u8]> {
        match (space, &mut self.global) {
            (Space::Global, View::Sole(global)) => global.tail(address)?.get(..size),
            (Space::Global, View::Speculative(view)) => view.readable(address, size, used),
            (Space::Shared, _) => self.shared.own(address)?.get(..size),
            (Space::Cluster, _) => self.shared.anyones(address)?.get(..size),
            _ => None,
        }
    }

    /// Bytes of shared or global memory, all of which the caller writes.
    #[inline(always)]
    pub fn writable(&mut self, (space, address): (Space, u64), size: usize) -> Option<&mut [u8]> {
        if space != Space::Global {
            return self.in_place(space, address, size);
        }
        match &mut self.global {
            View::Sole(global) => global.writable(address, size),
            View::Speculative(view) => view.writable(address, size),
        }
    }

    #[inline(always)]
    pub fn write(&mut self, (space, address): (Space, u64), bytes: &[u8]) -> Option<()> {
        if let (Space::Global, View::Speculative(view)) = (space, &mut self.global) {
            return view.write(address, bytes);
        }
        self.in_place(space, address, bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// The rows of the stack that hold `N` aligned bytes of each lane, the last first.
    #[inline]
    pub fn stacked<const N: usize>(&mut self, address: u64) -> Option<&mut [Row]> {
        self.stack.words::<N>(address, self.sizes.stack)
    }

    #[inline]
    pub fn load<const N: usize>(
        &mut self,
        space: Space,
        lane: usize,
        address: u64,
    ) -> Result<[u8; N], Stop> {
        let (space, address) = resolve(space, address);
        let found = match space {
            _ if !address.is_multiple_of(N as u64) => None,
            Space::Local => {
                self.stacked::<N>(address).map(|words| stack::read(words, address, lane))
            }
            _ => self.readable((space, address), N, 0..N).and_then(|own| own.try_into().ok()),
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
            Space::Local => {
                self.stacked::<N>(address).map(|words| stack::write(words, address, lane, bytes))
            }
            _ => self.write((space, address), bytes),
        };
        done.ok_or_else(|| self.refuse(Verb::Writes, N, space, lane, address))
    }

    /// `lanes` is not empty. What the other lanes get is not defined.
    #[inline(always)]
    pub fn gather<const N: usize>(
        &mut self,
        v: impl Vectors,
        space: Space,
        lanes: Mask,
        addresses: &Addresses,
        into: &mut Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if let Some(Stretch { start, bytes, indices }) = addresses.stretch(v, lanes, N as u32)
            && let Some(bytes) = self.readable(resolve(space, start), bytes, 0..bytes)
        {
            let (elements, _) = bytes.as_chunks();
            for (loaded, &index) in into.iter_mut().zip(settled(&indices)) {
                *loaded = elements[index as usize];
            }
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

    /// Where lanes store to the same place, the highest wins.
    #[inline(always)]
    pub fn scatter<const N: usize>(
        &mut self,
        v: impl Vectors,
        named: Space,
        lanes: Mask,
        addresses: &Addresses,
        values: &Row<[u8; N]>,
    ) -> Result<(), Stop> {
        if let Some(stretch) = addresses.stretch(v, lanes, N as u32) {
            let (space, start) = resolve(named, stretch.start);
            if let (Space::Global, View::Speculative(view)) = (space, &mut self.global) {
                if view.scatter(lanes, &stretch, values).is_some() {
                    return Ok(());
                }
            } else if let Some(bytes) = self.in_place(space, start, stretch.bytes) {
                let (elements, indices) = (bytes.as_chunks_mut().0, settled(&stretch.indices));
                for lane in each(lanes) {
                    elements[indices[lane] as usize] = values[lane];
                }
                return Ok(());
            }
        }
        self.scatter_by_lane(named, lanes, addresses, values)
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

    /// Replaces each lane's value by what `change` makes of it, from the lowest lane up.
    #[inline(always)]
    pub fn update<const N: usize>(
        &mut self,
        v: impl Vectors,
        named: Space,
        lanes: Mask,
        addresses: &Addresses,
        mut change: impl FnMut(usize, [u8; N]) -> [u8; N],
    ) -> Result<(), Stop> {
        if let Some(Stretch { start, bytes, indices }) = addresses.stretch(v, lanes, N as u32)
            && let (space, start) = resolve(named, start)
            && let Some(bytes) = self.in_place(space, start, bytes)
        {
            for lane in each(lanes) {
                let element = &mut bytes.as_chunks_mut().0[indices[lane] as usize];
                *element = change(lane, *element);
            }
            return Ok(());
        }
        for lane in each(lanes) {
            let old = self.load(named, lane, addresses.at(lane))?;
            self.store(named, lane, addresses.at(lane), &change(lane, old))?;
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
            (Space::Global, View::Speculative(view)) if view.is_withheld(address) => {
                return Stop::OutOfTurn;
            }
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
