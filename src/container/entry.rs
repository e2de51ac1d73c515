//! One piece of GPU code in a file.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::codec::{Codec, Packed};
use super::error::{EntryError, Result};
use super::fatbin;
use crate::isa::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Cubin,
    Ptx,
    /// The compiler's own form, kept for link-time optimisation.
    LtoIr,
    /// Of a kind, or packed in a way, that we do not know.
    Unknown,
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cubin => "cubin",
            Self::Ptx => "PTX",
            Self::LtoIr => "LTO-IR",
            Self::Unknown => "entry of unknown kind",
        })
    }
}

/// Where a fatbin or a bare entry lies, for messages.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub member: Option<Arc<str>>,
    /// The fatbin's offset in its file or archive member.
    pub fatbin: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.fatbin, &self.member) {
            (Some(at), Some(member)) => write!(f, "the fatbin at {at:#x} of {member}"),
            (Some(at), None) => write!(f, "the fatbin at {at:#x}"),
            (None, Some(member)) => f.write_str(member),
            (None, None) => f.write_str("the file"),
        }
    }
}

pub struct Entry<'a> {
    pub(super) content: Content,
    pub(super) arch: Option<Arch>,
    pub(super) place: Place,
    pub(super) is_link_leftover: bool,
    /// Empty for a bare cubin or PTX file.
    pub(super) header: &'a [u8],
    pub(super) payload: Packed<'a>,
}

impl<'a> Entry<'a> {
    pub(super) fn bare(content: Content, bytes: &'a [u8], place: Place) -> Self {
        let payload =
            Packed { codec: Codec::Stored, bytes: bytes.into(), unpacked_len: bytes.len() };
        Self { content, arch: None, place, is_link_leftover: false, header: &[], payload }
    }

    pub fn content(&self) -> Content {
        self.content
    }

    /// What the fatbin files the entry under. A bare cubin or PTX file must be asked itself.
    pub fn arch(&self) -> Option<Arch> {
        self.arch
    }

    /// The unpacked size as the file claims it: good for showing progress, not for allocating.
    pub fn size(&self) -> usize {
        self.payload.unpacked_len.min(u32::MAX as usize)
    }

    /// Whether it is a cubin without code, as every link by nvcc leaves for each target.
    pub fn is_blank(&self) -> bool {
        const LARGEST: usize = 1 << 16;
        self.content == Content::Cubin
            && self.size() <= LARGEST
            && self.unpack().is_ok_and(|cubin| memchr::memmem::find(&cubin, b".text.").is_none())
    }

    /// Whether it is an input of a device link, in a linked file that holds the result too.
    /// The driver only turns to these to link them again, for a GPU that the result does not suit.
    pub fn is_link_leftover(&self) -> bool {
        self.is_link_leftover
    }

    /// Whether its fatbin offers it to the other chips of its family, as one with Mercury sections.
    pub fn claims_mercury(&self) -> bool {
        fatbin::claims_mercury(self.header)
    }

    /// Which entry of its file this is, unless it is the whole file.
    pub fn label(&self) -> Option<String> {
        match self.arch {
            Some(arch) => Some(format!("the {arch} {} in {}", self.content, self.place)),
            None => self.place.member.as_deref().map(str::to_owned),
        }
    }

    /// Makes an error say which entry it is about.
    pub fn blame<E: EntryError>(&self, error: E) -> E {
        match self.label() {
            Some(label) => error.within(label),
            None => error,
        }
    }

    /// The cubin, or the PTX text without the zeros that end it in a fatbin.
    pub fn unpack(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = self.payload.unpack()?;
        if self.is_terminated_text() {
            let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            match &mut bytes {
                Cow::Borrowed(text) => *text = &text[..len],
                Cow::Owned(text) => text.truncate(len),
            }
        }
        Ok(bytes)
    }

    pub(super) fn is_terminated_text(&self) -> bool {
        self.content == Content::Ptx && !self.header.is_empty()
    }
}
