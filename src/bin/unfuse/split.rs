//! `unfuse split`.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::HumanCount;
use unfuse::{KernelReport, PtxPolicy, Report, SplitOptions, StillFused};

use crate::cli::advice;
use crate::cli::selection_args::SelectionArgs;
use crate::cli::ui::{self, GOOD};

/// How many kernels the summary names; `--json` has them all.
const KERNELS_SHOWN: usize = 10;
const NAME_WIDTH: usize = 48;

/// Rewrite each selected fused multiply-add as a multiply and an add
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse split kernel.cubin -o split.cubin
  unfuse split app -o app.split --ops f64
  unfuse split kernel.cubin -o split.cubin --line solver.cu:15
  unfuse split libbig.so -o libbig.so --arch sm_80 --kernel '*gemv*'")]
pub struct Args {
    /// A cubin, fatbin, PTX file, object, archive, shared library or executable
    input: PathBuf,
    /// Where to write the result, whole or not at all; may be INPUT, or - for stdout
    #[arg(short, long)]
    output: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: SplitFlags,
}

// The flags that make up `SplitOptions`. A doc comment here would become the command's help.
#[derive(clap::Args)]
pub struct SplitFlags {
    /// Do not prove the output right before writing it
    #[arg(long)]
    no_verify: bool,
    /// Put each multiply directly before its add: slower code, but simpler
    #[arg(long)]
    no_schedule: bool,
    /// Leave a kernel that would be refused as it is, and report it
    #[arg(long)]
    skip_unsupported: bool,
    /// What to do with embedded PTX, which runs where no cubin fits the GPU
    #[arg(long, value_name = "ACTION", default_value = "split",
          value_parser = PossibleValuesParser::new(["split", "drop", "keep"])
              .try_map(|name| name.parse::<PtxPolicy>()))]
    ptx: PtxPolicy,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl From<SplitFlags> for SplitOptions {
    fn from(flags: SplitFlags) -> Self {
        let mut options = Self::new(flags.selection.into());
        options.verify = !flags.no_verify;
        options.schedule = !flags.no_schedule;
        options.skip_unsupported = flags.skip_unsupported;
        options.ptx = flags.ptx;
        options
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = SplitOptions::from(args.flags);
    let output = ui::output_path(args.output.into());
    let takes_stdout = ui::takes_stdout(&output)?;
    anyhow::ensure!(
        !(takes_stdout && args.json),
        "the output and --json cannot both go to stdout; give -o a file"
    );
    let mut report =
        unfuse::split_file(&args.input, output, &options, ui::file_progress("splitting"))?;
    advice::reword_report(&mut report);
    if args.json {
        ui::print_json(&report)?;
    } else if takes_stdout {
        // The work is done, with or without a reader of stderr.
        let _ = write_summary(&mut anstream::stderr(), &report, options.verify);
    } else {
        ui::print(|out| write_summary(out, &report, options.verify))?;
    }
    print_notes(&report);
    Ok(ExitCode::SUCCESS)
}

/// Tells, on stderr, of all that may surprise the user about a split.
pub fn print_notes(report: &Report) {
    for refusal in report.skipped.iter().take(KERNELS_SHOWN) {
        ui::note(format_args!("skipped, and still fused: {refusal}"));
    }
    if let Some(more @ 1..) = report.skipped.len().checked_sub(KERNELS_SHOWN) {
        ui::note(format_args!("skipped {} more; `--json` names them", ui::count(more, "kernel")));
    }
    report.uncovered.iter().for_each(|code| ui::note(format_args!("not covered: {code}")));
    report.notes.iter().for_each(ui::note);
}

fn write_summary(out: &mut dyn Write, report: &Report, verified: bool) -> io::Result<()> {
    let mut changed: Vec<_> = report.kernels.iter().filter(|kernel| kernel.split > 0).collect();
    changed.sort_by_key(|kernel| Reverse(kernel.split));
    if !changed.is_empty() {
        let (shown, others) = changed.split_at(changed.len().min(KERNELS_SHOWN));
        let header = ["kernel", "arch", "split", "kept", "registers", "code bytes", "spills"];
        let rows = shown.iter().map(|&kernel| row(&[kernel]));
        let rest = (!others.is_empty()).then(|| row(others));
        writeln!(out, "{}\n", ui::table(&header, 2, rows.chain(rest)))?;
    }
    let (sites, kernels) = (ui::count(report.split, "site"), ui::count(changed.len(), "kernel"));
    match report.split {
        0 if report.ptx.rewritten > 0 => {}
        0 => writeln!(out, "Split no sites.")?,
        _ if changed.is_empty() => writeln!(out, "{GOOD}Split {sites}{GOOD:#} of PTX.")?,
        _ if verified => writeln!(out, "{GOOD}Split {sites}{GOOD:#} in {kernels}, verified.")?,
        _ => writeln!(out, "{GOOD}Split {sites}{GOOD:#} in {kernels}, not verified.")?,
    }
    if report.ptx.rewritten > 0 && (report.split == 0 || !changed.is_empty()) {
        let modules = ui::count(report.ptx.rewritten, "PTX module");
        writeln!(out, "{GOOD}Rewrote {modules}{GOOD:#}, for any GPU that no cubin fits.")?;
    }
    match still_fused(&report.fused) {
        Some(reasons) => writeln!(out, "Still fused: {reasons}."),
        _ if report.split == 0 => Ok(()),
        _ if report.uncovered.is_empty() => writeln!(out, "No fused multiply-add remains."),
        _ => writeln!(out, "No fused multiply-add remains in the code that was covered."),
    }
}

/// One kernel's figures, or the sums of several.
fn row(kernels: &[&KernelReport]) -> Vec<String> {
    let sum = |figure: fn(&KernelReport) -> usize| {
        HumanCount(kernels.iter().map(|kernel| figure(kernel) as u64).sum()).to_string()
    };
    let (name, arch, registers) = match kernels {
        [one] => (
            shorten(&ui::plain(unfuse::demangle(&one.name))),
            one.arch.to_string(),
            format!("{} -> {}", one.registers_before, one.registers_after),
        ),
        many => {
            let grown = many.iter().filter(|k| k.registers_after > k.registers_before).count();
            (
                format!("{} more", HumanCount(many.len() as u64)),
                String::new(),
                format!("{grown} grew"),
            )
        }
    };
    let size = format!("{} -> {}", sum(|k| k.size_before), sum(|k| k.size_after));
    vec![name, arch, sum(|k| k.split), sum(|k| k.kept), registers, size, sum(|k| k.spills)]
}

fn shorten(name: &str) -> String {
    let name = name.strip_prefix("void ").unwrap_or(name);
    match name.char_indices().nth(NAME_WIDTH) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// The counts by reason, unless all are zero.
pub fn still_fused(fused: &StillFused) -> Option<String> {
    let reasons = [
        (fused.unselected, "not selected"),
        (fused.math, "in maths sequences"),
        (fused.f32, "FFMA outside --ops"),
        (fused.f64, "DFMA outside --ops"),
        (fused.f16, "HFMA2 outside --ops"),
        (fused.skipped, "in skipped kernels"),
        (fused.unsplittable, "in forms that cannot be split"),
        (fused.tensor, "tensor-core instructions"),
    ];
    let present = reasons.into_iter().filter(|&(count, _)| count > 0);
    let present = present.map(|(count, why)| format!("{} {why}", HumanCount(count as u64)));
    Some(present.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}
