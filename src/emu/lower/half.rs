//! Arithmetic on pairs of halves or bfloats.

use super::compare::{join, relation};
use super::float::with_stored_sign;
use super::lowering::{Lowered, Lowering, all, unmodelled};
use super::output::Source;
use crate::emu::execute::half::part;
use crate::emu::number::Format;
use crate::emu::number::narrow::Mode;
use crate::emu::op::{HalfFunction, HalfOf, Halves, MicroOp};
use crate::emu::registers::Condition;
use crate::emu::stop::Gap;
use crate::isa::Modifier::{self, *};

/// An operand, and for each half of the operation the part of it that is used.
type Selected = (Source, [HalfOf; 2]);

fn selected(source: Source, selector: Option<Modifier>) -> Lowered<Selected> {
    use HalfOf::{Float, High, Low};
    Ok(match selector {
        None | Some(H1H0) => (source, [Low, High]),
        Some(H0H0) => (source, [Low, Low]),
        Some(H1H1) => (source, [High, High]),
        Some(H0Nh1) => (source.flipping(1 << 31), [Low, High]),
        Some(F32) => (source, [Float, Float]),
        Some(other) => return Err(Gap::Modifier(other).into()),
    })
}

/// The first `count` of three.
fn operands(parts: &mut Lowering, count: usize) -> Lowered<[Selected; 3]> {
    const SIGNS: u32 = 0x8000_8000;
    all(|n| {
        if n >= count {
            return selected(Source::ZERO, None);
        }
        let signs = if parts.next_selector() == Some(F32) { Format::F32.sign() } else { SIGNS };
        let ([source], selector) = parts.real(signs)?;
        selected(source, selector)
    })
}

fn mode(parts: &mut Lowering) -> Mode {
    parts.allow(&[Mma]);
    let format = if parts.take(Bf16V2) { Format::BF16 } else { Format::F16 };
    parts.mode(format)
}

fn halves(
    parts: &mut Lowering,
    function: HalfFunction,
    mode: Mode,
    operands: [Selected; 3],
) -> Lowered<MicroOp> {
    let (to, condition) = (parts.result()?, parts.condition(Condition::TRUE));
    let operands = operands.map(|(source, used)| (parts.out.row(source), used));
    Ok(MicroOp::Half(Box::new(Halves { function, mode, to, operands, condition })))
}

pub fn add(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, to_float, operands) = (mode(parts), parts.take(F32), operands(parts, 2)?);
    if to_float && operands.iter().any(|(_, used)| used[0] == HalfOf::Float) {
        return unmodelled("a sum of floats in HADD2");
    }
    halves(
        parts,
        if to_float { HalfFunction::AddToFloat } else { HalfFunction::Add },
        mode,
        operands,
    )
}

pub fn multiply(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, operands) = (mode(parts), operands(parts, 2)?);
    halves(parts, HalfFunction::Multiply, mode, operands)
}

pub fn fused(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, relu, operands) = (mode(parts), parts.take(Relu), operands(parts, 3)?);
    // From sm_80, `HFMA2 d, -RZ, RZ, x` is a common way to load a constant.
    if !relu && let [Some(a), Some(b), Some(c)] = operands.map(|(source, _)| source.as_immediate())
    {
        let half = |half: usize| {
            let [a, b, c] =
                [(a, 0), (b, 1), (c, 2)].map(|(bits, n)| part(bits, operands[n].1[half]));
            mode.fused(a, b, c)
        };
        let (to, _) = (parts.result()?, parts.condition(Condition::TRUE));
        return Ok(parts.out.copy(to, Source::immediate(half(1) << 16 | half(0))));
    }
    halves(parts, HalfFunction::Fused { relu }, mode, operands)
}

/// Of two operands, or of three.
pub fn extreme(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, nan_wins, is_signed) = (mode(parts), parts.take(Nan), parts.take(Xorsign));
    let (to, condition) = (parts.result()?, parts.condition(Condition::TRUE));
    let next = |parts: &mut Lowering| {
        let (source, used) = if is_signed {
            with_stored_sign(parts).and_then(|(source, own)| selected(source, own.selector))?
        } else {
            operands(parts, 1)?[0]
        };
        Lowered::Ok((parts.out.row(source), used))
    };
    let function = HalfFunction::Extreme { nan_wins, is_signed };
    let pick = |to, a, b| {
        MicroOp::Half(Box::new(Halves { function, mode, to, operands: [a, b, b], condition }))
    };
    let (mut a, mut b) = (next(parts)?, next(parts)?);
    if parts.values_left() > 0 {
        a = (parts.out.computed(|to| pick(to, a, b)), [HalfOf::Low, HalfOf::High]);
        b = next(parts)?;
    }
    Ok(pick(to, a, b))
}

pub fn compare_to_register(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, relation, operands) = (mode(parts), relation(parts)?, operands(parts, 2)?);
    let (join, truth) = (join(parts), if parts.take(Bf) { mode.format.one() } else { 0xffff });
    parts.allow(&[Bm]);
    halves(parts, HalfFunction::Mark { relation, join, truth }, mode, operands)
}

pub fn compare_to_flags(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (mode, relation, operands) = (mode(parts), relation(parts)?, operands(parts, 2)?);
    let function = HalfFunction::Compare { relation, join: join(parts), both: parts.take(HAnd) };
    halves(parts, function, mode, operands)
}
