//! Loads, stores and copies with the space and the type in the name.

use crate::builder::{BodyBuilder, Pointer};
use crate::error::PtxGenError;
use crate::ir::{CacheQualifier, IntoAddress, MemorySpace, Operand, PtxType, Register, VectorWidth};

macro_rules! accesses {
    ($($load:ident $store:ident $place:literal;)+) => {$(
        #[doc = concat!("`ld.", $place, "`")]
        #[track_caller]
        pub fn $load(&mut self, addr: impl IntoAddress) -> Register {
            self.ptx(concat!("ld.", $place), [addr.into_address()])
        }

        #[doc = concat!("`st.", $place, "`")]
        #[track_caller]
        pub fn $store(&mut self, addr: impl IntoAddress, val: impl Into<Operand>) {
            self.emit(concat!("st.", $place), (addr.into_address(), val));
        }
    )+};
}

macro_rules! copies {
    ($($method:ident $bytes:literal;)+) => {$(
        #[doc = concat!("Starts a copy of ", $bytes, " bytes from global to shared memory. Needs sm_80.")]
        #[track_caller]
        pub fn $method(&mut self, dst_shared: impl IntoAddress, src_global: impl IntoAddress) {
            self.emit("cp.async.ca.shared.global", (dst_shared.into_address(), src_global.into_address(), $bytes));
        }
    )+};
}

fn spelling(
    name: &'static str,
    place: Pointer,
    cache: CacheQualifier,
    width: Option<VectorWidth>,
    ty: PtxType,
) -> [&'static str; 5] {
    let (space, width) = (place.space().modifier().unwrap_or_default(), width.map_or("", VectorWidth::modifier));
    [name, space, cache.modifier(), width, ty.in_memory().name()]
}

impl BodyBuilder<'_> {
    accesses! {
        load_global_f32 store_global_f32 "global.f32";
        load_global_f64 store_global_f64 "global.f64";
        load_global_i32 store_global_i32 "global.s32";
        load_global_u32 store_global_u32 "global.u32";
        load_shared_f32 store_shared_f32 "shared.f32";
    }

    /// Loads four values with one instruction. The address must be a multiple of 16.
    #[track_caller]
    pub fn load_global_f32x4(&mut self, addr: impl IntoAddress) -> [Register; 4] {
        self.ptx_array("ld.global.v4.f32", [addr.into_address()])
    }

    /// Loads one value with a cache hint, such as [`CacheQualifier::Nc`] for data that the kernel never writes.
    #[track_caller]
    pub fn load_cached(&mut self, ty: PtxType, cache: CacheQualifier, from: Pointer) -> Register {
        let value = self.alloc_reg(ty);
        self.emit(spelling("ld", from, cache, None, ty), (value, from));
        value
    }

    /// As [`load_cached`](Self::load_cached), for several values. The address must be a multiple of their total size.
    #[track_caller]
    pub fn load_vector_cached(
        &mut self,
        ty: PtxType,
        width: VectorWidth,
        cache: CacheQualifier,
        from: Pointer,
    ) -> Vec<Register> {
        let values: Vec<Register> = (0..width.count()).map(|_| self.alloc_reg(ty)).collect();
        self.emit(spelling("ld", from, cache, Some(width), ty), (values.as_slice(), from));
        values
    }

    /// Stores one value with a cache hint, such as [`CacheQualifier::Cs`] for data that is not read again soon.
    #[track_caller]
    pub fn store_cached(&mut self, cache: CacheQualifier, to: Pointer, value: Register) {
        self.emit(spelling("st", to, cache, None, value.ty()), (to, value));
    }

    /// `base + index * stride_bytes` as a 64-bit address. The product does not overflow at 32 bits.
    #[track_caller]
    pub fn byte_offset_addr(&mut self, base: Register, index: Register, stride_bytes: u32) -> Register {
        let spelling = match index.ty() {
            PtxType::S32 => "mad.wide.s32",
            ty if ty.bits() == 64 => "mad.lo.u64",
            _ => "mad.wide.u32",
        };
        let address = self.alloc_reg(PtxType::U64);
        self.emit(spelling, (address, index, stride_bytes, base));
        address
    }

    /// `base + index * 4`.
    #[track_caller]
    pub fn f32_elem_addr(&mut self, base: Register, index: Register) -> Register {
        self.byte_offset_addr(base, index, 4)
    }

    /// `base + index * 8`.
    #[track_caller]
    pub fn f64_elem_addr(&mut self, base: Register, index: Register) -> Register {
        self.byte_offset_addr(base, index, 8)
    }

    copies! {
        cp_async_32bit 4;
        cp_async_64bit 8;
        cp_async_128bit 16;
    }

    /// Closes a group of the copies that this thread has started.
    #[track_caller]
    pub fn cp_async_commit(&mut self) {
        self.emit("cp.async.commit_group", ());
    }

    /// Waits until at most `n` of this thread's groups are pending. Other threads see the data only after a barrier.
    #[track_caller]
    pub fn cp_async_wait(&mut self, n: u32) {
        self.emit("cp.async.wait_group", [n]);
    }

    /// Starts a TMA copy of the box at `coordinate` (32 bits) to shared memory.
    ///
    /// `tensor_map` is the generic address of the map, not of the data. The bytes count towards `mbarrier`, which must
    /// expect them: see [`mbarrier_arrive_expect_tx`](Self::mbarrier_arrive_expect_tx).
    ///
    /// # Errors
    /// Before sm_90.
    #[track_caller]
    pub fn cp_async_bulk_tensor_1d(
        &mut self,
        dst_smem: impl IntoAddress,
        tensor_map: Register,
        coordinate: impl Into<Operand>,
        mbarrier: impl IntoAddress,
    ) -> Result<(), PtxGenError> {
        let source = Operand::Coordinates(vec![tensor_map.into(), Operand::vector([coordinate])]);
        let spelling = "cp.async.bulk.tensor.1d.shared::cluster.global.tile.mbarrier::complete_tx::bytes";
        self.attempt(|b| b.emit(spelling, [dst_smem.into_address(), source, mbarrier.into_address()]))
    }

    /// Orders this thread's ordinary accesses and those of asynchronous copies and matrix products, in one space or,
    /// with [`MemorySpace::Generic`], in all.
    ///
    /// # Errors
    /// Before sm_90, or for a space that is neither global nor shared.
    #[track_caller]
    pub fn fence_proxy_async(&mut self, space: MemorySpace) -> Result<(), PtxGenError> {
        let space = match space {
            MemorySpace::Shared => "shared::cta",
            MemorySpace::Tensor => "tensor",
            other => other.modifier().unwrap_or_default(),
        };
        self.attempt(|b| b.emit(["fence.proxy.async", space], ()))
    }
}
