//! What `compare --truth` costs, beside a plain emulated run.

use unfuse::compare::{Options, compare};
use unfuse::launch::{Compiling, Emulator};

use crate::files;
use crate::measure::{
    best_in_turns, geometric_means, heading, on_one_thread, peak_megabytes, row, run,
};
use crate::workloads::{CUBIN, WORKLOADS, Workload, command_for, launch_of};

const SGEMM: Workload = (
    "sgemm",
    [4, 4, 256, 1],
    "i32:512 i32:512 i32:512 f32:1 f32[512,512]=normal f32[512,512]=normal f32:0 f32[512,512]",
);

pub fn beside_a_plain_run() {
    heading(&[
        "kernel",
        "plain run, ms",
        "shadowed run",
        "to an interpreted run",
        "the command",
        "peak memory",
    ]);
    let (workloads, mut rows) = (WORKLOADS.map(|own| (CUBIN, own)), Vec::new());
    for (file, workload) in workloads.into_iter().chain([("sm_70/sgemm.cubin", SGEMM)]) {
        let (cubin, launch) = (files::fixture(file), launch_of(workload));
        let compared = |truth| {
            let mut options = Options::default();
            options.truth = truth;
            let found =
                compare(&cubin, &launch, &[&Emulator::default()], &options, |_| {}).unwrap();
            assert_eq!(found.truth.is_some(), truth);
        };
        let variants = [cubin.clone(), unfuse::split(&cubin, &Default::default()).unwrap().bytes];
        let run_both = |when| {
            let emulator = Emulator::default().with_compiling(when);
            variants.iter().for_each(|own| drop(launch.run(&emulator, own).unwrap()))
        };
        let commands = || {
            [&[][..], &["--truth"]].map(|flags| {
                let mut command = command_for(workload, file);
                command.args(flags);
                command
            })
        };
        let [plain, interpreted, without, with, short, long] = on_one_thread(|| {
            best_in_turns([
                &|| run_both(Compiling::default()),
                &|| run_both(Compiling::Never),
                &|| compared(false),
                &|| compared(true),
                &|| run(&mut commands()[0]),
                &|| run(&mut commands()[1]),
            ])
        });
        let ([lean, full], shadowed) = (commands().each_ref().map(peak_megabytes), with - without);
        rows.push([shadowed / plain, shadowed / interpreted, long / short, full / lean]);
        let [a, b, c, d] = rows[rows.len() - 1].map(|ratio| format!("{ratio:.1}"));
        row(&[&workload.0, &format!("{:.0}", 500.0 * plain), &a, &b, &c, &d]);
    }
    let [a, b, c, d] = geometric_means(&rows).map(|ratio| format!("{ratio:.1}"));
    row(&[&"geometric mean", &"", &a, &b, &c, &d]);
}
