//! The whole process, beside `nvdisasm -c` printing the same file.

use std::cmp::Reverse;
use std::path::Path;
use std::process::Command;

use crate::measure::{MEGABYTE, best_of, heading, memory_limit, peak_megabytes, row, run, scratch};
use crate::{cycles, files};

const CUBINS: usize = 3;
/// The machine's speed drifts, so the peers take turns.
const ROUNDS: usize = 5;
const RUNS_A_ROUND: usize = 3;

pub fn beside_nvdisasm() {
    println!(
        "{} threads; times as fast as nvdisasm, and in brackets on one thread\n",
        rayon::current_num_threads()
    );
    heading(&[
        "cubin",
        "MB",
        "instructions",
        "sites",
        "nvdisasm, s",
        "cp, ms",
        "split, ms",
        "split",
        "--no-verify",
        "peak MB",
        "6 × size + 30",
    ]);
    // The corpus's biggest cubins may have few sites, which would flatter us.
    let sites = |path: &Path| {
        unfuse::list(&files::read(path), &Default::default()).map_or(0, |sites| sites.len())
    };
    let mut cubins: Vec<_> = files::corpus().into_iter().map(|path| (sites(&path), path)).collect();
    cubins.sort_by_key(|&(sites, _)| Reverse(sites));
    for (sites, path) in cubins.iter().take(CUBINS) {
        let bytes = files::read(path);
        let instructions: usize = cycles::code_sections(&bytes).iter().map(|code| code.len()).sum();
        let size = bytes.len() as f64 / MEGABYTE;
        let mut best = [f64::INFINITY; 6];
        for _ in 0..ROUNDS {
            let time = |command: &mut Command| best_of(RUNS_A_ROUND, || run(command));
            let round = [
                best_of(1, || run(Command::new("nvdisasm").arg("-c").arg(path))),
                time(Command::new("cp").arg(path).arg(scratch("split.cubin"))),
                time(&mut split(path)),
                time(split(path).arg("--jobs=1")),
                time(split(path).arg("--no-verify")),
                time(split(path).args(["--no-verify", "--jobs=1"])),
            ];
            best.iter_mut().zip(round).for_each(|(best, time)| *best = best.min(time));
        }
        let [peer, copy, verified, verified_alone, unverified, unverified_alone] = best;
        let speedups = |all: f64, one: f64| format!("{:.0} ({:.0})", peer / all, peer / one);
        row(&[
            &path.file_name().unwrap().display(),
            &format!("{size:.1}"),
            &instructions,
            sites,
            &format!("{peer:.1}"),
            &format!("{:.0}", 1e3 * copy),
            &format!("{:.0}", 1e3 * verified),
            &speedups(verified, verified_alone),
            &speedups(unverified, unverified_alone),
            &format!("{:.0}", peak_megabytes(&split(path))),
            &format!("{:.0}", memory_limit(bytes.len())),
        ]);
        assert_same_bytes_at_any_thread_count(path);
    }
    println!("\nThe output was the same with 1, 2, 3 and 16 threads.");
}

pub fn split(path: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
    command.arg("split").arg(path).arg("-o").arg(scratch("split.cubin"));
    command
}

fn assert_same_bytes_at_any_thread_count(path: &Path) {
    let outputs = [1, 2, 3, 16].map(|threads| {
        run(split(path).arg(format!("--jobs={threads}")));
        files::read(&scratch("split.cubin"))
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{}", path.display());
}
