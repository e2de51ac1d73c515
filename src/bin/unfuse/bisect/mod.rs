//! `unfuse bisect`.

mod command;
mod source;
mod text;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use unfuse::Input;
use unfuse::compare::{self, Granularity, Options, Run};

pub use command::restore_input;

use self::source::Sources;
use crate::advice;
use crate::compare::Tolerance;
use crate::compare::doubt::{self, Tried};
use crate::launch_args::{ARGUMENT_FORMS, LaunchArgs};
use crate::split::SplitFlags;
use crate::ui;

/// Find the source lines whose splitting changes a result, the gravest first
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse bisect [OPTIONS] <INPUT> --grid <X[,Y,Z]> --block <X[,Y,Z]> --arg <ARG>...
       unfuse bisect [OPTIONS] <INPUT> --launch <FILE.toml>
       unfuse bisect [OPTIONS] <INPUT> -o <OUTPUT> -- <COMMAND>...",
    after_help = format!("{ARGUMENT_FORMS}

Examples:
  unfuse bisect app --launch run/launch.toml --rtol 1e-5
  unfuse bisect libsolver.so -o libsolver.so --arch sm_80 -- ./regression-test"))]
pub struct Args {
    /// A cubin, fatbin, object, archive, shared library or executable
    input: PathBuf,
    /// Where to put each variant before COMMAND runs; may be INPUT, which is restored afterwards
    #[arg(short, long, requires = "command", conflicts_with = "tolerance", conflicts_with_all = LaunchArgs::OWN)]
    output: Option<PathBuf>,
    /// Your own test, which uses OUTPUT and exits with 0 to pass
    #[arg(last = true, requires = "output")]
    command: Vec<OsString>,
    /// Tell apart source lines, or single instructions
    #[arg(long, value_enum, default_value_t = By::Line)]
    by: By,
    /// Stop after this many culprits, counting those that only matter together as one
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Also look here for the source files, if they have moved since the build
    #[arg(long, value_name = "DIR")]
    source: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: SplitFlags,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    launch: LaunchArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Line,
    Site,
}

/// The gravest culprits come first, and a long search need not keep the user waiting for them.
const ANNOUNCED: usize = 10;

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::open(&args.input)?;
    let mut options = Options::default();
    options.split = args.flags.into();
    args.tolerance.apply(&mut options);
    options.max_sets = args.limit.map(NonZeroUsize::get);
    options.by = match args.by {
        By::Line => Granularity::Line,
        By::Site => Granularity::Site,
    };
    let (sender, found) = mpsc::channel();
    options.announce = Some(sender);
    let announced = std::cell::Cell::new(0);
    let announce = |next: Run| {
        for sites in found.try_iter().filter(|_| announced.replace(announced.get() + 1) < ANNOUNCED)
        {
            let runs = ui::count(next.number - 1, "run");
            ui::progress_line(format_args!("found {} after {runs}", text::places(&sites)));
        }
    };
    let (mut bisection, tried) = match &args.output {
        Some(output) => {
            let test =
                command::Test { output, command: &args.command, time_limit: args.launch.timeout };
            (test.bisect(&args.input, &input, &options, announce)?, Tried::Command)
        }
        None => {
            let launch = args.launch.launch(&options.split.selection.kernels)?;
            let (mut bisection, circumstances) =
                args.launch.with_devices(|devices, progress| {
                    compare::bisect(&input, &launch, devices, &options, |run| {
                        announce(run);
                        progress(run);
                    })
                })?;
            let device = bisection.comparison.as_ref().map_or("", |own| &own.device);
            bisection.notes.extend(circumstances.into_notes(device));
            (bisection, Tried::Launch)
        }
    };
    advice::reword_bisection(&mut bisection);

    let doubt = doubt::of(&bisection.verdict);
    if args.json {
        ui::print_json(&bisection)?;
        doubt.inspect(|doubt| ui::note(doubt::advice(doubt, tried)));
    } else {
        args.source.extend([PathBuf::new(), args.input.with_file_name("")]);
        ui::print(|out| text::write(out, &bisection, args.tolerance, &Sources(args.source)))?;
    }
    bisection.notes.iter().for_each(ui::note);
    Ok(ExitCode::from(doubt.map_or(0, |_| doubt::EXIT_STATUS)))
}
