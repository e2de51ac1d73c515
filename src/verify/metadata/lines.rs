//! Line tables: each instruction must have the row of the original that it comes from.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Audit;
use crate::cubin::{Code, LineProgram, Result, Row, SectionId, Sequence};
use crate::isa::Word;
use crate::verify::fault::FaultKind;
use crate::verify::moves::Moves;

/// Where the bytes of the line sections, which are encoded anew, have gone.
#[derive(Default)]
pub(super) struct Places {
    /// A section, a position in the original and that in the rewritten file, in order.
    known: Vec<(SectionId, u64, u64)>,
    /// Sections that could not be paired.
    lost: Vec<SectionId>,
}

impl Places {
    /// `old` itself in any other section. `None` if there is no telling.
    pub fn moved(&self, section: SectionId, old: u64) -> Option<u64> {
        let after = self.known.partition_point(|&(id, from, _)| (id, from) <= (section, old));
        match self.known[..after].last() {
            _ if self.lost.contains(&section) => None,
            Some(&(id, from, to)) if id == section => Some((old - from).wrapping_add(to)),
            _ => Some(old),
        }
    }

    pub fn covers(&self, section: SectionId) -> bool {
        self.lost.contains(&section) || self.known.binary_search_by_key(&section, |k| k.0).is_ok()
    }
}

impl Audit<'_> {
    pub(super) fn line_programs(&mut self) -> Result<()> {
        let (olds, news) = (self.old.line_programs()?, self.new.line_programs());
        for (index, old) in olds.iter().enumerate() {
            let problem = match news.as_ref().map(|news| &news[index]) {
                Ok(new) if has_same_frame(old, new) => {
                    self.line_program(old, new);
                    continue;
                }
                Ok(_) => "its headers or its sequences are not the original's".into(),
                Err(error) => error.to_string(),
            };
            self.lines.lost.push(old.section.id);
            self.report(FaultKind::DebugInfo, old.section.id, 0, problem);
        }
        self.lines.known.sort_unstable();
        if let Some(lines) = olds.iter().find(|old| old.holds_source_lines() && old.units.len() > 1)
        {
            for reference in self.old.line_references()? {
                let new = self.take_word(reference.section, reference.position);
                if !self.is_place(lines.section.id, reference.target.into(), new) {
                    let message = "a compilation unit names another line program";
                    self.report(
                        FaultKind::DebugInfo,
                        reference.section,
                        reference.position as u64,
                        message,
                    );
                }
            }
        }
        Ok(())
    }

    fn line_program(&mut self, old: &LineProgram, new: &LineProgram) {
        let section = old.section.id;
        self.lines.known.push((section, 0, 0));
        let (checked, sections) = (self.checked, self.new.code());
        let find_stray = |(was, now): (&Sequence, &Sequence)| {
            let code = was.start?.code.index();
            stray_instruction(&sections[code], &checked[code].moves, (old, was), (new, now))
        };
        let strays: Vec<_> = old.sequences.par_iter().zip(&new.sequences).map(find_stray).collect();
        for ((was, now), stray) in old.sequences.iter().zip(&new.sequences).zip(strays) {
            let places = [(was.start_position, now.start_position), (was.bytes.end, now.bytes.end)];
            self.lines.known.extend(places.map(|(from, to)| (section, from as u64, to as u64)));
            let (Some(from), Some(to)) = (was.start, now.start) else { continue };
            let ends = [(from, was), (to, now)]
                .map(|(start, s)| u64::from(start.offset) + u64::from(s.length));
            self.boundary(
                FaultKind::DebugInfo,
                from.code,
                ends,
                format_args!("{} ends", old.section.name),
            );
            if let Some(offset) = stray {
                let message =
                    format_args!("{} gives this another line than it had", old.section.name);
                self.report(
                    FaultKind::DebugInfo,
                    self.old.code()[from.code.index()].section,
                    offset,
                    message,
                );
            }
        }
    }
}

/// Whether the two have the same units and sequences, with the same bytes between the sequences.
fn has_same_frame(old: &LineProgram, new: &LineProgram) -> bool {
    let key = |sequence: &Sequence| (sequence.unit, sequence.start.map(|start| start.code));
    old.sequences.iter().map(key).eq(new.sequences.iter().map(key))
        && fixed_parts(old) == fixed_parts(new)
}

/// All but the lengths of units and the sequences that describe code.
fn fixed_parts<'a>(program: &LineProgram<'a>) -> Vec<&'a [u8]> {
    let lengths =
        program.units.iter().map(|unit| unit.bytes.start..unit.bytes.start + size_of::<u32>());
    let sequences = program.sequences.iter().filter(|s| s.start.is_some()).map(|s| s.bytes.clone());
    let (bytes, mut start) = (program.section.bytes, 0);
    let mut varying: Vec<_> = lengths.chain(sequences).collect();
    varying.push(bytes.len()..bytes.len());
    varying.sort_by_key(|range| range.start);
    varying
        .into_iter()
        .map(|range| &bytes[std::mem::replace(&mut start, range.end)..range.start])
        .collect()
}

/// The first instruction of the rewritten `code` whose row is not its origin's.
fn stray_instruction(
    code: &Code,
    moves: &Moves,
    old: (&LineProgram, &Sequence),
    new: (&LineProgram, &Sequence),
) -> Option<u64> {
    let mut names = FxHashMap::default();
    let [was, now] = [old, new].map(|(program, sequence)| Lines::of(program, sequence, &mut names));
    let (was, now) = (was?, now?);
    let covered =
        now.start.next_multiple_of(Word::BYTES as u64)..now.end.min(code.end().bytes().into());
    covered
        .step_by(Word::BYTES)
        .find(|&offset| moves.origin(offset).is_some_and(|origin| was.at(origin) != now.at(offset)))
}

/// A sequence, with one number for rows that say the same, the calls they are inlined at included.
struct Lines {
    start: u64,
    end: u64,
    rows: Vec<(u64, u32)>,
}

type Meaning = (u32, u32, u32, bool, u32, Option<u32>);

impl Lines {
    fn of(
        program: &LineProgram,
        sequence: &Sequence,
        names: &mut FxHashMap<Meaning, u32>,
    ) -> Option<Self> {
        let start = u64::from(sequence.start?.offset);
        let mut rows: Vec<(u64, u32)> = Vec::new();
        for row in program.rows(sequence) {
            let Row { address, file, line, column, is_statement, function_name, .. } = row;
            let caller = row.caller().map(|caller| rows[caller].1);
            let next = names.len() as u32;
            let name = names
                .entry((file, line, column, is_statement, function_name, caller))
                .or_insert(next);
            rows.push((start + u64::from(address), *name));
        }
        Some(Self { start, end: start + u64::from(sequence.length), rows })
    }

    fn at(&self, offset: u64) -> Option<u32> {
        let after = self.rows.partition_point(|&(address, _)| address <= offset);
        Some(self.rows[after.checked_sub(1)?].1)
    }
}
