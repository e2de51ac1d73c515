//! The opcode table: all that is known about each instruction, as data.
//!
//! A [`Row`] gives an opcode's generations, modifiers and operands. Decoding, def/use, control flow
//! and printing all derive from it. A word decodes only if its row explains every bit that is set.

mod bits;
mod choice;
mod row;
mod rows;
mod slot;

pub use bits::{Bits, Pattern, bit, bits};
pub use choice::{Choice, Meaning};
pub use row::{Datapath, Form, Mode, Row};
pub use rows::{group_shape, rows};
pub use slot::{
    AddressLayout, ConstantLayout, Kind, Number, Place, Shown, Slot, UniformPart, Width,
    register_bits, sign_bits,
};

pub const UNIFORM_BIT: Bits = bit(91);
