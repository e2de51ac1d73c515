//! The worker's side of the shared folder.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::driver::Driver;
use super::{Ending, Failure, Gpu, OUTPUTS, REPLY_FILE, RUNNING_FILE};
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::launch::{Abort, AbortKind, CUBIN_FILE, LAUNCH_FILE, Launch};

impl Gpu {
    /// The body of `unfuse gpu-worker`: runs the launch in `folder` or, if there is none, describes
    /// the device. It leaves the driver's resources for the end of the process to free.
    #[doc(hidden)]
    pub fn serve(version: &str, folder: &Path) -> Result<()> {
        let own = env!("CARGO_PKG_VERSION");
        if version != own {
            let mismatch =
                format!("the unfuse command is version {own}, and the library {version}");
            return reply::<()>(folder, Err(Failure::Other(mismatch)));
        }
        let driver = Driver::start();
        if folder.join(CUBIN_FILE).exists() {
            reply(folder, driver.and_then(|driver| Ok(run(&driver, folder)?)))
        } else {
            reply(folder, driver.and_then(|driver| Ok(driver.describe()?)))
        }
    }
}

fn run(driver: &Driver, folder: &Path) -> Result<Ending> {
    let bytes = fs::read(folder.join(CUBIN_FILE)).map_err(Error::input)?;
    let (cubin, launch) = (Cubin::parse(&bytes)?, Launch::read(folder.join(LAUNCH_FILE))?);
    let mut loaded = driver.load(&cubin, &launch)?;
    fs::write(folder.join(RUNNING_FILE), []).map_err(Error::input)?;
    let ran = loaded.run();
    fs::remove_file(folder.join(RUNNING_FILE)).map_err(Error::input)?;
    Ok(match ran? {
        Ok(time) => {
            launch
                .write_outcome(&folder.join(OUTPUTS), &loaded.outcome()?)
                .map_err(Error::input)?;
            Ending::Finished(time)
        }
        Err(Abort { kind: AbortKind::Hang, message }) => Ending::Hung(message),
        Err(Abort { message, .. }) => Ending::Faulted(message),
    })
}

fn reply<T: Serialize>(folder: &Path, reply: Result<T, Failure>) -> Result<()> {
    let json = serde_json::to_vec(&reply).map_err(Error::input)?;
    fs::write(folder.join(REPLY_FILE), json).map_err(Error::input)
}
