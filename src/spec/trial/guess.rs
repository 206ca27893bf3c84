//! One choice of all that is unknown, and the launch that it makes.

use super::parameters::{Kind, Pointee, Slot};
use crate::ir::{PtxFunction, PtxType};
use crate::launch::{Argument, Buffer, Fill, Launch, TensorMap, encode};
use crate::sim::Run;

/// A buffer is made on demand, so it can be far larger than a trial will reach.
const PROBE_BYTES: usize = 16 << 30;
/// A table of pointers has so many, which lie so far apart in another buffer.
const TABLE_POINTERS: u64 = 512;
const TABLE_STRIDE: u64 = 1 << 20;
const TABLE_ADDRESSES: u64 = 0x7a5c << 48;
/// The elements of a buffer that the trial does not touch.
const UNTOUCHED_LEN: usize = 256;
/// The extent of a tensor along each dimension.
const TENSOR_EXTENT: u64 = 256;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Guess {
    pub(super) block: [u32; 3],
    /// Along each axis that the kernel uses.
    pub(super) clusters: u32,
    /// By slot: an integer's value, or the bytes of a buffer that lie before its pointer.
    pub(super) numbers: Vec<i64>,
    /// What buffers of integers hold.
    pub(super) integers: Fill,
}

/// What is the same in every guess.
pub(super) struct Outline<'a> {
    pub(super) kernel: &'a PtxFunction,
    pub(super) slots: Vec<Slot>,
    /// The axes along which it reads its block's index.
    pub(super) grid_axes: [bool; 3],
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) dynamic_shared: u32,
}

impl Outline<'_> {
    pub(super) fn launch(&self, guess: &Guess) -> Launch {
        let cluster = self.cluster.unwrap_or([1; 3]);
        let grid = std::array::from_fn(|axis| {
            cluster[axis].saturating_mul(if self.grid_axes[axis] { guess.clusters } else { 1 })
        });
        let mut launch =
            Launch { cluster: self.cluster, dynamic_shared: self.dynamic_shared, ..Launch::new(grid, guess.block) };
        for (place, parameter) in self.kernel.signature.parameters.iter().enumerate() {
            let (mut whole, mut fields) = (None, Vec::new());
            for (slot, &number) in self.slots.iter().zip(&guess.numbers).filter(|(slot, _)| slot.parameter == place) {
                let (size, value) = value(slot, number, guess, &mut launch);
                match slot.offset {
                    Some(offset) => fields.push((offset as usize..offset as usize + size, value)),
                    None => whole = Some(value),
                }
            }
            launch.args.push(
                whole.unwrap_or_else(|| Argument::with_fields(&vec![0; parameter.size_bytes() as usize], fields)),
            );
        }
        launch
    }
}

/// A slot's size and its value. Its buffers are added to the launch.
fn value(slot: &Slot, number: i64, guess: &Guess, launch: &mut Launch) -> (usize, Argument) {
    let name = slot.name.as_str();
    let probe = |name: &str, ty: PtxType, fill| Buffer::on_demand(name, ty, PROBE_BYTES / ty.size_bytes(), fill);
    let integer = |ty: PtxType| if ty.bits() == 8 { number.min(1) } else { number };
    match slot.kind {
        Kind::Null => (8, Argument::Integer(0)),
        Kind::Integer(ty) if slot.offset.is_none() => (ty.size_bytes(), Argument::Integer(integer(ty).into())),
        Kind::Integer(ty) => (ty.size_bytes(), Argument::Typed(ty, integer(ty) as u64)),
        Kind::Float(ty) if slot.offset.is_none() && ty.bits() >= 32 => (ty.size_bytes(), Argument::Float(0.5)),
        Kind::Float(ty) => (ty.size_bytes(), Argument::Typed(ty, encode(ty, 0.5))),
        Kind::Pointer(Pointee { ty, is_read, is_atomic, holds_pointers }) => {
            let ty = ty.unwrap_or(PtxType::F32);
            let fill = match () {
                () if !is_read || is_atomic => Fill::Number(0.0),
                () if ty.is_integer() => guess.integers,
                () => Fill::Random,
            };
            if holds_pointers {
                let address = TABLE_ADDRESSES + ((launch.buffers.len() as u64) << 36);
                let pointers: Vec<_> = (0..TABLE_POINTERS).map(|index| address + index * TABLE_STRIDE).collect();
                launch.buffers.push(probe(&format!("{name}-targets"), ty, fill).known_at(address));
                launch.buffers.push(Buffer::from_slice(name, &pointers).holding_pointers());
            } else {
                launch.buffers.push(probe(name, ty, fill));
            }
            (8, if number == 0 { name.into() } else { Argument::Offset(name.to_owned(), number) })
        }
        Kind::TensorMap(ref descriptor) => {
            let (data, size) = (format!("{name}-data"), descriptor.as_ref().map_or(2, |it| it.elem_size));
            let ty = [PtxType::U8, PtxType::F16, PtxType::F32, PtxType::F64]
                .into_iter()
                .find(|ty| ty.size_bytes() == usize::from(size));
            let boxed: Vec<_> =
                descriptor.as_ref().map_or(vec![64, 64], |it| it.block_size.iter().rev().copied().take(5).collect());
            let strides: Vec<_> =
                (1..boxed.len() as u32).map(|axis| TENSOR_EXTENT.pow(axis) * u64::from(size)).collect();
            let swizzle = descriptor.as_ref().map_or(0, |it| [0, 32, 64, 128][usize::from(it.swizzle.min(3))]);
            launch.buffers.push(probe(&data, ty.unwrap_or(PtxType::U8), Fill::Random));
            launch.tensor_maps.push(
                TensorMap::new(name, &data, &vec![TENSOR_EXTENT; boxed.len()], &strides, &boxed).swizzle(swizzle),
            );
            (TensorMap::BYTES, name.into())
        }
    }
}

/// Cuts each buffer to what a run of the launch touched. After a fault that tells nothing, so they keep room to spare.
pub(super) fn cut_to_reach(launch: &mut Launch, run: Option<&Run>) {
    for (index, buffer) in launch.buffers.iter_mut().enumerate() {
        let reached = run.and_then(|run| run.reach.buffers.get(&index)).map_or(0, |bytes| bytes.end as usize);
        if let Some((len, _)) = &mut buffer.on_demand {
            let touched = reached.div_ceil(buffer.ty.size_bytes());
            *len = match run.is_some_and(|run| run.fault.is_none()) {
                true if touched > 0 => touched,
                true => UNTOUCHED_LEN,
                false => touched.max(1 << 20).next_power_of_two().min(*len),
            };
        }
    }
}
