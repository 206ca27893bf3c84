//! The registers that only ever hold one integer, as those do into which compilers put an `asm` operand.

use rustc_hash::FxHashMap;

use crate::ir::{Operand, PtxFunction, Register};
use crate::isa::{Direction, op};

#[derive(Default)]
pub(crate) struct Constants(FxHashMap<Register, Option<i64>>);

impl Constants {
    pub(crate) fn of(function: &PtxFunction) -> Self {
        let mut all = Self::default();
        for operation in function.operations() {
            let source = operation.operands().get(1).filter(|_| operation.opcode().is(op::MOV));
            let value = source.and_then(Operand::integer);
            operation.for_each_register(|register, direction| {
                if direction != Direction::Read {
                    all.0
                        .entry(register)
                        .and_modify(|known| *known = value.filter(|_| *known == value))
                        .or_insert(value);
                }
            });
        }
        all
    }

    pub(crate) fn value(&self, operand: &Operand) -> Option<i64> {
        operand.integer().or_else(|| *self.0.get(&operand.register()?)?)
    }
}
