//! Reads and writes cubins: ELF files that hold the GPU code of one architecture.
//!
//! [`Cubin::parse`] checks every index and range once, so the ids and offsets that it hands out can
//! be used without further checks. `docs/cubin.md` describes the format.

mod attribute;
mod call_graph;
mod code;
mod debug;
mod edit;
mod error;
mod header;
mod jump_table;
mod mercury;
mod relocation;
mod section;
mod stamp;
mod symbol;
mod variable;
mod write;

use std::sync::OnceLock;

use object::LittleEndian as Le;
use object::elf::{FileHeader64, ProgramHeader64};

pub use attribute::{Attribute, AttributeId, Content};
pub use code::{Code, CodeId, IndirectBranch, Subroutine};
pub use debug::*;
pub use edit::Edits;
pub use error::{CubinDamage, CubinError, DwarfFeature, ElfRegion, Result};
pub use jump_table::LostTable;
pub use mercury::claims_mercury;
pub use relocation::{Relocation, RelocationKind};
pub use section::{Section, SectionId, SectionKind};
pub use stamp::Stamp;
pub use symbol::{Symbol, SymbolId, SymbolKind};
pub use variable::Variable;

use crate::isa::{Arch, Target};
use header::Header;

#[derive(Debug)]
pub struct Cubin<'a> {
    bytes: &'a [u8],
    header: Header<'a>,
    arch: Arch,
    sections: Vec<Section<'a>>,
    symbols: Vec<Symbol<'a>>,
    code: Vec<Code<'a>>,
    jump_tables: OnceLock<jump_table::JumpTables>,
}

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = Header::parse(bytes)?;
        let mut sections = section::read_all(&header, bytes)?;
        let arch = header.arch(&sections)?;
        let symbols = symbol::read_all(&sections)?;
        relocation::attach(&mut sections, &symbols)?;
        let code = code::read_all(&sections, &symbols, arch)?;
        Ok(Self { bytes, header, arch, sections, symbols, code, jump_tables: OnceLock::new() })
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Fails for an architecture whose instructions are unknown.
    pub fn target(&self) -> Result<&'static Target> {
        Ok(Target::of(self.arch)?)
    }

    /// Whether this is an `-rdc` object, which still has to go through `nvlink`.
    pub fn is_relocatable(&self) -> bool {
        self.header.is_relocatable()
    }

    pub fn file_header(&self) -> &'a FileHeader64<Le> {
        self.header.file
    }

    pub fn segments(&self) -> &'a [ProgramHeader64<Le>] {
        self.header.segments
    }

    /// In the file's order, with the null section first.
    pub fn sections(&self) -> &[Section<'a>] {
        &self.sections
    }

    pub fn section(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.index()]
    }

    /// A linear search. What belongs to one kernel is found through its [`Code`] instead.
    pub fn section_named(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// In the file's order, with the null symbol first.
    pub fn symbols(&self) -> &[Symbol<'a>] {
        &self.symbols
    }

    pub fn symbol(&self, id: SymbolId) -> &Symbol<'a> {
        &self.symbols[id.index()]
    }

    /// One for each `.text.*` section, in the file's order.
    pub fn code(&self) -> &[Code<'a>] {
        &self.code
    }

    /// The code that a section holds, if it holds any.
    pub fn code_in(&self, section: SectionId) -> Option<&Code<'a>> {
        self.section(section).code().map(|id| &self.code[id.index()])
    }

    /// The code that a symbol lies in.
    pub fn code_at(&self, symbol: SymbolId) -> Option<&Code<'a>> {
        self.code_in(self.symbol(symbol).section?)
    }

    /// The constant banks that `code` sees, each with its number: its own, then the file's.
    pub fn constant_banks(&self, code: &Code) -> impl Iterator<Item = (u8, &Section<'a>)> {
        let own = code.companions.iter().map(|&id| self.section(id));
        let common = self.sections.iter().filter(|section| section.owner.is_none());
        own.chain(common).filter_map(|section| match section.kind {
            SectionKind::Constant(bank) => Some((bank, section)),
            _ => None,
        })
    }
}

/// The whole little-endian 32-bit words of `bytes`.
pub fn words(bytes: &[u8]) -> impl ExactSizeIterator<Item = u32> + Clone {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// The `N` bytes at `position`, if they are all there.
pub fn bytes_at<const N: usize>(bytes: &[u8], position: usize) -> Option<[u8; N]> {
    bytes.get(position..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests;
