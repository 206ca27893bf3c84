//! Instructions and their operands.

use super::Printer;
use super::output::Short;
use crate::ir::{AddressBase, Guard, ImmValue, Label, Operand, Operation, PtxType, Register};

/// How the names of the allocator's registers start, by their type.
const PREFIXES: [Short; PtxType::ALL.len()] = {
    let (mut prefixes, mut ty) = ([Short::new(""); PtxType::ALL.len()], 0);
    while ty < prefixes.len() {
        prefixes[ty] = Short::new(Register::prefix_for(PtxType::ALL[ty]));
        ty += 1;
    }
    prefixes
};

impl Printer<'_> {
    #[inline]
    pub(super) fn operation(&mut self, operation: &Operation) -> &mut Self {
        self.zero_offsets = operation.zero_offsets;
        self.instruction(operation.guard(), operation.opcode().name(), operation.operands())
    }

    pub(super) fn instruction(&mut self, guard: Option<Guard>, spelling: &str, operands: &[Operand]) -> &mut Self {
        if let Some(guard) = guard {
            self.put(if guard.negated { "@!" } else { "@" }).register(guard.predicate).put(" ");
        }
        self.put(spelling);
        let mut separator = const { Short::new(" ") };
        for operand in operands {
            self.put_short(std::mem::replace(&mut separator, const { Short::new(", ") }));
            match operand {
                Operand::Register(register) => _ = self.register(*register),
                other => self.operand(other),
            }
            self.zero_offsets >>= 1;
        }
        self.put(";")
    }

    #[inline(always)]
    pub(super) fn register(&mut self, register: Register) -> &mut Self {
        match register.number().and_then(|number| u16::try_from(number).ok()).filter(|_| !register.is_declared()) {
            Some(number) => self.put_short(PREFIXES[register.ty() as usize].then(Short::digits(number))),
            None => self.any_register(register),
        }
    }

    #[inline(never)]
    fn any_register(&mut self, register: Register) -> &mut Self {
        match (self.function.and_then(|function| function.registers.declared_prefix(register)), register.number()) {
            (Some(name), None) => self.put(name),
            (Some(prefix), Some(number)) => self.put(prefix).number(number),
            (None, _) => self.show(register),
        }
    }

    pub(super) fn label(&mut self, label: Label) -> &mut Self {
        match self.function.and_then(|function| function.label_name(label)) {
            Some(name) => self.text(name),
            None => self.put("$L").number(label.index()),
        }
    }

    pub(super) fn offset(&mut self, offset: i64) -> &mut Self {
        if offset == 0 { self } else { self.put("+").number(offset) }
    }

    pub(super) fn immediate(&mut self, value: ImmValue) -> &mut Self {
        self.has_printed_float |= value.integer().is_none();
        match value {
            // Large unsigned constants are masks far more often than sizes.
            ImmValue::U32(value @ 0x0100_0000..) => self.show(format_args!("{value:#x}")),
            ImmValue::U64(value @ 0x0100_0000..) => self.show(format_args!("{value:#x}")),
            ImmValue::S64(i64::MIN) => self.put("0x8000000000000000"),
            ImmValue::F32(value) => self.show(format_args!("0f{:08X}", value.to_bits())),
            ImmValue::F64(value) => self.show(format_args!("0d{:016X}", value.to_bits())),
            integer => self.number(integer.integer().unwrap_or_default()),
        }
    }

    fn close_address(&mut self, offset: i64) -> &mut Self {
        if offset == 0 && self.zero_offsets & 1 == 1 { self.put("+0]") } else { self.put("]") }
    }

    fn operand(&mut self, operand: &Operand) {
        match operand {
            Operand::Register(register) => self.register(*register),
            Operand::Immediate(value) => self.immediate(*value),
            Operand::Special(special) => match special.fixed_name() {
                Some(name) => self.put(name),
                None => self.show(special),
            },
            Operand::Variable(variable, offset) => self.text(&variable.name).offset(*offset),
            Operand::Function(name) => self.text(name),
            Operand::Label(label) => self.label(*label),
            Operand::Address(address) => match &address.base {
                AddressBase::Register(register) => self.put("[").register(*register).offset(address.offset),
                AddressBase::Variable(variable) => self.put("[").text(&variable.name).offset(address.offset),
                AddressBase::Absolute => self.put("[").number(address.offset),
            }
            .close_address(address.offset),
            Operand::Unified(address) => {
                self.operand(address);
                self.put(".unified")
            }
            Operand::Vector(elements) => self.put("{").joined(elements, Self::operand).put("}"),
            Operand::Coordinates(parts) => self.put("[").joined(parts, Self::operand).put("]"),
            Operand::List(items) => self.put("(").joined(items, Self::operand).put(")"),
            Operand::Pair(pair) => {
                self.operand(&pair[0]);
                self.put("|").operand(&pair[1]);
                self
            }
            Operand::Sink => self.put("_"),
            Operand::Not(register) => self.put("!").register(*register),
            Operand::Negated(inner) => {
                self.put("-").operand(inner);
                self
            }
            Operand::Part(register, selector) => self.register(*register).put(".").put(selector.as_str()),
            Operand::Sum(register, offset) => self.register(*register).put("+").number(*offset),
        };
    }
}
