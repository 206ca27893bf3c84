//! Constant folding and propagation.
//!
//! A register that is written once keeps its constant everywhere. Others keep theirs into a block when all ways there
//! agree, and lose it at the head of a loop.

use rustc_hash::FxHashMap;

use crate::ir::{
    ControlFlow, DirectiveKind, Operand, Operation, Parameter, PtxFunction, Register, SpecialReg, StatementKind,
};
use crate::isa::{Direction, Effect, Modifier, Opcode, op};
use crate::passes::rewrite::{constant, constant_bits, is_understood, move_instead, move_type};
use crate::semantics::{Format, Scalar, ones, sign_extend};
use crate::types::{MemorySpace, PtxType, TypeClass};

/// More constants than this are forgotten at the end of a block, which keeps the time linear.
const MOST_CARRIED: usize = 256;

type Constants = FxHashMap<Register, u64>;

/// Replaces instructions whose sources are constant by `mov`, puts constants in place of the registers that hold them,
/// and settles guards and selections with a constant predicate. Returns the number of instructions that changed.
///
/// It leaves alone what a GPU may compute differently: approximations, arithmetic with a NaN, and division by zero.
pub fn fold_constants(function: &mut PtxFunction) -> usize {
    if !is_understood(function) {
        return 0;
    }
    let (flow, mut folder) = (ControlFlow::new(function), Folder::new(function));
    let order = flow.reverse_postorder();
    let mut is_reachable = vec![false; flow.blocks.len()];
    order.iter().for_each(|&block| is_reachable[block] = true);
    let mut at_end = vec![Constants::default(); flow.blocks.len()];
    let (mut never_runs, mut changes) = (vec![false; function.body.len()], 0);
    for number in order {
        let block = &flow.blocks[number];
        // A block that has not had its turn knows no constants, which is what a loop's head needs.
        let mut ways_in = block.predecessors.iter().filter(|&&before| is_reachable[before]).map(|&it| &at_end[it]);
        folder.changing = ways_in.next().filter(|_| number > 0).cloned().unwrap_or_default();
        ways_in.for_each(|other| folder.changing.retain(|register, bits| other.get(register) == Some(bits)));
        for index in block.statements.clone() {
            let StatementKind::Operation(operation) = &mut function.body[index].kind else { continue };
            let folded = folder.step(operation);
            changes += usize::from(folded.as_ref().is_none_or(|folded| differs(folded, operation)));
            match folded {
                Some(folded) => *operation = folded,
                None => never_runs[index] = true,
            }
        }
        if folder.changing.len() <= MOST_CARRIED {
            at_end[number] = std::mem::take(&mut folder.changing);
        }
    }
    let mut never_runs = never_runs.into_iter();
    function.body.retain(|_| never_runs.next() == Some(false));
    changes
}

/// Constants are never changed, only put in, and a NaN among them would not equal itself.
fn differs(new: &Operation, old: &Operation) -> bool {
    let constants = |it: &Operation| it.operands().iter().filter(|it| matches!(it, Operand::Immediate(_))).count();
    (new.opcode(), new.guard(), constants(new)) != (old.opcode(), old.guard(), constants(old))
}

struct Folder {
    writes: Vec<u32>,
    /// The constants of registers that are written once.
    settled: Constants,
    /// Those of the others, at the present statement.
    changing: Constants,
    block: Option<[u32; 3]>,
    scalars: FxHashMap<Opcode, Option<Scalar>>,
}

impl Folder {
    fn new(function: &PtxFunction) -> Self {
        let mut writes = vec![0; function.registers.len()];
        for parameter in &function.signature.parameters {
            if let Parameter::Register(register) = parameter {
                writes[register.index()] = 1;
            }
        }
        for operation in function.operations() {
            operation.for_each_register(|register, way| writes[register.index()] += u32::from(way != Direction::Read));
        }
        let block = function.extents(DirectiveKind::RequiredThreads);
        Self { writes, settled: Constants::default(), changing: Constants::default(), block, scalars: <_>::default() }
    }

    fn scalar(&mut self, opcode: Opcode) -> Option<&Scalar> {
        self.scalars.entry(opcode).or_insert_with(|| Scalar::of(opcode)).as_ref()
    }

    fn held(&self, register: Register) -> Option<u64> {
        self.settled.get(&register).or_else(|| self.changing.get(&register)).copied()
    }

    fn value(&self, operand: &Operand, ty: PtxType) -> Option<u64> {
        match operand {
            Operand::Register(register) => self.held(*register),
            Operand::Not(register) => self.held(*register).map(|bit| bit ^ 1),
            Operand::Special(special) => {
                let axis = SpecialReg::Ntid.components()?.iter().position(|extent| extent == special)?;
                self.block?.get(axis).map(|&extent| extent.into())
            }
            _ => constant_bits(operand, ty),
        }
    }

    /// What the instruction becomes, or `None` if it never runs. Notes what it writes.
    fn step(&mut self, operation: &Operation) -> Option<Operation> {
        let mut operation = operation.clone();
        if let Some(runs) = operation.guard().and_then(|it| Some((self.held(it.predicate)? == 1) != it.negated)) {
            operation = runs.then(|| operation.guarded(None))?;
        }
        operation = self.selected(&operation).unwrap_or(operation);
        let result = self.result(&operation);
        let folded = result.and_then(|(_, bits)| {
            let is_done = operation.opcode().is(op::MOV) && matches!(operation.operands()[1], Operand::Immediate(_));
            let source = constant(move_type(operation.opcode().operands()[0].ty()), bits).filter(|_| !is_done);
            move_instead(&operation, source?)
        });
        let operation = folded.unwrap_or_else(|| self.with_constants(operation));
        operation.for_each_register(|register, direction| {
            if direction != Direction::Read {
                self.changing.remove(&register);
            }
        });
        if let Some((register, bits)) = result.filter(|_| operation.guard().is_none()) {
            if self.writes[register.index()] == 1 { &mut self.settled } else { &mut self.changing }
                .insert(register, bits);
        }
        Some(operation)
    }

    fn selected(&self, operation: &Operation) -> Option<Operation> {
        let [_, a, b, predicate] = operation.operands() else { return None };
        let holds = self.value(predicate, PtxType::Pred).filter(|_| operation.opcode().is(op::SELP))?;
        move_instead(operation, if holds == 1 { a } else { b }.clone())
    }

    fn result(&mut self, operation: &Operation) -> Option<(Register, u64)> {
        let (opcode, mut operands) = (operation.opcode(), operation.described());
        let (result, destination) = operands.next().filter(|(spec, _)| spec.direction() == Direction::Write)?;
        let register = destination.register().filter(|it| it.lanes() == 1 && it.ty().bits() == result.ty().bits())?;
        let sources: Vec<u64> = operands.map(|(spec, it)| self.value(it, spec.ty())).collect::<Option<_>>()?;
        let bits = self.scalar(opcode)?.eval(&sources);
        is_certain(opcode, bits, &sources).then_some((register, bits))
    }

    /// Only scalar arithmetic and stores get constants; tensor, asynchronous and call operands stay in their registers.
    fn with_constants(&mut self, mut operation: Operation) -> Operation {
        let opcode = operation.opcode();
        let is_store = opcode.is(op::ST) && opcode.space() != MemorySpace::Param;
        if self.scalar(opcode).is_none() && opcode.effect() != Effect::Carry && !is_store {
            return operation;
        }
        for (position, spec) in opcode.operands().iter().enumerate() {
            let held = operation.operands()[position].register().and_then(|register| self.held(register));
            let may_be_constant = spec.direction() == Direction::Read && spec.ty() != PtxType::Pred;
            // What ptxas's own folding makes of these need not be what the hardware does.
            let stays = opcode.is_any(&[op::CVT, op::CVT_PACK, op::CVTA])
                || (is_division(opcode) && position == 2 && held == Some(0));
            if let Some(constant) = held.filter(|_| may_be_constant && !stays).and_then(|it| constant(spec.ty(), it)) {
                operation.replace_operand(position, constant);
            }
        }
        operation
    }
}

fn is_division(opcode: Opcode) -> bool {
    opcode.is_any(&[op::DIV, op::REM]) && opcode.ty().is_integer()
}

/// Whether every GPU gives just these bits.
fn is_certain(opcode: Opcode, result: u64, sources: &[u64]) -> bool {
    let is_plain = |ty: PtxType, bits: u64| match (ty, ty.class()) {
        (PtxType::F16 | PtxType::BF16 | PtxType::F32 | PtxType::F64, _) => {
            Format::of(ty).is_some_and(|format| !format.is_nan(bits & ones(ty.bits())))
        }
        (_, class) => matches!(class, TypeClass::Predicate | TypeClass::Bits | TypeClass::Signed | TypeClass::Unsigned),
    };
    match sources {
        _ if opcode.uses_any(&[Modifier::Approx, Modifier::Full, Modifier::Rs]) => false,
        // The one quotient that overflows is as unspecified as that by zero.
        &[dividend, divisor] if is_division(opcode) => {
            let [dividend, divisor] = [dividend, divisor].map(|bits| sign_extend(bits, opcode.ty().bits()));
            divisor != 0 && (dividend, divisor) != (-1 << (opcode.ty().bits() - 1), -1)
        }
        _ => {
            opcode.operands().iter().zip([result].iter().chain(sources)).all(|(spec, &bits)| is_plain(spec.ty(), bits))
        }
    }
}
