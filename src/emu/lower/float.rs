//! Arithmetic on floats and doubles.

use super::lowering::{Lowered, Lowering, all, unusual};
use super::output::Source;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, Rounding, double};
use crate::emu::op::{
    Arithmetic, Conversion, Converted, Doubles, Floats, MicroOp, Real, WordFunction,
};
use crate::emu::registers::{Condition, RowId};
use crate::isa::Modifier::*;
use crate::isa::{Operand, Value};

const FLOAT: Format = Format::F32;

/// `a`, `b` and `c`, of which a sum lacks the second and a product the third.
fn operands<T: Copy>(
    arithmetic: Arithmetic,
    lacking: T,
    mut next: impl FnMut(usize) -> Lowered<T>,
) -> Lowered<[T; 3]> {
    all(|n| match (arithmetic, n) {
        (Arithmetic::Add, 1) | (Arithmetic::Multiply, 2) => Ok(lacking),
        _ => next(n),
    })
}

/// What a float instruction does, apart from its operands.
#[derive(Clone, Copy)]
struct Operation {
    arithmetic: Arithmetic,
    mode: Mode,
    scale: i8,
}

impl Operation {
    fn of(parts: &mut Lowering, arithmetic: Arithmetic) -> Self {
        let scale = parts.choose(&[(D8, -3), (D4, -2), (D2, -1), (M2, 1), (M4, 2), (M8, 3)]);
        Self { arithmetic, mode: parts.mode(FLOAT), scale: scale.unwrap_or(0) }
    }

    /// Takes the host's arithmetic where that rounds as the mode says.
    fn on(self, parts: &mut Lowering, to: RowId, sources: [Source; 3]) -> MicroOp {
        let Self { arithmetic, mode, scale } = self;
        let (native, exact): (fn(_) -> _, _) = match arithmetic {
            Arithmetic::Add => (MicroOp::FloatAdd, WordFunction::FloatAdd(mode)),
            Arithmetic::Multiply => {
                (MicroOp::FloatMultiply, WordFunction::FloatMultiply { mode, scale })
            }
            Arithmetic::Fused => (MicroOp::FloatFused, WordFunction::FloatFused(mode)),
        };
        if scale != 0 || mode != (Mode { flush: mode.flush, ..Mode::plain(FLOAT) }) {
            return parts.out.lanewise(to, exact, &sources);
        }
        let [(a, flip_a), (b, flip_b), (c, flip_c)] =
            sources.map(|own| own.without_flip(FLOAT.sign()));
        let [a, b, c] = parts.out.rows([a, b, c]);
        native(Floats { to, a, b, c, flips: [flip_a ^ flip_b, flip_c], flush: mode.flush })
    }
}

pub fn single(parts: &mut Lowering, arithmetic: Arithmetic) -> Lowered<MicroOp> {
    let sources = operands(arithmetic, Source::ZERO, |_| parts.floats().map(|[own]| own))?;
    let to = parts.result()?;
    Ok(Operation::of(parts, arithmetic).on(parts, to, sources))
}

/// With its `-` and `|x|`.
fn signed(source: Source, operand: Operand) -> Source {
    let [cleared, flipped] = [operand.absolute, operand.negated].map(|set| u32::from(set) << 31);
    source.clearing(cleared).flipping(flipped)
}

/// Two floats at once.
pub fn pair(parts: &mut Lowering, arithmetic: Arithmetic) -> Lowered<MicroOp> {
    let sources = operands(arithmetic, [Source::ZERO; 2], |_| {
        let operand = parts.operand()?;
        let (words, negates_second) = match operand.selector {
            _ if matches!(operand.value, Value::Immediate(_)) => ([0, 0], false),
            Some(own @ (Pair | PairNp)) => ([0, 1], own == PairNp),
            Some(own @ (PairSwapped | PairSwappedNp)) => ([1, 0], own == PairSwappedNp),
            Some(own @ (F32 | F32Np)) => ([0, 0], own == F32Np),
            _ => return unusual(),
        };
        let [first, second] = all(|n| Ok(signed(parts.word(operand, words[n])?, operand)))?;
        Ok([first, second.flipping(u32::from(negates_second) << 31)])
    })?;
    let (operation, [low, high]) = (Operation::of(parts, arithmetic), parts.results()?);
    // The second may read the register that the first goes to.
    let held = parts.out.temporary();
    for (n, to) in [held, high].into_iter().enumerate() {
        let op = operation.on(parts, to, sources.map(|own| own[n]));
        parts.out.push(op);
    }
    Ok(MicroOp::Copy { to: low, from: held })
}

/// The factors are halves or bfloats, and the addend and the result are floats.
pub fn mixed(parts: &mut Lowering, arithmetic: Arithmetic) -> Lowered<MicroOp> {
    let format = parts.require(&[(F16, Format::F16), (Bf16, Format::BF16)])?;
    let sources = operands(arithmetic, Source::ZERO, |n| {
        if n == 2 {
            return parts.floats().map(|[addend]| addend);
        }
        let (source, shift) = parts.narrow_real(format)?;
        let types =
            Converted::Reals { to: Real::FLOAT, from: Real::Narrow(format), integral: false };
        let (rounding, shift) = (Rounding::Nearest, shift.into());
        let conversion = Box::new(Conversion { types, rounding, flush: false, shift });
        let from = [parts.out.row(source), RowId::ZERO];
        let widen = |to| MicroOp::Convert { to: [to, RowId::DISCARD], from, conversion };
        Ok(parts.out.computed(widen).into())
    })?;
    let to = parts.result()?;
    Ok(Operation::of(parts, arithmetic).on(parts, to, sources))
}

pub fn doubles(parts: &mut Lowering, arithmetic: Arithmetic) -> Lowered<MicroOp> {
    let rounding = parts.rounding();
    let neutral =
        if arithmetic == Arithmetic::Add { double::ONE } else { double::neutral_addend(rounding) };
    let [low, high] = [neutral as u32, (neutral >> 32) as u32].map(Source::immediate);
    let words = operands(arithmetic, [low, high, high], |_| {
        let operand = parts.operand()?;
        let [low, high] = all(|word| parts.word(operand, word))?;
        Ok([low, signed(high, operand), high])
    })?;
    let words = words.map(|own| parts.out.rows(own));
    let (operands, stored_highs) =
        (words.map(|[low, high, _]| [low, high]), words.map(|own| own[2]));
    Ok(MicroOp::Double(Doubles {
        arithmetic,
        rounding,
        to: parts.results()?,
        operands,
        stored_highs,
    }))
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

/// `.XORSIGN` needs the signs that the `|x|` of its operands would clear.
pub fn with_stored_sign(parts: &mut Lowering) -> Lowered<(Source, Operand)> {
    match parts.operand()? {
        own @ Operand { absolute: true, negated: false, .. }
        | own @ Operand { value: Value::Immediate(_), .. } => Ok((parts.word(own, 0)?, own)),
        _ => unusual(),
    }
}

/// Of two operands, or of three.
pub fn extreme(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (flush, nan_wins) = (parts.take(Ftz), parts.take(Nan));
    let (least, to) = (parts.condition(Condition::TRUE), parts.result()?);
    if parts.take(Xorsign) {
        let sources: [_; 2] = all(|_| Ok(with_stored_sign(parts)?.0))?;
        let function = WordFunction::SignedExtreme { flush, nan_wins };
        return Ok(parts.out.lanewise_if(least, to, function, &sources));
    }
    let (function, mut sources) =
        (WordFunction::FloatExtreme { flush, nan_wins }, parts.floats::<2>()?);
    if parts.values_left() > 0 {
        let (held, [third]) = (parts.out.temporary(), parts.floats()?);
        let first = parts.out.lanewise_if(least, held, function, &sources);
        parts.out.push(first);
        sources = [held.into(), third];
    }
    Ok(parts.out.lanewise_if(least, to, function, &sources))
}
