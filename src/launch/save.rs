//! Writes a launch and its outcomes to a folder, whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::error::{LaunchError, Result, SaveError};
use super::manifest::{MANIFEST_FILE, Manifest};
use super::npz::{self, Npz};
use super::{Argument, Buffer, Element, Launch, Outcome, Output, npy};
use crate::unfinished::{Unfinished, uninterrupted};

pub(crate) const LAUNCH_FILE: &str = "launch.toml";
/// Where the code is kept beside a saved launch.
pub(crate) const CUBIN_FILE: &str = "kernel.cubin";
const INPUTS: &str = "inputs";
const VARIABLES_FILE: &str = "variables.npz";

fn argument_name(position: usize) -> String {
    format!("arg{position}.npy")
}

fn symbol_name(position: usize) -> String {
    format!("symbol{position}.npy")
}

/// Whether a save could give a file of its arrays that name.
fn is_array_name(name: &str) -> bool {
    let digits = name.trim_matches(|c: char| !c.is_ascii_digit());
    name == VARIABLES_FILE
        || digits.parse().is_ok_and(|n| name == argument_name(n) || name == symbol_name(n))
}

impl Launch {
    /// Fails if saving a comparison to `folder` would be refused, so that no long run is wasted.
    pub fn check_save(folder: impl AsRef<Path>) -> Result<()> {
        let check = |folder: &Path| {
            let folder = std::path::absolute(folder)?;
            replaceable(&folder, &["fused", "split"])?;
            let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
            Ok(Unfinished::folder_in(nearest).map(drop)?)
        };
        check(folder.as_ref()).map_err(|error| cannot_save(folder.as_ref(), error))
    }

    /// Writes `launch.toml`, the inputs, and a folder for each named outcome. They replace an
    /// earlier save, and nothing else.
    pub(crate) fn save(&self, folder: &Path, outcomes: &[(&str, &Outcome)]) -> Result<()> {
        self.stage_and_move(folder, outcomes).map_err(|error| cannot_save(folder, error))
    }

    fn stage_and_move(
        &self,
        folder: &Path,
        outcomes: &[(&str, &Outcome)],
    ) -> Result<(), SaveError> {
        let folder = std::path::absolute(folder)?;
        let exists = folder.is_dir();
        // On the same file system, so that the files can be moved.
        let near = if exists { &folder } else { folder.parent().unwrap_or(&folder) };
        fs::create_dir_all(near)?;
        let (_unfinished, stage) = Unfinished::folder_in(near)?;
        let new = stage.path().join("new");
        fs::create_dir(&new)?;
        self.write(&new)?;
        for (name, outcome) in outcomes {
            self.write_outcome(&new.join(name), outcome)?;
        }
        let outcomes: Vec<_> = outcomes.iter().map(|(name, _)| *name).collect();
        let mut written = named_as_saved(&new, &outcomes)?;
        Manifest::write(&new, &written)?;
        let old = replaceable(&folder, &outcomes)?;
        if !exists {
            return Ok(uninterrupted(|| fs::rename(new, folder))?);
        }

        // The launch file leaves first and comes last, so it never stands beside a mixture.
        written.insert(0, MANIFEST_FILE.into());
        let leaving = old.iter().rev().enumerate();
        let leaving =
            leaving.map(|(n, name)| (folder.join(name), stage.path().join(n.to_string())));
        let coming = written.iter().map(|name| (new.join(name), folder.join(name)));
        let moves: Vec<_> = leaving.chain(coming).collect();
        Ok(uninterrupted(|| move_all_or_none(&moves))?)
    }

    /// Writes `launch.toml` and the inputs to an empty folder.
    fn write(&self, folder: &Path) -> io::Result<()> {
        let inputs = folder.join(INPUTS);
        self.write_arrays(&inputs, self.buffers().map(|(_, buffer)| buffer.bytes()))?;
        for (position, symbol) in self.symbols.iter().enumerate() {
            if let Argument::Buffer(buffer) = &symbol.content {
                write_array(&inputs.join(symbol_name(position)), buffer, buffer.bytes())?;
            }
        }
        let path = |name: String| format!("{INPUTS}/{name}");
        let text = self.to_toml(|n| path(argument_name(n)), |n| path(symbol_name(n)))?;
        fs::write(folder.join(LAUNCH_FILE), text)
    }

    fn write_outcome(&self, folder: &Path, outcome: &Outcome) -> io::Result<()> {
        self.write_arrays(folder, outcome.buffers.iter().map(|output| output.bytes.as_slice()))?;
        if outcome.variables.is_empty() {
            return Ok(());
        }
        let arrays = outcome.variables.iter().map(|(name, bytes)| {
            let element = match self.symbols.iter().find(|symbol| symbol.name == *name) {
                Some(super::Symbol { content: Argument::Buffer(given), .. })
                    if bytes.len().is_multiple_of(given.element().size()) =>
                {
                    given.element()
                }
                _ => Element::U8,
            };
            (name.as_str(), element, bytes.as_slice())
        });
        npz::write(&folder.join(VARIABLES_FILE), arrays)
    }

    /// The buffers and variables of an outcome that [`Self::save`] wrote.
    pub(crate) fn read_outcome(&self, folder: &Path) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        for (position, input) in self.buffers() {
            let path = folder.join(argument_name(position));
            let buffer = Buffer::read_npy(&path)?;
            let (found, wanted) = (buffer.bytes().len(), input.bytes().len());
            if found != wanted {
                return Err(LaunchError::OtherResultSize { found, wanted }.within(path.display()));
            }
            outcome.buffers.push(Output::from(buffer.into_bytes()));
        }
        let path = folder.join(VARIABLES_FILE);
        if path.exists() {
            outcome.variables = Npz::read_all(&path).map_err(|e| e.within(path.display()))?;
        }
        Ok(outcome)
    }

    fn write_arrays<'a>(
        &self,
        folder: &Path,
        contents: impl Iterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        fs::create_dir(folder)?;
        self.buffers().zip(contents).try_for_each(|((position, like), bytes)| {
            write_array(&folder.join(argument_name(position)), like, bytes)
        })
    }
}

fn write_array(path: &Path, like: &Buffer, bytes: &[u8]) -> io::Result<()> {
    npy::write(File::create(path)?, like.element(), like.shape(), bytes)
}

fn cannot_save(folder: &Path, error: SaveError) -> LaunchError {
    LaunchError::Save { folder: folder.into(), error }
}

/// What lies in `folder` under a name that a save with those outcomes might use, the launch file last.
fn named_as_saved(folder: &Path, outcomes: &[&str]) -> Result<Vec<String>, SaveError> {
    let mut names = Vec::new();
    for part in outcomes.iter().chain([&INPUTS]) {
        let path = folder.join(part);
        if !has_folder(&path)? {
            continue;
        }
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            let name = name.to_str().filter(|name| is_array_name(name));
            names.extend(name.map(|name| format!("{part}/{name}")));
        }
    }
    names.sort();
    names.extend(folder.join(LAUNCH_FILE).symlink_metadata().map(|_| LAUNCH_FILE.into()));
    Ok(names)
}

/// Fails if something else is there.
fn has_folder(path: &Path) -> Result<bool, SaveError> {
    match path.is_dir() {
        false if path.symlink_metadata().is_ok() => Err(SaveError::NoFolder(path.into())),
        is_folder => Ok(is_folder),
    }
}

/// The files of an earlier save, the launch file last. Fails if any other is in the way, or would
/// pass for a part of the new save.
fn replaceable(folder: &Path, outcomes: &[&str]) -> Result<Vec<String>, SaveError> {
    if !has_folder(folder)? {
        return Ok(Vec::new());
    }
    let manifest = Manifest::read(folder)?;
    let mut names = named_as_saved(folder, outcomes)?;
    names.iter().try_for_each(|name| manifest.check_unchanged(folder, name))?;
    if folder.join(MANIFEST_FILE).exists() {
        names.insert(0, MANIFEST_FILE.into());
    }
    Ok(names)
}

fn move_all_or_none(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let Some(((from, to), rest)) = moves.split_first() else { return Ok(()) };
    to.parent().filter(|parent| !parent.exists()).map_or(Ok(()), fs::create_dir)?;
    fs::rename(from, to)?;
    move_all_or_none(rest).or_else(|error| fs::rename(to, from).and(Err(error)))
}
