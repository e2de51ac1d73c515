//! `compare`, `bisect` and `hardware-check`, through the command.

mod arrays;
mod bisecting;
mod commands;
mod comparing;
pub mod gpu;
mod launches;
mod pointers;
mod recompiling;
mod saving;
mod truth;
mod verdicts;

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::Value;
use tempfile::TempDir;
use unfuse::launch::Buffer;

use crate::files::{fixture, fixture_path};

const CASES: [&str; 8] = [
    "double_word",
    "mirror_stencil",
    "range_edges",
    "scaled_max",
    "serial_dot",
    "sqrt_negative",
    "veltkamp_call",
    "wanted_residual",
];

fn unfuse(subcommand: &str, input: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
    command.arg(subcommand).arg(input.as_ref());
    command
}

fn json(command: &mut Command) -> Value {
    serde_json::from_slice(&command.arg("--json").assert().success().get_output().stdout).unwrap()
}

fn stdout(run: Assert) -> String {
    String::from_utf8(run.get_output().stdout.clone()).unwrap()
}

fn stderr(run: Assert) -> String {
    String::from_utf8(run.get_output().stderr.clone()).unwrap()
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// A kernel of `cubins/src/cases`, whose results a model on the host worked out. Its commands run
/// in a folder of its own, which holds `in.npy`, `fused.npy` and `split.npy`.
struct Case {
    name: &'static str,
    facts: Value,
    folder: TempDir,
}

impl Case {
    fn new(name: &'static str) -> Self {
        let facts = serde_json::from_slice(&fixture(&format!("src/cases/{name}.json"))).unwrap();
        let case = Self { name, facts, folder: TempDir::new().unwrap() };
        for key in ["in", "fused", "split"] {
            let (size, count) = (case.size(), case.bits(key).len());
            let header =
                format!("{{'descr':'<f{size}','fortran_order':False,'shape':({count},)}}\n");
            let parts = [
                b"\x93NUMPY\x01\x00",
                &[header.len() as u8, 0][..],
                header.as_bytes(),
                &case.bytes(key),
            ];
            std::fs::write(case.path(&format!("{key}.npy")), parts.concat()).unwrap();
        }
        case
    }

    fn size(&self) -> usize {
        if self.facts["dtype"] == "f64" { 8 } else { 4 }
    }

    fn bits(&self, key: &str) -> Vec<u64> {
        let parse = |value: &Value| u64::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap();
        self.facts[key].as_array().unwrap().iter().map(parse).collect()
    }

    fn bytes(&self, key: &str) -> Vec<u8> {
        self.bits(key).iter().flat_map(|bits| bits.to_le_bytes()[..self.size()].to_vec()).collect()
    }

    fn differing(&self) -> usize {
        self.bits("fused").iter().zip(self.bits("split")).filter(|(a, b)| *a != b).count()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn cubin(&self, arch: &str) -> PathBuf {
        fixture_path(&format!("{arch}/{}.cubin", self.name))
    }

    /// On the emulator and sm_70.
    fn command(&self, subcommand: &str) -> Command {
        self.command_on(subcommand, &self.cubin("sm_70"), "cpu")
    }

    fn command_on(&self, subcommand: &str, input: &Path, device: &str) -> Command {
        let Self { facts, .. } = self;
        let mut command = unfuse(subcommand, input);
        command.current_dir(self.folder.path()).args(["--device", device]);
        command.args(["--grid=1", "--block=32", "--arg=in.npy"]);
        command.arg(format!("--arg=f{}[{}]", 8 * self.size(), facts["out_len"]));
        command.arg(format!("--arg=i32:{}", facts["n"]));
        command
    }

    #[track_caller]
    fn assert_saved_in(&self, folder: &str) {
        for variant in ["fused", "split"] {
            let saved =
                Buffer::read_npy(self.path(&format!("{folder}/{variant}/arg1.npy"))).unwrap();
            assert_eq!(saved.bytes(), self.bytes(variant), "{} {variant}", self.name);
        }
    }
}
