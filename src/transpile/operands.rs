//! Operands as Rust expressions.

use super::body::Body;
use crate::ir::{AddressBase, ImmValue, Operand};

/// The longest tuple that the builder takes as operands.
const LONGEST_TUPLE: usize = 12;

fn constant(value: ImmValue) -> String {
    match (value, value.integer()) {
        (ImmValue::F32(value), _) if value.is_finite() => format!("{value:?}_f32"),
        (ImmValue::F32(value), _) => format!("f32::from_bits({:#x})", value.to_bits()),
        (ImmValue::F64(value), _) if value.is_finite() => format!("{value:?}_f64"),
        (ImmValue::F64(value), _) => format!("f64::from_bits({:#x})", value.to_bits()),
        (_, Some(value)) if i32::try_from(value).is_ok() => value.to_string(),
        (_, Some(value)) if u32::try_from(value).is_ok() => format!("{value:#x}_u32"),
        (ImmValue::U64(value), _) => format!("{value:#x}_u64"),
        (_, value) => format!("{}_i64", value.unwrap_or_default()),
    }
}

impl Body<'_> {
    /// The operands as one argument of `emit` or `ptx`.
    pub(super) fn operand_list(&mut self, operands: &[Operand]) -> String {
        match operands {
            [single] => format!("[{}]", self.operand(single)),
            _ if operands.len() > LONGEST_TUPLE => self.converted(operands),
            _ => format!("({})", operands.iter().map(|operand| self.operand(operand)).collect::<Vec<_>>().join(", ")),
        }
    }

    /// A `Vec<Operand>`.
    fn converted(&mut self, operands: &[Operand]) -> String {
        let items: Vec<_> = operands.iter().map(|operand| self.as_operand(operand)).collect();
        format!("vec![{}]", items.join(", "))
    }

    fn as_operand(&mut self, operand: &Operand) -> String {
        let text = self.operand(operand);
        if text.starts_with("Operand::") || text == "SINK" { text } else { format!("Operand::from({text})") }
    }

    /// Anything that converts to an `Operand`. What it names is declared first, if need be.
    fn operand(&mut self, operand: &Operand) -> String {
        match operand {
            Operand::Register(register) => self.register(*register),
            Operand::Immediate(value) => constant(*value),
            Operand::Special(special) => format!("SpecialReg::{special:?}"),
            Operand::Variable(variable, 0) => format!("&{}", self.variable(variable)),
            Operand::Variable(variable, offset) => {
                format!("Operand::Variable({}.clone(), {offset})", self.variable(variable))
            }
            Operand::Function(name) => format!("Operand::Function({name:?}.into())"),
            Operand::Label(label) => self.label_operand(*label),
            Operand::Address(address) => match &address.base {
                AddressBase::Register(base) => format!("addr({}, {})", self.register(*base), address.offset),
                AddressBase::Variable(base) => {
                    format!("Operand::address_of(&{}, {})", self.variable(base), address.offset)
                }
                AddressBase::Absolute => format!("Operand::absolute({})", address.offset),
            },
            Operand::Vector(elements) if elements.iter().all(|element| element.register().is_some()) => {
                format!("[{}]", elements.iter().map(|element| self.operand(element)).collect::<Vec<_>>().join(", "))
            }
            Operand::Vector(elements) => format!("Operand::Vector({})", self.converted(elements)),
            Operand::Coordinates(parts) => format!("Operand::Coordinates({})", self.converted(parts)),
            Operand::List(items) => format!("Operand::List({})", self.converted(items)),
            Operand::Pair(pair) => format!("Operand::pair({}, {})", self.operand(&pair[0]), self.operand(&pair[1])),
            Operand::Sink => "SINK".to_owned(),
            Operand::Not(register) => format!("Operand::Not({})", self.register(*register)),
            Operand::Unified(inner) => format!("Operand::Unified(Box::new({}))", self.as_operand(inner)),
            Operand::Negated(inner) => format!("Operand::Negated(Box::new({}))", self.as_operand(inner)),
            Operand::Part(register, selector) => {
                format!("Operand::Part({}, Selector::new({:?}).unwrap())", self.register(*register), selector.as_str())
            }
            Operand::Sum(register, offset) => format!("Operand::Sum({}, {offset})", self.register(*register)),
        }
    }
}
