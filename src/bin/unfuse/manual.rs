//! `unfuse completions` and `unfuse man`, both made from the definition of the command line.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::cli::{Cli, ui};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse completions bash > ~/.local/share/bash-completion/completions/unfuse
  unfuse completions fish > ~/.config/fish/completions/unfuse.fish")]
pub struct CompletionsArgs {
    shell: Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse man | man -l -
  unfuse man --dir ~/.local/share/man/man1")]
pub struct ManArgs {
    /// Write unfuse.1, unfuse-split.1 and the others into this folder
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs) -> anyhow::Result<ExitCode> {
    // clap_complete panics if a write fails, so it is kept away from the pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "unfuse", &mut script);
    ui::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: ManArgs) -> anyhow::Result<ExitCode> {
    match args.dir {
        Some(dir) => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .with_context(|| format!("cannot write to {}", dir.display()))?,
        None => ui::print(|out| Man::new(Cli::command()).render(out))?,
    }
    Ok(ExitCode::SUCCESS)
}
