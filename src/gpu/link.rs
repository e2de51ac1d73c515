//! Starts a worker, and talks to it within a limit of time.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use serde::de::DeserializeOwned;
use wait_timeout::ChildExt;

use super::GpuError;
use super::protocol::{Model, Request, receive, send};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// For a worker to write out what its kernels printed, and end.
const FAREWELL: Duration = Duration::from_secs(5);

/// How to start one.
#[derive(Clone, Debug)]
pub struct Worker {
    unfuse: PathBuf,
    /// Where `unfuse` is only an interpreter.
    script: Option<PathBuf>,
    library_path: Option<OsString>,
}

impl Worker {
    pub fn new(unfuse: PathBuf, script: Option<PathBuf>) -> Self {
        Self { unfuse, script, library_path: env::var_os(LIBRARY_PATH) }
    }

    /// `None` if the library path does not name that folder.
    pub fn without_folder_of(&self, library: &Path) -> Option<Self> {
        let (hiding, others): (Vec<_>, Vec<_>) = env::split_paths(self.library_path.as_ref()?)
            .partition(|folder| Some(folder.as_path()) == library.parent());
        let library_path = Some(env::join_paths(others).ok()?);
        (!hiding.is_empty()).then(|| Self { library_path, ..self.clone() })
    }

    pub fn start(&self, limit: Duration) -> Result<(Link, Model), GpuError> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new(&self.unfuse)
            .args(&self.script)
            .args(["gpu-worker", env!("CARGO_PKG_VERSION")])
            .envs(self.library_path.iter().map(|path| (LIBRARY_PATH, path)))
            // The worker ends when this closes, so that it never outlives us.
            .stdin(OwnedFd::from(theirs))
            // What a kernel prints must not mix with a report.
            .stdout(io::stderr())
            .spawn()
            .map_err(|error| GpuError::Spawn { worker: self.unfuse.clone(), error })?;
        let mut link = Link { child, socket: BufReader::new(ours) };
        let model = link.within(limit, |socket| answer(socket, &mut []))?;
        Ok((link, model))
    }
}

pub struct Link {
    child: Child,
    socket: BufReader<UnixStream>,
}

fn answer<T: DeserializeOwned>(
    socket: &mut BufReader<UnixStream>,
    into: &mut [u8],
) -> io::Result<Result<T, GpuError>> {
    let answer: Result<T, GpuError> = receive(socket)?.ok_or(ErrorKind::UnexpectedEof)?;
    if answer.is_ok() {
        socket.read_exact(into)?;
    }
    Ok(answer)
}

impl Link {
    /// `bytes` follow the request, and `into` is filled with those that follow the answer.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        (bytes, into): (&[u8], &mut [u8]),
        limit: Duration,
    ) -> Result<T, GpuError> {
        self.within(limit, |socket| {
            send(socket.get_ref(), request, bytes).and_then(|()| answer(socket, into))
        })
    }

    /// A worker that is silent for longer than `limit` is ended.
    fn within<T>(
        &mut self,
        limit: Duration,
        talk: impl FnOnce(&mut BufReader<UnixStream>) -> io::Result<Result<T, GpuError>>,
    ) -> Result<T, GpuError> {
        let (socket, timeout) = (self.socket.get_ref(), Some(limit.max(Duration::from_micros(1))));
        socket.set_read_timeout(timeout).and(socket.set_write_timeout(timeout))?;
        talk(&mut self.socket).unwrap_or_else(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                Err(self.child.kill().map_or_else(Into::into, |()| GpuError::Silent(limit)))
            }
            _ => Err(self.child.wait_timeout(FAREWELL)?.map_or(error.into(), GpuError::Died)),
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Whichever of these fails, the worker has ended already.
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        if !matches!(self.child.wait_timeout(FAREWELL), Ok(Some(_))) {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}
