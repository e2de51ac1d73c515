//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::Element;
use super::npy::{self, Layout};
use crate::error::{Error, Result};

const ENDING: &str = ".npy";
/// How many names an error lists.
const LISTED: usize = 12;

/// An archive starts with a member or, if it has none, with its end.
pub(super) fn is_archive(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

pub(super) struct Archive(ZipArchive<BufReader<File>>);

impl Archive {
    pub fn new(file: BufReader<File>) -> Result<Self> {
        ZipArchive::new(file).map(Self).map_err(damaged)
    }

    /// The bytes of every array, by name.
    pub fn read_all(path: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut archive = Self::new(BufReader::new(File::open(path).map_err(Error::input)?))?;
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
    pub fn find(&self, wanted: Option<&str>) -> Result<usize> {
        let arrays = self.arrays();
        let problem = match (wanted, &arrays[..]) {
            (_, []) => return Err(Error::input("it is a zip archive with no NumPy array in it")),
            (None, [(only, _)]) => return Ok(*only),
            (None, [(_, first), ..]) => {
                format!("it holds several arrays; name one after a colon, as in x.npz:{first}")
            }
            (Some(wanted), _) => {
                let names = [Some(wanted), wanted.strip_suffix(ENDING)];
                match arrays.iter().find(|(_, name)| names.contains(&Some(name))) {
                    Some((index, _)) => return Ok(*index),
                    None => format!("it holds no array `{wanted}`"),
                }
            }
        };
        let names: Vec<_> = arrays.iter().take(LISTED).map(|(_, name)| name.as_str()).collect();
        let more = if arrays.len() > LISTED { " and more" } else { "" };
        Err(Error::input(format!("{problem}; its arrays are {}{more}", names.join(", "))))
    }

    pub fn layout(&mut self, index: usize) -> Result<Layout> {
        self.open(index).map(|(layout, _)| layout)
    }

    pub fn read(&mut self, index: usize, element: Element) -> Result<Vec<u8>> {
        let (layout, data) = self.open(index)?;
        layout.read_data(BufReader::new(data), element)
    }

    fn open(&mut self, index: usize) -> Result<(Layout, impl Read)> {
        let member = self.0.by_index(index).map_err(damaged)?;
        let length = member.size();
        let mut member = member.take(length);
        let layout = Layout::read(&mut member)?;
        layout.check_length(member.limit())?;
        // Only a read past the end tests the checksum.
        Ok((layout, member.into_inner()))
    }
}

fn damaged(error: zip::result::ZipError) -> Error {
    Error::input(format!("it is no readable .npz archive: {error}"))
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
