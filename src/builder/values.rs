//! Arithmetic whose type follows from its first operand.

use super::BodyBuilder;
use crate::ir::{CmpOp, Operand, PtxType, Register, ShuffleMode};

const ALL_LANES: u32 = u32::MAX;

/// Untyped bits count as unsigned.
fn numeric(ty: PtxType) -> PtxType {
    match ty {
        PtxType::B16 => PtxType::U16,
        PtxType::B32 => PtxType::U32,
        PtxType::B64 => PtxType::U64,
        _ => ty,
    }
}

fn untyped(ty: PtxType) -> PtxType {
    if ty == PtxType::Pred { ty } else { ty.untyped() }
}

macro_rules! binary {
    ($($(#[$doc:meta])* $method:ident $integer:literal $float:literal $as_type:ident;)+) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&mut self, a: Register, b: impl Into<Operand>) -> Register {
            let (result, ty) = (self.alloc_reg(a.ty()), $as_type(a.ty()));
            self.emit([if ty.is_integer() { $integer } else { $float }, ty.name()], (result, a, b));
            result
        }
    )+};
}

impl BodyBuilder<'_> {
    binary! {
        /// `a + b`.
        add "add" "add" numeric;
        /// `a - b`.
        sub "sub" "sub" numeric;
        /// `a * b`; of integers, the low half.
        mul "mul.lo" "mul" numeric;
        /// `a / b`; of floats, correctly rounded.
        div "div" "div.rn" numeric;
        /// The remainder of `a / b`.
        rem "rem" "rem" numeric;
        /// The smaller value.
        min "min" "min" numeric;
        /// The larger value.
        max "max" "max" numeric;
        /// `a & b`, of bits or of predicates.
        and "and" "and" untyped;
        /// `a | b`, of bits or of predicates.
        or "or" "or" untyped;
        /// `a ^ b`, of bits or of predicates.
        xor "xor" "xor" untyped;
        /// `a << b`.
        shl "shl" "shl" untyped;
        /// `a >> b`, which keeps the sign of a signed type.
        shr "shr" "shr" numeric;
    }

    /// `a * b + c`; of floats, with one rounding.
    #[track_caller]
    pub fn mul_add(&mut self, a: Register, b: impl Into<Operand>, c: impl Into<Operand>) -> Register {
        let ty = numeric(a.ty());
        self.ptx([if ty.is_integer() { "mad.lo" } else { "fma.rn" }, ty.name()], (a, b, c))
    }

    /// A fresh register of type `ty` that holds `value`.
    #[track_caller]
    pub fn mov(&mut self, ty: PtxType, value: impl Into<Operand>) -> Register {
        let result = self.alloc_reg(ty);
        self.assign(result, value);
        result
    }

    /// Overwrites a register, as a loop must do with what it carries.
    #[track_caller]
    pub fn assign(&mut self, register: Register, value: impl Into<Operand>) {
        self.emit(["mov", register.ty().in_memory().name()], (register, value));
    }

    /// Whether `a op b` holds.
    #[track_caller]
    pub fn compare(&mut self, op: CmpOp, a: Register, b: impl Into<Operand>) -> Register {
        self.ptx(["setp", op.modifier(), numeric(a.ty()).name()], (a, b))
    }

    /// A value as a predicate: true unless it is zero.
    #[track_caller]
    pub fn pred(&mut self, value: impl Into<Operand>) -> Register {
        match value.into() {
            Operand::Register(register) if register.ty() == PtxType::Pred => register,
            Operand::Register(register) if register.ty().is_float() => self.compare(CmpOp::Neu, register, 0.0),
            Operand::Register(register) => self.compare(CmpOp::Ne, register, 0),
            constant => self.mov(PtxType::Pred, constant),
        }
    }

    /// `if_true` where the predicate holds, and else `if_false`.
    #[track_caller]
    pub fn select(
        &mut self,
        ty: PtxType,
        pred: Register,
        if_true: impl Into<Operand>,
        if_false: impl Into<Operand>,
    ) -> Register {
        let result = self.alloc_reg(ty);
        self.emit(["selp", ty.in_memory().name()], (result, if_true, if_false, pred));
        result
    }

    /// Converts as Rust's `as` does: to the nearest float, and from a float towards zero.
    #[track_caller]
    pub fn convert(&mut self, to: PtxType, value: Register) -> Register {
        let (from, to) = (numeric(value.ty()), numeric(to));
        let rounding = match (to.is_float(), from.is_float()) {
            _ if from == to => return value,
            (true, true) if to.bits() > from.bits() => "",
            (true, _) => "rn",
            (false, true) => "rzi",
            (false, false) => "",
        };
        self.ptx(["cvt", rounding, to.name(), from.name()], [value])
    }

    /// Splits a register into `N` parts of type `ty`, the lowest bits first.
    #[track_caller]
    pub fn unpack<const N: usize>(&mut self, ty: PtxType, whole: Register) -> [Register; N] {
        let parts = std::array::from_fn(|_| self.alloc_reg(ty));
        self.emit(["mov", whole.ty().untyped().name()], (parts, whole));
        parts
    }

    /// Joins parts into one register of type `ty`, the first in the lowest bits.
    #[track_caller]
    pub fn pack(&mut self, ty: PtxType, parts: &[Register]) -> Register {
        let whole = self.alloc_reg(ty);
        self.emit(["mov", ty.untyped().name()], (whole, parts));
        whole
    }

    /// A value of 32 or 64 bits from another lane. The whole warp must execute this together.
    #[track_caller]
    pub fn shuffle(&mut self, mode: ShuffleMode, value: Register, lane: impl Into<Operand>) -> Register {
        let lane = lane.into();
        if value.ty().bits() == 64 {
            let [low, high] = self.unpack(PtxType::B32, value);
            let halves = [self.shuffle(mode, low, lane.clone()), self.shuffle(mode, high, lane)];
            return self.pack(value.ty(), &halves);
        }
        let (result, last_lane) = (self.alloc_reg(value.ty()), if mode == ShuffleMode::Up { 0 } else { 31 });
        self.emit(["shfl.sync", mode.modifier(), "b32"], (result, value, lane, last_lane, ALL_LANES));
        result
    }
}
