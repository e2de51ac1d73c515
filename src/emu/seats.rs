//! Which lane holds which element of a matrix, and where shared memory does.

use super::op::{Fragment, Sparsity};
use super::registers::Registers;

/// A lane, and the index of an element among those that it holds.
pub type Seat = (usize, usize);

pub fn element(r: &Registers, fragment: &Fragment, bits: usize, (lane, index): Seat) -> u64 {
    let word = |n: usize| u64::from(r.row(fragment.rows[n])[lane]);
    let own = match index * bits {
        at if bits == 64 => word(at / 32 + 1) << 32 | word(at / 32),
        at => word(at / 32) >> (at % 32) & !(u64::MAX << bits),
    };
    own & fragment.keep ^ fragment.flip
}

/// Of element `k` of a row of A or a column of B, of which there are `lines`. A register holds
/// eight of those, each in four lanes.
pub fn factor_seat(bits: usize, lines: usize, line: usize, k: usize) -> Seat {
    let packed = 32usize.div_ceil(bits);
    let register = k / packed / 4 * (lines / 8) + line / 8;
    (line % 8 * 4 + k / packed % 4, register * packed + k % packed)
}

pub fn sum_seat(row: usize, column: usize) -> Seat {
    (row % 8 * 4 + column % 8 / 2, column / 8 * 4 + row / 8 * 2 + column % 2)
}

/// The byte of shared memory at which element `k` of a row of A or a column of B starts.
pub fn shared_address(descriptor: u64, transposed: bool, size: u64, line: u64, k: u64) -> u64 {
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

/// The row of B that element `k` of a row of a sparse A multiplies. Of each four granules two are
/// stored, and two bits say which each is.
pub fn partner(r: &Registers, sparsity: Sparsity, bits: usize, row: usize, k: usize) -> usize {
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
