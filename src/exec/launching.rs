//! A launch: whether the driver would take it, its run, and what to say of its fault.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::allocations::Kind;
use super::calls::Work;
use super::device::{Answer, Device, Failure, refuse};
use super::host::Silence;
use super::sites::{Site, places};
use super::status::Status;
use super::{Launched, News};
use crate::arch::PORTABLE_CLUSTER_BLOCKS;
use crate::launch::{Argument, Launch, volume};
use crate::sim::{Fault, FaultKind, Outcome, Run, RunOptions};
use crate::spec::{SourceMap, extents};
use crate::text::quoted;
use crate::validate::Valid;

/// What stands in `<<<>>>`.
#[derive(Clone, Default)]
pub(super) struct Configuration {
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) dynamic_shared: u64,
    pub(super) stream: u64,
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) is_cooperative: bool,
    pub(super) site: Site,
}

/// One that the driver has taken.
#[derive(Clone)]
pub(super) struct Prepared {
    kernel: u64,
    launch: Launch,
    is_cooperative: bool,
    site: Site,
}

impl Device<'_> {
    /// `pointers` is the address of an array with that of each argument.
    pub(super) fn read_arguments(&mut self, kernel: u64, pointers: u64) -> Answer<Vec<Vec<u8>>> {
        let sizes = self.modules.kernel(kernel)?.0.parameter_sizes.clone();
        let read = |(place, size): (u64, u64)| {
            let (address, mut bytes) = (self.read(pointers.wrapping_add(8 * place))?, vec![0; size as usize]);
            self.read_bytes(address, &mut bytes).map(|()| bytes)
        };
        (0..).zip(sizes).map(read).collect()
    }

    pub(super) fn launch(&mut self, kernel: u64, how: Configuration, mut arguments: Vec<Vec<u8>>) -> Answer {
        for word in arguments.iter_mut().flat_map(|bytes| bytes.as_chunks_mut().0) {
            self.allocations
                .registered(u64::from_le_bytes(*word))
                .into_iter()
                .for_each(|address| *word = address.to_le_bytes());
        }
        let (chip, (about, program)) = (self.chip, self.modules.kernel(kernel)?);
        let (args, dynamic_shared) =
            (arguments.into_iter().map(Argument::Bytes).collect(), how.dynamic_shared.try_into().unwrap_or(u32::MAX));
        let launch =
            Launch { cluster: how.cluster.or(about.cluster), dynamic_shared, args, ..Launch::new(how.grid, how.block) };
        let cluster_blocks = launch.cluster.map_or(1, volume);
        if let Some((_, flaw)) = launch.shape_flaw(None) {
            return refuse(Status::InvalidConfiguration, flaw);
        } else if let Some((_, flaw)) = launch.shape_flaw(launch.cluster) {
            return refuse(Status::InvalidClusterSize, flaw);
        } else if cluster_blocks > PORTABLE_CLUSTER_BLOCKS.into() && !about.allows_large_clusters {
            return refuse(
                Status::InvalidClusterSize,
                "a cluster of over 8 blocks needs cudaFuncAttributeNonPortableClusterSizeAllowed",
            );
        } else if dynamic_shared > about.most_dynamic_shared {
            let (most, cure) = (about.most_dynamic_shared, "cudaFuncAttributeMaxDynamicSharedMemorySize raises that");
            return refuse(
                Status::InvalidValue,
                format!(
                    "it asks for {} bytes of dynamic shared memory, and may have {most}; {cure}",
                    how.dynamic_shared
                ),
            );
        } else if let Err(problem) = launch.fit(Valid::as_read(&program.module), Some(&about.symbol), Some(chip)) {
            return refuse(
                if problem.message.contains("cluster") { Status::InvalidClusterSize } else { Status::InvalidValue },
                problem.message,
            );
        }
        let threads = launch.threads_per_block() as u32;
        if let Some(objection) = self.modules.objection(kernel, threads)?.filter(|it| it.is_error()) {
            return refuse(Status::LaunchOutOfResources, objection.summary());
        } else if how.is_cooperative {
            let per_sm = self.modules.occupancy(kernel, threads, how.dynamic_shared, 1)?.blocks_per_sm;
            let (card, blocks) = (self.card, launch.blocks());
            if blocks > (per_sm * card.sms).into() {
                return refuse(
                    Status::CooperativeLaunchTooLarge,
                    format!("it has {blocks} blocks, and the {} holds {} at once", card.name, per_sm * card.sms),
                );
            }
        }
        self.submit(
            how.stream,
            Work::Launch(Box::new(Prepared { kernel, launch, is_cooperative: how.is_cooperative, site: how.site })),
        )
    }

    /// Brings registered memory to the device, or back.
    fn exchange_with_host(&mut self, to_device: bool) -> Answer {
        for window in self.allocations.visible.clone() {
            let block = self.allocations.block(window);
            if let (Kind::Registered(host), size) = (block.kind, block.size) {
                let (to, from) = if to_device { (window.address(), host) } else { (host, window.address()) };
                self.copy_bytes((to, to_device), (from, !to_device), size)?;
            }
            self.context.count_as_defined(window);
        }
        Ok(())
    }

    pub(super) fn run_launch(
        &mut self,
        Prepared { kernel: handle, launch, is_cooperative, site }: &Prepared,
    ) -> Answer {
        self.exchange_with_host(true)?;
        self.launches += 1;
        let (number, finished, (kernel, program)) =
            (self.launches, Arc::<AtomicU64>::default(), self.modules.kernel(*handle)?);
        (self.listen)(News::Launching {
            number,
            kernel: kernel.name.clone(),
            blocks: launch.blocks(),
            finished: Arc::clone(&finished),
        });
        let before = self
            .capture
            .as_mut()
            .map(|capture| capture.before(kernel, program, launch, &self.context, &mut self.allocations));
        let mut options = RunOptions::default();
        (options.checks, options.step_limit, options.chip) =
            (self.settings.checks, self.settings.step_limit, Some(self.chip));
        options.card = Some(self.card);
        (options.cancel, options.progress, options.is_cooperative) =
            (Some(Arc::clone(&self.settings.cancel)), Some(finished), *is_cooperative);
        let outcome = self.context.launch(Valid::as_read(&program.module), Some(&kernel.symbol), launch, &options);
        let name = kernel.name.clone();
        let run = match outcome {
            Ok(run) if run.outcome == Outcome::Cancelled => return Err(Silence::Cancelled.into()),
            Ok(run) => run,
            Err(problem) => return self.stop(format!("{} cannot be run: {}", quoted(&name), problem.summary())),
        };
        let map =
            if run.fault.is_some() || !run.warnings.is_empty() { program.source_map() } else { SourceMap::default() };
        let mut record = Launched {
            number,
            kernel: name,
            grid: launch.grid,
            block: launch.block,
            cluster: launch.cluster,
            dynamic_shared: launch.dynamic_shared,
            launched_at: site.first().cloned(),
            fault_at: run.fault.as_ref().and_then(|fault| map.at(fault.line)),
            fault: run.fault.clone(),
            warp_instructions: run.warp_instructions,
            spec: None,
        };
        let written = self.capture.as_mut().zip(before).map(|(capture, before)| {
            capture.after(before, &record, (kernel, program), &self.context, &mut self.allocations)
        });
        record.spec = written.clone().and_then(Result::ok).flatten();
        (self.listen)(News::Launched(Box::new(record.clone())));
        self.host.resume_clock();
        if let Some(Err(why)) = written {
            self.remark(false, format!("a launch is not captured: {why}"), places("at", site));
        }
        self.printed += &run.printed;
        self.tell_of(&run, &record, &map, site);
        if run.fault.is_some() { Err(Failure::Stopped) } else { self.exchange_with_host(false) }
    }

    fn tell_of(&mut self, run: &Run, record: &Launched, map: &SourceMap, site: &Site) {
        let at = |what: &str, line| map.at(line).map(|place| (what.to_owned(), place));
        let kernel = quoted(&record.kernel);
        for (line, message) in &run.warnings {
            self.remark(
                false,
                format!("in {kernel}: {}", map.reworded(message)),
                at("at", *line).into_iter().collect(),
            );
        }
        let Some(Fault { kind, line, other_line, block, thread, buffer, message, .. }) = &run.fault else { return };
        let mut lines: Vec<_> =
            at("at", *line).into_iter().chain(other_line.and_then(|line| at("and at", line))).collect();
        lines.dedup_by(|a, b| a.1 == b.1);
        lines.extend(places("launched at", site));
        let named = self.allocations.named(buffer.as_deref(), message);
        lines.extend(named.into_iter().flat_map(|block| block.history()));
        let shape = format!("<<<{}, {}>>>", extents(record.grid), extents(record.block));
        let what = if *kind == FaultKind::Unsupported { "cannot go on".to_owned() } else { kind.words() };
        let place = if map.at(*line).is_some() { String::new() } else { format!(" at PTX line {line}") };
        let message = format!(
            "{what} in launch {}, {kernel} {shape}{place}, block {block:?}, thread {thread:?}: {}",
            record.number,
            map.reworded(message)
        );
        self.remark(true, message, lines);
    }
}
