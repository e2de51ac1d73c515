//! The instructions that work on matrices.

use super::Follower;
use super::blame::Deed;
use super::spaces::Spot;
use crate::emu::lanes::{ALL, LANES, Row, row};
use crate::emu::memory::Memory;
use crate::emu::number::Format;
use crate::emu::number::tensor::{Factor, Summation};
use crate::emu::op::{self, Fragment, Matrix, Multiplicand, Product, Real, Space};
use crate::emu::registers::{Identity, Registers, RowId};
use crate::emu::seats::{self, element, factor_seat, partner, shared_address, sum_seat};
use crate::emu::shadow::code::Step;
use crate::emu::shadow::file::{Cell, PLANES, Plane, Sample, Samples, Seat};
use crate::emu::shadow::findings::Operation;
use crate::emu::shadow::number::Extended;
use crate::emu::shadow::tag::Kind;
use crate::emu::vectors::Portable;

/// A matrix of 8 by 8 halves: by lane and plane.
type Tile = Row<[Cell; 2]>;

fn turned(tile: Tile, is_turned: bool) -> Tile {
    let half = |lane: usize, n: usize| tile[(lane % 4 * 2 + n) * 4 + lane / 8][lane / 4 % 2];
    let short = |cell: Cell| if cell.tag.kind().is_short() { cell } else { Cell::default() };
    if is_turned { row(|lane| [0, 1].map(|n| short(half(lane, n)))) } else { tile }
}

/// What the elements of a matrix are.
#[derive(Clone, Copy)]
enum Element {
    Shadowed(Kind),
    /// Eight bits, which have no shadow.
    Quarter(crate::emu::number::Quarter),
}

impl Element {
    fn of(factor: Factor) -> Self {
        match factor {
            Factor::Half => Self::Shadowed(Kind::Half),
            Factor::Bfloat => Self::Shadowed(Kind::Bfloat),
            Factor::Tf32 => Self::Shadowed(Kind::Float),
            Factor::Quarter(own) => Self::Quarter(own),
        }
    }

    fn bits(self) -> usize {
        match self {
            Self::Shadowed(kind) => 8 * kind.bytes(),
            Self::Quarter(_) => 8,
        }
    }
}

/// The elements of both factors, and the kind of the sums.
fn types(summation: Summation) -> Option<([Element; 2], Kind)> {
    match summation {
        Summation::Floats { factors, sum, .. } => {
            Some((factors.map(Element::of), Kind::of(Real::Narrow(sum))))
        }
        Summation::Doubles(_) => Some(([Element::Shadowed(Kind::Double); 2], Kind::Double)),
        Summation::Integers { .. } | Summation::Bits { .. } => None,
    }
}

/// The sums of a product, by the number of a lane's element.
pub struct Sums {
    kind: Kind,
    to: Vec<RowId>,
    /// The sum of the products, and what that is added to.
    terms: Vec<[Samples; 2]>,
}

impl Sums {
    fn new(kind: Kind, to: &[RowId]) -> Self {
        Self { kind, to: to.into(), terms: vec![Default::default(); 4 * to.len() / kind.bytes()] }
    }

    fn put<'a>(
        &mut self,
        (lane, index): seats::Seat,
        pairs: impl Iterator<Item = (&'a Sample, &'a Sample)>,
        addend: Sample,
    ) {
        let (mut sum, mut worst) = (Sample::default(), 0.0);
        for (a, b) in pairs {
            let (real, truth) = (a.real * b.real, a.truth.high * b.truth.high);
            sum.real += real;
            sum.truth = match self.kind {
                Kind::Double => sum.truth + a.truth * b.truth,
                _ => Extended::from(sum.truth.high + truth),
            };
            let error =
                (real - truth).abs() + (a.truth.low * b.real).abs() + (a.real * b.truth.low).abs();
            if error > worst {
                (worst, sum.tag) = (error, a.tag.worse(b.tag));
            }
        }
        self.terms[index][0].set(lane, sum);
        self.terms[index][1].set(lane, addend);
    }
}

impl Follower<'_> {
    pub(super) fn matrix(&mut self, step: &Step, op: &Matrix, r: &Registers, memory: &mut Memory) {
        let is_bare = self.spaces.is_bare(Space::Shared, &self.warp.stack);
        let word = |rows: &Row<Spot>, matrix: usize, lane: usize| {
            Spot(rows[8 * matrix + lane / 4].0 + 4 * (lane as u64 % 4))
        };
        match *op {
            Matrix::Product(ref op) => self.sums = self.product(op, r, memory),
            Matrix::Step(ref op) => self.sums = self.step(op, r),
            Matrix::Load { ref to, ref address, transposed } if !is_bare => {
                let rows = self.spaces.spots(Space::Shared, address, r);
                for (matrix, &to) in to.iter().enumerate() {
                    self.set_tile(
                        to,
                        turned(row(|lane| self.word_at(word(&rows, matrix, lane))), transposed),
                    );
                }
                return;
            }
            Matrix::Load { .. } => {}
            Matrix::Store { ref from, ref address, transposed } => {
                let rows = self.spaces.spots(Space::Shared, address, r);
                for (matrix, &from) in from.iter().enumerate() {
                    let tile = turned(self.tile(from), transposed);
                    (0..LANES)
                        .for_each(|lane| self.set_word(word(&rows, matrix, lane), tile[lane]));
                }
            }
            Matrix::Transpose { to, from } => {
                return self.set_tile(to, turned(self.tile(from), true));
            }
        }
        self.is_pending = self.sums.is_some();
        step.results.iter().for_each(|&own| self.warp.file.clear(own, ALL));
    }

    pub(super) fn finish_sums(&mut self, step: &Step, r: &Registers) {
        let Some(Sums { kind, to, terms }) = self.sums.take() else { return };
        for (index, terms) in terms.iter().enumerate() {
            let (word, mut result) = (index * kind.bytes() / 4, Samples::default());
            let seat = Seat::new(kind, [to[word], to[(word + 1) % to.len()]], index as u32 % 2);
            seat.read(Portable, r, &mut result.reals);
            for n in 0..LANES {
                let truth = terms[0].at(n).truth + terms[1].at(n).truth;
                (result.cells.values[n], result.lows[n]) =
                    (truth.high, if kind == Kind::Double { truth.low } else { 0.0 });
            }
            let deed = Deed::new(step.place, kind, Operation::Matrix);
            self.ledger.conclude(deed, ALL, terms, &terms[0].cells.tags, &mut result);
            self.warp.file.write(seat, ALL, &result);
        }
    }

    fn tile(&self, id: RowId) -> Tile {
        row(|lane| PLANES.map(|plane| self.warp.file.cell(id, plane, lane)))
    }

    fn set_tile(&mut self, id: RowId, tile: Tile) {
        for (lane, cells) in tile.into_iter().enumerate() {
            PLANES
                .into_iter()
                .for_each(|plane| self.warp.file.set_cell(id, plane, lane, cells[plane as usize]));
        }
    }

    fn held_element(
        &self,
        r: &Registers,
        fragment: &Fragment,
        own: Element,
        seat @ (lane, index): seats::Seat,
    ) -> Sample {
        let bits = element(r, fragment, own.bits(), seat);
        let kind = match own {
            Element::Shadowed(kind) => kind,
            Element::Quarter(own) => return Sample::exact(own.widen(bits as u8)),
        };
        let (word, sign) = (index * kind.bytes() / 4, 1 << (own.bits() - 1));
        let cell = |word: usize, plane| self.warp.file.cell(fragment.rows[word], plane, lane);
        let mut own = match kind {
            Kind::Double => cell(word + 1, Plane::Lower),
            _ => cell(word, PLANES[if kind.is_short() { index % 2 } else { 0 }]),
        };
        own.value = if fragment.keep & sign == 0 { own.value.abs() } else { own.value };
        own.value = if fragment.flip & sign == 0 { own.value } else { -own.value };
        if kind == Kind::Double {
            Sample::of_double(bits, [cell(word, Plane::Lower), own])
        } else {
            Sample::of(kind, bits as u32, own)
        }
    }

    /// `depth` elements for each of `lines`, which in shared memory start at line `skipped`.
    fn factor(
        &self,
        r: &Registers,
        memory: &mut Memory,
        source: &Multiplicand,
        own: Element,
        [skipped, lines, depth]: [usize; 3],
    ) -> Option<Vec<Sample>> {
        let (places, bits) = ((0..lines * depth).map(|n| (n / depth, n % depth)), own.bits());
        match *source {
            Multiplicand::Held(ref fragment) => Some(
                places
                    .map(|(line, k)| {
                        self.held_element(r, fragment, own, factor_seat(bits, lines, line, k))
                    })
                    .collect(),
            ),
            Multiplicand::Shared { descriptor, transposed, flip } => {
                let descriptor = r.wide(descriptor)[0];
                let load = |(line, k): (usize, usize)| {
                    let address = shared_address(
                        descriptor,
                        transposed,
                        bits as u64 / 8,
                        (skipped + line) as u64,
                        k as u64,
                    );
                    let word =
                        u32::from_le_bytes(memory.load(Space::Shared, 0, address & !3).ok()?)
                            >> (address % 4 * 8);
                    let spot = self.spaces.spot(Space::Shared, 0, address);
                    let sample = match (own, self.page(spot)) {
                        (Element::Quarter(own), _) => Sample::exact(own.widen(word as u8)),
                        (Element::Shadowed(kind), Some(page)) => {
                            page.sample(kind, spot.byte(), word.into())
                        }
                        (Element::Shadowed(kind), None) => Sample::exact(kind.widen(word)),
                    };
                    Some(if flip == 0 {
                        sample
                    } else {
                        Sample { real: -sample.real, truth: -sample.truth, ..sample }
                    })
                };
                places.map(load).collect()
            }
        }
    }

    fn product(&self, op: &Product, r: &Registers, memory: &mut Memory) -> Option<Sums> {
        let Product { height, width, depth, sparsity, .. } = *op;
        let ([left, right], kind) = types(op.summation)?;
        let whole_depth = depth << usize::from(sparsity.is_some());
        let above = r.row(Identity::Warp.into())[0] as usize % 4 * height;
        let a = self.factor(r, memory, &op.a, left, [above, height, depth])?;
        let b = self.factor(r, memory, &op.b, right, [0, width, whole_depth])?;
        let (mut sums, accumulates) = (Sums::new(kind, &op.to), r.test(op.accumulates) != 0);
        for (row, a) in a.chunks(depth).enumerate() {
            let partners =
                (0..depth).map(|k| sparsity.map_or(k, |own| partner(r, own, left.bits(), row, k)));
            let partners = Vec::from_iter(partners);
            for (column, b) in b.chunks(whole_depth).enumerate() {
                let seat = sum_seat(row, column);
                let addend =
                    accumulates.then(|| self.held_element(r, &op.c, Element::Shadowed(kind), seat));
                sums.put(
                    seat,
                    a.iter().zip(partners.iter().map(|&k| &b[k])),
                    addend.unwrap_or_default(),
                );
            }
        }
        Some(sums)
    }

    /// One part of Volta's four products.
    fn step(&self, op: &op::Step, r: &Registers) -> Option<Sums> {
        let (factors, kind) = types(op.summation)?;
        let (mut sums, count) = (Sums::new(kind, &op.to), 8 / kind.bytes());
        for (product, thread, index) in
            (0..LANES * count).map(|n| (n / count / 8, n / count % 8, n % count))
        {
            let lane = |thread: usize| 4 * product + thread % 4 + thread / 4 * 16;
            let (row, column) = match op.number * count + index {
                own if kind.is_short() => (thread, own),
                own => (thread & 5 | own & 2, thread & 2 | own & 5),
            };
            let [a, b] = [(0, row), (1, column)].map(|(which, line)| {
                let (fragment, runs_along) = &op.factors[which];
                let seat =
                    |k| if *runs_along { (lane(line), k) } else { (lane(line & 4 | k), line % 4) };
                [0, 1, 2, 3].map(|k| self.held_element(r, fragment, factors[which], seat(k)))
            });
            let addend = match op.c_format {
                Format::F32 => self.held_element(
                    r,
                    &op.c,
                    Element::Shadowed(Kind::Float),
                    (lane(row & 5 | column & 2), column % 2),
                ),
                _ => self.held_element(
                    r,
                    &op.c,
                    Element::Shadowed(Kind::Half),
                    (lane(row), column % 4),
                ),
            };
            sums.put((lane(thread), index), a.iter().zip(&b), addend);
        }
        Some(sums)
    }
}
