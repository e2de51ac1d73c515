//! The kernels of `cubins/emu/src`, against the same source compiled for the host.

use std::path::Path;
use std::process::Command;

use super::{ARCHS, BLACKWELL, Runner, own_fixture, zeros};
use crate::cubin::Cubin;
use crate::files::{self, fixture_path};
use crate::launch::{Argument, Buffer, Element, Launch};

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
        let buffers = Runner::default().run(cubin, &launch(name, folder));
        let results: Vec<u64> = bytemuck::pod_collect_to_vec(&buffers[1]);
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
    let check = |arch: &&str| differences(&own_fixture("probes", arch), &fixture_path("emu"));
    let wrong = Vec::from_iter(ARCHS.iter().chain(&BLACKWELL).flat_map(check));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn separately_compiled_code_runs_before_and_after_linking() {
    for name in ["probes.object", "probes.linked"] {
        let wrong = ["sm_70", "sm_90", "sm_120"]
            .map(|arch| differences(&own_fixture(name, arch), &fixture_path("emu")))
            .concat();
        assert!(wrong.is_empty(), "{name}: {wrong:#?}");
    }
}

#[test]
#[ignore = "needs nvcc and a C++20 compiler"]
fn slow_other_targets_flags_and_inputs_give_the_bits_that_the_host_does() {
    let builds = [
        ("", "sm_75 sm_86 sm_89 sm_103"),
        ("-G", "sm_70 sm_75 sm_80 sm_90 sm_120"),
        ("-rdc=true", "sm_80 sm_90 sm_100"),
        ("-Xptxas -O1 -maxrregcount 24", "sm_75 sm_90 sm_121"),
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
