//! Atomic operations and reductions in memory.

use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{AtomOp, IntoAddress, Operand, PtxType, Register};

macro_rules! atomics {
    ($($method:ident $spelling:literal $ty:ident;)+) => {$(
        #[doc = concat!("`", $spelling, "`: updates the value at `addr` with `val` in one step, and gives the old one.")]
        #[track_caller]
        pub fn $method(&mut self, addr: impl IntoAddress, val: impl Into<Operand>) -> Register {
            let old = self.alloc_reg(PtxType::$ty);
            self.emit($spelling, (old, addr.into_address(), val));
            old
        }
    )+};
}

macro_rules! compare_and_swap {
    ($($method:ident $spelling:literal $ty:ident;)+) => {$(
        #[doc = concat!("`", $spelling, "`: stores `value` if `addr` holds `compare`, and gives the old value.")]
        #[track_caller]
        pub fn $method(
            &mut self,
            addr: impl IntoAddress,
            compare: impl Into<Operand>,
            value: impl Into<Operand>,
        ) -> Register {
            let old = self.alloc_reg(PtxType::$ty);
            self.emit($spelling, (old, addr.into_address(), compare, value));
            old
        }
    )+};
}

/// The modifiers after `atom` or `red`. Logic and exchanges take plain bits, and 16-bit floats need `.noftz`.
fn spelling(name: &'static str, op: AtomOp, place: Pointer, ty: PtxType) -> [&'static str; 5] {
    use PtxType::{BF16, BF16x2, F16, F16x2};
    let ty = if matches!(op, AtomOp::And | AtomOp::Or | AtomOp::Xor | AtomOp::Exch) { ty.untyped() } else { ty };
    let subnormals = if matches!(ty, F16 | F16x2 | BF16 | BF16x2) { "noftz" } else { "" };
    [name, place.space().modifier().unwrap_or_default(), op.modifier(), subnormals, ty.name()]
}

impl BodyBuilder<'_> {
    atomics! {
        atom_global_add_f32 "atom.global.add.f32" F32;
        atom_global_add_u32 "atom.global.add.u32" U32;
        atom_global_add_u64 "atom.global.add.u64" U64;
        atom_global_add_f64 "atom.global.add.f64" F64;
        atom_global_exch_u32 "atom.global.exch.b32" U32;
        atom_global_min_u32 "atom.global.min.u32" U32;
        atom_global_max_u32 "atom.global.max.u32" U32;
        atom_global_min_s32 "atom.global.min.s32" S32;
        atom_global_max_s32 "atom.global.max.s32" S32;
        atom_global_and_b32 "atom.global.and.b32" B32;
        atom_global_or_b32 "atom.global.or.b32" B32;
        atom_global_xor_b32 "atom.global.xor.b32" B32;
        atom_shared_add_f32 "atom.shared.add.f32" F32;
        atom_shared_add_u32 "atom.shared.add.u32" U32;
    }

    compare_and_swap! {
        atom_global_cas_u32 "atom.global.cas.b32" U32;
        atom_global_cas_u64 "atom.global.cas.b64" U64;
    }

    /// `red.global.add.f32`: adds in one step, without waiting for the old value.
    #[track_caller]
    pub fn red_global_add_f32(&mut self, addr: impl IntoAddress, val: impl Into<Operand>) {
        self.emit("red.global.add.f32", (addr.into_address(), val));
    }

    /// `red.global.add.u32`: adds in one step, without waiting for the old value.
    #[track_caller]
    pub fn red_global_add_u32(&mut self, addr: impl IntoAddress, val: impl Into<Operand>) {
        self.emit("red.global.add.u32", (addr.into_address(), val));
    }

    /// Any `atom`, in the pointer's space and the value's type. Gives the old value.
    #[track_caller]
    pub fn atom(&mut self, op: AtomOp, place: Pointer, value: Register) -> Register {
        let old = self.alloc_reg(value.ty());
        self.emit(spelling("atom", op, place, value.ty()), (old, place, value));
        old
    }

    /// As [`atom`](Self::atom), without the old value.
    #[track_caller]
    pub fn red(&mut self, op: AtomOp, place: Pointer, value: Register) {
        self.emit(spelling("red", op, place, value.ty()), (place, value));
    }
}
