//! A device that is a real GPU.
//!
//! A kernel that faults spoils its process's CUDA context, and one that hangs cannot be stopped, so
//! each context has a worker process of its own, and only workers load the driver.

mod api;
mod context;
mod driver;
mod error;
mod link;
mod protocol;
mod worker;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use error::{GpuError, Task};
use link::Worker;
use protocol::Model;

use crate::device::{Context, Device, DeviceError};
use crate::isa::Arch;

/// For each call that is no launch, unless a kernel's own limit is longer. Starting a driver can
/// take many seconds on a machine with several idle GPUs.
const DRIVER_LIMIT: Duration = Duration::from_secs(60);

/// The first GPU that `CUDA_VISIBLE_DEVICES` allows. This has never run on real hardware.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// How long a kernel may run before it is taken to hang.
    pub time_limit: Duration,
    worker: Worker,
    model: Model,
}

impl Gpu {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Fails, with the cause, where there is no driver or no GPU. `unfuse` is the path, or the name
    /// on `PATH`, of the `unfuse` command of this version, which serves as the worker.
    pub fn open(unfuse: impl Into<PathBuf>) -> Result<Self, GpuError> {
        Self::open_with(Worker::new(unfuse.into(), None))
    }

    /// The same for the command of the Python package, which an interpreter starts from a script.
    #[doc(hidden)]
    pub fn open_by_script(interpreter: &Path, script: &Path) -> Result<Self, GpuError> {
        Self::open_with(Worker::new(interpreter.into(), Some(script.into())))
    }

    fn open_with(worker: Worker) -> Result<Self, GpuError> {
        match worker.start(DRIVER_LIMIT) {
            Ok((_, model)) => Ok(Self { time_limit: Self::DEFAULT_TIME_LIMIT, worker, model }),
            // The stub may hide a driver of the same name further along the path.
            Err(GpuError::Stub(path)) if let Some(worker) = worker.without_folder_of(&path) => {
                let stub = Box::new(GpuError::Stub(path));
                Self::open_with(worker)
                    .map_err(|behind| GpuError::BehindStub { stub, behind: behind.into() })
            }
            Err(error) => Err(error),
        }
    }

    /// Such as `Tesla V100-SXM2-16GB`.
    pub fn model(&self) -> &str {
        &self.model.name
    }

    pub(crate) fn driver(&self) -> &Path {
        &self.model.library
    }

    pub fn arch(&self) -> Arch {
        Arch::sm(self.model.capability)
    }
}

impl Device for Gpu {
    fn name(&self) -> &str {
        "gpu"
    }

    fn supports(&self, arch: Arch) -> bool {
        arch.runs_on(self.arch())
    }

    fn is_deterministic(&self) -> bool {
        false
    }

    fn start(&self) -> Result<Box<dyn Context + '_>, DeviceError> {
        Ok(Box::new(context::Remote::new(self)?))
    }
}
