//! Rewritten code must give the bits of the original, run with its sites rounded twice.
//! It must be right in time too, and `verify` must agree.

use super::{ARCHS, BLACKWELL, Runner, models, own_fixture, probes, rounding_twice};
use crate::cubin::{Code, Cubin, Stamp};
use crate::files::{fixture, fixture_path};
use crate::hardware::generate;
use crate::isa::fused::{self, Fused};
use crate::isa::{Arch, Offset, Target};
use crate::launch::Launch;
use crate::rewrite::{self, Options, Schedule};
use crate::verify;

/// What a set of rewrites exercised.
#[derive(Default)]
struct Tally {
    rewrites: usize,
    changed_results: usize,
    spilled: usize,
    grew: usize,
}

impl Tally {
    /// Splits the sites that `chosen` picks, in place and scheduled.
    fn check(
        &mut self,
        name: &str,
        original: &[u8],
        launches: &[Launch],
        mut chosen: impl FnMut() -> bool,
    ) {
        let cubin = Cubin::parse(original).unwrap();
        let target = Target::of(cubin.arch()).unwrap();
        let sites_in = |code: &Code| {
            let fused = code
                .words()
                .enumerate()
                .filter(|&(_, word)| matches!(fused::classify(word, target), Some(Fused::Site(_))));
            fused.filter(|_| chosen()).map(|(index, _)| Offset::of(index)).collect()
        };
        let sites: Vec<Vec<Offset>> = cubin.code().iter().map(sites_in).collect();
        let timed = |cubin: &[u8]| {
            Vec::from_iter(launches.iter().flat_map(|launch| Runner::default().run(cubin, launch)))
        };
        let twice = launches.iter().map(|launch| rounding_twice::run(original, launch, &sites));
        let expected = twice.collect::<Result<Vec<_>, _>>();
        let expected = expected.unwrap_or_else(|error| panic!("{name}: {error}")).concat();
        let changed = expected != timed(original);

        for schedule in [Schedule::InPlace, Schedule::Interleaved] {
            let options = Options { schedule, skip_unsupported: false };
            let rewritten = rewrite::rewrite(&cubin, &sites, &options)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            let Some(changes) = rewritten.changes else { continue };
            let bytes = changes.apply(&Stamp::new("")).unwrap();
            assert!(timed(&bytes) == expected, "{name}, {schedule:?}: the results differ");
            let faults = verify::verify_cubins(&cubin, &Cubin::parse(&bytes).unwrap()).unwrap();
            assert!(faults.is_empty(), "{name}, {schedule:?}: {}", faults[0]);
            self.rewrites += 1;
            self.changed_results += usize::from(changed);
            self.spilled += usize::from(rewritten.figures.iter().any(|outcome| outcome.spills > 0));
            self.grew += usize::from(rewritten.figures[0].registers > cubin.code()[0].registers);
        }
    }
}

fn check_generated(seeds: std::ops::Range<u64>) {
    let mut tally = Tally::default();
    for seed in seeds {
        let arch: Arch = ARCHS[seed as usize % ARCHS.len()].parse().unwrap();
        let (cubin, launch) = generate::kernel(seed, arch).unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let share = random.choice([1.0, 1.0, 0.5]).unwrap();
        tally.check(&format!("seed {seed}"), &cubin, &[launch], || random.f32() < share);
    }
    assert!(tally.changed_results > tally.rewrites * 9 / 10 && tally.spilled > 0 && tally.grew > 0);
}

#[test]
fn generated_kernels_round_twice() {
    check_generated(0..90);
}

#[test]
#[ignore = "takes minutes"]
fn slow_many_generated_kernels_round_twice() {
    check_generated(90..10_000);
}

#[test]
fn shipped_kernels_round_twice() {
    let mut tally = Tally::default();
    for example in models::examples() {
        for name in ARCHS.map(|arch| format!("{arch}/{}.cubin", example.file)) {
            tally.check(&name, &fixture(&name), std::slice::from_ref(&example.launch), || true);
        }
    }
    let launches = ["floats", "doubles", "halves", "bfloats"]
        .map(|kernel| probes::launch(kernel, &fixture_path("emu")));
    for arch in ARCHS.into_iter().chain(BLACKWELL) {
        tally.check(arch, &own_fixture("probes", arch), &launches, || true);
    }
    assert!(tally.changed_results > tally.rewrites * 9 / 10);
}
