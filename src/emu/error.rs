//! What the emulator cannot do.

use super::stop::{Gap, Undefined};
use crate::device::{DeviceError, Dimensions};
use crate::isa::Arch;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EmulatorError {
    #[error("the emulator runs code for sm_70 to sm_121, and this is for {0}")]
    Arch(Arch),
    /// `place` names the kernel, the thread, the instruction and the line.
    #[error("{place}: {gap}")]
    Unmodelled { place: String, gap: Gap },
    #[error("the emulator does not model relocation {kind} in {section}")]
    Relocation { kind: u32, section: String },
    #[error("damaged cubin: a relocation ends past {section}")]
    RelocationOutside { section: String },
    #[error(transparent)]
    Undefined(#[from] Undefined),
    #[error("{what} would take {bytes} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, bytes: u64, limit: u64 },
    #[error(
        "a grid of {grid} with a block of {block} is beyond the emulator's limit of {limit} \
         threads, counted in whole warps; use a smaller grid, or a GPU"
    )]
    TooManyThreads { grid: Dimensions, block: Dimensions, limit: u64 },
}

impl From<EmulatorError> for DeviceError {
    fn from(error: EmulatorError) -> Self {
        use EmulatorError::*;
        match error {
            Arch(_) | Unmodelled { .. } | Relocation { .. } => Self::Unsupported(error.into()),
            _ => Self::Failed(error.into()),
        }
    }
}

pub fn within(bytes: u64, limit: u64, what: &'static str) -> Result<usize, EmulatorError> {
    if bytes > limit {
        Err(EmulatorError::TooLarge { what, bytes, limit })
    } else {
        Ok(bytes as usize)
    }
}
