//! `.debug_frame`: how to unwind the stack at each place in code.
//!
//! `gimli` rejects NVIDIA's register numbers, so the entries are walked here.

use gimli::constants::{self as dw, DwCfa};

use super::Address;
use super::cursor::Cursor;
use crate::cubin::error::{DwarfFeature, Result};
use crate::cubin::{Cubin, SectionId};

/// The frame description of one function or subroutine.
#[derive(Clone, Debug)]
pub struct Frame {
    pub section: SectionId,
    pub start: Address,
    pub length: u64,
    pub length_position: usize,
    pub steps: Vec<Advance>,
}

/// A `DW_CFA_advance_loc4`.
#[derive(Clone, Copy, Debug)]
pub struct Advance {
    /// Of its 32-bit operand, which counts [`Advance::UNIT`] bytes from the step before.
    pub position: usize,
    /// The offset in the code section that it leads to. ptxas also steps backwards, by overflow.
    pub to: u32,
}

impl Advance {
    pub const UNIT: u32 = 4;
}

impl Cubin<'_> {
    /// In the section's order, without those of functions that a linker dropped.
    pub fn frames(&self) -> Result<Vec<Frame>> {
        let Some(section) = self.section_named(".debug_frame") else { return Ok(Vec::new()) };
        let mut frames = Vec::new();
        let mut all = Cursor::new(section);
        while !all.is_empty() {
            let (mut entry, offset_width) = all.take_entry()?;
            if entry.is_empty() {
                continue;
            }
            if entry.take(offset_width)?.rest().iter().all(|&byte| byte == u8::MAX) {
                check_common_entry(entry)?;
            } else if let Some(start) = self.address_at(section, entry.take(8)?.position()) {
                let (length_position, length) = (entry.position(), entry.u64()?);
                let steps = steps(entry, start.offset)?;
                frames.push(Frame { section: section.id, start, length, length_position, steps });
            }
        }
        Ok(frames)
    }
}

fn check_common_entry(mut entry: Cursor) -> Result<()> {
    let (version, augmentation) = (entry.u8()?, entry.string()?);
    if version > 3 || !augmentation.is_empty() || entry.unsigned()? != u64::from(Advance::UNIT) {
        return Err(entry.unknown(DwarfFeature::CommonEntry));
    }
    Ok(())
}

fn steps(mut program: Cursor, start: u32) -> Result<Vec<Advance>> {
    /// The two high bits of some opcodes, whose other bits are an operand.
    const PACKED: u8 = 0xc0;
    let (mut steps, mut to) = (Vec::new(), start);
    while !program.is_empty() {
        let opcode = program.u8()?;
        let (numbers, has_block) =
            match DwCfa(if opcode & PACKED == 0 { opcode } else { opcode & PACKED }) {
                dw::DW_CFA_advance_loc4 => {
                    let position = program.position();
                    to = to.wrapping_add(program.u32()?.wrapping_mul(Advance::UNIT));
                    steps.push(Advance { position, to });
                    continue;
                }
                dw::DW_CFA_nop
                | dw::DW_CFA_restore
                | dw::DW_CFA_remember_state
                | dw::DW_CFA_restore_state => (0, false),
                dw::DW_CFA_offset
                | dw::DW_CFA_restore_extended
                | dw::DW_CFA_undefined
                | dw::DW_CFA_same_value
                | dw::DW_CFA_def_cfa_register
                | dw::DW_CFA_def_cfa_offset
                | dw::DW_CFA_def_cfa_offset_sf => (1, false),
                dw::DW_CFA_offset_extended
                | dw::DW_CFA_offset_extended_sf
                | dw::DW_CFA_register
                | dw::DW_CFA_def_cfa
                | dw::DW_CFA_def_cfa_sf
                | dw::DW_CFA_val_offset
                | dw::DW_CFA_val_offset_sf => (2, false),
                dw::DW_CFA_def_cfa_expression => (0, true),
                dw::DW_CFA_expression | dw::DW_CFA_val_expression => (1, true),
                _ => return Err(program.unknown(DwarfFeature::Opcode(opcode))),
            };
        for _ in 0..numbers {
            while program.u8()? & 0x80 != 0 {}
        }
        if has_block {
            let length = program.unsigned()?;
            program.take(length)?;
        }
    }
    Ok(steps)
}
