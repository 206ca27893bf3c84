//! Sets of modifiers as Rust types, for builder calls.

macro_rules! modifiers {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident $word:literal),+ })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`.", $word, "`")] $variant,)+
        }

        impl $name {
            /// Every member.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The modifier, without its dot.
            pub const fn modifier(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }
    )+};
}

modifiers! {
    /// What an atomic instruction does.
    AtomOp { Add "add", Min "min", Max "max", Inc "inc", Dec "dec", And "and", Or "or", Xor "xor", Exch "exch" }
    /// How a load or a store uses the caches.
    CacheQualifier { Ca "ca", Cg "cg", Cs "cs", Lu "lu", Cv "cv", Nc "nc", Wb "wb", Wt "wt" }
    /// A comparison. Those ending in `u` also hold when either side is NaN.
    CmpOp {
        Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge", Lo "lo", Ls "ls", Hi "hi", Hs "hs",
        Equ "equ", Neu "neu", Ltu "ltu", Leu "leu", Gtu "gtu", Geu "geu", Num "num", Nan "nan"
    }
    /// The threads for which a fence orders memory.
    FenceScope { Cta "cta", Cluster "cluster", Gpu "gpu", Sys "sys" }
    /// The part of an integer product that is kept.
    MulMode { Lo "lo", Hi "hi", Wide "wide" }
    /// How a result is rounded. Those ending in `i` round to an integer.
    RoundingMode { Rn "rn", Rz "rz", Rm "rm", Rp "rp", Rni "rni", Rzi "rzi", Rmi "rmi", Rpi "rpi" }
    /// Which lane a shuffle reads.
    ShuffleMode { Up "up", Down "down", Butterfly "bfly", Index "idx" }
    /// The geometry of a texture or a surface.
    TextureDim { Tex1d "1d", Tex2d "2d", Tex3d "3d" }
    /// The elements that one access moves.
    VectorWidth { V2 "v2", V4 "v4", V8 "v8" }
    /// A shape of `mma.sync`.
    MmaShape {
        M8N8K4 "m8n8k4", M8N8K16 "m8n8k16", M8N8K32 "m8n8k32", M8N8K128 "m8n8k128",
        M16N8K4 "m16n8k4", M16N8K8 "m16n8k8", M16N8K16 "m16n8k16", M16N8K32 "m16n8k32", M16N8K64 "m16n8k64",
        M16N8K128 "m16n8k128", M16N8K256 "m16n8k256"
    }
    /// A shape of `wmma`.
    WmmaShape {
        M16N16K16 "m16n16k16", M8N32K16 "m8n32k16", M32N8K16 "m32n8k16", M16N16K8 "m16n16k8",
        M8N8K4 "m8n8k4", M8N8K32 "m8n8k32", M8N8K128 "m8n8k128"
    }
    /// How a `wmma` tile lies in memory.
    WmmaLayout { RowMajor "row", ColMajor "col" }
}

impl TextureDim {
    /// The number of coordinates.
    pub const fn count(self) -> usize {
        self as usize + 1
    }
}

impl VectorWidth {
    /// The number of elements.
    pub const fn count(self) -> usize {
        2 << self as usize
    }
}

/// An access to a surface.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SurfaceOp {
    /// `suld`
    Load,
    /// `sust`
    Store,
}

impl SurfaceOp {
    /// The name of the instruction.
    pub const fn family(self) -> &'static str {
        match self {
            Self::Load => "suld",
            Self::Store => "sust",
        }
    }
}

/// One of the `wmma` instructions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WmmaOp {
    /// `wmma.load.a`
    LoadA,
    /// `wmma.load.b`
    LoadB,
    /// `wmma.load.c`
    LoadC,
    /// `wmma.mma`
    Mma,
    /// `wmma.store.d`
    StoreD,
}

impl WmmaOp {
    /// The name of the instruction.
    pub const fn family(self) -> &'static str {
        match self {
            Self::LoadA => "wmma.load.a",
            Self::LoadB => "wmma.load.b",
            Self::LoadC => "wmma.load.c",
            Self::Mma => "wmma.mma",
            Self::StoreD => "wmma.store.d",
        }
    }
}

/// A shape of `wgmma`. M is always 64, N is a multiple of 8 up to 256, and K is 32 bytes of the input type.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct WgmmaShape {
    n: u32,
    k: u32,
}

macro_rules! wgmma_shapes {
    ($($name:ident $n:literal $k:literal),+) => {
        $(#[doc = concat!("`.m64n", $n, "k", $k, "`")] pub const $name: Self = Self::new($n, $k);)+
    };
}

impl WgmmaShape {
    wgmma_shapes! {
        M64N8K16 8 16, M64N16K16 16 16, M64N32K16 32 16, M64N64K16 64 16, M64N128K16 128 16, M64N256K16 256 16,
        M64N8K32 8 32, M64N16K32 16 32, M64N32K32 32 32, M64N64K32 64 32, M64N128K32 128 32, M64N256K32 256 32
    }

    /// Any shape. It is checked where it is used.
    pub const fn new(n: u32, k: u32) -> Self {
        Self { n, k }
    }

    /// The columns of B and D.
    pub const fn n(self) -> u32 {
        self.n
    }

    /// The columns of A, and the rows of B.
    pub const fn k(self) -> u32 {
        self.k
    }
}

/// The modifier, without its dot.
impl std::fmt::Display for WgmmaShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "m64n{}k{}", self.n, self.k)
    }
}
