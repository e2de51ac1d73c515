//! Asynchronous copies, the barriers that count them, and tensor memory.

use super::addressing::*;
use super::atomic::REDUCTION;
use super::memory::prefetch;
use super::notation::*;

const ONE: Width = Width::Fixed(1);
const TWO: Width = Width::Fixed(2);

/// LDGSTS has both a shared and a global address, and one uniform field for either.
const SHARED_SIDE: AddressLayout =
    AddressLayout { base: Some((16, ONE)), offset: Some(bits(44, 63)), ..NOTHING };
const GLOBAL_OFFSET: Bits = bits(32, 43);
const DESCRIBED: Bits = bit(76);

macro_rules! copy_modes {
    ($wide_at:literal) => {
        &[
            mode(0xe00, &[address(SHARED_SIDE), far_pair_sum($wide_at)]),
            mode(0xe00, &[address(SHARED_SIDE), described(64, GLOBAL_OFFSET)])
                .when(DESCRIBED, 1)
                .when(bit($wide_at), 1),
            mode(0xc00, &[shared_sum(ONE), address(pair(GLOBAL_OFFSET))]).when(bit($wide_at), 1),
            mode(0xc00, &[shared_sum(TWO), described(64, GLOBAL_OFFSET).after(1)])
                .when(DESCRIBED, 1)
                .when(bit($wide_at), 1),
        ]
    };
}

const fn shared_sum(width: Width) -> Slot {
    address(AddressLayout { uniform: UniformPart::Term(64, width), ..SHARED_SIDE })
}

const UNIFORM_PAIR: UniformPart = UniformPart::Term(64, TWO);

/// The base counts as a pair even where only its low word is added.
const fn far_pair_sum(wide_at: u8) -> Slot {
    address(AddressLayout {
        base: Some((24, TWO)),
        ..pair_sum(UNIFORM_PAIR, wide_at, GLOBAL_OFFSET)
    })
}

const COPY: Row = row(Op::Ldgsts, 0x1ae, Unit::Global)
    .extended()
    .modifiers(&[
        always!(E),
        choice!(bit(81) => Bypass _),
        EVICTION,
        prefetch(bits(71, 72)).until(Sm90),
        prefetch(bits(72, 73)).since(Sm100),
        choice!(bits(73, 75) => ! ! ! ! (B32) B64 B128).until(Sm90),
        choice!(bits(74, 75) => (B32) B64 B128).since(Sm100),
        flag!(82 => Zfill),
        choice!(bits(77, 80) => _ ! ! ! Constant),
    ])
    .operands(&[MODE, PP.optional()]);

const BARRIER: Slot = address(near_sum(64));
const UNIFORM_BARRIER: Slot = address(at_uniform(24, ONE, Some(OFFSET)));
/// Two bits above the uniform register's field, which moved when that grew.
const EARLY_KIND: Bits = bits(70, 71);
const LATE_KIND: Bits = bits(76, 77);

const fn hopper(op: Op, opcode: u16) -> Row {
    row(op, opcode, Unit::Misc).since(Sm90).extended()
}

const fn on_uniform(op: Op, opcode: u16) -> Row {
    hopper(op, opcode).on(Datapath::Uniform)
}

const fn pointed(at: u8, width: Width) -> Slot {
    address(at_uniform(at, width, None))
}

const fn named(space: Modifier, at: u8, width: Width) -> Slot {
    address(AddressLayout { space: Some(space), ..at_uniform(at, width, None) })
}

const POLICY: Slot = named(Modifier::Desc, 40, Width::By(DESCRIBED, &[0, 2]))
    .sized(Width::If(DESCRIBED, 1))
    .shown(Shown::IfUsed);
const TENSOR_MAP: Slot = pointed(24, TWO);
const RANK: Choice = choice!(bits(79, 81) => Dim1 Dim2 Dim3 Dim4 Dim5);
const IM2COL: Choice = flag!(82 => Im2col);
const LOADING: Choice = choice!(bits(82, 84) => _ Im2col W128 W Gather4);
const STORING: Choice = choice!(bits(82, 83) => _ Im2col Scatter4);
const TWO_BLOCKS: Choice = flag!(85 => TwoCta).since(Sm100);
const PER_BLOCK: Width = Width::By(bit(85), &[1, 2]);
const MULTICAST: Choice = flag!(75 => Multicast);

/// A tile's coordinates. Gathering and scattering take a column and four rows.
fn coordinates(word: Word, layout: Choice) -> u8 {
    let rank = bits(79, 81).get(word) as u8 + 1;
    match layout.meaning(word).modifiers() {
        [Modifier::Gather4 | Modifier::Scatter4] if rank == 2 => 5,
        _ => rank,
    }
}

/// The shared address and, for a load, its barrier come before the coordinates.
const LOADED_TILE: Slot = pointed(32, Width::Computed(|word| 2 + coordinates(word, LOADING)));
const STORED_TILE: Slot = pointed(32, Width::Computed(|word| 1 + coordinates(word, STORING)));
const FETCHED_TILE: Slot = pointed(32, Width::Computed(|word| coordinates(word, LOADING)));
const WITH_EXTRA: &[Mode] =
    &[mode(0x200, &[uniform(64)]), mode(0x400, &[]).when(bit(75), 0).when(bit(82), 0)];

const BULK_SPACES: Choice = choice!(bits(73, 74) => [G G] [S G] [G S] [S S]);
const BULK_ORDER: Choice =
    choice!(bits(77, 80) => _ ! ! ! ! [Strong Sm] ! [Strong Gpu] ! ! [Strong Sys]);
const BULK_TYPE: Choice = choice!(bits(81, 84) =>
    (U32) S32 U64 S64 [F16 Rn] [F32 Rn] [F32 Ftz Rn] [F64 Rn] [Bf16 Rn]);
const BULK: &[Slot] =
    &[pointed(32, TWO), pointed(24, Width::By(bit(74), &[2, 1])), uniform(64), POLICY];

const fn blackwell(op: Op, opcode: u16) -> Row {
    on_uniform(op, opcode).only(Sm100)
}

const fn tensor_memory(at: u8) -> Slot {
    let layout = at_uniform(at, ONE, Some(bits(40, 63).then(72, 79)));
    address(AddressLayout { space: Some(Modifier::Tmem), ..layout })
}

const LANE_LAYOUT: Bits = bits(81, 82).then(87, 87);
const LANES: Choice =
    choice!(LANE_LAYOUT => Lanes16x128 Lanes16x256 _ Lanes16x64 Lanes16x32Low Lanes16x32High);
const REPEAT: Choice =
    choice!(bits(83, 85) => _ Times2 Times4 Times8 Times16 Times32 Times64 Times128);

fn tensor_registers(word: Word) -> u32 {
    [2, 4, 1, 1, 1, 1][LANE_LAYOUT.get(word) as usize] << bits(83, 85).get(word)
}
const TENSOR_DATA: Width = Width::Computed(|word| tensor_registers(word) as u8);

const fn tensor_move(op: Op, opcode: u16) -> Row {
    hopper(op, opcode)
        .only(Sm100)
        .on(Datapath::UniformGuard)
        .requiring(|word| tensor_registers(word) <= 128)
}

const COPY_SHAPE: Choice = choice!(bits(83, 84).then(88, 88) =>
    _ ! Copy4x256 Copy128x128 Copy64Apart Copy64Together Copy32);

const A_KEPT: Choice = choice!(bit(84).then(86, 86) => _ AKeep AReuse [AReuse AKeep]);
/// `.WS`, with the choices for B that come with it.
const STATIONARY: Bits = bits(79, 83);
const B_KEPT: Choice = choice!(bits(79, 82) =>
    _ Buffer1 Buffer2 Buffer3 BKeep [BKeep Buffer1] [BKeep Buffer2] [BKeep Buffer3]
    BReuse [BReuse Buffer1] [BReuse Buffer2] [BReuse Buffer3] [BReuse BKeep]
    [BReuse BKeep Buffer1] [BReuse BKeep Buffer2] [BReuse BKeep Buffer3]);
const A_DESCRIBED: &[Slot] = &[named(Modifier::Gdesc, 24, TWO).selecting(A_KEPT)];
const A_IN_TENSOR_MEMORY: &[Slot] = &[named(Modifier::Tmem, 24, ONE).selecting(A_KEPT)];
const SHIFTED: Bits = bit(74);
const SUM_SCALE: Bits = bits(75, 78);
const PRODUCT_KIND: Bits = bits(72, 73);

/// A product whose operands and sum lie in shared and tensor memory; `$last` masks or scales it.
macro_rules! tensor_product {
    ($op:ident, $last:expr) => {
        blackwell(Op::$op, 0x1ea)
            .requiring(|word| bit(85).get(word) == 0 || STATIONARY.get(word) == 0)
            .modes(&[mode(0x400, A_DESCRIBED).when(SHIFTED, 0), mode(0x800, A_IN_TENSOR_MEMORY)])
            .modifiers(&[TWO_BLOCKS, flag!(83 => Ws), choice!(SHIFTED => _ Ashift)])
            .operands(&[
                MODE,
                named(Modifier::Gdesc, 32, TWO).selecting(B_KEPT),
                named(Modifier::Tmem, 64, ONE),
                named(Modifier::Tmem, 40, TWO),
                named(Modifier::Idesc, 40, ONE).after(1),
                $last,
                PP,
                unsigned(SUM_SCALE).optional(),
            ])
    };
}
const LANE_MASK: Slot =
    uniform(48).sized(Width::By(bit(83).then(85, 85), &[4, 2, 8, 8])).optional();
const SCALES: Slot = named(Modifier::Tmem, 48, TWO);

pub const ROWS: &[Row] = &[
    COPY.since(Sm80).until(Sm90).modes(copy_modes!(70)),
    COPY.since(Sm100).modes(copy_modes!(83)),
    row(Op::Ldgdepbar, 0x9af, Unit::Global).since(Sm80),
    hopper(Op::Arrives, 0x9b0)
        .since(Sm80)
        .when(bits(73, 75), 5)
        .modifiers(&[
            always!(Ldgstsbar B64),
            choice!(EARLY_KIND => _ Arvcnt Transcnt).since(Sm90).until(Sm90),
            choice!(LATE_KIND => _ Arvcnt Transcnt).since(Sm100),
        ])
        .operands(&[BARRIER]),
    hopper(Op::Syncs, 0x5a7)
        .modifiers(&[
            choice!(EARLY_KIND => ! Phasechk).until(Sm90),
            choice!(LATE_KIND => ! Phasechk).since(Sm100),
            always!(Trans64),
            flag!(72 => Trywait),
        ])
        .operands(&[PU, BARRIER, register(32)]),
    hopper(Op::Syncs, 0x9a7)
        .modifiers(&[
            always!(Arrive Trans64),
            choice!(bits(73, 74) => _ Tmask Red),
            flag!(75 => Optout),
            choice!(bits(84, 86) => _ A1t0 A0t1 A0tr A0tx Art0),
        ])
        .operands(&[D.wide(2), BARRIER, register(32)]),
    hopper(Op::Syncs, 0x5b1)
        .modifiers(&[choice!(bit(73) => ! [Ld B64]), flag!(74 => Watch)])
        .operands(&[D.wide(2), BARRIER]),
    hopper(Op::Syncs, 0x9b1)
        .modifiers(&[always!(Cctl), choice!(bit(72) => Iv Wb)])
        .operands(&[BARRIER]),
    row(Op::Syncs, 0x9b1, Unit::Misc)
        .since(Sm90)
        .modifiers(&[always!(Cctl), choice!(bit(72) => Ivall Wball)]),
    on_uniform(Op::Syncs, 0x3b2).when(bits(72, 73), 2).modifiers(&[always!(Cas B64)]).operands(&[
        D.wide(2),
        UNIFORM_BARRIER,
        uniform(32).wide(4),
        uniform(32).after(2),
    ]),
    on_uniform(Op::Syncs, 0x5b2).when(bits(72, 73), 1).modifiers(&[always!(Exch B64)]).operands(&[
        D.wide(2),
        UNIFORM_BARRIER,
        uniform(32).wide(2),
    ]),
    on_uniform(Op::Syncs, 0x9b2)
        .modifiers(&[always!(Ld B64)])
        .operands(&[D.wide(2), UNIFORM_BARRIER]),
    hopper(Op::Stas, 0xdbd)
        .modifiers(&[choice!(bits(73, 75) => ! ! ! ! (B32) B64 B128)])
        .operands(&[address(pair_sum(UNIFORM_PAIR, 90, OFFSET)), register(32).sized(DATA)]),
    hopper(Op::Redas, 0xdbe)
        .modifiers(&[REDUCTION, choice!(bits(73, 75) => (U32) S32 B64)])
        .operands(&[
            address(pair_sum(UNIFORM_PAIR, 72, OFFSET)),
            register(32).sized(Width::By(bit(74), &[1, 2])),
        ]),
    on_uniform(Op::Utmaldg, 0x1b4)
        .modes(WITH_EXTRA)
        .modifiers(&[RANK, IM2COL.until(Sm90), LOADING.since(Sm100), MULTICAST, TWO_BLOCKS])
        .operands(&[LOADED_TILE, TENSOR_MAP, MODE, POLICY]),
    on_uniform(Op::Utmastg, 0x3b5)
        .modifiers(&[RANK, IM2COL.until(Sm90), STORING.since(Sm100)])
        .operands(&[STORED_TILE, TENSOR_MAP, POLICY]),
    on_uniform(Op::Utmaredg, 0x3b6).modifiers(&[RANK, IM2COL, REDUCTION]).operands(&[
        STORED_TILE,
        TENSOR_MAP,
        POLICY,
    ]),
    on_uniform(Op::Utmapf, 0x1b8)
        .modes(WITH_EXTRA)
        .modifiers(&[always!(L2), RANK, IM2COL.until(Sm90), LOADING.since(Sm100)])
        .operands(&[FETCHED_TILE, TENSOR_MAP, MODE, POLICY]),
    row(Op::Utmacmdflush, 0x9b7, Unit::Misc).since(Sm90).on(Datapath::Uniform),
    row(Op::Utmacctl, 0x9b9, Unit::Misc)
        .since(Sm90)
        .on(Datapath::Uniform)
        .modifiers(&[choice!(bit(83) => ! Ivall)]),
    on_uniform(Op::Utmacctl, 0x9b9).modifiers(&[choice!(bit(82) => Iv Pf)]).operands(&[TENSOR_MAP]),
    on_uniform(Op::Ublkcp, 0x3ba)
        .modifiers(&[BULK_SPACES, MULTICAST, flag!(84 => DstGByteMask).since(Sm100), BULK_ORDER])
        .operands(BULK),
    on_uniform(Op::Ublkred, 0x3bb)
        .modifiers(&[BULK_SPACES, REDUCTION, BULK_TYPE, BULK_ORDER])
        .operands(BULK),
    on_uniform(Op::Ublkpf, 0x3bc).modifiers(&[always!(L2)]).operands(&[
        TENSOR_MAP,
        uniform(64),
        POLICY,
    ]),
    on_uniform(Op::Ugetnextworkid, 0x3ca)
        .since(Sm100)
        .modifiers(&[choice!(bit(72) => Selfcast Broadcast)])
        .operands(&[pointed(24, TWO), pointed(24, ONE).after(1)]),
    on_uniform(Op::Umemsets, 0x3cb)
        .since(Sm100)
        .when(bits(32, 39), 0xff)
        .modifiers(&[always!(B64)])
        .operands(&[UNIFORM_BARRIER, uniform(32), uniform(64)]),
    row(Op::Uvirtcount, 0x84c, Unit::Misc)
        .since(Sm100)
        .on(Datapath::Uniform)
        .modifiers(&[always!(Dealloc Smpool)])
        .operands(&[unsigned(bits(32, 63))]),
    blackwell(Op::Utcatomsws, 0x3e3).modifiers(&[TWO_BLOCKS, always!(Cas)]).operands(&[
        PU,
        D.sized(PER_BLOCK),
        uniform(32).sized(PER_BLOCK),
        uniform(64).sized(PER_BLOCK),
    ]),
    blackwell(Op::Utcatomsws, 0x5e3)
        .modifiers(&[TWO_BLOCKS, always!(FindAndSet), flag!(75 => Align)])
        .operands(&[PU, D, uniform(32)]),
    blackwell(Op::Utcatomsws, 0x9e3)
        .modifiers(&[TWO_BLOCKS, choice!(bit(87) => And Or)])
        .operands(&[D.sized(PER_BLOCK), uniform(32).sized(PER_BLOCK)]),
    blackwell(Op::Utcshift, 0x9e6)
        .modifiers(&[TWO_BLOCKS, choice!(bit(80) => ! Down)])
        .operands(&[tensor_memory(24)]),
    blackwell(Op::Utccp, 0x9e7)
        .modifiers(&[
            always!(T S),
            TWO_BLOCKS,
            COPY_SHAPE,
            choice!(bits(80, 81) => _ U4x16p64 U6x16p32),
        ])
        .operands(&[tensor_memory(24), named(Modifier::Gdesc, 32, TWO)]),
    blackwell(Op::Utcbar, 0x3e9).modifiers(&[TWO_BLOCKS, MULTICAST]).operands(&[
        pointed(24, ONE),
        uniform(32),
        uniform(64).optional(),
    ]),
    tensor_product!(Utchmma, LANE_MASK).when(PRODUCT_KIND, 0),
    tensor_product!(Utcimma, LANE_MASK).when(PRODUCT_KIND, 1).when(SUM_SCALE, 0),
    tensor_product!(Utcqmma, LANE_MASK).when(PRODUCT_KIND, 3).when(SUM_SCALE, 0),
    tensor_product!(Utcqmma, SCALES)
        .when(SHIFTED, 0)
        .when(STATIONARY, 0)
        .when(SUM_SCALE, 0)
        .when(PRODUCT_KIND, 3)
        .modes(&[mode(0xc00, A_DESCRIBED), mode(0xe00, A_IN_TENSOR_MEMORY)]),
    tensor_product!(Utcomma, SCALES)
        .when(SHIFTED, 0)
        .when(STATIONARY, 0)
        .when(SUM_SCALE, 0)
        .when(bit(63), 1)
        .modifiers(&[TWO_BLOCKS, choice!(bit(62) => Scale4x _)]),
    tensor_move(Op::Sttm, 0x9ed)
        .modifiers(&[LANES, REPEAT, flag!(80 => Expand16bit)])
        .operands(&[tensor_memory(64), register(32).sized(TENSOR_DATA)]),
    tensor_move(Op::Ldtm, 0x5ee)
        .modifiers(&[
            always!(Stat),
            LANES,
            REPEAT,
            choice!(bits(66, 67) => Max Maxabs Min Minabs),
            choice!(bits(64, 65) => (U32) S32 F32),
            flag!(68 => Nan),
        ])
        .operands(&[register(24).written(), D.sized(TENSOR_DATA), tensor_memory(32)]),
    tensor_move(Op::Ldtm, 0x9ee)
        .modifiers(&[LANES, REPEAT, flag!(80 => Pack16bit)])
        .operands(&[D.sized(TENSOR_DATA), tensor_memory(32)]),
];
