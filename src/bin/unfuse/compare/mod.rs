//! `unfuse compare`.

pub mod doubt;
mod html;
mod plot;
pub mod text;
mod tolerance;
pub mod wording;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use unfuse::compare::{self, Comparison, Options};
use unfuse::launch::Buffer;
use unfuse::{Input, SplitOptions};

pub use tolerance::Tolerance;

use self::doubt::Tried;
use crate::advice;
use crate::launch_args::{ARGUMENT_FORMS, LaunchArgs};
use crate::selection_args::SelectionArgs;
use crate::ui::{self, BAD, GOOD};

/// Run a kernel fused and split, and report how its results differ
#[derive(clap::Args)]
#[command(after_help = format!("{ARGUMENT_FORMS}

Examples:
  unfuse compare dot.cubin --grid 1 --block 32 --arg 'f32[200]=normal' --arg 'f32[32]' --arg i32:100
  unfuse compare app --kernel saxpy --grid 4 --block 256 --arg i32:1024 --arg f32:2.5 \\
      --arg x.npy --arg y.npy --save run --html report.html
  unfuse compare app --launch run/launch.toml --reference 3=exact.npy --max-ulp 4

With a tolerance, it exits with 1 where values disagree. It exits with 4 where nothing could have differed."))]
pub struct Args {
    /// A cubin, or a fatbin, object, archive, shared library or executable that holds one
    input: PathBuf,
    /// The known answer for argument N (from 0), to tell which variant is nearer
    #[arg(long, value_name = "N=FILE.npy", value_parser = reference)]
    reference: Vec<(usize, PathBuf)>,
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
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    selection: SelectionArgs,
}

fn reference(text: &str) -> anyhow::Result<(usize, PathBuf)> {
    let parts =
        text.split_once('=').and_then(|(n, path)| Some((n.trim().parse().ok()?, path.into())));
    parts.context("write the argument's position and a file, like 1=exact.npy")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::open(&args.input)?;
    let launch = args.launch.launch(&args.selection.kernel)?;
    let mut options = Options::default();
    options.split = SplitOptions::new(args.selection.into());
    options.split.schedule = !args.no_schedule;
    args.tolerance.apply(&mut options);
    let page = args.html.map(|path| ui::output_path(path.into()));
    let page_takes_stdout = page.as_deref().map_or(Ok(false), ui::takes_stdout)?;
    ensure!(!(page_takes_stdout && args.json), "the page and --json cannot both go to stdout");
    let page_file = page.as_deref().filter(|_| !page_takes_stdout);
    page_file.map_or(Ok(()), html::check_replaceable)?;
    for (arg, path) in args.reference {
        options.references.push((arg, Buffer::read_npy(path)?));
    }
    args.save.iter().try_for_each(Comparison::check_save)?;
    let (mut comparison, circumstances) = args.launch.with_devices(|devices, progress| {
        compare::compare(&input, &launch, devices, &options, progress)
    })?;
    comparison.notes.extend(circumstances.into_notes(&comparison.device));
    advice::reword_comparison(&mut comparison);

    // The report comes first, so that a full disk does not cost a long run's result.
    let doubt = doubt::of(&comparison.verdict);
    if args.json {
        ui::print_json(&comparison)?;
        doubt.inspect(|doubt| ui::note(doubt::advice(doubt, Tried::Launch)));
    } else if !page_takes_stdout {
        ui::print(|out| {
            text::write_heading(out, &comparison)?;
            if let Some(doubt) = doubt {
                doubt::write(out, doubt, Tried::Launch)?;
                return text::write_references(out, &comparison);
            }
            text::write_findings(out, &comparison)?;
            text::write_buffers(out, &comparison)?;
            let tolerance = args.tolerance;
            match comparison.exceeded {
                _ if !tolerance.is_given() || comparison.abort.is_some() => Ok(()),
                None => writeln!(out, "\n{GOOD}Within {tolerance}.{GOOD:#}"),
                Some(effect) => {
                    let elements = ui::count(effect.elements, "element");
                    writeln!(out, "\n{BAD}{tolerance} is exceeded by {elements}.{BAD:#}")
                }
            }
        })?;
    }
    comparison.notes.iter().for_each(ui::note);
    if let Some(folder) = args.save {
        comparison.save(folder)?;
    }
    if let Some(path) = &page {
        // `--save` may just have written it.
        page_file.map_or(Ok(()), html::check_replaceable)?;
        let page = html::page(&comparison, &args.input);
        unfuse::write_output(path, page.as_bytes(), None)?.iter().for_each(ui::note);
    }
    Ok(ExitCode::from(match doubt {
        Some(_) => doubt::EXIT_STATUS,
        None => u8::from(args.tolerance.is_given() && comparison.exceeded.is_some()),
    }))
}
