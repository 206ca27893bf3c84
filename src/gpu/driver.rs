//! The calls to the CUDA driver, which is loaded when it is first needed.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_void};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use cudarc::driver::{DriverError, result, sys};

use super::{Diagnostic, Executed, Launch};
use crate::arch::PORTABLE_CLUSTER_BLOCKS;
use crate::ir::PtxModule;
use crate::launch::{Buffer, Fit, Link, TensorMap, volume};
use crate::types::PtxType;

/// Tensor maps and launches with attributes came with CUDA 12.
const OLDEST_DRIVER: i32 = 12_000;
const LOG_BYTES: usize = 4096;

/// A context takes a good part of a second to make, so that of the last good run is kept.
static KEPT: Mutex<Option<Context>> = Mutex::new(None);

/// One reference to a card's primary context.
struct Context(sys::CUdevice);

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the reference was retained when this was made.
        _ = unsafe { result::primary_ctx::release(self.0) };
    }
}

fn c_text(text: &str) -> Result<CString, Diagnostic> {
    CString::new(text).map_err(|_| Diagnostic::error("the PTX contains a NUL"))
}

fn failed(doing: &'static str) -> impl Fn(DriverError) -> Diagnostic {
    move |error| {
        let reason = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
        Diagnostic::error(format!("the CUDA driver could not {doing}: {reason}"))
    }
}

/// Gives back what the run took, however it ends.
struct Session {
    context: Option<Context>,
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
        }
        // After a fault a context refuses all work, until its last reference is gone.
        let sound = self.context.take().filter(|_| result::ctx::synchronize().is_ok());
        *KEPT.lock().unwrap_or_else(PoisonError::into_inner) = sound;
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
        let (modules, allocations, events) = Default::default();
        let session = Self { context: Some(Context(device)), device, modules, allocations, events };
        // SAFETY: the context was just retained.
        unsafe { result::ctx::set_current(context) }.map_err(failed("open the GPU"))?;
        Ok(session)
    }

    fn name(&self) -> Result<String, Diagnostic> {
        result::device::get_name(self.device).map_err(failed("name the GPU"))
    }

    fn allocate(&mut self, bytes: usize) -> Result<sys::CUdeviceptr, Diagnostic> {
        // SAFETY: the memory is only ever used through the driver.
        let address = unsafe { result::malloc_sync(bytes.max(1)) }.map_err(failed("allocate a buffer"))?;
        self.allocations.push(address);
        Ok(address)
    }

    fn upload(&mut self, bytes: &[u8]) -> Result<sys::CUdeviceptr, Diagnostic> {
        let address = self.allocate(bytes.len())?;
        // SAFETY: the allocation has at least the bytes that are copied to it.
        unsafe { result::memcpy_htod_sync(address, bytes) }.map_err(failed("copy a buffer")).map(|()| address)
    }

    /// The error comes with what the driver's compiler said.
    fn compile(&mut self, ptx: &CStr) -> Result<sys::CUmodule, (DriverError, String)> {
        use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
        let (mut module, mut log) = (std::ptr::null_mut(), [0u8; LOG_BYTES]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), LOG_BYTES as *mut c_void];
        // SAFETY: the text ends in NUL, each of the two options has its value, and the log has the size given.
        let status = unsafe {
            sys::cuModuleLoadDataEx(&raw mut module, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        };
        let said = || CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        status.result().map_err(|error| (error, said()))?;
        self.modules.push(module);
        Ok(module)
    }

    /// nvcc writes its own version whatever the code needs, and toolkits are often newer than drivers.
    fn load(&mut self, ptx: &str, module: &PtxModule) -> Result<sys::CUmodule, Diagnostic> {
        let compiled = match self.compile(&c_text(ptx)?) {
            Err((DriverError(sys::CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION), _)) => {
                let version = crate::validate::lowest_version(module);
                self.compile(&c_text(&crate::emit::emit_module(&PtxModule { version, ..module.clone() }))?)
            }
            compiled => compiled,
        };
        compiled.map_err(|(error, log)| {
            let (name, said) = (self.name().unwrap_or_default(), log.lines().next().map(|line| format!("; {line}")));
            let help = format!("this is {} code, and the card is {name}{}", module.target, said.unwrap_or_default());
            failed("compile the PTX")(error).help(help)
        })
    }

    fn function(module: sys::CUmodule, fit: &Fit, dynamic_shared: u32) -> Result<sys::CUfunction, Diagnostic> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the module came from the driver.
        let function = unsafe { result::module::get_function(module, c_text(&fit.kernel.name)?) };
        let function = function.map_err(failed("find the kernel"))?;
        // SAFETY: so did the function.
        let set = |attribute, value| unsafe { result::function::set_function_attribute(function, attribute, value) };
        set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic_shared as i32)
            .map_err(failed("give the kernel its shared memory"))?;
        if fit.cluster.is_some_and(|cluster| volume(cluster) > PORTABLE_CLUSTER_BLOCKS.into()) {
            set(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1).map_err(failed("allow so large a cluster"))?;
        }
        Ok(function)
    }

    /// Memory whose clearing empties the L2 cache of all else, and its size.
    fn cache_filler(&mut self) -> Result<(sys::CUdeviceptr, usize), Diagnostic> {
        let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
        // SAFETY: the device came from the driver.
        let cache = unsafe { result::device::get_attribute(self.device, attribute) }.map_err(failed("open the GPU"))?;
        let bytes = 4 * cache as usize;
        Ok((self.allocate(bytes)?, bytes))
    }

    fn encode(&self, map: &TensorMap, launch: &Launch, addresses: &[sys::CUdeviceptr]) -> Result<Vec<u8>, Diagnostic> {
        use sys::CUtensorMapDataType::*;
        use sys::CUtensorMapSwizzle::*;
        let buffer = launch.buffer_index(&map.buffer).unwrap_or(0);
        let ty = match map.ty.unwrap_or(launch.buffers[buffer].ty) {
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
        let (interleave, promotion) = (
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        );
        let fill = match map.fills_nan {
            true => sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            false => sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        let steps = [&map.element_strides[..], &[1; 5]].concat();
        #[repr(C, align(128))]
        struct Encoded([u8; TensorMap::BYTES]);
        let (mut encoded, strides) = (Encoded([0; TensorMap::BYTES]), [&map.strides[..], &[0]].concat());
        // SAFETY: the launch has been checked, so each array has a value for each dimension. `encoded` has the
        // size and alignment of a `CUtensorMap`.
        let status = unsafe {
            let (to, rank, address) =
                ((&raw mut encoded).cast(), map.dims.len() as u32, (addresses[buffer] + map.offset) as *mut c_void);
            let (dims, strides, boxes, steps) = (map.dims.as_ptr(), strides.as_ptr(), &map.box_dims, steps.as_ptr());
            match &map.corners {
                None => sys::cuTensorMapEncodeTiled(
                    to,
                    ty,
                    rank,
                    address,
                    dims,
                    strides,
                    boxes.as_ptr(),
                    steps,
                    interleave,
                    swizzle,
                    promotion,
                    fill,
                ),
                Some([lower, upper]) => sys::cuTensorMapEncodeIm2col(
                    to,
                    ty,
                    rank,
                    address,
                    dims,
                    strides,
                    lower.as_ptr(),
                    upper.as_ptr(),
                    boxes[0],
                    boxes[1],
                    steps,
                    interleave,
                    swizzle,
                    promotion,
                    fill,
                ),
            }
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
        unsafe { sys::cuLaunchKernelEx(&config, function, pointers.as_mut_ptr(), std::ptr::null_mut()) }.result()?;
        let end = self.mark_time()?;
        result::ctx::synchronize()?;
        // SAFETY: both events have been recorded.
        unsafe { result::event::elapsed(start, end) }
    }
}

pub(super) fn device_name() -> Result<String, Diagnostic> {
    Session::open()?.name()
}

fn address_of(module: sys::CUmodule, variable: &str) -> Result<sys::CUdeviceptr, Diagnostic> {
    let (name, mut address) = (CString::new(variable).unwrap_or_default(), 0);
    // SAFETY: the module is loaded, and the driver takes null for a size that is not wanted.
    let status = unsafe { sys::cuModuleGetGlobal_v2(&raw mut address, std::ptr::null_mut(), module, name.as_ptr()) };
    status.result().map_err(failed("find a variable")).map(|()| address)
}

pub(super) fn execute<'a>(ptx: &str, module: &PtxModule, fit: &Fit, launch: &'a Launch, repeats: usize) -> Executed {
    let mut session = Session::open()?;
    let loaded = session.load(ptx, module)?;
    let function = Session::function(loaded, fit, launch.dynamic_shared)?;
    let place = |(index, buffer): (usize, &Buffer)| match fit.symbols.iter().find(|(of, _)| *of == index) {
        Some((_, variable)) => address_of(loaded, &variable.name),
        None => session.upload(&buffer.bytes),
    };
    let addresses: Vec<_> = launch.buffers.iter().enumerate().map(place).collect::<Result<_, _>>()?;
    let relocation = launch.relocation(|index| addresses[index]);
    let first_contents = |buffer: &'a Buffer| {
        if buffer.holds_pointers {
            Cow::Owned(relocation.applied(&buffer.bytes))
        } else {
            Cow::Borrowed(&buffer.bytes[..])
        }
    };
    for (buffer, &address) in launch.buffers.iter().zip(&addresses).filter(|(it, _)| it.is_symbol || it.holds_pointers)
    {
        // SAFETY: the allocation, or the variable, has as many bytes as the buffer.
        unsafe { result::memcpy_htod_sync(address, &first_contents(buffer)) }.map_err(failed("copy a buffer"))?;
    }
    let mut resolve = |link| match link {
        Link::Buffer(index, offset) => Ok(addresses[index].wrapping_add_signed(offset).to_le_bytes().to_vec()),
        Link::TensorMap(index) => session.encode(&launch.tensor_maps[index], launch, &addresses),
        Link::TensorMapAddress(index) => {
            let encoded = session.encode(&launch.tensor_maps[index], launch, &addresses)?;
            Ok(session.upload(&encoded)?.to_le_bytes().to_vec())
        }
    };
    let mut arguments: Vec<_> = fit.values.iter().map(|value| value.linked(&mut resolve)).collect::<Result<_, _>>()?;
    // A kernel may count in its buffers or wait for flags there, so each round starts from the same contents.
    let restored = launch.buffers.iter().filter(|_| repeats > 0);
    let originals: Vec<_> = restored.map(|it| session.upload(&first_contents(it))).collect::<Result<_, _>>()?;
    let ((filler, filler_bytes), mut times) = (session.cache_filler()?, Vec::new());
    for _ in 0..=repeats {
        let stream = result::stream::null();
        for ((buffer, &address), &original) in launch.buffers.iter().zip(&addresses).zip(&originals) {
            // SAFETY: both allocations were made for these bytes.
            unsafe { result::memcpy_dtod_async(address, original, buffer.bytes.len(), stream) }
                .map_err(failed("copy a buffer"))?;
        }
        // This also keeps the card busy while the launch is queued, so that the host's delay is not timed.
        // SAFETY: the allocation has that many bytes.
        unsafe { result::memset_d8_async(filler, 0, filler_bytes, stream) }.map_err(failed("clear the cache"))?;
        times.push(session.launch(function, launch, &mut arguments).map_err(failed("run the kernel"))?);
    }
    let warm = &mut times[repeats.min(1)..];
    let milliseconds = *warm.select_nth_unstable_by(warm.len() / 2, f32::total_cmp).1;
    let (mut contents, relocation) = (Vec::new(), relocation.reversed());
    for (buffer, &address) in launch.buffers.iter().zip(&addresses) {
        let mut bytes = vec![0u8; buffer.bytes.len()];
        // SAFETY: the allocation has that many bytes.
        unsafe { result::memcpy_dtoh_sync(&mut bytes, address) }.map_err(failed("copy a buffer back"))?;
        contents.push(if buffer.holds_pointers { relocation.applied(&bytes) } else { bytes });
    }
    Ok((session.name()?, Duration::try_from_secs_f32(milliseconds / 1000.0).unwrap_or_default(), contents))
}
