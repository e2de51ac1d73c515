//! Reading inputs without copying them, and writing outputs whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::unfinished::Unfinished;

/// The most that is read from a pipe or a device, which cannot be mapped.
const MAX_STREAM_BYTES: u64 = 1 << 30;

/// The bytes of a file, mapped into memory.
pub struct Input {
    content: Content,
    /// `None` for a pipe or a device, whose mode says nothing about its content.
    permissions: Option<Permissions>,
}

enum Content {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Input {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::load(path).map_err(|e| Error::input(format!("cannot read {}: {e}", path.display())))
    }

    fn load(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            // SAFETY: unfuse replaces files by renaming and never writes into one. Another process
            // that does so during the job is a risk that every tool which maps its input takes.
            #[expect(unsafe_code)]
            let map = unsafe { Mmap::map(&file) }?;
            let permissions = Some(metadata.permissions());
            return Ok(Self { content: Content::Mapped(map), permissions });
        }
        let mut bytes = Vec::new();
        if file.take(MAX_STREAM_BYTES).read_to_end(&mut bytes)? as u64 == MAX_STREAM_BYTES {
            return Err(io::Error::other("a stream must be under 1 GiB; save it as a file first"));
        }
        Ok(Self { content: Content::Read(bytes), permissions: None })
    }
}

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.content {
            Content::Mapped(map) => map,
            Content::Read(bytes) => bytes,
        }
    }
}

/// Writes `path` whole or not at all, through symbolic links, with the file mode of `like` if
/// one is given.
pub fn write_output<'a>(
    path: impl AsRef<Path>,
    bytes: &[u8],
    like: impl Into<Option<&'a Input>>,
) -> Result<()> {
    write_with(path.as_ref(), like.into(), |out| out.write_all(bytes))
}

type Out<'f> = BufWriter<&'f File>;

pub(super) fn write_with(
    path: &Path,
    like: Option<&Input>,
    fill: impl FnOnce(&mut Out) -> io::Result<()>,
) -> Result<()> {
    match is_replaceable(path) {
        true => Staged::write(path, like, fill)?.commit(),
        false => {
            File::create(path).and_then(|file| buffered(&file, fill)).map_err(unwritable(path))
        }
    }
}

/// Renaming over /dev/null or a pipe would replace it.
pub(super) fn is_replaceable(path: &Path) -> bool {
    !fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

fn buffered(file: &File, fill: impl FnOnce(&mut Out) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out).and_then(|()| out.flush())
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::input(format!("cannot write {}: {error}", path.display()))
}

/// A whole output under a temporary name. It is removed unless it is committed.
pub(super) struct Staged<'p> {
    path: &'p Path,
    target: PathBuf,
    temporary: NamedTempFile,
    _unfinished: Unfinished,
}

impl<'p> Staged<'p> {
    pub fn write(
        path: &'p Path,
        like: Option<&Input>,
        fill: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> Result<Self> {
        Self::try_write(path, like, fill).map_err(unwritable(path))
    }

    fn try_write(
        path: &'p Path,
        like: Option<&Input>,
        fill: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> io::Result<Self> {
        let target = follow_links(path)?;
        let folder = target.parent().unwrap_or(&target);
        let (_unfinished, temporary) = Unfinished::make(|| {
            tempfile::Builder::new()
                .prefix(".unfuse-")
                .make_in(folder, |path| File::create_new(path))
        })?;
        buffered(temporary.as_file(), fill)?;
        if let Some(permissions) = like.and_then(|input| input.permissions.as_ref()) {
            temporary.as_file().set_permissions(permissions.clone())?;
        }
        // A full disk may only show once the data is flushed, and must not cost the old file.
        if target.exists() {
            temporary.as_file().sync_data()?;
        }
        Ok(Self { path, target, temporary, _unfinished })
    }

    pub fn commit(self) -> Result<()> {
        let persisted = self.temporary.persist(&self.target);
        persisted.map(drop).map_err(|failure| unwritable(self.path)(failure.error))
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
