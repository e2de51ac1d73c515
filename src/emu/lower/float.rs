//! Arithmetic on floats and doubles.

use super::lowering::{Lowered, Lowering};
use super::output::Source;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding, double};
use crate::emu::op::{Arithmetic, Doubles, Floats, MicroOp, WordFunction};
use crate::emu::registers::Condition;
use crate::isa::Modifier::*;

const F32: Format = Format::F32;

/// Takes `native` where the host rounds as the mode says, and else `exact`.
fn arithmetic(
    parts: &mut Lowering,
    [a, b, c]: [Source; 3],
    native: Option<fn(Floats) -> MicroOp>,
    exact: impl Fn(Mode) -> WordFunction,
) -> Lowered<MicroOp> {
    let (mode, to) = (parts.mode(F32), parts.result()?);
    let Some(native) = native.filter(|_| mode == Mode { flush: mode.flush, ..Mode::plain(F32) })
    else {
        return Ok(parts.out.lanewise(to, exact(mode), &[a, b, c]));
    };
    let [(a, flip_a), (b, flip_b), (c, flip_c)] = [a, b, c].map(|own| own.without_flip(F32.sign()));
    let [a, b, c] = parts.out.rows([a, b, c]);
    Ok(native(Floats { to, a, b, c, flips: [flip_a ^ flip_b, flip_c], flush: mode.flush }))
}

pub fn add(parts: &mut Lowering) -> Lowered<MicroOp> {
    let [a, c] = parts.floats()?;
    arithmetic(parts, [a, Source::ZERO, c], Some(MicroOp::FloatAdd), WordFunction::FloatAdd)
}

pub fn multiply(parts: &mut Lowering) -> Lowered<MicroOp> {
    let scale =
        parts.choose(&[(D8, -3), (D4, -2), (D2, -1), (M2, 1), (M4, 2), (M8, 3)]).unwrap_or(0);
    let ([a, b], exact) = (parts.floats()?, |mode| WordFunction::FloatMultiply { mode, scale });
    arithmetic(parts, [a, b, Source::ZERO], (scale == 0).then_some(MicroOp::FloatMultiply), exact)
}

pub fn fused(parts: &mut Lowering) -> Lowered<MicroOp> {
    let operands = parts.floats()?;
    arithmetic(parts, operands, Some(MicroOp::FloatFused), WordFunction::FloatFused)
}

fn immediate(bits: u64) -> [Source; 2] {
    [bits as u32, (bits >> 32) as u32].map(Source::immediate)
}

fn doubles(
    parts: &mut Lowering,
    arithmetic: Arithmetic,
    rounding: Rounding,
    sources: [[Source; 2]; 3],
) -> Lowered<MicroOp> {
    let (to, operands) = (parts.results()?, sources.map(|source| parts.out.rows(source)));
    Ok(MicroOp::Double(Doubles { arithmetic, rounding, to, operands }))
}

pub fn add_doubles(parts: &mut Lowering) -> Lowered<MicroOp> {
    let ([a, c], rounding) = (parts.doubles()?, parts.rounding());
    doubles(parts, Arithmetic::Add, rounding, [a, immediate(double::ONE), c])
}

pub fn multiply_doubles(parts: &mut Lowering) -> Lowered<MicroOp> {
    let ([a, b], rounding) = (parts.doubles()?, parts.rounding());
    doubles(
        parts,
        Arithmetic::Multiply,
        rounding,
        [a, b, immediate(double::neutral_addend(rounding))],
    )
}

pub fn fused_doubles(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (sources, rounding) = (parts.doubles()?, parts.rounding());
    doubles(parts, Arithmetic::Fused, rounding, sources)
}

pub fn select(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (first, to, sources) = (parts.condition(Condition::TRUE), parts.result()?, parts.floats()?);
    let [a, b] = parts.out.rows(sources);
    let select = |to| MicroOp::Select { to, a, b, first };
    if !parts.take(Ftz) {
        return Ok(select(to));
    }
    let chosen = parts.out.computed(select);
    Ok(parts.out.lanewise(to, WordFunction::Flush, &[chosen.into()]))
}

pub fn extreme(parts: &mut Lowering) -> Lowered<MicroOp> {
    let function = WordFunction::FloatExtreme { flush: parts.take(Ftz), nan_wins: parts.take(Nan) };
    let (least, to, sources) =
        (parts.condition(Condition::TRUE), parts.result()?, parts.floats::<2>()?);
    Ok(parts.out.lanewise_if(least, to, function, &sources))
}
