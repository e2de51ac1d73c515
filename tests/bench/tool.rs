//! The whole process, beside `nvdisasm -c` printing the same file.

use std::cmp::Reverse;
use std::path::Path;
use std::process::Command;

use crate::measure::{best_of, heading, row, run, scratch};
use crate::{cycles, files};

const CUBINS: usize = 3;
const RUNS: usize = 9;
const MEGABYTE: f64 = 1e6;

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
        let peer = best_of(1, || run(Command::new("nvdisasm").arg("-c").arg(path)));
        let time = |flags: &[&str]| best_of(RUNS, || run(split(path).args(flags)));
        let speedups = |all: f64, one: f64| format!("{:.0} ({:.0})", peer / all, peer / one);
        let verified = time(&[]);
        row(&[
            &path.file_name().unwrap().display(),
            &format!("{size:.1}"),
            &instructions,
            sites,
            &format!("{peer:.1}"),
            &format!("{:.0}", 1e3 * verified),
            &speedups(verified, time(&["--jobs=1"])),
            &speedups(time(&["--no-verify"]), time(&["--no-verify", "--jobs=1"])),
            &format!("{:.0}", peak_bytes(&split(path)) / MEGABYTE),
            &format!("{:.0}", 6.0 * size + 30.0),
        ]);
        assert_same_bytes_at_any_thread_count(path);
    }
    println!("\nThe output was the same with 1, 2, 3 and 16 threads.");
}

fn split(path: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
    command.arg("split").arg(path).arg("-o").arg(scratch("split.cubin"));
    command
}

/// The largest resident size, mapped input included, from GNU time.
fn peak_bytes(command: &Command) -> f64 {
    let report = scratch("peak");
    let mut time = Command::new("time");
    run(time
        .args(["-f", "%M", "-o"])
        .arg(&report)
        .arg(command.get_program())
        .args(command.get_args()));
    1024.0 * std::fs::read_to_string(report).unwrap().trim().parse::<f64>().unwrap()
}

fn assert_same_bytes_at_any_thread_count(path: &Path) {
    let outputs = [1, 2, 3, 16].map(|threads| {
        run(split(path).arg(format!("--jobs={threads}")));
        files::read(&scratch("split.cubin"))
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]), "{}", path.display());
}
