//! A library that answers as a CUDA 13.0 driver would, and tells standard error of each context that it makes.
//!
//! Its memory is the host's. Every kernel prints a line and adds 7 to the first word of its first argument; one that is
//! launched with two blocks faults. What only launchers call runs nothing, and prints what it was given.

#![allow(non_snake_case, reason = "these are the driver's names")]

use std::ffi::{CStr, c_char, c_int};
use std::slice::from_raw_parts as list;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};

const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
const NON_PORTABLE_CLUSTER_SIZE_ALLOWED: c_int = 14;
const INVALID_PTX: c_int = 218;
const UNSUPPORTED_PTX_VERSION: c_int = 222;
const ILLEGAL_ADDRESS: c_int = 700;

static REFERENCES: AtomicU32 = AtomicU32::new(0);
/// What every call gives after a fault, until the context is gone.
static STATUS: AtomicI32 = AtomicI32::new(0);
static SHARED_LIMIT: AtomicI32 = AtomicI32::new(0);
/// The address and the size of each allocation.
static ALLOCATIONS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());
/// The parameters in the PTX that a launcher has loaded.
static PARAMETERS: Mutex<Vec<String>> = Mutex::new(Vec::new());

unsafe extern "C" {
    fn dlopen(file: *const c_char, mode: c_int) -> usize;
    fn dlsym(library: usize, name: *const c_char) -> usize;
    fn puts(line: *const c_char) -> c_int;
    fn malloc(bytes: usize) -> *mut u8;
}

fn allocate(bytes: usize) -> *mut u8 {
    // SAFETY: any size will do.
    let address = unsafe { malloc(bytes) };
    ALLOCATIONS.lock().unwrap().push((address as usize, bytes));
    address
}

/// The number and the size of an allocation, or else the value itself.
fn named(value: usize) -> String {
    let all = ALLOCATIONS.lock().unwrap();
    all.iter().position(|it| it.0 == value).map_or(value.to_string(), |number| format!("#{number}:{}", all[number].1))
}

unsafe fn load(ptx: *const c_char) {
    // SAFETY: the caller gives a C string.
    let text = unsafe { CStr::from_ptr(ptx) }.to_string_lossy();
    *PARAMETERS.lock().unwrap() =
        text.lines().filter(|line| line.trim().starts_with(".param")).map(str::to_owned).collect();
}

/// Leaves a map's description in the map itself, for the launch to print.
unsafe fn encode(map: *mut u8, (array, ty, swizzle): (usize, u32, u32), lists: &[&dyn std::fmt::Debug]) {
    let text = format!("{} {ty} {swizzle} {lists:?}\0", named(array)).replace(", ", ",");
    assert!(text.len() <= 128);
    // SAFETY: a map has 128 bytes.
    unsafe { map.copy_from(text.as_ptr(), text.len()) }
}

macro_rules! calls {
    ($($name:ident($($argument:ident: $ty:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "only some of them use a pointer")]
        unsafe extern "C" fn $name($($argument: $ty),*) -> c_int {
            // SAFETY: the caller keeps to the driver's rules.
            unsafe { $body }
        }
    )+};
}

calls! {
    cuInit() { 0 }
    cuDeviceGet(device: *mut c_int) { *device = 0; 0 }
    cuCtxSetCurrent() { 0 }
    cuModuleGetFunction() { 0 }
    cuModuleUnload() { 0 }
    cuFuncSetAttribute(_function: usize, attribute: c_int, value: c_int) {
        if (attribute, value) == (NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1) {
            eprintln!("large clusters are allowed");
        } else if attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES {
            SHARED_LIMIT.store(value, SeqCst);
        }
        0
    }
    cuEventCreate(event: *mut usize) { *event = 1; 0 }
    cuEventRecord() { 0 }
    cuEventDestroy_v2() { 0 }
    cuEventElapsedTime(milliseconds: *mut f32) { *milliseconds = 0.25; 0 }
    cuCtxSynchronize() { STATUS.load(SeqCst) }
    cuDriverGetVersion(version: *mut c_int) { *version = 13_000; 0 }
    cuDeviceGetAttribute(value: *mut c_int) { *value = 1024; 0 }
    cuDeviceGetName(name: *mut u8) { name.copy_from(c"Stand-in".as_ptr().cast(), 9); 0 }
    cuGetErrorString(_status: c_int, text: *mut *const c_char) { *text = c"no".as_ptr(); 0 }
    cuMemAlloc_v2(address: *mut *mut u8, bytes: usize) { *address = allocate(bytes); STATUS.load(SeqCst) }
    cuMemFree_v2() { 0 }
    cuMemsetD8Async(to: *mut u8, value: u8, bytes: usize) { to.write_bytes(value, bytes); 0 }
    cuMemcpyHtoD_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes); 0 }
    cuMemcpyDtoH_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes); 0 }
    cuMemcpyDtoDAsync_v2(to: *mut u8, from: *const u8, bytes: usize) { to.copy_from(from, bytes); 0 }
    cuDevicePrimaryCtxRetain(context: *mut usize) {
        if REFERENCES.fetch_add(1, SeqCst) == 0 {
            eprintln!("a new context");
            STATUS.store(0, SeqCst);
        }
        *context = 1;
        0
    }
    cuDevicePrimaryCtxRelease_v2() { REFERENCES.fetch_sub(1, SeqCst); 0 }
    cuModuleLoadDataEx(_module: usize, text: *const c_char, _count: u32, _options: usize, values: *const *mut u8) {
        let (text, log) = (CStr::from_ptr(text).to_string_lossy(), b"wrong chip\nmore\0");
        if text.contains(".version 9.5") {
            return UNSUPPORTED_PTX_VERSION;
        }
        (*values).copy_from(log.as_ptr(), log.len());
        if text.contains("sm_100") { INVALID_PTX } else { 0 }
    }
    cuGetProcAddress_v2(name: *const c_char, function: *mut usize) {
        let (own, name) = (dlopen(c"libcuda.so".as_ptr(), 1), CStr::from_ptr(name).to_string_lossy());
        let found = ["_v2\0", "\0"].map(|end| dlsym(own, format!("{name}{end}").as_ptr().cast()));
        *function = found.into_iter().find(|&address| address != 0).unwrap_or(0);
        0
    }
    cuCtxGetCurrent(context: *mut usize) { *context = 1; 0 }
    cuCtxGetDevice(device: *mut c_int) { *device = 0; 0 }
    cuStreamCreate(stream: *mut usize) { *stream = 77; 0 }
    cuStreamWaitEvent() { 0 }
    cuStreamDestroy_v2() { 0 }
    cuMemAllocAsync(address: *mut *mut u8, bytes: usize) { *address = allocate(bytes); 0 }
    cuMemFreeAsync() { 0 }
    cuModuleLoadData(_module: usize, ptx: *const c_char) { load(ptx); 0 }
    cuLibraryLoadData(_library: usize, ptx: *const c_char) { load(ptx); 0 }
    cuLibraryGetKernel() { 0 }
    cuKernelGetFunction() { 0 }
    cuTensorMapEncodeTiled(
        map: *mut u8, ty: u32, rank: u32, array: usize, dims: *const u64, strides: *const u64, extents: *const u32,
        _steps: usize, _interleave: u32, swizzle: u32
    ) {
        let rank = rank as usize;
        encode(map, (array, ty, swizzle), &[&list(dims, rank), &list(strides, rank - 1), &list(extents, rank)]);
        0
    }
    cuTensorMapEncodeIm2col(
        map: *mut u8, ty: u32, _rank: u32, array: usize, dims: *const u64, strides: *const u64, lower: *const i32,
        upper: *const i32, channels: u32, pixels: u32, steps: *const u32, _interleave: u32, swizzle: u32
    ) {
        let windows = ([list(lower, 2), list(upper, 2)], list(steps, 4));
        encode(map, (array, ty, swizzle), &[&list(dims, 4), &list(strides, 3), &[channels, pixels], &windows]);
        0
    }
    cuLaunchKernel(
        _function: usize, x: u32, y: u32, z: u32, threads: u32, _high: u32, _deep: u32, shared: u32, stream: usize,
        arguments: *const *const u8
    ) {
        println!("grid {:?}, block {threads}, shared {shared} of {}, stream {stream}", [x, y, z], SHARED_LIMIT.load(SeqCst));
        let parameters = PARAMETERS.lock().unwrap();
        for (parameter, &value) in parameters.iter().zip(list(arguments, parameters.len())) {
            println!("{}", match parameter.split_whitespace().nth(1) {
                Some(".u32") => value.cast::<u32>().read().to_string(),
                Some(".f32") => value.cast::<f32>().read().to_string(),
                Some(".u64") => named(value.cast::<usize>().read()),
                _ => CStr::from_ptr(value.cast()).to_string_lossy().into_owned(),
            });
        }
        0
    }
    cuLaunchKernelEx(grid: *const u32, _function: usize, arguments: *const *const *mut u32) {
        puts(c"\x1b[2Jhello".as_ptr());
        *(*arguments).read_unaligned() += 7;
        STATUS.store(if *grid == 2 { ILLEGAL_ADDRESS } else { 0 }, SeqCst);
        0
    }
}
