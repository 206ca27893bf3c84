//! The device, its context and its errors. There is one device, which is the named card or the chip's usual one.

use super::memory::PITCH_BYTES;
use super::{Calls, nothing};
use crate::arch::{DEFAULT_SHARED_BYTES, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, WARP_SIZE};
use crate::exec::allocations::Kind;
use crate::exec::device::{Answer, Device, Failure, refuse};
use crate::exec::sites::places;
use crate::exec::status::{Status, words};
use crate::text::quoted;

const CONTEXT: u64 = 1;
const HEAP_LIMIT: u32 = 2;
/// By `cudaLimit`: the stack, the buffer of `printf`, the heap, and those of nested launches and of L2.
const LIMITS: [u64; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];

pub(super) const CALLS: Calls = &[
    ("cudaGetLastError", |it, _| {
        it.result = std::mem::take(&mut it.thread().last_error).into();
        Ok(())
    }),
    ("cudaPeekAtLastError", |it, _| {
        it.result = it.thread().last_error.into();
        Ok(())
    }),
    ("cudaGetErrorName", |it, [code, ..]| it.text(words(code as u32, false)[0]).map(|text| it.result = text)),
    ("cudaGetErrorString", |it, [code, ..]| it.text(words(code as u32, false)[1]).map(|text| it.result = text)),
    ("cuGetErrorName", |it, [code, to, ..]| it.text(words(code as u32, true)[0]).and_then(|text| it.write(to, text))),
    ("cuGetErrorString", |it, [code, to, ..]| it.text(words(code as u32, true)[1]).and_then(|text| it.write(to, text))),
    ("cudaGetDeviceCount cuDeviceGetCount", |it, [to, ..]| it.write(to, 1u32)),
    (
        "cudaGetDevice cudaGetDeviceFlags cudaChooseDevice cudaDeviceCanAccessPeer cudaDeviceGetCacheConfig cuCtxGetDevice",
        |it, [to, ..]| it.write(to, 0u32),
    ),
    ("cudaSetDevice cudaInitDevice", |_, [device, ..]| check(device)),
    ("cuDeviceGet", |it, [to, device, ..]| check(device).and_then(|()| it.write(to, 0u32))),
    ("cudaGetDeviceProperties cuDeviceGetName", |it, [to, room, device, ..]| {
        let name = format!("{} (simulated)", it.chip.product_on(it.card).unwrap_or(&it.chip.plain().to_string()));
        check(device).and_then(|()| {
            it.write_bytes(
                to,
                &[&name.as_bytes()[..name.len().min((room as u32).saturating_sub(1) as usize)], b"\0"].concat(),
            )
        })
    }),
    ("cuDeviceTotalMem", |it, [to, ..]| it.write(to, it.total_bytes())),
    ("cudaDeviceGetAttribute cuDeviceGetAttribute", |it, [to, which, device, ..]| {
        check(device).and_then(|()| it.write(to, attribute(it, which as u32)))
    }),
    ("cuDeviceComputeCapability", |it, [major, minor, ..]| {
        it.write(major, attribute(it, 75)).and_then(|()| it.write(minor, attribute(it, 76)))
    }),
    ("cudaRuntimeGetVersion cudaDriverGetVersion cuDriverGetVersion", |it, [to, version, ..]| {
        it.write(to, version as u32)
    }),
    ("cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange", |it, [least, most, ..]| {
        it.offer(least, 0i32).and_then(|()| it.offer(most, -5i32))
    }),
    ("cudaDeviceGetLimit cuCtxGetLimit", |it, [to, which, ..]| {
        it.write(to, LIMITS.get(which as u32 as usize).copied().unwrap_or(0))
    }),
    ("cudaDeviceSetLimit cuCtxSetLimit", |it, [which, size, ..]| {
        if which as u32 == HEAP_LIMIT {
            it.context.set_heap_limit(size);
        }
        Ok(())
    }),
    ("cuCtxCreate cuCtxCreate_v4 cuDevicePrimaryCtxRetain cuCtxGetCurrent", |it, [to, ..]| it.write(to, CONTEXT)),
    ("cuCtxPopCurrent", |it, [to, ..]| it.offer(to, CONTEXT)),
    ("cuStreamGetCtx", |it, [_, to, ..]| it.write(to, CONTEXT)),
    (
        "cuInit cuCtxDestroy cuCtxSetCurrent cuCtxPushCurrent cuDevicePrimaryCtxRelease cudaSetDeviceFlags cudaDeviceSetCacheConfig \
      cudaDeviceSetSharedMemConfig cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop",
        nothing,
    ),
    ("entryPoint", |it, [name, found, outcome, ..]| {
        if found == 0 {
            let name = it.read_name(name)?;
            it.warn(format!("the program asks the driver for {}, which `exec` does not have", quoted(&name)));
        }
        it.offer(outcome, u32::from(found == 0))
    }),
    ("crashed", |it, [signal, address, ..]| crashed(it, signal as i32, address)),
];

fn check(device: u64) -> Answer {
    if device as u32 == 0 { Ok(()) } else { refuse(Status::InvalidDevice, "there is only device 0") }
}

/// By `cudaDeviceAttr`. What is not here is not supported, and is 0.
fn attribute(device: &Device, which: u32) -> u32 {
    let (chip, limits, card) = (device.chip, device.chip.limits(), device.card);
    let [_, bus_bits] = card.memory;
    match which {
        1..=3 => MAX_THREADS_PER_BLOCK,
        4 => 64,
        5 | 11 => i32::MAX as u32,
        6 | 7 => u16::MAX.into(),
        8 => DEFAULT_SHARED_BYTES,
        9 => 64 << 10,
        10 => WARP_SIZE,
        12 | 82 => REGISTERS_PER_SM,
        13 => card.megahertz * 1000,
        14 => PITCH_BYTES as u32,
        16 => card.sms,
        // In kHz, with two transfers in a cycle.
        36 => (u64::from(card.gigabytes_per_second) * 4_000_000 / u64::from(bus_bits)) as u32,
        37 => bus_bits,
        38 => card.l2_kib << 10,
        39 => limits.warps_per_sm * WARP_SIZE,
        40 => 2,
        75 => u32::from(chip.number() / 10),
        76 => u32::from(chip.number() % 10),
        81 => limits.shared_per_sm,
        97 => limits.shared_per_block,
        106 => limits.blocks_per_sm,
        111 => limits.shared_reserved(),
        120 => (limits.cluster_blocks > 1).into(),
        // Overlap, mapped, managed and registered memory, priorities, L1, cooperative launches and pools.
        15 | 19 | 31 | 41 | 78..=80 | 83 | 89 | 90 | 95 | 99 | 115 => 1,
        _ => 0,
    }
}

fn crashed(device: &mut Device, signal: i32, address: u64) -> Answer {
    // The frame after the handler's is no return address.
    device.call.frames[3] = device.call.frames[3].wrapping_add(1);
    let mut lines = places("at", &device.site());
    let touched = device.allocations.at(address).filter(|_| signal == libc::SIGSEGV);
    lines.extend(touched.iter().flat_map(|(_, block, _)| block.history()));
    let message = match touched
        .map(|(_, block, offset)| (block, format!("host code touches byte {offset} of {}", quoted(&block.name))))
    {
        Some((block, what)) if block.freed_at.is_some() => format!("{what}, which has been freed"),
        Some((block, what)) if matches!(block.kind, Kind::Pinned | Kind::Managed) => {
            format!("{what}, which has {} bytes", block.size)
        }
        Some((_, what)) => {
            format!("{what}, which is the device's memory; copy it with cudaMemcpy, or use cudaMallocManaged")
        }
        None if signal == libc::SIGABRT => "the program aborted".to_owned(),
        None => format!(
            "the program crashed with {}, at the address {address:#x}",
            signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
        ),
    };
    device.remark(true, message, lines);
    Err(Failure::Stopped)
}
