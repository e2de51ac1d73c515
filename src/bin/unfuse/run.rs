//! `unfuse run`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use unfuse::{SplitOptions, programs};

use crate::cli::device_args::DeviceArgs;
use crate::cli::program::{Request, Terminal};
use crate::cli::split::SplitFlags;

/// Run a program with its GPU code split, on a GPU or without one
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse run [OPTIONS] -- <PROGRAM>...",
    after_help = "\
Examples:
  unfuse run -- ./app input.dat
  unfuse run --line solver.cu:15 -- ./app input.dat
  unfuse run --fused --device cpu --arch sm_80 -- ./app input.dat

The streams and the exit status are the program's, unless unfuse has to stop it."
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
    /// Run it as it was compiled
    #[arg(long)]
    fused: bool,
    #[command(flatten)]
    flags: SplitFlags,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = SplitOptions::from(args.flags);
    let (command, archs) = (&args.program[..], &options.selection.archs[..]);
    let request = Request { command, device: &args.device, archs, outputs: Vec::new() };
    let status = request.with(Terminal::left_to_the_program(), |invocation| {
        programs::run(invocation, Some(&options).filter(|_| !args.fused))
    })?;
    // As a shell reports a signal.
    Ok(ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8))
}
