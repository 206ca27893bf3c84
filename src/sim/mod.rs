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
mod decode;
mod exec;
mod fault;
mod geometry;
mod gpu;
mod grid;
mod memory;
mod options;
mod program;
mod race;
mod report;
mod tally;
#[cfg(test)]
mod tests;

pub use fault::{Fault, FaultKind};
pub use gpu::{GpuRun, run_on_gpu};
pub use options::{RunOptions, TraceRequest};
pub use report::{
    Execution, GlobalTraffic, InstructionCounters, Outcome, Run, SharedTraffic, TracedOperand, WorstAccess,
};

use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::ir::PtxModule;
use crate::isa::Opcode;
use crate::launch::{Fit, Launch};

/// Runs a kernel of `module`. `entry` may be left out when there is only one.
///
/// What goes wrong while the kernel runs is no error, but the run's [`Fault`].
///
/// # Errors
/// If the module is not legal PTX, or the launch does not suit the kernel or the [chip](RunOptions::chip).
pub fn run(module: &PtxModule, entry: Option<&str>, launch: &Launch, options: &RunOptions) -> Result<Run, Diagnostic> {
    let fit = check(module, entry, launch, options.chip)?;
    let machine = grid::Machine::new(module, &fit, launch, options)?;
    let finished = machine.run_grid();
    Ok(Run::new(machine, finished, launch))
}

/// Whether [`run`] can execute this opcode. One that it cannot is a fault of the kind `unsupported`.
pub fn executes(opcode: Opcode) -> bool {
    decode::lowering(opcode).is_some()
}

fn check<'a>(
    module: &'a PtxModule,
    entry: Option<&str>,
    launch: &Launch,
    chip: Option<SmVersion>,
) -> Result<Fit<'a>, Diagnostic> {
    if let Some(error) = crate::emit::validate_module(module).errors.into_iter().next() {
        return Err(error);
    } else if module.address_size == Some(32) {
        return Err(Diagnostic::error("only modules with `.address_size 64` can run"));
    }
    launch.fit(module, entry, chip)
}
