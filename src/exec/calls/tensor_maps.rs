//! The driver's calls that make tensor maps.

use bytemuck::Pod;

use super::Calls;
use crate::exec::device::{Answer, Device, refuse};
use crate::exec::status::Status;
use crate::ir::PtxType::{self, BF16, F16, F32, F64, S32, S64, U8, U16, U32, U64};
use crate::launch::TensorMap;
use crate::sim::{decode_tensor_map, encode_tensor_map};

/// By `CUtensorMapDataType`. Those after these have fewer than 8 bits.
const TYPES: [PtxType; 13] = [U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, F32, F32, F32];
const SWIZZLES: [u32; 4] = [0, 32, 64, 128];

pub(super) const CALLS: Calls = &[
    (
        "cuTensorMapEncodeTiled",
        |it, [to, ty, rank, address, dims, strides, boxed, steps, interleave, swizzle, _, fill, ..]| {
            let map = read_map(it, [ty, rank, dims, strides, steps, interleave, swizzle, fill])?;
            let box_dims = read_list(it, boxed, map.dims.len())?;
            write_map(it, to, &TensorMap { box_dims, ..map }, address)
        },
    ),
    (
        "cuTensorMapEncodeIm2col",
        |it,
         [
            to,
            ty,
            rank,
            address,
            dims,
            strides,
            lower,
            upper,
            channels,
            pixels,
            steps,
            interleave,
            swizzle,
            _,
            fill,
            _,
        ]| {
            let map = read_map(it, [ty, rank, dims, strides, steps, interleave, swizzle, fill])?;
            let spatial = map.dims.len().saturating_sub(2);
            let corners = Some([read_list(it, lower, spatial)?, read_list(it, upper, spatial)?]);
            write_map(it, to, &TensorMap { box_dims: vec![channels as u32, pixels as u32], corners, ..map }, address)
        },
    ),
    ("cuTensorMapReplaceAddress", |it, [to, address, ..]| match decode_tensor_map(&it.read(to)?) {
        Some(map) => write_map(it, to, &TensorMap { offset: 0, ..map }, address),
        None => refuse(Status::InvalidValue, "that is no tensor map"),
    }),
];

fn read_list<T: Pod>(device: &mut Device, address: u64, count: usize) -> Answer<Vec<T>> {
    (0..count).map(|place| device.read(address.wrapping_add((place * size_of::<T>()) as u64))).collect()
}

fn read_map(
    device: &mut Device,
    [ty, rank, dims, strides, steps, interleave, swizzle, fill]: [u64; 8],
) -> Answer<TensorMap> {
    let [ty, rank, interleave, swizzle, fill] = [ty, rank, interleave, swizzle, fill].map(|word| word as u32 as usize);
    let (Some(&ty), Some(&swizzle), 0) = (TYPES.get(ty), SWIZZLES.get(swizzle), interleave) else {
        return device.stop("the simulator lacks this tensor map's type, swizzle or interleaving".to_owned());
    };
    if !(1..=5).contains(&rank) {
        return refuse(Status::InvalidValue, "a tensor has 1 to 5 dimensions");
    }
    let map = TensorMap::new("", "", &read_list(device, dims, rank)?, &read_list(device, strides, rank - 1)?, &[]);
    Ok(TensorMap {
        ty: Some(ty),
        swizzle,
        element_strides: read_list(device, steps, rank)?,
        fills_nan: fill == 1,
        ..map
    })
}

fn write_map(device: &mut Device, to: u64, map: &TensorMap, address: u64) -> Answer {
    let ty = map.ty.unwrap_or(U8);
    match map.flaw(ty) {
        Some((_, flaw)) => refuse(Status::InvalidValue, flaw),
        None if !address.is_multiple_of(16) => {
            refuse(Status::InvalidValue, "the tensor's address is no multiple of 16 bytes")
        }
        None => device.write(to, encode_tensor_map(map, ty, address)),
    }
}
