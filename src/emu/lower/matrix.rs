//! Products of matrices, and their loads and stores.

use super::lowering::{Lowered, Lowering, all, unmodelled, unusual};
use super::memory::address;
use crate::emu::number::tensor::{Adder, Factor, Summation};
use crate::emu::number::{Format, Integer, Quarter};
use crate::emu::op::{Fragment, Matrix, MicroOp, Multiplicand, Product, Sparsity, Step};
use crate::emu::registers::{Condition, RowId};
use crate::isa::Modifier::{self, *};
use crate::isa::{Generation, Instr, Op, Operand, Value};

/// Over all lanes.
const REGISTER_BITS: usize = 32 * 32;

impl From<Matrix> for MicroOp {
    fn from(op: Matrix) -> Self {
        Self::Matrix(Box::new(op))
    }
}

fn registers(parts: &Lowering, operand: Operand) -> Lowered<Vec<RowId>> {
    let Value::Register(_, first) = operand.value else { return unusual() };
    let row = |word| Ok(parts.register(first, word)?.unwrap_or(RowId::ZERO));
    (0..operand.width.into()).map(row).collect()
}

/// The next operand, whose elements have so many bits.
fn fragment(parts: &mut Lowering, bits: usize) -> Lowered<Fragment> {
    let operand = parts.operand()?;
    let [cleared, flip] =
        [operand.absolute, operand.negated].map(|set| u64::from(set) << (bits - 1));
    Ok(Fragment { rows: registers(parts, operand)?, keep: !cleared, flip })
}

fn results(parts: &mut Lowering, instr: Instr) -> Lowered<Vec<RowId>> {
    const MOST: usize = 128;
    let width = instr.operands().next().map_or(0, |first| first.width.into());
    Ok(parts.results::<MOST>()?.into_iter().take(width).collect())
}

fn sum_format(parts: &mut Lowering) -> Lowered<Format> {
    parts.require(&[(F16, Format::F16), (F32, Format::F32)])
}

fn summation(parts: &mut Lowering, op: Op) -> Lowered<Summation> {
    let generation = parts.image.kernel.target.generation;
    let adder = if generation >= Generation::Sm90 { Adder::HOPPER } else { Adder::AMPERE };
    Ok(match op {
        Op::Hmma | Op::Hgmma => {
            let factor = parts.choose(&[(Bf16, Factor::Bfloat), (Tf32, Factor::Tf32)]);
            let (factors, sum) = ([factor.unwrap_or(Factor::Half); 2], sum_format(parts)?);
            Summation::Floats { adder, factors, sum }
        }
        Op::Qmma | Op::Qgmma => {
            let types = [(E4m3, Quarter::E4m3), (E5m2, Quarter::E5m2)];
            let factors = all(|_| parts.require(&types).map(Factor::Quarter))?;
            let adder = if generation <= Generation::Sm90 { adder.coarse() } else { adder };
            Summation::Floats { adder, factors, sum: sum_format(parts)? }
        }
        Op::Imma | Op::Igmma => {
            let types = [(U8, 8, false), (S8, 8, true), (U4, 4, false), (S4, 4, true)]
                .map(|(name, bits, signed)| (name, Integer { bits, signed }));
            let factors = all(|_| parts.require(&types))?;
            Summation::Integers { factors, saturates: parts.take(Sat) }
        }
        Op::Bmma | Op::Bgmma => {
            parts.require(&[(Popc, ())])?;
            Summation::Bits { and: parts.require(&[(And, true), (Xor, false)])? }
        }
        _ => Summation::Doubles(parts.rounding()),
    })
}

/// The rows and the depth of a warp's product, which has 8 columns.
const SHAPES: &[(Modifier, (usize, usize))] = &[
    (S884, (8, 4)),
    (S8x8x4, (8, 4)),
    (S8816, (8, 16)),
    (S8832, (8, 32)),
    (S88128, (8, 128)),
    (S1684, (16, 4)),
    (S16x8x4, (16, 4)),
    (S1688, (16, 8)),
    (S16x8x8, (16, 8)),
    (S16816, (16, 16)),
    (S16x8x16, (16, 16)),
    (S16832, (16, 32)),
    (S16864, (16, 64)),
    (S168128, (16, 128)),
    (S168256, (16, 256)),
];

pub fn product(parts: &mut Lowering, instr: Instr) -> Lowered<MicroOp> {
    if let Some(number) = parts.choose(&[(Step0, 0), (Step1, 1), (Step2, 2), (Step3, 3)]) {
        return step(parts, number);
    }
    let (summation, is_sparse) = (summation(parts, instr.op())?, parts.take(Sp));
    if is_sparse && instr.op() == Op::Qmma {
        return unmodelled("sparse products of 8-bit floats");
    }
    let (bits, (height, whole_depth)) = (summation.factor_bits(), parts.require(SHAPES)?);
    let whole_depth = whole_depth / if instr.op() == Op::Bmma { bits } else { 1 };
    let (to, depth) = (results(parts, instr)?, whole_depth >> usize::from(is_sparse));
    let (a, b) = (fragment(parts, bits)?, fragment(parts, bits)?);
    let c = fragment(parts, summation.sum_bits())?;
    let sizes = [a.rows.len(), b.rows.len(), to.len()].map(|count| count * REGISTER_BITS);
    if sizes != [height * depth * bits, 8 * whole_depth * bits, 8 * height * summation.sum_bits()] {
        return unusual();
    }
    let sparsity = if is_sparse {
        // Two bits place each byte, or each 16 bits of a wider element.
        let lanes = 2 * depth * bits / bits.clamp(8, 16) / 16;
        let ([indices], selector) = (parts.rows()?, parts.immediate()? as usize);
        if height != 16 || (selector + 1) * lanes > 4 {
            return unusual();
        }
        Some(Sparsity { indices, first_lane: selector * lanes })
    } else {
        None
    };
    let ([a, b], accumulates) = ([a, b].map(Multiplicand::Held), parts.condition(Condition::TRUE));
    let product =
        Product { summation, height, width: 8, depth, to, a, b, c, accumulates, sparsity };
    Ok(Matrix::Product(product).into())
}

fn step(parts: &mut Lowering, number: usize) -> Lowered<MicroOp> {
    parts.allow(&[S884]);
    let (sum, c_format) = (sum_format(parts)?, sum_format(parts)?);
    if sum == Format::F16 && number > 1 {
        return unusual();
    }
    let summation = Summation::Floats { adder: Adder::VOLTA, factors: [Factor::Half; 2], sum };
    let factors = all(|n| {
        let runs_along = parts.next_selector() == Some([Row, Col][n]);
        Ok((fragment(parts, 16)?, runs_along))
    })?;
    let (to, c) = (parts.results()?, fragment(parts, 32)?);
    Ok(Matrix::Step(Step { summation, number, to, factors, c, c_format }).into())
}

/// It is complete before the next instruction, so `WARPGROUP` has nothing to wait for.
pub fn group_product(parts: &mut Lowering, instr: Instr) -> Lowered<MicroOp> {
    const DEPTH_BITS: usize = 256;
    if parts.take(Sp) {
        return unmodelled("sparse products of a warpgroup");
    }
    parts.allow(&[GroupShape]);
    parts.find(|value| matches!(value, Value::Keyword(_)).then_some(()));
    let (summation, to) = (summation(parts, instr.op())?, results(parts, instr)?);
    let (bits, height) = (summation.factor_bits(), 16);
    let found = parts.find(|value| if let Value::Address(own) = value { Some(own) } else { None });
    let first = found.and_then(|descriptors| descriptors.uniform);
    let [a_low, a_high, b_low, b_high] =
        all(|word| Ok(parts.register(first, word)?.unwrap_or(RowId::ZERO)))?;
    let has = |mark| instr.selectors().any(|own| own == mark);
    let shared = |descriptor, transposed, negated| Multiplicand::Shared {
        descriptor,
        transposed: has(transposed),
        flip: u64::from(has(negated)) << (bits - 1),
    };
    let a = match parts.values_left() {
        1 => shared([a_low, a_high], TnspA, NegA),
        _ => Multiplicand::Held(fragment(parts, bits)?),
    };
    let product = Product {
        summation,
        height,
        width: to.len() * REGISTER_BITS / summation.sum_bits() / height,
        depth: DEPTH_BITS / bits,
        to,
        a,
        b: shared([b_low, b_high], TnspB, NegB),
        c: fragment(parts, summation.sum_bits())?,
        accumulates: parts.condition(Condition::TRUE),
        sparsity: None,
    };
    Ok(Matrix::Product(product).into())
}

fn is_transposed(parts: &mut Lowering) -> Lowered<bool> {
    parts.allow(&[N2, N4]);
    parts.require(&[(B16, ())])?;
    parts.require(&[(M88, false), (Mt88, true)])
}

pub fn load(parts: &mut Lowering, instr: Instr) -> Lowered<MicroOp> {
    let (transposed, to) = (is_transposed(parts)?, results(parts, instr)?);
    Ok(Matrix::Load { to, address: address(parts)?, transposed }.into())
}

pub fn store(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (transposed, address) = (is_transposed(parts)?, address(parts)?);
    Ok(Matrix::Store { from: fragment(parts, 16)?.rows, address, transposed }.into())
}

pub fn transpose(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.require(&[(B16, ())])?;
    parts.require(&[(Mt88, ())])?;
    let (to, [from]) = (parts.result()?, parts.rows()?);
    Ok(Matrix::Transpose { to, from }.into())
}
