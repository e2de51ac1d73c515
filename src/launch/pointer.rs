//! Memory that is no argument itself, and the pointers through which a kernel reaches it.

use rustc_hash::FxHashSet;

use super::error::{LaunchError, PointerError, Result};
use super::{Argument, Buffer, Launch, Symbol};

pub(super) const POINTER_SIZE: usize = 8;

/// Global memory that a kernel reaches through a [`Pointer`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedBuffer {
    /// What reports and launch files call it.
    pub name: String,
    pub buffer: Buffer,
}

impl NamedBuffer {
    pub fn new(name: impl Into<String>, buffer: Buffer) -> Self {
        Self { name: name.into(), buffer }
    }
}

/// What a pointer lies in, by its index in [`Launch::args`], [`Launch::allocations`] or
/// [`Launch::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    /// A value's own bytes, or a buffer's content.
    Argument(usize),
    Allocation(usize),
    Symbol(usize),
}

/// On a device, the 8 bytes at byte `at` of `holder` become the address of byte `offset` of
/// allocation number `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pointer {
    pub holder: Holder,
    pub at: usize,
    pub target: usize,
    /// At most the target's size.
    pub offset: usize,
}

impl Pointer {
    pub fn new(holder: Holder, at: usize, target: usize, offset: usize) -> Self {
        Self { holder, at, target, offset }
    }
}

impl Launch {
    /// Its bytes before any address is put in.
    pub(super) fn content_of(&self, holder: Holder) -> Option<&[u8]> {
        match holder {
            Holder::Argument(n) => self.args.get(n).map(Argument::bytes),
            Holder::Allocation(n) => self.allocations.get(n).map(|own| own.buffer.bytes()),
            Holder::Symbol(n) => self.symbols.get(n).map(Symbol::bytes),
        }
    }

    /// Whether the allocations can be told apart, and each pointer has a place and a target.
    pub(super) fn check_pointers(&self) -> Result<()> {
        if let Some(name) = first_repeated(self.allocations.iter().map(|own| own.name.as_str())) {
            return Err(LaunchError::RepeatedAllocation { name: name.into() });
        }
        for (index, pointer) in self.pointers.iter().enumerate() {
            self.check_pointer(pointer).map_err(|error| LaunchError::Pointer { index, error })?;
        }
        let mut places: Vec<_> =
            self.pointers.iter().enumerate().map(|(n, own)| (own.holder, own.at, n)).collect();
        places.sort_unstable();
        for (&(holder, at, other), &(next, next_at, index)) in
            places.iter().zip(places.iter().skip(1))
        {
            if holder == next && next_at - at < POINTER_SIZE {
                return Err(LaunchError::Pointer { index, error: PointerError::Overlap { other } });
            }
        }
        Ok(())
    }

    fn check_pointer(&self, pointer: &Pointer) -> Result<(), PointerError> {
        let &Pointer { holder, at, target, offset } = pointer;
        let size = self.content_of(holder).ok_or(PointerError::NoHolder(holder))?.len();
        if at.saturating_add(POINTER_SIZE) > size {
            return Err(PointerError::PastHolder { at, size });
        }
        let target = self.allocations.get(target).ok_or(PointerError::NoTarget(target))?;
        let size = target.buffer.bytes().len();
        if offset > size {
            return Err(PointerError::PastTarget { offset, name: target.name.clone(), size });
        }
        Ok(())
    }
}

pub(super) fn first_repeated<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = FxHashSet::default();
    names.find(|&name| !seen.insert(name))
}
