//! What runs kernels. A device knows nothing of splitting.
//!
//! A [`Device`] starts [`Context`]s. In each, [`Module`]s are loaded once and launched many times,
//! and [`Allocation`]s outlive the launches.

mod dimensions;
mod error;
mod limits;
mod trace;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use dimensions::{Dimensions, Geometry};
pub use error::DeviceError;
pub use limits::{Misfit, ThreadLimit};
pub(crate) use limits::{
    cluster_of, is_cluster_portable, most_shared, most_threads, static_shared, warps_by_registers,
};
pub(crate) use trace::{Coverage, Trace};

use crate::bulk::SharedBytes;
use crate::cubin::{Code, Cubin};
use crate::isa::Arch;
use error::Result;

/// The emulator, or a GPU.
pub trait Device {
    /// What reports call it: `cpu` or `gpu`.
    fn name(&self) -> &str;

    /// Whether it can run code built for that architecture.
    fn supports(&self, arch: Arch) -> bool;

    /// Whether the same launches always give the same bits.
    fn is_deterministic(&self) -> bool;

    /// Itself, if there is more to ask of it than of any device.
    #[doc(hidden)]
    fn as_any(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// An empty context. All that is in it ends with it.
    fn start(&self) -> Result<Box<dyn Context + '_>>;
}

/// Memory and modules on a device. Once a kernel has aborted, it is of no more use.
pub trait Context {
    fn load(&mut self, cubin: &[u8]) -> Result<Module>;

    fn unload(&mut self, module: Module) -> Result<()>;

    /// Where a `__device__` or `__constant__` variable lies, by its mangled name. It is freed with
    /// its module.
    fn variable(&mut self, module: Module, name: &str) -> Result<Option<Allocation>>;

    /// Its content is not defined. `name` is what a message about a stray access calls it.
    fn allocate(&mut self, size: usize, name: &str) -> Result<Allocation>;

    fn free(&mut self, allocation: Allocation) -> Result<()>;

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()>;

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<()>;

    /// Waits for the kernel. One that faults or hangs is a result, and no error.
    fn launch(&mut self, call: &Call) -> Result<Result<Completion, Abort>>;

    /// A copy of its content.
    fn content(&mut self, Allocation { address, size }: Allocation) -> Result<Vec<u8>> {
        let mut bytes = crate::bulk::zeros(size).ok_or(DeviceError::OutOfMemory { size })?;
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// An allocation that starts with that content.
    fn allocate_copy(&mut self, content: &SharedBytes, name: &str) -> Result<Allocation> {
        let allocation = self.allocate(content.len(), name)?;
        self.write(allocation.address, content).map(|()| allocation)
    }

    /// Frees it, and gives its content.
    fn take(&mut self, allocation: Allocation) -> Result<SharedBytes> {
        let bytes = self.content(allocation)?;
        self.free(allocation).map(|()| bytes.into())
    }
}

/// A loaded cubin, by the number that its context gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module(pub usize);

/// In a device's global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address(pub u64);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub address: Address,
    pub size: usize,
}

/// One launch of a kernel that is loaded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    pub module: Module,
    /// The mangled name.
    pub kernel: &'a str,
    pub geometry: Geometry,
    /// The bytes of each parameter.
    pub arguments: &'a [&'a [u8]],
    /// Whether to watch what it does, where the device can.
    pub(crate) is_traced: bool,
    pub(crate) is_cooperative: bool,
    /// Whether what it writes is there already, so that the emulator does all but run its blocks.
    pub(crate) is_replayed: bool,
}

impl<'a> Call<'a> {
    pub fn new(
        module: Module,
        kernel: &'a str,
        geometry: Geometry,
        arguments: &'a [&'a [u8]],
    ) -> Self {
        Self {
            module,
            kernel,
            geometry,
            arguments,
            is_traced: false,
            is_cooperative: false,
            is_replayed: false,
        }
    }

    /// Whether a GPU of that architecture would take it.
    pub(crate) fn check(&self, cubin: &Cubin, kernel: &Code, gpu: Arch) -> Result<(), Misfit> {
        let wanted = || kernel.parameters.iter().map(|parameter| parameter.size as usize);
        let given = || self.arguments.iter().map(|bytes| bytes.len());
        if wanted().ne(given()) {
            return Err(Misfit::Arguments { wanted: wanted().collect(), given: given().collect() });
        }
        self.geometry.check(cubin, kernel, gpu)
    }
}

/// A kernel that ran to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// How long the kernel itself ran.
    pub time: Duration,
    /// Whether [`Self::HEADROOM`] times the work might have been taken for a hang.
    pub(crate) is_near_limit: bool,
    pub(crate) trace: Option<Trace>,
    /// A digest of what it printed, where the device sees that.
    pub(crate) printed: Option<u64>,
}

impl Completion {
    pub(crate) const HEADROOM: u64 = 4;
}

/// A kernel that started and did not finish.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Abort {
    pub kind: AbortKind,
    /// Where and why it stopped.
    pub message: String,
    /// What it ran into, if more of that could have let it finish.
    #[serde(skip)]
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AbortKind {
    Fault,
    Hang,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The emulator's, of instructions.
    Budget,
    /// A GPU's.
    Time,
    SharedMemory,
}

pub(crate) fn kernel_named<'a>(cubin: &'a Cubin, name: &str) -> Result<&'a Code<'a>> {
    let kernel = cubin.code().iter().find(|code| code.is_kernel && code.name == name);
    kernel.ok_or_else(|| DeviceError::NoKernel { name: name.into() })
}
