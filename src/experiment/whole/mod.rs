//! Experiments on a whole program, whose code is split as it is loaded.

mod attempt;
mod baseline;
mod cache;
mod capture;
mod codes;
mod guess;
mod ledger;
mod outputs;
mod partings;
mod plain;
mod replacement;
mod report;
mod runner;
mod snapshot;
mod spool;
mod streams;
mod subject;
mod tokens;
mod truth;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

pub use cache::Cache;
pub use capture::{Capture, capture};
pub use plain::run;
pub use report::{Ending, FirstDifference, Growth, OutputDifference, ProgramComparison};
pub use subject::{bisect, compare};

use super::{Remark, Run};
use crate::host::Platform;

/// A program, as its user would start it.
#[non_exhaustive]
pub struct Invocation<'a> {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub platform: Platform<'a>,
    /// What each run of a comparison gets on stdin. Without it, that is empty.
    pub input: Option<File>,
    /// The result files to compare, beside stdout.
    pub outputs: Vec<PathBuf>,
    /// For each run of a comparison. Without one, it follows from the first run's time.
    pub time_limit: Option<Duration>,
    /// Without one, all code is split afresh.
    pub cache: Option<Cache>,
    pub supervisor: &'a dyn Supervisor,
}

impl<'a> Invocation<'a> {
    pub fn new(program: impl Into<OsString>, platform: Platform<'a>) -> Self {
        let (arguments, input, outputs, time_limit, cache) = Default::default();
        let program = program.into();
        Self { program, arguments, platform, input, outputs, time_limit, cache, supervisor: &() }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        // Where `host/python` saves the strings that a framework compiles.
        command.envs(self.cache.iter().map(|cache| ("UNFUSE_SOURCES", &cache.folder)));
        command
    }

    fn is_emulated(&self) -> bool {
        matches!(self.platform, Platform::Emulator(..))
    }
}

/// Starts the program, and is told how it gets on. `()` is one that shows nothing.
pub trait Supervisor: Sync {
    /// Runs `command` to its end, or stops it at `limit` and gives `None`.
    fn wait(
        &self,
        command: &mut Command,
        limit: Option<Duration>,
    ) -> io::Result<Option<ExitStatus>> {
        let mut child = command.spawn()?;
        let Some(limit) = limit else { return child.wait().map(Some) };
        match child.wait_timeout(limit)? {
            None => child.kill().and_then(|()| child.wait()).map(|_| None),
            status => Ok(status),
        }
    }

    fn starting(&self, _: Run) {}

    /// It is called at least once for each launch.
    fn progress(&self, _: Headway) {}

    /// What the user should know, at once, where there is no report to hold it.
    fn remark(&self, _: Remark) {}
}

impl Supervisor for () {}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Headway {
    /// The one under way, from 1.
    pub launch: u64,
    /// How many the first run made, once that has ended.
    pub launches: Option<u64>,
    pub blocks_done: u64,
    /// Of this launch; 0 where that is not known.
    pub blocks: u64,
}

/// What a bisection looks at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Judged {
    /// The exit status, stdout and the result files.
    #[default]
    Output,
    /// What each launch wrote.
    Memory,
    Status,
}
