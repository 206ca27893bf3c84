//! A tensor map in memory. The hardware's encoding is secret, so this is one of our own, of the same size.
//!
//! Each field has words of its own, and zeros are a valid start, since kernels build maps by `tensormap.replace`.

use super::Executor;
use super::place::Request;
use crate::isa::{Access, MemoryOrder, Modifier, Proxy};
use crate::lanes;
use crate::launch::TensorMap;
use crate::sim::event::{Route, Stored, Touch};
use crate::sim::fault::{FaultKind, Step};

use crate::sim::program::{Pointer, WideSlot};
use crate::types::PtxType;

const BYTES: usize = TensorMap::BYTES;
const SIGNATURE: [u8; 4] = *b"TMAP";
/// By the codes of `tensormap.replace`. Those after these have fewer than 8 bits.
const TYPES: [PtxType; 13] = {
    use PtxType::{BF16, F16, F32, F64, S32, S64, U8, U16, U32, U64};
    [U8, U16, U32, S32, U64, S64, F16, F32, F32, F64, BF16, F32, F32]
};
const SWIZZLES: [u32; 4] = [0, 32, 64, 128];

/// Where a field starts, the bytes of each of its values, and how many it has.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct MapField(usize, usize, usize);

impl MapField {
    const ADDRESS: Self = Self(0, 8, 1);
    const STRIDES: Self = Self(8, 8, 4);
    /// 0 stands for 2^32.
    const DIMS: Self = Self(40, 4, 5);
    const BOX: Self = Self(60, 4, 5);
    const STEPS: Self = Self(80, 4, 5);
    const CORNERS: [Self; 2] = [Self(100, 2, 3), Self(106, 2, 3)];
    /// One less than the dimensions.
    const RANK: Self = Self(112, 4, 1);
    const TYPE: Self = Self(116, 1, 1);
    const SWIZZLE: Self = Self(117, 1, 1);
    const ATOMICITY: Self = Self(118, 1, 1);
    const INTERLEAVE: Self = Self(119, 1, 1);
    const FILLS_NAN: Self = Self(120, 1, 1);
    const IS_IM2COL: Self = Self(121, 1, 1);

    /// By the modifiers of `tensormap.replace`.
    pub(in crate::sim) const NAMED: [(Modifier, Self); 11] = [
        (Modifier::GlobalAddress, Self::ADDRESS),
        (Modifier::GlobalStride, Self::STRIDES),
        (Modifier::GlobalDim, Self::DIMS),
        (Modifier::BoxDim, Self::BOX),
        (Modifier::ElementStride, Self::STEPS),
        (Modifier::Rank, Self::RANK),
        (Modifier::Elemtype, Self::TYPE),
        (Modifier::SwizzleMode, Self::SWIZZLE),
        (Modifier::SwizzleAtomicity, Self::ATOMICITY),
        (Modifier::InterleaveLayout, Self::INTERLEAVE),
        (Modifier::FillMode, Self::FILLS_NAN),
    ];

    fn get(self, bytes: &[u8; BYTES], index: usize) -> u64 {
        bytes[self.0 + index * self.1..][..self.1].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// Values beyond its last are dropped.
    fn set(self, bytes: &mut [u8; BYTES], first: usize, values: impl IntoIterator<Item = u64>) {
        for (index, value) in (first..self.2).zip(values) {
            bytes[self.0 + index * self.1..][..self.1].copy_from_slice(&value.to_le_bytes()[..self.1]);
        }
        bytes[BYTES - SIGNATURE.len()..].copy_from_slice(&SIGNATURE);
    }
}

/// The map has been checked, and its buffer lies at `address`.
pub(crate) fn encode_tensor_map(map: &TensorMap, ty: PtxType, address: u64) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    let code = TYPES.iter().position(|&known| known == ty).or(TYPES.iter().position(|known| known.bits() == ty.bits()));
    for (field, value) in [
        (MapField::ADDRESS, address + map.offset),
        (MapField::RANK, map.dims.len() as u64 - 1),
        (MapField::TYPE, code.unwrap_or(0) as u64),
        (MapField::SWIZZLE, SWIZZLES.iter().position(|&width| width == map.swizzle).unwrap_or(0) as u64),
        (MapField::FILLS_NAN, map.fills_nan.into()),
        (MapField::IS_IM2COL, map.corners.is_some().into()),
    ] {
        field.set(&mut bytes, 0, [value]);
    }
    MapField::DIMS.set(&mut bytes, 0, map.dims.iter().copied());
    MapField::STRIDES.set(&mut bytes, 0, map.strides.iter().copied());
    MapField::BOX.set(&mut bytes, 0, map.box_dims.iter().map(|&extent| extent.into()));
    MapField::STEPS.set(&mut bytes, 0, map.element_strides.iter().chain(&[1; 5]).map(|&step| step.into()));
    for (field, corner) in MapField::CORNERS.into_iter().zip(map.corners.iter().flatten()) {
        field.set(&mut bytes, 0, corner.iter().map(|&at| at as u64));
    }
    bytes
}

/// The reverse, with the map's address as its offset, and without names.
#[cfg(feature = "app")]
pub(crate) fn decode_tensor_map(bytes: &[u8; BYTES]) -> Option<TensorMap> {
    let Tensor { address, ty, rank, dims, strides, box_dims, steps, corners, swizzle, fills_nan } =
        Tensor::decode(bytes).ok()?;
    let boxed = &box_dims[..if corners.is_some() { 2 } else { rank }];
    Some(TensorMap {
        ty: Some(ty),
        offset: address,
        element_strides: if steps == [1; 5] { Vec::new() } else { steps[..rank].to_vec() },
        corners: corners.map(|both| both.map(|corner| corner.map(|at| at as i32)[..rank.saturating_sub(2)].to_vec())),
        swizzle,
        fills_nan,
        ..TensorMap::new("", "", &dims.map(|extent| extent as u64)[..rank], &strides[..rank - 1], boxed)
    })
}

/// A sound map. Dimensions beyond its rank have one element.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tensor {
    pub(super) address: u64,
    pub(super) ty: PtxType,
    pub(super) rank: usize,
    pub(super) dims: [i64; 5],
    /// In bytes, for every dimension but the innermost.
    pub(super) strides: [u64; 4],
    /// For im2col, the channels and the pixels.
    pub(super) box_dims: [u32; 5],
    pub(super) steps: [u32; 5],
    pub(super) corners: Option<[[i64; 3]; 2]>,
    pub(super) swizzle: u32,
    pub(super) fills_nan: bool,
}

impl Tensor {
    fn decode(bytes: &[u8; BYTES]) -> Result<Self, (FaultKind, &'static str)> {
        let (one, unsound) = (|field: MapField| field.get(bytes, 0) as usize, |why| Err((FaultKind::Trap, why)));
        let (rank, is_im2col) = (one(MapField::RANK) + 1, one(MapField::IS_IM2COL) == 1);
        let (ty, swizzle) = (TYPES.get(one(MapField::TYPE)), SWIZZLES.get(one(MapField::SWIZZLE)));
        if !bytes.ends_with(&SIGNATURE) || rank > 5 {
            return unsound("which are no tensor map");
        }
        let (Some(&ty), Some(&swizzle), 0, 0) = (ty, swizzle, one(MapField::ATOMICITY), one(MapField::INTERLEAVE))
        else {
            return Err((
                FaultKind::Unsupported,
                "a tensor map whose type, swizzle or interleaving the simulator lacks",
            ));
        };
        let each = |field: MapField, count| {
            std::array::from_fn(|axis| if axis < count { field.get(bytes, axis) as u32 } else { 1 })
        };
        let corners = MapField::CORNERS.map(|field| std::array::from_fn(|axis| (field.get(bytes, axis) as i16).into()));
        let tensor = Self {
            address: MapField::ADDRESS.get(bytes, 0),
            ty,
            rank,
            dims: each(MapField::DIMS, rank).map(|extent: u32| i64::from(extent.wrapping_sub(1)) + 1),
            strides: std::array::from_fn(|axis| if axis + 1 < rank { MapField::STRIDES.get(bytes, axis) } else { 0 }),
            box_dims: each(MapField::BOX, if is_im2col { 2 } else { rank }),
            steps: each(MapField::STEPS, rank),
            corners: is_im2col.then_some(corners),
            swizzle,
            fills_nan: one(MapField::FILLS_NAN) == 1,
        };
        let most = if is_im2col { 1024 } else { 256 };
        if !tensor.box_dims.iter().all(|extent| (1..=most).contains(extent))
            || !tensor.steps.iter().all(|it| (1..=8).contains(it))
        {
            unsound("a tensor map with a box or an element stride that is out of range")
        } else if [tensor.address, tensor.row_bytes().into()].iter().chain(&tensor.strides).any(|bytes| bytes % 16 != 0)
        {
            unsound("a tensor map with an address, a stride or a row of its box that is no multiple of 16 bytes")
        } else {
            Ok(tensor)
        }
    }

    pub(super) fn row_bytes(&self) -> u32 {
        self.box_dims[0] * self.ty.size_bytes() as u32
    }
}

#[derive(Debug)]
pub(in crate::sim) enum MapChange {
    /// `tensormap.replace`
    Field { map: Pointer, field: MapField, index: usize, value: WideSlot },
    /// `tensormap.cp_fenceproxy`
    Copy { to: Pointer, from: Pointer },
}

impl Executor<'_> {
    fn read_map(&mut self, request: Request, touch: Touch) -> Step<[u8; BYTES]> {
        let (place, mut bytes) = (self.locate(Request { alignment: 64, ..request })?, [0; BYTES]);
        self.touch(place, BYTES as u32, touch)?;
        self.read(place, &mut bytes);
        Ok(bytes)
    }

    fn write_map(&mut self, request: Request, bytes: &[u8; BYTES], route: Route) -> Step {
        let place = self.locate(Request { alignment: 64, ..request })?;
        self.touch(
            place,
            BYTES as u32,
            Touch::new(Access::Store, route, MemoryOrder::default()).storing(Stored::Bytes(bytes, 0)),
        )?;
        self.write(place, bytes);
        self.mark_at(place, BYTES, None);
        Ok(())
    }

    /// The map that a lane's copy of so many dimensions names.
    pub(super) fn tensor(&mut self, map: Pointer, rank: usize, lane: usize) -> Step<Tensor> {
        let (request, order) = (
            self.request(map, lane, BYTES as u32, Access::Load),
            MemoryOrder { proxy: Proxy::TensorMap, ..MemoryOrder::default() },
        );
        match Tensor::decode(&self.read_map(request, Touch::new(Access::Load, Route::Range { lane }, order))?) {
            Ok(tensor) if tensor.rank == rank => Ok(tensor),
            Ok(tensor) => {
                Err(self.fault(FaultKind::Trap, lane, format!("a {rank}d copy uses a {}d tensor map", tensor.rank)))
            }
            Err((kind, why)) => Err(self.access_fault(kind, request, |_| why.to_owned())),
        }
    }

    pub(super) fn change_map(&mut self, change: &MapChange, lanes: u32) -> Step {
        let request = |this: &Self, pointer, lane, access| this.request(pointer, lane, BYTES as u32, access);
        self.state.activity.progressed = true;
        match *change {
            MapChange::Field { map, field, index, value } => lanes::each(lanes).try_for_each(|lane| {
                let (request, route) = (request(self, map, lane, Access::Store), Route::Range { lane });
                let mut bytes = self.read_map(
                    request,
                    Touch { used_words: 0, ..Touch::new(Access::Load, route, MemoryOrder::default()) },
                )?;
                field.set(&mut bytes, index, [value.get(self.registers, lane)]);
                self.write_map(request, &bytes, route)
            }),
            MapChange::Copy { to, from } => {
                let bytes = self.read_map(
                    request(self, from, 0, Access::Load),
                    Touch::new(Access::Load, Route::Warp, MemoryOrder::default()),
                )?;
                self.write_map(request(self, to, 0, Access::Store), &bytes, Route::Warp)
            }
        }
    }
}
