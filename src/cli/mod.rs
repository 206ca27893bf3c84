//! The command line of `oxiptx-explore`.

mod cache;
mod capture;
mod catalogue;
mod inputs;
mod isa;
mod kernels;
mod manual;
mod occupancy;
mod output;
mod profile;
mod report;
mod run;
mod shapes;
mod signals;
mod sweep;
mod targets;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use self::inputs::{is_standard_input, read};
use self::output::{Failure, Outcome};
use crate::arch::SmVersion;
use crate::passes::Passes;
use crate::spec::Options;
use crate::tui_explorer::{self, App, Config, Document};

/// Edit a kernel spec and see its PTX, registers, bank conflicts and schedule, for any NVIDIA target, with no GPU.
#[derive(Parser)]
#[command(
    name = "oxiptx-explore",
    version,
    args_conflicts_with_subcommands = true,
    after_help = "Exit status: 0 fine; 1 the spec or the kernel is wrong, or over its budget; 2 bad usage or an unreadable file."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// A spec, a PTX file or a CUDA file to open in the app. Without one, it shows a gallery of samples.
    file: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    /// dark, light, colour-blind, one of your own themes, or the path of a theme file
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Leave the mouse to the terminal
    #[arg(long)]
    no_mouse: bool,
    /// Do not run ptxas, even if it is installed
    #[arg(long)]
    no_ptxas: bool,
}

#[derive(Args)]
struct TargetArgs {
    /// The chip: 80, 90a, sm_100, h100 and so on
    #[arg(long, value_name = "TARGET")]
    sm: Option<SmVersion>,
    /// Change a key of the spec, such as tile_m=64. The value is TOML, or else a bare string
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Keep to the chip's plain target, so that the PTX also loads on later chips
    #[arg(long)]
    portable: bool,
    /// Rewrite the PTX first: all, none, or some of fold, strength, dce, and schedule or pressure
    #[arg(long, value_name = "NAMES")]
    passes: Option<Passes>,
}

#[derive(Args)]
struct KernelArgs {
    /// A spec, a PTX or CUDA file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print the PTX
    Emit {
        #[command(flatten)]
        kernel: KernelArgs,
        /// Write to this file instead
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Print what the passes changed instead, as a unified diff
        #[arg(long)]
        diff: bool,
        /// Print the machine code instead, from ptxas and nvdisasm
        #[arg(long, conflicts_with = "diff")]
        sass: bool,
    },
    /// Print the registers, the bank conflicts and the schedule
    Report(report::ReportArgs),
    /// Run the kernel on the CPU, and check its result, its memory accesses and its races
    Run(run::RunArgs),
    /// Check specs and PTX files as ptxas would
    Check {
        /// Specs, PTX or CUDA files, or - for standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        target: TargetArgs,
        /// Print one JSON value
        #[arg(long)]
        json: bool,
    },
    /// Try every combination of some settings, and rank them
    Sweep(sweep::SweepArgs),
    /// Find a kernel's bottleneck, from a run on the CPU or from Nsight Compute, and decide what to change
    Profile(profile::ProfileArgs),
    /// Say how many blocks of a given size fit on an SM, and what would let one more in
    Occupancy(occupancy::OccupancyArgs),
    /// Show an instruction's forms, operands and targets
    Isa(isa::IsaArgs),
    /// List the tensor-core instructions, or draw which lane holds which element of one
    Shapes(shapes::ShapesArgs),
    /// Print Rust code that builds the same PTX
    Transpile {
        #[command(flatten)]
        kernel: KernelArgs,
        /// Write to this file instead
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
    },
    /// List the templates, or the parameters of one
    Templates {
        /// A template's name
        template: Option<String>,
        /// Print one JSON value
        #[arg(long)]
        json: bool,
    },
    /// List the chips, with their resources and features
    Targets {
        /// Only this one: 80, sm_100, h100 and so on
        chip: Option<SmVersion>,
        /// Print one JSON value
        #[arg(long)]
        json: bool,
    },
    /// Say where the cache of sweeps and of ptxas's figures is, and how full
    Cache {
        /// Empty it
        #[arg(long)]
        clear: bool,
        /// Print one JSON value
        #[arg(long)]
        json: bool,
    },
    /// Print a new spec with every parameter of a template
    New {
        /// A template's name
        template: String,
        /// Write to this file instead, which must not exist
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
    },
    /// Print the script with which a shell completes these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, for `man -l -`
    Man,
}

impl TargetArgs {
    fn options(&self, retarget: bool) -> Options {
        Options { sm: self.sm, portable: self.portable, set: self.set.clone(), retarget, passes: self.passes }
    }
}

impl Cli {
    fn run(self) -> Outcome {
        if self.command.is_some() {
            signals::clean_up_on_signals();
        }
        match self.command {
            Some(Command::Emit { kernel, output, diff: true, .. }) => kernels::diff(&kernel, output.as_deref()),
            Some(Command::Emit { kernel, output, sass: true, .. }) => kernels::sass(&kernel, output.as_deref()),
            Some(Command::Emit { kernel, output, .. }) => kernels::emit(&kernel, output.as_deref()),
            Some(Command::Report(args)) => report::report(&args),
            Some(Command::Run(args)) => run::run(&args),
            Some(Command::Shapes(args)) => shapes::shapes(&args),
            Some(Command::Occupancy(args)) => occupancy::occupancy(&args),
            Some(Command::Sweep(args)) => sweep::sweep(&args),
            Some(Command::Profile(args)) => profile::profile(&args),
            Some(Command::Isa(args)) => isa::isa(&args),
            Some(Command::Transpile { kernel, output }) => kernels::transpile(&kernel, output.as_deref()),
            Some(Command::Check { files, target, json }) => kernels::check(&files, &target, json),
            Some(Command::Templates { template, json }) => catalogue::templates(template.as_deref(), json),
            Some(Command::New { template, output }) => catalogue::new(&template, output.as_deref()),
            Some(Command::Targets { chip, json }) => targets::targets(chip, json),
            Some(Command::Cache { clear, json }) => cache::cache(clear, json),
            Some(Command::Completions { shell }) => manual::completions(shell),
            Some(Command::Man) => manual::man(),
            None => self.explore(),
        }
    }

    fn explore(self) -> Outcome {
        if self.file.as_deref().is_some_and(is_standard_input) {
            return Err(Failure::Usage(
                "the app needs a file that it can watch; the commands can read standard input".into(),
            ));
        }
        let document = self.file.as_deref().map(read).transpose()?.as_ref().map(Document::from_input);
        let mut config = Config::of_user();
        self.theme.iter().try_for_each(|name| config.choose_theme(name))?;
        if self.no_mouse {
            config.leave_the_mouse();
        }
        if !std::io::stdout().is_terminal() {
            return Err(Failure::Usage(
                "the app needs a terminal; `emit FILE` and `report FILE` work without one".into(),
            ));
        }
        let app = App::new(document, self.target.options(false), config, !self.no_ptxas);
        tui_explorer::run(app).map_err(|error| Failure::Usage(format!("the terminal failed: {error}")))
    }
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    Cli::parse().run().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
