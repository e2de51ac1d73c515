//! Writes a launch and its outcomes to a folder, whole or not at all.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Buffer, Launch, Outcome, Output, npy};
use crate::error::{Error, Result};
use crate::unfinished::{Unfinished, uninterrupted};

pub(crate) const LAUNCH_FILE: &str = "launch.toml";
/// Where the code is kept beside a saved launch.
pub(crate) const CUBIN_FILE: &str = "kernel.cubin";
const INPUTS: &str = "inputs";

fn array_name(position: usize) -> String {
    format!("arg{position}.npy")
}

impl Launch {
    /// Writes `launch.toml`, `inputs/argN.npy`, and `NAME/argN.npy` for each named outcome. They
    /// replace an earlier save; other files in the folder are left alone.
    pub(crate) fn save(&self, folder: &Path, outcomes: &[(&str, &Outcome)]) -> Result<()> {
        self.stage_and_move(folder, outcomes)
            .map_err(|error| Error::input(format!("cannot save to {}: {error}", folder.display())))
    }

    fn stage_and_move(&self, folder: &Path, outcomes: &[(&str, &Outcome)]) -> io::Result<()> {
        let folder = std::path::absolute(folder)?;
        let exists = folder.is_dir();
        // On the same file system, so that the files can be moved.
        let near = if exists { &folder } else { folder.parent().unwrap_or(&folder) };
        fs::create_dir_all(near)?;
        let (_unfinished, stage) = Unfinished::folder_in(near)?;
        let new = stage.path().join("new");
        self.write_arrays(&new.join(INPUTS), self.buffers().map(|(_, buffer)| buffer.bytes()))?;
        for (name, outcome) in outcomes {
            self.write_outcome(&new.join(name), outcome)?;
        }
        let text = self.to_toml(|position| format!("{INPUTS}/{}", array_name(position)))?;
        fs::write(new.join(LAUNCH_FILE), text)?;
        if !exists {
            return uninterrupted(|| fs::rename(new, folder));
        }

        let mut names: Vec<&str> = outcomes.iter().map(|(name, _)| *name).chain([INPUTS]).collect();
        names.iter().try_for_each(|name| check_replaceable(&folder.join(name)))?;
        if folder.join(LAUNCH_FILE).is_dir() {
            return Err(io::Error::other(format!("{LAUNCH_FILE} is a folder")));
        }
        // The launch file leaves first and comes last, so it never stands beside a mixture.
        names.push(LAUNCH_FILE);
        let old = names.iter().rev().map(|name| (folder.join(name), stage.path().join(name)));
        let mut moves: Vec<_> = old.filter(|(path, _)| path.exists()).collect();
        moves.extend(names.iter().map(|name| (new.join(name), folder.join(name))));
        uninterrupted(|| move_all_or_none(&moves))
    }

    pub(crate) fn write_outcome(&self, folder: &Path, outcome: &Outcome) -> io::Result<()> {
        self.write_arrays(folder, outcome.buffers.iter().map(|output| output.bytes.as_slice()))
    }

    /// The buffers that [`Self::write_outcome`] wrote.
    pub(crate) fn read_outcome(&self, folder: &Path) -> Result<Outcome> {
        let read = |(position, _)| Buffer::read_npy(folder.join(array_name(position)));
        let buffers = self.buffers().map(|buffer| Ok(Output::from(read(buffer)?.bytes().to_vec())));
        Ok(Outcome { buffers: buffers.collect::<Result<_>>()?, ..Outcome::default() })
    }

    fn write_arrays<'a>(
        &self,
        folder: &Path,
        contents: impl Iterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        self.buffers().zip(contents).try_for_each(|((position, like), bytes)| {
            npy::write(&folder.join(array_name(position)), like, bytes)
        })
    }
}

/// A folder of ours holds nothing but `argN.npy`. Any other is the user's.
fn check_replaceable(folder: &Path) -> io::Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        let number = name.to_str().and_then(|name| name.strip_prefix("arg")?.strip_suffix(".npy"));
        if number.is_none_or(|number| number.parse::<usize>().is_err()) {
            let path = entry.path();
            return Err(io::Error::other(format!(
                "{} is not from an earlier save, and would be lost",
                path.display()
            )));
        }
    }
    Ok(())
}

fn move_all_or_none(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let Some(((from, to), rest)) = moves.split_first() else { return Ok(()) };
    fs::rename(from, to)?;
    move_all_or_none(rest).or_else(|error| fs::rename(to, from).and(Err(error)))
}
