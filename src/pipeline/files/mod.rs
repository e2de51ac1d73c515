//! Reading inputs, and writing outputs whole or not at all.

mod attributes;
mod destination;
mod input;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use destination::{Destination, OutputFile};
pub use input::Input;
use rustix::fs::FallocateFlags;
use tempfile::NamedTempFile;

use super::{Note, NoteKind};
use crate::pipeline::error::{FileProblem, PipelineError, Result};
use crate::unfinished::Unfinished;

pub fn write_output(path: &Path, bytes: &[u8], like: Option<&Input>) -> Result<Vec<Note>> {
    write_with(path, like, bytes.len(), |out| out.write_all(bytes))
}

type Out<'f> = BufWriter<&'f File>;

pub(super) fn write_with(
    path: &Path,
    like: Option<&Input>,
    size: usize,
    fill: impl FnOnce(&mut Out) -> io::Result<()>,
) -> Result<Vec<Note>> {
    let stream = match destination(path, like)? {
        Destination::File(_) => return Staged::write(path, like, size, fill)?.commit(),
        Destination::Stream(file) => Ok(file),
        Destination::Pipe(pipe) => File::options().write(true).open(pipe),
    };
    stream.and_then(|file| buffered(&file, fill)).map_err(unwritable(path))?;
    Ok(Vec::new())
}

/// Whether the output can be [`Staged`]. It fails for one that would be refused.
pub(super) fn is_replaceable(path: &Path, like: &Input) -> Result<bool> {
    Ok(matches!(destination(path, Some(like))?, Destination::File(_)))
}

fn destination(path: &Path, like: Option<&Input>) -> Result<Destination> {
    Destination::of(path, like.and_then(Input::origin)).map_err(unwritable(path))
}

fn buffered(file: &File, fill: impl FnOnce(&mut Out) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out).and_then(|()| out.flush())
}

fn unwritable<E: Into<FileProblem>>(path: &Path) -> impl Fn(E) -> PipelineError {
    move |problem| PipelineError::Write { path: path.into(), problem: problem.into() }
}

/// A whole output under a temporary name. It is removed unless it is committed.
pub(super) struct Staged<'p> {
    path: &'p Path,
    target: PathBuf,
    losses: Vec<String>,
    temporary: NamedTempFile,
    _unfinished: Unfinished,
}

impl<'p> Staged<'p> {
    pub fn write(
        path: &'p Path,
        like: Option<&Input>,
        size: usize,
        fill: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> Result<Self> {
        match destination(path, like)? {
            Destination::File(target) => {
                Self::try_write(path, target, like, size, fill).map_err(unwritable(path))
            }
            _ => Err(unwritable(path)(FileProblem::Irregular)),
        }
    }

    fn try_write(
        path: &'p Path,
        target: OutputFile,
        like: Option<&Input>,
        size: usize,
        fill: impl FnOnce(&mut Out) -> io::Result<()>,
    ) -> io::Result<Self> {
        let like = like.and_then(Input::origin);
        let folder = target.path.parent().unwrap_or(&target.path);
        // Nobody else may open it before it has its own mode.
        let mode = if like.is_some() || target.old.is_some() { 0o600 } else { 0o666 };
        let create =
            |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
        let (_unfinished, temporary) = Unfinished::make(|| {
            tempfile::Builder::new().prefix(".unfuse-").make_in(folder, create)
        })?;
        // This saves a third of the time of writing. If it fails, the writing tells whether that matters.
        let _ =
            rustix::fs::fallocate(temporary.as_file(), FallocateFlags::KEEP_SIZE, 0, size as u64);
        buffered(temporary.as_file(), fill)?;
        let losses = attributes::hand_on(temporary.as_file(), &target, like)?;
        // A full disk may only show once the data is flushed, and must not cost the old file.
        if target.old.is_some() {
            temporary.as_file().sync_data()?;
        }
        Ok(Self { path, target: target.path, losses, temporary, _unfinished })
    }

    pub fn commit(self) -> Result<Vec<Note>> {
        let path = self.path;
        self.temporary.persist(&self.target).map_err(|failure| unwritable(path)(failure.error))?;
        let note = |loss| Note::new(NoteKind::OutputFile, format!("{} {loss}", path.display()));
        Ok(self.losses.iter().map(note).collect())
    }
}
