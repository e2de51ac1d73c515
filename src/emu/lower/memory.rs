//! Loads and stores.

use std::sync::Arc;

use super::parts::{Lowered, Parts, all, unsupported};
use crate::cubin::bytes_at;
use crate::emu::image::DriverWords;
use crate::emu::memory::{Memory, Space};
use crate::emu::registers::{
    Condition, LANES, Mask, Registers, Row, Sink, Source, first, has, lanes, mask, row,
};
use crate::emu::step::{Action, access, compute, vector_access};
use crate::emu::stop::Stop;
use crate::isa::Modifier::{self, *};
use crate::isa::{Bank, Value};

/// Caching and ordering, which cannot show where every access is at once seen by all.
pub const HINTS: &[Modifier] = &[
    E, U, Ef, El, Lu, Eu, Na, Constant, Strong, Mmio, Private, Cta, Sm, Gpu, Sys, Ltc64b, Ltc128b,
    Ltc256b, Bypass,
];

#[derive(Clone, Copy)]
pub struct Address {
    base: [Source; 2],
    scale: u32,
    uniform: [Source; 2],
    offset: i64,
}

impl Address {
    pub fn of(parts: &mut Parts) -> Lowered<Self> {
        let found = parts
            .find(|value| if let Value::Address(address) = value { Some(address) } else { None });
        let Some(address) = found else { return unsupported("an access without an address") };
        let words = |first, width: u8| {
            all(|word| {
                if word < width.into() {
                    parts.register(first, word).map(Source::from)
                } else {
                    Ok(Source::ZERO)
                }
            })
        };
        Ok(Self {
            base: words(address.base, address.base_width)?,
            scale: address.scale.trailing_zeros(),
            uniform: words(address.uniform, address.uniform_width)?,
            offset: address.offset.into(),
        })
    }

    #[inline(always)]
    pub fn read(&self, registers: &Registers) -> Row<u64> {
        let (base, shared) = (registers.read_wide(self.base), registers.read_wide(self.uniform)[0]);
        let shared = shared.wrapping_add_signed(self.offset);
        row(|lane| (base[lane] << self.scale).wrapping_add(shared))
    }
}

#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    signed: bool,
}

impl Size {
    fn of(parts: &mut Parts) -> Self {
        let sizes = [(U8, 1), (S8, 1), (U16, 2), (S16, 2), (B32, 4), (B64, 8), (B128, 16)];
        let (name, bytes) = parts.choose(&sizes.map(|size| (size.0, size))).unwrap_or((B32, 4));
        parts.allow(HINTS);
        Self { bytes, signed: matches!(name, S8 | S16) }
    }

    /// Word number `word` of what is loaded.
    #[inline(always)]
    fn word(self, bytes: &[u8], word: usize) -> u32 {
        match *bytes {
            [byte] if self.signed => byte as i8 as u32,
            [byte] => byte.into(),
            [low, high] if self.signed => i16::from_le_bytes([low, high]) as u32,
            [low, high] => u16::from_le_bytes([low, high]).into(),
            _ => u32::from_le_bytes(bytes.as_chunks().0[word]),
        }
    }
}

/// Calls `$function::<BYTES>` for the size, so that each access moves a known number of bytes.
macro_rules! by_size {
    ($size:expr, $function:ident $arguments:tt) => {
        match $size.bytes {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            8 => $function::<8> $arguments,
            _ => $function::<16> $arguments,
        }
    };
}

#[inline(always)]
fn write_loaded<const N: usize>(
    registers: &mut Registers,
    active: Mask,
    results: &[Sink; 4],
    size: Size,
    loaded: &Row<[u8; N]>,
) {
    for (word, &result) in results.iter().enumerate().take(N.div_ceil(4)) {
        registers.write(result, active, row(|lane| size.word(&loaded[lane], word)));
    }
}

pub fn load(parts: &mut Parts, space: Space) -> Lowered<Action> {
    fn sized<const N: usize>(
        space: Space,
        size: Size,
        results: [Sink; 4],
        address: Address,
        wanted: Condition,
        volatile: bool,
    ) -> Action {
        vector_access(
            #[inline(always)]
            move |registers, memory, active| {
                let (addresses, mut loaded) = (address.read(registers), [[0; N]; LANES]);
                if volatile {
                    memory.claim_turn(space, addresses[first(active)])?;
                }
                memory.gather(space, active & registers.test(wanted), &addresses, &mut loaded)?;
                write_loaded(registers, active, &results, size, &loaded);
                Ok(())
            },
        )
    }
    let volatile = parts.take(Strong) || parts.take(Mmio);
    let (size, wanted) = (Size::of(parts), parts.condition(Condition::TRUE));
    let (results, address) = (parts.results()?, Address::of(parts)?);
    Ok(by_size!(size, sized(space, size, results, address, wanted, volatile)))
}

pub fn store(parts: &mut Parts, space: Space) -> Lowered<Action> {
    fn sized<const N: usize>(space: Space, address: Address, sources: [Source; 4]) -> Action {
        vector_access(
            #[inline(always)]
            move |registers, memory, active| {
                let mut stored = [[0; N]; LANES];
                for (word, &source) in sources.iter().enumerate().take(N.div_ceil(4)) {
                    let (values, bytes) = (registers.read(source), N.min(4));
                    for lane in 0..LANES {
                        stored[lane][4 * word..][..bytes]
                            .copy_from_slice(&values[lane].to_le_bytes()[..bytes]);
                    }
                }
                memory.scatter(space, active, &address.read(registers), &stored)
            },
        )
    }
    let (size, address) = (Size::of(parts), Address::of(parts)?);
    let sources = parts.words()?;
    Ok(by_size!(size, sized(space, address, sources)))
}

/// A constant bank as `LDC` sees it, whose offsets may only be known when it runs.
struct IndexedBank {
    bytes: Arc<[u8]>,
    /// Only for bank 0.
    driver_words: Option<DriverWords>,
    /// Where the same bytes lie among generic addresses, whose reads are recorded.
    address: Option<u64>,
}

impl IndexedBank {
    #[inline(always)]
    fn fetch<const N: usize>(
        &self,
        memory: &mut Memory,
        at: usize,
        lane: usize,
    ) -> std::result::Result<[u8; N], Stop> {
        let Some(bytes) = bytes_at::<N>(&self.bytes, at).filter(|_| at.is_multiple_of(N)) else {
            let kind = if at.is_multiple_of(N) { "out of bounds" } else { "misaligned" };
            let (at, size) = (at as i32, self.bytes.len());
            let place = format!("byte {at} of a constant bank of {size} bytes");
            return Err(Stop::fault(lane, format!("{kind}: it reads {N} bytes at {place}")));
        };
        if let Some(unknown) = self.driver_words.as_ref().and_then(|words| words.unknown(at, N)) {
            return Err(Stop::unsupported(lane, &unknown));
        }
        if let Some(address) = self.address {
            memory.global.read(address + at as u64, N);
        }
        Ok(bytes)
    }
}

pub fn load_constant(parts: &mut Parts) -> Lowered<Action> {
    fn sized<const N: usize>(
        size: Size,
        results: [Sink; 4],
        bank: IndexedBank,
        index: Source,
        offset: i32,
    ) -> Action {
        vector_access(
            #[inline(always)]
            move |registers, memory, active| {
                let (indices, leader) = (registers.read(index), first(active));
                let at = |lane: usize| indices[lane].wrapping_add_signed(offset) as usize;
                let mut loaded = [bank.fetch::<N>(memory, at(leader), leader)?; LANES];
                for lane in lanes(active & mask(|lane| indices[lane] != indices[leader])) {
                    loaded[lane] = bank.fetch(memory, at(lane), lane)?;
                }
                write_loaded(registers, active, &results, size, &loaded);
                Ok(())
            },
        )
    }
    let (size, results) = (Size::of(parts), parts.results()?);
    let found = parts
        .find(|value| if let Value::Constant(constant) = value { Some(constant) } else { None });
    let Some(constant) = found else { return unsupported("this form of constant") };
    let bytes = parts.bank(constant.bank)?.clone();
    let (driver_words, address) = match constant.bank {
        Bank::Numbered(number @ 1..) => (None, parts.image.bank_address(parts.code, number)),
        _ => (Some(parts.image.driver_words.clone()), None),
    };
    let bank = IndexedBank { bytes, driver_words, address };
    let index = parts.register(constant.index, 0)?.into();
    Ok(by_size!(size, sized(size, results, bank, index, constant.offset)))
}

/// `cp.async`, done at once. With `.ZFILL` the low bits of the source address count the bytes at
/// the end that are not read but zeroed.
pub fn copy_to_shared(parts: &mut Parts) -> Lowered<Action> {
    fn sized<const N: usize>(
        to: Address,
        from: Address,
        wanted: Condition,
        partial: bool,
    ) -> Action {
        access(move |registers, memory, active| {
            let (from, mut bytes) = (from.read(registers), [[0; N]; LANES]);
            let wanted = active & registers.test(wanted);
            let short = if partial { mask(|lane| !from[lane].is_multiple_of(N as u64)) } else { 0 };
            memory.gather(Space::Global, wanted & !short, &from, &mut bytes)?;
            for lane in lanes(wanted & short) {
                let zeroed = from[lane] % N as u64;
                for (byte, address) in
                    bytes[lane].iter_mut().take(N - zeroed as usize).zip(from[lane] - zeroed..)
                {
                    [*byte] = memory.load(Space::Global, lane, address)?;
                }
            }
            memory.scatter(Space::Shared, active, &to.read(registers), &bytes)
        })
    }
    let (size, partial, wanted) =
        (Size::of(parts), parts.take(Zfill), parts.condition(Condition::TRUE));
    let (to, from) = (Address::of(parts)?, Address::of(parts)?);
    Ok(by_size!(size, sized(to, from, wanted, partial)))
}

pub fn query_space(parts: &mut Parts) -> Lowered<Action> {
    parts.allow(&[E]);
    // A block is its own cluster, so distributed shared memory is its shared memory.
    let space = parts.require(&[
        (G, Space::Global),
        (L, Space::Local),
        (S, Space::Shared),
        (D, Space::Shared),
    ])?;
    let (flag, result, address) = (parts.flag(), parts.result()?, Address::of(parts)?);
    Ok(compute(move |registers, active| {
        let addresses = address.read(registers);
        let inside = mask(|lane| Space::Generic.resolve(addresses[lane]).0 == space);
        registers.set(flag, active, inside);
        registers.write(result, active, row(|lane| if has(inside, lane) { u32::MAX } else { 0 }));
    }))
}
