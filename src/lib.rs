//! Build, parse, check, analyse and run NVIDIA PTX, without a GPU or a CUDA toolkit.
//!
//! ```
//! use oxiptx::prelude::*;
//!
//! let ptx = KernelBuilder::new("clear")
//!     .target(SmVersion::Sm80)
//!     .param("data", PtxType::U64)
//!     .param("n", PtxType::U32)
//!     .body(|b| {
//!         let (index, n) = (b.global_thread_id_x(), b.load_param_u32("n"));
//!         b.if_lt_u32(index, n, |b| {
//!             let data = b.global_param("data");
//!             let place = b.index(data, index, 4);
//!             b.emit("st.global.u32", (place, 0));
//!         });
//!         b.ret();
//!     })
//!     .build()?;
//! assert!(ptx.contains(".entry clear"));
//! # Ok::<(), PtxGenError>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | write a kernel | [`builder`], [`tile`], [`tensor_core`], and [`isa`] for the instructions |
//! | generate one from parameters | [`templates`], [`spec`] |
//! | read and check PTX | [`parse`], [`validate`], [`emit`], [`ir`] |
//! | find what limits it | [`analysis`], [`report`] |
//! | tune it | [`sweep`], [`profile_guided`], [`passes`], [`cache`] |
//! | ask what a target has | [`arch`], [`features`] |
//! | run it on the CPU | [`sim`], [`launch`] |
//! | run it on a card | [`gpu`], or from your own program with [`host`] |

#[macro_use]
mod choices;

pub mod analysis;
pub mod arch;
pub mod builder;
pub mod cache;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "app")]
mod debugger;
pub mod emit;
pub mod error;
#[cfg(feature = "app")]
mod exec;
pub mod features;
mod files;
pub mod gpu;
pub mod host;
pub mod ir;
pub mod isa;
mod lanes;
pub mod launch;
pub mod layout;
pub mod limits;
mod names;
mod parallel;
pub mod parse;
pub mod passes;
pub mod prelude;
pub mod profile_guided;
pub mod report;
mod semantics;
#[cfg(feature = "app")]
mod shapes;
pub mod sim;
pub mod spec;
pub mod sweep;
pub mod templates;
pub mod tensor_core;
mod text;
pub mod tile;
mod toolchain;
pub mod transpile;
#[cfg(feature = "app")]
pub mod tui_explorer;
/// The app's reports as text. The app itself needs the feature `app`.
#[cfg(not(feature = "app"))]
pub mod tui_explorer {
    pub use crate::report::{ExplorerConfig, PtxExplorer};
}
mod types;
pub mod validate;

pub use analysis::bank_conflict::{BankConflict, BankConflictReport, analyze_bank_conflicts};
pub use analysis::occupancy::{BlockResources, Occupancy, analyze_occupancy};
pub use analysis::register_pressure::{RegisterPressureReport, analyze_register_pressure};
pub use analysis::schedule::{ScheduleReport, analyze_schedule};
pub use arch::{ArchCapabilities, SmVersion};
pub use builder::{BodyBuilder, KernelBuilder};
pub use cache::{PtxCache, PtxCacheKey};
#[cfg(feature = "app")]
pub use cli::explore;
pub use emit::{emit_function, emit_function_standalone, emit_module, try_emit_module};
pub use error::{Error, PtxGenError, Result};
pub use ir::{
    AtomOp, BasicBlock, CacheQualifier, CmpOp, FenceScope, ImmValue, Instruction, MemorySpace, MmaShape, MulMode,
    Operand, PtxFunction, PtxModule, PtxType, Register, RegisterAllocator, RoundingMode, SpecialReg, SurfaceOp,
    TextureDim, VectorWidth, WgmmaShape, WmmaLayout, WmmaOp, WmmaShape,
};
pub use passes::constant_folding::fold_constants;
pub use passes::dead_code::eliminate_dead_code;
pub use passes::instruction_scheduling::{SchedulingReport, SchedulingStrategy, schedule_instructions};
pub use passes::strength_reduction::reduce_strength;
pub use profile_guided::{
    Bottleneck, BranchProfile, CodeGenDecision, HotSpot, KernelProfile, MemoryAccessProfile, ProfileData,
    ProfileGuidedOptimizer, ProfileMetrics, StallReason, TileConfig, apply_profile_decisions,
};
pub use templates::Template;
pub use templates::elementwise::{ElementwiseOp, ElementwiseTemplate};
pub use templates::gemm::{EpilogueKind, GemmTemplate};
pub use templates::reduction::{ReductionOp, ReductionTemplate};
pub use templates::softmax::SoftmaxTemplate;
pub use templates::transpose::TransposeTemplate;
pub use tensor_core::mma::MmaConfig;
pub use tensor_core::wgmma::WgmmaConfig;
pub use tensor_core::wmma::WmmaConfig;
pub use tui_explorer::{ExplorerConfig, PtxExplorer};
pub use validate::{ValidationError, ValidationResult, validate_ptx, validate_ptx_for_target};
