//! The fatbin format: a short header, then entries back to back, each with a header of its own.

use std::ops::Range;

use memchr::memmem::Finder;

use super::codec::{Codec, Packed};
use super::entry::{Content, Entry, Place};
use super::error::{ContainerError, FatbinDamage, Result};
use super::pieces::{Pieces, field};
use crate::isa::{Arch, Variant};

pub(super) const MAGIC: &[u8] = b"\x50\xed\x55\xba";
/// The magic, version 1 and a header size of 16. The size of all entries follows.
const SIGNATURE: &[u8] = b"\x50\xed\x55\xba\x01\x00\x10\x00";
const HEADER_LEN: usize = 16;
const ALIGNMENT: usize = 8;

/// Offsets in an entry's header.
mod at {
    pub const KIND: usize = 0x00;
    pub const VERSION: usize = 0x02;
    pub const HEADER_LEN: usize = 0x04;
    pub const PADDED_LEN: usize = 0x08;
    pub const COMPRESSED_LEN: usize = 0x10;
    /// With the Mercury flag: where the header repeats the cubin's `.nv.compat`.
    pub const COMPAT: usize = 0x14;
    pub const SM: usize = 0x1c;
    pub const FLAGS: usize = 0x28;
    pub const OBFUSCATION_KEY: usize = 0x30;
    pub const UNPACKED_LEN: usize = 0x38;
    pub const END: usize = 0x40;
}

mod flag {
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    pub const ARCH_SPECIFIC: u64 = 0x10_0000;
    pub const ARCH_FAMILY: u64 = 0x20_0000;
    pub const MERCURY: u64 = 0x100_0000;
}

const ENTRY_VERSION: [u8; 2] = [1, 1];

pub(super) struct Fatbin<'a> {
    pub range: Range<usize>,
    pub entries: Vec<Entry<'a>>,
}

/// Every fatbin in `bytes`, wherever it lies: libraries keep them in sections of any name.
pub(super) fn find<'a>(bytes: &'a [u8], place: &Place) -> Result<Vec<Fatbin<'a>>> {
    let finder = Finder::new(SIGNATURE);
    let (mut fatbins, mut from) = (Vec::new(), 0);
    while let Some(start) = finder.find(&bytes[from..]).map(|hit| from + hit) {
        from = start + SIGNATURE.len();
        // Host code that makes fatbins holds the signature too, but with no entry after it.
        let is_empty = field(bytes, from) == Some([0; 8]);
        if is_empty || field(bytes, start + HEADER_LEN + at::VERSION) == Some(ENTRY_VERSION) {
            let place = Place { fatbin: Some(start), ..place.clone() };
            let fatbin = read(bytes, start, &place)
                .map_err(|damage| ContainerError::DamagedFatbin { at: start, damage })?;
            from = fatbin.range.end;
            fatbins.push(fatbin);
        }
    }
    Ok(fatbins)
}

/// The parts of `within` that none of `fatbins`, which are in the order of the file, covers.
pub(super) fn gaps(fatbins: &[Fatbin], within: Range<usize>) -> Vec<Range<usize>> {
    let first = fatbins.partition_point(|fatbin| fatbin.range.end <= within.start);
    let (mut gaps, mut from) = (Vec::new(), within.start);
    for fatbin in fatbins[first..].iter().take_while(|fatbin| fatbin.range.start < within.end) {
        gaps.push(from..fatbin.range.start);
        from = fatbin.range.end;
    }
    gaps.push(from..within.end);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

/// Where only fatbins belong, anything else is a fatbin too damaged to be found.
pub(super) fn check_fill(bytes: &[u8], fatbins: &[Fatbin], within: Range<usize>) -> Result<()> {
    match gaps(fatbins, within).into_iter().flatten().find(|&at| bytes[at] != 0) {
        Some(at) => Err(ContainerError::DamagedFatbin { at, damage: FatbinDamage::Unrecognisable }),
        None => Ok(()),
    }
}

fn read<'a>(bytes: &'a [u8], start: usize, place: &Place) -> Result<Fatbin<'a>, FatbinDamage> {
    let body = field(bytes, start + SIGNATURE.len())
        .and_then(|len| bytes.get(start + HEADER_LEN..)?.get(..u64::from_le_bytes(len) as usize))
        .ok_or(FatbinDamage::CutShort)?;
    let (mut entries, mut rest) = (Vec::new(), body);
    while !rest.is_empty() {
        let (entry, after) = read_entry(rest, place).ok_or(FatbinDamage::EntryHeader)?;
        entries.push(entry);
        rest = after;
    }
    Ok(Fatbin { range: start..start + HEADER_LEN + body.len(), entries })
}

fn read_entry<'a>(bytes: &'a [u8], place: &Place) -> Option<(Entry<'a>, &'a [u8])> {
    let u32_at = |at| field(bytes, at).map(u32::from_le_bytes);
    let u64_at = |at| field(bytes, at).map(u64::from_le_bytes);
    let (header, rest) = bytes.split_at_checked(u32_at(at::HEADER_LEN)? as usize)?;
    let (padded, rest) = rest.split_at_checked(u64_at(at::PADDED_LEN)? as usize)?;
    if header.len() < at::END || field(header, at::VERSION)? != ENTRY_VERSION {
        return None;
    }

    let flags = u64_at(at::FLAGS)?;
    let compressed_len = u32_at(at::COMPRESSED_LEN)? as usize;
    let (codec, payload, unpacked_len) = match flags & (flag::LZ4 | flag::ZSTD) {
        flag::LZ4 => (Codec::Lz4, padded.get(..compressed_len)?, u64_at(at::UNPACKED_LEN)?),
        flag::ZSTD => (Codec::Zstd, padded.get(..compressed_len)?, u64_at(at::UNPACKED_LEN)?),
        _ => (Codec::Stored, padded, padded.len() as u64),
    };
    let is_readable =
        (codec != Codec::Stored || compressed_len == 0) && u64_at(at::OBFUSCATION_KEY)? == 0;
    let content = match u16::from_le_bytes(field(header, at::KIND)?) {
        1 if is_readable => Content::Ptx,
        2 if is_readable => Content::Cubin,
        8 => Content::LtoIr,
        _ => Content::Unknown,
    };
    let variant = match flags & (flag::ARCH_SPECIFIC | flag::ARCH_FAMILY) {
        flag::ARCH_SPECIFIC => Variant::Specific,
        flag::ARCH_FAMILY => Variant::Family,
        _ => Variant::Base,
    };
    let arch = Some(Arch::new(u32_at(at::SM)?.try_into().ok()?, variant));
    let payload = Packed { codec, bytes: payload.into(), unpacked_len: unpacked_len as usize };
    let place = place.clone();
    Some((Entry { content, arch, place, is_link_leftover: false, header, payload }, rest))
}

fn flags(header: &[u8]) -> u64 {
    field(header, at::FLAGS).map_or(0, u64::from_le_bytes)
}

pub(super) fn claims_mercury(header: &[u8]) -> bool {
    flags(header) & flag::MERCURY != 0
}

impl Entry<'_> {
    /// Whether the options that its header keeps for ptxas say that this PTX is from `-rdc`.
    pub fn is_compiled_separately(&self) -> bool {
        let options = self.header.get(at::END..).unwrap_or_default();
        memchr::memmem::find(options, b"--compile-only").is_some()
    }
}

/// An entry of a fatbin that is being written.
#[derive(Clone)]
pub(super) struct Slot<'a> {
    pub header: &'a [u8],
    /// The old header already describes the old payload, even one that we cannot read.
    pub is_repacked: bool,
    /// The flag that offers a cubin to the other chips of its family must agree with the cubin.
    pub has_mercury: bool,
    pub payload: Packed<'a>,
}

impl Slot<'_> {
    pub fn len(&self) -> usize {
        self.header.len() + self.payload.bytes.len().next_multiple_of(ALIGNMENT)
    }

    fn header(&self, padded_len: usize) -> Vec<u8> {
        let mut header = self.header.to_vec();
        let mut set = |at: usize, bytes: &[u8]| header[at..][..bytes.len()].copy_from_slice(bytes);
        set(at::PADDED_LEN, &(padded_len as u64).to_le_bytes());
        if self.is_repacked {
            let Packed { codec, ref bytes, unpacked_len } = self.payload;
            let (flag, compressed_len, unpacked_len) = match codec {
                Codec::Stored => (0, 0, 0),
                Codec::Lz4 => (flag::LZ4, bytes.len(), unpacked_len),
                Codec::Zstd => (flag::ZSTD, bytes.len(), unpacked_len),
            };
            let stale = flag::LZ4 | flag::ZSTD | if self.has_mercury { 0 } else { flag::MERCURY };
            set(at::FLAGS, &(flags(self.header) & !stale | flag).to_le_bytes());
            if claims_mercury(self.header) && !self.has_mercury {
                set(at::COMPAT, &0_u32.to_le_bytes());
            }
            set(at::COMPRESSED_LEN, &(compressed_len as u32).to_le_bytes());
            set(at::UNPACKED_LEN, &(unpacked_len as u64).to_le_bytes());
        }
        header
    }
}

pub(super) fn len<'a>(slots: impl IntoIterator<Item = &'a Slot<'a>>) -> usize {
    HEADER_LEN + slots.into_iter().map(Slot::len).sum::<usize>()
}

/// Writes a fatbin of at least `least_len` bytes.
///
/// The spare bytes go inside an entry, since zeros after the last one are read as another. A
/// compressed entry is best, because its header gives its exact length as well.
pub(super) fn write(slots: Vec<Slot>, least_len: usize) -> Pieces {
    let spare = least_len.saturating_sub(len(&slots));
    let padded = slots.iter().rposition(|s| s.is_repacked && s.payload.codec != Codec::Stored);
    let body_len = (len(&slots) + spare - HEADER_LEN) as u64;
    let mut fatbin = Pieces::of([SIGNATURE, &body_len.to_le_bytes()].concat());
    for (index, slot) in slots.into_iter().enumerate() {
        let spare = if index == padded.unwrap_or(0) { spare } else { 0 };
        let padded_len = slot.len() - slot.header.len() + spare;
        let padding = padded_len - slot.payload.bytes.len();
        fatbin.append(Pieces::of(slot.header(padded_len)));
        fatbin.append(Pieces::of(slot.payload.bytes));
        fatbin.append(Pieces::zeros(padding));
    }
    fatbin
}
