//! One call of a kernel with all its inputs: its text, its files, and running it on a device.

mod argument;
mod array_file;
mod buffer;
mod check;
mod count;
mod element;
mod error;
mod file;
mod fill;
mod manifest;
mod npy;
mod npz;
mod number;
mod run;
mod save;
mod types;
mod value;

pub use buffer::Buffer;
pub use count::{comma_doubts, parse_count};
pub use element::Element;
pub(crate) use element::Kind;
pub use error::{ArrayError, LaunchError, LaunchFileError, NotationError, SaveError};
pub(crate) use number::Number;
pub use run::{Outcome, Output};
pub(crate) use save::{CUBIN_FILE, LAUNCH_FILE};
pub use types::{TypeEvidence, TypeMismatch};
pub use value::Value;

use crate::device::Geometry;
pub use crate::device::{Abort, AbortKind, Dimensions};
pub use crate::emu::Emulator;
pub use crate::gpu::Gpu;

/// One call of a kernel, with all its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// [`Launch::run`] needs the mangled name. `compare` and `bisect` also take a demangled name or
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
    /// [`Launch::run`] needs the mangled name. `compare` and `bisect` also take the source's.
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

    pub fn geometry(&self) -> Geometry {
        Geometry { grid: self.grid, block: self.block, shared: self.shared }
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
