//! Reading inputs without copying them.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memmap2::Mmap;

use crate::pipeline::error::{FileProblem, PipelineError, Result};

/// The most that is read from a pipe or a device, which cannot be mapped.
const MAX_STREAM_BYTES: u64 = 1 << 30;

/// The bytes of a file, mapped into memory.
pub struct Input(Storage);

enum Storage {
    Mapped(Mmap, InputFile),
    Read(Vec<u8>),
}

/// The regular file that an input came from.
pub(super) struct InputFile {
    pub file: File,
    pub metadata: Metadata,
}

impl Input {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::load(path).map_err(|problem| PipelineError::Read { path: path.into(), problem })
    }

    fn load(path: &Path) -> Result<Self, FileProblem> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            // SAFETY: unfuse replaces files by renaming and never writes into one. Another process
            // that does so during the job is a risk that every tool which maps its input takes.
            #[expect(unsafe_code)]
            let map = unsafe { Mmap::map(&file) }?;
            return Ok(Self(Storage::Mapped(map, InputFile { file, metadata })));
        }
        let mut bytes = Vec::new();
        if file.take(MAX_STREAM_BYTES).read_to_end(&mut bytes)? as u64 == MAX_STREAM_BYTES {
            return Err(FileProblem::LongStream { limit: MAX_STREAM_BYTES });
        }
        Ok(Self(Storage::Read(bytes)))
    }

    /// Whether `path` is a name of the file that this was read from.
    pub fn is_at(&self, path: impl AsRef<Path>) -> bool {
        self.origin().is_some_and(|origin| fs::metadata(path).is_ok_and(|file| origin.is(&file)))
    }

    /// `None` for a pipe or a device, whose mode says nothing about its content.
    pub(super) fn origin(&self) -> Option<&InputFile> {
        match &self.0 {
            Storage::Mapped(_, origin) => Some(origin),
            Storage::Read(_) => None,
        }
    }
}

impl InputFile {
    pub fn is(&self, other: &Metadata) -> bool {
        (self.metadata.dev(), self.metadata.ino()) == (other.dev(), other.ino())
    }
}

impl Deref for Input {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Mapped(map, _) => map,
            Storage::Read(bytes) => bytes,
        }
    }
}
