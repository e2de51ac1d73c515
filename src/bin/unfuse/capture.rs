//! `unfuse capture`.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use indicatif::{HumanBytes, HumanCount};
use unfuse::Arch;
use unfuse::launch::parse_count;
use unfuse::programs::{self, Capture};

use crate::cli::device_args::DeviceArgs;
use crate::cli::program::{Request, Terminal};
use crate::cli::ui;

/// Save one launch of a program, with all its inputs, to replay it anywhere
#[derive(clap::Args)]
#[command(
    override_usage = "unfuse capture [OPTIONS] -o <DIR> -- <PROGRAM>...",
    after_help = "\
Example:
  unfuse capture -o step --kernel 'advance*' --nth 100 -- ./app input.dat
  unfuse bisect step/kernel.cubin --launch step/launch.toml"
)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
    /// Where to write kernel.cubin, launch.toml and the inputs
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Count only kernels whose mangled or demangled name matches (* and ? are wildcards)
    #[arg(long, value_name = "GLOB", default_value = "*")]
    kernel: String,
    /// Which of their launches, from 1
    #[arg(long, value_name = "N", default_value = "1", value_parser = ordinal)]
    nth: NonZeroU64,
    /// The GPU that the emulator presents [default: one that the program's code fits]
    #[arg(long, value_name = "GPU")]
    arch: Option<Arch>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

fn ordinal(text: &str) -> anyhow::Result<NonZeroU64> {
    NonZeroU64::new(parse_count(text)?).context("launches are counted from 1")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (command, archs) = (&args.program[..], args.arch.as_slice());
    let request = Request { command, device: &args.device, archs, outputs: Vec::new() };
    let capture = request.with(Terminal::with_progress(&|_| {}), |invocation| {
        programs::capture(invocation, &args.kernel, args.nth.get(), &args.output)
    })?;
    if args.json {
        ui::print_json(&capture)?;
    } else {
        let Capture { grid, block, .. } = capture;
        let (launch, kernel) = (HumanCount(capture.launch), ui::brief(&capture.demangled));
        let (buffers, bytes) =
            (ui::count(capture.buffers, "buffer"), HumanBytes(capture.bytes as u64));
        let variables = ui::count(capture.variables, "variable");
        let [cubin, file] = ["kernel.cubin", "launch.toml"].map(|name| {
            let path = args.output.join(name).display().to_string();
            ui::plain(shlex::try_quote(&path).as_deref().unwrap_or(&path))
        });
        ui::print(|out| {
            writeln!(
                out,
                "Saved launch {launch}, {kernel}, grid {grid}, block {block}: {buffers} ({bytes}) and {variables}."
            )?;
            writeln!(out, "Replay it with: unfuse compare {cubin} --launch {file}")
        })?;
    }
    capture.notes.iter().for_each(ui::note);
    Ok(ExitCode::SUCCESS)
}
