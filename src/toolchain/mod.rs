//! Stands in for nvcc and ptxas: runs the real tool, then splits the files that it wrote.

mod arguments;
mod cache;
mod error;
mod nvcc;
mod outputs;
mod plan;
mod ptxas;
mod real_tool;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitStatus;

pub use cache::refuse_cache_in_front;
use error::Result;
pub use error::ToolchainError;
use real_tool::RealTool;

use crate::pipeline::{Report, SplitOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tool {
    Nvcc,
    Ptxas,
}

/// What happened besides the tool's own work.
#[derive(Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "there is one for each file")]
pub enum Event<'a> {
    Split(&'a Path, Report),
    /// The file holds GPU code in a form that cannot be split, such as OptiX IR.
    NotCovered(&'a Path),
    /// The program that ran as nvcc would not say which files it writes, so none was split.
    OutputsUnknown,
    /// The selection names source lines, but nvcc was not asked to record any.
    NoLines,
    /// ptxas has printed its version. Compilers key their caches on that text, so a line that names
    /// the options should follow it, to tell split code from fused and one selection from another.
    Version,
}

impl Tool {
    pub const ALL: [Self; 2] = [Self::Nvcc, Self::Ptxas];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::Ptxas => "ptxas",
        }
    }

    /// Runs the tool on this process's streams, splits its outputs and returns its exit status.
    ///
    /// `args` may start with `ccache` or `sccache`, and then with the tool's path; otherwise the
    /// tool is looked for on `PATH`. One selection serves a whole build, so a name in it that an
    /// output lacks is no error. An output that cannot be split is removed, lest a build system
    /// take it as up to date.
    pub fn run(
        self,
        args: &[OsString],
        options: &SplitOptions,
        mut on_event: impl FnMut(Event),
    ) -> Result<ExitStatus> {
        refuse_cache_in_front()?;
        let (real, args) = RealTool::find(self, args)?;
        let mut options = options.clone();
        options.selection.allow_absent = true;
        match self {
            _ if real.is_already_wrapped() => real.run(args),
            Self::Nvcc => nvcc::run(&real, args, &options, &mut on_event),
            Self::Ptxas => ptxas::run(&real, args, &options, &mut on_event),
        }
    }
}
