//! Texture reads. Their arguments fill two runs of registers, and their results two pairs.

use super::addressing::EVICTION;
use super::notation::*;

const DIMENSION: Bits = bits(61, 63);
const SHAPE: Slot = keyword(choice!(DIMENSION => Dim1 Dim2 Dim3 Cube Array1d Array2d ! ArrayCube));
/// Which of the four components are read.
const COMPONENTS: Bits = bits(72, 75);
const MASK: Slot = unsigned(COMPONENTS).shown(Shown::Unless(0xf));
const HALVES: Choice = choice!(bits(79, 80) => _ [F16 Rn] [F16 Rz]);
const SECOND_PAIR: u8 = 64;
const LOW: Slot = D.sized(Width::Computed(|word| results(word).min(2)));
const HIGH: Slot =
    register(SECOND_PAIR).written().sized(Width::Computed(|word| results(word).max(3) - 2));

/// The registers that the components need. Halves go two to a register, one in each pair.
fn results(word: Word) -> u8 {
    let components = COMPONENTS.get(word).count_ones() as u8;
    if HALVES.meaning(word).modifiers().is_empty() { components } else { components.min(1) }
}

/// Whether the word names just the registers that its components go to.
fn names_its_results(word: Word) -> bool {
    let components = COMPONENTS.get(word).count_ones();
    components > 2 || components > 0 && bits(SECOND_PAIR, SECOND_PAIR + 7).get(word) == 0xff
}

/// What the registers at bits 24 and 32 hold, in counts of registers.
struct Arguments {
    /// With the array index, which shares its register with a clamp on the level.
    coordinates: u8,
    /// The handle, level, offsets, reference value and sample.
    others: u8,
    /// `.SCR`: the arguments, four at most, are dealt out evenly instead.
    is_dealt: bool,
}

fn count(word: Word, choices: &[Choice], wanted: &[Modifier]) -> u8 {
    let modifiers = choices.iter().flat_map(|choice| choice.meaning(word).modifiers());
    modifiers.filter(|modifier| wanted.contains(modifier)).count() as u8
}

fn dimensions(word: Word) -> u8 {
    [1, 2, 3, 3][DIMENSION.get(word) as usize % 4]
}

fn is_array(word: Word) -> bool {
    DIMENSION.get(word) >= 4
}

impl Arguments {
    fn of(word: Word, choices: &[Choice]) -> Self {
        use Modifier::{Aoffi, Bindless, Dc, Lb, Lc, Ll, Ms, Ptp, Scr};
        let count = |wanted: &[Modifier]| count(word, choices, wanted);
        Self {
            coordinates: dimensions(word) + u8::from(is_array(word) || count(&[Lc]) > 0),
            others: count(&[Bindless, Lb, Ll, Aoffi, Dc, Ms]) + 2 * count(&[Ptp]),
            is_dealt: count(&[Scr]) > 0,
        }
    }

    fn fit(&self) -> bool {
        !self.is_dealt || self.coordinates + self.others <= 4
    }

    fn first(&self) -> u8 {
        if self.is_dealt { (self.coordinates + self.others).div_ceil(2) } else { self.coordinates }
    }

    fn second(&self) -> u8 {
        (self.coordinates + self.others - self.first()).max(1)
    }
}

/// TXD keeps the handle and offsets with the coordinates, and its derivatives apart.
fn derivative_coordinates(word: Word, choices: &[Choice]) -> u8 {
    let has_extra = is_array(word) || count(word, choices, &[Modifier::Lc, Modifier::Aoffi]) > 0;
    count(word, choices, &[Modifier::Bindless]) + dimensions(word) + u8::from(has_extra)
}

const IN_CONSTANT: &[Slot] = &[unsigned(bits(54, 58)), unsigned(bits(40, 53))];
const IN_UNIFORM_PAIR: &[Slot] = &[uniform(40).wide(2), unsigned(bits(46, 53))];
const IN_ARGUMENT: Mode = mode(0x201, &[]);
/// How an instruction finds its texture: in a constant bank, uniform registers or an argument.
const EARLY_HANDLES: &[Mode] = &[
    mode(0xa00, IN_CONSTANT),
    mode(0xe00, IN_UNIFORM_PAIR).extended().when(bit(59), 0),
    IN_ARGUMENT.when(bit(59), 1),
];
/// From sm_120 a uniform register can hold the level, the offsets or the array index.
pub const UNIFORM_ARGUMENT: Slot = uniform(48).optional().since(Sm120);
/// sm_100 already has the field, and ignores it.
pub const UNIFORM_FIELD: Bits = bits(48, 55);
const LATE_HANDLES: &[Mode] = &[
    mode(0xe00, &[uniform(40).wide(2), UNIFORM_ARGUMENT]).extended(),
    mode(0xc01, &[UNIFORM_ARGUMENT]).extended(),
];

const BINDLESS: Choice = flag!(59 => Bindless);
/// From sm_100 only the opcode, in this bit, tells that the handle is an argument.
const fn bindless_by(opcode_bit: u8) -> Choice {
    choice!(bit(opcode_bit) => _ Bindless)
}
const SCR: Choice = flag!(60 => Scr);
const NODEP: Choice = flag!(90 => Nodep);
const DC: Choice = flag!(78 => Dc);
const AOFFI: Choice = flag!(76 => Aoffi);
const NDV: Choice = flag!(77 => Ndv);
const LATE_AOFFI: Choice = choice!(bits(56, 57) => _ Aoffi Uaoffi);
const LATE_NDV: Choice = choice!(bits(76, 77) => _ Ndv Fdv Dxy);
pub const UAI: Choice = flag!(58 => Uai).since(Sm120);
const GATHERED: Choice = choice!(bits(87, 88) => R G B A);
const GATHER_OFFSETS: Choice = choice!(bits(76, 77) => _ Aoffi Ptp Uaoffi);

const fn texture(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Texture).requiring(names_its_results)
}

const fn early(row: Row) -> Row {
    row.until(Sm90).modes(EARLY_HANDLES)
}

const fn late(row: Row) -> Row {
    row.since(Sm100).lacking(UNIFORM_FIELD).modes(LATE_HANDLES)
}

/// Where the texture may be sparse, which the predicate reports, nothing need be written.
macro_rules! sampling {
    ($op:ident, $opcode:literal, $($choice:expr),+) => {{
        const CHOICES: &[Choice] = &[$($choice),+];
        texture(Op::$op, $opcode)
            .requiring(|word| names_its_results(word) && Arguments::of(word, CHOICES).fit())
            .certain_if(bits(81, 83), 7)
            .modifiers(CHOICES)
            .operands(&[
                PU.optional(),
                HIGH,
                LOW,
                register(24).sized(Width::Computed(|word| Arguments::of(word, CHOICES).first())),
                register(32)
                    .sized(Width::Computed(|word| Arguments::of(word, CHOICES).second()))
                    .optional(),
                MODE,
                SHAPE,
                MASK,
            ])
    }};
}

macro_rules! with_derivatives {
    ($($choice:expr),+) => {{
        const CHOICES: &[Choice] = &[$($choice),+];
        texture(Op::Txd, 0x16c).certain_if(bits(81, 83), 7).modifiers(CHOICES).operands(&[
            PU.optional(),
            HIGH,
            LOW,
            register(24).sized(Width::Computed(|word| derivative_coordinates(word, CHOICES))),
            register(32).sized(Width::Computed(|word| 2 * dimensions(word))),
            MODE,
            SHAPE,
            MASK,
        ])
    }};
}

const LEVEL_QUERY: Row = texture(Op::Tmml, 0x169).operands(&[
    HIGH,
    LOW,
    register(24).sized(Width::Computed(|word| dimensions(word) + u8::from(is_array(word)))),
    register(32).optional(),
    MODE,
    SHAPE,
    MASK,
]);

const QUERY: Choice =
    choice!(bits(62, 63) => TexHeaderDimension TexHeaderTextureType TexHeaderSamplerPos);

/// Every query but that of the type takes a level or a sample beside the handle.
macro_rules! query {
    ($bindless:expr) => {
        texture(Op::Txq, 0x16f).modifiers(&[$bindless, NODEP]).operands(&[
            HIGH,
            LOW,
            register(24).sized(Width::Computed(|word| {
                let handle = count(word, &[$bindless], &[Modifier::Bindless]);
                (handle + u8::from(bits(62, 63).get(word) != 1)).max(1)
            })),
            keyword(QUERY),
            MODE,
            unsigned(COMPONENTS),
        ])
    };
}

const LEVEL: Choice = choice!(bits(87, 89) => _ Lz Lb Ll Lc [Lb Lc] [Lc Fdv]);
const LATE_LEVEL: Choice =
    choice!(bit(59).then(87, 89) => _ Lz Lb Ll Lc [Lb Lc] Ulb Ull Ulc [Ulb Lc] [Lb Ulc]);

pub const ROWS: &[Row] = &[
    early(sampling!(Tex, 0x160, SCR, BINDLESS, HALVES, LEVEL, AOFFI, DC, EVICTION, NDV, NODEP)),
    late(sampling!(
        Tex,
        0x160,
        SCR,
        bindless_by(0),
        HALVES,
        LATE_LEVEL,
        LATE_AOFFI,
        UAI,
        DC,
        EVICTION,
        LATE_NDV,
        NODEP
    )),
    early(sampling!(
        Tld4,
        0x163,
        SCR,
        GATHERED,
        BINDLESS,
        HALVES,
        GATHER_OFFSETS,
        DC,
        EVICTION,
        NODEP
    )),
    late(sampling!(
        Tld4,
        0x163,
        SCR,
        GATHERED,
        bindless_by(2),
        HALVES,
        GATHER_OFFSETS,
        UAI,
        DC,
        EVICTION,
        NODEP
    )),
    early(sampling!(
        Tld,
        0x166,
        SCR,
        BINDLESS,
        HALVES,
        choice!(bits(87, 89) => ! Lz ! Ll),
        AOFFI,
        EVICTION,
        flag!(78 => Ms),
        flag!(77 => Cl),
        NODEP
    )),
    late(sampling!(
        Tld,
        0x166,
        SCR,
        bindless_by(0),
        HALVES,
        choice!(bits(87, 88) => Lz Ll Ull),
        LATE_AOFFI,
        UAI,
        EVICTION,
        choice!(bits(77, 78) => _ Ms Ums),
        flag!(76 => Cl),
        NODEP
    )),
    early(with_derivatives!(BINDLESS, HALVES, flag!(87 => Lc), AOFFI, EVICTION, NODEP)),
    late(with_derivatives!(
        bindless_by(0),
        HALVES,
        choice!(bits(87, 88) => _ Lc Ulc),
        LATE_AOFFI,
        UAI,
        EVICTION,
        NODEP
    )),
    early(LEVEL_QUERY).modifiers(&[BINDLESS, always!(Lod), NDV, NODEP]),
    late(LEVEL_QUERY)
        .modes(&[mode(0xe00, &[uniform(40).wide(2)]).extended(), IN_ARGUMENT])
        .modifiers(&[bindless_by(1), always!(Lod), LATE_NDV, NODEP]),
    early(query!(BINDLESS)),
    late(query!(bindless_by(4))).modes(&[
        mode(0xe00, &[uniform(40).wide(2), keyword(always!(NoOffset))]).extended(),
        IN_ARGUMENT,
    ]),
];
