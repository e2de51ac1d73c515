//! Why a program cannot be run, or had to be stopped.

use std::io;
use std::path::PathBuf;

use crate::container::ContainerError;
use crate::cubin::CubinError;
use crate::device::DeviceError;
use crate::isa::Arch;

pub type Result<T, E = HostError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    #[error("whole programs can only be run on x86-64 Linux with glibc")]
    Platform,
    #[error("cannot prepare a folder in {}: {error}", .parent.display())]
    Stage { parent: PathBuf, error: io::Error },
    #[error("the loader cannot take a path with a space or a colon, as {} has; set TMPDIR to another folder", .0.display())]
    StagePath(PathBuf),
    #[error("cannot run {}: {error}", .program.display())]
    Spawn { program: PathBuf, error: io::Error },
    #[error(
        "the program did not load unfuse's libraries, so nothing was split; it may be linked \
         statically or be setuid, or TMPDIR may not allow programs"
    )]
    NotEntered,
    /// A process has ended in the middle of a call.
    #[error("lost the connection to the program: {0}")]
    Link(io::Error),
    #[error("cannot save {} before the program changes it: {error}", .path.display())]
    Backup { path: PathBuf, error: io::Error },
    #[error("cannot put {} back as it was: {error}; the originals are kept in {}", .path.display(), .kept.display())]
    Restore { path: PathBuf, error: io::Error, kept: PathBuf },

    #[error("the program calls {call}, which is not served without a GPU")]
    NotServed { call: String },
    #[error("the program calls {call} {detail}, which is not served without a GPU")]
    NotServedSo { call: String, detail: &'static str },
    #[error(
        "{} holds a CUDA runtime that cannot be stood in for, as it is stripped of its symbols or \
         older than CUDA 12; build it without `-s` or `strip`, or with `-cudart shared`",
        .0.display()
    )]
    ClosedRuntime(PathBuf),
    #[error("the program uses {}, a closed library that needs NVIDIA's own driver, and so a GPU", .0.display())]
    ClosedLibrary(PathBuf),
    #[error(
        "the program has no code that the emulator covers (sm_70 to sm_121){}: it holds {held}; \
         build it with `-arch=sm_80` or the like",
        .gpu.map_or(String::new(), |gpu| format!(" for {gpu}"))
    )]
    NoCode { gpu: Option<Arch>, held: String },
    #[error("the program has no code that {gpu} could load once it is split: it holds {held}")]
    NoCodeToSplit { gpu: Arch, held: String },
    #[error("the emulator presents sm_70 to sm_121, and not {0}")]
    Arch(Arch),
    #[error(
        "the program launches a kernel that it loaded by no documented call of the driver, so it cannot be split"
    )]
    UnseenCode,
    #[error(
        "once it is split, {kernel} needs too many registers for the block that the program launches"
    )]
    Outgrown { kernel: String },
    #[error("the program loads code of {0} bytes, and the limit is 4 GiB")]
    ImageTooLarge(u64),
    #[error("cannot share memory with the program at {0:#x}")]
    Mapping(u64),
    #[error("{call} failed with CUDA error {status} while unfuse was watching a launch")]
    Driver { call: &'static str, status: u32 },

    #[error(transparent)]
    Container(#[from] ContainerError),
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The [`Watcher`](super::Watcher)'s own.
    #[error(transparent)]
    Watcher(Box<dyn std::error::Error + Send + Sync>),
}

impl HostError {
    /// Whether the program is valid, but cannot be handled.
    pub fn is_unsupported(&self) -> bool {
        use HostError::*;
        match self {
            Container(error) => error.is_unsupported(),
            Device(error) => error.is_unsupported(),
            Platform
            | NotEntered
            | NoCodeToSplit { .. }
            | Arch(_)
            | UnseenCode
            | Outgrown { .. } => true,
            other => other.needs_gpu(),
        }
    }

    /// Whether a GPU would serve where the emulator does not.
    pub fn needs_gpu(&self) -> bool {
        use HostError::*;
        matches!(
            self,
            NotServed { .. }
                | NotServedSo { .. }
                | ClosedRuntime(_)
                | ClosedLibrary(_)
                | NoCode { .. }
        )
    }
}

/// By hand, since a derived one would make it the source too, and have it printed twice.
impl From<io::Error> for HostError {
    fn from(error: io::Error) -> Self {
        Self::Link(error)
    }
}

impl From<CubinError> for HostError {
    fn from(error: CubinError) -> Self {
        Self::Device(error.into())
    }
}
