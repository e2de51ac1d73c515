//! Programs whose blocks run together, or whose kernels launch kernels.

use super::*;
use crate::files::fixture;

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_cooperative_program_prints_what_its_model_does_and_is_bisected_to_its_line() {
    let shop = Workshop::new();
    for arch in ["sm_70", "sm_120"] {
        let flags = format!("-arch={arch} -lineinfo -Xcompiler=-ffp-contract=off");
        shop.sh(&format!("nvcc {flags} $C/programs/membrane_grid.cu -o app"));
        for (flag, variant) in [("--fused", "fused"), ("", "split")] {
            let expected = text(&fixture(&format!("programs/membrane_grid.{variant}.txt")));
            assert_eq!(shop.sh(&format!("unfuse run --device cpu {flag} -- ./app")), expected);
        }
        assert_eq!(lines(&shop.report("unfuse bisect --device cpu --json -- ./app", 0)), [21]);
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_kernel_uses_the_device_runtime_and_its_child_is_split() {
    let shop = Workshop::new();
    for arch in ["sm_75", "sm_120"] {
        shop.sh(&format!("nvcc -arch={arch} -lineinfo -rdc=true $T/nested.cu -o app -lcudadevrt"));
        let [fused, split] = ["--fused", ""]
            .map(|flag| shop.sh(&format!("unfuse run --device cpu {flag} -- ./app")));
        assert_eq!(fused, "0x1p-24 0x0p+0 0x1p-24, errors 0 9 0 0\n");
        assert_eq!(split, "0x0p+0 0x0p+0 0x0p+0, errors 0 9 0 0\n");
        assert_eq!(lines(&shop.report("unfuse bisect --device cpu --json -- ./app", 0)), [5]);
    }
}

/// The limits are those of the CUDA programming guide's table of compute capabilities, and of
/// `cuda_occupancy.h`.
#[test]
#[ignore = "needs the CUDA toolkit"]
fn each_gpu_with_clusters_is_presented_and_takes_their_size_from_the_launch() {
    let shop = Workshop::new();
    let targets = [90, 100, 120].map(|sm| format!("-gencode arch=compute_{sm},code=sm_{sm}"));
    shop.sh(&format!("nvcc {} $T/clusters.cu -o app", targets.join(" ")));
    for (flag, gpu) in [
        ("", "9.0 2048 32 228"),
        ("--arch sm_100", "10.0 2048 32 228"),
        ("--arch sm_121", "12.1 1536 24 100"),
    ] {
        let printed = shop.sh(&format!("unfuse run --device cpu --fused {flag} -- ./app"));
        assert_eq!(printed, format!("{gpu}: 10 20 0 40 50 30 0 10 20 30 40 50"));
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_tensor_map_from_the_driver_leads_to_its_box() {
    let shop = Workshop::new();
    let stubs =
        "$(dirname $(find -L $(dirname $(which nvcc))/.. -path '*stubs/libcuda.so' | head -1))";
    shop.sh(&format!(
        "nvcc -gencode arch=compute_90a,code=sm_90a $T/tiles.cu -o app -L{stubs} -lcuda"
    ));
    assert_eq!(shop.sh("unfuse run --device cpu --fused -- ./app"), "1 0  28 29 0 0 34 35 0 0");
}
