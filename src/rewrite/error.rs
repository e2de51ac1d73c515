//! Why a cubin, or one kernel of it, cannot be rewritten.

use std::fmt;

use crate::cubin::{AttributeId, Code, CubinError};
use crate::ir::{Obstacle, Reason};
use crate::isa::{self, Arch, Offset, Target};

pub type Result<T, E = RewriteError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RewriteError {
    #[error(transparent)]
    Cubin(#[from] CubinError),
    #[error("{} kernels cannot be split safely", .0.len())]
    Refused(Vec<Refusal>),
    #[error("the file has {0}, which may hold code offsets")]
    CommonAttribute(AttributeId),
    #[error("the line tables describe the same code over {times} times")]
    RepeatedLines { times: u64 },
    #[error("{function} needs stack for a spill, but declares no stack size to raise")]
    NoStackSize { function: String },
}

impl RewriteError {
    /// Whether the cubin is valid, but of a kind that cannot be handled.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::Cubin(error) => error.is_unsupported(),
            _ => true,
        }
    }
}

/// Why one kernel cannot be rewritten safely.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// The mangled name.
    pub kernel: String,
    pub arch: Arch,
    pub offset: Offset,
    /// The instruction at `offset`, as text.
    pub instruction: String,
    pub reason: String,
    /// The remedy in words, which a front end may replace with its own.
    pub advice: String,
    #[serde(skip)]
    pub remedy: Remedy,
}

/// What the user can try about a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Keep the site at the refusal's offset.
    KeepSite,
    /// Skip the kernels that are refused.
    SkipKernel,
    /// Split the original, and not the result of another split.
    SplitOriginal,
    /// Build for this GPU, or select the cubin's own architecture.
    BuildFor(Arch),
}

impl Refusal {
    pub(crate) fn new(
        code: &Code,
        (arch, target): (Arch, &Target),
        offset: Offset,
        reason: String,
        remedy: Remedy,
    ) -> Self {
        let word = code.words().nth(offset.index());
        let instruction = word.map(|word| isa::describe(word, target, offset)).unwrap_or_default();
        let advice = match remedy {
            Remedy::KeepSite => "keep this site fused".into(),
            Remedy::SkipKernel => "leave this kernel fused".into(),
            Remedy::SplitOriginal => "split the original, with one selection for all".into(),
            Remedy::BuildFor(gpu) => {
                format!("build it with `-arch={gpu}`, or split it for its own chip")
            }
        };
        Self { kernel: code.name.into(), arch, offset, instruction, reason, advice, remedy }
    }

    pub(super) fn of(obstacle: &Obstacle, code: &Code, arch: Arch, target: &Target) -> Self {
        let remedy = match obstacle.reason {
            Reason::NoRegister | Reason::NoBarrier | Reason::UnknownBits => Remedy::KeepSite,
            Reason::AlreadyRedirected => Remedy::SplitOriginal,
            _ => Remedy::SkipKernel,
        };
        Self::new(code, (arch, target), obstacle.offset, obstacle.reason.to_string(), remedy)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, arch, offset, instruction, reason, advice, .. } = self;
        write!(f, "{kernel}+{offset} ({arch}) `{instruction}`: {reason}; {advice}")
    }
}
