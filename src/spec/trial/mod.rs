//! A launch for a kernel that has none. It is a guess, so nothing that goes wrong in it is the kernel's fault.
//!
//! Guesses are run, and the one is kept that gets through most of the code without a fault.

mod guess;
mod parameters;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use self::guess::{Guess, Outline, cut_to_reach};
use self::parameters::Kind;
use super::Program;
use super::shape::extents;
use crate::arch::MAX_THREADS_PER_BLOCK;
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, Operand, PtxFunction, SpecialReg, reachable};
use crate::launch::{Fill, Launch, volume};
use crate::sim::{Context, FaultKind, Outcome, Run, RunOptions};
use crate::validate::Valid;

/// The [effort](Run::effort) of one guess, and of all. Each costs at least `LEAST_EFFORT` for each instruction.
const GUESS_EFFORT: u64 = 1_500_000;
const MOST_EFFORT: u64 = 5_000_000;
const LEAST_EFFORT: u64 = 20;
const MOST_GUESSES: usize = 48;
/// The share of the instructions at which a guess without a fault is good enough.
const ENOUGH: f64 = 0.85;
/// What a guess with a fault counts for. It still beats one that does next to nothing.
const WITH_FAULT: f64 = 0.6;
const FIRST_SIZE: i64 = 256;
const OTHER_SIZES: [i64; 5] = [64, 1000, 32, 4096, 8];
/// For one integer alone, which may be a stride, a radius or a flag.
const SMALL_VALUES: [i64; 4] = [1, 0, 4, 32];
const MOST_MARGIN: i64 = 1 << 22;
const MOST_PARAMETER_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone)]
pub(crate) struct Trial {
    pub(crate) entry: String,
    pub(crate) launch: Launch,
    /// What each argument is.
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(crate) labels: Vec<String>,
    /// What was assumed, in a few words.
    pub(crate) assumed: String,
    /// What the guess had to allow for, though it may be a mistake.
    pub(crate) remarks: Vec<String>,
    /// Why it cannot be run as it is.
    pub(crate) obstacle: Option<Diagnostic>,
}

/// By kernel.
pub(super) type Trials = Arc<Mutex<FxHashMap<String, Arc<Trial>>>>;

struct Search<'a> {
    outline: &'a Outline<'a>,
    module: Valid<'a>,
    options: RunOptions,
    tried: Vec<Guess>,
    spent: u64,
    best: Guess,
    /// Of the best.
    run: Result<Run, Diagnostic>,
}

fn coverage(run: &Run) -> f64 {
    run.instructions.iter().filter(|counters| counters.executions > 0).count() as f64
        / run.instructions.len().max(1) as f64
}

fn is_clean(run: &Result<Run, Diagnostic>) -> bool {
    run.as_ref().is_ok_and(|run| run.outcome == Outcome::Passed)
}

fn merit(run: &Result<Run, Diagnostic>) -> f64 {
    run.as_ref().map_or(-1.0, coverage) * if is_clean(run) { 1.0 } else { WITH_FAULT }
}

impl Search<'_> {
    fn consider(&mut self, change: impl FnOnce(&mut Guess)) {
        let mut guess = self.best.clone();
        change(&mut guess);
        self.attempt(guess);
    }

    fn attempt(&mut self, mut guess: Guess) {
        let is_over = self.spent > MOST_EFFORT
            || self.tried.len() >= MOST_GUESSES
            || (is_clean(&self.run) && merit(&self.run) >= ENOUGH);
        if is_over || self.tried.contains(&guess) {
            return;
        }
        let (entry, launch) = (Some(self.outline.kernel.name.as_str()), self.outline.launch(&guess));
        let run = Context::new().launch_once(self.module, entry, &launch, &self.options);
        self.spent += run.as_ref().map_or(0, |run| run.effort + LEAST_EFFORT * run.instructions.len() as u64);
        self.tried.push(guess.clone());
        let margin = self.margin_for(&run);
        if merit(&run) > merit(&self.run) || self.tried.len() == 1 {
            (self.best, self.run) = (guess.clone(), run);
        }
        if let Some((slot, margin)) = margin {
            guess.numbers[slot] = 2 * (guess.numbers[slot] + margin);
            self.attempt(guess);
        }
    }

    /// A stencil may be given a pointer into the middle of its array.
    fn margin_for(&self, run: &Result<Run, Diagnostic>) -> Option<(usize, i64)> {
        let fault = run.as_ref().ok()?.fault.as_ref().filter(|fault| fault.kind == FaultKind::OutOfBounds)?;
        let slot = self
            .outline
            .slots
            .iter()
            .position(|slot| Some(&slot.name) == fault.buffer.as_ref() && matches!(slot.kind, Kind::Pointer(_)))?;
        let before = -((fault.address? << 28) as i64 >> 28);
        (1..MOST_MARGIN).contains(&before).then(|| (slot, (before as u64).next_power_of_two().max(128) as i64))
    }

    fn improve(&mut self, blocks: &[[u32; 3]]) {
        let slots = &self.outline.slots;
        let integers: Vec<_> = (0..slots.len()).filter(|&slot| matches!(slots[slot].kind, Kind::Integer(_))).collect();
        for &block in blocks {
            if !is_clean(&self.run) {
                self.consider(|guess| guess.block = block);
            }
        }
        if !is_clean(&self.run) {
            self.consider(|guess| guess.integers = Fill::Index);
            self.consider(|guess| guess.clusters = 1);
        }
        OTHER_SIZES
            .into_iter()
            .for_each(|size| self.consider(|guess| integers.iter().for_each(|&slot| guess.numbers[slot] = size)));
        for value in SMALL_VALUES {
            integers.iter().rev().for_each(|&slot| self.consider(|guess| guess.numbers[slot] = value));
        }
    }

    /// With the true block, these faults of shared memory and barriers hardly depend on the rest.
    fn has_telling_fault(&self) -> bool {
        let fault = self.run.as_ref().ok().and_then(|run| run.fault.as_ref());
        let is_in_buffer = |name: &String| self.outline.slots.iter().any(|slot| name.starts_with(&slot.name));
        fault.is_some_and(|fault| {
            fault.kind == FaultKind::DivergentBarrier
                || (fault.kind == FaultKind::Race && !fault.buffer.iter().any(is_in_buffer))
        })
    }
}

/// The likeliest first.
fn blocks_for(kernel: &PtxFunction, axes: [bool; 3]) -> Vec<[u32; 3]> {
    let most = kernel
        .extents(DirectiveKind::MaxThreads)
        .map(|extents| volume(extents).min(MAX_THREADS_PER_BLOCK.into()) as u32);
    let mut blocks: Vec<[u32; 3]> = match axes {
        [_, _, true] => vec![[8, 8, 4], [8, 8, 8], [4, 4, 4], [32, 4, 2]],
        [_, true, _] => [[16, 16], [32, 8], [32, 32], [32, 4], [8, 8], [32, 16], [64, 4], [128, 4], [32, 2]]
            .map(|[x, y]| [x, y, 1])
            .into(),
        _ => most.into_iter().chain([256, 128, 32, 64, 512, 1024]).map(|x| [x, 1, 1]).collect(),
    };
    blocks.retain(|&block| most.is_none_or(|most| volume(block) <= most.into()));
    blocks.sort_by_key(|&block| most.is_some_and(|most| volume(block) != u64::from(most)));
    blocks.push([most.unwrap_or(32), 1, 1]);
    blocks
}

impl Program {
    /// A launch that is guessed from the kernel's code, with seeded inputs. A fault in it may be the guess's.
    ///
    /// # Errors
    /// If the module has errors or no kernel, or the kernel takes what cannot be guessed.
    pub fn trial_launch(&self) -> Result<Launch, Diagnostic> {
        let trial = self.trial(&Arc::default())?;
        trial.obstacle.clone().map_or_else(|| Ok(trial.launch.clone()), Err)
    }

    pub(crate) fn trial(&self, cancel: &Arc<AtomicBool>) -> Result<Arc<Trial>, Diagnostic> {
        let kernel = self
            .function()
            .filter(|function| function.is_kernel)
            .ok_or(Diagnostic::error("the module has no kernel"))?;
        let trials = || self.trials.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(trial) = trials().get(&kernel.name) {
            return Ok(Arc::clone(trial));
        } else if kernel.signature.parameters.iter().map(|it| it.size_bytes()).fold(0, u64::saturating_add)
            > MOST_PARAMETER_BYTES
        {
            return Err(Diagnostic::error("the kernel's parameters are larger than any GPU takes"));
        }
        let trial = Arc::new(self.search(kernel, cancel)?);
        if !cancel.load(std::sync::atomic::Ordering::Relaxed) {
            trials().insert(kernel.name.clone(), Arc::clone(&trial));
        }
        Ok(trial)
    }

    fn search(&self, kernel: &PtxFunction, cancel: &Arc<AtomicBool>) -> Result<Trial, Diagnostic> {
        use SpecialReg as S;
        let (module, shape, declarations) =
            (Valid::new(&self.module)?, self.shape(), parameters::declarations(self, kernel));
        let functions = reachable(&self.module.functions_by_name(), kernel);
        let operands = || functions.iter().flat_map(|function| function.operations()).flat_map(|it| it.operands());
        let specials: Vec<_> = operands()
            .filter_map(|it| if let Operand::Special(special) = it { Some(*special) } else { None })
            .collect();
        let reads = |registers: [&[S]; 3]| registers.map(|some| some.iter().any(|special| specials.contains(special)));
        let has_dynamic = operands().filter_map(Operand::leaf_variable).any(|variable| variable.is_dynamic_shared());
        let room = u64::from(self.chip.limits().shared_per_block)
            .saturating_sub(self.module.static_shared_bytes(kernel)) as u32;
        let has_cluster =
            kernel.directive(DirectiveKind::ExplicitCluster).is_some() || specials.contains(&S::ClusterCtaRank);
        let outline = Outline {
            kernel,
            slots: parameters::slots(self, kernel, &declarations),
            grid_axes: reads([&[S::CtaidX, S::ClusterIdX], &[S::CtaidY, S::ClusterIdY], &[S::CtaidZ, S::ClusterIdZ]]),
            cluster: shape.cluster.or(has_cluster.then_some([2, 1, 1])),
            dynamic_shared: shape.dynamic_shared.unwrap_or(if has_dynamic { room } else { 0 }),
        };
        let blocks = shape
            .block
            .map_or_else(|| blocks_for(kernel, reads([&[S::TidX], &[S::TidY], &[S::TidZ]])), |block| vec![block]);
        let numbers = outline
            .slots
            .iter()
            .map(|slot| if matches!(slot.kind, Kind::Integer(_)) { FIRST_SIZE } else { 0 })
            .collect();
        let mut options = RunOptions::default();
        (options.threads, options.chip, options.budget, options.cancel) =
            (1, Some(self.chip), Some(GUESS_EFFORT), Some(Arc::clone(cancel)));
        options.measures_reach = true;
        let takes_maps = operands().any(|operand| matches!(operand, Operand::Coordinates(_)))
            && self.known.triton.as_ref().is_none_or(|it| it.global_scratch_size == 0)
            && !outline.slots.iter().any(|slot| matches!(slot.kind, Kind::TensorMap(Some(_))));
        let unknown =
            Diagnostic::error("no trial launch can be guessed, since the kernel takes a tensor map or a texture")
                .help("`exec` runs it with its own host code, and `new --from` writes a spec to fill in".to_owned());
        let best = Guess { block: blocks[0], clusters: 2, numbers, integers: Fill::Random };
        let mut search =
            Search { outline: &outline, module, options, tried: Vec::new(), spent: 0, best, run: Err(unknown) };
        if !takes_maps {
            search.consider(|_| {});
            // A second round mends a guess that had two flaws.
            for round in 0..if shape.block.is_some() && search.has_telling_fault() { 0 } else { 2 } {
                if round == 0 || !is_clean(&search.run) {
                    search.improve(&blocks);
                }
            }
        }
        Ok(search.conclude(shape.dynamic_shared.is_none(), &declarations))
    }
}

impl Search<'_> {
    fn conclude(self, sizes_shared: bool, declarations: &[(String, String)]) -> Trial {
        let (mut launch, run) = (self.outline.launch(&self.best), self.run.as_ref().ok());
        cut_to_reach(&mut launch, run.filter(|run| run.outcome != Outcome::Unfinished));
        if let Some(run) = run.filter(|_| sizes_shared && is_clean(&self.run)) {
            launch.dynamic_shared =
                run.reach.spare_shared.map_or(0, |spare| launch.dynamic_shared.saturating_sub(spare));
        }
        let (mut assumed, mut remarks) =
            (vec![format!("a grid of {} with blocks of {}", extents(launch.grid), extents(launch.block))], Vec::new());
        assumed.extend(
            (sizes_shared && launch.dynamic_shared > 0)
                .then(|| format!("{} bytes of dynamic shared memory", launch.dynamic_shared)),
        );
        for (slot, &number) in self.outline.slots.iter().zip(&self.best.numbers) {
            match slot.kind {
                Kind::Integer(ty) => {
                    assumed.push(format!("{} = {}", slot.name, if ty.bits() == 8 { number.min(1) } else { number }))
                }
                Kind::Pointer(_) if number > 0 => remarks
                    .push(format!("it reaches before `{}`, so that is taken to point into a larger array", slot.name)),
                _ => {}
            }
        }
        let label = |(ty, name): &(String, String)| format!("{ty} {name}").trim().to_owned();
        let labels = if declarations.iter().all(|it| label(it).is_empty()) {
            Vec::new()
        } else {
            declarations.iter().map(label).collect()
        };
        let (entry, assumed) = (self.outline.kernel.name.clone(), assumed.join(", ") + " and seeded data");
        Trial { entry, launch, labels, assumed, remarks, obstacle: self.run.err() }
    }
}

#[cfg(feature = "app")]
impl Program {
    /// The kernel's pointers, each by its parameter and its offset in that, with the type of its elements.
    pub(crate) fn pointee_types(&self) -> Vec<(usize, usize, crate::ir::PtxType)> {
        let slots =
            self.function().map(|kernel| parameters::slots(self, kernel, &parameters::declarations(self, kernel)));
        let typed = |slot: parameters::Slot| match slot.kind {
            Kind::Pointer(pointee) if !pointee.holds_pointers => {
                Some((slot.parameter, slot.offset.unwrap_or(0) as usize, pointee.ty?))
            }
            _ => None,
        };
        slots.into_iter().flatten().filter_map(typed).collect()
    }
}
