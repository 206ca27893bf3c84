//! What each target can do. Every answer comes from the table that the validator reads, so the two cannot disagree.
//!
//! ```
//! use oxiptx::{SmVersion, features::Feature};
//!
//! assert!(SmVersion::Sm90a.capabilities().has_wgmma);
//! assert!(!Feature::Wgmma.is_on(SmVersion::Sm100a));
//! assert_eq!(Feature::CpAsync.targets(), "sm_80 or later");
//! ```

use crate::arch::{ChipLimits, PtxVersion, SmVersion};
use crate::isa::gate::TargetList;
use crate::isa::instruction_forms;

/// Whether this build can run kernels on a card: the Cargo feature `gpu`.
pub const BUILT_WITH_GPU: bool = cfg!(feature = "gpu");

macro_rules! features {
    ($($variant:ident $field:ident $spelling:literal;)+) => {
        /// Something that not every target has. One instruction stands for each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Feature {
            $(#[doc = concat!("`", $spelling, "`")] $variant,)+
        }

        impl Feature {
            /// Every feature.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// Its name, such as `cp_async`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($field),)+ }.trim_start_matches("has_")
            }

            /// The instruction that stands for it.
            pub const fn instruction(self) -> &'static str {
                match self { $(Self::$variant => $spelling,)+ }
            }
        }

        /// The features of a target. Each flag says whether the instruction that it names is legal there.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct ArchCapabilities {
            $(#[doc = concat!("`", $spelling, "`")] pub $field: bool,)+
            /// The chip's resources.
            pub limits: ChipLimits,
        }

        impl ArchCapabilities {
            /// The features of `sm`.
            pub fn for_sm(sm: SmVersion) -> Self {
                Self { $($field: Feature::$variant.is_on(sm),)+ limits: sm.limits() }
            }
        }
    };
}

features! {
    TensorCores has_tensor_cores "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32";
    Ldmatrix has_ldmatrix "ldmatrix.sync.aligned.m8n8.x4.shared.b16";
    AmpereMma has_ampere_mma "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
    Tf32 has_tf32 "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32";
    Bf16 has_bf16 "cvt.rn.bf16.f32";
    CpAsync has_cp_async "cp.async.cg.shared.global";
    Redux has_redux "redux.sync.add.u32";
    FloatRedux has_float_redux "redux.sync.max.f32";
    Mbarrier has_mbarrier "mbarrier.init.shared.b64";
    Fp8 has_fp8 "cvt.rn.satfinite.e4m3x2.f32";
    Fp6Fp4 has_fp6_fp4 "cvt.rn.satfinite.e2m1x2.f32";
    Stmatrix has_stmatrix "stmatrix.sync.aligned.m8n8.x4.shared.b16";
    Tma has_tma "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes";
    Clusters has_clusters "barrier.cluster.arrive";
    Wgmma has_wgmma "wgmma.fence.sync.aligned";
    Setmaxnreg has_setmaxnreg "setmaxnreg.inc.sync.aligned.u32";
    Tcgen05 has_tcgen05 "tcgen05.mma.cta_group::1.kind::f16";
}

impl Feature {
    /// Whether this target has it.
    pub fn is_on(self, sm: SmVersion) -> bool {
        sm.supports(self.instruction())
    }

    /// The lowest `.version` of a module that uses it on this target, or `None` if the target lacks it.
    pub fn version_on(self, sm: SmVersion) -> Option<PtxVersion> {
        let versions = instruction_forms(self.instruction()).ok()?.iter().filter_map(|opcode| opcode.version_on(sm));
        versions.min().map(|version| version.max(sm.first_version()))
    }

    /// The targets that have it, in words.
    pub fn targets(self) -> String {
        TargetList::those(|sm| self.is_on(sm)).to_string()
    }
}

impl SmVersion {
    /// Its features.
    pub fn capabilities(self) -> ArchCapabilities {
        ArchCapabilities::for_sm(self)
    }

    /// Whether an instruction with this spelling is legal on this target.
    pub fn supports(self, spelling: &str) -> bool {
        instruction_forms(spelling).is_ok_and(|forms| forms.iter().any(|opcode| opcode.runs_on(self)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn features_begin_where_the_manual_says() {
        for (feature, sm, version) in [
            (Feature::CpAsync, SmVersion::Sm80, "7.0"),
            (Feature::Fp8, SmVersion::Sm89, "8.1"),
            (Feature::Tma, SmVersion::Sm90, "8.0"),
            (Feature::Wgmma, SmVersion::Sm90a, "8.0"),
            (Feature::Tcgen05, SmVersion::Sm100f, "8.8"),
        ] {
            assert_eq!(SmVersion::ALL.iter().find(|&&sm| feature.is_on(sm)), Some(&sm), "{feature:?}");
            assert_eq!(feature.version_on(sm).unwrap().to_string(), version, "{feature:?}");
        }
        for feature in Feature::ALL {
            assert!(SmVersion::ALL.iter().any(|&sm| feature.is_on(sm)), "the table lacks {}", feature.instruction());
        }
    }
}
