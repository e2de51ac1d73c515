//! Why the hardware check cannot be made.

use std::io;
use std::path::PathBuf;

use crate::cubin::CubinError;
use crate::isa::Arch;
use crate::launch::LaunchError;
use crate::pipeline::PipelineError;

pub type Result<T, E = HardwareError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HardwareError {
    #[error("the hardware check has no kernels for {0}")]
    Arch(Arch),
    #[error("{}: {error}", .path.display())]
    Read { path: PathBuf, error: io::Error },
    #[error("{} holds no recording", .0.display())]
    NoRecording(PathBuf),
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
}

impl From<CubinError> for HardwareError {
    fn from(error: CubinError) -> Self {
        Self::Pipeline(error.into())
    }
}
