//! The text of source lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_CHARACTERS: usize = 160;

/// The folders in which to look.
pub struct Sources(pub Vec<PathBuf>);

impl Sources {
    /// `file` is the path that the compiler recorded. The longest end of it that is found counts.
    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        let parts: Vec<_> = Path::new(file).components().collect();
        let ends = (0..parts.len()).map(|start| PathBuf::from_iter(&parts[start..]));
        let mut paths = ends.flat_map(|end| self.0.iter().map(move |folder| folder.join(&end)));
        let file = File::open(paths.find(|path| path.is_file())?).ok()?;
        let mut lines = BufReader::new(file.take(MAX_FILE_BYTES)).split(b'\n');
        let bytes = lines.nth(line.checked_sub(1)? as usize)?.ok()?;
        let text = String::from_utf8_lossy(&bytes).replace(char::is_control, " ");
        Some(text.trim().chars().take(MAX_CHARACTERS).collect())
    }
}
