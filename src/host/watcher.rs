//! What whoever runs a program is asked and told.

use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};

use super::error::Result;
use super::image::GpuCode;
use crate::device::{Abort, Address, Allocation, Geometry, Trace};

/// The program's processes call on it side by side.
pub trait Watcher: Sync {
    /// What to load in place of that code, if anything.
    fn replace(&self, code: &GpuCode) -> Result<Option<Vec<u8>>>;

    /// Whether [`Self::after`] is to know what a launch ran and wrote.
    fn wants_details(&self) -> bool;

    /// An error stops the program.
    fn before(&self, launch: &Launching, memory: &mut dyn DeviceMemory) -> Result<()>;

    /// On the emulator, it may `write` what the launch would. If it says that it has, the launch
    /// does not run, and [`Self::after`] is not called.
    fn replay(&self, _: &Launching, _write: Writer) -> Result<bool> {
        Ok(false)
    }

    /// A break ends the program, as one that has served its purpose.
    fn after(
        &self,
        launch: &Launching,
        seen: Seen,
        memory: &mut dyn DeviceMemory,
    ) -> Result<ControlFlow<()>>;

    /// Any of the code that is loaded may run now, as a GPU starts a graph.
    fn launching_unseen(&self) -> Result<()>;

    fn aborted(&self, abort: Abort);

    /// A read strayed a little, and got zeros. `line` says where, and `what` says it all.
    fn strayed(&self, line: String, what: String);

    /// Something that the user should know.
    fn remark(&self, sentence: String);

    /// The blocks of a launch that are done, and all of them.
    fn progress(&self, done: u64, blocks: u64);
}

pub type Writer<'a> = &'a mut dyn FnMut(Address, &[u8]) -> Result<()>;

pub struct Launching<'a> {
    pub code: &'a GpuCode,
    /// The mangled name.
    pub kernel: &'a str,
    pub geometry: Geometry,
    /// `None` for a kernel of PTX, whose parameters are not known.
    pub arguments: Option<&'a [Vec<u8>]>,
}

#[derive(Default)]
pub struct Seen<'a> {
    /// Only the emulator can tell.
    pub trace: Option<&'a Trace>,
    /// What it wrote or, on a GPU, all that its parameters point to.
    pub written: Vec<(BufferName, Range<u64>)>,
    pub printed: &'a [u8],
}

/// What a piece of device memory is called, in every run alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum BufferName {
    #[error("argument {0}")]
    Argument(usize),
    /// From 1, in the order in which the program made them.
    #[error("allocation {0}")]
    Allocation(u64),
    #[error("the __device__ variables")]
    Variables,
    #[error("what it printed")]
    Printed,
}

/// The device's memory, around one launch.
pub trait DeviceMemory {
    /// The program's allocation that an address lies in, or at the end of.
    fn allocation_at(&mut self, address: Address) -> Result<Option<Allocation>>;

    /// Of the kernel's module.
    fn variable(&mut self, name: &str) -> Result<Option<Allocation>>;

    fn read(&mut self, address: Address, into: &mut [u8]) -> Result<()>;
}

/// Each parameter's position, with each aligned word of it and that word's offset.
pub fn words_of(arguments: &[Vec<u8>]) -> impl Iterator<Item = (usize, usize, Address)> {
    arguments.iter().enumerate().flat_map(|(position, bytes)| {
        let words = bytes.as_chunks().0.iter().enumerate();
        words.map(move |(n, word)| (position, 8 * n, Address(u64::from_le_bytes(*word))))
    })
}
