//! The nearest parameters that work, for those that do not.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::TargetChoice;
use super::catalogue::Described;
use super::params::{ParamValue, refuse};
use crate::arch::SmVersion;
use crate::error::{Diagnostic, PtxGenError};

/// These change how a product is computed, and never what it is, so advice may always name them.
const GEOMETRY: [&str; 8] = ["tile_m", "tile_n", "tile_k", "warps_m", "warps_n", "stages", "tile_keys", "warps"];
/// Advice stops at so many changes.
const MOST_CHANGES: usize = 12;

type Change = (std::borrow::Cow<'static, str>, ParamValue);

/// The parameter to blame, and the reason.
pub(super) type Obstacle = (&'static str, String);

pub(super) fn blame(parameter: &'static str) -> impl Fn(Diagnostic) -> Obstacle {
    move |problem| (parameter, problem.message)
}

/// A template that can tell whether it works without building its kernel.
pub(super) trait Planned: Described + Serialize + DeserializeOwned {
    fn obstacle(&self, target: TargetChoice) -> Option<Obstacle>;
}

pub(super) fn require_shared(bytes: u32, sm: SmVersion, parameter: &'static str) -> Result<(), Obstacle> {
    let (needed, limit) = (bytes.div_ceil(1024), sm.limits().shared_per_block / 1024);
    let reason = || format!("this needs {needed} KB of shared memory, and {} has {limit} KB", sm.plain());
    (needed <= limit).then_some(()).ok_or_else(|| (parameter, reason()))
}

pub(super) fn refusal(template: &impl Planned, target: TargetChoice, (parameter, reason): Obstacle) -> PtxGenError {
    let Some(changes) = nearest_that_works(template, target, parameter, MOST_CHANGES) else {
        return refuse(parameter, reason);
    };
    let changes: Vec<String> = changes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    refuse(parameter, format!("{reason}: try {}", changes.join(" and ")))
}

/// One change if that is enough. Otherwise a step that cannot lead back here, and then advice for what remains.
fn nearest_that_works<T: Planned>(
    template: &T,
    target: TargetChoice,
    at_fault: &str,
    most: usize,
) -> Option<Vec<Change>> {
    let defaults: Vec<Change> = T::params().into_iter().map(|param| (param.name, param.default)).collect();
    let mut steps = Vec::new();
    for (change, changed) in neighbours(template, at_fault) {
        let Some((blamed, _)) = changed.obstacle(target) else { return Some(vec![change]) };
        steps.push((change, changed, blamed));
    }
    let clears = steps.iter().find(|(change, _, blamed)| !GEOMETRY.contains(&&*change.0) && *blamed != at_fault);
    let resets = steps.iter().filter(|(change, ..)| GEOMETRY.contains(&&*change.0) && defaults.contains(change));
    let progress = clears.or(resets.min_by_key(|(.., blamed)| *blamed == at_fault));
    // Where even the default tile is too large, two changes do.
    let (candidates, left) = match progress {
        Some(step) => (std::slice::from_ref(step), most - 1),
        None => (&steps[..], (most - 1).min(1)),
    };
    candidates.iter().filter(|_| left > 0).find_map(|(first, changed, blamed)| {
        let mut changes = nearest_that_works(changed, target, blamed, left)?;
        if changes.iter().all(|(name, _)| *name != first.0) {
            changes.insert(0, first.clone());
        }
        Some(changes)
    })
}

/// The templates that differ in one parameter, nearest first.
fn neighbours<T: Planned>(template: &T, at_fault: &str) -> impl Iterator<Item = (Change, T)> {
    let mut changes = Vec::new();
    for (param, current) in T::params().into_iter().zip(template.values()) {
        let steps = if param.name == at_fault || GEOMETRY.contains(&&*param.name) { param.steps() } else { Vec::new() };
        // A size may lie between the steps.
        let is_beyond = |step: &ParamValue| matches!((step, &current), (ParamValue::Integer(step), ParamValue::Integer(own)) if step > own);
        let position = steps.iter().position(|step| *step == current || is_beyond(step)).unwrap_or(steps.len());
        for (index, step) in steps.into_iter().enumerate().filter(|(_, step)| *step != current) {
            let distance = match step {
                ParamValue::Integer(_) => index.abs_diff(position),
                // Of the types, these lose nothing.
                ParamValue::Text(ref text) if ["dtype", "output_type"].contains(&&*param.name) => {
                    let is_narrow =
                        matches!(&current, ParamValue::Text(it) if ["s8", "e4m3", "e5m2", "e2m1"].contains(&&**it));
                    usize::from(text != if is_narrow { "f16" } else { "f32" })
                }
                _ => 0,
            };
            changes.push(((distance, param.name != at_fault), (param.name.clone(), step)));
        }
    }
    changes.sort_by_key(|(distance, _)| *distance);
    let table = toml::Table::try_from(template).unwrap_or_default();
    changes.into_iter().filter_map(move |(_, change)| {
        let mut table = table.clone();
        table.insert(change.0.to_string(), change.1.clone().into());
        Some((change, table.try_into().ok()?))
    })
}
