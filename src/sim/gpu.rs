//! Runs a launch on a real card, through the CUDA driver. This code has not been run on hardware.

use std::time::Duration;

use serde::Serialize;

use super::report::Comparison;
use crate::error::Diagnostic;
use crate::ir::PtxModule;
use crate::launch::{Buffer, Launch, Mismatch};

/// The result of [`run_on_gpu`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct GpuRun {
    /// The card's name.
    pub device: String,
    /// How long the kernel took, between two events: its one cold run, or the median of those that followed it.
    pub time: Duration,
    /// The first elements that are not as expected.
    pub mismatches: Vec<Mismatch>,
    /// How many such elements there are.
    pub mismatch_count: u64,
    /// The launch's buffers as the kernel left them, without their expectations.
    #[serde(skip)]
    pub buffers: Vec<Buffer>,
}

impl GpuRun {
    /// Whether every buffer is as expected.
    pub fn passed(&self) -> bool {
        self.mismatch_count == 0
    }

    /// As [`run_on_gpu`], and then `repeats` more times for the clock, each time on fresh copies of the buffers.
    pub(crate) fn timed(
        ptx: &str,
        module: &PtxModule,
        entry: Option<&str>,
        launch: &Launch,
        repeats: usize,
    ) -> Result<Self, Diagnostic> {
        let fit = super::check(module, entry, launch)?;
        let (device, time, contents) = driver::execute(ptx, &fit, launch, repeats)?;
        let (mut buffers, mut comparison) = (Vec::new(), Comparison::default());
        for (buffer, bytes) in launch.buffers.iter().zip(contents) {
            comparison.add(buffer, &bytes, |_| true);
            buffers.push(Buffer::from_bytes(&buffer.name, buffer.ty, bytes));
        }
        Ok(Self { device, time, mismatches: comparison.listed, mismatch_count: comparison.count, buffers })
    }

    /// The name of the card that a run would use, or why there is none.
    pub(crate) fn find_device() -> Result<String, Diagnostic> {
        driver::device_name()
    }
}

/// Runs a kernel on the first GPU. `ptx` is the text of `module`.
///
/// # Errors
/// As for [`run`](super::run); and if there is no driver or no card, the feature `gpu` is off, or the driver reports
/// an error.
pub fn run_on_gpu(ptx: &str, module: &PtxModule, entry: Option<&str>, launch: &Launch) -> Result<GpuRun, Diagnostic> {
    GpuRun::timed(ptx, module, entry, launch, 0)
}

/// The card's name, the kernel's time, and the bytes of each buffer.
type Executed = Result<(String, Duration, Vec<Vec<u8>>), Diagnostic>;

#[cfg(not(feature = "gpu"))]
mod driver {
    use super::{Diagnostic, Executed, Launch};

    pub(super) fn execute(_: &str, _: &crate::launch::Fit, _: &Launch, _: usize) -> Executed {
        device_name().map(|_| Default::default())
    }

    pub(super) fn device_name() -> Result<String, Diagnostic> {
        Err(Diagnostic::error("this build cannot use a GPU").help("enable the feature `gpu` of oxiptx".to_owned()))
    }
}

#[cfg(feature = "gpu")]
mod driver {
    use std::ffi::{CString, c_void};
    use std::time::Duration;

    use cudarc::driver::{DriverError, result, sys};

    use super::{Diagnostic, Executed, Launch};
    use crate::launch::{Fit, TensorMap, Value};
    use crate::types::PtxType;

    /// Tensor maps and launches with attributes came with CUDA 12.
    const OLDEST_DRIVER: i32 = 12_000;

    fn failed(doing: &'static str) -> impl Fn(DriverError) -> Diagnostic {
        move |error| {
            let reason = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
            Diagnostic::error(format!("the CUDA driver could not {doing}: {reason}"))
        }
    }

    /// Gives back what the run took, however it ends.
    struct Session {
        device: sys::CUdevice,
        modules: Vec<sys::CUmodule>,
        allocations: Vec<sys::CUdeviceptr>,
        events: Vec<sys::CUevent>,
    }

    impl Drop for Session {
        fn drop(&mut self) {
            // SAFETY: each handle came from the driver, in the context that is still retained, and is freed once.
            unsafe {
                self.events.iter().for_each(|&event| _ = result::event::destroy(event));
                self.allocations.iter().for_each(|&address| _ = result::free_sync(address));
                self.modules.iter().for_each(|&module| _ = result::module::unload(module));
                _ = result::primary_ctx::release(self.device);
            }
        }
    }

    impl Session {
        fn open() -> Result<Self, Diagnostic> {
            let missing = |message: &str| Diagnostic::error(message).help("the simulator needs no GPU".to_owned());
            let mut version = 0;
            // SAFETY: this loads NVIDIA's driver library, and the second call, made only if it is there, writes one
            // integer. Checking first matters: cudarc panics on a missing library or function.
            if unsafe { !sys::is_culib_present() || sys::cuDriverGetVersion(&mut version).result().is_err() } {
                return Err(missing("there is no CUDA driver on this machine"));
            } else if version < OLDEST_DRIVER {
                return Err(missing("the CUDA driver is older than 12.0"));
            }
            let device = result::init().and_then(|()| result::device::get(0)).map_err(failed("find a GPU"))?;
            // SAFETY: the device came from the driver.
            let context = unsafe { result::primary_ctx::retain(device) }.map_err(failed("open the GPU"))?;
            let session = Self { device, modules: Vec::new(), allocations: Vec::new(), events: Vec::new() };
            // SAFETY: the context was just retained.
            unsafe { result::ctx::set_current(context) }.map_err(failed("open the GPU"))?;
            Ok(session)
        }

        fn name(&self) -> Result<String, Diagnostic> {
            result::device::get_name(self.device).map_err(failed("name the GPU"))
        }

        fn upload(&mut self, bytes: &[u8]) -> Result<sys::CUdeviceptr, Diagnostic> {
            // SAFETY: the allocation has at least the bytes that are copied to it.
            unsafe {
                let address = result::malloc_sync(bytes.len().max(1)).map_err(failed("allocate a buffer"))?;
                self.allocations.push(address);
                result::memcpy_htod_sync(address, bytes).map_err(failed("copy a buffer")).map(|()| address)
            }
        }

        fn load(&mut self, ptx: &str, name: &str, dynamic_shared: u32) -> Result<sys::CUfunction, Diagnostic> {
            let text = |text: &str| CString::new(text).map_err(|_| Diagnostic::error("the PTX contains a NUL"));
            let (ptx, name) = (text(ptx)?, text(name)?);
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the text ends in NUL, and each handle is used only after the driver has given it.
            unsafe {
                let module = result::module::load_data(ptx.as_ptr().cast()).map_err(failed("compile the PTX"))?;
                self.modules.push(module);
                let function = result::module::get_function(module, name).map_err(failed("find the kernel"))?;
                let granted = result::function::set_function_attribute(function, limit, dynamic_shared as i32);
                granted.map_err(failed("give the kernel its shared memory")).map(|()| function)
            }
        }

        fn encode(&self, map: &TensorMap, launch: &Launch) -> Result<Vec<u8>, Diagnostic> {
            use sys::CUtensorMapDataType::*;
            use sys::CUtensorMapSwizzle::*;
            let buffer = launch.buffer_index(&map.buffer).unwrap_or(0);
            let ty = match launch.buffers[buffer].ty {
                PtxType::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
                PtxType::BF16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                PtxType::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                PtxType::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
                PtxType::S32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
                PtxType::S64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
                ty if ty.bits() == 8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
                ty if ty.bits() == 16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
                ty if ty.bits() == 32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
                _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
            };
            let swizzle = match map.swizzle {
                32 => CU_TENSOR_MAP_SWIZZLE_32B,
                64 => CU_TENSOR_MAP_SWIZZLE_64B,
                128 => CU_TENSOR_MAP_SWIZZLE_128B,
                _ => CU_TENSOR_MAP_SWIZZLE_NONE,
            };
            #[repr(C, align(128))]
            struct Encoded([u8; TensorMap::BYTES]);
            let (mut encoded, strides) = (Encoded([0; TensorMap::BYTES]), [&map.strides[..], &[0]].concat());
            // SAFETY: the launch has been checked, so each array has a value for each dimension. `encoded` has the
            // size and alignment of a `CUtensorMap`.
            let status = unsafe {
                sys::cuTensorMapEncodeTiled(
                    (&raw mut encoded).cast(),
                    ty,
                    map.dims.len() as u32,
                    self.allocations[buffer] as *mut c_void,
                    map.dims.as_ptr(),
                    strides.as_ptr(),
                    map.box_dims.as_ptr(),
                    [1; 5].as_ptr(),
                    sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle,
                    sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                )
            };
            status.result().map_err(failed("encode a tensor map")).map(|()| encoded.0.to_vec())
        }

        fn mark_time(&mut self) -> Result<sys::CUevent, DriverError> {
            let event = result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
            self.events.push(event);
            // SAFETY: the event was just created.
            unsafe { result::event::record(event, result::stream::null()) }.map(|()| event)
        }

        fn launch(
            &mut self,
            function: sys::CUfunction,
            launch: &Launch,
            arguments: &mut [Vec<u8>],
        ) -> Result<f32, DriverError> {
            let mut pointers: Vec<*mut c_void> = arguments.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();
            // SAFETY: this is a C struct of integers and a union of the same, for which zeros are valid.
            let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
            let [x, y, z] = launch.cluster.unwrap_or([1; 3]);
            attribute.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            (attribute.value.clusterDim.x, attribute.value.clusterDim.y, attribute.value.clusterDim.z) = (x, y, z);
            let config = sys::CUlaunchConfig {
                gridDimX: launch.grid[0],
                gridDimY: launch.grid[1],
                gridDimZ: launch.grid[2],
                blockDimX: launch.block[0],
                blockDimY: launch.block[1],
                blockDimZ: launch.block[2],
                sharedMemBytes: launch.dynamic_shared,
                hStream: result::stream::null(),
                attrs: &raw mut attribute,
                numAttrs: launch.cluster.is_some().into(),
            };
            let start = self.mark_time()?;
            // SAFETY: there is one pointer for each parameter, to as many bytes as the parameter has. The kernel is
            // given only device memory.
            unsafe { sys::cuLaunchKernelEx(&config, function, pointers.as_mut_ptr(), std::ptr::null_mut()) }
                .result()?;
            let end = self.mark_time()?;
            result::ctx::synchronize()?;
            // SAFETY: both events have been recorded.
            unsafe { result::event::elapsed(start, end) }
        }
    }

    pub(super) fn device_name() -> Result<String, Diagnostic> {
        Session::open()?.name()
    }

    pub(super) fn execute(ptx: &str, fit: &Fit, launch: &Launch, repeats: usize) -> Executed {
        let mut session = Session::open()?;
        let function = session.load(ptx, &fit.kernel.name, launch.dynamic_shared)?;
        let addresses: Vec<_> = launch.buffers.iter().map(|it| session.upload(&it.bytes)).collect::<Result<_, _>>()?;
        let argument = |value: &Value| match *value {
            Value::Bytes(ref bytes) => Ok(bytes.clone()),
            Value::BufferAddress(index) => Ok(addresses[index].to_le_bytes().to_vec()),
            Value::TensorMap(index) => session.encode(&launch.tensor_maps[index], launch),
            Value::TensorMapAddress(index) => {
                let encoded = session.encode(&launch.tensor_maps[index], launch)?;
                Ok(session.upload(&encoded)?.to_le_bytes().to_vec())
            }
        };
        let mut arguments: Vec<_> = fit.values.iter().map(argument).collect::<Result<_, _>>()?;
        let mut times = Vec::new();
        for round in 0..=repeats {
            // A kernel may count in its buffers or wait for flags there, so each round starts from the same contents.
            for (buffer, &address) in launch.buffers.iter().zip(&addresses).filter(|_| round > 0) {
                // SAFETY: the allocation was made for these bytes.
                unsafe { result::memcpy_htod_sync(address, &buffer.bytes[..]) }.map_err(failed("copy a buffer"))?;
            }
            times.push(session.launch(function, launch, &mut arguments).map_err(failed("run the kernel"))?);
        }
        let warm = &mut times[repeats.min(1)..];
        let milliseconds = *warm.select_nth_unstable_by(warm.len() / 2, f32::total_cmp).1;
        let mut contents = Vec::new();
        for (buffer, &address) in launch.buffers.iter().zip(&addresses) {
            let mut bytes = vec![0u8; buffer.bytes.len()];
            // SAFETY: the allocation has that many bytes.
            unsafe { result::memcpy_dtoh_sync(&mut bytes, address) }.map_err(failed("copy a buffer back"))?;
            contents.push(bytes);
        }
        Ok((session.name()?, Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default(), contents))
    }
}
