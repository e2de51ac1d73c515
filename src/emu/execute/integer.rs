//! Sums with their carries, wide products and logic.

use crate::emu::lanes::{Mask, Row, mask, row, spread};
use crate::emu::op::{Carries, Table};
use crate::emu::registers::{Condition, Flag, Registers, RowId};
use crate::emu::vectors::{Vectors, apart};

/// One more in those lanes.
#[inline(always)]
fn carried(v: impl Vectors, sums: Row, lanes: Mask) -> Row {
    v.subtract(sums, v.spread(lanes))
}

#[inline(always)]
pub fn add_carrying(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: RowId,
    [a, b, c]: [RowId; 3],
    Carries { fixed, incoming: [first, second], outgoing }: Carries,
) {
    let a = r.get(a);
    let two = v.add(a, r.get(b));
    let three = v.add(two, r.get(c));
    let mut sums = v.add(three, v.splat(fixed.into()));
    if first != Condition::FALSE {
        sums = carried(v, sums, r.test(first));
    }
    if second != Condition::FALSE {
        sums = carried(v, sums, r.test(second));
    }
    if outgoing[1] == Flag::DISCARD
        && c == RowId::ZERO
        && fixed == 0
        && first == Condition::FALSE
        && second == first
    {
        r.set(outgoing[0], lanes, v.less(two, a));
    } else if outgoing != [Flag::DISCARD; 2] {
        let (x, y, z) = (v.less(two, a), v.less(three, two), v.less(sums, three));
        r.set(outgoing[0], lanes, x | y | z);
        if outgoing[1] != Flag::DISCARD {
            r.set(outgoing[1], lanes, x & y | (x | y) & z);
        }
    }
    r.put(v, to, lanes, sums);
}

#[inline(always)]
pub fn add_wide(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: [RowId; 2],
    [a, b]: [[RowId; 2]; 2],
) {
    let low = v.add(r.get(a[0]), r.get(b[0]));
    let high = carried(v, v.add(r.get(a[1]), r.get(b[1])), v.less(low, r.get(a[0])));
    r.put(v, to[0], lanes, low);
    r.put(v, to[1], lanes, high);
}

#[inline(always)]
pub fn multiply_wide(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: &[RowId; 2],
    (a, b, c): (RowId, RowId, &[RowId; 2]),
    signed: bool,
    carries: &Carries,
) {
    macro_rules! with {
        ($product:ident) => {
            apart!(v, {
                let ([a, more_a], [b, more_b]) =
                    (v.mix(r.get(a), r.get(a)), v.mix(r.get(b), r.get(b)));
                let [c, more_c] = v.mix(r.get(c[0]), r.get(c[1]));
                let sums = [
                    v.long_add(v.$product(a, b), c),
                    v.long_add(v.$product(more_a, more_b), more_c),
                ];
                let [low, high] = v.unmix(sums);
                r.put(v, to[0], lanes, low);
                r.put(v, to[1], lanes, high);
            })
        };
    }
    match signed {
        _ if *carries != Carries::NONE => {
            multiply_carrying(v, r, lanes, *to, (a, b, *c), signed, carries)
        }
        true => with!(long_product_signed),
        false => with!(long_product),
    }
}

#[inline]
fn multiply_carrying(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: [RowId; 2],
    (a, b, c): (RowId, RowId, [RowId; 2]),
    signed: bool,
    &Carries { fixed, incoming, outgoing }: &Carries,
) {
    apart!(v, {
        let (a, b, c, [first, second]) =
            (r.row(a), r.row(b), r.wide(c), incoming.map(|p| r.test(p)));
        let products = match signed {
            true => row(|n| (i64::from(a[n] as i32) * i64::from(b[n] as i32)) as u64),
            false => row(|n| u64::from(a[n]) * u64::from(b[n])),
        };
        let carry =
            |n| u32::from(fixed).wrapping_sub(spread(first, n)).wrapping_sub(spread(second, n));
        let partial = row(|lane| products[lane].wrapping_add(c[lane]));
        let sums = row(|lane| partial[lane].wrapping_add(carry(lane).into()));
        r.write_wide(to, lanes, sums);
        r.set(outgoing[0], lanes, mask(|n| (partial[n] < c[n]) | (sums[n] < partial[n])));
    })
}

#[inline(always)]
pub fn logic<V: Vectors>(v: V, r: &Registers, [a, b, c]: [RowId; 3], table: Table) -> Row {
    #[inline(always)]
    fn pick(v: impl Vectors, by: Row, clear: Row, set: Row) -> Row {
        v.xor(clear, v.and(v.xor(clear, set), by))
    }
    #[inline(always)]
    fn given(v: impl Vectors, entries: u8, b: Row, c: Row) -> Row {
        let [w, x, y, z] = [0, 1, 2, 3].map(|at| spread(entries.into(), at));
        pick(v, b, pick(v, c, v.splat(w), v.splat(x)), pick(v, c, v.splat(y), v.splat(z)))
    }
    let (a, b) = (r.get(a), r.get(b));
    match table {
        Table::A_AND_B => v.and(a, b),
        Table::A_OR_B => v.or(a, b),
        Table::A_XOR_B => v.xor(a, b),
        Table(entries) => {
            pick(v, a, given(v, entries, b, r.get(c)), given(v, entries >> 4, b, r.get(c)))
        }
    }
}
