//! Rebuilds a container around changed entries.

use rayon::prelude::*;

use super::Container;
use super::codec::Codec;
use super::entry::{Content, Entry};
use super::error::{EntryError, Result};
use super::fatbin;
use super::fit::{self, Room, Survivor};
use super::note::ContainerNote;
use super::part::Bundle;
use super::pieces::Pieces;

/// The first architecture that no driver without zstd knows.
const FIRST_SM_WITH_ZSTD: u16 = 100;

/// What becomes of an entry.
pub enum Edit {
    Keep,
    Replace(Vec<u8>),
    /// Only for an entry beside a rewritten cubin.
    Drop,
}

pub struct Repacked<'a, T> {
    pub file: Pieces<'a>,
    pub changed: bool,
    /// What the callback gave for each entry, in their order.
    pub results: Vec<T>,
    pub notes: Vec<ContainerNote>,
}

struct Edited<'a, T> {
    /// `None` if it was dropped.
    survivor: Option<Survivor<'a>>,
    changed: bool,
    result: T,
}

struct Rebundled<'a, T> {
    /// `None` if nothing changed.
    bytes: Option<Pieces<'a>>,
    needs_zstd: bool,
    results: Vec<T>,
}

impl Container<'_> {
    /// Asks `edit` about every entry, on all threads, and builds the file that results.
    ///
    /// The cubins of a fatbin go first, and its other entries are told whether one was replaced.
    /// The outcome, an error included, is the same at any number of threads.
    pub fn repack<T: Send, E: EntryError>(
        &self,
        edit: impl Fn(&Entry, bool) -> Result<(Edit, T), E> + Sync,
    ) -> Result<Repacked<'_, T>, E> {
        let entries = self.entries();
        let bundles: Vec<_> = self.parts.iter().flat_map(|part| &part.bundles).collect();
        let rebundled = bundles
            .par_iter()
            .with_max_len(1)
            .map(|bundle| rebundle(bundle, &entries[bundle.entries.clone()], &edit));
        let mut rebundled = gather(rebundled.collect())?;

        let mut notes = Vec::new();
        let needed_zstd = entries.iter().any(|entry| needs_zstd(entry, entry.payload.codec));
        if !needed_zstd && rebundled.iter().any(|bundle| bundle.needs_zstd) {
            notes.push(ContainerNote::NeedsNewerDriver);
        }
        let mut packed = rebundled.iter_mut().map(|bundle| bundle.bytes.take());
        let mut parts = Vec::new();
        for part in &self.parts {
            let packed = packed.by_ref().take(part.bundles.len()).collect();
            parts.push(part.rebuild(packed, entries, &mut notes)?);
        }
        notes.dedup();

        let changed = parts.iter().any(Option::is_some);
        let file = match &self.archive {
            Some(archive) if changed => archive.rebuild(parts)?,
            _ => parts.pop().flatten().unwrap_or_else(|| Pieces::of(self.bytes)),
        };
        let results = rebundled.into_iter().flat_map(|bundle| bundle.results).collect();
        Ok(Repacked { file, changed, results, notes })
    }
}

/// NVIDIA's libraries use zstd for the newest GPUs alone, and so still run on older drivers.
fn needs_zstd(entry: &Entry, codec: Codec) -> bool {
    codec == Codec::Zstd && entry.arch.is_some_and(|arch| arch.number() < FIRST_SM_WITH_ZSTD)
}

fn rebundle<'a, T: Send, E: EntryError>(
    bundle: &Bundle,
    entries: &'a [Entry<'a>],
    edit: &(impl Fn(&Entry, bool) -> Result<(Edit, T), E> + Sync),
) -> Result<Rebundled<'a, T>, E> {
    let edit_all = |indices: Vec<usize>, beside_rewritten_cubin| {
        let edited = indices.into_par_iter().with_max_len(1).map(|index| {
            let entry = &entries[index];
            edit(entry, beside_rewritten_cubin)
                .and_then(|(edit, result)| Ok(apply(entry, edit, result, bundle.room)?))
                .map(|edited| (index, edited))
                .map_err(|error| entry.blame(error))
        });
        gather(edited.collect())
    };
    let (cubins, others) = (0..entries.len()).partition(|&i| entries[i].content == Content::Cubin);
    let mut edited = edit_all(cubins, false)?;
    edited.extend(edit_all(others, edited.iter().any(|(_, cubin)| cubin.changed))?);
    edited.sort_by_key(|&(index, _)| index);

    let changed = edited.iter().any(|(_, entry)| entry.changed);
    let (survivors, results): (Vec<_>, _) =
        edited.into_iter().map(|(_, entry)| (entry.survivor, entry.result)).unzip();
    let mut survivors: Vec<_> = survivors.into_iter().flatten().collect();
    if !changed {
        return Ok(Rebundled { bytes: None, needs_zstd: false, results });
    }

    let mut least_len = 0;
    if let Some(room) = bundle.limited_room() {
        least_len = bundle.range.len();
        fit::shrink_to(&mut survivors, least_len, room)?;
    }
    let needs_zstd = survivors.iter().any(|s| needs_zstd(s.entry, s.slot.payload.codec));
    let mut slots = survivors.into_iter().map(|survivor| survivor.slot);
    let bytes = match bundle.room {
        Some(_) => Some(fatbin::write(slots.collect(), least_len)),
        None => slots.next().map(|slot| Pieces::of(slot.payload.bytes)),
    };
    Ok(Rebundled { bytes, needs_zstd, results })
}

fn apply<'a, T>(
    entry: &'a Entry<'a>,
    edit: Edit,
    result: T,
    room: Option<Room>,
) -> Result<Edited<'a, T>> {
    let changed = !matches!(edit, Edit::Keep);
    let survivor = match edit {
        Edit::Keep => Some(Survivor::kept(entry)),
        Edit::Replace(new) => Some(Survivor::rewritten(entry, new, room.unwrap_or(Room::Any))?),
        Edit::Drop => None,
    };
    Ok(Edited { survivor, changed, result })
}

fn gather<T, E: EntryError>(results: Vec<Result<T, E>>) -> Result<Vec<T>, E> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    errors.into_iter().reduce(E::and).map_or(Ok(values), Err)
}
