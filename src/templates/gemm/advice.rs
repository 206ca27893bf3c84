//! The nearest parameters that work, for those that do not.

use super::GemmTemplate;
use super::plan::{Obstacle, Plan};
use crate::error::PtxGenError;
use crate::templates::TargetChoice;
use crate::templates::catalogue::Described;
use crate::templates::params::{ParamValue, refuse};

/// These change how the product is computed, and never what it is, so advice may always name them.
const GEOMETRY: [&str; 6] = ["tile_m", "tile_n", "tile_k", "warps_m", "warps_n", "stages"];
/// Advice stops at so many changes.
const MOST_CHANGES: usize = 12;

type Change = (std::borrow::Cow<'static, str>, ParamValue);

pub(super) fn refusal(gemm: &GemmTemplate, target: TargetChoice, (parameter, reason): Obstacle) -> PtxGenError {
    let Some(changes) = nearest_that_works(gemm, target, parameter, MOST_CHANGES) else {
        return refuse(parameter, reason);
    };
    let changes: Vec<String> = changes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    refuse(parameter, format!("{reason}: try {}", changes.join(" and ")))
}

/// One change if that is enough. Otherwise a step that cannot lead back here, and then advice for what remains.
fn nearest_that_works(gemm: &GemmTemplate, target: TargetChoice, at_fault: &str, most: usize) -> Option<Vec<Change>> {
    let defaults: Vec<Change> = GemmTemplate::params().into_iter().map(|param| (param.name, param.default)).collect();
    let mut steps = Vec::new();
    for (change, changed) in neighbours(gemm, at_fault) {
        let Err((blamed, _)) = Plan::attempt(&changed, target) else { return Some(vec![change]) };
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
fn neighbours(gemm: &GemmTemplate, at_fault: &str) -> impl Iterator<Item = (Change, GemmTemplate)> {
    let mut changes = Vec::new();
    for (param, current) in GemmTemplate::params().into_iter().zip(gemm.values()) {
        let steps = if param.name == at_fault || GEOMETRY.contains(&&*param.name) { param.steps() } else { Vec::new() };
        let position = steps.iter().position(|step| *step == current).unwrap_or(0);
        for (index, step) in steps.into_iter().enumerate().filter(|&(index, _)| index != position) {
            let distance = match step {
                ParamValue::Integer(_) => index.abs_diff(position),
                // Of the types, these lose nothing.
                ParamValue::Text(ref text) if ["dtype", "output_type"].contains(&&*param.name) => {
                    usize::from(text != if gemm.dtype.bytes() == 1 && param.name == "dtype" { "f16" } else { "f32" })
                }
                _ => 0,
            };
            changes.push(((distance, param.name != at_fault), (param.name.clone(), step)));
        }
    }
    changes.sort_by_key(|(distance, _)| *distance);
    let table = toml::Table::try_from(gemm).unwrap_or_default();
    changes.into_iter().filter_map(move |(_, change)| {
        let mut table = table.clone();
        table.insert(change.0.to_string(), change.1.clone().into());
        Some((change, table.try_into().ok()?))
    })
}
