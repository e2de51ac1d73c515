//! No cut or damaged input may panic, hang, or leave a file behind.
//!
//! A case is a number: it seeds the choice of a fixture, the damage and the options.

mod damage;
mod jobs;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use assert_cmd::cargo::cargo_bin_cmd;
use fastrand::Rng;
use unfuse::launch::Launch;

use crate::files;
use damage::Specimen;

const QUICK_CASES: u64 = 800;
/// A case takes milliseconds, so this is a hang even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
/// Larger fixtures find nothing that smaller ones do not, only more slowly.
const LARGEST_SPECIMEN: usize = 100_000;

/// Cubins, and then containers.
struct Specimens([Vec<Specimen>; 2]);

impl Specimens {
    fn load() -> Arc<Self> {
        let folder = fs::read_dir(files::fixture_path("containers")).unwrap();
        let mut containers: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
        containers.sort();
        let load = |paths: Vec<PathBuf>| {
            let all = paths.iter().map(|path| (path.display().to_string(), files::read(path)));
            all.filter(|(_, bytes)| bytes.len() <= LARGEST_SPECIMEN)
                .filter(|(_, bytes)| unfuse::list(bytes, &Default::default()).is_ok())
                .map(|(name, bytes)| Specimen::new(name, bytes))
                .collect()
        };
        Arc::new(Self([load(files::all_fixtures()), load(containers)]))
    }

    /// The specimen, its damaged bytes, and what is left of the case's randomness.
    fn case(&self, number: u64) -> (&Specimen, Vec<u8>, Rng) {
        let mut rng = Rng::with_seed(number);
        let family = &self.0[usize::from(rng.u8(..4) == 0)];
        let specimen = &family[rng.usize(..family.len())];
        (specimen, specimen.damaged(&mut rng), rng)
    }

    /// Runs a case on a thread of its own, to outlive a panic or a hang.
    fn run(self: &Arc<Self>, number: u64) -> Result<(), String> {
        let (specimens, (sender, receiver)) = (Arc::clone(self), mpsc::channel());
        thread::spawn(move || {
            let (specimen, damaged, mut rng) = specimens.case(number);
            sender.send(jobs::run_all(&specimen.bytes, &damaged, &mut rng))
        });
        match receiver.recv_timeout(PATIENCE) {
            Ok(outcome) => outcome,
            Err(mpsc::RecvTimeoutError::Disconnected) => Err("panicked".into()),
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("{} hangs", self.keep(number)),
        }
    }

    /// Saves the damaged file, and says where.
    fn keep(&self, number: u64) -> String {
        let (specimen, damaged, _) = self.case(number);
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("case-{number}"));
        fs::write(&path, damaged).unwrap();
        format!("{} (from {})", path.display(), specimen.name)
    }
}

#[test]
fn damaged_files_get_an_answer() {
    let specimens = Specimens::load();
    for number in 0..QUICK_CASES {
        if let Err(finding) = specimens.run(number) {
            assert!(jobs::is_harmless(&finding), "{}: {finding}", specimens.keep(number));
        }
    }
}

/// Goes on after a finding, and reports the first case of each kind. See `docs/cubin.md`.
#[test]
#[ignore = "runs for UNFUSE_FUZZ_SECONDS"]
fn slow_damaged_files_get_an_answer_at_length() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seconds = number("UNFUSE_FUZZ_SECONDS").unwrap_or(60);
    let first = number("UNFUSE_FUZZ_FIRST_CASE").unwrap_or(QUICK_CASES);
    let (specimens, started) = (Specimens::load(), Instant::now());

    let (sender, panics) = mpsc::channel();
    panic::set_hook(Box::new(move |info| {
        if sender.send(info.to_string().replace('\n', " ")).is_err()
            || thread::current().name().is_some()
        {
            eprintln!("{info}");
        }
    }));
    let mut kinds = BTreeMap::new();
    let mut count = 0;
    while started.elapsed().as_secs() < seconds {
        let case = first + count;
        count += 1;
        // Running out of memory ends the process, so the case is noted beforehand.
        fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("latest-case"), case.to_string())
            .unwrap();
        let Err(finding) = specimens.run(case) else { continue };
        let finding = panics.try_iter().last().unwrap_or(finding);
        let kind = finding.split(": ").next().unwrap().to_owned();
        kinds.entry(kind).or_insert_with(|| (0, specimens.keep(case), finding)).0 += 1;
    }
    drop(panic::take_hook());
    for (times, case, finding) in kinds.values() {
        println!("{times} like {case}:\n    {finding}");
    }
    println!("{count} cases from {first}");
    assert!(kinds.keys().all(|kind| jobs::is_harmless(kind)));
}

#[test]
fn a_cut_file_is_named_and_leaves_no_output() {
    for name in [
        "sm_70/divide.cubin",
        "sm_120/divide.cubin",
        "containers/lz4.fatbin",
        "containers/x86_64.o",
    ] {
        let bytes = files::fixture(name);
        for length in [0, 10, 100, bytes.len() / 2, bytes.len() - 1] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("cut"), &bytes[..length]).unwrap();
            let mut split = cargo_bin_cmd!("unfuse");
            let run =
                split.current_dir(&folder).args(["split", "cut", "-o", "out"]).assert().code(2);
            let message = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
            assert!(message.contains("cut: "), "{name} cut at {length}: {message}");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "{name} cut at {length}");
        }
    }
}

#[test]
fn a_claim_of_too_much_code_is_refused_in_little_memory() {
    const UNPACKED_LEN: usize = 16 + 0x38;
    let mut fatbin = files::fixture("containers/zstd.fatbin");
    fatbin[UNPACKED_LEN..][..8].copy_from_slice(&(1u64 << 30).to_le_bytes());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("huge"), fatbin.repeat(100)).unwrap();
    for job in ["list huge", "disasm huge", "split huge -o out", "verify huge huge"] {
        let mut shell = assert_cmd::Command::new("sh");
        let script = format!("ulimit -v 500000; exec \"$0\" -j 1 {job}");
        shell.current_dir(&folder).args(["-c", &script, env!("CARGO_BIN_EXE_unfuse")]);
        let message = shell.assert().code(2).get_output().stderr.clone();
        assert!(String::from_utf8_lossy(&message).contains("the limit is 32 GiB"), "{job}");
    }
}

#[test]
fn a_damaged_launch_file_is_read_or_named() {
    let text = "version = 1\nkernel = \"k\"\ngrid = [2, 1]\nblock = \"32,1\"\nshared = 16\nseed = 3\n\
                args = [\"f32[8]=normal\", \"u8[3]\", \"i32:-7\", \"f64:2.5\", \"hex:0000803f\"]\n";
    let (specimen, mut rng) = (Specimen::new("launch".into(), text.into()), Rng::with_seed(0));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("launch.toml");
    let read = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Launch::read(&path).map_err(|error| error.to_string())
    };
    assert_eq!(read(&specimen.bytes).unwrap().args.len(), 5);
    for message in (0..2000).filter_map(|_| read(&specimen.damaged(&mut rng)).err()) {
        assert!(message.contains("launch.toml"), "{message}");
    }
}
