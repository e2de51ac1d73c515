//! Atomics whose result is not used, which blocks that run side by side can leave for later.

use rustc_hash::FxHashMap;

use super::atomic::updated;
use crate::emu::lanes::{ALL, LANES, Mask, Row, each};
use crate::emu::memory::{Loan, RegionId, Stretch};
use crate::emu::number::{Format, Integer, double, power_of_two};
use crate::emu::op::Update;
use crate::emu::vectors::{Vectors, settled, widest};

/// For one run of blocks. With more, they run in order.
const MOST_BYTES: usize = 64 << 20;

/// What one warp does.
#[derive(Clone, Copy)]
pub struct Reduction {
    pub update: Update,
    pub kind: Integer,
    pub lanes: Mask,
}

impl Reduction {
    /// `values` are the low and the high words.
    #[inline(always)]
    pub fn apply(self, v: impl Vectors, bytes: &mut [u8], indices: &Row, [low, high]: [&Row; 2]) {
        let Self { update, kind, lanes } = self;
        let long = |lane: usize| u64::from(high[lane]) << 32 | u64::from(low[lane]);
        macro_rules! each_lane {
            ($word:ty, |$old:ident, $lane:ident| $new:expr) => {{
                let (elements, _) = bytes.as_chunks_mut();
                if lanes == ALL {
                    each_lane!(@of 0..LANES, elements, $word, |$old, $lane| $new)
                } else {
                    each_lane!(@of each(lanes), elements, $word, |$old, $lane| $new)
                }
            }};
            (@of $all:expr, $elements:ident, $word:ty, |$old:ident, $lane:ident| $new:expr) => {{
                if let [only] = $elements {
                    let mut $old = <$word>::from_le_bytes(*only);
                    for $lane in $all {
                        $old = $new;
                    }
                    *only = $old.to_le_bytes();
                } else {
                    for $lane in $all {
                        let element = &mut $elements[indices[$lane] as usize];
                        let $old = <$word>::from_le_bytes(*element);
                        *element = <$word>::to_le_bytes($new);
                    }
                }
            }};
        }
        match (kind.bits, update) {
            (32, Update::Add) => each_lane!(u32, |old, lane| old.wrapping_add(low[lane])),
            (32, Update::Count) => each_lane!(u32, |old, _lane| old.wrapping_add(1)),
            (_, Update::AddFloat { flush }) if !flush || lanes & small(v, *settled(low)) == 0 => {
                each_lane!(f32, |old, lane| match old + f32::from_bits(low[lane]) {
                    sum if sum.is_nan() => nan(),
                    sum => sum,
                })
            }
            (_, Update::AddDouble) => each_lane!(f64, |old, lane| {
                match old + f64::from_bits(long(lane)) {
                    sum if sum.is_nan() => nan_sum(old, long(lane)),
                    sum => sum,
                }
            }),
            (_, Update::AddFloat { .. }) => each_lane!(u32, |old, lane| {
                let flushing = Update::AddFloat { flush: true };
                updated(flushing, kind, old.into(), low[lane].into(), 0) as u32
            }),
            (64, _) => each_lane!(u64, |old, lane| updated(update, kind, old, long(lane), 0)),
            _ => each_lane!(u32, |old, lane| {
                updated(update, kind, old.into(), low[lane].into(), 0) as u32
            }),
        }
    }
}

/// Beside any larger term, a subnormal sum is lost even if it is not flushed, and none can come out.
#[inline(always)]
fn small(v: impl Vectors, terms: Row) -> Mask {
    let least = (power_of_two(-100) as f32).to_bits();
    v.less_signed(v.and(terms, v.splat(Format::F32.nan())), v.splat(least))
}

#[cold]
#[inline(never)]
fn nan() -> f32 {
    f32::from_bits(Format::F32.nan())
}

#[cold]
#[inline(never)]
fn nan_sum(old: f64, term: u64) -> f64 {
    f64::from_bits(double::fused_nearest(old.to_bits(), double::ONE, term))
}

/// In the order in which they came.
#[derive(Default)]
pub struct Reductions {
    /// Each with where its stretch starts, and its bytes.
    list: Vec<(Reduction, u64, usize)>,
    /// For each, the indices, and one or two rows of values.
    rows: Vec<Row>,
}

impl Reductions {
    pub fn clear(&mut self) {
        self.list.clear();
        self.rows.clear();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows)
    }

    pub fn is_full(&self) -> bool {
        self.bytes() >= MOST_BYTES
    }

    #[inline(always)]
    pub fn push(&mut self, reduction: Reduction, stretch: &Stretch, [low, high]: [&Row; 2]) {
        self.list.push((reduction, stretch.start, stretch.bytes));
        self.rows.push(stretch.indices);
        self.rows.push(*low);
        if reduction.kind.bits == 64 {
            self.rows.push(*high);
        }
    }

    pub fn apply(&self, loans: &mut FxHashMap<RegionId, Loan>) {
        widest!(|v| {
            let mut rows = &*self.rows;
            for &(reduction, start, size) in &self.list {
                let loan = loans.get_mut(&RegionId::of(start).0).expect("its allocation is lent");
                let last = usize::from(reduction.kind.bits / 32);
                reduction.apply(
                    v,
                    &mut loan.tail_mut(start)[..size],
                    &rows[0],
                    [&rows[1], &rows[last]],
                );
                rows = &rows[last + 1..];
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emu::lanes::row;
    use crate::emu::number::tests::some_number;
    use crate::emu::vectors::Portable;

    #[test]
    fn float_sums_are_those_of_the_rule_for_one_lane() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..3000 {
            let (update, kind) = (Update::AddFloat { flush: round % 4 != 0 }, Integer::UNSIGNED);
            let lanes = if random.bool() { ALL } else { random.u32(1..) };
            // Around where flushing begins to matter, too.
            let number = |random: &mut fastrand::Rng| match random.u8(..3) {
                0 if round % 3 == 0 => some_number(random, Format::F32),
                _ if round % 3 == 1 => random.u32(..) & 0x8000_0003 | random.u32(27..30) << 23,
                _ => random.u32(..) & 0x8000_0003 | random.u32(..30) << 23,
            };
            let mut sums = Vec::from_iter((0..[1, LANES][round % 2]).map(|_| {
                random.u32(..) & 0x807f_ffff
                    | random.u32(..29).saturating_sub(random.u32(..2) * 29) << 23
            }));
            let (values, indices) =
                (row(|_| number(&mut random)), row(|_| random.usize(..sums.len())));
            let mut expected = sums.clone();
            for lane in each(lanes) {
                let sum = &mut expected[indices[lane]];
                *sum = updated(update, kind, (*sum).into(), values[lane].into(), 0) as u32;
            }
            let (bytes, indices) = (bytemuck::cast_slice_mut(&mut sums), indices.map(|n| n as u32));
            Reduction { update, kind, lanes }.apply(Portable, bytes, &indices, [&values; 2]);
            assert_eq!(sums, expected);
        }
    }
}
