//! Integer division by a constant, as multiplication by a rounded-up reciprocal (the method of Granlund and Montgomery).

use crate::emit::emit_function;
use crate::ir::{Operand, Operation, PtxFunction, Register, RegisterDeclaration, Statement, StatementKind};
use crate::isa::op;
use crate::passes::rewrite::{constant, constant_bits};
use crate::semantics::sign_extend;
use crate::types::PtxType;

/// New registers, under names that the function does not use.
#[derive(Default)]
pub(super) struct Scratch(Vec<(u32, RegisterDeclaration)>);

impl Scratch {
    fn register(&mut self, function: &mut PtxFunction, ty: PtxType) -> Register {
        let position = self.0.iter().position(|(_, declaration)| declaration.ty == ty).unwrap_or_else(|| {
            let (text, mut name) = (emit_function(function), format!("%div{}_", ty.bits()));
            while text.contains(&name) {
                name.push('_');
            }
            let prefix = function.registers.add_prefix(&name);
            self.0.push((prefix, RegisterDeclaration { name, ty, lanes: 1, count: None }));
            self.0.len() - 1
        });
        let (prefix, declaration) = &mut self.0[position];
        let number = declaration.count.unwrap_or(0);
        declaration.count = Some(number + 1);
        function.registers.alloc_declared(*prefix, Some(number), ty, 1)
    }

    pub(super) fn declarations(self) -> impl Iterator<Item = Statement> {
        self.0.into_iter().map(|(_, declaration)| StatementKind::Registers(Box::new(declaration)).into())
    }
}

/// A source of a step: the dividend, a constant, or the result of an earlier step.
#[derive(Clone, Copy)]
enum Source {
    Dividend,
    Constant(u64),
    Step(usize),
}

use Source::{Constant, Dividend};

struct Steps {
    ty: PtxType,
    steps: Vec<(String, Vec<Source>)>,
}

impl Steps {
    fn spelled(&mut self, spelling: String, sources: &[Source]) -> Source {
        self.steps.push((spelling, sources.to_vec()));
        Source::Step(self.steps.len() - 1)
    }

    fn then(&mut self, name: &str, sources: &[Source]) -> Source {
        self.spelled(format!("{name}{}", self.ty), sources)
    }

    fn shift(&mut self, value: Source, by: u32) -> Source {
        if by == 0 { value } else { self.then("shr", &[value, Constant(by.into())]) }
    }

    /// For a divisor that is no power of two.
    fn unsigned_quotient(&mut self, divisor: u128) -> Source {
        let (bits, log) = (self.ty.bits(), divisor.ilog2());
        for extra in 0..=log {
            let scale = 1u128 << (bits + extra);
            let factor = scale.div_ceil(divisor);
            if factor * divisor - scale <= 1 << extra {
                let high = self.then("mul.hi", &[Dividend, Constant(factor as u64)]);
                return self.shift(high, extra);
            }
        }
        // The factor needs one bit more than a register has. Adding the dividend stands for it, halved not to overflow.
        let factor = (((2 << log) - divisor) << bits) / divisor + 1;
        let high = self.then("mul.hi", &[Dividend, Constant(factor as u64)]);
        let rest = self.then("sub", &[Dividend, high]);
        let half = self.shift(rest, 1);
        let sum = self.then("add", &[half, high]);
        self.shift(sum, log)
    }

    /// Rounded toward zero, for a divisor of 2 or more.
    fn signed_quotient(&mut self, divisor: u128) -> Source {
        let (bits, log) = (self.ty.bits(), divisor.ilog2());
        let sign = self.shift(Dividend, bits - 1);
        if divisor.is_power_of_two() {
            let bias = self.spelled(format!("shr.u{bits}"), &[sign, Constant((bits - log).into())]);
            let sum = self.then("add", &[Dividend, bias]);
            return self.shift(sum, log);
        }
        // The factor's top bit reads as a sign, which adding the dividend makes up for.
        let factor = (1u128 << (bits + log)) / divisor + 1;
        let high = self.then("mad.hi", &[Dividend, Constant(factor as u64), Dividend]);
        let rounded_down = self.shift(high, log);
        self.then("sub", &[rounded_down, sign])
    }
}

/// The instructions for `div` or `rem` by a constant. Only the last writes the destination, and only it is guarded.
pub(super) fn expand(
    operation: &Operation,
    function: &mut PtxFunction,
    scratch: &mut Scratch,
) -> Option<Vec<Operation>> {
    let (family, ty) = (operation.opcode().mnemonic(), operation.opcode().ty());
    let [destination, dividend @ Operand::Register(_), divisor] = operation.operands() else { return None };
    let divisor = constant_bits(divisor, ty).filter(|_| matches!(family, op::DIV | op::REM) && ty.is_integer())?;
    let divisor = if ty.is_signed() { i128::from(sign_extend(divisor, ty.bits())) } else { divisor.into() };
    let (magnitude, mut steps) = (divisor.unsigned_abs(), Steps { ty, steps: Vec::new() });
    let quotient = match (magnitude, ty.is_signed()) {
        (0 | 1, _) => return None,
        (_, true) => steps.signed_quotient(magnitude),
        (_, false) => steps.unsigned_quotient(Some(magnitude).filter(|it| !it.is_power_of_two())?),
    };
    if family == op::REM {
        steps.then("mad.lo", &[quotient, Constant(magnitude.wrapping_neg() as u64), Dividend]);
    } else if divisor < 0 {
        steps.then("neg", &[quotient]);
    }
    let last = steps.steps.len() - 1;
    let mut results: Vec<Operand> = (0..last).map(|_| scratch.register(function, ty.untyped()).into()).collect();
    results.push(destination.clone());
    let build = |(number, (spelling, sources)): (usize, &(String, Vec<Source>))| {
        let operand = |source: &Source| match *source {
            Dividend => Some(dividend.clone()),
            Constant(bits) => constant(ty, bits),
            Source::Step(earlier) => Some(results[earlier].clone()),
        };
        let operands = [Source::Step(number)].iter().chain(sources).map(operand).collect::<Option<_>>()?;
        Some(Operation::new(spelling, operands).ok()?.guarded(operation.guard().filter(|_| number == last)))
    };
    steps.steps.iter().enumerate().map(build).collect()
}
