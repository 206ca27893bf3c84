//! IR to text, and the validator.

pub mod printer;
mod read;
pub mod validator;

pub use printer::{emit_function, emit_function_standalone, emit_module, try_emit_module};
pub use read::{CheckedPtx, read_ptx};
pub use validator::{ValidationError, ValidationResult, validate_module, validate_ptx, validate_ptx_for_target};
