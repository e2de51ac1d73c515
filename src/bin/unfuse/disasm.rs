//! `unfuse disasm`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use unfuse::{Arch, DisasmOptions, Input, Selection};

use crate::cli::{list, ui};

/// Print the machine code, with its control bits and source lines
#[derive(clap::Args)]
#[command(after_help = "\
Control bits read B0-2---:R-:W1:Y:S04: the barriers waited for, the read barrier, the write barrier,
whether the warp yields, and the cycles until the next instruction.

Examples:
  unfuse disasm kernel.cubin
  unfuse disasm app --kernel 'solve*' --arch sm_80 --live")]
pub struct Args {
    /// A cubin, fatbin, object, archive, shared library or executable
    input: PathBuf,
    /// Only kernels whose mangled or demangled name matches (* and ? are wildcards)
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<String>,
    /// Only the code that this GPU would load, such as sm_89
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    arch: Vec<Arch>,
    /// Show the registers that are live before each instruction
    #[arg(long)]
    live: bool,
    /// Show each instruction's low and high 64 bits
    #[arg(long)]
    hex: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut options = DisasmOptions::default();
    (options.kernels, options.archs) = (args.kernel, args.arch);
    (options.live, options.hex) = (args.live, args.hex);
    let input = Input::open(&args.input)?;

    let (mut listed, mut is_empty) = (Ok(()), true);
    ui::print(|out| {
        let mut written = Ok(());
        listed = unfuse::disassemble(&input, &options, |listing| {
            (written, is_empty) = (out.write_all(listing.as_bytes()), false);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        written
    })?;
    listed.with_context(|| args.input.display().to_string())?;
    if is_empty {
        ui::note("no machine code was found");
        let mut selection = Selection::default();
        (selection.kernels, selection.archs) = (options.kernels, options.archs);
        list::note_unread_code(&list::take_stock(&input, &selection), &selection);
    }
    Ok(ExitCode::SUCCESS)
}
