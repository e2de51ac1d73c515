//! A launch as calls into the CUDA driver. Only a worker process makes them.

#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::error::Error as _;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use super::api::{Address, Api, Handle, Status};
use super::{Device, Failure};
use crate::cubin::{Code, Cubin};
use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::launch::{
    Abort, AbortKind, Argument, Launch, Outcome, Output, Symbol, is_cluster_portable, zeroed,
};

/// Every driver installs the first. The second is for linking, and is often the toolkit's stub.
const LIBRARIES: [&str; 2] = ["libcuda.so.1", "libcuda.so"];
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;

/// An initialised driver, with its first device.
pub(super) struct Driver {
    api: Api,
    device: c_int,
}

/// A launch of which all is on the GPU.
pub(super) struct Loaded<'a> {
    driver: &'a Driver,
    cubin: &'a Cubin<'a>,
    launch: &'a Launch,
    module: Handle,
    function: Handle,
    /// Of each buffer.
    addresses: Vec<Address>,
    /// Of each parameter.
    values: Vec<Vec<u8>>,
}

impl Driver {
    pub fn start() -> Result<Self, Failure> {
        let (mut stub, mut causes) = (None, Vec::new());
        for name in LIBRARIES {
            let api = match Api::open(name) {
                Ok(api) => api,
                Err(error) => {
                    causes.extend(error.source().map(ToString::to_string));
                    continue;
                }
            };
            // SAFETY: it takes no pointers.
            let started = unsafe { api.init(0) };
            if started == Err(Status::STUB_LIBRARY) {
                stub = stub.or(Some(api.path().unwrap_or(name.into())));
                continue;
            }
            let mut driver = Self { api, device: 0 };
            driver.doing("starting the CUDA driver", started)?;
            // SAFETY: it writes one integer.
            let found = unsafe { driver.api.device(&mut driver.device, 0) };
            driver.doing("looking for a GPU", found)?;
            return Ok(driver);
        }
        let is_absent =
            |cause: &String| cause.starts_with("libcuda.so") && cause.contains("No such file");
        Err(match (stub, causes.into_iter().find(|cause| !is_absent(cause))) {
            (Some(path), _) => Failure::Stub(path),
            (_, Some(cause)) => Failure::Other(format!("the CUDA driver does not load: {cause}")),
            _ => Failure::Other("no CUDA driver (libcuda.so.1) is installed".into()),
        })
    }

    pub fn describe(&self) -> Result<Device> {
        let (api, mut major, mut minor, mut name) = (&self.api, 0, 0, [0u8; 256]);
        // SAFETY: each call writes no more than it is given.
        self.doing("describing the GPU", unsafe {
            api.device_attribute(&mut major, CAPABILITY_MAJOR, self.device)
                .and(api.device_attribute(&mut minor, CAPABILITY_MINOR, self.device))
                .and(api.device_name(name.as_mut_ptr().cast(), name.len() as c_int, self.device))
        })?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        Ok(Device { name, capability: (major * 10 + minor) as u16 })
    }

    pub fn load<'a>(&'a self, cubin: &'a Cubin<'a>, launch: &'a Launch) -> Result<Loaded<'a>> {
        let kernel = cubin.code().iter().find(|code| code.name == launch.kernel);
        let kernel = kernel.ok_or_else(|| Error::input("the cubin holds no such kernel"))?;
        launch.check_fit(cubin, kernel, Arch::sm(self.describe()?.capability))?;
        let (api, name) = (&self.api, CString::new(kernel.name).map_err(Error::input)?);
        let [mut context, mut module, mut function] = [null_mut(); 3];
        // SAFETY: every handle is the driver's own, and the image is a whole ELF file, as parsing showed.
        unsafe {
            self.doing("making a context", api.primary_context(&mut context, self.device))?;
            self.doing("making a context", api.set_context(context))?;
            self.doing("loading the cubin", api.load_module(&mut module, cubin.bytes().as_ptr()))?;
            self.doing("finding the kernel", api.function(&mut function, module, name.as_ptr()))?;
        }
        let (addresses, values) = Default::default();
        let mut loaded =
            Loaded { driver: self, cubin, launch, module, function, addresses, values };
        loaded.opt_in(kernel)?;
        launch.symbols.iter().try_for_each(|symbol| loaded.fill(symbol))?;
        launch.args.iter().try_for_each(|argument| loaded.pass(argument))?;
        Ok(loaded)
    }

    fn doing(&self, step: &str, result: Result<(), Status>) -> Result<()> {
        result
            .map_err(|status| Error::input(format!("{step} failed: {}", self.api.describe(status))))
    }
}

impl Loaded<'_> {
    /// A kernel gets more than 48 KiB of shared memory, or a large cluster, only if the host asks.
    fn opt_in(&self, kernel: &Code) -> Result<()> {
        let set = |step, which, value| {
            // SAFETY: the function is the driver's own.
            let set =
                unsafe { self.driver.api.set_function_attribute(self.function, which, value) };
            self.driver.doing(step, set)
        };
        set("asking for shared memory", MAX_DYNAMIC_SHARED_BYTES, self.launch.shared as c_int)?;
        if !is_cluster_portable(kernel) {
            set("asking for a large cluster", NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        Ok(())
    }

    /// Its address and size, if the driver knows it.
    fn variable(&self, name: &str) -> Result<Option<(Address, usize)>> {
        let (text, mut address, mut size) = (CString::new(name).map_err(Error::input)?, 0, 0);
        // SAFETY: the module is the driver's own.
        match unsafe {
            self.driver.api.variable(&mut address, &mut size, self.module, text.as_ptr())
        } {
            Err(Status::NOT_FOUND) => Ok(None),
            found => self.driver.doing("finding a variable", found).map(|()| Some((address, size))),
        }
    }

    fn fill(&self, symbol: &Symbol) -> Result<()> {
        let (name, bytes) = (&symbol.name, symbol.bytes());
        let unknown = || Error::input(format!("the driver finds no variable {name}"));
        let (address, size) = self.variable(name)?.ok_or_else(unknown)?;
        if bytes.len() > size {
            let given = bytes.len();
            return Err(Error::input(format!("{name} holds {size} bytes, but is given {given}")));
        }
        self.upload(address, bytes)
    }

    fn pass(&mut self, argument: &Argument) -> Result<()> {
        let bytes = match argument {
            Argument::Value(value) => value.to_vec(),
            Argument::Buffer(buffer) => {
                let (mut address, size) = (0, buffer.bytes().len().max(1));
                // SAFETY: it writes one address. The driver refuses to allocate nothing.
                let made = unsafe { self.driver.api.allocate(&mut address, size) };
                self.driver.doing("making a buffer on the GPU", made)?;
                self.upload(address, buffer.bytes())?;
                self.addresses.push(address);
                address.to_ne_bytes().to_vec()
            }
        };
        self.values.push(bytes);
        Ok(())
    }

    fn upload(&self, address: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: it reads the slice, and the callers have as many bytes at the address.
        let copied =
            unsafe { self.driver.api.copy_to_device(address, bytes.as_ptr(), bytes.len()) };
        self.driver.doing("copying to the GPU", copied)
    }

    fn download(&self, address: Address, size: usize) -> Result<Vec<u8>> {
        let mut bytes = zeroed(size)?;
        // SAFETY: it fills the vector, and the callers have as many bytes at the address.
        let copied = unsafe { self.driver.api.copy_to_host(bytes.as_mut_ptr(), address, size) };
        self.driver.doing("copying from the GPU", copied).map(|()| bytes)
    }

    /// Waits for the kernel, and gives its time.
    pub fn run(&mut self) -> Result<Result<Duration, Abort>> {
        let (driver, api) = (self.driver, &self.driver.api);
        let mut pointers: Vec<*mut c_void> =
            self.values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let Launch { grid, block, shared, .. } = *self.launch;
        let ([mut start, mut end, stream], mut milliseconds) = ([null_mut(); 3], 0.0);
        // SAFETY: the events are made before their use, and the null stream always exists. `load`
        // checked the count and the sizes of the values, which outlive the call.
        unsafe {
            let made = api.create_event(&mut start, 0).and(api.create_event(&mut end, 0));
            driver
                .doing("starting the clock", made.and_then(|()| api.record_event(start, stream)))?;
            #[rustfmt::skip]
            let launched = api.launch(
                self.function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                pointers.as_mut_ptr(), null_mut(),
            );
            let ran = launched.and_then(|()| api.record_event(end, stream));
            match ran.and_then(|()| api.synchronize()) {
                Err(status @ Status::LAUNCH_TIMEOUT) => {
                    return Ok(Err(Abort::new(AbortKind::Hang, api.describe(status))));
                }
                Err(status) if status.is_kernel_fault() => {
                    return Ok(Err(Abort::new(AbortKind::Fault, api.describe(status))));
                }
                ran => driver.doing("launching the kernel", ran)?,
            }
            driver.doing("reading the clock", api.elapsed(&mut milliseconds, start, end))?;
        }
        Ok(Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default()))
    }

    /// The buffers and the `__device__` variables as they are now.
    pub fn outcome(&self) -> Result<Outcome> {
        let buffers = self.launch.buffers().zip(&self.addresses).map(|((_, buffer), &address)| {
            self.download(address, buffer.bytes().len()).map(Output::from)
        });
        let buffers = buffers.collect::<Result<_>>()?;
        let mut variables = BTreeMap::new();
        for variable in self.cubin.variables().filter(|variable| !variable.is_constant()) {
            // The driver need not know the compiler's own tables and strings by name.
            if let Some((address, size)) = self.variable(variable.symbol.name)? {
                variables.insert(variable.symbol.name.to_owned(), self.download(address, size)?);
            }
        }
        Ok(Outcome { buffers, variables, ..Outcome::default() })
    }
}
