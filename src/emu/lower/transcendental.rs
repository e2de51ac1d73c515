//! MUFU, and the range check that goes with division.

use super::lowering::{Lowered, Lowering};
use crate::emu::number::Format;
use crate::emu::number::mufu::{Function, Usage};
use crate::emu::op::{Approximation, MicroOp};
use crate::isa::Modifier::*;
use crate::isa::{Instr, Op, Value};

/// How far past a MUFU its readers are looked for.
const HORIZON: usize = 256;
/// Added to the bits of a reciprocal, these scale it by 2^32 or 2^64 and make it a safe underestimate.
const INTEGER_DIVISION_BIASES: [u64; 2] = [0x0fff_fffe, 0x1fff_fffe];

pub fn check_division(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (flag, sources) = (parts.flag(), parts.floats()?);
    let [a, b] = parts.out.rows(sources);
    Ok(MicroOp::CheckDivision { flag, a, b })
}

pub fn approximate(
    parts: &mut Lowering,
    instr: Instr,
    later: &[Option<Instr>],
) -> Lowered<MicroOp> {
    use Function::{Exp2, Log2, Reciprocal, ReciprocalRoot, Root};
    let to = parts.result()?;
    let format = parts
        .choose(&[(F32, Format::F32), (F16, Format::F16), (Bf16, Format::BF16)])
        .unwrap_or(Format::F32);
    if let Some(function) = parts.choose(&[(Rcp64h, Reciprocal), (Rsq64h, ReciprocalRoot)]) {
        let source = parts.high_word()?;
        let from = parts.out.row(source);
        return Ok(MicroOp::Approximate { to, from, function, form: Approximation::HighWord });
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
    let usage = match usage(function, instr, later) {
        Usage::Final if is_in_rounding_routine(parts) => Usage::Seed,
        usage => usage,
    };
    let (from, form) = (parts.out.row(source), Approximation::Narrow { format, shift, usage });
    Ok(MicroOp::Approximate { to, from, function, form })
}

/// Under `-G` only the name of a routine shows that it rounds correctly.
fn is_in_rounding_routine(parts: &Lowering) -> bool {
    const PREFIXES: [&str; 5] =
        ["sqrtf", "__fsqrt_r", "__cuda_sm20_sqrt_r", "__cuda_sm20_div_r", "__cuda_sm20_rcp_r"];
    PREFIXES.iter().any(|prefix| parts.code.name.starts_with(prefix))
}

/// The instructions that read what `instr` wrote, each with those after it. Branches are ignored.
fn readers(
    instr: Instr,
    later: &[Option<Instr>],
) -> impl Iterator<Item = (Instr, &[Option<Instr>])> {
    let written = instr.effects().writes.set();
    let mut is_live = true;
    let following = later
        .iter()
        .enumerate()
        .take(HORIZON)
        .filter_map(|(at, next)| Some(((*next)?, &later[at + 1..])));
    let reached = following.take_while(move |(next, _)| {
        let overwrites = next.overwrites() && next.effects().writes.set().intersects(&written);
        std::mem::replace(&mut is_live, !overwrites)
    });
    reached.filter(move |(next, _)| next.effects().reads.set().intersects(&written))
}

/// To err here costs no correctness: it only makes the flag on approximate results more or less eager.
fn usage(function: Function, instr: Instr, later: &[Option<Instr>]) -> Usage {
    let result = instr.effects().writes.iter().next();
    let by_reader = |(reader, later): (Instr, &[Option<Instr>])| {
        let has = |wanted: &[u64]| {
            reader.operands().any(
                |operand| matches!(operand.value, Value::Immediate(bits) if wanted.contains(&bits)),
            )
        };
        // A plain quotient is a product that is neither corrected nor made a whole number, as in
        // fmod and 128-bit division.
        let is_quotient = || match (reader.op(), reader.operands().last().map(|last| last.value)) {
            (Op::Fmul, _) => {
                readers(reader, later).all(|(next, _)| !matches!(next.op(), Op::Frnd | Op::Lea))
            }
            (Op::Ffma, Some(Value::Register(_, addend))) => addend.is_some() && addend != result,
            (op, _) => op == Op::Ffma,
        };
        match function {
            Function::Reciprocal if has(&INTEGER_DIVISION_BIASES) => Some(Usage::IntegerDivision),
            Function::Reciprocal if !is_quotient() => Some(Usage::Seed),
            Function::ReciprocalRoot
                if reader.op() == Op::Fmul && has(&[0.5f32.to_bits().into()]) =>
            {
                Some(Usage::Seed)
            }
            Function::ReciprocalRoot if reader.op() == Op::F2f && reader.has(F64) => {
                Some(Usage::Seed)
            }
            _ => None,
        }
    };
    readers(instr, later).find_map(by_reader).unwrap_or(Usage::Final)
}
