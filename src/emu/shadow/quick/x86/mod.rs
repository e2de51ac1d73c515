//! The quick ways themselves. `lanes` and `bytes` have their numbers, and `blame` their tags.
//!
//! All is inlined, to be compiled for the vectors. Builds with debug assertions would take twice as long so.

pub mod algebraic;
pub mod atomic;
pub mod blame;
mod bytes;
pub mod doubles;
pub mod floats;
mod lanes;

use crate::emu::lanes::Mask;
use crate::emu::registers::RowId;
use crate::emu::shadow::file::File;
use crate::emu::shadow::tag::Kind;
use crate::emu::vectors::settled;
use lanes::{Doubles, Width, Words};

/// Of whole words.
#[cfg_attr(not(debug_assertions), inline(always))]
fn write<V: Width>(
    v: V,
    file: &mut File,
    id: RowId,
    lanes: Mask,
    kind: Kind,
    mut values: Doubles<V>,
    mut tags: Words<V>,
) {
    let (cells, has_others) = file.hold_words(id, lanes, kind);
    if has_others {
        // Else the compiler makes masked stores of this, which are slow.
        let old = settled(cells);
        tags = Words::in_lanes(lanes, tags, Words::load(v, &old.tags));
        values = Doubles::in_lanes(lanes, values, Doubles::load(v, &old.values));
    }
    values.store(&mut cells.values);
    tags.store(&mut cells.tags);
}
