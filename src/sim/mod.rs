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
pub(crate) mod itinerary;
mod machine;
mod memory;
mod neighbours;
mod observers;
mod options;
mod program;
#[cfg_attr(not(feature = "app"), allow(dead_code, unused_imports))]
pub(crate) mod recording;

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
use crate::launch::{Launch, Writer};
use crate::validate::Valid;

/// Runs a kernel of `module` in a [`Context`] of its own. `entry` may be left out when there is only one.
///
/// What goes wrong while the kernel runs is no error, but the run's [`Fault`].
///
/// # Errors
/// If the module is not legal PTX, or the launch does not suit the kernel or the [chip](RunOptions::chip).
pub fn run(module: &PtxModule, entry: Option<&str>, launch: &Launch, options: &RunOptions) -> Result<Run, Diagnostic> {
    let module = Valid::new(module)?;
    let mut run = Context::new().launch_once(module, entry, launch, options)?;
    let elements: Vec<_> =
        run.mismatches.iter().filter_map(|it| Some((launch.buffer_index(&it.buffer)?, it.index))).collect();
    if !elements.is_empty() {
        let writers = writers(module, entry, launch, options, &elements)?;
        run.mismatches.iter_mut().zip(writers).for_each(|(mismatch, writer)| mismatch.writer = writer);
    }
    Ok(run)
}

/// Runs a launch for the last store to each element, which is given by its buffer's place and its own.
pub(crate) fn writers(
    module: Valid,
    entry: Option<&str>,
    launch: &Launch,
    options: &RunOptions,
    elements: &[(usize, usize)],
) -> Result<Vec<Option<Writer>>, Diagnostic> {
    let sought =
        elements.iter().map(|&(buffer, index)| (buffer, (index * launch.buffers[buffer].ty.size_bytes()) as u64));
    let options = RunOptions { sought: sought.collect(), checks: false, progress: None, ..options.clone() };
    let mut context = Context::new();
    let finished = machine::Machine::new(&mut context.global, (module, entry), launch, &options, false)?.run_grid();
    let found = Some(finished.tally.writers).filter(|_| !finished.cancelled).unwrap_or_default();
    Ok((0..elements.len()).map(|place| found.get(&place).copied()).collect())
}

/// Whether [`run`] can execute this opcode. One that it cannot is a fault of the kind `unsupported`.
pub fn executes(opcode: Opcode) -> bool {
    decode::lowering(opcode).is_some()
}
