//! A warp's registers, a row of 32 lanes each, and the operands that name them.
//!
//! Uniform and special registers are rows too, and an immediate is a mask over a row of zeros, so
//! reading an operand never branches on its kind.

use crate::isa::{Reg, RegFile};

pub const LANES: usize = 32;

/// A bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = Mask::MAX;

pub type Row<T = u32> = [T; LANES];

/// Unlike `array::from_fn`, this is sure to be inlined into code built for wider vectors.
#[inline(always)]
pub fn row<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Row<T> {
    let mut row = [T::default(); LANES];
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = value(lane);
    }
    row
}

#[inline(always)]
pub fn mask(mut holds: impl FnMut(usize) -> bool) -> Mask {
    let mut mask = 0;
    for lane in 0..LANES {
        mask |= Mask::from(holds(lane)) << lane;
    }
    mask
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

/// All ones for a lane that is in the mask, else zero.
#[inline(always)]
pub fn spread(mask: Mask, lane: usize) -> u32 {
    ((mask << (LANES - 1 - lane)) as i32 >> (LANES - 1)) as u32
}

#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The special registers that differ between threads or blocks.
#[derive(Clone, Copy, Debug)]
pub enum Identity {
    ThreadX,
    ThreadY,
    ThreadZ,
    BlockX,
    BlockY,
    BlockZ,
    Warp,
    /// What the last `BAR.RED` gave.
    Reduction,
}

const ZERO: u16 = Reg::COUNT as u16;
const DISCARD: u16 = ZERO + 1;
const FIRST_IDENTITY: u16 = DISCARD + 1;
const SLOTS: usize = FIRST_IDENTITY as usize + Identity::Reduction as usize + 1;

/// A 32-bit operand: `register & keep ^ flip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    slot: u16,
    keep: u32,
    flip: u32,
}

impl Source {
    pub const ZERO: Self = Self::immediate(0);

    pub const fn immediate(bits: u32) -> Self {
        Self { slot: ZERO, keep: ALL, flip: bits }
    }

    pub fn as_immediate(self) -> Option<u32> {
        (self.slot == ZERO).then_some(self.flip)
    }

    #[must_use]
    pub fn clearing(self, bits: u32) -> Self {
        Self { keep: self.keep & !bits, flip: self.flip & !bits, ..self }
    }

    #[must_use]
    pub fn flipping(self, bits: u32) -> Self {
        Self { flip: self.flip ^ bits, ..self }
    }
}

impl From<Option<Reg>> for Source {
    fn from(reg: Option<Reg>) -> Self {
        Self { slot: reg.map_or(ZERO, |reg| reg.index() as u16), ..Self::ZERO }
    }
}

impl From<Identity> for Source {
    fn from(identity: Identity) -> Self {
        Self { slot: FIRST_IDENTITY + identity as u16, ..Self::ZERO }
    }
}

/// A predicate operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    slot: u16,
    flip: Mask,
}

impl Condition {
    pub const TRUE: Self = Self { slot: ZERO, flip: ALL };
    pub const FALSE: Self = Self { slot: ZERO, flip: 0 };

    /// No register is `PT`.
    pub fn new(reg: Option<Reg>, negated: bool) -> Self {
        let plain = reg.map_or(Self::TRUE, |reg| Self { slot: reg.index() as u16, flip: 0 });
        Self { flip: if negated { !plain.flip } else { plain.flip }, ..plain }
    }
}

/// A register or predicate to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sink {
    slot: u16,
    /// Every lane of a uniform register is written, whichever are active.
    always: Mask,
}

impl Sink {
    pub const DISCARD: Self = Self { slot: DISCARD, always: 0 };

    /// The lanes that need a value.
    pub fn written(self, active: Mask) -> Mask {
        active | self.always
    }
}

impl From<Option<Reg>> for Sink {
    fn from(reg: Option<Reg>) -> Self {
        reg.map_or(Self::DISCARD, |reg| {
            let uniform = matches!(reg.file(), RegFile::Uniform | RegFile::UniformPredicate);
            Self { slot: reg.index() as u16, always: if uniform { ALL } else { 0 } }
        })
    }
}

impl From<Identity> for Sink {
    fn from(identity: Identity) -> Self {
        Self { slot: Source::from(identity).slot, always: 0 }
    }
}

#[repr(align(64))]
pub struct Registers {
    rows: [Row; SLOTS],
    predicates: [Mask; SLOTS],
    /// Stands in for the clock: it ticks when it is read.
    pub clock: u64,
    /// Whether an instruction has run that is only approximated.
    pub approximated: bool,
}

impl Registers {
    pub fn new() -> Box<Self> {
        let (rows, predicates) = ([[0; LANES]; SLOTS], [0; SLOTS]);
        Box::new(Self { rows, predicates, clock: 0, approximated: false })
    }

    /// Leaves no trace of the last block in these registers, or in any predicate.
    pub fn clear(&mut self, used: &[Reg]) {
        used.iter().for_each(|reg| self.rows[reg.index()] = [0; LANES]);
        self.predicates = [0; SLOTS];
        self.clock = 0;
    }

    #[inline(always)]
    pub fn read(&self, Source { slot, keep, flip }: Source) -> Row {
        let stored = &self.rows[usize::from(slot)];
        row(|lane| stored[lane] & keep ^ flip)
    }

    #[inline(always)]
    pub fn read_wide(&self, [low, high]: [Source; 2]) -> Row<u64> {
        let (low, high) = (self.read(low), self.read(high));
        row(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    #[inline(always)]
    pub fn test(&self, condition: Condition) -> Mask {
        self.predicates[usize::from(condition.slot)] ^ condition.flip
    }

    #[inline(always)]
    pub fn write(&mut self, sink: Sink, active: Mask, values: Row) {
        let (stored, active) = (&mut self.rows[usize::from(sink.slot)], active | sink.always);
        if active == ALL {
            *stored = values;
        } else {
            // Written as arithmetic, since a choice between the two is compiled to scalar loads.

            *stored =
                row(|lane| stored[lane] ^ (stored[lane] ^ values[lane]) & spread(active, lane));
        }
    }

    #[inline(always)]
    pub fn write_wide(&mut self, [low, high]: [Sink; 2], active: Mask, values: Row<u64>) {
        self.write(low, active, row(|lane| values[lane] as u32));
        self.write(high, active, row(|lane| (values[lane] >> 32) as u32));
    }

    #[inline(always)]
    pub fn set(&mut self, sink: Sink, active: Mask, values: Mask) {
        let (stored, active) = (&mut self.predicates[usize::from(sink.slot)], active | sink.always);
        *stored = *stored & !active | values & active;
    }
}
