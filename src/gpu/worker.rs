//! The worker's side: it does what it is asked through the driver.

use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;

use super::driver::Driver;
use super::protocol::{Request, receive, send};
use super::{Gpu, GpuError};

impl Gpu {
    /// The body of `unfuse gpu-worker`. It leaves the driver's resources for the end of the process
    /// to free.
    #[doc(hidden)]
    pub fn serve(version: &str, caller: &UnixStream) -> io::Result<()> {
        let started = match env!("CARGO_PKG_VERSION") {
            own if own == version => Driver::start(),
            own => Err(GpuError::Version { command: own.into(), library: version.into() }),
        };
        send(caller, &started.as_ref().map(|(_, model)| model), &[])?;
        let Ok((mut driver, _)) = started else { return Ok(()) };
        let mut input = BufReader::new(caller);
        while let Some(request) = receive(&mut input)? {
            let mut following = |size| {
                let mut bytes = vec![0; size];
                input.read_exact(&mut bytes).map(|()| bytes)
            };
            match request {
                Request::Load(size) => send(caller, &driver.load(&following(size)?), &[]),
                Request::Unload(module) => send(caller, &driver.unload(module), &[]),
                Request::Variable(module, name) => {
                    send(caller, &driver.variable(module, &name), &[])
                }
                Request::Allocate(size) => send(caller, &driver.allocate(size), &[]),
                Request::Free(address) => send(caller, &driver.free(address), &[]),
                Request::Write(to) => {
                    send(caller, &driver.write(to.address, &following(to.size)?), &[])
                }
                Request::Read(from) => {
                    let read = driver.read(from);
                    send(caller, &read.as_ref().map(drop), read.as_deref().unwrap_or_default())
                }
                Request::Prepare { module, kernel, shared, has_large_cluster } => {
                    send(caller, &driver.prepare(module, &kernel, shared, has_large_cluster), &[])
                }
                Request::Launch(geometry, arguments) => {
                    send(caller, &driver.launch(geometry, arguments), &[])
                }
            }?;
        }
        Ok(())
    }
}
