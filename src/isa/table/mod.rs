//! The opcode table: all that is known about each instruction, as data.
//!
//! A [`Row`] gives an opcode's generations, modifiers and operands. Decoding, def/use, control flow,
//! printing and assembling all derive from it. A word decodes only if its row explains every bit
//! that is set. No bit position of an instruction is written anywhere else.

mod bits;
mod choice;
mod form;
pub mod layout;
mod row;
mod rows;
mod slot;

pub use bits::{Bits, Pattern, bit};
pub use choice::{Choice, Meaning};
pub use form::{Form, placed};
pub use row::{Datapath, Mode, Row};
pub use rows::{GROUP_SHAPE, float, group_shape, half, rows};
pub use slot::{
    AddressLayout, ConstantLayout, Idle, Kind, Number, Shown, Slot, UniformPart, Width,
    register_bits, usual_registers,
};
