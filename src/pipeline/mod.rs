//! Whole jobs on whole files: unpack, select, rewrite, verify, repack.

mod files;
mod list;
mod options;
mod report;
mod split;

pub use files::{Input, remove_unfinished_outputs, write_output};
pub use list::list;
pub use options::{Progress, PtxPolicy, SplitOptions};
pub use report::{KernelReport, Report, StillFused, Uncovered, UncoveredKind};
pub use split::{Split, split, split_file};
