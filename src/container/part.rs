//! A file that is no archive, or one member of an archive.

use std::ops::Range;

use goblin::elf::header::ELFMAG;
use memchr::memmem;
use rustc_hash::FxHashSet;

use super::codec::Codec;
use super::entry::{Content, Entry, Place};
use super::error::{Anchor, ContainerError, Result};
use super::fatbin::{self, Fatbin};
use super::fit::{MOST_TO_PACK_TIGHTEST, Room};
use super::host::{Host, UNLINKED_SECTION};
use super::kind::{self, Kind};
use super::note::ContainerNote;
use super::object::Distances;
use super::pieces::{Patches, Pieces, Replacement};
use super::relocate::{Stuck, relocate};

pub(super) struct Part<'a> {
    bytes: &'a [u8],
    place: Place,
    layout: Layout<'a>,
    /// In an order that moving sections does not change.
    pub bundles: Vec<Bundle>,
}

enum Layout<'a> {
    /// Nothing refers to the bundles, or they all keep their lengths.
    Plain,
    Object(Distances),
    Linked(Host<'a>),
}

/// Entries that are written together: a fatbin, or a bare cubin or PTX file.
pub(super) struct Bundle {
    pub range: Range<usize>,
    /// Among all the entries of the container.
    pub entries: Range<usize>,
    /// `None` for a bare file.
    pub room: Option<Room>,
}

impl Bundle {
    pub fn limited_room(&self) -> Option<Room> {
        self.room.filter(|&room| room != Room::Any)
    }
}

/// What the parts of a container hold between them.
#[derive(Default)]
pub(super) struct Contents<'a> {
    pub entries: Vec<Entry<'a>>,
    pub blind_spots: Vec<ContainerNote>,
    /// The entries of `-rdc` objects, with the symbols that a device link must define for them.
    unlinked: Vec<(Vec<usize>, Vec<&'a [u8]>)>,
    linked: FxHashSet<&'a [u8]>,
}

impl<'a> Contents<'a> {
    fn bundle(&mut self, Fatbin { range, entries }: Fatbin<'a>, room: Option<Room>) -> Bundle {
        let first = self.entries.len();
        self.entries.extend(entries);
        Bundle { range, entries: first..self.entries.len(), room }
    }

    /// An archive or an `ld -r` object may hold the result of a device link beside its inputs.
    pub fn mark_linked_objects(&mut self) {
        for (entries, symbols) in &self.unlinked {
            if !symbols.is_empty() && symbols.iter().all(|symbol| self.linked.contains(symbol)) {
                entries.iter().for_each(|&index| self.entries[index].is_link_leftover = true);
            }
        }
    }

    fn look_for_loose_code(&mut self, data: &[u8]) {
        if memmem::find_iter(data, ELFMAG).any(|at| kind::is_cubin(&data[at..])) {
            self.blind_spots.push(ContainerNote::LooseCubins);
        }
        const TARGET: &[u8] = b"\n.target sm_";
        let names_target = |at: usize| data.get(at + TARGET.len()).is_some_and(u8::is_ascii_digit);
        if memmem::find_iter(data, TARGET).any(names_target) {
            self.blind_spots.push(ContainerNote::LoosePtx);
        }
    }
}

impl<'a> Part<'a> {
    /// An archive's member may be of no `kind` that we know, and still hold fatbins.
    pub fn parse(
        bytes: &'a [u8],
        kind: Option<Kind>,
        place: Place,
        contents: &mut Contents<'a>,
    ) -> Result<Self> {
        let mut part = Self { bytes, place, layout: Layout::Plain, bundles: Vec::new() };
        let whole = 0..bytes.len();
        if let Some(kind @ (Kind::Cubin | Kind::Ptx)) = kind {
            let content = if kind == Kind::Cubin { Content::Cubin } else { Content::Ptx };
            let entries = vec![Entry::bare(content, bytes, part.place.clone())];
            part.bundles.push(contents.bundle(Fatbin { range: whole, entries }, None));
            return Ok(part);
        }

        let is_host = matches!(kind, Some(Kind::Object | Kind::Linked));
        let host = is_host.then(|| Host::parse(bytes)).transpose()?;
        let fatbins = fatbin::find(bytes, &part.place)?;
        for gap in fatbin::gaps(&fatbins, whole.clone()) {
            contents.look_for_loose_code(&bytes[gap]);
        }
        if let Some(host) = host {
            part.adopt_host(host, fatbins, contents)?;
            return Ok(part);
        }
        let mut room = Room::AsBefore;
        if kind == Some(Kind::Fatbin) {
            fatbin::check_fill(bytes, &fatbins, whole)?;
            room = Room::Any;
        }
        part.bundles.extend(fatbins.into_iter().map(|fatbin| contents.bundle(fatbin, Some(room))));
        Ok(part)
    }

    fn adopt_host(
        &mut self,
        host: Host<'a>,
        mut fatbins: Vec<Fatbin<'a>>,
        contents: &mut Contents<'a>,
    ) -> Result<()> {
        for section in host.fatbin_sections() {
            fatbin::check_fill(self.bytes, &fatbins, section.range.clone())?;
        }
        // nvcc embeds its fatbin as top-level assembly, which gcc's -flto files away here.
        if host.sections.iter().any(|section| section.name.starts_with(b".gnu.lto_.asm")) {
            contents.blind_spots.push(ContainerNote::HostLto);
        }
        if host.is_object()
            && !fatbins.is_empty()
            && let Some(distances) = Distances::of(&host, &fatbins)?
        {
            self.layout = Layout::Object(distances);
        }

        let mut homes: Vec<_> = host.fatbin_sections().map(|s| s.range.clone()).collect();
        homes.sort_by_key(|home| home.start);
        let is_at_home = |fatbin: &Fatbin| {
            let home = homes.get(homes.partition_point(|home| home.end < fatbin.range.end));
            home.is_some_and(|home| home.start <= fatbin.range.start)
        };
        fatbins.sort_by_key(|fatbin| !is_at_home(fatbin));
        let at_home = fatbins.partition_point(is_at_home);
        let unlinked = host.fatbin_sections().find(|section| section.name == UNLINKED_SECTION);
        let unlinked = unlinked.map_or(0..0, |section| section.range.clone());
        let mut link_inputs = Vec::new();
        for fatbin in fatbins {
            let bundle = contents.bundle(fatbin, Some(Room::AsBefore));
            if unlinked.contains(&bundle.range.start) {
                link_inputs.extend(bundle.entries.clone());
            }
            self.bundles.push(bundle);
        }
        if !host.is_object() {
            link_inputs.iter().for_each(|&index| contents.entries[index].is_link_leftover = true);
        } else if !self.bundles.is_empty() {
            let symbols = host.link_symbols()?;
            let defined = symbols.iter().filter(|(_, is_defined)| *is_defined);
            contents.linked.extend(defined.map(|(name, _)| name));
            contents.unlinked.push((link_inputs, symbols.iter().map(|&(name, _)| name).collect()));
        }

        let room_at_home = match self.layout {
            Layout::Object(_) => Room::Any,
            _ if !host.is_object() && self.would_rather_move(&host, &contents.entries) => {
                Room::AsBeforeIfQuick
            }
            _ => Room::AsBefore,
        };
        self.bundles[..at_home].iter_mut().for_each(|bundle| bundle.room = Some(room_at_home));
        if !host.is_object() {
            self.layout = Layout::Linked(host);
        }
        Ok(())
    }

    fn would_rather_move(&self, host: &Host, entries: &[Entry]) -> bool {
        let own = self.bundles.iter().flat_map(|bundle| &entries[bundle.entries.clone()]);
        let tight = own.filter(|entry| entry.payload.codec == Codec::Zstd);
        tight.map(Entry::size).sum::<usize>() > MOST_TO_PACK_TIGHTEST
            && relocate(host, Vec::new(), &self.fatbins_with_code(entries)).is_ok()
    }

    /// `packed` has new bytes, or none, for each bundle. Gives none if nothing changed.
    pub fn rebuild(
        &self,
        packed: Vec<Option<Pieces<'a>>>,
        entries: &[Entry],
        notes: &mut Vec<ContainerNote>,
    ) -> Result<Option<Pieces<'a>>> {
        let mut outgrown = None;
        let mut changed = Vec::new();
        for (bundle, new) in self.bundles.iter().zip(packed) {
            let Some(new) = new else { continue };
            if bundle.limited_room().is_some() && new.len() > bundle.range.len() {
                outgrown = Some(Place { fatbin: Some(bundle.range.start), ..self.place.clone() });
            }
            changed.push(Replacement { old: bundle.range.clone(), new });
        }
        if changed.is_empty() {
            return Ok(None);
        }
        changed.sort_by_key(|replacement| replacement.old.start);

        let no_room =
            |place: Place, anchor| ContainerError::NoRoom { fatbin: place.to_string(), anchor };
        let file = match (&self.layout, outgrown) {
            (Layout::Linked(host), Some(place)) => {
                notes.push(ContainerNote::Moved);
                relocate(host, changed, &self.fatbins_with_code(entries)).map_err(|e| match e {
                    Stuck::Anchored(anchor) => no_room(place, anchor),
                    Stuck::Damaged(error) => error,
                })
            }
            (_, Some(place)) => Err(no_room(place, Anchor::UnknownReferences)),
            (Layout::Object(distances), None) => distances.resize(self.bytes, changed),
            (Layout::Plain | Layout::Linked(_), None) => {
                let mut patches = Patches::to(self.bytes);
                patches.extend(changed);
                patches.apply()
            }
        };
        file.map(Some)
    }

    /// A static runtime brings a fatbin of empty cubins, which nothing refers to.
    fn fatbins_with_code(&self, entries: &[Entry]) -> Vec<usize> {
        let has_code =
            |bundle: &&Bundle| !entries[bundle.entries.clone()].iter().all(Entry::is_blank);
        self.bundles.iter().filter(has_code).map(|bundle| bundle.range.start).collect()
    }
}
