//! A list of changes to a cubin.

use object::elf::{Rela64, Sym64};

use super::{Attribute, Cubin, Le, Relocation, SectionId, SectionKind, Stamp, SymbolId, stamp};

/// Changes are gathered first, so that [`Edits::write`] copies each byte once.
pub struct Edits<'c> {
    pub(super) cubin: &'c Cubin<'c>,
    /// By section. Patches apply on top.
    pub(super) contents: Vec<Option<Vec<u8>>>,
    pub(super) patches: Vec<Patch>,
    pub(super) header_registers: Vec<(SectionId, u8)>,
    /// The name and contents of a string table to add.
    pub(super) new_strings: Option<(&'static str, Vec<u8>)>,
    pub(super) keeps_mercury: bool,
    symbol_table: Option<SectionId>,
}

/// The low `width` bytes of `value` go to `position`.
pub(super) struct Patch {
    pub section: SectionId,
    pub width: u8,
    pub position: usize,
    pub value: u64,
}

impl<'c> Edits<'c> {
    pub fn new(cubin: &'c Cubin<'c>) -> Self {
        let symbol_table = cubin.sections().iter().find(|s| s.kind == SectionKind::Symbols);
        Self {
            cubin,
            contents: vec![None; cubin.sections().len()],
            patches: Vec::new(),
            header_registers: Vec::new(),
            new_strings: None,
            keeps_mercury: true,
            symbol_table: symbol_table.map(|table| table.id),
        }
    }

    pub fn replace(&mut self, section: SectionId, bytes: Vec<u8>) {
        self.contents[section.index()] = Some(bytes);
    }

    /// `position` is in the section's new contents, if it has any.
    pub fn set_u32(&mut self, section: SectionId, position: usize, value: u32) {
        self.patches.push(Patch { section, width: 4, position, value: value.into() });
    }

    pub fn set_u64(&mut self, section: SectionId, position: usize, value: u64) {
        self.patches.push(Patch { section, width: 8, position, value });
    }

    /// Sets the number that an attribute holds, or its last word if it holds several.
    pub fn set_attribute(&mut self, attribute: &Attribute, value: u32) {
        let width = attribute.value.len().min(4);
        let (section, position) =
            (attribute.section, attribute.position + attribute.value.len() - width);
        self.patches.push(Patch { section, width: width as u8, position, value: value.into() });
    }

    pub fn set_symbol(&mut self, symbol: SymbolId, value: u64, size: u64) {
        let table = self.symbol_table.expect("a symbol comes from a table");
        let record = symbol.index() * size_of::<Sym64<Le>>();
        self.set_u64(table, record + std::mem::offset_of!(Sym64<Le>, st_value), value);
        self.set_u64(table, record + std::mem::offset_of!(Sym64<Le>, st_size), size);
    }

    pub fn set_relocation_offset(&mut self, relocation: &Relocation, offset: u64) {
        let (table, record) = relocation.record;
        self.set_u64(table, record + std::mem::offset_of!(Rela64<Le>, r_offset), offset);
    }

    /// Only for a relocation whose record has an addend.
    pub fn set_relocation_addend(&mut self, relocation: &Relocation, addend: i64) {
        let (table, record) = relocation.record;
        self.set_u64(table, record + std::mem::offset_of!(Rela64<Le>, r_addend), addend as u64);
    }

    pub fn set_header_registers(&mut self, section: SectionId, count: u8) {
        self.header_registers.push((section, count));
    }

    /// Adds a stamp after those that the cubin has.
    pub fn stamp(&mut self, new: &Stamp) {
        match self.cubin.section_named(stamp::SECTION) {
            Some(stamps) => self.replace(stamps.id, new.after(Some(stamps.bytes))),
            None => self.new_strings = Some((stamp::SECTION, new.after(None))),
        }
    }
}
