//! Arithmetic on floats and doubles, and MUFU.

use multiversion::multiversion;

use crate::emu::lanes::{LANES, Mask, Row, each, row};
use crate::emu::number::mufu::{Function, Skew, Usage};
use crate::emu::number::{Format, Rounding, double, float_bits};
use crate::emu::op::{Approximation, Arithmetic, Doubles, Floats};
use crate::emu::registers::{Registers, RowId};

const F32: Format = Format::F32;

#[inline(always)]
pub fn floats(r: &mut Registers, lanes: Mask, op: &Floats, host: impl Fn(f32, f32, f32) -> f32) {
    let (a, b, c, [flip_a, flip_c]) = (r.row(op.a), r.row(op.b), r.row(op.c), op.flips);
    let value = f32::from_bits;
    if op.flush {
        let value = |bits| value(F32.flush(bits));
        let mut values = [0; LANES];
        for n in 0..LANES {
            let result = host(value(a[n] ^ flip_a), value(b[n]), value(c[n] ^ flip_c));
            values[n] = F32.flush(float_bits(result));
        }
        r.write(op.to, lanes, values);
    } else {
        let result = |n: usize| host(value(a[n] ^ flip_a), value(b[n]), value(c[n] ^ flip_c));
        r.write(op.to, lanes, row(|lane| float_bits(result(lane))));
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

#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
#[inline(never)]
fn doubles_one_by_one(r: &mut Registers, lanes: Mask, op: &Doubles) {
    let [a, b, c] = op.operands;
    let (a, b, c, mut results) = (r.wide(a), r.wide(b), r.wide(c), [0; LANES]);
    if op.rounding == Rounding::Nearest {
        for n in 0..LANES {
            results[n] = double::fused_nearest(a[n], b[n], c[n]);
        }
    } else {
        each(lanes).for_each(|n| results[n] = double::fused(a[n], b[n], c[n], op.rounding));
    }
    r.write_wide(op.to, lanes, results);
}

/// Says whether a GPU's other last bits could show in a result.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn approximate(
    r: &mut Registers,
    lanes: Mask,
    to: RowId,
    from: RowId,
    function: Function,
    form: &Approximation,
    skew: Skew,
) -> bool {
    let operands = r.row(from);
    let one_by_one = |value: &dyn Fn(u32) -> u32| {
        let mut results = [0; LANES];
        each(to.written(lanes)).for_each(|lane| results[lane] = value(operands[lane]));
        results
    };
    let Approximation::Narrow { format, shift, usage } = *form else {
        r.write(to, lanes, one_by_one(&|high| function.high_word(high, skew)));
        return true;
    };
    let skew = if usage == Usage::IntegerDivision { Skew::None } else { skew };
    let x = |lane: usize| f32::from_bits(F32.flush(operands[lane]));
    let rounded = match function {
        _ if format != F32 || skew != Skew::None && usage == Usage::Final => None,
        Function::Reciprocal => Some(row(|lane| 1.0 / x(lane))),
        Function::Root => Some(row(|lane| x(lane).sqrt())),
        Function::ReciprocalRoot => Some(row(|lane| (1.0 / f64::from(x(lane)).sqrt()) as f32)),
        _ => None,
    };
    let results = match rounded.map(|values| row(|lane| F32.flush(float_bits(values[lane])))) {
        Some(rounded) if skew == Skew::None => rounded,
        Some(rounded) => row(|n| skew.seed(rounded[n], F32.precision() - 1, operands[n])),
        None => one_by_one(&|bits| {
            function.narrow(bits >> shift & (format.sign() | format.nan()), format, usage, skew)
        }),
    };
    r.write(to, lanes, results);
    usage != Usage::IntegerDivision
}
