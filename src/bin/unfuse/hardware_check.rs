//! `unfuse hardware-check`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use unfuse::hardware::{self, Check};

use crate::cli::device_args::{open_gpu, seconds};
use crate::cli::ui::{self, BAD, GOOD};

/// Run built-in kernels fused and split on this machine's GPU and in the emulator, and compare bits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse hardware-check --record vectors
  unfuse hardware-check --replay vectors

Exits with 1 if a check fails.")]
pub struct Args {
    /// How many random kernels to run after the fixtures
    #[arg(long, value_name = "N", default_value_t = 30)]
    generated: u64,
    /// Keep each cubin, its inputs and the GPU's results as test vectors
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Use no GPU, and hold the emulator against such a recording
    #[arg(long, value_name = "DIR", conflicts_with_all = ["generated", "record", "timeout"])]
    replay: Option<PathBuf>,
    /// Stop a run on the GPU after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    timeout: Duration,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut checks = Vec::new();
    let mut printed = Ok(());
    let mut report = |check: Check| {
        if !args.json && printed.is_ok() {
            let name = ui::plain(&check.name);
            printed = ui::print(|out| match check.failure.as_ref().map(ui::plain) {
                None => writeln!(out, "ok      {name}"),
                Some(failure) => writeln!(out, "{BAD}FAILED{BAD:#}  {name}: {failure}"),
            });
        }
        checks.push(check);
    };
    let device = match &args.replay {
        Some(folder) => {
            hardware::replay(folder, &mut report).map_err(unfuse::Error::from)?;
            format!("the recording in {}", folder.display())
        }
        None => {
            let gpu = open_gpu(args.timeout)?;
            hardware::check(&gpu, gpu.arch(), args.generated, args.record.as_deref(), &mut report)
                .map_err(unfuse::Error::from)?;
            format!("{} ({})", gpu.model(), gpu.arch())
        }
    };
    printed?;

    let failed = checks.iter().filter(|check| check.failure.is_some()).count();
    if args.json {
        ui::print_json(
            &serde_json::json!({ "device": device, "failed": failed, "checks": checks }),
        )?;
    } else {
        let (style, all) = (if failed == 0 { GOOD } else { BAD }, checks.len());
        let device = ui::plain(device);
        ui::print(|out| {
            writeln!(out, "\n{style}{} of {all} checks passed{style:#} on {device}.", all - failed)
        })?;
    }
    Ok(ExitCode::from(u8::from(failed > 0)))
}
