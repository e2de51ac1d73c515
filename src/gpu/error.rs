//! Why a GPU cannot be used, or what went wrong on the way to it.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::device::DeviceError;

/// Those that arise in the worker are sent from there.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    #[error("no CUDA driver (libcuda.so.1) is installed")]
    NoDriver,
    #[error("the CUDA driver does not load: {cause}")]
    Unloadable { cause: String },
    #[error("{} is the toolkit's stub, not a driver", .0.display())]
    Stub(PathBuf),
    #[error("{stub}, and {behind}")]
    BehindStub { stub: Box<Self>, behind: Box<Self> },
    #[error("{step} failed: {status}")]
    Driver { step: Task, status: String },
    #[error("the unfuse command is version {command}, and the library {library}")]
    Version { command: String, library: String },

    #[serde(skip)]
    #[error("cannot run {}: {error}", .worker.display())]
    Spawn { worker: PathBuf, error: io::Error },
    #[serde(skip)]
    #[error("the driver did not answer within {0:?}")]
    Silent(Duration),
    #[serde(skip)]
    #[error("the process that talks to the driver died ({0})")]
    Died(ExitStatus),
    #[serde(skip)]
    #[error("cannot reach the process that talks to the driver: {0}")]
    Unreachable(io::Error),
}

/// What the driver was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Task {
    #[error("starting the CUDA driver")]
    Start,
    #[error("looking for a GPU")]
    FindGpu,
    #[error("making a context")]
    MakeContext,
    #[error("loading the cubin")]
    Load,
    #[error("unloading the cubin")]
    Unload,
    #[error("finding the kernel")]
    FindKernel,
    #[error("asking for shared memory or a large cluster")]
    OptIn,
    #[error("finding a variable")]
    FindVariable,
    #[error("making a buffer on the GPU")]
    Allocate,
    #[error("freeing a buffer on the GPU")]
    Free,
    #[error("copying to the GPU")]
    Write,
    #[error("copying from the GPU")]
    Read,
    #[error("timing the kernel")]
    Time,
    #[error("launching the kernel")]
    Launch,
}

impl From<GpuError> for DeviceError {
    fn from(error: GpuError) -> Self {
        Self::Failed(error.into())
    }
}

/// Not by `#[from]`, which would print the cause a second time.
impl From<io::Error> for GpuError {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}
