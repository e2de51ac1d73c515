//! Whole jobs on whole files: unpack, select, rewrite, verify, repack.

mod disassemble;
mod entries;
mod error;
mod files;
mod findings;
mod list;
mod options;
mod progress;
mod ptx;
mod report;
mod split;
mod tripwire;
mod variants;
mod verify;

pub use disassemble::{DisasmOptions, disassemble};
pub use error::{FileProblem, PipelineError};
pub use files::{Input, write_output};
pub(crate) use list::list_entry;
pub use list::{Listing, list};
pub use options::{PtxPolicy, SplitOptions};
pub use progress::Progress;
pub use report::{
    KernelReport, Note, NoteKind, PtxReport, Report, SelectionNote, Uncovered, UncoveredKind,
};
pub use split::{Split, split, split_file};
pub use tripwire::Tripwire;
pub use variants::Variants;
pub use verify::{Verification, verify, verify_files};
