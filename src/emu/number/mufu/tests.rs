use super::Function::*;
use super::*;
use crate::emu::vectors::{Portable, widest};

fn of_short(function: Function, bits: u32, format: Format) -> u32 {
    function.of_shorts(Portable, [bits; LANES], format, 0)[0]
}

/// Recorded on an A100 by the contributors to hzX40000000/SFU-Sim; see `docs/NOTICES.txt`.
#[test]
fn the_bits_are_those_of_an_a100() {
    let floats = [
        (Exp2, 0xbf80_0000, 0x3f00_0000),
        (Exp2, 0x8000_0001, 0x3f80_0000),
        (Log2, 0x7f7f_ffff, 0x42ff_ffff),
        (Reciprocal, 0x7f7f_ffff, 0),
        (ReciprocalRoot, 0x7f7f_ffff, 0x1f80_0000),
        (ReciprocalRoot, 0x807f_ffff, 0xff80_0000),
        (Root, 0x7f7f_ffff, 0x5f7f_ffff),
        (Tanh, 0xbf80_0000, 0xbf42_f848),
        (Tanh, 0x8000_0001, 0x8000_0001),
        // One radian, in turns.
        (Sin, 0xbe22_f983, 0xbf57_6aa3),
        (Cos, 0xbe22_f983, 0x3f0a_5141),
    ];
    for (function, operand, recorded) in floats {
        let mut bits = [operand; LANES];
        function.of_floats(Portable, &mut bits);
        assert_eq!(bits[0], recorded, "{function:?} of {operand:#x}");
    }
    assert_eq!(of_short(Exp2, 0xcb02, Format::F16), 0x03f4);
    assert_eq!(of_short(Tanh, 0x3c00, Format::F16), 0x3a17);
    let (mut reciprocal, mut root) = ([0x4008_0000; LANES], [0x3ff8_0000; LANES]);
    high_reciprocals(Portable, &mut reciprocal);
    high_reciprocal_roots(Portable, &mut root);
    assert_eq!([reciprocal[0], root[0]], [0x3fd5_5555, 0x3fea_20bd]);
}

#[test]
fn a_lane_gets_the_same_bits_beside_ordinary_numbers_as_beside_a_nan() {
    let mut random = fastrand::Rng::with_seed(16);
    let units: [fn(&mut Row); 5] = [
        |words| widest!(|v| Reciprocal.of_floats(v, words)),
        |words| widest!(|v| ReciprocalRoot.of_floats(v, words)),
        |words| widest!(|v| Root.of_floats(v, words)),
        |words| widest!(|v| high_reciprocals(v, words)),
        |words| widest!(|v| high_reciprocal_roots(v, words)),
    ];
    for (top, unit) in (0..1 << 12).flat_map(|top| units.map(|unit| (top << 20, unit))) {
        let mut alone =
            row(|n| top | [0, 1, 0xf_ffff].get(n).copied().unwrap_or(random.u32(..1 << 20)));
        let mut beside = row(|n| if n == LANES - 1 { NAN } else { alone[n] });
        unit(&mut alone);
        unit(&mut beside);
        assert_eq!(alone[..LANES - 1], beside[..LANES - 1], "{top:#x}");
    }
}

/// FNV-1a, of whole values.
fn hash(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(0xcbf2_9ce4_8422_2325, |hash, value| (hash ^ value).wrapping_mul(0x100_0000_01b3))
}

/// The hashes were measured by pantheongpu/pantheonsim.
#[test]
fn every_half_gives_the_bits_of_an_rtx_3060_and_every_bfloat_those_of_an_h100() {
    let measured = [
        (Cos, [0xd4e0_7f6a_2042_4e19, 0x6049_fa64_06b1_549d]),
        (Sin, [0x5c64_dfb7_7438_75d9, 0x06d4_1295_f0c5_8821]),
        (Exp2, [0x8072_9ac6_ad55_e21a, 0x7080_9a4d_ea78_138a]),
        (Log2, [0xacf7_4aab_00f3_69cf, 0x0a38_92af_2650_f0ba]),
        (Reciprocal, [0x5a24_fdaf_ed69_ae8d, 0xc08e_87cd_dd0a_dd75]),
        (ReciprocalRoot, [0x0400_8105_51c2_7c79, 0x4af5_94bb_4efa_2218]),
        (Root, [0xfbed_d9f4_242a_aa89, 0xbfc8_19af_4e17_44a9]),
        (Tanh, [0xad1f_2540_8717_7b9d, 0x0483_e974_75bf_5a09]),
    ];
    for (function, hashes) in measured {
        let of_all = |format| {
            let rows = (0..=0xffff).step_by(LANES).map(|start| row(|n| start + n as u32));
            let results = rows.flat_map(|bits| widest!(|v| function.of_shorts(v, bits, format, 0)));
            hash(results.map(u64::from))
        };
        assert_eq!([Format::F16, Format::BF16].map(of_all), hashes, "{function:?}");
    }
}

const CHUNK: usize = 4096;

/// Of the hashes of each chunk of results, over all operands.
fn hash_of_all(unit: impl Fn(&mut Row)) -> u64 {
    hash((0..=u32::MAX).step_by(CHUNK).map(|start| {
        let mut words: [u32; CHUNK] = std::array::from_fn(|n| start + n as u32);
        words.as_chunks_mut().0.iter_mut().for_each(&unit);
        hash(words.iter().map(|&word| word.into()))
    }))
}

/// The hashes were measured on an RTX 3060 and an H100 by pantheongpu/pantheonsim.
#[test]
#[ignore = "takes minutes in a release build"]
fn slow_every_operand_gives_the_bits_of_an_rtx_3060_and_an_h100() {
    let floats = [
        (Reciprocal, 0x3fcc_d12a_3fc4_1ce5),
        (ReciprocalRoot, 0xfe02_3d88_8bdc_1a43),
        (Root, 0x5d36_324e_dbed_1273),
        (Exp2, 0xf1fd_e09a_33fa_9392),
        (Log2, 0x393b_0167_387a_8835),
        (Tanh, 0x9015_7476_acce_30e5),
        (Sin, 0xe230_affa_e6cf_0bfd),
        (Cos, 0xc381_5519_b086_b6cd),
    ];
    let is_wrong = |&(function, measured): &(Function, u64)| {
        hash_of_all(|words| widest!(|v| function.of_floats(v, words))) != measured
    };
    let wrong = Vec::from_iter(floats.into_iter().filter(is_wrong));
    let high_words = [
        hash_of_all(|words| widest!(|v| high_reciprocals(v, words))),
        hash_of_all(|words| widest!(|v| high_reciprocal_roots(v, words))),
    ];
    assert_eq!((wrong, high_words), (vec![], [0x8ba0_9192_dc17_0845, 0xad59_52d2_f20c_571c]));
}
