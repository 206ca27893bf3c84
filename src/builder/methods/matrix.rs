//! Tensor-core instructions with the shape and the types in the name. [`tensor_core`](crate::tensor_core) has all the others.

use crate::builder::BodyBuilder;
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{IntoAddress, Operand, PtxType, Register, WgmmaShape, WmmaLayout, WmmaOp, WmmaShape};
use crate::layout::descriptor::InstructionDescriptor;

macro_rules! mmas {
    ($($method:ident $shape:literal $types:literal $a:literal $b:literal $c:literal $target:literal;)+) => {$(
        #[doc = concat!("`mma.sync.aligned.", $shape, ".row.col.", $types, "`: gives `A * B + C`.")]
        ///
        #[doc = concat!("Each lane holds ", $a, " of A's registers, ", $b, " of B's and ", $c, " of C's.")]
        ///
        /// # Errors
        #[doc = concat!("Before ", $target, ", or for other numbers of registers.")]
        #[track_caller]
        pub fn $method(
            &mut self,
            a_regs: &[Register],
            b_regs: &[Register],
            c_regs: &[Register],
        ) -> Result<[Register; $c], PtxGenError> {
            self.attempt(|b| b.ptx_array(["mma.sync.aligned", $shape, "row.col", $types], [a_regs, b_regs, c_regs]))
        }
    )+};
}

macro_rules! tiles {
    ($($load:ident $matrix:ident $store:ident $mma:ident $total:literal $count:literal;)+) => {$(
        #[doc = concat!("Loads a lane's 8 registers of an `f16` tile with `wmma`: [`WmmaOp::", stringify!($matrix), "`].")]
        ///
        /// `addr` is generic. `stride` counts the elements from one row or column to the next.
        #[track_caller]
        pub fn $load(
            &mut self,
            shape: WmmaShape,
            layout: WmmaLayout,
            addr: impl IntoAddress,
            stride: Option<Operand>,
        ) -> Vec<Register> {
            let spelling = [WmmaOp::$matrix.family(), "sync.aligned", layout.modifier(), shape.modifier(), "f16"];
            self.ptx_many(spelling, [addr.into_address()].into_iter().chain(stride).collect::<Vec<_>>())
        }

        #[doc = concat!("Stores a tile of `", $total, "` from each lane's ", $count, " registers, to a generic address.")]
        #[track_caller]
        pub fn $store(
            &mut self,
            shape: WmmaShape,
            layout: WmmaLayout,
            addr: impl IntoAddress,
            regs: Vec<Register>,
            stride: Option<Operand>,
        ) {
            let spelling = [WmmaOp::StoreD.family(), "sync.aligned", layout.modifier(), shape.modifier(), $total];
            self.emit(spelling, [addr.into_address(), regs.into()].into_iter().chain(stride).collect::<Vec<_>>());
        }

        #[doc = concat!("`A * B + C` on tiles of `f16`, where C and the result are ", $count, " registers of `", $total, "`.")]
        ///
        /// The layouts are those with which A and B were loaded.
        #[track_caller]
        pub fn $mma(
            &mut self,
            shape: WmmaShape,
            layout_a: WmmaLayout,
            layout_b: WmmaLayout,
            a_regs: Vec<Register>,
            b_regs: Vec<Register>,
            c_regs: Vec<Register>,
        ) -> Vec<Register> {
            let (first, second) = (layout_a.modifier(), layout_b.modifier());
            let spelling = [WmmaOp::Mma.family(), "sync.aligned", first, second, shape.modifier(), $total, $total];
            self.ptx_many(spelling, [a_regs, b_regs, c_regs])
        }
    )+};
}

macro_rules! warpgroup_mmas {
    ($($method:ident $ty:ident $k:literal;)+) => {$(
        #[doc = concat!("[`wgmma_mma_async`](Self::wgmma_mma_async) on `", stringify!($ty), "`, whose shapes have K = ", $k, ".")]
        ///
        /// # Errors
        /// Unless the target is sm_90a, or for another K.
        #[track_caller]
        pub fn $method(
            &mut self,
            shape: WgmmaShape,
            desc_a: Register,
            desc_b: Register,
        ) -> Result<Vec<Register>, PtxGenError> {
            self.wgmma_mma_async(shape, PtxType::$ty, PtxType::$ty, desc_a, desc_b, 1, 1, 1, 0, 0)
        }
    )+};
}

impl BodyBuilder<'_> {
    /// Loads four 8x8 matrices of 16-bit values from shared memory. Each lane gives the address of one row of 16
    /// bytes, and gets one register of each matrix.
    ///
    /// # Errors
    /// If the address is not one in shared memory.
    #[track_caller]
    pub fn ldmatrix_x4(&mut self, src_addr: impl IntoAddress) -> Result<[Register; 4], PtxGenError> {
        self.attempt(|b| b.ptx_array("ldmatrix.sync.aligned.m8n8.x4.shared.b16", [src_addr.into_address()]))
    }

    /// The reverse of [`ldmatrix_x4`](Self::ldmatrix_x4).
    ///
    /// # Errors
    /// Before sm_90.
    #[track_caller]
    pub fn stmatrix_m8n8x4(&mut self, addr: impl IntoAddress, src: [Register; 4]) -> Result<(), PtxGenError> {
        self.attempt(|b| b.emit("stmatrix.sync.aligned.m8n8.x4.shared.b16", (addr.into_address(), src)))
    }

    tiles! {
        wmma_load_a_f16 LoadA wmma_store_d_f32 wmma_mma_sync_f16_f32 "f32" 8;
        wmma_load_b_f16 LoadB wmma_store_d_f16 wmma_mma_sync_f16_f16 "f16" 4;
    }

    mmas! {
        mma_m16n8k8_tf32_f32 "m16n8k8" "f32.tf32.tf32.f32" 4 2 4 "sm_80";
        mma_m16n8k16_bf16_f32 "m16n8k16" "f32.bf16.bf16.f32" 4 2 4 "sm_80";
        mma_m16n8k32_e4m3_f32 "m16n8k32" "f32.e4m3.e4m3.f32" 4 2 4 "sm_89";
        mma_m16n8k32_e5m2_f32 "m16n8k32" "f32.e5m2.e5m2.f32" 4 2 4 "sm_89";
        mma_m8n8k16_s8_s32 "m8n8k16" "s32.s8.s8.s32" 1 1 2 "sm_75";
        mma_m8n8k16_u8_s32 "m8n8k16" "s32.u8.u8.s32" 1 1 2 "sm_75";
        mma_m16n8k16_s8_s32 "m16n8k16" "s32.s8.s8.s32" 2 1 4 "sm_80";
    }

    /// `mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32`: gives `A * B + C`. Needs sm_80.
    ///
    /// Each lane holds 4 of A's registers, 2 of B's and 4 of C's. Those of A and B have two values each.
    #[track_caller]
    pub fn mma_m16n8k16_f16_f32(
        &mut self,
        a_regs: &[Register],
        b_regs: &[Register],
        c_regs: &[Register],
    ) -> [Register; 4] {
        self.ptx_array("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", [a_regs, b_regs, c_regs])
    }

    /// Two of [`mma_m16n8k16_f16_f32`](Self::mma_m16n8k16_f16_f32), since `f16` has no dense shape with K = 32.
    ///
    /// A has 8 registers and B has 4. The first half of each is for K from 0 to 15.
    ///
    /// # Errors
    /// Before sm_80, or for other numbers of registers.
    #[track_caller]
    pub fn mma_m16n8k32_f16_f32(
        &mut self,
        a_regs: &[Register],
        b_regs: &[Register],
        c_regs: &[Register],
    ) -> Result<[Register; 4], PtxGenError> {
        let ((a_first, a_second), (b_first, b_second)) =
            (a_regs.split_at(a_regs.len() / 2), b_regs.split_at(b_regs.len() / 2));
        self.attempt(|b| {
            if (a_regs.len(), b_regs.len()) != (8, 4) {
                let given = format!("{} and {}", a_regs.len(), b_regs.len());
                b.fail(Diagnostic::error(format!("this shape takes 8 registers for A and 4 for B, not {given}")));
            }
            let partial = b.mma_m16n8k16_f16_f32(a_first, b_first, c_regs);
            b.mma_m16n8k16_f16_f32(a_second, b_second, &partial)
        })
    }

    warpgroup_mmas! {
        wgmma_mma_async_f16 F16 16;
        wgmma_mma_async_bf16 BF16 16;
        wgmma_mma_async_e4m3 E4M3 32;
        wgmma_mma_async_e5m2 E5M2 32;
    }

    /// Closes a group of the `wgmma` MMAs so far, and waits until at most `pending` groups are unfinished.
    #[track_caller]
    pub fn wgmma_commit_and_wait(&mut self, pending: u32) {
        self.emit("wgmma.commit_group.sync.aligned", ());
        self.emit("wgmma.wait_group.sync.aligned", [pending]);
    }

    /// One thread starts `D = A * B`, or with `accumulate` `D += A * B`, for FP4 matrices of 128x256 and 256x256 with a
    /// UE8M0 scale for every 32 values. It takes four `tcgen05.mma` instructions along K.
    ///
    /// The descriptors are of K-major tiles with the 128-byte swizzle. `d` has 256 columns of tensor memory, `scale_a` 8
    /// and `scale_b` 16: first the scales of the low half of K, then those of the high half.
    ///
    /// # Errors
    /// Unless the target has tensor memory, as sm_100a does.
    #[track_caller]
    pub fn tcgen05_mma_m128n256k256_e2m1(
        &mut self,
        d: Register,
        a_desc: Register,
        b_desc: Register,
        scale_a: Register,
        scale_b: Register,
        accumulate: impl Into<Operand>,
    ) -> Result<(), PtxGenError> {
        let e2m1_by_e2m1 = InstructionDescriptor::of_shape(128, 256)
            .with_both(InstructionDescriptor::INPUTS, [1; 2])
            .with(InstructionDescriptor::HAS_UE8M0_SCALES, 1);
        let mut accumulate = accumulate.into();
        self.attempt(|b| {
            for step in 0..4u32 {
                // A step reads 32 bytes of each row, and a descriptor counts 16.
                let [a, bb] = [a_desc, b_desc].map(|start| if step == 0 { start } else { b.add_u64(start, 2 * step) });
                // A cell of tensor memory holds the scales of two steps.
                let (cell, byte) = (i64::from(step / 2), 2 * (step % 2));
                let instruction =
                    b.mov_imm_u32(e2m1_by_e2m1.with_both(InstructionDescriptor::FIRST_SCALE, [byte; 2]).0);
                let scales = [Operand::address(scale_a, 4 * cell), Operand::address(scale_b, 8 * cell)];
                let [of_a, of_b] = scales;
                b.emit(
                    "tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32",
                    (d.into_address(), a, bb, instruction, of_a, of_b, std::mem::replace(&mut accumulate, true.into())),
                );
            }
        })
    }
}
