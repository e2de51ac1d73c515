//! `unfuse nvcc` and `unfuse ptxas`.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;
use unfuse::SplitOptions;
use unfuse::toolchain::{Event, Tool};

use crate::cli::split::{SplitFlags, print_notes};
use crate::cli::{advice, ui};

/// Flags for where a build system takes only the path of a program.
const FLAGS_VARIABLE: &str = "UNFUSE_FLAGS";

const NVCC_EXAMPLES: &str = "\
Examples:
  unfuse nvcc -arch=sm_80 -c solver.cu
  make NVCC='unfuse nvcc --line solver.cu:15 -- -lineinfo'
  cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER='unfuse;nvcc;--'
  cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER='unfuse;nvcc;--ops;f32;--;ccache'";

const PTXAS_EXAMPLES: &str = "\
Examples:
  unfuse ptxas --ops f32 -- -arch=sm_80 kernel.ptx -o kernel.cubin
  ln -s \"$(command -v unfuse)\" ptxas && ./ptxas --version
  env TRITON_PTXAS_PATH=$PWD/ptxas TRITON_PTXAS_BLACKWELL_PATH=$PWD/ptxas \\
      TRITON_PTXAS-BLACKWELL_PATH=$PWD/ptxas python model.py";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Passed on to the tool
    #[arg(value_name = "ARGUMENTS", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn usage(tool: Tool) -> String {
    format!("unfuse {0} [SELECTION --] [ccache|sccache] [PATH/TO/{0}] [ARGUMENTS]...", tool.name())
}

pub fn help(tool: Tool) -> String {
    format!(
        "SELECTION is any flags of `unfuse split` but -o and --json. Without `--`, they are read \
         from {FLAGS_VARIABLE}.\nA link to unfuse that is named {} acts as this command.\n\n{}",
        tool.name(),
        if tool == Tool::Nvcc { NVCC_EXAMPLES } else { PTXAS_EXAMPLES }
    )
}

/// The flags that may come before `--`
#[derive(Parser)]
#[command(
    name = "unfuse",
    no_binary_name = true,
    override_usage = "unfuse nvcc|ptxas [OPTIONS] -- ..."
)]
struct Flags {
    #[command(flatten)]
    split: SplitFlags,
}

/// The command line, with the subcommand put in where a link's name stands for it.
pub fn command_line(mut words: Vec<OsString>) -> Vec<OsString> {
    let called_as = words.first().and_then(|path| Path::new(path).file_name());
    if let Some(tool) = Tool::ALL.iter().find(|tool| called_as == Some(tool.name().as_ref())) {
        words.splice(..1, ["unfuse".into(), tool.name().into()]);
    }
    words
}

pub fn run(tool: Tool, Args { words }: Args) -> anyhow::Result<ExitCode> {
    let (flags, args) = match words.iter().position(|word| word == "--") {
        Some(end) => (Flags::parse_from(&words[..end]), &words[end + 1..]),
        None => {
            let flags = std::env::var_os(FLAGS_VARIABLE).unwrap_or_default();
            let flags = shlex::split(&flags.to_string_lossy());
            let flags = flags.with_context(|| format!("{FLAGS_VARIABLE} has an unclosed quote"))?;
            (Flags::parse_from(flags), &words[..])
        }
    };

    let (options, mut shows_version) = (SplitOptions::from(flags.split), false);
    let status = tool.run(args, &options, |event| match event {
        Event::Split(_, mut report) => {
            advice::reword_report(&mut report);
            report.notes.retain(|note| !note.kind.is_routine());
            // All of them, since there is no `--json` to find the rest in.
            for refusal in report.skipped.drain(..) {
                ui::note(format_args!("skipped, and still fused: {refusal}"));
            }
            print_notes(&report);
        }
        Event::NotCovered(path) => ui::note(format_args!(
            "not covered: {} holds GPU code in a form that cannot be split",
            path.display()
        )),
        Event::OutputsUnknown => ui::note(
            "nothing was split: this nvcc lists no steps with --dryrun, so name its output with -o",
        ),
        Event::NoLines => {
            ui::note("the selection's lines match nothing in this code; give nvcc -lineinfo");
        }
        Event::Version => shows_version = true,
        _ => {}
    });
    let status = status.map_err(unfuse::Error::from)?;
    if shows_version {
        ui::print(|out| writeln!(out, "{}", version(&options)))?;
    }
    // A shell reports death by a signal in the same way.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// Names all that changes the code, defaults included, since those differ between releases.
fn version(options: &SplitOptions) -> String {
    let switches = [
        (options.selection.keeps_math(), " --keep math"),
        (!options.schedule, " --no-schedule"),
        (options.skip_unsupported, " --skip-unsupported"),
    ];
    let switches: String =
        switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| *flag).collect();
    let quoted = |word: String| if word.contains([' ', '"']) { format!("{word:?}") } else { word };
    let flags = Vec::from_iter(options.selection.to_flags().into_iter().map(quoted)).join(" ");
    format!("unfuse {} {flags}{switches}", env!("CARGO_PKG_VERSION"))
}
