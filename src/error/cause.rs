//! The modules' errors under one type, and how each becomes the crate's.
//!
//! An error that only passes on another module's is unwrapped, so that one failure is one
//! [`Cause`] whichever job met it.

use super::{
    CompareError, ContainerError, CubinError, DeviceError, Error, GpuError, HardwareError,
    HostError, IsaError, LaunchError, PipelineError, RewriteError, SelectError, ToolchainError,
};

/// The error of the module that failed. It displays as the whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(transparent)]
    Isa(IsaError),
    #[error(transparent)]
    Cubin(CubinError),
    #[error(transparent)]
    Container(ContainerError),
    #[error(transparent)]
    Select(SelectError),
    #[error(transparent)]
    Rewrite(RewriteError),
    #[error(transparent)]
    Pipeline(PipelineError),
    #[error(transparent)]
    Toolchain(ToolchainError),
    #[error(transparent)]
    Launch(LaunchError),
    #[error(transparent)]
    Device(DeviceError),
    #[error(transparent)]
    Gpu(GpuError),
    #[error(transparent)]
    Host(HostError),
    #[error(transparent)]
    Compare(CompareError),
    #[error(transparent)]
    Hardware(HardwareError),
    /// From the caller's own code, such as a test for bisection: `Error::Input("why".into())`.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
    /// A cause with the file, entry or argument that it is about.
    #[error("{place}: {cause}")]
    Within { place: String, cause: Box<Self> },
}

impl Cause {
    /// The cause itself, past every [`Self::Within`].
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Within { cause, .. } => cause.innermost(),
            _ => self,
        }
    }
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

impl From<IsaError> for Error {
    fn from(error: IsaError) -> Self {
        Self::new(error.is_unsupported(), Cause::Isa(error))
    }
}

impl From<CubinError> for Error {
    fn from(error: CubinError) -> Self {
        match error {
            CubinError::Target(error) => error.into(),
            _ => Self::new(error.is_unsupported(), Cause::Cubin(error)),
        }
    }
}

impl From<ContainerError> for Error {
    fn from(error: ContainerError) -> Self {
        match error {
            ContainerError::Within { place, error } => Self::from(*error).within(place),
            _ => Self::new(error.is_unsupported(), Cause::Container(error)),
        }
    }
}

impl From<SelectError> for Error {
    fn from(error: SelectError) -> Self {
        match error {
            SelectError::Container(error) => error.into(),
            SelectError::Cubin(error) => error.into(),
            SelectError::Within { place, error } => Self::from(*error).within(place),
            _ => Self::new(error.is_unsupported(), Cause::Select(error)),
        }
    }
}

impl From<RewriteError> for Error {
    fn from(error: RewriteError) -> Self {
        match error {
            RewriteError::Cubin(error) => error.into(),
            RewriteError::Refused(refusals) => Self::Refused(refusals),
            _ => Self::new(error.is_unsupported(), Cause::Rewrite(error)),
        }
    }
}

impl From<PipelineError> for Error {
    fn from(error: PipelineError) -> Self {
        match error {
            PipelineError::Container(error) => error.into(),
            PipelineError::Cubin(error) => error.into(),
            PipelineError::Select(error) => error.into(),
            PipelineError::Rewrite(error) => error.into(),
            PipelineError::Unverified(faults) => Self::Unverified(faults),
            PipelineError::Within { place, error } => Self::from(*error).within(place),
            _ => Self::new(error.is_unsupported(), Cause::Pipeline(error)),
        }
    }
}

impl From<ToolchainError> for Error {
    fn from(error: ToolchainError) -> Self {
        match error {
            ToolchainError::Pipeline(error) => error.into(),
            _ => Self::new(error.is_unsupported(), Cause::Toolchain(error)),
        }
    }
}

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Device(error) => error.into(),
            LaunchError::Within { place, error } => Self::from(*error).within(place),
            _ => Self::new(error.is_unsupported(), Cause::Launch(error)),
        }
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Cubin(error) => error.into(),
            _ => Self::new(error.is_unsupported(), Cause::Device(error)),
        }
    }
}

impl From<GpuError> for Error {
    fn from(error: GpuError) -> Self {
        Self::Input(Cause::Gpu(error))
    }
}

impl From<HostError> for Error {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Container(error) => error.into(),
            HostError::Device(error) => error.into(),
            _ => Self::new(error.is_unsupported(), Cause::Host(error)),
        }
    }
}

impl From<CompareError> for Error {
    fn from(error: CompareError) -> Self {
        match error {
            CompareError::Pipeline(error) => error.into(),
            CompareError::Launch(error) => error.into(),
            CompareError::Host(error) => error.into(),
            CompareError::Test(error) => {
                error.downcast().map_or_else(|other| Self::Input(Cause::Caller(other)), |own| *own)
            }
            CompareError::Within { place, error } => Self::from(*error).within(place),
            _ => Self::new(error.is_unsupported(), Cause::Compare(error)),
        }
    }
}

impl From<HardwareError> for Error {
    fn from(error: HardwareError) -> Self {
        match error {
            HardwareError::Pipeline(error) => error.into(),
            HardwareError::Launch(error) => error.into(),
            _ => Self::new(matches!(error, HardwareError::Arch(_)), Cause::Hardware(error)),
        }
    }
}
