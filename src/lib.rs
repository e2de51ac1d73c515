//! Rewrites compiled NVIDIA GPU code so that each fused multiply-add becomes a multiply and an add.
//!
//! Every job takes a cubin, or a fatbin, object, archive, shared library or executable that holds
//! some. [`list`] finds the sites that a [`Selection`] means, [`split`] rewrites them, and
//! [`verify`] proves the result right from the two files alone. [`compare`] runs both variants
//! of a kernel, and [`programs`] those of a whole program.
//!
//! ```
//! let cubin = std::fs::read("cubins/sm_70/double_word.cubin")?;
//!
//! let mut options = unfuse::SplitOptions::default();
//! options.selection.lines.push("double_word.cu:15".parse()?);
//! let split = unfuse::split(&cubin, &options)?;
//!
//! assert_eq!((split.report.split, split.report.kept), (1, 3));
//! assert!(unfuse::verify(&cubin, &split.bytes)?.faults.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "python")]
extern crate self as unfuse;

mod bulk;
mod cancel;
#[cfg(feature = "python")]
#[path = "bin/unfuse/main.rs"]
#[allow(
    unreachable_patterns,
    clippy::field_reassign_with_default,
    reason = "to the binary, the library's types are not exhaustive"
)]
mod cli;
pub mod compare;
mod container;
mod cubin;
pub mod device;
mod disasm;
mod emu;
pub mod error;
mod experiment;
#[cfg(test)]
#[path = "../tests/it/files.rs"]
mod files;
mod gpu;
#[doc(hidden)]
pub mod hardware;
mod host;
mod ir;
mod isa;
mod jobs;
pub mod launch;
mod math;
mod pipeline;
pub mod programs;
#[cfg(feature = "python")]
mod python;
mod rewrite;
mod select;
mod terminal;
pub mod toolchain;
mod unfinished;
mod verify;

pub use error::{Cause, Error, Result};
pub use isa::fused::Precision;
#[doc(hidden)]
pub use isa::sass;
pub use isa::{Arch, Offset};
pub use jobs::{
    disassemble, list, list_in_parts, split, split_file, verify, verify_files, write_output,
};
pub use pipeline::{
    DisasmOptions, Input, KernelReport, Note, NoteKind, Progress, PtxPolicy, PtxReport, Report,
    SelectionNote, Split, SplitOptions, Uncovered, UncoveredKind, Verification,
};
pub use rewrite::{Refusal, Remedy};
pub use select::{
    Keep, LineRange, Selection, Site, SiteId, SourceLine, StillFused, demangle, pytorch_title,
};
pub use terminal::printable;
pub use unfinished::{halt_jobs, remove_unfinished_outputs, uninterrupted};
pub use verify::{Fault, FaultKind};
