//! The emulator on four kinds of kernel, each beside the same source built for this machine.

use std::path::Path;
use std::process::Command;

use unfuse::compare::{Options, compare};
use unfuse::launch::{Argument, Emulator, Launch};

use crate::files;
use crate::measure::{best_in_turns, geometric_means, heading, on_one_thread, row, run, scratch};

pub const CUBIN: &str = "emu/speed.sm_80.cubin";

/// The kernel, its grid and block, and its arguments.
pub type Workload = (&'static str, [u32; 4], &'static str);

pub const WORKLOADS: [Workload; 4] = [
    ("stencil", [64, 256, 32, 8], "f64[2048,2048]=normal f64[2048,2048] i32:2048 i32:2048 f64:0.2"),
    ("forces", [32, 1, 128, 1], "f32[4096,4]=uniform f32[4096,3] i32:4096"),
    ("escape", [16, 64, 32, 8], "i32[512,512] i32:512 f32:0.005 i32:200"),
    (
        "scatter",
        [16384, 1, 256, 1],
        "f32[4194304]=uniform f32[4194304]=uniform f32[4097] i32:4194304 i32:4096",
    ),
];

pub fn launch_of((kernel, [grid_x, grid_y, x, y], args): Workload) -> Launch {
    let args = Argument::parse_all(&Vec::from_iter(args.split(' ')), 0).unwrap();
    Launch::new(kernel, [grid_x, grid_y, 1], [x, y, 1], args)
}

/// `unfuse compare`, on one thread.
pub fn command_for((kernel, [grid_x, grid_y, x, y], args): Workload, fixture: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
    command.args(["compare", "--device=cpu", "--jobs=1", "--kernel", kernel]);
    command.args([format!("--grid={grid_x},{grid_y}"), format!("--block={x},{y}")]);
    command.args(args.split(' ').map(|own| format!("--arg={own}")));
    command.arg(files::fixture_path(fixture));
    command
}

pub fn beside_their_native_builds() {
    let (native, cubin) = (scratch("native"), files::fixture(CUBIN));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/native.cpp");
    let flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=off", source, "-o"];
    run(Command::new("g++").args(flags).arg(&native));
    heading(&[
        "kernel",
        "native, ms",
        "launch",
        "`compare`",
        "the command",
        "gain of all threads",
        "of separate launches",
    ]);
    let mut rows = Vec::new();
    for workload @ (kernel, shape, _) in WORKLOADS {
        let launch = launch_of(workload);
        let (natively, expected) = run_natively(&native, &launch, shape);
        let launched = || launch.run(&Emulator::default(), &cubin).unwrap();
        assert!(launched().buffers.iter().map(|output| &output.bytes).eq(&expected), "{kernel}");
        let compared =
            || compare(&cubin, &launch, &[&Emulator::default()], &Options::default(), |_| {});
        // What the machine's threads can give, as they may share a core or its memory.
        let threads = rayon::current_num_threads();
        let separately = || {
            std::thread::scope(|scope| {
                for _ in 0..threads {
                    scope.spawn(|| drop(on_one_thread(launched)));
                }
            })
        };
        let [one, all, separate, comparison, command] = best_in_turns([
            &|| drop(on_one_thread(launched)),
            &|| drop(launched()),
            &separately,
            &|| drop(on_one_thread(compared).unwrap()),
            &|| run(&mut command_for(workload, CUBIN)),
        ]);
        let natively = natively.min(run_natively(&native, &launch, shape).0);
        let [launch, comparison, command] =
            [one, comparison / 2.0, command / 2.0].map(|own| own / natively);
        rows.push([launch, comparison, command, one / all, threads as f64 * one / separate]);
        let [a, b, c, d, e] = rows[rows.len() - 1].map(|ratio| format!("{ratio:.1}"));
        row(&[&kernel, &format!("{:.1}", 1e3 * natively), &a, &b, &c, &d, &e]);
    }
    let [a, b, c, d, e] = geometric_means(&rows).map(|ratio| format!("{ratio:.1}"));
    row(&[&"geometric mean", &"", &a, &b, &c, &d, &e]);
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
