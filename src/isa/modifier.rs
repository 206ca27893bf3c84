//! The modifiers whose meaning the library knows, as values.

use super::form::Word;
use super::operand::shape_of;
use crate::types::PtxType;

macro_rules! modifiers {
    (modelled { $($known:ident $known_word:literal,)+ } named { $($other:ident $other_word:literal,)+ }) => {
        /// A modifier that is no type, shape or count.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Modifier { $($known,)+ $($other,)+ }

        impl Modifier {
            /// Its spelling, without the dot.
            pub(crate) const fn word(self) -> Word {
                match self { $(Self::$known => $known_word,)+ $(Self::$other => $other_word,)+ }
            }

            pub(super) fn of(word: &str) -> Option<Self> {
                Some(match word { $($known_word => Self::$known,)+ $($other_word => Self::$other,)+ _ => return None })
            }

            const fn is_modelled(self) -> bool {
                matches!(self, $(Self::$known)|+)
            }

            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$known,)+ $(Self::$other,)+];
        }
    };
}

modifiers! {
    // Execution takes account of these, wherever they stand.
    modelled {
        Rn "rn", Rna "rna", Rz "rz", Rm "rm", Rp "rp", Rs "rs", Rni "rni", Rzi "rzi", Rmi "rmi", Rpi "rpi", Ftz "ftz",
        Sat "sat", Satfinite "satfinite", Relu "relu", Approx "approx", Full "full", Lo "lo", Hi "hi", Wide "wide",
        NanWins "NaN", Xorsign "xorsign", Abs "abs", Cc "cc",
        Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge", Ls "ls", Hs "hs", Equ "equ", Neu "neu", Ltu "ltu",
        Leu "leu", Gtu "gtu", Geu "geu", Num "num", Nan "nan", And "and", Or "or", Xor "xor", Finite "finite",
        Infinite "infinite", Number "number", Notanumber "notanumber", Normal "normal", Subnormal "subnormal",
        Left "l", Right "r", Clamp "clamp", Wrap "wrap", F4e "f4e", B4e "b4e", Rc8 "rc8", Ecl "ecl", Ecr "ecr",
        Rc16 "rc16", Shiftamt "shiftamt", ScaledUe8m0 "scaled::n2::ue8m0",
        Uni "uni", To "to", Sync "sync", Aligned "aligned", Cta "cta", Cluster "cluster", Gpu "gpu", Sys "sys", Gl "gl",
        Global "global", Shared "shared", SharedCta "shared::cta", SharedCluster "shared::cluster", Local "local",
        Const "const", Param "param", ParamEntry "param::entry", ParamFunc "param::func",
        Weak "weak", Volatile "volatile", Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel",
        Sc "sc", Mmio "mmio", Ca "ca", Cg "cg", Cs "cs", Lu "lu", Cv "cv", Nc "nc", Wb "wb", Wt "wt",
        ProxyReadonly "proxy::readonly",
        Add "add", Inc "inc", Dec "dec", Min "min", Max "max", Exch "exch", Cas "cas", Noftz "noftz", Popc "popc",
        Red "red", Arrive "arrive", Wait "wait", Up "up", Down "down", Bfly "bfly", Idx "idx", All "all", Any "any",
        Ballot "ballot",
        ExpectTx "expect_tx", NoComplete "noComplete", Parity "parity", Noinc "noinc",
        CompleteTx "mbarrier::complete_tx::bytes", ArriveOne "mbarrier::arrive::one", LayoutV0 "layout::v0",
        Row "row", Col "col", Trans "trans", KindF16 "kind::f16", KindTf32 "kind::tf32", KindI8 "kind::i8",
        KindF8f6f4 "kind::f8f6f4", KindMxf8f6f4 "kind::mxf8f6f4", KindMxf4 "kind::mxf4", KindMxf4nvf4 "kind::mxf4nvf4",
        BlockScale "block_scale", ScaleVec1X "scale_vec::1X", ScaleVec2X "scale_vec::2X", ScaleVec4X "scale_vec::4X",
        Block16 "block16", Block32 "block32",
        Dim1 "1d", Dim2 "2d", Dim3 "3d", Dim4 "4d", Dim5 "5d", Tile "tile", BulkGroup "bulk_group", Read "read",
        MulticastCluster "multicast::cluster",
        CtaGroup1 "cta_group::1", CtaGroup2 "cta_group::2",
        Shape32x32b "32x32b", Shape16x64b "16x64b", Shape16x128b "16x128b",
        Shape16x256b "16x256b", Shape16x32bx2 "16x32bx2", Pack16b "pack::16b", Unpack16b "unpack::16b",
        Shape128x256b "128x256b", Shape128x128b "128x128b", Shape32x128b "32x128b", Warpx4 "warpx4",
        Shape64x128b "64x128b", Warpx2Even "warpx2::02_13", Warpx2Near "warpx2::01_23",
        Bytes16 "b8x16", Padded6 "b6x16_p32", Padded4 "b4x16_p64",
        Ws "ws", Sp "sp", SpOrderedMetadata "sp::ordered_metadata", Po "po", Shr7 "shr7", Shr15 "shr15", Pzo "pzo",
        Gather4 "tile::gather4", Scatter4 "tile::scatter4", Im2col "im2col", Im2colNoOffs "im2col_no_offs",
        IgnoreOob "ignore_oob", CpMask "cp_mask", Async "async", TensormapGeneric "tensormap::generic", Map "b1024",
        GlobalAddress "global_address", Rank "rank", BoxDim "box_dim", GlobalDim "global_dim",
        GlobalStride "global_stride", ElementStride "element_stride", Elemtype "elemtype", FillMode "fill_mode",
        InterleaveLayout "interleave_layout", SwizzleMode "swizzle_mode", SwizzleAtomicity "swizzle_atomicity",
        MulticastAll "multicast::cluster::all", IsCanceled "is_canceled", FirstCtaid "get_first_ctaid",
        FirstCtaidX "get_first_ctaid::x", FirstCtaidY "get_first_ctaid::y", FirstCtaidZ "get_first_ctaid::z",
    }
    // Rules and pictures ask for these, but an instruction that has one cannot be executed.
    named {
        Ashift "ashift", Oob "oob", Cube "cube", UnnormalizedCoords "force_unnormalized_coords", Tensormap "tensormap",
        MulticastCluster32b "multicast::cluster::32b", AsyncGeneric "async::generic", Alias "alias",
        CacheHint "L2::cache_hint",
    }
}

/// Whether a word can only make an instruction faster or slower.
pub(super) fn is_hint(word: Word) -> bool {
    ["L1::", "L2::", "collector::"].iter().any(|prefix| word.starts_with(prefix))
}

/// A word that is missing here makes its instruction unknown, so it cannot be ignored by mistake.
pub(super) fn is_modelled(word: Word) -> bool {
    let is_count = word.strip_prefix(['v', 'x']).is_some_and(|count| count.parse::<u32>().is_ok());
    let is_figure = is_count || shape_of(word).is_some() || PtxType::from_name(word).is_some();
    is_figure || is_hint(word) || Modifier::of(word).is_some_and(Modifier::is_modelled)
}

/// A bit for each [`Modifier`].
#[derive(Clone, Copy, Default)]
pub(super) struct ModifierSet([u64; 4]);

impl ModifierSet {
    pub(super) fn of(modifiers: &[Modifier]) -> Self {
        let mut set = Self::default();
        modifiers.iter().for_each(|&modifier| set.0[modifier as usize / 64] |= 1 << (modifier as usize % 64));
        set
    }

    #[inline]
    pub(super) fn contains(&self, modifier: Modifier) -> bool {
        self.0[modifier as usize / 64] >> (modifier as usize % 64) & 1 == 1
    }
}
