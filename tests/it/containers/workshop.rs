//! A scratch folder to run shell commands in.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;
use unfuse::Selection;

use crate::files::{fixture_path, read};

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        read(&self.path(name))
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Runs a script with `unfuse` and the folder's `bin` on `PATH`, and the fixtures in `$F`.
    pub fn attempt(&self, script: &str) -> Output {
        let built = Path::new(env!("CARGO_BIN_EXE_unfuse")).parent().unwrap();
        let path = std::env::var("PATH").unwrap();
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.0)
            .env("PATH", format!("{}:{}:{path}", built.display(), self.path("bin").display()))
            .env("F", fixture_path("containers"))
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .env_remove("UNFUSE_CACHE_MB")
            .env_remove("UNFUSE_FLAGS")
            .output()
            .unwrap()
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        let output = self.attempt(script);
        assert!(output.status.success(), "{script}\n{}", text(&output.stderr));
        output
    }

    /// Checks that a script ends with `code` and names `cause`.
    #[track_caller]
    pub fn fails(&self, script: &str, code: i32, cause: &str) {
        let Output { status, stderr, .. } = self.attempt(script);
        assert_eq!(status.code(), Some(code), "{script}\n{}", text(&stderr));
        assert!(text(&stderr).contains(cause), "{script}\n{}", text(&stderr));
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn ffma_count(file: &[u8]) -> usize {
    unfuse::list(file, &Selection::default()).unwrap().len()
}
