//! Symbols in code, and the relocations that lie in code or point into it.

use super::Maps;
use super::lines::Splices;
use crate::cubin::{Cubin, Edits, Relocation, RelocationKind as Kind, Section, bytes_at};

/// Where a relocation keeps what it adds to its symbol.
#[derive(PartialEq, Eq)]
enum Addend {
    /// In the 8 bytes that it fills, or in the record with a copy there.
    Data,
    Record,
    /// The record's number is no offset.
    None,
    /// In the instruction, or of unknown meaning.
    Elsewhere,
}

fn addend(relocation: &Relocation, section: &Section) -> Addend {
    match relocation.kind {
        Kind::YIELD_OPCODE9_0
        | Kind::YIELD_CLEAR_PRED4_87
        | Kind::UNUSED_CLEAR32
        | Kind::UNUSED_CLEAR64 => Addend::None,
        kind if kind.fills_data_64() && section.code().is_none() => Addend::Data,
        Kind::ABS32_LO_32 | Kind::ABS32_HI_32 => {
            match bytes_at(section.bytes, relocation.offset as usize + 4) {
                Some([0, 0, 0, 0]) if relocation.is_rela => Addend::Record,
                Some([0, 0, 0, 0]) => Addend::None,
                _ => Addend::Elsewhere,
            }
        }
        Kind::ABS47_34 | Kind::ABS55_16_34 if relocation.is_rela => Addend::Record,
        _ if relocation.addend == 0 => Addend::None,
        _ => Addend::Elsewhere,
    }
}

/// For each code section, a relocation that points into it and could not follow.
pub fn objections(cubin: &Cubin) -> Vec<Option<String>> {
    let mut objections = vec![None; cubin.code().len()];
    for section in cubin.sections() {
        for relocation in &section.relocations {
            if let Some(code) = cubin.code_at(relocation.symbol)
                && addend(relocation, section) == Addend::Elsewhere
            {
                objections[code.id.index()].get_or_insert_with(|| {
                    let (kind, name) = (relocation.kind.0, section.name);
                    format!("a relocation of type {kind} in {name} points into the code in an unknown way")
                });
            }
        }
    }
    objections
}

pub fn follow(cubin: &Cubin, maps: &Maps, splices: &Splices, edits: &mut Edits) {
    let moved = |section, old| match cubin.section(section).code() {
        Some(code) => maps.of(code).map_or(old, |map| map.boundary(old)),
        None => splices.position(section, old),
    };
    for symbol in cubin.symbols() {
        let Some(section) = symbol.section else { continue };
        let value = moved(section, symbol.value);
        let size = moved(section, symbol.value.wrapping_add(symbol.size)).wrapping_sub(value);
        if (value, size) != (symbol.value, symbol.size) {
            edits.set_symbol(symbol.id, value, size);
        }
    }
    for section in cubin.sections() {
        for relocation in &section.relocations {
            let offset = match section.code().and_then(|code| maps.of(code)) {
                Some(map) => {
                    let old = relocation.instruction();
                    relocation.offset - u64::from(old.bytes()) + u64::from(map.instr(old).bytes())
                }
                None => splices.position(section.id, relocation.offset),
            };
            if offset != relocation.offset {
                edits.set_relocation_offset(relocation, offset);
            }

            let symbol = cubin.symbol(relocation.symbol);
            let Some(home) = symbol.section else { continue };
            let target = moved(home, symbol.value.wrapping_add_signed(relocation.addend));
            let new = target.wrapping_sub(moved(home, symbol.value)) as i64;
            let place = addend(relocation, section);
            if new == relocation.addend || place == Addend::None {
                continue;
            }
            if relocation.is_rela {
                edits.set_relocation_addend(relocation, new);
            }
            let in_place =
                bytes_at(section.bytes, relocation.offset as usize).map(i64::from_le_bytes);
            if place == Addend::Data && in_place == Some(relocation.addend) {
                edits.set_u64(section.id, offset as usize, new as u64);
            }
        }
    }
}
