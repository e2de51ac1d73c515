//! The ways in which a job can fail.

use std::fmt;

use crate::isa::{Arch, Offset};
use crate::verify::Fault;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is unreadable or damaged, the request makes no sense for it, or a kernel faulted.
    #[error("{0}")]
    Input(String),
    /// The input as a whole is valid, but of a kind that cannot be handled safely.
    #[error("{0}")]
    Unsupported(String),
    /// These kernels are valid, but no rewrite of them could be proved right.
    #[error("{}", Lines(.0))]
    Refused(Vec<Refusal>),
    /// Our own output failed verification, and was thrown away.
    #[error("the rewritten code failed verification, so the input is damaged or unfuse has a bug:\n{}", Lines(.0))]
    Unverified(Vec<Fault>),
}

impl Error {
    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::Input(message.to_string())
    }

    /// Says which file, or which part of one, the error is about.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::Unsupported(message) => Self::Unsupported(format!("{place}: {message}")),
            named @ (Self::Refused(_) | Self::Unverified(_)) => named,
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
    /// What the user can try.
    pub advice: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, arch, offset, instruction, reason, advice } = self;
        write!(f, "{kernel}+{offset} ({arch}) `{instruction}`: {reason}; {advice}")
    }
}

/// A list, an item a line, cut short so that a whole library's worth stays readable.
struct Lines<'a, T>(&'a [T]);

impl<T: fmt::Display> fmt::Display for Lines<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let mut lines: Vec<String> = self.0.iter().take(SHOWN).map(T::to_string).collect();
        if self.0.len() > SHOWN {
            lines.push(format!("and {} more", self.0.len() - SHOWN));
        }
        f.write_str(&lines.join("\n"))
    }
}
