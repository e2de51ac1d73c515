//! Writes a sequence of a line program.

use gimli::constants::{self as dw, DwLne, DwLns};

use super::line_program::{Encoding, INLINED_CALL};
use super::{LineProgram, Row, Sequence};

impl Sequence {
    /// Where [`LineProgram::encode`] leaves room for the start address.
    pub const ENCODED_START_POSITION: usize = 3;
}

impl LineProgram<'_> {
    /// What takes the place of `sequence` if it is to hold `rows` and span `length` bytes.
    pub fn encode(&self, sequence: &Sequence, rows: &[Row], length: u32) -> Vec<u8> {
        let encoding = self.units[sequence.unit].encoding;
        let bytes = Vec::with_capacity(2 * sequence.bytes.len());
        let mut encoder = Encoder { bytes, encoding, state: Row::initial(encoding) };
        encoder
            .extended(dw::DW_LNE_set_address, &self.section.bytes[sequence.start_position..][..8]);
        rows.iter().for_each(|&row| encoder.row(row));
        encoder.standard(dw::DW_LNS_advance_pc, length - encoder.state.address);
        encoder.extended(dw::DW_LNE_end_sequence, &[]);
        encoder.bytes
    }
}

struct Encoder {
    bytes: Vec<u8>,
    encoding: Encoding,
    state: Row,
}

impl Encoder {
    fn row(&mut self, row: Row) {
        let old = std::mem::replace(&mut self.state, row);
        if (row.inlined_at, row.function_name) != (old.inlined_at, old.function_name) {
            let mut operands = arrayvec::ArrayVec::<u8, 10>::new();
            unsigned(&mut operands, row.inlined_at);
            unsigned(&mut operands, row.function_name);
            self.extended(INLINED_CALL, &operands);
        }
        if row.file != old.file {
            self.standard(dw::DW_LNS_set_file, row.file);
        }
        if row.column != old.column {
            self.standard(dw::DW_LNS_set_column, row.column);
        }
        if row.is_statement != old.is_statement {
            self.bytes.push(dw::DW_LNS_negate_stmt.0);
        }
        if row.ends_prologue {
            self.bytes.push(dw::DW_LNS_set_prologue_end.0);
        }
        let (advance, lines) = (row.address - old.address, row.line.wrapping_sub(old.line) as i32);
        if let Some(opcode) = self.special(advance, lines) {
            return self.bytes.push(opcode);
        }
        if lines != 0 {
            self.bytes.push(dw::DW_LNS_advance_line.0);
            leb128::write::signed(&mut self.bytes, lines.into()).expect("a Vec grows");
        }
        if advance != 0 {
            self.standard(dw::DW_LNS_advance_pc, advance);
        }
        self.bytes.push(dw::DW_LNS_copy.0);
    }

    /// The one byte that advances address and line and adds a row, if there is one.
    fn special(&self, advance: u32, lines: i32) -> Option<u8> {
        let Encoding { line_base, line_range, opcode_base, .. } = self.encoding;
        let line_step = u8::try_from(i64::from(lines) - i64::from(line_base)).ok()?;
        let address_step = u8::try_from(advance).ok()?.checked_mul(line_range)?;
        address_step
            .checked_add(line_step)?
            .checked_add(opcode_base)
            .filter(|_| line_step < line_range)
    }

    fn standard(&mut self, opcode: DwLns, operand: u32) {
        self.bytes.push(opcode.0);
        unsigned(&mut self.bytes, operand);
    }

    fn extended(&mut self, opcode: DwLne, operands: &[u8]) {
        self.bytes.extend([0, operands.len() as u8 + 1, opcode.0]);
        self.bytes.extend(operands);
    }
}

fn unsigned(bytes: &mut impl std::io::Write, value: u32) {
    leb128::write::unsigned(bytes, value.into()).expect("there is room for five bytes");
}
