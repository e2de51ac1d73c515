//! Finds the source line of an instruction.

use std::sync::OnceLock;

use super::line_program::{PTX_LINES, SOURCE_LINES};
use super::{LineProgram, Row};
use crate::cubin::error::Result;
use crate::cubin::{CodeId, Cubin};
use crate::isa::Offset;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location<'t> {
    /// The path as the compiler saw it.
    pub file: &'t str,
    pub line: u32,
}

/// Rows and paths are worked out when first asked for.
#[derive(Default)]
pub struct LineTable<'c> {
    program: Option<LineProgram<'c>>,
    stretches: Vec<Stretch>,
    /// For each unit and file.
    paths: Vec<Vec<OnceLock<String>>>,
}

struct Stretch {
    code: CodeId,
    start: u32,
    sequence: usize,
    rows: OnceLock<Vec<Row>>,
}

impl Cubin<'_> {
    /// An empty table for a cubin that was built without `-lineinfo` or `-G`.
    pub fn line_table(&self) -> Result<LineTable<'_>> {
        self.table_in(SOURCE_LINES)
    }

    /// The same for lines of PTX.
    pub fn ptx_line_table(&self) -> Result<LineTable<'_>> {
        self.table_in(PTX_LINES)
    }

    fn table_in(&self, section: &str) -> Result<LineTable<'_>> {
        let Some(section) = self.section_named(section) else {
            return Ok(LineTable::default());
        };
        let program = LineProgram::parse(self, section)?;
        let starts = program.sequences.iter().enumerate().filter_map(|(i, s)| Some((i, s.start?)));
        let mut stretches: Vec<_> = starts
            .map(|(sequence, at)| Stretch {
                code: at.code,
                start: at.offset,
                sequence,
                rows: OnceLock::new(),
            })
            .collect();
        stretches.sort_by_key(|stretch| (stretch.code, stretch.start));
        stretches.dedup_by_key(|stretch| (stretch.code, stretch.start));
        let paths =
            program.units.iter().map(|unit| vec![OnceLock::new(); unit.files.len()]).collect();
        Ok(LineTable { program: Some(program), stretches, paths })
    }
}

impl LineTable<'_> {
    /// The instruction's own line, then that of each call that it was inlined at.
    pub fn locate(&self, code: CodeId, offset: Offset) -> impl Iterator<Item = Location<'_>> {
        self.row_at(code, offset).into_iter().flat_map(move |(unit, rows, row)| {
            std::iter::successors(Some(&rows[row]), |row| Some(&rows[row.caller()?])).filter_map(
                move |row| Some(Location { file: self.path(unit, row.file)?, line: row.line }),
            )
        })
    }

    /// In a table of PTX lines: the instruction's, and the section with the copy of that PTX, which
    /// only a linked cubin names.
    pub fn locate_in_ptx(&self, code: CodeId, offset: Offset) -> Option<Location<'_>> {
        let (unit, rows, row) = self.row_at(code, offset)?;
        let file = self.path(unit, rows[row].file).unwrap_or(".nv_debug_ptx_txt");
        Some(Location { file, line: rows[row].line })
    }

    /// The unit, the rows of the sequence, and the index of the one that applies.
    fn row_at(&self, code: CodeId, offset: Offset) -> Option<(usize, &[Row], usize)> {
        let program = self.program.as_ref()?;
        let after = self.stretches.partition_point(|s| (s.code, s.start) <= (code, offset.bytes()));
        let stretch = self.stretches[..after].last().filter(|stretch| stretch.code == code)?;
        let sequence = &program.sequences[stretch.sequence];
        let address = Some(offset.bytes() - stretch.start).filter(|&at| at < sequence.length)?;
        let rows = stretch.rows.get_or_init(|| program.rows(sequence));
        Some((
            sequence.unit,
            rows,
            rows.partition_point(|row| row.address <= address).checked_sub(1)?,
        ))
    }

    fn path(&self, unit: usize, file: u32) -> Option<&str> {
        let index = (file as usize).checked_sub(1)?;
        let &(directory, name) = self.program.as_ref()?.units[unit].files.get(index)?;
        Some(self.paths[unit][index].get_or_init(|| {
            let stands_alone = directory.is_empty() || name.starts_with(b"/");
            let path = if stands_alone { name.to_vec() } else { [directory, name].join(&b'/') };
            String::from_utf8_lossy(&path).into_owned()
        }))
    }
}
