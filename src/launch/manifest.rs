//! The record of what a save wrote, which proves to the next one what it may replace.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::error::SaveError;

/// In the format of `sha256sum`, after [`HEADING`].
pub(super) const MANIFEST_FILE: &str = "saved.sha256";
const HEADING: &str = "# unfuse wrote these files, and replaces only those that are unchanged.\n";
const MAX_BYTES: u64 = 16 << 20;

/// Its lines, without the heading.
#[derive(Default)]
pub(super) struct Manifest(String);

impl Manifest {
    pub fn write(folder: &Path, names: &[String]) -> io::Result<()> {
        let mut text = HEADING.to_owned();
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
            Some(lines) => Ok(Self(lines.to_owned())),
            None => Err(SaveError::ForeignManifest(path)),
        }
    }

    pub fn check_unchanged(&self, folder: &Path, name: &str) -> Result<(), SaveError> {
        let path = folder.join(name);
        let mut entries = self.0.lines().filter_map(|line| line.split_once("  "));
        let Some((recorded, _)) = entries.find(|&(_, own)| own == name) else {
            return Err(SaveError::Unrecorded(path));
        };
        if path.symlink_metadata()?.is_file() && checksum(&path)? == recorded {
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
