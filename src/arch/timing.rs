//! Latencies and issue rates. `docs/analysis.md` names the sources.

use serde::{Deserialize, Serialize};

use super::SmVersion;

/// Warp schedulers in an SM. Each issues one instruction a cycle, and has its own arithmetic units and tensor core.
pub(crate) const SCHEDULERS: u32 = 4;

/// The part of an SM that executes an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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

/// The design of an SM, which several chips may share.
pub(crate) struct Generation {
    /// A latency, and the results that the whole SM gives in a cycle.
    f16: [u32; 2],
    f32: [u32; 2],
    f64: [u32; 2],
    shuffle: [u32; 2],
    /// Latencies. A hit in L2 stands for global memory, since it lies between a hit in L1 and DRAM.
    imul: u32,
    sfu: u32,
    shared: u32,
    l2: u32,
    tensor: u32,
    barrier: u32,
    /// The bytes of shared memory that the driver keeps of each block, and the unit in which a block gets it.
    pub(super) shared_reserved: u32,
    pub(super) shared_unit: u32,
    /// Whether conversions between `f32` and narrower floats are no work for the special functions.
    pub(crate) repacks_in_alu: bool,
    /// Whether arguments reach most instructions through a register.
    pub(crate) loads_arguments: bool,
}

macro_rules! generations {
    ($($name:ident { $($figures:tt)+ })+) => { $(pub(super) const $name: Generation = Generation { $($figures)+ };)+ };
}

generations! {
    TURING {
        f16: [6, 64], f32: [4, 64], f64: [54, 2], shuffle: [25, 16],
        imul: 5, sfu: 15, shared: 23, l2: 188, tensor: 25, barrier: 21,
        shared_reserved: 0, shared_unit: 256, repacks_in_alu: false, loads_arguments: false,
    }
    AMPERE {
        f16: [4, 128], f32: [4, 64], f64: [5, 32], shuffle: [25, 32],
        imul: 4, sfu: 18, shared: 23, l2: 200, tensor: 25, barrier: 21,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: false,
    }
    AMPERE_ADA {
        f16: [4, 64], f32: [4, 128], f64: [54, 2], shuffle: [25, 32],
        imul: 4, sfu: 18, shared: 30, l2: 273, tensor: 25, barrier: 21,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: false,
    }
    HOPPER {
        f16: [4, 128], f32: [4, 128], f64: [8, 64], shuffle: [25, 32],
        imul: 4, sfu: 18, shared: 29, l2: 263, tensor: 24, barrier: 21,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: true,
    }
    BLACKWELL {
        f16: [4, 64], f32: [4, 128], f64: [8, 64], shuffle: [24, 32],
        imul: 4, sfu: 18, shared: 29, l2: 300, tensor: 24, barrier: 22,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: true,
    }
    BLACKWELL_ULTRA {
        f16: [4, 64], f32: [4, 128], f64: [64, 2], shuffle: [24, 32],
        imul: 4, sfu: 18, shared: 29, l2: 300, tensor: 24, barrier: 22,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: true,
    }
    BLACKWELL_GEFORCE {
        f16: [4, 64], f32: [4, 128], f64: [64, 2], shuffle: [24, 32],
        imul: 4, sfu: 18, shared: 29, l2: 358, tensor: 25, barrier: 22,
        shared_reserved: 1024, shared_unit: 128, repacks_in_alu: true, loads_arguments: true,
    }
}

/// Multiply-adds of 16-bit floats into f32 that one scheduler's tensor core does in a cycle.
#[derive(Clone, Copy)]
pub(crate) struct TensorCores {
    /// With `mma.sync` and `wmma`.
    pub(crate) sync: u32,
    /// With `wgmma` or `tcgen05.mma`, where there is one.
    pub(crate) asynchronous: Option<u32>,
    /// How many times as fast as its arithmetic unit it is on `f64`.
    pub(crate) f64_factor: u32,
}

impl TensorCores {
    pub(super) const GRAPHICS: Self = Self { sync: 128, asynchronous: None, f64_factor: 1 };
    pub(super) const A100: Self = Self { sync: 256, asynchronous: None, f64_factor: 2 };
    pub(super) const ORIN: Self = Self { sync: 256, asynchronous: None, f64_factor: 1 };
    // On Hopper `mma.sync` reaches 63% of the peak. No figure is published for Blackwell.
    pub(super) const HOPPER: Self = Self { sync: 320, asynchronous: Some(512), f64_factor: 2 };
    pub(super) const BLACKWELL: Self = Self { sync: 320, asynchronous: Some(1024), f64_factor: 1 };
}

impl SmVersion {
    pub(crate) fn timing(self, unit: Unit) -> Timing {
        let sm = self.figures().generation;
        let [latency, rate] = match unit {
            Unit::Alu => [4, 64],
            Unit::IntMultiply => [sm.imul, 64],
            Unit::F32 => sm.f32,
            Unit::F16 => sm.f16,
            Unit::F64 => sm.f64,
            Unit::Sfu => [sm.sfu, 16],
            Unit::Shuffle => sm.shuffle,
            Unit::Shared => [sm.shared, 32],
            Unit::Global => [sm.l2, 32],
            // ptxas folds most of these into the instructions that use them.
            Unit::Constant => [4, 128],
            Unit::Tensor => [sm.tensor, 128],
            Unit::Barrier => [sm.barrier, 128],
            Unit::Branch => [1, 128],
        };
        // A unit that gives `rate` results a clock in the whole SM is busy for 128 / rate cycles in one scheduler.
        Timing { latency, interval: 128 / rate }
    }
}
