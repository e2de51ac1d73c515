//! Calls into the CUDA driver. Only a worker process makes them, for a context that has checked
//! the cubins, the modules' numbers and the arguments.

#![expect(unsafe_code)]

use std::error::Error as _;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use super::api::{Api, Handle, Status};
use super::error::{GpuError, Task};
use super::protocol::{Ending, Model};
use crate::device::{Address, Allocation, Geometry, Module};

type Result<T> = std::result::Result<T, GpuError>;

/// Every driver installs the first. The second is for linking, and is often the toolkit's stub.
const LIBRARIES: [&str; 2] = ["libcuda.so.1", "libcuda.so"];
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;

/// An initialised driver, with a context on its first device.
pub(super) struct Driver {
    api: Api,
    modules: Vec<Handle>,
    prepared: Handle,
    /// Recorded before and after a kernel.
    events: [Handle; 2],
}

fn open() -> Result<(Api, std::result::Result<(), Status>)> {
    let (mut stub, mut causes) = (None, Vec::new());
    for name in LIBRARIES {
        match Api::open(name) {
            // SAFETY: it takes no pointers.
            Ok(api) => match unsafe { api.init(0) } {
                Err(Status::STUB_LIBRARY) => {
                    stub = stub.or(Some(api.path().unwrap_or(name.into())))
                }
                started => return Ok((api, started)),
            },
            Err(error) => causes.extend(error.source().map(ToString::to_string)),
        }
    }
    let is_absent =
        |cause: &String| cause.starts_with("libcuda.so") && cause.contains("No such file");
    Err(match (stub, causes.into_iter().find(|cause| !is_absent(cause))) {
        (Some(path), _) => GpuError::Stub(path),
        (_, Some(cause)) => GpuError::Unloadable { cause },
        _ => GpuError::NoDriver,
    })
}

/// No symbol's name holds a zero, so one that does is looked for as the empty name.
fn c_name(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

impl Driver {
    pub fn start() -> Result<(Self, Model)> {
        let (api, started) = open()?;
        let mut driver =
            Self { api, modules: Vec::new(), prepared: null_mut(), events: [null_mut(); 2] };
        driver.doing(Task::Start, started)?;
        let (api, mut context, mut name) = (&driver.api, null_mut(), [0u8; 256]);
        let ([mut device, mut major, mut minor], [mut start, mut end]) = ([0; 3], driver.events);
        // SAFETY: each call writes no more than it is given, and every handle is the driver's own.
        unsafe {
            driver.doing(Task::FindGpu, api.device(&mut device, 0))?;
            let described = (api.device_attribute(&mut major, CAPABILITY_MAJOR, device))
                .and(api.device_attribute(&mut minor, CAPABILITY_MINOR, device))
                .and(api.device_name(name.as_mut_ptr().cast(), name.len() as c_int, device));
            driver.doing(Task::FindGpu, described)?;
            driver.doing(Task::MakeContext, api.primary_context(&mut context, device))?;
            driver.doing(Task::MakeContext, api.set_context(context))?;
            driver.doing(
                Task::Time,
                api.create_event(&mut start, 0).and(api.create_event(&mut end, 0)),
            )?;
        }
        driver.events = [start, end];
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        let library = driver.api.path().unwrap_or_default();
        Ok((driver, Model { name, library, capability: (major * 10 + minor) as u16 }))
    }

    fn doing(&self, step: Task, result: std::result::Result<(), Status>) -> Result<()> {
        result.map_err(|status| GpuError::Driver { step, status: self.api.describe(status) })
    }

    pub fn load(&mut self, cubin: &[u8]) -> Result<Module> {
        let mut module = null_mut();
        // SAFETY: the image is a whole ELF file.
        self.doing(Task::Load, unsafe { self.api.load_module(&mut module, cubin.as_ptr()) })?;
        self.modules.push(module);
        Ok(Module(self.modules.len() - 1))
    }

    pub fn unload(&self, module: Module) -> Result<()> {
        // SAFETY: it is loaded.
        self.doing(Task::Unload, unsafe { self.api.unload_module(self.modules[module.0]) })
    }

    pub fn variable(&self, module: Module, name: &str) -> Result<Option<Allocation>> {
        let (module, name, mut address, mut size) = (self.modules[module.0], c_name(name), 0, 0);
        // SAFETY: the module is loaded.
        match unsafe { self.api.variable(&mut address, &mut size, module, name.as_ptr()) } {
            Err(Status::NOT_FOUND) => Ok(None),
            found => self
                .doing(Task::FindVariable, found)
                .map(|()| Some(Allocation { address: Address(address), size })),
        }
    }

    pub fn allocate(&self, size: usize) -> Result<Allocation> {
        let mut address = 0;
        // SAFETY: it writes one address. The driver refuses to allocate nothing.
        self.doing(Task::Allocate, unsafe { self.api.allocate(&mut address, size.max(1)) })?;
        Ok(Allocation { address: Address(address), size })
    }

    pub fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the driver checks the address.
        self.doing(Task::Free, unsafe { self.api.free(address.0) })
    }

    pub fn write(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: it reads the slice, and the driver checks the address.
        self.doing(Task::Write, unsafe {
            self.api.copy_to_device(to.0, bytes.as_ptr(), bytes.len())
        })
    }

    pub fn read(&self, Allocation { address, size }: Allocation) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        // SAFETY: it fills the vector, and the driver checks the address.
        let copied = unsafe { self.api.copy_to_host(bytes.as_mut_ptr(), address.0, size) };
        self.doing(Task::Read, copied).map(|()| bytes)
    }

    /// A kernel gets more than 48 KiB of shared memory, or a large cluster, only if the host asks.
    pub fn prepare(
        &mut self,
        module: Module,
        kernel: &str,
        shared: u32,
        has_large_cluster: bool,
    ) -> Result<()> {
        let (api, name, mut function) = (&self.api, c_name(kernel), null_mut());
        // SAFETY: the module is loaded, and the function is the driver's own.
        unsafe {
            self.doing(
                Task::FindKernel,
                api.function(&mut function, self.modules[module.0], name.as_ptr()),
            )?;
            let ask = |which, value| {
                self.doing(Task::OptIn, api.set_function_attribute(function, which, value))
            };
            ask(MAX_DYNAMIC_SHARED_BYTES, shared as c_int)?;
            if has_large_cluster {
                ask(NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
            }
        }
        self.prepared = function;
        Ok(())
    }

    /// Waits for the kernel.
    pub fn launch(&self, geometry: Geometry, mut arguments: Vec<Vec<u8>>) -> Result<Ending> {
        let (api, [start, end], Geometry { grid, block, shared, .. }) =
            (&self.api, self.events, geometry);
        let mut pointers: Vec<*mut c_void> =
            arguments.iter_mut().map(|own| own.as_mut_ptr().cast()).collect();
        let (stream, mut milliseconds) = (null_mut(), 0.0);
        // SAFETY: the null stream always exists. The arguments are as many and as large as the
        // kernel's parameters, and outlive the call.
        unsafe {
            self.doing(Task::Time, api.record_event(start, stream))?;
            #[rustfmt::skip]
            let launched = api.launch(
                self.prepared, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                pointers.as_mut_ptr(), null_mut(),
            );
            match launched
                .and_then(|()| api.record_event(end, stream))
                .and_then(|()| api.synchronize())
            {
                Err(status @ Status::LAUNCH_TIMEOUT) => {
                    return Ok(Ending::Hung(api.describe(status)));
                }
                Err(status) if status.is_kernel_fault() => {
                    return Ok(Ending::Faulted(api.describe(status)));
                }
                ran => self.doing(Task::Launch, ran)?,
            }
            self.doing(Task::Time, api.elapsed(&mut milliseconds, start, end))?;
        }
        Ok(Ending::Finished(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default()))
    }
}
