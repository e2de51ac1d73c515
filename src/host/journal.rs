//! The files that a run changes, as they were before it, so that it leaves no trace.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::error::{HostError, Result};
use crate::unfinished::Unfinished;

/// As `shim/files.c` has them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// To write to what the path leads to.
    Content,
    /// To make or remove that name.
    Entry,
    /// To move it, or something onto it.
    Tree,
    /// It has just been made, under a name that was free.
    Made,
    /// To move it into a cache, where it stays.
    Cached,
}

impl Intent {
    pub fn of(kind: u8) -> Option<Self> {
        let kinds = [
            (b'c', Self::Content),
            (b'e', Self::Entry),
            (b't', Self::Tree),
            (b'm', Self::Made),
            (b'l', Self::Cached),
        ];
        kinds.into_iter().find_map(|(own, intent)| (own == kind).then_some(intent))
    }
}

enum Before {
    /// With whether all that may be below it is the program's too.
    Absent {
        is_tree: bool,
    },
    File {
        copy: PathBuf,
        metadata: Box<Metadata>,
    },
    Link(PathBuf),
    Folder(fs::Permissions),
}

#[derive(Default)]
struct Pages {
    /// Made when first needed. It outlives us if a file cannot be put back.
    copies: Option<PathBuf>,
    entries: Vec<(PathBuf, Before)>,
    seen: FxHashSet<PathBuf>,
    /// Of those, the ones that did not exist.
    new: FxHashSet<PathBuf>,
    has_cached: bool,
}

pub struct Journal {
    pages: Arc<Mutex<Pages>>,
    _on_interrupt: Unfinished,
}

fn lock(pages: &Mutex<Pages>) -> MutexGuard<'_, Pages> {
    pages.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Journal {
    pub fn new() -> Self {
        let pages = Arc::<Mutex<Pages>>::default();
        let shared = pages.clone();
        Self { pages, _on_interrupt: Unfinished::undone_by(move || drop(lock(&shared).restore())) }
    }

    pub fn note(&self, intent: Intent, path: &Path) -> Result<()> {
        let is_kernels = |path: &Path| {
            ["/dev", "/proc", "/sys"].iter().any(|own| path.starts_with(own))
                && !path.starts_with("/dev/shm")
        };
        let Some(path) =
            Some(path).filter(|path| !is_kernels(path)).and_then(|path| resolve(path, intent))
        else {
            return Ok(());
        };
        if is_kernels(&path) {
            return Ok(());
        } else if intent == Intent::Cached || is_bytecode_of_a_package(&path) {
            // An entry appears by a move.
            lock(&self.pages).has_cached |= matches!(intent, Intent::Cached | Intent::Tree);
            return Ok(());
        }
        lock(&self.pages).save(intent, &path).map_err(|error| HostError::Backup { path, error })
    }

    /// Whether the run has made or changed that file, of which [`Self::note`] was told before it.
    pub fn has_changed(&self, path: &Path) -> bool {
        let Some(path) = resolve(path, Intent::Content) else { return false };
        let (pages, now) = (lock(&self.pages), path.metadata());
        match pages.entries.iter().find(|(own, _)| *own == path) {
            Some((_, Before::File { metadata, .. })) => {
                now.is_ok_and(|now| !is_untouched(metadata, &now))
            }
            _ => now.is_ok(),
        }
    }

    /// The other files in the working folder that the run has made or changed, by their paths from there.
    pub fn written_beside(&self, known: &[PathBuf]) -> Vec<PathBuf> {
        let known = Vec::from_iter(known.iter().filter_map(|path| resolve(path, Intent::Content)));
        let (pages, here) = (lock(&self.pages), fs::canonicalize(".").unwrap_or_default());
        let files =
            pages.entries.iter().filter(|(path, _)| path.is_file() && !known.contains(path));
        files.filter_map(|(path, _)| Some(path.strip_prefix(&here).ok()?.into())).collect()
    }

    /// Whether the run has left something in a cache, which the next will find.
    pub fn has_cached(&self) -> bool {
        lock(&self.pages).has_cached
    }

    pub fn restore(&self) -> Result<()> {
        lock(&self.pages).restore()
    }
}

/// Python would compile all of a framework again in each run.
fn is_bytecode_of_a_package(path: &Path) -> bool {
    let mut names = path.iter().skip_while(|&name| name != "site-packages");
    names.any(|name| name == "__pycache__")
}

/// With no links in it but, unless content is meant, its last name. `None` if its folder is not there.
fn resolve(path: &Path, intent: Intent) -> Option<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MOST_LINKS {
        path = fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?);
        match fs::read_link(&path) {
            Ok(target) if intent == Intent::Content => path.set_file_name(target),
            _ => return Some(path),
        }
    }
    None
}

fn is_untouched(before: &Metadata, now: &Metadata) -> bool {
    let marks = |file: &Metadata| (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
    marks(before) == marks(now)
}

impl Pages {
    fn save(&mut self, intent: Intent, path: &Path) -> io::Result<()> {
        if path.ancestors().any(|own| self.new.contains(own) && own != path)
            && intent != Intent::Made
        {
            // Whatever is in a new folder is new.
            return self.save(Intent::Made, path);
        }
        let metadata = path.symlink_metadata().ok().filter(|_| intent != Intent::Made);
        if self.seen.insert(path.into()) {
            let before = match &metadata {
                None => Before::Absent { is_tree: matches!(intent, Intent::Tree | Intent::Made) },
                Some(file) if file.is_symlink() => Before::Link(fs::read_link(path)?),
                Some(file) if file.is_dir() => Before::Folder(file.permissions()),
                Some(file) if file.is_file() => {
                    Before::File { copy: self.copy(path)?, metadata: file.clone().into() }
                }
                Some(_) => return Ok(()),
            };
            self.new.extend(metadata.is_none().then(|| path.to_owned()));
            self.entries.push((path.into(), before));
        }
        if intent == Intent::Tree && metadata.is_some_and(|file| file.is_dir()) {
            fs::read_dir(path)?.try_for_each(|entry| self.save(intent, &entry?.path()))?;
        }
        Ok(())
    }

    fn copy(&mut self, path: &Path) -> io::Result<PathBuf> {
        use std::os::unix::fs::PermissionsExt;
        let folder = match &self.copies {
            Some(folder) => folder,
            None => {
                let mut builder = tempfile::Builder::new();
                builder.prefix("unfuse-originals-").permissions(fs::Permissions::from_mode(0o700));
                self.copies.insert(builder.tempdir()?.keep())
            }
        };
        // Under its own path, where its owner can find it if we are killed.
        let copy = folder.join(path.strip_prefix("/").unwrap_or(path));
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        fs::copy(path, &copy).map(|_| copy)
    }

    /// What is new goes first, the latest first, and then what was there comes back.
    fn restore(&mut self) -> Result<()> {
        let Self { copies, mut entries, .. } = std::mem::take(self);
        entries.reverse();
        entries.sort_by_key(|(_, before)| !matches!(before, Before::Absent { .. }));
        let failures = entries
            .into_iter()
            .filter_map(|(path, before)| put_back(&path, before).err().map(|error| (path, error)));
        // One failure does not keep the other files from coming back.
        if let Some((path, error)) = Vec::from_iter(failures).pop() {
            return Err(HostError::Restore { path, error, kept: copies.unwrap_or_default() });
        }
        copies.into_iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
        Ok(())
    }
}

fn put_back(path: &Path, before: Before) -> io::Result<()> {
    let now = path.symlink_metadata().ok();
    let clear = || match &now {
        None => fs::create_dir_all(path.parent().unwrap_or(path)),
        Some(file) if file.is_dir() => fs::remove_dir_all(path),
        Some(_) => fs::remove_file(path),
    };
    match (before, &now) {
        (Before::Absent { .. }, None) => Ok(()),
        // Another program may have put files into it meanwhile.
        (Before::Absent { is_tree: false }, Some(file)) if file.is_dir() => {
            match fs::remove_dir(path) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
                removed => removed,
            }
        }
        (Before::Absent { .. }, _) => clear(),
        (Before::Folder(mode), Some(file)) if file.is_dir() => match file.permissions() == mode {
            true => Ok(()),
            false => fs::set_permissions(path, mode),
        },
        (Before::Folder(mode), _) => clear()
            .and_then(|()| fs::create_dir(path))
            .and_then(|()| fs::set_permissions(path, mode)),
        (Before::Link(target), _) if fs::read_link(path).is_ok_and(|own| own == target) => Ok(()),
        (Before::Link(target), _) => clear().and_then(|()| symlink(target, path)),
        (Before::File { metadata, .. }, Some(file)) if is_untouched(&metadata, file) => Ok(()),
        (Before::File { copy, metadata }, now) => {
            // In place where it is still the same file, which keeps its owner and its other names.
            if now.as_ref().is_some_and(|file| file.is_file() && file.ino() == metadata.ino()) {
                io::copy(&mut File::open(copy)?, &mut File::create(path)?)?;
            } else {
                clear().and_then(|()| fs::copy(copy, path))?;
            }
            // Only its owner may, and its content is back either way.
            let _ = File::open(path).and_then(|file| file.set_modified(metadata.modified()?));
            Ok(())
        }
    }
}
