//! The kernels of `cubins/emu/src`, against the same source compiled for the host.

use std::path::Path;
use std::process::Command;

use super::{ARCHS, BUDGET, own_fixture, read, zeros};
use crate::cubin::Cubin;
use crate::files::{self, fixture_path};
use crate::launch::{Argument, Buffer, Element, Emulator, Launch};

const BLOCK: u32 = 96;
const THREADS: usize = 2 * BLOCK as usize;
const SLOTS: usize = 96;

pub fn launch(kernel: &str, folder: &Path) -> Launch {
    let inputs = Buffer::new(Element::U32, files::read(&folder.join("inputs.bin"))).unwrap();
    let args = vec![Argument::Buffer(inputs), zeros(2 * SLOTS * THREADS)];
    Launch { shared: 1024, ..Launch::new(kernel, 2, BLOCK, args) }
}

fn digest(results: &[u64]) -> String {
    let mix = |digest: u64, result: &u64| {
        (digest ^ result).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    };
    format!("{:x}", results.iter().fold(0, mix) >> 32)
}

/// What is wrong with each kernel of the cubin, given the host's record in `folder`.
fn differences(cubin: &[u8], folder: &Path) -> Vec<String> {
    let record = std::fs::read_to_string(folder.join("digests.txt")).unwrap();
    let parsed = Cubin::parse(cubin).unwrap();
    let kernels = parsed.code().iter().filter(|code| code.is_kernel);
    let check = |name: &str| {
        let line =
            record.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap();
        let outcome = launch(name, folder)
            .run(&Emulator::default().with_budget(BUDGET), cubin)
            .map_err(|error| error.to_string())?;
        let results = read(&outcome.buffers[1], u64::from_le_bytes);
        let slots = results.chunks(THREADS).map(digest).zip(line.split(' ')).enumerate();
        let wrong: Vec<_> =
            slots.filter(|(_, (ours, host))| ours != host).map(|(slot, _)| slot).collect();
        if wrong.is_empty() { Ok(()) } else { Err(format!("{name}: results {wrong:?} differ")) }
    };
    kernels
        .filter_map(|code| check(code.name).err())
        .map(|wrong| format!("{}: {wrong}", parsed.arch()))
        .collect()
}

#[test]
fn ordinary_kernels_give_the_bits_that_the_host_does() {
    let wrong =
        ARCHS.map(|arch| differences(&own_fixture("probes", arch), &fixture_path("emu"))).concat();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn separately_compiled_code_runs_before_and_after_linking() {
    for name in ["probes.object", "probes.linked"] {
        let wrong = ["sm_70", "sm_90"]
            .map(|arch| differences(&own_fixture(name, arch), &fixture_path("emu")))
            .concat();
        assert!(wrong.is_empty(), "{name}: {wrong:#?}");
    }
}

#[test]
#[ignore = "needs nvcc and a C++20 compiler"]
fn slow_other_targets_flags_and_inputs_give_the_bits_that_the_host_does() {
    let builds = [
        ("", "sm_75 sm_86 sm_89"),
        ("-G", "sm_70 sm_75"),
        ("-rdc=true", "sm_80 sm_90"),
        ("-Xptxas -O1 -maxrregcount 24", "sm_75 sm_90"),
    ];
    let mut wrong = Vec::new();
    for (seed, (flags, archs)) in (2..).zip(builds) {
        let folder = tempfile::tempdir().unwrap();
        let mut build = Command::new(fixture_path("emu/build"));
        build.arg(folder.path()).arg(seed.to_string()).arg(flags).args(archs.split(' '));
        assert!(build.status().unwrap().success());
        for arch in archs.split(' ') {
            let cubin = files::read(&folder.path().join(format!("probes.{arch}.cubin")));
            wrong.extend(
                differences(&cubin, folder.path()).iter().map(|wrong| format!("{flags} {wrong}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn asynchronous_copies_arrive_with_their_zeros() {
    let (input, table): (Vec<i32>, _) = ((1..=256).collect(), [1000, 2000, 3000, 4000]);
    let expected = (0..64).flat_map(|t: usize| {
        let from = &input[4 * (63 - t)..];
        [from[0] + table[t % 4], from[1], from[2], if t.is_multiple_of(2) { from[3] } else { 0 }]
    });
    let by_value = Argument::Value(table.map(i32::to_le_bytes).concat().into());
    let launch = Launch::new("staged", 1, 64, vec![input.as_slice().into(), zeros(256), by_value]);
    for arch in ["sm_80", "sm_90"] {
        let outcome = super::run(&own_fixture("asynchronous", arch), &launch);
        assert_eq!(
            read(&outcome.buffers[1], i32::from_le_bytes),
            expected.clone().collect::<Vec<_>>()
        );
    }
}
