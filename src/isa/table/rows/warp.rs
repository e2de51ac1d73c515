//! What threads, warps and blocks do together, and the state of the machine.

use super::float::{FTZ, ROUNDING};
use super::notation::*;

const SPECIAL: Slot = slot(Kind::Special(bits(72, 79)));
const CS2R: Row = row(Op::Cs2r, 0x805, Unit::Clock)
    .modifiers(&[choice!(bit(80) => B32 (B64))])
    .operands(&[D.sized(Width::By(bit(80), &[1, 2])), SPECIAL]);

const VOTE: &[Choice] = &[choice!(bits(72, 73) => All Any Eq)];
const UNIFORM_RESULT: Slot = D.to_uniform();
const SOURCE: Slot = register(24);

const R2UR: Row = row(Op::R2ur, 0x2ca, Unit::ToUniform)
    .modes(&[mode(0x3c2 - 0x2ca, &[]).since(Sm75).until(Sm89), mode(0, &[]).since(Sm90)])
    .modifiers(&[flag!(84 => Or), choice!(bits(86, 87) => _ Fill Broadcast).since(Sm100)]);

const LANE: Slot = unsigned(bits(53, 57));
const CLAMP: Slot = unsigned(bits(40, 52));

const BARRIER: Slot = unsigned(bits(54, 57));
const THREADS: Slot = unsigned(bits(42, 53));
/// With both in registers, the barrier's number and the count of threads share one.
macro_rules! barrier_and_threads {
    ($($shown:ident)?) => {
        &[
            mode(0x200, &[register(32), register(32)]),
            mode(0x400, &[register(32), THREADS$(.$shown())?]),
            mode(0x800, &[BARRIER, register(32)]).until(Sm89),
            mode(0x800, &[BARRIER, register(32)$(.$shown())?]).since(Sm90),
            mode(0xa00, &[BARRIER, THREADS$(.$shown())?]),
        ]
    };
}
const BAR: Row = row(Op::Bar, 0x11d, Unit::Control).modes(barrier_and_threads!(optional));
const BAR_KIND: Bits = bits(77, 79);
const DEFER: Choice = flag!(80 => DeferBlocking);

const fn on_uniform(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Misc).since(Sm90).on(Datapath::Uniform).extended()
}
const SET_MAX_REGISTERS: Row = on_uniform(Op::Usetmaxreg, 0x9c8)
    .modifiers(&[choice!(bits(72, 73) => ! Dealloc TryAlloc), choice!(bit(74) => ! Ctapool)])
    .operands(&[PU.only_if(bit(73), 1), unsigned(bits(32, 41))]);

/// The scoreboards that DEPBAR waits out.
const DRAINED: Slot = slot(Kind::Barriers(bits(32, 37))).optional();
const COUNTED: Slot = slot(Kind::Barrier(bits(44, 46)));

pub const ROWS: &[Row] = &[
    row(Op::Nop, 0x918, Unit::Control),
    row(Op::Depbar, 0x91a, Unit::Control).operands(&[DRAINED]),
    row(Op::Depbar, 0x91a, Unit::Control)
        .modifiers(&[choice!(bit(47) => ! Le), choice!(bits(44, 46) => _ _ _ _ _ _)])
        .operands(&[COUNTED, unsigned(bits(38, 43)), DRAINED]),
    row(Op::S2r, 0x919, Unit::Misc).operands(&[D, SPECIAL]),
    row(Op::S2ur, 0x9c3, Unit::Misc).since(Sm75).on(Datapath::Uniform).operands(&[D, SPECIAL]),
    CS2R.when(bits(72, 79), 0xff),
    CS2R.since(Sm100).when(bit(80), 0).unit(Unit::Alu).impure(),
    CS2R.impure(),
    CS2R.named(Op::Cs2ur).opcode(0x8cb).since(Sm120).on(Datapath::Uniform).impure(),
    row(Op::Vote, 0x806, Unit::Alu).impure().modifiers(VOTE).operands(&[D.optional(), PU, PP]),
    row(Op::Voteu, 0x886, Unit::ToUniform).since(Sm75).modifiers(VOTE).operands(&[
        UNIFORM_RESULT.optional(),
        PU.to_uniform(),
        PP,
    ]),
    R2UR.when(bit(84), 0).operands(&[PU.optional(), UNIFORM_RESULT, A]),
    R2UR.operands(&[PU, UNIFORM_RESULT, A]),
    row(Op::Redux, 0x3c4, Unit::Misc)
        .since(Sm80)
        .modifiers(&[
            choice!(bits(78, 80) => (And) Or Xor Sum Min Max),
            choice!(bit(73) => (U32) S32),
        ])
        .operands(&[UNIFORM_RESULT, SOURCE]),
    row(Op::Credux, 0x2cc, Unit::ToUniform)
        .only(Sm100)
        .modifiers(&[
            choice!(bits(78, 79) => Max Maxabs Min Minabs),
            choice!(bits(73, 74) => (U32) S32 F32),
            flag!(77 => Nan),
        ])
        .operands(&[UNIFORM_RESULT, A]),
    row(Op::Match, 0x3a1, Unit::Misc)
        .modifiers(&[choice!(bit(79) => All Any), choice!(bit(73) => (U32) U64)])
        .operands(&[PU.only_if(bit(79), 0), D, SOURCE.sized(Width::By(bit(73), &[1, 2]))]),
    row(Op::Elect, 0x82f, Unit::ToUniform)
        .since(Sm90)
        .modifiers(&[flag!(85 => Ignorekill)])
        .operands(&[PU, UNIFORM_RESULT, PP]),
    row(Op::Shfl, 0x189, Unit::Shared)
        .modes(&[
            mode(0x200, &[register(32), register(64)]),
            mode(0x400, &[register(32), CLAMP]),
            mode(0x800, &[LANE, register(64)]),
            mode(0xe00, &[LANE, CLAMP]),
        ])
        .modifiers(&[choice!(bits(58, 59) => Idx Up Down Bfly)])
        .operands(&[PU, D, SOURCE, MODE]),
    row(Op::Fswzadd, 0x822, Unit::Fp32)
        .impure()
        .modifiers(&[FTZ, ROUNDING, flag!(77 => Ndv)])
        .operands(&[
            D,
            A,
            register(64).in_role(Role::C),
            slot(Kind::Immediate(bits(32, 39), Signs)),
        ]),
    BAR.when(BAR_KIND, 0).modifiers(&[always!(Sync), DEFER]).operands(&[MODE]),
    BAR.when(BAR_KIND, 1)
        .modes(barrier_and_threads!())
        .modifiers(&[always!(Arv)])
        .operands(&[MODE]),
    BAR.when(BAR_KIND, 2)
        .modifiers(&[always!(Red), choice!(bits(74, 75) => Popc And Or), DEFER])
        .operands(&[MODE, PP]),
    BAR.when(BAR_KIND, 3)
        .modes(barrier_and_threads!())
        .modifiers(&[always!(Scan), DEFER])
        .operands(&[MODE, PP]),
    row(Op::Bar, 0xb1d, Unit::Control)
        .until(Sm86)
        .when(BAR_KIND, 4)
        .modifiers(&[always!(Syncall), DEFER]),
    row(Op::B2r, 0x31c, Unit::Misc).operands(&[D, BARRIER]),
    row(Op::B2r, 0x31c, Unit::Misc)
        .when(bits(78, 79), 1)
        .modifiers(&[always!(Result)])
        .operands(&[D, PU.optional()]),
    row(Op::B2r, 0x31c, Unit::Misc)
        .when(bits(78, 79), 2)
        .modifiers(&[always!(Warp)])
        .operands(&[D]),
    row(Op::R2b, 0x31e, Unit::Misc)
        .until(Sm86)
        .modifiers(&[flag!(79 => Warp)])
        .operands(&[BARRIER, register(32)]),
    row(Op::Pmtrig, 0x801, Unit::Control).operands(&[PP.optional(), unsigned(bits(32, 47))]),
    row(Op::Preexit, 0x82d, Unit::Control).since(Sm90),
    row(Op::Acqbulk, 0x82e, Unit::Control).since(Sm90),
    row(Op::Acqshminit, 0x877, Unit::Control).since(Sm100),
    on_uniform(Op::UcgabarArv, 0x9c7),
    on_uniform(Op::UcgabarWait, 0xdc7),
    SET_MAX_REGISTERS,
    on_uniform(Op::Usetshmsz, 0x9c9).operands(&[unsigned(bits(32, 51))]),
    on_uniform(Op::Usetshmsz, 0x9c9).when(bit(72), 1).modifiers(&[always!(Flush)]),
    on_uniform(Op::Usetshmsz, 0x3c9).operands(&[uniform(32)]),
];
