//! IR to text.

pub mod printer;

pub use printer::{emit_function, emit_function_standalone, emit_module, try_emit_module};

// Released paths.
pub use crate::validate::{
    CheckedPtx, ValidationError, ValidationResult, read_ptx, validate_module, validate_ptx, validate_ptx_for_target,
    {self as validator},
};
