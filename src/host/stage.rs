//! The folder from which a program gets unfuse's libraries, and in which it finds the socket.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::error::{HostError, Result};
use crate::unfinished::TemporaryFolder;

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name)).as_slice()
    };
}

pub const CALLS: &str = "libunfuse-calls.so";
const AUDIT: &str = "libunfuse-audit.so";
pub const DRIVER: &str = "libcuda.so.1";
pub const REAL_DRIVER: &str = "libunfuse-driver.so";
/// If it is there, the program tells of the files that it changes.
const JOURNAL: &str = "journal";

pub struct Stage {
    pub listener: UnixListener,
    /// With no links in it, as the program will name its libraries.
    pub path: PathBuf,
    /// A socket's path must be short, so it goes through this.
    handle: File,
    _folder: TemporaryFolder,
}

/// In `TMPDIR`, and for this user alone.
fn private_folder() -> Result<TemporaryFolder> {
    use std::os::unix::fs::PermissionsExt;
    let parent = env::temp_dir();
    let mut builder = tempfile::Builder::new();
    builder.prefix("unfuse-").permissions(fs::Permissions::from_mode(0o700));
    TemporaryFolder::new(&builder, &parent).map_err(|error| HostError::Stage { parent, error })
}

impl Stage {
    /// With a `real_driver`, only the calls that load and launch code are taken over.
    pub fn new(real_driver: Option<&Path>, has_journal: bool) -> Result<Self> {
        if built!("calls").is_empty() {
            return Err(HostError::Platform);
        }
        let folder = private_folder()?;
        let mut files = vec![(CALLS, built!("calls")), (AUDIT, built!("audit"))];
        files.extend(has_journal.then_some((JOURNAL, &[][..])));
        match real_driver {
            Some(_) => files.push((DRIVER, built!("forwarder"))),
            None => files.extend([
                (DRIVER, built!("driver")),
                ("libcudart.so.12", built!("runtime_12")),
                ("libcudart.so.13", built!("runtime_13")),
            ]),
        }
        let fill = || {
            let path = fs::canonicalize(folder.path())?;
            files.iter().try_for_each(|(name, bytes)| fs::write(path.join(name), bytes))?;
            super::python::write_hooks(&path)?;
            real_driver.map_or(Ok(()), |real| {
                symlink(std::path::absolute(real)?, path.join(REAL_DRIVER))
            })?;
            let handle = File::open(&path)?;
            Ok((UnixListener::bind(socket_in(&handle))?, path, handle))
        };
        let (listener, path, handle) =
            fill().map_err(|error| HostError::Stage { parent: env::temp_dir(), error })?;
        if path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)) {
            return Err(HostError::StagePath(env::temp_dir()));
        }
        Ok(Self { listener, path, handle, _folder: folder })
    }

    pub fn enter(&self, command: &mut Command) {
        for (variable, library) in [("LD_PRELOAD", CALLS), ("LD_AUDIT", AUDIT)] {
            let mut list = env::var_os(variable).filter(|list| !list.is_empty()).map_or_else(
                OsString::new,
                |mut list| {
                    list.push(":");
                    list
                },
            );
            list.push(self.path.join(library));
            command.env(variable, list);
        }
        command.env("UNFUSE_STAGE", &self.path);
    }

    /// Wakes whoever waits for the next connection.
    pub fn knock(&self) -> io::Result<()> {
        UnixStream::connect(socket_in(&self.handle)).map(drop)
    }
}

fn socket_in(folder: &File) -> String {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd())
}
