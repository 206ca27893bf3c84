//! The four generations of tensor-core instructions, each as a configuration that builds them.
//!
//! | Module | Executed by | Targets | Accumulates in |
//! |---|---|---|---|
//! | [`wmma`] | a warp | all | registers, in a secret order |
//! | [`mma`] | a warp | all; most shapes from sm_80 | registers, in the order of [`Fragment`](crate::layout::Fragment) |
//! | [`wgmma`] | four warps | sm_90a | registers |
//! | [`tcgen05`] | one thread | sm_100a and its relatives | tensor memory |
//!
//! Which shapes and types go together is read from the [table](crate::isa).

pub mod mma;
pub mod tcgen05;
pub mod wgmma;
pub mod wmma;

use crate::builder::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{Opcode, Operand, PtxType, Register};

fn opcode(parts: &[&str]) -> Result<Opcode, Diagnostic> {
    let parts: Vec<&str> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
    Ok(crate::isa::instruction_forms(&parts.join("."))?[0])
}

/// The registers that each lane holds of the operand with this name.
fn registers(opcode: Opcode, name: &str) -> u32 {
    opcode.operands().iter().find(|spec| spec.name() == name).and_then(|spec| spec.count()).unwrap_or(0)
}

/// Zeroed registers for the first operand. For an illegal configuration, `build` reports why there are none.
#[track_caller]
fn zeroed(b: &mut BodyBuilder<'_>, opcode: Result<Opcode, Diagnostic>) -> Vec<Register> {
    let Some(spec) = b.checked(opcode).map(|opcode| &opcode.operands()[0]) else { return Vec::new() };
    let zero: Operand = match spec.ty() {
        PtxType::F32 => 0f32.into(),
        PtxType::F64 => 0f64.into(),
        _ => 0.into(),
    };
    (0..spec.count().unwrap_or(0)).map(|_| b.mov(spec.ty(), zero.clone())).collect()
}
