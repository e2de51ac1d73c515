//! The quick ways themselves. `lanes` and `shorts` have their numbers, and `blame` their tags.
//!
//! All is inlined, to be compiled for the vectors. Builds with debug assertions would take twice as long so.

pub mod algebraic;
pub mod atomic;
pub mod blame;
mod doubles;
mod floats;
mod lanes;
pub mod shortcuts;
mod shorts;

use crate::emu::lanes::{ALL, Mask};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::File;
use crate::emu::shadow::tag::Kind;
use lanes::{Doubles, Width, Words};

/// Of a row that each lane has its own word in.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write_real<V: Width>(r: &mut Registers, id: RowId, lanes: Mask, words: Words<V>) {
    if lanes == ALL { words.store(r.row_mut(id)) } else { words.store_in(lanes, r.row_mut(id)) }
}

/// Of whole words.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write<V: Width>(
    file: &mut File,
    id: RowId,
    lanes: Mask,
    kind: Kind,
    values: Doubles<V>,
    tags: Words<V>,
) {
    let (cells, has_others) = file.hold_words(id, lanes, kind);
    if has_others {
        values.store_in(lanes, &mut cells.values);
        tags.store_in(lanes, &mut cells.tags);
    } else {
        values.store(&mut cells.values);
        tags.store(&mut cells.tags);
    }
}
