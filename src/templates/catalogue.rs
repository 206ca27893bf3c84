//! Every template, by the name that a spec gives it.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::attention::AttentionTemplate;
use super::batch_norm::BatchNormTemplate;
use super::conv2d::Conv2dTemplate;
use super::elementwise::ElementwiseTemplate;
use super::fused::FusedTemplate;
use super::gemm::GemmTemplate;
use super::norm::NormTemplate;
use super::params::{Param, ParamValue, refuse};
use super::reduction::ReductionTemplate;
use super::reference::{Maker, TestCase};
use super::scan::ScanTemplate;
use super::softmax::SoftmaxTemplate;
use super::transpose::TransposeTemplate;
use super::tuning::Tune;
use super::{Kernel, LaunchGuide, TargetChoice};
use crate::error::{Diagnostic, PtxGenError};
use crate::launch::Launch;
use crate::limits::MAX_TEST_ELEMENTS;
use crate::text::{did_you_mean, one_of, quoted};

/// What the `template!` macro knows.
pub(crate) trait Described {
    fn params() -> Vec<Param>;
    fn values(&self) -> Vec<ParamValue>;
    fn is_tuned(&self) -> bool;
    /// `other`, but with these fields of this one.
    fn keeping(&self, is_kept: &dyn Fn(&str) -> bool, other: Self) -> Self;
}

/// What each template writes itself. Its values are known to be legal.
pub(crate) trait Generator: TestCase + Send + Sync {
    fn kernel(&self, target: TargetChoice) -> Result<Kernel, PtxGenError>;

    /// Why a few of its blocks cannot stand for all in the model of time.
    fn defies_sampling(&self) -> Option<&'static str> {
        None
    }

    /// Whether its kernel's loops are known to end.
    #[cfg(feature = "app")]
    fn always_ends(&self) -> bool {
        true
    }
}

/// A template that was filled in from Rust, checked and tuned.
pub(crate) fn settled<T: Tune + Clone>(template: &T, target: TargetChoice) -> Result<T, PtxGenError> {
    check(template)?;
    let changed = T::params().into_iter().zip(template.values()).filter(|(param, value)| param.default != *value);
    let given: Vec<_> = changed.map(|(param, _)| param.name).collect();
    Ok(template.clone().tune(target, &|name| given.iter().any(|it| it == name)))
}

pub(crate) fn generate<T: Tune + Generator + Clone>(template: &T, target: TargetChoice) -> Result<Kernel, PtxGenError> {
    settled(template, target)?.kernel(target)
}

/// Refuses the first value that its parameter does not allow.
pub(crate) fn check<T: Described>(template: &T) -> Result<(), PtxGenError> {
    T::params().iter().zip(template.values()).try_for_each(|(param, value)| {
        param
            .accept(&value)
            .map(drop)
            .map_err(|problem| refuse(if let Cow::Borrowed(name) = param.name { name } else { "" }, problem.summary()))
    })
}

pub(crate) fn test_launch(
    template: &dyn Generator,
    guide: &LaunchGuide,
    with_reference: bool,
) -> Result<Launch, Diagnostic> {
    let elements = template.cost().elements;
    if elements > MAX_TEST_ELEMENTS {
        let message = format!("the test launch would have {elements} elements, and {MAX_TEST_ELEMENTS} is the limit");
        return Err(Diagnostic::error(message).help("make its sizes smaller; the kernel stays the same".to_owned()));
    }
    Ok(template.launch(&mut Maker::new(guide, with_reference)))
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(crate) about: &'static str,
    pub(crate) params: fn() -> Vec<Param>,
    /// Takes values that their parameters have accepted.
    pub(crate) load: fn(toml::Table) -> Result<Arc<dyn Generator>, toml::de::Error>,
    /// Adds to such values those that `tuned = true` chooses.
    pub(crate) tune: fn(toml::Table, TargetChoice) -> toml::Table,
}

fn tune<T: Tune + DeserializeOwned + Serialize>(given: toml::Table, target: TargetChoice) -> toml::Table {
    let template = given.get("tuned").and_then(|_| given.clone().try_into::<T>().ok());
    let tuned = template.and_then(|it| toml::Table::try_from(it.tune(target, &|name| given.contains_key(name))).ok());
    tuned.unwrap_or(given)
}

const fn entry<T: Tune + Generator + Serialize + DeserializeOwned + 'static>(
    name: &'static str,
    about: &'static str,
) -> Entry {
    Entry { name, about, params: T::params, load: |values| Ok(Arc::new(values.try_into::<T>()?)), tune: tune::<T> }
}

const CATALOGUE: &[Entry] = &[
    entry::<ElementwiseTemplate>("elementwise", "Applies one operation to every element of an array."),
    entry::<ReductionTemplate>("reduction", "Reduces an array, or each row of a matrix, to one value."),
    entry::<SoftmaxTemplate>("softmax", "Turns each row of a matrix into probabilities."),
    entry::<TransposeTemplate>("transpose", "Transposes a matrix through tiles in shared memory."),
    entry::<GemmTemplate>("gemm", "Multiplies matrices: C = epilogue(alpha * A * B + beta * C)."),
    entry::<AttentionTemplate>("attention", "The forward pass of attention, fused, with an online softmax."),
    entry::<NormTemplate>("norm", "Layer or RMS normalisation of each row of a matrix."),
    entry::<ScanTemplate>("scan", "Running sums, maxima or minima of an array or of each row."),
    entry::<Conv2dTemplate>("conv2d", "Convolves NHWC images with filters, as an implicit GEMM."),
    entry::<FusedTemplate>("fused", "Any expression of elementwise operations, with broadcast, in one pass."),
    entry::<BatchNormTemplate>(
        "batch_norm",
        "Normalises each column of a matrix, such as the channels of NHWC images.",
    ),
];

/// Those of the program that uses this library.
static REGISTERED: RwLock<Vec<&'static Entry>> = RwLock::new(Vec::new());

pub(super) fn add(entry: &'static Entry) {
    let mut entries = REGISTERED.write().unwrap_or_else(PoisonError::into_inner);
    entries.retain(|other| other.name != entry.name);
    entries.push(entry);
}

pub(crate) fn registered() -> Vec<&'static Entry> {
    REGISTERED.read().unwrap_or_else(PoisonError::into_inner).clone()
}

/// A registered one comes first, so that it keeps its name if a later release has a template of the same.
pub(crate) fn all() -> Vec<&'static Entry> {
    registered().into_iter().chain(CATALOGUE).collect()
}

/// The template with this name, in any letter case.
pub(crate) fn find(name: &str) -> Result<&'static Entry, Diagnostic> {
    all().into_iter().find(|entry| entry.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
        let names = || all().into_iter().map(|entry| entry.name);
        let help = did_you_mean(name, names()).unwrap_or_else(|| format!("use {}", one_of(names())));
        Diagnostic::error(format!("there is no template {}", quoted(name))).help(help)
    })
}
