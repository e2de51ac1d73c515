//! How a buffer differs between the fused and the split run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Options;
use super::array::Home;
use super::baseline::Measured;
use super::change::{Change, UNBOUNDED, ulps};
use super::effect::{Effect, Excess};
use super::reference::Accuracy;
use super::scale::Scale;
use super::slip::{Bar, Dull, STARTS, Slip, Tally, sift};
use crate::launch::{Element, Number, Outcome};
use crate::select::demangle;

/// How many of the worst elements are kept, by kind, so that many NaNs hide nothing else.
const WORST_VALUES: usize = 10;
const WORST_OF_OTHER_KINDS: usize = 3;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BufferDiff {
    /// The parameter's position, from 0. Allocations and then variables are numbered on from the last.
    pub arg: usize,
    /// Its name, if it is one of the launch's allocations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<String>,
    /// The name in the source, if it is a `__device__` variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    #[serde(rename = "type")]
    pub element: Element,
    pub shape: Vec<usize>,
    pub elements: usize,
    /// Whether either run changed the buffer.
    pub written: bool,
    /// Elements with other bits, not counting `within_noise`.
    pub differing: usize,
    /// [`UNBOUNDED`] if a NaN or an infinity stands against another value.
    pub max_ulp: u64,
    /// This and the two errors leave those pairs out.
    pub max_finite_ulp: u64,
    pub max_abs_error: f64,
    /// Relative to the larger of the two values, so at most 2.
    pub max_rel_error: f64,
    /// The size of the buffer's typical value.
    pub scale: f64,
    /// The differing elements that are far smaller than the last place of that.
    pub near_zero: NearZero,
    /// As `max_finite_ulp`, without those.
    pub max_ulp_away_from_zero: u64,
    /// The differing elements by kind.
    pub changes: BTreeMap<Change, usize>,
    /// The differing elements by distance, ascending, without empty bins.
    pub histogram: Vec<Bin>,
    /// The worst few of each kind, the gravest first.
    pub worst: Vec<Pair>,
    /// Always 0, as no device approximates.
    pub approximate: usize,
    /// The largest distance between two runs of the original.
    pub noise_ulp: u64,
    /// Elements whose difference such noise explains.
    pub within_noise: usize,
    pub reference: Option<Accuracy>,
}

/// Differences whose ULP, sign or being zero make them look graver than they are.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct NearZero {
    pub changes: BTreeMap<Change, usize>,
    pub max_abs_error: f64,
}

/// How many elements are `min_ulp` to `max_ulp` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bin {
    pub min_ulp: u64,
    pub max_ulp: u64,
    pub count: usize,
}

/// One element in both runs. The values are text, since JSON has no NaN.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pair {
    /// In row-major order.
    pub index: usize,
    pub change: Change,
    pub ulp: u64,
    /// The relative error, times the square root of the value's share of the buffer's scale where it
    /// is smaller. It is 1 for integers, and 0 beside a NaN.
    pub scaled_error: f64,
    pub fused: String,
    pub split: String,
    pub fused_bits: String,
    pub split_bits: String,
    /// Always false.
    pub approximate: bool,
}

impl BufferDiff {
    /// Also gives what is beyond the tolerance.
    pub(super) fn new(
        measured: &Measured,
        fused: &Outcome,
        split: &Outcome,
        options: &Options,
    ) -> (Self, Option<Effect>) {
        let Measured { array, noise, scale, differs } = measured;
        let elements = array.before.count();
        let diff = Self {
            arg: array.position,
            allocation: if let Home::Allocation(_, name) = &array.home {
                Some(name.clone())
            } else {
                None
            },
            variable: if let Home::Variable(name) = &array.home {
                Some(demangle(name))
            } else {
                None
            },
            element: array.element(),
            shape: array.before.shape().to_vec(),
            elements,
            written: *differs || array.is_written(fused),
            differing: 0,
            max_ulp: 0,
            max_finite_ulp: 0,
            max_abs_error: 0.0,
            max_rel_error: 0.0,
            scale: scale.0,
            near_zero: NearZero::default(),
            max_ulp_away_from_zero: 0,
            changes: BTreeMap::new(),
            histogram: Vec::new(),
            worst: Vec::new(),
            approximate: 0,
            noise_ulp: noise.ulps,
            within_noise: 0,
            reference: None,
        };
        let (bar, near_zero) = (Bar::at(0.0, *scale), scale.near_zero(array.element()));
        let draft = Draft { diff, scale: *scale, bar, near_zero, from_starts: [0; _], dull: 0 };
        let mut excess = Excess::new(options, noise, *scale, draft);
        if *differs {
            sift(array.element(), array.after(fused), array.after(split), &mut excess);
        }
        let effect = excess.total();
        (Self { within_noise: excess.within_noise, ..excess.rest.finish() }, effect)
    }

    /// That of an allocation or a variable. An argument has none.
    pub fn name(&self) -> Option<&str> {
        self.allocation.as_deref().or(self.variable.as_deref())
    }

    /// That of its worst element. The larger, the more it matters.
    pub fn gravity(&self) -> Option<f64> {
        self.worst.first().map(Pair::gravity)
    }

    /// Once there is no room for more.
    fn least_kept_value(&self) -> Option<f64> {
        let last =
            self.worst.iter().filter(|pair| pair.change == Change::Value).nth(WORST_VALUES - 1)?;
        Some(last.scaled_error)
    }

    fn keep_if_among_worst(
        &mut self,
        change: Change,
        size: (f64, u64),
        pair: impl FnOnce() -> Pair,
    ) {
        let room = if change == Change::Value { WORST_VALUES } else { WORST_OF_OTHER_KINDS };
        let end = self.worst.partition_point(|other| other.change < change) + room;
        let place = self.worst.partition_point(|other| {
            other.change < change
                || other.change == change && (other.scaled_error, other.ulp) >= size
        });
        if place < end {
            self.worst.insert(place, pair());
            if self.worst.get(end).is_some_and(|other| other.change == change) {
                self.worst.remove(end);
            }
        }
    }

    fn add(&mut self, index: usize, [a, b]: [Number; 2], ulp: u64, scale: Scale) {
        let (change, error) = (Change::between(a, b), scale.error(a, b));
        self.measure(a, b, ulp);
        if scale.is_near_zero(a, b) {
            *self.near_zero.changes.entry(change).or_default() += 1;
            self.near_zero.max_abs_error = self.near_zero.max_abs_error.max(a.distance_to(b));
        } else if ulp != UNBOUNDED {
            self.max_ulp_away_from_zero = self.max_ulp_away_from_zero.max(ulp);
        }
        *self.changes.entry(change).or_default() += 1;
        self.keep_if_among_worst(change, (error, ulp), || Pair::new(index, a, b, error));
    }

    fn measure(&mut self, a: Number, b: Number, ulp: u64) {
        self.max_ulp = self.max_ulp.max(ulp);
        let (x, y) = (a.to_f64(), b.to_f64());
        if x.is_finite() && y.is_finite() {
            let error = a.distance_to(b);
            self.max_finite_ulp = self.max_finite_ulp.max(ulp);
            self.max_abs_error = self.max_abs_error.max(error);
            // Two zeros give a NaN here, which `max` ignores.
            self.max_rel_error = self.max_rel_error.max(error / x.abs().max(y.abs()));
        }
    }
}

/// A [`BufferDiff`] that is still taking in elements.
struct Draft {
    diff: BufferDiff,
    scale: Scale,
    /// No value below it is among the worst.
    bar: Bar,
    near_zero: f64,
    /// For each of the [`STARTS`], the elements that are at least so far apart.
    from_starts: [usize; STARTS.len()],
    dull: usize,
}

impl Tally for Draft {
    #[inline(always)]
    fn dullness(&self) -> impl Fn(Slip) -> bool {
        let Self { bar, near_zero, .. } = *self;
        let BufferDiff { max_ulp_away_from_zero, max_abs_error, max_rel_error, .. } = self.diff;
        #[inline(always)]
        move |slip| {
            (slip.size >= near_zero)
                & (slip.ulp <= max_ulp_away_from_zero)
                & (slip.distance <= max_abs_error)
                & (slip.relative <= max_rel_error)
                & bar.clears(slip)
        }
    }

    fn count(&mut self, Dull { from_starts, .. }: Dull) {
        self.dull = from_starts[0];
        self.from_starts.iter_mut().zip(from_starts).for_each(|(own, more)| *own += more);
    }

    fn add(&mut self, index: usize, a: Number, b: Number) {
        let ulp = ulps(a, b);
        for (count, start) in self.from_starts.iter_mut().zip(STARTS) {
            *count += usize::from(ulp >= start);
        }
        self.diff.add(index, [a, b], ulp, self.scale);
        self.bar = Bar::at(self.diff.least_kept_value().unwrap_or(0.0), self.scale);
    }
}

impl Draft {
    fn finish(self) -> BufferDiff {
        let Self { mut diff, from_starts, dull, .. } = self;
        if dull > 0 {
            *diff.changes.entry(Change::Value).or_default() += dull;
        }
        let bin = |number: usize| Bin {
            min_ulp: STARTS[number],
            max_ulp: STARTS.get(number + 1).map_or(UNBOUNDED, |start| start - 1),
            count: from_starts[number] - from_starts.get(number + 1).unwrap_or(&0),
        };
        diff.differing = from_starts[0];
        diff.histogram = (0..STARTS.len()).map(bin).filter(|own| own.count > 0).collect();
        diff.worst.sort_by(|a, b| b.gravity().total_cmp(&a.gravity()));
        diff
    }
}

impl Pair {
    fn gravity(&self) -> f64 {
        self.change.gravity(self.scaled_error)
    }

    fn new(index: usize, fused: Number, split: Number, scaled_error: f64) -> Self {
        Self {
            index,
            change: Change::between(fused, split),
            ulp: ulps(fused, split),
            scaled_error,
            fused: fused.to_string(),
            split: split.to_string(),
            fused_bits: fused.hex(),
            split_bits: split.hex(),
            approximate: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::array::Array;
    use crate::experiment::baseline::Baseline;
    use crate::experiment::noise::Noise;
    use crate::launch::{Buffer, Output};

    fn diff(fused: &[f32], split: &[f32]) -> BufferDiff {
        let before = Buffer::new(Element::F32, vec![0; 4 * fused.len()]).unwrap();
        let [fused, split] = [fused, split].map(|values| {
            let bytes = Vec::from_iter(values.iter().flat_map(|x| x.to_le_bytes()));
            Outcome { buffers: vec![Output::from(bytes)], ..Outcome::default() }
        });
        let arrays = vec![Array { position: 1, home: Home::Buffer(0), before }];
        let baseline = Baseline::new(arrays, vec![Default::default()], &fused, &split);
        BufferDiff::new(&baseline.arrays[0], &fused, &split, &Options::default()).0
    }

    #[test]
    fn a_tiny_difference_near_zero_ranks_below_a_last_bit() {
        let fused = [1e-30, -1e-30, 1e-30, 3e-31, 2e-31, 4e-31, 5e-31, 6e-31, 2.0];
        let split = [0.0, 1e-30, 3e-30, 3e-31, 2e-31, 4e-31, 5e-31, 6e-31, 2f32.next_up()];
        let diff = diff(&fused, &split);
        assert_eq!((diff.worst[0].index, diff.max_ulp_away_from_zero), (8, 1));
        assert_eq!(diff.near_zero.changes.values().sum::<usize>(), 3);
    }

    #[test]
    fn small_values_matter_where_all_are_small() {
        let diff = diff(&[1e-30, 2e-30], &[1e-30f32.next_up(), 0.0]);
        assert_eq!(
            (diff.worst[0].change, diff.worst[0].scaled_error),
            (Change::ZeroWhenSplit, 1.0)
        );
        assert!(diff.near_zero.changes.is_empty());
    }

    #[test]
    fn the_gravest_come_first_and_nan_spoils_no_statistic() {
        let fused = [1.0, 1.0, 4.0, -0.0, 2.0, f32::NAN];
        let split = [1.0, 1f32.next_up(), 3.0, 0.0, f32::NAN, f32::NAN];
        let diff = diff(&fused, &split);
        assert_eq!((diff.differing, diff.max_ulp, diff.max_finite_ulp), (4, UNBOUNDED, 1 << 22));
        assert_eq!((diff.max_abs_error, diff.max_rel_error), (1.0, 0.25));
        let worst: Vec<_> = diff.worst.iter().map(|pair| pair.index).collect();
        assert_eq!(worst, [4, 2, 1, 3]);
        let bins: Vec<_> = diff.histogram.iter().map(|bin| (bin.min_ulp, bin.count)).collect();
        assert_eq!(bins, [(1, 2), ((1 << 20) + 1, 1), (UNBOUNDED, 1)]);
    }

    #[test]
    fn sifting_finds_what_going_through_each_element_does() {
        let mut random = fastrand::Rng::with_seed(16);
        for round in 0..60 {
            let (element, scale) = ([Element::F32, Element::F64][round % 2], Scale(1.0));
            let [mut fused, mut split] = [(); 2].map(|()| vec![0; 2021 * element.size()]);
            for (a, b) in fused.chunks_mut(element.size()).zip(split.chunks_mut(element.size())) {
                let own = element.round((random.f64() - 0.5).powi(3));
                let most = [0, 2, 9, 300, 1 << (round / 2)][random.usize(..5)];
                a.copy_from_slice(&own.bits.to_le_bytes()[..a.len()]);
                b.copy_from_slice(&(own.bits ^ random.u64(..=most)).to_le_bytes()[..b.len()]);
            }
            let (max_ulp, rtol) = (random.u64(..3), (round % 3 == 0).then_some(1e-6));
            let (options, mut noise) =
                (Options { max_ulp, rtol, ..Options::default() }, Noise::default());
            noise.ulps = random.u64(..2);
            let [sifted, plain] = [true, false].map(|sifts| {
                let diff = BufferDiff { element, ..diff(&[], &[]) };
                let (bar, near_zero) = (Bar::at(0.0, scale), scale.near_zero(element));
                let draft = Draft { diff, scale, bar, near_zero, from_starts: [0; _], dull: 0 };
                let mut excess = Excess::new(&options, &noise, scale, draft);
                match sifts {
                    true => sift(element, &fused, &split, &mut excess),
                    false => element
                        .differences(&fused, &split)
                        .for_each(|(n, a, b)| excess.add(n, a, b)),
                }
                assert_eq!(excess.rest.dull > 300, sifts);
                format!("{:?}", (excess.total(), excess.within_noise, excess.rest.finish()))
            });
            assert_eq!(sifted, plain);
        }
    }

    #[test]
    fn only_the_worst_are_kept() {
        let split: Vec<f32> =
            (0..1000).map(|n| f32::from_bits(0x3f80_0000 + n * 7 % 1000)).collect();
        let diff = diff(&[1.0; 1000], &split);
        assert!(diff.worst.iter().map(|pair| pair.ulp).eq((990..1000).rev()));
    }
}
