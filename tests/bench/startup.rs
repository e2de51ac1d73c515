//! What splitting adds to a PyTorch script, with an empty cache and with a full one.

use std::fs;
use std::process::Command;

use crate::measure::{MEGABYTE, heading, row, run, scratch};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/scripts");
/// The machine's speed drifts, so the three take turns.
const ROUNDS: usize = 7;

pub fn beside_a_fused_run() {
    println!("Times as long as `--fused` by the clock, and in brackets in processor time\n");
    heading(&["script", "--fused, s", "first run", "later runs", "cubins", "cache, MB"]);
    let cache = scratch("startup/unfuse");
    for (script, arguments) in [("with_torch.py", &[][..]), ("operations.py", &["torch"])] {
        let mut best = [[f64::INFINITY; 2]; 3];
        for _ in 0..ROUNDS {
            let _ = fs::remove_dir_all(&cache);
            for (best, flags) in best.iter_mut().zip([&["--fused"][..], &[], &[]]) {
                let [clock, processor] = seconds(flags, script, arguments);
                *best = [best[0].min(clock), best[1].min(processor)];
            }
        }
        let [fused, first, later] = best;
        let ratios = |own: [f64; 2]| format!("{:.2} ({:.2})", own[0] / fused[0], own[1] / fused[1]);
        let entries = fs::read_dir(&cache).unwrap();
        let sizes = Vec::from_iter(entries.map(|entry| entry.unwrap().metadata().unwrap().len()));
        row(&[
            &script,
            &format!("{:.1}", fused[0]),
            &ratios(first),
            &ratios(later),
            &sizes.len(),
            &format!("{:.1}", sizes.iter().sum::<u64>() as f64 / MEGABYTE),
        ]);
    }
}

/// By the clock, and of all processors.
fn seconds(flags: &[&str], script: &str, arguments: &[&str]) -> [f64; 2] {
    let (mut time, report) = (Command::new("time"), scratch("seconds"));
    time.args(["-f", "%e %U %S", "-o"]).arg(&report).env("XDG_CACHE_HOME", scratch("startup"));
    time.args([env!("CARGO_BIN_EXE_unfuse"), "run", "--device=cpu"]).args(flags);
    run(time.args(["--", "python", &format!("{SCRIPTS}/{script}")]).args(arguments));
    let text = fs::read_to_string(report).unwrap();
    let numbers = Vec::from_iter(text.split_whitespace().map(|own| own.parse::<f64>().unwrap()));
    [numbers[0], numbers[1] + numbers[2]]
}
