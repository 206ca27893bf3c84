//! Typed registers, operands, instructions, blocks, functions and modules.
//!
//! ```
//! use oxiptx::ir::*;
//!
//! let mut alloc = RegisterAllocator::new();
//! let tid = alloc.alloc(PtxType::U32);
//!
//! let inst = Instruction::MovSpecial { dst: tid, special: SpecialReg::TidX };
//! assert_eq!(inst.emit(), "mov.u32 %r0, %tid.x;");
//! ```

mod address_check;
mod flow;
mod function;
mod instruction;
pub(crate) mod live;
mod modifiers;
mod module;
mod operand;
mod operand_check;
mod operand_conflicts;
mod operand_lenience;
pub(crate) mod pointers;
mod register;
mod variable;

pub use flow::{BasicBlock, ControlFlow};
pub use function::{
    Directive, DirectiveKind, Parameter, PtxFunction, Signature, SourceLocation, Statement, StatementKind,
};
pub use instruction::{Guard, Instruction, Operation, Unrecognised};
pub use modifiers::*;
pub use module::{Item, PtxModule};
pub(crate) use module::{reachable, static_shared_bytes};
pub use operand::{Address, AddressBase, ImmValue, IntoAddress, Label, Operand, Selector};
pub(crate) use operand_check::register_fits;
pub(crate) use operand_lenience::{Sense, overlooked};
pub use register::{Register, RegisterAllocator, RegisterDeclaration};
pub use variable::{Initializer, Linkage, Variable};

pub use crate::isa::{Opcode, SpecialReg};
pub use crate::types::{MemorySpace, PtxType};
