//! The commonest difference, of which a buffer may have millions, sifted out a vector at a time.

use super::change::UNBOUNDED;
use super::scale::Scale;
use crate::emu::lanes::{LANES, Row, row};
use crate::emu::vectors::{Vectors, settled, widest};
use crate::launch::{Element, Number};

/// Of the bins of distances in ULP, which are narrow where rounding errors lie, and wide where all
/// digits are lost.
pub(super) const STARTS: [u64; 12] =
    [1, 2, 3, 5, 9, 17, 65, 257, (1 << 12) + 1, (1 << 20) + 1, (1 << 32) + 1, UNBOUNDED];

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
        // A test for infinity would not be vectorised.
        (slip, (x * y > 0.0) & (x * y < 1e308))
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
    /// What tells a dull slip. It has no branches and reads no memory, so that it is vectorised.
    fn dullness(&self) -> impl Fn(Slip) -> bool;

    /// Likewise, for one that is beyond the tolerance.
    #[inline(always)]
    fn excess(&self) -> impl Fn(Slip) -> bool {
        |_| false
    }

    /// Any other difference, in the order of the indices.
    fn add(&mut self, index: usize, a: Number, b: Number);

    /// Last of all.
    fn count(&mut self, _: Dull) {}
}

/// How many dull slips there were.
#[derive(Clone, Copy, Default)]
pub(super) struct Dull {
    /// For each of the [`STARTS`], those that are at least so far apart. The first is of all.
    pub from_starts: [usize; STARTS.len()],
    pub exceeding: usize,
}

/// Gives the tally each element whose bits differ.
pub(super) fn sift(element: Element, a: &[u8], b: &[u8], tally: &mut impl Tally) {
    let own = &mut *tally;
    let done = match element {
        _ if std::ptr::eq(a, b) => return,
        Element::F32 => widest!(|v| sift_rows::<4>(v, Element::F32, a, b, own)),
        Element::F64 => widest!(|v| sift_rows::<8>(v, Element::F64, a, b, own)),
        _ => 0,
    };
    let [a, b] = [a, b].map(|own| &own[done * element.size()..]);
    element.differences(a, b).for_each(|(index, a, b)| tally.add(done + index, a, b));
}

#[inline(always)]
fn are_zero(v: impl Vectors, values: &Row<u64>) -> bool {
    let [early, late]: [Row; 2] = bytemuck::cast(*values);
    v.is_zero(v.or(early, late))
}

/// Gives the number of elements that it has gone through.
#[inline(always)]
fn sift_rows<const N: usize>(
    v: impl Vectors,
    element: Element,
    a: &[u8],
    b: &[u8],
    tally: &mut impl Tally,
) -> usize {
    let [a, b] = [a, b].map(|own| own.as_chunks::<N>().0.as_chunks::<LANES>().0);
    // Each lane counts for itself.
    let (mut from_starts, mut exceeding) = ([[0u64; LANES]; STARTS.len()], [0u64; LANES]);
    for (number, (a, b)) in a.iter().zip(b).enumerate().filter(|(_, (a, b))| a != b) {
        let [mut dull, mut others] = [[0; LANES]; 2];
        {
            let (is_dull, exceeds) = (tally.dullness(), tally.excess());
            for n in 0..LANES {
                let (slip, is_one) = Slip::between(element.read(&a[n], 0), element.read(&b[n], 0));
                dull[n] = slip.ulp & u64::from(is_one & is_dull(slip)).wrapping_neg();
                others[n] = slip.ulp ^ dull[n];
                exceeding[n] += u64::from((dull[n] != 0) & exceeds(slip));
            }
        }
        let (dull, others) = (settled(&dull), settled(&others));
        for (counts, start) in from_starts.iter_mut().zip(STARTS) {
            let are_far = row(|n| u64::from(dull[n] >= start));
            if are_zero(v, settled(&are_far)) {
                break;
            }
            *counts = row(|n| counts[n] + are_far[n]);
        }
        if !are_zero(v, others) {
            for n in (0..LANES).filter(|&n| others[n] != 0) {
                tally.add(number * LANES + n, element.read(&a[n], 0), element.read(&b[n], 0));
            }
        }
    }
    let sum = |counts: Row<u64>| counts.iter().sum::<u64>() as usize;
    tally.count(Dull { from_starts: from_starts.map(sum), exceeding: sum(exceeding) });
    a.len().min(b.len()) * LANES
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
