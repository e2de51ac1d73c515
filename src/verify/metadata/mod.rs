//! Shows that all but the code describes the new code as it did the old.
//!
//! Each check judges the fields of one kind of record, and vouches for their bytes. Whatever nobody
//! vouches for must be unchanged.

mod attributes;
mod debug;
mod layout;
mod lines;
mod relocations;

use std::fmt::Display;
use std::ops::Range;

pub(super) use layout::{different_contents, short_padding};
use rayon::prelude::*;
pub(super) use relocations::tag_relocated;

use super::fault::{Fault, FaultKind};
use super::moves::Moves;
use super::{Checked, Files};
use crate::cubin::{CodeId, Cubin, Result, Section, SectionId, bytes_at};
use crate::isa::Offset;

struct Audit<'a> {
    old: &'a Cubin<'a>,
    new: &'a Cubin<'a>,
    checked: &'a [Checked<'a>],
    /// Bytes, at the same position in both files, that a check has judged.
    vouched: Vec<(SectionId, Range<usize>)>,
    lines: lines::Places,
    faults: Vec<Fault>,
}

pub(super) fn check(files: &Files, checked: &[Checked], faults: &mut Vec<Fault>) -> Result<()> {
    let Files { old, new, .. } = *files;
    // Otherwise equal bytes are all that is asked, and the records need not even be readable.
    let has_moved = checked.iter().any(|section| !matches!(section.moves, Moves::None));
    let (mut audit, mut rest) = (Audit::new(old, new, checked), Audit::new(old, new, checked));
    let of_functions = || -> Result<()> {
        old.code().iter().for_each(|code| audit.vouch_for_resources(code));
        if has_moved {
            audit.attributes();
            audit.frames()?;
            audit.live_ranges()?;
        }
        Ok(())
    };
    // These ask where the line tables have gone.
    let of_file = || -> Result<()> {
        if has_moved {
            rest.line_programs()?;
            rest.symbols();
            rest.relocations();
        }
        rest.headers();
        rest.segments();
        Ok(())
    };
    let (of_functions, of_file) = rayon::join(of_functions, of_file);
    of_functions.and(of_file)?;
    audit.lines = rest.lines;
    audit.vouched.extend(rest.vouched);
    audit.faults.extend(rest.faults);
    audit.other_bytes();
    faults.extend(audit.faults);
    Ok(())
}

impl<'a> Audit<'a> {
    fn new(old: &'a Cubin, new: &'a Cubin, checked: &'a [Checked]) -> Self {
        let (vouched, lines, faults) = Default::default();
        Self { old, new, checked, vouched, lines, faults }
    }

    /// Judges records on all threads. They must have nothing to do with line tables.
    fn each<T: Sync>(&mut self, records: &[T], judge: impl Fn(&mut Self, &T) + Sync) {
        const RECORDS_A_TASK: usize = 32;
        let parts = records.par_chunks(RECORDS_A_TASK).map(|records| {
            let mut part = Self::new(self.old, self.new, self.checked);
            records.iter().for_each(|record| judge(&mut part, record));
            (part.vouched, part.faults)
        });
        for (vouched, faults) in parts.collect::<Vec<_>>() {
            self.vouched.extend(vouched);
            self.faults.extend(faults);
        }
    }

    /// Each section of the original that must last, with what it has become.
    fn sections(&self) -> impl Iterator<Item = (&'a Section<'a>, &'a Section<'a>)> + use<'a> {
        layout::lasting(self.old, self.new).iter().zip(self.new.sections())
    }

    fn moves(&self, code: CodeId) -> &'a Moves<'a> {
        &self.checked[code.index()].moves
    }

    fn has_moved(&self, code: CodeId) -> bool {
        !matches!(self.moves(code), Moves::None)
    }

    fn vouch(&mut self, section: SectionId, position: usize, length: usize) {
        match self.vouched.last_mut() {
            Some((own, range)) if (*own, range.end) == (section, position) => range.end += length,
            _ => self.vouched.push((section, position..position + length)),
        }
    }

    /// The rewritten file's 32-bit word at a position, which the caller is to judge.
    fn take_word(&mut self, section: SectionId, position: usize) -> u64 {
        self.vouch(section, position, size_of::<u32>());
        bytes_at(self.new.section(section).bytes, position)
            .map_or(u32::MAX, u32::from_le_bytes)
            .into()
    }

    /// Whether a place in any section, which was at `old`, may now be at `new`.
    fn is_place(&self, section: SectionId, old: u64, new: u64) -> bool {
        match self.old.section(section).code() {
            Some(code) => self.moves(code).is_boundary(old, new),
            None => self.lines.moved(section, old).is_none_or(|moved| moved == new),
        }
    }

    /// A fault about a position in a section, told as its kernel's if it has one.
    #[cold]
    fn report(&mut self, kind: FaultKind, section: SectionId, at: u64, message: impl Display) {
        let section = self.old.section(section);
        let (name, offset, message) = match self.old.code_in(section.owner.unwrap_or(section.id)) {
            Some(code) if section.owner.is_some() => {
                (code.name, 0, format!("{}, byte {at}: {message}", section.name))
            }
            Some(code) => (code.name, at, message.to_string()),
            None => (section.name, at, message.to_string()),
        };
        self.faults.push(kind.at(Offset(offset as u32), message).of(name));
    }

    /// Checks a boundary in code that a record gives.
    fn boundary(
        &mut self,
        kind: FaultKind,
        code: CodeId,
        [old, new]: [u64; 2],
        what: impl Display,
    ) {
        if !self.moves(code).is_boundary(old, new) {
            let message = format_args!("{what} at {new:#x}, which is not where {old:#x} has moved");
            self.report(kind, self.old.code()[code.index()].section, new, message);
        }
    }
}
