//! Surface loads, stores and atomic operations.

use super::addressing::*;
use super::atomic::{OPERATION, REDUCTION};
use super::notation::*;
use super::texture::{UAI, UNIFORM_ARGUMENT, UNIFORM_FIELD};

const DIMENSION: Choice = choice!(bits(61, 63) => Dim1 Dim1Buffer Dim1Array Dim2 Dim2Array Dim3);
const COORDINATES: Slot = address(AddressLayout {
    base: Some((24, Width::By(bits(61, 63), &[1, 1, 2, 2, 3, 3]))),
    ..NOTHING
});
/// `.D` moves raw data, and `.BA` counts the first coordinate in bytes.
const RAW: Choice = choice!(bit(72) => D [D Ba]);
const OUTSIDE: Choice = choice!(bits(59, 60) => Ign _ Trap);

/// `.P` converts each pixel's components.
const CHANNELS: Choice = choice!(bits(72, 75) => ! R ! Rg ! ! ! ! ! ! ! ! ! ! ! (Rgba));
const PIXEL: Width = Width::Computed(|word| bits(72, 75).get(word).count_ones() as u8);

const TYPE: Choice = choice!(bits(73, 75) => (U32) S32 U64 [F32 Ftz Rn] [F16x2 Rn] S64 Sd32 Sd64);
const TYPED: Width = Width::By(bits(73, 75), &[1, 1, 2, 1, 1, 2, 1, 2]);

/// Where the handle is, by the forms that the constant and the register variants have.
macro_rules! handles {
    ($constant:literal, $register:literal) => {
        &[
            mode($constant, &[unsigned(bits(54, 58)), unsigned(bits(40, 53))]).until(Sm90),
            mode(0xe00, &[uniform(40), unsigned(bits(46, 53))]).extended().until(Sm90),
            mode($register, &[register(64)]).until(Sm90),
            mode(0xe00, &[uniform(40), UNIFORM_ARGUMENT])
                .extended()
                .since(Sm100)
                .lacking(UNIFORM_FIELD),
            mode($register, &[register(64), UNIFORM_ARGUMENT]).since(Sm100).lacking(UNIFORM_FIELD),
        ]
    };
}

const MOVING: &[Mode] = handles!(0xa00, 0x801);
const UPDATING: &[Mode] = handles!(0x400, 0x201);

const fn moving(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Texture).modes(MOVING)
}

const fn updating(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Texture).modes(UPDATING)
}

macro_rules! raw {
    ($order:expr, $($middle:expr),+) => {
        &[RAW, DIMENSION, UAI, $($middle),+, STRENGTH, SCOPE, PRIVATE, $order, OUTSIDE]
    };
}

macro_rules! formatted {
    ($order:expr) => {
        &[always!(P), DIMENSION, UAI, EVICTION, STRENGTH, SCOPE, PRIVATE, $order, CHANNELS, OUTSIDE]
    };
}

const SPARSE: Bits = bits(81, 83);

pub const ROWS: &[Row] = &[
    moving(Op::Suld, 0x197).certain_if(SPARSE, 7).modifiers(formatted!(LOAD_ORDER)).operands(&[
        PU.optional(),
        D.sized(PIXEL),
        COORDINATES,
        MODE,
    ]),
    moving(Op::Suld, 0x199)
        .certain_if(SPARSE, 7)
        .modifiers(raw!(LOAD_ORDER, EVICTION, SIZE))
        .operands(&[PU.optional(), D.sized(DATA), COORDINATES, MODE]),
    moving(Op::Sust, 0x19b).modifiers(formatted!(STORE_ORDER)).operands(&[
        COORDINATES,
        register(32).sized(PIXEL),
        MODE,
    ]),
    moving(Op::Sust, 0x19d).modifiers(raw!(STORE_ORDER, EVICTION, SIZE)).operands(&[
        COORDINATES,
        register(32).sized(DATA),
        MODE,
    ]),
    updating(Op::Suatom, 0x193)
        .certain_if(SPARSE, 7)
        .modifiers(raw!(STORE_ORDER, OPERATION, EVICTION, TYPE))
        .operands(&[PU.optional(), D.sized(TYPED), COORDINATES, register(32).sized(TYPED), MODE]),
    updating(Op::Suatom, 0x195)
        .certain_if(SPARSE, 7)
        .modifiers(raw!(
            STORE_ORDER,
            always!(Cas),
            EVICTION,
            choice!(bits(73, 75) => (U32) S32 B64).until(Sm75),
            choice!(bits(73, 75) => (U32) S32 U64).since(Sm80).until(Sm89),
            choice!(bits(73, 75) => (U32) S32 B64).since(Sm90)
        ))
        .operands(&[
            PU.optional(),
            D.sized(TYPED),
            COORDINATES,
            register(32).sized(Width::By(bit(74), &[2, 4])),
            MODE,
        ]),
    updating(Op::Sured, 0x19f).modifiers(raw!(STORE_ORDER, REDUCTION, EVICTION, TYPE)).operands(&[
        COORDINATES,
        register(32).sized(TYPED),
        MODE,
    ]),
];
