//! Resizes the fatbins of an object file, where nothing has an address yet.

use goblin::elf::section_header::{SHN_LORESERVE, SHT_REL, SHT_SYMTAB};

use super::error::Result;
use super::fatbin::Fatbin;
use super::host::{Host, at};
use super::pieces::{Patches, Pieces, Replacement, Shifts};

/// LLVM's compact relocations.
const SHT_CREL: u32 = 0x4000_0014;

/// A 64-bit field that holds the distance between two places in the file.
struct Distance {
    field: usize,
    from: usize,
    to: usize,
}

/// Every field of an object that depends on the lengths of its fatbins.
pub(super) struct Distances(Vec<Distance>);

impl Distances {
    /// `None` if the fatbins must keep their lengths, as something refers to them in another way.
    pub fn of(host: &Host, fatbins: &[Fatbin]) -> Result<Option<Self>> {
        let has_hidden_references = host.sections.iter().enumerate().any(|(index, section)| {
            matches!(section.header.sh_type, SHT_REL | SHT_CREL)
                || section.is_for_fatbins() && index >= SHN_LORESERVE as usize
        });
        if has_hidden_references || host.header.e_phnum != 0 {
            return Ok(None);
        }

        let mut all = Vec::new();
        let mut add = |field, from: usize, distance: u64| {
            let to = from.wrapping_add(distance as usize);
            all.push(Distance { field, from, to });
            to
        };
        add(at::SECTION_TABLE, 0, host.header.e_shoff);
        for section in &host.sections {
            let start = add(section.header_at + at::SECTION_OFFSET, 0, section.header.sh_offset);
            if section.is_for_fatbins() {
                add(section.header_at + at::SECTION_SIZE, start, section.header.sh_size);
            }
        }

        // For each symbol that lies among fatbins, its offset in the file.
        let mut places = Vec::new();
        if let Some(table) = host.sections.iter().find(|s| s.header.sh_type == SHT_SYMTAB) {
            for symbol in host.symbols(table)? {
                let section = host.sections.get(symbol.value.st_shndx);
                places.push(section.filter(|section| section.is_for_fatbins()).map(|section| {
                    let start = section.range.start;
                    let place = add(symbol.at + at::SYMBOL_VALUE, start, symbol.value.st_value);
                    add(symbol.at + at::SYMBOL_SIZE, place, symbol.value.st_size);
                    place
                }));
            }
        }
        for section in &host.sections {
            for relocation in host.relocations(section)? {
                if let Some(&Some(place)) = places.get(relocation.value.r_sym) {
                    let addend = relocation.value.r_addend.unwrap_or(0);
                    add(relocation.at + at::ADDEND, place, addend as u64);
                }
            }
        }

        let is_inside_fatbin = |offset| {
            let next = fatbins.partition_point(|fatbin| fatbin.range.end <= offset);
            fatbins.get(next).is_some_and(|fatbin| fatbin.range.start < offset)
        };
        Ok((!all.iter().any(|distance| is_inside_fatbin(distance.to))).then_some(Self(all)))
    }

    pub fn resize<'a>(
        &self,
        object: &'a [u8],
        fatbins: Vec<Replacement<'a>>,
    ) -> Result<Pieces<'a>> {
        let shifts = Shifts::after(&fatbins);
        let mut patches = Patches::to(object);
        for &Distance { field, from, to } in &self.0 {
            let distance = shifts.of(to).wrapping_sub(shifts.of(from));
            if distance != to.wrapping_sub(from) {
                patches.set_u64(field, distance as u64);
            }
        }
        patches.extend(fatbins);
        patches.apply()
    }
}
