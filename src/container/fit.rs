//! Packs a changed fatbin into the room that its file leaves it.

use std::cmp::Reverse;

use super::codec::{Codec, Effort, Packed};
use super::entry::{Content, Entry};
use super::error::Result;
use super::fatbin::{self, Slot};
use crate::cubin;

/// How far the length of a fatbin may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    /// Whatever follows it can be shifted.
    Any,
    /// It should keep its length, because addresses depend on it.
    AsBefore,
    /// The same, but moving it is possible and far quicker than the tightest compression.
    AsBeforeIfQuick,
}

/// Above this much zstd code in a file, packing it all again at the tightest level takes minutes.
pub(super) const MOST_TO_PACK_TIGHTEST: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Rewritten,
    /// Neighbours too, to lend their room.
    All,
}

/// What to try, in order, until the fatbin fits. LZ4 comes first because every driver reads it,
/// and the last zstd level last because it packs some two megabytes a second.
const LADDER: [(Effort, Scope); 8] = [
    (Effort::Lz4Tight, Scope::Rewritten),
    (Effort::Lz4Tight, Scope::All),
    (Effort::ZstdQuick, Scope::Rewritten),
    (Effort::ZstdQuick, Scope::All),
    (Effort::ZstdTight, Scope::Rewritten),
    (Effort::ZstdTight, Scope::All),
    (Effort::ZstdTightest, Scope::Rewritten),
    (Effort::ZstdTightest, Scope::All),
];

/// An entry that stays in its fatbin.
#[derive(Clone)]
pub(super) struct Survivor<'a> {
    pub entry: &'a Entry<'a>,
    pub slot: Slot<'a>,
    is_rewritten: bool,
    /// The most that its payload has been through.
    tried: Effort,
}

impl<'a> Survivor<'a> {
    pub fn kept(entry: &'a Entry<'a>) -> Self {
        let payload = Packed { bytes: (*entry.payload.bytes).into(), ..entry.payload };
        let tried = match payload.codec {
            // NVIDIA's own level packs about as well as this one.
            Codec::Zstd => Effort::ZstdTight,
            codec => codec.least_effort(),
        };
        let has_mercury = entry.claims_mercury();
        let slot = Slot { header: entry.header, is_repacked: false, has_mercury, payload };
        Self { entry, slot, is_rewritten: false, tried }
    }

    /// Compresses at once, so that a whole library's new code is never held unpacked.
    pub fn rewritten(entry: &'a Entry<'a>, mut plain: Vec<u8>, room: Room) -> Result<Self> {
        if entry.is_terminated_text() {
            plain.push(0);
        }
        let tried = match room {
            Room::Any => entry.payload.codec.least_effort(),
            _ => entry.payload.codec.least_effort().max(Effort::Lz4Quick),
        };
        let has_mercury = cubin::claims_mercury(&plain);
        let payload = Packed::new(plain.into(), tried)?;
        let slot = Slot { header: entry.header, is_repacked: true, has_mercury, payload };
        Ok(Self { entry, slot, is_rewritten: true, tried })
    }

    fn could_shrink(&self, effort: Effort, scope: Scope) -> bool {
        let is_readable = matches!(self.entry.content, Content::Cubin | Content::Ptx);
        is_readable && self.tried < effort && (self.is_rewritten || scope == Scope::All)
    }

    /// Returns the bytes saved.
    fn squeeze(&mut self, effort: Effort) -> Result<usize> {
        self.tried = effort;
        let plain = self.slot.payload.unpack().map_err(|error| self.entry.blame(error))?;
        let tighter = Slot { is_repacked: true, payload: Packed::new(plain, effort)?, ..self.slot };
        let saved = self.slot.len().saturating_sub(tighter.len());
        if saved > 0 {
            self.slot = tighter;
        }
        Ok(saved)
    }
}

/// Compresses harder until the entries fit in `len` bytes, and leaves them alone if they never do.
///
/// One entry at a time, the largest first, so that no more are touched than must be.
pub(super) fn shrink_to(survivors: &mut Vec<Survivor>, len: usize, room: Room) -> Result<()> {
    let mut excess = fatbin::len(survivors.iter().map(|s| &s.slot)).saturating_sub(len);
    if excess == 0 {
        return Ok(());
    }
    let mut squeezed = survivors.clone();
    let mut order: Vec<usize> = (0..squeezed.len()).collect();
    order.sort_by_key(|&index| Reverse(squeezed[index].slot.len()));
    for (effort, scope) in LADDER {
        if (effort, room) == (Effort::ZstdTightest, Room::AsBeforeIfQuick) {
            break;
        }
        for &index in &order {
            if squeezed[index].could_shrink(effort, scope) {
                excess = excess.saturating_sub(squeezed[index].squeeze(effort)?);
            }
            if excess == 0 {
                *survivors = squeezed;
                return Ok(());
            }
        }
    }
    Ok(())
}
