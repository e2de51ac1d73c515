//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Element;
use super::error::{ArrayError, Result};
use super::npy::{self, ArrayLayout};

const ENDING: &str = ".npy";

/// An archive starts with a member or, if it has none, with its end.
pub(super) fn is_archive(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

pub(super) struct Npz(ZipArchive<BufReader<File>>);

impl Npz {
    pub fn new(file: BufReader<File>) -> Result<Self> {
        Ok(Self(ZipArchive::new(file).map_err(|error| ArrayError::DamagedArchive(error.into()))?))
    }

    /// The bytes of every array, by name.
    pub fn read_all(path: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut archive = Self::new(BufReader::new(File::open(path)?))?;
        let arrays = archive.arrays().into_iter().map(|(index, name)| {
            let (layout, data) = archive.open(index)?;
            Ok((name, layout.read_data(data, layout.element)?))
        });
        arrays.collect()
    }

    /// Each array's index and name.
    fn arrays(&self) -> Vec<(usize, String)> {
        let names = self.0.file_names().enumerate();
        names.filter_map(|(n, name)| Some((n, name.ok()?.strip_suffix(ENDING)?.into()))).collect()
    }

    /// The index of the array of that name, or of the only one.
    pub fn find(&self, wanted: Option<&str>) -> Result<usize, ArrayError> {
        let arrays = self.arrays();
        let names = || arrays.iter().map(|(_, name)| name.clone()).collect();
        match (wanted, &arrays[..]) {
            (_, []) => Err(ArrayError::EmptyArchive),
            (None, [(only, _)]) => Ok(*only),
            (None, _) => Err(ArrayError::SeveralArrays { arrays: names() }),
            (Some(wanted), _) => {
                let spellings = [Some(wanted), wanted.strip_suffix(ENDING)];
                let found = arrays.iter().find(|(_, name)| spellings.contains(&Some(name)));
                let missing = || ArrayError::NoSuchArray { wanted: wanted.into(), arrays: names() };
                found.map(|(index, _)| *index).ok_or_else(missing)
            }
        }
    }

    pub fn layout(&mut self, index: usize) -> Result<ArrayLayout> {
        self.open(index).map(|(layout, _)| layout)
    }

    pub fn read(&mut self, index: usize, element: Element) -> Result<Vec<u8>> {
        let (layout, data) = self.open(index)?;
        layout.read_data(BufReader::new(data), element)
    }

    fn open(&mut self, index: usize) -> Result<(ArrayLayout, impl Read)> {
        let member =
            self.0.by_index(index).map_err(|error| ArrayError::DamagedArchive(error.into()))?;
        let length = member.size();
        let mut member = member.take(length);
        let layout = ArrayLayout::read(&mut member)?;
        layout.check_length(member.limit())?;
        // Only a read past the end tests the checksum.
        Ok((layout, member.into_inner()))
    }
}

/// Writes named one-dimensional arrays.
pub(super) fn write<'a>(
    path: &Path,
    arrays: impl Iterator<Item = (&'a str, Element, &'a [u8])>,
) -> io::Result<()> {
    let mut archive = ZipWriter::new(BufWriter::new(File::create(path)?));
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, element, bytes) in arrays {
        archive.start_file(format!("{name}{ENDING}"), options)?;
        npy::write(&mut archive, element, &[bytes.len() / element.size()], bytes)?;
    }
    archive.finish()?.flush()
}
