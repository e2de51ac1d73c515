//! Why a block did not run to its end. What we do not model is kept apart from what a kernel did wrong.

use std::fmt;

use super::texture::TextureFault;
use crate::device::{AbortKind, Limit};
use crate::isa::{Modifier, Op, Reg, SpecialRegister};

#[derive(Debug)]
pub enum Stop {
    At {
        lane: usize,
        cause: Box<Cause>,
    },
    /// The block needs to see what earlier blocks wrote, and must be run again after them.
    OutOfTurn,
}

impl Stop {
    /// Whether it is a read that a GPU lets pass, as it maps global memory in pages of 2 MiB and
    /// allots shared memory in steps of 256 bytes.
    pub fn is_slight_stray(&self) -> bool {
        const PAGE: i64 = 2 << 20;
        let Self::At { cause, .. } = self else { return false };
        let Cause::Access { verb: Verb::Reads, is_aligned: true, place, .. } = &**cause else {
            return false;
        };
        match *place {
            Whereabouts::Allocated { byte, size, .. } => {
                (-PAGE..size as i64 + PAGE).contains(&byte)
            }
            Whereabouts::Shared { byte, size } => {
                (0..size.next_multiple_of(256) as i64).contains(&byte)
            }
            _ => false,
        }
    }

    #[cold]
    pub fn new(lane: usize, cause: impl Into<Cause>) -> Self {
        Self::At { lane, cause: Box::new(cause.into()) }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    #[error("{}: it {verb} {size} bytes at {place}", if *is_aligned { "out of bounds" } else { "misaligned" })]
    Access { verb: Verb, size: usize, is_aligned: bool, place: Whereabouts },
    #[error("it uses {reg}, but the kernel declares only {declared} registers")]
    UndeclaredRegister { reg: Reg, declared: u8 },
    #[error(transparent)]
    Texture(#[from] TextureFault),
    #[error("the kernel trapped")]
    Trap,
    #[error("an assert failed")]
    Assert(Vec<Assertion>),
    #[error("it jumps to {0:#x}, where there is no code")]
    NoCode(u64),
    #[error("it frees {0:#x}, which is no block from the kernel's malloc, or is free already")]
    NotFromMalloc(u64),
    #[error("it launches {0:#x}, which is neither a kernel nor the parameters of one")]
    NoLaunch(u64),
    #[error("its target is outside the code")]
    TargetOutside,
    #[error("it runs past the end of the code")]
    PastTheEnd,
    #[error(transparent)]
    Undefined(#[from] Undefined),
    #[error("deadlock: it waits for threads of its warp that wait elsewhere")]
    WarpDeadlock,
    #[error("deadlock: too few threads ever reach this barrier")]
    BarrierDeadlock,
    #[error(
        "the block is still running after its budget of {0} warp instructions; either it loops \
         for ever, or it waits for a later block, or it needs a larger budget"
    )]
    OverBudget(u64),
    #[error(transparent)]
    Unmodelled(#[from] Gap),
}

impl Cause {
    pub fn kind(&self) -> AbortKind {
        match self {
            Self::WarpDeadlock | Self::BarrierDeadlock | Self::OverBudget(_) => AbortKind::Hang,
            _ => AbortKind::Fault,
        }
    }

    pub fn limit(&self) -> Option<Limit> {
        match self {
            Self::OverBudget(_) => Some(Limit::Budget),
            Self::Access { place: Whereabouts::Shared { .. }, is_aligned: true, .. } => {
                Some(Limit::SharedMemory)
            }
            _ => None,
        }
    }
}

/// What one thread passed to `__assertfail`.
#[derive(Clone, Debug)]
pub struct Assertion {
    pub lane: usize,
    pub condition: String,
    pub file: String,
    pub line: u32,
    pub function: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Reads,
    Writes,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Reads { "reads" } else { "writes" })
    }
}

/// An address, in the user's terms.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Whereabouts {
    #[error("byte {byte} of {name}, which has {size} bytes")]
    Allocated { byte: i64, name: String, size: usize },
    #[error("address {0:#x}, which is in no buffer")]
    Nowhere(u64),
    #[error("byte {byte} of shared memory, which has {size} bytes")]
    Shared { byte: i64, size: usize },
    #[error("the shared memory of block {rank} of its cluster, which has {blocks} blocks")]
    BeyondCluster { rank: u64, blocks: usize },
    #[error("{depth} bytes below the top of the stack, which has {size} bytes")]
    Stack { depth: i64, size: usize },
    #[error("byte {byte} of a constant bank of {size} bytes")]
    Bank { byte: i32, size: usize },
}

/// The name of a symbol.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0} is not defined in this cubin; link it first, as with nvcc -dlink -cubin")]
pub struct Undefined(pub String);

/// What the emulator does not model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    UnknownInstruction,
    Instruction(Op),
    Form,
    Modifier(Modifier),
    SpecialRegister(SpecialRegister),
    /// By its offset in bank 0.
    DriverWord(usize),
    MissingBank(u8),
    Relocation(u32),
    /// One that the driver supplies.
    Function(String),
    Named(&'static str),
}

impl std::error::Error for Gap {}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the emulator does not model ")?;
        match self {
            Self::UnknownInstruction => f.write_str("this instruction"),
            Self::Instruction(op) => op.fmt(f),
            Self::Form => f.write_str("this form of the instruction"),
            Self::Modifier(modifier) => write!(f, "the modifier .{modifier} here"),
            Self::SpecialRegister(register) => register.fmt(f),
            Self::DriverWord(offset) => write!(f, "what the driver keeps at c[0x0][{offset:#x}]"),
            Self::MissingBank(bank) => write!(f, "constant bank {bank}, which is not in the cubin"),
            Self::Relocation(kind) => write!(f, "relocation {kind}"),
            Self::Function(name) => write!(f, "the driver's function {name}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}
