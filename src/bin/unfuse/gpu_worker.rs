//! `unfuse gpu-worker`: the process in which a kernel runs on a GPU. Not for users.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use unfuse::launch::Gpu;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    caller_version: String,
    folder: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Stdin ends when the caller does, and a hanging kernel must not keep the GPU after that.
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(2)
    });
    Gpu::serve(&args.caller_version, &args.folder)?;
    Ok(ExitCode::SUCCESS)
}
