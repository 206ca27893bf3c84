//! Virtual registers.

use std::fmt;

use crate::types::{PtxType, TypeClass};

/// A virtual register of one function. It knows its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register {
    id: u32,
    /// The number that ends its name, or `UNNUMBERED`.
    number: u32,
    kind: Kind,
}

/// One word without padding, so that it is made, copied and compared as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C, align(4))]
struct Kind {
    ty: PtxType,
    declared: PtxType,
    lanes: u8,
    /// The place in `CLASSES` of its name, or `DECLARED`.
    class: u8,
}

/// The class of a register that a `.reg` directive names.
const DECLARED: u8 = u8::MAX;

const UNNUMBERED: u32 = u32::MAX;
/// Room for so many spares small kernels all regrowth.
const USUAL_REGISTERS: usize = 32;

/// The name and the declared type of the registers that the allocator hands out.
const CLASSES: [(&str, PtxType); 8] = [
    ("%p", PtxType::Pred),
    ("%b", PtxType::B8),
    ("%h", PtxType::B16),
    ("%r", PtxType::B32),
    ("%rd", PtxType::B64),
    ("%q", PtxType::B128),
    ("%f", PtxType::F32),
    ("%fd", PtxType::F64),
];

const fn class_of(ty: PtxType) -> usize {
    match (ty, ty.size_bytes()) {
        (PtxType::Pred, _) => 0,
        (PtxType::F32, _) => 6,
        (PtxType::F64, _) => 7,
        (_, bytes) => 1 + bytes.ilog2() as usize,
    }
}

/// The kind of the allocator's registers, by their type.
static ALLOCATED: [Kind; PtxType::ALL.len()] = {
    let mut kinds = [Kind { ty: PtxType::Pred, declared: PtxType::Pred, lanes: 1, class: 0 }; PtxType::ALL.len()];
    let mut place = 0;
    while place < kinds.len() {
        let (ty, class) = (PtxType::ALL[place], class_of(PtxType::ALL[place]));
        kinds[place] = Kind { ty, declared: CLASSES[class].1, lanes: 1, class: class as u8 };
        place += 1;
    }
    kinds
};

impl Register {
    /// The type of the value that it holds.
    pub const fn ty(self) -> PtxType {
        self.kind.ty
    }

    /// Its place among its function's registers, counted from 0 without gaps.
    pub const fn index(self) -> usize {
        self.id as usize
    }

    /// 2 or 4 for a vector register, and otherwise 1.
    pub const fn lanes(self) -> u32 {
        self.kind.lanes as u32
    }

    /// The type that ptxas sees. The allocator declares integers and half floats as plain bits.
    pub(crate) const fn declared(self) -> PtxType {
        self.kind.declared
    }

    /// The 32-bit machine registers that it takes.
    pub(crate) const fn machine_registers(self) -> u32 {
        self.ty().machine_registers() * self.lanes()
    }

    pub(crate) fn number(self) -> Option<u32> {
        (self.number != UNNUMBERED).then_some(self.number)
    }

    /// Whether a `.reg` directive named it.
    pub(crate) const fn is_declared(self) -> bool {
        self.kind.class == DECLARED
    }

    /// How the allocator starts the names of this type.
    pub(crate) const fn prefix_for(ty: PtxType) -> &'static str {
        CLASSES[class_of(ty)].0
    }
}

/// The name of a register from [`RegisterAllocator::alloc`]. For others, ask [`RegisterAllocator::name`].
impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number() {
            Some(number) => write!(f, "{}{number}", Self::prefix_for(self.ty())),
            None => write!(f, "{}_{}", Self::prefix_for(self.ty()), self.id),
        }
    }
}

/// A `.reg` directive.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegisterDeclaration {
    /// The name, or what the names start with.
    pub name: String,
    /// The type.
    pub ty: PtxType,
    /// 2 or 4 for vector registers, and otherwise 1.
    pub lanes: u8,
    /// The 8 in `%r<8>`.
    pub count: Option<u32>,
}

/// The registers of one function, and their names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RegisterAllocator {
    /// Each register, with its place in `prefixes` unless the allocator named it.
    registers: Vec<(Register, Option<u32>)>,
    prefixes: Vec<Box<str>>,
    /// How many of each class it has named.
    counts: [u32; CLASSES.len()],
}

impl RegisterAllocator {
    /// An allocator with no registers.
    pub fn new() -> Self {
        Self::default()
    }

    /// A fresh register, named `%r0`, `%f0`, `%p0` and so on by its type.
    #[inline]
    pub fn alloc(&mut self, ty: PtxType) -> Register {
        let (id, kind) = (self.registers.len() as u32, ALLOCATED[ty as usize]);
        let class = usize::from(kind.class);
        let register = Register { id, number: self.counts[class], kind };
        if id == 0 {
            self.registers.reserve(USUAL_REGISTERS);
        }
        self.counts[class] += 1;
        self.registers.push((register, None));
        register
    }

    /// Keeps a declared name for [`Self::alloc_declared`].
    pub(crate) fn add_prefix(&mut self, name: &str) -> u32 {
        self.prefixes.push(name.into());
        self.prefixes.len() as u32 - 1
    }

    /// A register that a `.reg` directive names.
    pub(crate) fn alloc_declared(&mut self, prefix: u32, number: Option<u32>, ty: PtxType, lanes: u8) -> Register {
        let declared = if ty.class() == TypeClass::Format { ty.untyped() } else { ty };
        let register = Register {
            id: self.registers.len() as u32,
            number: number.unwrap_or(UNNUMBERED),
            kind: Kind { ty, declared, lanes, class: DECLARED },
        };
        self.registers.push((register, Some(prefix)));
        register
    }

    /// How many registers there are.
    pub fn len(&self) -> usize {
        self.registers.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.registers.is_empty()
    }

    /// Every register, in the order of [`Register::index`].
    pub fn iter(&self) -> impl Iterator<Item = Register> {
        self.registers.iter().map(|&(register, _)| register)
    }

    /// Whether `register` is one of these.
    #[inline]
    pub fn contains(&self, register: Register) -> bool {
        let words = |Register { number, kind, .. }| {
            (number, u32::from_le_bytes([kind.ty as u8, kind.declared as u8, kind.lanes, kind.class]))
        };
        self.registers.get(register.index()).is_some_and(|&(own, _)| words(own) == words(register))
    }

    /// The register's name in PTX.
    pub fn name(&self, register: Register) -> String {
        match self.declared_prefix(register) {
            Some(prefix) => register.number().map_or_else(|| prefix.to_owned(), |number| format!("{prefix}{number}")),
            None => register.to_string(),
        }
    }

    #[inline]
    pub(crate) fn declared_prefix(&self, register: Register) -> Option<&str> {
        Some(&self.prefixes[self.registers.get(register.index())?.1? as usize])
    }

    /// The registers from [`Self::alloc`] whose index is `first` or more.
    pub(crate) fn allocated_from(&self, first: usize) -> impl Iterator<Item = Register> {
        let allocated = self.registers.iter().skip(first).filter(|(_, prefix)| prefix.is_none());
        allocated.map(|&(register, _)| register)
    }

    /// Whether [`Self::alloc`] could ever give this name.
    pub(crate) fn could_allocate(name: &str) -> bool {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        CLASSES.iter().any(|(class, _)| *class == prefix)
    }

    /// The prefix, the type and the count of each `.reg` directive for the registers from [`Self::alloc`].
    pub(crate) fn declarations(&self) -> impl Iterator<Item = (&'static str, PtxType, u32)> {
        let used = CLASSES.iter().zip(&self.counts).filter(|&(_, &count)| count > 0);
        used.map(|(&(name, ty), &count)| (name, ty, count))
    }
}
