//! The ways of naming a site: by its ID, and by its source line.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::error::{Result, SelectError};
use super::site::readable;
use crate::isa::{Arch, Offset};

/// `SYMBOL+0xOFFSET`: a code section's mangled name, and an offset in the original code.
///
/// Where that would name several sites of a file, `@sm_80` follows to give the target, and then
/// `.2` to give the copy if need be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SiteId {
    pub symbol: String,
    pub offset: Offset,
    pub arch: Option<Arch>,
    /// From 1, among the file's cubins for `arch` that have the symbol.
    pub copy: Option<u32>,
}

impl SiteId {
    pub(crate) fn plain(symbol: &str, offset: Offset) -> Self {
        Self { symbol: symbol.to_owned(), offset, arch: None, copy: None }
    }
}

impl fmt::Display for SiteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.symbol, self.offset)?;
        self.arch.iter().try_for_each(|arch| write!(f, "@{arch}"))?;
        self.copy.iter().try_for_each(|copy| write!(f, ".{copy}"))
    }
}

impl FromStr for SiteId {
    type Err = SelectError;

    fn from_str(text: &str) -> Result<Self, SelectError> {
        let parse = || {
            let (symbol, rest) = text.trim().rsplit_once('+')?;
            let (offset, place) = split_off(rest, '@');
            let digits = offset.strip_prefix("0x").or_else(|| offset.strip_prefix("0X"))?;
            let mut id = Self::plain(symbol, Offset(u32::from_str_radix(digits, 16).ok()?));
            if let Some((arch, copy)) = place.map(|place| split_off(place, '.')) {
                id.arch = Some(arch.parse().ok()?);
                id.copy = copy.map(str::parse).transpose().ok()?;
            }
            (!symbol.is_empty()).then_some(id)
        };
        parse().ok_or_else(|| SelectError::MalformedSite { text: text.into() })
    }
}

fn split_off(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl serde::Serialize for SiteId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `FILE:N` or `FILE:N-M`. The file matches the end of a path, by whole components.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineRange {
    pub file: String,
    pub lines: RangeInclusive<u32>,
}

impl LineRange {
    pub(crate) fn is_in_file(&self, path: &str) -> bool {
        fn backwards(path: &str) -> impl Iterator<Item = &str> {
            path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
        }
        let path = readable(path);
        let mut path = backwards(&path);
        backwards(&self.file).all(|part| path.next() == Some(part))
    }

    pub(crate) fn contains(&self, path: &str, line: u32) -> bool {
        self.lines.contains(&line) && self.is_in_file(path)
    }
}

impl fmt::Display for LineRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lines.start(), self.lines.end()) {
            (first, last) if first == last => write!(f, "{}:{first}", self.file),
            (first, last) => write!(f, "{}:{first}-{last}", self.file),
        }
    }
}

impl FromStr for LineRange {
    type Err = SelectError;

    fn from_str(text: &str) -> Result<Self, SelectError> {
        let parse = || {
            let (file, lines) = text.trim().rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let lines = first.parse().ok()?..=last.parse().ok()?;
            (!file.is_empty() && !lines.is_empty()).then(|| Self { file: file.to_owned(), lines })
        };
        parse().ok_or_else(|| SelectError::MalformedLine { text: text.into() })
    }
}

/// Sites to leave fused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// Those inside division, reciprocal, square root and the CUDA maths library. The default.
    Math,
    /// Not those, unless [`Self::Math`] is given too.
    None,
    Line(LineRange),
    Site(SiteId),
}

impl fmt::Display for Keep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Math => f.write_str("math"),
            Self::None => f.write_str("none"),
            Self::Line(range) => range.fmt(f),
            Self::Site(id) => id.fmt(f),
        }
    }
}

impl FromStr for Keep {
    type Err = SelectError;

    fn from_str(text: &str) -> Result<Self, SelectError> {
        match text {
            "math" | "maths" => Ok(Self::Math),
            "none" => Ok(Self::None),
            _ if text.contains(':') => text.parse().map(Self::Line),
            _ if text.contains('+') => text.parse().map(Self::Site),
            _ => Err(SelectError::MalformedKeep { text: text.into() }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_matches_whole_components_at_the_end_of_a_path() {
        let range: LineRange = "./src/a.cu:3-5".parse().unwrap();
        assert!(range.contains("/home/me/src/a.cu", 3));
        assert!(range.contains(r"C:\work\src\a.cu", 5));
        assert!(!range.contains("/home/me/src/a.cu", 6));
        assert!(!range.contains("/home/me/mysrc/a.cu", 4));
        assert!(!range.contains("a.cu", 4));
        assert!("é.cu:3".parse::<LineRange>().unwrap().contains(r"/me/\303\251.cu", 3));
    }

    #[test]
    fn terms_print_as_they_are_written() {
        for text in
            ["math", "a+b.cu:7", r"C:\a.cu:7-9", "_Z1kPf+0x1a0", "k+0x10@sm_90a", "k+0x10@sm_80.12"]
        {
            assert_eq!(text.parse::<Keep>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_terms_are_errors() {
        for text in [
            "",
            "a.cu",
            "a.cu:",
            ":3",
            "a.cu:9-3",
            "k+16",
            "+0x10",
            "k+0x100000000",
            "k+0x10@",
            "k+0x10@sm_80.",
        ] {
            assert!(text.parse::<Keep>().is_err(), "{text}");
        }
    }
}
