//! Matrices: which lane holds which element, and where shared memory does.

use crate::emu::lanes::{ALL, LANES, Mask, Row, first, row};
use crate::emu::memory::{Addresses, Memory};
use crate::emu::number::tensor::{COLUMNS, Line, Stored};
use crate::emu::number::{Format, Rounding};
use crate::emu::op::{Fragment, Matrix, Multiplicand, Product, Space, Sparsity, Step};
use crate::emu::registers::{Identity, Registers, RowId};
use crate::emu::stop::{Gap, Stop};

#[inline(never)]
pub fn run(r: &mut Registers, memory: &mut Memory, lanes: Mask, op: &Matrix) -> Result<(), Stop> {
    if lanes != ALL {
        return Err(Stop::new(first(lanes), Gap::Named("a matrix that part of a warp works on")));
    }
    let turned = |words: &Row, is_turned: bool| if is_turned { transposed(words) } else { *words };
    match *op {
        Matrix::Product(ref op) => return product(r, memory, op),
        Matrix::Step(ref op) => step(r, op),
        Matrix::Load { ref to, ref address, transposed } => {
            let (giving, mut rows) = (ALL >> (LANES - 8 * to.len()), [[0; 16]; LANES]);
            memory.gather(Space::Shared, giving, &Addresses::of(address, r), &mut rows)?;
            for (&to, matrix) in to.iter().zip(bytemuck::cast::<_, [Row; 4]>(rows)) {
                r.write(to, ALL, turned(&matrix, transposed));
            }
        }
        Matrix::Store { ref from, ref address, transposed } => {
            let (giving, mut matrices) = (ALL >> (LANES - 8 * from.len()), [[0; LANES]; 4]);
            for (matrix, &from) in matrices.iter_mut().zip(from) {
                *matrix = turned(r.row(from), transposed);
            }
            let rows: Row<[u8; 16]> = bytemuck::cast(matrices);
            memory.scatter(Space::Shared, giving, &Addresses::of(address, r), &rows)?;
        }
        Matrix::Transpose { to, from } => r.write(to, ALL, transposed(r.row(from))),
    }
    Ok(())
}

/// A register holds a matrix of 8 by 8 halves, row after row.
fn transposed(words: &Row) -> Row {
    let halves: [[u16; 8]; 8] = bytemuck::cast(*words);
    let half = |lane: usize, n: usize| u32::from(halves[lane % 4 * 2 + n][lane / 4]);
    row(|lane| half(lane, 1) << 16 | half(lane, 0))
}

/// A lane, and the index of an element among those that it holds.
type Seat = (usize, usize);

fn element(r: &Registers, fragment: &Fragment, bits: usize, (lane, index): Seat) -> u64 {
    let word = |n: usize| u64::from(r.row(fragment.rows[n])[lane]);
    let own = match index * bits {
        at if bits == 64 => word(at / 32 + 1) << 32 | word(at / 32),
        at => word(at / 32) >> (at % 32) & !(u64::MAX << bits),
    };
    own & fragment.keep ^ fragment.flip
}

/// The registers of a result, as they are filled.
struct Results {
    words: Vec<Row>,
    bits: usize,
}

impl Results {
    fn put(&mut self, (lane, index): Seat, value: u64) {
        let at = index * self.bits;
        self.words[at / 32][lane] |= (value as u32) << (at % 32);
        if self.bits == 64 {
            self.words[at / 32 + 1][lane] = (value >> 32) as u32;
        }
    }

    fn write(self, r: &mut Registers, to: &[RowId]) {
        to.iter().zip(self.words).for_each(|(&to, words)| r.write(to, ALL, words));
    }
}

/// Of element `k` of a row of A or a column of B, of which there are `lines`. A register holds
/// eight of those, each in four lanes.
fn factor_seat(bits: usize, lines: usize, line: usize, k: usize) -> Seat {
    let packed = 32usize.div_ceil(bits);
    let register = k / packed / 4 * (lines / 8) + line / 8;
    (line % 8 * 4 + k / packed % 4, register * packed + k % packed)
}

fn sum_seat(row: usize, column: usize) -> Seat {
    (row % 8 * 4 + column % 8 / 2, column / 8 * 4 + row / 8 * 2 + column % 2)
}

/// The byte of shared memory at which element `k` of a row of A or a column of B starts.
fn shared_address(descriptor: u64, transposed: bool, size: u64, line: u64, k: u64) -> u64 {
    let [start, leading, stride] = [0, 16, 32].map(|at| (descriptor >> at & 0x3fff) << 4);
    let swizzle = [16, 128, 64, 32][(descriptor >> 62) as usize];
    let (byte, across) = if transposed { (line * size, k) } else { (k * size, line) };
    let (between_spans, between_eights) =
        if transposed && swizzle == 16 { (stride, leading) } else { (leading, stride) };
    let address = start
        + (byte / swizzle * between_spans + byte % swizzle)
        + (across / 8 * between_eights + across % 8 * swizzle);
    address ^ address >> 3 & (swizzle - 16)
}

/// `depth` elements for each of `lines`, which in shared memory start at line `skipped`.
fn factor(
    r: &Registers,
    memory: &mut Memory,
    source: &Multiplicand,
    bits: usize,
    [skipped, lines, depth]: [usize; 3],
) -> Result<Vec<u64>, Stop> {
    const BASE_OFFSET: u64 = 7 << 49;
    let places = (0..lines * depth).map(|n| (n / depth, n % depth));
    match *source {
        Multiplicand::Held(ref own) => Ok(Vec::from_iter(
            places.map(|(line, k)| element(r, own, bits, factor_seat(bits, lines, line, k))),
        )),
        Multiplicand::Shared { descriptor, transposed, flip } => {
            let (descriptor, size) = (r.wide(descriptor)[0], bits as u64 / 8);
            if descriptor & BASE_OFFSET != 0 {
                return Err(Stop::new(0, Gap::Named("a base offset in a matrix descriptor")));
            }
            let load = |(line, k): (usize, usize)| {
                let line = (skipped + line) as u64;
                let address = shared_address(descriptor, transposed, size, line, k as u64);
                let word = u32::from_le_bytes(memory.load(Space::Shared, 0, address & !3)?);
                Ok(u64::from(word) >> (address % 4 * 8) & !(u64::MAX << bits) ^ flip)
            };
            places.map(load).collect()
        }
    }
}

/// The row of B that element `k` of a row of a sparse A multiplies. Of each four granules two are
/// stored, and two bits say which each is.
fn partner(r: &Registers, sparsity: Sparsity, bits: usize, row: usize, k: usize) -> usize {
    let granule_bits = bits.clamp(8, 16);
    let (granule, is_lower) = (k * bits / granule_bits, row / 8);
    let (lane, place) = match granule_bits {
        16 => (granule / 8, is_lower * 8 + granule % 8),
        _ => (granule / 16 * 2 + is_lower, granule % 16),
    };
    let index =
        r.row(sparsity.indices)[row % 8 * 4 + sparsity.first_lane + lane] >> (2 * place) & 3;
    ((granule / 2 * 4 + index as usize) * granule_bits + k * bits % granule_bits) / bits
}

fn product(r: &mut Registers, memory: &mut Memory, op: &Product) -> Result<(), Stop> {
    let Product { summation, height, width, depth, sparsity, .. } = *op;
    let (bits, sum_bits) = (summation.factor_bits(), summation.sum_bits());
    let whole_depth = depth << usize::from(sparsity.is_some());
    let above = r.row(Identity::Warp.into())[0] as usize % 4 * height;
    let a = factor(r, memory, &op.a, bits, [above, height, depth])?;
    let b = factor(r, memory, &op.b, bits, [0, width, whole_depth])?;
    let a = Vec::from_iter(a.into_iter().enumerate().map(|(n, own)| {
        let (row, k) = (n / depth, n % depth);
        Stored { bits: own, partner: sparsity.map_or(k, |sparse| partner(r, sparse, bits, row, k)) }
    }));
    let accumulates = r.test(op.accumulates) != 0;
    let mut results = Results { words: vec![[0; LANES]; op.to.len()], bits: sum_bits };
    for left in (0..width).step_by(COLUMNS) {
        let b = lines(whole_depth, |k, column| b[(left + column) * whole_depth + k]);
        let mut sums = lines(height, |row, column| {
            if accumulates { element(r, &op.c, sum_bits, sum_seat(row, left + column)) } else { 0 }
        });
        summation.add_products(&a, &b, &mut sums);
        for (n, &sum) in sums.as_flattened().iter().enumerate() {
            results.put(sum_seat(n / COLUMNS, left + n % COLUMNS), sum);
        }
    }
    results.write(r, &op.to);
    Ok(())
}

fn lines(count: usize, element: impl Fn(usize, usize) -> u64) -> Vec<Line> {
    (0..count).map(|row| std::array::from_fn(|column| element(row, column))).collect()
}

/// Each product is computed whole, and the step's part of it is kept.
fn step(r: &mut Registers, op: &Step) {
    const DEPTH: usize = 4;
    let sum_bits = op.summation.sum_bits();
    let mut results = Results { words: vec![[0; LANES]; 2], bits: sum_bits };
    for product in 0..4 {
        let lane = |thread: usize| 4 * product + thread % 4 + thread / 4 * 16;
        let factor = |which: usize, line: usize, k: usize| match &op.factors[which] {
            (own, true) => element(r, own, 16, (lane(line), k)),
            (own, false) => element(r, own, 16, (lane(line & 4 | k), line % 4)),
        };
        let stored =
            |n: usize| Stored { bits: factor(0, n / DEPTH, n % DEPTH), partner: n % DEPTH };
        let a: [_; 8 * DEPTH] = std::array::from_fn(stored);
        let mut sums = lines(8, |row, column| {
            if op.c_format == Format::F32 {
                return element(r, &op.c, 32, (lane(row & 5 | column & 2), column % 2));
            }
            let half = element(r, &op.c, 16, (lane(row), column % 4));
            let widened = || Format::F32.round(Format::F16.widen(half as u32), Rounding::Nearest);
            if sum_bits == 16 { half } else { widened().into() }
        });
        op.summation.add_products(&a, &lines(DEPTH, |k, column| factor(1, column, k)), &mut sums);
        let count = 64 / sum_bits;
        for (thread, index) in (0..8 * count).map(|n| (n / count, n % count)) {
            let (row, column) = match op.number * count + index {
                own if sum_bits == 16 => (thread, own),
                own => (thread & 5 | own & 2, thread & 2 | own & 5),
            };
            results.put((lane(thread), index), sums[row][column]);
        }
    }
    results.write(r, &op.to);
}
