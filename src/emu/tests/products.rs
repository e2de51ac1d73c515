//! Tensor cores through `wmma`, where the compiler decides which lane holds what.

use super::{run, zeros};
use crate::cubin::Cubin;
use crate::emu::number::{Format, Rounding};
use crate::files::{fixture, recorded};
use crate::launch::{Argument, Buffer, Element, Launch};

const ARCHS: [&str; 7] = ["sm_70", "sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120"];
/// Of each array, for each block.
const TILE_BYTES: usize = 1024;

fn cubin(arch: &str) -> Vec<u8> {
    fixture(&format!("arithmetic/products.{arch}.cubin"))
}

/// Those of the architectures that have the kernel, with their cubins.
pub fn builds_of(kernel: &str) -> Vec<(&'static str, Vec<u8>)> {
    let has_it =
        |cubin: &[u8]| Cubin::parse(cubin).unwrap().code().iter().any(|own| own.name == kernel);
    let builds = ARCHS.into_iter().map(|arch| (arch, cubin(arch)));
    let builds = Vec::from_iter(builds.filter(|(_, cubin)| has_it(cubin)));
    assert!(!builds.is_empty(), "{kernel}");
    builds
}

/// A type as PTX names it.
#[derive(Clone, Copy)]
pub struct Type(pub &'static str);

impl Type {
    pub fn bits(self) -> usize {
        match self.0 {
            "e4m3" | "e5m2" => 8,
            name => name.trim_start_matches(char::is_alphabetic).parse().unwrap(),
        }
    }

    /// A whole number that the type holds, so small that every sum is exact.
    pub fn small(self, random: &mut fastrand::Rng) -> i64 {
        match self.0 {
            "b1" => random.i64(0..=1),
            "u4" => random.i64(0..16),
            "u8" => random.i64(0..256),
            "s8" => random.i64(-128..128),
            _ => random.i64(-7..=7),
        }
    }

    pub fn encode(self, value: i64) -> u64 {
        let float = |format: Format| u64::from(format.round(value as f64, Rounding::Nearest));
        match self.0 {
            "f16" => float(Format::F16),
            "bf16" => float(Format::BF16),
            "f32" | "tf32" => float(Format::F32),
            "f64" => (value as f64).to_bits(),
            "e5m2" => float(Format::F16) >> 8,
            "e4m3" if value == 0 => 0,
            "e4m3" => u64::from(value < 0) << 7 | ((float(Format::F16) >> 7 & 0xff) - (8 << 3)),
            _ => value as u64 & u64::MAX >> (64 - self.bits()),
        }
    }

    /// Into zeros.
    pub fn put(self, bytes: &mut [u8], index: usize, bits: u64) {
        let at = index * self.bits();
        let shifted = (bits << (at % 8)).to_le_bytes();
        let own = bytes[at / 8..].iter_mut().take(self.bits().div_ceil(8));
        own.zip(shifted).for_each(|(byte, new)| *byte |= new);
    }

    pub fn get(self, bytes: &[u8], index: usize) -> u64 {
        let size = self.bits() / 8;
        bytes[index * size..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }
}

pub fn buffer(bytes: &[u8]) -> Argument {
    Argument::Buffer(Buffer::new(Element::U8, bytes.to_vec()).unwrap())
}

fn multiply(cubin: &[u8], kernel: &str, arrays: &[Vec<u8>; 3]) -> Vec<u8> {
    let mut args = Vec::from_iter(arrays.iter().map(|bytes| buffer(bytes)));
    args.push(zeros(arrays[0].len() / 4));
    let launch = Launch::new(kernel, (arrays[0].len() / TILE_BYTES) as u32, 32, args);
    run(cubin, &launch).buffers.remove(3).bytes.into()
}

#[test]
fn every_tile_is_the_product_of_its_matrices() {
    let tiles = [
        ("f16_f32", [16, 16, 16]),
        ("f16_f16", [16, 16, 16]),
        ("f16_f32_cols", [32, 8, 16]),
        ("f16_f32_cols_staged", [32, 8, 16]),
        ("f16_f16_cols", [8, 32, 16]),
        ("bf16_f32", [16, 16, 16]),
        ("tf32_f32", [16, 16, 8]),
        ("f64_f64", [8, 8, 4]),
        ("s8_s32", [16, 16, 16]),
        ("u8_s32_cols", [16, 16, 16]),
        ("s4_s32", [8, 8, 32]),
        ("b1_s32", [8, 8, 128]),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for (kernel, [m, n, k]) in tiles {
        let [factor, sum] = [0, 1].map(|n| Type(kernel.split('_').nth(n).unwrap()));
        let [a, b, c] = [(factor, m * k), (factor, n * k), (sum, m * n)]
            .map(|(own, count)| Vec::from_iter((0..count).map(|_| own.small(&mut random))));
        let term = |row: usize, column: usize, at: usize| match kernel {
            "b1_s32" => a[row * k + at] ^ b[column * k + at],
            _ if kernel.contains("_cols") => a[at * m + row] * b[at * n + column],
            _ => a[row * k + at] * b[column * k + at],
        };
        let d = (0..m * n).map(|i| c[i] + (0..k).map(|at| term(i / n, i % n, at)).sum::<i64>());
        let array = |own: Type, values: &[i64]| {
            let mut bytes = vec![0; TILE_BYTES];
            values.iter().enumerate().for_each(|(n, &x)| own.put(&mut bytes, n, own.encode(x)));
            bytes
        };
        let arrays = [array(factor, &a), array(factor, &b), array(sum, &c)];
        let expected = array(sum, &Vec::from_iter(d));
        for (arch, cubin) in builds_of(kernel) {
            assert!(multiply(&cubin, kernel, &arrays) == expected, "{kernel} on {arch}");
        }
    }
}

/// Each row is a row of A, a column of B, c and d. They go on the diagonals of the tiles.
fn assert_dot_products(arch: &str, [factor, sum]: [&'static str; 2], rows: &[[&str; 4]]) {
    let (kernel, factor, sum) = (format!("{factor}_{sum}"), Type(factor), Type(sum));
    let number = |hex| u64::from_str_radix(hex, 16).unwrap();
    let mut arrays = [(); 3].map(|()| vec![0; rows.len().div_ceil(16) * TILE_BYTES]);
    let diagonal = |n: usize| n / 16 * TILE_BYTES * 8 / sum.bits() + n % 16 * 17;
    for (n, row) in rows.iter().enumerate() {
        for (array, line) in arrays.iter_mut().zip(&row[..2]) {
            let line_bytes = &mut array[n / 16 * TILE_BYTES + n % 16 * 32..];
            line.split(' ').enumerate().for_each(|(k, hex)| factor.put(line_bytes, k, number(hex)));
        }
        sum.put(&mut arrays[2], diagonal(n), number(row[2]));
    }
    let results = multiply(&cubin(arch), &kernel, &arrays);
    for (n, row) in rows.iter().enumerate() {
        assert_eq!(sum.get(&results, diagonal(n)), number(row[3]), "{kernel} on {arch}: {row:?}");
    }
}

/// By Faizan A. Khattak and Mantas Mikaitis; see `docs/NOTICES.txt`.
#[test]
fn a_product_from_each_generation_has_its_recorded_bits() {
    let four = ["3bd5 3c3e b534 3df8", "38ca b935 36bf 34ec"];
    assert_dot_products("sm_70", ["f16", "f32"], &[[four[0], four[1], "3f7f418c", "3f9b7dec"]]);
    assert_dot_products("sm_70", ["f16", "f16"], &[[four[0], four[1], "3bfa", "3cdc"]]);
    let eight =
        ["3f7a 3f87 bea6 3fbf bf3d 3ead 3f80 3fe8", "3f19 bf26 3ed7 3e9d bff3 3ef2 bfc1 bf90"];
    assert_dot_products("sm_80", ["bf16", "f32"], &[[eight[0], eight[1], "3e8e06ad", "bfbe56d5"]]);
    let wide = ["3f7aa000 3f87c000 bea68000 3fbf0000", "3f194000 bf26a000 3ed7e000 3e9d8000"];
    assert_dot_products("sm_90", ["tf32", "f32"], &[[wide[0], wide[1], "3f795773", "3f9888df"]]);
}

/// Worked out from the rules: 1, plus products of 2^-24 or 2^-25.
#[test]
fn generations_differ_in_the_bits_that_they_keep_and_in_their_groups() {
    let [all, half, apart] =
        ["0c00 ".repeat(16), "0800 ".repeat(16), "0c00 0 0 0 0 0 0 0 ".repeat(2)];
    let generations = [
        ("sm_70", ["3f800000", "3f800000", "3f800000"]),
        ("sm_75", ["3f800008", "3f800000", "3f800000"]),
        ("sm_80", ["3f800008", "3f800000", "3f800000"]),
        ("sm_90", ["3f800008", "3f800004", "3f800001"]),
        ("sm_120", ["3f800008", "3f800004", "3f800001"]),
    ];
    for (arch, sums) in generations {
        let rows = [&all, &half, &apart].into_iter().zip(sums);
        let mut rows = Vec::from_iter(rows.map(|(b, d)| [all.trim(), b.trim(), "3f800000", d]));
        // Infinity times zero, opposite infinities, zeros of one sign, and a subnormal product.
        rows.push(["7c00", "0", "0", "7fffffff"]);
        rows.push(["7c00", "bc00", "7f800000", "7fffffff"]);
        rows.push(["8000", "0", "80000000", "0"]);
        rows.push(["0001", "8001", "0", "a7800000"]);
        assert_dot_products(arch, ["f16", "f32"], &rows);
    }
}

#[test]
#[ignore = "needs UNFUSE_RECORDED"]
fn every_recorded_product_has_its_bits() {
    let types = [["f16", "f32"], ["f16", "f16"], ["bf16", "f32"], ["tf32", "f32"]];
    for (gpu, arch, count) in [("V100", "sm_70", 2), ("A100", "sm_80", 4), ("H100", "sm_90", 4)] {
        for &[factor, sum] in &types[..count] {
            let rows = recorded(&format!("tensor-{gpu}-{factor}-{sum}.tsv"));
            let rows = Vec::from_iter(rows.iter().map(|row| [0, 1, 2, 3].map(|n| row[n].as_str())));
            assert!(rows.len() >= 1000);
            assert_dot_products(arch, [factor, sum], &rows);
        }
    }
}
