//! Moves, shifts, and operations on bits and predicates.

use super::integer::SIGNED;
use super::notation::*;

const B: Slot = b(Unsigned);
const C: Slot = c(Unsigned);
const WRAP: Choice = choice!(bit(75) => (C) W);
const BYTE: Choice = choice!(bits(76, 77) => (B0) B1 B2 B3);
const PREDICATES: Slot = slot(Kind::Predicates(RegFile::Predicate));
const ALL_PREDICATES: Shown = Shown::Unless(0xff);
/// The lanes of each quad that take part in a MOV.
const QUAD_LANES: Bits = bits(72, 75);

const fn alu(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Alu).forms(Form::VARYING_B)
}

const fn on_uniform(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Uniform).since(Sm75).on(Datapath::Uniform)
}

/// The uniform operations with one source, which is an immediate or lies in form 6.
const UNIFORM_SOURCE: &[Mode] =
    &[mode(0x800, &[unsigned(bits(32, 63))]).extended(), mode(0xc00, &[uniform(32)]).extended()];

const MOV: Row = alu(Op::Mov, 0x002).certain_if(QUAD_LANES, 0xf).operands(&[
    D,
    B,
    unsigned(QUAD_LANES).shown(Shown::Unless(0xf)),
]);
const LONG_IMMEDIATE: Slot = unsigned(bits(24, 87)).wide(2);
const SELECT_LONG: Row = row(Op::Sel, 0x007, Unit::Alu)
    .since(Sm120)
    .modifiers(&[always!(B64)])
    .operands(&[D.wide(2), A.wide(2), MODE, PP]);
const SELECTED_IMMEDIATE: &[Slot] = &[signed(bits(32, 64)).wide(2)];

/// The truth tables for the first and the second predicate that is written.
const TABLE_U: Slot = unsigned(bits(64, 66).then(72, 76));
const TABLE_V: Slot = unsigned(bits(16, 23));
const PLOP3: Row = row(Op::Plop3, 0x81c, Unit::Alu).modifiers(&[always!(Lut)]);
const SIGN: Choice = always!(Sign);
const SIGN_B: Slot = B.selecting(SIGN);
const SIGN_C: Slot = C.selecting(SIGN);
const SIGN_TABLE: Slot = unsigned(bits(72, 79));
const PLOP3_SIGNS: Row = PLOP3.forms(&[Form::Registers, Form::ConstantB, Form::UniformB]);

pub const ROWS: &[Row] = &[
    MOV,
    // Saves a uniform register, which `R2UR.FILL` restores.
    MOV.since(Sm100)
        .when(QUAD_LANES, 0xf)
        .forms(&[Form::UniformB])
        .modifiers(&[choice!(bit(88) => ! Spill)]),
    row(Op::Mov, 0x002, Unit::Alu)
        .since(Sm120)
        .forms(&[Form::Registers, Form::UniformB])
        .when(bit(80), 1)
        .ignoring(QUAD_LANES)
        .modifiers(&[always!(B64)])
        .operands(&[D.wide(2), B.wide(2)]),
    row(Op::Mov, 0x402, Unit::Alu)
        .since(Sm120)
        .modifiers(&[always!(B64)])
        .operands(&[D.wide(2), LONG_IMMEDIATE]),
    on_uniform(Op::Umov, 0x882).operands(&[D, unsigned(bits(32, 63))]),
    on_uniform(Op::Umov, 0xc82).extended().operands(&[D, uniform(32)]),
    on_uniform(Op::Umov, 0x082)
        .since(Sm120)
        .modes(&[
            mode(0x400, &[LONG_IMMEDIATE]).extended(),
            mode(0xc00, &[uniform(32).wide(2)]).extended().when(bit(80), 1),
        ])
        .modifiers(&[always!(B64)])
        .operands(&[D.wide(2), MODE]),
    alu(Op::Sel, 0x007).twin(Op::Usel, 0x087, Sm75).operands(&[D, A, B, PP]),
    SELECT_LONG.modes(&[
        mode(0x400, SELECTED_IMMEDIATE),
        mode(0x600, &[register(32).wide(2).in_role(Role::B)]),
        mode(0xe00, &[uniform(32).wide(2)]).extended(),
    ]),
    SELECT_LONG
        .named(Op::Usel)
        .opcode(0x087)
        .unit(Unit::Uniform)
        .on(Datapath::Uniform)
        .extended()
        .modes(&[mode(0x400, SELECTED_IMMEDIATE), mode(0xc00, &[uniform(32).wide(2)])]),
    alu(Op::Lop3, 0x012)
        .twin(Op::Ulop3, 0x092, Sm75)
        .modifiers(&[always!(Lut), flag!(80 => Pand)])
        .operands(&[PU.optional(), D, A, B, C, unsigned(bits(72, 79)), PP]),
    alu(Op::Prmt, 0x016)
        .forms(Form::ALL)
        .modifiers(&[choice!(bits(72, 74) => (Idx) F4e B4e Rc8 Ecl Ecr Rc16)])
        .operands(&[D, A, B, C]),
    on_uniform(Op::Uprmt, 0x096).forms(Form::VARYING_B).extended().operands(&[D, A, B, C]),
    alu(Op::Shf, 0x019)
        .twin(Op::Ushf, 0x099, Sm75)
        .forms(Form::ALL)
        .modifiers(&[
            choice!(bit(76) => L R),
            WRAP,
            choice!(bits(73, 74) => S64 U64 S32 U32),
            flag!(80 => Hi),
        ])
        .operands(&[D, A, B, C]),
    alu(Op::Sgxt, 0x01a)
        .twin(Op::Usgxt, 0x09a, Sm75)
        .modifiers(&[WRAP, SIGNED])
        .operands(&[D, A, B]),
    alu(Op::Bmsk, 0x01b).twin(Op::Ubmsk, 0x09b, Sm75).modifiers(&[WRAP]).operands(&[D, A, B]),
    alu(Op::Flo, 0x100)
        .twin(Op::Uflo, 0x0bd, Sm75)
        .unit(Unit::Transcendental)
        .modifiers(&[SIGNED, flag!(74 => Sh)])
        .operands(&[D, PU.optional(), B.not()]),
    alu(Op::Brev, 0x101).twin(Op::Ubrev, 0x0be, Sm75).unit(Unit::Transcendental).operands(&[D, B]),
    alu(Op::Popc, 0x109)
        .twin(Op::Upopc, 0x0bf, Sm75)
        .unit(Unit::Transcendental)
        .operands(&[D, B.not()]),
    alu(Op::P2r, 0x003).modifiers(&[BYTE]).operands(&[
        D,
        PREDICATES,
        A,
        b(Signed).until(Sm89),
        B.since(Sm90),
    ]),
    on_uniform(Op::Up2ur, 0x083)
        .modes(UNIFORM_SOURCE)
        .modifiers(&[BYTE])
        .operands(&[D, PREDICATES, A, MODE]),
    alu(Op::R2p, 0x004).certain_if(bits(9, 11), Form::ImmediateB as u64).operands(&[
        PREDICATES.written(),
        A.selecting(BYTE),
        B.shown(ALL_PREDICATES),
    ]),
    on_uniform(Op::Ur2up, 0x084)
        .modes(&[
            mode(0x800, &[unsigned(bits(32, 63)).shown(ALL_PREDICATES)]).extended(),
            mode(0xc00, &[uniform(32)]).extended(),
        ])
        .certain_if(bits(9, 11), Form::ImmediateB as u64)
        .operands(&[PREDICATES.written(), A.selecting(BYTE), MODE]),
    PLOP3
        .modes(&[
            mode(0, &[condition(68)]),
            mode(0, &[condition(68).to_uniform()]).since(Sm75).when(bit(67), 1),
        ])
        .operands(&[PU, PV, PP, condition(77), MODE, TABLE_U, TABLE_V]),
    on_uniform(Op::Uplop3, 0x89c).modifiers(&[always!(Lut)]).operands(&[
        PU,
        PV,
        PP,
        condition(77),
        condition(68),
        TABLE_U,
        TABLE_V,
    ]),
    PLOP3_SIGNS.opcode(0x01d).twin(Op::Uplop3, 0x09d, Sm75).operands(&[
        PU,
        PV,
        PP,
        SIGN_B,
        condition(68),
        SIGN_TABLE,
        TABLE_V,
    ]),
    PLOP3_SIGNS
        .opcode(0x01e)
        .twin(Op::Uplop3, 0x09e, Sm75)
        .operands(&[PU, PV, PP, SIGN_B, SIGN_C, SIGN_TABLE, TABLE_V]),
    PLOP3_SIGNS.opcode(0x01f).twin(Op::Uplop3, 0x09f, Sm75).operands(&[
        PU,
        PV,
        A.selecting(SIGN),
        SIGN_B,
        SIGN_C,
        SIGN_TABLE,
        TABLE_V,
    ]),
];
