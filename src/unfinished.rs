//! The temporary files and folders that an interrupt must not leave behind.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use tempfile::TempDir;

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a handler of interrupts: removes the temporary files of outputs that are being written,
/// and calls `exit` before another can be made.
pub fn remove_unfinished_outputs(exit: impl FnOnce()) {
    let paths = paths();
    for path in paths.iter() {
        // Already renamed into place, if it is gone.
        let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
    exit();
}

/// Makes an interrupt wait until `job` is done.
pub fn uninterrupted<T>(job: impl FnOnce() -> T) -> T {
    let _held = paths();
    job()
}

/// While it lives, an interrupt removes its path.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn make<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut paths = paths();
        let temporary = make()?;
        paths.push(temporary.as_ref().to_owned());
        Ok((Self(temporary.as_ref().to_owned()), temporary))
    }

    pub fn folder_in(parent: &Path) -> io::Result<(Self, TempDir)> {
        Self::make(|| tempfile::Builder::new().prefix(".unfuse-").tempdir_in(parent))
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        paths().retain(|other| *other != self.0);
    }
}
