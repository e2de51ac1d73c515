//! The tables of a host ELF file, with the place of each field that may need patching.

use std::ffi::CStr;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::{SHN_XINDEX, SHT_DYNSYM, SHT_NOBITS, SHT_RELA, SHT_SYMTAB};
use goblin::elf::{Elf, Header, Reloc, RelocSection, SectionHeader, Sym, Symtab, header};
use goblin::elf64;

use super::error::{ContainerError, HostDamage, Result};

pub(super) const CONTEXT: Ctx = Ctx { container: Container::Big, le: Endian::Little };

/// Where nvcc puts the fatbins that await a device link.
pub(super) const UNLINKED_SECTION: &[u8] = b"__nv_relfatbin";
const LINK_SYMBOL: &[u8] = b"__cudaRegisterLinkedBinary";
const FATBIN_SECTIONS: [&[u8]; 2] = [b".nv_fatbin", UNLINKED_SECTION];

/// No name that we look for is longer.
const MAX_NAME_LEN: usize = 64;

pub(super) struct Host<'a> {
    pub bytes: &'a [u8],
    pub header: Header,
    pub sections: Vec<Section<'a>>,
}

pub(super) struct Section<'a> {
    /// Empty if it is very long.
    pub name: &'a [u8],
    pub header: SectionHeader,
    pub header_at: usize,
    /// Empty for a section that takes no room in the file.
    pub range: Range<usize>,
}

impl Section<'_> {
    pub fn is_for_fatbins(&self) -> bool {
        !self.range.is_empty() && FATBIN_SECTIONS.contains(&self.name)
    }
}

/// A row of a table, and its offset in the file.
pub(super) struct Row<T> {
    pub at: usize,
    pub value: T,
}

impl<'a> Host<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = Elf::parse_header(bytes).map_err(HostDamage::Table)?;
        if header.e_ident[header::EI_CLASS] != header::ELFCLASS64
            || header.e_ident[header::EI_DATA] != header::ELFDATA2LSB
        {
            return Err(ContainerError::OtherElfClass);
        }

        let table = header.e_shoff as usize;
        let headers = SectionHeader::parse(bytes, table, header.e_shnum.into(), CONTEXT)
            .map_err(|_| HostDamage::HeadersOutside)?;
        let mut sections = Vec::with_capacity(headers.len());
        for (index, header) in headers.into_iter().enumerate() {
            // The null section's size is the count of sections, where there are very many.
            let range = if index == 0 || header.sh_type == SHT_NOBITS || header.sh_size == 0 {
                0..0
            } else {
                header.check_size(bytes.len()).map_err(|_| HostDamage::SectionOutside { index })?;
                header.sh_offset as usize..(header.sh_offset + header.sh_size) as usize
            };
            let header_at = table + index * elf64::section_header::SIZEOF_SHDR;
            sections.push(Section { name: b"", header, header_at, range });
        }

        let names = match (u32::from(header.e_shstrndx), sections.first()) {
            (SHN_XINDEX, Some(null)) => null.header.sh_link,
            (index, _) => index,
        };
        let names = sections.get(names as usize).map_or(&[][..], |s| &bytes[s.range.clone()]);
        for section in &mut sections {
            let name = names.get(section.header.sh_name..).unwrap_or_default();
            let name = CStr::from_bytes_until_nul(&name[..name.len().min(MAX_NAME_LEN)]);
            section.name = name.map_or(b"", CStr::to_bytes);
        }
        let host = Self { bytes, header, sections };
        host.check_disjoint()?;
        Ok(host)
    }

    /// Sections that overlap would let one patch spoil another, and make table walks quadratic.
    fn check_disjoint(&self) -> Result<()> {
        let mut ranges: Vec<_> = self.sections.iter().map(|section| &section.range).collect();
        ranges.sort_by_key(|range| (range.start, range.end));
        match ranges.windows(2).find(|pair| pair[0].end > pair[1].start) {
            Some(pair) => Err(HostDamage::Overlap { at: pair[1].start }.into()),
            None => Ok(()),
        }
    }

    pub fn is_object(&self) -> bool {
        self.header.e_type == header::ET_REL
    }

    pub fn fatbin_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        self.sections.iter().filter(|section| section.is_for_fatbins())
    }

    /// The rows of `section`, if it is a symbol table.
    pub fn symbols(&self, section: &Section) -> Result<Vec<Row<Sym>>> {
        if !matches!(section.header.sh_type, SHT_SYMTAB | SHT_DYNSYM) {
            return Ok(Vec::new());
        }
        let (Range { start, end }, size) = (section.range.clone(), elf64::sym::SIZEOF_SYM);
        let table = Symtab::parse(self.bytes, start, (end - start) / size, CONTEXT);
        Ok(rows(table.map_err(HostDamage::Table)?.iter(), start, size))
    }

    /// The symbols by which `-rdc` objects register their code, each with whether it is defined.
    /// It is the device link that defines them.
    pub fn link_symbols(&self) -> Result<Vec<(&'a [u8], bool)>> {
        let mut found = Vec::new();
        for section in &self.sections {
            let names = self.sections.get(section.header.sh_link as usize);
            let names = names.map_or(&[][..], |names| &self.bytes[names.range.clone()]);
            for Row { value: symbol, .. } in self.symbols(section)? {
                let name = names.get(symbol.st_name..).unwrap_or_default();
                if name.starts_with(LINK_SYMBOL)
                    && let Ok(name) = CStr::from_bytes_until_nul(&name[..name.len().min(4096)])
                {
                    found.push((name.to_bytes(), symbol.st_shndx != 0));
                }
            }
        }
        Ok(found)
    }

    /// The rows of `section`, if it holds relocations with addends.
    pub fn relocations(&self, section: &Section) -> Result<Vec<Row<Reloc>>> {
        if section.header.sh_type != SHT_RELA {
            return Ok(Vec::new());
        }
        let Range { start, end } = section.range;
        let table = RelocSection::parse(self.bytes, start, end - start, true, CONTEXT);
        Ok(rows(table.map_err(HostDamage::Table)?.iter(), start, elf64::reloc::SIZEOF_RELA))
    }
}

fn rows<T>(values: impl Iterator<Item = T>, start: usize, size: usize) -> Vec<Row<T>> {
    values.enumerate().map(|(index, value)| Row { at: start + index * size, value }).collect()
}

/// Offsets of the fields that get patched, each within its own structure.
pub(super) mod at {
    use std::mem::offset_of;

    use goblin::elf64::{header::Header, reloc::Rela, section_header::SectionHeader, sym::Sym};

    pub const SECTION_TABLE: usize = offset_of!(Header, e_shoff);
    pub const SECTION_ADDRESS: usize = offset_of!(SectionHeader, sh_addr);
    pub const SECTION_OFFSET: usize = offset_of!(SectionHeader, sh_offset);
    pub const SECTION_SIZE: usize = offset_of!(SectionHeader, sh_size);
    pub const SYMBOL_VALUE: usize = offset_of!(Sym, st_value);
    pub const SYMBOL_SIZE: usize = offset_of!(Sym, st_size);
    pub const ADDEND: usize = offset_of!(Rela, r_addend);
}
