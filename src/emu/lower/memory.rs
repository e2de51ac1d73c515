//! Loads and stores.

use super::compare;
use super::lowering::{Lowered, Lowering, all, unmodelled};
use crate::emu::op::{
    AddressMode, ConstantLoad, Join, Load, MicroOp, SharedCopy, Space, Store, Width,
};
use crate::emu::registers::{Condition, RowId};
use crate::isa::Modifier::{self, *};
use crate::isa::Value;

/// Caching and ordering, which cannot show where every access is at once seen by all.
pub const HINTS: &[Modifier] = &[
    E, U, Ef, El, Lu, Eu, Na, Constant, Strong, Mmio, Private, Cta, Sm, Gpu, Sys, Ltc64b, Ltc128b,
    Ltc256b, Bypass,
];

pub fn address(parts: &mut Lowering) -> Lowered<AddressMode> {
    let found =
        parts.find(|value| if let Value::Address(address) = value { Some(address) } else { None });
    let Some(address) = found else { return unmodelled("an access without an address") };
    let words = |first: Option<_>, width: u8| {
        all(|word| {
            Ok(parts.register(first.filter(|_| word < width.into()), word)?.unwrap_or(RowId::ZERO))
        })
    };
    Ok(AddressMode {
        base: words(address.base, address.base_width)?,
        scale: address.scale.trailing_zeros() as u8,
        uniform: words(address.uniform, address.uniform_width)?,
        offset: address.offset,
    })
}

pub fn width(parts: &mut Lowering) -> Width {
    let sizes = [(U8, 1), (S8, 1), (U16, 2), (S16, 2), (B32, 4), (B64, 8), (B128, 16)];
    let (name, bytes) = parts.choose(&sizes.map(|size| (size.0, size))).unwrap_or((B32, 4));
    parts.allow(HINTS);
    Width { bytes, signed: matches!(name, S8 | S16) }
}

pub fn load(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    let volatile = parts.take(Strong) || parts.take(Mmio);
    let (width, wanted) = (width(parts), parts.condition(Condition::TRUE));
    Ok(MicroOp::Load(Load {
        to: parts.results()?,
        address: address(parts)?,
        space,
        width,
        wanted,
        volatile,
    }))
}

pub fn store(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    let (width, address, words) = (width(parts), address(parts)?, parts.words()?);
    Ok(MicroOp::Store(Store { from: parts.out.rows(words), address, space, width }))
}

pub fn load_constant(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (width, to) = (width(parts), parts.results()?);
    let found = parts
        .find(|value| if let Value::Constant(constant) = value { Some(constant) } else { None });
    let Some(constant) = found else { return unmodelled("this form of constant") };
    let (bytes, offset) = (i32::from(width.bytes), constant.offset);
    if constant.index.is_none() && bytes >= 4 && offset % bytes == 0 {
        let words =
            (0..bytes).step_by(4).map(|at| parts.constant(constant.bank, offset.wrapping_add(at)));
        let words: Vec<_> = words.collect::<Lowered<_>>()?;
        return Ok(parts.out.copy_all(to.into_iter().zip(words)));
    }
    let ((bank, _), index) = (parts.bank(constant.bank)?, parts.register(constant.index, 0)?);
    Ok(MicroOp::LoadConstant(ConstantLoad {
        to,
        bank,
        index: index.unwrap_or(RowId::ZERO),
        offset,
        width,
    }))
}

pub fn copy_to_shared(parts: &mut Lowering) -> Lowered<MicroOp> {
    let (width, partial, wanted) =
        (width(parts), parts.take(Zfill), parts.condition(Condition::TRUE));
    let (to, from) = (address(parts)?, address(parts)?);
    Ok(MicroOp::CopyToShared(Box::new(SharedCopy { to, from, width, wanted, partial })))
}

pub fn query_space(parts: &mut Lowering) -> Lowered<MicroOp> {
    parts.allow(&[E]);
    // A block is its own cluster, so distributed shared memory is its shared memory.
    let space = parts.require(&[
        (G, Space::Global),
        (L, Space::Local),
        (S, Space::Shared),
        (D, Space::Shared),
    ])?;
    let (flag, to, address) = (parts.flag(), parts.result()?, address(parts)?);
    let query = |flag| MicroOp::QuerySpace { flag, address, space };
    let select = compare::to_register(parts, to, u32::MAX, query);
    parts.out.push(select);
    Ok(compare::non_zero(to, Join::into_flag(flag)))
}
