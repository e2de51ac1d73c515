//! Runs a tool, and replaces the files that it writes by their split forms.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use super::Event;
use super::error::{Result, ToolchainError};
use super::real_tool::RealTool;
use crate::container::{EntryError, Kind};
use crate::pipeline::{Input, SplitOptions, split, write_output};
use crate::unfinished::Unfinished;

pub(super) struct ToolRun<'a> {
    pub tool: &'a RealTool,
    pub args: &'a [OsString],
    pub outputs: &'a [PathBuf],
    /// If not, an output of a kind that we do not know is no loss: preprocessed source, say.
    pub compiles_gpu_code: bool,
}

impl ToolRun<'_> {
    pub fn run(
        self,
        options: &SplitOptions,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<ExitStatus> {
        if self.compiles_gpu_code && self.outputs.iter().any(|output| is_stream(output)) {
            return Err(ToolchainError::StreamOutput);
        }
        let files = self.outputs.iter().filter(|output| !is_stream(output));
        let files: Vec<_> = files.map(|path| (path, Unfinished::foreign(path))).collect();
        let status = self.tool.run(self.args)?;

        // All are unlinked first, so that no failure can leave a fused one behind.
        let mut taken = Vec::new();
        for (path, unfinished) in &files {
            // A tool that fails on its second input has still written the first one's output.
            if !path.is_file() || !status.success() && !unfinished.was_written() {
                continue;
            }
            let input = Input::open(path)?;
            if Kind::of(&input).is_ok() {
                fs::canonicalize(path)
                    .and_then(fs::remove_file)
                    .map_err(|error| ToolchainError::Replace { path: path.into(), error })?;
                taken.push((path, input));
            } else if self.compiles_gpu_code && status.success() {
                on_event(Event::NotCovered(path));
            }
        }
        let finished = taken.into_iter().try_for_each(|(path, input)| {
            let done = split(&input, options).map_err(|error| error.within(path.display()))?;
            write_output(path, &done.bytes, Some(&input))?;
            on_event(Event::Split(path, done.report));
            Ok(())
        });
        if status.success() { finished.map(|()| status) } else { Ok(status) }
    }
}

fn is_stream(path: &Path) -> bool {
    let is_special = path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
    // These lead to a regular file when the stream is redirected to one.
    let names_descriptor = ["-", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|name| path.starts_with(name));
    path != Path::new("/dev/null") && (is_special || names_descriptor)
}
