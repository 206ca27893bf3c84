//! CUDA's error codes. Programs print their names and texts, so those are the ones that the runtime gives.

macro_rules! statuses {
    ($($variant:ident = $code:literal, $text:literal, $driver:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum Status {
            $($variant = $code,)+
        }

        /// The code, the runtime's name, the text, and the driver's name, which is empty if it has no such code.
        const ALL: &[(u32, &str, &str, &str)] = &[
            (0, "cudaSuccess", "no error", "CUDA_SUCCESS"),
            (3, "cudaErrorInitializationError", "initialization error", "CUDA_ERROR_NOT_INITIALIZED"),
            (600, "cudaErrorNotReady", "device not ready", "CUDA_ERROR_NOT_READY"),
            (700, "cudaErrorIllegalAddress", "an illegal memory access was encountered", "CUDA_ERROR_ILLEGAL_ADDRESS"),
            (719, "cudaErrorLaunchFailure", "unspecified launch failure", "CUDA_ERROR_LAUNCH_FAILED"),
            (999, "cudaErrorUnknown", "unknown error", "CUDA_ERROR_UNKNOWN"),
            $(($code, concat!("cudaError", stringify!($variant)), $text, $driver),)+
        ];
    };
}

statuses! {
    InvalidValue = 1, "invalid argument", "CUDA_ERROR_INVALID_VALUE";
    MemoryAllocation = 2, "out of memory", "CUDA_ERROR_OUT_OF_MEMORY";
    InvalidConfiguration = 9, "invalid configuration argument", "";
    InvalidPitchValue = 12, "invalid pitch argument", "";
    InvalidSymbol = 13, "invalid device symbol", "";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy", "";
    InvalidDeviceFunction = 98, "invalid device function", "";
    InvalidDevice = 101, "invalid device ordinal", "CUDA_ERROR_INVALID_DEVICE";
    NoKernelImageForDevice = 209, "no kernel image is available for execution on the device", "CUDA_ERROR_NO_BINARY_FOR_GPU";
    InvalidPtx = 218, "a PTX JIT compilation failed", "CUDA_ERROR_INVALID_PTX";
    FileNotFound = 301, "file not found", "CUDA_ERROR_FILE_NOT_FOUND";
    InvalidResourceHandle = 400, "invalid resource handle", "CUDA_ERROR_INVALID_HANDLE";
    IllegalState = 401, "the operation cannot be performed in the present state", "CUDA_ERROR_ILLEGAL_STATE";
    SymbolNotFound = 500, "named symbol not found", "CUDA_ERROR_NOT_FOUND";
    LaunchOutOfResources = 701, "too many resources requested for launch", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES";
    HostMemoryAlreadyRegistered = 712, "part or all of the requested memory range is already mapped", "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED";
    HostMemoryNotRegistered = 713, "pointer does not correspond to a registered memory region", "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED";
    CooperativeLaunchTooLarge = 720, "too many blocks in cooperative launch", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE";
    StreamCaptureUnsupported = 900, "operation not permitted when stream is capturing", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
    InvalidClusterSize = 912, "a kernel launch error has occurred due to cluster misconfiguration", "CUDA_ERROR_INVALID_CLUSTER_SIZE";
}

const UNKNOWN: &str = "unrecognized error code";

/// The name and the text of a code, in the runtime's terms or the driver's.
pub(super) fn words(code: u32, of_driver: bool) -> [&'static str; 2] {
    let found = ALL.iter().find(|row| row.0 == code);
    found.map_or([UNKNOWN; 2], |&(_, name, text, driver)| [if of_driver { driver } else { name }, text])
}

impl Status {
    pub(super) fn code(self, of_driver: bool) -> u32 {
        if words(self as u32, of_driver)[0].is_empty() { Self::InvalidValue as u32 } else { self as u32 }
    }
}
