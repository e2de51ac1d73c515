//! Rewrites compiled NVIDIA GPU code so that each fused multiply-add becomes a multiply and an add.

pub mod compare;
mod container;
mod cubin;
mod disasm;
mod emu;
mod error;
#[cfg(test)]
#[path = "../tests/it/files.rs"]
mod files;
mod gpu;
mod ir;
mod isa;
pub mod launch;
mod math;
mod pipeline;
mod rewrite;
mod select;
pub mod toolchain;
mod verify;

pub use error::{Error, Refusal, Result};
pub use isa::fused::Precision;
pub use isa::{Arch, Offset};
pub use pipeline::{
    DisasmOptions, Input, KernelReport, Note, NoteKind, Progress, PtxPolicy, PtxReport, Report,
    Split, SplitOptions, Uncovered, UncoveredKind, Verification, disassemble, list,
    remove_unfinished_outputs, split, split_file, verify, verify_files, write_output,
};
pub use select::{Keep, LineRange, Selection, Site, SiteId, SourceLine, StillFused, demangle};
pub use verify::{Fault, FaultKind};
