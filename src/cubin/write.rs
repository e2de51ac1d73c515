//! Lays a cubin out again. Its parts keep their order and the bytes between them, so that no change
//! gives the same file.

use std::ops::Range;

use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::{U32, U64, pod};
use rayon::prelude::*;

use super::error::{CubinDamage, Result};
use super::{Edits, Le, Section, SectionKind};

/// Segments and tables are aligned to this, whatever their sections ask for.
const LEAST_ALIGNMENT: usize = 8;
const LARGEST_ALIGNMENT: u64 = 4096;

/// A header, a table or a section's contents.
struct Extent<'e> {
    old: Range<usize>,
    new_start: usize,
    bytes: &'e [u8],
    /// Zeros after `bytes`, which are filled in later.
    room: usize,
    alignment: usize,
}

impl<'e> Extent<'e> {
    fn new(start: usize, old_size: usize, bytes: &'e [u8]) -> Self {
        Self {
            old: start..start + old_size,
            new_start: 0,
            bytes,
            room: 0,
            alignment: LEAST_ALIGNMENT,
        }
    }

    fn unchanged(start: u64, bytes: &'e [u8]) -> Self {
        Self::new(start as usize, bytes.len(), bytes)
    }

    fn is_added(&self) -> bool {
        self.old.is_empty()
    }

    fn new_end(&self) -> usize {
        self.new_start + self.bytes.len() + self.room
    }
}

/// All extents, in the file's order.
struct Layout<'e>(Vec<Extent<'e>>);

impl<'e> Layout<'e> {
    fn new(mut extents: Vec<Extent<'e>>) -> Result<Self> {
        extents.sort_by_key(|extent| (extent.old.start, extent.old.end));
        let (mut old_end, mut new_end) = (0, 0);
        for extent in &mut extents {
            let gap = extent.old.start.checked_sub(old_end);
            let gap = gap.ok_or(CubinDamage::OverlapsHeaders)?;
            let model = if extent.is_added() { 0 } else { extent.old.start };
            extent.new_start = realign(new_end + gap, model, extent.alignment);
            (old_end, new_end) = (extent.old.end, extent.new_end());
        }
        Ok(Self(extents))
    }

    /// On all threads, since much of the time goes into getting the memory.
    fn concatenate(&self, file: &[u8]) -> Vec<u8> {
        const CHUNK: usize = 1 << 13;
        let (mut pieces, mut old_end, mut new_end) =
            (Vec::with_capacity(2 * self.0.len() + 1), 0, 0);
        for extent in &self.0 {
            pieces.extend([
                (new_end, &file[old_end..extent.old.start]),
                (extent.new_start, extent.bytes),
            ]);
            (old_end, new_end) = (extent.old.end, extent.new_end());
        }
        pieces.push((new_end, &file[old_end..]));
        let size = new_end + file.len() - old_end;
        let chunk = |number| {
            let (mut chunk, start) = ([0; CHUNK], number * CHUNK);
            let rest = &pieces[pieces.partition_point(|(at, bytes)| at + bytes.len() <= start)..];
            for &(at, bytes) in rest.iter().take_while(|(at, _)| *at < start + CHUNK) {
                let (from, to) = (at.max(start), (at + bytes.len()).min(start + CHUNK));
                chunk[from - start..to - start].copy_from_slice(&bytes[from - at..to - at]);
            }
            chunk
        };
        let chunks = (0..size.div_ceil(CHUNK)).into_par_iter().with_min_len(32).map(chunk);
        let mut out = chunks.collect::<Vec<_>>().into_flattened();
        out.truncate(size);
        out
    }

    /// Where something that ended at `old` now ends.
    fn end(&self, old: u64) -> u64 {
        let before = self.0.partition_point(|extent| (extent.old.start as u64) < old);
        let Some(extent) = self.0[..before].last() else { return old };
        let (from, to) = match old < extent.old.end as u64 {
            true => (extent.old.start, extent.new_start),
            false => (extent.old.end, extent.new_end()),
        };
        (old - from as u64).saturating_add(to as u64)
    }

    /// Where something of `size` bytes in the file, that started at `old`, now starts.
    fn start(&self, old: u64, size: u64) -> u64 {
        let after = self.0.partition_point(|extent| extent.old.start as u64 <= old);
        match self.0[..after].last() {
            Some(extent) if size != 0 && extent.old.start as u64 == old => extent.new_start as u64,
            _ => realign(self.end(old) as usize, old as usize, LEAST_ALIGNMENT) as u64,
        }
    }
}

/// The first position from `least` on that is aligned as well as `old` was.
fn realign(least: usize, old: usize, alignment: usize) -> usize {
    least.saturating_add(old.wrapping_sub(least) % alignment)
}

impl Edits<'_> {
    pub fn write(mut self) -> Result<Vec<u8>> {
        let (cubin, header) = (self.cubin, &self.cubin.header);
        let name_position = self.new_strings.as_ref().map(|(name, _)| {
            let old = cubin.sections[header.names].bytes;
            self.contents[header.names] = Some([old, name.as_bytes(), b"\0"].concat());
            old.len() as u32
        });
        let layout = Layout::new(self.extents())?;
        let mut out = layout.concatenate(cubin.bytes);

        let mut sections: Vec<_> =
            cubin.sections.iter().map(|section| self.section_header(section, &layout)).collect();
        for &(section, count) in &self.header_registers {
            let info = &mut sections[section.index()].sh_info;
            info.set(Le, info.get(Le) & 0x00ff_ffff | u32::from(count) << 24);
        }
        for patch in &self.patches {
            let (section, width) = (&cubin.sections[patch.section.index()], patch.width.into());
            if patch.position + width > self.bytes_of(section).len() {
                return Err(CubinDamage::ValuePastEnd { section: section.name.into() }.into());
            }
            let start = sections[patch.section.index()].sh_offset.get(Le) as usize + patch.position;
            out[start..][..width].copy_from_slice(&patch.value.to_le_bytes()[..width]);
        }

        let mut file =
            if self.keeps_mercury { *header.file } else { cubin.file_header_without_mercury() };
        let mut kept = cubin.sections.iter().map(|section| self.keeps(section));
        sections.retain(|_| kept.next() == Some(true));
        if let Some((name, strings)) = name_position.zip(layout.0.iter().find(|p| p.is_added())) {
            sections.push(strings_header(name, strings));
        }
        if sections.len() != cubin.sections.len() {
            count_sections(&mut file, &mut sections);
        }
        let segments: Vec<_> = header.segments.iter().map(|s| segment_header(s, &layout)).collect();
        let mut place = |offset: &mut U64<Le>, table: &[u8]| {
            if !table.is_empty() {
                offset.set(Le, layout.start(offset.get(Le), 1));
                out[offset.get(Le) as usize..][..table.len()].copy_from_slice(table);
            }
        };
        place(&mut file.e_shoff, pod::bytes_of_slice(&sections));
        place(&mut file.e_phoff, pod::bytes_of_slice(&segments));
        out[..size_of_val(&file)].copy_from_slice(pod::bytes_of(&file));
        Ok(out)
    }

    fn keeps(&self, section: &Section) -> bool {
        self.keeps_mercury || section.kind != SectionKind::Mercury
    }

    fn bytes_of<'e>(&'e self, section: &'e Section) -> &'e [u8] {
        self.contents[section.id.index()].as_deref().unwrap_or(section.bytes)
    }

    fn extents(&self) -> Vec<Extent<'_>> {
        let (header, sections) = (&self.cubin.header, &self.cubin.sections);
        let (mercury, ordinary): (Vec<_>, Vec<_>) = (sections.iter())
            .filter(|section| !section.bytes.is_empty())
            .partition(|section| section.kind == SectionKind::Mercury);
        let extent = |section| {
            let (bytes, alignment) = match self.keeps(section) {
                true => (self.bytes_of(section), alignment(section)),
                false => (&[][..], 1),
            };
            let start = section.file_offset() as usize;
            Extent { alignment, ..Extent::new(start, section.bytes.len(), bytes) }
        };
        // A Mercury section that shares an ordinary one's bytes goes on sharing them.
        let mut extents: Vec<_> = ordinary.into_iter().chain(mercury).map(extent).collect();
        extents.sort_by_key(|extent| extent.old.start);
        extents.dedup_by_key(|extent| extent.old.start);

        let sections_end = extents.last().map_or(0, |last| last.old.end);

        let count = sections.iter().filter(|section| self.keeps(section)).count()
            + usize::from(self.new_strings.is_some());
        let table = Extent {
            room: count * size_of::<SectionHeader64<Le>>(),
            ..Extent::new(header.file.e_shoff.get(Le) as usize, size_of_val(header.sections), &[])
        };
        extents.extend([Extent::unchanged(0, pod::bytes_of(header.file)), table]);
        if !header.segments.is_empty() {
            extents.push(Extent::unchanged(
                header.file.e_phoff.get(Le),
                pod::bytes_of_slice(header.segments),
            ));
        }
        if let Some((_, strings)) = &self.new_strings {
            // After the last section and its padding, which a segment may include.
            let next = extents
                .iter()
                .map(|extent| extent.old.start)
                .filter(|&at| at >= sections_end)
                .min();
            extents.push(Extent::new(next.unwrap_or(sections_end), 0, strings));
        }
        extents
    }

    fn section_header(&self, section: &Section, layout: &Layout) -> SectionHeader64<Le> {
        let mut header = *section.header;
        header.sh_offset.set(Le, layout.start(section.file_offset(), section.bytes.len() as u64));
        if !section.bytes.is_empty() {
            header.sh_size.set(Le, self.bytes_of(section).len() as u64);
        }
        header
    }
}

fn alignment(section: &Section) -> usize {
    (section.alignment().min(LARGEST_ALIGNMENT) as usize).next_power_of_two().max(LEAST_ALIGNMENT)
}

/// A segment goes on covering the same sections, and as much memory beyond them.
fn segment_header(old: &ProgramHeader64<Le>, layout: &Layout) -> ProgramHeader64<Le> {
    let (offset, size) = (old.p_offset.get(Le), old.p_filesz.get(Le));
    let start = layout.start(offset, size);
    let new_size = layout.end(offset.saturating_add(size)).saturating_sub(start);
    ProgramHeader64 {
        p_offset: U64::new(Le, start),
        p_filesz: U64::new(Le, new_size),
        p_memsz: U64::new(Le, old.p_memsz.get(Le).wrapping_sub(size).wrapping_add(new_size)),
        ..*old
    }
}

fn strings_header(name: u32, strings: &Extent) -> SectionHeader64<Le> {
    let zeros = [0; size_of::<SectionHeader64<Le>>()];
    SectionHeader64 {
        sh_name: U32::new(Le, name),
        sh_type: U32::new(Le, elf::SHT_STRTAB),
        sh_offset: U64::new(Le, strings.new_start as u64),
        sh_size: U64::new(Le, strings.bytes.len() as u64),
        sh_addralign: U64::new(Le, 1),
        ..*pod::from_bytes(&zeros).expect("the size is a header's").0
    }
}

/// A count too large for the ELF header goes into the null section.
fn count_sections(file: &mut FileHeader64<Le>, sections: &mut [SectionHeader64<Le>]) {
    let count = sections.len() as u64;
    let is_extended = file.e_shnum.get(Le) == 0 || count >= u64::from(elf::SHN_LORESERVE);
    file.e_shnum.set(Le, if is_extended { 0 } else { count as u16 });
    if is_extended {
        sections[0].sh_size.set(Le, count);
    }
}
