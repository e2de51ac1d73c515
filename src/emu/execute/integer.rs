//! Sums with their carries, wide products and logic.

use multiversion::multiversion;

use crate::emu::lanes::{Mask, Row, mask, row, spread};
use crate::emu::op::{Carries, Table};
use crate::emu::registers::{Condition, Flag, Registers, RowId};

#[inline(always)]
pub fn sum(registers: &Registers, [a, b, c]: [RowId; 3], plus: u8) -> Row {
    let (a, b, c) = (registers.row(a), registers.row(b), registers.row(c));
    row(|n| a[n].wrapping_add(b[n]).wrapping_add(c[n]).wrapping_add(plus.into()))
}

#[inline(always)]
fn incoming(
    registers: &Registers,
    Carries { fixed, incoming: [first, second], .. }: Carries,
) -> Row {
    let (first, is_all) = (registers.test(first), second == Condition::FALSE);
    let carries = row(|lane| u32::from(fixed).wrapping_sub(spread(first, lane)));
    if is_all {
        return carries;
    }
    let second = registers.test(second);
    row(|lane| carries[lane].wrapping_sub(spread(second, lane)))
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn add_carrying(
    r: &mut Registers,
    lanes: Mask,
    to: RowId,
    terms: [RowId; 3],
    carries: Carries,
) {
    let (a, b, c, carry) =
        (r.row(terms[0]), r.row(terms[1]), r.row(terms[2]), incoming(r, carries));
    let two = row(|lane| a[lane].wrapping_add(b[lane]));
    let three = row(|lane| two[lane].wrapping_add(c[lane]));
    let sums = row(|lane| three[lane].wrapping_add(carry[lane]));
    if carries.outgoing != [Flag::DISCARD; 2] {
        let out = row(|n| {
            u32::from(two[n] < a[n]) + u32::from(three[n] < two[n]) + u32::from(sums[n] < three[n])
        });
        r.set(carries.outgoing[0], lanes, mask(|lane| out[lane] != 0));
        if carries.outgoing[1] != Flag::DISCARD {
            r.set(carries.outgoing[1], lanes, mask(|lane| out[lane] as i32 > 1));
        }
    }
    r.write(to, lanes, sums);
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn add_wide(r: &mut Registers, lanes: Mask, to: [RowId; 2], [a, b]: [[RowId; 2]; 2]) {
    let (a_low, b_low, a_high, b_high) = (r.row(a[0]), r.row(b[0]), r.row(a[1]), r.row(b[1]));
    let low = row(|n| a_low[n].wrapping_add(b_low[n]));
    let high = row(|n| a_high[n].wrapping_add(b_high[n]).wrapping_add((low[n] < a_low[n]).into()));
    r.write(to[0], lanes, low);
    r.write(to[1], lanes, high);
}

#[inline(always)]
fn products(a: &Row<u64>, b: &Row<u64>, signed: bool) -> Row<u64> {
    if signed {
        row(|n| (i64::from(a[n] as i32) * i64::from(b[n] as i32)) as u64)
    } else {
        row(|n| u64::from(a[n] as u32) * u64::from(b[n] as u32))
    }
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn multiply_wide(
    r: &mut Registers,
    lanes: Mask,
    to: [RowId; 2],
    operands: (RowId, RowId, [RowId; 2]),
    signed: bool,
    carries: Carries,
) {
    let (a, b, c) = operands;
    if carries == Carries::NONE {
        let (products, c) = (products(&r.dealt([a, a]), &r.dealt([b, b]), signed), r.dealt(c));
        return r.write_dealt(to, lanes, row(|n| products[n].wrapping_add(c[n])));
    }
    let (products, c) = (products(&r.wide([a, a]), &r.wide([b, b]), signed), r.wide(c));
    let carry = incoming(r, carries);
    let partial = row(|lane| products[lane].wrapping_add(c[lane]));
    let sums = row(|lane| partial[lane].wrapping_add(carry[lane].into()));
    r.write_wide(to, lanes, sums);
    r.set(carries.outgoing[0], lanes, mask(|n| (partial[n] < c[n]) | (sums[n] < partial[n])));
}

#[inline(always)]
pub fn logic(r: &mut Registers, lanes: Mask, to: RowId, [a, b, c]: [RowId; 3], table: Table) {
    let (a, b, c) = (r.row(a), r.row(b), r.row(c));
    match table {
        Table::A_AND_B => r.write(to, lanes, row(|lane| a[lane] & b[lane])),
        Table::A_OR_B => r.write(to, lanes, row(|lane| a[lane] | b[lane])),
        Table::A_XOR_B => r.write(to, lanes, row(|lane| a[lane] ^ b[lane])),
        _ => r.write(to, lanes, row(|lane| table.apply(a[lane], b[lane], c[lane]))),
    }
}
