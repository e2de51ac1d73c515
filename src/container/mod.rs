//! Finds and replaces the GPU code in fatbins and host files, without looking inside a cubin.
//!
//! A container is one part, or an archive of parts. A part holds fatbins, and a fatbin entries.

mod archive;
mod codec;
mod entry;
mod error;
mod fatbin;
mod fit;
mod host;
mod kind;
mod note;
mod object;
mod part;
mod pieces;
pub mod ptx;
mod relocate;
mod repack;
#[cfg(test)]
mod tests;

use std::ops::Range;

use archive::Archive;
use entry::Place;
pub use entry::{Content, Entry};
use error::Result;
pub use error::{
    Anchor, ContainerError, Disparity, EntryError, FatbinDamage, HostDamage, PayloadDamage,
    PtxDamage,
};
pub use kind::Kind;
pub use note::ContainerNote;
use part::{Contents, Part};
pub use pieces::Pieces;
pub use repack::Edit;

/// The most that all entries together may unpack to. PyTorch's come to 5.2 GiB.
const MAX_UNPACKED_TOTAL: u64 = 32 << 30;

/// A file with GPU code in it. A bare cubin or PTX file is a container of one entry.
pub struct Container<'a> {
    bytes: &'a [u8],
    kind: Kind,
    archive: Option<Archive<'a>>,
    parts: Vec<Part<'a>>,
    contents: Contents<'a>,
}

impl<'a> Container<'a> {
    /// Finds the entries, and unpacks none.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let kind = Kind::of(bytes)?;
        let mut contents = Contents::default();
        let archive = (kind == Kind::Archive).then(|| Archive::parse(bytes)).transpose()?;
        let parts = match &archive {
            None => vec![Part::parse(bytes, Some(kind), Place::default(), &mut contents)?],
            Some(archive) => (archive.members.iter())
                .map(|member| {
                    let bytes = &bytes[member.range.clone()];
                    let place = Place { member: Some(member.name.as_str().into()), fatbin: None };
                    Part::parse(bytes, Kind::of(bytes).ok(), place, &mut contents)
                        .map_err(|error| error.within(&member.name))
                })
                .collect::<Result<_>>()?,
        };
        check_total_size(&contents.entries)?;
        contents.mark_linked_objects();
        contents.blind_spots.sort();
        contents.blind_spots.dedup();
        Ok(Self { bytes, kind, archive, parts, contents })
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        &self.contents.entries
    }

    /// Where one of this container's entries is among [`Self::entries`].
    pub fn index_of(&self, entry: &Entry<'a>) -> usize {
        self.entries().element_offset(entry).expect("the entry is one of this container's")
    }

    /// The indices of each fatbin's entries, of which the driver loads one. They ascend.
    pub fn fatbins(&self) -> impl Iterator<Item = Range<usize>> {
        self.parts.iter().flat_map(|part| &part.bundles).map(|bundle| bundle.entries.clone())
    }

    pub fn fatbin_of(&self, index: usize) -> Range<usize> {
        self.fatbins().find(|entries| entries.contains(&index)).unwrap_or_default()
    }

    /// The member of an archive that holds an entry.
    pub fn member_of(&self, index: usize) -> Option<&str> {
        self.entries()[index].place.member.as_deref()
    }

    /// Signs of GPU code that is no entry, and so cannot be changed.
    pub fn blind_spots(&self) -> &[ContainerNote] {
        &self.contents.blind_spots
    }

    /// Each entry with what it became in `rewritten`, which is nothing for dropped PTX.
    pub fn pair_with<'s>(
        &'s self,
        rewritten: &'s Container<'s>,
    ) -> Result<Vec<(&'s Entry<'s>, Option<&'s Entry<'s>>)>> {
        let unrelated = |how| Err(ContainerError::Unrelated(how));
        let (old_bundles, new_bundles) = (self.bundles(), rewritten.bundles());
        if self.kind != rewritten.kind {
            return unrelated(Disparity::Kind { old: self.kind, new: rewritten.kind });
        }
        if old_bundles.len() != new_bundles.len() {
            let (old, new) = (old_bundles.len(), new_bundles.len());
            return unrelated(Disparity::Fatbins { old, new });
        }

        let name = |entry: &Entry| entry.label().unwrap_or_else(|| entry.content.to_string());
        let mut pairs = Vec::new();
        for (old_bundle, new_bundle) in old_bundles.into_iter().zip(new_bundles) {
            let mut new_entries = new_bundle.iter().peekable();
            for old in old_bundle {
                let new =
                    new_entries.next_if(|new| (new.content, new.arch) == (old.content, old.arch));
                if new.is_none() && old.content != Content::Ptx {
                    return unrelated(Disparity::Lacks { entry: name(old) });
                }
                pairs.push((old, new));
            }
            if let Some(extra) = new_entries.next() {
                return unrelated(Disparity::Adds { entry: name(extra) });
            }
        }
        Ok(pairs)
    }

    fn bundles(&self) -> Vec<&[Entry<'a>]> {
        self.fatbins().map(|entries| &self.entries()[entries]).collect()
    }
}

fn check_total_size(entries: &[Entry]) -> Result<()> {
    let is_read = |entry: &&Entry| matches!(entry.content, Content::Cubin | Content::Ptx);
    let total: u64 = entries.iter().filter(is_read).map(|entry| entry.size() as u64).sum();
    if total > MAX_UNPACKED_TOTAL {
        return Err(ContainerError::TotalTooLarge { claimed: total, limit: MAX_UNPACKED_TOTAL });
    }
    Ok(())
}
