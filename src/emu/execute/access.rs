//! Loads and stores.

use std::ops::Range;

use super::elements::{packed, put, repeated, unpacked};
use crate::emu::banks::Banks;
use crate::emu::lanes::{ALL, HALF, LANES, Mask, each, first, mask, span};
use crate::emu::memory::{Addresses, Memory, Pattern, Stretch, resolve};
use crate::emu::op::{AddressMode, ConstantLoad, Load, SharedCopy, Space, Store};
use crate::emu::registers::{Flag, Registers};
use crate::emu::stop::Stop;
use crate::emu::vectors::{Portable, Vectors, apart, prefetch_next};

/// Calls `$function::<BYTES>` for the width, so that each access moves a known number of bytes.
macro_rules! by_width {
    ($width:expr, $function:ident $arguments:tt) => {
        match $width.bytes {
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            16 => $function::<16> $arguments,
            2 => $function::<2> $arguments,
            _ => $function::<1> $arguments,
        }
    };
}

/// The bytes, within those of each half, from its first lane to its last.
#[inline(always)]
fn spans<const N: usize>(lanes: Mask) -> [Range<usize>; 2] {
    let bytes = |own: Mask| if own == 0 { 0..0 } else { N * span(own).start..N * span(own).end };
    [bytes(lanes << HALF >> HALF), bytes(lanes >> HALF)]
}

/// Where the lanes keep to a pattern.
#[inline(always)]
pub fn load_at_once<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Load,
) -> Option<()> {
    let Pattern { is_same, starts: [lower, upper] } =
        Addresses::of(&op.address, r).pattern::<N>(v, lanes)?;
    let (place @ (space, address), signed) = (resolve(op.space, lower), op.width.signed);
    let mut words = [[0; LANES]; 4];
    if space == Space::Local {
        let rows = memory.stacked::<N>(address).filter(|_| is_same && lower == upper && N >= 4)?;
        for word in 0..N / 4 {
            words[word] = rows[N / 4 - 1 - word];
        }
    } else if is_same {
        words = repeated::<N>(v, memory.readable(place, N, 0..N)?.first_chunk()?, signed);
        if upper != lower {
            let element = memory.readable(resolve(op.space, upper), N, 0..N)?;
            let others = repeated::<N>(v, element.first_chunk()?, signed);
            for word in 0..N.div_ceil(4) {
                words[word] = v.halves(words[word], others[word]);
            }
        }
    } else if upper == lower.wrapping_add((N * HALF) as u64) {
        let used = N * span(lanes).start..N * span(lanes).end;
        let bytes = memory.readable(place, N * LANES, used)?;
        if space == Space::Global {
            prefetch_next(bytes);
        }
        words = unpacked::<N>(v, bytes, signed);
    } else {
        let (mut elements, [used, more_used]) = ([[0; N]; LANES], spans::<N>(lanes));
        let (first, second) = elements.as_flattened_mut().split_at_mut(N * HALF);
        first.copy_from_slice(memory.readable(place, N * HALF, used)?);
        second.copy_from_slice(memory.readable(resolve(op.space, upper), N * HALF, more_used)?);
        words = unpacked::<N>(v, elements.as_flattened(), signed);
    }
    put::<N>(v, r, lanes, &op.to, words);
    Some(())
}

#[inline(always)]
pub fn load(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Load,
) -> Result<(), Stop> {
    by_width!(op.width, load_sized(v, r, memory, lanes, op))
}

#[inline(always)]
fn load_sized<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Load,
) -> Result<(), Stop> {
    if op.is_ordinary() {
        let (own, seen) = (&mut *r, &mut *memory);
        // A whole warp gets code of its own, with no masks in it.
        let loaded = match lanes {
            ALL => apart!(v, load_at_once::<N>(v, own, seen, ALL, op)),
            _ => apart!(v, load_at_once::<N>(v, own, seen, lanes, op)),
        };
        let (own, seen) = (&mut *r, &mut *memory);
        if loaded.is_some()
            || N >= 4 && apart!(v, load_gathered::<N>(v, own, seen, lanes, op)).is_some()
        {
            return Ok(());
        }
    }
    apart!(v, load_scattered::<N>(v, r, memory, lanes, op))
}

/// Where the lanes lie in one stretch, and each reads whole words.
#[inline(always)]
pub fn load_gathered<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Load,
) -> Option<()> {
    let Stretch { start, bytes, indices } =
        Addresses::of(&op.address, r).stretch(v, lanes, N as u32)?;
    let (elements, _) =
        memory.readable(resolve(op.space, start), bytes, 0..bytes)?.as_chunks::<N>();
    put::<N>(v, r, lanes, &op.to, v.gather(elements, indices));
    Some(())
}

#[inline(always)]
fn load_scattered<const N: usize>(
    v: impl Vectors,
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
        memory.gather(v, op.space, wanted, &addresses, &mut loaded)?;
    }
    each(lanes & !wanted).for_each(|lane| loaded[lane] = [0; N]);
    put::<N>(v, r, lanes, &op.to, unpacked::<N>(v, loaded.as_flattened(), op.width.signed));
    Ok(())
}

#[inline(always)]
pub fn store(
    v: impl Vectors,
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Store,
) -> Result<(), Stop> {
    by_width!(op.width, store_sized(v, r, memory, lanes, op))
}

#[inline(always)]
fn store_sized<const N: usize>(
    v: impl Vectors,
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Store,
) -> Result<(), Stop> {
    let own = &mut *memory;
    if apart!(v, store_at_once::<N>(v, r, own, lanes, op)).is_some() {
        return Ok(());
    }
    store_scattered::<N>(v, r, memory, lanes, op)
}

#[inline(always)]
fn store_scattered<const N: usize>(
    v: impl Vectors,
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Store,
) -> Result<(), Stop> {
    apart!(v, {
        let addresses = Addresses::of(&op.address, r);
        memory.scatter(v, op.space, lanes, &addresses, &packed::<N>(v, r, &op.from))
    })
}

/// Where the lanes keep to a pattern. If it fails, it may have stored for the lower half.
#[inline(always)]
pub fn store_at_once<const N: usize>(
    v: impl Vectors,
    r: &Registers,
    memory: &mut Memory,
    lanes: Mask,
    op: &Store,
) -> Option<()> {
    let Pattern { is_same, starts: [lower, upper] } =
        Addresses::of(&op.address, r).pattern::<N>(v, lanes)?;
    let place @ (space, address) = resolve(op.space, lower);
    if space == Space::Local {
        let rows = memory.stacked::<N>(address).filter(|_| is_same && lower == upper && N >= 4)?;
        for (stored, &from) in rows.iter_mut().rev().zip(&op.from) {
            *stored = v.select(lanes, r.get(from), *stored);
        }
        return Some(());
    }
    let elements = packed::<N>(v, r, &op.from);
    if is_same {
        (lower == upper).then(|| memory.write(place, &elements[lanes.ilog2() as usize]))?
    } else if lanes == ALL && upper == lower.wrapping_add((N * HALF) as u64) {
        memory.write(place, elements.as_flattened())
    } else if lanes == ALL {
        memory.write(place, elements[..HALF].as_flattened())?;
        memory.write(resolve(op.space, upper), elements[HALF..].as_flattened())
    } else {
        let [used, more_used] = spans::<N>(lanes);
        (used.len() + more_used.len() == N * lanes.count_ones() as usize).then_some(())?;
        for (start, half, used) in [(lower, 0, used), (upper, HALF, more_used)] {
            if !used.is_empty() {
                let place = resolve(op.space, start.wrapping_add(used.start as u64));
                memory.write(place, &elements[half..].as_flattened()[used])?;
            }
        }
        Some(())
    }
}

#[inline(always)]
pub fn load_constant(
    v: impl Vectors,
    r: &mut Registers,
    banks: &Banks,
    lanes: Mask,
    op: &ConstantLoad,
) -> Result<(), Stop> {
    by_width!(op.width, load_constant_sized(v, r, banks, lanes, op))
}

#[inline(always)]
fn load_constant_sized<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    banks: &Banks,
    lanes: Mask,
    op: &ConstantLoad,
) -> Result<(), Stop> {
    apart!(v, {
        let (indices, leader) = (r.row(op.index), first(lanes));
        let fetch = |lane: usize| {
            let fetched = banks.fetch::<N>(op.bank, indices[lane].wrapping_add_signed(op.offset));
            fetched.map_err(|cause| Stop::new(lane, cause))
        };
        let (own, others) = (fetch(leader)?, lanes & !v.equal(*indices, v.splat(indices[leader])));
        let words = if others == 0 {
            repeated(v, &own, op.width.signed)
        } else {
            let mut loaded = [own; LANES];
            for lane in each(others) {
                loaded[lane] = fetch(lane)?;
            }
            unpacked::<N>(v, loaded.as_flattened(), op.width.signed)
        };
        put::<N>(v, r, lanes, &op.to, words);
        Ok(())
    })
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
            memory.gather(Portable, Space::Global, whole, &from, &mut bytes)?;
        }
        each(lanes & !whole).for_each(|lane| bytes[lane] = [0; N]);
        for lane in each(wanted & !whole) {
            let read = bytes[lane].iter_mut().take(N - zeroed(lane) as usize);
            for (byte, address) in read.zip(from.at(lane) - zeroed(lane)..) {
                [*byte] = memory.load(Space::Global, lane, address)?;
            }
        }
        memory.scatter(Portable, Space::Shared, lanes, &Addresses::of(&op.to, r), &bytes)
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
