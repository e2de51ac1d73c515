//! Why a job on a whole file fails.

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::{fmt, io};

use crate::container::{ContainerError, EntryError};
use crate::cubin::CubinError;
use crate::rewrite::RewriteError;
use crate::select::{SelectError, demangle};
use crate::verify::Fault;

pub type Result<T, E = PipelineError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    #[error("cannot read {}: {problem}", .path.display())]
    Read { path: PathBuf, problem: FileProblem },
    #[error("cannot write {}: {problem}", .path.display())]
    Write { path: PathBuf, problem: FileProblem },
    #[error("`{name}` is none of split, drop and keep")]
    NoSuchPtxPolicy { name: String },
    #[error("the file is PTX, so dropping PTX would leave nothing")]
    DropsEverything,
    #[error(
        "PTX holds no machine code; compile it first, as with `ptxas -arch=sm_80`, or its own \
         target if that is later"
    )]
    NoMachineCode,
    #[error(
        "PTX cannot have {} split for some kernels alone, as it has only one address for all of them",
        demangle(.function)
    )]
    UncopyablePtx {
        /// The mangled name.
        function: String,
        /// Whether the PTX is the whole file.
        is_bare: bool,
    },
    #[error("the rewritten code failed verification in {} places", .0.len())]
    Unverified(Vec<Fault>),

    #[error(transparent)]
    Container(#[from] ContainerError),
    #[error(transparent)]
    Cubin(#[from] CubinError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
    /// An error about one file, or one entry of it.
    #[error("{place}: {error}")]
    Within { place: String, error: Box<Self> },
}

impl PipelineError {
    /// Whether the input is valid, but cannot be handled safely.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::UncopyablePtx { .. } | Self::Unverified(_) => true,
            Self::Container(error) => error.is_unsupported(),
            Self::Cubin(error) => error.is_unsupported(),
            Self::Select(error) => error.is_unsupported(),
            Self::Rewrite(error) => error.is_unsupported(),
            Self::Within { error, .. } => error.is_unsupported(),
            _ => false,
        }
    }
}

impl EntryError for PipelineError {
    fn within(self, place: impl fmt::Display) -> Self {
        match self {
            // These name their kernels.
            Self::Rewrite(RewriteError::Refused(_)) | Self::Unverified(_) => self,
            _ => Self::Within { place: place.to_string(), error: Box::new(self) },
        }
    }

    /// The first error that is no refusal, or else all the refusals.
    fn and(mut self, later: Self) -> Self {
        let Self::Rewrite(RewriteError::Refused(refusals)) = &mut self else { return self };
        let Self::Rewrite(RewriteError::Refused(more)) = later else { return later };
        refusals.extend(more);
        self
    }
}

/// Why a path cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileProblem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a stream must be under {} GiB; save it as a file first", .limit >> 30)]
    LongStream { limit: u64 },
    #[error("it is a terminal; redirect it, or name a file")]
    Terminal,
    #[error("it leads to the input; to replace that, name it as the output")]
    LeadsToInput,
    #[error("it is read-only; remove it first, or name another file")]
    ReadOnly,
    #[error("too many levels of symbolic links")]
    TooManyLinks,
    #[error("descriptor {0} is not open")]
    ClosedDescriptor(RawFd),
    #[error("it is no regular file")]
    Irregular,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::fixture;
    use crate::pipeline::{SplitOptions, split};

    /// That GPU could not load the cubin once it was split.
    fn refused() -> PipelineError {
        let mut options = SplitOptions::default();
        options.selection.archs.push("sm_103".parse().unwrap());
        split(&fixture("sm_100/range_edges.cubin"), &options).unwrap_err()
    }

    fn refusals(error: PipelineError) -> usize {
        match error {
            PipelineError::Rewrite(RewriteError::Refused(refusals)) => refusals.len(),
            _ => 0,
        }
    }

    #[test]
    fn refusals_add_up_and_yield_to_the_first_other_error() {
        let each = refusals(refused());
        assert!(each > 0);
        assert_eq!(refusals(refused().and(refused())), 2 * each);
        let all = refused().and(PipelineError::NoMachineCode).and(PipelineError::DropsEverything);
        assert!(matches!(all.and(refused()), PipelineError::NoMachineCode));
    }
}
