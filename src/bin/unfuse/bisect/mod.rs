//! `unfuse bisect`.

mod command;
mod source;
mod text;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use unfuse::Input;
use unfuse::compare::{self, Options};

pub use command::restore_input;

use self::source::Sources;
use crate::launch_args::{ARGUMENT_FORMS, LaunchArgs};
use crate::split::SplitFlags;
use crate::ui;

/// Find the sites, and their source lines, whose splitting changes a result
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse bisect [OPTIONS] <INPUT> --grid <X[,Y,Z]> --block <X[,Y,Z]> --arg <ARG>...
       unfuse bisect [OPTIONS] <INPUT> --launch <FILE.toml>
       unfuse bisect [OPTIONS] <INPUT> -o <OUTPUT> -- <COMMAND>...",
    after_help = format!("{ARGUMENT_FORMS}

Examples:
  unfuse bisect app --launch run/launch.toml --keep math --max-ulp 100
  unfuse bisect libsolver.so -o libsolver.so --arch sm_80 -- ./regression-test"))]
pub struct Args {
    /// A cubin, fatbin, object, archive, shared library or executable
    input: PathBuf,
    /// Where to put each variant before COMMAND runs; may be INPUT, which is restored afterwards
    #[arg(short, long, requires = "command", conflicts_with_all = ["launching", "max_ulp"])]
    output: Option<PathBuf>,
    /// Your own test, which uses OUTPUT and exits with 0 to pass
    #[arg(last = true, requires = "output")]
    command: Vec<OsString>,
    /// Ignore differences of up to this many units in the last place
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_ulp: u64,
    /// Stop after this many culprits, counting sites that only matter together as one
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
    launch: LaunchArgs,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let input = Input::open(&args.input)?;
    let mut options = Options::default();
    options.split = args.flags.into();
    options.max_ulp = args.max_ulp;
    options.max_sets = args.limit.map(NonZeroUsize::get);
    let bisection = match &args.output {
        Some(output) => command::bisect(&args.input, &input, output, &args.command, &options)?,
        None => {
            let launch = args.launch.launch(&options.split.selection.kernels)?;
            args.launch.with_backends(|backends, progress| {
                compare::bisect(&input, &launch, backends, &options, progress)
            })?
        }
    };

    if args.json {
        ui::print_json(&bisection)?;
    } else {
        args.source.extend([PathBuf::new(), args.input.with_file_name("")]);
        ui::print(|out| text::write(out, &bisection, args.max_ulp, &Sources(args.source)))?;
    }
    bisection.notes.iter().for_each(ui::note);
    Ok(ExitCode::SUCCESS)
}
