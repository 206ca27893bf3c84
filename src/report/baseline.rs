//! A saved report, and what has got worse since.

use serde_json::Value;

use super::Report;
use crate::error::{Diagnostic, Span};
use crate::names::{short_name, source_name};
use crate::text::{decode, quoted};

/// The estimate and the sectors come from a sample, whose size moves them a little.
const NOISE: f64 = 0.02;

/// The JSON of each kernel.
pub(crate) struct Baseline(Vec<Value>);

#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) worse: Vec<String>,
    /// What could not be compared, and what a comparison takes for granted.
    pub(crate) notes: Vec<String>,
}

struct Figure {
    name: &'static str,
    /// `None` if it is unknown.
    read: fn(&Value) -> Option<f64>,
    higher_is_better: bool,
    noise: f64,
    /// It is known only if this is there, and the user chooses whether it is.
    needs: Option<&'static str>,
}

const fn figure(name: &'static str, read: fn(&Value) -> Option<f64>) -> Figure {
    Figure { name, read, higher_is_better: false, noise: 0.0, needs: None }
}

const BY_PTXAS: &str = "/registers/ptxas";
const FIGURES: [Figure; 8] = [
    Figure { needs: Some(BY_PTXAS), ..figure("registers", |it| it.pointer(BY_PTXAS)?.as_f64()) },
    Figure {
        needs: Some(BY_PTXAS),
        ..figure("bytes of spill stores", |it| it["registers"]["ptxas_spill_bytes"].as_f64())
    },
    figure("bytes of shared memory", |it| it["shared_bytes"].as_f64()),
    figure("ways of the worst bank conflict", |it| Some(conflicts(it)?.fold(1.0, f64::max))),
    figure("accesses with a bank conflict", |it| Some(conflicts(it)?.filter(|&ways| ways > 1.0).count() as f64)),
    Figure { higher_is_better: true, ..figure("warps on an SM", |it| it["occupancy"]["warps_per_sm"].as_f64()) },
    Figure { noise: NOISE, needs: Some("/run/summary"), ..figure("times the ideal global sectors", sector_ratio) },
    Figure {
        noise: NOISE,
        needs: Some("/run/summary"),
        // A report without a range is from a model that left out the launch and most waits.
        ..figure("estimated microseconds", |it| {
            it["estimate"].get("range").and(it["estimate"]["microseconds"].as_f64())
        })
    },
];
/// In place of ptxas's.
const ESTIMATE: Figure = figure("registers by our estimate", |it| it["registers"]["estimate"].as_f64());

fn conflicts(report: &Value) -> Option<impl Iterator<Item = f64>> {
    let accesses = report["banks"]["accesses"].as_array()?;
    let is_known = accesses.iter().all(|it| it["basis"] != "unknown" && it["basis"] != "assumed");
    is_known.then(|| accesses.iter().filter_map(|access| access["ways"].as_f64()))
}

fn sector_ratio(report: &Value) -> Option<f64> {
    let accesses = report["run"]["global_accesses"].as_array().filter(|_| report["run"]["assumed"].is_null())?;
    let total = |key| accesses.iter().filter_map(|access| access[key].as_f64()).sum::<f64>();
    Some(total("sectors") / total("ideal_sectors")).filter(|ratio| ratio.is_finite())
}

fn shown(value: f64) -> String {
    if value.fract() == 0.0 { value.to_string() } else { format!("{value:.2}") }
}

impl Baseline {
    /// Reads what `report --json` printed.
    pub(crate) fn read(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let help = || "write one with `report FILE --json`".to_owned();
        let mut first: Value = serde_json::from_str(&decode(bytes).0).map_err(|error| {
            let place = Span { line: error.line() as u32, column: error.column().max(1) as u32, length: 0 };
            Diagnostic::error(format!("this is no JSON: {error}")).at(place).help(help())
        })?;
        let others = first.get_mut("other_kernels").and_then(Value::as_array_mut).map(std::mem::take);
        let kernels: Vec<_> = [first].into_iter().chain(others.into_iter().flatten()).collect();
        let is_report = |it: &Value| it["entry"].is_string() && it["registers"].is_object();
        kernels
            .iter()
            .all(is_report)
            .then_some(Self(kernels))
            .ok_or_else(|| Diagnostic::error("this is no report of a kernel").help(help()))
    }

    /// A kernel is found by its name, or by the name before its parameters if only one has that.
    fn partner(&self, entry: &str) -> Option<&Value> {
        let named = |name: fn(&str) -> String| {
            let mut found = self.0.iter().filter(|old| old["entry"].as_str().map(name) == Some(name(entry)));
            found.next().filter(|_| found.next().is_none())
        };
        named(source_name).or_else(|| named(short_name))
    }

    pub(crate) fn compare(&self, reports: &[Report]) -> Changes {
        let (mut changes, mut compared) = (Changes::default(), Vec::new());
        for report in reports {
            let (new, name) = (serde_json::json!(report), quoted(&short_name(&report.entry)));
            changes.worse.extend(report.failure().map(|failure| format!("in {name}: {failure}")));
            match self.partner(&report.entry) {
                None => changes.notes.push(format!("{name} is not in the baseline")),
                Some(old) if old["chip"] != new["chip"] => {
                    changes.worse.push(format!(
                        "in {name}: the baseline is for another chip, {}",
                        quoted(&old["chip"].to_string().replace('"', ""))
                    ));
                    compared.push(old);
                }
                Some(old) => {
                    changes.add(&name, old, &new);
                    changes.notes.extend(report.banks.assumptions.iter().map(|it| format!("in {name}: {it}")));
                    compared.push(old);
                }
            }
        }
        let gone = self.0.iter().filter(|old| !compared.iter().any(|it| std::ptr::eq(*it, *old)));
        let gone = gone.map(|old| {
            format!("{} of the baseline is not there", quoted(&short_name(old["entry"].as_str().unwrap_or_default())))
        });
        // Otherwise a kernel could get worse under a new name.
        if compared.len() < reports.len() {
            changes.worse.extend(gone)
        } else {
            changes.notes.extend(gone)
        }
        changes
    }
}

impl Changes {
    fn add(&mut self, kernel: &str, old: &Value, new: &Value) {
        let both_have = |key: &str| [old, new].map(|it| it.pointer(key).is_some_and(|value| !value.is_null()));
        let [had_ptxas, has_ptxas] = both_have(BY_PTXAS);
        if !(had_ptxas && has_ptxas) {
            self.notes.push(format!(
                "in {kernel}: the registers are our estimate, and the spills unknown, without ptxas on both sides"
            ));
        }
        for figure in FIGURES.iter().chain((!(had_ptxas && has_ptxas)).then_some(&ESTIMATE)) {
            // The occupancy follows from the registers, which must then be counted alike.
            let is_comparable = figure.needs.is_none_or(|key| both_have(key) == [true; 2])
                && (!figure.higher_is_better || had_ptxas == has_ptxas);
            let name = figure.name;
            match ((figure.read)(old), (figure.read)(new)) {
                (Some(_), _) if !is_comparable && figure.needs != Some(BY_PTXAS) => {
                    self.notes.push(format!("in {kernel}: the {name} cannot be compared"))
                }
                (Some(before), None) if is_comparable => {
                    self.worse.push(format!("in {kernel}: the {name} were {}, and are unknown now", shown(before)))
                }
                (Some(before), Some(now))
                    if if figure.higher_is_better { now < before } else { now > before * (1.0 + figure.noise) } =>
                {
                    self.worse.push(format!("in {kernel}: {} {name}, against {} before", shown(now), shown(before)));
                }
                _ => {}
            }
        }
    }
}
