//! The one table that knows the instruction set.
//!
//! A [`Family`] is a name such as `add` or `cp.async.bulk`. Each of its [`Form`]s lists modifier slots and operands.
//! Filling the slots gives an [`Opcode`], which tells the parser, the validator, the builder and the analyses all
//! that they know about an instruction.
//!
//! ```
//! use oxiptx::{arch::SmVersion, isa};
//!
//! assert_eq!(isa::instruction_name("fma.f32.ftz.rn")?, "fma.rn.ftz.f32");
//! let redux = isa::instruction_forms("redux.sync.add.u32")?[0];
//! assert!(redux.runs_on(SmVersion::Sm80) && !redux.runs_on(SmVersion::Sm75));
//! # Ok::<(), oxiptx::error::Diagnostic>(())
//! ```

mod describe;
mod explain;
mod form;
pub(crate) mod gate;
mod helpers;
pub(crate) mod lenience;
mod listings;
mod meaning;
mod modifier;
mod notation;
mod opcode;
mod operand;
mod resolve;
mod special;
mod table;

pub use crate::arch::timing::Unit;
pub use describe::describe;
pub use form::{Effect, Family, Form};
pub use helpers::cuda_helpers;
pub use listings::{coverage, signatures};
pub(crate) use meaning::{Async, Cost, Group, MemoryOrder, Mnemonic, Proxy, Queue, Scope};
pub(crate) use modifier::Modifier;
pub use opcode::Opcode;
pub(crate) use operand::Allow;
pub use operand::{Access, Direction, OperandKind, OperandSpec};
pub use resolve::{instruction_forms, instruction_name};
pub use special::SpecialReg;
pub(crate) use table::op;

/// Every family, in the table's order.
pub fn families() -> &'static [Family] {
    table::families()
}

/// The family with the longest name that `spelling` starts with.
pub fn family_of(spelling: &str) -> Option<&'static Family> {
    resolve::families_of(spelling).max_by_key(|family| family.name().len())
}
