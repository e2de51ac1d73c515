//! How to split.

use std::str::FromStr;

use super::error::{PipelineError, Result};
use crate::rewrite::{self, Schedule};
use crate::select::Selection;

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SplitOptions {
    pub selection: Selection,
    /// Whether to prove each rewritten cubin right before it is returned. On by default.
    pub verify: bool,
    /// Whether to interleave the new instructions, to hide their latency. On by default.
    pub schedule: bool,
    /// Whether a kernel that would be refused is left as it is, and reported.
    pub skip_unsupported: bool,
    pub ptx: PtxPolicy,
}

impl SplitOptions {
    pub fn new(selection: Selection) -> Self {
        Self {
            selection,
            verify: true,
            schedule: true,
            skip_unsupported: false,
            ptx: PtxPolicy::Split,
        }
    }

    pub(super) fn for_rewriter(&self) -> rewrite::Options {
        let schedule = if self.schedule { Schedule::Interleaved } else { Schedule::InPlace };
        rewrite::Options { schedule, skip_unsupported: self.skip_unsupported }
    }
}

impl Default for SplitOptions {
    fn default() -> Self {
        Self::new(Selection::default())
    }
}

/// What to do with embedded PTX, which the driver compiles when no cubin matches the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PtxPolicy {
    /// Split it with the same selection. Where that cannot be done exactly, the split fails.
    Split,
    /// Remove it where a rewritten cubin stands beside it, and elsewhere split it if possible.
    Drop,
    Keep,
}

impl FromStr for PtxPolicy {
    type Err = PipelineError;

    fn from_str(name: &str) -> Result<Self, PipelineError> {
        match name {
            "split" => Ok(Self::Split),
            "drop" => Ok(Self::Drop),
            "keep" => Ok(Self::Keep),
            _ => Err(PipelineError::NoSuchPtxPolicy { name: name.into() }),
        }
    }
}
