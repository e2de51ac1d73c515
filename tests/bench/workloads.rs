//! The emulator on four kinds of kernel, each beside the same source built for this machine.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use unfuse::compare::{Options, compare};
use unfuse::launch::{Argument, Emulator, Launch};

use crate::files;
use crate::measure::{heading, on_one_thread, row, run, scratch};

/// The kernel, its grid and block, and its arguments.
pub const WORKLOADS: [(&str, [u32; 4], &str); 4] = [
    ("stencil", [64, 256, 32, 8], "f64[2048,2048]=normal f64[2048,2048] i32:2048 i32:2048 f64:0.2"),
    ("forces", [32, 1, 128, 1], "f32[4096,4]=uniform f32[4096,3] i32:4096"),
    ("escape", [16, 64, 32, 8], "i32[512,512] i32:512 f32:0.005 i32:200"),
    (
        "scatter",
        [16384, 1, 256, 1],
        "f32[4194304]=uniform f32[4194304]=uniform f32[4097] i32:4194304 i32:4096",
    ),
];

pub fn beside_their_native_builds() {
    let (native, cubin) = (scratch("native"), files::fixture("emu/speed.sm_80.cubin"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/native.cpp");
    let flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=off", source, "-o"];
    run(Command::new("g++").args(flags).arg(&native));
    heading(&[
        "kernel",
        "native, ms",
        "launch on one thread",
        "on all threads",
        "a run of compare, on one",
    ]);
    let mut products = [1.0; 3];
    for (kernel, shape @ [grid_x, grid_y, x, y], args) in WORKLOADS {
        let args = Argument::parse_all(&Vec::from_iter(args.split(' ')), 0).unwrap();
        let launch = Launch::new(kernel, [grid_x, grid_y, 1], [x, y, 1], args);
        let (natively, expected) = run_natively(&native, &launch, shape);
        let launched = || {
            let outcome = launch.run(&Emulator::default(), &cubin).unwrap();
            assert!(outcome.buffers.iter().map(|output| &output.bytes).eq(&expected), "{kernel}");
            outcome.completion.time.as_secs_f64()
        };
        let compared = || {
            let start = Instant::now();
            compare(&cubin, &launch, &[&Emulator::default()], &Options::default(), |_| {}).unwrap();
            start.elapsed().as_secs_f64() / 2.0
        };
        let best = |time: &dyn Fn() -> f64| {
            (0..3).map(|_| time()).fold(f64::INFINITY, f64::min) / natively
        };
        let ratios =
            [on_one_thread(|| best(&launched)), best(&launched), on_one_thread(|| best(&compared))];
        products.iter_mut().zip(ratios).for_each(|(product, ratio)| *product *= ratio);
        let [one, all, whole] = ratios.map(|ratio| format!("{ratio:.1}"));
        row(&[&kernel, &format!("{:.1}", 1e3 * natively), &one, &all, &whole]);
    }
    let [one, all, whole] =
        products.map(|own: f64| format!("{:.1}", own.powf(1.0 / WORKLOADS.len() as f64)));
    row(&[&"geometric mean", &"", &one, &all, &whole]);
}

/// Its time in seconds, and what it leaves in the buffers.
fn run_natively(program: &Path, launch: &Launch, shape: [u32; 4]) -> (f64, Vec<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let file = |position: usize| folder.path().join(position.to_string());
    for (position, argument) in launch.args.iter().enumerate() {
        match argument {
            Argument::Buffer(buffer) => std::fs::write(file(position), buffer.bytes()).unwrap(),
            Argument::Value(value) => std::fs::write(file(position), &**value).unwrap(),
            _ => unreachable!(),
        }
    }
    let mut command = Command::new(program);
    let output = command
        .arg(&launch.kernel)
        .args(shape.map(|n| n.to_string()))
        .current_dir(&folder)
        .output();
    let seconds = String::from_utf8(output.unwrap().stdout).unwrap().parse().unwrap();
    (
        seconds,
        launch.buffers().map(|(position, _)| std::fs::read(file(position)).unwrap()).collect(),
    )
}
