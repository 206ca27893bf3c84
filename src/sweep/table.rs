//! Ranked rows as text and as CSV.

use super::{Figures, Row};
use crate::text::printable;

const UNKNOWN: &str = "?";

type Column = (&'static str, fn(&Figures) -> Option<String>);

/// Three digits, which is more than an estimate deserves but keeps close rows apart.
fn time(microseconds: f64) -> String {
    format!("{microseconds:.*}", if microseconds < 10.0 { 2 } else { usize::from(microseconds < 100.0) })
}

const COLUMNS: [Column; 10] = [
    ("gpu us", |it| it.measured_microseconds.map(time)),
    ("~us", |it| it.estimated_microseconds.map(time)),
    ("as on", |it| it.card.clone()),
    ("regs", |it| Some(format!("{}{}", if it.spill_bytes.is_some() { "" } else { "~" }, it.registers))),
    ("spill", |it| it.spill_bytes.map(|bytes| bytes.to_string())),
    ("shared", |it| Some(format!("{:.1}K", it.shared_bytes as f64 / 1024.0))),
    ("occ", |it| it.occupancy.map(|share| format!("{:.0}%", 100.0 * share))),
    ("ways", |it| it.conflict_ways.map(|ways| ways.to_string())),
    ("bound", |it| it.bound.clone()),
    ("~cycles", |it| it.cycles.map(|cycles| cycles.to_string())),
];

/// The line of titles and a line for each row. A column that has nothing to say is left out.
pub(crate) fn aligned(rows: &[Row]) -> Vec<String> {
    let known = || rows.iter().filter_map(|row| row.figures.as_ref());
    let has_other_cards = known().any(|it| it.card != known().next().and_then(|first| first.card.clone()));
    let is_shown = |(title, cell): &&Column| match *title {
        "as on" => has_other_cards,
        _ => known().any(|it| cell(it).is_some_and(|text| *title != "spill" || text != "0")),
    };
    let columns: Vec<&Column> = COLUMNS.iter().filter(is_shown).collect();
    let keys = rows.first().into_iter().flat_map(|row| &row.settings).map(|(key, _)| printable(key).into_owned());
    let mut cells =
        vec![Vec::from_iter(["#".into()].into_iter().chain(keys).chain(columns.iter().map(|it| it.0.into())))];
    for (row, place) in rows.iter().zip(1..) {
        let mut line = vec![if row.figures.is_some() { place.to_string() } else { "-".to_owned() }];
        line.extend(row.settings.iter().map(|(_, value)| printable(value).into_owned()));
        line.extend(
            row.figures.iter().flat_map(|it| columns.iter().map(|(_, cell)| cell(it).unwrap_or(UNKNOWN.into()))),
        );
        cells.push(line);
    }
    let width =
        |column: usize| cells.iter().filter_map(|line| Some(line.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<usize> = (0..cells[0].len()).map(width).collect();
    let reasons = [None].into_iter().chain(rows.iter().map(|row| row.refused.as_deref()));
    let line = |(cells, reason): (&Vec<String>, Option<&str>)| {
        let padded = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}"));
        padded.chain(reason.map(|reason| format!("refused: {}", printable(reason)))).collect::<Vec<_>>().join("  ")
    };
    cells.iter().zip(reasons).map(line).collect()
}

/// How the rows are ranked, and how far to trust that.
pub(crate) fn legend(rows: &[Row]) -> String {
    match rows.first().and_then(|row| row.figures.as_ref()) {
        None => "Every combination is refused.".into(),
        Some(Figures { measured_microseconds: Some(_), .. }) => "Ranked by the time on the card; ~ marks an estimate.".into(),
        Some(_) if rows.iter().filter_map(|row| row.figures.as_ref()?.sms_used).any(|share| share < 1.0) => {
            "Ranked by an estimate (~). The spec's sizes leave SMs empty, which favours small blocks: set your real ones.".into()
        }
        Some(Figures { cycles: Some(_), .. }) => "Ranked by an estimate (~) for the spec's sizes; nothing was timed.".into(),
        Some(Figures { not_run, .. }) => {
            let why = printable(not_run.as_deref().unwrap_or("there is no launch that fits"));
            format!("Ranked by conflicts, then occupancy, since {why}.")
        }
    }
}

/// The rows as a table for a terminal, with a last line on how they are ranked.
pub fn to_table(rows: &[Row]) -> String {
    format!("{}\n\n{}\n", aligned(rows).join("\n"), legend(rows))
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<f64>().is_err();
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

/// The rows as CSV: the rank, the settings, the fields of [`Figures`], and the reason for a refusal.
pub fn to_csv(rows: &[Row]) -> String {
    const FIELDS: [&str; 16] = [
        "target",
        "registers",
        "spill_bytes",
        "shared_bytes",
        "blocks",
        "blocks_per_sm",
        "occupancy",
        "limiter",
        "conflict_ways",
        "cycles",
        "estimated_microseconds",
        "bound",
        "card",
        "sms_used",
        "not_run",
        "measured_microseconds",
    ];
    let keys = rows.first().into_iter().flat_map(|row| &row.settings).map(|(key, _)| key.as_str());
    let titles = ["rank"].into_iter().chain(keys).chain(FIELDS).chain(["refused"]).map(inert).collect();
    let record = |(row, place): (&Row, usize)| {
        let figures = serde_json::json!(row.figures);
        let field = |name| match &figures[name] {
            serde_json::Value::Null => String::new(),
            value => value.as_str().map_or_else(|| value.to_string(), inert),
        };
        let place = row.figures.as_ref().map_or_else(String::new, |_| place.to_string());
        let (settings, reason) =
            (row.settings.iter().map(|(_, value)| inert(value)), row.refused.as_deref().map(inert));
        [place].into_iter().chain(settings).chain(FIELDS.map(field)).chain([reason.unwrap_or_default()]).collect()
    };
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    // Writing to memory cannot fail.
    [titles]
        .into_iter()
        .chain(rows.iter().zip(1..).map(record))
        .for_each(|it: Vec<String>| _ = writer.write_record(it));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}
