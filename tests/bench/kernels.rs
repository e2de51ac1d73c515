//! How fast the rewritten code is, by static counts.

use std::process::Command;

use unfuse::{KernelReport, SplitOptions};

use crate::measure::{heading, row, run, scratch};
use crate::{cycles, files};

const KERNELS: [&str; 4] = ["sgemm", "nbody", "horner", "stencil"];
/// The architectures that [`cycles`] models. Both keep 64 warps resident at most.
const ARCHS: [u16; 2] = [70, 80];
/// A kernel is heavy in FFMA if they are at least one in this many instructions.
const HEAVY: usize = 10;

fn split(cubin: &[u8], schedule: bool) -> unfuse::Split {
    let mut options = SplitOptions::default();
    options.schedule = schedule;
    unfuse::split(cubin, &options).unwrap()
}

pub fn beside_a_recompile() {
    println!("cycles of the busiest loop\n");
    heading(&[
        "kernel",
        "target",
        "fused",
        "-fmad=false",
        "split",
        "ratio",
        "--no-schedule",
        "registers",
    ]);
    let loop_cycles =
        |cubin: &[u8]| cycles::count(cycles::busiest_loop(cycles::code_sections(cubin)[0]));
    let mut ratios = Vec::new();
    for (name, arch) in
        KERNELS.iter().flat_map(|name| ARCHS.map(|arch| (name, format!("sm_{arch}"))))
    {
        let [fused, recompiled] =
            ["-fmad=true", "-fmad=false"].map(|fmad| compile(name, &arch, fmad));
        let (scheduled, plain) = (split(&fused, true), split(&fused, false));
        let [fused, recompiled, ours, plain] =
            [&fused, &recompiled, &scheduled.bytes, &plain.bytes].map(|cubin| loop_cycles(cubin));
        let ratio = ours as f64 / recompiled as f64;
        let kernel = &scheduled.report.kernels[0];
        let registers = format!("{} to {}", kernel.registers_before, kernel.registers_after);
        row(&[name, &arch, &fused, &recompiled, &ours, &format!("{ratio:.3}"), &plain, &registers]);
        ratios.push(ratio);
    }
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("\nGeometric mean {mean:.3}, worst {:.3}.", ratios.into_iter().fold(0.0, f64::max));
}

fn compile(name: &str, arch: &str, fmad: &str) -> Vec<u8> {
    let (source, cubin) =
        (files::fixture_path(&format!("src/bench/{name}.cu")), scratch("kernel.cubin"));
    run(Command::new("nvcc").args(["-cubin", "-arch", arch, fmad, "-o"]).args([&cubin, &source]));
    files::read(&cubin)
}

#[derive(Default)]
struct Cost {
    kernels: usize,
    sites: usize,
    /// With the scheduler and without.
    added_cycles: [i64; 2],
}

pub fn cost_in_a_library() {
    let (mut all, mut heavy) = (Cost::default(), Cost::default());
    let mut reports: Vec<KernelReport> = Vec::new();
    for path in files::corpus() {
        let original = files::read(&path);
        let scheduled = split(&original, true);
        if !scheduled
            .report
            .kernels
            .first()
            .is_some_and(|kernel| ARCHS.contains(&kernel.arch.number()))
        {
            continue;
        }
        let plain = split(&original, false);
        let [before, after, plain] =
            [&original, &scheduled.bytes, &plain.bytes].map(|cubin| cycles::code_sections(cubin));
        let count = |code| cycles::count(cycles::without_padding(code)) as i64;
        for (index, code) in before.into_iter().enumerate() {
            let sites = code.iter().filter(|word| cycles::is_ffma(word)).count();
            let groups = [(&mut all, sites > 0), (&mut heavy, sites * HEAVY >= code.len())];
            for (cost, _) in groups.into_iter().filter(|&(_, belongs)| belongs) {
                cost.kernels += 1;
                cost.sites += sites;
                cost.added_cycles[0] += count(after[index]) - count(code);
                cost.added_cycles[1] += count(plain[index]) - count(code);
            }
        }
        reports.extend(scheduled.report.kernels.into_iter().filter(|kernel| kernel.split > 0));
    }

    heading(&["kernels", "count", "sites", "added cycles a site", "--no-schedule"]);
    for (name, cost) in [("with any FFMA", all), ("a tenth or more FFMA", heavy)] {
        let [scheduled, plain] =
            cost.added_cycles.map(|added| format!("{:.2}", added as f64 / cost.sites as f64));
        row(&[&name, &cost.kernels, &cost.sites, &scheduled, &plain]);
    }
    let share = |applies: fn(&KernelReport) -> bool| {
        let count = reports.iter().filter(|kernel| applies(kernel)).count();
        format!("{count} ({:.2}%)", 100.0 * count as f64 / reports.len() as f64)
    };
    println!(
        "\nOf {} rewritten kernels, {} take more registers, {} lose a resident warp and {} spill.",
        reports.len(),
        share(|kernel| kernel.registers_after > kernel.registers_before),
        share(|kernel| resident_warps(kernel.registers_after)
            < resident_warps(kernel.registers_before)),
        share(|kernel| kernel.spills > 0),
    );
}

/// Each of an SM's four quarters has 512 registers a lane, granted in eights, and 16 warps at most.
fn resident_warps(registers: u8) -> u32 {
    4 * (512 / u32::from(registers).next_multiple_of(8).max(32))
}
