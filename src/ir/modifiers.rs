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
