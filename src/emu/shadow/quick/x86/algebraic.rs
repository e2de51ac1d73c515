//! Quotients and roots of floats, at the end of the library's sequences for them.

use super::blame::{self, Tagging};
use super::floats::Operand;
use super::lanes::{Doubles, Floats, Width, Words};
use super::write;
use crate::emu::lanes::{LANES, Mask};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::File;
use crate::emu::shadow::number::Function;
use crate::emu::shadow::quick::Source;
use crate::emu::shadow::tag::{Kind, Seal, Tag};

/// In the last place: well within what the general way takes for the function's value.
const UNITS: i32 = 3;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute<V: Width>(
    v: V,
    (function, [x, y], to): (Function, [Source; 2], RowId),
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    macro_rules! value {
        ($x:expr, $y:expr, $one:expr) => {
            match function {
                Function::Division => $x / $y,
                Function::Reciprocal => $one / $x,
                Function::Sqrt => $x.sqrt(),
                Function::Rsqrt => $one / $x.sqrt(),
                _ => return false,
            }
        };
    }
    macro_rules! read {
        ($source:expr, |$captured:ident| $of_samples:expr, |$resident:ident| $of_row:expr) => {
            match $source {
                Source::Captured($captured) => $of_samples,
                Source::Resident(id) if let Some($resident) = Operand::new(file, id, lanes, r) => {
                    $of_row
                }
                Source::Resident(_) => return false,
            }
        };
    }
    macro_rules! reals {
        ($source:expr) => {
            read!($source, |own| Doubles::load(v, &own.reals).narrowed(), |own| own.reals(v))
        };
    }
    macro_rules! truths {
        ($source:expr) => {
            read!($source, |own| Doubles::load(v, &own.cells.values), |own| own.truths(v))
        };
    }
    macro_rules! tags {
        ($source:expr) => {{
            let cells = read!($source, |own| Some(&own.cells), |own| own.cells);
            Words::load(v, cells.map_or(&[Tag(0); LANES], |own| &own.tags))
        }};
    }
    let (one, results) = (Doubles::splat(v, 1.0), Floats::load(v, r.row(to)));
    let expected = value!(reals!(x), reals!(y), one.narrowed());
    let (found, wanted) = (results.magnitude(), expected.magnitude());
    let (least, most) = (found.min(wanted), found.max(wanted));
    let is_odd = (most - least).above(Words::splat(v, UNITS))
        | Words::splat(v, f32::MIN_POSITIVE.to_bits() as i32).above(least)
        | most.above(Words::splat(v, f32::MAX.to_bits() as i32));
    let tagging = Tagging::new(v, seal, Kind::Float.floor(), known, lanes);
    if tagging.any(is_odd.highs()) {
        return false;
    }

    let mut values = value!(truths!(x), truths!(y), one);
    let signs = results.bits() ^ expected.bits();
    if signs.is_any_below(0) {
        values = values.with_sign_of(Doubles::from_words(signs, signs));
    }
    let errors = blame::sizes(Floats::load(v, r.row(to)).widened() - values);
    let inaccuracies = blame::inaccuracies(v, errors, blame::sizes(values));
    let tags = match tagging.if_rounded(inaccuracies) {
        Some(tags) => tags,
        None => {
            let error_term = Words::splat(v, Tag::ERROR_TERM as i32);
            let mut parents = tags!(y).unless(error_term);
            // An error term stays one only when it is scaled.
            if function == Function::Division {
                parents = blame::worse(tags!(x), parents);
            }
            let (tags, is_rare) = tagging.tags_and_rare(inaccuracies, parents.split());
            if is_rare.any() {
                return false;
            }
            tags
        }
    };
    write(file, to, lanes, Kind::Float, values, tags);
    true
}
