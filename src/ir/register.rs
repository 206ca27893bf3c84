//! Virtual registers.

use std::fmt;

use crate::types::{PtxType, TypeClass};

/// A virtual register of one function. It knows its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register {
    id: u32,
    /// The number that ends its name, or `UNNUMBERED`.
    number: u32,
    ty: PtxType,
    declared: PtxType,
    lanes: u8,
}

const UNNUMBERED: u32 = u32::MAX;
/// Room for so many of a class spares small kernels all regrowth.
const USUAL_REGISTERS: usize = 16;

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

impl Register {
    /// The type of the value that it holds.
    pub const fn ty(self) -> PtxType {
        self.ty
    }

    /// Its place among its function's registers, counted from 0 without gaps.
    pub const fn index(self) -> usize {
        self.id as usize
    }

    /// 2 or 4 for a vector register, and otherwise 1.
    pub const fn lanes(self) -> u32 {
        self.lanes as u32
    }

    /// The type that ptxas sees. The allocator declares integers and half floats as plain bits.
    pub(crate) const fn declared(self) -> PtxType {
        self.declared
    }

    /// The 32-bit machine registers that it takes.
    pub(crate) const fn machine_registers(self) -> u32 {
        self.ty.machine_registers() * self.lanes()
    }

    pub(crate) fn number(self) -> Option<u32> {
        (self.number != UNNUMBERED).then_some(self.number)
    }

    /// The start of its name if the allocator named it.
    pub(crate) fn class_prefix(self) -> &'static str {
        CLASSES[class_of(self.ty)].0
    }
}

/// The name of a register from [`RegisterAllocator::alloc`]. For others, ask [`RegisterAllocator::name`].
impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number() {
            Some(number) => write!(f, "{}{number}", self.class_prefix()),
            None => write!(f, "{}_{}", self.class_prefix(), self.id),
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
    by_class: [Vec<u32>; CLASSES.len()],
}

impl RegisterAllocator {
    /// An allocator with no registers.
    pub fn new() -> Self {
        Self::default()
    }

    /// A fresh register, named `%r0`, `%f0`, `%p0` and so on by its type.
    pub fn alloc(&mut self, ty: PtxType) -> Register {
        let (id, class) = (self.registers.len() as u32, &mut self.by_class[class_of(ty)]);
        let register = Register { id, number: class.len() as u32, ty, declared: CLASSES[class_of(ty)].1, lanes: 1 };
        if class.is_empty() {
            class.reserve(USUAL_REGISTERS);
            self.registers.reserve(2 * USUAL_REGISTERS);
        }
        class.push(id);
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
        let register =
            Register { id: self.registers.len() as u32, number: number.unwrap_or(UNNUMBERED), ty, declared, lanes };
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
        self.registers.get(register.index()).is_some_and(|&(own, _)| own == register)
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

    /// The register from [`Self::alloc`] with this name.
    pub(crate) fn find_allocated(&self, prefix: &str, number: u32) -> Option<Register> {
        let class = CLASSES.iter().position(|(name, _)| *name == prefix)?;
        Some(self.registers[*self.by_class[class].get(number as usize)? as usize].0)
    }

    /// Whether [`Self::alloc`] could ever give this name.
    pub(crate) fn could_allocate(name: &str) -> bool {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        CLASSES.iter().any(|(class, _)| *class == prefix)
    }

    /// The prefix, the type and the count of each `.reg` directive for the registers from [`Self::alloc`].
    pub(crate) fn declarations(&self) -> impl Iterator<Item = (&'static str, PtxType, u32)> {
        let used = CLASSES.iter().zip(&self.by_class).filter(|(_, ids)| !ids.is_empty());
        used.map(|(&(name, ty), ids)| (name, ty, ids.len() as u32))
    }
}
