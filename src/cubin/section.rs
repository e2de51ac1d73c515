//! Sections, told apart by what they hold.

use object::elf::{self, SectionHeader64};

use super::error::{CubinDamage, CubinError, ElfRegion, Result};
use super::header::Header;
use super::{CodeId, Le, Relocation};

pub(super) const CODE_PREFIX: &str = ".text.";
/// Marks the sections of the second, Mercury, description of the code, from sm_100 on.
const MERCURY_FLAG: u64 = 0x1000_0000;
const TYPE_ATTRIBUTES: u32 = 0x7000_0000;
const TYPE_CALL_GRAPH: u32 = 0x7000_0001;
/// What objects have in place of `SHT_NOBITS`: global, local, shared and reserved shared memory.
const TYPES_WITHOUT_BYTES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
/// Keeps every offset in a rewritten section within 32 bits.
const LARGEST_CODE: usize = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(pub(super) u32);

impl SectionId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Code(CodeId),
    /// The constant bank of that number.
    Constant(u8),
    /// `__device__` variables, with or without initial values.
    Global,
    Shared,
    /// `.nv.info` and `.nv.info.NAME`.
    Attributes,
    CallGraph,
    Symbols,
    Relocations,
    Mercury,
    Other,
}

#[derive(Debug)]
pub struct Section<'a> {
    pub id: SectionId,
    pub name: &'a str,
    pub kind: SectionKind,
    /// Empty for a section that only reserves memory.
    pub bytes: &'a [u8],
    /// The size in memory. Without `bytes` it is a mere claim: check it before allocating.
    pub size: u64,
    /// The code section that this one describes or serves alone.
    pub owner: Option<SectionId>,
    /// Those that apply to this section, by offset.
    pub relocations: Vec<Relocation>,
    pub header: &'a SectionHeader64<Le>,
}

impl<'a> Section<'a> {
    pub fn alignment(&self) -> u64 {
        self.header.sh_addralign.get(Le).max(1)
    }

    pub fn code(&self) -> Option<CodeId> {
        match self.kind {
            SectionKind::Code(id) => Some(id),
            _ => None,
        }
    }

    pub(super) fn file_offset(&self) -> u64 {
        self.header.sh_offset.get(Le)
    }

    pub(super) fn has_type(&self, sh_type: elf::SectionType) -> bool {
        self.header.sh_type.get(Le) == sh_type
    }

    /// The section as a table of `T`.
    pub(super) fn entries<T: object::Pod>(&self) -> Result<&'a [T]> {
        object::pod::slice_from_all_bytes(self.bytes)
            .map_err(|()| CubinDamage::PartialEntry { section: self.name.into() }.into())
    }
}

/// A table of strings that end in a zero byte.
pub(super) struct Names<'a> {
    table: &'a [u8],
    /// Names may share bytes, so without a limit a small file could take quadratic time.
    bytes_left: usize,
}

impl<'a> Names<'a> {
    pub fn new(table: &'a [u8]) -> Self {
        Self { table, bytes_left: 16 * table.len() + (1 << 20) }
    }

    pub fn get(&mut self, position: u32) -> Option<&'a str> {
        let rest = self.table.get(position as usize..)?;
        let name = &rest[..memchr::memchr(0, rest)?];
        self.bytes_left = self.bytes_left.checked_sub(name.len())?;
        str::from_utf8(name).ok()
    }
}

pub(super) fn read_all<'a>(header: &Header<'a>, file: &'a [u8]) -> Result<Vec<Section<'a>>> {
    let names = contents(&header.sections[header.names], file);
    let mut names = Names::new(names.ok_or_else(|| ElfRegion::SectionNames.cut_short(file))?);
    let mut code_count = 0;
    let mut sections = Vec::with_capacity(header.sections.len());
    for (index, raw) in header.sections.iter().enumerate() {
        let name = names.get(raw.sh_name.get(Le)).ok_or(CubinDamage::NamelessSection { index })?;
        let bytes =
            contents(raw, file).ok_or_else(|| ElfRegion::Section(name.into()).cut_short(file))?;
        let kind = classify(raw, name, CodeId(code_count));
        if let SectionKind::Code(_) = kind {
            check_code(raw, name, bytes)?;
            code_count += 1;
        }
        let (id, size, relocations) = (SectionId(index as u32), raw.sh_size.get(Le), Vec::new());
        sections.push(Section {
            id,
            name,
            kind,
            bytes,
            size,
            owner: None,
            relocations,
            header: raw,
        });
    }
    for index in 0..sections.len() {
        sections[index].owner = owner(&sections[index], &sections);
    }
    check_ranges(header, &sections, file)?;
    Ok(sections)
}

fn contents<'a>(raw: &SectionHeader64<Le>, file: &'a [u8]) -> Option<&'a [u8]> {
    let sh_type = raw.sh_type.get(Le);
    if [elf::SHT_NULL, elf::SHT_NOBITS].contains(&sh_type)
        || TYPES_WITHOUT_BYTES.contains(&sh_type.0)
    {
        return Some(&[]);
    }
    let start = usize::try_from(raw.sh_offset.get(Le)).ok()?;
    file.get(start..)?.get(..usize::try_from(raw.sh_size.get(Le)).ok()?)
}

fn classify(raw: &SectionHeader64<Le>, name: &str, next_code: CodeId) -> SectionKind {
    let flags = raw.sh_flags.get(Le).0;
    let bank = name.strip_prefix(".nv.constant").and_then(|rest| rest.split('.').next());
    match raw.sh_type.get(Le) {
        _ if name.starts_with(CODE_PREFIX) => SectionKind::Code(next_code),
        _ if flags & MERCURY_FLAG != 0 => SectionKind::Mercury,
        // Only to be refused, so that damage to a name cannot hide code.
        elf::SHT_PROGBITS if flags & elf::SHF_EXECINSTR.0 != 0 => SectionKind::Code(next_code),
        elf::SHT_SYMTAB => SectionKind::Symbols,
        elf::SHT_REL | elf::SHT_RELA => SectionKind::Relocations,
        elf::SectionType(TYPE_ATTRIBUTES) => SectionKind::Attributes,
        elf::SectionType(TYPE_CALL_GRAPH) => SectionKind::CallGraph,
        _ if name.starts_with(".nv.global") => SectionKind::Global,
        _ if name.starts_with(".nv.shared") || name == ".nv_debug.shared" => SectionKind::Shared,
        _ => bank.and_then(|n| n.parse().ok()).map_or(SectionKind::Other, SectionKind::Constant),
    }
}

fn check_code(raw: &SectionHeader64<Le>, name: &str, bytes: &[u8]) -> Result<()> {
    if raw.sh_type.get(Le) != elf::SHT_PROGBITS || !name.starts_with(CODE_PREFIX) {
        return Err(CubinDamage::AmbiguousCode { section: name.into() }.into());
    }
    if bytes.len() > LARGEST_CODE {
        return Err(CubinError::TooMuchCode { section: name.into(), limit: LARGEST_CODE });
    }
    Ok(())
}

fn owner(section: &Section, sections: &[Section]) -> Option<SectionId> {
    use SectionKind::{Attributes, Constant, Shared};
    let linked = sections.get(section.header.sh_info.get(Le) as usize)?;
    (matches!(section.kind, Attributes | Constant(_) | Shared) && linked.code().is_some())
        .then_some(linked.id)
}

/// Only a Mercury section may share bytes, and then exactly those of an ordinary one. A segment
/// holds whole sections.
fn check_ranges(header: &Header, sections: &[Section], file: &[u8]) -> Result<()> {
    let mut filled: Vec<_> = sections.iter().filter(|section| !section.bytes.is_empty()).collect();
    filled.sort_by_key(|section| (section.file_offset(), section.kind == SectionKind::Mercury));
    for [first, second] in filled.array_windows() {
        let is_twin =
            second.kind == SectionKind::Mercury && std::ptr::eq(first.bytes, second.bytes);
        if first.file_offset() + first.size > second.file_offset() && !is_twin {
            let (first, second) = (first.name.into(), second.name.into());
            return Err(CubinDamage::Overlap { first, second }.into());
        }
    }
    for (index, segment) in header.segments.iter().enumerate() {
        let start = segment.p_offset.get(Le);
        for bound in [start, start.saturating_add(segment.p_filesz.get(Le))] {
            if bound > file.len() as u64 {
                return Err(ElfRegion::Segment(index).cut_short(file));
            }
            let before = filled.partition_point(|section| section.file_offset() < bound);
            if let Some(cut) = filled[..before].last().filter(|s| bound < s.file_offset() + s.size)
            {
                return Err(
                    CubinDamage::SegmentCutsSection { index, section: cut.name.into() }.into()
                );
            }
        }
    }
    Ok(())
}
