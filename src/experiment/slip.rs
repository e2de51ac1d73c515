//! The commonest difference, of which a buffer may have millions, sifted out a vector at a time.

use super::scale::Scale;
use crate::emu::lanes::{LANES, Row, each, mask, row};
use crate::emu::vectors::{settled, widest};
use crate::launch::{Element, Number};

/// Between two finite floats with the same sign, neither of them zero.
#[derive(Clone, Copy)]
pub(super) struct Slip {
    pub ulp: u64,
    pub distance: f64,
    /// The magnitude of the first, and the larger one.
    pub first: f64,
    pub size: f64,
    /// The distance as a share of that.
    pub relative: f64,
}

/// Unlike `f64::max`, it is one instruction. Neither is a NaN.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

impl Slip {
    /// Also says whether it is one.
    #[inline(always)]
    fn between(a: Number, b: Number) -> (Self, bool) {
        let (x, y) = (a.to_f64(), b.to_f64());
        let (size, distance) = (larger(x.abs(), y.abs()), (x - y).abs());
        let ulp = (a.bits.wrapping_sub(b.bits) as i64).unsigned_abs();
        let slip = Self { ulp, distance, first: x.abs(), size, relative: distance / size };
        (slip, (x * y > 0.0) & (x * y < f64::INFINITY))
    }
}

/// A [scaled error](Scale::error) that most slips stay under.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    per_scale: f64,
    square: f64,
}

impl Bar {
    pub fn at(error: f64, scale: Scale) -> Self {
        /// Far more than the two ways to compute it differ by.
        const MARGIN: f64 = 1e-9;
        Self {
            per_scale: 1.0 / scale.0,
            square: error * error * (1.0 - MARGIN) - f64::MIN_POSITIVE,
        }
    }

    /// Whether it is sure to.
    #[inline(always)]
    pub fn clears(self, Slip { size, relative, .. }: Slip) -> bool {
        let share = size * self.per_scale;
        relative * relative * (if share < 1.0 { share } else { 1.0 }) < self.square
    }
}

/// What takes in the differences of two arrays. Nearly all are *dull*: slips that set no record, and
/// so are only counted.
pub(super) trait Tally {
    /// It has no branches, and once it holds of a slip it always will.
    fn is_dull(&self, slip: Slip) -> bool;

    /// Whether a dull slip is beyond the tolerance.
    #[inline(always)]
    fn exceeds(&self, _: Slip) -> bool {
        false
    }

    /// Their distances in ULP, with zeros between them, and how many of them exceed.
    fn count(&mut self, ulps: &Row<u64>, exceeding: usize);

    /// Any other difference, in the order of the indices.
    fn add(&mut self, index: usize, a: Number, b: Number);
}

/// Gives the tally each element whose bits differ.
pub(super) fn sift(element: Element, a: &[u8], b: &[u8], tally: &mut impl Tally) {
    let own = &mut *tally;
    let done = match element {
        _ if std::ptr::eq(a, b) => return,
        Element::F32 => widest!(sift_rows::<4>(Element::F32, a, b, own)),
        Element::F64 => widest!(sift_rows::<8>(Element::F64, a, b, own)),
        _ => 0,
    };
    let [a, b] = [a, b].map(|own| &own[done * element.size()..]);
    element.differences(a, b).for_each(|(index, a, b)| tally.add(done + index, a, b));
}

#[inline(always)]
fn rows<const N: usize>(bytes: &[u8]) -> &[Row<[u8; N]>] {
    bytes.as_chunks().0.as_chunks().0
}

/// Gives the number of elements that it has gone through.
#[inline(always)]
fn sift_rows<const N: usize>(
    element: Element,
    a: &[u8],
    b: &[u8],
    tally: &mut impl Tally,
) -> usize {
    let rows = rows::<N>(a).iter().zip(rows::<N>(b));
    for (number, (a, b)) in rows.clone().enumerate() {
        let differing = mask(|n| a[n] != b[n]);
        if differing == 0 {
            continue;
        }
        let (mut ulps, mut exceeding) = ([0; LANES], 0);
        for (n, ulp) in ulps.iter_mut().enumerate() {
            let (slip, is_one) = Slip::between(element.read(&a[n], 0), element.read(&b[n], 0));
            let is_dull = is_one & (slip.ulp != 0) & tally.is_dull(slip);
            *ulp = if is_dull { slip.ulp } else { 0 };
            exceeding += usize::from(is_dull & tally.exceeds(slip));
        }
        let ulps = settled(&ulps);
        tally.count(ulps, exceeding);
        for n in each(differing & mask(|n| ulps[n] == 0)) {
            tally.add(number * LANES + n, element.read(&a[n], 0), element.read(&b[n], 0));
        }
    }
    rows.len() * LANES
}

/// How many of [`Tally::count`]'s distances are at least that.
#[inline(always)]
pub(super) fn count_from(least: u64, ulps: &Row<u64>) -> usize {
    row(|n| usize::from(ulps[n] >= least)).iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::change::{Change, ulps};

    #[test]
    fn a_slip_is_measured_as_any_difference_is() {
        let (mut random, mut cleared) = (fastrand::Rng::with_seed(4), 0);
        for element in [Element::F32, Element::F64].into_iter().cycle().take(40_000) {
            let mut number = || element.read(&random.u64(..).to_le_bytes(), 0);
            let (a, other, scale) = (number(), number(), Scale(number().to_f64().abs().min(1e300)));
            let b = Number { bits: a.bits ^ (other.bits >> random.u32(..64) | 1), ..a };
            let (slip, true) = Slip::between(a, b) else { continue };
            assert_eq!((Change::between(a, b), ulps(a, b)), (Change::Value, slip.ulp));
            assert_eq!(a.distance_to(b), slip.distance);
            let error = scale.error(a, b);
            assert!(!Bar::at(error, scale).clears(slip), "{a} {b} {scale:?}");
            cleared += usize::from(Bar::at(1.01 * error, scale).clears(slip));
        }
        assert!(cleared > 20_000, "{cleared}");
    }
}
