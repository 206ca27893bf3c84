//! What most programs need, for `use oxiptx::prelude::*`.

pub use crate::arch::{ArchCapabilities, SmVersion};
pub use crate::builder::{BodyBuilder, FunctionBuilder, KernelBuilder, Pointer, SINK, addr};
pub use crate::error::PtxGenError;
pub use crate::ir::{
    CmpOp, FenceScope, ImmValue, Instruction, MemorySpace, Operand, PtxFunction, PtxModule, PtxType, Register,
    RegisterAllocator, RoundingMode, ShuffleMode, SpecialReg,
};
pub use crate::templates::attention::{AttentionMask, AttentionPath, AttentionTemplate};
pub use crate::templates::batch_norm::{BatchNormMode, BatchNormTemplate};
pub use crate::templates::conv2d::Conv2dTemplate;
pub use crate::templates::elementwise::{ElementwiseOp, ElementwiseTemplate};
pub use crate::templates::fused::FusedTemplate;
pub use crate::templates::gemm::{
    EpilogueKind, Factors, GemmPath, GemmTemplate, MatrixLayout, OutputType, Scaling, StorePath,
};
pub use crate::templates::norm::{Affine, NormKind, NormTemplate};
pub use crate::templates::reduction::{ReductionOp, ReductionScope, ReductionTemplate};
pub use crate::templates::scan::{ScanMode, ScanOp, ScanTemplate};
pub use crate::templates::softmax::SoftmaxTemplate;
pub use crate::templates::transpose::TransposeTemplate;
pub use crate::templates::{DType, RowTeam, SharedLayout, TargetChoice};
