//! `new`: a spec to start from.

use std::path::{Component, Path, PathBuf};

use clap::Args;

use super::kernels::{Loaded, Retarget};
use super::output::{Failure, Outcome, print, refuse};
use super::{KernelArgs, TargetArgs, read};
use crate::launch::SpecWriter;
use crate::names::{choose, spelling};
use crate::spec::samples::new_spec;
use crate::spec::{Language, Problem};
use crate::templates::catalogue::find;
use crate::text::printable;

#[derive(Args)]
pub(super) struct NewArgs {
    /// A template's name
    #[arg(required_unless_present = "from", conflicts_with_all = ["from", "sm", "set", "block", "passes", "portable"])]
    template: Option<String>,
    /// A PTX or CUDA file, or a folder of Triton's cache, for whose kernel a launch is guessed
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Write to this file instead, which must not exist
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

pub(super) fn new(args: &NewArgs) -> Outcome {
    if let Some(path) = args.output.as_deref().filter(|path| path.symlink_metadata().is_ok()) {
        return Err(Failure::Usage(format!("cannot create {}: it exists already", path.display())));
    }
    let text = match &args.from {
        Some(file) => guessed(file, args)?,
        None => new_spec(find(args.template.as_deref().unwrap_or_default())?),
    };
    let Some(path) = &args.output else { return print(&text) };
    crate::files::create(path, text.as_bytes()).map_err(|error| Failure::unusable("create", path, &error))
}

/// The way to `path` from `folder`.
fn relative(path: &Path, folder: &Path) -> String {
    let real = |path: &Path| Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.to_owned());
    let (path, folder) = (real(path), real(folder));
    let common = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(common).map(|_| Component::ParentDir);
    let way: PathBuf = if common > 1 { up.chain(path.components().skip(common)).collect() } else { path };
    if way.as_os_str().is_empty() { ".".to_owned() } else { way.to_string_lossy().into_owned() }
}

fn guessed(file: &Path, args: &NewArgs) -> Result<String, Failure> {
    let (input, target) = (read(file)?, &args.target);
    let Some(language) = input.language.filter(|_| input.path.is_file()) else {
        return Err(Failure::Usage("--from takes a PTX or CUDA file, or a folder of Triton's cache".into()));
    };
    let Loaded { program, .. } = KernelArgs { file: file.to_owned(), target: target.clone(), json: false }
        .load_legal(Retarget::IfNeeded, &[])?;
    let refused = |problem| refuse(&Problem::all(&input.path, "", vec![problem]), false, &[]);
    program.require_one_kernel().map_err(refused)?;
    let trial = program.trial(&Default::default()).map_err(refused)?;
    let folder = args.output.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
    let mut head = toml::Table::new();
    head.insert(language.key().into(), relative(&input.path, folder).into());
    head.extend(target.sm.map(|sm| ("sm".to_owned(), sm.to_string().into())));
    let symbols: Vec<_> = program.module.kernels().map(|kernel| kernel.name.as_str()).collect();
    head.extend(
        choose("kernel", &trial.entry, &symbols)
            .ok()
            .map(|symbol| ("entry".to_owned(), spelling(symbol, &symbols).into())),
    );
    let include = target.compiler.include.iter().map(|path| relative(path, folder)).collect();
    let lists: [(_, Vec<String>); 2] = [("include", include), ("nvcc", target.compiler.nvcc.clone())];
    head.extend(
        lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty() && language == Language::Cuda)
            .map(|(key, list)| (key.to_owned(), list.into())),
    );
    let macros = target.compiler.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
    let macros = macros
        .map(|(name, value)| (name.to_owned(), value.parse::<i64>().map_or_else(|_| value.into(), toml::Value::from)));
    let given = input.parameters(&target.options(false)).into_iter().flat_map(|it| it.values);
    let params: toml::Table =
        given.map(|(param, value)| (param.name.into_owned(), value.into())).chain(macros).collect();
    head.extend((!params.is_empty()).then(|| ("params".to_owned(), params.into())));
    let tables = SpecWriter::new(folder)
        .tables(&trial.launch, &trial.labels)
        .map_err(|error| Failure::unusable("write", folder, &error))?;
    let notes = trial.remarks.iter().cloned().chain(trial.obstacle.iter().map(|it| it.message.clone()));
    let notes: String = notes.map(|note| format!("# Note: {}.\n", printable(&note))).collect();
    Ok(format!(
        "# The launch is a guess from the kernel's code. Correct it, and give the outputs an `expect`.\n{notes}{head}{tables}"
    ))
}
