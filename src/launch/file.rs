//! Launch files: a launch as TOML, with its arguments written as for the command.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};
use toml::{Spanned, Value as Toml};

use super::argument::Inputs;
use super::count::refuse_comma;
use super::error::{LaunchFileError, Result};
use super::pointer_entry::PointerEntry;
use super::{Argument, Dimensions, Launch, comma_doubts, parse_count};

pub(super) const FIRST_VERSION: u32 = 1;
/// Adds `symbols`, `allocations` and `pointers`.
pub(super) const LATEST_VERSION: u32 = 2;
/// Enough for half a million pointers.
pub(super) const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchFile {
    #[serde(deserialize_with = "count")]
    version: u32,
    kernel: Option<String>,
    #[serde(deserialize_with = "dimensions")]
    grid: Dimensions,
    #[serde(deserialize_with = "dimensions")]
    block: Dimensions,
    #[serde(default, deserialize_with = "count")]
    shared: u32,
    #[serde(default, skip_serializing, deserialize_with = "count")]
    seed: u64,
    #[serde(default)]
    args: Vec<String>,
    // `Launch::to_toml` lays out the rest itself: a line for each entry, and in order.
    #[serde(default, skip_serializing)]
    pointers: Vec<PointerEntry>,
    /// Their order in the file gives their positions.
    #[serde(default, skip_serializing)]
    allocations: BTreeMap<String, Spanned<String>>,
    #[serde(default, skip_serializing)]
    symbols: BTreeMap<String, String>,
}

/// Read before the rest, which a later version may lay out otherwise.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Toml>,
}

/// Numbers as a flag would have them.
fn text_of(value: &Toml) -> String {
    match value {
        Toml::String(text) => text.clone(),
        Toml::Array(sizes) => sizes.iter().map(text_of).collect::<Vec<_>>().join(", "),
        // `1e6` is a float to TOML. So is `1.000`, which must not become 1.
        Toml::Float(number) if *number >= 1e3 => number.to_string(),
        other => other.to_string(),
    }
}

/// Takes `256`, `[16, 16]` or `"16x16"`.
fn dimensions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Dimensions, D::Error> {
    text_of(&Toml::deserialize(deserializer)?).parse().map_err(serde::de::Error::custom)
}

/// Takes `1000000`, `1e6` or `"1000000"`.
pub(super) fn count<'de, D: Deserializer<'de>, T: TryFrom<u64>>(
    deserializer: D,
) -> Result<T, D::Error> {
    /// A seed may be too large for one of TOML's own integers.
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Count {
        Plain(u64),
        Other(Toml),
    }
    let text = match Count::deserialize(deserializer)? {
        Count::Plain(count) => count.to_string(),
        Count::Other(value) => text_of(&value),
    };
    parse_count(&text).map_err(serde::de::Error::custom)
}

impl Launch {
    /// Reads a launch file. The paths in it are relative to the file's own folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with_notes(path).map(|(launch, _)| launch)
    }

    /// Also returns what the user should know of how the file was read, a sentence each.
    pub fn read_with_notes(path: impl AsRef<Path>) -> Result<(Self, Vec<String>)> {
        let path = path.as_ref();
        read(path).map_err(|error| error.within(path.display()))
    }

    /// The text of a launch file of the oldest version that can hold it, given the path of each
    /// buffer and of each symbol by its position. The pointers have been checked.
    pub(super) fn to_toml(
        &self,
        buffer_path: impl Fn(usize) -> String,
        symbol_path: impl Fn(usize) -> String,
    ) -> io::Result<String> {
        let text = |content: &Argument, path: String| match content {
            Argument::Buffer(_) => path,
            Argument::Value(value) => value.to_string(),
        };
        let args = self.args.iter().enumerate().map(|(n, content)| text(content, buffer_path(n)));
        let symbols = self.symbols.iter().enumerate();
        let symbols: BTreeMap<_, _> =
            symbols.map(|(n, own)| (&own.name, text(&own.content, symbol_path(n)))).collect();
        let is_plain = self.symbols.is_empty() && self.allocations.is_empty();
        let head = LaunchFile {
            version: if is_plain { FIRST_VERSION } else { LATEST_VERSION },
            kernel: Some(self.kernel.clone()),
            grid: self.grid,
            block: self.block,
            shared: self.shared,
            seed: 0,
            args: args.collect(),
            pointers: Vec::new(),
            allocations: BTreeMap::new(),
            symbols: BTreeMap::new(),
        };
        let mut file = toml::to_string(&head).map_err(io::Error::other)?;
        if !self.pointers.is_empty() {
            let line = |pointer| format!("    {},\n", PointerEntry::of(pointer, self));
            file +=
                &format!("pointers = [\n{}]\n", self.pointers.iter().map(line).collect::<String>());
        }
        let allocations = self.allocations.iter().zip(self.args.len()..);
        file += &table("allocations", allocations.map(|(own, n)| (&own.name, buffer_path(n))))?;
        Ok(file + &table("symbols", symbols.into_iter())?)
    }
}

/// Nothing, if there are no entries.
fn table<'a>(
    name: &str,
    entries: impl Iterator<Item = (&'a String, String)>,
) -> io::Result<String> {
    let lines = entries.map(|entry| toml::to_string(&BTreeMap::from([entry])));
    let lines = lines.collect::<Result<String, _>>().map_err(io::Error::other)?;
    Ok(if lines.is_empty() { lines } else { format!("\n[{name}]\n{lines}") })
}

fn read(path: &Path) -> Result<(Launch, Vec<String>)> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES + 1)));
    let text = text?;
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(LaunchFileError::TooLarge.into());
    }
    let Versioned { version } = toml::from_str(&text).map_err(|error| bad_syntax(&text, error))?;
    let version = version.map(|version| parse_count(&text_of(&version))).transpose();
    match version.map_err(|error| error.within("its version"))? {
        Some(FIRST_VERSION | LATEST_VERSION) => {}
        Some(other) => {
            return Err(LaunchFileError::UnknownVersion(other).into());
        }
        None => return Err(LaunchFileError::NoVersion.into()),
    }
    let LaunchFile {
        version,
        kernel,
        grid,
        block,
        shared,
        seed,
        args,
        pointers,
        allocations,
        symbols,
    } = toml::from_str(&text).map_err(|error| LaunchFileError::Toml(Box::new(error)))?;
    let later = [
        ("symbols", symbols.len()),
        ("allocations", allocations.len()),
        ("pointers", pointers.len()),
    ];
    if let Some(&(key, _)) = later.iter().find(|&&(_, count)| count > 0 && version < LATEST_VERSION)
    {
        return Err(LaunchFileError::TooEarly { key }.into());
    }
    let mut allocations = Vec::from_iter(allocations);
    allocations.sort_by_key(|(_, text)| text.span().start);
    let allocations: Vec<_> =
        allocations.into_iter().map(|(name, text)| (name, text.into_inner())).collect();
    let folder = path.parent().unwrap_or(path);
    let Inputs { args, symbols, allocations, mut notes } =
        Inputs::parse(folder, &args, &Vec::from_iter(symbols), &allocations, seed)?;
    // An allocation may be named `grid` too, and has had its note.
    let head = text.lines().map(str::trim_start).take_while(|line| !line.starts_with('['));
    let sizes = head.filter(|line| line.starts_with("grid"));
    notes.extend(sizes.flat_map(comma_doubts));
    let kernel = kernel.unwrap_or_else(|| Launch::ONLY_KERNEL.to_owned());
    let mut launch =
        Launch { shared, symbols, allocations, ..Launch::new(kernel, grid, block, args) };
    launch.pointers = PointerEntry::resolve_all(&pointers, &launch)?;
    launch.check_pointers()?;
    Ok((launch, notes))
}

/// TOML's own words name neither the comma in `grid = 1,024` nor a space that only looks like one.
fn bad_syntax(text: &str, error: toml::de::Error) -> LaunchFileError {
    let error = Box::new(error);
    let Some((before, after)) = error.span().and_then(|span| text.split_at_checked(span.start))
    else {
        return LaunchFileError::Toml(error);
    };
    let stretch = |is_in: fn(char) -> bool| {
        let end = text.len() - after.trim_start_matches(is_in).len();
        &text[before.trim_end_matches(is_in).len()..end]
    };
    if stretch(|c| c != '\n').contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        return LaunchFileError::OddSpace(error);
    }
    let number = stretch(|c| c.is_ascii_digit() || matches!(c, ',' | ' '));
    let is_grouped = number.split(',').skip(1).all(|group| group.trim().len() == 3);
    match refuse_comma(number) {
        Err(comma) if is_grouped => LaunchFileError::Comma(error, comma),
        _ => LaunchFileError::Toml(error),
    }
}
