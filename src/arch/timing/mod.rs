//! Latencies and issue rates. `docs/analysis.md` names the sources.

mod card;

use serde::Serialize;

use super::SmVersion;
use crate::isa::{Modifier, Opcode, op};
use crate::types::PtxType;

/// Warp schedulers in an SM. Each issues one instruction a cycle, and has its own arithmetic units and tensor core.
pub(crate) const SCHEDULERS: u32 = 4;

/// The part of an SM that executes an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// Integer addition, logic, shifts, comparisons and moves.
    Alu,
    /// Integer multiplication.
    IntMultiply,
    /// Single-precision arithmetic.
    F32,
    /// Half-precision arithmetic.
    F16,
    /// Double-precision arithmetic.
    F64,
    /// Special functions and conversions.
    Sfu,
    /// Exchanges within a warp.
    Shuffle,
    /// Shared memory.
    Shared,
    /// Global and local memory, and textures.
    Global,
    /// Constants and kernel parameters.
    Constant,
    /// Tensor cores.
    Tensor,
    /// Barriers, fences and waits.
    Barrier,
    /// Branches and calls.
    Branch,
}

impl Unit {
    pub(crate) const COUNT: usize = Self::Branch as usize + 1;

    /// A short name for tables.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Alu => "alu",
            Self::IntMultiply => "imul",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::F64 => "f64",
            Self::Sfu => "sfu",
            Self::Shuffle => "shuffle",
            Self::Shared => "shared",
            Self::Global => "global",
            Self::Constant => "const",
            Self::Tensor => "tensor",
            Self::Barrier => "barrier",
            Self::Branch => "branch",
        }
    }
}

/// Cycles that each wavefront after the first adds to a shared access.
pub(crate) const CYCLES_PER_WAVEFRONT: u32 = 2;

/// The cycles of one warp's instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Timing {
    /// From issue until the result can be used.
    pub(crate) latency: u32,
    /// From issue until the same scheduler can use the unit again.
    pub(crate) interval: u32,
}

impl SmVersion {
    /// Where no figure is published for a chip, that of its nearest relative stands in.
    pub(crate) fn timing(self, unit: Unit) -> Timing {
        // Columns: Turing, A100, sm_86 to sm_89, Hopper, B200, B300 and its like, sm_12x.
        let column = match self.number() {
            75 => 0,
            80 => 1,
            86..=89 => 2,
            90 => 3,
            100 | 107 => 4,
            103 | 110 => 5,
            _ => 6,
        };
        // A unit that gives `rate` results a clock in the whole SM is busy for 128 / rate cycles in one scheduler.
        let (latency, rate): ([u32; 7], [u32; 7]) = match unit {
            Unit::Alu => ([4; 7], [64; 7]),
            Unit::IntMultiply => ([5, 4, 4, 4, 4, 4, 4], [64; 7]),
            Unit::F32 => ([4; 7], [64, 64, 128, 128, 128, 128, 128]),
            Unit::F16 => ([6, 4, 4, 4, 4, 4, 4], [64, 128, 64, 128, 64, 64, 64]),
            Unit::F64 => ([54, 5, 54, 8, 8, 64, 64], [2, 32, 2, 64, 64, 2, 2]),
            Unit::Sfu => ([15, 18, 18, 18, 18, 18, 18], [16; 7]),
            Unit::Shuffle => ([25, 25, 25, 25, 24, 24, 24], [16, 32, 32, 32, 32, 32, 32]),
            Unit::Shared => ([23, 23, 30, 29, 29, 29, 29], [32; 7]),
            // A hit in L2, which lies between a hit in L1 and DRAM.
            Unit::Global => ([188, 200, 273, 263, 300, 300, 358], [32; 7]),
            // ptxas folds most of these into the instructions that use them.
            Unit::Constant => ([4; 7], [128; 7]),
            Unit::Tensor => ([25, 25, 25, 24, 24, 24, 25], [128; 7]),
            Unit::Barrier => ([21, 21, 21, 21, 22, 22, 22], [128; 7]),
            Unit::Branch => ([1; 7], [128; 7]),
        };
        Timing { latency: latency[column], interval: 128 / rate[column] }
    }

    /// Multiply-adds of 16-bit floats into f32 that one scheduler's tensor core does in a cycle for this family.
    pub(crate) fn tensor_fma_per_cycle(self, family: crate::isa::Mnemonic) -> u32 {
        match (family, self.number()) {
            (op::TCGEN05_MMA, _) => 1024,
            (op::WGMMA_MMA_ASYNC, _) => 512,
            (_, 75) => 128,
            (_, 80 | 87) => 256,
            // On Hopper `mma.sync` reaches 63% of the peak. No figure is published for Blackwell.
            (_, 90..=110) => 320,
            _ => 64,
        }
    }

    /// The same for `mma.sync` or `wmma`. Narrow inputs go faster in proportion to the bits that they take.
    pub(crate) fn mma_fma_per_cycle(self, opcode: Opcode) -> u32 {
        // A wmma of f16 names only its accumulators.
        let input = opcode.types().get(1).filter(|_| opcode.types().len() > 2).copied().unwrap_or(PtxType::F16);
        // These kinds keep 4- and 6-bit inputs in a byte each.
        let bits = if opcode.uses_any(&[Modifier::KindF8f6f4, Modifier::KindMxf8f6f4]) { 8 } else { input.bits() };
        let rate = self.tensor_fma_per_cycle(op::MMA);
        // GeForce cards halve the rate when they accumulate in f32, except with block scales.
        let is_doubled = rate == 64 && (opcode.ty() != PtxType::F32 || opcode.uses(Modifier::BlockScale));
        match input {
            PtxType::F64 if matches!(self.number(), 80 | 90) => 64 / self.timing(Unit::F64).interval,
            PtxType::F64 => (32 / self.timing(Unit::F64).interval).max(1),
            _ => (rate * 16 / bits.clamp(1, 32)) << u32::from(is_doubled),
        }
    }
}
