//! The shadows of a warp's registers.
//!
//! A word has two planes. The lower holds the shadow of the whole word or of its low half, and the
//! upper that of its high half. A double has the high part of its shadow with its high word, and the
//! low part, relative to the sign of that, with its low word.

use super::number::Extended;
use super::rows::{blend, blend_tags, highs};
use super::tag::{Kind, Tag};
use crate::emu::lanes::{LANES, Mask, Row, each, first, mask, row};
use crate::emu::number::power_of_two;
use crate::emu::registers::{ROWS, Registers, RowId};
use crate::emu::vectors::{Vectors, settled, widest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    Lower,
    Upper,
}

pub const PLANES: [Plane; 2] = [Plane::Lower, Plane::Upper];

/// One plane of one word.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub value: f64,
    pub tag: Tag,
}

#[derive(Clone, Default)]
#[repr(C, align(64))]
pub struct Cells {
    pub values: Row<f64>,
    pub tags: Row<Tag>,
}

impl Cells {
    #[inline(always)]
    pub fn at(&self, lane: usize) -> Cell {
        Cell { value: self.values[lane], tag: self.tags[lane] }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, cell: Cell) {
        (self.values[lane], self.tags[lane]) = (cell.value, cell.tag);
    }

    /// Field by field, as the whole would be a call of `memcpy`.
    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self) {
        self.values = other.values;
        self.tags = other.tags;
    }

    #[inline(always)]
    fn take_from(&mut self, other: &Self, lanes: Mask) {
        blend(&mut self.values, &other.values, lanes);
        blend_tags(&mut self.tags, &other.tags, lanes);
    }
}

/// A real value and its shadow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub real: f64,
    pub truth: Extended,
    pub tag: Tag,
}

impl Sample {
    #[inline(always)]
    pub fn exact(real: f64) -> Self {
        Self { real, truth: real.into(), tag: Tag::default() }
    }

    /// Of any number but a double.
    #[inline(always)]
    pub fn of(kind: Kind, bits: u32, cell: Cell) -> Self {
        let real = kind.widen(bits);
        if cell.tag.is(kind) {
            Self { real, truth: cell.value.into(), tag: cell.tag }
        } else {
            Self::exact(real)
        }
    }

    #[inline(always)]
    pub fn of_double(bits: u64, [low, high]: [Cell; 2]) -> Self {
        let real = f64::from_bits(bits);
        match low.tag.scale_to((bits >> 32) as u32) {
            Some(scale @ -1000..1000) if high.tag.is(Kind::Double) => {
                let low = with_sign_of(low.value, high.value) * power_of_two(scale);
                Self { real, truth: Extended::new(high.value, low), tag: high.tag }
            }
            _ => Self::exact(real),
        }
    }

    #[inline(always)]
    pub fn error(self) -> f64 {
        self.real - self.truth.high - self.truth.low
    }

    pub fn cell(self) -> Cell {
        Cell { value: self.truth.high, tag: self.tag }
    }

    pub fn low_cell(self) -> Cell {
        let tag = Tag::beside((self.real.to_bits() >> 32) as u32);
        Cell { value: with_sign_of(self.truth.low, self.truth.high), tag }
    }
}

/// Negated if `other` is negative.
#[inline(always)]
pub fn with_sign_of(value: f64, other: f64) -> f64 {
    f64::from_bits(value.to_bits() ^ other.to_bits() & 1 << 63)
}

/// A [`Sample`] for each lane.
#[derive(Clone, Default)]
pub struct Samples {
    /// The high parts of the shadows.
    pub cells: Cells,
    pub lows: Row<f64>,
    pub reals: Row<f64>,
}

impl Samples {
    #[inline(always)]
    pub fn at(&self, lane: usize) -> Sample {
        let truth = Extended::new(self.cells.values[lane], self.lows[lane]);
        Sample { real: self.reals[lane], truth, tag: self.cells.tags[lane] }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, sample: Sample) {
        self.cells.set(lane, sample.cell());
        (self.lows[lane], self.reals[lane]) = (sample.truth.low, sample.real);
    }

    #[inline(always)]
    pub fn errors(&self) -> Row<f64> {
        row(|n| self.reals[n] - self.cells.values[n] - self.lows[n])
    }

    #[inline(always)]
    pub fn fill(&mut self, value: f64) {
        (self.reals, self.cells.values) = ([value; LANES], [value; LANES]);
        (self.lows, self.cells.tags) = Default::default();
    }

    #[inline(always)]
    pub fn negate(&mut self) {
        for values in [&mut self.cells.values, &mut self.lows, &mut self.reals] {
            values.iter_mut().for_each(|value| *value = -*value);
        }
    }

    #[inline(always)]
    pub fn take_from(&mut self, other: &Self, lanes: Mask) {
        self.cells.take_from(&other.cells, lanes);
        blend(&mut self.lows, &other.lows, lanes);
        blend(&mut self.reals, &other.reals, lanes);
    }
}

/// Where a number lies in the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seat {
    Float(RowId),
    Double([RowId; 2]),
    Short(Kind, RowId, Plane),
}

impl Seat {
    /// Of a number that starts at bit `shift`.
    pub fn new(kind: Kind, rows: [RowId; 2], shift: u32) -> Self {
        match kind {
            Kind::Double => Self::Double(rows),
            Kind::Half | Kind::Bfloat => {
                Self::Short(kind, rows[0], PLANES[usize::from(shift != 0)])
            }
            _ => Self::Float(rows[0]),
        }
    }

    /// That of its sign.
    pub fn row(self) -> RowId {
        let (Self::Float(row) | Self::Short(_, row, _) | Self::Double([_, row])) = self;
        row
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self {
            Self::Float(_) => Kind::Float,
            Self::Double(_) => Kind::Double,
            Self::Short(kind, ..) => kind,
        }
    }

    #[inline(always)]
    pub fn read(self, v: impl Vectors, registers: &Registers, into: &mut Row<f64>) {
        let (kind, words, shift) = match self {
            Self::Double([low, high]) => {
                return *into = bytemuck::cast(v.zip(*registers.row(low), *registers.row(high)));
            }
            Self::Float(id) => (Kind::Float, registers.row(id), 0),
            Self::Short(kind, id, plane) => (kind, registers.row(id), 16 * plane as u32),
        };
        *into = match kind {
            Kind::Half => row(|n| Kind::Half.widen(words[n] >> shift)),
            Kind::Bfloat => row(|n| Kind::Bfloat.widen(words[n] >> shift)),
            _ => row(|n| Kind::Float.widen(words[n])),
        };
    }
}

/// As [`File::held`] has them.
#[inline(always)]
fn in_plane(plane: Plane, lanes: Mask) -> u64 {
    u64::from(lanes) << (LANES * plane as usize)
}

#[inline(always)]
fn in_both(lanes: Mask) -> u64 {
    in_plane(Plane::Lower, lanes) | in_plane(Plane::Upper, lanes)
}

pub struct File {
    /// The lanes that have a shadow, those of the upper plane above those of the lower.
    held: [u64; ROWS],
    /// By plane, what all of those hold, or nothing if they may differ.
    kinds: [[Kind; 2]; ROWS],
    lower: Box<[Cells; ROWS]>,
    /// Empty until it is used.
    upper: Vec<Cells>,
}

impl Default for File {
    fn default() -> Self {
        let lower = vec![Cells::default(); ROWS].try_into().ok().expect("it has that length");
        Self { held: [0; _], kinds: [Default::default(); _], lower, upper: Vec::new() }
    }
}

impl File {
    pub fn clear_all(&mut self) {
        self.held.fill(0);
    }

    #[inline(always)]
    pub fn clear(&mut self, id: RowId, lanes: Mask) {
        self.held[id.index()] &= !in_both(lanes);
    }

    #[inline(always)]
    pub fn clear_plane(&mut self, id: RowId, plane: Plane, lanes: Mask) {
        self.held[id.index()] &= !in_plane(plane, lanes);
    }

    #[inline(always)]
    pub fn lanes(&self, id: RowId, plane: Plane) -> Mask {
        (self.held[id.index()] >> (LANES * plane as usize)) as Mask
    }

    #[inline(always)]
    pub fn any(&self, id: RowId) -> Mask {
        self.lanes(id, Plane::Lower) | self.lanes(id, Plane::Upper)
    }

    /// Whether none of the lanes has a shadow.
    #[inline(always)]
    pub fn is_bare(&self, id: RowId, lanes: Mask) -> bool {
        self.held[id.index()] & in_both(lanes) == 0
    }

    #[inline(always)]
    pub fn are_bare(&self, [a, b, c]: [RowId; 3], lanes: Mask) -> bool {
        (self.held[a.index()] | self.held[b.index()] | self.held[c.index()]) & in_both(lanes) == 0
    }

    /// For compiled code, which clears them itself.
    #[inline(always)]
    pub fn held(&mut self) -> &mut [u64; ROWS] {
        &mut self.held
    }

    /// What all lanes with a shadow hold, or nothing if they may differ.
    #[inline(always)]
    pub fn kind(&self, id: RowId, plane: Plane) -> Kind {
        self.kinds[id.index()][plane as usize]
    }

    /// Whether it is plain that all the lanes hold a whole word of that kind.
    #[inline(always)]
    pub fn is_all(&self, id: RowId, kind: Kind, lanes: Mask) -> bool {
        lanes & !self.lanes(id, Plane::Lower) == 0 && (self.kind(id, Plane::Lower) == kind)
    }

    /// Those of `among` that hold that kind.
    #[inline(always)]
    pub fn lanes_of(&self, id: RowId, plane: Plane, kind: Kind, among: Mask) -> Mask {
        let lanes = self.lanes(id, plane) & among;
        match self.kind(id, plane) {
            own if own == kind || lanes == 0 => lanes,
            Kind::Nothing => self.sort_out(id, plane, kind) & lanes,
            _ => 0,
        }
    }

    #[inline(never)]
    fn sort_out(&self, id: RowId, plane: Plane, kind: Kind) -> Mask {
        let tags = &self.cells(id, plane).tags;
        mask(|lane| tags[lane].is(kind))
    }

    /// The upper plane only exists once a lane has had a shadow in it.
    #[inline(always)]
    pub fn cells(&self, id: RowId, plane: Plane) -> &Cells {
        match plane {
            Plane::Lower => &self.lower[id.index()],
            Plane::Upper => &self.upper[id.index()],
        }
    }

    #[inline(always)]
    fn cells_mut(&mut self, id: RowId, plane: Plane) -> &mut Cells {
        if plane == Plane::Upper && self.upper.is_empty() {
            self.upper.resize(ROWS, Cells::default());
        }
        match plane {
            Plane::Lower => &mut self.lower[id.index()],
            Plane::Upper => &mut self.upper[id.index()],
        }
    }

    #[inline(always)]
    pub fn cell(&self, id: RowId, plane: Plane, lane: usize) -> Cell {
        match self.lanes(id, plane) >> lane & 1 {
            0 => Cell::default(),
            _ => self.cells(id, plane).at(lane),
        }
    }

    #[inline(always)]
    pub fn set_cell(&mut self, id: RowId, plane: Plane, lane: usize, cell: Cell) {
        self.clear_plane(id, plane, 1 << lane);
        if !cell.tag.is(Kind::Nothing) {
            self.hold(id, plane, 1 << lane, cell.tag.kind());
            self.cells_mut(id, plane).set(lane, cell);
        }
    }

    /// Says whether other lanes have shadows that must stay.
    #[inline(always)]
    fn hold(&mut self, id: RowId, plane: Plane, lanes: Mask, kind: Kind) -> bool {
        let has_others = self.lanes(id, plane) & !lanes != 0;
        let own = &mut self.kinds[id.index()][plane as usize];
        *own = if has_others && *own != kind { Kind::Nothing } else { kind };
        self.held[id.index()] |= in_plane(plane, lanes);
        has_others
    }

    /// The cells for whole words of that kind, and whether other lanes have shadows that must stay.
    #[inline(always)]
    pub fn hold_words(&mut self, id: RowId, lanes: Mask, kind: Kind) -> (&mut Cells, bool) {
        self.clear_plane(id, Plane::Upper, lanes);
        let has_others = self.hold(id, Plane::Lower, lanes, kind);
        (self.cells_mut(id, Plane::Lower), has_others)
    }

    /// `kind` is nothing if the lanes differ in it.
    #[inline(always)]
    pub fn put(&mut self, id: RowId, plane: Plane, lanes: Mask, cells: &Cells, kind: Kind) {
        match self.hold(id, plane, lanes, kind) {
            true => self.cells_mut(id, plane).take_from(cells, lanes),
            false => self.cells_mut(id, plane).copy_from(cells),
        }
    }

    /// Into lanes that have been cleared, from cells that may be empty.
    #[inline(always)]
    pub fn put_any(&mut self, id: RowId, plane: Plane, lanes: Mask, cells: &Cells) {
        let kind = cells.tags[first(lanes)].kind();
        let (held, kind) = match lanes & mask(|n| !cells.tags[n].is(kind)) {
            0 => (if kind == Kind::Nothing { 0 } else { lanes }, kind),
            _ => (lanes & mask(|n| !cells.tags[n].is(Kind::Nothing)), Kind::Nothing),
        };
        if held != 0 {
            self.put(id, plane, held, cells, kind);
        }
    }

    #[inline(always)]
    pub fn copy(&mut self, to: RowId, from: RowId, lanes: Mask) {
        if to == from {
            return;
        }
        self.clear(to, lanes);
        for plane in PLANES {
            let lanes = lanes & self.lanes(from, plane);
            if lanes != 0 {
                let cells = self.cells(from, plane).clone();
                self.put(to, plane, lanes, &cells, self.kind(from, plane));
            }
        }
    }

    /// Which of the lanes have a shadow for the number there.
    #[inline(always)]
    pub fn shadowed(&self, seat: Seat, lanes: Mask) -> Mask {
        match seat {
            Seat::Float(id) => {
                self.lanes_of(id, Plane::Lower, Kind::Float, lanes)
                    | self.lanes_of(id, Plane::Upper, Kind::Bfloat, lanes)
            }
            Seat::Short(kind, id, plane) => self.lanes_of(id, plane, kind, lanes),
            Seat::Double([low, high]) => {
                let highs = self.lanes_of(high, Plane::Lower, Kind::Double, lanes);
                self.lanes_of(low, Plane::Lower, Kind::Low, highs)
            }
        }
    }

    /// A number without a shadow is its own.
    #[inline(never)]
    pub fn read(&self, seat: Seat, lanes: Mask, registers: &Registers, into: &mut Samples) {
        widest!(|v| self.read_with(v, seat, lanes, registers, into))
    }

    #[inline(always)]
    fn read_with(
        &self,
        v: impl Vectors,
        seat: Seat,
        lanes: Mask,
        registers: &Registers,
        into: &mut Samples,
    ) {
        seat.read(v, registers, &mut into.reals);
        let (id, plane, held) = match seat {
            Seat::Float(id) => {
                (id, Plane::Lower, self.lanes_of(id, Plane::Lower, Kind::Float, lanes))
            }
            Seat::Short(_, id, plane) => (id, plane, self.shadowed(seat, lanes)),
            Seat::Double([_, high]) => (high, Plane::Lower, self.shadowed(seat, lanes)),
        };
        if held == lanes {
            into.cells.copy_from(self.cells(id, plane));
        } else {
            (into.cells.values, into.cells.tags) = (into.reals, Default::default());
            if held != 0 {
                into.cells.take_from(self.cells(id, plane), held);
            }
        }
        into.lows = [0.0; LANES];
        match seat {
            Seat::Double([low, high]) if held != 0 => {
                let (lows, highs) = (self.cells(low, Plane::Lower), registers.row(high));
                let parts = row(|n| with_sign_of(lows.values[n], into.cells.values[n]));
                if held == lanes {
                    into.lows = parts
                } else {
                    blend(&mut into.lows, &parts, held)
                }
                let wanted = row(|n| Tag::beside(highs[n]).0);
                if held & !v.equal(*settled(&wanted), bytemuck::cast(lows.tags)) != 0 {
                    self.read_rescaled([low, high], held, into);
                }
            }
            Seat::Float(id) if self.lanes(id, Plane::Upper) & lanes != 0 => {
                self.read_widened(id, lanes, registers, into);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn read_rescaled(&self, [low, high]: [RowId; 2], lanes: Mask, into: &mut Samples) {
        for lane in each(lanes) {
            let cells = [self.cell(low, Plane::Lower, lane), self.cell(high, Plane::Lower, lane)];
            into.set(lane, Sample::of_double(into.reals[lane].to_bits(), cells));
        }
    }

    /// A bfloat above sixteen zeros is the float of the same value.
    #[inline(never)]
    fn read_widened(&self, id: RowId, lanes: Mask, registers: &Registers, into: &mut Samples) {
        let is_bare = mask(|lane| registers.row(id)[lane] as u16 == 0);
        let lanes = self.lanes_of(id, Plane::Upper, Kind::Bfloat, lanes & is_bare);
        into.cells.take_from(self.cells(id, Plane::Upper), lanes);
    }

    /// Of a pair of short numbers, it leaves the other as it is.
    #[inline(never)]
    pub fn write(&mut self, seat: Seat, lanes: Mask, samples: &Samples) {
        widest!(|v| self.write_with(v, seat, lanes, samples))
    }

    #[inline(always)]
    fn write_with(&mut self, v: impl Vectors, seat: Seat, lanes: Mask, samples: &Samples) {
        match seat {
            Seat::Short(kind, id, plane) => self.put(id, plane, lanes, &samples.cells, kind),
            Seat::Float(id) => {
                self.clear_plane(id, Plane::Upper, lanes);
                self.put(id, Plane::Lower, lanes, &samples.cells, Kind::Float);
            }
            Seat::Double([low, high]) => {
                let highs = highs(v, &samples.reals);
                let lows = Cells {
                    values: row(|n| with_sign_of(samples.lows[n], samples.cells.values[n])),
                    tags: row(|n| Tag::beside(highs[n])),
                };
                self.clear_plane(low, Plane::Upper, lanes);
                self.clear_plane(high, Plane::Upper, lanes);
                self.put(low, Plane::Lower, lanes, &lows, Kind::Low);
                self.put(high, Plane::Lower, lanes, &samples.cells, Kind::Double);
            }
        }
    }
}
