//! What a target can do, read from the same table as the validator.

use crate::arch::{ChipLimits, SmVersion};

macro_rules! capabilities {
    ($($field:ident: $spelling:literal;)+) => {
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
                Self { $($field: sm.supports($spelling),)+ limits: sm.limits() }
            }
        }
    };
}

capabilities! {
    has_tensor_cores: "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32";
    has_ldmatrix: "ldmatrix.sync.aligned.m8n8.x4.shared.b16";
    has_ampere_mma: "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
    has_bf16: "cvt.rn.bf16.f32";
    has_cp_async: "cp.async.cg.shared.global";
    has_redux: "redux.sync.add.u32";
    has_float_redux: "redux.sync.max.f32";
    has_mbarrier: "mbarrier.init.shared.b64";
    has_fp8: "cvt.rn.satfinite.e4m3x2.f32";
    has_fp6_fp4: "cvt.rn.satfinite.e2m1x2.f32";
    has_stmatrix: "stmatrix.sync.aligned.m8n8.x4.shared.b16";
    has_tma: "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes";
    has_clusters: "barrier.cluster.arrive";
    has_wgmma: "wgmma.fence.sync.aligned";
    has_setmaxnreg: "setmaxnreg.inc.sync.aligned.u32";
    has_tcgen05: "tcgen05.mma.cta_group::1.kind::f16";
}

impl SmVersion {
    /// Its features.
    pub fn capabilities(self) -> ArchCapabilities {
        ArchCapabilities::for_sm(self)
    }

    /// Whether an instruction with this spelling is legal on this target.
    pub fn supports(self, spelling: &str) -> bool {
        super::instruction_forms(spelling).is_ok_and(|forms| forms.iter().any(|opcode| opcode.runs_on(self)))
    }
}
