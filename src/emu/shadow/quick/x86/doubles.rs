//! Sums, products and comparisons of doubles.

use super::blame::{self, Tagging};
use super::lanes::{Doubles, Floats, Width, Words};
use super::shorts::Shorts;
use super::{write, write_real};
use crate::emu::lanes::{HALF, LANES, Mask, Row};
use crate::emu::op;
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::file::{Cells, File, Plane, Seat};
use crate::emu::shadow::tag::{Kind, STEPS, Seal, Tag, size};

/// As [`Extended`](crate::emu::shadow::number::Extended), for finite numbers.
#[derive(Clone, Copy)]
struct Pair<V, const N: usize> {
    high: Doubles<V, N>,
    /// None where it is known to be zero, which saves half the work.
    low: Option<Doubles<V, N>>,
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn two_sum<V: Width, const N: usize>(
    a: Doubles<V, N>,
    b: Doubles<V, N>,
) -> (Doubles<V, N>, Doubles<V, N>) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn ordered_sum<V: Width, const N: usize>(
    a: Doubles<V, N>,
    b: Doubles<V, N>,
) -> (Doubles<V, N>, Doubles<V, N>) {
    let sum = a + b;
    (sum, b - (sum - a))
}

impl<V: Width, const N: usize> Pair<V, N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plus(self, other: Self) -> (Doubles<V, N>, Doubles<V, N>) {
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
    fn times(self, other: Self) -> (Doubles<V, N>, Doubles<V, N>) {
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
        let wanted = bytemuck::cast(beside(v, Words::load(v, words[1])).1);
        let belongs = lanes & !v.equal(wanted, bytemuck::cast(cells[0].tags)) == 0;
        belongs.then_some(Self { words, cells: Some(cells) })
    }

    /// The real values of `N` sixteens of lanes from that one on, and their shadows.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at<V: Width, const N: usize>(self, v: V, lane: usize) -> (Doubles<V, N>, Pair<V, N>) {
        let [lows, highs] = self.words;
        let real =
            Doubles::from_words(Words::load(v, &lows[lane..]), Words::load(v, &highs[lane..]));
        let Some([lows, highs]) = self.cells else { return (real, Pair { high: real, low: None }) };
        let high = Doubles::load(v, &highs.values[lane..]);
        (real, Pair { high, low: Some(Doubles::load(v, &lows.values[lane..]).with_sign_of(high)) })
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

/// What an operation gives in some lanes.
struct Found<V, const N: usize> {
    /// As the file holds them, the high part first.
    shadows: [Doubles<V, N>; 2],
    /// The low and the high words of the real results, and the high words of their errors and of the addend's.
    words: [Words<V, N>; 4],
}

impl<V: Width, const N: usize> Found<V, N> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at<const MULTIPLIES: bool, const ADDS: bool>(
        v: V,
        [a, b, c]: [Operand; 3],
        lane: usize,
    ) -> Self {
        let ((x, a), (y, b), (z, c)) = (a.at(v, lane), b.at(v, lane), c.at(v, lane));
        let (real, (high, low)) = match (MULTIPLIES, ADDS) {
            (true, true) => {
                let (high, low) = a.times(b);
                (x.mul_add(y, z), Pair { high, low: Some(low) }.plus(c))
            }
            (true, false) => (x * y, a.times(b)),
            (false, _) => (x + z, a.plus(c)),
        };
        let addend_errors = match c.low {
            Some(low) if ADDS => (z - c.high - low).high_words(),
            _ => Words::splat(v, 0),
        };
        let words =
            [real.low_words(), real.high_words(), (real - high - low).high_words(), addend_errors];
        Self { shadows: [high, low.with_sign_of(high)], words }
    }
}

impl<V: Width> Found<V, 1> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn and(self, later: Self) -> Found<V, 2> {
        let (Self { shadows: [a, b], words: [c, d, e, f] }, Self { shadows, words }) =
            (self, later);
        Found {
            shadows: [a.and(shadows[0]), b.and(shadows[1])],
            words: [c.and(words[0]), d.and(words[1]), e.and(words[2]), f.and(words[3])],
        }
    }
}

/// `a * b + c`, or a part of it. It writes the real results too, as they are then finite.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn compute<V: Width, const MULTIPLIES: bool, const ADDS: bool>(
    v: V,
    op: &op::Doubles,
    seal: &Seal,
    known: u32,
    lanes: Mask,
    file: &mut File,
    r: &mut Registers,
) -> bool {
    let [a, b, c] = op.operands;
    let Some(a) = Operand::new(v, file, a, lanes, r) else { return false };
    let Some(b) = (if MULTIPLIES { Operand::new(v, file, b, lanes, r) } else { Some(a) }) else {
        return false;
    };
    let Some(c) = (if ADDS { Operand::new(v, file, c, lanes, r) } else { Some(a) }) else {
        return false;
    };

    // AVX2 lacks the registers for all lanes at once.
    let Found { shadows: [highs, lows], words: [low_words, results, errors, addend_errors] } =
        if V::IS_512 {
            Found::at::<MULTIPLIES, ADDS>(v, [a, b, c], 0)
        } else {
            Found::at::<MULTIPLIES, ADDS>(v, [a, b, c], 0).and(Found::at::<MULTIPLIES, ADDS>(
                v,
                [a, b, c],
                HALF,
            ))
        };
    let tagging = Tagging::new(v, seal, Kind::Double.floor(), known, lanes);
    let errors = blame::sizes_of_highs(errors);
    if tagging.any(errors.at_least(Shorts::splat(v, size(f64::INFINITY) as u16))) {
        return false;
    }
    let truths = blame::sizes(highs);
    let inaccuracies = blame::inaccuracies(v, errors, truths);
    // No type is finer, so it never matters that a double is better than rounded.
    let tags = if tagging.knows_rounding() && !tagging.any(tagging.is_unclean(inaccuracies)) {
        tagging.rounded()
    } else {
        let mut parents = a.tags(v);
        if MULTIPLIES {
            parents = blame::worse(parents, b.tags(v));
        }
        let mut parents = parents.split();
        if ADDS && c.cells.is_some() {
            let own = blame::sizes_of_highs(addend_errors);
            parents = blame::culprits(v, [parents, c.tags(v).split()], [errors, own], STEPS);
        }
        let (tags, is_rare) = tagging.tags_and_rare(inaccuracies, parents);
        if is_rare.any() {
            return false;
        }
        tags
    };
    write(file, op.to[1], lanes, Kind::Double, highs, tags);
    let tags = beside(v, results);
    write(file, op.to[0], lanes, Kind::Low, lows, tags);
    write_real(r, op.to[0], lanes, low_words);
    write_real(r, op.to[1], lanes, results);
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
        let ((x, a), (y, b)) = (a.at::<V, 1>(v, lane), b.at(v, lane));
        ((a.high - b.high) * (x - y)).high_words().store(&mut agreements[lane..]);
    }
    // The high word of a NaN is one as a float too.
    let agree = Floats::load(v, &agreements).above(Words::splat(v, 0).as_floats());
    lanes & !agree.highs().mask() == 0
}
