//! Comparisons, and moves between predicates and registers.

use crate::emu::lanes::{Mask, Row, has, mask, row, spread};
use crate::emu::number::Format;
use crate::emu::op::{Comparing, Join, Relation};
use crate::emu::registers::{Condition, Flag, Registers, RowId};
use crate::emu::vectors::{Vectors, apart};

/// The lanes in which a relation holds. Of those in each order, only what it needs is evaluated.
macro_rules! holds {
    ($relation:expr, [$less:expr, $equal:expr, $greater:expr]) => {{
        // What holds for a NaN is the opposite of something that does not.
        let flip = spread($relation.0.into(), Relation::UNORDERED.ilog2() as usize);
        let counts = |order: u8| ($relation.0 ^ flip as u8) & order != 0;
        flip ^ (if counts(Relation::LESS) { $less } else { 0 }
            | if counts(Relation::EQUAL) { $equal } else { 0 }
            | if counts(Relation::GREATER) { $greater } else { 0 })
    }};
}

pub fn narrow(relation: Relation, a: &Row<f64>, b: &Row<f64>) -> Mask {
    holds!(relation, [mask(|n| a[n] < b[n]), mask(|n| a[n] == b[n]), mask(|n| a[n] > b[n])])
}

#[inline]
pub fn joined(registers: &Registers, join: Join, found: Mask) -> Mask {
    join.connective.apply(found, registers.test(join.other))
}

#[inline(always)]
pub fn record(registers: &mut Registers, lanes: Mask, join: &Join, [first, second]: [Mask; 2]) {
    let other = registers.test(join.other);
    registers.set(join.flags[0], lanes, join.connective.apply(first, other));
    if join.flags[1] != Flag::DISCARD {
        registers.set(join.flags[1], lanes, join.connective.apply(second, other));
    }
}

#[inline(always)]
pub fn integers(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    test: &Comparing<RowId>,
    signed: bool,
    tie: Option<Condition>,
) {
    #[inline(always)]
    fn less(v: impl Vectors, a: Row, b: Row, signed: bool) -> Mask {
        if signed { v.less_signed(a, b) } else { v.less(a, b) }
    }
    // Integers are never unordered, so two orders can be taken as the opposite of the third.
    let orders = test.relation.0 % Relation::UNORDERED;
    let relation = Relation(orders | if orders.count_ones() > 1 { Relation::UNORDERED } else { 0 });
    let (a, b) = (r.get(test.a), r.get(test.b));
    let mut found = holds!(relation, [less(v, a, b, signed), v.equal(a, b), less(v, b, a, signed)]);
    if let Some(tie) = tie {
        let equal = v.equal(a, b);
        found = found & !equal | r.test(tie) & equal;
    }
    record(r, lanes, &test.join, [found, !found]);
}

#[inline(always)]
pub fn floats(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    test: &Comparing<RowId>,
    flush: bool,
) {
    #[inline(always)]
    fn flushed(v: impl Vectors, bits: Row) -> Row {
        let zeros = v.splat(0);
        v.select(v.equal(v.and(bits, v.splat(Format::F32.infinity())), zeros), zeros, bits)
    }
    let (mut a, mut b) = (r.get(test.a), r.get(test.b));
    if flush {
        (a, b) = (flushed(v, a), flushed(v, b));
    }
    let found =
        holds!(test.relation, [v.float_less(a, b), v.float_equal(a, b), v.float_less(b, a)]);
    record(r, lanes, &test.join, [found, !found]);
}

#[inline]
pub fn doubles(v: impl Vectors, r: &mut Registers, lanes: Mask, test: &Comparing<[RowId; 2]>) {
    apart!(v, {
        let [a, more_a] = v.zip(r.get(test.a[0]), r.get(test.a[1]));
        let [b, more_b] = v.zip(r.get(test.b[0]), r.get(test.b[1]));
        let found = holds!(
            test.relation,
            [
                v.double_less(a, b) | v.double_less(more_a, more_b) << 16,
                v.double_equal(a, b) | v.double_equal(more_a, more_b) << 16,
                v.double_less(b, a) | v.double_less(more_b, more_a) << 16
            ]
        );
        record(r, lanes, &test.join, [found, !found]);
    })
}

#[inline(always)]
pub fn pick_double(
    r: &mut Registers,
    lanes: Mask,
    operands: [[RowId; 2]; 2],
    least: bool,
    join: Join,
) {
    let [a, b]: [Row<f64>; 2] = bytemuck::cast([r.wide(operands[0]), r.wide(operands[1])]);
    let (a_nan, b_nan) = (mask(|lane| a[lane].is_nan()), mask(|lane| b[lane].is_nan()));
    let better = mask(|lane| a[lane].total_cmp(&b[lane]).is_lt() == least);
    record(r, lanes, &join, [!a_nan & (better | b_nan), a_nan & b_nan]);
}

pub fn pack_predicates(
    r: &mut Registers,
    lanes: Mask,
    to: RowId,
    operands: [RowId; 2],
    shift: u8,
    predicates: &[Condition; 7],
) {
    let ([rest, wanted], held) = (operands.map(|id| r.row(id)), predicates.map(|p| r.test(p)));
    let values = row(|lane| {
        let packed =
            held.iter().rev().fold(0, |packed, &holds| packed << 1 | u32::from(has(holds, lane)));
        let wanted = (wanted[lane] & 0xff) << shift;
        rest[lane] & !wanted | packed << shift & wanted
    });
    r.write(to, lanes, values);
}

pub fn unpack_predicates(
    r: &mut Registers,
    lanes: Mask,
    operands: [RowId; 2],
    shift: u8,
    predicates: &[Flag; 7],
) {
    let [packed, wanted] = operands.map(|id| r.get(id));
    for (number, &flag) in predicates.iter().enumerate() {
        let new = mask(|lane| has(packed[lane] >> shift, number));
        let wanted = mask(|lane| has(wanted[lane], number));
        r.set(flag, lanes, r.test(flag.into()) & !wanted | new & wanted);
    }
}
