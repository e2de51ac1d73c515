//! Timing, running programs, and printing tables.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub const MEGABYTE: f64 = 1e6;

/// The shortest of `runs`, in seconds: noise only ever adds time.
pub fn best_of<T>(runs: usize, mut job: impl FnMut() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        std::hint::black_box(job());
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}

/// As [`best_of`], for jobs that take turns, so that a spell of noise falls on all.
pub fn best_in_turns<const N: usize>(jobs: [&dyn Fn(); N]) -> [f64; N] {
    let mut best = [f64::INFINITY; N];
    for _ in 0..7 {
        best.iter_mut().zip(jobs).for_each(|(best, job)| *best = best.min(best_of(1, job)));
    }
    best
}

/// Of each column.
pub fn geometric_means<const N: usize>(rows: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|n| rows.iter().map(|own| own[n].powf(1.0 / rows.len() as f64)).product())
}

pub fn on_one_thread<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(job)
}

/// Runs a program that must succeed, and throws its standard output away.
pub fn run(command: &mut Command) {
    // The user's own cache of split code stays as it is.
    if command.get_envs().all(|(name, _)| name != "XDG_CACHE_HOME") {
        command.env("XDG_CACHE_HOME", scratch("cache"));
    }
    let output = command.stdout(Stdio::null()).output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The largest resident size, mapped input included, from GNU time.
pub fn peak_megabytes(command: &Command) -> f64 {
    let report = scratch("peak");
    let mut time = Command::new("time");
    run(time
        .args(["-f", "%M", "-o"])
        .arg(&report)
        .arg(command.get_program())
        .args(command.get_args()));
    1024.0 * std::fs::read_to_string(report).unwrap().trim().parse::<f64>().unwrap() / MEGABYTE
}

/// In megabytes, for a cubin of so many bytes.
pub fn memory_limit(bytes: usize) -> f64 {
    6.0 * bytes as f64 / MEGABYTE + 30.0
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Starts a Markdown table.
pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[&dyn Display]) {
    let cells: Vec<_> = cells.iter().map(ToString::to_string).collect();
    println!("| {} |", cells.join(" | "));
}
