//! Moves the fatbins of a library or executable to a new segment, when one outgrows its place.
//!
//! nvcc's host code reaches a fatbin only through a wrapper in `.nvFatBinSegment`, so those are
//! the pointers to change. Whole sections move, because cuobjdump reads one section of each name.

use goblin::elf::ProgramHeader;
use goblin::elf::program_header::{PF_R, PT_GNU_PROPERTY, PT_LOAD, PT_NOTE};
use goblin::elf::section_header::SHT_DYNSYM;
use goblin::elf64::program_header::SIZEOF_PHDR;
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Anchor, ContainerError, HostDamage, Result};
use super::host::{CONTEXT, Host, Section, at};
use super::pieces::{Patches, Pieces, Replacement, Shifts, field};

const WRAPPER_SECTION: &[u8] = b".nvFatBinSegment";
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
/// The offset of the pointer to the fatbin within a wrapper.
const WRAPPER_POINTER: usize = 8;

/// Of each moved section, in the file and in memory.
const ALIGNMENT: usize = 64;
const SMALLEST_PAGE: u64 = 0x1000;

/// A section of fatbins in its new place.
struct Moved<'a> {
    section: &'a Section<'a>,
    shifts: Shifts,
    new_address: u64,
}

impl Moved<'_> {
    /// How far into the section an old address lies, if it does.
    fn offset_of(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(self.section.header.sh_addr)? as usize;
        (offset < self.section.range.len()).then_some(offset)
    }

    fn address_of(&self, offset: usize) -> u64 {
        self.new_address.wrapping_add(self.shifts.of(offset) as u64)
    }
}

/// Why the fatbins stay where they are.
pub(super) enum Stuck {
    Anchored(Anchor),
    Damaged(ContainerError),
}

impl<E: Into<ContainerError>> From<E> for Stuck {
    fn from(damage: E) -> Self {
        Self::Damaged(damage.into())
    }
}

/// `changed` is in the order of the file. `with_code` has the start of each fatbin that holds any.
pub(super) fn relocate<'a>(
    host: &Host<'a>,
    changed: Vec<Replacement<'a>>,
    with_code: &[usize],
) -> Result<Pieces<'a>, Stuck> {
    let sections: Vec<_> = host.fatbin_sections().collect();
    if sections.len() > 2 {
        return Err(Stuck::Anchored(Anchor::RepeatedSection));
    }
    let mut inside: Vec<Vec<_>> = sections.iter().map(|_| Vec::new()).collect();
    let mut patches = Patches::to(host.bytes);
    for Replacement { old, new } in changed {
        match sections.iter().position(|section| section.range.contains(&old.start)) {
            Some(index) => {
                let base = sections[index].range.start;
                inside[index].push(Replacement { old: old.start - base..old.end - base, new });
            }
            None if new.len() == old.len() => patches.replace(old, new),
            None => return Err(Stuck::Anchored(Anchor::Unregistered)),
        }
    }

    let mut table = SegmentTable::read(host)?;
    let mut segment = table.new_segment(host.bytes.len().next_multiple_of(ALIGNMENT))?;
    let (mut moved, mut appended) = (Vec::new(), Pieces::default());
    for (&section, replacements) in sections.iter().zip(inside) {
        appended.pad_to_multiple_of(ALIGNMENT);
        let new_address = segment.p_vaddr + appended.len() as u64;
        moved.push(Moved { section, shifts: Shifts::after(&replacements), new_address });
        let mut content = Patches::to(&host.bytes[section.range.clone()]);
        content.extend(replacements);
        let content = content.apply()?;

        let new_offset = segment.p_offset + appended.len() as u64;
        patches.set_u64(section.header_at + at::SECTION_ADDRESS, new_address);
        patches.set_u64(section.header_at + at::SECTION_OFFSET, new_offset);
        patches.set_u64(section.header_at + at::SECTION_SIZE, content.len() as u64);
        // A reference that we missed then fails loudly, and does not run fused code.
        patches.replace(section.range.clone(), Pieces::zeros(section.range.len()));
        appended.append(content);
    }
    (segment.p_filesz, segment.p_memsz) = (appended.len() as u64, appended.len() as u64);
    table.add(segment, &sections)?;
    table.write(&mut patches);

    let wrapped = repoint_wrappers(host, &moved, &mut patches)?;
    let is_moved = |start| sections.iter().any(|section| section.range.contains(start));
    if with_code.iter().any(|start| is_moved(start) && !wrapped.contains(start)) {
        return Err(Stuck::Anchored(Anchor::UnwrappedNeighbour));
    }
    repoint_symbols(host, &moved, &mut patches)?;

    let mut file = patches.apply()?;
    file.pad_to_multiple_of(ALIGNMENT);
    file.append(appended);
    Ok(file)
}

fn locate<'a>(moved: &'a [Moved<'a>], address: u64) -> Option<(&'a Moved<'a>, usize)> {
    moved.iter().find_map(|moved| Some((moved, moved.offset_of(address)?)))
}

/// A wrapper's pointer: in the wrapper itself, and in a relocation if the file has one for it.
struct Pointer {
    slot: usize,
    addend: Option<usize>,
    target: u64,
}

/// Returns the old file offsets of the fatbins that have wrappers.
fn repoint_wrappers(
    host: &Host,
    moved: &[Moved],
    patches: &mut Patches,
) -> Result<FxHashSet<usize>, Stuck> {
    let mut pointers = FxHashMap::default();
    for section in host.sections.iter().filter(|section| section.name == WRAPPER_SECTION) {
        let wrappers = &host.bytes[section.range.clone()];
        for start in (0..wrappers.len()).step_by(8) {
            let offset = start + WRAPPER_POINTER;
            if field(wrappers, start) == Some(WRAPPER_MAGIC)
                && let Some(target) = field(wrappers, offset).map(u64::from_le_bytes)
            {
                let pointer = Pointer { slot: section.range.start + offset, addend: None, target };
                pointers.insert(section.header.sh_addr.wrapping_add(offset as u64), pointer);
            }
        }
    }

    // The addend is what counts: lld leaves the slot at zero.
    for section in host.sections.iter().filter(|section| section.header.is_alloc()) {
        for relocation in host.relocations(section)?.iter().filter(|row| row.value.r_sym == 0) {
            let target = relocation.value.r_addend.unwrap_or(0) as u64;
            match pointers.get_mut(&relocation.value.r_offset) {
                Some(pointer) => {
                    (pointer.addend, pointer.target) = (Some(relocation.at + at::ADDEND), target);
                }
                None if locate(moved, target).is_some() => {
                    return Err(Stuck::Anchored(Anchor::OtherPointers));
                }
                None => {}
            }
        }
    }

    let mut wrapped = FxHashSet::default();
    for pointer in pointers.values() {
        if let Some((moved, offset)) = locate(moved, pointer.target) {
            wrapped.insert(moved.section.range.start + offset);
            for field in pointer.addend.into_iter().chain([pointer.slot]) {
                patches.set_u64(field, moved.address_of(offset));
            }
        }
    }
    Ok(wrapped)
}

fn repoint_symbols(host: &Host, moved: &[Moved], patches: &mut Patches) -> Result<(), Stuck> {
    for table in &host.sections {
        for symbol in host.symbols(table)? {
            let section = host.sections.get(symbol.value.st_shndx);
            if section.is_some_and(Section::is_for_fatbins)
                && let Some((moved, offset)) = locate(moved, symbol.value.st_value)
            {
                if table.header.sh_type == SHT_DYNSYM && symbol.value.st_name != 0 {
                    return Err(Stuck::Anchored(Anchor::ExportedSymbol));
                }
                patches.set_u64(symbol.at + at::SYMBOL_VALUE, moved.address_of(offset));
            }
        }
    }
    Ok(())
}

/// The program headers. The table cannot grow, as `strip` breaks a file whose table has moved.
struct SegmentTable {
    at: usize,
    segments: Vec<ProgramHeader>,
}

impl SegmentTable {
    fn read(host: &Host) -> Result<Self> {
        let at = host.header.e_phoff as usize;
        let segments = ProgramHeader::parse(host.bytes, at, host.header.e_phnum.into(), CONTEXT);
        Ok(Self { at, segments: segments.map_err(HostDamage::Table)? })
    }

    fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == PT_LOAD)
    }

    /// An empty read-only segment at `offset` in the file, above all others in memory.
    fn new_segment(&self, offset: usize) -> Result<ProgramHeader> {
        let align = self.loads().map(|load| load.p_align).fold(SMALLEST_PAGE, u64::max);
        let top = self.loads().map(|load| load.p_vaddr.saturating_add(load.p_memsz)).max();
        let address = top
            .and_then(|top| top.checked_next_multiple_of(align)?.checked_add(offset as u64 % align))
            .filter(|&address| address < 1 << 63)
            .ok_or(HostDamage::Segments)?;
        Ok(ProgramHeader {
            p_type: PT_LOAD,
            p_flags: PF_R,
            p_offset: offset as u64,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: 0,
            p_memsz: 0,
            p_align: align,
        })
    }

    /// Puts `segment` after the last loaded one, in place of a row that the loader does not need.
    fn add(&mut self, segment: ProgramHeader, moved: &[&Section]) -> Result<(), Stuck> {
        let rows = || self.segments.iter();
        let from_earlier_move = rows().position(|row| {
            let (Some(first), Some(last)) = (moved.first(), moved.last()) else { return false };
            row.p_type == PT_LOAD
                && row.p_offset == first.header.sh_offset
                && row.p_offset.checked_add(row.p_memsz) == Some(last.range.end as u64)
                && last.range.start <= first.range.end.next_multiple_of(ALIGNMENT)
        });
        // Tools look for the build ID through its note, so prefer one that another row repeats.
        let is_note = |row: &ProgramHeader| row.p_type == PT_NOTE;
        let property = rows().find(|row| row.p_type == PT_GNU_PROPERTY).map(|row| row.p_offset);
        let spare = from_earlier_move
            .or_else(|| rows().position(|row| is_note(row) && Some(row.p_offset) == property))
            .or_else(|| rows().position(is_note))
            .ok_or(Stuck::Anchored(Anchor::NoSpareSegment))?;
        self.segments.remove(spare);
        let last_load = self.segments.iter().rposition(|row| row.p_type == PT_LOAD);
        self.segments.insert(last_load.map_or(0, |last| last + 1), segment);
        Ok(())
    }

    fn write(&self, patches: &mut Patches) {
        for (index, row) in self.segments.iter().enumerate() {
            let kind = u64::from(row.p_flags) << 32 | u64::from(row.p_type);
            let fields = [
                kind,
                row.p_offset,
                row.p_vaddr,
                row.p_paddr,
                row.p_filesz,
                row.p_memsz,
                row.p_align,
            ];
            let bytes = fields.map(u64::to_le_bytes);
            patches.overwrite(self.at + index * SIZEOF_PHDR, bytes.as_flattened());
        }
    }
}
