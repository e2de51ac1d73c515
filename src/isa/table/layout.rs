//! The fields that all instructions, or all with a kind of operand, have in the same place.

use super::bits::{Bits, bit, bits};
use crate::isa::Field;

/// The operation and its operand form.
pub const OPCODE: Field = Field::bits(0, 11);
pub const OPERATION: Field = Field::bits(0, 8);
/// See [`Form`](super::Form).
pub const FORM: Field = Field::bits(9, 11);
/// The guard predicate's number and, in the top bit, its negation.
pub const GUARD: Field = Field::bits(12, 15);
pub const GUARD_NEGATED: Field = Field::bit(15);

/// The immediate of an arithmetic instruction, in the forms that have one.
pub const IMMEDIATE: Bits = bits(32, 63);
/// In words, for the constant of an arithmetic instruction.
pub const CONSTANT_OFFSET: Bits = bits(40, 53);
pub const CONSTANT_BANK: Bits = bits(54, 58);
/// Marks the encodings that came with the uniform registers.
pub const UNIFORM_BIT: Bits = bit(91);
/// Set where the source spelled out an address's descriptor. It only changes the text.
pub const EXPLICIT_DESCRIPTOR: Bits = bit(101);
pub const PROFILING_TAG: Field = Field::bits(102, 103);

/// The scheduler's bits, which the following fields share out.
pub const CONTROL: Field = Field::bits(105, 125);
pub const STALL: Field = Field::bits(105, 108);
pub const STAY: Field = Field::bit(109);
pub const WRITE_BARRIER: Field = Field::bits(110, 112);
pub const READ_BARRIER: Field = Field::bits(113, 115);
pub const WAIT: Field = Field::bits(116, 121);
/// A flag for each [`Role`](crate::isa::Role), from the lowest bit up.
pub const REUSE: Field = Field::bits(122, 125);
