//! Finds and runs the real tool.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use crate::error::{Error, Result};
use crate::unfinished::uninterrupted;

/// The programs that the callers above us took for the real tool. One of them may be a script or
/// a link that leads back to unfuse, and must not be chosen again.
const CALLED: &str = "UNFUSE_CALLED";

pub(super) struct Program {
    path: PathBuf,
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

impl Program {
    /// Also returns the arguments that are meant for the tool.
    pub fn find<'a>(name: &str, args: &'a [OsString]) -> Result<(Self, &'a [OsString])> {
        let called = paths_in(CALLED);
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
        let candidates = match given.components().count() {
            1 => paths_in("PATH").iter().map(|folder| folder.join(given)).collect(),
            _ => vec![given.to_owned()],
        };
        let path =
            candidates.into_iter().find(|path| is_executable(path) && !called.contains(path));
        let path = path.ok_or_else(|| {
            Error::input(format!(
                "cannot find {}; put the CUDA toolkit on PATH, or give the path of {name} first",
                given.display()
            ))
        })?;
        Ok((Self { path, called }, args))
    }

    /// Whether another unfuse has called us, and will split the outputs itself.
    pub fn is_already_wrapped(&self) -> bool {
        !self.called.is_empty()
    }

    pub fn run(&self, args: &[OsString]) -> Result<ExitStatus> {
        run_to_end(self.command()?.args(args)).map_err(|error| self.cannot_run(error))
    }

    /// Runs it apart from our streams.
    pub fn ask(&self, flag: &str, args: &[OsString]) -> Result<Output> {
        let mut command = self.command()?;
        command.arg(flag).args(args);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = uninterrupted(|| command.spawn()).and_then(Child::wait_with_output);
        output.map_err(|error| self.cannot_run(error))
    }

    fn command(&self) -> Result<Command> {
        let called = env::join_paths(self.called.iter().chain([&self.path]));
        let mut command = Command::new(&self.path);
        command.env(CALLED, called.map_err(|error| self.cannot_run(io::Error::other(error)))?);
        Ok(command)
    }

    fn cannot_run(&self, error: io::Error) -> Error {
        Error::input(format!("cannot run {}: {error}", self.path.display()))
    }
}
