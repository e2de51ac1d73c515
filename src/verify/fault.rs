//! What the verifier reports.

use std::fmt;

use crate::isa::Offset;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fault {
    pub kernel: String,
    pub offset: Offset,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}: {}", self.kernel, self.offset, self.message)
    }
}
