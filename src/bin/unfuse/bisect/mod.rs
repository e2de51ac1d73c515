//! `unfuse bisect`.

mod command;
pub mod text;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};

use anyhow::{bail, ensure};
use unfuse::Input;
use unfuse::compare::{self, Granularity, Options, Run, Verdict};
use unfuse::programs::{self, Judged};

pub use command::restore_input;

use crate::cli::advice;
use crate::cli::compare::Tolerance;
use crate::cli::compare::doubt::{self, Tried};
use crate::cli::device_args::DeviceArgs;
use crate::cli::launch_args::{ARGUMENT_FORMS, LaunchArgs};
use crate::cli::program::{Request, Terminal};
use crate::cli::source::Sources;
use crate::cli::split::SplitFlags;
use crate::cli::ui;

/// Find the source lines whose splitting changes a result, the gravest first
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse bisect [OPTIONS] -- <PROGRAM>...
       unfuse bisect [OPTIONS] <INPUT> --grid <X[,Y,Z]> --block <X[,Y,Z]> --arg <ARG>...
       unfuse bisect [OPTIONS] <INPUT> --launch <FILE.toml>
       unfuse bisect [OPTIONS] <INPUT> -o <OUTPUT> -- <COMMAND>...",
    after_help = format!("{ARGUMENT_FORMS}

Examples:
  unfuse bisect -- ./app input.dat
  unfuse bisect --output result.txt --rtol 1e-5 -- ./app input.dat
  unfuse bisect app --launch run/launch.toml --rtol 1e-5
  unfuse bisect libsolver.so -o libsolver.so --arch sm_80 -- ./regression-test"))]
pub struct Args {
    /// A cubin, fatbin, object, archive, shared library or executable
    #[arg(required_unless_present = "command")]
    input: Option<PathBuf>,
    /// A whole program and its arguments; or with INPUT your own test, which exits with 0 to pass
    #[arg(last = true, conflicts_with_all = LaunchArgs::OWN)]
    command: Vec<OsString>,
    /// A result file of the program, to compare beside its stdout. With INPUT: where to put each
    /// variant for your test; may be INPUT, which is restored afterwards
    #[arg(short, long, value_name = "FILE", requires = "command")]
    output: Vec<PathBuf>,
    /// What of a program must change
    #[arg(long, value_enum, default_value_t = On::Output, conflicts_with = "input")]
    on: On,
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
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum By {
    Line,
    Site,
}

impl From<By> for Granularity {
    fn from(by: By) -> Self {
        match by {
            By::Line => Self::Line,
            By::Site => Self::Site,
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum On {
    /// Its exit status, its stdout or a result file
    Output,
    /// What any launch writes
    Memory,
    /// Its exit status
    Status,
}

impl From<On> for Judged {
    fn from(on: On) -> Self {
        match on {
            On::Output => Self::Output,
            On::Memory => Self::Memory,
            On::Status => Self::Status,
        }
    }
}

impl On {
    fn change(self, tolerance: Tolerance) -> String {
        match self {
            Self::Output => tolerance.exceeding("the output"),
            Self::Memory => tolerance.exceeding("what kernels write"),
            Self::Status => "changes the exit status".into(),
        }
    }
}

/// The gravest culprits come first, and a long search need not keep the user waiting for them.
const ANNOUNCED: usize = 10;

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let mut options = Options::default();
    options.split = args.flags.into();
    args.tolerance.apply(&mut options);
    options.max_sets = args.limit.map(NonZeroUsize::get);
    options.by = args.by.into();
    let (sender, found) = mpsc::channel();
    options.announce = Some(sender);
    let news = Mutex::new((found, 0..ANNOUNCED));
    let announce = |next: Run| {
        let (found, turns) = &mut *news.lock().expect("no thread panics");
        for (sites, _) in found.try_iter().zip(turns) {
            let runs = ui::count(next.number - 1, "run");
            ui::progress_line(format_args!("found {} after {runs}", text::places(&sites)));
        }
    };
    let (mut bisection, tried, change) = match (&args.input, &args.command[..]) {
        (None, command) => {
            let (device, archs) = (&args.device, &options.split.selection.archs[..]);
            let bisection = Request { command, device, archs, outputs: args.output }
                .with(Terminal::with_progress(&announce), |invocation| {
                    programs::bisect(invocation, &options, args.on.into())
                })?;
            (bisection, Tried::Program, args.on.change(args.tolerance))
        }
        (Some(path), []) => {
            let input = Input::open(path)?;
            let (launch, doubts) = args.launch.launch(&options.split.selection.kernels)?;
            let (mut bisection, circumstances) =
                args.device.with_devices(doubts, |devices, progress| {
                    compare::bisect(&input, &launch, devices, &options, |run| {
                        announce(run);
                        progress(run);
                    })
                })?;
            let device = bisection.comparison.as_ref().map_or("", |own| &own.device);
            bisection.notes.extend(circumstances.into_notes(device));
            (bisection, Tried::Launch, args.tolerance.exceeding("the result"))
        }
        (Some(path), command) => {
            let [output] = &args.output[..] else {
                bail!(
                    "your own test needs one `--output`, for the variants of INPUT; to bisect a whole program, leave out INPUT"
                );
            };
            ensure!(
                !args.tolerance.is_given() && args.device.is_default(),
                "a tolerance, `--device` and `--budget` cannot be used with your own test, which alone runs and judges the code"
            );
            let test = command::Test { output, command, time_limit: args.device.timeout };
            let bisection = test.bisect(path, &Input::open(path)?, &options, announce)?;
            let verb = if bisection.original_passes == Some(false) { "pass" } else { "fail" };
            (bisection, Tried::Command, format!("makes the command {verb}"))
        }
    };
    advice::reword_bisection(&mut bisection);

    let doubt = doubt::of(&bisection.verdict);
    if args.json {
        ui::print_json(&bisection)?;
        doubt.inspect(|doubt| ui::note(doubt::advice(doubt, tried)));
    } else {
        let files = args.input.into_iter().chain(args.command.into_iter().map(PathBuf::from));
        args.source.push(PathBuf::new());
        args.source.extend(files.filter(|file| file.is_file()).map(|file| file.with_file_name("")));
        ui::print(|out| text::write(out, &bisection, (tried, &change), &Sources(args.source)))?;
    }
    bisection.notes.iter().for_each(ui::note);
    let parted = bisection.program.as_ref().is_some_and(|own| own.first_difference.is_some());
    if parted && bisection.verdict == Verdict::Same && !args.tolerance.is_given() {
        ui::note("`--on memory` finds the lines that change what the kernels write");
    }
    Ok(ExitCode::from(doubt.map_or(0, |_| doubt::EXIT_STATUS)))
}
