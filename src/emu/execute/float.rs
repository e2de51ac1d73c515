//! Arithmetic on floats and doubles, and MUFU.

use crate::emu::lanes::{LANES, Mask, Row, each, row};
use crate::emu::number::mufu;
use crate::emu::number::{Format, Rounding, double, float_bits};
use crate::emu::op::{Arithmetic, Doubles, Floats, Special};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::{Vectors, apart};

const F32: Format = Format::F32;
/// The least and the most of a dividend, a divisor and their quotient that need no slow path.
pub const QUICK_EXPONENTS: [[i32; 2]; 3] = [[-102, 127], [-125, 124], [-124, 126]];

#[inline(always)]
pub fn floats<V: Vectors>(v: V, r: &mut Registers, lanes: Mask, op: &Floats, kind: Arithmetic) {
    /// Small for a subnormal and for the least normal number, and large for a zero.
    #[inline(always)]
    fn size(v: impl Vectors, bits: Row) -> Row {
        v.subtract(v.add(bits, bits), v.splat(1))
    }
    let (a, b) = (v.xor(r.get(op.a), v.splat(op.flips[0])), r.get(op.b));
    let c = v.xor(r.get(op.c), v.splat(op.flips[1]));
    let mut results = match kind {
        Arithmetic::Add => v.float_add(a, c),
        Arithmetic::Multiply => v.float_multiply(a, b),
        Arithmetic::Fused => v.float_fused(a, b, c),
    };
    if op.flush {
        let (left, right) =
            (v.least(size(v, a), size(v, b)), v.least(size(v, c), size(v, results)));
        if v.less(v.least(left, right), v.splat(2 * F32.least_normal())) & op.to.written(lanes) != 0
        {
            return flushing(v, r, lanes, op, kind);
        }
    }
    if v.has_nan(results) {
        std::hint::cold_path();
        results = v.select(v.float_equal(results, results), results, v.splat(F32.nan()));
    }
    r.put(v, op.to, lanes, results);
}

#[cold]
fn flushing(v: impl Vectors, r: &mut Registers, lanes: Mask, op: &Floats, kind: Arithmetic) {
    apart!(v, {
        let host = |a: f32, b: f32, c: f32| match kind {
            Arithmetic::Add => a + c,
            Arithmetic::Multiply => a * b,
            Arithmetic::Fused => a.mul_add(b, c),
        };
        let (a, b, c, [flip_a, flip_c]) = (r.row(op.a), r.row(op.b), r.row(op.c), op.flips);
        let value = |bits| f32::from_bits(F32.flush(bits));
        let (mut values, mut is_at_edge) = ([0; LANES], false);
        for n in 0..LANES {
            let result = host(value(a[n] ^ flip_a), value(b[n]), value(c[n] ^ flip_c));
            values[n] = F32.flush(float_bits(result));
            is_at_edge |= values[n] & F32.nan() == F32.least_normal();
        }
        if is_at_edge {
            flush_tiny(r, op, &mut values, &host);
        }
        r.write(op.to, lanes, values);
    })
}

/// The host rounds up to the least normal number what the GPU rounds to just below it, and flushes.
/// Twice the result tells which.
#[cold]
#[inline(never)]
fn flush_tiny(r: &Registers, op: &Floats, values: &mut Row, host: &dyn Fn(f32, f32, f32) -> f32) {
    for (n, bits) in values.iter_mut().enumerate() {
        let value = |row, flip: u32| f32::from_bits(F32.flush(r.row(row)[n] ^ flip));
        let [a, c] = [(op.a, op.flips[0]), (op.c, op.flips[1])].map(|(row, flip)| value(row, flip));
        let is_tiny = host(2.0 * a, value(op.b, 0), 2.0 * c).abs() < 2.0 * f32::MIN_POSITIVE;
        if is_tiny && *bits & F32.nan() == F32.least_normal() {
            *bits &= F32.sign();
        }
    }
}

#[inline(always)]
pub fn doubles(v: impl Vectors, r: &mut Registers, lanes: Mask, op: &Doubles) {
    // In one function, what they have in common would be done first, and not fit in registers.
    match op.arithmetic {
        _ if op.rounding != Rounding::Nearest => doubles_one_by_one(v, r, lanes, op),
        Arithmetic::Add => apart!(v, nearest_doubles(v, r, lanes, op, Arithmetic::Add)),
        Arithmetic::Multiply => apart!(v, nearest_doubles(v, r, lanes, op, Arithmetic::Multiply)),
        Arithmetic::Fused => apart!(v, nearest_doubles(v, r, lanes, op, Arithmetic::Fused)),
    }
}

#[inline(always)]
fn nearest_doubles(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    op: &Doubles,
    kind: Arithmetic,
) {
    #[inline(always)]
    fn values(v: impl Vectors, r: &Registers, [low, high]: &[RowId; 2]) -> [Row; 2] {
        v.mix(r.get(*low), r.get(*high))
    }
    let [a, b, c] = &op.operands;
    let (a, b, c) = (values(v, r, a), values(v, r, b), values(v, r, c));
    let [low, high] = v.unmix(match kind {
        Arithmetic::Add => [v.double_add(a[0], c[0]), v.double_add(a[1], c[1])],
        Arithmetic::Multiply => [v.double_multiply(a[0], b[0]), v.double_multiply(a[1], b[1])],
        Arithmetic::Fused => [v.double_fused(a[0], b[0], c[0]), v.double_fused(a[1], b[1], c[1])],
    });
    // A NaN needs the GPU's choice of payload. Its high word is a NaN as a float too.
    if v.has_nan(high) && lanes & !v.float_equal(high, high) != 0 {
        return doubles_one_by_one(v, r, lanes, op);
    }
    r.put(v, op.to[0], lanes, low);
    r.put(v, op.to[1], lanes, high);
}

#[inline(always)]
pub fn double_operands(r: &Registers, op: &Doubles) -> [Row<u64>; 3] {
    [0, 1, 2].map(|n| {
        let (modified, stored) = (r.wide(op.operands[n]), r.row(op.stored_highs[n]));
        row(|lane| double::operand(modified[lane], stored[lane]))
    })
}

#[cold]
fn doubles_one_by_one(v: impl Vectors, r: &mut Registers, lanes: Mask, op: &Doubles) {
    apart!(v, {
        let ([a, b, c], mut results) = (double_operands(r, op), [0; LANES]);
        if op.rounding == Rounding::Nearest {
            for n in 0..LANES {
                results[n] = double::fused_nearest(a[n], b[n], c[n]);
            }
        } else {
            each(lanes).for_each(|n| results[n] = double::fused(a[n], b[n], c[n], op.rounding));
        }
        r.write_wide(op.to, lanes, results);
    })
}

#[inline]
pub fn special(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    [to, from]: [RowId; 2],
    special: &Special,
) {
    apart!(v, {
        let mut words = r.get(from);
        match *special {
            Special::Float(function) => function.of_floats(v, &mut words),
            Special::Short { function, format, shift } => {
                let shorts = r.row(from);
                words = apart!(v, function.of_shorts(v, *shorts, format, shift))
            }
            Special::HighReciprocal => mufu::high_reciprocals(v, &mut words),
            Special::HighReciprocalRoot => mufu::high_reciprocal_roots(v, &mut words),
        }
        r.put(v, to, lanes, words);
    })
}

/// `FCHK`: the lanes in which the inline sequence for `a / b` might overflow or lose bits to
/// underflow. The slow path gives the same quotient wherever both work, so the exact limits do not show.
#[inline(always)]
pub fn slow_divisions(v: impl Vectors, r: &Registers, [a, b]: [RowId; 2]) -> Mask {
    #[inline(always)]
    fn exponents(v: impl Vectors, bits: Row) -> Row {
        v.subtract(v.right(v.add(bits, bits), v.splat(24)), v.splat(127))
    }
    /// Zero where they lie in the range.
    #[inline(always)]
    fn outside(v: impl Vectors, exponents: Row, [least, most]: [i32; 2]) -> Row {
        let above = v.subtract(exponents, v.splat(least as u32));
        v.xor(v.least(above, v.splat(most.abs_diff(least))), above)
    }
    apart!(v, {
        let (a, b) = (exponents(v, r.get(a)), exponents(v, r.get(b)));
        let [dividend, divisor, quotient] = QUICK_EXPONENTS;
        let either = v.or(outside(v, a, dividend), outside(v, b, divisor));
        !v.equal(v.or(either, outside(v, v.subtract(a, b), quotient)), v.splat(0))
    })
}
