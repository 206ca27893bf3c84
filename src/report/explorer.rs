//! The app's reports as plain text, for programs that have no terminal.

use super::Depth;
use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::text::text_of_all;
use super::{Driver, Report};
use crate::arch::SmVersion;
use crate::cache::PtxCache;
use crate::emit::emit_module;
use crate::ir::PtxModule;
use crate::spec::{Input, Options, Problem, Program};
use crate::text::printable;

/// In a module of more kernels, none gets a trial launch unless `entry` names it.
const MOST_TRIALS: usize = 8;

/// What a [`PtxExplorer`] works out, and what it prints.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExplorerConfig {
    /// The chip that the figures are for. Without one, it is that of the module's target.
    pub sm: Option<SmVersion>,
    /// Whether to run a sample of the launch, or else a trial one. It is on by default.
    pub run_sample: bool,
    /// Whether to stop at the estimate of its time, which is much quicker for a large launch. It is off by default.
    pub only_estimates: bool,
    /// Whether to ask ptxas for the registers, if it is installed. It is off by default.
    pub use_ptxas: bool,
    /// Where to keep ptxas's answers for the next time. By default they are not kept.
    pub cache: Option<PtxCache>,
    /// Whether the PTX follows the reports, with live registers and findings beside its lines. It is off by default.
    pub show_listing: bool,
    /// Longer lines are cut to so many characters.
    pub max_width: Option<usize>,
}

impl Default for ExplorerConfig {
    fn default() -> Self {
        Self {
            sm: None,
            run_sample: true,
            only_estimates: false,
            use_ptxas: false,
            cache: None,
            show_listing: false,
            max_width: None,
        }
    }
}

/// Renders the reports of any kernel as text.
///
/// ```
/// use oxiptx::{ExplorerConfig, PtxExplorer, prelude::*};
///
/// let mut transpose = TransposeTemplate::default();
/// transpose.shared_layout = SharedLayout::Plain;
/// let mut config = ExplorerConfig::default();
/// (config.show_listing, config.max_width) = (true, Some(100));
/// let text = PtxExplorer::new(config).render_module(&transpose.generate(SmVersion::Sm80)?.module);
/// assert!(text.lines().any(|line| line.contains("ld.shared") && line.contains("<- 32-way bank conflict")));
/// assert!(text.lines().all(|line| line.chars().count() <= 100));
/// # Ok::<(), PtxGenError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct PtxExplorer {
    config: ExplorerConfig,
}

impl PtxExplorer {
    /// An explorer with these settings.
    pub const fn new(config: ExplorerConfig) -> Self {
        Self { config }
    }

    /// Loads the program, and takes every step that the config allows for its first `most` kernels, or for the one that
    /// its `entry` names. Only the first report has the diagnostics. The `report` command does just this.
    pub(crate) fn examine(
        &self,
        input: &Input,
        options: &Options,
        most: usize,
    ) -> Result<(Program, Vec<Report>), Vec<Problem>> {
        let options = Options { sm: self.config.sm.or(options.sm), ..options.clone() };
        let mut program = input.load(&options)?;
        let names: Vec<String> = program.module.kernels().take(most).map(|kernel| kernel.name.clone()).collect();
        let (is_alone, ExplorerConfig { run_sample, use_ptxas, cache, .. }) =
            (program.entry.is_some() || names.len() < 2, self.config.clone());
        let tries = run_sample && (is_alone || names.len() <= MOST_TRIALS);
        let driver = Driver {
            runs: run_sample && is_alone,
            tries,
            asks_ptxas: use_ptxas,
            depth: if self.config.only_estimates { Depth::Estimate } else { Depth::Full },
            cache,
            ..Driver::default()
        };
        let examine = |program: &Program| driver.report(program, Some((input, &options)), |_| {}).0;
        if is_alone {
            let report = examine(&program);
            return Ok((program, vec![report]));
        }
        let not_run = (program.has_launch() && run_sample)
            .then(|| "the module has several kernels; set `entry` to the one that the launch is for".to_owned());

        let mut reports = Vec::new();
        for name in names {
            program.entry = Some(name);
            let report = examine(&program);
            let diagnostics = if reports.is_empty() { program.diagnostics() } else { Vec::new() };
            reports.push(Report { diagnostics, not_run: not_run.clone().or(report.not_run), ..report });
        }
        program.entry = None;
        Ok((program, reports))
    }

    /// The figures themselves, for a spec, a PTX file or a CUDA file. Of several kernels, they are the first one's.
    ///
    /// # Errors
    /// As [`Input::load`].
    pub fn report(&self, input: &Input) -> Result<Report, Vec<Problem>> {
        Ok(self.examine(input, &Options::default(), 1)?.1.swap_remove(0))
    }

    /// The same for every kernel, unless the spec's `entry` names one.
    ///
    /// # Errors
    /// As [`Input::load`].
    pub fn reports(&self, input: &Input) -> Result<Vec<Report>, Vec<Problem>> {
        Ok(self.examine(input, &Options::default(), usize::MAX)?.1)
    }

    /// The same as text. Mistakes in PTX and nvcc's warnings stand at its top.
    ///
    /// # Errors
    /// As [`Input::load`].
    pub fn render(&self, input: &Input) -> Result<String, Vec<Problem>> {
        let (program, reports) = self.examine(input, &Options::default(), usize::MAX)?;
        let problems = reports[0].diagnostics.iter().map(|problem| format!("{problem}\n"));
        let mut text = problems.collect::<String>() + &text_of_all(&reports);
        if self.config.show_listing {
            text += &listing(&program, &reports);
        }
        Ok(text.lines().map(|line| cut(line, self.config.max_width.unwrap_or(usize::MAX)) + "\n").collect())
    }

    /// The text for PTX, such as that from [`KernelBuilder::build`](crate::KernelBuilder::build).
    pub fn render_ptx(&self, ptx: &str) -> String {
        let rendered = self.render(&Input::from_text("kernel.ptx", ptx));
        rendered.unwrap_or_else(|problems| problems.iter().map(ToString::to_string).collect())
    }

    /// The text for a module's kernels. Its lines are those of [`emit_module`].
    pub fn render_module(&self, module: &PtxModule) -> String {
        self.render_ptx(&emit_module(module))
    }
}

fn cut(line: &str, width: usize) -> String {
    match line.chars().nth(width) {
        Some(_) => line.chars().take(width.saturating_sub(1)).chain(['…']).take(width).collect(),
        None => line.to_owned(),
    }
}

fn listing(program: &Program, reports: &[Report]) -> String {
    let live: FxHashMap<_, _> =
        reports.iter().flat_map(|it| &it.registers.pressure.lines).map(|it| (it.line, it.live)).collect();
    // The gravest finding of a line comes first, and so is the one that stays.
    let notes: FxHashMap<_, _> =
        reports.iter().flat_map(|it| &it.findings).rev().map(|it| (it.line, &it.message)).collect();
    let mut text = "\n  line live\n".to_owned();
    for (number, line) in (1..).zip(program.ptx.lines()) {
        let live = live.get(&number).map(u32::to_string).unwrap_or_default();
        let note = notes.get(&number).map(|note| format!("  <- {note}")).unwrap_or_default();
        let _ = writeln!(
            text,
            "{}",
            printable(&format!("{number:>6} {live:>4} {}{note}", line.replace('\t', " "))).trim_end()
        );
    }
    text
}
