//! `unfuse gpu-worker`: the process in which kernels run on a GPU. Not for users.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use rustix::event::{PollFd, PollFlags, poll};
use unfuse::launch::Gpu;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    caller_version: String,
}

/// Stdin is a socket to the caller.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // It hangs up when the caller ends, and a hanging kernel must not keep the GPU after that.
    std::thread::spawn(|| {
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::HUP)], None).is_err() {}
        std::process::exit(2)
    });
    let caller = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    Gpu::serve(&args.caller_version, &caller)?;
    Ok(ExitCode::SUCCESS)
}
