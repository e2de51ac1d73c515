//! Compiler caches, which may run behind a stand-in but not in front of one.
//!
//! Behind, a cache holds the compiler's own objects, and each is split as it comes out. In front,
//! it would key split objects on a command line that need not show the selection, and sccache
//! would run the steps of `nvcc --dryrun` itself, so that nothing were split.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, iter};

use super::error::{Result, ToolchainError};

const NAMES: [&str; 2] = [CCACHE, SCCACHE];
const CCACHE: &str = "ccache";
const SCCACHE: &str = "sccache";

/// ccache gives the compiler a copy of the stderr that it does not record, under this number.
const UNCACHED_STDERR: &str = "UNCACHED_ERR_FD";
const SCCACHE_SERVER: &[u8] = b"SCCACHE_START_SERVER=1";

pub(super) fn is_cache(word: &OsStr) -> bool {
    Path::new(word).file_name().is_some_and(|file| NAMES.iter().any(|name| file == *name))
}

/// Fails if a compiler cache is watching this process, whatever it was asked to do.
///
/// ccache answers a failed preprocessing run by turning into the original command, which it then
/// does not watch. So the user sees this only from sccache, or where ccache skips that run.
pub fn refuse_cache_in_front() -> Result<()> {
    let in_front = ancestors().find_map(cache_at).or(stderr_is_recorded().then_some(CCACHE));
    let Some(cache) = in_front else { return Ok(()) };
    Err(ToolchainError::CacheInFront { cache })
}

/// For a tool that we run. ccache 4.7 leaves its variable set once it has stopped watching.
pub(super) fn forget_cache_in_front(command: &mut Command) {
    command.env_remove(UNCACHED_STDERR);
}

/// For `nvcc --dryrun`, where that nvcc may be a cache under its name. ccache would replay the
/// steps of another output, and sccache would run them and list none.
pub(super) fn bypass_cache(command: &mut Command) {
    // This flag means nothing outside Windows. sccache does not know it, takes the value for a
    // second source, and so hands the command on untouched.
    command.args(["--dependency-drive-prefix", "/"]).env("CCACHE_DISABLE", "1");
}

fn ancestors() -> impl Iterator<Item = u32> {
    iter::successors(Some(std::os::unix::process::parent_id()), |pid| {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    })
}

fn cache_at(pid: u32) -> Option<&'static str> {
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let file = program.file_name().unwrap_or_default().as_encoded_bytes();
    NAMES.into_iter().find(|name| file.starts_with(name.as_bytes())).or_else(|| {
        // A copy or a hard link has the compiler's name.
        let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
        environment.split(|&byte| byte == 0).any(|entry| entry == SCCACHE_SERVER).then_some(SCCACHE)
    })
}

/// Tells of a ccache under any name.
fn stderr_is_recorded() -> bool {
    let identity = |descriptor: &str| {
        fs::metadata(format!("/dev/fd/{descriptor}")).ok().map(|file| (file.dev(), file.ino()))
    };
    env::var(UNCACHED_STDERR).is_ok_and(|uncached| identity(&uncached) != identity("2"))
}
