//! The worker's side of the shared folder.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::driver::Driver;
use super::{Gpu, OUTPUTS, REPLY_FILE};
use crate::error::{Error, Result};
use crate::launch::{CUBIN_FILE, LAUNCH_FILE, Launch};

impl Gpu {
    /// The body of `unfuse gpu-worker`: runs the launch in `folder` or, if there is none, describes
    /// the device. It leaves the driver's resources for the end of the process to free.
    #[doc(hidden)]
    pub fn serve(version: &str, folder: &Path) -> Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        if version != own {
            let mismatch =
                format!("the unfuse command is version {own}, and the library {version}");
            reply::<()>(folder, Err(Error::input(mismatch)))
        } else if folder.join(CUBIN_FILE).exists() {
            reply(folder, run(folder))
        } else {
            reply(folder, Driver::start().and_then(|driver| driver.describe()))
        }
    }
}

fn run(folder: &Path) -> Result<Duration> {
    let cubin = fs::read(folder.join(CUBIN_FILE)).map_err(Error::input)?;
    let launch = Launch::read(folder.join(LAUNCH_FILE))?;
    let outcome = Driver::start()?.run(&cubin, &launch)?;
    launch.write_outcome(&folder.join(OUTPUTS), &outcome).map_err(Error::input)?;
    Ok(outcome.time)
}

fn reply<T: Serialize>(folder: &Path, reply: Result<T>) -> Result<()> {
    let json =
        serde_json::to_vec(&reply.map_err(|error| error.to_string())).map_err(Error::input)?;
    fs::write(folder.join(REPLY_FILE), json).map_err(Error::input)
}
