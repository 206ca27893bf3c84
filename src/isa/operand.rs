//! What an instruction expects in each operand position.

use std::fmt;

use super::form::{Pattern, Word};
use super::gate::Gate;
use crate::text::one_of;
use crate::types::{MemorySpace, PtxType};

/// Whether an operand's registers are read or written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// A source.
    Read,
    /// A destination.
    Write,
    /// An accumulator.
    ReadWrite,
}

/// What each lane does with the memory at its address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It reads and writes as one step.
    Atomic,
}

impl Access {
    /// `load`, `store` or `atomic`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Atomic => "atomic",
        }
    }
}

/// The shape of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperandKind {
    /// A register or a constant, or a vector of them.
    Value,
    /// `[base + offset]`.
    Address,
    /// `[object, {coordinates}]`, for a texture, a surface or a tensor map.
    Coordinates,
    /// A label.
    Label,
    /// A function, or a register with its address.
    Callee,
    /// The arguments or the results of a call, in parentheses.
    List,
}

/// What a value operand may be, beyond a register or constant of its type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Allow(u32);

impl Allow {
    pub(crate) const ONLY_CONSTANT: Self = Self(1);
    pub(crate) const ONLY_REGISTER: Self = Self(1 << 1);
    pub(crate) const WIDER: Self = Self(1 << 2);
    pub(crate) const SINK: Self = Self(1 << 3);
    pub(crate) const ONLY_SINK: Self = Self(1 << 4);
    pub(crate) const SPECIAL: Self = Self(1 << 5);
    pub(crate) const SYMBOL: Self = Self(1 << 6);
    /// A predicate may follow, as in `d|p`.
    pub(crate) const PAIR: Self = Self(1 << 7);
    pub(crate) const ONLY_PAIR: Self = Self(1 << 8);
    pub(crate) const NEGATED: Self = Self(1 << 9);
    /// Integers and floats may mix in a vector.
    pub(crate) const MIXED: Self = Self(1 << 10);
    /// A single value may stand in braces.
    pub(crate) const BRACES: Self = Self(1 << 11);
    /// A vector of one may stand without braces.
    pub(crate) const BARE: Self = Self(1 << 12);
    /// Written by the instruction in part only, so its old value is also read.
    pub(crate) const ONLY_PART: Self = Self(1 << 13);
    /// Its type is the same in every instruction of the form. ptxas checks those more strictly.
    pub(crate) const STATED_TYPE: Self = Self(1 << 14);
    /// A fragment of packed values, which only integer instructions take in typed registers.
    pub(crate) const ONLY_UNTYPED: Self = Self(1 << 15);
    /// ptxas does not check its legal constants, so others only get a warning.
    pub(crate) const UNCHECKED: Self = Self(1 << 16);

    pub(crate) const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(super) const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The constants that an operand may take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Values {
    Range { first: i64, last: i64, step: i64 },
    Set(Vec<i64>),
}

impl Values {
    pub(crate) fn contains(&self, value: i64) -> bool {
        match self {
            Self::Range { first, last, step } => (*first..=*last).contains(&value) && value % step == 0,
            Self::Set(values) => values.contains(&value),
        }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(values) => f.write_str(&one_of(values)),
            Self::Range { first, last: i64::MAX, step: 1 } => write!(f, "{first} or more"),
            Self::Range { first, last: i64::MAX, step } => write!(f, "a multiple of {step} from {first} up"),
            Self::Range { first, last, step: 1 } => write!(f, "{first} to {last}"),
            Self::Range { first, last, step } => write!(f, "a multiple of {step} from {first} to {last}"),
        }
    }
}

/// One operand of an [`Opcode`](super::Opcode).
#[derive(Debug, Clone)]
pub struct OperandSpec {
    pub(crate) name: &'static str,
    pub(crate) direction: Direction,
    pub(crate) kind: OperandKind,
    pub(crate) ty: PtxType,
    pub(crate) count: Option<u32>,
    pub(crate) space: MemorySpace,
    pub(crate) access: Option<Access>,
    pub(crate) allow: Allow,
    pub(crate) values: Option<Values>,
    /// The byte and half-word selectors of the video instructions.
    pub(crate) selector: Option<fn(&str) -> bool>,
    pub(crate) parts: &'static [(PtxType, Option<u32>)],
}

impl OperandSpec {
    /// Its name in help and in errors.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it is read or written.
    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Its shape.
    pub fn kind(&self) -> OperandKind {
        self.kind
    }

    /// The type of the value, of each element, or of each coordinate.
    pub fn ty(&self) -> PtxType {
        self.ty
    }

    /// The number of elements, if it is a vector in braces.
    pub fn count(&self) -> Option<u32> {
        self.count
    }

    /// For brackets that hold more than an object and its coordinates, as a fabric handle does: the type of each part,
    /// and its length if it is a vector.
    pub fn parts(&self) -> &'static [(PtxType, Option<u32>)] {
        self.parts
    }

    /// Where an address points.
    pub fn space(&self) -> MemorySpace {
        self.space
    }

    /// What each lane does at an address. `None` for barriers, bulk copies and tiles, which are not read by lanes.
    pub fn access(&self) -> Option<Access> {
        self.access
    }

    /// Whether it must be known when the kernel is assembled.
    pub fn is_constant(&self) -> bool {
        self.allow.has(Allow::ONLY_CONSTANT)
    }

    /// Whether it must be `_`.
    pub fn is_sink(&self) -> bool {
        self.allow.has(Allow::ONLY_SINK)
    }

    /// Whether a predicate must follow it, as in `d|p`.
    pub fn is_pair(&self) -> bool {
        self.allow.has(Allow::ONLY_PAIR)
    }

    /// Whether it must select a part of its register, as in `d.b0`.
    pub fn is_part(&self) -> bool {
        self.allow.has(Allow::ONLY_PART)
    }

    /// Its type, if one register of that type is all that it asks for.
    pub(super) fn plain_type(&self) -> Option<PtxType> {
        let is_special = self.is_sink() || self.is_constant() || self.is_part() || self.is_pair();
        ((self.kind, self.count, is_special) == (OperandKind::Value, None, false)).then_some(self.ty)
    }

    /// The lowest constant that it accepts, where only some are legal.
    pub fn lowest_constant(&self) -> Option<i64> {
        self.values.as_ref().map(|values| match values {
            Values::Range { first, .. } => *first,
            Values::Set(values) => values[0],
        })
    }
}

impl fmt::Display for OperandSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, ty, .. } = self;
        match (self.kind, self.count) {
            _ if self.is_sink() => f.write_str("_"),
            _ if !self.parts.is_empty() => {
                let part = |&(ty, count): &(PtxType, Option<u32>)| match count {
                    Some(count) => format!("{{{count} x {}}}", ty.name()),
                    None => ty.name().to_owned(),
                };
                write!(f, "[{name}: {}]", self.parts.iter().map(part).collect::<Vec<_>>().join(", "))
            }
            (OperandKind::Value, Some(count)) => write!(f, "{{{name}: {count} x {}}}", ty.name()),
            (OperandKind::Value, None) => match &self.values {
                Some(values) if self.is_constant() => write!(f, "{name}: {values}"),
                _ if self.is_constant() => write!(f, "{name}: constant"),
                _ if self.is_pair() => write!(f, "{name}: {}|pred", ty.name()),
                _ => write!(f, "{name}: {}", ty.name()),
            },
            (OperandKind::Address, _) => write!(f, "[{name}]"),
            (OperandKind::Coordinates, count) => write!(f, "[{name}, {{{} x {}}}]", count.unwrap_or(1), ty.name()),
            (OperandKind::List, _) => write!(f, "({name})"),
            (OperandKind::Label | OperandKind::Callee, _) => f.write_str(name),
        }
    }
}

/// An operand as a form states it, before the modifiers are known.
#[derive(Debug)]
pub(super) struct OperandRule {
    pub(super) spec: OperandSpec,
    /// Which of the instruction's types it has, and whether at twice the width.
    pub(super) type_slot: Option<(usize, bool)>,
    pub(super) count: Count,
    /// Which of the instruction's state spaces an address is in.
    pub(super) space_slot: Option<usize>,
    pub(super) optional: bool,
    pub(super) present_when: Option<Pattern>,
    pub(super) gate: Option<Gate>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Count {
    Scalar,
    Fixed(u32),
    /// From `.v2`, `.v4` or `.v8`; a scalar without one.
    Vector,
    /// The number in `.x1`, `.x2` and so on, times the first and divided by the second, rounded up.
    Repeats(u32, u32),
    /// The N of the shape, divided by this.
    Columns(u32),
}

/// M, N and K of a modifier such as `m16n8k16`.
pub(super) fn shape_of(word: &str) -> Option<[u32; 3]> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k').unwrap_or((rest, "0"));
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

pub(super) fn number_after(prefix: char, words: &[Word]) -> Option<u32> {
    words.iter().find_map(|word| word.strip_prefix(prefix)?.parse().ok())
}

impl OperandRule {
    pub(super) fn resolve(&self, words: &[Word], types: &[PtxType]) -> OperandSpec {
        let mut spec = self.spec.clone();
        if let Some((&ty, wide)) = self.type_slot.and_then(|(slot, wide)| Some((types.get(slot)?, wide))) {
            spec.ty = if wide { ty.widened() } else { ty };
        }
        spec.count = match self.count {
            Count::Scalar => None,
            Count::Fixed(count) => Some(count),
            Count::Vector => number_after('v', words),
            Count::Repeats(each, divisor) => number_after('x', words).map(|repeats| (repeats * each).div_ceil(divisor)),
            Count::Columns(divisor) => words.iter().find_map(|word| shape_of(word)).map(|[_, n, _]| n / divisor),
        };
        if let Some(slot) = self.space_slot {
            let mut spaces = words.iter().filter_map(|word| MemorySpace::from_modifier(word));
            spec.space = spaces.nth(slot).unwrap_or(MemorySpace::Generic);
        }
        spec
    }
}
