//! Whole kernels, with expected values from the host.

mod asynchronous;
mod contexts;
mod faults;
mod fragments;
mod maths;
pub mod models;
mod probes;
mod products;
mod rewriting;
mod rounding_twice;
mod runner;
mod scalars;
mod services;
mod teams;
mod textures;
mod wide;

pub use runner::Runner;

use crate::files::fixture;
use crate::launch::{Argument, Compiling, Emulator, Launch, Outcome, Output};

pub const ARCHS: [&str; 3] = ["sm_70", "sm_80", "sm_90"];
/// These have only some of the fixtures.
const BLACKWELL: [&str; 2] = ["sm_100", "sm_120"];
/// Ample, yet a mistake that loops for ever fails soon.
const BUDGET: u64 = 2_000_000;

fn own_fixture(name: &str, arch: &str) -> Vec<u8> {
    fixture(&format!("emu/{name}.{arch}.cubin"))
}

/// Interpreted, compiled and shadowed, which must agree.
fn run(cubin: &[u8], launch: &Launch) -> Outcome {
    let [interpreted, compiled] = [Compiling::Never, Compiling::Always].map(|when| {
        let emulator = Emulator::default().with_budget(BUDGET).with_compiling(when);
        launch.run(&emulator, cubin).unwrap_or_else(|error| panic!("{error}"))
    });
    assert!(compiled.buffers == interpreted.buffers, "{}: compiled code differs", launch.kernel);
    let plain = Vec::from_iter(compiled.buffers.iter().map(|own| own.bytes.to_vec()));
    Runner::default().assert_shadows_change_nothing(cubin, launch, &plain);
    compiled
}

fn zeros(words: usize) -> Argument {
    vec![0u32; words].as_slice().into()
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(bytes)
}

fn read<T, const N: usize>(output: &Output, from_le_bytes: fn([u8; N]) -> T) -> Vec<T> {
    output.bytes.as_chunks().0.iter().map(|&bytes| from_le_bytes(bytes)).collect()
}
