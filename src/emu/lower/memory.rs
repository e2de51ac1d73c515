//! Loads and stores.

use super::compare;
use super::lowering::{Lowered, Lowering, all, unmodelled};
use crate::emu::lanes::{Mask, each};
use crate::emu::op::{
    AddressMode, ConstantLoad, Join, Load, MicroOp, SharedCopy, Space, Store, Width,
};
use crate::emu::registers::{Condition, RowId};
use crate::isa::Modifier::{self, *};
use crate::isa::Value;

/// Caching and ordering, which cannot show where every access is at once seen by all.
pub const HINTS: &[Modifier] = &[
    E, U, Ef, El, Lu, Eu, Na, Constant, Strong, Mmio, Private, Cta, Sm, Gpu, Sys, Ltc64b, Ltc128b,
    Ltc256b, Bypass, Efl2, Enl2, Ell2,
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

const QUAD: Width = Width { bytes: 16, signed: false };

impl AddressMode {
    pub(super) fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset.wrapping_add(bytes as i32), ..self }
    }
}

/// The same address, which stays while the instruction writes its results one by one.
pub fn held(parts: &mut Lowering, address: AddressMode) -> AddressMode {
    let base = address.base.map(|from| parts.out.computed(|to| MicroOp::Copy { to, from }));
    AddressMode { base, ..address }
}

/// Of a 256-bit access: a bit for each word that it moves, by half.
fn words_of_sector(parts: &mut Lowering) -> Option<[Mask; 2]> {
    let listed = |value| if let Value::Immediate(bits) = value { Some(bits as Mask) } else { None };
    parts.take(B256).then(|| parts.find(listed))?.map(|words| [words & 0xf, words >> 4])
}

pub fn load(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    let volatile = parts.take(Strong) || parts.take(Mmio);
    let (width, wanted, address) =
        (width(parts), parts.condition(Condition::TRUE), address(parts)?);
    let load = Load { to: [RowId::DISCARD; 4], address, space, width, wanted, volatile };
    let Some(halves) = words_of_sector(parts) else {
        return Ok(MicroOp::Load(Load { to: parts.results()?, ..load }));
    };
    let address = held(parts, address);
    // It names the upper half first.
    for (half, words) in halves.into_iter().enumerate().rev().filter(|&(_, words)| words != 0) {
        let mut to = load.to;
        each(words).zip(parts.results::<4>()?).for_each(|(word, row)| to[word] = row);
        parts.out.push(MicroOp::Load(Load {
            to,
            address: address.plus(16 * half),
            width: QUAD,
            ..load
        }));
    }
    Ok(MicroOp::Nothing)
}

pub fn store(parts: &mut Lowering, space: Space) -> Lowered<MicroOp> {
    let (width, address) = (width(parts), address(parts)?);
    let next = |parts: &mut Lowering| parts.words().map(|words| parts.out.rows(words));
    let Some(halves) = words_of_sector(parts) else {
        return Ok(MicroOp::Store(Store { from: next(parts)?, address, space, width }));
    };
    for (half, words) in halves.into_iter().enumerate().filter(|&(_, words)| words != 0) {
        let (from, address) = (next(parts)?, address.plus(16 * half));
        if words == 0xf {
            parts.out.push(MicroOp::Store(Store { from, address, space, width: QUAD }));
            continue;
        }
        for (word, row) in each(words).zip(from) {
            let address = address.plus(4 * word);
            parts.out.push(MicroOp::Store(Store { from: [row; 4], address, space, width }));
        }
    }
    Ok(MicroOp::Nothing)
}

/// `LDCU` also reads global memory that does not change.
pub fn load_uniform(parts: &mut Lowering) -> Lowered<MicroOp> {
    if !parts.has(|value| matches!(value, Value::Address(_))) {
        return load_constant(parts);
    }
    let wanted = parts.condition(Condition::TRUE);
    parts.out.narrow_guard(wanted);
    load(parts, Space::Global)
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
    let space = parts.require(&[
        (G, Space::Global),
        (L, Space::Local),
        (S, Space::Shared),
        (D, Space::Cluster),
    ])?;
    let (flag, to, address) = (parts.flag(), parts.result()?, address(parts)?);
    let query = |flag| MicroOp::QuerySpace { flag, address, space };
    let select = compare::to_register(parts, to, u32::MAX, query);
    parts.out.push(select);
    Ok(compare::non_zero(to, Join::into_flag(flag)))
}
