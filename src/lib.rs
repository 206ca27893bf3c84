//! Build, check and analyse NVIDIA PTX without a GPU or a CUDA toolkit.

pub mod analysis;
pub mod arch;
pub mod builder;
#[cfg(feature = "app")]
#[doc(hidden)]
pub mod cli;
pub mod emit;
pub mod error;
pub mod ir;
pub mod isa;
pub mod launch;
pub mod layout;
pub mod limits;
pub mod parse;
pub mod prelude;
pub mod report;
mod semantics;
pub mod sim;
pub mod spec;
pub mod templates;
pub mod tensor_core;
mod text;
mod toolchain;
pub mod transpile;
mod types;

pub use analysis::bank_conflict::{BankConflict, BankConflictReport, analyze_bank_conflicts};
pub use analysis::register_pressure::{RegisterPressureReport, analyze_register_pressure};
pub use analysis::schedule::{ScheduleReport, analyze_schedule};
pub use arch::{ArchCapabilities, SmVersion};
pub use emit::{
    ValidationError, ValidationResult, emit_function, emit_function_standalone, emit_module, try_emit_module,
    validate_ptx, validate_ptx_for_target,
};
pub use error::PtxGenError;
