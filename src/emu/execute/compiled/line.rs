//! The commonest loads and stores, in as few instructions as can be: all lanes of a warp reach one
//! element, or each the element after that of the lane before it.

use crate::emu::execute::elements::{packed, put, repeated, unpacked};
use crate::emu::lanes::{ALL, LANES};
use crate::emu::memory::{Addresses, Memory, resolve};
use crate::emu::op::{Load, Space, Store};
use crate::emu::registers::Registers;
use crate::emu::vectors::{Vectors, prefetch_next};

/// Why an access was not done.
pub enum Miss {
    /// Its lanes may still keep to a [`Pattern`](crate::emu::memory::Pattern).
    Narrowly,
    Scattered,
}

#[inline(always)]
pub fn load<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    op: &Load,
) -> Result<(), Miss> {
    let addresses = Addresses::of(&op.address, r);
    let (place, step) = (resolve(op.space, addresses.at(0)), addresses.first_step());
    if step == N as u32 {
        addresses.are_in_line(v, N as u32, N).then_some(()).ok_or(Miss::Narrowly)?;
        let bytes = memory.readable(place, N * LANES, 0..N * LANES).ok_or(Miss::Narrowly)?;
        if op.space == Space::Global {
            prefetch_next(bytes);
        }
        put::<N>(v, r, ALL, &op.to, unpacked::<N>(v, bytes, false));
    } else if step == 0 {
        addresses.are_in_line(v, 0, N).then_some(()).ok_or(Miss::Narrowly)?;
        let element = memory.readable(place, N, 0..N).and_then(<[u8]>::first_chunk);
        put::<N>(v, r, ALL, &op.to, repeated::<N>(v, element.ok_or(Miss::Narrowly)?, false));
    } else {
        return Err(Miss::Scattered);
    }
    Ok(())
}

#[inline(always)]
pub fn store<const N: usize>(
    v: impl Vectors,
    r: &Registers,
    memory: &mut Memory,
    op: &Store,
) -> Option<()> {
    let addresses = Addresses::of(&op.address, r);
    addresses.are_in_line(v, N as u32, N).then_some(())?;
    let bytes = memory.writable(resolve(op.space, addresses.at(0)), N * LANES)?;
    if op.space == Space::Global {
        prefetch_next(bytes);
    }
    bytes.copy_from_slice(packed::<N>(v, r, &op.from).as_flattened());
    Some(())
}
