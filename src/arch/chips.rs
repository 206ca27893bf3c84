//! One row for each chip. A row names every figure, so none is inherited by mistake.
//!
//! The limits are those of NVIDIA's `cuda_occupancy.h` and `cuda::arch_traits`. Where no timing is published for a
//! chip, its row names that of its nearest relative.

use super::memory::MemorySystem;
use super::timing::{
    AMPERE, AMPERE_ADA, BLACKWELL, BLACKWELL_GEFORCE, BLACKWELL_ULTRA, Generation, HOPPER, TURING, TensorCores,
};
use super::{Adders, PtxVersion, Target, Variant};

pub(crate) struct Chip {
    /// What an SM holds.
    pub(super) warps: u32,
    pub(super) blocks: u32,
    pub(super) shared_kib: u32,
    /// Its named barriers, if they can run out.
    pub(super) barriers: Option<u32>,
    pub(super) has_tmem: bool,
    pub(super) has_clusters: bool,
    pub(crate) generation: &'static Generation,
    pub(crate) tensor_cores: TensorCores,
    pub(crate) adders: Adders,
    pub(crate) memory: MemorySystem,
    /// The card for which times are estimated, unless another is named.
    pub(super) card: &'static str,
    /// The first is the one shown beside the number.
    pub(super) cards: &'static [&'static str],
}

/// Each target comes with its variant and the first version of PTX that has it.
macro_rules! chips {
    ($($number:literal [$($name:ident $variant:ident $major:literal $minor:literal),+] { $($figures:tt)+ })+) => {
        /// A target that ptxas knows, from Turing on.
        ///
        /// Targets have no order, because they are not a ladder: `Sm90a` has instructions that `Sm100` lacks.
        /// Ask [`SmVersion::capabilities`] instead.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SmVersion {
            $($(
                #[doc = concat!("Compute capability ", $number, ", ", stringify!($variant), " instruction set.")]
                $name,
            )+)+
        }

        impl SmVersion {
            /// Every target.
            pub const ALL: &[Self] = &[$($(Self::$name,)+)+];

            /// The same as a `.target` directive.
            pub const fn target(self) -> Target {
                match self { $($(Self::$name => Target { number: $number, variant: Variant::$variant },)+)+ }
            }

            /// The first version of PTX with this target.
            pub const fn first_version(self) -> PtxVersion {
                match self { $($(Self::$name => PtxVersion::new($major, $minor),)+)+ }
            }

            pub(crate) const fn figures(self) -> &'static Chip {
                match self { $($(Self::$name)|+ => &Chip { $($figures)+ },)+ }
            }
        }
    };
}

chips! {
    75 [Sm75 Plain 6 3] {
        warps: 32, blocks: 16, shared_kib: 64, barriers: None, has_tmem: false, has_clusters: false,
        generation: &TURING, tensor_cores: TensorCores::GRAPHICS, card: "T4",
        adders: Adders::TURING_AMPERE, memory: MemorySystem::TURING,
        cards: &["T4", "T4G", "T400", "T500", "T550", "T600", "T1000", "T1200", "T2000", "GTX 1630", "GTX 1650",
            "GTX 1660", "RTX 2060", "RTX 2070", "RTX 2080", "RTX 8000", "MX450", "MX550", "TU102", "TU104",
            "TU106"],
    }
    80 [Sm80 Plain 7 0] {
        warps: 64, blocks: 32, shared_kib: 164, barriers: None, has_tmem: false, has_clusters: false,
        generation: &AMPERE, tensor_cores: TensorCores::A100, card: "A100 80GB",
        adders: Adders::TURING_AMPERE, memory: MemorySystem::A100,
        cards: &["A100", "A30", "A800", "A100X", "A30X", "GA100"],
    }
    86 [Sm86 Plain 7 1] {
        warps: 48, blocks: 16, shared_kib: 100, barriers: None, has_tmem: false, has_clusters: false,
        generation: &AMPERE_ADA, tensor_cores: TensorCores::GRAPHICS, card: "RTX 3090",
        adders: Adders::TURING_AMPERE, memory: MemorySystem::AMPERE,
        cards: &["RTX 3090", "RTX 2050", "RTX 3050", "RTX 3060", "RTX 3070", "RTX 3080", "A2", "A10", "A10G",
            "A16", "A40", "A400", "A500", "A1000", "A2000", "A3000", "A4000", "A4500", "A5000", "A5500", "A6000",
            "MX570", "GA102", "GA104", "GA106"],
    }
    87 [Sm87 Plain 7 4] {
        warps: 48, blocks: 16, shared_kib: 164, barriers: None, has_tmem: false, has_clusters: false,
        generation: &AMPERE_ADA, tensor_cores: TensorCores::ORIN, card: "A100 80GB",
        adders: Adders::TURING_AMPERE, memory: MemorySystem::A100,
        cards: &["Orin"],
    }
    88 [Sm88 Plain 9 0] {
        warps: 48, blocks: 16, shared_kib: 100, barriers: None, has_tmem: false, has_clusters: false,
        generation: &AMPERE_ADA, tensor_cores: TensorCores::GRAPHICS, card: "RTX 3090",
        adders: Adders::TURING_AMPERE, memory: MemorySystem::AMPERE,
        cards: &[],
    }
    89 [Sm89 Plain 7 8] {
        warps: 48, blocks: 24, shared_kib: 100, barriers: None, has_tmem: false, has_clusters: false,
        generation: &AMPERE_ADA, tensor_cores: TensorCores::GRAPHICS, card: "RTX 4090",
        adders: Adders::ADA, memory: MemorySystem::ADA,
        cards: &["RTX 4090", "RTX 4050", "RTX 4060", "RTX 4070", "RTX 4080", "RTX 5880", "L2", "L4", "L20",
            "L40", "L40S", "AD102", "AD103", "AD104"],
    }
    90 [Sm90 Plain 7 8, Sm90a Specific 8 0] {
        warps: 64, blocks: 32, shared_kib: 228, barriers: Some(64), has_tmem: false, has_clusters: true,
        generation: &HOPPER, tensor_cores: TensorCores::HOPPER, card: "H100 SXM",
        adders: Adders::HOPPER, memory: MemorySystem::HOPPER,
        cards: &["H100", "H20", "H200", "H800", "GH200", "GH100"],
    }
    100 [Sm100 Plain 8 6, Sm100f Family 8 8, Sm100a Specific 8 6] {
        warps: 64, blocks: 32, shared_kib: 228, barriers: Some(64), has_tmem: true, has_clusters: true,
        generation: &BLACKWELL, tensor_cores: TensorCores::BLACKWELL, card: "B200",
        adders: Adders::BLACKWELL, memory: MemorySystem::BLACKWELL,
        cards: &["B200", "B100", "GB200", "GB100"],
    }
    103 [Sm103 Plain 8 8, Sm103f Family 8 8, Sm103a Specific 8 8] {
        warps: 64, blocks: 32, shared_kib: 228, barriers: Some(32), has_tmem: true, has_clusters: true,
        generation: &BLACKWELL_ULTRA, tensor_cores: TensorCores::BLACKWELL, card: "B200",
        adders: Adders::BLACKWELL, memory: MemorySystem::BLACKWELL,
        cards: &["B300", "GB300"],
    }
    107 [Sm107 Plain 9 4, Sm107f Family 9 4, Sm107a Specific 9 4] {
        warps: 32, blocks: 16, shared_kib: 228, barriers: Some(16), has_tmem: true, has_clusters: true,
        generation: &BLACKWELL, tensor_cores: TensorCores::BLACKWELL, card: "B200",
        adders: Adders::BLACKWELL, memory: MemorySystem::BLACKWELL,
        cards: &[],
    }
    110 [Sm110 Plain 9 0, Sm110f Family 9 0, Sm110a Specific 9 0] {
        warps: 48, blocks: 24, shared_kib: 228, barriers: Some(24), has_tmem: true, has_clusters: true,
        generation: &BLACKWELL_ULTRA, tensor_cores: TensorCores::BLACKWELL, card: "B200",
        adders: Adders::BLACKWELL, memory: MemorySystem::BLACKWELL,
        cards: &["Thor", "T4000", "T5000"],
    }
    120 [Sm120 Plain 8 7, Sm120f Family 8 8, Sm120a Specific 8 7] {
        warps: 48, blocks: 24, shared_kib: 100, barriers: Some(24), has_tmem: false, has_clusters: true,
        generation: &BLACKWELL_GEFORCE, tensor_cores: TensorCores::GRAPHICS, card: "RTX 5090",
        adders: Adders::BLACKWELL_GEFORCE, memory: MemorySystem::BLACKWELL_GEFORCE,
        cards: &["RTX 5090", "RTX 5050", "RTX 5060", "RTX 5070", "RTX 5080", "GB202", "GB203", "GB205", "GB206"],
    }
    121 [Sm121 Plain 8 8, Sm121f Family 8 8, Sm121a Specific 8 8] {
        warps: 48, blocks: 24, shared_kib: 100, barriers: Some(24), has_tmem: false, has_clusters: true,
        generation: &BLACKWELL_GEFORCE, tensor_cores: TensorCores::GRAPHICS, card: "RTX 5090",
        adders: Adders::BLACKWELL_GEFORCE, memory: MemorySystem::BLACKWELL_GEFORCE,
        cards: &["GB10", "DGX Spark"],
    }
}
