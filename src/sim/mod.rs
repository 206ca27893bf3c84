//! Runs a kernel on the CPU, and reports its results, its faults and its memory traffic.
//!
//! ```
//! use oxiptx::launch::{Buffer, Launch};
//! use oxiptx::{parse::parse_ptx, sim};
//!
//! let module = parse_ptx(
//!     ".version 7.0 .target sm_80 .address_size 64
//!     .entry square(.param .u64 out) {
//!         .reg .u32 %t, %square;
//!         .reg .u64 %out;
//!         ld.param.u64 %out, [out];
//!         mov.u32 %t, %tid.x;
//!         mul.lo.u32 %square, %t, %t;
//!         mad.wide.u32 %out, %t, 4, %out;
//!         st.global.u32 [%out], %square;
//!     }",
//! )
//! .module;
//! let out = Buffer::from_slice("out", &[0u32; 4]).expect_slice(&[0u32, 1, 4, 9]);
//! let launch = Launch::new([1, 1, 1], [4, 1, 1]).buffer_arg(out);
//! let run = sim::run(&module, None, &launch, &sim::RunOptions::default())?;
//! assert!(run.passed(), "{run}");
//! # Ok::<(), oxiptx::error::Diagnostic>(())
//! ```

mod cluster;
mod context;
mod decode;
mod event;
mod exec;
mod fault;
mod geometry;

mod grid;
#[cfg(feature = "app")]
mod host;
mod machine;
mod memory;
mod observers;
mod options;
mod program;

mod report;
mod tally;
#[cfg(test)]
mod tests;

pub use context::{Context, Position, Stepper};
#[cfg(feature = "app")]
pub(crate) use exec::{decode_tensor_map, encode_tensor_map};
pub use fault::{Fault, FaultKind};
#[cfg(feature = "app")]
pub(crate) use host::Window;
pub use options::{RunOptions, TraceRequest};
pub use report::{
    Execution, GlobalTraffic, InstructionCounters, Outcome, Run, SharedTraffic, TracedOperand, WorstAccess,
};

use crate::error::Diagnostic;
use crate::ir::PtxModule;
use crate::isa::Opcode;
// Released paths.
pub use crate::gpu::{GpuRun, run_on_gpu};
use crate::launch::Launch;
use crate::validate::Valid;

/// Runs a kernel of `module` in a [`Context`] of its own. `entry` may be left out when there is only one.
///
/// What goes wrong while the kernel runs is no error, but the run's [`Fault`].
///
/// # Errors
/// If the module is not legal PTX, or the launch does not suit the kernel or the [chip](RunOptions::chip).
pub fn run(module: &PtxModule, entry: Option<&str>, launch: &Launch, options: &RunOptions) -> Result<Run, Diagnostic> {
    Context::new().launch_once(Valid::new(module)?, entry, launch, options)
}

/// Whether [`run`] can execute this opcode. One that it cannot is a fault of the kind `unsupported`.
pub fn executes(opcode: Opcode) -> bool {
    decode::lowering(opcode).is_some()
}
