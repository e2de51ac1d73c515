//! MUFU, and the range check that goes with division.

use super::map_words_slowly;
use super::parts::{Lowered, Parts};
use crate::emu::number::Format;
use crate::emu::number::mufu::{self, Function, Skew, Usage};
use crate::emu::registers::mask;
use crate::emu::step::{Action, compute};
use crate::isa::Modifier::*;
use crate::isa::{Instr, Op, Value};

/// How far past a MUFU its readers are looked for.
const HORIZON: usize = 256;
/// Added to the bits of a reciprocal, these scale it by 2^32 or 2^64 and make it a safe underestimate.
const INTEGER_DIVISION_BIASES: [u64; 2] = [0x0fff_fffe, 0x1fff_fffe];

pub fn check_division(parts: &mut Parts) -> Lowered<Action> {
    let (flag, sources) = (parts.flag(), parts.floats()?);
    Ok(compute(move |registers, active| {
        let [a, b] = sources.map(|source| registers.read(source));
        registers.set(flag, active, mask(|lane| mufu::needs_slow_division(a[lane], b[lane])));
    }))
}

pub fn approximate(
    parts: &mut Parts,
    instr: Instr,
    later: &[Option<Instr>],
    skew: Skew,
) -> Lowered<Action> {
    use Function::{Exp2, Log2, Reciprocal, ReciprocalRoot, Root};
    let result = parts.result()?;
    let format = parts
        .choose(&[(F32, Format::F32), (F16, Format::F16), (Bf16, Format::BF16)])
        .unwrap_or(Format::F32);
    if let Some(function) = parts.choose(&[(Rcp64h, Reciprocal), (Rsq64h, ReciprocalRoot)]) {
        let sources = parts.floats()?;
        return Ok(noted(map_words_slowly(result, sources, move |[high]| {
            function.high_word(high, skew)
        })));
    }
    let function = parts.require(&[
        (Sin, Function::Sin),
        (Cos, Function::Cos),
        (Tanh, Function::Tanh),
        (Ex2, Exp2),
        (Lg2, Log2),
        (Rcp, Reciprocal),
        (Rsq, ReciprocalRoot),
        (Sqrt, Root),
    ])?;
    let (source, shift) = parts.narrow_real(format)?;
    let usage = usage(function, instr, later);
    let action = map_words_slowly(result, [source], move |[bits]| {
        function.narrow(bits >> shift & (format.sign() | format.nan()), format, usage, skew)
    });
    Ok(if usage == Usage::IntegerDivision { action } else { noted(action) })
}

fn noted(action: Action) -> Action {
    let Action::Compute(work) = action else { return action };
    compute(move |registers, active| {
        registers.approximated = true;
        work(registers, active);
    })
}

/// Judged by the instructions that read the result. To err here costs no correctness: it only
/// makes the flag for approximate results more or less eager.
fn usage(function: Function, instr: Instr, later: &[Option<Instr>]) -> Usage {
    let Some(result) = instr.effects().writes.iter().next() else { return Usage::Final };
    for reader in later.iter().take(HORIZON).flatten() {
        let effects = reader.effects();
        let has = |wanted: &[u64]| {
            reader.operands().any(
                |operand| matches!(operand.value, Value::Immediate(bits) if wanted.contains(&bits)),
            )
        };
        let is_addend = || {
            reader
                .operands()
                .last()
                .is_some_and(|c| matches!(c.value, Value::Register(_, Some(reg)) if reg == result))
        };
        match (function, reader.op()) {
            _ if !effects.reads.contains(result) => {}
            (Function::Reciprocal, _) if has(&INTEGER_DIVISION_BIASES) => {
                return Usage::IntegerDivision;
            }
            (Function::Reciprocal, Op::Fmul | Op::Ffma)
                if !is_addend() || reader.op() == Op::Fmul => {}
            (Function::Reciprocal, _) => return Usage::Seed,
            (Function::ReciprocalRoot, Op::Fmul) if has(&[0.5f32.to_bits().into()]) => {
                return Usage::Seed;
            }
            _ => {}
        }
        if reader.overwrites() && effects.writes.contains(result) {
            break;
        }
    }
    Usage::Final
}
