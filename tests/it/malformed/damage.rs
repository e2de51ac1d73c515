//! Damages a file in ways that get past its first checks.

use std::ops::Range;

use fastrand::Rng;
use memchr::memmem;
use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FATBIN_HEADER: usize = 16;
const ARCHIVE_MEMBER_HEADER: usize = 60;
const INSTRUCTION: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Fields,
    Instructions,
    Text,
}

/// A header, table or section. Each is picked equally often, so that small ones are not drowned.
struct Region {
    bytes: Range<usize>,
    content: Content,
}

pub struct Specimen {
    pub name: String,
    pub bytes: Vec<u8>,
    regions: Vec<Region>,
}

impl Specimen {
    pub fn new(name: String, bytes: Vec<u8>) -> Self {
        let is_text = str::from_utf8(&bytes).is_ok();
        let content = if is_text { Content::Text } else { Content::Fields };
        let mut regions = vec![Region { bytes: 0..bytes.len(), content }];
        for start in memmem::find_iter(&bytes, b"\x7fELF") {
            regions.extend(elf_regions(&bytes, start).into_iter().flatten());
        }
        for start in memmem::find_iter(&bytes, &FATBIN_MAGIC) {
            regions.extend(fatbin_regions(&bytes, start));
        }
        if bytes.starts_with(b"!<arch>") {
            let ends = memmem::find_iter(&bytes, b"`\n").map(|at| at + 2);
            let header = |end: usize| end.saturating_sub(ARCHIVE_MEMBER_HEADER)..end;
            regions.extend(ends.map(|end| Region { bytes: header(end), content: Content::Text }));
        }
        regions.retain(|region| !region.bytes.is_empty() && region.bytes.end <= bytes.len());
        Self { name, bytes, regions }
    }

    pub fn damaged(&self, rng: &mut Rng) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        // Most of what can go wrong is behind the parsers, so code gets a fixed share.
        let code: Vec<_> =
            self.regions.iter().filter(|r| r.content == Content::Instructions).collect();
        let only_code = !code.is_empty() && rng.u8(..3) == 0;
        for _ in 0..1 << rng.u8(..3) {
            let region =
                if only_code { rng.choice(&code).copied() } else { rng.choice(&self.regions) };
            let region = region.expect("the whole file is a region");
            let part = &mut bytes[region.bytes.clone()];
            match region.content {
                Content::Instructions if part.len() >= INSTRUCTION => damage_code(part, rng),
                Content::Text => damage_text(part, rng),
                _ => damage_field(part, self.bytes.len(), rng),
            }
        }
        if rng.u8(..16) == 0 {
            bytes.truncate(rng.usize(..bytes.len()));
        }
        bytes
    }
}

fn fields(start: usize, length: usize) -> Region {
    Region { bytes: start..start.saturating_add(length), content: Content::Fields }
}

fn elf_regions(file: &[u8], start: usize) -> Option<Vec<Region>> {
    let elf = &file[start..];
    let header = FileHeader64::<Le>::parse(elf).ok()?;
    let is_cubin = header.e_machine(Le).0 == 190;
    let segments = header.program_headers(Le, elf).ok()?;
    let mut regions = vec![
        fields(start, size_of_val(header)),
        fields(start + header.e_phoff(Le) as usize, size_of_val(segments)),
    ];
    for (index, section) in header.section_headers(Le, elf).ok()?.iter().enumerate() {
        let size = size_of_val(section);
        regions.push(fields(start + header.e_shoff(Le) as usize + index * size, size));
        let is_code = is_cubin && section.sh_flags(Le).0 & object::elf::SHF_EXECINSTR.0 != 0;
        let content = if is_code { Content::Instructions } else { Content::Fields };
        let contents = fields(start + section.sh_offset(Le) as usize, section.sh_size(Le) as usize);
        regions.push(Region { content, ..contents });
    }
    Some(regions)
}

/// The fatbin's header, and each entry's header and payload.
fn fatbin_regions(file: &[u8], start: usize) -> Vec<Region> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let mut regions = vec![fields(start, FATBIN_HEADER)];
    let mut entry = start + FATBIN_HEADER;
    let end = entry + word(start + 8).unwrap_or(0);
    while let (true, Some(header @ 1..), Some(payload)) =
        (entry < end, word(entry + 4), word(entry + 8))
    {
        regions.extend([fields(entry, header), fields(entry + header, payload)]);
        entry += header + payload;
    }
    regions
}

fn damage_field(part: &mut [u8], file_size: usize, rng: &mut Rng) {
    let width = (1 << rng.u8(..4)).min(part.len());
    let field = &mut part.chunks_exact_mut(width);
    let field = field.nth(rng.usize(..field.len())).expect("the index is in range");
    let mut old = [0; 8];
    old[..width].copy_from_slice(field);
    let (old, bits) = (u64::from_le_bytes(old), 8 * width as u32);
    let new = match rng.u8(..8) {
        0 | 1 => old ^ 1 << rng.u32(..bits),
        2 => old.wrapping_add_signed(rng.i64(-2..=2) << (4 * rng.u8(..2))),
        3 => rng.u64(..64),
        4 => rng.u64(..=file_size as u64),
        5 => (1u64 << rng.u32(..bits)).wrapping_sub(rng.u64(..2)),
        6 => u64::MAX - rng.u64(..32),
        _ => 0,
    };
    field.copy_from_slice(&new.to_le_bytes()[..width]);
}

fn damage_code(part: &mut [u8], rng: &mut Rng) {
    let words = part.as_chunks_mut::<INSTRUCTION>().0;
    let (at, other) = (rng.usize(..words.len()), rng.usize(..words.len()));
    let byte = rng.usize(..INSTRUCTION);
    match rng.u8(..6) {
        0 => words[at] = words[other],
        1 => words.swap(at, other),
        2 => words[at][byte] = words[other][byte],
        // The bytes that hold registers, set to the ends of the register file.
        3 => words[at][[2, 3, 4, 8][rng.usize(..4)]] = rng.u8(..6).wrapping_sub(4),
        _ => words[at][byte] ^= 1 << rng.u8(..8),
    }
}

fn damage_text(part: &mut [u8], rng: &mut Rng) {
    const TELLING: &[u8] = b"{}()[];,.\"/*@%!=#\\\n\r\t -019\0\xff\xc3";
    let (at, from) = (rng.usize(..part.len()), rng.usize(..part.len()));
    let length = rng.usize(..24).min(part.len() - at.max(from));
    match rng.u8(..4) {
        0 => part.copy_within(from..from + length, at),
        1 => part[at..at + length].fill(TELLING[rng.usize(..TELLING.len())]),
        _ => part[at] = TELLING[rng.usize(..TELLING.len())],
    }
}
