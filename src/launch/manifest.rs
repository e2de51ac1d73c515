//! The record of what a save wrote, which proves to the next one what it may replace.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::error::SaveError;
use super::file::MAX_FILE_BYTES;

/// In the format of `sha256sum`, after [`HEADING`].
pub(super) const MANIFEST_FILE: &str = "saved.sha256";
const HEADING: &str = "# unfuse wrote these files, and replaces only those that are unchanged.\n";
/// A buffer takes a short line in the launch file, and three long ones here.
const MAX_BYTES: u64 = 16 * MAX_FILE_BYTES;

/// Checksums by file name.
#[derive(Default)]
pub(super) struct Manifest(HashMap<String, String>);

impl Manifest {
    /// Records `names`, and repeats what this one says of a file that `stays`.
    pub fn write_next(
        &self,
        folder: &Path,
        names: &[String],
        stays: Option<&str>,
    ) -> io::Result<()> {
        let mut text = HEADING.to_owned();
        if let Some((name, recorded)) = stays.and_then(|name| self.0.get_key_value(name)) {
            text += &format!("{recorded}  {name}\n");
        }
        for name in names {
            text += &format!("{}  {name}\n", checksum(&folder.join(name))?);
        }
        fs::write(folder.join(MANIFEST_FILE), text)
    }

    /// Empty if the folder has none. Fails if a file of the user's has its name.
    pub fn read(folder: &Path) -> Result<Self, SaveError> {
        let path = folder.join(MANIFEST_FILE);
        let Ok(metadata) = path.symlink_metadata() else { return Ok(Self::default()) };
        let mut text = Vec::new();
        if metadata.is_file() {
            File::open(&path)?.take(MAX_BYTES).read_to_end(&mut text)?;
        }
        match String::from_utf8_lossy(&text).strip_prefix(HEADING) {
            Some(text) => {
                let entries = text.lines().filter_map(|line| line.split_once("  "));
                Ok(Self(entries.map(|(sum, name)| (name.into(), sum.into())).collect()))
            }
            None => Err(SaveError::ForeignManifest(path)),
        }
    }

    pub fn check_unchanged(&self, folder: &Path, name: &str) -> Result<(), SaveError> {
        let path = folder.join(name);
        let Some(recorded) = self.0.get(name) else {
            return Err(SaveError::Unrecorded(path));
        };
        if path.symlink_metadata()?.is_file() && checksum(&path)? == *recorded {
            return Ok(());
        }
        Err(SaveError::Changed(path))
    }
}

fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let piece @ [_, ..] = file.fill_buf()? {
        hash.update(piece);
        let length = piece.len();
        file.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}
