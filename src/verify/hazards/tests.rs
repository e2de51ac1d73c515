//! Holds the model against ptxas. Its own output must show no hazard, or the model is too strict;
//! and it must come as close as the latency table allows, or the table may be too lax.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use super::{Cause, FINDERS, Side, latency};
use crate::cubin::Cubin;
use crate::files;
use crate::isa::latency::{Dependence, Latencies};
use crate::isa::{Arch, Decoding, Target, Unit};
use crate::verify::Files;

fn for_each_section(bytes: &[u8], mut visit: impl FnMut(Side)) {
    let cubin = Cubin::parse(bytes).unwrap();
    let target = Target::of(cubin.arch()).unwrap();
    let files = Files { old: &cubin, new: &cubin, target, largest_count: 0 };
    for code in cubin.code() {
        let decoding = Decoding::of(code.bytes, target);
        let (pair, _) = files.pair(code, code, &decoding).unwrap();
        visit(Side {
            listing: &pair.old,
            starts: &pair.blocks.old,
            graph: &pair.graph,
            changes: None,
        });
    }
}

fn assert_no_hazards(paths: &[PathBuf]) {
    let mut found = Vec::new();
    for path in paths {
        for_each_section(&files::read(path), |side| {
            let mut hazards = Vec::new();
            FINDERS.iter().for_each(|find| find(side, &mut hazards));
            // The table has one figure for all tensor instructions, that of the slowest.
            let is_tensor = |index: usize| side.listing.steps.at(index).unit == Unit::Tensor;
            hazards.retain(|hazard| {
                !hazard.earlier.is_some_and(|earlier| is_tensor(earlier) || is_tensor(hazard.at))
            });
            let (path, code) = (path.display(), side.listing.code.id.index());
            let faults = hazards.iter().map(|hazard| hazard.describe(side.listing));
            found.extend(
                faults.map(|fault| format!("{path} #{code} {} {}", fault.offset, fault.message)),
            );
        });
    }
    found.dedup();
    assert!(found.is_empty(), "{} hazards:\n{}", found.len(), found.join("\n"));
}

#[test]
fn the_fixtures_have_no_hazard() {
    assert_no_hazards(&files::all_fixtures());
}

#[test]
#[ignore = "needs UNFUSE_CORPUS, with cubins that ptxas made"]
fn the_corpus_has_no_hazard() {
    assert_no_hazards(&files::corpus());
}

/// PTX that makes `%x` from `%a` and `%b`, and PTX that makes `%y` from `%x` and `%b`.
const STEPS: [(&str, &str); 8] = [
    ("xor.b32 %x, %a, %b;", "min.s32 %y, %x, %b;"),
    ("mul.rn.f32 %x, %a, %b;", "add.rn.f32 %y, %x, %b;"),
    ("mul.lo.s32 %x, %a, %b;", "mul.lo.s32 %y, %x, %b;"),
    ("mul.hi.u32 %x, %a, %b;", "mul.hi.u32 %y, %x, %b;"),
    ("mul.rn.f16x2 %x, %a, %b;", "set.lt.f16x2.f16x2 %y, %x, %b;"),
    (
        "mul.rn.f64 %e, %d, %d; mov.b64 {_, %x}, %e;",
        "mov.b64 %e, {%b, %x}; mul.rn.f64 %e, %e, %d; mov.b64 {_, %y}, %e;",
    ),
    ("mov.u64 %e, %clock64; mov.b64 {_, %x}, %e;", "ex2.approx.ftz.f32 %y, %x;"),
    ("setp.lt.f32 %p, %a, %b; @%p st.global.u32 [%at+8], %a; mov.b32 %x, %b;", "mov.b32 %y, %x;"),
];

/// The matrix products of each architecture on, as makers of `%x`.
const PRODUCTS: [(u16, &str); 7] = [
    (
        70,
        "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%y, %u, %v, %x}, {%a, %b}, {%a, %b}, {%a, %b, %a, %b};",
    ),
    (
        75,
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%y, %u, %v, %x}, {%a, %b}, {%a}, {%a, %b, %a, %b};",
    ),
    (75, "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%y, %x}, {%a}, {%b}, {%a, %b};"),
    (
        80,
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%y, %u, %v, %x}, {%a, %b, %a, %b}, {%a, %b}, {%a, %b, %a, %b};",
    ),
    (
        80,
        "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%y, %u, %v, %x}, {%a, %b, %a, %b}, {%a, %b}, {%a, %b, %a, %b};",
    ),
    (
        80,
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%y, %u, %v, %x}, {%a, %b, %a, %b}, {%a, %b}, {%a, %b, %a, %b};",
    ),
    (
        80,
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%e, %f}, {%d}, {%d}, {%d, %d}; mov.b64 {_, %x}, %f;",
    ),
];

/// A kernel for each maker and each user, with nothing else for ptxas to put between the two.
fn probes(arch: Arch) -> Vec<u8> {
    let products =
        PRODUCTS.iter().filter(|(since, _)| arch.number() >= *since).map(|(_, ptx)| *ptx);
    let makers = STEPS.iter().map(|step| step.0).chain(products);
    let mut ptx = format!(".version 8.7\n.target {arch}\n.address_size 64\n");
    for (number, (make, use_it)) in
        makers.flat_map(|make| STEPS.map(|step| (make, step.1))).enumerate()
    {
        let kernel = format!(
            ".reg .b32 %a, %b, %x, %y, %u, %v; .reg .b64 %at, %d, %e, %f; .reg .pred %p;
            ld.param.u64 %at, [at]; ld.volatile.b64 %d, [%at]; mov.b64 {{%a, %b}}, %d;
            {make} {use_it} st.u32 [%at], %y;"
        );
        writeln!(ptx, ".entry k{number}(.param .u64 at) {{ {kernel} }}").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let (source, cubin) = (folder.path().join("probes.ptx"), folder.path().join("probes.cubin"));
    std::fs::write(&source, ptx).unwrap();
    let mut ptxas = Command::new("ptxas");
    ptxas.arg(format!("-arch={arch}")).arg(&source).arg("-o").arg(&cubin);
    assert!(ptxas.status().expect("ptxas is on PATH").success());
    files::read(&cubin)
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_leaves_what_the_table_asks() {
    use Unit::*;
    for arch in [70, 75, 80, 86, 89, 90, 100, 120].map(Arch::sm) {
        // The least and the most that ptxas leaves beyond what the table asks.
        let mut closest = BTreeMap::new();
        for_each_section(&probes(arch), |side| {
            let mut first_uses = BTreeMap::new();
            latency::visit_pairs(side, Latencies::LONGEST, |hazard| {
                if let Cause::TooClose(Dependence::ReadAfterWrite | Dependence::Guard, _) =
                    hazard.cause
                {
                    first_uses.entry(hazard.earlier.unwrap()).or_insert(hazard);
                }
            });
            for (writer, hazard) in first_uses {
                let [writer, reader] =
                    [writer, hazard.at].map(|index| side.listing.steps.at(index).unit);
                let is_guard = matches!(hazard.cause, Cause::TooClose(Dependence::Guard, _));
                let (left, asked) = hazard.cycles;
                let slack = i32::from(left) - i32::from(asked);
                let range = closest.entry((writer, reader, is_guard)).or_insert((slack, slack));
                *range = (slack.min(range.0), slack.max(range.1));
            }
        });
        let slack = |writer, reader, is_guard| {
            *closest
                .get(&(writer, reader, is_guard))
                .unwrap_or_else(|| panic!("{arch}: no {writer:?} feeds a {reader:?}"))
        };
        let fp64 = Some(Fp64).filter(|_| arch.number() < 120);
        for unit in [Alu, Fp32, IntMultiply, WideMultiply, Fp16, Clock].into_iter().chain(fp64) {
            for reader in [Fp32, Alu, Global] {
                let writer = if unit == Fp16 && closest.contains_key(&(Fp16Mma, reader, false)) {
                    Fp16Mma
                } else {
                    unit
                };
                assert_eq!(
                    slack(writer, reader, false).0,
                    0,
                    "{arch}: from {writer:?} to {reader:?}"
                );
            }
        }
        for reader in [IntMultiply, WideMultiply, Fp16, Transcendental] {
            assert_eq!(slack(Fp32, reader, false).0, 0, "{arch}: from Fp32 to {reader:?}");
        }
        assert_eq!(slack(Alu, Global, true).0, 0, "{arch}: to a guard");
        // One figure stands for all shapes of product, so it need only be enough for the slowest.
        assert!(slack(Tensor, Fp32, false).1 <= 0, "{arch}: from Tensor to Fp32");
    }
}

/// ptxas leaves exactly this in its sm_120 attention kernels, and NAK asks for it.
#[test]
fn a_tensor_instruction_reads_for_eight_cycles_on_sm_120() {
    let ptxas_leaves = 8;
    for arch in [120, 121].map(Arch::sm) {
        let target = Target::of(arch).unwrap();
        for writer in [Unit::Fp32, Unit::Fp16] {
            let asked = Latencies::of(target).write_after_read(Unit::Tensor, writer);
            assert_eq!(asked, ptxas_leaves, "{arch} {writer:?}");
        }
    }
}
