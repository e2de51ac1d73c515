//! Trials of single instructions on random bits: MUFU, conversions, corners and tensor cores.
//!
//! `cubins/arithmetic` has the kernels, and says how each takes its operands.

use super::error::Result;
use super::generate::random::Random;
use super::trials::Trial;
use crate::cubin::Cubin;
use crate::isa::Arch;
use crate::launch::{Argument, Launch};

/// By the number of the architecture, in ascending order.
type Builds = &'static [(u16, &'static [u8])];

macro_rules! builds {
    ($name:literal: $($number:literal $($suffix:ident)?),*) => {
        &[$(($number, include_bytes!(concat!(
            "../../cubins/arithmetic/", $name, ".sm_", $number, $(stringify!($suffix),)? ".cubin"
        )))),*]
    };
}

const SCALARS: Builds = builds!("scalars": 70, 80, 90, 100, 120);
const PRODUCTS: Builds = builds!("products": 70, 75, 80, 89, 90, 100, 120);
const GROUPS: Builds = builds!("groups": 90 a);

const SCALAR_THREADS: u32 = 1024;
/// Warps, each with a product of its own.
const WARPS: u32 = 6;

pub(super) fn trials(arch: Arch) -> Result<Vec<Trial>> {
    let (mut trials, mut random) = (Vec::new(), Random::new(0));
    type Maker<T> = fn(&str, usize, &mut Random) -> T;
    let kinds: [(_, Maker<_>); 3] = [(SCALARS, scalar), (PRODUCTS, product), (GROUPS, group)];
    for (builds, launches) in kinds {
        let fits = |number| number <= arch.number() && number / 10 == arch.number() / 10;
        let Some(&(_, cubin)) = builds.iter().rfind(|&&(number, _)| fits(number)) else { continue };
        for kernel in Cubin::parse(cubin)?.code().iter().filter(|code| code.is_kernel) {
            let launches: Vec<_> = launches(kernel.name, kernel.parameters.len(), &mut random);
            for (name, launch) in launches {
                trials.push(Trial { name, cubin: cubin.to_vec(), launch, is_split: false });
            }
        }
    }
    Ok(trials)
}

fn zeros(words: u32) -> Argument {
    vec![0u32; words as usize].as_slice().into()
}

/// Bits that read, in the formats that the kernels take, as anything at all, as ordinary numbers, as
/// NaNs, and as numbers whose products lie at the least normal one.
fn operands(random: &mut Random) -> [u64; 3] {
    const AROUND_ONE: [u64; 2] = [0x3f7f_fffc_3f7f_fffc, 0x3bfc_3bfc_3bfc_3bfc];
    const LEAST_NORMAL: [u64; 2] = [0x0080_0000_0080_0000, 0x0400_0400_0400_0400];
    const BELOW_LEAST_FLOAT: u64 = 0x380f_ffff_c000_0000;
    let [a, b, c] = [(); 3].map(|()| random.bits());
    match random.below(8) as usize {
        format @ (0 | 1) => [AROUND_ONE[format] + a % 8, LEAST_NORMAL[format] + b % 4, c & 1 << 31],
        2 => [BELOW_LEAST_FLOAT | a >> 34, b, c],
        3 => [a, b, c].map(|bits| bits | random.pick(&[0, 0x7ff0_0000_7f80_7c00])),
        4 => [a, b, c],
        _ => [a, b, c].map(|bits| (bits & 0x87ff_ffff_87ff_8fff) + 0x3c00_0000_3c00_3800),
    }
}

fn scalar(kernel: &str, _: usize, random: &mut Random) -> Vec<(String, Launch)> {
    let inputs = Vec::from_iter((0..SCALAR_THREADS).flat_map(|_| operands(random)));
    let args = vec![inputs.as_slice().into(), zeros(2 * SCALAR_THREADS)];
    vec![(kernel.to_owned(), Launch::new(kernel, SCALAR_THREADS / 256, 256, args))]
}

/// One warp in three has any bits. The others have halves, or bytes, whose sums stay finite.
fn factors(random: &mut Random, words_of_warp: u32) -> Vec<u32> {
    let word = |n: u32| match (random.bits() as u32, n / words_of_warp % 3) {
        (bits, 0) => bits & 0xbfff_bfff | 0x3000_3000,
        (bits, 1) => bits & 0xbfbf_bfbf,
        (bits, _) => bits,
    };
    (0..WARPS * words_of_warp).map(word).collect()
}

fn product(kernel: &str, parameters: usize, random: &mut Random) -> Vec<(String, Launch)> {
    const TILE_WORDS: u32 = 256;
    const THREAD_WORDS: u32 = 36;
    const INDICES: usize = 32;
    let mut args = Vec::new();
    if parameters == 4 {
        args.extend([(); 3].map(|()| factors(random, TILE_WORDS).as_slice().into()));
    } else {
        let pairs: &[u32] =
            if kernel.contains("tf32") { &[0x4, 0xe] } else { &[0x4, 0x8, 0x9, 0xc, 0xd, 0xe] };
        let mut words = factors(random, 32 * THREAD_WORDS);
        for thread in words.chunks_mut(THREAD_WORDS as usize) {
            thread[INDICES] = (0..8).fold(0, |indices, _| indices << 4 | random.pick(pairs));
        }
        args.push(words.as_slice().into());
    }
    args.push(zeros(WARPS * TILE_WORDS));
    vec![(format!("matrix-{kernel}"), Launch::new(kernel, WARPS, 32, args))]
}

fn group(kernel: &str, _: usize, random: &mut Random) -> Vec<(String, Launch)> {
    const STRIDES: u64 = (1024 >> 4) << 32 | (2048 >> 4) << 16;
    let with_swizzle = |swizzle: u64| {
        let mut finite = |count| {
            let words = (0..count).map(|_| random.bits() as u32 & 0xbfff_bfff | 0x3000_3000);
            Argument::from(Vec::from_iter(words).as_slice())
        };
        let [a, b] = [0, 4096 >> 4].map(|start| (swizzle << 62 | STRIDES | start).into());
        let args = vec![finite(4096), a, b, (swizzle as i32).into(), finite(8 * 128)];
        (format!("group-{kernel}-{swizzle}"), Launch::new(kernel, 1, 128, args))
    };
    (0..4).map(with_swizzle).collect()
}
