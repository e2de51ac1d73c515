//! `__constant__` and `__device__` variables.

use std::ops::Range;

use super::{Cubin, Section, SectionKind, Symbol, SymbolKind};

/// It lies within its section.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub symbol: &'a Symbol<'a>,
    pub section: &'a Section<'a>,
}

impl Cubin<'_> {
    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        let symbols = self.symbols().iter().filter(|symbol| symbol.kind == SymbolKind::Variable);
        symbols.filter_map(|symbol| {
            let section = self.section(symbol.section?);
            let is_within =
                symbol.size > 0 && symbol.value.checked_add(symbol.size)? <= section.size;
            let is_memory =
                matches!(section.kind, SectionKind::Global | SectionKind::Constant(1..));
            (is_within && is_memory).then_some(Variable { symbol, section })
        })
    }
}

impl<'a> Variable<'a> {
    pub fn is_constant(&self) -> bool {
        self.section.kind != SectionKind::Global
    }

    pub fn size(&self) -> usize {
        self.symbol.size as usize
    }

    /// In its section.
    pub fn range(&self) -> Range<usize> {
        let start = self.symbol.value as usize;
        start..start + self.size()
    }

    /// Empty if the file holds no bytes for it, and it starts as zeros.
    pub fn initial_bytes(&self) -> &'a [u8] {
        self.section.bytes.get(self.range()).unwrap_or_default()
    }

    /// Whether the loader puts an address into it.
    pub fn is_relocated(&self) -> bool {
        let relocations = &self.section.relocations;
        let next = relocations.partition_point(|relocation| relocation.offset < self.symbol.value);
        relocations.get(next).is_some_and(|first| self.range().contains(&(first.offset as usize)))
    }
}
