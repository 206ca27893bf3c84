//! The operands of an instruction.

use std::sync::Arc;

use super::{Register, SpecialReg, Variable};
use crate::types::PtxType;

/// A constant.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum ImmValue {
    /// An unsigned 32-bit integer.
    U32(u32),
    /// An unsigned 64-bit integer.
    U64(u64),
    /// A signed 32-bit integer.
    S32(i32),
    /// A signed 64-bit integer.
    S64(i64),
    /// A float written `0f...`.
    F32(f32),
    /// A float written `0d...` or in decimal.
    F64(f64),
}

impl ImmValue {
    /// Its value if it is an integer. Those above `i64::MAX` wrap.
    pub const fn integer(self) -> Option<i64> {
        match self {
            Self::U32(value) => Some(value as i64),
            Self::U64(value) => Some(value as i64),
            Self::S32(value) => Some(value as i64),
            Self::S64(value) => Some(value),
            Self::F32(_) | Self::F64(_) => None,
        }
    }

    /// Its bits as an operand of type `ty`: integers are cut to size, and floats take that type's precision.
    pub fn bits_as(self, ty: PtxType) -> u64 {
        match self {
            Self::F32(value) if ty.bits() == 64 => f64::from(value).to_bits(),
            Self::F32(value) => value.to_bits().into(),
            Self::F64(value) if ty.bits() == 64 => value.to_bits(),
            Self::F64(value) => (value as f32).to_bits().into(),
            _ if ty == PtxType::Pred => u64::from(self.integer() != Some(0)),
            _ => self.integer().unwrap_or(0) as u64 & (u64::MAX >> (64 - ty.bits().min(64))),
        }
    }
}

/// A branch target, or the name of a list of targets or of a prototype. Its function knows its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) u32);

impl Label {
    /// Its place among its function's labels.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What follows the dot in `%v.x` or `%r1.b2`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Selector([u8; 5]);

impl Selector {
    /// The selector with this text, if it is short enough to be one.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; 5];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(Self(bytes))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }

    /// The element of a vector register that it names.
    pub fn component(self) -> Option<u32> {
        ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|name| *name == self.as_str()).map(|at| at as u32 % 4)
    }
}

/// What an address counts from.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum AddressBase {
    /// The value of a register.
    Register(Register),
    /// The address of a variable.
    Variable(Arc<Variable>),
    /// Zero.
    Absolute,
}

/// `[base + offset]`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Address {
    /// What it counts from.
    pub base: AddressBase,
    /// Bytes added to the base.
    pub offset: i64,
}

/// An operand as it is written.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Operand {
    /// `%r1`
    Register(Register),
    /// `4`, `0f3F800000`
    Immediate(ImmValue),
    /// `%tid.x`
    Special(SpecialReg),
    /// The address of a variable, plus some bytes.
    Variable(Arc<Variable>, i64),
    /// The name of a function.
    Function(Arc<str>),
    /// A label.
    Label(Label),
    /// `[%rd1+8]`
    Address(Address),
    /// `[%rd1].unified`
    Unified(Box<Operand>),
    /// `{%f0, %f1}`
    Vector(Vec<Operand>),
    /// `[%rd1, {%r1, %r2}]`: a texture, a surface or a tensor map, and coordinates.
    Coordinates(Vec<Operand>),
    /// `(a, b)` in a call.
    List(Vec<Operand>),
    /// `%r0|%p0`
    Pair(Box<[Operand; 2]>),
    /// `_`, a result that is thrown away.
    Sink,
    /// `!%p1`
    Not(Register),
    /// `-%r1`, in `vmad`.
    Negated(Box<Operand>),
    /// `%v.x`, `%r1.b2`
    Part(Register, Selector),
    /// `%r1+4`
    Sum(Register, i32),
}

impl Operand {
    /// `[base+offset]`.
    pub fn address(base: Register, offset: i64) -> Self {
        Self::Address(Address { base: AddressBase::Register(base), offset })
    }

    /// `[variable+offset]`.
    pub fn address_of(variable: &Arc<Variable>, offset: i64) -> Self {
        Self::Address(Address { base: AddressBase::Variable(Arc::clone(variable)), offset })
    }

    /// `[offset]`, which only local memory has.
    pub fn absolute(offset: i64) -> Self {
        Self::Address(Address { base: AddressBase::Absolute, offset })
    }

    /// `{a, b, ...}`.
    pub fn vector<T: Into<Self>>(elements: impl IntoIterator<Item = T>) -> Self {
        Self::Vector(elements.into_iter().map(Into::into).collect())
    }

    /// `value|predicate`.
    pub fn pair(value: impl Into<Self>, predicate: impl Into<Self>) -> Self {
        Self::Pair(Box::new([value.into(), predicate.into()]))
    }

    /// The register, if it is just that.
    pub fn register(&self) -> Option<Register> {
        if let Self::Register(register) = self { Some(*register) } else { None }
    }

    /// The value, if it is an integer constant.
    pub fn integer(&self) -> Option<i64> {
        if let Self::Immediate(value) = self { value.integer() } else { None }
    }

    /// The address, if it is one.
    pub fn as_address(&self) -> Option<&Address> {
        match self {
            Self::Address(address) => Some(address),
            Self::Unified(inner) => inner.as_address(),
            _ => None,
        }
    }

    /// The elements of a vector, a list or a pair; for anything else, the operand itself.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::Vector(elements) | Self::List(elements) | Self::Coordinates(elements) => elements,
            Self::Pair(pair) => pair.as_slice(),
            _ => std::slice::from_ref(self),
        }
    }

    /// Visits every operand within this one that has no parts.
    pub fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::Vector(_) | Self::List(_) | Self::Coordinates(_) | Self::Pair(_) => {
                for element in self.elements() {
                    if matches!(element, Self::Register(_)) { visit(element) } else { element.for_each_leaf(visit) }
                }
            }
            Self::Unified(inner) | Self::Negated(inner) => inner.for_each_leaf(visit),
            _ => visit(self),
        }
    }

    /// The register that a leaf names.
    pub(crate) fn leaf_register(&self) -> Option<Register> {
        match self {
            Self::Register(register) | Self::Not(register) | Self::Part(register, _) | Self::Sum(register, _) => {
                Some(*register)
            }
            Self::Address(Address { base: AddressBase::Register(register), .. }) => Some(*register),
            _ => None,
        }
    }

    /// The variable that a leaf names.
    pub(crate) fn leaf_variable(&self) -> Option<&Arc<Variable>> {
        match self {
            Self::Variable(variable, _) | Self::Address(Address { base: AddressBase::Variable(variable), .. }) => {
                Some(variable)
            }
            _ => None,
        }
    }
}

macro_rules! operands_from {
    ($($source:ty => $make:expr;)+) => {$(
        impl From<$source> for Operand {
            fn from(value: $source) -> Self {
                $make(value)
            }
        }
    )+};
}

operands_from! {
    Register => Operand::Register;
    ImmValue => Operand::Immediate;
    SpecialReg => Operand::Special;
    Address => Operand::Address;
    &Register => |register: &Register| Operand::Register(*register);
    &Arc<Variable> => |variable| Operand::Variable(Arc::clone(variable), 0);
    &[Register] => Operand::vector;
    Vec<Register> => Operand::vector;
    u32 => |value| Operand::Immediate(ImmValue::U32(value));
    u64 => |value| Operand::Immediate(ImmValue::U64(value));
    i32 => |value| Operand::Immediate(ImmValue::S32(value));
    i64 => |value| Operand::Immediate(ImmValue::S64(value));
    f32 => |value| Operand::Immediate(ImmValue::F32(value));
    f64 => |value| Operand::Immediate(ImmValue::F64(value));
    bool => |value| Operand::Immediate(ImmValue::U32(u32::from(value)));
}

impl<const N: usize> From<[Register; N]> for Operand {
    fn from(registers: [Register; N]) -> Self {
        Self::vector(registers)
    }
}

/// What can stand where an instruction takes an address: a register that holds one, a variable, a
/// [`Pointer`](crate::builder::Pointer), or an operand such as `addr(base, 16)`.
pub trait IntoAddress {
    /// The operand in brackets.
    fn into_address(self) -> Operand;
}

impl IntoAddress for Operand {
    fn into_address(self) -> Operand {
        match self {
            Self::Register(register) => Self::address(register, 0),
            Self::Variable(variable, offset) => Self::address_of(&variable, offset),
            other => other,
        }
    }
}

macro_rules! addresses_from {
    ($($source:ty),+) => {$(
        impl IntoAddress for $source {
            fn into_address(self) -> Operand {
                Operand::from(self).into_address()
            }
        }
    )+};
}

addresses_from!(Register, &Register, &Arc<Variable>);
