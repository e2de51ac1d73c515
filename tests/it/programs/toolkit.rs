//! Programs that nvcc builds.

use super::*;
use crate::files::fixture;

/// Of `cubins/programs`, each with the line that changes its output.
const PROGRAMS: [(&str, u64); 6] = [
    ("attention_scale", 36),
    ("complex_power", 25),
    ("mhd_transverse", 19),
    ("printf_minor", 19),
    ("rope_half2", 18),
    ("texture_warp", 15),
];

fn assert_prints(shop: &Workshop, name: &str, device: &str, command: &str) {
    for (flag, variant) in [("--fused", "fused"), ("", "split")] {
        let printed = shop.sh(&format!("unfuse run --device {device} {flag} -- {command}"));
        assert_eq!(printed, text(&fixture(&format!("programs/{name}.{variant}.txt"))), "{command}");
    }
}

pub(super) fn assert_programs_match_their_models(flags: &str, device: &str) {
    let shop = Workshop::new();
    for (name, line) in PROGRAMS {
        shop.sh(&format!("nvcc {flags} -lineinfo $C/programs/{name}.cu -o app"));
        assert_prints(&shop, name, device, "./app");
        let found = shop.report(&format!("unfuse bisect --device {device} --json -- ./app"), 0);
        assert_eq!(lines(&found), [line], "{name}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn programs_print_what_their_models_do_and_are_bisected_to_their_lines() {
    assert_programs_match_their_models("-arch=sm_80", "cpu");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_program_is_served_however_it_was_built() {
    let shop = Workshop::new();
    shop.write("host.c", "#include <dlfcn.h>\nint main() { return ((int (*)())dlsym(dlopen(\"./app.so\", 2), \"main\"))(); }");
    let nvcc = "nvcc -arch=sm_75 $C/programs/mhd_transverse.cu";
    for (build, command) in [
        ("-cudart shared --default-stream per-thread -o app", "sh -c ./app"),
        ("-rdc=true -o app", "./app"),
        ("-shared -Xcompiler -fPIC -o app.so; cc host.c -o app -ldl", "./app"),
    ] {
        shop.sh(&format!("{nvcc} {build}"));
        assert_prints(&shop, "mhd_transverse", "cpu", command);
    }
    shop.sh("nvcc -arch=sm_80 -G $C/programs/printf_minor.cu -o app");
    let printed = shop.sh("unfuse run --device cpu -- ./app");
    assert_eq!(printed, text(&fixture("programs/printf_minor.split.txt")));

    shop.fails("strip app; unfuse run --device cpu -- ./app", 3, "stripped of its symbols");
    shop.sh("nvcc -arch=compute_80 -code=compute_80 $C/programs/printf_minor.cu -o app");
    shop.fails("unfuse run --device cpu -- ./app", 3, "it holds sm_80 PTX");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_runtime_behaves_as_it_is_documented() {
    let shop = Workshop::new();
    shop.sh("nvcc -arch=sm_80 $T/interface.cu -o app");
    let printed = shop.sh("unfuse run --device cpu -- ./app");
    assert_eq!(printed, "kernel 3  0.38 text\nhost function\ncallback\ndone\n");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn arrays_textures_and_surfaces_behave_as_they_are_documented() {
    let shop = Workshop::new();
    shop.sh("nvcc -arch=sm_80 $T/textures.cu -o app -lcuda");
    assert_eq!(shop.sh("unfuse run --device cpu -- ./app"), "done\n");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_failed_assertion_is_printed_and_is_a_result() {
    let shop = Workshop::new();
    shop.write(
        "app.cu",
        "#include <cassert>
         __global__ void check(float a, float square) { assert(a * a - square != 0); }
         int main() { check<<<1, 1>>>(1.1f, 1.1f * 1.1f); return cudaDeviceSynchronize() == cudaErrorAssert; }",
    );
    shop.sh("nvcc -arch=sm_80 -lineinfo app.cu -o app; unfuse run --device cpu --fused -- ./app");
    shop.fails(
        "unfuse run --device cpu -- ./app",
        1,
        "block: [0,0,0], thread: [0,0,0] Assertion `a * a - square != 0` failed.",
    );
    let found = shop.report("unfuse bisect --device cpu --json -- ./app", 0);
    assert!(
        lines(&found) == [2] && found["sets"][0]["effect"]["gravest"] == "fault_when_split",
        "{found}"
    );
}
