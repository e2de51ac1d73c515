//! The entry points of the CUDA driver, found at run time.
//!
//! They are declared here because `cudarc` can only open `libcuda.so` first, which is the name of
//! the toolkit's stub.

#![expect(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

use libloading::Library;

/// A context, module, function, stream or event.
pub(super) type Handle = *mut c_void;
type Address = u64;

/// A `CUresult` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Status(pub c_int);

impl Status {
    pub const STUB_LIBRARY: Self = Self(34);
    pub const NOT_FOUND: Self = Self(500);
    pub const LAUNCH_TIMEOUT: Self = Self(702);
    /// Also stands for an entry point that the library lacks.
    const NOT_SUPPORTED: Self = Self(801);

    /// An illegal address, a failed assertion, the exceptions from a stack error to a trap, and
    /// tensor memory that was not freed.
    pub fn is_kernel_fault(self) -> bool {
        matches!(self.0, 700 | 710 | 714..=719 | 721)
    }
}

/// Never unloaded, since the driver has threads of its own.
pub(super) struct Api(ManuallyDrop<Library>);

macro_rules! entry_points {
    ($($method:ident = $name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(clippy::too_many_arguments)]
        impl Api {$(
            pub unsafe fn $method(&self, $($argument: $type),*) -> Result<(), Status> {
                type Entry = unsafe extern "C" fn($($type),*) -> c_int;
                // SAFETY: that is its type in NVIDIA's manual. The caller answers for the arguments.
                let status = unsafe {
                    let entry = self.0.get::<Entry>(stringify!($name));
                    entry.map_err(|_| Status::NOT_SUPPORTED)?($($argument),*)
                };
                if status == 0 { Ok(()) } else { Err(Status(status)) }
            }
        )*}
    };
}

entry_points! {
    init = cuInit(flags: c_uint);
    error_name = cuGetErrorName(status: c_int, name: *mut *const c_char);
    error_text = cuGetErrorString(status: c_int, text: *mut *const c_char);
    device = cuDeviceGet(device: *mut c_int, ordinal: c_int);
    device_attribute = cuDeviceGetAttribute(value: *mut c_int, which: c_int, device: c_int);
    device_name = cuDeviceGetName(name: *mut c_char, size: c_int, device: c_int);
    primary_context = cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    set_context = cuCtxSetCurrent(context: Handle);
    synchronize = cuCtxSynchronize();
    load_module = cuModuleLoadData(module: *mut Handle, image: *const u8);
    unload_module = cuModuleUnload(module: Handle);
    function = cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    variable = cuModuleGetGlobal_v2(
        address: *mut Address, size: *mut usize, module: Handle, name: *const c_char
    );
    set_function_attribute = cuFuncSetAttribute(function: Handle, which: c_int, value: c_int);
    allocate = cuMemAlloc_v2(address: *mut Address, size: usize);
    free = cuMemFree_v2(address: Address);
    copy_to_device = cuMemcpyHtoD_v2(to: Address, from: *const u8, size: usize);
    copy_to_host = cuMemcpyDtoH_v2(to: *mut u8, from: Address, size: usize);
    create_event = cuEventCreate(event: *mut Handle, flags: c_uint);
    record_event = cuEventRecord(event: Handle, stream: Handle);
    elapsed = cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    launch = cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared: c_uint,
        stream: Handle, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
}

impl Api {
    pub fn open(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: loading the driver runs only its own initialisers.
        unsafe { Library::new(name) }.map(ManuallyDrop::new).map(Self)
    }

    /// Where the loader found the library.
    pub fn path(&self) -> Option<PathBuf> {
        // SAFETY: the address is only looked up, and the name lives as long as the library.
        unsafe {
            let address = *self.0.get::<*const c_void>("cuInit").ok()?;
            let mut found: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut found) != 0)
                .then(|| OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
        }
    }

    /// Such as `out of memory (CUDA_ERROR_OUT_OF_MEMORY)`.
    pub fn describe(&self, Status(status): Status) -> String {
        let (mut text, mut name) = (ptr::null(), ptr::null());
        // SAFETY: on success the driver has given two strings that it never frees.
        unsafe {
            if self.error_text(status, &mut text).and(self.error_name(status, &mut name)).is_err() {
                return format!("CUDA error {status}");
            }
            let [text, name] = [text, name].map(|own| CStr::from_ptr(own).to_string_lossy());
            format!("{text} ({name})")
        }
    }
}
