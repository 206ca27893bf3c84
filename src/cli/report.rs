//! `report`, and the budget on which it can fail.

use crate::limits::MAX_BASELINE_BYTES;
use crate::report::baseline::{Baseline, Changes};
use crate::spec::read_file;
use clap::Args;
use serde::Serialize;
use std::path::{Path, PathBuf};

use super::output::{Failure, Outcome, print, print_json, refuse, show_problems, warn};
use super::{KernelArgs, read};
use crate::cache::PtxCache;
use crate::names::source_name;
use crate::report::{Budget, ExplorerConfig, PtxExplorer, Report, text_of_all};
use crate::text::quoted;

const KEYS: &[&str] = &["target", "registers", "shared_bytes", "banks", "schedule"];
const BUDGET: &str = "Budget (status 1 if a figure is beyond its limit or unknown, or the sampled run fails)";

#[derive(Args)]
pub(super) struct ReportArgs {
    #[command(flatten)]
    kernel: KernelArgs,
    /// Do not run ptxas, even if it is installed
    #[arg(long)]
    no_ptxas: bool,
    /// Do not run a sample of the launch; show only what follows from the code
    #[arg(long)]
    no_run: bool,
    /// Only estimate the launch's time: check no sample, read no machine code, and try no changes
    #[arg(long, conflicts_with = "no_run")]
    estimate: bool,
    /// Neither read nor write the cache of nvcc's and ptxas's answers
    #[arg(long)]
    no_cache: bool,
    /// The most registers for a thread, by ptxas if it is installed and otherwise by our estimate
    #[arg(long, value_name = "N", help_heading = BUDGET)]
    max_registers: Option<u32>,
    /// The most bytes of spill stores, which needs ptxas
    #[arg(long, value_name = "BYTES", help_heading = BUDGET)]
    max_spills: Option<u32>,
    /// The worst bank conflict; 1 allows none
    #[arg(long, value_name = "WAYS", help_heading = BUDGET, value_parser = clap::value_parser!(u32).range(1..))]
    max_ways: Option<u32>,
    /// The least occupancy, in percent of an SM's warps
    #[arg(long, value_name = "PERCENT", help_heading = BUDGET, value_parser = percent)]
    min_occupancy: Option<f64>,
    /// What `report --json` printed earlier; no figure of a kernel may be worse than there
    #[arg(long, value_name = "OLD.json", help_heading = BUDGET)]
    baseline: Option<PathBuf>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    // Nobody asks for half a percent, so 0.5 is a share that was meant as 50, and would let everything pass.
    let number = text.trim_end_matches('%').parse().ok().filter(|number| (1.0..=100.0).contains(number));
    number.ok_or("it takes a percentage from 1 to 100")
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// The module's other kernels, unless `entry` names one.
    other_kernels: &'a [Report],
    over_budget: &'a [String],
    budget_assumptions: &'a [String],
    worse_than_baseline: &'a [String],
    baseline_notes: &'a [String],
}

pub(super) fn report(args: &ReportArgs) -> Outcome {
    let kernel = &args.kernel;
    let (input, mut options) = (read(&kernel.file)?, kernel.target.options(false));
    options.cache = options.cache.filter(|_| !args.no_cache);
    let baseline = args.baseline.as_deref().map(read_baseline).transpose()?;
    let config = ExplorerConfig {
        run_sample: !args.no_run,
        only_estimates: args.estimate,
        use_ptxas: !args.no_ptxas,
        cache: PtxCache::of_user().filter(|_| !args.no_cache),
        ..ExplorerConfig::default()
    };
    let (program, reports) = PtxExplorer::new(config)
        .examine(&input, &options, usize::MAX)
        .map_err(|problems| refuse(&problems, kernel.json, KEYS))?;
    let (registers, spill_bytes, ways, occupancy) =
        (args.max_registers, args.max_spills, args.max_ways, args.min_occupancy);
    let budget = Budget { registers, spill_bytes, ways, occupancy };
    let of_all = |sentences: fn(&Budget, &Report) -> Vec<String>| -> Vec<String> {
        let of_one = |report: &Report| {
            let name = source_name(&report.entry);
            let whose = if reports.len() > 1 { format!("in {}: ", quoted(&name)) } else { String::new() };
            sentences(&budget, report).into_iter().map(move |sentence| whose.clone() + &sentence)
        };
        reports.iter().flat_map(of_one).collect()
    };
    let (breaches, assumptions) = (of_all(Budget::breaches), of_all(Budget::assumptions));
    let Changes { worse, notes } = baseline.map(|baseline| baseline.compare(&reports)).unwrap_or_default();
    if kernel.json {
        let (report, other_kernels) = (&reports[0], &reports[1..]);
        print_json(&Answer {
            report,
            other_kernels,
            over_budget: &breaches,
            budget_assumptions: &assumptions,
            worse_than_baseline: &worse,
            baseline_notes: &notes,
        })?;
    } else {
        show_problems(&reports[0].diagnostics);
        print(&text_of_all(&reports))?;
        assumptions.iter().for_each(|assumption| warn(&format!("assumed for the budget: {assumption}\n")));
        breaches.iter().for_each(|breach| warn(&format!("over budget: {breach}\n")));
        notes.iter().for_each(|note| warn(&format!("about the baseline: {note}\n")));
        worse.iter().for_each(|change| warn(&format!("worse than the baseline: {change}\n")));
    }
    if program.has_errors() || !breaches.is_empty() || !worse.is_empty() { Err(Failure::Wrong) } else { Ok(()) }
}

fn read_baseline(path: &Path) -> Result<Baseline, Failure> {
    let bytes = read_file(path, MAX_BASELINE_BYTES).map_err(|error| Failure::unusable("read", path, &error))?;
    Baseline::read(&bytes).map_err(|problem| Failure::Usage(format!("{}: {problem}", path.display())))
}
