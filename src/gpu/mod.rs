//! Runs kernels on a real GPU.
//!
//! A kernel that faults spoils its process's CUDA context, and one that hangs cannot be stopped, so
//! each run has a worker process of its own, and only workers load the driver. The two sides share
//! a temporary folder, which holds the cubin and a saved launch.

mod driver;
mod worker;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::error::{Error, Result};
use crate::isa::{Arch, Variant};
use crate::launch::{Backend, CUBIN_FILE, Launch, Outcome};
use crate::unfinished::Unfinished;

const OUTPUTS: &str = "outputs";
/// JSON of a `Result<_, String>`.
const REPLY_FILE: &str = "reply.json";
/// Starting a driver can take many seconds on a machine with several idle GPUs.
const PROBE_LIMIT: Duration = Duration::from_secs(60);

/// The first GPU that `CUDA_VISIBLE_DEVICES` allows. This has never run on real hardware.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// How long a run may take, with starting the driver and copying the buffers.
    pub time_limit: Duration,
    unfuse: PathBuf,
    device: Device,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Device {
    name: String,
    /// The compute capability without its point.
    capability: u16,
}

impl Gpu {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Fails, with the cause, where there is no driver or no GPU. `unfuse` is the path, or the name
    /// on `PATH`, of the `unfuse` command of this version, which serves as the worker.
    pub fn open(unfuse: impl Into<PathBuf>) -> Result<Self> {
        let unfuse = unfuse.into();
        let (_unfinished, folder) = new_folder()?;
        let device = ask(&unfuse, folder.path(), PROBE_LIMIT)?;
        Ok(Self { time_limit: Self::DEFAULT_TIME_LIMIT, unfuse, device })
    }

    /// Such as `Tesla V100-SXM2-16GB`.
    pub fn model(&self) -> &str {
        &self.device.name
    }

    pub fn arch(&self) -> Arch {
        Arch::sm(self.device.capability)
    }
}

impl Backend for Gpu {
    fn name(&self) -> &str {
        "gpu"
    }

    fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Outcome> {
        let (_unfinished, folder) = new_folder()?;
        let folder = folder.path();
        launch.write(folder).map_err(Error::input)?;
        fs::write(folder.join(CUBIN_FILE), cubin).map_err(Error::input)?;
        let time = ask(&self.unfuse, folder, self.time_limit)
            .map_err(|error| error.within(format_args!("{} on the GPU", launch.kernel)))?;
        Ok(Outcome { time, ..launch.read_outcome(&folder.join(OUTPUTS))? })
    }

    fn is_deterministic(&self) -> bool {
        false
    }

    fn supports(&self, arch: Arch) -> bool {
        let (built, device) = (arch.number(), self.device.capability);
        match arch.variant() {
            Variant::Specific => built == device,
            Variant::Base | Variant::Family => built / 10 == device / 10 && built <= device,
        }
    }
}

fn new_folder() -> Result<(Unfinished, TempDir)> {
    let folder = Unfinished::folder_in(&std::env::temp_dir());
    folder.map_err(|error| Error::input(format!("cannot make a temporary folder: {error}")))
}

/// Has a worker serve `folder`, and reads its reply.
fn ask<T: DeserializeOwned>(unfuse: &Path, folder: &Path, limit: Duration) -> Result<T> {
    let cannot_run = |error| Error::input(format!("cannot run {}: {error}", unfuse.display()));
    let mut worker = Command::new(unfuse)
        .args(["gpu-worker", env!("CARGO_PKG_VERSION")])
        .arg(folder)
        // The worker ends when this pipe closes, so that it never outlives us.
        .stdin(Stdio::piped())
        // What a kernel prints must not mix with a report.
        .stdout(std::io::stderr())
        .spawn()
        .map_err(cannot_run)?;
    let _lifeline = worker.stdin.take();
    let Some(status) = worker.wait_timeout(limit).map_err(cannot_run)? else {
        worker.kill().and_then(|()| worker.wait()).map_err(cannot_run)?;
        return Err(Error::input(format!(
            "it was stopped after {limit:?}; if it does not hang, raise `--timeout`"
        )));
    };
    let reply = fs::read(folder.join(REPLY_FILE)).ok();
    match reply.and_then(|json| serde_json::from_slice::<Result<T, String>>(&json).ok()) {
        Some(reply) => reply.map_err(Error::Input),
        None => Err(Error::input(format!("the process that talks to the driver died ({status})"))),
    }
}
