//! Loads, stores, fences and cache control.

use super::addressing::*;
use super::notation::*;

const RESULT: Slot = D.sized(DATA);
const VALUE: Slot = register(32).sized(DATA);
const LONG_OFFSET: Bits = bits(32, 63);

const EARLY_SIZE: Choice =
    choice!(bits(73, 75) => U8 S8 U16 S16 (B32) B64 B128 [U B128]).until(Sm75);
pub const fn prefetch(at: Bits) -> Choice {
    choice!(at => _ Ltc64b Ltc128b Ltc256b).since(Sm75)
}
const LOAD: &[Choice] = &[
    E,
    EVICTION,
    prefetch(bits(68, 69)),
    EARLY_SIZE,
    SIZE.since(Sm80),
    STRENGTH,
    SCOPE,
    PRIVATE,
    LOAD_ORDER,
];
const STORE: &[Choice] =
    &[E, EVICTION, EARLY_SIZE, SIZE.since(Sm80), STRENGTH, SCOPE, PRIVATE, STORE_ORDER];

/// Where this predicate is false a load does not reach memory.
const fn load_condition(at: u8) -> Slot {
    slot(Kind::Complemented(RegFile::Predicate, at)).inverted_by(at + 3).optional().since(Sm75)
}
const LOAD_SUM: Mode = mode(0x800, &[far_sum(32, 90, OFFSET)]).extended();
const LOAD_DESCRIBED: Mode = with_descriptor(76, 90, &[described(32, OFFSET)]);
const STORE_SUM: Mode = mode(0x800, &[far_sum(64, 90, OFFSET), VALUE]).extended();
const STORE_DESCRIBED: Mode = with_descriptor(76, 90, &[described(64, OFFSET), VALUE]);

const fn local_described(uniform_at: u8) -> Slot {
    address(AddressLayout {
        base: Some((24, Width::Fixed(2))),
        uniform: UniformPart::Descriptor(uniform_at),
        ..NEAR
    })
}

/// The address of a 256-bit access, whose offset counts in its own size.
const fn whole_sector(uniform_at: u8, offset: Bits) -> Slot {
    address(AddressLayout {
        uniform: UniformPart::Descriptor(uniform_at),
        step: 32,
        ..pair(offset)
    })
}
/// A bit for each of its eight words. Those of each half lie side by side in one run of registers.
const LOADED_WORDS: Bits = bits(57, 63).then(72, 72);
const STORED_WORDS: Bits = bits(59, 63).then(88, 90);

fn moved(words: Bits, word: Word, half: u8) -> u8 {
    (words.get(word) >> (4 * half) & 0xf).count_ones() as u8
}

const L2_EVICTION: Choice = choice!(bits(81, 82) => Efl2 Enl2 Ell2);
const CONSTANT_SIZE: Choice = choice!(bits(73, 75) => U8 S8 U16 S16 (B32) B64);
const GENERAL_INDEX: Option<(RegFile, u8)> = Some((RegFile::General, 24));
const UNIFORM_INDEX: Option<(RegFile, u8)> = Some((RegFile::Uniform, 24));
const UNIFORM_POINTER: &[Slot] =
    &[address(at_uniform(24, Width::Fixed(2), Some(bits(38, 69)))), PP];

const LDCU: Row = row(Op::Ldcu, 0x1ac, Unit::Constant).since(Sm100).on(Datapath::Uniform).modes(&[
    mode(0x600, &[constant(UNIFORM_INDEX, 37)]).extended(),
    mode(0xa00, &[bindless(Some((RegFile::Uniform, 64)), 37)]).extended().since(Sm120),
]);
const HANDLES: Choice = choice!(bits(73, 75) => ! ! ! ! (B32) B64);

const MATRICES: Choice = choice!(bits(72, 73) => _ N2 N4);
const MATRIX_DATA: Width = Width::By(bits(72, 73), &[1, 2, 4]);

const CACHE: Choice = choice!(bits(78, 79) => _ U C I);
const LINE_OPERATION: Choice = choice!(bits(87, 90) => Pf1 Pf2 Wb Iv ! Rs ! ! ! Pml2 Dml2 Rml2);
const CACHE_OPERATION: Choice = choice!(bits(87, 90) => ! ! ! ! Ivall ! Ivallp Wball Wballp);

pub const ROWS: &[Row] = &[
    row(Op::Ld, 0x180, Unit::Global)
        .modes(&[mode(0x800, &[far(LONG_OFFSET)]), LOAD_SUM, LOAD_DESCRIBED])
        .certain_if(bits(64, 67), 0)
        .modifiers(LOAD)
        .operands(&[RESULT, MODE, load_condition(64)]),
    row(Op::Ldg, 0x181, Unit::Global)
        .modes(&[mode(0x200, &[far(OFFSET)]), LOAD_SUM, LOAD_DESCRIBED])
        .certain_if(bits(64, 67), 0)
        .modifiers(LOAD)
        .operands(&[PU.optional(), RESULT, MODE, load_condition(64)]),
    row(Op::St, 0x185, Unit::Global)
        .modes(&[
            mode(0x200, &[far(LONG_OFFSET), register(64).sized(DATA)]),
            STORE_SUM,
            STORE_DESCRIBED,
        ])
        .modifiers(STORE)
        .operands(&[MODE]),
    row(Op::Stg, 0x186, Unit::Global)
        .modes(&[mode(0x200, &[far(OFFSET), VALUE]), STORE_SUM, STORE_DESCRIBED])
        .modifiers(STORE)
        .operands(&[MODE]),
    row(Op::Ldg, 0x17e, Unit::Global)
        .since(Sm100)
        .modes(&[mode(0x800, &[whole_sector(32, bits(40, 56))]).extended().when(bits(75, 76), 3)])
        .certain_if(bits(87, 90), 0)
        .modifiers(&[
            always!(E),
            EVICTION,
            L2_EVICTION,
            prefetch(bits(73, 74)),
            always!(B256),
            LOAD_ORDER,
        ])
        .operands(&[
            register(64).written().sized(Width::Computed(|word| moved(LOADED_WORDS, word, 1))),
            D.sized(Width::Computed(|word| moved(LOADED_WORDS, word, 0))),
            MODE,
            unsigned(LOADED_WORDS).shown(Shown::Unless(0xff)),
            load_condition(87),
        ]),
    row(Op::Stg, 0x17f, Unit::Global)
        .since(Sm100)
        .modes(&[with_descriptor(76, 75, &[whole_sector(64, bits(40, 58))]).when(bit(72), 0)])
        .modifiers(&[always!(E), EVICTION, L2_EVICTION, always!(B256), STORE_ORDER])
        .operands(&[
            MODE,
            register(32).sized(Width::Computed(|word| moved(STORED_WORDS, word, 0))),
            register(16).sized(Width::Computed(|word| moved(STORED_WORDS, word, 1))),
            unsigned(STORED_WORDS).shown(Shown::Unless(0xff)),
        ]),
    row(Op::Ldl, 0x983, Unit::Global)
        .modes(&[
            mode(0, &[address(NEAR)]),
            mode(0, &[address(near_sum(32))]).extended(),
            mode(0, &[local_described(32)]).extended().since(Sm80).when(bit(76), 1),
        ])
        .modifiers(&[EVICTION, SIZE])
        .operands(&[RESULT, MODE]),
    row(Op::Stl, 0x187, Unit::Global)
        .modes(&[
            mode(0x200, &[address(NEAR)]),
            mode(0x800, &[address(near_sum(64))]).extended(),
            mode(0x800, &[local_described(64)]).extended().since(Sm80).when(bit(76), 1),
        ])
        .modifiers(&[EVICTION, SIZE])
        .operands(&[MODE, VALUE]),
    row(Op::Lds, 0x984, Unit::Shared)
        .modes(&[
            mode(0, &[address(NEAR)]).until(Sm72),
            mode(0, &[scaled(NEAR)]).since(Sm75),
            mode(0, &[scaled(near_sum(32))]).extended(),
        ])
        .modifiers(&[flag!(76 => U).until(Sm75), SIZE])
        .operands(&[RESULT, MODE]),
    row(Op::Sts, 0x188, Unit::Shared)
        .modes(SHARED_STORE)
        .modifiers(&[SIZE])
        .operands(&[MODE, VALUE]),
    row(Op::Ldsm, 0x83b, Unit::Shared)
        .requiring(|word| loaded_matrices(word) <= 4)
        .since(Sm75)
        .modes(&[mode(0, &[address(NEAR)]), mode(0, &[address(near_sum(32))]).extended()])
        .modifiers(&[
            always!(B16).until(Sm90),
            choice!(bits(78, 79) => M88 Mt88 M816 M832).until(Sm90),
            choice!(bits(75, 77) => B16 ! ! ! ! U4x16p64to8 U6x16p32to8 B8).since(Sm100),
            choice!(bits(78, 80) => M88 Mt88 M816 M832 Mt1616).since(Sm100),
            MATRICES,
        ])
        .operands(&[D.sized(Width::Computed(loaded_matrices)), MODE]),
    row(Op::Stsm, 0x844, Unit::Shared)
        .since(Sm90)
        .modes(&[mode(0, &[address(NEAR)]), mode(0, &[address(near_sum(64))]).extended()])
        .modifiers(&[
            always!(B16).until(Sm90),
            choice!(bit(75) => B16 B8).since(Sm100),
            choice!(bit(78) => M88 Mt88).until(Sm90),
            choice!(bits(78, 79) => M88 Mt88 Mt168).since(Sm100),
            MATRICES,
        ])
        .operands(&[MODE, register(32).sized(MATRIX_DATA)]),
    row(Op::Ldc, 0x182, Unit::Constant)
        .modes(&[
            mode(0xa00, &[constant(GENERAL_INDEX, 38)]),
            mode(0x400, &[bindless(Some((RegFile::General, 64)), 38)])
                .extended()
                .when(bits(78, 79), 0),
        ])
        .modifiers(&[CONSTANT_SIZE, choice!(bits(78, 79) => _ Il Is Isl)])
        .operands(&[RESULT, MODE]),
    row(Op::Uldc, 0x8b8, Unit::Uniform)
        .since(Sm75)
        .until(Sm90)
        .on(Datapath::Uniform)
        .modes(&[
            mode(0x201, &[constant(None, 38)]),
            mode(0x201, &[bindless(None, 38)]).extended(),
            mode(0x203, &[constant(UNIFORM_INDEX, 38)]).extended(),
        ])
        .modifiers(&[CONSTANT_SIZE])
        .operands(&[RESULT, MODE]),
    LDCU.modifiers(&[SIZE]).operands(&[RESULT, MODE]),
    // Unpacking makes two descriptors of each texture handle.
    LDCU.modifiers(&[HANDLES, choice!(bit(80) => ! Texunpack)])
        .operands(&[D.sized(Width::By(bit(73), &[2, 4])), MODE]),
    LDCU.since(Sm120)
        .modifiers(&[HANDLES, choice!(bit(81) => ! Hdrunpack)])
        .operands(&[RESULT, MODE]),
    row(Op::Ldcu, 0x9ac, Unit::Constant)
        .since(Sm100)
        .on(Datapath::Uniform)
        .extended()
        .impure()
        .certain_if(bits(87, 90), 7)
        .modes(&[mode(0, UNIFORM_POINTER)])
        .modifiers(&[SIZE])
        .operands(&[RESULT, MODE]),
    row(Op::Qspc, 0x1aa, Unit::Shared)
        .modes(&[mode(0x200, &[far(OFFSET)]), LOAD_SUM])
        .modifiers(&[E, choice!(bits(73, 74) => G L S D)])
        .operands(&[PU, D, MODE]),
    row(Op::Getlmembase, 0x3c0, Unit::Misc).operands(&[D.wide(2)]),
    row(Op::Setlmembase, 0x3c1, Unit::Misc).operands(&[register(24).wide(2)]),
    row(Op::Cctl, 0x98f, Unit::Misc)
        .modifiers(&[E, CACHE, LINE_OPERATION])
        .operands(&[far(LONG_OFFSET)]),
    row(Op::Cctl, 0x98f, Unit::Misc).when(bits(24, 31), 0xff).modifiers(&[CACHE, CACHE_OPERATION]),
    row(Op::Cctl, 0xd8f, Unit::Misc).extended().modifiers(&[E, CACHE, LINE_OPERATION]).operands(&[
        address(AddressLayout {
            base: Some((24, Width::By(bit(72), &[1, 2]))),
            uniform: UniformPart::Term(32, Width::By(bit(72), &[1, 2])),
            ..NOTHING
        }),
    ]),
    row(Op::Cctll, 0x990, Unit::Misc).modifiers(&[LINE_OPERATION]).operands(&[address(NEAR)]),
    row(Op::Cctll, 0xd90, Unit::Misc)
        .extended()
        .modifiers(&[LINE_OPERATION])
        .operands(&[address(AddressLayout { offset: None, ..near_sum(32) })]),
    row(Op::Cctll, 0x990, Unit::Misc).when(bits(24, 31), 0xff).modifiers(&[CACHE_OPERATION]),
    row(Op::Cctl, 0x540, Unit::Misc)
        .since(Sm100)
        .extended()
        .when(bits(78, 80), 2)
        .when(bits(87, 90), 3)
        .modifiers(&[always!(E C Ldcu Iv), flag!(86 => Deep)])
        .operands(&[address(at_uniform(24, Width::Fixed(2), Some(LONG_OFFSET)))]),
    row(Op::Membar, 0x992, Unit::Misc).modifiers(&[
        choice!(bits(79, 80) => Sc All _ Mmio),
        choice!(bits(76, 78) => Cta Sm Gpu Sys ! Vc [Cta Partial]),
        flag!(72 => Mmio).until(Sm75),
    ]),
    row(Op::Errbar, 0x9ab, Unit::Control),
    row(Op::Cgaerrbar, 0x5ab, Unit::Control).since(Sm90),
    row(Op::Fence, 0x3c6, Unit::Misc)
        .only(Sm100)
        .when(bit(73), 1)
        .modifiers(&[always!(View Async T)]),
    row(Op::Fence, 0x3c6, Unit::Misc)
        .since(Sm90)
        .modifiers(&[always!(View Async), choice!(bit(72) => S G)]),
];

/// A transposed 16 by 16 matrix takes two registers.
fn loaded_matrices(word: Word) -> u8 {
    MATRIX_DATA.of(word) << bit(80).get(word)
}
