//! Why a device does not do what it is asked.

use super::{Address, Misfit};
use crate::cubin::CubinError;

pub type Result<T, E = DeviceError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    #[error(transparent)]
    Cubin(#[from] CubinError),
    #[error("that module is not loaded")]
    NoModule,
    #[error("there is no kernel {name}")]
    NoKernel { name: String },
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error("there is not enough memory for a buffer of {size} bytes")]
    OutOfMemory { size: usize },
    #[error("{size} bytes at {address} are no part of an allocation")]
    NotAllocated { address: Address, size: usize },
    /// The device's own error, about valid code that it cannot run.
    #[error(transparent)]
    Unsupported(Box<dyn std::error::Error + Send + Sync>),
    /// Any other error of the device's own.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

impl DeviceError {
    /// Whether the code is valid, but beyond the device.
    pub fn is_unsupported(&self) -> bool {
        match self {
            Self::Cubin(error) => error.is_unsupported(),
            other => matches!(other, Self::Unsupported(_)),
        }
    }
}
