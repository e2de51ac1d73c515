//! What `compare --truth` costs, beside a plain emulated run.

use std::process::Command;

use unfuse::compare::{Options, compare};
use unfuse::launch::{Argument, Emulator, Launch};

use crate::files;
use crate::measure::{best_of, heading, on_one_thread, peak_megabytes, row};
use crate::workloads::WORKLOADS;

const SGEMM: (&str, [u32; 4], &str) = (
    "sgemm",
    [4, 4, 256, 1],
    "i32:512 i32:512 i32:512 f32:1 f32[512,512]=normal f32[512,512]=normal f32:0 f32[512,512]",
);

pub fn beside_a_plain_run() {
    heading(&[
        "kernel",
        "plain run, ms",
        "shadowed run",
        "whole comparison",
        "plain peak, MB",
        "peak memory",
    ]);
    let workloads = WORKLOADS.map(|own| ("emu/speed.sm_80.cubin", own));
    let workloads = Vec::from_iter(workloads.into_iter().chain([("sm_70/sgemm.cubin", SGEMM)]));
    let mut products = [1.0; 3];
    for &(file, (kernel, [grid_x, grid_y, x, y], args)) in &workloads {
        let (cubin, args) = (files::fixture(file), Vec::from_iter(args.split(' ')));
        let launch = Launch::new(
            kernel,
            [grid_x, grid_y, 1],
            [x, y, 1],
            Argument::parse_all(&args, 0).unwrap(),
        );
        let compared = |truth| {
            let mut options = Options::default();
            options.truth = truth;
            let found =
                compare(&cubin, &launch, &[&Emulator::default()], &options, |_| {}).unwrap();
            assert_eq!(found.truth.is_some(), truth);
        };
        let runs = [cubin.clone(), unfuse::split(&cubin, &Default::default()).unwrap().bytes];
        let plain =
            || runs.iter().for_each(|own| drop(launch.run(&Emulator::default(), own).unwrap()));
        let [plain, without, with] = on_one_thread(|| {
            [best_of(3, plain), best_of(3, || compared(false)), best_of(3, || compared(true))]
        });
        let [lean, full] = [&[][..], &["--truth"]].map(|flags| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
            command.args(["compare", "--device=cpu", "--kernel", kernel]).args(flags);
            command.args([format!("--grid={grid_x},{grid_y}"), format!("--block={x},{y}")]);
            peak_megabytes(
                command
                    .args(args.iter().map(|own| format!("--arg={own}")))
                    .arg(files::fixture_path(file)),
            )
        });
        let ratios = [(with - without) / plain, with / without, full / lean];
        products.iter_mut().zip(ratios).for_each(|(product, ratio)| *product *= ratio);
        let [run, whole, memory] = ratios.map(|own| format!("{own:.1}"));
        row(&[
            &kernel,
            &format!("{:.0}", 500.0 * plain),
            &run,
            &whole,
            &format!("{lean:.0}"),
            &memory,
        ]);
    }
    let [run, whole, memory] =
        products.map(|own: f64| format!("{:.1}", own.powf(1.0 / workloads.len() as f64)));
    row(&[&"geometric mean", &"", &run, &whole, &"", &memory]);
}
