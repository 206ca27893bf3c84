//! Global memory that lasts from one launch to the next, and launches that can be stepped.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::grid::{Finished, Worker};
use super::machine::Machine;
use super::memory::{Allocation, Global};
use super::{Run, RunOptions};
use crate::error::Diagnostic;
use crate::launch::{Buffer, Launch};
use crate::validate::Valid;

/// The global memory of a simulated device.
///
/// It knows buffers by name. The first launch that has one brings its contents, and later launches find it as the last
/// left it, at the same address. The `.global` variables of a module last in the same way.
///
/// ```
/// use oxiptx::launch::{Buffer, Launch};
/// use oxiptx::sim::{Context, RunOptions};
/// use oxiptx::{parse::parse_ptx, validate::Valid};
///
/// let module = parse_ptx(
///     ".version 7.0 .target sm_80 .address_size 64
///     .entry count(.param .u64 total) {
///         .reg .u64 %total;
///         ld.param.u64 %total, [total];
///         red.global.add.u32 [%total], 1;
///     }",
/// )
/// .module;
/// let launch = Launch::new([1, 1, 1], [32, 1, 1]).buffer_arg(Buffer::from_slice("total", &[0u32]));
/// let (mut context, module, options) = (Context::new(), Valid::new(&module)?, RunOptions::default());
/// context.launch(module, None, &launch, &options)?;
///
/// let mut stepper = context.start(module, None, &launch, &options)?;
/// assert_eq!([(); 2].map(|()| stepper.step().unwrap().line), [4, 5]);
/// assert_eq!(stepper.buffer("total").unwrap().to_vec::<u32>(), [32]);
/// assert_eq!(stepper.finish().buffers[0].to_vec::<u32>(), [64]);
/// # Ok::<(), oxiptx::error::Diagnostic>(())
/// ```
#[derive(Default)]
pub struct Context {
    pub(super) global: Global,
}

/// The lanes that are about to execute an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Their block's index along x, y and z.
    pub block: [u32; 3],
    /// Their warp within the block.
    pub warp: u32,
    /// A bit for each, whether or not its guard holds.
    pub lanes: u32,
    /// The instruction's line.
    pub line: u32,
}

/// A launch that runs one instruction at a time, in the order that a run on one host thread takes.
pub struct Stepper<'a> {
    machine: Machine<'a>,
    launch: &'a Launch,
    worker: Worker,
}

impl Context {
    /// One with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the buffer of this name these contents, and makes it if there is none. It keeps its address.
    pub fn write(&mut self, buffer: &Buffer) {
        self.global.write(buffer);
    }

    /// A copy of the buffer with this name.
    pub fn buffer(&self, name: &str) -> Option<Buffer> {
        self.global.buffer(name).map(Allocation::to_buffer)
    }

    /// A copy of these bytes of the buffer with this name, if it has them. It may be one that is made on demand.
    pub fn read(&self, name: &str, bytes: Range<u64>) -> Option<Vec<u8>> {
        let size = u32::try_from(bytes.end.checked_sub(bytes.start)?).ok()?;
        let (buffer, mut copy) = (self.global.buffer(name).filter(|it| bytes.end <= it.size)?, vec![0; size as usize]);
        buffer.read(bytes.start, &mut copy);
        Some(copy)
    }

    /// Runs a kernel to its end. `entry` may be left out when the module has only one.
    ///
    /// # Errors
    /// If the launch does not suit the kernel or the [chip](RunOptions::chip), or gives a buffer another size or type than
    /// it has here.
    pub fn launch(
        &mut self,
        module: Valid,
        entry: Option<&str>,
        launch: &Launch,
        options: &RunOptions,
    ) -> Result<Run, Diagnostic> {
        let machine = Machine::new(&mut self.global, (module, entry), launch, options, false)?;
        Ok(conclude(&machine, machine.run_grid(), launch))
    }

    /// The same for the only launch of a context, which gives up each buffer as it is copied out.
    pub(crate) fn launch_once(
        mut self,
        module: Valid,
        entry: Option<&str>,
        launch: &Launch,
        options: &RunOptions,
    ) -> Result<Run, Diagnostic> {
        let machine = Machine::new(&mut self.global, (module, entry), launch, options, false)?;
        let (finished, threads) = (machine.run_grid(), machine.host_threads());
        let Machine { program, grid_shadow, buffers, .. } = machine;
        // Which of its races came first depends on the host's threads. On one it is always the same.
        if grid_shadow.has_raced.load(Relaxed) && threads > 1 {
            drop((self, grid_shadow));
            options.progress.iter().for_each(|progress| _ = progress.fetch_sub(finished.blocks_run, Relaxed));
            return Self::new().launch_once(module, entry, launch, &RunOptions { threads: 1, ..options.clone() });
        }
        drop(grid_shadow);
        Ok(Run::new(&program, finished, launch, &buffers, self.global.into_allocations(&buffers)))
    }

    /// Prepares a launch, and executes nothing yet.
    ///
    /// # Errors
    /// As [`Self::launch`].
    pub fn start<'a>(
        &'a mut self,
        module: Valid,
        entry: Option<&str>,
        launch: &'a Launch,
        options: &'a RunOptions,
    ) -> Result<Stepper<'a>, Diagnostic> {
        let machine = Machine::new(&mut self.global, (module, entry), launch, options, true)?;
        Ok(Stepper { worker: Worker::new(&machine), machine, launch })
    }
}

impl Stepper<'_> {
    /// Runs until a warp is about to execute an instruction, and says which. `None` once the launch has ended, whether
    /// well or by a fault.
    pub fn step(&mut self) -> Option<Position> {
        self.worker.advance(&self.machine)
    }

    /// A copy of the buffer with this name, as it is now.
    pub fn buffer(&self, name: &str) -> Option<Buffer> {
        self.machine.global.buffer(name).map(Allocation::to_buffer)
    }

    /// Runs the rest.
    pub fn finish(self) -> Run {
        conclude(&self.machine, self.worker.finish(&self.machine), self.launch)
    }
}

fn conclude(machine: &Machine, finished: Finished, launch: &Launch) -> Run {
    Run::new(
        &machine.program,
        finished,
        launch,
        &machine.buffers,
        machine.buffers.iter().map(|&index| machine.global.allocation(index)),
    )
}
