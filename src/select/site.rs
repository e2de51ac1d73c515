//! A site, described for people and scripts.

use std::fmt;

use super::Precision;
use super::SiteId;
use crate::isa::{Arch, Offset};

/// One fused multiply-add that can be split.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Site {
    pub id: SiteId,
    /// The mangled name of the kernel or device function.
    pub kernel: String,
    pub demangled: String,
    pub arch: Arch,
    pub offset: Offset,
    pub precision: Precision,
    /// The mnemonic, such as `FFMA`.
    pub op: String,
    /// The whole instruction.
    pub text: String,
    /// `None` without line tables.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The calls through which that line was inlined, innermost first.
    pub inlined_at: Vec<SourceLine>,
    /// The maths sequence that the site is part of, such as `expf` or `division`.
    pub math: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
