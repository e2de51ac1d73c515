//! Reads of textures, and loads and stores of surfaces.

use super::lowering::{Lowered, Lowering, all, unmodelled, unusual};
use super::memory::width;
use super::output::Source;
use crate::emu::op::{
    AddressMode, Load, MicroOp, Reading, Space, Store, Table, TextureRead, Texturing, Width,
};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::emu::texture::{Outside, Shape};
use crate::isa::Modifier::{self, *};
use crate::isa::{Bank, Op, RegFile, Value};

/// What ptxas itself passes as the level where the source names none.
const FINEST_LEVEL: f32 = -32.0;

/// The words of the next operand.
fn words(parts: &mut Lowering) -> Lowered<Vec<Source>> {
    let operand = parts.operand()?;
    (0..operand.width.into()).map(|word| parts.word(operand, word)).collect()
}

fn keyword(parts: &mut Lowering) -> Option<Modifier> {
    parts.find(|value| if let Value::Keyword(own) = value { Some(own) } else { None })
}

/// The last operands of all: the handle's place in a constant bank, or its register.
fn handle(parts: &mut Lowering, trailing: usize) -> Lowered<Option<Source>> {
    let mut named = Vec::new();
    while parts.values_left() > trailing {
        named.push(parts.operand()?);
    }
    let is_unused = |value: &Value| {
        matches!(value, Value::Immediate(0) | Value::Register(RegFile::Uniform, None))
    };
    match Vec::from_iter(named.iter().map(|operand| operand.value))[..] {
        [] | [Value::Register(RegFile::Uniform, None)] => Ok(None),
        [Value::Immediate(bank), Value::Immediate(word)] => {
            parts.constant(Bank::Numbered(bank as u8), 4 * word as i32).map(Some)
        }
        [Value::Register(..), ref rest @ ..] if rest.iter().all(is_unused) => {
            parts.word(named[0], 0).map(Some)
        }
        _ => unusual(),
    }
}

pub fn read(parts: &mut Lowering, op: Op) -> Lowered<MicroOp> {
    parts.allow(&[Scr, Nodep, Ef, El, Lu, Eu, Na]);
    let (shape, is_layered) = match (op, keyword(parts)) {
        (Op::Txq, Some(TexHeaderDimension)) | (Op::Tld, Some(Dim1)) => (Shape::Line, false),
        (Op::Tex | Op::Tld, Some(Array1d)) => (Shape::Line, true),
        (_, Some(own @ (Dim2 | Array2d))) => (Shape::Plane, own == Array2d),
        (Op::Tex | Op::Tld, Some(Dim3)) => (Shape::Volume, false),
        (Op::Tex | Op::Tld4, Some(own @ (Cube | ArrayCube))) => (Shape::Cube, own == ArrayCube),
        _ => return unusual(),
    };
    parts.find(|value| (value == Value::Keyword(NoOffset)).then_some(()));
    let reading = match op {
        Op::Tex => Reading::Sample,
        Op::Tld => Reading::Fetch,
        Op::Tld4 => Reading::Gather(parts.require(&[(R, 0), (G, 1), (B, 2), (A, 3)])?),
        _ => Reading::Extent,
    };

    // However they are dealt out to the two operands, the arguments come in one order.
    let mut arguments = words(parts)?;
    if op != Op::Txq {
        arguments.extend(words(parts)?);
    }
    let (named, wanted) = (handle(parts, 1)?, parts.immediate()? as u8);
    let mut arguments = arguments.into_iter();
    let mut next_if = |is_given: bool, otherwise: Source| match is_given {
        true => arguments.next().map_or_else(unusual, Ok),
        false => Ok(otherwise),
    };
    let layer = next_if(is_layered, Source::ZERO)?;
    let coordinates = all(|axis| next_if(op != Op::Txq && axis < shape.axes(), Source::ZERO))?;
    let handle = next_if(parts.take(Bindless), named.unwrap_or(Source::ZERO))?;
    parts.allow(&[Lz]);
    let finest = Source::immediate(if op == Op::Tex { FINEST_LEVEL.to_bits() } else { 0 });
    let level = next_if(parts.take(Ll) || op == Op::Txq, finest)?;
    let offsets = next_if(op != Op::Tld4 && parts.take(Aoffi), Source::ZERO)?;

    // No texture is sparse, so no read faults.
    let outputs = [parts.flag(), Flag::DISCARD].map(|flag| (flag, Table::A_AND_B));
    let ([third, fourth], [first, second]) = (parts.results()?, parts.results()?);
    let halves = parts.take(F16).then(|| parts.rounding());
    let to = match halves {
        Some(_) => [first, third, RowId::DISCARD, RowId::DISCARD],
        None => [first, second, third, fourth],
    };
    let [handle, layer, level, offsets] = parts.out.rows([handle, layer, level, offsets]);
    let coordinates = parts.out.rows(coordinates);
    let read = TextureRead {
        reading,
        to,
        wanted,
        halves,
        handle,
        shape,
        layer,
        coordinates,
        level,
        offsets,
    };
    let read = MicroOp::Texture(Box::new(Texturing::Read(read)));
    if outputs[0].0 == Flag::DISCARD {
        return Ok(read);
    }
    parts.out.push(read);
    Ok(MicroOp::PredicateLogic { inputs: [Condition::FALSE; 3], outputs })
}

/// Finds the address, once every other operand has been taken. The condition says where there is one.
fn locate(
    parts: &mut Lowering,
    place: [RowId; 3],
    width: Width,
) -> Lowered<(AddressMode, Condition)> {
    if !(parts.take(D) && parts.take(Ba)) {
        return unmodelled("formatted access to a surface");
    }
    let [x, y, z] = place;
    let (place, is_layered) = parts.require(&[
        (Dim1, (place, false)),
        (Dim2, (place, false)),
        (Dim3, (place, false)),
        (Dim1Array, ([x, z, y], true)),
        (Dim2Array, (place, true)),
    ])?;
    let outside = parts.choose(&[(Ign, Outside::Nothing), (Trap, Outside::Fault)]);
    let Some(handle) = handle(parts, 0)? else { return unusual() };
    let ([_, found, _], to) = (Flag::TEMPORARIES, [parts.out.temporary(), parts.out.temporary()]);
    let (handle, outside) = (parts.out.row(handle), outside.unwrap_or(Outside::Nearest));
    let op = Texturing::Locate { to, found, handle, place, is_layered, size: width.bytes, outside };
    parts.out.push(MicroOp::Texture(Box::new(op)));
    Ok((AddressMode { base: to, uniform: [RowId::ZERO; 2], offset: 0, scale: 0 }, found.into()))
}

fn surface_place(parts: &mut Lowering) -> Lowered<[RowId; 3]> {
    let Value::Address(own) = parts.operand()?.value else { return unusual() };
    all(|axis| {
        let first = own.base.filter(|_| axis < own.base_width.into());
        Ok(parts.register(first, axis)?.unwrap_or(RowId::ZERO))
    })
}

pub fn load(parts: &mut Lowering) -> Lowered<MicroOp> {
    let volatile = parts.take(Gpu) || parts.take(Sys);
    let (width, to, place) = (width(parts), parts.results()?, surface_place(parts)?);
    let (address, wanted) = locate(parts, place, width)?;
    Ok(MicroOp::Load(Load { to, address, space: Space::Global, width, wanted, volatile }))
}

pub fn store(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (width, place, words) = (width(parts), surface_place(parts)?, parts.words()?);
    let (from, (address, found)) = (parts.out.rows(words), locate(parts, place, width)?);
    parts.out.narrow_guard(found);
    Ok(MicroOp::Store(Store { from, address, space: Space::Global, width }))
}
