//! Arithmetic on floats and doubles, and MUFU.

use multiversion::multiversion;

use crate::emu::lanes::{LANES, Mask, Row, each, row};
use crate::emu::number::mufu;
use crate::emu::number::{Format, Rounding, double, float_bits};
use crate::emu::op::{Arithmetic, Doubles, Floats, Special};
use crate::emu::registers::{Registers, RowId};

const F32: Format = Format::F32;

#[inline(always)]
pub fn floats(r: &mut Registers, lanes: Mask, op: &Floats, host: impl Fn(f32, f32, f32) -> f32) {
    let (a, b, c, [flip_a, flip_c]) = (r.row(op.a), r.row(op.b), r.row(op.c), op.flips);
    let value = f32::from_bits;
    if op.flush {
        let value = |bits| value(F32.flush(bits));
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
    } else {
        let result = |n: usize| host(value(a[n] ^ flip_a), value(b[n]), value(c[n] ^ flip_c));
        r.write(op.to, lanes, row(|lane| float_bits(result(lane))));
    }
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

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn doubles(r: &mut Registers, lanes: Mask, op: &Doubles) {
    #[inline(always)]
    fn values(r: &Registers, operand: [RowId; 2]) -> Row<f64> {
        bytemuck::cast(r.dealt(operand))
    }
    /// A NaN needs the GPU's choice of payload.
    #[inline(always)]
    fn finish(r: &mut Registers, lanes: Mask, op: &Doubles, results: Row<f64>) {
        let (low, high) = results.split_at(LANES / 2);
        let mut any_nan = false;
        for n in 0..LANES / 2 {
            any_nan |= low[n].is_nan() | high[n].is_nan();
        }
        if any_nan {
            return doubles_one_by_one(r, lanes, op);
        }
        r.write_dealt(op.to, lanes, bytemuck::cast(results));
    }
    let [a, b, c] = op.operands;
    match op.arithmetic {
        _ if op.rounding != Rounding::Nearest => doubles_one_by_one(r, lanes, op),
        Arithmetic::Add => {
            let (a, c) = (values(r, a), values(r, c));
            finish(r, lanes, op, row(|n| a[n] + c[n]));
        }
        Arithmetic::Multiply => {
            let (a, b) = (values(r, a), values(r, b));
            finish(r, lanes, op, row(|n| a[n] * b[n]));
        }
        Arithmetic::Fused => {
            let (a, b, c) = (values(r, a), values(r, b), values(r, c));
            finish(r, lanes, op, row(|n| a[n].mul_add(b[n], c[n])));
        }
    }
}

#[inline(always)]
pub fn double_operands(r: &Registers, op: &Doubles) -> [Row<u64>; 3] {
    [0, 1, 2].map(|n| {
        let (modified, stored) = (r.wide(op.operands[n]), r.row(op.stored_highs[n]));
        row(|lane| double::operand(modified[lane], stored[lane]))
    })
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
#[inline(never)]
fn doubles_one_by_one(r: &mut Registers, lanes: Mask, op: &Doubles) {
    let ([a, b, c], mut results) = (double_operands(r, op), [0; LANES]);
    if op.rounding == Rounding::Nearest {
        for n in 0..LANES {
            results[n] = double::fused_nearest(a[n], b[n], c[n]);
        }
    } else {
        each(lanes).for_each(|n| results[n] = double::fused(a[n], b[n], c[n], op.rounding));
    }
    r.write_wide(op.to, lanes, results);
}

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn special(r: &mut Registers, lanes: Mask, to: RowId, from: RowId, special: &Special) {
    let mut words = *r.row(from);
    match *special {
        Special::Float(function) => function.of_floats(&mut words),
        Special::Short { function, format, shift } => each(lanes).for_each(|lane| {
            words[lane] = function.of_short(words[lane] >> shift & 0xffff, format)
        }),
        Special::HighReciprocal => mufu::high_reciprocals(&mut words),
        Special::HighReciprocalRoot => mufu::high_reciprocal_roots(&mut words),
    }
    r.write(to, lanes, words);
}
