//! The command, as scripts and people use it.

mod advice;
mod habits;
mod ids;
mod interrupts;
mod listing;
mod output;
mod ptx;
mod selection;
mod splitting;

use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::files::fixture_path;

/// A folder to run the command in, with a copy of one fixture in it, named `in`.
struct Folder(TempDir);

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(fixture: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::fs::copy(fixture_path(fixture), folder.path("in")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        crate::files::read(&self.path(name))
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split into words as a shell would.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
        command.current_dir(&self.0).env_remove("CLICOLOR_FORCE").args(shlex::split(line).unwrap());
        command
    }

    fn run(&self, line: &str) -> Run {
        let output = self.command(line).output().unwrap();
        Run {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Run {
        let run = self.run(line);
        assert_eq!(run.status, 0, "{line}: {}", run.stderr);
        run
    }

    /// The message of a command that must exit with `status`.
    #[track_caller]
    fn fail(&self, line: &str, status: i32) -> String {
        let run = self.run(line);
        assert_eq!((run.status, &*run.stdout), (status, ""), "{line}: {}", run.stderr);
        run.stderr
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{line} --json")).stdout).unwrap()
    }

    /// One key of each site that `list` gives.
    #[track_caller]
    fn listed(&self, arguments: &str, key: &str) -> Vec<Value> {
        let listing = self.json(&format!("list {arguments}"));
        listing["sites"].as_array().unwrap().iter().map(|site| site[key].clone()).collect()
    }
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}
