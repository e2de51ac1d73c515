//! One call of a kernel with all its inputs: its text, its files, and running it on a device.

mod addresses;
mod argument;
mod array_file;
mod buffer;
mod chacha;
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
mod pointer;
mod pointer_entry;
mod run;
mod save;
mod types;
mod value;

pub use buffer::Buffer;
pub(crate) use buffer::check_total;
pub use count::{comma_doubts, parse_count};
pub use element::Element;
pub(crate) use element::Kind;
pub use error::{ArrayError, LaunchError, LaunchFileError, NotationError, PointerError, SaveError};
pub(crate) use number::Number;
pub use pointer::{Holder, NamedBuffer, Pointer};
pub use run::{Outcome, Output};
pub(crate) use save::{CUBIN_FILE, LAUNCH_FILE, VARIANTS};
pub use types::{TypeEvidence, TypeMismatch};
pub use value::Value;

pub use crate::bulk::SharedBytes;
use crate::device::Geometry;
pub use crate::device::{Abort, AbortKind, Dimensions};
pub use crate::emu::{Compiling, Emulator};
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
    /// Global memory that is no argument itself.
    pub allocations: Vec<NamedBuffer>,
    /// Where the addresses of the allocations go.
    pub pointers: Vec<Pointer>,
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
        self.content.bytes()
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
        let (symbols, allocations, pointers) = Default::default();
        Self { kernel, grid, block, shared: 0, args, symbols, allocations, pointers }
    }

    pub fn geometry(&self) -> Geometry {
        Geometry::new(self.grid, self.block, self.shared)
    }

    /// The buffers among the arguments, each with its parameter's position, and then the
    /// allocations, which are numbered on from the last parameter.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        let args = self.args.iter().enumerate().filter_map(|(position, argument)| match argument {
            Argument::Buffer(buffer) => Some((position, buffer)),
            Argument::Value(_) => None,
        });
        args.chain((self.args.len()..).zip(self.allocations.iter().map(|own| &own.buffer)))
    }

    /// The allocation that has this position among [`Self::buffers`].
    pub(crate) fn allocation_at(&self, position: usize) -> Option<&NamedBuffer> {
        self.allocations.get(position.checked_sub(self.args.len())?)
    }

    fn holder_at(&self, position: usize) -> Holder {
        position.checked_sub(self.args.len()).map_or(Holder::Argument(position), Holder::Allocation)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// A pointer to global memory with this content.
    Buffer(Buffer),
    Value(Value),
}

impl Argument {
    /// The value, or the buffer's content.
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Buffer(buffer) => buffer.bytes(),
            Self::Value(value) => value,
        }
    }
}
