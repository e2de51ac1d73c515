//! Launch files: a launch as TOML, with its arguments written as for `--arg`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};
use toml::Value as Toml;

use super::{Argument, Dimensions, Launch};
use crate::error::{Error, Result};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    version: u32,
    kernel: Option<String>,
    #[serde(deserialize_with = "dimensions")]
    grid: Dimensions,
    #[serde(deserialize_with = "dimensions")]
    block: Dimensions,
    #[serde(default)]
    shared: u32,
    #[serde(default, skip_serializing)]
    seed: u64,
    #[serde(default)]
    args: Vec<String>,
}

/// Read before the rest, which a later version may lay out otherwise.
#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

/// Takes `256`, `[16, 16]` or `"16,16"`.
fn dimensions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Dimensions, D::Error> {
    let text = match Toml::deserialize(deserializer)? {
        Toml::String(text) => text,
        Toml::Array(sizes) => sizes.iter().map(Toml::to_string).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    };
    text.parse().map_err(serde::de::Error::custom)
}

impl Launch {
    /// Reads a launch file. The paths in it are relative to the file's own folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read(path).map_err(|error| error.within(path.display()))
    }

    /// The text of a launch file, given the path of the buffer at each position.
    pub(super) fn to_toml(&self, path_of: impl Fn(usize) -> String) -> io::Result<String> {
        let args = self.args.iter().enumerate().map(|(position, argument)| match argument {
            Argument::Buffer(_) => path_of(position),
            Argument::Value(value) => value.to_string(),
        });
        let file = LaunchFile {
            version: VERSION,
            kernel: Some(self.kernel.clone()),
            grid: self.grid,
            block: self.block,
            shared: self.shared,
            seed: 0,
            args: args.collect(),
        };
        toml::to_string(&file).map_err(io::Error::other)
    }
}

fn read(path: &Path) -> Result<Launch> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
    let text = text.map_err(Error::input)?;
    if text.len() as u64 > MAX_BYTES {
        return Err(Error::input("it is larger than the limit of 1 MiB for a launch file"));
    }
    match toml::from_str::<Versioned>(&text).map_err(Error::input)?.version {
        Some(VERSION) => {}
        Some(other) => {
            return Err(Error::input(format!(
                "it is a launch file of version {other}, and this unfuse reads version {VERSION}"
            )));
        }
        None => return Err(Error::input(format!("it lacks the line `version = {VERSION}`"))),
    }
    let LaunchFile { kernel, grid, block, shared, seed, args, .. } =
        toml::from_str(&text).map_err(Error::input)?;
    let args = Argument::parse_all_in(path.parent().unwrap_or(path), &args, seed)?;
    let kernel = kernel.unwrap_or_else(|| Launch::ONLY_KERNEL.to_owned());
    Ok(Launch { kernel, grid, block, shared, args, symbols: Vec::new() })
}
