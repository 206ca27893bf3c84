//! PTX's types and state spaces.

use std::fmt;

/// What the bits of a type mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeClass {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    /// A float that a register can be declared as.
    Float,
    /// A format that only instructions name; its registers are declared as plain bits.
    Format,
    /// A texture, sampler or surface.
    Opaque,
}

macro_rules! types {
    ($($class:ident: $($variant:ident $name:literal $bits:literal),+;)+) => {
        /// The type of a register, a variable or an instruction.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum PtxType {
            $($(#[doc = concat!("`.", $name, "`")] $variant,)+)+
        }

        impl PtxType {
            /// Every type.
            pub const ALL: &[Self] = &[$($(Self::$variant,)+)+];

            /// Its spelling, without the dot.
            pub const fn name(self) -> &'static str {
                match self { $($(Self::$variant => $name,)+)+ }
            }

            /// The type with this spelling, given without the dot.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($($name => Some(Self::$variant),)+)+ _ => None }
            }

            /// The bits that a value occupies.
            #[inline]
            pub const fn bits(self) -> u32 {
                match self { $($(Self::$variant => $bits,)+)+ }
            }

            #[inline]
            pub(crate) const fn class(self) -> TypeClass {
                match self { $($(Self::$variant => TypeClass::$class,)+)+ }
            }
        }
    };
}

types! {
    Predicate: Pred "pred" 1;
    Bits: B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128;
    Unsigned: U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64;
    Signed: S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64;
    Float: F16 "f16" 16, F16x2 "f16x2" 32, F32 "f32" 32, F64 "f64" 64;
    Format: BF16 "bf16" 16, BF16x2 "bf16x2" 32, TF32 "tf32" 32, F32x2 "f32x2" 64,
        E4M3 "e4m3" 8, E4M3x2 "e4m3x2" 16, E4M3x4 "e4m3x4" 32, E5M2 "e5m2" 8, E5M2x2 "e5m2x2" 16, E5M2x4 "e5m2x4" 32,
        E2M3 "e2m3" 8, E2M3x2 "e2m3x2" 16, E2M3x4 "e2m3x4" 32, E3M2 "e3m2" 8, E3M2x2 "e3m2x2" 16, E3M2x4 "e3m2x4" 32,
        E2M1 "e2m1" 4, E2M1x2 "e2m1x2" 8, E2M1x4 "e2m1x4" 16, E2M1P4x4 "e2m1p4x4" 32, UE8M0x4 "ue8m0x4" 32,
        UE8M0 "ue8m0" 8, UE8M0x2 "ue8m0x2" 16, UE4M3 "ue4m3" 8, UE5M3x2 "ue5m3x2" 16, S2F6x2 "s2f6x2" 16,
        U16x2 "u16x2" 32, S16x2 "s16x2" 32, U8x4 "u8x4" 32, S8x4 "s8x4" 32,
        U4 "u4" 4, S4 "s4" 4, U2 "u2" 2, S2 "s2" 2, B1 "b1" 1;
    Opaque: TexRef "texref" 64, SamplerRef "samplerref" 64, SurfRef "surfref" 64;
}

impl PtxType {
    /// The bytes that a value occupies in memory, rounded up.
    pub const fn size_bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// Whether this is a signed or unsigned integer of 8 to 64 bits.
    pub const fn is_integer(self) -> bool {
        matches!(self.class(), TypeClass::Unsigned | TypeClass::Signed)
    }

    /// Whether this is a signed integer of 8 to 64 bits.
    pub const fn is_signed(self) -> bool {
        matches!(self.class(), TypeClass::Signed)
    }

    /// Whether this is `f16`, `bf16`, `tf32`, `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::TF32 | Self::F32 | Self::F64)
    }

    /// The untyped bits of the same size.
    pub const fn untyped(self) -> Self {
        match self.size_bytes() {
            1 => Self::B8,
            2 => Self::B16,
            4 => Self::B32,
            8 => Self::B64,
            _ => Self::B128,
        }
    }

    /// The type with which `ld`, `st` and declarations in memory handle such a value.
    pub const fn in_memory(self) -> Self {
        match (self, self.class()) {
            (Self::F16 | Self::F16x2, _) | (_, TypeClass::Format) => self.untyped(),
            _ => self,
        }
    }

    /// The integer of twice the width, which `.wide` instructions give.
    pub(crate) const fn widened(self) -> Self {
        match self {
            Self::U16 => Self::U32,
            Self::S16 => Self::S32,
            Self::U32 => Self::U64,
            Self::S32 => Self::S64,
            _ => self,
        }
    }

    /// The 32-bit machine registers that a value takes. Predicates have a file of their own.
    pub(crate) const fn machine_registers(self) -> u32 {
        if matches!(self, Self::Pred) { 0 } else { self.bits().div_ceil(32) }
    }
}

impl fmt::Display for PtxType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// Where an address points.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemorySpace {
    /// Any of global, shared, local and constant memory, told apart by the address.
    Generic,
    /// Device memory.
    Global,
    /// The block's shared memory.
    Shared,
    /// The shared memory of any block in the cluster.
    SharedCluster,
    /// A thread's own memory.
    Local,
    /// Constant memory.
    Constant,
    /// Kernel and function parameters.
    Param,
    /// Blackwell's tensor memory.
    Tensor,
}

impl MemorySpace {
    /// The modifier that names it, without the dot. Generic addresses and tensor memory have none.
    pub const fn modifier(self) -> Option<&'static str> {
        match self {
            Self::Generic | Self::Tensor => None,
            Self::Global => Some("global"),
            Self::Shared => Some("shared"),
            Self::SharedCluster => Some("shared::cluster"),
            Self::Local => Some("local"),
            Self::Constant => Some("const"),
            Self::Param => Some("param"),
        }
    }

    pub(crate) fn from_modifier(word: &str) -> Option<Self> {
        match word {
            "global" => Some(Self::Global),
            "shared" | "shared::cta" => Some(Self::Shared),
            "shared::cluster" => Some(Self::SharedCluster),
            "local" => Some(Self::Local),
            "const" => Some(Self::Constant),
            "param" | "param::entry" | "param::func" => Some(Self::Param),
            _ => None,
        }
    }

    pub(crate) const fn is_shared(self) -> bool {
        matches!(self, Self::Shared | Self::SharedCluster)
    }
}

impl fmt::Display for MemorySpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.modifier()) {
            (_, Some(word)) => write!(f, ".{word}"),
            (Self::Tensor, None) => f.write_str("tensor"),
            (_, None) => f.write_str("generic"),
        }
    }
}

/// Writes a type into JSON as PTX spells it.
pub(crate) fn serialize_name<S: serde::Serializer>(ty: &PtxType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(ty.name())
}
