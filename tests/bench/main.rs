//! Measures the tool, the code that it writes and the emulator, each beside a peer.
//!
//! `cargo bench` runs all parts and `cargo bench -- PART...` some. `docs/performance.md` says what
//! they need, and holds the figures.

mod cycles;
mod emulator;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../it/files.rs"]
mod files;
mod kernels;
mod launches;
mod measure;
mod programs;
mod scaling;
mod startup;
mod tool;
mod truth;
mod workloads;

const PARTS: &[(&str, fn())] = &[
    ("tool", tool::beside_nvdisasm),
    ("scaling", scaling::at_ten_times_the_size),
    ("kernels", kernels::beside_a_recompile),
    ("library", kernels::cost_in_a_library),
    ("emulator", emulator::beside_native_code),
    ("workloads", workloads::beside_their_native_builds),
    ("programs", programs::beside_their_native_builds),
    ("truth", truth::beside_a_plain_run),
    ("launches", launches::beside_a_socket),
    ("startup", startup::beside_a_fused_run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = Vec::from_iter(PARTS.iter().map(|&(name, _)| name));
    assert!(wanted.iter().all(|word| names.contains(&&**word)), "the parts are {names:?}");
    for &(name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            part();
        }
    }
}
