//! From a profile to a changed kernel.
//!
//! A [`ProfileData`] comes from a run on the CPU or from Nsight Compute. The [`ProfileGuidedOptimizer`] turns it into
//! [`CodeGenDecision`]s, and [`apply_profile_decisions`] generates the kernel again with them.
//!
//! ```
//! use oxiptx::spec::{Input, Options};
//! use oxiptx::{KernelProfile, ProfileData, ProfileGuidedOptimizer, apply_profile_decisions};
//!
//! let spec = Input::from_text("k.toml", "template = \"transpose\"\nparams.shared_layout = \"plain\"");
//! let mut kernel = KernelProfile::new(spec, Options::default());
//! let profile = ProfileData::from_simulation(&kernel.generate().unwrap())?;
//! let decisions = ProfileGuidedOptimizer::new(&profile).decide(&kernel);
//! let better = apply_profile_decisions(&mut kernel, &decisions).unwrap();
//! assert_eq!(oxiptx::analyze_bank_conflicts(better.function().unwrap()).worst_ways(), Some(1));
//! # Ok::<(), oxiptx::error::Diagnostic>(())
//! ```

mod data;
mod kernel;
mod nsight;
mod optimizer;
mod remedies;
mod simulated;
mod text;

pub use data::{
    Bottleneck, BranchProfile, HotSpot, MemoryAccessProfile, ProfileData, ProfileMetrics, ProfileOrigin, StallReason,
};
pub use kernel::{KernelProfile, TileConfig, apply_profile_decisions};
pub use optimizer::{CodeGenDecision, ProfileGuidedOptimizer};
