//! Which of a kernel's parameters its addresses count from.
//!
//! A pointer stays one through moves, sums and masks. Whatever is multiplied or shifted is an index.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Address, AddressBase, MemorySpace, Operand, Operation, Parameter, PtxFunction, Register, Variable};
use crate::isa::{Access, OperandKind, OperandSpec, op};

/// What an address may count from.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Root<'a> {
    /// A parameter of the kernel by its place, and an offset in that.
    Parameter(usize, u32),
    Variable(&'a Arc<Variable>),
    /// What this instruction reads from memory or puts together.
    Unknown(&'a Operation),
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Register(Register),
    Root(Root<'a>),
}

pub(crate) struct Pointers<'a>(FxHashMap<Register, Vec<Source<'a>>>);

/// The parameter of `kernel` that an instruction reads, by its place, and the offset in that.
pub(crate) fn parameter_read(kernel: &PtxFunction, operation: &Operation) -> Option<(usize, u32)> {
    let address = operation.operands().get(1).filter(|_| kernel.is_kernel && operation.opcode().is(op::LD))?;
    let Address { base: AddressBase::Variable(read), offset } = address.as_address()? else { return None };
    let is_it = |parameter: &Parameter| matches!(parameter, Parameter::Variable(it) if Arc::ptr_eq(it, read));
    Some((kernel.signature.parameters.iter().position(is_it)?, u32::try_from(*offset).ok()?))
}

/// The operands by which an instruction may reach global memory, each with whether it may write there.
pub(crate) fn global_addresses(operation: &Operation) -> impl Iterator<Item = (&Operand, bool)> {
    let reaches = |spec: &OperandSpec| {
        matches!(spec.kind(), OperandKind::Address | OperandKind::Coordinates)
            && matches!(spec.space(), MemorySpace::Global | MemorySpace::Generic)
    };
    let described = operation.described().enumerate().filter(move |(_, (spec, _))| reaches(spec));
    // Destinations come first.
    described.map(|(place, (spec, operand))| (operand, spec.access().map_or(place == 0, |it| it != Access::Load)))
}

fn source_of(operand: &Operand) -> Option<Source<'_>> {
    let register = operand.leaf_register().map(Source::Register);
    register.or_else(|| Some(Source::Root(Root::Variable(operand.leaf_variable()?))))
}

impl<'a> Pointers<'a> {
    pub(crate) fn new(function: &'a PtxFunction) -> Self {
        let mut sources: FxHashMap<Register, Vec<Source>> = FxHashMap::default();
        for operation in function.operations() {
            let (opcode, Some((results, inputs))) = (operation.opcode(), operation.operands().split_first()) else {
                continue;
            };
            let passed = match opcode.mnemonic() {
                op::MOV if inputs.iter().any(|input| matches!(input, Operand::Vector(_))) => None,
                op::MOV | op::CVTA | op::ADD | op::SELP | op::AND | op::OR | op::XOR | op::CVT => Some(inputs),
                op::SUB => inputs.get(..1),
                op::MAD => inputs.get(2..),
                op::LD | op::LDU | op::ATOM | op::CALL => None,
                _ => continue,
            };
            for (index, result) in (0..).zip(results.elements()) {
                let Some(result) = result.register().filter(|register| register.ty().bits() == 64) else { continue };
                let list = sources.entry(result).or_default();
                match (passed, parameter_read(function, operation)) {
                    (Some(inputs), _) => list.extend(inputs.iter().filter_map(source_of)),
                    _ if opcode.ty().bits() < 64 && !opcode.is(op::CALL) => {}
                    (_, Some((place, offset))) => list.push(Source::Root(Root::Parameter(place, offset + 8 * index))),
                    _ => list.push(Source::Root(Root::Unknown(operation))),
                }
            }
        }
        Self(sources)
    }

    /// All that any of these addresses may count from.
    pub(crate) fn roots(&self, addresses: impl IntoIterator<Item = &'a Operand>) -> Vec<Root<'a>> {
        let mut pending: Vec<_> = addresses.into_iter().filter_map(|it| source_of(it.elements().first()?)).collect();
        let (mut seen, mut roots) = (FxHashSet::default(), Vec::new());
        while let Some(source) = pending.pop() {
            match source {
                Source::Root(root) => roots.push(root),
                Source::Register(it) if seen.insert(it) => pending.extend(self.0.get(&it).into_iter().flatten()),
                Source::Register(_) => {}
            }
        }
        roots
    }
}
