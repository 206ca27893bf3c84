//! Kernels from parameters.
//!
//! A template is a plain struct with a default for every field. Problem sizes are arguments of the kernel, which is
//! right for any of them; the fields that hold sizes only set the test launch.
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

pub mod attention;
pub(crate) mod catalogue;
pub mod elementwise;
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

pub use kernel::{ArgumentGuide, Kernel, LaunchGuide, TargetChoice, TensorMapGuide};
pub use own::{Template, Values, register};
pub use params::Param;
pub use parts::rows::RowTeam;
pub use parts::{DType, SharedLayout};
