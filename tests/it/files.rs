//! Where tests find their inputs. The library's unit tests include this file too.

use std::path::{Path, PathBuf};

/// A path below `cubins/`, such as `sm_70/divide.cubin`.
pub fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cubins").join(name)
}

pub fn fixture(name: &str) -> Vec<u8> {
    read(&fixture_path(name))
}

/// Every shipped cubin.
pub fn all_fixtures() -> Vec<PathBuf> {
    cubins_below(&fixture_path(""))
}

/// Every cubin below the folders that `UNFUSE_CORPUS` lists, for tests that are ignored by default.
pub fn corpus() -> Vec<PathBuf> {
    let folders = std::env::var_os("UNFUSE_CORPUS").expect("UNFUSE_CORPUS lists folders of cubins");
    let cubins: Vec<_> = std::env::split_paths(&folders).flat_map(|f| cubins_below(&f)).collect();
    assert!(!cubins.is_empty(), "no cubins below UNFUSE_CORPUS");
    cubins
}

/// The rows of a table of results from real GPUs, in the folder that `UNFUSE_RECORDED` names.
#[allow(dead_code, reason = "only the library's tests read them")]
pub fn recorded(name: &str) -> Vec<Vec<String>> {
    let folder = std::env::var_os("UNFUSE_RECORDED").expect("UNFUSE_RECORDED names a folder");
    let text = String::from_utf8(read(&Path::new(&folder).join(name))).unwrap();
    let rows = text.lines().filter(|line| !line.starts_with('#')).skip(1);
    rows.map(|row| row.split('\t').map(str::to_owned).collect()).collect()
}

pub fn read(path: &Path) -> Vec<u8> {
    std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn cubins_below(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
    let mut cubins = Vec::new();
    for path in entries.map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            cubins.extend(cubins_below(&path));
        } else if path.extension().is_some_and(|extension| extension == "cubin") {
            cubins.push(path);
        }
    }
    cubins.sort();
    cubins
}
