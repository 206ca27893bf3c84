//! The ways to hand spellings and operands to the builder.

use crate::ir::{Operand, Register};

/// `_`: a result that is thrown away.
pub const SINK: Operand = Operand::Sink;

/// `[base+offset]`.
pub fn addr(base: Register, offset: i64) -> Operand {
    Operand::address(base, offset)
}

/// An instruction's name and modifiers: `"add.f32"`, or parts such as `["add", ty.name()]`. Empty parts are skipped.
pub trait Spelling {
    /// The parts, which dots join.
    fn parts(&self) -> &[&str];
}

impl Spelling for &str {
    fn parts(&self) -> &[&str] {
        std::slice::from_ref(self)
    }
}

impl Spelling for &[&str] {
    fn parts(&self) -> &[&str] {
        self
    }
}

impl<const N: usize> Spelling for [&str; N] {
    fn parts(&self) -> &[&str] {
        self
    }
}

/// A list of operands: an array or a `Vec` of one kind, a tuple of mixed kinds, or `()`.
pub trait IntoOperands {
    /// The operands, with room for a destination.
    fn into_operands(self) -> Vec<Operand>;
}

#[inline]
fn with_room(operands: impl ExactSizeIterator<Item = Operand>) -> Vec<Operand> {
    let mut list = Vec::with_capacity(operands.len() + 1);
    list.extend(operands);
    list
}

impl<T: Into<Operand>, const N: usize> IntoOperands for [T; N] {
    fn into_operands(self) -> Vec<Operand> {
        with_room(self.into_iter().map(Into::into))
    }
}

impl<T: Into<Operand>> IntoOperands for Vec<T> {
    fn into_operands(self) -> Vec<Operand> {
        with_room(self.into_iter().map(Into::into))
    }
}

impl IntoOperands for () {
    fn into_operands(self) -> Vec<Operand> {
        Vec::new()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Into<Operand>, $($rest: Into<Operand>),*> IntoOperands for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn into_operands(self) -> Vec<Operand> {
                let ($first, $($rest,)*) = self;
                let mut list = Vec::with_capacity([stringify!($first), $(stringify!($rest)),*].len() + 1);
                list.push($first.into());
                $(list.push($rest.into());)*
                list
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
