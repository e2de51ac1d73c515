//! A device that runs the machine code of sm_70 to sm_121 on the CPU.
//!
//! `lower` turns a module's instructions into micro-ops, once. A launch's `grid` hands teams of blocks
//! to threads, a `team` runs its blocks together, a `block` lets its warps take turns, and `execute`
//! runs a warp's micro-ops. `docs/emulator.md` says what it assumes.
#![cfg_attr(
    not(target_arch = "x86_64"),
    allow(dead_code, unused_imports, reason = "only x86 has compiled code and quick shadows")
)]

mod banks;
mod block;
mod children;
mod driver_words;
mod error;
mod escort;
mod execute;
mod grid;
mod kernel;
pub mod lanes;
mod lower;
mod machine;
mod memory;
mod module;
pub mod number;
mod observer;
mod op;
mod placement;
mod printf;
mod registers;
mod seats;
mod services;
pub mod shadow;
mod stop;
mod team;
mod tensor_map;
pub mod texture;
#[cfg(test)]
mod timing;
mod tracer;
pub mod vectors;
mod warp;
mod waves;

use std::sync::Arc;

pub use error::EmulatorError;
pub use machine::{FaultCode, Machine};
pub use memory::Reach;
pub use stop::Gap;
pub use tensor_map::{Axis, TensorElement, TensorMap};

use crate::device::{Context, Device, DeviceError};
use crate::isa::{Arch, Target};

/// Few, since programs size their work by it.
pub const MULTIPROCESSORS: u64 = 8;
/// In one launch. Many minutes of work, for the shortest of kernels.
const MOST_THREADS: u64 = 1 << 32;

/// When the emulator compiles a kernel to the host's own code, where it can. Results are the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiling {
    Never,
    /// Once the kernel has run for as long as that takes.
    #[default]
    WhenHot,
    Always,
}

/// The device that needs no GPU.
pub struct Emulator {
    budget: u64,
    compiling: Compiling,
    progress: Arc<dyn Fn(u64, u64) + Send + Sync>,
    shadowing: Option<Arc<shadow::Shadowing>>,
}

impl Default for Emulator {
    fn default() -> Self {
        Self {
            budget: Self::DEFAULT_BUDGET,
            compiling: Compiling::default(),
            progress: Arc::new(|_, _| {}),
            shadowing: None,
        }
    }
}

impl Emulator {
    pub const DEFAULT_BUDGET: u64 = 200_000_000;

    /// How many instructions the warps of one block may run in all, before the block is taken to
    /// loop for ever.
    #[must_use]
    pub fn with_budget(self, budget: u64) -> Self {
        Self { budget, ..self }
    }

    #[must_use]
    pub fn with_compiling(self, compiling: Compiling) -> Self {
        Self { compiling, ..self }
    }

    /// `progress` is given the number of blocks done and the number in all, for each launch.
    #[must_use]
    pub fn with_progress(self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }

    pub(crate) fn behind(device: &dyn Device) -> Option<&Self> {
        device.as_any()?.downcast_ref()
    }

    /// The same emulator, but for shadowing what it computes.
    pub(crate) fn shadowed(&self, shadowing: Arc<shadow::Shadowing>) -> Self {
        Self { progress: self.progress.clone(), shadowing: Some(shadowing), ..*self }
    }
}

impl Device for Emulator {
    fn name(&self) -> &str {
        "cpu"
    }

    fn supports(&self, arch: Arch) -> bool {
        Target::of(arch).is_ok()
    }

    fn is_deterministic(&self) -> bool {
        true
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }

    fn start(&self) -> Result<Box<dyn Context + '_>, DeviceError> {
        Ok(Box::new(machine::Machine::new(self)))
    }
}

#[cfg(test)]
mod tests;
