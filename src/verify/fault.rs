//! What the verifier reports.

use std::fmt;

use crate::isa::Offset;

/// One way in which a rewritten cubin is not its original with sites split.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The mangled name, or the name of the section for a fault that belongs to no kernel.
    pub kernel: String,
    /// In the rewritten code, or in that section.
    pub offset: Offset,
    pub kind: FaultKind,
    pub message: String,
}

/// The promise that a [`Fault`] breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An instruction computes something else, is missing, or overwrites a live register.
    Value,
    /// A branch, call or jump table leads elsewhere.
    ControlFlow,
    /// A call returns elsewhere.
    ReturnAddress,
    /// A register is touched while a load, a store or the like still owns it, or a wait is gone.
    Scoreboard,
    /// Two dependent instructions issue too few cycles apart.
    Latency,
    /// The operand reuse cache would give a stale value, or a flag names no register.
    Reuse,
    /// A word is no instruction, or has control bits that no instruction may have.
    Encoding,
    /// The declared register count is too low for the code, or too high for its launch bounds.
    Registers,
    /// A spill has no stack to go to.
    Stack,
    /// An attribute names another instruction, or has changed.
    Attribute,
    Symbol,
    Relocation,
    /// Line tables, call frames or variable ranges describe other instructions.
    DebugInfo,
    /// Headers, alignment, padding, or bytes that a split has no reason to change.
    Layout,
    /// The original holds something that the verifier cannot follow, so nothing is proved.
    Unverifiable,
}

impl FaultKind {
    const fn name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::ControlFlow => "control_flow",
            Self::ReturnAddress => "return_address",
            Self::Scoreboard => "scoreboard",
            Self::Latency => "latency",
            Self::Reuse => "reuse",
            Self::Encoding => "encoding",
            Self::Registers => "registers",
            Self::Stack => "stack",
            Self::Attribute => "attribute",
            Self::Symbol => "symbol",
            Self::Relocation => "relocation",
            Self::DebugInfo => "debug_info",
            Self::Layout => "layout",
            Self::Unverifiable => "unverifiable",
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl serde::Serialize for FaultKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}: {}: {}", self.kernel, self.offset, self.kind, self.message)
    }
}

/// A fault before it is known whose it is.
#[derive(Debug)]
pub struct Finding {
    pub offset: Offset,
    pub kind: FaultKind,
    pub message: String,
}

impl FaultKind {
    #[cold]
    pub(super) fn at(self, offset: Offset, message: impl fmt::Display) -> Finding {
        Finding { offset, kind: self, message: message.to_string() }
    }
}

impl Finding {
    pub fn of(self, kernel: &str) -> Fault {
        let Self { offset, kind, message } = self;
        Fault { kernel: kernel.into(), offset, kind, message }
    }
}
