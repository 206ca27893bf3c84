//! `profile`: a kernel's bottleneck, and what to change.

use crate::arch::Hardware;
use crate::report::Driver;
use std::path::{Path, PathBuf};

use clap::Args;

use super::inputs::Inputs;
use super::output::{Failure, Outcome, print, print_json, refuse, warn};
use super::run::with_progress;
use super::{KernelArgs, read};
use crate::cache::PtxCache;
use crate::error::Diagnostic;
use crate::limits::MAX_PROFILE_BYTES;
use crate::names::{Signature, source_name};
use crate::profile_guided::{CodeGenDecision, KernelProfile, ProfileData, ProfileGuidedOptimizer};
use crate::spec::migration::open_stored;
use crate::spec::settings::{setting_name, with_setting};
use crate::spec::{Input, Problem, read_file};
use crate::sweep::SweepOptions;
use crate::text::{one_of, quoted};

const KEYS: &[&str] = &["profile", "bottleneck", "decisions"];

#[derive(Args)]
#[command(mut_arg("file", |file| file.help("A spec or a PTX file; or just Nsight Compute's .csv, for advice alone")))]
pub(super) struct ProfileArgs {
    #[command(flatten)]
    kernel: KernelArgs,
    /// What `ncu --csv` wrote for this kernel, instead of a run on the CPU
    #[arg(long, value_name = "CSV")]
    ncu: Option<PathBuf>,
    /// The kernel in the CSV, or a part of its name
    #[arg(long = "kernel", value_name = "NAME")]
    name: Option<String>,
    /// Write the spec with the decisions applied
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Do not run ptxas, even if it is installed
    #[arg(long)]
    no_ptxas: bool,
}

pub(super) fn profile(args: &ProfileArgs) -> Outcome {
    let file = &args.kernel.file;
    if args.ncu.is_none() && file.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv")) {
        if args.output.is_some() {
            return Err(Failure::Usage("there is no spec to change; give one, and the CSV with --ncu".into()));
        }
        let profile = args.measured(file, None)?;
        return args.show(&profile, &ProfileGuidedOptimizer::new(&profile).advise());
    }
    let (input, mut options) = (read(file)?, args.kernel.target.options(false));
    let load = |options: &_| {
        let program = input.load(options).map_err(|problems| refuse(&problems, args.kernel.json, KEYS))?;
        if program.has_errors() { Err(refuse(&program.problems, args.kernel.json, KEYS)) } else { Ok(program) }
    };
    let program = load(&options)?;
    let mut inputs = Inputs::of(file, &input, &options, &program);
    inputs.0.extend(args.ncu.clone());
    args.output.iter().try_for_each(|path| inputs.allow_writing(path))?;
    let profile = match &args.ncu {
        Some(csv) => args.measured(csv, program.function().map(|function| function.name.as_str()))?,
        None => ProfileData::simulated(
            &program,
            Driver { asks_ptxas: !args.no_ptxas, cache: PtxCache::of_user(), ..Driver::default() },
        )
        .map_err(|problem| args.refuse(file, problem))?,
    };
    if let Some(chip) = profile.chip.filter(|&chip| chip != program.chip.plain()) {
        // The card runs the spec's kernel as it is, so only a spec that names no chip is generated for the card's.
        match options.sm.or(program.spec_sm) {
            Some(asked) => warn(&format!("warning: the profile is from {chip}, and the kernel is for {asked}\n")),
            None => options.sm = Some(chip),
        }
    }
    let trials = SweepOptions { ptxas: !args.no_ptxas, cache: PtxCache::of_user(), ..SweepOptions::default() };
    let (optimizer, kernel) =
        (ProfileGuidedOptimizer::new(&profile).with_options(trials), KernelProfile::new(input.clone(), options));
    let decisions = with_progress(|| "trying changes".to_owned(), || optimizer.decide(&kernel));
    args.output.iter().try_for_each(|path| inputs.write(path, &tuned_spec(&input, &kernel, &decisions)?))?;
    args.show(&profile, &decisions)
}

/// What the command line said goes in too, so that the file gives the kernel that was tried.
fn tuned_spec(input: &Input, kernel: &KernelProfile, decisions: &[CodeGenDecision]) -> Result<Vec<u8>, Failure> {
    let options = kernel.options();
    let mut settings: Vec<(String, String)> = options
        .set
        .iter()
        .filter_map(|it| it.split_once('='))
        .map(|(key, it)| (setting_name(key), it.trim().into()))
        .collect();
    let hardware = options.sm.map(|chip| Hardware { chip, card: options.card });
    settings.extend(hardware.map(|it| ("sm".into(), it.to_string().replace("sm_", ""))));
    settings.extend(options.passes.map(|passes| ("passes".into(), passes.to_string())));
    settings.extend(options.portable.then(|| ("portable".into(), "true".into())));
    settings.extend(decisions.iter().flat_map(|decision| decision.settings.clone()));
    let (text, format) = open_stored(&input.bytes);
    let is_template = input.parameters(options).is_ok_and(|parameters| parameters.language.is_none());
    let text =
        settings.iter().try_fold(text, |text, (key, value)| with_setting(&text, key, value)).filter(|_| is_template);
    let text = text.ok_or_else(|| Failure::Usage("only a template's spec has parameters to write".into()))?;
    Ok(format.encode(&text))
}

impl ProfileArgs {
    fn refuse(&self, file: &Path, problem: Diagnostic) -> Failure {
        refuse(&Problem::all(file, "", vec![problem]), self.kernel.json, KEYS)
    }

    fn measured(&self, csv: &Path, entry: Option<&str>) -> Result<ProfileData, Failure> {
        let bytes = read_file(csv, MAX_PROFILE_BYTES).map_err(|error| Failure::unusable("read", csv, &error))?;
        let profiles = ProfileData::from_nsight_csv(&bytes).map_err(|problem| self.refuse(csv, problem))?;
        let wanted = self.name.as_deref().or(entry).unwrap_or("");
        let signature = Signature::new(wanted);
        let ever_looser: [&dyn Fn(&str) -> bool; 4] = [
            &|name| name == wanted,
            &|name| signature == Signature::new(name),
            &|name| signature.could_be(&Signature::new(name)),
            &|name| name.contains(wanted),
        ];
        let named = |fits: &dyn Fn(&str) -> bool| profiles.iter().filter(|it| fits(&it.kernel)).collect::<Vec<_>>();
        let found = ever_looser.into_iter().map(named).find(|found| !found.is_empty()).unwrap_or_default();
        let message = match found[..] {
            [only] => return Ok(only.clone()),
            [] => format!("the profile has no kernel {}", quoted(&source_name(wanted))),
            _ => format!("{} of the profile's kernels could be meant", found.len()),
        };
        let offered = if found.is_empty() { profiles.iter().collect() } else { found };
        let names = one_of(offered.iter().take(10).map(|profile| quoted(&profile.kernel)));
        Err(self.refuse(csv, Diagnostic::error(message).help(format!("choose {names} with --kernel"))))
    }

    fn show(&self, profile: &ProfileData, decisions: &[CodeGenDecision]) -> Outcome {
        if self.kernel.json {
            return print_json(
                &serde_json::json!({ "profile": profile, "bottleneck": profile.bottleneck(), "decisions": decisions }),
            );
        }
        print(&format!("{profile}{}", decisions.iter().map(|decision| format!("\n{decision}\n")).collect::<String>()))
    }
}
