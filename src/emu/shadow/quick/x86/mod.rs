//! The quick ways themselves. `lanes` has their numbers, and `blame` their tags.

pub mod algebraic;
pub mod atomic;
pub mod blame;
pub mod doubles;
pub mod floats;
mod lanes;

use crate::emu::lanes::{Mask, Row};
use crate::emu::registers::RowId;
use crate::emu::shadow::file::File;
use crate::emu::shadow::tag::Kind;
use crate::emu::vectors::{Avx2, settled};
use lanes::{Doubles, Words};

/// Of whole words.
#[inline(always)]
fn write(
    v: Avx2,
    file: &mut File,
    id: RowId,
    lanes: Mask,
    kind: Kind,
    values: &Row<f64>,
    tags: Words,
) {
    let (cells, has_others) = file.hold_words(id, lanes, kind);
    if has_others {
        // Else the compiler makes masked stores of this, which are slow.
        let old = settled(cells);
        let tags = Words::signs(v, lanes).select(tags, Words::load(v, &old.tags));
        Doubles::select(v, lanes, Doubles::load(v, values), Doubles::load(v, &old.values))
            .store(&mut cells.values);
        tags.store(&mut cells.tags);
    } else {
        cells.values = *values;
        tags.store(&mut cells.tags);
    }
}
