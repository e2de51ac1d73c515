//! Products, loads and stores of matrices.

use crate::emu::lanes::{ALL, LANES, Mask, Row, first, row};
use crate::emu::memory::{Addresses, Memory};
use crate::emu::number::tensor::{COLUMNS, Line, Stored};
use crate::emu::number::{Format, Rounding};
use crate::emu::op::{Matrix, Multiplicand, Product, Space, Step};
use crate::emu::registers::{Identity, Registers, RowId};
use crate::emu::seats::{Seat, element, factor_seat, partner, shared_address, sum_seat};
use crate::emu::stop::{Gap, Stop};
use crate::emu::vectors::Portable;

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
            memory.gather(
                Portable,
                Space::Shared,
                giving,
                &Addresses::of(address, r),
                &mut rows,
            )?;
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
            memory.scatter(Portable, Space::Shared, giving, &Addresses::of(address, r), &rows)?;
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
