//! The debug sections, as far as they hold positions in code.

mod cursor;
mod frame;
mod line_encoder;
mod line_program;
mod line_table;
mod live_range;
mod unit;

pub use frame::{Advance, Frame};
pub use line_program::{LineProgram, Row, Sequence};
pub use line_table::LineTable;
pub use live_range::LiveRange;

use super::{CodeId, Cubin, Section};

/// A place in code that a debug section names. Linkers leave the entries of the duplicate functions
/// that they drop, so `offset` need not be an instruction, nor within the section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub code: CodeId,
    pub offset: u32,
}

impl Cubin<'_> {
    /// What the relocation at `position` of `section` points to, if that is code.
    fn address_at(&self, section: &Section, position: usize) -> Option<Address> {
        let relocations = &section.relocations;
        let found = relocations.binary_search_by_key(&(position as u64), |r| r.offset).ok()?;
        let relocation = &relocations[found];
        let offset = self.symbol(relocation.symbol).value.wrapping_add_signed(relocation.addend);
        Some(Address { code: self.code_at(relocation.symbol)?.id, offset: offset as u32 })
    }
}
