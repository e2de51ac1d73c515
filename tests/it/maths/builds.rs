//! One source of `cubins/math`, compiled and split in each of the ways that the tests compare.

use std::path::{Path, PathBuf};
use std::process::Command;

use unfuse::{Keep, Selection, SplitOptions};

use crate::files::{fixture_path, read};

pub struct Builds {
    /// With line tables.
    pub original: Vec<u8>,
    /// By `-fmad=false`.
    pub reference: Vec<u8>,
    pub split: Vec<u8>,
    /// What ptxas makes of the split PTX.
    pub from_split_ptx: Vec<u8>,
}

/// A toolkit's `bin` folder, or none for the one on `PATH`.
#[derive(Default)]
pub struct Toolkit(pub PathBuf);

impl Toolkit {
    pub fn all() -> Vec<Self> {
        let folders = std::env::var_os("UNFUSE_TOOLKITS").unwrap_or_default();
        std::env::split_paths(&folders).map(Self).collect()
    }

    pub fn has(&self, arch: &str) -> bool {
        let list = Command::new(self.0.join("nvcc")).arg("--list-gpu-code").output().unwrap();
        String::from_utf8(list.stdout).unwrap().lines().any(|line| line == arch)
    }

    pub fn build(&self, source: &str, flags: &str, arch: &str) -> Builds {
        let folder = tempfile::tempdir().unwrap();
        let (ptx, cubin) = (folder.path().join("k.ptx"), folder.path().join("k.cubin"));
        let run = |tool: &str, flags: &str, input: &Path, output: &Path| {
            let mut command = Command::new(self.0.join(tool));
            command.args(["-arch", arch]).args(flags.split_whitespace());
            let status = command.arg(input).arg("-o").arg(output).status();
            assert!(status.expect("the toolkit is there").success(), "{command:?}");
            read(output)
        };
        let compile = |flag| {
            let flags = format!("-w -Wno-deprecated-gpu-targets -ptx {flags} {flag}");
            (
                run("nvcc", &flags, &fixture_path("math").join(source), &ptx),
                run("ptxas", flag, &ptx, &cubin),
            )
        };
        let ((_, reference), (text, original)) = (compile("-fmad=false"), compile("-lineinfo"));
        std::fs::write(&ptx, split(&text)).unwrap();
        let from_split_ptx = run("ptxas", "", &ptx, &cubin);
        Builds { split: split(&original), original, reference, from_split_ptx }
    }
}

fn split(input: &[u8]) -> Vec<u8> {
    unfuse::split(input, &SplitOptions::new(Selection::default())).unwrap().bytes
}

pub fn every_site() -> Selection {
    let mut selection = Selection::default();
    selection.keep = vec![Keep::None];
    selection
}
