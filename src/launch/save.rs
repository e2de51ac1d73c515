//! Writes a launch and its outcomes to a folder, whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::error::{LaunchError, Result, SaveError};
use super::file::MAX_FILE_BYTES;
use super::manifest::{MANIFEST_FILE, Manifest};
use super::npz::{self, Npz};
use super::pointer::first_repeated;
use super::{Argument, Buffer, Element, Launch, Outcome, Output, npy};
use crate::unfinished::{TemporaryFolder, uninterrupted};

pub(crate) const LAUNCH_FILE: &str = "launch.toml";
/// Where the code is kept beside a saved launch.
pub(crate) const CUBIN_FILE: &str = "kernel.cubin";
const INPUTS: &str = "inputs";
/// The folders for the outcomes of a comparison.
pub(crate) const VARIANTS: [&str; 2] = ["fused", "split"];
const TRUTH: &str = "truth";
const VARIABLES_FILE: &str = "variables.npz";

fn buffer_name(position: usize) -> String {
    format!("arg{position}.npy")
}

fn symbol_name(position: usize) -> String {
    format!("symbol{position}.npy")
}

/// Whether a save could give a file of its arrays that name.
fn is_array_name(name: &str) -> bool {
    let digits = name.trim_matches(|c: char| !c.is_ascii_digit());
    name == VARIABLES_FILE
        || digits.parse().is_ok_and(|n| name == buffer_name(n) || name == symbol_name(n))
}

/// The names in a folder that a save claims.
struct Claim<'a> {
    /// Those that hold arrays.
    folders: Vec<&'a str>,
    /// Without one, a [`CUBIN_FILE`] may well be the input, and stays.
    has_cubin: bool,
}

impl Launch {
    /// Fails if saving a launch to `folder`, with its cubin or with a comparison's results, would be
    /// refused, so that no long run is wasted.
    pub fn check_save(folder: impl AsRef<Path>) -> Result<()> {
        Claim::new(&[], true).check(folder.as_ref())
    }

    pub(crate) fn check_save_without_cubin(folder: &Path) -> Result<()> {
        Claim::new(&[], false).check(folder)
    }

    /// Writes `launch.toml`, `kernel.cubin` and the inputs.
    pub(crate) fn save_with_cubin(&self, folder: &Path, cubin: &[u8]) -> Result<()> {
        self.save(folder, Some(cubin), &[], &[])
    }

    /// Writes `launch.toml`, the inputs, the cubin, and a folder for each named outcome. They
    /// replace an earlier save, and nothing else. `truth` has the true content of each buffer, or of none.
    pub(crate) fn save(
        &self,
        folder: &Path,
        cubin: Option<&[u8]>,
        outcomes: &[(&str, &Outcome)],
        truth: &[Vec<f64>],
    ) -> Result<()> {
        self.check_readable()?;
        self.stage_and_move(folder, cubin, outcomes, truth)
            .map_err(|error| cannot_save(folder, error))
    }

    /// A launch that was built in memory may be one that [`Self::read`] would refuse.
    fn check_readable(&self) -> Result<()> {
        if let Some(name) = first_repeated(self.symbols.iter().map(|own| own.name.as_str())) {
            return Err(LaunchError::RepeatedSymbol { name: name.into() });
        }
        for (_, buffer) in self.buffers().chain(self.symbol_buffers()) {
            Buffer::size_of(buffer.element(), buffer.shape())?;
        }
        self.check_memory()
    }

    fn symbol_buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.symbols.iter().enumerate().filter_map(|(position, symbol)| match &symbol.content {
            Argument::Buffer(buffer) => Some((position, buffer)),
            Argument::Value(_) => None,
        })
    }

    fn stage_and_move(
        &self,
        folder: &Path,
        cubin: Option<&[u8]>,
        outcomes: &[(&str, &Outcome)],
        truth: &[Vec<f64>],
    ) -> Result<(), SaveError> {
        let path = |name: String| format!("{INPUTS}/{name}");
        let text = self.to_toml(|n| path(buffer_name(n)), |n| path(symbol_name(n)))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(SaveError::FileTooLarge { bytes: text.len() });
        }
        let folder = std::path::absolute(folder)?;
        let exists = folder.is_dir();
        // On the same file system, so that the files can be moved.
        let near = if exists { &folder } else { folder.parent().unwrap_or(&folder) };
        fs::create_dir_all(near)?;
        let stage = TemporaryFolder::hidden_in(near)?;
        let new = stage.path().join("new");
        fs::create_dir(&new)?;
        fs::write(new.join(LAUNCH_FILE), text)?;
        cubin.map_or(Ok(()), |cubin| fs::write(new.join(CUBIN_FILE), cubin))?;
        self.write_inputs(&new.join(INPUTS))?;
        for (name, outcome) in outcomes {
            self.write_outcome(&new.join(name), outcome)?;
        }
        for ((position, like), values) in self.buffers().zip(truth) {
            fs::create_dir_all(new.join(TRUTH))?;
            let file = File::create(new.join(TRUTH).join(buffer_name(position)))?;
            npy::write(file, Element::F64, like.shape(), bytemuck::cast_slice(values))?;
        }
        let claim = Claim::new(outcomes, cubin.is_some());
        let mut written = claim.found_in(&new)?;
        let (manifest, old) = claim.replaceable(&folder)?;
        manifest.write_next(&new, &written, cubin.is_none().then_some(CUBIN_FILE))?;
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

    fn write_inputs(&self, folder: &Path) -> io::Result<()> {
        self.write_arrays(folder, self.buffers().map(|(_, buffer)| buffer.bytes()))?;
        self.symbol_buffers().try_for_each(|(position, buffer)| {
            write_array(&folder.join(symbol_name(position)), buffer, buffer.bytes())
        })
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
            let path = folder.join(buffer_name(position));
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
            write_array(&folder.join(buffer_name(position)), like, bytes)
        })
    }
}

fn write_array(path: &Path, like: &Buffer, bytes: &[u8]) -> io::Result<()> {
    npy::write(File::create(path)?, like.element(), like.shape(), bytes)
}

fn cannot_save(folder: &Path, error: SaveError) -> LaunchError {
    LaunchError::Save { folder: folder.into(), error }
}

impl<'a> Claim<'a> {
    /// A comparison's results are always claimed, since stale ones would pass for the new launch's.
    fn new(outcomes: &[(&'a str, &Outcome)], has_cubin: bool) -> Self {
        let others = outcomes.iter().map(|(name, _)| *name).filter(|name| !VARIANTS.contains(name));
        Self { folders: others.chain(VARIANTS).chain([TRUTH, INPUTS]).collect(), has_cubin }
    }

    fn check(&self, folder: &Path) -> Result<()> {
        let check = || {
            let folder = std::path::absolute(folder)?;
            self.replaceable(&folder)?;
            let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
            Ok(TemporaryFolder::hidden_in(nearest).map(drop)?)
        };
        check().map_err(|error| cannot_save(folder, error))
    }

    /// What lies in `folder` under these names, the launch file last.
    fn found_in(&self, folder: &Path) -> Result<Vec<String>, SaveError> {
        let mut names = Vec::new();
        for part in &self.folders {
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
        let files = self.has_cubin.then_some(CUBIN_FILE).into_iter().chain([LAUNCH_FILE]);
        let files = files.filter(|name| folder.join(name).symlink_metadata().is_ok());
        names.extend(files.map(String::from));
        Ok(names)
    }

    /// The record and the files of an earlier save, the launch file last. Fails if any other is in
    /// the way, or would pass for a part of the new save.
    fn replaceable(&self, folder: &Path) -> Result<(Manifest, Vec<String>), SaveError> {
        if !has_folder(folder)? {
            return Ok(Default::default());
        }
        let manifest = Manifest::read(folder)?;
        let mut names = self.found_in(folder)?;
        names.iter().try_for_each(|name| manifest.check_unchanged(folder, name))?;
        if folder.join(MANIFEST_FILE).exists() {
            names.insert(0, MANIFEST_FILE.into());
        }
        Ok((manifest, names))
    }
}

/// Fails if something else is there.
fn has_folder(path: &Path) -> Result<bool, SaveError> {
    match path.is_dir() {
        false if path.symlink_metadata().is_ok() => Err(SaveError::NoFolder(path.into())),
        is_folder => Ok(is_folder),
    }
}

fn move_all_or_none(moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    for (done, (from, to)) in moves.iter().enumerate() {
        let room = to.parent().filter(|parent| !parent.exists()).map_or(Ok(()), fs::create_dir);
        if let Err(error) = room.and_then(|()| fs::rename(from, to)) {
            moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from))?;
            return Err(error);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::launch::{Holder, NamedBuffer, Pointer, Symbol};

    /// A list of `count` nodes, whose names do not sort as they are numbered.
    fn list(count: usize) -> Launch {
        let node = || Buffer::new(Element::U64, vec![0; 16]).unwrap();
        let mut launch = Launch::new("k", 1, 32, vec![Argument::Value(vec![0; 8].into())]);
        launch.symbols.push(Symbol::new("a::tail", Argument::Buffer(node())));
        launch.allocations =
            (0..count).map(|n| NamedBuffer::new(format!("n{n}"), node())).collect();
        launch.allocations[0].name = "odd \"'name\n\u{7f}é".into();
        let links = (1..count).map(|n| Pointer::new(Holder::Allocation(n - 1), 8, n, 0));
        let ends = [
            Pointer::new(Holder::Argument(0), 0, 0, 0),
            Pointer::new(Holder::Symbol(0), 3, count - 1, 16),
        ];
        launch.pointers = links.chain(ends).collect();
        launch
    }

    #[test]
    fn thousands_of_allocations_are_saved_replaced_and_read_back() {
        let (folder, launch) = (TempDir::new().unwrap(), list(5000));
        for cubin in [b"old", b"new"] {
            launch.save_with_cubin(folder.path(), cubin).unwrap();
            assert_eq!(fs::read(folder.path().join(CUBIN_FILE)).unwrap(), cubin);
        }
        assert!(Launch::read(folder.path().join(LAUNCH_FILE)).unwrap() == launch);
    }

    #[test]
    fn only_a_cubin_that_a_save_wrote_is_replaced() {
        let (folder, launch) = (TempDir::new().unwrap(), list(2));
        let (folder, cubin) = (folder.path(), folder.path().join(CUBIN_FILE));
        let outcome = Outcome { buffers: vec![vec![1; 16].into(); 2], ..Outcome::default() };
        launch.save_with_cubin(folder, b"first").unwrap();
        launch.save(folder, None, &[("fused", &outcome)], &[]).unwrap();
        assert_eq!(fs::read(&cubin).unwrap(), b"first");
        assert!(folder.join("fused/arg2.npy").exists());
        launch.save_with_cubin(folder, b"second").unwrap();
        assert!(!folder.join("fused/arg2.npy").exists());

        fs::write(&cubin, "precious").unwrap();
        for refused in [Launch::check_save(folder), launch.save_with_cubin(folder, b"third")] {
            assert!(refused.unwrap_err().to_string().contains("kernel.cubin has changed"));
        }
        Launch::check_save_without_cubin(folder).unwrap();
        launch.save(folder, None, &[], &[]).unwrap();
        assert!(Launch::check_save(folder).is_err());
        assert_eq!(fs::read(&cubin).unwrap(), b"precious");
    }

    #[test]
    fn what_could_not_be_read_is_not_saved() {
        let folder = TempDir::new().unwrap();
        let refuses = |cause: &str, spoil: fn(&mut Launch)| {
            let mut launch = list(3);
            spoil(&mut launch);
            let message = launch.save_with_cubin(folder.path(), b"").unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        };
        refuses("`n1` is given twice", |launch| launch.allocations[2].name = "n1".into());
        refuses("`a::tail` is given twice", |launch| launch.symbols.extend_from_within(..));
        refuses("points at allocation 3", |launch| launch.pointers[0].target = 3);
        refuses("lies in symbol 0", |launch| launch.symbols.clear());
        refuses("has only 16", |launch| launch.pointers[0].at = usize::MAX);
        refuses("the limit is 32 MiB", |launch| {
            launch.allocations[0].name = "n".repeat(1 << 16);
            launch.args[0] = Argument::Value(vec![0; 4096].into());
            let table = (1..512).map(|n| Pointer::new(Holder::Argument(0), 8 * n, 0, 0));
            launch.pointers.extend(table);
        });
    }
}
