//! The calls into the CUDA driver. Only a worker process makes them.

#![expect(unsafe_code)]

use std::ffi::{CStr, CString, c_void};
use std::time::Duration;

use cudarc::driver::result::{self as cuda, DriverError};
use cudarc::driver::sys::{
    self, CUdevice_attribute as DeviceAttribute, CUevent_flags,
    CUfunction_attribute as FunctionAttribute,
};

use super::Device;
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::launch::{Argument, Dimensions, Launch, Outcome, Output};

/// An initialised driver, with its first device.
pub(super) struct Driver(sys::CUdevice);

impl Driver {
    pub fn start() -> Result<Self> {
        // SAFETY: loading the driver runs only its own initialisers. Without this test cudarc panics.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::input("no CUDA driver (libcuda.so.1) is installed"));
        }
        cuda::init().doing("starting the CUDA driver")?;
        cuda::device::get(0).map(Self).doing("looking for a GPU")
    }

    pub fn describe(&self) -> Result<Device> {
        let describe = || {
            // SAFETY: the device is the driver's own.
            let get = |attribute| unsafe { cuda::device::get_attribute(self.0, attribute) };
            let major = get(DeviceAttribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = get(DeviceAttribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            Ok(Device {
                name: cuda::device::get_name(self.0)?,
                capability: (major * 10 + minor) as u16,
            })
        };
        describe().doing("describing the GPU")
    }

    pub fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Outcome> {
        let function = self.load(cubin, launch)?;
        let mut addresses = Vec::new();
        let mut values = Vec::new();
        for argument in &launch.args {
            values.push(match argument {
                Argument::Value(value) => value.to_vec(),
                Argument::Buffer(buffer) => {
                    let address = upload(buffer.bytes()).doing("copying a buffer to the GPU")?;
                    addresses.push(address);
                    address.to_ne_bytes().to_vec()
                }
            });
        }
        let mut pointers: Vec<*mut c_void> =
            values.iter_mut().map(|value| value.as_mut_ptr().cast()).collect();
        let sizes = |Dimensions { x, y, z }| (x, y, z);
        let (grid, block) = (sizes(launch.grid), sizes(launch.block));
        let stream = cuda::stream::null();
        let mark = || {
            let event = cuda::event::create(CUevent_flags::CU_EVENT_DEFAULT)?;
            // SAFETY: the event was just made, and the null stream always exists.
            unsafe { cuda::event::record(event, stream) }.map(|()| event)
        };

        let start = mark().doing("starting the clock")?;
        // SAFETY: `load` checked the count and the sizes of the values, which outlive the call.
        unsafe { cuda::launch_kernel(function, grid, block, launch.shared, stream, &mut pointers) }
            .doing("launching the kernel")?;
        let end = mark().and_then(|end| cuda::ctx::synchronize().map(|()| end));
        let end = end.doing("running the kernel")?;
        // SAFETY: both events are complete.
        let milliseconds =
            unsafe { cuda::event::elapsed(start, end) }.doing("reading the clock")?;

        let buffers = launch.buffers().zip(addresses).map(|((_, buffer), address)| {
            let mut bytes = vec![0u8; buffer.bytes().len()];
            // SAFETY: `upload` allocated at least this many bytes there.
            unsafe { cuda::memcpy_dtoh_sync(&mut bytes, address) }.map(|()| Output::from(bytes))
        });
        Ok(Outcome {
            buffers: buffers.collect::<Result<_, _>>().doing("copying a buffer from the GPU")?,
            time: Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default(),
            ..Outcome::default()
        })
    }

    fn load(&self, cubin: &[u8], launch: &Launch) -> Result<sys::CUfunction> {
        let parsed = Cubin::parse(cubin)?;
        let kernel = parsed.code().iter().find(|code| code.name == launch.kernel);
        launch.check(kernel.ok_or_else(|| Error::input("the cubin holds no such kernel"))?)?;
        let name = CString::new(launch.kernel.as_str()).map_err(Error::input)?;
        // SAFETY: every handle is the driver's own, and the image is a whole ELF file, as parsing showed.
        unsafe {
            let context = cuda::primary_ctx::retain(self.0);
            context
                .and_then(|context| cuda::ctx::set_current(context))
                .doing("making a context")?;
            let module =
                cuda::module::load_data(cubin.as_ptr().cast()).doing("loading the cubin")?;
            let function = cuda::module::get_function(module, name).doing("finding the kernel")?;
            // A kernel gets more than 48 KiB only if it asks.
            let shared = FunctionAttribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            cuda::function::set_function_attribute(function, shared, launch.shared as i32)
                .doing("asking for shared memory")?;
            Ok(function)
        }
    }
}

fn upload(bytes: &[u8]) -> Result<sys::CUdeviceptr, DriverError> {
    // SAFETY: the copy fills no more than was allocated. The driver refuses to allocate nothing.
    unsafe {
        let address = cuda::malloc_sync(bytes.len().max(1))?;
        cuda::memcpy_htod_sync(address, bytes).map(|()| address)
    }
}

trait Doing<T> {
    fn doing(self, step: &str) -> Result<T>;
}

impl<T> Doing<T> for Result<T, DriverError> {
    fn doing(self, step: &str) -> Result<T> {
        self.map_err(|error| {
            let [text, name] = [error.error_string(), error.error_name()]
                .map(|text| text.map_or("unknown error".into(), CStr::to_string_lossy));
            Error::input(format!("{step} failed: {text} ({name})"))
        })
    }
}
