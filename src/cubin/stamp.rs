//! The note that marks a cubin as rewritten.

use super::{Cubin, bytes_at, damaged};
use crate::error::{Error, Result};

pub(super) const SECTION: &str = ".note.unfuse";
const OWNER: &[u8; 8] = b"unfuse\0\0";
/// The note's type is the version of its format.
const FORMAT: u32 = 1;
const HEADER: usize = 12 + OWNER.len();

/// Which release rewrote a cubin, and what it was asked to split.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub version: String,
    pub selection: String,
}

impl Stamp {
    pub fn new(selection: impl Into<String>) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), selection: selection.into() }
    }

    /// An ELF note that holds the version, a line break and the selection.
    pub(super) fn to_note(&self) -> Vec<u8> {
        let text = format!("{}\n{}", self.version, self.selection);
        let mut note =
            [OWNER.len() as u32 - 1, text.len() as u32, FORMAT].map(u32::to_le_bytes).concat();
        note.extend(OWNER);
        note.extend(text.bytes());
        note.resize(note.len().next_multiple_of(4), 0);
        note
    }

    /// The first note, and what follows it.
    fn from_note(notes: &[u8]) -> Result<(Self, &[u8])> {
        let broken = || damaged(format!("the stamp in {SECTION} is unreadable"));
        let word = |at| bytes_at(notes, at).map(u32::from_le_bytes).ok_or_else(broken);
        let (length, format) = (word(4)? as usize, word(8)?);
        if bytes_at(notes, 12).as_ref() != Some(OWNER) {
            return Err(broken());
        }
        if format != FORMAT {
            let cause = format!("the cubin has a stamp of format {format}, from a newer unfuse");
            return Err(Error::Unsupported(cause));
        }
        let (text, rest) =
            notes[HEADER..].split_at_checked(length.next_multiple_of(4)).ok_or_else(broken)?;
        let fields = str::from_utf8(&text[..length]).ok().and_then(|text| text.split_once('\n'));
        let (version, selection) = fields.ok_or_else(broken)?;
        Ok((Self { version: version.into(), selection: selection.into() }, rest))
    }
}

impl Cubin<'_> {
    /// One for each time that the cubin was rewritten, oldest first.
    pub fn stamps(&self) -> Result<Vec<Stamp>> {
        let mut notes = self.section_named(SECTION).map_or(&[][..], |section| section.bytes);
        let mut stamps = Vec::new();
        while !notes.is_empty() {
            let (stamp, rest) = Stamp::from_note(notes)?;
            stamps.push(stamp);
            notes = rest;
        }
        Ok(stamps)
    }
}
