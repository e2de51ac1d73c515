//! Matrix multiply-accumulate. An operand names the first of many registers.

use super::float::ROUNDING;
use super::notation::*;

const fn mma(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Tensor).certain_if(bits(87, 90), 0)
}

const B: Slot = register(32).in_role(Role::B);
const C: Slot = register(64).in_role(Role::C);
const ROW_MAJOR: Slot = A.selecting(choice!(bit(73) => Row));
const COLUMN_MAJOR: Slot = B.selecting(choice!(bit(74) => ! Col));
/// Where this is false, the instruction leaves C out of the sum.
const ACCUMULATE: Slot =
    slot(Kind::Complemented(RegFile::UniformPredicate, 87)).inverted_by(90).optional().since(Sm86);

/// A sparse A comes with a register of indices, and a selector of the threads that hold them.
const fn indices(sparse: Bits) -> Slot {
    register(40).only_if(sparse, 1).idle(Idle::Zeros).since(Sm80)
}
const fn reusable_indices(sparse: Bits) -> Slot {
    indices(sparse).reused_by(50).until(Sm100)
}
const fn index_selector(sparse: Bits) -> Slot {
    unsigned(bits(48, 49)).only_if(sparse, 1).since(Sm80)
}

/// Volta's HMMA runs in steps, each of which works on a pair of the accumulator's registers.
const STEPPED: Row = mma(Op::Hmma, 0x236).until(Sm75).modifiers(&[
    always!(S884),
    choice!(bit(76).then(78, 78) => [F16 F16] [F32 F16] ! [F32 F32]),
    choice!(bits(79, 80) => Step0 Step1 Step2 Step3),
    flag!(77 => Satfinite),
]);

const HALF_SHAPE: Bits = bit(75).then(78, 78);
const HALF_SUM: Width = Width::By(bit(76), &[2, 4]);

/// HMMA's B: the depth of the product, in elements of 16 or 32 bits, over the warp.
fn half_b(word: Word) -> u8 {
    let depth = [8, 16, 4, 32][HALF_SHAPE.get(word) as usize];
    let is_tf32 = bit(83).get(word);
    ((depth << is_tf32) / 8).max(1)
}

fn half_a(word: Word) -> u8 {
    (half_b(word) * 2) >> bit(73).get(word)
}

const INTEGER_SHAPE: Bits = bit(75).then(85, 86);

/// The rows of IMMA's result, in eights, and the depth of its product.
fn integer_shape(word: Word) -> (u8, u8) {
    [(1, 16), (0, 0), (1, 32), (1, 64), (2, 16), (2, 32), (2, 64), (2, 128)]
        [INTEGER_SHAPE.get(word) as usize]
}

fn integer_a(word: Word) -> u8 {
    let (eights, depth) = integer_shape(word);
    ((eights * (depth / 16)) >> bit(83).get(word) >> bit(72).get(word)).max(1)
}

fn integer_b(word: Word) -> u8 {
    ((integer_shape(word).1 / 16) >> bit(84).get(word)).max(1)
}

/// Both factors have the same size of element, and the shape is one for that size.
fn integer_types_fit(word: Word) -> bool {
    let (eights, depth) = integer_shape(word);
    let dense_bytes = depth >> bit(83).get(word) >> bit(72).get(word);
    bit(83).get(word) == bit(84).get(word) && (16..=16 * eights).contains(&dense_bytes)
}

const INTEGER_SUM: Width = Width::By(bit(86), &[2, 4]);
const BIT_SHAPE: Bits = bits(75, 76);
const BIT_SUM: Width = Width::By(BIT_SHAPE, &[2, 4, 4]);
const DOUBLE_SHAPE: Bits = bits(76, 77);
const DOUBLE_SUM: Width = Width::By(DOUBLE_SHAPE, &[4, 8, 8, 8]);

const QUARTER_SHAPE: Bits = bits(75, 76).then(80, 80);
const QUARTER_A: Width = Width::By(QUARTER_SHAPE, &[2, 4, 0, 0, 0, 2, 4]);
const QUARTER_B: Width = Width::By(QUARTER_SHAPE, &[1, 2, 0, 0, 0, 2, 4]);
const QUARTER_SUM: Width = Width::By(bit(77), &[2, 4]);
const QUARTER_A_TYPE: Choice = choice!(bit(78).then(82, 83) => E4m3 E5m2 ! E3m2 E2m3 E2m1);
const QUARTER_B_TYPE: Choice = choice!(bit(79).then(84, 85) => E4m3 E5m2 ! E3m2 E2m3 E2m1);
const QUARTER: Row = mma(Op::Qmma, 0x27a).modifiers(&[
    choice!(QUARTER_SHAPE => S16816 S16832 ! ! ! [Sp S16832] [Sp S16864]),
    choice!(bit(77) => F16 F32),
    choice!(bit(78) => E4m3 E5m2).until(Sm89),
    choice!(bit(79) => E4m3 E5m2).until(Sm89),
    QUARTER_A_TYPE.since(Sm120),
    QUARTER_B_TYPE.since(Sm120),
]);

/// A product whose blocks have scale factors, with the default choice of them among the threads.
const fn scaled(op: Op, opcode: u16) -> Row {
    mma(op, opcode).since(Sm120).when(bits(60, 62).then(73, 77), 0xff).operands(SCALED)
}
const SCALED: &[Slot] = &[
    D.wide(4),
    A.neg().wide(4),
    B.neg().sized(Width::By(bit(80), &[2, 4])),
    C.wide(4),
    ACCUMULATE,
    register(40).sized(Width::By(bit(80), &[1, 2])),
    register(52),
    keyword(always!(Urz)),
    unsigned(bit(48)).only_if(bit(80), 1),
];

/// With the types, this gives a [`group_shape`].
pub const GROUP_SHAPE: Bits = bits(53, 59);

/// The shape `64 x n x k` of a warpgroup's product, or `None` for a reserved one.
pub fn group_shape(word: Word) -> Option<(u16, u16)> {
    const STEPPED_COLUMNS: [u16; 18] =
        [8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256];
    let shape = GROUP_SHAPE.get(word) as u16;
    let every_eighth = (shape % 32 + 1) * 8;
    match bits(0, 1).get(word) {
        0 => {
            let is_tf32 = bit(77).get(word);
            if bit(75).get(word) == 0 && bits(76, 77).get(word) != 0 {
                return None;
            }
            let depth = 16 >> is_tf32 << bit(73).get(word);
            ([16, 8, 32].get(usize::from(shape / 32)) == Some(&depth))
                .then_some((every_eighth, depth))
        }
        1 => STEPPED_COLUMNS
            .get(usize::from(shape / 3))
            .zip([32, 64].get(usize::from(shape % 3)))
            .map(|(&columns, &depth)| (columns, depth)),
        2 => STEPPED_COLUMNS.get(usize::from(shape)).map(|&columns| (columns, 256)),
        _ => [32, 64].get(usize::from(shape / 32)).map(|&depth| (every_eighth, depth)),
    }
}

fn group_words(word: Word) -> u8 {
    group_shape(word).map_or(0, |(columns, _)| (columns / 2) as u8)
}

/// Sums of halves, which bit 75 tells from floats, take half the registers.
fn group_floats(word: Word) -> u8 {
    group_words(word) >> (1 - bit(75).get(word))
}

/// nvdisasm prints a sparse HGMMA's selector always, and that of the others unless it is 0.
fn shows_selector(word: Word) -> u8 {
    let is_hgmma = bits(0, 1).get(word) == 0;
    (bit(73).get(word) == 1 && (is_hgmma || bits(48, 49).get(word) != 0)).into()
}

const fn descriptors(at: u8, count: u8) -> Slot {
    let layout = super::addressing::at_uniform(at, Width::Fixed(count), None);
    address(AddressLayout { space: Some(Modifier::Gdesc), ..layout })
}

/// A product by a whole warpgroup. It runs on after it has issued, until `WARPGROUP.DEPBAR`.
macro_rules! group {
    ($op:ident, $opcode:literal, $sum:ident, $both:expr, $a:expr, $b:expr) => {
        mma(Op::$op, $opcode)
            .only(Sm90)
            .extended()
            .requiring(|word| group_shape(word).is_some())
            .modes(&[mode(0x800, &[$both]), mode(0xc00, &[$a.wide(4), $b])])
            .operands(&[
                D.sized(Width::Computed($sum)),
                MODE,
                register(64).sized(Width::Computed($sum)),
                ACCUMULATE,
                indices(bit(73)).idle(Idle::Zeros),
                index_selector(bit(73)).sized(Width::Computed(shows_selector)),
                keyword(choice!(bits(84, 86) => Gsb0 ! ! ! ! ! ! (NoGsb))),
            ])
    };
}

const SHAPE: Choice = always!(GroupShape);
const SPARSE: Choice = flag!(73 => Sp);
const FLOAT_SUM: Choice = choice!(bit(75) => F16 F32);
const BOTH: Slot = descriptors(24, 4);
const ONLY_B: Slot = descriptors(32, 4);
const PLAIN_A: Slot = register(24);

pub const ROWS: &[Row] = &[
    STEPPED.operands(&[
        D.wide(2),
        A.neg().wide(2).selecting(choice!(bit(73) => Row Col)),
        B.neg().wide(2).selecting(choice!(bit(74) => Row Col)),
        C.wide(2),
    ]),
    mma(Op::Hmma, 0x23c)
        .requiring(|word| (2..=4).contains(&half_a(word)))
        .since(Sm75)
        .modifiers(&[
            SPARSE.since(Sm80),
            choice!(HALF_SHAPE => S1688 S16816 S1684 S16832),
            choice!(bit(76) => F16 F32),
            choice!(bits(82, 83) => _ Bf16 Tf32).since(Sm80),
        ])
        .operands(&[
            D.sized(HALF_SUM),
            A.neg().sized(Width::Computed(half_a)),
            B.neg().sized(Width::Computed(half_b)),
            C.sized(HALF_SUM),
            ACCUMULATE,
            reusable_indices(bit(73)),
            indices(bit(73)).since(Sm120),
            index_selector(bit(73)),
        ]),
    mma(Op::Imma, 0x237)
        .since(Sm72)
        .requiring(integer_types_fit)
        .modifiers(&[
            flag!(72 => Sp).since(Sm80),
            always!(S8816).until(Sm72),
            choice!(bit(85) => S8816 S8832).since(Sm75).until(Sm75),
            choice!(INTEGER_SHAPE => S8816 ! S8832 S8864 S16816 S16832 S16864 S168128).since(Sm80),
            choice!(bit(76) => U8 S8).until(Sm72),
            choice!(bit(78) => U8 S8).until(Sm72),
            choice!(bit(76).then(83, 83) => U8 S8 U4 S4).since(Sm75),
            choice!(bit(78).then(84, 84) => U8 S8 U4 S4).since(Sm75),
            flag!(82 => Sat),
        ])
        .operands(&[
            D.sized(INTEGER_SUM),
            ROW_MAJOR.sized(Width::Computed(integer_a)),
            COLUMN_MAJOR.sized(Width::Computed(integer_b)),
            C.sized(INTEGER_SUM),
            ACCUMULATE,
            reusable_indices(bit(72)),
            indices(bit(72)).since(Sm120),
            index_selector(bit(72)),
        ]),
    mma(Op::Bmma, 0x23d)
        .since(Sm75)
        .until(Sm90)
        .modifiers(&[
            choice!(BIT_SHAPE => S88128 S168128 S168256),
            always!(Xor).until(Sm75),
            choice!(bits(77, 78) => Xor ! And).since(Sm80),
            choice!(bit(80) => ! Popc),
        ])
        .operands(&[
            D.sized(BIT_SUM),
            ROW_MAJOR.sized(Width::By(BIT_SHAPE, &[1, 2, 4])),
            COLUMN_MAJOR.sized(Width::By(BIT_SHAPE, &[1, 1, 2])),
            C.sized(BIT_SUM),
            ACCUMULATE,
        ]),
    mma(Op::Dmma, 0x23f)
        .since(Sm80)
        .modifiers(&[
            choice!(DOUBLE_SHAPE => S884).until(Sm89),
            choice!(DOUBLE_SHAPE => S8x8x4 S16x8x4 S16x8x8 S16x8x16).since(Sm90),
            ROUNDING,
        ])
        .operands(&[
            D.sized(DOUBLE_SUM),
            A.neg_abs().sized(Width::By(DOUBLE_SHAPE, &[2, 4, 8, 16])),
            B.neg_abs().sized(Width::By(DOUBLE_SHAPE, &[2, 2, 4, 8])),
            C.neg_abs().sized(DOUBLE_SUM),
            ACCUMULATE,
        ]),
    QUARTER.only(Sm89).operands(&[
        D.sized(QUARTER_SUM),
        ROW_MAJOR.neg().sized(QUARTER_A),
        COLUMN_MAJOR.neg().sized(QUARTER_B),
        C.sized(QUARTER_SUM),
        ACCUMULATE,
        reusable_indices(bit(80)),
        index_selector(bit(80)),
    ]),
    QUARTER.since(Sm120).ignoring(bits(73, 74)).operands(&[
        D.sized(QUARTER_SUM),
        A.neg().sized(QUARTER_A),
        B.neg().sized(QUARTER_B),
        C.sized(QUARTER_SUM),
        ACCUMULATE,
        indices(bit(80)),
        index_selector(bit(80)),
    ]),
    row(Op::Movm, 0x23a, Unit::Misc)
        .since(Sm75)
        .modifiers(&[
            always!(B16).until(Sm90),
            choice!(bit(75) => B16 U4to8).since(Sm100),
            choice!(bits(78, 79) => Mt88 M832 M864),
        ])
        .operands(&[D.sized(Width::By(bits(78, 79), &[1, 2, 2])), PLAIN_A]),
    scaled(Op::Qmma, 0x47a).modifiers(&[
        choice!(bit(80) => [Sf S16832] [Sf Sp S16864]),
        always!(F32),
        QUARTER_A_TYPE,
        QUARTER_B_TYPE,
        always!(E8),
    ]),
    scaled(Op::Omma, 0x47f).modifiers(&[
        choice!(bit(80) => [Sf S16864] [Sf Sp S168128]),
        always!(F32 E2m1 E2m1),
        choice!(bit(82) => E8 Ue4m3),
        choice!(bit(83) => Scale4x _),
    ]),
    group!(
        Hgmma,
        0x1f0,
        group_floats,
        BOTH.selecting(choice!(bits(61, 63).then(72, 72) =>
            _ TnspA TnspB [TnspA TnspB] NegB [NegB TnspA] [NegB TnspB] [NegB TnspA TnspB]
            NegA [NegA TnspA] [NegA TnspB] [NegA TnspA TnspB] [NegA NegB] [NegA NegB TnspA]
            [NegA NegB TnspB] [NegA NegB TnspA TnspB])),
        PLAIN_A.neg(),
        ONLY_B.selecting(choice!(bits(62, 63) => _ TnspB NegB [NegB TnspB]))
    )
    .ignoring(GROUP_SHAPE)
    .modifiers(&[SPARSE, SHAPE, FLOAT_SUM, choice!(bits(76, 77) => _ Bf16 Tf32)]),
    group!(Igmma, 0x1f1, group_words, BOTH, PLAIN_A, ONLY_B).ignoring(bits(53, 58)).modifiers(&[
        SPARSE,
        SHAPE,
        choice!(bit(76) => U8 S8),
        choice!(bit(82) => U8 S8),
        flag!(75 => Sat),
    ]),
    group!(Bgmma, 0x1f2, group_words, BOTH, PLAIN_A, ONLY_B)
        .ignoring(bits(53, 58))
        .when(bits(73, 80), 0xa0)
        .modifiers(&[SHAPE, always!(And Popc)]),
    group!(
        Qgmma,
        0x1f3,
        group_floats,
        BOTH.selecting(choice!(bit(63).then(72, 72) => _ NegB NegA [NegA NegB])),
        PLAIN_A.neg(),
        ONLY_B.selecting(flag!(63 => NegB))
    )
    .ignoring(bits(53, 58))
    .modifiers(&[
        SPARSE,
        SHAPE,
        FLOAT_SUM,
        choice!(bit(76) => E4m3 E5m2),
        choice!(bit(77) => E4m3 E5m2),
    ]),
    row(Op::Warpgroup, 0x9c5, Unit::Control)
        .only(Sm90)
        .modifiers(&[choice!(bit(79) => Arrive Wait)]),
    row(Op::Warpgroup, 0x9c5, Unit::Control)
        .only(Sm90)
        .when(bits(79, 80), 2)
        .modifiers(&[always!(Depbar), choice!(bit(47) => ! Le)])
        .operands(&[keyword(always!(Gsb0)), unsigned(bits(72, 74))]),
];
