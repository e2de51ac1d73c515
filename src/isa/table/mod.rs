//! The opcode table: all that is known about each instruction, as data.
//!
//! A [`Row`] gives an opcode's generations, modifiers and operands. Decoding, def/use, control flow
//! and printing all derive from it. A word decodes only if its row explains every bit that is set.

mod choice;
mod row;
mod slot;

mod float;

pub use choice::{Bits, Choice, Meaning, bit, bits};
pub use row::{Datapath, Form, Pattern, Row};
pub use slot::{
    AddressLayout, ConstantLayout, Kind, Number, Place, Shown, Slot, UniformPart, Width, condition,
    register_bits, sign_bits,
};

pub const UNIFORM_BIT: Bits = bit(91);

/// Where two rows match a word, the earlier one counts.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    [float::ROWS].into_iter().flatten()
}

/// What the files of rows are written in.
mod notation {
    pub(super) use super::choice::{Choice, Meaning, always, bit, bits, choice, flag};
    pub use super::row::{Form, Row, row};
    pub use super::slot::Number::*;
    pub use super::slot::*;
    pub use crate::isa::Generation::*;
    pub use crate::isa::{Flow, Modifier, Op, RegFile, Role, Unit};
}
