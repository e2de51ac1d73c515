//! Kernels of shapes that the signatures were not learnt from, held against the compiler: its line
//! tables tell the user's sites, and what `-fmad=false` leaves fused is what must be kept.

use std::process::Command;

use super::by_kernel;
use crate::files::{fixture_path, read};

/// `source` is in `cubins/math`, and `shape` is for `probes.cu`.
fn compile(source: &str, shape: &str, arch: &str, flag: &str) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().unwrap();
    let status = Command::new("nvcc")
        .args(["-w", "-Wno-deprecated-gpu-targets", "-cubin", "-arch", arch, flag])
        .arg(format!("-DSHAPE={shape}"))
        .arg(fixture_path("math").join(source))
        .arg("-o")
        .arg(output.path())
        .status();
    assert!(status.expect("nvcc is on PATH").success());
    read(output.path())
}

fn check(source: &str, shape: &str, arch: &str) {
    let kernels = by_kernel(&compile(source, shape, arch, "-lineinfo"));
    let oracle = by_kernel(&compile(source, shape, arch, "-fmad=false"));
    assert!(oracle.len() > 50);
    let mut faults = Vec::new();
    for (kernel, sites) in &kernels {
        let kept: Vec<_> = sites.iter().filter(|site| site.math.is_some()).collect();
        let needed = oracle.get(kernel).map_or(0, Vec::len);
        if kept.len() < needed {
            faults.push(format!("{}: {} kept of {needed}", kernel.0, kept.len()));
        }
        let own = kept.iter().filter(|site| {
            site.file
                .as_ref()
                .is_some_and(|f| f.ends_with("/user.h") || f.ends_with("/user_formulas.cu"))
        });
        faults.extend(own.map(|site| format!("{} is the user's", site.id)));
    }
    let unrecognised = oracle.values().flatten().filter(|site| site.math.is_none());
    faults.extend(unrecognised.map(|site| format!("{} is missed under -fmad=false", site.id)));
    assert!(faults.is_empty(), "{source} {shape} for {arch}:\n{}", faults.join("\n"));
}

#[test]
#[ignore = "needs nvcc"]
fn the_user_s_arithmetic_on_argument_and_result_is_split() {
    check("probes.cu", "argument", "sm_80");
}

#[test]
#[ignore = "needs nvcc"]
fn formulas_that_resemble_the_library_are_split() {
    check("user_formulas.cu", "", "sm_90");
}

#[test]
#[ignore = "needs nvcc 12"]
fn slow_every_shape_agrees_with_the_compiler() {
    for shape in ["plain", "argument", "sums", "uses", "uniform", "loop", "guarded"] {
        for arch in ["sm_70", "sm_90"] {
            check("probes.cu", shape, arch);
        }
    }
}
