//! Symbols, and the places that relocations fill and point to.

use std::mem::offset_of;

use object::LittleEndian as Le;
use object::elf::{Rela64, Sym64};

use super::Audit;
use crate::cubin::{Relocation, RelocationKind as Kind, Section, SectionId, SectionKind, bytes_at};
use crate::isa::{Offset, Word};
use crate::verify::Files;
use crate::verify::fault::{FaultKind, Finding};
use crate::verify::listing::{Listing, RelocationTag};

const FIELD: usize = size_of::<u64>();

/// The relocations of a section in both files, paired by their records.
fn pairs(old: &Section, new: &Section) -> impl Iterator<Item = (Relocation, Relocation)> + use<> {
    let [old, new] = [old, new].map(|section| {
        let mut relocations = section.relocations.clone();
        relocations.sort_unstable_by_key(|relocation| relocation.record);
        relocations
    });
    old.into_iter().zip(new)
}

/// Makes the relocations of an instruction a part of its operation, so that the proof of values
/// shows them to have followed it.
pub fn tag_relocated(files: &Files, old: &mut Listing, new: &mut Listing) -> Result<(), Finding> {
    let section = old.code.section;
    if !files.old.section(section).relocations.is_empty() {
        old.tags.resize(old.steps.len(), RelocationTag::default());
        new.tags.resize(new.steps.len(), RelocationTag::default());
    }
    for (number, (was, now)) in
        (1..).zip(pairs(files.old.section(section), files.new.section(section)))
    {
        let (from, to) = (was.instruction().index(), now.instruction().index());
        let tags = (&mut old.tags[from], &mut new.tags[to]);
        if tags.0 != tags.1 || was.offset % Word::BYTES as u64 != now.offset % Word::BYTES as u64 {
            let what =
                format!("does not have the relocations of the original's {}", Offset::of(from));
            return Err(new.blame(to, FaultKind::Relocation, what));
        }
        if *tags.0 == RelocationTag::default() {
            (*tags.0, *tags.1) = (RelocationTag(number), RelocationTag(number));
        }
    }
    Ok(())
}

impl Audit<'_> {
    fn has_new_bytes(&self, section: SectionId) -> bool {
        self.old
            .section(section)
            .code()
            .map_or_else(|| self.lines.covers(section), |code| self.has_moved(code))
    }

    pub(super) fn symbols(&mut self) {
        let table = self.old.sections().iter().find(|section| section.kind == SectionKind::Symbols);
        for (old, new) in self.old.symbols().iter().zip(self.new.symbols()) {
            let section = old.section.filter(|&section| self.has_new_bytes(section));
            let (Some(table), Some(section)) = (table, section) else { continue };
            let record = old.id.index() * size_of::<Sym64<Le>>();
            self.vouch(table.id, record + offset_of!(Sym64<Le>, st_value), 2 * FIELD);
            let ends = [old, new].map(|symbol| symbol.value.wrapping_add(symbol.size));
            for (end, [was, now]) in [("starts", [old.value, new.value]), ("ends", ends)] {
                if !self.is_place(section, was, now) {
                    let message = format_args!(
                        "symbol {} {end} at {now:#x}, which is not where {was:#x} has moved",
                        old.name
                    );
                    self.report(FaultKind::Symbol, section, now, message);
                }
            }
        }
    }

    pub(super) fn relocations(&mut self) {
        for (old, new) in self.sections() {
            for (was, now) in pairs(old, new) {
                let is_tagged = old.code().is_some_and(|code| self.has_moved(code));
                self.vouch(was.record.0, was.record.1, FIELD);
                if is_tagged || self.is_place(old.id, was.offset, now.offset) {
                    self.addend((old, &was), (new, &now));
                } else {
                    let message =
                        format_args!("the relocation of {:#x} fills another place", was.offset);
                    self.report(FaultKind::Relocation, old.id, now.offset, message);
                }
            }
        }
    }

    fn addend(&mut self, (old, was): (&Section, &Relocation), (new, now): (&Section, &Relocation)) {
        let symbol = self.old.symbol(was.symbol);
        let is_offset = !matches!(
            was.kind,
            Kind::YIELD_OPCODE9_0
                | Kind::YIELD_CLEAR_PRED4_87
                | Kind::UNUSED_CLEAR32
                | Kind::UNUSED_CLEAR64
        );
        let Some(home) = symbol.section.filter(|&home| is_offset && self.has_new_bytes(home))
        else {
            return;
        };
        if was.is_rela {
            self.vouch(was.record.0, was.record.1 + offset_of!(Rela64<Le>, r_addend), FIELD);
        }
        let in_place = |section: &Section, at: u64| {
            bytes_at(section.bytes, at as usize).map(i64::from_le_bytes)
        };
        let mut is_copied = true;
        if old.code().is_some() {
            let is_half = matches!(was.kind, Kind::ABS32_LO_32 | Kind::ABS32_HI_32);
            if is_half && in_place(old, was.offset).is_some_and(|bits| bits >> 32 != 0) {
                let message = "a relocation into code has its addend in the instruction";
                self.report(FaultKind::Unverifiable, old.id, now.offset, message);
            }
        } else if was.kind.fills_data_64() && in_place(old, was.offset) == Some(was.addend) {
            self.vouch(old.id, was.offset as usize, FIELD);
            is_copied = in_place(new, now.offset) == Some(now.addend);
        }
        let from = symbol.value.wrapping_add_signed(was.addend);
        let to = self.new.symbol(now.symbol).value.wrapping_add_signed(now.addend);
        if !is_copied || !self.is_place(home, from, to) {
            let message = format_args!(
                "the relocation of {}+{:#x} does not point to where {from:#x} has moved",
                old.name, now.offset
            );
            self.report(FaultKind::Relocation, home, to, message);
        }
    }
}
