//! Global, shared and local memory as one space of spots.

use crate::emu::lanes::{Mask, Row, first, mask, row};
use crate::emu::memory::{Addresses, STACK_TOP, WINDOW_SIZE, resolve};
use crate::emu::op::{AddressMode, Space};
use crate::emu::registers::Registers;
use crate::emu::shadow::global::GlobalShadows;
use crate::emu::shadow::pages::{PAGE_BYTES, Page, Scratch};
use crate::emu::vectors::Vectors;

/// Of a spot in shared memory, which has its block above its offset.
const SHARED: u64 = 1 << 62;
/// The stacks of a warp's lanes lie one after the other.
const LOCAL: u64 = 2 << 62;

/// A byte of any space.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Spot(pub u64);

impl Spot {
    pub fn global(address: u64) -> Self {
        Self(address % SHARED)
    }

    /// In its page.
    #[inline(always)]
    pub fn byte(self) -> usize {
        (self.0 % PAGE_BYTES) as usize
    }

    #[inline(always)]
    pub fn page(self) -> u64 {
        self.0 / PAGE_BYTES
    }
}

/// Takes the lanes that reach the same page as the first of `lanes` out of those.
#[inline(always)]
pub fn next_group(spots: &Row<Spot>, lanes: &mut Mask) -> Option<(Spot, Mask)> {
    if *lanes == 0 {
        return None;
    }
    let leader = spots[first(*lanes)];
    let group = *lanes & mask(|n| spots[n].page() == leader.page());
    *lanes &= !group;
    Some((leader, group))
}

pub struct Spaces {
    pub global: GlobalShadows,
    /// By block of the team.
    shared: Vec<Scratch>,
    /// The one that runs, and the first of its cluster.
    pub block: usize,
    cluster: usize,
    /// The bytes of each thread's stack.
    stack: u64,
}

impl Spaces {
    pub fn new(global: GlobalShadows, stack: usize) -> Self {
        let stack = (stack as u64).max(1).next_multiple_of(16);
        Self { global, shared: Vec::new(), block: 0, cluster: 0, stack }
    }

    pub fn start_team(&mut self) {
        self.shared.iter_mut().for_each(Scratch::clear);
    }

    pub fn switch_to(&mut self, block: usize, cluster: usize) {
        (self.block, self.cluster) = (block, cluster);
    }

    /// Whether there is no shadow anywhere in it.
    #[inline(always)]
    pub fn is_bare(&self, space: Space, stack: &Scratch) -> bool {
        match space {
            Space::Global => self.global.is_empty(),
            Space::Shared | Space::Cluster => self.shared.is_empty(),
            Space::Local => stack.is_empty(),
            Space::Generic => self.global.is_empty() && self.shared.is_empty() && stack.is_empty(),
        }
    }

    /// Of global memory. Lanes with the same high word reach the same allocation, which is mostly an input.
    #[inline(always)]
    pub fn reach_no_shadow(&self, v: impl Vectors, addresses: &Addresses, lanes: Mask) -> bool {
        !self.global.may_hold(addresses.at(first(lanes))) && addresses.have_one_high_word(v, lanes)
    }

    #[inline(always)]
    pub fn spot(&self, space: Space, lane: usize, address: u64) -> Spot {
        match resolve(space, address) {
            (Space::Shared, offset) => Spot(SHARED + self.block as u64 * WINDOW_SIZE + offset),
            (Space::Cluster, address) => Spot(SHARED + self.cluster as u64 * WINDOW_SIZE + address),
            (Space::Local, address) => {
                // What strays from the stack is about to fault.
                let depth = u64::from(STACK_TOP).saturating_sub(address).clamp(1, self.stack);
                Spot(LOCAL + (lane as u64 + 1) * self.stack - depth)
            }
            (_, address) => Spot::global(address),
        }
    }

    #[inline(always)]
    pub fn spots(&self, space: Space, mode: &AddressMode, registers: &Registers) -> Row<Spot> {
        let addresses = Addresses::of(mode, registers).whole();
        match space {
            Space::Global => row(|lane| self.spot(Space::Global, lane, addresses[lane])),
            Space::Shared => row(|lane| self.spot(Space::Shared, lane, addresses[lane])),
            _ => row(|lane| self.spot(space, lane, addresses[lane])),
        }
    }

    #[inline(always)]
    pub fn page<'a>(&'a self, spot: Spot, stack: &'a Scratch) -> Option<&'a Page> {
        match spot.0 {
            LOCAL.. => stack.page((spot.0 - LOCAL) / PAGE_BYTES),
            SHARED.. => self
                .shared
                .get(((spot.0 - SHARED) / WINDOW_SIZE) as usize)?
                .page(spot.0 % WINDOW_SIZE / PAGE_BYTES),
            _ => self.global.page(spot.page()),
        }
    }

    #[inline(always)]
    pub fn page_mut<'a>(&'a mut self, spot: Spot, stack: &'a mut Scratch) -> &'a mut Page {
        match spot.0 {
            LOCAL.. => stack.page_mut((spot.0 - LOCAL) / PAGE_BYTES),
            SHARED.. => {
                let block = ((spot.0 - SHARED) / WINDOW_SIZE) as usize;
                if self.shared.len() <= block {
                    self.shared.resize_with(block + 1, Scratch::default);
                }
                self.shared[block].page_mut(spot.0 % WINDOW_SIZE / PAGE_BYTES)
            }
            _ => self.global.page_mut(spot.page()),
        }
    }
}
