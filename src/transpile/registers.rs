//! Which registers the builder can make by itself, as the results of `ptx` and `ptx_array`.

use crate::ir::{Address, AddressBase, Operand, Operation, PtxFunction, PtxType, Register, RegisterAllocator};
use crate::isa::{self, Direction, OperandSpec, op};

fn results(specs: &[OperandSpec]) -> &[OperandSpec] {
    &specs[..specs.iter().take_while(|spec| spec.direction() == Direction::Write).count()]
}

/// The registers that `ptx` or `ptx_array` would make for this instruction, and their type.
pub(super) fn made_by(operation: &Operation) -> Option<(Vec<Register>, PtxType)> {
    // The builder takes the results of the first form with this spelling.
    let first = isa::instruction_forms(operation.opcode().name()).ok()?[0];
    let ([spec], [assumed]) = (results(operation.opcode().operands()), results(first.operands())) else { return None };
    let written = &operation.operands()[0];
    let registers: Vec<Register> = written.elements().iter().map(Operand::register).collect::<Option<_>>()?;
    let is_same = (spec.ty(), spec.count(), spec.kind()) == (assumed.ty(), assumed.count(), isa::OperandKind::Value)
        && registers.len() == spec.count().unwrap_or(1) as usize
        && registers.iter().all(|register| register.lanes() == 1 && register.ty().bits() == spec.ty().bits());
    (is_same && !spec.is_pair() && operation.guard().is_none()).then_some((registers, spec.ty()))
}

/// For each register, whether its first appearance can make it: the type that it gets there must suit all its uses.
pub(super) fn inferred(function: &PtxFunction) -> Vec<bool> {
    let mut stand_ins: Vec<Option<Register>> = vec![None; function.registers.len()];
    let (mut seen, mut allocator) = (vec![false; stand_ins.len()], RegisterAllocator::new());
    for operation in function.operations() {
        let made = made_by(operation).filter(|(registers, _)| registers.iter().all(|register| !seen[register.index()]));
        let mut repeated = false;
        operation.for_each_register(|register, _| {
            let is_made = made.as_ref().is_some_and(|(registers, _)| registers.contains(&register));
            repeated |= std::mem::replace(&mut seen[register.index()], true) && is_made;
        });
        if let Some((registers, ty)) = made.filter(|_| !repeated) {
            registers.iter().for_each(|register| stand_ins[register.index()] = Some(allocator.alloc(ty)));
        }
    }
    // A declared type fits wherever an inferred one did, so going back to it breaks no earlier instruction.
    for operation in function.operations() {
        let operands = operation.operands().iter().map(|operand| substituted(operand, &stand_ins)).collect();
        if Operation::choose(&[operation.opcode()], operands).is_err() || operation.opcode().is(op::CALL) {
            operation.for_each_register(|register, _| stand_ins[register.index()] = None);
        }
    }
    stand_ins.iter().map(Option::is_some).collect()
}

fn substituted(operand: &Operand, stand_ins: &[Option<Register>]) -> Operand {
    let swap = |register: &Register| stand_ins[register.index()].unwrap_or(*register);
    let all = |operands: &[Operand]| operands.iter().map(|inner| substituted(inner, stand_ins)).collect();
    match operand {
        Operand::Register(register) => swap(register).into(),
        Operand::Part(register, selector) => Operand::Part(swap(register), *selector),
        Operand::Sum(register, offset) => Operand::Sum(swap(register), *offset),
        Operand::Address(Address { base: AddressBase::Register(base), offset }) => {
            Operand::address(swap(base), *offset)
        }
        Operand::Vector(elements) => Operand::Vector(all(elements)),
        Operand::Coordinates(parts) => Operand::Coordinates(all(parts)),
        Operand::Pair(pair) => Operand::pair(substituted(&pair[0], stand_ins), substituted(&pair[1], stand_ins)),
        Operand::Unified(inner) => Operand::Unified(Box::new(substituted(inner, stand_ins))),
        Operand::Negated(inner) => Operand::Negated(Box::new(substituted(inner, stand_ins))),
        other => other.clone(),
    }
}
