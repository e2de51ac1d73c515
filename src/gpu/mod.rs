//! Runs kernels on a real GPU.
//!
//! A kernel that faults spoils its process's CUDA context, and one that hangs cannot be stopped, so
//! each run has a worker process of its own, and only workers load the driver. The two sides share
//! a temporary folder, which holds the cubin and a saved launch.

mod api;
mod driver;
mod worker;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::launch::{Abort, AbortKind, Backend, CUBIN_FILE, Launch, Outcome};
use crate::unfinished::Unfinished;

const OUTPUTS: &str = "outputs";
/// JSON of a `Result<_, Failure>`.
const REPLY_FILE: &str = "reply.json";
/// Exists while the kernel itself runs, so that a slow driver is not taken for a hang.
const RUNNING_FILE: &str = "running";
/// For all that comes before the kernel, and again after it, unless the kernel's own is longer.
/// Starting a driver can take many seconds on a machine with several idle GPUs.
const DRIVER_LIMIT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// The first GPU that `CUDA_VISIBLE_DEVICES` allows. This has never run on real hardware.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// How long a kernel may run before it is taken to hang.
    pub time_limit: Duration,
    worker: Worker,
    device: Device,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Device {
    name: String,
    /// The compute capability without its point.
    capability: u16,
}

/// What became of a kernel that started.
#[derive(Serialize, Deserialize)]
enum Ending {
    Finished(Duration),
    Faulted(String),
    Hung(String),
}

#[derive(Serialize, Deserialize)]
enum Failure {
    /// The loader found this stub of the toolkit's, and no driver.
    Stub(PathBuf),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error.to_string())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::input(match failure {
            Failure::Stub(path) => {
                format!("{} is the toolkit's stub, not a driver", path.display())
            }
            Failure::Other(message) => message,
        })
    }
}

impl Gpu {
    pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

    /// Fails, with the cause, where there is no driver or no GPU. `unfuse` is the path, or the name
    /// on `PATH`, of the `unfuse` command of this version, which serves as the worker.
    pub fn open(unfuse: impl Into<PathBuf>) -> Result<Self> {
        Self::open_with(Worker { unfuse: unfuse.into(), library_path: env::var_os(LIBRARY_PATH) })
    }

    fn open_with(worker: Worker) -> Result<Self> {
        let (_unfinished, folder) = new_folder()?;
        let reply = worker.ask(folder.path(), DRIVER_LIMIT)?;
        match reply.ok_or_else(|| Error::input("the driver did not answer"))? {
            Ok(device) => Ok(Self { time_limit: Self::DEFAULT_TIME_LIMIT, worker, device }),
            // The stub may hide a driver of the same name further along the path.
            Err(Failure::Stub(path)) if let Some(worker) = worker.without_folder_of(&path) => {
                Self::open_with(worker).map_err(|behind| {
                    Error::input(format!("{}, and {behind}", Error::from(Failure::Stub(path))))
                })
            }
            Err(failure) => Err(failure.into()),
        }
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
        Ok(self.attempt(cubin, launch)??)
    }

    fn attempt(&self, cubin: &[u8], launch: &Launch) -> Result<Result<Outcome, Abort>> {
        let (_unfinished, folder) = new_folder()?;
        let (folder, limit) = (folder.path(), self.time_limit);
        let written = launch.write(folder).and_then(|()| fs::write(folder.join(CUBIN_FILE), cubin));
        written.map_err(|error| Error::input(error).within(folder.display()))?;
        let place = format!("{} on the GPU", launch.kernel);
        let reply = self.worker.ask(folder, limit).and_then(|reply| Ok(reply.transpose()?));
        let abort = |kind, what: String| Ok(Err(Abort::new(kind, format!("{place}: {what}"))));
        match reply.map_err(|error| error.within(&place))? {
            Some(Ending::Finished(time)) => {
                let is_near_limit = time > limit / Outcome::HEADROOM as u32;
                Ok(Ok(Outcome {
                    time,
                    is_near_limit,
                    ..launch.read_outcome(&folder.join(OUTPUTS))?
                }))
            }
            Some(Ending::Faulted(cause)) => abort(AbortKind::Fault, format!("it faulted: {cause}")),
            Some(Ending::Hung(cause)) => {
                abort(AbortKind::Hang, format!("the driver stopped it: {cause}"))
            }
            None => abort(
                AbortKind::Hang,
                format!("it was stopped after {limit:?}; if it does not hang, raise `--timeout`"),
            ),
        }
    }

    fn is_deterministic(&self) -> bool {
        false
    }

    fn supports(&self, arch: Arch) -> bool {
        arch.runs_on(self.arch())
    }
}

fn new_folder() -> Result<(Unfinished, TempDir)> {
    let folder = Unfinished::folder_in(&env::temp_dir());
    folder.map_err(|error| Error::input(format!("cannot make a temporary folder: {error}")))
}

/// How to start one.
#[derive(Clone, Debug)]
struct Worker {
    unfuse: PathBuf,
    library_path: Option<OsString>,
}

impl Worker {
    /// `None` if the library path does not name that folder.
    fn without_folder_of(&self, library: &Path) -> Option<Self> {
        let (hiding, others): (Vec<_>, Vec<_>) = env::split_paths(self.library_path.as_ref()?)
            .partition(|folder| Some(folder.as_path()) == library.parent());
        let library_path = Some(env::join_paths(others).ok()?);
        (!hiding.is_empty()).then(|| Self { unfuse: self.unfuse.clone(), library_path })
    }

    /// Has a worker serve `folder`, and reads its reply. `None` if a kernel ran beyond `limit`.
    fn ask<T: DeserializeOwned>(
        &self,
        folder: &Path,
        limit: Duration,
    ) -> Result<Option<Result<T, Failure>>> {
        let cannot_run =
            |error| Error::input(format!("cannot run {}: {error}", self.unfuse.display()));
        let mut worker = Command::new(&self.unfuse)
            .args(["gpu-worker", env!("CARGO_PKG_VERSION")])
            .arg(folder)
            .envs(self.library_path.iter().map(|path| (LIBRARY_PATH, path)))
            // The worker ends when this pipe closes, so that it never outlives us.
            .stdin(Stdio::piped())
            // What a kernel prints must not mix with a report.
            .stdout(std::io::stderr())
            .spawn()
            .map_err(cannot_run)?;
        let _lifeline = worker.stdin.take();
        let (mut is_running, mut since) = (false, Instant::now());
        let status = loop {
            if let Some(status) = worker.wait_timeout(POLL).map_err(cannot_run)? {
                break status;
            }
            if folder.join(RUNNING_FILE).exists() != is_running {
                (is_running, since) = (!is_running, Instant::now());
            }
            let limit = if is_running { limit } else { limit.max(DRIVER_LIMIT) };
            if since.elapsed() > limit {
                worker.kill().and_then(|()| worker.wait()).map_err(cannot_run)?;
                let silent = || Error::input(format!("the driver did not answer within {limit:?}"));
                return is_running.then_some(None).ok_or_else(silent);
            }
        };
        let reply = fs::read(folder.join(REPLY_FILE)).ok();
        let died = || Error::input(format!("the process that talks to the driver died ({status})"));
        reply.and_then(|json| serde_json::from_slice(&json).ok()).map(Some).ok_or_else(died)
    }
}
