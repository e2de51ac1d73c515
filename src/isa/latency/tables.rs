//! The figures of each generation.

use super::{Latencies, Pipe};

const FP64: usize = Pipe::Fp64 as usize;
const TENSOR: usize = Pipe::Tensor as usize;

#[rustfmt::skip]
pub const TURING: Latencies = Latencies {
    read_after_write: [
        // Alu Fma Wide Fp16 Fp64 Clock Tensor Memory Other
        [   4,  5,   5,   6,   6,    4,     8,     8,    6], // Alu
        [   5,  4,   4,   6,   6,    5,     8,     8,    6], // Fma
        [   5,  4,   6,   6,   6,    5,     8,     8,    6], // Wide
        [   8,  8,   8,   6,   8,    8,     8,     8,    8], // Fp16
        [   9,  9,   9,   9,   8,    9,     9,     9,    9], // Fp64
        [   6,  6,   6,   6,   6,    6,     8,     8,    6], // Clock
        [  22, 22,  22,  22,  22,   22,    22,    22,   22], // Tensor
    ],
    write_after_write: [
        [   1,  1,   3,   2,   2,    1,     4,     6,    6],
        [   1,  1,   2,   2,   2,    1,     4,     6,    6],
        [   1,  2,   1,   2,   2,    1,     4,     6,    6],
        [   4,  4,   6,   1,   2,    3,     4,     6,    6],
        [   5,  5,   7,   2,   1,    4,     5,     6,    6],
        [   2,  2,   4,   2,   2,    1,     4,     6,    6],
        [  18, 18,  20,  16,  14,   17,    18,    14,   14],
    ],
    write_after_read_by_float: 2,
    write_after_tensor_read: 14,
    overwrite_by_bmov: 9,
    guard: [12, 14, 15],
    fp64_predicate: [9, 8],
    wide_stagger: 0,
    half_chain: 6,
};

pub const VOLTA: Latencies = {
    let mut volta = Latencies { write_after_tensor_read: 2, ..TURING };
    volta.read_after_write[TENSOR] = [13; Pipe::COUNT];
    volta.write_after_write[TENSOR] = [9, 9, 11, 7, 5, 8, 9, 6, 6];
    volta
};

#[rustfmt::skip]
pub const AMPERE: Latencies = Latencies {
    read_after_write: [
        // Alu Fma Wide Fp16 Fp64 Clock Tensor Memory Other
        [   4,  5,   5,   5,   6,    4,     7,     5,    4], // Alu
        [   5,  4,   4,   5,   6,    5,     7,     5,    4], // Fma
        [   5,  4,   6,   5,   6,    5,     7,     5,    4], // Wide
        [   5,  5,   5,   5,   6,    5,     7,     5,    4], // Fp16
        [  10, 10,  10,  10,   6,   10,    11,     7,    6], // Fp64
        [   6,  6,   6,   6,   6,    6,     7,     5,    4], // Clock
        [  33, 33,  33,  33,  33,   33,    33,    33,   33], // Tensor
    ],
    write_after_write: [
        [   1,  1,   3,   1,   1,    1,     2,     6,    6],
        [   1,  1,   2,   1,   1,    1,     2,     6,    6],
        [   1,  2,   2,   1,   1,    1,     2,     6,    6],
        [   1,  1,   3,   1,   1,    1,     2,     6,    6],
        [   6,  6,   8,   6,   3,    4,     2,    10,   10],
        [   2,  2,   4,   2,   1,    1,     2,     6,    6],
        [  29, 29,  31,  29,  28,   28,    25,    33,   33],
    ],
    write_after_read_by_float: 1,
    write_after_tensor_read: 7,
    overwrite_by_bmov: 1,
    guard: [13, 13, 14],
    fp64_predicate: [6, 6],
    wide_stagger: 0,
    half_chain: 4,
};

pub const HOPPER: Latencies = {
    let mut hopper = Latencies { wide_stagger: 2, ..AMPERE };
    hopper.read_after_write[FP64][FP64] = 8;
    hopper
};

pub const BLACKWELL: Latencies = Latencies { write_after_tensor_read: 8, ..HOPPER };

/// FP64 has no fixed latency here: barriers alone guard its results.
pub const BLACKWELL_GRAPHICS: Latencies = {
    let mut blackwell = Latencies { guard: [13, 13, 1], fp64_predicate: [1, 1], ..BLACKWELL };
    blackwell.read_after_write[FP64] = [1; Pipe::COUNT];
    blackwell.write_after_write[FP64] = [1; Pipe::COUNT];
    blackwell
};
