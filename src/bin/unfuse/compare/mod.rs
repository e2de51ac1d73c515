//! `unfuse compare`.

pub mod doubt;
pub mod html;
pub mod plot;
pub mod text;
mod tolerance;
pub mod truth;
pub mod wording;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde::Serialize;
use unfuse::compare::{self, Comparison, Options, Truth, Verdict};
use unfuse::launch::Buffer;
use unfuse::{Input, SplitOptions, programs};

pub use tolerance::Tolerance;

use self::doubt::Tried;
use self::html::Destination;
use crate::cli::advice;
use crate::cli::device_args::DeviceArgs;
use crate::cli::launch_args::{ARGUMENT_FORMS, LaunchArgs};
use crate::cli::program::{self, Request, Terminal};
use crate::cli::selection_args::SelectionArgs;
use crate::cli::source::Sources;
use crate::cli::ui::{self, BAD, GOOD};

/// Run a program or a kernel fused and split, and report how its results differ
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse compare [OPTIONS] -- <PROGRAM>...
       unfuse compare [OPTIONS] <INPUT> --grid <X[,Y,Z]> --block <X[,Y,Z]> --arg <ARG>...
       unfuse compare [OPTIONS] <INPUT> --launch <FILE.toml>",
    after_help = format!("{ARGUMENT_FORMS}

Examples:
  unfuse compare --output result.txt --html report.html -- ./app input.dat
  unfuse compare --truth -- ./app input.dat
  unfuse compare dot.cubin --grid 1 --block 32 --arg 'f32[200]=normal' --arg 'f32[32]' --arg i32:100
  unfuse compare app --kernel saxpy --grid 4 --block 256 --arg i32:1024 --arg f32:2.5 \\
      --arg x.npy --arg y.npy --save run --html report.html
  unfuse compare app --launch run/launch.toml --reference 3=exact.npy --max-ulp 4

With a tolerance, it exits with 1 where values disagree. It exits with 4 where nothing could have differed."))]
pub struct Args {
    /// A cubin, or a fatbin, object, archive, shared library or executable that holds one
    #[arg(required_unless_present = "program")]
    input: Option<PathBuf>,
    /// A whole program and its arguments
    #[arg(last = true, conflicts_with_all = ["input", "reference", "save"], conflicts_with_all = LaunchArgs::OWN)]
    program: Vec<OsString>,
    /// A result file of the program, to compare beside its stdout
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    output: Vec<PathBuf>,
    /// The known answer for argument N (from 0), to tell which variant is nearer
    #[arg(long, value_name = "N=FILE.npy", value_parser = reference)]
    reference: Vec<(usize, PathBuf)>,
    /// Also compute in higher precision, to tell which variant is right and which lines lose bits
    #[arg(long)]
    truth: bool,
    /// Also look here for the source files, if they have moved since the build
    #[arg(long, value_name = "DIR", requires = "truth")]
    source: Vec<PathBuf>,
    /// Write the inputs, both results and a launch.toml that replays the run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write the report as one page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Put each multiply directly before its add: slower code, but simpler
    #[arg(long)]
    no_schedule: bool,
    /// Let a program launch a kernel that cannot be split, and report it
    #[arg(long, conflicts_with = "input")]
    skip_unsupported: bool,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

fn reference(text: &str) -> anyhow::Result<(usize, PathBuf)> {
    let parts =
        text.split_once('=').and_then(|(n, path)| Some((n.trim().parse().ok()?, path.into())));
    parts.context("write the argument's position and a file, like 1=exact.npy")
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let mut options = Options::default();
    options.split = SplitOptions::new(std::mem::take(&mut args.selection).into());
    (options.split.schedule, options.split.skip_unsupported) =
        (!args.no_schedule, args.skip_unsupported);
    args.tolerance.apply(&mut options);
    (options.truth, options.true_values) = (args.truth, args.save.is_some());
    args.device.needs_emulator = args.truth;
    let page = args.html.take().map(Destination::new).transpose()?;
    let page_takes_stdout = page.as_ref().is_some_and(|page| page.is_stdout);
    ensure!(!(page_takes_stdout && args.json), "the page and --json cannot both go to stdout");
    let subject = args.input.as_deref().or(args.program.first().map(Path::new));
    let sources = Sources::beside(subject.unwrap_or(Path::new("")), args.source.clone());
    let report = Report {
        is_json: args.json,
        is_text: !page_takes_stdout,
        tolerance: args.tolerance,
        sources,
    };
    match args.input.take() {
        Some(input) => one_kernel(&input, args, options, report, page),
        None => whole_program(args, &options, report, page),
    }
}

/// How the result is printed. That comes first, so that a full disk does not cost a long run's result.
struct Report {
    is_json: bool,
    is_text: bool,
    sources: Sources,
    tolerance: Tolerance,
}

impl Report {
    /// Gives the exit status.
    fn print(
        &self,
        comparison: &impl Serialize,
        (verdict, tried): (&Verdict, Tried),
        truth: Option<&Truth>,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<ExitCode> {
        let doubt = doubt::of(verdict);
        if self.is_json {
            ui::print_json(comparison)?;
            doubt.inspect(|doubt| ui::note(doubt::advice(doubt, tried)));
        } else if self.is_text {
            ui::print(|out| text(out).and_then(|()| truth::write(out, truth, &self.sources)))?;
        }
        let exceeds = self.tolerance.is_given() && *verdict == Verdict::Different;
        Ok(ExitCode::from(doubt.map_or(exceeds.into(), |_| doubt::EXIT_STATUS)))
    }

    fn write_tolerance(&self, out: &mut dyn Write, excess: Option<String>) -> io::Result<()> {
        let tolerance = self.tolerance;
        match excess {
            _ if !tolerance.is_given() => Ok(()),
            None => writeln!(out, "\n{GOOD}Within {tolerance}.{GOOD:#}"),
            Some(excess) => writeln!(out, "\n{BAD}{tolerance} is exceeded {excess}.{BAD:#}"),
        }
    }
}

fn one_kernel(
    path: &Path,
    args: Args,
    mut options: Options,
    report: Report,
    page: Option<Destination>,
) -> anyhow::Result<ExitCode> {
    let input = Input::open(path)?;
    let (launch, doubts) = args.launch.launch(&options.split.selection.kernels)?;
    for (arg, path) in args.reference {
        options.references.push((arg, Buffer::read_npy(path)?));
    }
    args.save.iter().try_for_each(Comparison::check_save)?;
    let (mut comparison, circumstances) =
        args.device.with_devices(doubts, |devices, progress| {
            compare::compare(&input, &launch, devices, &options, progress)
        })?;
    comparison.notes.extend(circumstances.into_notes(&comparison.device));
    advice::reword_comparison(&mut comparison);

    let status = report.print(
        &comparison,
        (&comparison.verdict, Tried::Launch),
        comparison.truth.as_ref(),
        |out| {
            text::write(out, &comparison)?;
            let excess =
                comparison.exceeded.map(|own| format!("by {}", ui::count(own.elements, "element")));
            let is_measured =
                comparison.abort.is_none() && doubt::of(&comparison.verdict).is_none();
            if is_measured { report.write_tolerance(out, excess) } else { Ok(()) }
        },
    )?;
    comparison.notes.iter().for_each(ui::note);
    args.save.iter().try_for_each(|folder| comparison.save(folder))?;
    page.iter().try_for_each(|page| page.write(&html::page(&comparison, path, &report.sources)))?;
    Ok(status)
}

fn whole_program(
    args: Args,
    options: &Options,
    report: Report,
    page: Option<Destination>,
) -> anyhow::Result<ExitCode> {
    const LINES_SHOWN: usize = 5;
    let (command, archs) = (&args.program[..], &options.split.selection.archs[..]);
    let request = Request { command, device: &args.device, archs, outputs: args.output };
    let mut comparison = request.with(Terminal::with_progress(&|_| {}), |invocation| {
        programs::compare(invocation, options)
    })?;
    advice::reword_program(&mut comparison);

    let status = report.print(
        &comparison,
        (&comparison.verdict, Tried::Program),
        comparison.truth.as_ref(),
        |out| {
            writeln!(out, "{}\n", program::text::heading(&comparison))?;
            if let Some(doubt) = doubt::of(&comparison.verdict) {
                return doubt::write(out, doubt, Tried::Program);
            }
            program::text::write(out, &comparison, LINES_SHOWN)?;
            let memory = comparison.memory.map(|_| "only in what launches wrote");
            report.write_tolerance(
                out,
                comparison.output.map(|_| "in the output").or(memory).map(Into::into),
            )
        },
    )?;
    comparison.notes.iter().for_each(ui::note);
    page.iter().try_for_each(|page| {
        page.write(&program::html::page(&comparison, command, &report.sources))
    })?;
    Ok(status)
}
