//! Finds and runs the real tool.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use super::error::{Result, ToolchainError};
use super::{Tool, cache};
use crate::unfinished::uninterrupted;

/// The programs that the callers above us took for the real tool. One of them may be a script or
/// a link that leads back to unfuse, and must not be chosen again.
const CALLED: &str = "UNFUSE_CALLED";

pub(super) struct RealTool {
    path: PathBuf,
    /// The compiler cache that is to run it.
    cache: Option<PathBuf>,
    called: Vec<PathBuf>,
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

/// An interrupt finds the command either running or never to start.
pub(super) fn run_to_end(command: &mut Command) -> io::Result<ExitStatus> {
    uninterrupted(|| command.spawn())?.wait()
}

/// A bare name is looked for on `PATH`.
fn candidates(given: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = match given.components().count() {
        1 => paths_in("PATH").iter().map(|folder| folder.join(given)).collect(),
        _ => vec![given.to_owned()],
    };
    paths.into_iter().filter(|path| is_executable(path))
}

fn is_this_program(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    env::current_exe().is_ok_and(|own| identity(&own) == identity(path))
}

impl RealTool {
    /// Also returns the arguments that are meant for the tool.
    pub fn find(tool: Tool, args: &[OsString]) -> Result<(Self, &[OsString])> {
        let name = tool.name();
        let (cache, args) = match args.split_first() {
            Some((first, rest)) if cache::is_cache(first) => {
                let missing = || ToolchainError::NoCache { path: first.into() };
                (Some(candidates(first.as_ref()).next().ok_or_else(missing)?), rest)
            }
            _ => (None, args),
        };
        let names_tool = |arg: &OsString| {
            let file = Path::new(arg).file_name().and_then(OsStr::to_str).unwrap_or_default();
            // `nvcc-12.9` is the tool, but `nvcc_test.cu` is a source.
            let is_variant = || file.starts_with(name) && is_executable(arg.as_ref());
            !arg.as_encoded_bytes().starts_with(b"-") && (file == name || is_variant())
        };
        let (given, args) = match args.split_first() {
            Some((first, rest)) if names_tool(first) => (Path::new(first), rest),
            _ => (Path::new(name), args),
        };
        let given = if is_this_program(given) { Path::new(name) } else { given };
        let called = paths_in(CALLED);
        let path = candidates(given).find(|path| !called.contains(path) && !is_this_program(path));
        let path = path.ok_or_else(|| ToolchainError::NoTool { tool, path: given.into() })?;
        Ok((Self { path, cache, called }, args))
    }

    /// Whether another unfuse has called us, and will split the outputs itself.
    pub fn is_already_wrapped(&self) -> bool {
        !self.called.is_empty()
    }

    pub fn run(&self, args: &[OsString]) -> Result<ExitStatus> {
        let mut command = self.command(self.cache.as_deref().unwrap_or(&self.path))?;
        command.args(self.cache.is_some().then_some(&self.path)).args(args);
        run_to_end(&mut command).map_err(|error| self.cannot_run(error))
    }

    /// Has nvcc list its steps, apart from our streams and from any cache.
    pub fn dry_run(&self, args: &[OsString]) -> Result<Output> {
        let mut command = self.command(&self.path)?;
        cache::bypass_cache(command.arg("--dryrun"));
        command.args(args);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = uninterrupted(|| command.spawn()).and_then(Child::wait_with_output);
        output.map_err(|error| self.cannot_run(error))
    }

    fn command(&self, program: &Path) -> Result<Command> {
        let called = env::join_paths(self.called.iter().chain([&self.path]));
        let mut command = Command::new(program);
        command.env(CALLED, called.map_err(|error| self.cannot_run(io::Error::other(error)))?);
        cache::forget_cache_in_front(&mut command);
        Ok(command)
    }

    fn cannot_run(&self, error: io::Error) -> ToolchainError {
        ToolchainError::RunTool { path: self.path.clone(), error }
    }
}
