//! The `unfuse` command. Each subcommand has a file; this one only dispatches.
//!
//! A wheel cannot hold a binary beside its module, so the feature `python` builds these files into the
//! library too, as `crate::cli`. They name each other by that path, and what is `pub` serves the module.

pub mod advice;
pub mod bisect;
mod capture;
mod children;
pub mod compare;
pub mod device_args;
mod disasm;
mod gpu_worker;
mod hardware_check;
mod interrupt;
pub mod launch_args;
mod list;
mod manual;
mod program;
mod run;
mod selection_args;
pub mod source;
pub mod split;
mod stand_in;
mod threads;
mod ui;
mod verify;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use unfuse::toolchain::Tool;

#[allow(unused_imports, reason = "the library has its own `cli`")]
use crate as cli;

const EXAMPLES: &str = "\
Examples:
  unfuse bisect -- ./app input.dat                find the lines whose fusing changes a program's output
  unfuse run -- ./app input.dat                   run it split, with or without a GPU
  unfuse list kernel.cubin                        see the fused multiply-adds
  unfuse split kernel.cubin -o split.cubin        split all but those of the maths library
  unfuse split app -o app.split --ops f32 --keep none
                                                  split every FFMA of a program, and nothing else
  unfuse help split                               more on one command

Exit status:
  0    done
  1    `verify` found a fault, `compare` exceeded --max-ulp, --atol or --rtol, or `hardware-check` failed
  2    wrong usage, unreadable or damaged input, or a kernel that faulted
  3    valid input that cannot be handled safely
  4    `compare` or `bisect` was inconclusive
  130  interrupted";

/// Splits the fused multiply-adds in compiled NVIDIA GPU code, and proves each rewrite right
#[derive(Parser)]
#[command(name = "unfuse", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: RAYON_NUM_THREADS, or one for each core]
    #[arg(short, long, global = true, value_name = "N", display_order = 900)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Split(split::Args),
    List(list::Args),
    Disasm(disasm::Args),
    Verify(verify::Args),
    Run(run::Args),
    Compare(compare::Args),
    Bisect(bisect::Args),
    Capture(capture::Args),
    HardwareCheck(hardware_check::Args),
    GpuWorker(gpu_worker::Args),
    /// Run nvcc, and split the code in whatever it writes
    #[command(override_usage = stand_in::usage(Tool::Nvcc), after_help = stand_in::help(Tool::Nvcc))]
    Nvcc(stand_in::Args),
    /// Run ptxas, and split the cubin that it writes
    #[command(override_usage = stand_in::usage(Tool::Ptxas), after_help = stand_in::help(Tool::Ptxas))]
    Ptxas(stand_in::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

fn parse(words: Vec<OsString>) -> anyhow::Result<Cli> {
    Cli::try_parse_from(stand_in::command_line(words)).or_else(|error| {
        // A cache that takes us for a compiler probes us with a compiler's flags.
        unfuse::toolchain::refuse_cache_in_front().map_err(unfuse::Error::from)?;
        error.exit()
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    if !matches!(cli.command, Command::Completions(_) | Command::Man(_)) {
        let main = match cli.command {
            Command::Run(_) | Command::Capture(_) | Command::Compare(_) | Command::Bisect(_) => {
                threads::Main::MayWait
            }
            _ => threads::Main::Works,
        };
        threads::start(cli.jobs, main)?;
        interrupt::watch(bisect::restore_input)?;
    }
    match cli.command {
        Command::Split(args) => split::run(args),
        Command::List(args) => list::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Run(args) => run::run(args),
        Command::Capture(args) => capture::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Bisect(args) => bisect::run(args),
        Command::HardwareCheck(args) => hardware_check::run(args),
        Command::GpuWorker(args) => gpu_worker::run(args),
        Command::Nvcc(args) => stand_in::run(Tool::Nvcc, args),
        Command::Ptxas(args) => stand_in::run(Tool::Ptxas, args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    }
}

#[allow(dead_code, reason = "Python has its own")]
fn main() -> ExitCode {
    start(std::env::args_os().collect())
}

/// `words` begin with what the command was called as.
pub fn start(words: Vec<OsString>) -> ExitCode {
    let outcome = parse(words).and_then(run);
    interrupt::give_way();
    outcome.unwrap_or_else(|mut error| {
        if error.downcast_ref().is_some_and(|e: &std::io::Error| e.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        ui::error(advice::explain(&mut error));
        match error.downcast_ref() {
            Some(unfuse::Error::Input(_)) | None => ExitCode::from(2),
            Some(_) => ExitCode::from(3),
        }
    })
}
