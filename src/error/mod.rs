//! The ways in which a job can fail.
//!
//! Each module has an error type of its own, with the facts as data. [`Error`] sorts them by what
//! the caller can do next.

mod summary;

use std::fmt;

pub use crate::cubin::{CubinDamage, CubinError, DwarfFeature, ElfRegion};
pub use crate::isa::IsaError;
use crate::rewrite::Refusal;
pub use crate::rewrite::RewriteError;
use crate::verify::Fault;
use summary::{Faults, Refusals};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is unreadable or damaged, the request makes no sense for it, or a kernel faulted.
    #[error(transparent)]
    Input(Cause),
    /// The input as a whole is valid, but of a kind that cannot be handled safely.
    #[error(transparent)]
    Unsupported(Cause),
    /// These kernels are valid, but no rewrite of them could be proved right.
    #[error("{}", Refusals(.0))]
    Refused(Vec<Refusal>),
    /// Our own output failed verification, and was thrown away.
    #[error("the rewritten code failed verification, so the input is damaged or unfuse has a bug:\n{}", Faults(.0))]
    Unverified(Vec<Fault>),
}

/// The error of the module that failed, which displays as the whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(transparent)]
    Isa(IsaError),
    #[error(transparent)]
    Cubin(CubinError),
    #[error(transparent)]
    Rewrite(RewriteError),
    /// From the caller's own code, such as a test for bisection: `Error::Input("why".into())`.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

impl From<String> for Cause {
    fn from(message: String) -> Self {
        Self::Caller(message.into())
    }
}

impl From<&str> for Cause {
    fn from(message: &str) -> Self {
        Self::Caller(message.into())
    }
}

impl Error {
    fn new(is_unsupported: bool, cause: Cause) -> Self {
        if is_unsupported { Self::Unsupported(cause) } else { Self::Input(cause) }
    }

    // These three serve the modules that have no error type yet, and go with the last of them.
    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::Input(message.to_string().into())
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::Unsupported(message.to_string().into())
    }

    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Input(cause) => Self::input(format!("{place}: {cause}")),
            Self::Unsupported(cause) => Self::unsupported(format!("{place}: {cause}")),
            named @ (Self::Refused(_) | Self::Unverified(_)) => named,
        }
    }
}

/// For the errors that are always a [`Cause`].
macro_rules! causes {
    ($($variant:ident($error:ty)),* $(,)?) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::new(error.is_unsupported(), Cause::$variant(error))
            }
        }
    )*};
}

causes! {
    Isa(IsaError),
    Cubin(CubinError),
}

impl From<RewriteError> for Error {
    fn from(error: RewriteError) -> Self {
        match error {
            RewriteError::Refused(refusals) => Self::Refused(refusals),
            error => Self::new(error.is_unsupported(), Cause::Rewrite(error)),
        }
    }
}
