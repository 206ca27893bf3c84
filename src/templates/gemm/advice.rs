//! The nearest parameters that work, for those that do not.

use super::GemmTemplate;
use super::plan::{Obstacle, Plan};
use crate::error::PtxGenError;
use crate::templates::TargetChoice;
use crate::templates::catalogue::Described;
use crate::templates::params::{Value, refuse};

/// These change how the product is computed, and never what it is, so advice may always name them.
const GEOMETRY: [&str; 6] = ["tile_m", "tile_n", "tile_k", "warps_m", "warps_n", "stages"];
/// Advice stops at so many changes.
const MOST_CHANGES: usize = 12;

type Change = (&'static str, Value);

pub(super) fn refusal(gemm: &GemmTemplate, target: TargetChoice, (parameter, reason): Obstacle) -> PtxGenError {
    let Some(changes) = nearest_that_works(gemm, target, parameter, MOST_CHANGES) else {
        return refuse(parameter, reason);
    };
    let changes: Vec<String> = changes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    refuse(parameter, format!("{reason}: try {}", changes.join(" and ")))
}

/// One change if that is enough. Otherwise the nearest that clears this obstacle, or failing that one back to a
/// default, and then advice for what remains.
fn nearest_that_works(gemm: &GemmTemplate, target: TargetChoice, at_fault: &str, most: usize) -> Option<Vec<Change>> {
    let (mut next, mut to_default) = (None, None);
    let defaults: Vec<Change> = GemmTemplate::params().into_iter().map(|param| (param.name, param.default)).collect();
    for (change, changed) in neighbours(gemm, at_fault) {
        match Plan::attempt(&changed, target) {
            Ok(_) => return Some(vec![change]),
            Err((blamed, _)) if blamed != at_fault => _ = next.get_or_insert((change, changed, blamed)),
            Err((blamed, _)) if defaults.contains(&change) => _ = to_default.get_or_insert((change, changed, blamed)),
            Err(_) => {}
        }
    }
    let (first, changed, blamed) = next.or(to_default).filter(|_| most > 1)?;
    let mut changes = nearest_that_works(&changed, target, blamed, most - 1)?;
    if changes.iter().all(|(name, _)| *name != first.0) {
        changes.insert(0, first);
    }
    Some(changes)
}

/// The templates that differ in one parameter, nearest first.
fn neighbours(gemm: &GemmTemplate, at_fault: &str) -> impl Iterator<Item = (Change, GemmTemplate)> {
    let mut changes = Vec::new();
    for (param, current) in GemmTemplate::params().into_iter().zip(gemm.values()) {
        let steps = if param.name == at_fault || GEOMETRY.contains(&param.name) { param.steps() } else { Vec::new() };
        let position = steps.iter().position(|step| *step == current).unwrap_or(0);
        for (index, step) in steps.into_iter().enumerate().filter(|&(index, _)| index != position) {
            let distance = match step {
                Value::Integer(_) => index.abs_diff(position),
                // Of the types, these lose nothing.
                Value::Text(ref text) if ["dtype", "output_type"].contains(&param.name) => {
                    usize::from(text != if gemm.dtype.bytes() == 1 && param.name == "dtype" { "f16" } else { "f32" })
                }
                _ => 0,
            };
            changes.push(((distance, param.name != at_fault), (param.name, step)));
        }
    }
    changes.sort_by_key(|(distance, _)| *distance);
    let table = toml::Table::try_from(gemm).unwrap_or_default();
    changes.into_iter().filter_map(move |(_, change)| {
        let mut table = table.clone();
        table.insert(change.0.to_owned(), change.1.clone().into());
        Some((change, table.try_into().ok()?))
    })
}
