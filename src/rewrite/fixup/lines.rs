//! Line tables. Each new instruction takes the row of the old one that it comes from, so the
//! sequences are encoded again, and what follows them in their section moves.

use rayon::prelude::*;

use super::{Maps, OffsetMap};
use crate::cubin::{Address, CodeId, Cubin, Edits, LineProgram, Row, SectionId, Sequence};
use crate::isa::{Offset, Word};
use crate::rewrite::error::{Result, RewriteError};

/// Where the bytes of the line sections went.
#[derive(Default)]
pub struct Splices(Vec<Splice>);

/// From `old` on, up to the next splice, bytes keep their distance.
struct Splice {
    section: SectionId,
    old: u64,
    new: u64,
}

impl Splices {
    /// `old` itself for any other section.
    pub fn position(&self, section: SectionId, old: u64) -> u64 {
        let after = self.0.partition_point(|splice| (splice.section, splice.old) <= (section, old));
        let splice = self.0[..after].last().filter(|splice| splice.section == section);
        splice.map_or(old, |splice| (old - splice.old).saturating_add(splice.new))
    }
}

/// The code sections with a sequence that does not cover whole instructions of theirs.
pub fn misdescribed(cubin: &Cubin, programs: &[LineProgram]) -> impl Iterator<Item = CodeId> {
    programs.iter().flat_map(|program| &program.sequences).filter_map(|sequence| {
        let Address { code, offset } = sequence.start?;
        let bounds = [offset, offset.saturating_add(sequence.length)].map(Offset);
        let is_sound = |at: &Offset| at.is_aligned() && *at <= cubin.code()[code.index()].end();
        (!bounds.iter().all(is_sound)).then_some(code)
    })
}

/// Compilers describe each instruction once. Without a limit, a small file could ask for the
/// same large section to be encoded any number of times.
pub fn check_coverage(cubin: &Cubin, programs: &[LineProgram]) -> Result<()> {
    const MOST_TIMES: u64 = 64;
    let sequences = programs.iter().flat_map(|program| &program.sequences);
    let size = |code: CodeId| cubin.code()[code.index()].end().bytes();
    let covered = sequences.filter_map(|s| Some(u64::from(s.length.min(size(s.start?.code)))));
    if covered.sum::<u64>() > MOST_TIMES * cubin.bytes().len() as u64 {
        return Err(RewriteError::RepeatedLines { times: MOST_TIMES });
    }
    Ok(())
}

pub fn follow(
    cubin: &Cubin,
    programs: &[LineProgram],
    maps: &Maps,
    edits: &mut Edits,
) -> Result<Splices> {
    let mut splices = Splices::default();
    for program in programs {
        edits.replace(program.section.id, rebuild(program, maps, &mut splices));
    }
    splices.0.sort_by_key(|splice| splice.section);
    for program in programs {
        let section = program.section.id;
        let moved = |old: usize| splices.position(section, old as u64) as usize;
        for unit in &program.units {
            let length = moved(unit.bytes.end) - moved(unit.bytes.start) - size_of::<u32>();
            edits.set_u32(section, moved(unit.bytes.start), length as u32);
        }
        if program.holds_source_lines() && program.units.len() > 1 {
            for reference in cubin.line_references()? {
                edits.set_u32(
                    reference.section,
                    reference.position,
                    moved(reference.target as usize) as u32,
                );
            }
        }
    }
    Ok(splices)
}

fn rebuild(program: &LineProgram, maps: &Maps, splices: &mut Splices) -> Vec<u8> {
    let encode = |sequence: &Sequence| {
        let start = sequence.start?;
        let (rows, length) =
            move_rows(&program.rows(sequence), start.offset, sequence.length, maps.of(start.code)?);
        Some(program.encode(sequence, &rows, length))
    };
    let encoded: Vec<_> = program.sequences.par_iter().map(encode).collect();

    let (section, old) = (program.section.id, program.section.bytes);
    let mut bytes = Vec::with_capacity(old.len() + old.len() / 2);
    let mut splice = |old: usize, new: usize| {
        splices.0.push(Splice { section, old: old as u64, new: new as u64 });
    };
    let mut copied = 0;
    for (sequence, encoded) in program.sequences.iter().zip(encoded) {
        let Some(encoded) = encoded else { continue };
        bytes.extend_from_slice(&old[copied..sequence.bytes.start]);
        splice(sequence.start_position, bytes.len() + Sequence::ENCODED_START_POSITION);
        bytes.extend(encoded);
        copied = sequence.bytes.end;
        splice(copied, bytes.len());
    }
    bytes.extend_from_slice(&old[copied..]);
    bytes
}

/// The new rows and length of a sequence that covered `length` bytes from `start`.
fn move_rows(old: &[Row], start: u32, length: u32, map: &OffsetMap) -> (Vec<Row>, u32) {
    let bounds = [0, length].map(|distance| map.boundary(u64::from(start) + u64::from(distance)));
    let [first, end] =
        bounds.map(|at| at.div_ceil(Word::BYTES as u64).min(map.origins().len() as u64));
    let origins = &map.origins()[first as usize..end as usize];

    // For each old instruction from `start`, how many rows lie at or before it. It has no more
    // instructions than its replacement.
    let mut passed = 0;
    let rows_up_to: Vec<_> = (0..origins.len())
        .map(|index| {
            let address = Offset::of(index).bytes();
            passed += old[passed..].iter().take_while(|row| row.address <= address).count();
            passed
        })
        .collect();

    let mut mover =
        Mover { old, new: Vec::with_capacity(2 * old.len()), copies: vec![0; old.len()] };
    let mut current = 0;
    for (index, origin) in origins.iter().enumerate() {
        let address = origin.bytes().checked_sub(start).map(Offset);
        let count = address.and_then(|address| rows_up_to.get(address.index()));
        if let Some(&count) = count.filter(|&&count| count != 0 && count != current) {
            mover.enter(count - 1, Offset::of(index).bytes());
            current = count;
        }
    }
    (mover.new, (bounds[1] - bounds[0]).try_into().unwrap_or(u32::MAX))
}

struct Mover<'r> {
    old: &'r [Row],
    new: Vec<Row>,
    /// For each old row, the number of its latest copy, from 1, or 0.
    copies: Vec<u32>,
}

impl Mover<'_> {
    /// Makes old row `row` the one in force from `address`.
    fn enter(&mut self, row: usize, address: u32) {
        // Rows that span no code still give breakpoints their place, so they come along once.
        let is_hidden = |&other: &usize| {
            self.copies[row] == 0 && self.old[other].address == self.old[row].address
        };
        let first = (0..row).rev().take_while(is_hidden).last().unwrap_or(row);
        for row in first..row + 1 {
            let is_missing = |&caller: &usize| self.copies[caller] == 0;
            let missing_caller = |&row: &usize| self.old[row].caller().filter(is_missing);
            if let Some(caller) = missing_caller(&row) {
                let callers: Vec<_> = std::iter::successors(Some(caller), missing_caller).collect();
                callers.into_iter().rev().for_each(|caller| self.copy(caller, address));
            }
            self.copy(row, address);
        }
    }

    fn copy(&mut self, row: usize, address: u32) {
        let old = self.old[row];
        let inlined_at = old.caller().map_or(0, |caller| self.copies[caller]);
        let ends_prologue = old.ends_prologue && self.copies[row] == 0;
        self.new.push(Row { address, inlined_at, ends_prologue, ..old });
        self.copies[row] = self.new.len() as u32;
    }
}
