//! A launch that is ready to run.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::RunOptions;
use super::decode::decode;
use super::event::Origin;
use super::exec::CANCELLABLE;
use super::fault::{Fault, FaultKind};
use super::geometry::Geometry;
use super::memory::{Global, ReadOnly, Regions, Symbols, TMEM_COLUMNS, TMEM_LANES};
use super::observers::GridShadow;
use super::program::Program;
use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::lanes::Row;
use crate::lanes::simd::Simd;
use crate::launch::Launch;
use crate::validate::Valid;

/// Host memory for the clusters that one host thread holds at once.
pub(super) const MAX_RESIDENT_BYTES: usize = 2 << 30;

/// All that the clusters of a run have in common.
pub(super) struct Machine<'a> {
    pub(super) program: Program,
    pub(super) geometry: Geometry,
    pub(super) global: &'a Global,
    /// Where the launch's buffers are in it.
    pub(super) buffers: Vec<usize>,
    pub(super) shared: Regions,
    pub(super) parameters: ReadOnly,
    pub(super) constants: ReadOnly,
    /// The bytes between the shared memories of a cluster's blocks.
    pub(super) shared_stride: u32,
    /// Where tensor memory starts within those bytes.
    pub(super) tmem_start: u32,
    pub(super) options: &'a RunOptions,
    pub(super) simd: Simd,
    /// How many clusters run.
    pub(super) chosen: u64,
    started: AtomicU64,
    pub(super) first_faulty: AtomicU64,
    /// The effort of all host threads, if the run has a budget.
    pub(super) spent: AtomicU64,
    pub(super) grid_shadow: GridShadow,
    /// Whether any byte of global memory may be undefined.
    pub(super) has_undefined: AtomicBool,
    /// The chip that was asked for, or else that of the module's target.
    pub(super) chip: SmVersion,
    /// The kernel asks for what only a cooperative launch has.
    pub(super) lacks_grid_workspace: bool,
}

impl<'a> Machine<'a> {
    /// With `pauses`, it stops before each instruction.
    pub(super) fn new(
        global: &'a mut Global,
        (module, entry): (Valid, Option<&str>),
        launch: &Launch,
        options: &'a RunOptions,
        pauses: bool,
    ) -> Result<Self, Diagnostic> {
        let (fit, module) = (launch.fit(module, entry, options.chip)?, module.module());
        let geometry = Geometry::new(launch, fit.cluster, module.static_shared_bytes(fit.kernel) as u32);
        let sampled = options.sample.map_or(u64::MAX, |blocks| blocks / geometry.blocks_per_cluster as u64);
        let chosen = sampled.clamp(1, geometry.clusters());
        let buffers = global.admit_all(launch, chosen < geometry.clusters())?;
        let mut symbols = Symbols::new(module, &fit, launch, &buffers, global)?;
        let lacks_grid_workspace = symbols.grid_workspace.is_some() && !options.is_cooperative;
        if lacks_grid_workspace {
            symbols.grid_workspace = Some(0);
        }
        // A target before Turing runs on the first chip that is known.
        let chip = options.chip.or(module.target.sm()).unwrap_or(SmVersion::Sm75);
        let program = decode(&symbols, &geometry, options, chip, pauses)?;
        global.prepare(options, program.communicates && chosen < geometry.clusters());
        let grid_shadow = GridShadow::new(global, &symbols, options.checks);
        let Symbols { shared, parameters, constants, .. } = symbols;
        let tmem_start = shared.end().next_multiple_of(1024);
        let tmem_bytes = if program.uses_tmem { 4 * TMEM_LANES * TMEM_COLUMNS } else { 0 };
        let machine = Self {
            grid_shadow,
            has_undefined: global.may_be_undefined().into(),
            chip,
            lacks_grid_workspace,
            program,
            geometry,
            global,
            buffers,
            shared_stride: tmem_start + tmem_bytes,
            tmem_start,
            shared,
            parameters,
            constants,
            options,
            simd: if options.fast_paths { Simd::detect() } else { Simd::BASELINE },
            chosen,
            started: AtomicU64::new(0),
            first_faulty: AtomicU64::new(u64::MAX),
            spent: AtomicU64::new(0),
        };
        if machine.cluster_bytes() > MAX_RESIDENT_BYTES {
            let message = format!("a block's registers and stacks need over {} GiB", MAX_RESIDENT_BYTES >> 30);
            return Err(Diagnostic::error(message).at(fit.kernel.span));
        }
        Ok(machine)
    }

    /// The shared and tensor memory of a cluster.
    pub(super) fn cluster_memory_bytes(&self) -> usize {
        self.shared_stride as usize * self.geometry.blocks_per_cluster
    }

    /// Roughly what a cluster takes of the host's memory.
    pub(super) fn cluster_bytes(&self) -> usize {
        const WARP_STATE: usize = 4096;
        let warp = self.program.rows.len() * size_of::<Row>() + 32 * self.program.functions[0].frame_size;
        let warp = WARP_STATE + if self.options.checks { 2 * warp } else { warp };
        let shadow = if self.options.checks { 28 / self.program.granule as usize } else { 0 };
        let shared = self.shared_stride as usize * (1 + shadow);
        warp * self.geometry.warps_per_cluster()
            + shared * self.geometry.blocks_per_cluster
            + 4 * self.program.ops.len()
    }

    pub(super) fn has_unstarted(&self) -> bool {
        self.started.load(Relaxed) < self.chosen
    }

    /// The next cluster to run, and those that it may cancel.
    pub(super) fn next_clusters(&self) -> VecDeque<u64> {
        let count = if self.program.cancels { 1 + CANCELLABLE } else { 1 };
        let first = self.started.fetch_add(count, Relaxed);
        (first..self.chosen.min(first + count)).map(|position| self.cluster_at(position)).collect()
    }

    /// A sample is spread from the first to the last, unless blocks may need those before.
    fn cluster_at(&self, position: u64) -> u64 {
        let last = self.geometry.clusters() - 1;
        let at = |position: u64| match self.chosen - 1 {
            steps if steps == 0 || steps == last || self.program.communicates => position,
            steps => (u128::from(position) * u128::from(last) / u128::from(steps)) as u64,
        };
        let is_last = position + 1 == self.chosen;
        match self.options.focus().and_then(|block| self.geometry.cluster_of(block)) {
            Some(traced) if at(position) <= traced && (is_last || traced < at(position + 1)) => traced,
            _ => at(position),
        }
    }

    #[cold]
    pub(super) fn fault(
        &self,
        cluster: u64,
        Origin { warp, pc }: Origin,
        lane: usize,
        kind: FaultKind,
        message: String,
    ) -> Box<Fault> {
        Box::new(Fault {
            kind,
            line: self.program.line(pc),
            other_line: None,
            block: self.geometry.block_index(cluster, warp / self.geometry.warps_per_block),
            thread: self.geometry.thread_index(warp, lane),
            address: None,
            buffer: None,
            message,
        })
    }
}
