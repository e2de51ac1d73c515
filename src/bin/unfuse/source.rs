//! The text of source lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_CHARACTERS: usize = 160;

/// The folders in which to look.
pub struct Sources(pub Vec<PathBuf>);

impl Sources {
    /// Those folders, the current one, and that of the file which was run.
    pub fn beside(file: &Path, mut folders: Vec<PathBuf>) -> Self {
        folders.extend([PathBuf::new(), file.with_file_name("")]);
        Self(folders)
    }

    /// `file` is the path that the compiler recorded. The longest end of it that is found counts.
    pub fn lines(&self, file: &str) -> Option<impl Iterator<Item = String> + use<>> {
        let parts: Vec<_> = Path::new(file).components().collect();
        let ends = (0..parts.len()).map(|start| PathBuf::from_iter(&parts[start..]));
        let mut paths = ends.flat_map(|end| self.0.iter().map(move |folder| folder.join(&end)));
        let file = File::open(paths.find(|path| path.is_file())?).ok()?;
        let lines = BufReader::new(file.take(MAX_FILE_BYTES)).split(b'\n').map_while(Result::ok);
        Some(lines.map(|bytes| {
            let text = String::from_utf8_lossy(&bytes)
                .replace('\t', "    ")
                .replace(char::is_control, " ");
            let indent = text.len() - text.trim_start_matches(' ').len();
            text.trim_end().chars().take(indent.min(MAX_CHARACTERS) + MAX_CHARACTERS).collect()
        }))
    }

    /// Without its indentation.
    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        Some(self.lines(file)?.nth(line.checked_sub(1)? as usize)?.trim().into())
    }
}
