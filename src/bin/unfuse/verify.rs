//! `unfuse verify`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use unfuse::Verification;

use crate::cli::ui::{self, BAD, GOOD};

/// How many faults are printed; `--json` has them all.
const FAULTS_SHOWN: usize = 50;

/// Prove that a file is its original with sites split, and nothing else
#[derive(clap::Args)]
#[command(after_help = "\
Exits with 1 if it finds a fault.

Example:
  unfuse verify kernel.cubin split.cubin")]
pub struct Args {
    /// The file before the split
    original: PathBuf,
    /// The file after it
    rewritten: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let verification =
        unfuse::verify_files(&args.original, &args.rewritten, ui::file_progress("verifying"))?;
    if args.json {
        ui::print_json(&verification)?;
    } else {
        ui::print(|out| write_verdict(out, &verification))?;
    }
    if verification.rewritten == 0 {
        ui::note("the two files hold the same GPU code");
    }
    Ok(ExitCode::from(u8::from(!verification.faults.is_empty())))
}

fn write_verdict(out: &mut dyn Write, verification: &Verification) -> io::Result<()> {
    let Verification { faults, rewritten, unchanged, dropped, .. } = verification;
    faults.iter().take(FAULTS_SHOWN).try_for_each(|fault| writeln!(out, "{}", ui::plain(fault)))?;
    let found = ui::count(faults.len(), "fault");
    match faults.len() {
        0 if rewritten + unchanged + dropped <= 1 => writeln!(out, "{GOOD}No faults.{GOOD:#}"),
        0 => writeln!(
            out,
            "{GOOD}No faults.{GOOD:#} Cubins and PTX modules: {rewritten} rewritten, \
             {unchanged} unchanged, {dropped} dropped."
        ),
        1..=FAULTS_SHOWN => writeln!(out, "{BAD}{found}.{BAD:#}"),
        _ => writeln!(out, "{BAD}{found}{BAD:#}, of which `--json` gives the rest."),
    }
}
