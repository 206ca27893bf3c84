//! Named methods for single instructions and short sequences, one file for each family.

mod arithmetic;
mod atomic;
mod convert;
mod matrix;
mod memory;
mod module;
mod sync;
mod texture;

use super::{BodyBuilder, Pointer};
use crate::error::Diagnostic;
use crate::ir::{IntoAddress, Operand};

impl IntoAddress for Pointer {
    fn into_address(self) -> Operand {
        self.into()
    }
}

impl BodyBuilder<'_> {
    /// The value; or nothing, with the problem kept for `build`.
    #[track_caller]
    pub fn checked<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(problem) => {
                self.fail(problem);
                None
            }
        }
    }
}
