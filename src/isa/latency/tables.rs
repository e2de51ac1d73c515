//! The figures of each generation.

use super::Latencies;

#[rustfmt::skip]
pub const VOLTA: Latencies = Latencies {
    read_after_write: [
        // Alu Fma Wide Fp16 Fp64 Clock Tensor Memory Other
        [   4,  5,   5,   6,   6,    4,     8,     8,    8], // Alu
        [   5,  4,   4,   6,   6,    5,     8,     8,    8], // Fma
        [   5,  4,   6,   6,   6,    5,     8,     8,    8], // Wide
        [   8,  8,   8,   6,   8,    8,     8,     8,    8], // Fp16
        [   9,  9,   9,   9,   8,    9,     9,     9,    9], // Fp64
        [   6,  6,   6,   6,   6,    6,     8,     8,    8], // Clock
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
    write_after_tensor_read: 14,
    guard: [12, 14, 15],
    uniform: [4, 6, 9],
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
    write_after_tensor_read: 7,
    guard: [13, 13, 14],
    uniform: [4, 6, 9],
};

pub const HOPPER: Latencies = {
    let mut hopper = AMPERE;
    hopper.read_after_write[4] = [12, 12, 12, 12, 8, 12, 13, 12, 12];
    hopper
};
