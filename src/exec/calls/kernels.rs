//! Registering and loading kernels, their attributes and occupancy, and the ways to launch them.

use std::path::Path;

use super::{Calls, nothing};
use crate::arch::{MAX_CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS};
use crate::exec::device::{Answer, Device, Failure, refuse};
use crate::exec::launching::Configuration;
use crate::exec::status::Status;
use crate::ir::Parameter;
use crate::launch::volume;
use crate::limits::MAX_PTX_BYTES;
use crate::sim::Window;
use crate::spec::read_file;
use crate::text::quoted;

/// Of `cudaFuncAttribute`.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CLUSTER_WIDTH: u32 = 11;
const CLUSTER_DEPTH: u32 = 13;
const NON_PORTABLE_CLUSTERS: u32 = 14;
/// Of `cudaLaunchAttributeID`, and the size of an attribute with its value.
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const ATTRIBUTE_BYTES: u64 = 72;
const MOST_ATTRIBUTES: u32 = 64;

pub(super) const CALLS: Calls = &[
    ("__cudaRegisterFatBinary", |it, [image, ..]| match it.load_image(image, &it.own_module_name()) {
        Err(Failure::Refused(_, why)) => it.stop(format!("the program's PTX cannot be run: {why}")),
        loaded => loaded.map(|module| it.result = module),
    }),
    ("__cudaRegisterFunction", |it, [module, function, _, name, ..]| {
        it.read_name(name).map(|symbol| it.modules.declare(function, module, symbol))
    }),
    ("__cudaRegisterVar", |it, [module, shadow, _, name, ..]| {
        let window = it.read_name(name).map(|symbol| it.variable(module, &symbol))?;
        it.modules.variables.extend(window.map(|window| (shadow, window)));
        Ok(())
    }),
    ("__cudaRegisterManagedVar", |it, [module, to, _, name, ..]| {
        let address = it.read_name(name).and_then(|symbol| it.manage_variable(module, &symbol))?;
        it.modules.variables.extend((address != 0).then(|| (address, Window::of(address).0)));
        it.write(to, address)
    }),
    ("__cudaInitModule", |it, _| {
        it.result = 1;
        Ok(())
    }),
    (
        "__cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary cuModuleUnload cuLibraryUnload cudaLibraryUnload cudaFuncSetCacheConfig \
      cuFuncSetCacheConfig cudaFuncSetSharedMemConfig",
        nothing,
    ),
    (
        "__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol cuKernelGetFunction cuLibraryGetModule",
        |it, [to, handle, ..]| it.write(to, handle),
    ),
    (
        "cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData cudaLibraryLoadData",
        |it, [to, image, ..]| it.load_image(image, Path::new("the loaded PTX")).and_then(|module| it.write(to, module)),
    ),
    ("cuModuleLoad cuLibraryLoadFromFile cudaLibraryLoadFromFile", |it, [to, name, ..]| {
        let name = it.read_name(name)?;
        let image = read_file(Path::new(&name), MAX_PTX_BYTES)
            .or_else(|error| refuse(Status::FileNotFound, format!("cannot read {}: {error}", quoted(&name))))?;
        it.load_module(&image, Path::new(&name)).and_then(|module| it.write(to, module))
    }),
    ("cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel", |it, [to, module, name, ..]| {
        let (symbol, handle) = (it.read_name(name)?, it.new_handle());
        if !it.modules.has_kernel(module, &symbol) {
            return refuse(Status::SymbolNotFound, format!("the module has no kernel {}", quoted(&symbol)));
        }
        it.modules.declare(handle, module, symbol);
        it.write(to, handle)
    }),
    ("cuModuleGetGlobal cuLibraryGetGlobal cudaLibraryGetGlobal", |it, [address, size, module, name, ..]| {
        let symbol = it.read_name(name)?;
        let Some(window) = it.variable(module, &symbol) else {
            return refuse(Status::SymbolNotFound, format!("the module has no variable {}", quoted(&symbol)));
        };
        let bytes = it.allocations.block(window).size;
        it.offer(address, window.address()).and_then(|()| it.offer(size, bytes))
    }),
    ("cudaFuncGetAttributes", |it, [to, kernel, ..]| {
        let mut values = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13];
        values.iter_mut().try_for_each(|value| attribute(it, kernel, *value).map(|found| *value = found))?;
        let [threads, shared, constant, local, rest @ ..] = values;
        it.write(to, [shared, constant, local].map(u64::from))?;
        it.write(to + 24, threads).and_then(|()| it.write(to + 28, rest))
    }),
    ("cuFuncGetAttribute cuKernelGetAttribute", |it, [to, which, kernel, ..]| {
        attribute(it, kernel, which as u32).and_then(|value| it.write(to, value))
    }),
    ("cudaFuncSetAttribute cuFuncSetAttribute cudaKernelSetAttributeForDevice", |it, [kernel, which, value, ..]| {
        set_attribute(it, kernel, which as u32, value as u32)
    }),
    ("cuKernelSetAttribute", |it, [which, value, kernel, ..]| set_attribute(it, kernel, which as u32, value as u32)),
    (
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags \
      cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
        |it, [to, kernel, threads, shared, ..]| {
            let blocks = resident_blocks(it, kernel, threads as u32, shared)?;
            it.write(to, blocks)
        },
    ),
    ("cudaOccupancyMaxActiveClusters cuOccupancyMaxActiveClusters", |it, [to, kernel, configuration, ..]| {
        let how = read_configuration(it, configuration)?;
        let blocks =
            how.cluster.or(it.modules.kernel(kernel)?.0.cluster).map_or(1, volume).clamp(1, u32::MAX.into()) as u32;
        let occupancy = it.modules.occupancy(
            kernel,
            volume(how.block).clamp(1, u32::MAX.into()) as u32,
            how.dynamic_shared,
            blocks,
        )?;
        it.write(
            to,
            occupancy.clusters.map_or(occupancy.blocks_per_sm * it.card.sms / blocks, |clusters| clusters.resident),
        )
    }),
    ("cudaOccupancyMaxPotentialClusterSize cuOccupancyMaxPotentialClusterSize", |it, [to, kernel, ..]| {
        let most = if it.modules.kernel(kernel)?.0.allows_large_clusters {
            MAX_CLUSTER_BLOCKS
        } else {
            PORTABLE_CLUSTER_BLOCKS
        };
        it.write(to, most.min(it.chip.limits().cluster_blocks))
    }),
    ("__cudaPushCallConfiguration", |it, [grid, block, shared, stream, ..]| {
        let how = configuration(it, grid, block, shared, stream)?;
        it.thread().configurations.push(how);
        Ok(())
    }),
    ("__cudaPopCallConfiguration", |it, [grid, block, shared, stream, ..]| {
        let Some(how) = it.thread().configurations.pop() else {
            return refuse(Status::InvalidConfiguration, "a kernel was called without `<<<>>>`");
        };
        it.thread().launch_site = how.site;
        it.write(grid, how.grid).and_then(|()| it.write(block, how.block))?;
        it.write(shared, how.dynamic_shared).and_then(|()| it.write(stream, how.stream))
    }),
    (
        "__cudaLaunchKernel cudaLaunchKernel cudaLaunchCooperativeKernel",
        |it, [kernel, grid, block, arguments, shared, stream, ..]| {
            let mut how = configuration(it, grid, block, shared, stream)?;
            how.is_cooperative = it.call.name.contains("Cooperative");
            // The innermost line is that of the kernel's own stub.
            if it.call.name.starts_with('_') {
                how.site = it.thread().launch_site.clone();
            }
            launch(it, kernel, how, arguments, 0)
        },
    ),
    ("cudaLaunchKernelExC", |it, [how, kernel, arguments, ..]| {
        read_configuration(it, how).and_then(|how| launch(it, kernel, how, arguments, 0))
    }),
    ("cuLaunchKernelEx", |it, [how, kernel, arguments, extra, ..]| {
        read_configuration(it, how).and_then(|how| launch(it, kernel, how, arguments, extra))
    }),
    (
        "cuLaunchKernel cuLaunchCooperativeKernel",
        |it, [kernel, x, y, z, block_x, block_y, block_z, shared, stream, arguments, extra, ..]| {
            let ([grid, block], is_cooperative) = (
                [[x, y, z], [block_x, block_y, block_z]].map(|it| it.map(|extent| extent as u32)),
                it.call.name.contains("Cooperative"),
            );
            let how = Configuration {
                grid,
                block,
                dynamic_shared: (shared as u32).into(),
                stream,
                cluster: None,
                is_cooperative,
                site: it.site(),
            };
            launch(it, kernel, how, arguments, if is_cooperative { 0 } else { extra })
        },
    ),
];

/// By the driver's codes, which are also the order of `cudaFuncAttributes`.
fn attribute(device: &mut Device, handle: u64, which: u32) -> Answer<u32> {
    let (kernel, program) = device.modules.kernel(handle)?;
    Ok(match which {
        0 => device.modules.most_threads(handle)?,
        1 => kernel.static_shared,
        4 => device.modules.registers(handle)?,
        5 => program.module.target.number.into(),
        6 => device.chip.number().into(),
        MAX_DYNAMIC_SHARED => kernel.most_dynamic_shared,
        9 => u32::MAX,
        CLUSTER_WIDTH..=CLUSTER_DEPTH => kernel.cluster.map_or(0, |extents| extents[(which - CLUSTER_WIDTH) as usize]),
        NON_PORTABLE_CLUSTERS => kernel.allows_large_clusters.into(),
        _ => 0,
    })
}

fn set_attribute(device: &mut Device, handle: u64, which: u32, value: u32) -> Answer {
    let (chip, (kernel, _)) = (device.chip, device.modules.kernel(handle)?);
    let most = chip.limits().shared_per_block.saturating_sub(kernel.static_shared);
    match which {
        MAX_DYNAMIC_SHARED if value > most => {
            return refuse(
                Status::InvalidValue,
                format!(
                    "it asks for {value} bytes of dynamic shared memory, and {} leaves this kernel {most}",
                    chip.plain()
                ),
            );
        }
        MAX_DYNAMIC_SHARED => kernel.most_dynamic_shared = value,
        CLUSTER_WIDTH..=CLUSTER_DEPTH if value > 0 => {
            kernel.cluster.get_or_insert([1; 3])[(which - CLUSTER_WIDTH) as usize] = value
        }
        NON_PORTABLE_CLUSTERS => kernel.allows_large_clusters = value != 0,
        _ => {}
    }
    Ok(())
}

fn resident_blocks(device: &mut Device, kernel: u64, threads: u32, shared: u64) -> Answer<u32> {
    if threads == 0 {
        return refuse(Status::InvalidValue, "a block needs a thread");
    }
    let fits = shared <= device.modules.kernel(kernel)?.0.most_dynamic_shared.into()
        && threads <= device.modules.most_threads(kernel)?;
    Ok(if fits { device.modules.occupancy(kernel, threads, shared, 1)?.blocks_per_sm } else { 0 })
}

fn configuration(
    device: &mut Device,
    grid: u64,
    block: u64,
    dynamic_shared: u64,
    stream: u64,
) -> Answer<Configuration> {
    Ok(Configuration {
        grid: device.read(grid)?,
        block: device.read(block)?,
        dynamic_shared,
        stream,
        site: device.site(),
        ..Configuration::default()
    })
}

/// The runtime's struct and the driver's differ only in the width of their shared bytes.
fn read_configuration(device: &mut Device, address: u64) -> Answer<Configuration> {
    let [_, _, _, shared, stream, attributes, count]: [u64; 7] = device.read(address)?;
    let mut how = configuration(device, address, address + 12, (shared as u32).into(), stream)?;
    for place in 0..(count as u32).min(MOST_ATTRIBUTES) {
        match device.read::<[u32; 5]>(attributes.wrapping_add(u64::from(place) * ATTRIBUTE_BYTES))? {
            [COOPERATIVE, _, value, ..] => how.is_cooperative = value != 0,
            [CLUSTER_DIMENSION, _, x, y, z] if [x, y, z] != [0; 3] => how.cluster = Some([x, y, z]),
            _ => {}
        }
    }
    Ok(how)
}

/// The driver also takes all arguments in one buffer, which `extra` lists.
fn launch(device: &mut Device, kernel: u64, how: Configuration, pointers: u64, extra: u64) -> Answer {
    const BUFFER_POINTER: u64 = 1;
    if pointers != 0 || extra == 0 {
        return device.read_arguments(kernel, pointers).and_then(|arguments| device.launch(kernel, how, arguments));
    }
    let list: [u64; 4] = device.read(extra)?;
    let (start, mut end) = (if list[0] == BUFFER_POINTER { list[1] } else { list[3] }, 0u64);
    let parameters =
        device.modules.kernel(kernel)?.1.function().map(|it| it.signature.parameters.clone()).unwrap_or_default();
    let read = |parameter: Parameter| {
        let at =
            end.next_multiple_of(if let Parameter::Variable(variable) = &parameter { variable.alignment() } else { 1 });
        let mut bytes = vec![0; parameter.size_bytes() as usize];
        end = at + parameter.size_bytes();
        device.read_bytes(start.wrapping_add(at), &mut bytes).map(|()| bytes)
    };
    let arguments = parameters.into_iter().map(read).collect::<Answer<_>>()?;
    device.launch(kernel, how, arguments)
}
