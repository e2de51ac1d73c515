//! What the memory instructions share: forms of address, sizes, ordering and cache policy.

use super::notation::*;

/// `.E`: addresses have 64 bits.
pub const E: Choice = flag!(72 => E);
const POINTER: Width = Width::By(bit(72), &[1, 2]);
const ONE: Width = Width::Fixed(1);
pub const OFFSET: Bits = bits(40, 63);

pub const SIZE: Choice = choice!(bits(73, 75) => U8 S8 U16 S16 (B32) B64 B128);
/// The registers that [`SIZE`] moves.
pub const DATA: Width = Width::By(bits(73, 75), &[1, 1, 1, 1, 1, 2, 4, 4]);
pub const EVICTION: Choice = choice!(bits(84, 86) => Ef _ El Lu Eu Na);

/// Up to sm_75, ordering is three fields.
pub const STRENGTH: Choice = choice!(bits(79, 80) => Constant _ Strong Mmio).until(Sm75);
pub const SCOPE: Choice = choice!(bits(77, 78) => Cta Sm Gpu Sys).until(Sm75);
pub const PRIVATE: Choice = flag!(76 => Private).until(Sm75);

macro_rules! ordering {
    ($fourth:tt) => {
        choice!(bits(77, 80) =>
            _ [Constant Private] [Constant Cta] [Constant Cta Private]
            $fourth [Strong Sm] [Strong Gpu Private] [Strong Gpu]
            [Mmio Gpu] [Constant Sm] [Strong Sys] [Constant Sm Private] [Mmio Sys])
        .since(Sm80)
    };
}
pub const LOAD_ORDER: Choice = ordering!(Constant);
pub const STORE_ORDER: Choice = ordering!([Strong Sm Private]);

pub const NOTHING: AddressLayout = AddressLayout {
    space: None,
    base: None,
    suffix: None,
    uniform: UniformPart::None,
    offset: None,
    step: 1,
};

/// `[R + offset]`, in a window that 32 bits span.
pub const NEAR: AddressLayout =
    AddressLayout { base: Some((24, ONE)), offset: Some(OFFSET), ..NOTHING };

/// `[R + UR + offset]`
pub const fn near_sum(uniform_at: u8) -> AddressLayout {
    AddressLayout { uniform: UniformPart::Term(uniform_at, ONE), ..NEAR }
}

/// Shared memory can scale the base.
pub const fn scaled(layout: AddressLayout) -> Slot {
    address(AddressLayout { suffix: Some(choice!(bits(78, 79) => _ X4 X8 X16)), ..layout })
}

/// `[R + offset]`, where `.E` makes R a pair.
pub const fn far(offset: Bits) -> Slot {
    address(AddressLayout { base: Some((24, POINTER)), offset: Some(offset), ..NOTHING })
}

/// `[R.U32 + UR + offset]`, or with `wide_at` set, `[R.64 + UR + offset]`.
pub const fn pair_sum(uniform: UniformPart, wide_at: u8, offset: Bits) -> AddressLayout {
    AddressLayout {
        base: Some((24, Width::By(bit(wide_at), &[1, 2]))),
        suffix: Some(choice!(bit(wide_at) => U32 B64)),
        uniform,
        offset: Some(offset),
        ..NOTHING
    }
}

/// A [`pair_sum`] where `.E` makes UR a pair.
pub const fn far_sum(uniform_at: u8, wide_at: u8, offset: Bits) -> Slot {
    address(pair_sum(UniformPart::Term(uniform_at, POINTER), wide_at, offset))
}

/// `[R.64 + offset]`
pub const fn pair(offset: Bits) -> AddressLayout {
    let base = Some((24, Width::Fixed(2)));
    AddressLayout { base, suffix: Some(always!(B64)), offset: Some(offset), ..NOTHING }
}

/// `desc[UR][R.64 + offset]`
pub const fn described(uniform_at: u8, offset: Bits) -> Slot {
    address(AddressLayout { uniform: UniformPart::Descriptor(uniform_at), ..pair(offset) })
}

/// The mode of a [`described`] address, which sets a bit of its own, `.64` and `.E`.
pub const fn with_descriptor(own: u8, wide_at: u8, operands: &'static [Slot]) -> Mode {
    mode(0x800, operands)
        .extended()
        .since(Sm80)
        .when(bit(own), 1)
        .when(bit(wide_at), 1)
        .when(bit(72), 1)
}

/// `[UR + offset]`, where the instruction reads `width` uniform registers from UR on.
pub const fn at_uniform(at: u8, width: Width, offset: Option<Bits>) -> AddressLayout {
    AddressLayout { uniform: UniformPart::Term(at, width), offset, ..NOTHING }
}

/// Shared memory, for instructions with data at bit 32.
pub const SHARED_STORE: &[Mode] = &[
    mode(0x200, &[address(NEAR)]).until(Sm72),
    mode(0x200, &[scaled(NEAR)]).since(Sm75),
    mode(0x800, &[scaled(near_sum(64))]).extended(),
];
