//! The mark on a rewritten cubin.
//!
//! It is a string table, because `nvlink` drops those. Sections of other types it either crashes on
//! (from sm_100) or copies, and then one stamped object would speak for all that is linked with it.

use super::Cubin;
use super::error::{CubinDamage, CubinError, Result};

pub(super) const SECTION: &str = ".unfuse";
/// The first of each stamp's three strings.
const FORMAT: &str = "stamp 1";

/// Which release rewrote a cubin, and what it was asked to split.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub version: String,
    pub selection: String,
}

impl Stamp {
    pub fn new(selection: impl Into<String>) -> Self {
        let selection = selection.into().replace('\0', "\\0");
        Self { version: env!("CARGO_PKG_VERSION").into(), selection }
    }

    /// The contents of the section once this stamp is added to `old`.
    pub(super) fn after(&self, old: Option<&[u8]>) -> Vec<u8> {
        let strings = format!("{FORMAT}\0{}\0{}\0", self.version, self.selection);
        [old.unwrap_or(b"\0"), strings.as_bytes()].concat()
    }
}

impl Cubin<'_> {
    /// One for each time that the cubin was rewritten, oldest first.
    pub fn stamps(&self) -> Result<Vec<Stamp>> {
        self.section_named(SECTION).map_or(Ok(Vec::new()), |section| parse(section.bytes))
    }
}

fn parse(table: &[u8]) -> Result<Vec<Stamp>> {
    let text =
        str::from_utf8(table).ok().and_then(|text| text.strip_prefix('\0')?.strip_suffix('\0'));
    let strings: Vec<_> = text.ok_or(CubinDamage::BrokenStamp)?.split('\0').collect();
    let read = |fields: &[&str]| match *fields {
        [FORMAT, version, selection] => {
            Ok(Stamp { version: version.into(), selection: selection.into() })
        }
        [format, ..] if format != FORMAT && format.starts_with("stamp ") => {
            Err(CubinError::NewerStamp { format: format.into() })
        }
        _ => Err(CubinDamage::BrokenStamp.into()),
    };
    strings.chunks(3).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_stays_readable() {
        let stamp = |version: &str, selection: &str| Stamp {
            version: version.into(),
            selection: selection.into(),
        };
        let stamps = parse(b"\0stamp 1\x000.1.0\0--ops f32\0stamp 1\x000.2.0\0\0").unwrap();
        assert_eq!(stamps, [stamp("0.1.0", "--ops f32"), stamp("0.2.0", "")]);
    }

    #[test]
    fn a_later_format_is_told_from_damage() {
        assert!(matches!(parse(b"\0stamp 2\0a\0b\0c\0"), Err(CubinError::NewerStamp { .. })));
        assert!(matches!(parse(b"\0stamp 1\0a\0"), Err(CubinError::Damaged(_))));
    }
}
