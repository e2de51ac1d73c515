//! Files that hold an array: `.npy`, a member of an `.npz`, or raw bytes.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use super::error::{ArrayError, Result};
use super::npy::{self, ArrayLayout};
use super::npz::{self, Npz};
use super::{Buffer, Element};

const RAW_ENDINGS: [&str; 2] = ["bin", "raw"];

impl Buffer {
    /// Reads an array that `numpy.save` wrote, or one of `numpy.savez`, which is named as in
    /// `x.npz:name` unless it is the only one. Whatever order the file has, the buffer is row-major
    /// and little-endian. Booleans become `u8`, and complex numbers pairs of floats.
    pub fn read_npy(path: impl AsRef<Path>) -> Result<Self> {
        let file = ArrayFile::open(path.as_ref(), None)?;
        let (element, shape) = (file.layout.element, file.layout.shape());
        file.load(element, shape)
    }

    /// The same from the bytes of an `.npy` file.
    pub fn from_npy(mut bytes: &[u8]) -> Result<Self> {
        let layout = ArrayLayout::read(&mut bytes)?;
        layout.check_length(bytes.len() as u64)?;
        let data = layout.read_data(bytes, layout.element)?;
        Ok(Self::shaped(layout.element, layout.shape(), data))
    }
}

/// An open file, of which only the header has been read.
pub(super) struct ArrayFile {
    pub layout: ArrayLayout,
    /// Whether the file does not tell its type.
    pub is_raw: bool,
    path: PathBuf,
    source: Source,
}

enum Source {
    /// At the start of the data.
    Stream(BufReader<File>),
    Member(Npz, usize),
}

impl ArrayFile {
    /// Whether there is such a file, or such an archive for `x.npz:name`.
    pub fn exists(path: &Path) -> bool {
        let (file, _) = split_member(path);
        file.exists() && !file.is_dir()
    }

    pub fn has_raw_ending(path: &Path) -> bool {
        has_ending(path, &RAW_ENDINGS)
    }

    /// A file that is none of NumPy's is an array of `raw`, if that is given.
    pub fn open(path: &Path, raw: Option<Element>) -> Result<Self> {
        Self::open_unnamed(path, raw).map_err(|error| error.within(path.display()))
    }

    fn open_unnamed(path: &Path, raw: Option<Element>) -> Result<Self> {
        let (name, member) = split_member(path);
        let mut file = BufReader::new(File::open(name)?);
        let metadata = file.get_ref().metadata()?;
        let length = metadata.is_file().then_some(metadata.len());
        let start = file.fill_buf()?;
        let is_archive = npz::is_archive(start) || member.is_some();
        let is_numpys =
            is_archive || start.starts_with(npy::MAGIC) || has_ending(name, &["npy", "npz"]);
        let raw = raw.filter(|_| !is_numpys);
        let (layout, source) = if is_archive {
            let mut archive = Npz::new(file)?;
            let index = archive.find(member)?;
            (archive.layout(index)?, Source::Member(archive, index))
        } else if !is_numpys && !Self::has_raw_ending(name) && is_text(start) {
            return Err(ArrayError::Text.into());
        } else if let Some(element) = raw {
            let length = length.ok_or(ArrayError::RawStream)?;
            (ArrayLayout::raw(element, length)?, Source::Stream(file))
        } else {
            let layout = ArrayLayout::read(&mut file)?;
            if let (Some(length), Ok(header)) = (length, file.stream_position()) {
                layout.check_length(length.saturating_sub(header))?;
            }
            (layout, Source::Stream(file))
        };
        Ok(Self { layout, is_raw: raw.is_some(), path: path.to_owned(), source })
    }

    /// The values as `element`, in a `shape` of as many elements as the file has.
    pub fn load(self, element: Element, shape: Vec<usize>) -> Result<Buffer> {
        let bytes = match self.source {
            Source::Stream(file) => self.layout.read_data(file, element),
            Source::Member(mut archive, index) => archive.read(index, element),
        };
        Ok(Buffer::shaped(element, shape, bytes.map_err(|e| e.within(self.path.display()))?))
    }
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|own| endings.iter().any(|end| own.eq_ignore_ascii_case(end)))
}

fn split_member(path: &Path) -> (&Path, Option<&str>) {
    let split = path.to_str().filter(|_| !path.exists()).and_then(|text| {
        let colon = text.to_ascii_lowercase().rfind(".npz:")? + ".npz".len();
        Some((Path::new(&text[..colon]), Some(&text[colon + 1..])))
    });
    split.unwrap_or((path, None))
}

fn is_text(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
    !start.is_empty() && start.iter().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
}
