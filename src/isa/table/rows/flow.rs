//! Branches, calls, convergence and exits.

use super::notation::*;

/// A second predicate, which must hold as well as the guard.
const ALSO: Slot = PP.optional();

const fn control(op: Op, opcode: u16, flow: Flow) -> Row {
    row(op, opcode, Unit::Control).flow(flow).certain_if(bits(87, 90), 7).operands(&[ALSO])
}

/// From sm_90 a displacement has 8 more bits, which are its lowest.
const EARLY_STEPS: Bits = bits(34, 81);
const LATE_STEPS: Bits = bits(16, 23).then(34, 81);
const EARLY_TARGET: Slot = slot(Kind::Displacement(EARLY_STEPS, 4)).until(Sm89);
const LATE_TARGET: Slot = slot(Kind::Displacement(LATE_STEPS, 4)).since(Sm90);
const EARLY_LOCATION: Slot = slot(Kind::Immediate(EARLY_STEPS, Location)).until(Sm89);
const LATE_LOCATION: Slot = slot(Kind::Immediate(LATE_STEPS, Location)).since(Sm90);

const PAIR: Slot = register(24).wide(2);
const UNIFORM_PAIR: Slot = uniform(24).wide(2);
const CONSTANT_PAIR: Slot = slot(Kind::Constant(ConstantLayout {
    handle: None,
    index: None,
    offset: bits(40, 53),
    step: 4,
}))
.wide(2);

const DIRECT: &[Slot] = &[ALSO, MODE, EARLY_TARGET, LATE_TARGET];
const INDIRECT: &[Slot] = &[ALSO, MODE, EARLY_TARGET.joined(), LATE_TARGET.joined()];
const TABLE: &[Slot] =
    &[ALSO, MODE, EARLY_TARGET.joined().optional(), LATE_TARGET.joined().optional()];
const ABSOLUTE: &[Slot] =
    &[ALSO, MODE, EARLY_LOCATION.joined().optional(), LATE_LOCATION.joined().optional()];
const IN_PAIR: Mode = mode(0, &[PAIR]);
const IN_UNIFORM_PAIR: Mode = mode(0, &[UNIFORM_PAIR]).extended();
const CALLED_PAIR: &[Mode] = &[mode(0x200, &[PAIR]), mode(0x800, &[UNIFORM_PAIR]).extended()];

/// `.U`, `.DIV` and `.CONV` make a branch depend on whether the warp is converged.
const CONVERGENCE: Bits = bits(32, 33);
const DEPTH: Choice = choice!(bits(85, 86) => _ Inc Dec);
const AGREEMENT: Choice = choice!(CONVERGENCE => _ U Div Conv);
const BRANCH: &[Choice] = &[DEPTH, AGREEMENT];
const BRANCH_IF_ANY: &[Choice] = &[DEPTH, AGREEMENT, flag!(84 => Any).since(Sm90)];
const BRA: Row = control(Op::Bra, 0x947, Flow::Branch)
    .certain_if(CONVERGENCE, 0)
    .modifiers(BRANCH)
    .operands(DIRECT);

const NOINC: Choice = flag!(86 => Noinc);
const CALL_ABSOLUTE: Row =
    control(Op::Call, 0x143, Flow::AbsoluteCall).modifiers(&[always!(Abs), NOINC]);
const RETURN: Row = control(Op::Ret, 0x950, Flow::Return)
    .modes(&[IN_PAIR, IN_UNIFORM_PAIR])
    .modifiers(&[choice!(bit(85) => Rel Abs), flag!(86 => Nodec)]);

const fn convergence_barrier(at: u8) -> Slot {
    slot(Kind::Register(RegFile::Convergence, at))
}
const RELIABILITY: Choice = choice!(bits(72, 73) => _ Reliable Reconvergent).since(Sm100);

/// The warp's other state that BMOV reaches. That which holds code addresses is left out.
const STATE: Slot = keyword(choice!(bits(24, 29) =>
    ! ! ! ! ! ! ! ! ! ! ! ! ! ! ! !
    ThreadState0 ThreadState1 ThreadState2 ThreadState3 ThreadState4 ! ! !
    Mexited Mkill Mactive Matexit OptStack ApiCallDepth ! ! Mcollective));
const BMOV_TO: Row = row(Op::Bmov, 0x156, Unit::Misc)
    .modes(ONE_SOURCE)
    .modifiers(&[always!(B32), flag!(84 => Pquad)]);
const BMOV_FROM: Row =
    row(Op::Bmov, 0x355, Unit::Misc).modifiers(&[always!(B32), flag!(84 => Clear)]);
/// Before sm_80 most of these only clear a barrier, and write no register that could be timed.
const BMOV_TO_RZ: Row = BMOV_FROM.when(bits(16, 23), 0xff);
const BMOV_TO_REGISTER: Row =
    BMOV_FROM.unit(Unit::FromControl).requiring(|word| bits(16, 23).get(word) != 0xff);

/// The forms of an instruction that takes one 32-bit number.
const ONE_SOURCE: &[Mode] = &[
    mode(0x200, &[register(32)]),
    mode(0x800, &[unsigned(bits(32, 63))]),
    mode(0xa00, &[CONSTANT_PAIR.wide(1)]).until(Sm90),
    mode(0xc00, &[uniform(32)]).extended(),
];

const WARPSYNC: Row = control(Op::Warpsync, 0x148, Flow::Next);
const ALL_IF_FORM_4: Choice = choice!(bit(11) => _ All);
const MASK_OR_ALL: &[Mode] = &[mode(0x200, &[register(24)]), mode(0x800, &[])];
const PC_OFFSET: Slot = slot(Kind::Displacement(bits(24, 81), 1));

pub const ROWS: &[Row] = &[
    BRA,
    BRA.since(Sm90).when(CONVERGENCE, 1).never_certain().modifiers(BRANCH_IF_ANY),
    BRA.since(Sm80).extended().never_certain().modes(&[
        mode(0, &[uniform(24).inverted_by(30)]).until(Sm90),
        mode(0, &[uniform(24).inverted_by(82)]).since(Sm100),
    ]),
    BRA.opcode(0x547)
        .modifiers(BRANCH_IF_ANY)
        .when(CONVERGENCE, 1)
        .since(Sm80)
        .extended()
        .never_certain()
        .modes(&[mode(0, &[condition(24).to_uniform()])]),
    control(Op::Brx, 0x949, Flow::IndirectBranch)
        .modes(&[IN_PAIR])
        .modifiers(&[DEPTH])
        .operands(TABLE),
    control(Op::Brxu, 0x958, Flow::IndirectBranch)
        .modes(&[IN_UNIFORM_PAIR])
        .certain_if(CONVERGENCE, 0)
        .modifiers(BRANCH)
        .operands(TABLE),
    control(Op::Call, 0x944, Flow::Call).modifiers(&[always!(Rel), NOINC]).operands(DIRECT),
    control(Op::Call, 0x144, Flow::IndirectCall)
        .modes(CALLED_PAIR)
        .modifiers(&[always!(Rel), NOINC])
        .operands(INDIRECT),
    CALL_ABSOLUTE.modes(CALLED_PAIR).operands(ABSOLUTE),
    CALL_ABSOLUTE.opcode(0x943).when(bit(81), 0).operands(&[ALSO, EARLY_LOCATION, LATE_LOCATION]),
    CALL_ABSOLUTE.opcode(0xb43).until(Sm90).operands(&[ALSO, CONSTANT_PAIR]),
    RETURN.when(bit(85), 0).operands(INDIRECT),
    RETURN.when(bit(85), 1).flow(Flow::AbsoluteReturn).operands(&[
        ALSO,
        MODE,
        EARLY_LOCATION.joined(),
        LATE_LOCATION.joined(),
    ]),
    control(Op::Exit, 0x94d, Flow::Exit)
        .modifiers(&[choice!(bits(84, 85) => _ Keeprefcount Preempted), flag!(86 => NoAtexit)]),
    control(Op::Kill, 0x95b, Flow::Exit),
    row(Op::Bpt, 0x95c, Unit::Control)
        .modifiers(&[choice!(bits(84, 86) => ! ! Pause Trap Int Drain PauseQuiet)])
        .operands(&[unsigned(bits(34, 36)).optional()]),
    row(Op::Lepc, 0x34e, Unit::Alu).impure().operands(&[D.wide(2)]),
    row(Op::Lepc, 0x94e, Unit::Alu).since(Sm90).impure().operands(&[D.wide(2), PC_OFFSET]),
    row(Op::Ulepc, 0x9ce, Unit::Uniform)
        .since(Sm90)
        .on(Datapath::Uniform)
        .extended()
        .impure()
        .operands(&[D.wide(2), PC_OFFSET]),
    control(Op::Bssy, 0x945, Flow::Next).modifiers(&[RELIABILITY]).operands(&[
        ALSO,
        convergence_barrier(16).written(),
        slot(Kind::Displacement(bits(34, 63), 4)),
    ]),
    control(Op::Bsync, 0x941, Flow::Next)
        .modifiers(&[RELIABILITY])
        .operands(&[ALSO, convergence_barrier(16)]),
    control(Op::Break, 0x942, Flow::Next)
        .modifiers(&[flag!(72 => Reliable).since(Sm100)])
        .operands(&[ALSO, convergence_barrier(16).updated()]),
    BMOV_TO_RZ.when(bit(84), 0).operands(&[D, convergence_barrier(24)]),
    BMOV_TO_RZ.when(bit(84), 1).operands(&[D, convergence_barrier(24).updated()]),
    BMOV_TO_RZ.operands(&[D, STATE]),
    BMOV_TO_REGISTER.when(bit(84), 0).operands(&[D, convergence_barrier(24)]),
    BMOV_TO_REGISTER.when(bit(84), 1).operands(&[D, convergence_barrier(24).updated()]),
    BMOV_TO_REGISTER.operands(&[D, STATE]),
    BMOV_FROM
        .opcode(0xf55)
        .when(bit(84), 1)
        .operands(&[convergence_barrier(16).written(), convergence_barrier(24).updated()]),
    BMOV_FROM.opcode(0xf55).when(bit(84), 0).operands(&[convergence_barrier(16).written(), STATE]),
    BMOV_TO.operands(&[convergence_barrier(24).written(), MODE]),
    BMOV_TO.operands(&[STATE, MODE]),
    BMOV_TO.opcode(0xf56).modes(&[]).operands(&[STATE, convergence_barrier(16)]),
    WARPSYNC.until(Sm89).modes(ONE_SOURCE).operands(&[ALSO, MODE]),
    WARPSYNC
        .opcode(0x348)
        .since(Sm80)
        .until(Sm89)
        .modifiers(&[choice!(bit(86) => ! Exclusive)])
        .operands(&[ALSO, register(32)]),
    WARPSYNC
        .since(Sm90)
        .modes(MASK_OR_ALL)
        .modifiers(&[flag!(85 => Exclusive), ALL_IF_FORM_4])
        .operands(&[ALSO, MODE]),
    WARPSYNC
        .since(Sm90)
        .modes(MASK_OR_ALL)
        .when(bit(86), 1)
        .modifiers(&[always!(Collective), ALL_IF_FORM_4])
        .operands(DIRECT),
    control(Op::Endcollective, 0x91b, Flow::Next).since(Sm90),
    control(Op::Yield, 0x946, Flow::Next),
    control(Op::Nanosleep, 0x15d, Flow::Next)
        .modes(ONE_SOURCE)
        .modifiers(&[flag!(86 => Rand), flag!(85 => Warp), flag!(84 => Syncs).since(Sm90)])
        .operands(&[ALSO, MODE]),
    control(Op::Nanosleep, 0x95d, Flow::Next)
        .since(Sm80)
        .when(bit(83), 1)
        .modifiers(&[always!(Clear)]),
    RPCMOV.opcode(0x152).modes(ONE_SOURCE).operands(&[RETURN_PC, MODE]),
    RPCMOV.operands(&[D, RETURN_PC]),
    // These hold absolute code addresses. They are here so that a refusal can name them.
    control(Op::Jmp, 0x94a, Flow::Unsupported).when(bit(81), 0).modifiers(BRANCH).operands(&[
        ALSO,
        EARLY_LOCATION,
        LATE_LOCATION,
    ]),
    control(Op::Jmp, 0xb4a, Flow::Unsupported)
        .until(Sm90)
        .modifiers(BRANCH)
        .operands(&[ALSO, CONSTANT_PAIR]),
    control(Op::Jmx, 0x94c, Flow::Unsupported)
        .modes(&[IN_PAIR])
        .modifiers(&[DEPTH])
        .operands(ABSOLUTE),
    control(Op::Jmxu, 0x959, Flow::Unsupported)
        .modes(&[IN_UNIFORM_PAIR])
        .modifiers(BRANCH)
        .operands(ABSOLUTE),
    row(Op::Rtt, 0x94f, Unit::Control).until(Sm75).flow(Flow::Unsupported),
];

const RETURN_PC: Slot = keyword(choice!(bit(31) => RpcLo RpcHi));
const RPCMOV: Row = row(Op::Rpcmov, 0x353, Unit::Alu).impure().modifiers(&[always!(B32)]);
