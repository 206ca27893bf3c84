//! What most programs need, for `use oxiptx::prelude::*`.

pub use crate::arch::{ArchCapabilities, SmVersion};
pub use crate::builder::{BodyBuilder, FunctionBuilder, KernelBuilder, Pointer, SINK, addr};
pub use crate::error::PtxGenError;
pub use crate::ir::{
    CmpOp, FenceScope, ImmValue, Instruction, MemorySpace, Operand, PtxFunction, PtxModule, PtxType, Register,
    RegisterAllocator, RoundingMode, ShuffleMode, SpecialReg,
};
