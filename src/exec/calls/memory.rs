//! Allocating and freeing, and what a program can ask of a pointer.

use super::{Calls, nothing};
use crate::exec::allocations::Kind;
use crate::exec::device::{Answer, Device, refuse};
use crate::exec::status::Status;
use crate::sim::Window;

/// What the rows of a pitched allocation are rounded up to.
pub(super) const PITCH_BYTES: u64 = 512;

pub(super) const CALLS: Calls = &[
    ("cudaMalloc cudaMallocAsync cudaMallocFromPoolAsync cuMemAlloc cuMemAllocAsync", |it, [to, size, ..]| {
        allocate(it, to, size, Kind::Device)
    }),
    ("cudaMallocManaged cuMemAllocManaged", |it, [to, size, ..]| allocate(it, to, size, Kind::Managed)),
    ("cudaMallocHost cudaHostAlloc cuMemAllocHost cuMemHostAlloc", |it, [to, size, ..]| {
        allocate(it, to, size, Kind::Pinned)
    }),
    ("cudaMallocPitch cuMemAllocPitch", |it, [to, pitch, width, rows, ..]| {
        it.write(pitch, pitch_of(width))?;
        allocate(it, to, pitch_of(width).saturating_mul(rows), Kind::Device)
    }),
    ("cudaMalloc3D", |it, [to, extent, ..]| {
        let [width, rows, slices]: [u64; 3] = it.read(extent)?;
        let address = it.allocate(pitch_of(width).saturating_mul(rows).saturating_mul(slices), Kind::Device, None)?;
        it.write(to, [address, pitch_of(width), width, rows])
    }),
    ("cudaFree cuMemFree", |it, [address, ..]| {
        it.flush_printed().and_then(|()| it.free(address, &[Kind::Device, Kind::Managed]))
    }),
    ("cudaFreeAsync cuMemFreeAsync", |it, [address, stream, ..]| match it.streams.is_capturing(stream) {
        true => it.stop("`exec` does not have allocations within a graph".to_owned()),
        false => it.free(address, &[Kind::Device]),
    }),
    ("cudaFreeHost cuMemFreeHost", |it, [address, ..]| it.free(address, &[Kind::Pinned])),
    ("cudaHostRegister cuMemHostRegister", |it, [address, size, ..]| match it.allocations.registered(address) {
        Some(_) => refuse(Status::HostMemoryAlreadyRegistered, "that memory is registered already"),
        None => it
            .read::<u8>(address.saturating_add(size).wrapping_sub(1))
            .and_then(|_| it.allocate(size, Kind::Registered(address), None))
            .map(drop),
    }),
    ("cudaHostUnregister cuMemHostUnregister", |it, [address, ..]| match it.allocations.registered(address) {
        Some(own) => it.release(Window::of(own).0),
        None => refuse(Status::HostMemoryNotRegistered, "that memory is not registered"),
    }),
    ("cudaHostGetDevicePointer cuMemHostGetDevicePointer", |it, [to, address, ..]| {
        match (it.allocations.registered(address), it.kind_at(address, 0)?) {
            (Some(own), _) => it.write(to, own),
            (_, Some(Kind::Pinned | Kind::Managed)) => it.write(to, address),
            _ => refuse(Status::InvalidValue, "that memory is not pinned"),
        }
    }),
    ("cudaPointerGetAttributes", |it, [to, address, ..]| {
        // Its type, and its addresses on the device and on the host.
        let about = match (it.allocations.registered(address), it.kind_at(address, 0).ok().flatten()) {
            (Some(own), _) => [1, own, address],
            (_, Some(Kind::Pinned)) => [1, address, address],
            (_, Some(Kind::Managed)) => [3, address, address],
            (_, Some(_)) => [2, address, 0],
            (_, None) => [0xffff_fffe << 32, 0, address],
        };
        it.write(to, about)
    }),
    ("cudaMemGetInfo cuMemGetInfo", |it, [free, total, ..]| {
        it.offer(free, it.total_bytes() - it.allocations.used_bytes).and_then(|()| it.offer(total, it.total_bytes()))
    }),
    ("cudaDeviceReset cuDevicePrimaryCtxReset", |it, _| {
        it.flush_printed().and_then(|()| it.allocations.live().into_iter().try_for_each(|window| it.release(window)))
    }),
    ("cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool cudaMemPoolCreate", |it, [to, ..]| it.write(to, 1u64)),
    (
        "cudaMemPrefetchAsync cudaMemAdvise cudaStreamAttachMemAsync cuMemPrefetchAsync cuMemAdvise cudaMemPoolSetAttribute cudaMemPoolTrimTo \
      cudaMemPoolDestroy cudaDeviceSetMemPool cudaCtxResetPersistingL2Cache",
        nothing,
    ),
];

fn pitch_of(width: u64) -> u64 {
    width.checked_next_multiple_of(PITCH_BYTES).unwrap_or(u64::MAX)
}

fn allocate(device: &mut Device, to: u64, size: u64, kind: Kind) -> Answer {
    device.write(to, 0u64)?;
    let address = device.allocate(size, kind, None)?;
    device.write(to, address)
}
