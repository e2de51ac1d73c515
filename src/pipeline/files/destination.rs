//! What the path of an output leads to, and whether that may be written.

use std::fs::{self, File, Metadata};
use std::io::IsTerminal;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;

use super::input::InputFile;
use crate::pipeline::error::FileProblem;

pub(super) enum Destination {
    /// A regular file, which is replaced by renaming.
    File(OutputFile),
    /// A device, or a descriptor of ours such as `/dev/stdout`.
    Stream(File),
    /// Opening it waits for a reader.
    Pipe(PathBuf),
}

pub(super) struct OutputFile {
    /// Past all symbolic links.
    pub path: PathBuf,
    pub old: Option<Metadata>,
}

impl Destination {
    pub fn of(path: &Path, like: Option<&InputFile>) -> Result<Self, FileProblem> {
        let path = follow_links(path)?;
        if let Some(descriptor) = own_descriptor(&path) {
            return Self::stream(duplicate(descriptor)?, like);
        }
        match fs::metadata(&path) {
            Ok(old) if old.is_file() => OutputFile { path, old: Some(old) }.unless_protected(like),
            Ok(old) if old.file_type().is_fifo() => Ok(Self::Pipe(path)),
            Ok(_) => {
                let device = File::options().write(true).custom_flags(libc::O_NOCTTY).open(path)?;
                Self::stream(device, like)
            }
            Err(_) => Ok(Self::File(OutputFile { path, old: None })),
        }
    }

    fn stream(file: File, like: Option<&InputFile>) -> Result<Self, FileProblem> {
        let metadata = file.metadata()?;
        if file.is_terminal() {
            Err(FileProblem::Terminal)
        } else if like.is_some_and(|input| input.is(&metadata)) {
            Err(FileProblem::LeadsToInput)
        } else {
            Ok(Self::Stream(file))
        }
    }
}

impl OutputFile {
    /// A rename heeds no permission of the file that it replaces. A read-only input is another
    /// matter: it makes its outputs read-only, and they must not stop the next run.
    fn unless_protected(self, like: Option<&InputFile>) -> Result<Destination, FileProblem> {
        let is_denied = rustix::fs::access(&self.path, Access::WRITE_OK) == Err(Errno::ACCESS);
        let is_protected = self.old.as_ref().is_some_and(|old| {
            let is_read_only = old.permissions().readonly();
            match like {
                Some(input) if input.is(old) => false,
                Some(input) if is_read_only => (input.metadata.mode() ^ old.mode()) & 0o777 != 0,
                _ => is_read_only || is_denied,
            }
        });
        match is_protected {
            true => Err(FileProblem::ReadOnly),
            false => Ok(Destination::File(self)),
        }
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet. It stops at
/// a descriptor: replacing the file behind one would lose what was written to it before and after.
fn follow_links(path: &Path) -> Result<PathBuf, FileProblem> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) if own_descriptor(&path).is_none() => {
                path.pop();
                path.push(target);
            }
            _ => return Ok(path),
        }
    }
    Err(FileProblem::TooManyLinks)
}

fn own_descriptor(path: &Path) -> Option<RawFd> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    let folder = fs::canonicalize(path.parent()?).ok()?;
    let is_folder = |name| fs::canonicalize(name).is_ok_and(|own| own == folder);
    ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"]
        .into_iter()
        .any(is_folder)
        .then_some(number)
}

/// The copy shares its position and its appending with the original, as a new opening would not.
#[expect(unsafe_code)]
fn duplicate(descriptor: RawFd) -> Result<File, FileProblem> {
    // SAFETY: any number may be asked about.
    let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFD) };
    // One that closes on `exec` was not handed to this process, but opened by it for other ends.
    if flags == -1 || flags & libc::FD_CLOEXEC != 0 {
        return Err(FileProblem::ClosedDescriptor(descriptor));
    }
    // SAFETY: it is open, and nothing in this crate closes an inherited descriptor.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into())
}
