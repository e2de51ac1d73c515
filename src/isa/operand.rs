//! Decoded operands.

use super::{Barrier, BarrierSet, Modifier, Reg, RegFile, SpecialRegister};

/// The predicate under which an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    Always,
    Never,
    If { predicate: Reg, negated: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: Value,
    /// Of the operand's own registers. Those inside an address or a constant are only read.
    pub access: Access,
    /// In 32-bit registers or words. 0 if the modifiers leave it unused, as a carry without `X`.
    pub width: u8,
    /// `-x`
    pub negated: bool,
    /// `|x|`
    pub absolute: bool,
    /// `~x`, or `!P`
    pub inverted: bool,
    /// The part or arrangement of it that is used, such as `H0H0` or `B1`.
    pub selector: Option<Modifier>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A register or predicate of any file. `None` is `RZ`, `URZ`, `PT` or `UPT`.
    Register(RegFile, Option<Reg>),
    /// The bits as the operation sees them: a signed field is extended, and a double is whole.
    Immediate(u64),
    Constant(Constant),
    Address(Address),
    Special(SpecialRegister),
    /// Bytes from the next instruction.
    Displacement(i64),
    /// `PR` or `UPR`: all predicates of the file, as bits.
    Predicates(RegFile),
    /// The scoreboard that DEPBAR counts on.
    Barrier(Barrier),
    /// The scoreboards that DEPBAR waits out.
    Barriers(BarrierSet),
    Keyword(Modifier),
}

/// `c[bank][index + offset]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    pub bank: Bank,
    /// A general or a uniform register.
    pub index: Option<Reg>,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Numbered(u8),
    /// `cx[URn]`: a pair of uniform registers describes the bank.
    Bindless(Option<Reg>),
}

/// `[base * scale + uniform + offset]`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Option<Reg>,
    /// 2 for a register pair; 1 for 32 bits, extended with zeros.
    pub base_width: u8,
    pub scale: u8,
    pub uniform: Option<Reg>,
    pub uniform_width: u8,
    /// A uniform pair with the cache policy; it is no part of the sum.
    pub descriptor: Option<Reg>,
    pub offset: i32,
}
