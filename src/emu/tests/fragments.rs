//! `mma.sync` and `wgmma`, on matrices laid out as the PTX manual draws them.
//!
//! Where a target lacks a form, ptxas builds it from others, and so checks one layout against another.

use super::products::{Type, buffer, builds_of};
use super::{run, zeros};
use crate::files::fixture;
use crate::launch::{Argument, Launch};

const THREAD_BYTES: usize = 36 * 4;
const B_START: usize = 16 * 4;
const C_START: usize = 24 * 4;
const INDICES_START: usize = 32 * 4;

type Matrix = Vec<Vec<i64>>;
/// From a lane and the number of one of its elements to a row and a column.
type Layout<'a> = &'a dyn Fn(usize, usize) -> (usize, usize);

fn random_matrix(random: &mut fastrand::Rng, kind: Type, rows: usize, columns: usize) -> Matrix {
    (0..rows).map(|_| (0..columns).map(|_| kind.small(random)).collect()).collect()
}

/// `b` is given column by column.
fn product(a: &Matrix, b: &Matrix, c: &Matrix) -> Matrix {
    let dot = |a: &[i64], b: &[i64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<i64>();
    let row = |(a, c): (&Vec<_>, &Vec<_>)| b.iter().zip(c).map(|(b, c)| dot(a, b) + c).collect();
    a.iter().zip(c).map(row).collect()
}

/// To threads that each have `stride` bytes.
fn deal(threads: &mut [u8], [start, stride]: [usize; 2], kind: Type, matrix: &Matrix, at: Layout) {
    let count = matrix.len() * matrix[0].len() * stride / threads.len();
    for (lane, own) in threads.chunks_mut(stride).enumerate() {
        for (i, (row, column)) in (0..count).map(|i| at(lane, i)).enumerate() {
            kind.put(&mut own[start..], i, kind.encode(matrix[row][column]));
        }
    }
}

fn assert_gives(kernel: &str, inputs: &[u8], expected: &[u8]) {
    let launch = Launch::new(kernel, 1, 32, vec![buffer(inputs), zeros(8 * 32)]);
    for (arch, cubin) in builds_of(kernel) {
        assert!(run(&cubin, &launch).buffers[1].bytes == expected, "{kernel} on {arch}");
    }
}

fn sum_layout(lane: usize, i: usize) -> (usize, usize) {
    (lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2)
}

/// Of A, or of B by its columns.
fn factor_layout(kind: Type, lines: usize) -> impl Fn(usize, usize) -> (usize, usize) {
    let (packed, halves) = (32usize.div_ceil(kind.bits()), lines / 8);
    move |lane, i| {
        let register = i / packed;
        (lane / 4 + register % halves * 8, (register / halves * 4 + lane % 4) * packed + i % packed)
    }
}

/// Spreads the stored elements over twice the columns, and writes their indices.
fn spread(
    random: &mut fastrand::Rng,
    stored: &Matrix,
    kind: Type,
    selector: usize,
    threads: &mut [u8],
) -> Matrix {
    // The columns that four bits of indices cover.
    let chunk = match kind.bits() {
        32 => 2,
        4 => 8,
        _ => 4,
    };
    let chunks = 2 * stored[0].len() / chunk;
    let mut whole = vec![vec![0; chunk * chunks]; 16];
    for (row, n) in (0..16).flat_map(|row| (0..chunks).map(move |n| (row, n))) {
        let pairs: &[_] = if chunk == 2 { &[0x4, 0xe] } else { &[0x4, 0x8, 0x9, 0xc, 0xd, 0xe] };
        let indices: usize = pairs[random.usize(..pairs.len())];
        let [first, second] = [indices % 4, indices / 4];
        let columns = match chunk {
            2 => vec![first / 2],
            4 => vec![first, second],
            _ => vec![2 * first, 2 * first + 1, 2 * second, 2 * second + 1],
        };
        for (own, column) in stored[row][n * chunk / 2..].iter().zip(columns) {
            whole[row][n * chunk + column] = *own;
        }
        let (thread, nibble) = match kind.bits() {
            16.. => (n / 4, row / 8 * 4 + n % 4),
            _ => (n / 8 * 2 + row / 8, n % 8),
        };
        let lane = row % 8 * 4 + selector * chunks / 4 + thread;
        Type("u4").put(&mut threads[lane * THREAD_BYTES + INDICES_START..], nibble, indices as u64);
    }
    whole
}

#[test]
fn dense_and_sparse_fragments_give_the_product_of_their_matrices() {
    let forms = [
        ("m16n8k8_f16_f32", [16, 8], ["f16", "f16", "f32"], None),
        ("m16n8k8_f16_f16", [16, 8], ["f16", "f16", "f16"], None),
        ("m16n8k16_f16_f32", [16, 16], ["f16", "f16", "f32"], None),
        ("m16n8k16_f16_f16", [16, 16], ["f16", "f16", "f16"], None),
        ("m16n8k16_bf16_f32", [16, 16], ["bf16", "bf16", "f32"], None),
        ("m16n8k8_tf32_f32", [16, 8], ["tf32", "tf32", "f32"], None),
        ("m16n8k8_f64_f64", [16, 8], ["f64", "f64", "f64"], None),
        ("m16n8k32_e4m3_f32", [16, 32], ["e4m3", "e5m2", "f32"], None),
        ("m8n8k16_s8_u8", [8, 16], ["s8", "u8", "s32"], None),
        ("m16n8k32_u8_s8", [16, 32], ["u8", "s8", "s32"], None),
        ("m16n8k64_s4_u4", [16, 64], ["s4", "u4", "s32"], None),
        ("m16n8k256_b1_and", [16, 256], ["b1", "b1", "s32"], None),
        ("sparse_m16n8k16_f16_f32", [16, 16], ["f16", "f16", "f32"], Some(3)),
        ("sparse_m16n8k32_f16_f32", [16, 32], ["f16", "f16", "f32"], Some(1)),
        ("sparse_m16n8k8_tf32_f32", [16, 8], ["tf32", "tf32", "f32"], Some(2)),
        ("sparse_m16n8k16_tf32_f32", [16, 16], ["tf32", "tf32", "f32"], Some(0)),
        ("sparse_m16n8k32_s8_s8", [16, 32], ["s8", "s8", "s32"], Some(1)),
        ("sparse_m16n8k64_s8_s8", [16, 64], ["s8", "s8", "s32"], Some(0)),
        ("sparse_m16n8k64_s4_s4", [16, 64], ["s4", "s4", "s32"], Some(1)),
        ("sparse_m16n8k128_s4_s4", [16, 128], ["s4", "s4", "s32"], Some(0)),
        ("sparse_m16n8k64_e4m3_f32", [16, 64], ["e4m3", "e5m2", "f32"], Some(0)),
    ];
    let random = &mut fastrand::Rng::with_seed(6);
    for (kernel, [m, k], types, selector) in forms {
        let [left, right, sum] = types.map(Type);
        let stored = random_matrix(random, left, m, k >> usize::from(selector.is_some()));
        let (b, c) = (random_matrix(random, right, 8, k), random_matrix(random, sum, m, 8));
        let (mut inputs, mut expected) = (vec![0; 32 * THREAD_BYTES], vec![0; 32 * 32]);
        deal(&mut inputs, [0, THREAD_BYTES], left, &stored, &factor_layout(left, m));
        deal(&mut inputs, [B_START, THREAD_BYTES], right, &b, &factor_layout(right, 8));
        deal(&mut inputs, [C_START, THREAD_BYTES], sum, &c, &sum_layout);
        let a = selector.map(|selector| spread(random, &stored, left, selector, &mut inputs));
        deal(&mut expected, [0, 32], sum, &product(&a.unwrap_or(stored), &b, &c), &sum_layout);
        assert_gives(kernel, &inputs, &expected);
    }
}

#[test]
fn sums_of_integers_saturate_where_they_are_asked_to() {
    let (mut inputs, mut expected) = ([[0u32; 36]; 32], [[0u32; 8]; 32]);
    for (lane, words) in inputs.iter_mut().enumerate() {
        let (a, limit) = if lane < 16 { (0x0101_0101, i32::MAX) } else { (u32::MAX, i32::MIN) };
        (words[0], words[16], words[24]) = (a, 0x0101_0101, (limit - 5 * limit.signum()) as u32);
        expected[lane][..2].copy_from_slice(&[limit as u32, (16 * limit.signum()) as u32]);
    }
    let [inputs, expected] =
        [inputs.as_flattened(), expected.as_flattened()].map(bytemuck::cast_slice);
    assert_gives("m8n8k16_s8_u8", inputs, expected);
}

/// From sm_80 these are shuffles and multiply-adds.
#[test]
fn voltas_four_products_lie_in_their_pairs_of_quads() {
    // The four stand one below the other, and B is given by its columns.
    let top = |lane: usize| lane % 16 / 4 * 8 + lane / 16 * 4;
    let along: Layout = &|lane, i| (top(lane) + lane % 4, i);
    let across: Layout = &|lane, i| (top(lane) + i, lane % 4);
    let floats: Layout =
        &|lane, i| (top(lane) + (lane & 1) + (i & 2), (i & 4) + (lane & 2) + (i & 1));
    let (half, random) = (Type("f16"), &mut fastrand::Rng::with_seed(7));
    let forms = [
        ("m8n8k4_f16_f32", [along, along, floats, floats], ["f32", "f32"]),
        ("m8n8k4_f16_f16_cols", [across, across, along, along], ["f16", "f16"]),
        ("m8n8k4_f16_mixed", [along, across, along, floats], ["f16", "f32"]),
    ];
    for (kernel, layouts, [addend, sum]) in forms {
        let [a, b, c] = [4, 4, 8].map(|columns| random_matrix(random, half, 32, columns));
        let part = |matrix: &Matrix, n: usize| matrix[8 * n..][..8].to_vec();
        let d = (0..4).flat_map(|n| product(&part(&a, n), &part(&b, n), &part(&c, n))).collect();
        let (mut inputs, mut expected) = (vec![0; 32 * THREAD_BYTES], vec![0; 32 * 32]);
        deal(&mut inputs, [0, THREAD_BYTES], half, &a, layouts[0]);
        deal(&mut inputs, [B_START, THREAD_BYTES], half, &b, layouts[1]);
        deal(&mut inputs, [C_START, THREAD_BYTES], Type(addend), &c, layouts[2]);
        deal(&mut expected, [0, 32], Type(sum), &d, layouts[3]);
        assert_gives(kernel, &inputs, &expected);
    }
}

#[test]
fn matrices_are_transposed_in_registers_and_into_shared_memory() {
    let (half, random) = (Type("f16"), &mut fastrand::Rng::with_seed(8));
    let (four, mut inputs) = (random_matrix(random, half, 32, 8), vec![0; 32 * THREAD_BYTES]);
    deal(&mut inputs, [0, THREAD_BYTES], half, &four, &sum_layout);
    let (mut moved, mut stored) = (vec![0; 32 * 32], vec![0; 32 * 32]);
    let turned = |lane, i| (sum_layout(lane, i).1, sum_layout(lane, i).0);
    deal(&mut moved, [0, 32], half, &four[..8].to_vec(), &turned);
    assert_gives("transpose", &inputs, &moved);
    deal(&mut stored[..512], [0, 16], half, &four, &|row, i| (row / 8 * 8 + i, row % 8));
    assert_gives("store_transposed", &inputs, &stored);
}

/// The manual's canonical layouts, in halves, for `width` bytes of swizzle.
fn in_shared(
    is_transposed: bool,
    width: usize,
    [leading, stride]: [usize; 2],
    line: usize,
    k: usize,
) -> usize {
    let plain = match (is_transposed, width / 2) {
        (false, 8) => line % 8 * 8 + line / 8 * stride + k % 8 + k / 8 * leading,
        (false, row) => line % 8 * row + line / 8 * stride + k,
        (true, 8) => line % 8 + line / 8 * stride + k % 8 * 8 + k / 8 * leading,
        (true, row) => line % row + line / row * leading + k % 8 * row + k / 8 * stride,
    };
    let (cell, row_of_cells) = (plain / 8, plain / 64);
    (cell ^ (row_of_cells % (width / 16))) * 8 + plain % 8
}

#[test]
fn a_warpgroup_finds_its_matrices_under_every_swizzle() {
    let (half, float, random) = (Type("f16"), Type("f32"), &mut fastrand::Rng::with_seed(9));
    let cubin = fixture("arithmetic/groups.sm_90a.cubin");
    let sums: Layout = &|thread, i| {
        let (row, column) = sum_layout(thread % 32, i % 4);
        (thread / 32 * 16 + row, i / 4 * 8 + column)
    };
    for kernel in ["both_shared", "transposed_and_negated", "from_registers"] {
        for (swizzle, width) in [16, 128, 64, 32].into_iter().enumerate() {
            let (is_transposed, accumulates) = (kernel.starts_with("transposed"), swizzle != 1);
            let strides = if is_transposed && width != 16 { [1024, 512] } else { [128, 512] };
            let [mut a, b, c] = [64, 16, 64].map(|rows| random_matrix(random, half, rows, 16));
            let (mut image, mut before, mut after) = (vec![0; 16384], vec![0; 4096], vec![0; 4096]);
            let mut place = |start: usize, matrix: &Matrix| {
                for (line, k) in (0..16 * matrix.len()).map(|n| (n / 16, n % 16)) {
                    let at = start + in_shared(is_transposed, width, strides, line, k);
                    half.put(&mut image, at, half.encode(matrix[line][k]));
                }
                let [start, leading, stride] =
                    [start, strides[0], strides[1]].map(|own| own as u64 / 8);
                Argument::from((swizzle as u64) << 62 | stride << 32 | leading << 16 | start)
            };
            let second = place(4096, &b);
            let first = if kernel == "from_registers" { 0u64.into() } else { place(0, &a) };
            if kernel == "from_registers" {
                deal(&mut image[..2048], [0, 16], half, &a, &|thread, i| {
                    let (row, k) = factor_layout(half, 16)(thread % 32, i);
                    (thread / 32 * 16 + row, k)
                });
            }
            a.iter_mut().flatten().filter(|_| is_transposed).for_each(|own| *own = -*own);
            deal(&mut before, [0, 32], float, &c, sums);
            let c = if accumulates { c } else { vec![vec![0; 16]; 64] };
            deal(&mut after, [0, 32], float, &product(&a, &b, &c), sums);
            let [image, before] = [&image, &before].map(|bytes| buffer(bytes));
            let args = vec![image, first, second, i32::from(accumulates).into(), before];
            let outcome = run(&cubin, &Launch::new(kernel, 1, 128, args));
            assert!(outcome.buffers[1].bytes == after, "{kernel}, {width}");
        }
    }
}
