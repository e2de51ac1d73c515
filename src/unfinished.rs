//! The files and folders that an interrupt must not leave behind.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io, thread};

use tempfile::{Builder, TempDir};

struct Registry {
    leftovers: Vec<Leftover>,
    is_halted: bool,
}

#[derive(Clone)]
struct Undo(Arc<dyn Fn() + Send + Sync>);

impl PartialEq for Undo {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, PartialEq)]
enum Leftover {
    Changes(Undo),
    Temporary(PathBuf),
    /// A file that another program is to write, and its last change before that.
    Foreign(PathBuf, Option<Change>),
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { leftovers: Vec::new(), is_halted: false });

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn registry_unless_halted() -> MutexGuard<'static, Registry> {
    let registry = registry();
    if !registry.is_halted {
        return registry;
    }
    drop(registry);
    loop {
        thread::park();
    }
}

/// For a handler of interrupts that goes on to end the process: from now on, a job that would
/// start a compiler, or begin or finish an output, waits for ever instead.
pub fn halt_jobs() {
    registry().is_halted = true;
}

/// For a handler of interrupts: removes the temporary files of outputs that are being written,
/// and calls `exit` before another can be made.
pub fn remove_unfinished_outputs(exit: impl FnOnce()) {
    let registry = registry();
    registry.leftovers.iter().for_each(Leftover::remove);
    exit();
}

/// Makes an interrupt wait until `job` is done. The job must be short, and write no output by
/// way of this crate.
pub fn uninterrupted<T>(job: impl FnOnce() -> T) -> T {
    let _held = registry_unless_halted();
    job()
}

impl Leftover {
    /// What is gone already has been renamed into place.
    fn remove(&self) {
        let is_being_filled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
        match self {
            Self::Changes(Undo(undo)) => undo(),
            Self::Temporary(path) if path.is_dir() => {
                while fs::remove_dir_all(path).is_err_and(is_being_filled) {}
            }
            Self::Temporary(path) => drop(fs::remove_file(path)),
            Self::Foreign(path, before) => {
                if Change::last(path).is_some_and(|change| Some(change) != *before) {
                    let _ = fs::canonicalize(path).and_then(fs::remove_file);
                }
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Change {
    inode: u64,
    time: (i64, i64),
}

impl Change {
    /// `None` for what is no regular file.
    fn last(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some(Self { inode: file.ino(), time: (file.ctime(), file.ctime_nsec()) })
    }
}

/// While it lives, an interrupt removes its path.
pub struct Unfinished(Leftover);

impl Unfinished {
    pub fn make<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut registry = registry_unless_halted();
        let temporary = make()?;
        let leftover = Leftover::Temporary(temporary.as_ref().to_owned());
        registry.leftovers.push(leftover.clone());
        Ok((Self(leftover), temporary))
    }

    /// A file that another program is about to write. It is removed only if that has begun.
    pub fn foreign(path: &Path) -> Self {
        let leftover = Leftover::Foreign(path.to_owned(), Change::last(path));
        registry_unless_halted().leftovers.push(leftover.clone());
        Self(leftover)
    }

    /// Changes that `undo` takes back. It must write no output by way of this crate.
    pub fn undone_by(undo: impl Fn() + Send + Sync + 'static) -> Self {
        let leftover = Leftover::Changes(Undo(Arc::new(undo)));
        registry_unless_halted().leftovers.push(leftover.clone());
        Self(leftover)
    }

    pub fn was_written(&self) -> bool {
        matches!(&self.0, Leftover::Foreign(path, before) if Change::last(path) != *before)
    }
}

/// A folder that goes when it is dropped, or on an interrupt. Make the folders in it with
/// `create_dir`: `create_dir_all` would bring it back after an interrupt has removed it.
pub struct TemporaryFolder {
    /// First, so that it is gone before an interrupt forgets it.
    folder: TempDir,
    _unfinished: Unfinished,
}

impl TemporaryFolder {
    pub fn new(builder: &Builder, parent: &Path) -> io::Result<Self> {
        let (_unfinished, folder) = Unfinished::make(|| builder.tempdir_in(parent))?;
        Ok(Self { folder, _unfinished })
    }

    pub fn hidden_in(parent: &Path) -> io::Result<Self> {
        Self::new(Builder::new().prefix(".unfuse-"), parent)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        registry_unless_halted().leftovers.retain(|other| *other != self.0);
    }
}
