//! Sums, products and comparisons of doubles.

use super::blame;
use super::bytes::Bytes;
use super::lanes::{Doubles, Floats, Width, Words};
use super::write;
use crate::emu::lanes::{HALF, LANES, Mask, Row};
use crate::emu::op::{self, Arithmetic};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::{Cells, File, Plane, Seat};
use crate::emu::shadow::tag::{Kind, Seal, Tag, size};

type Half<V> = Doubles<V, 1>;

/// As [`Extended`](crate::emu::shadow::number::Extended), for finite numbers.
#[derive(Clone, Copy)]
struct Pair<V> {
    high: Half<V>,
    /// None where it is known to be zero, which saves half the work.
    low: Option<Half<V>>,
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn two_sum<V: Width>(a: Half<V>, b: Half<V>) -> (Half<V>, Half<V>) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn ordered_sum<V: Width>(a: Half<V>, b: Half<V>) -> (Half<V>, Half<V>) {
    let sum = a + b;
    (sum, b - (sum - a))
}

impl<V: Width> Pair<V> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plus(self, other: Self) -> (Half<V>, Half<V>) {
        let (rough, error) = two_sum(self.high, other.high);
        match (self.low, other.low) {
            (None, None) => (rough, error),
            (Some(low), None) | (None, Some(low)) => ordered_sum(rough, error + low),
            (Some(own), Some(other)) => {
                let (lows, last) = two_sum(own, other);
                let (high, low) = ordered_sum(rough, error + lows);
                ordered_sum(high, low + last)
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn times(self, other: Self) -> (Half<V>, Half<V>) {
        let rough = self.high * other.high;
        let error = self.high.mul_add(other.high, -rough);
        let across = match (self.low, other.low) {
            (None, None) => return (rough, error),
            (Some(low), None) => low * other.high,
            (None, Some(low)) => self.high * low,
            (Some(own), Some(low)) => self.high * low + own * other.high,
        };
        ordered_sum(rough, error + across)
    }
}

/// Both arrays are by word, the low one first.
#[derive(Clone, Copy)]
struct Operand<'a> {
    words: [&'a Row; 2],
    cells: Option<[&'a Cells; 2]>,
}

impl<'a> Operand<'a> {
    /// If all the lanes have a shadow, or none has.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new<V: Width>(
        v: V,
        file: &'a File,
        rows: [RowId; 2],
        lanes: Mask,
        r: &'a Registers,
    ) -> Option<Self> {
        let [low, high] = rows;
        let words = [r.row(low), r.row(high)];
        if !(file.is_all(high, Kind::Double, lanes) && file.is_all(low, Kind::Low, lanes)) {
            return (file.shadowed(Seat::Double(rows), lanes) == 0)
                .then_some(Self { words, cells: None });
        }
        let cells = [file.cells(low, Plane::Lower), file.cells(high, Plane::Lower)];
        let strays = beside(v, Words::load(v, words[1])) ^ Words::load(v, &cells[0].tags);
        let belongs = blame::only(v, lanes, strays.signed_bytes()).is_zero();
        belongs.then_some(Self { words, cells: Some(cells) })
    }

    /// The real values of half the lanes from that one on, and their shadows.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at<V: Width>(self, v: V, lane: usize) -> (Half<V>, Pair<V>) {
        let [lows, highs] = self.words;
        let real = Half::from_words(Words::load(v, &lows[lane..]), Words::load(v, &highs[lane..]));
        let Some([lows, highs]) = self.cells else { return (real, Pair { high: real, low: None }) };
        let high = Half::load(v, &highs.values[lane..]);
        (real, Pair { high, low: Some(Half::load(v, &lows.values[lane..]).with_sign_of(high)) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn tags<V: Width>(self, v: V) -> Words<V> {
        Words::load(v, self.cells.map_or(&[Tag(0); LANES], |[_, highs]| &highs.tags))
    }
}

/// As [`Tag::beside`].
#[cfg_attr(not(debug_assertions), inline(always))]
fn beside<V: Width>(v: V, highs: Words<V>) -> Words<V> {
    highs << 1 & Words::splat(v, !Tag::KIND as i32) | Words::splat(v, Kind::Low as i32)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute<V: Width>(
    v: V,
    op: &op::Doubles,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    match op.arithmetic {
        Arithmetic::Add => formula::<V, false, true>(v, op, seal, known, lanes, file, r),
        Arithmetic::Multiply => formula::<V, true, false>(v, op, seal, known, lanes, file, r),
        Arithmetic::Fused => formula::<V, true, true>(v, op, seal, known, lanes, file, r),
    }
}

/// `a * b + c`, or a part of it.
#[cfg_attr(not(debug_assertions), inline(always))]
fn formula<V: Width, const MULTIPLIES: bool, const ADDS: bool>(
    v: V,
    op: &op::Doubles,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &Registers,
) -> bool {
    let [a, b, c] = op.operands;
    let Some(a) = Operand::new(v, file, a, lanes, r) else { return false };
    let Some(b) = (if MULTIPLIES { Operand::new(v, file, b, lanes, r) } else { Some(a) }) else {
        return false;
    };
    let Some(c) = (if ADDS { Operand::new(v, file, c, lanes, r) } else { Some(a) }) else {
        return false;
    };

    let [mut highs, mut lows] = [[0.0; LANES]; 2];
    // The high words of the real results, and three kinds of size.
    let [mut results, mut truths, mut errors, mut addend_errors] = [[0; LANES]; 4];
    for lane in [0, HALF] {
        let ((x, a), (y, b), (z, c)) = (a.at(v, lane), b.at(v, lane), c.at(v, lane));
        let (real, (high, low)) = match (MULTIPLIES, ADDS) {
            (true, true) => {
                let (high, low) = a.times(b);
                (x.mul_add(y, z), Pair { high, low: Some(low) }.plus(c))
            }
            (true, false) => (x * y, a.times(b)),
            (false, _) => (x + z, a.plus(c)),
        };
        high.store(&mut highs[lane..]);
        low.with_sign_of(high).store(&mut lows[lane..]);
        real.high_words().store(&mut results[lane..]);
        blame::sizes(high).store(&mut truths[lane..]);
        blame::sizes(real - high - low).store(&mut errors[lane..]);
        if ADDS && let Some(low) = c.low {
            blame::sizes(z - c.high - low).store(&mut addend_errors[lane..]);
        }
    }

    let errors = Words::load(v, &errors);
    let room = Words::splat(v, size(f64::MAX)) - errors;
    if room.is_any_below(0) && lanes & room.signed_bytes().mask() != 0 {
        return false;
    }
    let inaccuracies = blame::inaccuracies(v, lanes, errors, Words::load(v, &truths));
    let rounded = match known >> seal.tag().mark() & 1 {
        0 => blame::if_rounded(v, seal, known, inaccuracies),
        // No type is finer, so it never matters that a double is better than rounded.
        _ if blame::are_clean(v, Bytes::splat(v, seal.rounded[3]), inaccuracies) => {
            Some(Words::splat(v, seal.tag().0 as i32))
        }
        _ => None,
    };
    let tags = match rounded {
        Some(tags) => tags,
        None => {
            let mut parents = a.tags(v);
            if MULTIPLIES {
                parents = blame::worse(parents, b.tags(v));
            }
            let mut parents = parents.split();
            if ADDS {
                let excess = blame::excess(v, Words::load(v, &addend_errors), errors);
                parents = blame::culprits(v, Some(parents), c.tags(v).split(), excess);
            }
            let (tags, is_new) = blame::tags(v, seal, known, inaccuracies, parents);
            if !blame::rare(v, tags, is_new).is_zero() {
                return false;
            }
            Words::joined(tags)
        }
    };
    write(v, file, op.to[1], lanes, Kind::Double, Doubles::load(v, &highs), tags);
    let tags = beside(v, Words::load(v, &results));
    write(v, file, op.to[0], lanes, Kind::Low, Doubles::load(v, &lows), tags);
    true
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn agree<V: Width>(
    v: V,
    [a, b]: [[RowId; 2]; 2],
    lanes: Mask,
    file: &File,
    r: &Registers,
) -> bool {
    let (Some(a), Some(b)) =
        (Operand::new(v, file, a, lanes, r), Operand::new(v, file, b, lanes, r))
    else {
        return false;
    };
    if a.cells.is_none() && b.cells.is_none() {
        return true;
    }
    let mut agreements = [0; LANES];
    for lane in [0, HALF] {
        let ((x, a), (y, b)) = (a.at(v, lane), b.at(v, lane));
        ((a.high - b.high) * (x - y)).high_words().store(&mut agreements[lane..]);
    }
    // The high word of a NaN is one as a float too.
    let agree = Floats::load(v, &agreements).above(Words::splat(v, 0).as_floats());
    lanes & !agree.signed_bytes().mask() == 0
}
