//! What it takes to run a kernel once, and the trait of whatever runs it.

mod argument;
mod array_file;
mod buffer;
mod check;
mod count;
mod dimensions;
mod element;
mod error;
mod file;
mod fill;
mod limits;
mod manifest;
mod npy;
mod npz;
mod number;
mod save;
mod trace;
mod types;
mod value;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

pub use buffer::Buffer;
pub(crate) use buffer::zeroed;
pub use count::{comma_doubts, parse_count};
pub use dimensions::Dimensions;
pub use element::Element;
pub(crate) use element::Kind;
pub use error::{ArrayError, LaunchError, LaunchFileError, NotationError, SaveError};
pub(crate) use limits::is_cluster_portable;
pub(crate) use number::Number;
pub(crate) use save::{CUBIN_FILE, LAUNCH_FILE};
pub(crate) use trace::{Coverage, Trace};
pub use types::{TypeEvidence, TypeMismatch};
pub use value::Value;

pub use crate::emu::Emulator;

use crate::error::{Error, Result};
pub use crate::gpu::Gpu;

/// One call of a kernel, with all its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// A [`Backend`] needs the mangled name. `compare` and `bisect` also take a demangled name or
    /// a glob that matches one kernel.
    pub kernel: String,
    pub grid: Dimensions,
    pub block: Dimensions,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// One for each of the kernel's parameters.
    pub args: Vec<Argument>,
    /// What the host puts in `__constant__` and `__device__` variables before the launch.
    pub symbols: Vec<Symbol>,
}

/// A variable's content. The bytes of the buffer or the value are copied to its start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// A [`Backend`] needs the mangled name. `compare` and `bisect` also take the source's.
    pub name: String,
    pub content: Argument,
}

impl Symbol {
    pub fn new(name: impl Into<String>, content: Argument) -> Self {
        Self { name: name.into(), content }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.content {
            Argument::Buffer(buffer) => buffer.bytes(),
            Argument::Value(value) => value,
        }
    }
}

impl Launch {
    /// The name to give where the input has just one kernel.
    pub const ONLY_KERNEL: &str = "*";

    pub fn new(
        kernel: impl Into<String>,
        grid: impl Into<Dimensions>,
        block: impl Into<Dimensions>,
        args: Vec<Argument>,
    ) -> Self {
        let (kernel, grid, block) = (kernel.into(), grid.into(), block.into());
        Self { kernel, grid, block, shared: 0, args, symbols: Vec::new() }
    }

    /// The buffers, each with its parameter's position.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(position, argument)| match argument {
            Argument::Buffer(buffer) => Some((position, buffer)),
            Argument::Value(_) => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// A pointer to global memory with this content.
    Buffer(Buffer),
    Value(Value),
}

/// Runs kernels.
pub trait Backend {
    /// What reports call it: `cpu` or `gpu`.
    fn name(&self) -> &str;

    /// Runs the launch once, on a fresh copy of its buffers and of the cubin's global variables.
    /// A kernel that faults or hangs is an [`Error::Input`](crate::Error::Input).
    fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Outcome>;

    /// As [`Self::run`], but a kernel that faults or hangs is a result.
    fn attempt(&self, cubin: &[u8], launch: &Launch) -> Result<Result<Outcome, Abort>> {
        match self.run(cubin, launch) {
            Err(Error::Input(message)) => {
                Ok(Err(Abort::new(AbortKind::Fault, message.to_string())))
            }
            other => other.map(Ok),
        }
    }

    /// Whether the same launch always gives the same bits. If not, the original is run twice.
    fn is_deterministic(&self) -> bool {
        true
    }

    /// Whether it can run code built for that architecture.
    fn supports(&self, arch: crate::Arch) -> bool;
}

/// A kernel that started and did not finish.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Abort {
    pub kind: AbortKind,
    /// Where and why it stopped.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AbortKind {
    Fault,
    Hang,
}

impl Abort {
    pub fn new(kind: AbortKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

impl From<Abort> for Error {
    fn from(abort: Abort) -> Self {
        Self::input(abort.message)
    }
}

/// What a run left behind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// In the order of [`Launch::buffers`].
    pub buffers: Vec<Output>,
    /// The cubin's `__device__` variables, by mangled name.
    pub variables: BTreeMap<String, Vec<u8>>,
    /// How long the kernel itself ran.
    pub time: Duration,
    /// Whether it came so near to being stopped that the same work, split, might be.
    pub(crate) is_near_limit: bool,
    /// Only the emulator can watch a run.
    pub(crate) trace: Option<Trace>,
}

impl Outcome {
    /// How many times longer than fused code split code may take.
    pub(crate) const HEADROOM: u64 = 4;
}

/// One buffer after a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    pub bytes: Vec<u8>,
    /// Ascending, disjoint ranges of bytes whose values passed through an instruction that is
    /// only approximated (MUFU in the emulator), so that a GPU may give other bits.
    pub approximate: Vec<Range<usize>>,
}

impl Output {
    pub(crate) fn is_approximate(&self, element: Element, index: usize) -> bool {
        let start = index * element.size();
        let next = self.approximate.partition_point(|range| range.end <= start);
        self.approximate.get(next).is_some_and(|range| range.start < start + element.size())
    }
}

impl From<Vec<u8>> for Output {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, approximate: Vec::new() }
    }
}
