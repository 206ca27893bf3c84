//! The command line of `oxiptx-explore`.

mod cache;
mod capture;
mod catalogue;
mod exec;
mod grade;
mod inputs;
mod isa;
mod kernels;
mod manual;
mod new;
mod occupancy;
mod output;
mod profile;
mod report;
mod run;
mod shapes;
mod signals;
mod sweep;
mod targets;
mod trace;

use crate::templates::catalogue::registered;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use self::inputs::{is_standard_input, own_template, read};
use self::output::{Failure, Outcome};
use crate::arch::{Hardware, SmVersion};
use crate::debugger::Destination;
use crate::host::Language;
use crate::passes::Passes;
use crate::shapes::Shape;
use crate::spec::Options;
use crate::tui_explorer::{self, App, Config, Document, Start, course_in};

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
    /// A spec, a PTX or CUDA file, a folder of lessons, or Triton's cache, to open in the app. Without one, it shows a gallery of samples.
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
    /// Start at this line of the PTX
    #[arg(long, value_name = "N")]
    line: Option<u32>,
    /// Start in this pane
    #[arg(long, value_name = "NAME", value_parser = crate::spec::lesson::PANES, ignore_case = true)]
    pane: Option<String>,
    /// Start at the picture of a form, as `shapes` lists them
    #[arg(long, value_name = "FORM", conflicts_with = "debug")]
    shape: Option<String>,
    /// Start in the debugger: at what is wrong, or at a place such as "block 1 thread 37 line 120 #2" or "c[3][5]"
    #[arg(long, value_name = "PLACE", num_args = 0..=1, default_missing_value = "", require_equals = true)]
    debug: Option<String>,
}

#[derive(Args, Clone)]
struct TargetArgs {
    /// The chip or the card: 80, 90a, sm_100, h100, "RTX A6000" and so on
    #[arg(long, value_name = "TARGET")]
    sm: Option<Hardware>,
    /// Change a key of the spec, such as tile_m=64. The value is TOML, or else a bare string
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Keep to the chip's plain target, so that the PTX also loads on later chips
    #[arg(long)]
    portable: bool,
    /// Rewrite the PTX first: all, none, or some of fold, strength, dce, and schedule or pressure
    #[arg(long, value_name = "NAMES")]
    passes: Option<Passes>,
    /// The threads of a block, for a PTX or CUDA file
    #[arg(long, value_name = "X,Y,Z", value_parser = block)]
    block: Option<[u32; 3]>,
    #[command(flatten)]
    compiler: CompilerArgs,
}

#[derive(Args, Clone)]
struct CompilerArgs {
    /// A folder in which nvcc looks for headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// A macro for nvcc
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
    /// An option of nvcc, such as --use_fast_math or -std=c++20
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    nvcc: Vec<String>,
}

fn host_language() -> impl TypedValueParser<Value = Language> {
    let named = |name: String| {
        Language::ALL.iter().copied().find(|it| it.name().eq_ignore_ascii_case(&name)).ok_or("no such language")
    };
    PossibleValuesParser::new(Language::NAMES).try_map(named)
}

fn block(text: &str) -> Result<[u32; 3], String> {
    let extents: Result<Vec<u32>, _> = text.split([',', 'x']).map(|extent| extent.trim().parse()).collect();
    let extents = extents.ok().filter(|it| it.len() <= 3).ok_or("it takes one to three numbers, such as 16,16")?;
    let block = std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1));
    crate::launch::Launch::new([1; 3], block).shape_flaw(None).map_or(Ok(block), |(_, flaw)| Err(flaw))
}

#[derive(Args)]
struct KernelArgs {
    /// A spec, a PTX or CUDA file, a folder of Triton's cache, or - for standard input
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
        /// Print a source file that launches the kernel instead
        #[arg(long, value_name = "LANGUAGE", conflicts_with_all = ["diff", "sass"], ignore_case = true, value_parser = host_language())]
        host: Option<Language>,
    },
    /// Print the registers, the bank conflicts and the schedule
    Report(report::ReportArgs),
    /// Run the kernel on the CPU, and check its result, its memory accesses and its races
    Run(run::RunArgs),
    /// Run a whole CUDA program on the CPU, and check each of its launches
    Exec(exec::ExecArgs),
    /// Show a thread's values at a line, or follow a result back to the inputs
    #[command(mut_arg("block", trace::block_argument))]
    Trace(trace::TraceArgs),
    /// Check students' files against the goal of a lesson
    Grade(grade::GradeArgs),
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
    /// Print a new spec: with every parameter of a template, or with a guessed launch for your own kernel
    New(new::NewArgs),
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
        Options {
            sm: self.sm.map(|it| it.chip),
            card: self.sm.and_then(|it| it.card),
            portable: self.portable,
            set: self.set.clone(),
            retarget,
            passes: self.passes,
            block: self.block,
            ..self.compiler.options()
        }
    }
}

impl CompilerArgs {
    fn options(&self) -> Options {
        let (include, defines, nvcc) = (self.include.clone(), self.defines.clone(), self.nvcc.clone());
        Options { include, defines, nvcc, cache: crate::cache::PtxCache::of_user(), ..Options::default() }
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
            Some(Command::Emit { kernel, output, host: Some(language), .. }) => {
                kernels::host(&kernel, language, output.as_deref())
            }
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
            Some(Command::New(args)) => new::new(&args),
            Some(Command::Trace(args)) => trace::trace(args),
            Some(Command::Grade(args)) => grade::grade(&args),
            Some(Command::Exec(args)) => exec::exec(&args),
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
        let cache = self.file.clone().filter(|path| crate::spec::triton::is_cache(path));
        let course = self
            .file
            .as_deref()
            .filter(|_| cache.is_none())
            .map(|path| course_in(path).map_err(|error| Failure::unusable("read", path, &error)));
        let course = course.transpose()?.flatten();
        let file = self.file.clone().filter(|_| cache.is_none() && course.is_none());
        let start = Start {
            line: self.line,
            pane: self.pane.clone(),
            shape: self.shape.as_deref().map(Shape::named).transpose()?,
            debug: self.debug.as_deref().map(Destination::parse).transpose()?,
        };
        let document = match file.or_else(|| Some(registered().first()?.name.into())) {
            Some(path) => Some(match own_template(&path) {
                Some(template) => Document::from_template(template),
                None => Document::from_input(&read(&path)?),
            }),
            None => None,
        };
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
        let mut app = App::new(document, self.target.options(false), config, !self.no_ptxas);
        cache.into_iter().for_each(|folder| app.open_triton_cache(folder));
        course.into_iter().for_each(|specs| app.open_course(&specs, true));
        app.start_at(start);
        tui_explorer::run(app).map_err(|error| Failure::Usage(format!("the terminal failed: {error}")))
    }
}

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    Cli::parse().run().map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

/// Runs the app or a command, as the process's arguments say, with a template of your own beside the built-in ones.
///
/// Without arguments, the app opens on that template. Where a command takes a file, it also takes the template's name.
pub fn explore<T: crate::templates::Template>() -> ExitCode {
    crate::templates::register::<T>();
    main()
}
