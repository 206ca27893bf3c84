//! Variables in memory.

use super::ImmValue;
use crate::error::Span;
use crate::semantics::{Format, Rounding};
use crate::types::{MemorySpace, PtxType};

/// Who else can see a name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Linkage {
    /// This module alone.
    #[default]
    Private,
    /// `.visible`
    Visible,
    /// `.extern`: defined elsewhere or, for shared memory, sized at launch.
    Extern,
    /// `.weak`
    Weak,
    /// `.common`
    Common,
}

impl Linkage {
    pub(crate) const DIRECTIVES: [(Self, &str); 4] =
        [(Self::Visible, ".visible"), (Self::Extern, ".extern"), (Self::Weak, ".weak"), (Self::Common, ".common")];
}

/// A variable or a parameter. Operands share it through an `Arc`, whose address is its identity.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Where it lives.
    pub space: MemorySpace,
    /// The type of an element.
    pub ty: PtxType,
    /// 2 or 4 if an element is a vector, and otherwise 1.
    pub lanes: u8,
    /// The `.align` in bytes, if it has one.
    pub align: Option<u32>,
    /// The lengths of an array, outermost first. 0 stands for `[]`.
    pub dimensions: Vec<u64>,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Its first value.
    pub initializer: Option<Initializer>,
    /// For a `.ptr` parameter: the space and the alignment of what it points to.
    pub pointee: Option<(MemorySpace, Option<u32>)>,
    /// The contents of `.attribute(...)`, such as `.managed`.
    pub attribute: Option<String>,
    /// Where it is declared.
    pub span: Span,
}

impl Variable {
    /// A scalar.
    pub fn new(name: &str, space: MemorySpace, ty: PtxType) -> Self {
        Self {
            name: name.to_owned(),
            space,
            ty,
            lanes: 1,
            align: None,
            dimensions: Vec::new(),
            linkage: Linkage::Private,
            initializer: None,
            pointee: None,
            attribute: None,
            span: Span::default(),
        }
    }

    /// The bytes in one element.
    pub fn element_bytes(&self) -> u64 {
        self.ty.size_bytes() as u64 * u64::from(self.lanes)
    }

    /// Its size. An array without a length takes that of its initialiser, or else is empty.
    pub fn size_bytes(&self) -> u64 {
        let length = |&dimension: &u64| match (&self.initializer, dimension) {
            (Some(Initializer::List(items)), 0) => items.len() as u64,
            _ => dimension,
        };
        self.dimensions.iter().map(length).fold(self.element_bytes(), u64::saturating_mul)
    }

    /// The bytes that its address is a multiple of.
    pub fn alignment(&self) -> u64 {
        self.align.map_or(self.element_bytes(), u64::from).max(1)
    }

    /// Whether this is shared memory whose size is given at launch.
    pub fn is_dynamic_shared(&self) -> bool {
        self.space == MemorySpace::Shared && self.linkage == Linkage::Extern
    }

    /// Its bytes at the start. `address` gives that of a name, and is told whether a generic one is wanted.
    pub(crate) fn first_value(&self, address: &mut dyn FnMut(&str, bool) -> u64) -> Vec<u8> {
        let mut bytes = vec![0; self.size_bytes() as usize];
        self.initializer.iter().for_each(|initializer| self.initialise(initializer, 0, &mut bytes, address));
        bytes
    }

    fn initialise(
        &self,
        initializer: &Initializer,
        depth: usize,
        bytes: &mut [u8],
        address: &mut dyn FnMut(&str, bool) -> u64,
    ) {
        let bits = match initializer {
            Initializer::List(items) => {
                let step = match self.dimensions.get(depth + 1..) {
                    Some(inner) => inner.iter().copied().fold(self.element_bytes(), u64::saturating_mul) as usize,
                    None => self.ty.size_bytes(),
                };
                for (item, part) in items.iter().zip(bytes.chunks_mut(step.max(1))) {
                    self.initialise(item, depth + 1, part, address);
                }
                return;
            }
            Initializer::Value(value) => match (value.integer(), Format::of(self.ty)) {
                (Some(integer), Some(format)) => format.encode(integer as f64, Rounding::NearestEven),
                _ => value.bits_as(self.ty),
            },
            Initializer::Address { name, generic, offset, mask } => {
                let address = address(name, *generic).wrapping_add_signed(*offset);
                mask.map_or(address, |mask| (address & mask).unbounded_shr(mask.trailing_zeros()))
            }
            Initializer::Field(..) => 0,
        };
        bytes.iter_mut().zip(bits.to_le_bytes()).take(self.ty.size_bytes()).for_each(|(byte, value)| *byte = value);
    }
}

/// The first value of a variable, or of a part of it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Initializer {
    /// A number.
    Value(ImmValue),
    /// The address of a variable or a function.
    #[non_exhaustive]
    Address {
        /// Its name.
        name: String,
        /// Whether the address is generic, as in `generic(name)`.
        generic: bool,
        /// Bytes added to it.
        offset: i64,
        /// Selects one byte of the address, as in `0xff00(name)`.
        mask: Option<u64>,
    },
    /// The elements of an array or a vector.
    List(Vec<Initializer>),
    /// A property of a texture or a sampler, and its value.
    Field(String, String),
}
