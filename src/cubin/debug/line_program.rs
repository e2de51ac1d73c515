//! DWARF line programs, with NVIDIA's extension for inlining.
//!
//! `gimli` skips that extension, and does not tell where in the section a sequence lies.

use std::ops::Range;

use gimli::constants::{self as dw, DwLne, DwLns};

use super::Address;
use super::cursor::Cursor;
use crate::cubin::error::{DwarfFeature, Result};
use crate::cubin::{Cubin, Section};

pub(super) const SOURCE_LINES: &str = ".debug_line";
pub(super) const PTX_LINES: &str = ".nv_debug_line_sass";
/// Sets [`Row::inlined_at`] and [`Row::function_name`].
pub(super) const INLINED_CALL: DwLne = DwLne(0x90);
const SET_FUNCTION_NAME: DwLne = DwLne(0x91);

/// The rows of one section: `.debug_line` for source lines, or `.nv_debug_line_sass` for PTX lines.
pub struct LineProgram<'c> {
    pub section: &'c Section<'c>,
    pub units: Vec<Unit<'c>>,
    /// In the section's order.
    pub sequences: Vec<Sequence>,
}

/// The part of a program that one compilation made.
pub struct Unit<'c> {
    /// With the 4 bytes of its length, which come first.
    pub bytes: Range<usize>,
    pub(super) encoding: Encoding,
    /// A directory and a name each. File number 1 comes first.
    pub(super) files: Vec<(&'c [u8], &'c [u8])>,
}

#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub starts_as_statement: bool,
    pub line_base: i8,
    pub line_range: u8,
    pub opcode_base: u8,
}

/// The rows for one stretch of code: in compiler output, a whole code section.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub unit: usize,
    pub bytes: Range<usize>,
    /// The position of the start address, which is relocated.
    pub start_position: usize,
    /// `None` where a linker dropped the function.
    pub start: Option<Address>,
    /// In bytes of code.
    pub length: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// Bytes from the start of the sequence. Of several rows for one, the last counts.
    pub address: u32,
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub is_statement: bool,
    /// Where a debugger stops on entering the function. It holds for this row alone.
    pub ends_prologue: bool,
    /// The row with the place of the call, counted from 1 in the sequence and always an earlier
    /// one, or 0.
    pub inlined_at: u32,
    /// The name of the inlined function, as a position in `.debug_str`.
    pub function_name: u32,
}

impl Row {
    pub(super) fn initial(encoding: Encoding) -> Self {
        let is_statement = encoding.starts_as_statement;
        Self {
            address: 0,
            file: 1,
            line: 1,
            column: 0,
            is_statement,
            ends_prologue: false,
            inlined_at: 0,
            function_name: 0,
        }
    }

    /// The index of the row that this one is inlined at.
    pub fn caller(&self) -> Option<usize> {
        (self.inlined_at as usize).checked_sub(1)
    }
}

impl Cubin<'_> {
    /// The programs for source lines and for PTX lines, as far as they are there.
    pub fn line_programs(&self) -> Result<Vec<LineProgram<'_>>> {
        let sections = [SOURCE_LINES, PTX_LINES].into_iter().filter_map(|n| self.section_named(n));
        sections.map(|section| LineProgram::parse(self, section)).collect()
    }
}

impl<'c> LineProgram<'c> {
    pub(super) fn parse(cubin: &Cubin, section: &'c Section<'c>) -> Result<Self> {
        let (mut units, mut sequences) = (Vec::new(), Vec::new());
        let mut all = Cursor::new(section);
        while !all.is_empty() {
            let (unit, mut program) = Unit::parse(&mut all)?;
            while !program.is_empty() {
                let first = program.position();
                let (start_position, length) = run(&mut program, unit.encoding, drop)?;
                let Some(start_position) = start_position else { continue };
                let (bytes, start) =
                    (first..program.position(), cubin.address_at(section, start_position));
                sequences.push(Sequence {
                    unit: units.len(),
                    bytes,
                    start_position,
                    start,
                    length,
                });
            }
            units.push(unit);
        }
        Ok(Self { section, units, sequences })
    }

    pub fn holds_source_lines(&self) -> bool {
        self.section.name == SOURCE_LINES
    }

    /// By address, without the row that ends the sequence.
    pub fn rows(&self, sequence: &Sequence) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut program = Cursor::over(self.section, sequence.bytes.clone());
        run(&mut program, self.units[sequence.unit].encoding, |row| rows.push(row))
            .expect("parse has run the same bytes");
        rows
    }
}

impl<'c> Unit<'c> {
    /// The next unit's header, and its program.
    fn parse(all: &mut Cursor<'c>) -> Result<(Self, Cursor<'c>)> {
        let start = all.position();
        let (mut unit, offset_width) = all.take_entry()?;
        let version = unit.u16()?;
        if offset_width != 4 || !(2..=4).contains(&version) {
            return Err(unit.unknown(DwarfFeature::Version));
        }
        let header_length = unit.u32()?;
        let mut header = unit.take(header_length.into())?;
        if header.u8()? != 1 || version == 4 && header.u8()? != 1 {
            return Err(header.unknown(DwarfFeature::AddressUnit));
        }
        let encoding = Encoding {
            starts_as_statement: header.u8()? != 0,
            line_base: header.u8()? as i8,
            line_range: header.u8()?,
            opcode_base: header.u8()?,
        };
        if encoding.line_range == 0 || encoding.opcode_base <= dw::DW_LNS_fixed_advance_pc.0 {
            return Err(header.broken());
        }
        header.take(u64::from(encoding.opcode_base) - 1)?;
        let mut directories = vec![&[][..]];
        while let directory @ [_, ..] = header.string()? {
            directories.push(directory);
        }
        let mut files = Vec::new();
        while let name @ [_, ..] = header.string()? {
            let [directory, _time, _size] =
                [header.unsigned()?, header.unsigned()?, header.unsigned()?];
            files
                .push((*directories.get(directory as usize).ok_or_else(|| header.broken())?, name));
        }
        Ok((Self { bytes: start..all.position(), encoding, files }, unit))
    }
}

/// Runs one sequence. Returns the position of its start address, and its length.
fn run(
    program: &mut Cursor,
    encoding: Encoding,
    mut emit: impl FnMut(Row),
) -> Result<(Option<usize>, u32)> {
    let Encoding { line_base, line_range, opcode_base, .. } = encoding;
    let special = |opcode: u8| u64::from((opcode - opcode_base) / line_range);
    let mut row = Row::initial(encoding);
    let (mut start_position, mut row_count) = (None, 0);
    loop {
        let opcode = program.u8()?;
        let mut advance = 0;
        match DwLns(opcode) {
            _ if opcode >= opcode_base => {
                advance = special(opcode);
                let step = i32::from(line_base) + i32::from((opcode - opcode_base) % line_range);
                row.line = row.line.wrapping_add_signed(step);
            }
            DwLns(0) => {
                let length = program.unsigned()?;
                let mut operands = program.take(length)?;
                match DwLne(operands.u8()?) {
                    dw::DW_LNE_end_sequence => return Ok((start_position, row.address)),
                    dw::DW_LNE_set_address
                        if start_position.is_none() && row_count == 0 && length == 9 =>
                    {
                        start_position = Some(operands.position());
                        row.address = 0;
                    }
                    INLINED_CALL => {
                        row.inlined_at = operands.unsigned()? as u32;
                        row.function_name = operands.unsigned()? as u32;
                    }
                    SET_FUNCTION_NAME => row.function_name = operands.unsigned()? as u32,
                    DwLne(other) => {
                        return Err(operands.unknown(DwarfFeature::ExtendedOpcode(other)));
                    }
                }
            }
            dw::DW_LNS_copy => {}
            dw::DW_LNS_advance_pc => advance = program.unsigned()?,
            dw::DW_LNS_const_add_pc => advance = special(u8::MAX),
            dw::DW_LNS_fixed_advance_pc => advance = program.u16()?.into(),
            dw::DW_LNS_advance_line => row.line = row.line.wrapping_add(program.signed()? as u32),
            dw::DW_LNS_set_file => row.file = program.unsigned()? as u32,
            dw::DW_LNS_set_column => row.column = program.unsigned()? as u32,
            dw::DW_LNS_negate_stmt => row.is_statement = !row.is_statement,
            dw::DW_LNS_set_prologue_end => row.ends_prologue = true,
            _ => return Err(program.unknown(DwarfFeature::Opcode(opcode))),
        }
        let address = u32::try_from(advance).ok().and_then(|by| row.address.checked_add(by));
        row.address = address.ok_or_else(|| program.broken())?;
        if opcode >= opcode_base || opcode == dw::DW_LNS_copy.0 {
            if row.inlined_at > row_count {
                return Err(program.broken());
            }
            row_count += 1;
            emit(row);
            row.ends_prologue = false;
        }
    }
}
