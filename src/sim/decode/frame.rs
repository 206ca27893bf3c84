//! What a function starts with: its frame on the stack, and the registers that have no value yet.

use super::Decoder;
use super::slots::rows_of;
use crate::error::Diagnostic;
use crate::ir::live::live_at_edges;
use crate::ir::{ControlFlow, Parameter, PtxFunction};
use crate::isa::op;
use crate::semantics::ones;
use crate::sim::memory::{LOCAL_GAP, LOCAL_START, MAX_STACK_BYTES, Region, identity};
use crate::sim::program::Function;
use crate::text::quoted;
use crate::types::MemorySpace;

pub(super) fn has_locals(function: &PtxFunction) -> bool {
    function.variables().any(|it| it.space == MemorySpace::Local)
        || function.operations().any(|it| it.opcode().is(op::ALLOCA))
}

impl Decoder<'_> {
    pub(super) fn lay_out_frame(&mut self, decoded: &mut Function) -> Result<(), Diagnostic> {
        let function = self.function;
        let signature = &function.signature;
        let passed = signature.parameters.iter().chain(&signature.results).filter(|_| !function.is_kernel);
        let mut variables: Vec<_> = function.variables().collect();
        for parameter in passed {
            match parameter {
                Parameter::Variable(variable) => variables.push(variable),
                Parameter::Register(register) => self.slots.keep(*register),
            }
        }
        variables.retain(|variable| matches!(variable.space, MemorySpace::Local | MemorySpace::Param));
        // Local arrays come last, where an overrun leaves the stack and is seen.
        variables.sort_by_key(|variable| variable.space == MemorySpace::Local);
        let (mut size, mut alignment) = (0u64, 16);
        self.frame.clear();
        if self.program.has_locals && !function.is_kernel {
            decoded.gaps.push(0..LOCAL_GAP);
            size = LOCAL_GAP.into();
        }
        for variable in variables {
            let is_local = variable.space == MemorySpace::Local;
            let has_gap = is_local && !self.frame.is_empty();
            let (before, offset) =
                (size, (size + if has_gap { LOCAL_GAP.into() } else { 0 }).next_multiple_of(variable.alignment()));
            (size, alignment) = (offset.saturating_add(variable.size_bytes()), alignment.max(variable.alignment()));
            if size > MAX_STACK_BYTES as u64 || alignment > LOCAL_START.into() {
                let limits = format!("{} KiB, aligned to at most {LOCAL_START}", MAX_STACK_BYTES >> 10);
                let message = format!("{} does not fit a thread's stack of {limits}", quoted(&variable.name));
                return Err(Diagnostic::error(message).at(variable.span));
            }
            self.frame.insert(identity(variable), offset as u32);
            decoded.gaps.extend(has_gap.then_some(before as u32..offset as u32));
            decoded.locals.extend(is_local.then(|| Region {
                name: variable.name.clone(),
                start: offset as u32,
                end: size as u32,
            }));
        }
        (decoded.frame_size, decoded.frame_alignment) = (size as usize, alignment as usize);
        self.frame_pointer = match function.is_kernel {
            true => self.slots.constant(LOCAL_START.into(), 2),
            false => self.slots.fresh(2),
        };
        decoded.frame_pointer = self.frame_pointer;
        if !function.is_kernel {
            decoded.parameters = signature.parameters.iter().map(|parameter| self.storage(parameter)).collect();
            decoded.results = signature.results.iter().map(|result| self.storage(result)).collect();
        }
        Ok(())
    }

    pub(super) fn find_unset(&mut self, flow: &ControlFlow, decoded: &mut Function) {
        let function = self.function;
        for register in
            live_at_edges(function, flow, |index, visit| function.body[index].for_each_register(visit)).unset
        {
            let (first, ty, name) = (self.slots.of(register), register.ty(), self.program.unset_names.len() as u32);
            let rows = first..first + rows_of(ty) * register.lanes() as usize;
            decoded.unset.extend(rows.map(|slot| (slot, ones(ty.bits()) as u32, name)));
            self.program.unset_names.push(function.registers.name(register));
        }
    }
}
