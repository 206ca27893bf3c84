//! A tensor map in memory. The hardware's encoding is secret, so this is one of our own, of the same size.

use crate::launch::{Launch, TensorMap};
use crate::sim::memory::Global;
use crate::types::PtxType;

const SIGNATURE: u32 = u32::from_le_bytes(*b"TMAP");

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct EncodedTensorMap {
    pub(super) address: u64,
    pub(super) ty: PtxType,
    pub(super) rank: usize,
    pub(super) dims: [u64; 5],
    /// In bytes, for every dimension but the innermost.
    pub(super) strides: [u64; 4],
    pub(super) box_dims: [u32; 5],
    pub(super) swizzle: u32,
}

fn padded<T: Copy, const N: usize>(values: &[T], rest: T) -> [T; N] {
    std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(rest))
}

impl EncodedTensorMap {
    /// The launch has been checked, and its buffers lie at these places in global memory.
    pub(in crate::sim) fn of(map: &TensorMap, launch: &Launch, buffers: &[usize]) -> Self {
        let buffer = launch.buffer_index(&map.buffer).unwrap_or(0);
        Self {
            address: Global::address_of(buffers[buffer]),
            ty: launch.buffers[buffer].ty,
            rank: map.dims.len(),
            dims: padded(&map.dims, 1),
            strides: padded(&map.strides, 0),
            box_dims: padded(&map.box_dims, 1),
            swizzle: map.swizzle,
        }
    }

    pub(in crate::sim) fn to_bytes(self) -> [u8; TensorMap::BYTES] {
        let (mut long, mut short) = ([self.address; 10], [SIGNATURE; 12]);
        long[1..6].copy_from_slice(&self.dims);
        long[6..].copy_from_slice(&self.strides);
        let ty = PtxType::ALL.iter().position(|&ty| ty == self.ty).unwrap_or(0);
        short[..5].copy_from_slice(&self.box_dims);
        short[5..8].copy_from_slice(&[ty as u32, self.rank as u32, self.swizzle]);
        padded(&[bytemuck::bytes_of(&long), bytemuck::bytes_of(&short)].concat(), 0)
    }

    /// The parts of the box at `corner` that are inside the tensor: the address, the size and the place in the box
    /// of each, in bytes.
    pub(super) fn runs(self, corner: [i32; 5]) -> impl Iterator<Item = (u64, u32, usize)> {
        let (size, width, left) = (self.ty.size_bytes() as u64, i64::from(self.box_dims[0]), i64::from(corner[0]));
        let (first, end) = (left.max(0), (left + width).min(self.dims[0].min(1 << 32) as i64));
        let rows: u32 = if first < end { self.box_dims[1..].iter().product() } else { 0 };
        (0..rows).filter_map(move |row| {
            let (mut address, mut rest) = (self.address.wrapping_add(first as u64 * size), row);
            for (axis, stride) in (1..).zip(self.strides) {
                let index = u64::try_from(i64::from(corner[axis]) + i64::from(rest % self.box_dims[axis])).ok();
                address = address.wrapping_add(index.filter(|&index| index < self.dims[axis])?.wrapping_mul(stride));
                rest /= self.box_dims[axis];
            }
            let place = (i64::from(row) * width + first - left) as u64 * size;
            Some((address, ((end - first) as u64 * size) as u32, place as usize))
        })
    }

    /// `None` if these bytes are no tensor map.
    pub(super) fn from_bytes(bytes: &[u8; TensorMap::BYTES]) -> Option<Self> {
        let long: [u64; 10] = bytemuck::pod_read_unaligned(&bytes[..80]);
        let short: [u32; 12] = bytemuck::pod_read_unaligned(&bytes[80..]);
        let ty = *PtxType::ALL.get(short[5] as usize).filter(|ty| (8..=64).contains(&ty.bits()))?;
        let (dims, strides, box_dims) = (padded(&long[1..6], 1), padded(&long[6..], 0), padded(&short[..5], 1));
        let map = Self { address: long[0], ty, rank: short[6] as usize, dims, strides, box_dims, swizzle: short[7] };
        let has_rows = (box_dims[0] as usize * ty.size_bytes()).is_multiple_of(16);
        let is_sound =
            box_dims.iter().all(|extent| (1..=256).contains(extent)) && [0, 32, 64, 128].contains(&map.swizzle);
        (short[8..] == [SIGNATURE; 4] && has_rows && is_sound).then_some(map)
    }
}
