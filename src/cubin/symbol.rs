//! The symbol table.

use object::elf::{self, Sym64};

use super::error::{CubinDamage, Result};
use super::section::Names;
use super::{Le, Section, SectionId, SectionKind, words};

/// The bit of `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;
/// The type that `-rdc` objects give to variables.
const TYPE_CUDA_OBJECT: u8 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub(super) u32);

impl SymbolId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Kernel,
    Function,
    Variable,
    Section,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub id: SymbolId,
    pub name: &'a str,
    pub kind: SymbolKind,
    /// `None` for a symbol that another file, or the driver, defines.
    pub section: Option<SectionId>,
    /// The offset in `section`. In code, `value + size` is known to be within the section.
    pub value: u64,
    pub size: u64,
}

impl Symbol<'_> {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, SymbolKind::Kernel | SymbolKind::Function)
    }
}

pub(super) fn read_all<'a>(sections: &[Section<'a>]) -> Result<Vec<Symbol<'a>>> {
    let mut tables = sections.iter().filter(|section| section.kind == SectionKind::Symbols);
    let Some(table) = tables.next() else { return Ok(Vec::new()) };
    if tables.next().is_some() {
        return Err(CubinDamage::TwoSymbolTables.into());
    }
    let names = sections.get(table.header.sh_link.get(Le) as usize);
    let names = names.filter(|names| names.has_type(elf::SHT_STRTAB));
    let mut names = Names::new(names.ok_or(CubinDamage::NoSymbolNames)?.bytes);
    let extended = sections.iter().find(|section| {
        section.has_type(elf::SHT_SYMTAB_SHNDX) && section.header.sh_link.get(Le) == table.id.0
    });
    let mut extended = words(extended.map_or(&[], |section| section.bytes));

    let read = |(index, raw): (usize, &Sym64<Le>)| {
        let name = names.get(raw.st_name.get(Le)).ok_or(CubinDamage::NamelessSymbol { index })?;
        let missing = || CubinDamage::StraySymbol { symbol: name.into() };
        let section = match (raw.st_shndx.get(Le), extended.next()) {
            (elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON, _) => None,
            (elf::SHN_XINDEX, index) => Some(index.ok_or_else(missing)?),
            (index, _) => Some(index.0.into()),
        };
        let section = section.map(|i| sections.get(i as usize).ok_or_else(missing)).transpose()?;
        let (value, size) = (raw.st_value.get(Le), raw.st_size.get(Le));
        if let Some(code) = section.filter(|section| section.code().is_some())
            && value.saturating_add(size) > code.size
        {
            let (symbol, section) = (name.into(), code.name.into());
            return Err(CubinDamage::SymbolPastEnd { symbol, section }.into());
        }
        let (id, section) = (SymbolId(index as u32), section.map(|section| section.id));
        Ok(Symbol { id, name, kind: kind(raw), section, value, size })
    };
    table.entries()?.iter().enumerate().map(read).collect()
}

fn kind(raw: &Sym64<Le>) -> SymbolKind {
    match raw.st_type() {
        elf::STT_FUNC if raw.st_other.0 & ENTRY != 0 => SymbolKind::Kernel,
        elf::STT_FUNC => SymbolKind::Function,
        elf::STT_OBJECT | elf::SymbolType(TYPE_CUDA_OBJECT) => SymbolKind::Variable,
        elf::STT_SECTION => SymbolKind::Section,
        _ => SymbolKind::Other,
    }
}
