//! The read-only registers such as `%tid.x`.

use std::fmt;

use super::gate::Gate;
use crate::arch::{PtxVersion, Target};
use crate::types::PtxType;

macro_rules! special_registers {
    ($($ty:ident $gate:literal: $($variant:ident $name:literal),+;)+) => {
        /// A read-only register that the hardware provides.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SpecialReg {
            $($(#[doc = concat!("`", $name, "`")] $variant,)+)+
            /// `%envreg0` to `%envreg31`
            EnvReg(u8),
            /// `%pm0` to `%pm7`
            Counter(u8),
            /// `%pm0_64` to `%pm7_64`
            Counter64(u8),
        }

        impl SpecialReg {
            pub(crate) const NAMES: &[&str] = &[$($($name,)+)+];

            /// The register with this name, such as `%tid.x`.
            pub fn from_name(name: &str) -> Option<Self> {
                let numbered = |prefix, suffix, count: u8| {
                    let digits: &str = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
                    digits.parse().ok().filter(|number: &u8| *number < count && number.to_string() == digits)
                };
                match name {
                    _ if !name.starts_with('%') => None,
                    $($($name => Some(Self::$variant),)+)+
                    _ => (numbered("%envreg", "", 32).map(Self::EnvReg))
                        .or(numbered("%pm", "", 8).map(Self::Counter))
                        .or(numbered("%pm", "_64", 8).map(Self::Counter64)),
                }
            }

            /// Its name, unless that ends in a number of its own.
            pub(crate) const fn fixed_name(self) -> Option<&'static str> {
                match self {
                    $($(Self::$variant => Some($name),)+)+
                    _ => None,
                }
            }

            /// The type of its value.
            pub const fn ty(self) -> PtxType {
                match self {
                    $($(Self::$variant)|+ => PtxType::$ty,)+
                    Self::EnvReg(_) | Self::Counter(_) => PtxType::U32,
                    Self::Counter64(_) => PtxType::U64,
                }
            }

            const fn gate(self) -> &'static str {
                match self {
                    $($(Self::$variant)|+ => $gate,)+
                    Self::EnvReg(0..32) | Self::Counter(0..8) => "",
                    Self::Counter64(0..8) => "50 4.0",
                    _ => "<1",
                }
            }
        }

        impl fmt::Display for SpecialReg {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::EnvReg(number) => write!(f, "%envreg{number}"),
                    Self::Counter(number) => write!(f, "%pm{number}"),
                    Self::Counter64(number) => write!(f, "%pm{number}_64"),
                    named => f.write_str(named.fixed_name().unwrap_or_default()),
                }
            }
        }
    };
}

special_registers! {
    U32 "": Tid "%tid", TidX "%tid.x", TidY "%tid.y", TidZ "%tid.z", TidW "%tid.w",
        Ntid "%ntid", NtidX "%ntid.x", NtidY "%ntid.y", NtidZ "%ntid.z", NtidW "%ntid.w",
        Ctaid "%ctaid", CtaidX "%ctaid.x", CtaidY "%ctaid.y", CtaidZ "%ctaid.z", CtaidW "%ctaid.w",
        Nctaid "%nctaid", NctaidX "%nctaid.x", NctaidY "%nctaid.y", NctaidZ "%nctaid.z", NctaidW "%nctaid.w",
        LaneId "%laneid", WarpId "%warpid", SmId "%smid", Clock "%clock";
    U64 "": GridId "%gridid";
    U32 "20 2.0": NwarpId "%nwarpid", NsmId "%nsmid", LanemaskEq "%lanemask_eq", LanemaskLe "%lanemask_le",
        LanemaskLt "%lanemask_lt", LanemaskGe "%lanemask_ge", LanemaskGt "%lanemask_gt";
    U64 "20 2.0": Clock64 "%clock64";
    U32 "20 5.0": ClockHi "%clock_hi";
    U64 "30 3.1": GlobalTimer "%globaltimer";
    U32 "30 3.1": GlobalTimerLo "%globaltimer_lo", GlobalTimerHi "%globaltimer_hi";
    U32 "20 4.1": TotalSmemSize "%total_smem_size", DynamicSmemSize "%dynamic_smem_size";
    U64 "50 8.0": CurrentGraphExec "%current_graph_exec";
    U32 "80 7.6": ReservedSmemBegin "%reserved_smem_offset_begin", ReservedSmemEnd "%reserved_smem_offset_end",
        ReservedSmemCap "%reserved_smem_offset_cap",
        ReservedSmem0 "%reserved_smem_offset_0", ReservedSmem1 "%reserved_smem_offset_1";
    U32 "90 7.8": ClusterIdX "%clusterid.x", ClusterIdY "%clusterid.y", ClusterIdZ "%clusterid.z",
        NclusterIdX "%nclusterid.x", NclusterIdY "%nclusterid.y", NclusterIdZ "%nclusterid.z",
        ClusterCtaidX "%cluster_ctaid.x", ClusterCtaidY "%cluster_ctaid.y", ClusterCtaidZ "%cluster_ctaid.z",
        ClusterNctaidX "%cluster_nctaid.x", ClusterNctaidY "%cluster_nctaid.y", ClusterNctaidZ "%cluster_nctaid.z",
        ClusterId "%clusterid", NclusterId "%nclusterid", ClusterCtaid "%cluster_ctaid", ClusterNctaid "%cluster_nctaid",
        ClusterIdW "%clusterid.w", NclusterIdW "%nclusterid.w",
        ClusterCtaidW "%cluster_ctaid.w", ClusterNctaidW "%cluster_nctaid.w",
        ClusterCtaRank "%cluster_ctarank", ClusterNctaRank "%cluster_nctarank";
    Pred "90 7.8": IsExplicitCluster "%is_explicit_cluster";
    U32 "90 8.1": AggrSmemSize "%aggr_smem_size";
    U64 "80 9.4": PerCtaMemoryOffset "%perctamemoryoffset";
    U32 "80 9.4": PerCtaMemorySize "%perctamemorysize";
}

impl SpecialReg {
    /// Whether every target and version has it.
    pub(crate) const fn is_everywhere(self) -> bool {
        self.gate().is_empty()
    }

    /// The first version of PTX that has it on this target, or `None` if the target lacks it.
    pub fn version_on(self, target: impl Into<Target>) -> Option<PtxVersion> {
        match self.gate() {
            "" => Some(PtxVersion::FIRST),
            gate => Gate::parse(gate).version_on(target.into()),
        }
    }

    /// Whether two reads by one thread can differ, as those of a clock do.
    pub(crate) const fn is_volatile(self) -> bool {
        use SpecialReg::*;
        matches!(self, Clock | ClockHi | Clock64 | GlobalTimer | GlobalTimerLo | GlobalTimerHi)
            || matches!(self, Counter(_) | Counter64(_) | WarpId | SmId)
    }

    /// The four components of a vector such as `%tid`.
    pub(crate) const fn components(self) -> Option<[Self; 4]> {
        match self {
            Self::Tid => Some([Self::TidX, Self::TidY, Self::TidZ, Self::TidW]),
            Self::Ntid => Some([Self::NtidX, Self::NtidY, Self::NtidZ, Self::NtidW]),
            Self::Ctaid => Some([Self::CtaidX, Self::CtaidY, Self::CtaidZ, Self::CtaidW]),
            Self::Nctaid => Some([Self::NctaidX, Self::NctaidY, Self::NctaidZ, Self::NctaidW]),
            Self::ClusterId => Some([Self::ClusterIdX, Self::ClusterIdY, Self::ClusterIdZ, Self::ClusterIdW]),
            Self::NclusterId => Some([Self::NclusterIdX, Self::NclusterIdY, Self::NclusterIdZ, Self::NclusterIdW]),
            Self::ClusterCtaid => {
                Some([Self::ClusterCtaidX, Self::ClusterCtaidY, Self::ClusterCtaidZ, Self::ClusterCtaidW])
            }
            Self::ClusterNctaid => {
                Some([Self::ClusterNctaidX, Self::ClusterNctaidY, Self::ClusterNctaidZ, Self::ClusterNctaidW])
            }
            _ => None,
        }
    }

    /// Whether it may be read at less than its width, as early versions of PTX did.
    pub(crate) fn may_narrow(self) -> bool {
        let groups = [Self::Tid, Self::Ntid, Self::Ctaid, Self::Nctaid];
        self == Self::GridId
            || groups.iter().any(|&group| group == self || group.components().is_some_and(|all| all.contains(&self)))
    }
}
