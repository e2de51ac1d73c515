//! Loads and stores.

use multiversion::multiversion;

use crate::emu::banks::Banks;
use crate::emu::lanes::{LANES, Mask, Row, each, first, mask, row};
use crate::emu::memory::{Addresses, Memory, resolve};
use crate::emu::op::{AddressMode, ConstantLoad, Load, SharedCopy, Space, Store, Width};
use crate::emu::registers::{Flag, Registers, RowId};
use crate::emu::stop::Stop;

/// Calls `$function::<BYTES>` for the width, so that each access moves a known number of bytes.
macro_rules! by_width {
    ($width:expr, $function:ident $arguments:tt) => {
        match $width.bytes {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

/// Word number `word` of what is loaded.
#[inline(always)]
fn word_of<const N: usize>(bytes: &[u8; N], word: usize, signed: bool) -> u32 {
    match bytes[..] {
        [byte] if signed => byte as i8 as u32,
        [byte] => byte.into(),
        [low, high] if signed => i16::from_le_bytes([low, high]) as u32,
        [low, high] => u16::from_le_bytes([low, high]).into(),
        _ => u32::from_le_bytes(bytes.as_chunks().0[word]),
    }
}

#[inline(always)]
fn write_loaded<const N: usize>(
    r: &mut Registers,
    lanes: Mask,
    to: &[RowId; 4],
    Width { signed, .. }: Width,
    loaded: &Row<[u8; N]>,
) {
    for (word, &to) in to.iter().enumerate().take(N.div_ceil(4)) {
        r.write(to, lanes, row(|lane| word_of(&loaded[lane], word, signed)));
    }
}

#[inline]
pub fn load(r: &mut Registers, memory: &mut Memory, lanes: Mask, op: &Load) -> Result<(), Stop> {
    by_width!(op.width, load_sized(r, memory, lanes, op))
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
fn load_sized<const N: usize>(
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Load,
) -> Result<(), Stop> {
    let (addresses, mut loaded) = (Addresses::of(&op.address, r), [[0; N]; LANES]);
    if op.volatile {
        memory.claim_turn(op.space, lanes, &addresses)?;
    }
    let wanted = lanes & r.test(op.wanted);
    if wanted != 0 {
        memory.gather(op.space, wanted, &addresses, &mut loaded)?;
    }
    each(lanes & !wanted).for_each(|lane| loaded[lane] = [0; N]);
    write_loaded(r, lanes, &op.to, op.width, &loaded);
    Ok(())
}

#[inline]
pub fn store(r: &Registers, memory: &mut Memory, lanes: Mask, op: &Store) -> Result<(), Stop> {
    by_width!(op.width, store_sized(r, memory, lanes, op))
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
fn store_sized<const N: usize>(
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Store,
) -> Result<(), Stop> {
    let words = [r.row(op.from[0]), r.row(op.from[1]), r.row(op.from[2]), r.row(op.from[3])];
    let (mut stored, size) = ([[0; N]; LANES], N.min(4));
    for (lane, bytes) in stored.iter_mut().enumerate() {
        for (word, values) in words.iter().enumerate().take(N.div_ceil(4)) {
            bytes[4 * word..][..size].copy_from_slice(&values[lane].to_le_bytes()[..size]);
        }
    }
    memory.scatter(op.space, lanes, &Addresses::of(&op.address, r), &stored)
}

#[inline]
pub fn load_constant(
    r: &mut Registers,
    banks: &Banks,
    lanes: Mask,
    op: &ConstantLoad,
) -> Result<(), Stop> {
    by_width!(op.width, load_constant_sized(r, banks, lanes, op))
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
fn load_constant_sized<const N: usize>(
    r: &mut Registers,
    banks: &Banks,
    lanes: Mask,
    op: &ConstantLoad,
) -> Result<(), Stop> {
    let (indices, leader) = (r.row(op.index), first(lanes));
    let fetch = |lane: usize| {
        let fetched = banks.fetch::<N>(op.bank, indices[lane].wrapping_add_signed(op.offset));
        fetched.map_err(|cause| Stop::new(lane, cause))
    };
    let mut loaded = [fetch(leader)?; LANES];
    for lane in each(lanes & mask(|lane| indices[lane] != indices[leader])) {
        loaded[lane] = fetch(lane)?;
    }
    write_loaded(r, lanes, &op.to, op.width, &loaded);
    Ok(())
}

pub fn copy_to_shared(
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &SharedCopy,
) -> Result<(), Stop> {
    fn sized<const N: usize>(
        r: &Registers,
        memory: &mut Memory,
        lanes: Mask,
        op: &SharedCopy,
    ) -> Result<(), Stop> {
        let (from, mut bytes) = (Addresses::of(&op.from, r), [[0; N]; LANES]);
        let wanted = lanes & r.test(op.wanted);
        let zeroed = |lane| if op.partial { from.at(lane) % N as u64 } else { 0 };
        let whole = wanted & mask(|lane| zeroed(lane) == 0);
        if whole != 0 {
            memory.gather(Space::Global, whole, &from, &mut bytes)?;
        }
        each(lanes & !whole).for_each(|lane| bytes[lane] = [0; N]);
        for lane in each(wanted & !whole) {
            let read = bytes[lane].iter_mut().take(N - zeroed(lane) as usize);
            for (byte, address) in read.zip(from.at(lane) - zeroed(lane)..) {
                [*byte] = memory.load(Space::Global, lane, address)?;
            }
        }
        memory.scatter(Space::Shared, lanes, &Addresses::of(&op.to, r), &bytes)
    }
    by_width!(op.width, sized(r, memory, lanes, op))
}

pub fn query_space(
    r: &mut Registers,
    memory: &Memory,
    lanes: Mask,
    flag: Flag,
    address: &AddressMode,
    space: Space,
) {
    let addresses = Addresses::of(address, r);
    let within = mask(|lane| match resolve(Space::Generic, addresses.at(lane)) {
        (Space::Cluster, address) if space == Space::Shared => memory.shared.is_own(address),
        (found, _) => found == space,
    });
    r.set(flag, lanes, within);
}
