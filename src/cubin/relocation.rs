//! Relocations: places that the linker or the driver fills in.

use object::elf::{self, Rel64, Rela64};

use super::error::{CubinDamage, Result};
use super::{Le, Section, SectionId, SectionKind, Symbol, SymbolId, bytes_at};
use crate::isa::Offset;

/// An `R_CUDA_*` number. `NAMEn_m` fills `n` bits from bit `m` of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RelocationKind(pub u32);

impl RelocationKind {
    pub const DATA_32: Self = Self(1);
    pub const DATA_64: Self = Self(2);
    /// A generic address.
    pub const G64: Self = Self(4);
    pub const FUNC_DESC_64: Self = Self(35);
    pub const ABS32_32: Self = Self(55);
    pub const ABS32_LO_32: Self = Self(56);
    pub const ABS32_HI_32: Self = Self(57);
    /// The target of a `CALL.ABS` before sm_90.
    pub const ABS47_34: Self = Self(58);
    pub const CONST_FIELD19_40: Self = Self(64);
    pub const CONST_FIELD21_38: Self = Self(66);
    pub const YIELD_OPCODE9_0: Self = Self(68);
    pub const YIELD_CLEAR_PRED4_87: Self = Self(69);
    /// These clear a length if the linker drops the symbol.
    pub const UNUSED_CLEAR32: Self = Self(72);
    pub const UNUSED_CLEAR64: Self = Self(73);
    pub const ABS24_40: Self = Self(74);
    /// The target of a `CALL.ABS` from sm_90.
    pub const ABS55_16_34: Self = Self(75);
    pub const UNIFIED: Self = Self(102);
    pub const ABS56_16_34: Self = Self(114);

    /// Whether it fills 8 bytes of data with an address.
    pub fn fills_data_64(self) -> bool {
        matches!(self, Self::DATA_64 | Self::G64 | Self::UNIFIED)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Bytes from the start of the section that it applies to, and known to be within it.
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: SymbolId,
    /// The record's addend. If it has none, the value in place for the kinds that fill 8 bytes of
    /// data, and else 0.
    pub addend: i64,
    /// The `.rel` or `.rela` section with its record, and the record's position there in bytes.
    pub record: (SectionId, usize),
    pub is_rela: bool,
}

impl Relocation {
    /// For a relocation in code: the instruction that it fills in.
    pub fn instruction(&self) -> Offset {
        Offset::of(Offset(self.offset as u32).index())
    }
}

/// Gives each section the relocations that apply to it.
pub(super) fn attach(sections: &mut [Section], symbols: &[Symbol]) -> Result<()> {
    for index in 0..sections.len() {
        let table = &sections[index];
        if table.kind != SectionKind::Relocations || table.bytes.is_empty() {
            continue;
        }
        let target = sections.get(table.header.sh_info.get(Le) as usize);
        let target =
            target.ok_or_else(|| CubinDamage::StrayRelocations { table: table.name.into() })?;
        let (found, target) = (read(table, target, symbols)?, target.id);
        sections[target.index()].relocations.extend(found);
    }
    for section in sections {
        section.relocations.sort_by_key(|relocation| relocation.offset);
    }
    Ok(())
}

fn read(table: &Section, target: &Section, symbols: &[Symbol]) -> Result<Vec<Relocation>> {
    let is_rela = table.has_type(elf::SHT_RELA);
    let check = |position: usize, raw: Rela64<Le>| {
        let (offset, symbol) = (raw.r_offset.get(Le), SymbolId(raw.r_sym(Le, false)));
        if symbol.index() >= symbols.len() {
            return Err(CubinDamage::RelocationWithoutSymbol { table: table.name.into() }.into());
        }
        if offset >= target.size {
            let (table, section) = (table.name.into(), target.name.into());
            return Err(CubinDamage::RelocationPastEnd { table, section }.into());
        }
        let kind = RelocationKind(raw.r_type(Le, false).0);
        let addend = match kind {
            _ if kind.fills_data_64() && !is_rela => {
                bytes_at(target.bytes, offset as usize).map_or(0, i64::from_le_bytes)
            }
            _ => raw.r_addend.get(Le),
        };
        Ok(Relocation { offset, kind, symbol, addend, record: (table.id, position), is_rela })
    };
    if is_rela {
        let records = table.entries::<Rela64<Le>>()?.iter().enumerate();
        records.map(|(index, raw)| check(index * size_of_val(raw), *raw)).collect()
    } else {
        let records = table.entries::<Rel64<Le>>()?.iter().enumerate();
        records.map(|(index, raw)| check(index * size_of_val(raw), (*raw).into())).collect()
    }
}
