//! Puts a device's addresses into a launch's memory, and takes them out of the results.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::pointer::POINTER_SIZE;
use super::{Holder, Launch, Pointer};
use crate::device::Allocation;

/// A pointer that a kernel moved is reported as this, with its allocation's position from
/// [`POSITION_SHIFT`] up and its offset below.
const MOVED: u64 = 1 << 63;
const POSITION_SHIFT: u32 = 40;

/// Where the allocations of a launch lie. Its pointers have been checked.
pub(super) struct Addresses<'a> {
    launch: &'a Launch,
    targets: Vec<Allocation>,
    /// Indices into `targets`, by address.
    ascending: Vec<usize>,
    held: FxHashMap<Holder, Vec<&'a Pointer>>,
}

impl<'a> Addresses<'a> {
    pub fn new(launch: &'a Launch, targets: Vec<Allocation>) -> Self {
        let mut held = FxHashMap::<_, Vec<_>>::default();
        for pointer in &launch.pointers {
            held.entry(pointer.holder).or_default().push(pointer);
        }
        let mut ascending: Vec<_> = (0..targets.len()).collect();
        ascending.sort_by_key(|&target| targets[target].address);
        Self { launch, targets, ascending, held }
    }

    pub fn are_in(&self, holder: Holder) -> bool {
        self.held.contains_key(&holder)
    }

    /// The holder's content as the device must have it.
    pub fn filled(&self, holder: Holder) -> Cow<'a, [u8]> {
        let mut bytes = Cow::from(self.launch.content_of(holder).unwrap_or_default());
        for pointer in self.held_by(holder) {
            bytes.to_mut()[pointer.at..][..POINTER_SIZE]
                .copy_from_slice(&self.of(pointer).to_le_bytes());
        }
        bytes
    }

    /// Makes the holder's content after a run the same wherever the allocations lay.
    pub fn remove(&self, holder: Holder, result: &mut [u8]) {
        let original = self.launch.content_of(holder).unwrap_or_default();
        for pointer in self.held_by(holder) {
            let Some(place) = result.get_mut(pointer.at..).and_then(<[u8]>::first_chunk_mut) else {
                continue;
            };
            let address = u64::from_le_bytes(*place);
            if address == self.of(pointer) {
                place.copy_from_slice(&original[pointer.at..][..POINTER_SIZE]);
            } else if let Some(moved) = self.moved(pointer, address) {
                *place = moved.to_le_bytes();
            }
        }
    }

    fn held_by(&self, holder: Holder) -> impl Iterator<Item = &'a Pointer> {
        self.held.get(&holder).into_iter().flatten().copied()
    }

    fn of(&self, pointer: &Pointer) -> u64 {
        self.targets[pointer.target].address.0 + pointer.offset as u64
    }

    /// `None` if the address is in no allocation.
    fn moved(&self, pointer: &Pointer, address: u64) -> Option<u64> {
        let next = self.ascending.partition_point(|&n| self.targets[n].address.0 <= address);
        let below = self.ascending[..next].last().copied();
        // The end of its own allocation may also be the start of another.
        [pointer.target].into_iter().chain(below).find_map(|target| {
            let Allocation { address: start, size } = self.targets[target];
            let offset = address.checked_sub(start.0).filter(|&offset| offset <= size as u64)?;
            let position = (self.launch.args.len() + target) as u64;
            Some(MOVED | position << POSITION_SHIFT | offset)
        })
    }
}
