//! What stands in the way of understanding or rewriting a code section.

use crate::isa::Offset;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("the opcode table lacks this instruction, so the registers it uses are unknown")]
    UnknownInstruction,
    #[error("it uses code addresses in a way that cannot be followed when the code moves")]
    UnsupportedFlow,
    #[error("its target is no instruction of the section")]
    StrayTarget,
    #[error("the cubin does not list its targets")]
    UnlistedTargets,
    #[error("the linker fills in its target")]
    RelocatedTarget,
    #[error("its return address cannot be traced to a MOV")]
    UntracedReturnAddress,
    #[error("an earlier split has already redirected this call")]
    AlreadyRedirected,
    #[error("its target is out of reach once the code has grown")]
    OutOfReach,
    #[error("no register is free for the product, and none can be spilled")]
    NoRegister,
    #[error("every barrier is counted on by a DEPBAR, so none can guard the product")]
    NoBarrier,
    #[error("it has bits set whose meaning is unknown")]
    UnknownBits,
    /// What the cubin records about the code cannot be updated.
    #[error("{0}")]
    Metadata(String),
}

impl Reason {
    pub fn at(self, offset: Offset) -> Obstacle {
        Obstacle { offset, reason: self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub offset: Offset,
    pub reason: Reason,
}
