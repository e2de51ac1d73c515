//! Whether time is linear, on generated kernels of awkward shapes.

use std::fmt::Write;
use std::process::Command;

use unfuse::SplitOptions;

use crate::measure::{
    best_in_turns, heading, memory_limit, on_one_thread, peak_megabytes, row, run, scratch,
};
use crate::{cycles, files, tool};

/// The last that was assembled.
const CUBIN: &str = "shape.cubin";

struct Shape {
    name: &'static str,
    /// The smaller of the two sizes.
    count: usize,
    ptx: fn(usize) -> String,
}

const SHAPES: [Shape; 4] = [
    Shape {
        name: "kernels",
        count: 300,
        ptx: |count| (0..count).map(|n| kernel(n, 100, straight)).collect(),
    },
    Shape { name: "sites in one block", count: 50_000, ptx: |count| kernel(0, count, straight) },
    Shape { name: "branches and calls", count: 1_000, ptx: |count| kernel(0, count, call) },
    Shape { name: "overlapping loops", count: 300, ptx: |count| kernel(0, count, loop_back) },
];

pub fn at_ten_times_the_size() {
    println!("split with verification, in the process and on one thread\n");
    heading(&[
        "shape",
        "count",
        "instructions",
        "ms",
        "at ten times the count, ms",
        "growth per instruction",
        "peak MB at ten times",
        "6 × size + 30",
    ]);
    for shape in SHAPES {
        let cubins = [1, 10].map(|factor| assemble(&(shape.ptx)(factor * shape.count)));
        let [small, large] = cubins
            .each_ref()
            .map(|cubin| cycles::code_sections(cubin).iter().map(|code| code.len()).sum::<usize>());
        let split = |cubin| drop(unfuse::split(cubin, &SplitOptions::default()).unwrap());
        // A shorter time would more often fall wholly within a quiet spell.
        let [ten_times, large_time] = on_one_thread(|| {
            best_in_turns([&|| (0..10).for_each(|_| split(&cubins[0])), &|| split(&cubins[1])])
        });
        let small_time = ten_times / 10.0;
        let growth = (large_time / large as f64) / (small_time / small as f64);
        let [small_ms, large_ms] =
            [small_time, large_time].map(|time| format!("{:.1}", 1e3 * time));
        let larger = scratch(CUBIN);
        let [peak, limit] =
            [peak_megabytes(&tool::split(&larger)), memory_limit(files::read(&larger).len())]
                .map(|megabytes| format!("{megabytes:.0}"));
        row(&[
            &shape.name,
            &shape.count,
            &small,
            &small_ms,
            &large_ms,
            &format!("{growth:.2}"),
            &peak,
            &limit,
        ]);
    }
}

fn straight(_: usize) -> String {
    String::new()
}

fn call(step: usize) -> String {
    let x = step % 8;
    format!("setp.gt.f32 q, x{x}, 0.0; @q bra L{step}; call (x{x}), square, (x{x}); L{step}:")
}

/// Each loop goes back to the middle of the one before, so that facts take long to settle.
fn loop_back(step: usize) -> String {
    format!("L{step}: setp.gt.f32 q, x{}, 0.0; @q bra L{};", step % 8, step.saturating_sub(1))
}

/// `steps` multiply-adds over eight values, each followed by what `after` gives.
fn kernel(number: usize, steps: usize, after: fn(usize) -> String) -> String {
    let mut ptx = format!(".visible .entry k{number}(.param .u64 p) {{\n");
    ptx += ".reg .u64 a; .reg .f32 x<8>; .reg .pred q; ld.param.u64 a, [p];\n";
    for x in 0..8 {
        writeln!(ptx, "ld.global.f32 x{x}, [a + {}];", 4 * x).unwrap();
    }
    for step in 0..steps {
        let [x, y, z] = [0, 3, 5].map(|distance| (step + distance) % 8);
        writeln!(ptx, "fma.rn.f32 x{x}, x{x}, x{y}, x{z}; {}", after(step)).unwrap();
    }
    for x in 0..8 {
        writeln!(ptx, "st.global.f32 [a + {}], x{x};", 4 * x).unwrap();
    }
    ptx + "ret;\n}\n"
}

/// Without optimisation, which keeps the shape and takes seconds at these sizes.
fn assemble(kernels: &str) -> Vec<u8> {
    const PRELUDE: &str = ".version 7.0\n.target sm_70\n.address_size 64
        .func (.reg .f32 r) square(.reg .f32 x) { fma.rn.f32 r, x, x, x; ret; }\n";
    let (source, cubin) = (scratch("shape.ptx"), scratch(CUBIN));
    std::fs::write(&source, [PRELUDE, kernels].concat()).unwrap();
    run(Command::new("ptxas").args(["-arch=sm_70", "-O0", "-o"]).args([&cubin, &source]));
    files::read(&cubin)
}
