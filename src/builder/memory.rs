//! Pointers that know their state space, and loads and stores through them.

use super::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{MemorySpace, Operand, PtxType, Register};
use crate::text::quoted;

/// An address in a known state space: a register plus a constant.
///
/// As an operand it is `[register+offset]`. An instruction for another space refuses it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pointer {
    register: Register,
    space: MemorySpace,
    offset: i64,
}

impl Pointer {
    /// The register, without the constant.
    pub const fn register(self) -> Register {
        self.register
    }

    /// The constant.
    pub const fn constant(self) -> i64 {
        self.offset
    }

    /// Where it points.
    pub const fn space(self) -> MemorySpace {
        self.space
    }

    /// So many bytes further. This costs no instruction.
    #[must_use]
    pub fn offset(self, bytes: impl Into<i64>) -> Self {
        Self { offset: self.offset.wrapping_add(bytes.into()), ..self }
    }
}

impl From<Pointer> for Operand {
    fn from(pointer: Pointer) -> Self {
        Self::address(pointer.register, pointer.offset)
    }
}

fn vector_modifier(count: usize) -> &'static str {
    ["", "", "v2", "v3", "v4", "v5", "v6", "v7", "v8"].get(count).copied().unwrap_or("v16")
}

impl BodyBuilder<'_> {
    /// Declares that a register holds an address in `space`.
    pub fn pointer(&mut self, space: MemorySpace, register: Register) -> Pointer {
        self.pointers.insert(register, space);
        Pointer { register, space, offset: 0 }
    }

    /// Loads a kernel parameter that points to device memory.
    #[track_caller]
    pub fn global_param(&mut self, name: &str) -> Pointer {
        let generic = self.load_param_u64(name);
        let global = self.ptx("cvta.to.global.u64", [generic]);
        self.pointer(MemorySpace::Global, global)
    }

    /// The address of a variable, such as one from [`shared_mem`](super::KernelBuilder::shared_mem).
    #[track_caller]
    pub fn address_of(&mut self, name: &str) -> Pointer {
        let Some(variable) = self.variable(name) else {
            self.fail(Diagnostic::error(format!("there is no variable {}", quoted(name))));
            let nothing = self.alloc_reg(PtxType::U64);
            return self.pointer(MemorySpace::Generic, nothing);
        };
        let space = variable.space;
        let address =
            self.mov(if space.is_shared() { PtxType::U32 } else { PtxType::U64 }, Operand::Variable(variable, 0));
        self.pointer(space, address)
    }

    /// `pointer + index * stride_bytes`. A 32-bit index is widened for a 64-bit pointer.
    #[track_caller]
    pub fn index(&mut self, pointer: Pointer, index: Register, stride_bytes: u32) -> Pointer {
        let address = match (pointer.register.ty().bits(), index.ty().bits()) {
            (64, 32) => {
                let spelling = if index.ty().is_signed() { "mad.wide.s32" } else { "mad.wide.u32" };
                self.ptx(spelling, (index, stride_bytes, pointer.register))
            }
            _ if stride_bytes == 1 => self.add(pointer.register, index),
            _ => self.mul_add(index, stride_bytes, pointer.register),
        };
        self.pointer(pointer.space, address).offset(pointer.offset)
    }

    /// The same place as a generic address.
    #[track_caller]
    pub fn to_generic(&mut self, pointer: Pointer) -> Pointer {
        if pointer.space == MemorySpace::Generic {
            return pointer;
        }
        let wide = self.convert(PtxType::U64, pointer.register);
        let generic = self.ptx(["cvta", pointer.space.modifier().unwrap_or("tensor"), "u64"], [wide]);
        self.pointer(MemorySpace::Generic, generic).offset(pointer.offset)
    }

    /// The same shared address in the block of the cluster that has this rank.
    #[track_caller]
    pub fn in_block(&mut self, pointer: Pointer, rank: impl Into<Operand>) -> Pointer {
        if !pointer.space.is_shared() {
            self.fail(Diagnostic::error(format!(
                "only shared memory exists in other blocks, and this pointer is {}",
                pointer.space
            )));
        }
        let ty = if pointer.register.ty().bits() == 64 { "u64" } else { "u32" };
        let remote = self.ptx(["mapa.shared::cluster", ty], (pointer.register, rank));
        self.pointer(MemorySpace::SharedCluster, remote).offset(pointer.offset)
    }

    /// Loads one value.
    #[track_caller]
    pub fn load(&mut self, ty: PtxType, from: Pointer) -> Register {
        let value = self.alloc_reg(ty);
        self.load_into(&[value], from);
        value
    }

    /// Loads `count` values with one instruction. The address must be a multiple of their total size.
    #[track_caller]
    pub fn load_vector(&mut self, ty: PtxType, count: u32, from: Pointer) -> Vec<Register> {
        let values: Vec<Register> = (0..count.min(16)).map(|_| self.alloc_reg(ty)).collect();
        self.load_into(&values, from);
        values
    }

    /// Loads into existing registers, which keep their values where a guard is false.
    #[track_caller]
    pub fn load_into(&mut self, values: &[Register], from: Pointer) {
        let (spelling, operand) = access("ld", values, from);
        self.emit(spelling, (operand, from));
    }

    /// Stores one value.
    #[track_caller]
    pub fn store(&mut self, to: Pointer, value: Register) {
        self.store_vector(to, &[value]);
    }

    /// Stores several values with one instruction. The address must be a multiple of their total size.
    #[track_caller]
    pub fn store_vector(&mut self, to: Pointer, values: &[Register]) {
        let (spelling, operand) = access("st", values, to);
        self.emit(spelling, (to, operand));
    }
}

fn access(name: &'static str, values: &[Register], place: Pointer) -> ([&'static str; 4], Operand) {
    let ty = values.first().map_or(PtxType::B32, |value| value.ty().in_memory());
    let operand = if let [single] = values { single.into() } else { values.into() };
    ([name, place.space.modifier().unwrap_or_default(), vector_modifier(values.len()), ty.name()], operand)
}
