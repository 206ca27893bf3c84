//! What can be wrong with an instruction in this function, though its operands fit its opcode.

use std::sync::Arc;

use super::BodyBuilder;
use crate::error::Diagnostic;
use crate::ir::{Address, AddressBase, MemorySpace, Operand, Operation, PtxType, Variable};
use crate::text::quoted;
use crate::validate::{address_problem, target_problem};

impl BodyBuilder<'_> {
    #[inline]
    pub(super) fn problem_with(&self, operation: &Operation) -> Option<Diagnostic> {
        let opcode = operation.opcode();
        let has_pointer = !self.pointers.is_empty() && operation.operands().iter().any(|it| it.as_address().is_some());
        let is_sound = |operand: &Operand| match operand {
            Operand::Address(Address { base: AddressBase::Variable(variable), .. }) => self.sees(variable),
            other => matches!(other, Operand::Label(_)),
        };
        if !has_pointer && operation.is_routine(&self.function.registers, is_sound) && opcode.runs_on(self.target) {
            return None;
        }
        self.problem_in_context(operation)
    }

    fn sees(&self, variable: &Arc<Variable>) -> bool {
        self.params().any(|parameter| Arc::ptr_eq(parameter, variable))
            || self.visible(&variable.name).is_some_and(|visible| Arc::ptr_eq(visible, variable))
    }

    #[inline(never)]
    fn problem_in_context(&self, operation: &Operation) -> Option<Diagnostic> {
        let (opcode, mut foreign) = (operation.opcode(), false);
        operation.for_each_register(|register, _| foreign |= !self.function.registers.contains(register));
        if foreign {
            return Some(Diagnostic::error(format!("`{opcode}` uses a register of another function")));
        }
        if let Some(guard) = operation.guard().filter(|guard| guard.predicate.ty() != PtxType::Pred) {
            return Some(Diagnostic::error(format!("a guard must be .pred, not {}", guard.predicate.ty())));
        }
        for (spec, operand) in operation.described() {
            if let Some(AddressBase::Register(base)) = operand.as_address().map(|address| &address.base)
                && let Some(&space) = self.pointers.get(base)
                && !reaches(spec.space(), space)
            {
                let wanted = spec.space();
                return Some(Diagnostic::error(format!(
                    "`{opcode}` takes a {wanted} address, and this pointer is {space}"
                )));
            }
            for variable in operand.elements().iter().filter_map(Operand::leaf_variable) {
                if !self.sees(variable) {
                    return Some(Diagnostic::error(format!("{} is not declared here", quoted(&variable.name))));
                }
            }
        }
        target_problem(operation, self.target.into()).or_else(|| address_problem(operation))
    }
}

/// Whether an instruction for `wanted` can use an address in `held`.
fn reaches(wanted: MemorySpace, held: MemorySpace) -> bool {
    use MemorySpace::{Generic, Global, Shared, SharedCluster};
    wanted == held || matches!((wanted, held), (Generic, Global) | (SharedCluster, Shared))
}
