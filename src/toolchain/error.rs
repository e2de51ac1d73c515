//! Why a stand-in cannot run its tool, or cannot split what that writes.

use std::io;
use std::path::PathBuf;

use super::Tool;
use crate::pipeline::PipelineError;

pub type Result<T, E = ToolchainError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolchainError {
    #[error(
        "cannot find {}; put the CUDA toolkit on PATH, or give the path of {} first",
        .path.display(),
        .tool.name()
    )]
    NoTool { tool: Tool, path: PathBuf },
    #[error("cannot find {}", .path.display())]
    NoCache { path: PathBuf },
    #[error("cannot run {}: {error}", .path.display())]
    RunTool { path: PathBuf, error: io::Error },
    /// Of what nvcc has built, under `-run`.
    #[error("cannot run the program: {0}")]
    RunBuilt(io::Error),
    #[error("cannot replace {}: {error}", .path.display())]
    Replace { path: PathBuf, error: io::Error },

    #[error(
        "{cache} runs in front of unfuse, where it would mix up fused and split objects; put it \
         behind, as in `unfuse nvcc -- {cache} nvcc ...` or \
         -DCMAKE_CUDA_COMPILER_LAUNCHER='unfuse;nvcc;--;{cache}'"
    )]
    CacheInFront { cache: &'static str },
    #[error("nvcc's shell expands the $ or ` in the output's name, so it cannot be found")]
    ExpandedOutput,
    #[error("code that goes to a stream cannot be split; give -o a file")]
    StreamOutput,
    #[error("a site's ID does not survive the device link")]
    SiteBeforeLink,
    #[error("give -run on the command line, not in an options file or variable")]
    HiddenRun,

    #[error(transparent)]
    Pipeline(#[from] PipelineError),
}

impl ToolchainError {
    /// Whether the build is valid, but cannot be split safely.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::NoTool { .. }
            | Self::NoCache { .. }
            | Self::RunTool { .. }
            | Self::RunBuilt(_)
            | Self::Replace { .. } => false,
            Self::CacheInFront { .. }
            | Self::ExpandedOutput
            | Self::StreamOutput
            | Self::SiteBeforeLink
            | Self::HiddenRun => true,
            Self::Pipeline(error) => error.is_unsupported(),
        }
    }
}
