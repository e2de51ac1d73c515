//! CUDA's error codes. The runtime and the driver number them alike.

use std::io;

use crate::device::DeviceError;
use crate::host::{Halt, HostError};

macro_rules! statuses {
    ($($status:ident = $code:literal, $runtime:literal, $driver:literal, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Status {
            #[default]
            $($status = $code),*
        }

        /// Each with its name in the runtime, its name in the driver if it has one, and its message.
        const ALL: &[(Status, &str, &str, &str)] = &[$((Status::$status, $runtime, $driver, $text)),*];
    };
}

statuses! {
    Success = 0, "cudaSuccess", "CUDA_SUCCESS", "no error";
    InvalidValue = 1, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE", "invalid argument";
    OutOfMemory = 2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory";
    NotInitialised = 3, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "initialization error";
    InvalidConfiguration = 9, "cudaErrorInvalidConfiguration", "", "invalid configuration argument";
    InvalidPitch = 12, "cudaErrorInvalidPitchValue", "", "invalid pitch argument";
    InvalidSymbol = 13, "cudaErrorInvalidSymbol", "", "invalid device symbol";
    InvalidChannels = 20, "cudaErrorInvalidChannelDescriptor", "", "invalid channel descriptor";
    InvalidDirection = 21, "cudaErrorInvalidMemcpyDirection", "", "invalid copy direction for memcpy";
    InvalidFilter = 26, "cudaErrorInvalidFilterSetting", "", "linear filtering not supported for non-float type";
    InvalidNormalising = 27, "cudaErrorInvalidNormSetting", "", "read as normalized float not supported for data type";
    MissingConfiguration = 52, "cudaErrorMissingConfiguration", "", "__global__ function call is not configured";
    InvalidFunction = 98, "cudaErrorInvalidDeviceFunction", "", "invalid device function";
    NoDevice = 100, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected";
    InvalidDevice = 101, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal";
    InvalidImage = 200, "cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid";
    InvalidContext = 201, "cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT", "invalid device context";
    UnsupportedLimit = 215, "cudaErrorUnsupportedLimit", "CUDA_ERROR_UNSUPPORTED_LIMIT", "limit is not supported on this architecture";
    FileNotFound = 301, "cudaErrorFileNotFound", "CUDA_ERROR_FILE_NOT_FOUND", "file not found";
    InvalidHandle = 400, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle";
    IllegalState = 401, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE", "the operation cannot be performed in the present state";
    NotFound = 500, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND", "named symbol not found";
    NotReady = 600, "cudaErrorNotReady", "CUDA_ERROR_NOT_READY", "device not ready";
    IllegalAddress = 700, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered";
    OutOfResources = 701, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch";
    Assert = 710, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered";
    AlreadyRegistered = 712, "cudaErrorHostMemoryAlreadyRegistered", "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "part or all of the requested memory range is already mapped";
    NotRegistered = 713, "cudaErrorHostMemoryNotRegistered", "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "pointer does not correspond to a registered memory region";
    Misaligned = 716, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address";
    LaunchFailed = 719, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure";
    CooperativeTooLarge = 720, "cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch";
    NotPermitted = 800, "cudaErrorNotPermitted", "CUDA_ERROR_NOT_PERMITTED", "operation not permitted";
    NotSupported = 801, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED", "operation not supported";
    CaptureUnsupported = 900, "cudaErrorStreamCaptureUnsupported", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing";
    CaptureInvalidated = 901, "cudaErrorStreamCaptureInvalidated", "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture";
    CaptureMerge = 902, "cudaErrorStreamCaptureMerge", "CUDA_ERROR_STREAM_CAPTURE_MERGE", "operation would result in a merge of separate capture sequences";
    CaptureUnmatched = 903, "cudaErrorStreamCaptureUnmatched", "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "capture was not ended in the same stream as it began";
    CaptureUnjoined = 904, "cudaErrorStreamCaptureUnjoined", "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "capturing stream has unjoined work";
    CaptureImplicit = 906, "cudaErrorStreamCaptureImplicit", "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "operation would make the legacy stream depend on a capturing blocking stream";
    CapturedEvent = 907, "cudaErrorCapturedEvent", "CUDA_ERROR_CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream";
    UpdateFailure = 910, "cudaErrorGraphExecUpdateFailure", "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "the graph update was not performed because it included changes which violated constraints specific to instantiated graph update";
    InvalidCluster = 912, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration";
    Unknown = 999, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN", "unknown error";
}

/// The name and the message of a code that we know.
pub fn describe(code: u32, in_driver: bool) -> Option<(&'static str, &'static str)> {
    let &(_, runtime, driver, text) = ALL.iter().find(|(status, ..)| *status as u32 == code)?;
    Some((if in_driver { driver } else { runtime }, text)).filter(|(name, _)| !name.is_empty())
}

/// How a call ends that does not succeed.
pub enum Refused {
    /// The program is told, and goes on.
    With(Status),
    /// It is for another part of the interface, if for any.
    Elsewhere,
    /// This use of it is not served.
    Unserved(&'static str),
    Halt(Halt),
}

pub type Served<T = ()> = Result<T, Refused>;

impl From<Status> for Refused {
    fn from(status: Status) -> Self {
        Self::With(status)
    }
}

impl From<HostError> for Refused {
    fn from(error: HostError) -> Self {
        Self::Halt(error.into())
    }
}

impl From<io::Error> for Refused {
    fn from(error: io::Error) -> Self {
        Self::Halt(error.into())
    }
}

impl From<DeviceError> for Refused {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::OutOfMemory { .. } => Status::OutOfMemory.into(),
            DeviceError::NotAllocated { .. } => Status::InvalidValue.into(),
            DeviceError::NoModule => Status::InvalidHandle.into(),
            other => Self::Halt(other.into()),
        }
    }
}

pub fn ensure(holds: bool, otherwise: Status) -> Served {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
