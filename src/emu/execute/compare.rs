//! Comparisons, and moves between predicates and registers.

use multiversion::multiversion;

use crate::emu::lanes::{ALL, Mask, Row, has, mask, row};
use crate::emu::number::Format;
use crate::emu::op::{Comparing, Join, Relation};
use crate::emu::registers::{Condition, Flag, Registers, RowId};

/// A function for each kind of test, since where the rows are also used in other ways, the compiler
/// takes them apart.
macro_rules! test_of_rows {
    ($name:ident, |$a:ident, $b:ident| $test:expr) => {
        #[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
        #[inline(never)]
        fn $name<N: Copy + PartialOrd>(a: &Row<N>, b: &Row<N>) -> Mask {
            let mut mask = 0;
            for (lane, ($a, $b)) in a.iter().zip(b).enumerate() {
                mask |= Mask::from($test) << lane;
            }
            mask
        }
    };
}

test_of_rows!(less, |a, b| a < b);
test_of_rows!(at_most, |a, b| a <= b);
test_of_rows!(equal, |a, b| a == b);

#[inline]
pub fn holds<N: Copy + PartialOrd>(Relation(orders): Relation, a: &Row<N>, b: &Row<N>) -> Mask {
    const AT_MOST: u8 = Relation::LESS | Relation::EQUAL;
    const AT_LEAST: u8 = Relation::GREATER | Relation::EQUAL;
    const APART: u8 = Relation::LESS | Relation::GREATER;
    // What holds for a NaN is the opposite of something that does not.
    let (orders, flip) =
        if orders & Relation::UNORDERED == 0 { (orders, 0) } else { (!orders, ALL) };
    flip ^ match orders % Relation::UNORDERED {
        0 => 0,
        Relation::LESS => less(a, b),
        Relation::EQUAL => equal(a, b),
        Relation::GREATER => less(b, a),
        AT_MOST => at_most(a, b),
        AT_LEAST => at_most(b, a),
        APART => less(a, b) | less(b, a),
        _ => at_most(a, b) | less(b, a),
    }
}

#[inline]
pub fn joined(registers: &Registers, join: Join, found: Mask) -> Mask {
    join.connective.apply(found, registers.test(join.other))
}

#[inline]
pub fn record(registers: &mut Registers, lanes: Mask, join: Join, [first, second]: [Mask; 2]) {
    let other = registers.test(join.other);
    registers.set(join.flags[0], lanes, join.connective.apply(first, other));
    if join.flags[1] != Flag::DISCARD {
        registers.set(join.flags[1], lanes, join.connective.apply(second, other));
    }
}

#[inline]
pub fn integers(
    r: &mut Registers,
    lanes: Mask,
    test: &Comparing<RowId>,
    signed: bool,
    tie: Option<Condition>,
) {
    let (a, b) = (r.row(test.a), r.row(test.b));
    let mut found = match signed {
        true => holds::<i32>(test.relation, bytemuck::cast_ref(a), bytemuck::cast_ref(b)),
        false => holds(test.relation, a, b),
    };
    if let Some(tie) = tie {
        let tied = equal(a, b);
        found = found & !tied | r.test(tie) & tied;
    }
    record(r, lanes, test.join, [found, !found]);
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn floats(r: &mut Registers, lanes: Mask, test: &Comparing<RowId>, flush: bool) {
    let (mut a, mut b) = (r.row(test.a), r.row(test.b));
    let flushed;
    if flush {
        flushed = [row(|lane| Format::F32.flush(a[lane])), row(|lane| Format::F32.flush(b[lane]))];
        (a, b) = (&flushed[0], &flushed[1]);
    }
    let found = holds::<f32>(test.relation, bytemuck::cast_ref(a), bytemuck::cast_ref(b));
    record(r, lanes, test.join, [found, !found]);
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn doubles(r: &mut Registers, lanes: Mask, test: &Comparing<[RowId; 2]>) {
    let (a, b) = (bytemuck::cast(r.wide(test.a)), bytemuck::cast(r.wide(test.b)));
    let found = holds::<f64>(test.relation, &a, &b);
    record(r, lanes, test.join, [found, !found]);
}

pub fn pick_double(
    r: &mut Registers,
    lanes: Mask,
    operands: [[RowId; 2]; 2],
    least: bool,
    join: Join,
) {
    let [a, b] = operands.map(|operand| r.wide(operand).map(f64::from_bits));
    let (a_nan, b_nan) = (mask(|lane| a[lane].is_nan()), mask(|lane| b[lane].is_nan()));
    let better = mask(|lane| a[lane].total_cmp(&b[lane]).is_lt() == least);
    record(r, lanes, join, [!a_nan & (better | b_nan), a_nan & b_nan]);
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
    let [packed, wanted] = operands.map(|id| *r.row(id));
    for (number, &flag) in predicates.iter().enumerate() {
        let new = mask(|lane| has(packed[lane] >> shift, number));
        let wanted = mask(|lane| has(wanted[lane], number));
        r.set(flag, lanes, r.test(flag.into()) & !wanted | new & wanted);
    }
}
