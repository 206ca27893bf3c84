//! Where data lies: in the banks and tiles of shared memory, in tensor memory, and in the registers of a warp.

pub(crate) mod banks;
pub(crate) mod descriptor;
mod fragment;
pub(crate) mod swizzle;
pub(crate) mod tmem;

pub(crate) use fragment::input_bits;
pub use fragment::{Fragment, Matrix};
