//! The ways in which a job can fail.
//!
//! Each module has an error type of its own, with the facts as data. [`Error`] sorts them by what
//! the caller can do next.

mod cause;
mod summary;

use std::fmt;

pub use crate::container::{
    Anchor, ContainerError, Disparity, FatbinDamage, HostDamage, PayloadDamage, PtxDamage,
};
pub use crate::cubin::{CubinDamage, CubinError, DwarfFeature, ElfRegion};
pub use crate::device::DeviceError;
pub use crate::emu::{EmulatorError, Gap};
pub use crate::experiment::CompareError;
pub use crate::gpu::{GpuError, Task};
pub use crate::hardware::HardwareError;
pub use crate::host::HostError;
pub use crate::isa::IsaError;
pub use crate::launch::LaunchError;
pub use crate::pipeline::{FileProblem, PipelineError};
use crate::rewrite::Refusal;
pub use crate::rewrite::RewriteError;
pub use crate::select::SelectError;
pub use crate::toolchain::ToolchainError;
use crate::verify::Fault;
pub use cause::Cause;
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

impl Error {
    fn new(is_unsupported: bool, cause: Cause) -> Self {
        if is_unsupported { Self::Unsupported(cause) } else { Self::Input(cause) }
    }

    fn within(self, place: impl fmt::Display) -> Self {
        let within = |cause| Cause::Within { place: place.to_string(), cause: Box::new(cause) };
        match self {
            Self::Input(cause) => Self::Input(within(cause)),
            Self::Unsupported(cause) => Self::Unsupported(within(cause)),
            named @ (Self::Refused(_) | Self::Unverified(_)) => named,
        }
    }
}
