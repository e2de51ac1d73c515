//! Single instructions, through the kernels of `cubins/arithmetic/scalars.cu`.

use std::collections::BTreeMap;

use super::{read, run, zeros};
use crate::cubin::Cubin;
use crate::files::{fixture, recorded};
use crate::launch::Launch;

const ARCHS: [&str; 5] = ["sm_70", "sm_80", "sm_90", "sm_100", "sm_120"];

/// Each row is a PTX instruction, its operands and its result. It runs on every architecture that
/// has the instruction, and on one at least. Gives the number of results.
fn assert_results<'a>(rows: impl IntoIterator<Item = [&'a str; 3]>) -> usize {
    let number = |hex| u64::from_str_radix(hex, 16).unwrap();
    let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
    for [instruction, operands, result] in rows {
        let operands = operands.split(' ').map(number).chain([0, 0]).take(3);
        let cases = by_kernel.entry(instruction.replace('.', "_")).or_default();
        cases.push((Vec::from_iter(operands), number(result)));
    }
    let cubins = ARCHS.map(|arch| fixture(&format!("arithmetic/scalars.{arch}.cubin")));
    let (mut count, mut wrong) = (0, Vec::new());
    for (kernel, cases) in &by_kernel {
        let has_it =
            |cubin| Cubin::parse(cubin).unwrap().code().iter().any(|own| own.name == kernel);
        assert!(cubins.iter().any(|cubin| has_it(cubin)), "{kernel}");
        let blocks = cases.len().div_ceil(32);
        let mut inputs = Vec::from_iter(cases.iter().flat_map(|(operands, _)| operands.clone()));
        inputs.resize(3 * 32 * blocks, 0);
        let args = vec![inputs.as_slice().into(), zeros(2 * 32 * blocks)];
        let launch = Launch::new(kernel, blocks as u32, 32, args);
        for (arch, cubin) in ARCHS.iter().zip(&cubins).filter(|(_, cubin)| has_it(cubin)) {
            let results = read(&run(cubin, &launch).buffers[1], u64::from_le_bytes);
            for ((operands, expected), ours) in cases.iter().zip(results) {
                count += 1;
                if ours != *expected {
                    wrong.push(format!("{arch} {kernel} {operands:x?}: {ours:x} for {expected:x}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{} of {count}: {:#?}", wrong.len(), &wrong[..wrong.len().min(20)]);
    count
}

/// As Knarf04/warplens reports of an RTX 3080 Ti and a B200.
#[test]
fn flushing_and_nans_follow_the_measured_rules() {
    assert_results([
        ["mul.rn.ftz.f32", "bf7fffff 00800000", "80000000"],
        ["mul.rn.ftz.f32", "00800001 3f7ffffe", "00800000"],
        ["mul.rp.ftz.f32", "3f7fffff 00800000", "00000000"],
        ["fma.rn.ftz.f32", "3f7fffff 00800000 0", "00000000"],
        ["fma.rn.ftz.f32", "7f000000 0 00800000", "00800000"],
        ["cvt.rn.ftz.f32.f64", "380fffffefffffff", "0"],
        ["cvt.rn.ftz.f32.f64", "380ffffff0000000", "00800000"],
        ["add.rn.f64", "7ff80000000000aa 7ff40000000000cc", "7ffc0000000000cc"],
        ["sub.rn.f64", "3ff0000000000000 7ff80000000000aa", "7ff80000000000aa"],
        ["fma.rn.f64", "7ff80000000000aa fff80000000000bb 7ff40000000000cc", "fff80000000000bb"],
        ["fma.rn.f64", "7ff80000000000aa 3ff0000000000000 7ff40000000000cc", "7ffc0000000000cc"],
        ["cvt.rn.f16.f64", "fffaa00000000001", "fea8"],
        ["cvt.f64.f16", "7c01", "7ff8040000000000"],
        ["cvt.ftz.f64.f32", "ffc12345", "7fffffffe0000000"],
        ["cvt.rn.tf32.f32", "ff800001", "7fffe000"],
    ]);
}

/// Worked out from the PTX manual.
#[test]
fn packed_and_mixed_forms_mean_what_ptx_says() {
    assert_results([
        ["cvt.rn.tf32.f32", "3f803000", "3f804000"],
        ["cvt.rn.satfinite.f16x2.f32", "ff800000 3fc00000", "fbff3e00"],
        // 500 and -1.5
        ["cvt.rn.satfinite.e4m3x2.f32", "43fa0000 bfc00000", "7ebc"],
        ["cvt.rn.satfinite.relu.e5m2x2.f16x2", "7c00bc00", "7b00"],
        ["cvt.rn.f16x2.e4m3x2", "7e81", "5f009800"],
        ["min.xorsign.abs.f32", "c0000000 3f800000", "bf800000"],
        ["max.xorsign.abs.f16x2", "c0003c00 bc00c200", "4000c200"],
        ["max.max.f16x2", "3c004400 40004000 42003c00", "42004400"],
        ["min.f32", "40000000 7fc00000 3f800000", "3f800000"],
        // (2, 3) * (4, 5) + (1, -1)
        ["fma.rn.f32x2", "4040000040000000 40a0000040800000 bf8000003f800000", "4160000041100000"],
        ["swap.mul.rn.f32x2", "4040000040000000 40a0000040800000", "c120000041400000"],
        ["fma.rn.f32.f16", "3c01 3c01 3f800000", "40002004"],
    ]);
}

#[test]
#[ignore = "needs UNFUSE_RECORDED"]
fn special_functions_and_corners_give_the_recorded_bits() {
    for (table, least) in [("mufu.tsv", 2262), ("corners.tsv", 166), ("mufu-model.tsv", 24000)] {
        let rows = recorded(table);
        let count = assert_results(rows.iter().map(|row| [0, 1, 2].map(|n| row[n].as_str())));
        println!("{table}: {count} results");
        assert!(count >= least, "{table}");
    }
}
