//! Kernels from parameters.
//!
//! A template is a plain struct with a default for every field. Problem sizes are arguments of the kernel, which is
//! right for any of them; the fields that hold sizes set the test launch, and what `tuned` chooses.
//!
//! ```
//! use oxiptx::prelude::*;
//!
//! let mut gemm = GemmTemplate::default();
//! gemm.epilogue = EpilogueKind::BiasRelu;
//! let kernel = gemm.generate(SmVersion::Sm86)?;
//! assert_eq!(kernel.launch.block, [256, 1, 1]);
//! assert!(kernel.ptx.contains(".target sm_86"));
//! # Ok::<(), PtxGenError>(())
//! ```

#[macro_use]
pub(crate) mod params;

mod advice;
pub mod attention;
pub mod batch_norm;
pub(crate) mod catalogue;
pub mod conv2d;
pub mod elementwise;
pub mod fused;
pub mod gemm;
mod kernel;
pub mod norm;
mod own;
pub mod parts;
pub mod reduction;
pub(crate) mod reference;
pub mod scan;
pub mod softmax;
pub mod transpose;
pub(crate) mod tuning;

pub use kernel::{ArgumentGuide, Kernel, LaunchGuide, TargetChoice, TensorMapGuide};
pub use own::{Template, Values, register};
pub use params::Param;
pub use parts::rows::RowTeam;
pub use parts::{DType, SharedLayout};
