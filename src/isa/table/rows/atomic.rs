//! Atomic operations and reductions.

use super::addressing::*;
use super::notation::*;

pub const OPERATION: Choice = choice!(bits(87, 90) => Add Min Max Inc Dec And Or Xor Exch Safeadd);
pub const REDUCTION: Choice = choice!(bits(87, 89) => Add Min Max Inc Dec And Or Xor);
/// CAS returns the old value. CAST only tells whether it stored, which may not fill a pair.
const ONLY_TELLS: Bits = bit(87);
const SWAP: Choice = choice!(bits(87, 88) => Cas Cast ! [Cast Spin]);

/// sm_90 gave the floating-point types opcodes of their own.
const EARLY_TYPE: Choice =
    choice!(bits(73, 75) => (U32) S32 B64 [F32 Ftz Rn] [F16x2 Rn] S64 [F64 Rn]).until(Sm89);
const EARLY_DATA: Width = Width::By(bits(73, 75), &[1, 1, 2, 1, 1, 2, 2]);
const TYPE: Choice = choice!(bits(73, 75) => (U32) S32 B64 S64 B128).since(Sm90);
const LATE_DATA: Width = Width::By(bits(73, 75), &[1, 1, 2, 2, 4]);
const EARLY_BITS: Choice = choice!(bits(73, 74) => (U32) S32 B64).until(Sm89);
const BITS: Choice = choice!(bits(73, 75) => (U32) S32 B64 ! B128).since(Sm90);

const FLOAT_TYPE: Choice = choice!(bits(73, 76) =>
    [F16x2 Rn] [F16x4 Rn] [F16x8 Rn] [Bf16x2 Rn] [Bf16x4 Rn] [Bf16x8 Rn] ! !
    ! [F32 Ftz Rn] [F32x2 Ftz Rn] [F32x4 Ftz Rn] [F32 Rn] [F32x2 Rn] [F32x4 Rn] [F64 Rn]);
const FLOAT_DATA: Width =
    Width::By(bits(73, 76), &[1, 2, 4, 1, 2, 4, 0, 0, 0, 1, 2, 4, 1, 2, 4, 2]);
const FLOAT: &[Choice] =
    &[E, choice!(bits(88, 89) => Add Min Max), EVICTION, FLOAT_TYPE, STORE_ORDER];

macro_rules! global {
    ($operation:expr, $($type:expr),+) => {
        &[E, $operation, EVICTION, $($type),+, STRENGTH, SCOPE, PRIVATE, STORE_ORDER]
    };
}

/// From sm_100 the uniform register has 8 bits, which moves the two flags above it.
macro_rules! returning {
    ($descriptor:literal) => {
        &[
            mode(0x200, &[far(OFFSET)]).lacking(bits(64, 71)),
            mode(0x800, &[far_sum(64, 70, OFFSET)]).extended().until(Sm90),
            with_descriptor(71, 70, &[described(64, OFFSET)]).until(Sm90),
            mode(0x800, &[far_sum(64, 63, bits(40, 62))]).extended().since(Sm100),
            with_descriptor($descriptor, 63, &[described(64, bits(40, 62))]).since(Sm100),
        ]
    };
}

const REDUCING: &[Mode] = &[
    mode(0x800, &[far(OFFSET)]),
    mode(0x800, &[far_sum(64, 90, OFFSET)]).extended(),
    with_descriptor(71, 90, &[described(64, OFFSET)]).until(Sm90),
    with_descriptor(81, 90, &[described(64, OFFSET)]).since(Sm100),
];

const EARLY_VALUE: Slot = register(32).sized(EARLY_DATA).until(Sm89);
const VALUE: Slot = register(32).sized(LATE_DATA);
const RESULT: Slot = D.sized(LATE_DATA);
const REPLACEMENT: Slot = register(64).sized(LATE_DATA);

const ATOM: Row = row(Op::Atom, 0x18a, Unit::Global)
    .modes(returning!(76))
    .modifiers(global!(OPERATION, EARLY_TYPE, TYPE))
    .operands(&[
        PU,
        D.sized(EARLY_DATA).until(Sm89),
        RESULT.since(Sm90),
        MODE,
        EARLY_VALUE,
        VALUE.since(Sm90),
    ]);
const ATOM_FLOAT: Row = row(Op::Atom, 0x1a2, Unit::Global)
    .since(Sm90)
    .modes(returning!(90))
    .modifiers(FLOAT)
    .operands(&[PU, D.sized(FLOAT_DATA), MODE, register(32).sized(FLOAT_DATA)]);
const ATOM_SWAP: Row = row(Op::Atom, 0x38b, Unit::Global)
    .certain_if(ONLY_TELLS, 0)
    .modifiers(global!(SWAP, EARLY_BITS, BITS))
    .operands(&[PU, RESULT, far(OFFSET), VALUE, REPLACEMENT]);

const SHARED_SWAP: Row = row(Op::Atoms, 0x38d, Unit::Shared)
    .certain_if(ONLY_TELLS, 0)
    .modifiers(&[SWAP, EARLY_BITS, BITS]);

/// Loads from every GPU of a multicast address, and reduces the values.
const MULTICAST_LOAD: Row = row(Op::Ldgmc, 0x1a4, Unit::Global)
    .since(Sm90)
    .when(bit(72), 1)
    .modes(&[
        mode(0x800, &[far_sum(64, 70, OFFSET)]).extended().until(Sm90),
        with_descriptor(71, 70, &[described(64, OFFSET)]).until(Sm90),
        mode(0x800, &[far_sum(64, 81, OFFSET)]).extended().since(Sm100),
        with_descriptor(82, 81, &[described(64, OFFSET)]).since(Sm100),
    ])
    .when(bits(77, 80), 10);

pub const ROWS: &[Row] = &[
    MULTICAST_LOAD
        .modifiers(&[
            E,
            choice!(bits(87, 89) => Add Min Max ! ! And Or Xor),
            choice!(bits(73, 74) => B32 S32 B64 S64),
            always!(Strong Sys),
        ])
        .operands(&[RESULT, MODE]),
    MULTICAST_LOAD
        .opcode(0x1a5)
        .modifiers(&[
            E,
            choice!(bits(88, 89) => Add Min Max F32add).until(Sm90),
            choice!(bits(88, 89) => Add Min Max Hpadd).since(Sm100),
            FLOAT_TYPE,
            always!(Strong Sys),
        ])
        .operands(&[D.sized(FLOAT_DATA), MODE]),
    ATOM,
    ATOM.named(Op::Atomg).opcode(0x1a8),
    ATOM_FLOAT,
    ATOM_FLOAT.named(Op::Atomg).opcode(0x1a3),
    ATOM_SWAP,
    ATOM_SWAP.named(Op::Atomg).opcode(0x3a9).when(bits(87, 88), 0),
    row(Op::Red, 0x18e, Unit::Global)
        .until(Sm89)
        .modes(REDUCING)
        .modifiers(global!(REDUCTION, EARLY_TYPE))
        .operands(&[MODE, EARLY_VALUE]),
    row(Op::Redg, 0x18e, Unit::Global)
        .since(Sm90)
        .modes(REDUCING)
        .modifiers(global!(REDUCTION, TYPE))
        .operands(&[MODE, VALUE]),
    row(Op::Redg, 0x1a6, Unit::Global)
        .since(Sm90)
        .modes(REDUCING)
        .modifiers(FLOAT)
        .operands(&[MODE, register(32).sized(FLOAT_DATA)]),
    row(Op::Atoms, 0x18c, Unit::Shared)
        .lacking(bits(64, 71))
        .modes(SHARED_STORE)
        .modifiers(&[OPERATION, EARLY_BITS, BITS])
        .operands(&[RESULT, MODE, VALUE]),
    SHARED_SWAP.operands(&[
        RESULT,
        address(NEAR).until(Sm72),
        scaled(NEAR).since(Sm75),
        VALUE,
        REPLACEMENT,
    ]),
    SHARED_SWAP.opcode(0x58d).since(Sm100).when(bit(87), 1).operands(&[
        PU,
        scaled(NEAR),
        VALUE,
        REPLACEMENT,
    ]),
    row(Op::Atoms, 0xf8c, Unit::Shared)
        .since(Sm80)
        .until(Sm89)
        .extended()
        .when(bits(87, 90), 9)
        .when(bits(73, 75), 2)
        .modifiers(&[always!(Arrive B64)])
        .operands(&[D.wide(2), scaled(near_sum(64))]),
    row(Op::Atoms, 0xf8c, Unit::Shared)
        .since(Sm80)
        .extended()
        .when(bits(88, 90), 5)
        .lacking(bit(87))
        .modifiers(&[always!(Popc Inc B32)])
        .operands(&[D, scaled(near_sum(64))]),
];
