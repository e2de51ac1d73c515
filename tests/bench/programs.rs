//! Two whole programs in the emulator, each beside the same source built for this machine.

use std::process::Command;

use crate::measure::{best_of, heading, row, run, scratch};

pub fn beside_their_native_builds() {
    heading(&[
        "program",
        "native, ms",
        "`run` on one thread",
        "on all threads",
        "`compare`, on one",
    ]);
    for name in ["gradients", "molecules"] {
        let source = format!("{}/tests/bench/programs/{name}.cu", env!("CARGO_MANIFEST_DIR"));
        let [native, cuda] = ["native", "cuda"].map(|kind| scratch(&format!("{name}.{kind}")));
        let flags = ["-O2", "-march=native", "-ffp-contract=off", "-xc++", &source, "-o"];
        run(Command::new("g++").args(flags).arg(&native));
        run(Command::new("nvcc").args(["-arch=sm_80", "-fmad=false", &source, "-o"]).arg(&cuda));
        let under = |words: &[&str]| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
            command.args(words).args(["--device=cpu", "--"]).arg(&cuda);
            command
        };
        let printed = |command: &mut Command| command.output().unwrap().stdout;
        assert_eq!(printed(&mut under(&["run", "--fused"])), printed(&mut Command::new(&native)));
        let natively = best_of(5, || run(&mut Command::new(&native)));
        let ratio = |runs, words: &[&str]| {
            format!("{:.1}", best_of(runs, || run(&mut under(words))) / natively)
        };
        row(&[
            &name,
            &format!("{:.0}", 1e3 * natively),
            &ratio(3, &["run", "--fused", "--jobs=1"]),
            &ratio(3, &["run", "--fused"]),
            &ratio(1, &["compare", "--jobs=1"]),
        ]);
    }
}
