//! One key that a sweep varies, with its values.

use crate::spec::{CARD_TABLE, LAUNCH_TABLES, Language};
use rustc_hash::FxHashSet;

use crate::arch::SmVersion;
use crate::error::Diagnostic;
use crate::spec::settings::{Parameters, setting_name};
use crate::templates::params::ParamValue;
use crate::text::{did_you_mean, one_of, quoted};

const PASS_CHOICES: [&str; 3] = ["none", "all", "all+pressure"];

/// A key of the spec and the values that it takes in turn.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Axis {
    /// The key, as `--set` takes it.
    pub key: String,
    /// Its values: TOML, or bare strings. There is at least one.
    pub values: Vec<String>,
}

/// Commas within brackets or quotes belong to a value, as in `[8, 8, 1]`.
fn split_values(text: &str) -> Vec<String> {
    let (mut depth, mut is_quoted) = (0, false);
    let is_separator = |c| {
        is_quoted ^= matches!(c, '"' | '\'');
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0 && !is_quoted
    };
    let (mut seen, values) = (FxHashSet::default(), text.split(is_separator).map(str::trim));
    values.filter(|value| !value.is_empty() && seen.insert(*value)).map(str::to_owned).collect()
}

impl Axis {
    pub(super) fn new(text: &str, parameters: &Parameters) -> Result<Self, Diagnostic> {
        let (key, listed) = text.split_once('=').map_or((text, None), |(key, values)| (key, Some(values)));
        let (written, key) = (key.trim().rsplit('.').next().unwrap_or_default(), setting_name(key));
        let is_of_launch = key.split_once('.').is_some_and(|(table, _)| LAUNCH_TABLES.contains(&table));
        let param = parameters.get(written).filter(|_| !is_of_launch).map(|(param, _)| param);
        let (key, offered): (String, Vec<String>) = match (key.as_str(), param, parameters.language) {
            ("sm", ..) => (key, SmVersion::chips().map(|sm| sm.number().to_string()).collect()),
            (dotted, ..) if dotted.split('.').next() == Some(CARD_TABLE) && dotted != CARD_TABLE => (key, Vec::new()),
            ("passes", ..) => (key, PASS_CHOICES.map(str::to_owned).into()),
            ("portable", _, None) => (key, vec!["false".into(), "true".into()]),
            (_, Some(param), _) => (param.name.to_string(), param.steps().iter().map(ParamValue::bare).collect()),
            (_, _, Some(_)) if is_of_launch || ["entry", "ptx", "cuda", "nvcc"].contains(&&*key) => (key, Vec::new()),
            // A macro of the source need not stand in the spec.
            (_, _, Some(Language::Cuda)) if listed.is_some() => (written.to_owned(), Vec::new()),
            _ => return Err(unknown_key(&key, parameters)),
        };
        let values = listed.map_or(offered, split_values);
        if values.is_empty() {
            let help = format!("write them as {}", quoted(&format!("{key}=A,B")));
            return Err(Diagnostic::error(format!("there are no values to try for {}", quoted(&key))).help(help));
        }
        Ok(Self { key, values })
    }
}

fn unknown_key(key: &str, parameters: &Parameters) -> Diagnostic {
    let others: &[&str] =
        if parameters.language.is_some() { &["entry", "ptx", "launch.block", "launch.grid"] } else { &["portable"] };
    let names = || {
        parameters.values.iter().map(|(param, _)| &*param.name).chain(others.iter().copied()).chain(["passes", "sm"])
    };
    let help = did_you_mean(key, names()).unwrap_or_else(|| format!("use {}", one_of(names())));
    Diagnostic::error(format!("there is no key {} to vary", quoted(key))).help(help)
}
